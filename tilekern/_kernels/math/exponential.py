"""Exponentials and logarithms."""

import math

from ..._language.elements import Lanes
from ..._language.lanes import by_width, fma, like, polynomial, select, signed, with_sign
from .coefficients import (
    EXP_32,
    EXP_64,
    LN2_32,
    LN2_64,
    LN2_SHORT_64,
    LOG1P_32,
    LOG1P_64,
    LOG_64,
    TWO_THIRDS_64,
)
from .floats import INF, NAN, exact_product, exact_sum, near_one, ordered_sum, power_of_two, rounder

LOG2_E = 1 / math.log(2)


def clamped(x: Lanes, limit: Lanes) -> Lanes:
    """NaN stays NaN."""
    return min(limit, max(-limit, x))


def exp_of_pair(high: Lanes, low: Lanes) -> Lanes:
    limit = by_width(high, 120.0, 800.0)  # beyond it the result is 0 or inf
    x, ln2 = clamped(high, limit), by_width(high, LN2_32, LN2_64)
    shifted = fma(x, LOG2_E, rounder(x))
    doublings = shifted - rounder(x)
    rest = fma(doublings, -ln2[1], select(abs(high) < limit, low, 0))
    r, r_low = ordered_sum(fma(doublings, -ln2[0], x), rest)
    return _scaled_exp(r, r_low, shifted)


def exp(x: Lanes) -> Lanes:
    return exp_of_pair(x, like(x, 0))


def exp2(x: Lanes) -> Lanes:
    x, ln2 = clamped(x, by_width(x, 170.0, 1150.0)), by_width(x, LN2_32, LN2_64)
    shifted = x + rounder(x)
    fraction = x - (shifted - rounder(x))
    r, r_low = exact_product(fraction, ln2[0])
    return _scaled_exp(r, fma(fraction, ln2[1], r_low), shifted)


def _scaled_exp(r: Lanes, r_low: Lanes, shifted: Lanes) -> Lanes:
    """exp(r + r_low) times 2 to the integer in `shifted`, in two steps so as to reach subnormals."""
    linear, low = ordered_sum(like(r, 1), r)
    result = linear + fma(
        r * r, polynomial(r, by_width(r, EXP_32, EXP_64)), fma(r_low, linear, low)
    )
    doublings = signed(shifted) - signed(rounder(r))
    return result * power_of_two(doublings >> 1, r) * power_of_two(doublings - (doublings >> 1), r)


def log1p_of_fraction(t: Lanes) -> Lanes:
    """For -1/2 <= t <= 1. As 2s = t - st, the error of s enters only the smaller term."""
    s = t / (2 + t)
    z = s * s
    return fma(-s, fma(-z, polynomial(z, by_width(t, LOG1P_32, LOG1P_64)), t), t)


def _log_plus(x: Lanes, small: Lanes) -> Lanes:
    m, doublings = near_one(x)
    ln2 = by_width(x, LN2_32, LN2_64)
    result = fma(doublings, ln2[0], log1p_of_fraction(m - 1) + fma(doublings, ln2[1], small))
    return select((x > 0) & (x < INF), result, select(x == 0, -INF, select(x > 0, x, NAN)))


def log(x: Lanes) -> Lanes:
    return _log_plus(x, like(x, 0))


def log1p(x: Lanes) -> Lanes:
    """Near 0 the series takes `x` itself. Elsewhere the rounding of `1 + x` is corrected for."""
    total, lost = exact_sum(like(x, 1), x)
    is_small = (x > -0.3) & (x < 1)
    return with_sign(select(is_small, log1p_of_fraction(x), _log_plus(total, lost / total)), x)


def log_as_pair(m: Lanes, doublings: Lanes) -> Lanes:
    """log(m * 2**doublings) to about 2**-65, for float64 from `near_one`. The parts may overlap."""
    f, inverse = m - 1, 1 / (m + 1)
    s = f * inverse
    s_low = fma(-s, f, fma(-2, s, f)) * inverse

    z, z_low = exact_product(s, s)
    cube, cube_low = exact_product(z, s)
    cube_low = fma(z_low, s, cube_low)
    tail = polynomial(z, LOG_64)
    factor = fma(z, tail, TWO_THIRDS_64[0])
    factor_low = fma(z, tail, TWO_THIRDS_64[0] - factor) + fma(z_low, tail, TWO_THIRDS_64[1])
    odd, odd_low = exact_product(cube, factor)
    odd_low = fma(cube_low, factor, fma(cube, factor_low, odd_low))

    series, series_low = ordered_sum(2 * s, odd)
    slope = fma(z, fma(z, 2, 2), 2)  # the series' derivative, 2 / (1 - z)
    high, low = ordered_sum(doublings * LN2_SHORT_64[0], series)
    return high, low + fma(doublings, LN2_SHORT_64[1], series_low + fma(s_low, slope, odd_low))
