"""The error functions and the logistic one."""

from ..._language.elements import Lanes
from ..._language.lanes import by_width, fma, like, select
from .coefficients import ERF_32, ERF_64, SCALED_ERFC_32, SCALED_ERFC_64
from .exponential import doubled, exp, reduced, slope_to
from .floats import exact_product, ordered_sum
from .piecewise import odd_piecewise, piecewise


def erf(x: Lanes) -> Lanes:
    return odd_piecewise(x, by_width(x, ERF_32, ERF_64))


def erfc(x: Lanes) -> Lanes:
    """`exp(-x**2)` times a slowly falling function. Neither is rounded before the product is."""
    size = min(30.0, abs(x))
    value, way, slope = piecewise(size, by_width(x, SCALED_ERFC_32, SCALED_ERFC_64))
    square, square_low = exact_product(size, size)
    shifted, exact, small = reduced(-square)
    r = exact + (small - square_low)
    tail = doubled(value + fma(way, slope, r * slope_to(r) * fma(way, slope, value)), shifted)
    return select(x < 0, 2 - tail, tail)


def sigmoid(x: Lanes) -> Lanes:
    small = exp(-abs(x))
    divisor, divisor_low = ordered_sum(like(x, 1), small)
    dividend, inverse = select(x < 0, small, 1), 1 / divisor
    rough = dividend * inverse
    return fma(fma(-rough, divisor_low, fma(-rough, divisor, dividend)), inverse, rough)


def fast_sigmoid(x: Lanes) -> Lanes:
    small = exp(-abs(x))
    return select(x < 0, small, 1) / (1 + small)
