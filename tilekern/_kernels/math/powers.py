"""Real and integer powers."""

from ..._language.elements import Lanes, float32, float64
from ..._language.lanes import (
    any_lane,
    bitcast,
    fma,
    like,
    polynomial,
    select,
    signed,
    trunc,
    unsigned,
)
from .coefficients import POWER_EXP2_32, POWER_EXP2_64, POWER_LOG2_32, POWER_LOG2_64
from .exponential import exp_of_pair
from .floats import (
    INF,
    NAN,
    clamped,
    exact_product,
    has_sign_bit,
    is_finite,
    near_one,
    power_of_two,
    rounder,
)
from .logarithms import log_as_pair
from .small_exponents import with_small_exponents


def _double_power(x: Lanes, y: Lanes) -> Lanes:
    log, log_low = log_as_pair(*near_one(abs(x)))
    high, low = exact_product(y, log)
    return _with_special_values(exp_of_pair(high, fma(y, log_low, low)), x, y)


def _single_power(x: Lanes, y: Lanes) -> Lanes:
    """In float64, which has the spare bits that a large `y * log2(x)` uses up."""
    m, doublings = near_one(abs(x))
    s = (float64(m) - 1) / (float64(m) + 1)
    t = clamped(float64(y) * fma(s, polynomial(s * s, POWER_LOG2_64), float64(doublings)), 200.0)
    shifted = t + rounder(t)
    r = t - (shifted - rounder(t))
    result = signed(fma(r, polynomial(r, POWER_EXP2_64), 1)) + (signed(shifted) << 52)
    return _with_special_values(float32(bitcast(result, t)), x, y)


def _fast_single_power(x: Lanes, y: Lanes) -> Lanes:
    """All in float32, so the error grows with `y * log2(x)`."""
    m, doublings = near_one(abs(x))
    s = (m - 1) / (m + 1)
    t = clamped(y * fma(s, polynomial(s * s, POWER_LOG2_32), doublings), 200.0)
    shifted = t + rounder(t)
    r, n = t - (shifted - rounder(t)), signed(shifted) - signed(rounder(t))
    result = fma(r, polynomial(r, POWER_EXP2_32), 1) * power_of_two(n >> 1, t)
    return _with_special_values(result * power_of_two(n - (n >> 1), t), x, y)


def _with_special_values(result: Lanes, x: Lanes, y: Lanes) -> Lanes:
    """From `abs(x) ** y`, valid for finite operands and nonzero `x`, to C99's `pow`."""
    if not any_lane((unsigned(x) - 1 >= unsigned(like(x, INF)) - 1) | ~is_finite(y)):
        return result
    size, is_whole = abs(x), trunc(y) == y
    is_limit = (size == 0) | (size == INF) | (abs(y) == INF)
    result = select(is_limit, select((size > 1) == (y > 0), like(x, INF), 0), result)
    result = select((size == 1) & (y == y), 1, result)
    result = select(has_sign_bit(x) & is_whole & (trunc(y * 0.5) * 2 != y), -result, result)
    result = select((x != x) | (y != y) | ((x < 0) & (x > -INF) & ~is_whole), NAN, result)
    return select((y == 0) | (x == 1), 1, result)


double_power, single_power, fast_single_power = map(
    with_small_exponents, (_double_power, _single_power, _fast_single_power)
)


def integer_power(base: Lanes, exponent: Lanes) -> Lanes:
    """By squaring, with wraparound."""
    remaining = unsigned(exponent)
    result = select(remaining & 1 != 0, base, 1)
    while any_lane(remaining > 1):
        remaining >>= 1
        base *= base
        result = select(remaining & 1 != 0, result * base, result)
    return result
