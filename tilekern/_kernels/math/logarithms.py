"""Logarithms. A number is `(1 + f) * 2**e`, and `log(1 + f)` is `f` and a small tail."""

from collections.abc import Callable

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
from . import coefficients as fits
from .coefficients import LOG_PAIR_64, SHORT_LN2_64, TWO_THIRDS_64
from .floats import (
    INF,
    NAN,
    SQRT_HALF,
    exact_product,
    exponent_field,
    exponent_in,
    is_outside,
    least_normal,
    near_one,
    ordered_sum,
)


def _single_tail(f: Lanes, coefficients: Lanes, extra: Lanes) -> Lanes:
    return fma(f * f, polynomial(f, coefficients), extra)


def _double_tail(f: Lanes, coefficients: Lanes, extra: Lanes) -> Lanes:
    """A series in s = f / (2 + f), arranged so that the error of s enters only at f**3."""
    s, half = f / (2 + f), 0.5 * f
    z = s * s
    return fma(-half, f, fma(s, fma(z, polynomial(z, coefficients), half * f), extra))


def _tail(f: Lanes, extra: Lanes) -> Lanes:
    """`log(1 + f) - f + extra`."""
    return by_width(f, _single_tail, _double_tail)(f, by_width(f, fits.LOG_32, fits.LOG_64), extra)


def _close_single_tail(f: Lanes, extra: Lanes) -> Lanes:
    """With its largest term unrounded, for a base that magnifies its error."""
    return fma(-0.5 * f, f, fma(f * f * f, polynomial(f, fits.LOG2_32), extra))


def _natural(f: Lanes, e: Lanes) -> Lanes:
    ln2 = by_width(f, fits.SHORT_LN2_32, SHORT_LN2_64)
    return fma(e, ln2[0], f + _tail(f, e * ln2[1]))


def _binary(f: Lanes, e: Lanes) -> Lanes:
    scale = by_width(f, fits.LOG2_E_32, fits.LOG2_E_64)
    tail = by_width(f, _close_single_tail, _tail)(f, -0.0)
    return e + fma(f, scale[0], fma(tail, scale[0], f * scale[1]))


def _decimal(f: Lanes, e: Lanes) -> Lanes:
    scale = by_width(f, fits.LOG10_E_32, fits.LOG10_E_64)
    of_two = by_width(f, fits.SHORT_LOG10_2_32, fits.SHORT_LOG10_2_64)
    small = fma(_tail(f, -0.0), scale[0], fma(f, scale[1], e * of_two[1]))
    return fma(e, of_two[0], fma(f, scale[0], small))


def _limits(x: Lanes) -> Lanes:
    """The logarithm of what is not positive and finite."""
    return select(x == 0, -INF, select(x > 0, x, NAN))


def _logarithm(of_parts: Callable[[Lanes, Lanes], Lanes]) -> Callable[[Lanes], Lanes]:
    def logarithm(x: Lanes) -> Lanes:
        if any_lane(is_outside(x, least_normal(x), INF)):
            m, e = near_one(x)
            return select((x > 0) & (x < INF), of_parts(m - 1, e), _limits(x))
        field = exponent_field(x, SQRT_HALF)
        return of_parts(bitcast(signed(x) - field, x) - 1, exponent_in(field, x))

    return logarithm


log, log2, log10 = map(_logarithm, (_natural, _binary, _decimal))


def log1p(x: Lanes) -> Lanes:
    """With `1 + f` from 3/4 to 3/2, `f` is exact although `1 + x` is not."""
    field, ln2 = exponent_field(1 + x, 0.75), by_width(x, fits.SHORT_LN2_32, SHORT_LN2_64)
    f = bitcast(signed(x) - field, x) + fma(bitcast(signed(like(x, 4)) - field, x), 0.25, -1)
    e, coefficients = exponent_in(field, x), by_width(x, fits.LOG1P_32, fits.LOG1P_64)
    result = fma(
        e, ln2[0], f + by_width(f, _single_tail, _double_tail)(f, coefficients, e * ln2[1])
    )
    is_invalid = is_outside(1 + x, least_normal(x), INF)
    if any_lane(is_invalid):
        return select(is_invalid, _limits(1 + x), with_sign(result, x))
    return with_sign(result, x)


def log_of_pair(high: Lanes, low: Lanes, doublings: Lanes) -> Lanes:
    """Of the sum times a power of two. `high` is a positive normal number, and `low` its error."""
    field, ln2 = exponent_field(high, SQRT_HALF), by_width(high, fits.SHORT_LN2_32, SHORT_LN2_64)
    f, e = bitcast(signed(high) - field, high) - 1, exponent_in(field, high) + doublings
    share = low * (bitcast(signed(like(high, 4)) - field, high) * 0.25)
    share = fma(-share, f, share)  # with the next factor, nearly over 1 + f
    return fma(e, ln2[0], f + _tail(f, fma(e, ln2[1], fma(share, f * f, share))))


def log1p_of_fraction(t: Lanes) -> Lanes:
    """For -1/2 <= t <= 1. As 2s = t - st, the error of s enters only the smaller term."""
    s = t / (2 + t)
    z = s * s
    return fma(-s, fma(-z, polynomial(z, by_width(t, fits.LOG_SUM_32, fits.LOG_SUM_64)), t), t)


def log_as_pair(m: Lanes, doublings: Lanes) -> Lanes:
    """log(m * 2**doublings) to about 2**-65, for float64 from `near_one`. The parts may overlap."""
    f, inverse = m - 1, 1 / (m + 1)
    s = f * inverse
    s_low = fma(-s, f, fma(-2, s, f)) * inverse

    z, z_low = exact_product(s, s)
    cube, cube_low = exact_product(z, s)
    cube_low = fma(z_low, s, cube_low)
    tail = polynomial(z, LOG_PAIR_64)
    factor = fma(z, tail, TWO_THIRDS_64[0])
    factor_low = fma(z, tail, TWO_THIRDS_64[0] - factor) + fma(z_low, tail, TWO_THIRDS_64[1])
    odd, odd_low = exact_product(cube, factor)
    odd_low = fma(cube_low, factor, fma(cube, factor_low, odd_low))

    series, series_low = ordered_sum(2 * s, odd)
    slope = fma(z, fma(z, 2, 2), 2)  # the series' derivative, 2 / (1 - z)
    high, low = ordered_sum(doublings * SHORT_LN2_64[0], series)
    return high, low + fma(doublings, SHORT_LN2_64[1], series_low + fma(s_low, slope, odd_low))
