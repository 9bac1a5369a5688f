"""Classes of floats. Integers are all finite."""

from .._call.declare import unary
from .._ir.dtypes.table import BOOLS, COMPLEX, FLOATS, INTEGERS, REALS
from .._kernels.math.floats import INF, is_finite
from .._language.elements import Lanes


@unary(REALS, {COMPLEX: lambda z: (z[0] != z[0]) | (z[1] != z[1])})
def isnan(x: Lanes) -> Lanes:
    """Whether it, or either part, is NaN.

    >>> tk.isnan([1.0, np.nan])
    array([False,  True])
    """
    return x != x


@unary(
    FLOATS,
    {
        BOOLS | INTEGERS: lambda x: x != x,
        COMPLEX: lambda z: (abs(z[0]) == INF) | (abs(z[1]) == INF),
    },
)
def isinf(x: Lanes) -> Lanes:
    """Whether it, or either part, is infinite.

    >>> tk.isinf([1.0, -np.inf])
    array([False,  True])
    """
    return abs(x) == INF


@unary(
    FLOATS,
    {BOOLS | INTEGERS: lambda x: x == x, COMPLEX: lambda z: is_finite(z[0]) & is_finite(z[1])},
)
def isfinite(x: Lanes) -> Lanes:
    """Whether it is neither infinite nor NaN.

    >>> tk.isfinite([1.0, np.inf, np.nan])
    array([ True, False, False])
    """
    return is_finite(x)
