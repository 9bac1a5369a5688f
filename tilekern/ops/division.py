"""Whole quotients, remainders and divisors. An integer divided by zero gives 0."""

from .._call.declare import binary, binary_pair, binary_with_precision
from .._ir.dtypes.table import FLOATS, INTEGERS
from .._kernels.math.division import (
    common_divisor,
    fast_truncated_remainder,
    floored,
    floored_quotient,
    integer_quotient,
    integer_remainder,
    truncated_remainder,
)
from .._language.elements import Lanes
from .._language.lanes import like, select, unsigned


@binary(FLOATS, {INTEGERS: integer_quotient}, cost=8)
def floor_divide(a: Lanes, b: Lanes) -> Lanes:
    """`x1 // x2`, the quotient rounded down.

    >>> tk.floor_divide([7, -7, 7], [2, 2, 0])
    array([ 3, -4,  0])
    """
    return floored_quotient(a, b)


@binary_with_precision(
    FLOATS,
    {INTEGERS: integer_remainder},
    fast={FLOATS: lambda a, b: floored(fast_truncated_remainder(a, b), b)},
    cost=8,
)
def remainder(a: Lanes, b: Lanes) -> Lanes:
    """`x1 % x2`, with the sign of `x2`.

    `precision="fast"` is exact only for quotients that fit the mantissa.

    >>> tk.remainder([-135, 400], 360)
    array([225,  40])
    """
    return floored(truncated_remainder(a, b), b)


@binary_pair(
    FLOATS, {INTEGERS: lambda a, b: (integer_quotient(a, b), integer_remainder(a, b))}, cost=16
)
def divmod(a: Lanes, b: Lanes) -> Lanes:
    """`(x1 // x2, x1 % x2)`.

    >>> tk.divmod([7, -7], 2)
    (array([ 3, -4]), array([1, 1]))
    """
    return floored_quotient(a, b), floored(truncated_remainder(a, b), b)


def _integer_fmod(a: Lanes, b: Lanes) -> Lanes:
    size = like(a, integer_remainder(unsigned(abs(a)), unsigned(abs(b))))
    return select(a < 0, -size, size)


@binary_with_precision(
    FLOATS,
    {INTEGERS: _integer_fmod},
    fast={FLOATS: fast_truncated_remainder},
    cost=8,
)
def fmod(a: Lanes, b: Lanes) -> Lanes:
    """C's remainder, with the sign of `x1`.

    `precision="fast"` is exact only for quotients that fit the mantissa.

    >>> tk.fmod([-135.0, 400.0], 360)
    array([-135.,   40.])
    """
    return truncated_remainder(a, b)


@binary(INTEGERS, cost=128)
def gcd(a: Lanes, b: Lanes) -> Lanes:
    """The greatest common divisor of the magnitudes.

    >>> tk.gcd([12, -18, 0], 30)
    array([ 6,  6, 30])
    """
    return like(a, common_divisor(a, b))


@binary(INTEGERS, cost=128)
def lcm(a: Lanes, b: Lanes) -> Lanes:
    """The least common multiple of the magnitudes, which wraps if it is too large.

    >>> tk.lcm([12, -18, 0], 30)
    array([60, 90,  0])
    """
    factor = integer_quotient(unsigned(abs(a)), common_divisor(a, b))
    return like(a, factor * unsigned(abs(b)))


mod = remainder
