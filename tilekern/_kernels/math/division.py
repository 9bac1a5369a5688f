"""Exact quotients and remainders, of floats and of integers, and the greatest common divisor."""

from ..._language.elements import Lanes, float32, float64, int32, uint16, uint32, uint64
from ..._language.lanes import (
    any_lane,
    bitcast,
    by_width,
    floor,
    fma,
    like,
    select,
    signed,
    trailing_zeros,
    trunc,
    unsigned,
    with_sign,
)
from .floats import INF, binade, is_finite, rounder


def _reduced(a: Lanes, b: Lanes, quotient: Lanes) -> Lanes:
    """Exact for magnitudes whose quotient fits the mantissa. Rounding makes that at most 1 too large."""
    rest = fma(-trunc(quotient), b, a)
    return select(b == INF, a + 0 * a, select(rest < 0, rest + b, rest))


def truncated_remainder(x: Lanes, y: Lanes) -> Lanes:
    """C's `fmod`. A huge quotient is worked off a mantissa's worth of bits at a time."""
    a, b, limit = abs(x), abs(y), by_width(x, 2.0**23, 2.0**52)
    quotient = a / b
    if any_lane(quotient >= limit):
        normal = select(b < 1, b * 2.0**64, b)
        mantissa, is_valid = normal / binade(normal), (b > 0) & (a < INF)
        while any_lane(is_valid & (quotient >= limit)):
            multiple = mantissa * binade(a) * (2 / limit)  # `b` times a power of two
            a = select(is_valid & (quotient >= limit), _reduced(a, multiple, a / multiple), a)
            quotient = a / b
    return with_sign(_reduced(a, b, quotient), x)


def fast_truncated_remainder(x: Lanes, y: Lanes) -> Lanes:
    """One step. Where that is not enough, one unit in the last place of `x` is as large as `y`."""
    a, b = abs(x), abs(y)
    rest = _reduced(a, b, a / b)
    return with_sign(select((rest < 0) | (rest >= b), 0, rest), x)


def floored(rest: Lanes, y: Lanes) -> Lanes:
    """From a truncated float remainder to one with the sign of `y`."""
    return with_sign(select(crosses_zero(rest, y), rest + y, rest), y)


def crosses_zero(rest: Lanes, divisor: Lanes) -> Lanes:
    """Whether truncating and flooring differ."""
    return (rest != 0) & ((rest < 0) != (divisor < 0))


def floored_quotient(x: Lanes, y: Lanes) -> Lanes:
    """Python's `//`, whose roundings show only in quotients that nearly fill the mantissa."""
    quotient = x / y
    whole = floor(quotient)
    result = select(crosses_zero(fma(-whole, y, x), y), whole - 1, whole)
    is_plain = (abs(quotient) < by_width(x, 2.0**21, 2.0**50)) & is_finite(y)
    if not any_lane(~is_plain):
        return result
    rest = truncated_remainder(x, y)
    nearly = (x - rest) / y - like(x, crosses_zero(rest, y))
    whole = floor(nearly)
    whole = select(
        nearly == 0, with_sign(nearly, quotient), select(nearly - whole > 0.5, whole + 1, whole)
    )
    return select(is_plain, result, select(y == 0, quotient, whole))


def _quotient_by_inverse(a: Lanes, dividend: Lanes, divisor: Lanes) -> Lanes:
    """Half a step away from the multiples, the inverse's error cannot change the floor."""
    inverse = select(divisor == 0, 0, 1 / divisor)
    nearest = fma(dividend, inverse, fma(abs(inverse), 0.5, -0.5)) + rounder(inverse)
    return like(a, signed(nearest) - signed(rounder(inverse)))


def _short_quotient(a: Lanes, b: Lanes) -> Lanes:
    return _quotient_by_inverse(a, float32(a), float32(b))


def _word_quotient(a: Lanes, b: Lanes) -> Lanes:
    return _quotient_by_inverse(a, float64(a), float64(b))


def _byte_quotient(a: Lanes, b: Lanes) -> Lanes:
    """Of unsigned bytes. The inverse errs low, by less than the 1 that is added makes up for."""
    inverse = uint16(int32(select(b == 0, 0, 65535 / float32(b))))
    above = uint16(a) + 1
    return like(a, (above * (inverse >> 8) + (above * (inverse & 0xFF) >> 8)) >> 8)


def _rounded_down(x: Lanes) -> Lanes:
    """To uint64, below 2**52. Before AVX-512 a plain conversion goes lane by lane."""
    return unsigned(floor(x) + 2.0**52) & (2**52 - 1)


def _long_quotient(a: Lanes, b: Lanes) -> Lanes:
    """Of uint64. Two rounds with an inverse that errs low, after which at most 1 is missing."""
    inverse = select(b == 0, 0, (1 - 2.0**-50) / float64(b))
    first = _rounded_down(float64(a) * (inverse * 2.0**-12)) << 12
    rest = a - first * b
    second = _rounded_down(float64(rest) * inverse)
    return first + second + uint64(rest - second * b > b - 1)


def _by_magnitudes(a: Lanes, b: Lanes) -> Lanes:
    is_negative = ((a ^ b) < 0) & (a != 0) & (b != 0)  # then it is ~((|a| - 1) // |b|)
    size = unsigned(abs(a) - like(a, is_negative))
    quotient = like(a, by_width(a, _byte_quotient, _long_quotient)(size, unsigned(abs(b))))
    return select(is_negative, ~quotient, quotient)


def _exact_float(a: Lanes) -> Lanes:
    """Of 64-bit integers that fit the mantissa, without a conversion, which AVX2 lacks."""
    offset = rounder(bitcast(a, float64))
    return bitcast(signed(a) + signed(offset), float64) - offset


def _by_size(a: Lanes, b: Lanes) -> Lanes:
    if any_lane(unsigned(abs(a) | abs(b)) >> 49 != 0):
        return _by_magnitudes(a, b)
    return _quotient_by_inverse(a, _exact_float(a), _exact_float(b))


def integer_quotient(a: Lanes, b: Lanes) -> Lanes:
    """Rounded down, and 0 where `b` is. The one division is of `b` alone, so a constant needs none."""
    return by_width(a, _by_magnitudes, _short_quotient, _word_quotient, _by_size)(a, b)


def integer_remainder(a: Lanes, b: Lanes) -> Lanes:
    """With the sign of `b`, and 0 where `b` is."""
    return select(b == 0, 0, a - integer_quotient(a, b) * b)


def common_divisor(x: Lanes, y: Lanes) -> Lanes:
    """Stein's binary algorithm, on the magnitudes. The result is unsigned."""
    wide = by_width(x, uint32, uint64)
    a, b = wide(unsigned(abs(x))), wide(unsigned(abs(y)))
    either = max(a | b, 1)
    a, b = select(a == 0, either, a), select(b == 0, either, b)
    a, b = a >> trailing_zeros(a), b >> trailing_zeros(b)
    while any_lane(a != b):
        smaller = min(a, b)
        difference = max(a, b) - smaller
        b = select(a == b, smaller, difference >> trailing_zeros(difference))
        a = smaller
    return select(x | y == 0, 0, like(unsigned(x), a << trailing_zeros(either)))
