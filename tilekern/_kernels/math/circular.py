"""`sin`, `cos` and `tan`. An angle is some quarter turns and a pair within an eighth of a turn."""

import math

from ..._language.elements import Lanes, float32, float64, int32, int64
from ..._language.lanes import (
    any_lane,
    by_width,
    fma,
    like,
    polynomial,
    rint,
    select,
    signed,
    table_at,
)
from .coefficients import (
    COS_32,
    COS_64,
    HALF_PI_32,
    HALF_PI_64,
    SIN_32,
    SIN_64,
    TWO_OVER_PI,
    WIDE_SIN_32,
    WIDE_SIN_64,
)
from .floats import (
    INF,
    clamped,
    exact_product,
    exact_sum,
    ordered_sum,
    power_of_two,
    quotient_of_pairs,
    rounder,
    times_sign,
    total,
)

_QUARTERS_PER_RADIAN, _HALVES_PER_RADIAN = 2 / math.pi, 1 / math.pi
_CHUNK_BITS, _CHUNKS_USED = 48, 5
_NEXT_CHUNK = 2.0**-_CHUNK_BITS


def _is_huge(size: Lanes) -> Lanes:
    """Whether three parts of pi/2 could be too few, next to a multiple of it."""
    return size > by_width(size, 2.0**17, 2.0**39)


def _by_three_parts(size: Lanes) -> Lanes:
    """Cody and Waite's reduction. The count of quarter turns is in the low bits of the third result."""
    half_pi, shifted = (
        by_width(size, HALF_PI_32, HALF_PI_64),
        fma(size, _QUARTERS_PER_RADIAN, rounder(size)),
    )
    n = shifted - rounder(size)
    exact = fma(n, -half_pi[0], size)
    r = exact - n * half_pi[1]
    return r, fma(n, -half_pi[2], fma(n, -half_pi[1], exact - r)), signed(shifted)


def _plus_fraction(sums: Lanes, term: Lanes) -> Lanes:
    """Adds to whole quarter turns and to three parts of a fraction. Whole turns are dropped."""
    quarters, high, middle, low = sums
    high, lost = exact_sum(high, fma(rint(0.25 * term), -4, term))
    middle, lost = exact_sum(middle, lost)
    return quarters + rint(high), high - rint(high), middle, low + lost


def _by_digits(size: Lanes) -> Lanes:
    """Payne and Hanek's reduction, for float64. It skips the digits of 2/pi that give whole turns."""
    exponent = (signed(size) >> 52) - 1023
    first = max(exponent - 54, 0) * (2**16 // _CHUNK_BITS + 1) >> 16
    factor, zero = size * power_of_two(-_CHUNK_BITS * (first + 1), size), like(size, 0)
    sums = zero, zero, zero, zero
    for chunk in range(_CHUNKS_USED):
        high, low = exact_product(factor, table_at(TWO_OVER_PI, first + chunk))
        sums, factor = _plus_fraction(_plus_fraction(sums, high), low), factor * _NEXT_CHUNK
    fraction, fraction_low = exact_sum(sums[1], sums[2])
    r, r_low = exact_product(fraction, HALF_PI_64[0])
    r_low = fma(fraction, HALF_PI_64[1], fma(fraction_low + sums[3], HALF_PI_64[0], r_low))
    return r, r_low, int64(sums[0])


def _as_doubles(size: Lanes) -> Lanes:
    r, r_low, quarters = _double_reduced(float64(size))
    return float32(r), float32(r - float64(float32(r)) + r_low), int32(quarters)


def _with_huge(size: Lanes, exactly: Lanes) -> Lanes:
    r, r_low, quarters = _by_three_parts(size)
    if any_lane(_is_huge(size)):
        is_huge, (a, b, c) = _is_huge(size) & (size < INF), exactly(size)
        return select(is_huge, a, r), select(is_huge, b, r_low), select(is_huge, c, quarters)
    return r, r_low, quarters


def _double_reduced(size: Lanes) -> Lanes:
    return _with_huge(size, _by_digits)


def _reduced(size: Lanes) -> Lanes:
    return _with_huge(size, by_width(size, _as_doubles, _by_digits))


def _tails(r: Lanes, r_low: Lanes) -> Lanes:
    """What the sine adds to `r`, and the cosine to `1 - r**2/2`."""
    z = r * r
    odd, even = (
        polynomial(z, by_width(r, SIN_32, SIN_64)),
        polynomial(z, by_width(r, COS_32, COS_64)),
    )
    return fma(r * z, odd, r_low), r * fma(r * z, even, -r_low)


def _sine(r: Lanes, r_low: Lanes, quarters: Lanes) -> Lanes:
    odd, even = _tails(r, r_low)
    result = select(quarters & 1 == 0, r + odd, 1 + fma(-0.5 * r, r, even))
    return times_sign(result, quarters << by_width(r, 30, 62))


def sin(x: Lanes) -> Lanes:
    return times_sign(_sine(*_reduced(abs(x))), x)


def cos(x: Lanes) -> Lanes:
    r, r_low, quarters = _reduced(abs(x))
    return _sine(r, r_low, quarters + 1)


def cos_and_sin(high: Lanes, low: Lanes) -> Lanes:
    """Of a pair. Where the low part is itself a sizeable angle, it is dropped."""
    r, r_low, quarters = _reduced(abs(high))
    r, r_low = exact_sum(r, r_low + select(abs(low) < 0.005, times_sign(low, high), 0))
    return _sine(r, r_low, quarters + 1), times_sign(_sine(r, r_low, quarters), high)


def tan(x: Lanes) -> Lanes:
    r, r_low, quarters = _reduced(abs(x))
    (odd, even), is_odd = _tails(r, r_low), quarters & 1 != 0
    start = fma(-0.5 * r, r, 1)
    sine = ordered_sum(r, fma(r_low, start - 1, odd))
    cosine = ordered_sum(start, fma(-0.5 * r, r, 1 - start) + even)
    dividend = select(is_odd, cosine[0], sine[0]), select(is_odd, cosine[1], sine[1])
    divisor = select(is_odd, sine[0], cosine[0]), select(is_odd, sine[1], cosine[1])
    sign = signed(x) ^ (quarters << by_width(x, 31, 63))
    return times_sign(total(quotient_of_pairs(dividend, divisor)), sign)


def _less_quarters(size: Lanes, n: Lanes) -> Lanes:
    half_pi = by_width(size, HALF_PI_32, HALF_PI_64)
    return fma(n, -half_pi[2], fma(n, -half_pi[1], fma(n, -half_pi[0], size)))


def _wide_sine(r: Lanes, halves: Lanes) -> Lanes:
    """Within a quarter turn, after some half turns."""
    z = r * r
    result = clamped(fma(r * z, polynomial(z, by_width(r, WIDE_SIN_32, WIDE_SIN_64)), r), 1.0)
    return times_sign(result, signed(halves) << by_width(r, 31, 63))


def _or_if_huge(x: Lanes, result: Lanes, precise: Lanes) -> Lanes:
    if any_lane(_is_huge(abs(x))):
        return select(_is_huge(abs(x)), precise(x), result)
    return result


def fast_sin(x: Lanes) -> Lanes:
    shifted = fma(abs(x), _HALVES_PER_RADIAN, rounder(x))
    r = _less_quarters(abs(x), fma(shifted, 2, -2 * rounder(x)))
    return _or_if_huge(x, times_sign(_wide_sine(r, shifted), x), sin)


def fast_cos(x: Lanes) -> Lanes:
    shifted = fma(abs(x), _HALVES_PER_RADIAN, 0.5) + rounder(x)
    r = _less_quarters(abs(x), fma(shifted - rounder(x), 2, -1))
    is_zero = abs(x) < by_width(x, 2.0**-13, 2.0**-28)
    return _or_if_huge(x, select(is_zero, 1, _wide_sine(r, shifted)), cos)


def fast_tan(x: Lanes) -> Lanes:
    shifted = fma(abs(x), _QUARTERS_PER_RADIAN, rounder(x))
    r, is_odd = _less_quarters(abs(x), shifted - rounder(x)), signed(shifted) & 1 != 0
    odd, even = _tails(r, -0.0)
    sine, cosine = r + odd, 1 + fma(-0.5 * r, r, even)
    result = select(is_odd, -cosine, sine) / select(is_odd, sine, cosine)
    return _or_if_huge(x, times_sign(result, x), tan)
