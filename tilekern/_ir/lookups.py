"""Rules that read a table, at offsets from its address that have been checked to lie in it.

A vector's spare lanes have no address, or else an offset of the table's.
"""

import functools
from collections.abc import Callable
from typing import Any

from .._language.elements import Element, Lanes, Vector
from .._language.lanes import (
    PerLength,
    any_lane,
    halves,
    joined,
    lane_at,
    like,
    select,
    signed,
)
from .._language.memory import load, load_each
from .._language.target import Target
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


def _rule(loop: Loop, target: Target) -> Any:
    return PerLength(_fetching, loop.outputs[0].storage)


LOOK_UP = Rules("look_up", {INTEGERS: OnBits(_rule)}, 12, ((), (0,)), needs_format=True)
