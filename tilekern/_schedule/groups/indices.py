"""Affine maps from one index space to another."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

Shape: TypeAlias = tuple[int, ...]


class Index(NamedTuple):
    """A position on one axis, as `start` plus a multiple of each of some axes of another space."""

    start: int
    steps: tuple[tuple[int, int], ...] = ()  # Pairs of an axis and its multiple.


Map: TypeAlias = tuple[Index, ...]
FIRST = Index(0)


def along(axis: int, extent: int) -> Index:
    """Return the index that follows an axis. An axis of extent 1 is never mentioned."""
    return Index(0, ((axis, 1),)) if extent > 1 else FIRST


def identity(shape: Shape) -> Map:
    return tuple(along(axis, extent) for axis, extent in enumerate(shape))


def composed(inner: Map, outer: Map) -> Map:
    """Substitute `outer` for the axes that `inner` mentions."""
    result = []
    for start, steps in inner:
        sums: dict[int, int] = {}
        for axis, step in steps:
            start += step * outer[axis].start
            for further, factor in outer[axis].steps:
                sums[further] = sums.get(further, 0) + step * factor
        result.append(Index(start, tuple(sorted(each for each in sums.items() if each[1]))))
    return tuple(result)


def broadcast_to(shape: Shape, place: Map) -> Map:
    """Return the index of an operand of this shape, given the index of the result."""
    last = place[len(place) - len(shape) :]
    return tuple(index if extent > 1 else FIRST for extent, index in zip(shape, last, strict=True))


def within(shape: Shape, starts: Sequence[int], place: Map) -> Map:
    """Return the index in a piece that begins at `starts`, given the index in the whole."""
    pairs = zip(starts, place, strict=True)
    return broadcast_to(shape, tuple(Index(at - start, steps) for start, (at, steps) in pairs))


def span(index: Index, shape: Shape) -> tuple[int, int]:
    """Return the lowest and the highest position that the index takes over a space of this shape."""
    low = high = index.start
    for axis, step in index.steps:
        reach = step * (shape[axis] - 1)
        low, high = (low + reach, high) if step < 0 else (low, high + reach)
    return low, high


def axes_in(place: Map) -> set[int]:
    return {axis for index in place for axis, _ in index.steps}


def dense_strides(shape: Shape, itemsize: int, order: Sequence[int] | None = None) -> Shape:
    """`order` lists the axes from the outermost in. The default is C order."""
    strides = [0] * len(shape)
    for axis in reversed(order or range(len(shape))):
        strides[axis], itemsize = itemsize, itemsize * shape[axis]
    return tuple(strides)


def in_bytes(place: Map, strides: Shape, rank: int) -> tuple[int, Shape]:
    """Return the offset and the strides at which a space of this rank sees an array."""
    offset, result = 0, [0] * rank
    for stride, (start, steps) in zip(strides, place, strict=True):
        offset += stride * start
        for axis, step in steps:
            result[axis] += stride * step
    return offset, tuple(result)
