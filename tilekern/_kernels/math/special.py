"""Special functions on float64 lanes. Each gives NaN outside its usual range, for its caller to fill in."""

from ..._language.elements import Lanes
from ..._language.lanes import any_lane, fma, like, polynomial, rint, select
from .circular import cos_and_sin
from .coefficients import HALF_LOG_TAU_64, LOG_GAMMA_64, SQRT_HALF_64, STIRLING_64
from .floats import NAN, exact_product
from .hyperbolic import cosh, sinh
from .logarithms import log
from .sigmoids import erfc

_STIRLING_FROM = 10


def gammaln(x: Lanes) -> Lanes:
    """A small argument is shifted to near 2 by the recurrence, so each lane needs one logarithm."""
    is_small, factors, near_two = x < _STIRLING_FROM, x, x
    if any_lane(is_small):
        whole = rint(x)
        factors = select(whole > 1, like(x, 1), select(whole == 0, x * (x + 1), x))
        for n in range(1, _STIRLING_FROM - 1):
            factors = select(whole >= n + 2, factors * (x - n), factors)
        factors, near_two = (
            select(is_small, factors, x),
            (x - whole) * polynomial(x - whole, LOG_GAMMA_64),
        )
    logarithm, inverse = log(factors), 1 / x
    tail = fma(inverse, polynomial(inverse * inverse, STIRLING_64), HALF_LOG_TAU_64[0] - 0.5)
    small = near_two + select(x < 1.5, -logarithm, logarithm)
    result = select(is_small, small, fma(x - 0.5, logarithm - 1, tail))
    return select((x > 1e-300) & (x < 1e300), result, NAN)


def ndtr(x: Lanes) -> Lanes:
    """In the tail, the rounding of the argument is magnified by the slope, and so is corrected for."""
    z, lost = exact_product(-x, like(x, SQRT_HALF_64[0]))
    half = 0.5 * erfc(z)
    return fma(half, -2 * max(z, 0.0) * fma(-x, SQRT_HALF_64[1], lost), half)


def _circular_and_hyperbolic(angle: Lanes, growth: Lanes) -> Lanes:
    cosine, sine = cos_and_sin(angle, like(angle, 0))
    growth = select(abs(growth) < 300, growth, NAN)
    return cosine, select(angle == 0, angle, sine), cosh(growth), sinh(growth)


def complex_sin(z: Lanes) -> Lanes:
    cosine, sine, even, odd = _circular_and_hyperbolic(z[0], z[1])
    return sine * even, cosine * odd


def complex_cos(z: Lanes) -> Lanes:
    cosine, sine, even, odd = _circular_and_hyperbolic(z[0], z[1])
    return cosine * even, -(sine * odd)


def complex_tanh(z: Lanes) -> Lanes:
    cosine, sine, even, odd = _circular_and_hyperbolic(z[1], z[0])
    divisor = fma(odd, odd, cosine * cosine)
    return odd * even / divisor, sine * cosine / divisor
