"""Lengths and roots."""

from ..._language.elements import Lanes, float32, int32
from ..._language.lanes import (
    any_lane,
    bitcast,
    by_width,
    fma,
    like,
    polynomial,
    select,
    signed,
    sqrt,
    unsigned,
    with_sign,
)
from .floats import (
    INF,
    NAN,
    exact_product,
    is_outside,
    least_normal,
    square_safe_scale,
    sum_of_squares,
)

# The series of ((1 - e)**(-1/n) - 1) / e.
_SQUARE_SERIES, _CUBE_SERIES = (1 / 2, 3 / 8, 5 / 16), (1 / 3, 2 / 9, 14 / 81)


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


def quick_length(a: Lanes, b: Lanes) -> Lanes:
    """Within one epsilon."""
    square = fma(a, a, b * b)
    is_unsafe = is_outside(square, by_width(a, 2.0**-100, 2.0**-960), INF)
    if any_lane(is_unsafe):
        return select(is_unsafe, length(a, b), sqrt(square))
    return sqrt(square)


def root_of_pair(high: Lanes, low: Lanes) -> Lanes:
    root = sqrt(high)
    return root, (fma(-root, root, high) + low) / max(root + root, 2.0**-100)


def _rough_inverse_root(x: Lanes, share: Lanes) -> Lanes:
    """`x**-share` to 4%. A float's high bits are nearly its logarithm, with a bias."""
    shift, one = by_width(x, 0, 32), by_width(x, 126.95 * 2**23, 1022.95 * 2**20)
    guess = fma(float32(int32(unsigned(x) >> shift)), -share, (1 + share) * one)
    return bitcast(like(signed(x), int32(guess)) << shift, x)


def _closer_inverse_sqrt(x: Lanes, r: Lanes) -> Lanes:
    error = fma(-x * r, r, 1)
    return fma(r * error, polynomial(error, _SQUARE_SERIES), r)


def _closer_inverse_cbrt(x: Lanes, r: Lanes) -> Lanes:
    error = fma(-x * r, r * r, 1)
    return fma(r * error, polynomial(error, _CUBE_SERIES), r)


def _as_it_is(x: Lanes, r: Lanes) -> Lanes:
    return r


def _inverse_sqrt(x: Lanes) -> Lanes:
    r = _closer_inverse_sqrt(x, _rough_inverse_root(x, 0.5))
    r = by_width(x, _as_it_is, _closer_inverse_sqrt)(x, r)
    root, root_low = exact_product(x, r)
    return fma(0.5 * r, fma(-root_low, r, fma(-root, r, 1)), r)


def rsqrt(x: Lanes) -> Lanes:
    is_rare = is_outside(x, least_normal(x), INF)
    if not any_lane(is_rare):
        return _inverse_sqrt(x)
    result = _inverse_sqrt(select(is_rare, x * 2.0**64, x))
    result = select(is_rare, result * 2.0**32, result)
    return select((x > 0) & (x < INF), result, select(x < 0, NAN, 1 / x))


def _cube_root(x: Lanes) -> Lanes:
    r = _closer_inverse_cbrt(x, _rough_inverse_root(x, 1 / 3))
    r = by_width(x, _as_it_is, _closer_inverse_cbrt)(x, r)
    root = x * (r * r)
    square, square_low = exact_product(root, root)
    return fma(fma(-square_low, root, fma(-square, root, x)), r * r * (1 / 3), root)


def cbrt(x: Lanes) -> Lanes:
    size = abs(x)
    is_rare = is_outside(size, by_width(x, 2.0**-90, 2.0**-900), INF)
    if not any_lane(is_rare):
        return with_sign(_cube_root(size), x)
    result = _cube_root(select(is_rare, size * by_width(x, 2.0**60, 2.0**180), size))
    result = select(is_rare, result * by_width(x, 2.0**-20, 2.0**-60), result)
    return select((size > 0) & (size < INF), with_sign(result, x), x)
