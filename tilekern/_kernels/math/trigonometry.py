"""Angles and lengths."""

import math

from ..._language.elements import Lanes
from ..._language.lanes import (
    any_lane,
    bitcast,
    by_width,
    floor,
    fma,
    like,
    polynomial,
    select,
    signed,
    sqrt,
    with_sign,
)
from .coefficients import ATAN_32, ATAN_64, COS_64, HALF_PI_64, QUARTER_PI_32, QUARTER_PI_64, SIN_64
from .floats import (
    INF,
    exact_product,
    exact_sum,
    has_sign_bit,
    ordered_sum,
    square_safe_scale,
    sum_of_squares,
)

_QUARTER_TURNS_PER_RADIAN = 2 / math.pi


def sorted_sizes(a: Lanes, b: Lanes) -> Lanes:
    """The larger magnitude and the smaller. A NaN is kept as one of them."""
    swap = abs(a) > abs(b)
    return select(swap, abs(a), abs(b)), select(swap, abs(b), abs(a))


def length(a: Lanes, b: Lanes) -> Lanes:
    """The square root of an exact sum of squares, corrected by one Newton step."""
    large, small = sorted_sizes(a, b)
    scale = square_safe_scale(large)
    square, square_low = sum_of_squares(large * scale, small * scale)
    root = sqrt(square)
    root += select(root == 0, 0, (fma(-root, root, square) + square_low) / (2 * root))
    inverse_scale = bitcast(2 * signed(like(scale, 1)) - signed(scale), scale)
    return select((large == INF) | (small == INF), INF, root * inverse_scale)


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


def cos_and_sin(high: Lanes, low: Lanes) -> Lanes:
    """Of a float64 pair. An angle too large to have a fraction of a turn gives a right angle."""
    turns = floor(fma(high, _QUARTER_TURNS_PER_RADIAN, 0.5))
    r, r_low = exact_sum(fma(-turns, HALF_PI_64[0], high), fma(-turns, HALF_PI_64[1], low))
    r, r_low = select(abs(r) > 1, 0, r), select(abs(r) > 1, 0, r_low)
    z, z_low = exact_product(r, r)
    start, start_low = ordered_sum(like(r, 1), -0.5 * z)
    cos = start + fma(z * z, polynomial(z, COS_64), fma(-r, r_low, fma(-0.5, z_low, start_low)))
    sin = r + fma(r * z, polynomial(z, SIN_64), r_low * start)
    quadrant = turns - 4 * floor(turns * 0.25)
    is_turned = (quadrant == 1) | (quadrant == 3)
    cos, sin = select(is_turned, -sin, cos), select(is_turned, cos, sin)
    return select(quadrant >= 2, -cos, cos), select(quadrant >= 2, -sin, sin)
