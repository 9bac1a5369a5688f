"""To whole numbers."""

from .._frontend.declare import unary
from .._ir.dtypes.table import BOOLS, FLOATS, INTEGERS
from .._language import lanes
from .._language.elements import Lanes


@unary(FLOATS, {BOOLS | INTEGERS: lambda x: x})
def floor(x: Lanes) -> Lanes:
    """Rounded down.

    >>> tk.floor([1.5, -1.5])
    array([ 1., -2.])
    """
    return lanes.floor(x)


@unary(FLOATS, {BOOLS | INTEGERS: lambda x: x})
def ceil(x: Lanes) -> Lanes:
    """Rounded up.

    >>> tk.ceil([1.5, -1.5])
    array([ 2., -1.])
    """
    return -lanes.floor(-x)


@unary(FLOATS, {BOOLS | INTEGERS: lambda x: x})
def trunc(x: Lanes) -> Lanes:
    """Rounded towards zero.

    >>> tk.trunc([1.5, -1.5])
    array([ 1., -1.])
    """
    return lanes.trunc(x)
