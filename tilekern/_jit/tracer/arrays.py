"""Arrays as the tracer sees them: each is a view of a storage that exists or is yet to be computed."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._ir.caching import cached_property
from ..._schedule.groups.indices import Map, Shape, composed, identity, in_bytes, span
from ..._schedule.groups.nodes import DType, Node
from ..._schedule.groups.placing import Overlap
from .values import Call, Ref, Virtual


class Codes(NamedTuple):
    """What lets a product, or an index on the rows, read a dequantized array where it is stored."""

    format: str
    positions: Node
    others: tuple[Node, ...]  # The further operands of a quantized factor.
    rows: Callable[..., object]  # It takes the maker's arguments and an index on the leading axes.
    step: int  # The tracer's step that made the array.


@dataclass(eq=False)
class Storage:
    """The memory of an array. It has either a `ref` to the array, or the `node` that will fill it."""

    shape: Shape
    dtype: DType
    strides: Shape
    ref: Ref | None = None
    node: Node | None = None
    kind: type = np.ndarray
    is_derived: bool = False  # A `Compute` of this block has made it from numbers.
    # A call that makes the array sooner than a kernel would. A write to the array clears it.
    maker: Call | None = None
    codes: Codes | None = None  # If the maker is `dequantize`. They count only while it is set.


@dataclass(eq=False)
class Array(Virtual):
    storage: Storage
    shape: Shape
    place: Map  # From its own index to the storage's.
    source: Call | None = None  # How NumPy makes the view. Its first argument is the parent.
    is_scalar: bool = False  # It is a NumPy scalar rather than an array without axes.
    is_writable: bool = True
    # A reshape has merged axes, so its index may pass the end of one axis and go on in the next.
    wraps: bool = False

    @classmethod
    def of(cls, storage: Storage, *, is_scalar: bool = False) -> "Array":
        return cls(storage, storage.shape, identity(storage.shape), None, is_scalar, not is_scalar)

    @property
    def kind(self) -> type:  # type: ignore[override]
        return self.dtype.type if self.is_scalar else self.storage.kind

    @property
    def dtype(self) -> DType:
        return self.storage.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_pending(self) -> bool:
        return self.storage.ref is None

    @cached_property
    def layout(self) -> tuple[int, Shape]:
        """Its offset in the storage and its strides, in bytes. An axis of extent 1 has the stride 0."""
        return in_bytes(self.place, self.storage.strides, self.ndim)

    @property
    def strides(self) -> Shape:
        return self.layout[1]

    def is_contiguous(self, order: str = "C") -> bool:
        step = self.dtype.itemsize
        axes = [*zip(self.shape, self.strides, strict=True)]
        for extent, stride in axes if order == "F" else axes[::-1]:
            if extent > 1 and stride != step:
                return not self.size
            step *= extent
        return True

    def viewed(self, shape: Sequence[int], index: Map, source: Call) -> "Array":
        """Return a view, given the map from its index to this array's."""
        place = composed(self.place, index)
        return Array(self.storage, tuple(shape), place, source, False, self.is_writable, self.wraps)


@dataclass(eq=False)
class Selected(Virtual):
    """`values[mask]` or `values[:, mask]`, for as long as ops on it can be done on all of the values.

    That serves a masked write or a reduction. If it outlives its block, it is compacted where it was made.
    """

    values: Array
    mask: Array
    first: int  # It is the first of the values' axes that the mask covers.
    step: int = 0
    most_cost: float = math.inf  # Of an element, beyond which compacting is quicker.
    is_unsampled: bool = (
        False  # The mask is large and not computed yet, so its density is not known.
    )
    kind = np.ndarray

    def constructor(self) -> None:
        return None


def codes_of(array: Array) -> Codes | None:
    """Return the codes that an array's storage still stands for."""
    return array.storage.codes if array.storage.maker else None


def is_on_rows(array: Array, index: Sequence[object]) -> bool:
    """Return whether the parts of an index take one axis each, and leave the last alone."""
    return 0 < len(index) < array.ndim and not any(each is None or each is ... for each in index)


def overlap_within(a: Array, b: Array) -> Overlap:
    """Compare two views of a storage in which no two elements share memory."""
    if not (a.wraps or b.wraps):
        for axis in range(len(a.place)):
            (low, high), (other_low, other_high) = (
                span(each.place[axis], each.shape) for each in (a, b)
            )
            if high < other_low or other_high < low:
                return Overlap.NONE
            common = math.gcd(*(step for each in (a, b) for _, step in each.place[axis].steps))
            if common > 1 and (low - other_low) % common:
                return Overlap.NONE
    return Overlap.SAME if a.shape == b.shape and a.place == b.place else Overlap.PARTIAL


def by_stride(array: Array) -> list[int]:
    """List the axes from the outermost in, as NumPy lays out a copy. A broadcast axis goes innermost."""
    return sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))


def order_like(shape: Shape, arrays: Sequence[Array]) -> list[int]:
    """List a new result's axes from the outermost in, as NumPy lays it out beside these operands."""
    strides = [(0,) * (len(shape) - each.ndim) + each.strides for each in arrays if each.ndim > 1]
    return order_for(len(shape), strides)


def order_for(ndim: int, strides: Sequence[Sequence[int]]) -> list[int]:
    """An axis moves inside another if every operand that steps along both has it inside."""
    order: list[int] = []  # From the innermost out.
    for axis in reversed(range(ndim)):
        place = len(order)
        for inner in reversed(range(len(order))):
            other = order[inner]
            votes = [abs(s[axis]) < abs(s[other]) for s in strides if s[axis] and s[other]]
            if not all(votes):
                break
            place = inner if votes else place
        order.insert(place, axis)
    return order[::-1]
