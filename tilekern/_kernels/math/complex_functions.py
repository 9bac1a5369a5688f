"""Functions of one complex number, with C99's branch cuts and special values."""

from ..._language.elements import Lanes
from ..._language.lanes import any_lane, by_width, fma, like, select, sqrt, with_sign
from .angles import angle
from .circular import cos_and_sin
from .complex import quotient
from .exponential import exp as real_exp
from .floats import (
    INF,
    NAN,
    exact_product,
    exact_sum,
    is_finite,
    near_one,
    square_safe_scale,
    times_sign,
)
from .logarithms import log_of_pair
from .roots import quick_length, sorted_sizes


def square(z: Lanes) -> Lanes:
    x, y = z
    real = (x - y) * (x + y)
    is_unsafe = ~is_finite(real) & is_finite(x) & is_finite(y)  # a sum that overflows, times zero
    return select(is_unsafe & (abs(x) == abs(y)), 0, real), 2 * (x * y)


def reciprocal(z: Lanes) -> Lanes:
    scale = _safe_scale(z)
    x, y = z[0] * scale, z[1] * scale
    factor = scale / fma(x, x, y * y)
    result = (x * factor, -y * factor)
    is_plain = (scale == 1) & (factor > 0) & (factor < INF)
    if any_lane(~is_plain):
        real, imaginary = quotient((like(x, 1), like(x, 0)), (x, y))
        is_zero = (x == 0) & (y == 0)
        return (
            select(is_plain, result[0], select(is_zero, NAN, real * scale)),
            select(is_plain, result[1], imaginary * scale),
        )
    return result


def _safe_scale(z: Lanes) -> Lanes:
    return square_safe_scale(max(abs(z[0]), abs(z[1])))


def absolute(z: Lanes) -> Lanes:
    return quick_length(z[0], z[1])


def sign(z: Lanes) -> Lanes:
    """As in NumPy, one infinite part gives its own direction and two give NaN."""
    x, y = z[0] * _safe_scale(z), z[1] * _safe_scale(z)
    size = sqrt(fma(x, x, y * y))
    real, imaginary = select(size == 0, 0, x / size), select(size == 0, 0, y / size)
    is_flat, is_steep = abs(x) == INF, abs(y) == INF
    if any_lane(is_flat | is_steep):
        real = select(is_flat ^ is_steep, select(is_flat, with_sign(like(x, 1), x), 0), real)
        imaginary = select(
            is_flat ^ is_steep, select(is_steep, with_sign(like(x, 1), y), 0), imaginary
        )
    return real, imaginary


def argument(z: Lanes) -> Lanes:
    return angle(z[1], z[0])


def root(z: Lanes) -> Lanes:
    x, y = z
    large = max(abs(x), abs(y))
    is_large, is_small = (
        large > by_width(x, 2.0**50, 2.0**500),
        large < by_width(x, 2.0**-44, 2.0**-450),
    )
    half = select(
        is_large,
        by_width(x, 2.0**-35, 2.0**-300),
        select(is_small, by_width(x, 2.0**52, 2.0**350), like(x, 1)),
    )
    a, b = abs(x) * (half * half), y * (half * half)
    major = sqrt(0.5 * (a + sqrt(fma(a, a, b * b)))) / half
    major = select(abs(y) == INF, INF, select(abs(x) == INF, INF, major))
    minor = select(abs(y) == INF, INF, select(major == 0, 0, abs(y) / (2 * major)))
    return select(x < 0, minor, major), with_sign(select(x < 0, major, minor), y)


def exp(z: Lanes) -> Lanes:
    x, y = z
    cos, sin = cos_and_sin(y, like(y, 0))
    # The size may overflow although a part does not. A multiple of 32 comes off exactly.
    spare = select(x > by_width(x, 88, 709), by_width(x, 64, 512), like(x, 0))
    size = real_exp(x - spare)
    real, imaginary = size * cos, size * sin
    if any_lane(~(abs(x) <= by_width(x, 88, 709)) | ~is_finite(y)):
        rest = real_exp(spare)
        real, imaginary = real * rest, select(y == 0, y, imaginary * rest)
        is_open = (abs(x) == INF) & ~is_finite(y)
        real, imaginary = (
            select(is_open, size, real),
            select(is_open & (x < 0), times_sign(size, y), imaginary),
        )
    return real, imaginary


def log(z: Lanes) -> Lanes:
    """The square of the size is summed exactly, so that near 1 its logarithm keeps its digits."""
    large, small = sorted_sizes(z[0], z[1])
    scale = square_safe_scale(large)
    first, second = (
        exact_product(large * scale, large * scale),
        exact_product(small * scale, small * scale),
    )
    high, low = exact_sum(first[0], second[0])
    high, low = exact_sum(high, low + (first[1] + second[1]))
    real = 0.5 * log_of_pair(high, low, -2 * near_one(scale)[1])
    real = select(
        (large > 0) & (high == high), real, select(large + small == 0, -INF, like(real, NAN))
    )
    return select((large == INF) | (small == INF), INF, real), argument(z)
