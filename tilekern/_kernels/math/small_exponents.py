"""Powers whose exponent is 1/2 or a whole number up to 4, of either sign, without a logarithm.

The exponent's value picks the method, lane by lane, so a scalar and an array of it give the same bits.
"""

from collections.abc import Callable

from ..._language.elements import Lanes
from ..._language.lanes import any_lane, by_width, fma, like, select, signed, sqrt, trunc, with_sign
from .floats import INF, exact_product, is_finite


def with_small_exponents(general: Callable[..., Lanes]) -> Callable[..., Lanes]:
    def power(x: Lanes, y: Lanes) -> Lanes:
        needs_general, has_small, result = True, False, x
        if any_lane(signed(y) << by_width(y, 10, 13) == 0):  # they have one bit of mantissa at most
            if not any_lane(y != 2):
                return x * x
            if not any_lane(y != 3):
                return _whole_power(x, like(y, 3))
            needs_general, has_small = any_lane(~_is_small(y)), any_lane(_is_small(y))
        if needs_general:
            result = general(x, y)
        if has_small and any_lane(abs(y) == 0.5):
            result = select(abs(y) == 0.5, _root(x, y), result)
        if has_small and any_lane(_is_whole(y)):
            result = select(_is_whole(y), _whole_power(x, y), result)
        return result

    return power


def _is_whole(y: Lanes) -> Lanes:
    return (trunc(y) == y) & (abs(y) <= 4)


def _is_small(y: Lanes) -> Lanes:
    return _is_whole(y) | (abs(y) == 0.5)


def _root(x: Lanes, y: Lanes) -> Lanes:
    root = select(x == -INF, INF, sqrt(x) + 0.0)  # as `pow` has it, unlike `sqrt`
    if not any_lane(y < 0):
        return root
    inverse = 1 / root
    again, again_low = exact_product(x, inverse)
    missing = fma(-again_low, inverse, fma(-again, inverse, 1))
    return select(y < 0, inverse + _if_finite(0.5 * missing * inverse), root)


def _whole_power(x: Lanes, y: Lanes) -> Lanes:
    """A product of two factors, with what the roundings on the way to them have lost."""
    count, base = abs(y), x
    square, square_low = exact_product(x, x)
    lost = (count - 2) * square_low
    if any_lane(y < 0):
        base = select(y < 0, 1 / x, x)
        base_low = select(y < 0, fma(-base, x, 1) * base, 0)
        square, square_low = exact_product(base, base)
        lost = fma(count, select(count > 2, base * base_low, base_low), (count - 2) * square_low)
    first, second = select(count > 2, square, base), select(count > 3, square, base)
    product = with_sign(fma(first, second, _if_finite(lost * second)), first * second)
    return select(count > 1, product, select(y == 0, 1, base))


def _if_finite(correction: Lanes) -> Lanes:
    """A zero or an infinity has none."""
    return select(is_finite(correction), correction, 0)
