"""The hyperbolic functions and their inverses."""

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
from .coefficients import COSH_32, COSH_64, SINH_32, SINH_64, TANH_32
from .exponential import doubled, expm1_as_pair, quick_expm1, quickly_reduced, reduced
from .floats import (
    INF,
    NAN,
    exact_product,
    mantissa_bits,
    ordered_sum,
    quotient_of_pairs,
    rounder,
    total,
)
from .logarithms import log1p, log_of_pair
from .piecewise import odd_piecewise
from .roots import root_of_pair


def _half_of_the_smaller(shifted: Lanes) -> Lanes:
    """`2**(-2n) / 2`, for as long as that matters beside 1."""
    n = signed(min(shifted, rounder(shifted) + 40))
    return bitcast(signed(like(shifted, 0.5)) - (n << (mantissa_bits(shifted) + 1)), shifted)


def _tails(r: Lanes) -> Lanes:
    """`sinh(r) / r - 1` and `cosh(r) - 1`."""
    z = r * r
    return z * polynomial(z, by_width(r, SINH_32, SINH_64)), z * polynomial(
        z, by_width(r, COSH_32, COSH_64)
    )


def _by_addition(size: Lanes, sign: Lanes) -> Lanes:
    """`(exp(x) + sign * exp(-x)) / 2` is `2**n (a cosh(r) + b sinh(r))`, where a + b = 1."""
    shifted, exact, small = reduced(size)
    (r, r_low), w = ordered_sum(exact, small), sign * _half_of_the_smaller(shifted)
    (a, a_low), b, (odd, even) = ordered_sum(like(r, 0.5), w), 0.5 - w, _tails(r)
    high = fma(b, r, a)
    low = fma(b, r, a - high) + fma((0.5 - b) - w, r, a_low)
    return doubled(high + fma(a, even, fma(b, fma(r, odd, r_low), low)), shifted)


def _quickly_by_addition(size: Lanes, sign: Lanes) -> Lanes:
    shifted, r = quickly_reduced(size)
    w, (odd, even) = sign * _half_of_the_smaller(shifted), _tails(r)
    return doubled((0.5 + w) + fma(0.5 + w, even, (0.5 - w) * fma(r, odd, r)), shifted)


def sinh(x: Lanes) -> Lanes:
    return with_sign(_by_addition(abs(x), -1.0), x)


def cosh(x: Lanes) -> Lanes:
    return _by_addition(abs(x), 1.0)


def fast_sinh(x: Lanes) -> Lanes:
    return with_sign(_quickly_by_addition(abs(x), -1.0), x)


def fast_cosh(x: Lanes) -> Lanes:
    return _quickly_by_addition(abs(x), 1.0)


def _single_tanh(x: Lanes) -> Lanes:
    return odd_piecewise(x, TANH_32)


def _double_tanh(x: Lanes) -> Lanes:
    """`t / (t + 2)`, for t = expm1(2x)."""
    high, low = ordered_sum(*expm1_as_pair(2 * min(19.5, abs(x))))
    divisor, divisor_low = ordered_sum(max(2.0, high), min(2.0, high))
    return with_sign(total(quotient_of_pairs((high, low), (divisor, divisor_low + low))), x)


def _fast_double_tanh(x: Lanes) -> Lanes:
    t = quick_expm1(2 * min(19.5, abs(x)))
    return with_sign(t / (t + 2), x)


def tanh(x: Lanes) -> Lanes:
    return by_width(x, _single_tanh, _double_tanh)(x)


def fast_tanh(x: Lanes) -> Lanes:
    return by_width(x, _single_tanh, _fast_double_tanh)(x)


def _is_its_own(size: Lanes) -> Lanes:
    """Whether the cube of an odd function's series is lost beside it."""
    return size < by_width(size, 2.0**-12, 2.0**-27)


def _is_huge(size: Lanes) -> Lanes:
    """Whether 1 is lost beside its square, for a logarithm."""
    return ~(size < by_width(size, 2.0**12, 2.0**27))


def _log_of_sum(size: Lanes, larger: Lanes, smaller: Lanes, low: Lanes) -> Lanes:
    """Of `larger + smaller + low`, which is twice the size where that is huge."""
    high, lost = ordered_sum(larger, smaller)
    low, is_huge = lost + low, _is_huge(size)
    if any_lane(is_huge):
        high, low = select(is_huge, size, high), select(is_huge, 0, low)
        return select(size < INF, log_of_pair(high, low, like(size, is_huge)), size)
    return log_of_pair(high, low, 0.0)


def arcsinh(x: Lanes) -> Lanes:
    size, (square, square_low) = abs(x), exact_product(x, x)
    high, low = ordered_sum(max(square, 1.0), min(square, 1.0))
    root, root_low = root_of_pair(high, low + square_low)
    return select(_is_its_own(size), x, with_sign(_log_of_sum(size, root, size, root_low), x))


def arccosh(x: Lanes) -> Lanes:
    square, square_low = exact_product(x, x)
    root, root_low = root_of_pair(*ordered_sum(square - 1, square_low))
    return select(x < 1, NAN, _log_of_sum(x, x, root, root_low))


def arctanh(x: Lanes) -> Lanes:
    size, one = abs(x), like(x, 1)
    high, low = quotient_of_pairs(ordered_sum(one, size), ordered_sum(one, -size))
    result = select(
        size < 1, 0.5 * log_of_pair(high, low, 0.0), select(size == 1, INF, like(x, NAN))
    )
    return select(_is_its_own(size), x, with_sign(result, x))


def fast_arctanh(x: Lanes) -> Lanes:
    size = abs(x)
    return with_sign(0.5 * log1p((size + size) / (1 - size)), x)
