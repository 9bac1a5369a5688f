"""Exponentials. An argument is `n ln 2 + r`, and a polynomial in `r` is doubled `n` times."""

import math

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
    with_sign,
)
from .coefficients import (
    EXP2_32,
    EXP2_64,
    EXP_32,
    EXP_64,
    EXP_PAIR_64,
    EXPM1_32,
    EXPM1_64,
    LN2_32,
    LN2_64,
)
from .floats import INF, clamped, mantissa_bits, ordered_sum, power_of_two, rounder

LOG2_E = 1 / math.log(2)


def reduced(x: Lanes) -> Lanes:
    """`n` with the `rounder` added, and `r` as an exact part and a small one."""
    ln2, shifted = by_width(x, LN2_32, LN2_64), fma(x, LOG2_E, rounder(x))
    n = shifted - rounder(x)
    return shifted, fma(n, -ln2[0], x), n * -ln2[1]


def quickly_reduced(x: Lanes) -> Lanes:
    """The same, with `r` rounded."""
    ln2, shifted = by_width(x, LN2_32, LN2_64), fma(x, LOG2_E, rounder(x))
    n = shifted - rounder(x)
    return shifted, fma(n, -ln2[1], fma(n, -ln2[0], x))


def doubled_in_range(value: Lanes, shifted: Lanes) -> Lanes:
    return bitcast(signed(value) + (signed(shifted) << mantissa_bits(value)), value)


def doubled(value: Lanes, shifted: Lanes) -> Lanes:
    """`value * 2**n`, for a value from 1/64 to 2. Where `n` is far out it may be anything."""
    n = shifted - rounder(value)
    if not any_lane(~(abs(n) < by_width(value, 119, 1015))):
        return doubled_in_range(value, shifted)
    # Zeros are chosen, not computed: they are common, and underflow is slow on some CPUs.
    is_zero, is_infinite = n < by_width(value, -152, -1077), n > by_width(value, 250, 2000)
    if not any_lane(~(is_zero | (abs(n) < by_width(value, 119, 1015)))):
        return select(is_zero, 0, doubled_in_range(value, shifted))
    count = select(is_zero | is_infinite, 0, signed(shifted) - signed(rounder(value)))
    value = select(is_zero, 0, select(is_infinite, INF, value))
    return value * power_of_two(count >> 1, value) * power_of_two(count - (count >> 1), value)


def slope_to(r: Lanes) -> Lanes:
    """`(exp(r) - 1) / r`."""
    return fma(polynomial(r, by_width(r, EXP_32, EXP_64)), r, 1)


def exp(x: Lanes) -> Lanes:
    shifted, r = quickly_reduced(x)
    return doubled(fma(slope_to(r), r, 1), shifted)


def exp2(x: Lanes) -> Lanes:
    shifted = x + rounder(x)
    r = x - (shifted - rounder(x))
    return doubled(fma(polynomial(r, by_width(x, EXP2_32, EXP2_64)), r, 1), shifted)


def exp_of_pair(high: Lanes, low: Lanes) -> Lanes:
    """For float64."""
    x, ln2 = clamped(high, 800.0), LN2_64
    shifted = fma(x, LOG2_E, rounder(x))
    n = shifted - rounder(x)
    r, r_low = ordered_sum(fma(n, -ln2[0], x), fma(n, -ln2[1], select(abs(high) < 800, low, 0)))
    linear, lost = ordered_sum(like(r, 1), r)
    return doubled(
        linear + fma(r * r, polynomial(r, EXP_PAIR_64), fma(r_low, linear, lost)), shifted
    )


def expm1_as_pair(x: Lanes) -> Lanes:
    """For results that do not overflow. The parts overlap."""
    shifted, exact, small = reduced(x)
    r, r_low = ordered_sum(exact, small)
    tail = fma(r * r * r, polynomial(r, by_width(x, EXPM1_32, EXPM1_64)), fma(r_low, r, r_low))
    scale = doubled_in_range(like(x, 1), shifted)
    start, start_low = ordered_sum(scale, like(x, -1))
    high = fma(scale, r, start)
    return high, fma(scale, fma(0.5 * r, r, tail), fma(scale, r, start - high) + start_low)


def _beside_exp(x: Lanes, result: Lanes) -> Lanes:
    is_large = x > by_width(x, 80, 700)
    if any_lane(is_large):
        result = select(is_large, exp(x), result)
    return with_sign(result, x)


def expm1(x: Lanes) -> Lanes:
    high, low = expm1_as_pair(max(-40.0, x))
    return _beside_exp(x, high + low)


def quick_expm1(x: Lanes) -> Lanes:
    """For results that do not overflow."""
    shifted, r = quickly_reduced(x)
    scale = doubled_in_range(like(x, 1), shifted)
    return fma(scale, fma(r * r, polynomial(r, by_width(x, EXP_32, EXP_64)), r), scale - 1)


def fast_expm1(x: Lanes) -> Lanes:
    return _beside_exp(x, quick_expm1(max(-40.0, x)))
