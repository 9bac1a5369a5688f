"""A float's parts: its fraction, its exponent and its decimal places."""

from ..._language.elements import Lanes, int32
from ..._language.lanes import (
    any_lane,
    bitcast,
    by_width,
    like,
    select,
    signed,
    trunc,
    with_sign,
)
from .floats import INF, exponent_field, least_normal, mantissa_bits, power_of_two


def fraction_and_whole(x: Lanes) -> Lanes:
    return with_sign(select(abs(x) == INF, 0, x - trunc(x)), x), trunc(x)


def mantissa_and_exponent(x: Lanes) -> Lanes:
    size, is_subnormal, scaling = abs(x), abs(x) < least_normal(x), like(signed(x), 0)
    if any_lane(is_subnormal):
        size, scaling = (
            select(is_subnormal, size * 2.0**64, size),
            select(is_subnormal, 64, scaling),
        )
    field, is_plain = exponent_field(size, 0.5), (size > 0) & (size < INF)
    mantissa = with_sign(bitcast(signed(size) - field, x), x)
    return select(is_plain, mantissa, x), int32(
        select(is_plain, (field >> mantissa_bits(x)) - scaling, 0)
    )


def _normal_part(exponent: Lanes, x: Lanes) -> Lanes:
    return max(min(exponent, by_width(x, 127, 1023)), by_width(x, -126, -1022))


def times_power_of_two(x: Lanes, exponent: Lanes) -> Lanes:
    """In three steps. If an early one rounds, the last leaves nothing of the result."""
    whole = like(signed(x), max(min(exponent, 4096), -4096))
    last = _normal_part(whole, x)
    second = _normal_part(whole - last, x)
    first = _normal_part(whole - last - second, x)
    return x * power_of_two(first, x) * power_of_two(second, x) * power_of_two(last, x)
