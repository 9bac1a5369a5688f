"""Square and cube roots. Integers are converted to floats first."""

import numpy as np

from .._call.declare import inexact, unary
from .._ir.dtypes.table import COMPLEX, FLOATS
from .._kernels.math import complex_functions, roots
from .._language import lanes
from .._language.elements import Lanes


@unary(FLOATS, {COMPLEX: complex_functions.root}, cost=8)
def sqrt(x: Lanes) -> Lanes:
    """The square root, correctly rounded. For a negative real it is NaN.

    >>> tk.sqrt([4.0, 2.0])
    array([2.        , 1.41421356])
    """
    return lanes.sqrt(x)


@inexact(16, like=np.exp)
def rsqrt(x: Lanes) -> Lanes:
    """`1 / sqrt(x)`, rounded as one step.

    >>> tk.rsqrt([4.0, 0.0])
    array([0.5, inf])
    """
    return roots.rsqrt(x)


@inexact(28)
def cbrt(x: Lanes) -> Lanes:
    """The cube root, with the sign of `x`.

    >>> tk.cbrt([27.0, -0.125])
    array([ 3. , -0.5])
    """
    return roots.cbrt(x)
