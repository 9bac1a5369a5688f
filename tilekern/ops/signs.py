"""Signs and sizes."""

import builtins

from .._frontend.declare import unary
from .._ir.dtypes.table import FLOATS, INTEGERS, REALS
from .._language.elements import Lanes


@unary(INTEGERS | FLOATS, picks=True)
def negative(x: Lanes) -> Lanes:
    """`-x`. Integers wrap.

    >>> tk.negative([1, -2])
    array([-1,  2])
    """
    return -x


@unary(INTEGERS | FLOATS, picks=True)
def positive(x: Lanes) -> Lanes:
    """`+x`, a copy.

    >>> tk.positive([1, -2])
    array([ 1, -2])
    """
    return x


@unary(REALS, picks=True)
def absolute(x: Lanes) -> Lanes:
    """`abs(x)`.

    >>> tk.absolute([1, -2])
    array([1, 2])
    """
    return builtins.abs(x)


abs = absolute
