"""The ops that wait, as nodes with shapes, and the maps from one index space to another."""

import enum
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

Shape: TypeAlias = tuple[int, ...]
Index: TypeAlias = tuple[int, tuple[tuple[int, int], ...]]
"""A start, and a step along each of some axes of another space."""
Map: TypeAlias = tuple[Index, ...]
"""An index for each axis."""

FIRST: Index = 0, ()


class Kind(enum.IntEnum):
    LEAF = 0  # an operand. Its detail is its strides
    ADDRESS = 1  # that of an operand's data
    CONSTANT = 2  # its detail is a number that is compiled in
    OP = 3  # its detail is the op, its options and which result this is
    REDUCE = 4  # the same, and then the reduced axes and the whole shape. It keeps its axes
    VIEW = 5  # its detail maps its index to its argument's
    PIECES = 6  # its detail has where each argument starts. Later ones lie over earlier ones


class Node:
    __slots__ = (
        "args",
        "cost",
        "detail",
        "ends_reduction",
        "is_flat",
        "kind",
        "line",
        "number",
        "operand",
        "shape",
        "type",
    )

    def __init__(
        self, kind: Kind, shape: Shape, type: Any, detail: Any, args: tuple["Node", ...]
    ) -> None:
        self.kind, self.shape, self.detail, self.args = kind, shape, detail, args
        self.type = type  # a dtype, or the type of a Python number with an example if that matters
        self.number = self.operand = self.line = 0
        self.cost = 1  # of an element, with all that it is computed from
        self.ends_reduction = kind is Kind.REDUCE  # it is computed from one, at that one's size
        self.is_flat = False  # its element's place in C order is all that its operands depend on

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def identity(shape: Shape) -> Map:
    return tuple((0, ((axis, 1),)) if extent > 1 else FIRST for axis, extent in enumerate(shape))


def composed(inner: Map, outer: Map) -> Map:
    """`inner` is in terms of the axes that `outer` gives indices for."""
    result = []
    for start, terms in inner:
        steps: dict[int, int] = {}
        for axis, step in terms:
            start += step * outer[axis][0]
            for further, factor in outer[axis][1]:
                steps[further] = steps.get(further, 0) + step * factor
        result.append((start, tuple(sorted(each for each in steps.items() if each[1]))))
    return tuple(result)


def broadcast_to(shape: Shape, place: Map) -> Map:
    """The index of an operand of this shape, given its result's."""
    last = place[len(place) - len(shape) :]
    return tuple(index if extent > 1 else FIRST for extent, index in zip(shape, last, strict=True))


def within(shape: Shape, starts: Sequence[int], place: Map) -> Map:
    """The index of a piece, given the whole's."""
    return broadcast_to(
        shape, tuple((at - start, terms) for start, (at, terms) in zip(starts, place, strict=True))
    )


def axes_in(place: Map) -> set[int]:
    return {axis for _, terms in place for axis, _ in terms}


def dense_strides(shape: Shape, itemsize: int, order: Sequence[int] | None = None) -> Shape:
    """`order` has the axes from the outermost in."""
    strides = [0] * len(shape)
    for axis in reversed(order or range(len(shape))):
        strides[axis], itemsize = itemsize, itemsize * shape[axis]
    return tuple(strides)
