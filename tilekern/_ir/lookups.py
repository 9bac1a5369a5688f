"""Rules that read a table, at offsets from its address that have been checked to lie in it.

A vector's spare lanes have no address, or else an offset of the table's.
"""

import functools
from collections.abc import Callable
from typing import Any

from .._language.elements import Element, Lanes, Vector, uint8, uint16
from .._language.lanes import (
    PerLength,
    any_lane,
    halves,
    joined,
    lane_at,
    lane_numbers,
    like,
    select,
    signed,
)
from .._language.memory import load, load_each
from .._language.target import Target
from .dtypes.packing import unpacker
from .dtypes.table import INTEGERS
from .rules import Loop, OnBits, Rules

_SHORTEST_BLOCK = 16  # of elements that share an entry, and so are read more quickly


@functools.cache
def _fetching(storage: Element, lanes: int) -> Callable[[Lanes, Lanes], Lanes]:
    if lanes > _SHORTEST_BLOCK:
        half = _fetching(storage, lanes // 2)
        return lambda start, offset: joined(
            half(halves(start)[0], halves(offset)[0]), half(halves(start)[1], halves(offset)[1])
        )
    one, vector = Vector(storage, 1), Vector(storage, lanes)

    def fetch(start: Lanes, offset: Lanes) -> Lanes:
        first, last = lane_at(offset, 0), lane_at(offset, lanes - 1)
        if any_lane((start == 0) | ((offset != first) & (offset != last))):
            return load_each(storage, signed(start + offset), start != 0)
        table = lane_at(start, 0)
        early, late = load(one, table + first), load(one, table + last)
        return select(offset == first, like(vector, early), like(vector, late))

    return fetch


@functools.cache
def _unpacking(bits: int, lanes: int) -> Callable[[Lanes, Lanes], Lanes]:
    """The offsets count bits."""
    unpack, data, numbers = unpacker(bits), Vector(uint8, lanes * bits // 8), Vector(uint16, lanes)

    def fetch(start: Lanes, offset: Lanes) -> Lanes:
        first = lane_at(offset, 0)
        if first & 7 == 0 and not any_lane(
            offset != like(offset, lane_numbers(numbers) * bits) + first
        ):
            return unpack(load(data, lane_at(start, 0) + (first >> 3)))
        low = load_each(uint8, signed(start) + (signed(offset) >> 3), start != 0)
        high = load_each(uint8, signed(start) + (signed(offset + bits - 1) >> 3), start != 0)
        return uint8((uint16(low) | uint16(high) << 8) >> uint16(offset & 7)) & ((1 << bits) - 1)

    return fetch


def _rule(loop: Loop, target: Target) -> Any:
    return PerLength(_fetching, loop.outputs[0].storage)


def _packed_rule(loop: Loop, target: Target) -> Any:
    return PerLength(_unpacking, loop.outputs[0].bits)


LOOK_UP, LOOK_UP_PACKED = (
    Rules(name, {INTEGERS: OnBits(rule)}, 12, ((), (0,)), needs_format=True)
    for name, rule in (("look_up", _rule), ("look_up_packed", _packed_rule))
)
