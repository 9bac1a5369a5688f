"""The larger or the smaller of two."""

from .._call.declare import binary
from .._ir.dtypes.table import REALS
from .._language.elements import Lanes
from .._language.lanes import select


@binary(REALS, picks=True)
def maximum(a: Lanes, b: Lanes) -> Lanes:
    """The larger of `x1` and `x2`, or NaN if either is.

    >>> tk.maximum([-1.0, 2.0, np.nan], 0)
    array([ 0.,  2., nan])
    """
    return select(a != a, a, max(a, b))


@binary(REALS, picks=True)
def minimum(a: Lanes, b: Lanes) -> Lanes:
    """The smaller of `x1` and `x2`, or NaN if either is.

    >>> tk.minimum([-1.0, 2.0, np.nan], 0)
    array([-1.,  0., nan])
    """
    return select(a != a, a, min(a, b))


@binary(REALS, picks=True)
def fmax(a: Lanes, b: Lanes) -> Lanes:
    """The larger of `x1` and `x2`, or the one that is not NaN.

    >>> tk.fmax([-1.0, 2.0, np.nan], 0)
    array([0., 2., 0.])
    """
    return select(b != b, a, max(a, b))


@binary(REALS, picks=True)
def fmin(a: Lanes, b: Lanes) -> Lanes:
    """The smaller of `x1` and `x2`, or the one that is not NaN.

    >>> tk.fmin([-1.0, 2.0, np.nan], 0)
    array([-1.,  0.,  0.])
    """
    return select(b != b, a, min(a, b))
