"""Exact operations on floats: pairs, exponents and classes."""

import math

from ..._language.elements import Lanes, float32, float64
from ..._language.lanes import any_lane, bitcast, by_width, fma, like, select, signed, unsigned

INF, NAN = math.inf, math.nan
SQRT_HALF = math.sqrt(0.5)


def exact_sum(a: Lanes, b: Lanes) -> Lanes:
    """Knuth's two-sum."""
    high = a + b
    b_part = high - a
    return high, (a - (high - b_part)) + (b - b_part)


def ordered_sum(large: Lanes, small: Lanes) -> Lanes:
    """Dekker's: exact if `large` is zero or no smaller in exponent than `small`."""
    high = large + small
    return high, (large - high) + small


def exact_product(a: Lanes, b: Lanes) -> Lanes:
    product = a * b
    return product, fma(a, b, -product)


def quotient_of_pairs(dividend: Lanes, divisor: Lanes) -> Lanes:
    """A pair, from two whose low parts are mere rounding errors."""
    inverse = 1 / divisor[0]
    high = dividend[0] * inverse
    return high, fma(-high, divisor[1], fma(-high, divisor[0], dividend[0]) + dividend[1]) * inverse


def total(pair: Lanes) -> Lanes:
    return pair[0] + pair[1]


def clamped(x: Lanes, limit: Lanes) -> Lanes:
    """NaN stays NaN."""
    return min(limit, max(-limit, x))


def times_sign(x: Lanes, sign: Lanes) -> Lanes:
    """Negated where the top bit of the other lanes is set."""
    return bitcast(signed(x) ^ (signed(sign) & signed(like(x, -0.0))), x)


def is_outside(x: Lanes, least: Lanes, limit: Lanes) -> Lanes:
    """Not `least <= x < limit`, for positive bounds, in one comparison."""
    low, high = unsigned(like(x, least)), unsigned(like(x, limit))
    return unsigned(x) - low >= high - low


def least_normal(x: Lanes) -> Lanes:
    return by_width(x, 2.0**-126, 2.0**-1022)


def is_finite(x: Lanes) -> Lanes:
    return abs(x) < INF


def has_sign_bit(x: Lanes) -> Lanes:
    return signed(x) < 0


def rounder(x: Lanes) -> Lanes:
    """Added to a small number, it rounds that to an integer, which is then in the sum's low bits."""
    return like(x, by_width(x, 1.5 * 2.0**23, 1.5 * 2.0**52))


def mantissa_bits(x: Lanes) -> Lanes:
    return by_width(x, 23, 52)


def power_of_two(exponent: Lanes, example: Lanes) -> Lanes:
    """For integer lanes within the normal exponents."""
    return bitcast((exponent + by_width(example, 127, 1023)) << mantissa_bits(example), example)


def binade(x: Lanes) -> Lanes:
    """The largest power of two that a positive normal number is not below."""
    return bitcast(signed(x) & signed(like(x, INF)), x)


def exponent_field(x: Lanes, least: Lanes) -> Lanes:
    """What to take off a positive normal number's bits to bring it into [least, 2 least)."""
    return (signed(x) - signed(like(x, least))) >> mantissa_bits(x) << mantissa_bits(x)


def exponent_in(field: Lanes, example: Lanes) -> Lanes:
    """As a float. Before AVX-512 long integers neither shift with their sign nor convert."""
    return by_width(example, float32, _long_exponent)(by_width(example, field >> 23, field))


def _long_exponent(field: Lanes) -> Lanes:
    offset = rounder(bitcast(field, float64))
    return bitcast((unsigned(field) >> 52) ^ (unsigned(offset) | 0x800), float64) - (offset + 0x800)


def near_one(x: Lanes) -> Lanes:
    """A positive finite number as `m * 2**e`, with `m` in [sqrt(1/2), sqrt(2)) and `e` a float."""
    is_subnormal, scaling = x < least_normal(x), like(x, 0)
    if any_lane(is_subnormal):
        x, scaling = (
            select(is_subnormal, x * 2.0**64, x),
            select(is_subnormal, 64, scaling),
        )
    field = exponent_field(x, SQRT_HALF)
    return bitcast(signed(x) - field, x), exponent_in(field, x) - scaling


def square_safe_scale(size: Lanes) -> Lanes:
    """A power of two that makes the square of a magnitude, and its rounding error, representable."""
    scale = select(
        size > by_width(size, 2.0**50, 2.0**500), by_width(size, 2.0**-70, 2.0**-600), like(size, 1)
    )
    return select(
        size < by_width(size, 2.0**-44, 2.0**-450), by_width(size, 2.0**105, 2.0**700), scale
    )


def sum_of_squares(a: Lanes, b: Lanes) -> Lanes:
    """A pair, for `a >= b >= 0`."""
    (first, first_low), (second, second_low) = exact_product(a, a), exact_product(b, b)
    high, low = ordered_sum(first, second)
    return high, low + (first_low + second_low)
