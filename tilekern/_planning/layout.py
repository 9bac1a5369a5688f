"""Broadcasting, memory order, and the normalization of an index space to four axes."""

from collections.abc import Sequence
from typing import NamedTuple

from .._dtypes.table import DType

RANK = 4


class Operand(NamedTuple):
    """Where an operand's elements are, over some index space. Strides are in bytes."""

    base: int
    dtype: DType
    strides: tuple[int, ...]
    offset: int = 0
    is_swapped: bool = False
    thread_stride: int = 0  # each thread has a copy of its own


class Layout(NamedTuple):
    """At least RANK axes, outermost first. Those before the last RANK are an outer loop."""

    shape: tuple[int, ...]
    operands: list[Operand]


def broadcast(op: str, shapes: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    result = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, extent in enumerate(shape, len(result) - len(shape)):
            if extent != 1 and result[axis] not in (1, extent):
                raise ValueError(
                    f"{op}: operands could not be broadcast together with shapes "
                    f"{' '.join(map(str, shapes))}; counting axes from the last, "
                    f"extents {result[axis]} and {extent} must be equal or one must be 1"
                )
            result[axis] = result[axis] if extent == 1 else extent
    return tuple(result)


def broadcast_strides(shape: Sequence[int], strides: Sequence[int], rank: int) -> tuple[int, ...]:
    own = [stride if extent > 1 else 0 for extent, stride in zip(shape, strides, strict=True)]
    return (*[0] * (rank - len(own)), *own)


def memory_order(rank: int, strides: Sequence[Sequence[int]]) -> list[int]:
    """The axes of a new result, innermost first, as NumPy's order "K" has them.

    An axis moves inside another when every operand that has both says so. C order settles the rest.
    """
    order: list[int] = []
    for axis in reversed(range(rank)):
        place = len(order)
        for inner in reversed(range(len(order))):
            other = order[inner]
            votes = [abs(s[axis]) < abs(s[other]) for s in strides if s[axis] and s[other]]
            if not all(votes):
                break
            place = inner if votes else place
        order.insert(place, axis)
    return order


def dense_strides(shape: Sequence[int], order: Sequence[int], itemsize: int) -> tuple[int, ...]:
    """Strides without gaps over the axes in `order`, innermost first, and 0 over the others."""
    strides = [0] * len(shape)
    for axis in order:
        strides[axis] = itemsize
        itemsize *= max(shape[axis], 1)
    return tuple(strides)


def forwards(shape: Sequence[int], operands: list[Operand], leader: Operand) -> list[Operand]:
    """The same elements, with every axis that the leader walks backwards turned around."""
    turned = [axis for axis, stride in enumerate(leader.strides) if stride < 0]
    if not turned:
        return operands
    return [
        each._replace(
            offset=each.offset + sum(each.strides[axis] * (shape[axis] - 1) for axis in turned),
            strides=tuple(-s if axis in turned else s for axis, s in enumerate(each.strides)),
        )
        for each in operands
    ]


def normalize(shape: Sequence[int], operands: list[Operand], leader: Operand) -> Layout:
    """Drop axes of extent 1, sort by the leader's strides, merge neighbours and pad with ones."""
    axes = [axis for axis, extent in enumerate(shape) if extent != 1]
    axes.sort(key=lambda axis: (leader.strides[axis] != 0, -abs(leader.strides[axis])))
    extents: list[int] = []
    columns: list[list[int]] = []
    for axis in axes:
        column = [each.strides[axis] for each in operands]
        if columns and columns[-1] == [stride * shape[axis] for stride in column]:
            extents[-1] *= shape[axis]
            columns[-1] = column
        else:
            extents.append(shape[axis])
            columns.append(column)
    padding = max(0, RANK - len(extents))
    return Layout(
        (1,) * padding + tuple(extents),
        [
            each._replace(strides=(0,) * padding + tuple(column[n] for column in columns))
            for n, each in enumerate(operands)
        ],
    )
