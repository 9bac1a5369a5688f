"""Arithmetic on complex lanes, which are tuples of a real and an imaginary part."""

from ..._language.elements import Lanes, float64
from ..._language.lanes import any_lane, fma, like, select, trunc, with_sign
from .angles import angle_as_pair
from .circular import cos_and_sin
from .exponential import exp_of_pair
from .floats import (
    INF,
    NAN,
    exact_product,
    exact_sum,
    has_sign_bit,
    is_finite,
    near_one,
    square_safe_scale,
    sum_of_squares,
)
from .logarithms import log_as_pair
from .roots import sorted_sizes

_MULTIPLIED_BELOW = 100  # whole exponents below this are done by multiplication, as in NumPy


def _chosen(mask: Lanes, a: Lanes, b: Lanes) -> Lanes:
    return select(mask, a[0], b[0]), select(mask, a[1], b[1])


def sum_of(a: Lanes, b: Lanes) -> Lanes:
    return a[0] + b[0], a[1] + b[1]


def difference(a: Lanes, b: Lanes) -> Lanes:
    return a[0] - b[0], a[1] - b[1]


def product(a: Lanes, b: Lanes) -> Lanes:
    return fma(a[0], b[0], -(a[1] * b[1])), fma(a[0], b[1], a[1] * b[0])


def quotient(a: Lanes, b: Lanes) -> Lanes:
    """Smith's algorithm, which divides through by the larger part of `b`."""
    is_flat = abs(b[0]) >= abs(b[1])
    large, small = _chosen(is_flat, b, (b[1], b[0]))
    first, second = _chosen(is_flat, a, (a[1], a[0]))
    ratio = small / large
    divisor = fma(small, ratio, large)
    imaginary = select(is_flat, fma(-first, ratio, second), fma(first, ratio, -second))
    is_zero = (b[0] == 0) & (b[1] == 0)
    real, imaginary = _chosen(is_zero, a, (fma(second, ratio, first), imaginary))
    divisor = select(is_zero, 0, divisor)
    return real / divisor, imaginary / divisor


def are_equal(a: Lanes, b: Lanes) -> Lanes:
    return (a[0] == b[0]) & (a[1] == b[1])


def _two_products(a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> Lanes:
    """`a*b + c*d` as a pair."""
    (first, first_low), (second, second_low) = exact_product(a, b), exact_product(c, d)
    total, low = exact_sum(first, second)
    return total, low + (first_low + second_low)


def _plus(pair: Lanes, term: Lanes) -> Lanes:
    total, low = exact_sum(pair[0], term)
    low += pair[1]
    return select(is_finite(low) & (low != 0), total + low, total)


def product_plus(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """`a*b + c` in twice the precision, so that cancellation costs nothing."""
    real, imaginary = _two_products(a[0], b[0], -a[1], b[1]), _two_products(a[0], b[1], a[1], b[0])
    return _plus(real, c[0]), _plus(imaginary, c[1])


def power(base: Lanes, exponent: Lanes) -> Lanes:
    """In float64 for every dtype."""
    a, b = (float64(base[0]), float64(base[1])), (float64(exponent[0]), float64(exponent[1]))
    zero = like(a[0], 0)
    is_whole = (b[1] == 0) & (trunc(b[0]) == b[0]) & (abs(b[0]) < _MULTIPLIED_BELOW)
    result = _whole_power(a, select(is_whole, b[0], 0))
    if any_lane(~is_whole):
        result = _chosen(is_whole, result, _exponential_power(a, b))
    of_zero = select(b[0] > 0, zero, NAN)
    real, imaginary = _chosen(
        are_equal(a, (zero, zero)) & ~are_equal(b, (zero, zero)), (of_zero, of_zero), result
    )
    return like(base[0], real), like(base[0], imaginary)


def _plain_product(a: Lanes, b: Lanes) -> Lanes:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


def _whole_power(a: Lanes, n: Lanes) -> Lanes:
    """By squaring, with NumPy's roundings. The first factor is taken as it is, to keep infinities."""
    one = like(n, 1), like(n, 0)
    result, remaining, has_started = one, abs(n), n != n
    while any_lane(remaining > 0):
        half = trunc(remaining * 0.5)
        is_odd = remaining != 2 * half
        result = _chosen(is_odd, _chosen(has_started, _plain_product(result, a), a), result)
        has_started |= is_odd
        a, remaining = _plain_product(a, a), half
    return _chosen(n < 0, quotient(one, result), result)


def _log_of_size(a: Lanes) -> Lanes:
    large, small = sorted_sizes(a[0], a[1])
    scale = square_safe_scale(large)
    square, square_low = sum_of_squares(large * scale, small * scale)
    m, doublings = near_one(square)
    high, low = log_as_pair(m, doublings - 2 * near_one(scale)[1])
    is_infinite = (large == INF) | (small == INF)
    high, low = exact_sum(high, low + square_low / square)
    return select(is_infinite, INF, 0.5 * high), 0.5 * low


def _exponential_power(a: Lanes, b: Lanes) -> Lanes:
    """exp(b log a), with the logarithm and the product as pairs."""
    log, log_low = _log_of_size(a)
    turn, turn_low = exact_sum(*angle_as_pair(a[1], a[0]))
    turn, turn_low = with_sign(turn, a[1]), select(has_sign_bit(a[1]), -turn_low, turn_low)
    growth, growth_low = _two_products(b[0], log, -b[1], turn)
    phase, phase_low = _two_products(b[0], turn, b[1], log)
    size = exp_of_pair(*_renormalized(growth, growth_low + fma(b[0], log_low, -b[1] * turn_low)))
    cos, sin = cos_and_sin(*_renormalized(phase, phase_low + fma(b[0], turn_low, b[1] * log_low)))
    real = select((size == INF) & (cos != cos), INF, size * cos)
    return select(size == 0, 0, real), select((size == 0) | (sin == 0), 0, size * sin)


def _renormalized(high: Lanes, low: Lanes) -> Lanes:
    """After cancellation the error may be as large as the value; beside infinity it is NaN."""
    return exact_sum(high, select(is_finite(low), low, 0))
