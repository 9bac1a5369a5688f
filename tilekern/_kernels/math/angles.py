"""The inverses of the circular functions."""

from ..._language.elements import Lanes
from ..._language.lanes import (
    any_lane,
    bitcast,
    by_width,
    fma,
    like,
    polynomial,
    select,
    signed,
    sqrt,
    with_sign,
)
from .coefficients import (
    ASIN_32,
    ASIN_64,
    ATAN_32,
    ATAN_64,
    HALF_PI_32,
    HALF_PI_64,
    QUARTER_PI_32,
    QUARTER_PI_64,
)
from .floats import INF, has_sign_bit, ordered_sum, times_sign
from .roots import sorted_sizes


def angle_as_pair(y: Lanes, x: Lanes) -> Lanes:
    """`atan2(abs(y), x)`, as a multiple of pi/4 plus or minus the arctangent of at most 1/2."""
    large, small = sorted_sizes(y, x)
    tiny, huge = by_width(x, 2.0**-90, 2.0**-900), by_width(x, 2.0**100, 2.0**1000)
    if any_lane(~((small > tiny) & (large < huge))):
        is_infinite = large == INF
        scale = select(large > huge, 2.0**-32, like(x, 1))
        scale = select(
            (small <= tiny) & (large < by_width(x, 2.0**30, 2.0**700)),
            by_width(x, 2.0**64, 2.0**256),
            scale,
        )
        small = select(is_infinite, select(small == INF, 1, small * 0), small * scale)
        large = select(is_infinite | (large == 0), 1, large * scale)

    is_diagonal = small > 0.5 * large  # then the difference is exact
    dividend = select(is_diagonal, small - large, small)
    divisor, divisor_low = ordered_sum(large, select(is_diagonal, small, 0))
    inverse = 1 / divisor
    q = dividend * inverse
    q_low = fma(-q, divisor_low, fma(-q, divisor, dividend)) * inverse
    z = q * q
    tail = fma(q * z, polynomial(z, by_width(x, ATAN_32, ATAN_64)), q_low * fma(z, z - 1, 1))

    is_steep, is_left = abs(y) > abs(x), has_sign_bit(x)
    eighths = like(x, is_diagonal)
    eighths = select(is_steep, 2 - eighths, eighths)
    eighths = select(is_left, 4 - eighths, eighths)
    is_mirrored, quarter_pi = is_steep ^ is_left, by_width(x, QUARTER_PI_32, QUARTER_PI_64)
    high, low = ordered_sum(eighths * quarter_pi[0], select(is_mirrored, -q, q))
    return high, low + fma(eighths, quarter_pi[1], select(is_mirrored, -tail, tail))


def angle(y: Lanes, x: Lanes) -> Lanes:
    high, low = angle_as_pair(y, x)
    return with_sign(high + low, y)


def arctan(x: Lanes) -> Lanes:
    size = min(2.0**60, abs(x))
    is_steep, is_turned = size >= 2, size > 0.5
    dividend = select(is_steep, -1, select(is_turned, size - 1, size))
    divisor = select(is_steep, size, select(is_turned, size + 1, 1))
    divisor_low = select(is_turned & ~is_steep, size - (divisor - 1), 0)
    inverse = 1 / divisor
    q = dividend * inverse
    q_low = fma(-q, divisor_low, fma(-q, divisor, dividend)) * inverse
    z, quarter_pi = q * q, by_width(x, QUARTER_PI_32, QUARTER_PI_64)
    eighths = select(is_steep, 2, like(x, is_turned))
    high, low = ordered_sum(eighths * quarter_pi[0], q)
    low += fma(eighths, quarter_pi[1], q_low)
    return with_sign(high + fma(q * z, polynomial(z, by_width(x, ATAN_32, ATAN_64)), low), x)


def fast_arctan(x: Lanes) -> Lanes:
    size = abs(x)
    is_steep, is_turned = size >= 2, size > 0.5
    dividend = select(is_steep, -1, select(is_turned, size - 1, size))
    q = dividend / select(is_steep, size, select(is_turned, size + 1, 1))
    z, half_pi = q * q, by_width(x, HALF_PI_32, HALF_PI_64)
    angle = fma(q * z, polynomial(z, by_width(x, ATAN_32, ATAN_64)), q)
    return with_sign(
        fma(select(is_steep, 1, select(is_turned, 0.5, like(x, 0))), half_pi[0], angle), x
    )


def _chord(size: Lanes) -> Lanes:
    """Beyond 1/2, acos(x) = 2 asin(c/2) for c = sqrt(2 - 2x). Also its error, and the series' factor."""
    square = fma(size, -2, 2)
    chord, z = sqrt(square), min(0.25 * square, size * size)
    # A reciprocal to 12% serves for the error, and the bits alone give that.
    half_inverse = bitcast(signed(like(size, 0.94)) + signed(like(size, 0.5)) - signed(chord), size)
    return (
        chord,
        fma(-chord, chord, square) * half_inverse,
        z * polynomial(z, by_width(size, ASIN_32, ASIN_64)),
    )


def _turned(quarters: Lanes, v: Lanes, v_low: Lanes, factor: Lanes) -> Lanes:
    """`quarters * pi/2 + v * (1 + factor)`."""
    half_pi = by_width(v, HALF_PI_32, HALF_PI_64)
    high = fma(quarters, half_pi[0], v)
    low = fma(quarters, half_pi[0], -high) + v
    return high + fma(v, factor, low + fma(quarters, half_pi[1], v_low))


def arcsin(x: Lanes) -> Lanes:
    is_far, (chord, chord_low, factor) = abs(x) > 0.5, _chord(abs(x))
    v, v_low = select(is_far, -chord, abs(x)), select(is_far, -chord_low, 0)
    return with_sign(_turned(like(x, is_far), v, v_low, factor), x)


def arccos(x: Lanes) -> Lanes:
    is_far, (chord, chord_low, factor) = abs(x) > 0.5, _chord(abs(x))
    v, v_low = select(is_far, with_sign(chord, x), -x), select(is_far, times_sign(chord_low, x), 0)
    return _turned(select(is_far, 1 - with_sign(like(x, 1), x), 1), v, v_low, factor)


def fast_arcsin(x: Lanes) -> Lanes:
    is_far, (chord, _, factor) = abs(x) > 0.5, _chord(abs(x))
    v = select(is_far, chord, x)
    angle = fma(v, factor, v)
    return with_sign(select(is_far, by_width(x, HALF_PI_32, HALF_PI_64)[0] - angle, angle), x)


def fast_arccos(x: Lanes) -> Lanes:
    is_far, (chord, _, factor) = abs(x) > 0.5, _chord(abs(x))
    v, quarters = (
        select(is_far, with_sign(chord, x), -x),
        select(is_far, 1 - with_sign(like(x, 1), x), 1),
    )
    return fma(quarters, by_width(x, HALF_PI_32, HALF_PI_64)[0], fma(v, factor, v))
