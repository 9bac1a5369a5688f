"""Exact operations on floats: pairs, exponents and classes."""

import math

from ..._language.elements import Lanes
from ..._language.lanes import any_lane, bitcast, by_width, fma, like, select, signed

INF, NAN = math.inf, math.nan
_SQRT_HALF = math.sqrt(0.5)


def exact_sum(a: Lanes, b: Lanes) -> Lanes:
    """Knuth's two-sum."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def ordered_sum(large: Lanes, small: Lanes) -> Lanes:
    """Dekker's: exact if `large` is zero or no smaller in exponent than `small`."""
    total = large + small
    return total, (large - total) + small


def exact_product(a: Lanes, b: Lanes) -> Lanes:
    product = a * b
    return product, fma(a, b, -product)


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


def near_one(x: Lanes) -> Lanes:
    """A positive finite number as `m * 2**e`, with `m` in [sqrt(1/2), sqrt(2)) and `e` a float."""
    is_subnormal, scaling = x < by_width(x, 2.0**-126, 2.0**-1022), rounder(x)
    if any_lane(is_subnormal):
        x, scaling = (
            select(is_subnormal, x * 2.0**64, x),
            select(is_subnormal, scaling + 64, scaling),
        )
    exponent = (signed(x) - signed(like(x, _SQRT_HALF))) >> mantissa_bits(x)
    m = bitcast(signed(x) - (exponent << mantissa_bits(x)), x)
    return m, bitcast(exponent + signed(rounder(x)), x) - scaling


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
    total, low = ordered_sum(first, second)
    return total, low + (first_low + second_low)
