"""Bitwise logic and shifts."""

from .._call.declare import binary, unary
from .._ir.dtypes.table import BOOLS, INTEGERS
from .._language.elements import Lanes, uint8
from .._language.lanes import by_width, count_ones, select, unsigned


@binary(BOOLS | INTEGERS)
def bitwise_and(a: Lanes, b: Lanes) -> Lanes:
    """`x1 & x2`.

    >>> tk.bitwise_and([12, -1], 10)
    array([ 8, 10])
    """
    return a & b


@binary(BOOLS | INTEGERS)
def bitwise_or(a: Lanes, b: Lanes) -> Lanes:
    """`x1 | x2`.

    >>> tk.bitwise_or([12, 0], 10)
    array([14, 10])
    """
    return a | b


@binary(BOOLS | INTEGERS)
def bitwise_xor(a: Lanes, b: Lanes) -> Lanes:
    """`x1 ^ x2`.

    >>> tk.bitwise_xor([12, 10], 10)
    array([6, 0])
    """
    return a ^ b


@unary(BOOLS | INTEGERS)
def invert(a: Lanes) -> Lanes:
    """`~x`. On bool it is "not".

    >>> tk.invert(np.uint8([0, 12]))
    array([255, 243], dtype=uint8)
    """
    return ~a


@unary(INTEGERS)
def bitwise_count(a: Lanes) -> Lanes:
    """How many bits of the magnitude are set, as uint8.

    >>> tk.bitwise_count([0, 7, -8])
    array([0, 3, 1], dtype=uint8)
    """
    return uint8(count_ones(abs(a)))


def _is_within_width(count: Lanes) -> Lanes:
    return unsigned(count) < by_width(count, 8, 16, 32, 64)


@binary(INTEGERS)
def left_shift(a: Lanes, b: Lanes) -> Lanes:
    """`x1 << x2`. A count that is negative or past the width gives 0.

    >>> tk.left_shift(np.uint8(255), np.uint8([1, 32]))
    array([254,   0], dtype=uint8)
    """
    return select(_is_within_width(b), a << b, 0)


@binary(INTEGERS)
def right_shift(a: Lanes, b: Lanes) -> Lanes:
    """`x1 >> x2`. A count that is negative or past the width leaves only the sign.

    >>> tk.right_shift(np.int8(-8), np.int8([1, 100]))
    array([-4, -1], dtype=int8)
    """
    return select(_is_within_width(b), a >> b, select(a < 0, ~(a ^ a), 0))


bitwise_invert = bitwise_not = invert
bitwise_left_shift = left_shift
bitwise_right_shift = right_shift
