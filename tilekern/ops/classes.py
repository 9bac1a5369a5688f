"""Classes of floats."""

from .._frontend.declare import unary
from .._ir.dtypes.table import BOOLS, FLOATS, INTEGERS, REALS
from .._kernels.math.floats import INF, is_finite
from .._language.elements import Lanes


@unary(REALS)
def isnan(x: Lanes) -> Lanes:
    """Whether it is NaN.

    >>> tk.isnan([1.0, np.nan])
    array([False,  True])
    """
    return x != x


@unary(FLOATS, {BOOLS | INTEGERS: lambda x: x != x})
def isinf(x: Lanes) -> Lanes:
    """Whether it is infinite.

    >>> tk.isinf([1.0, np.inf])
    array([False,  True])
    """
    return abs(x) == INF


@unary(FLOATS, {BOOLS | INTEGERS: lambda x: x == x})
def isfinite(x: Lanes) -> Lanes:
    """Whether it is finite.

    >>> tk.isfinite([1.0, np.inf])
    array([ True, False])
    """
    return is_finite(x)
