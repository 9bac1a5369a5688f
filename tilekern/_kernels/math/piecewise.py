"""Functions in eight pieces, whose coefficients each lane looks up in a register."""

from ..._language.elements import Lanes
from ..._language.lanes import fma, polynomial_at, select, signed, table_at, with_sign


def piecewise(size: Lanes, table: Lanes) -> Lanes:
    """The value at the piece's centre, the way from there, and the slope over that way."""
    (limit, spacing, shift), centres, values, coefficients = table
    size = min(limit, size)
    number = signed(fma(size, spacing, 2)) >> shift
    way = size - table_at(centres, number)
    return table_at(values, number), way, polynomial_at(way, coefficients, number)


def odd_piecewise(x: Lanes, table: Lanes) -> Lanes:
    value, way, slope = piecewise(abs(x), table)
    return with_sign(fma(way, slope, select(value == 0, way, value)), x)
