"""The block's graph of array ops, and its writes to arrays that exist.

Every node reads memory as it was at the start of the block. So a read of what the block has written
either takes the written node, if it is the very same view, or else ends the block.
"""

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from ..._ir.dtypes.table import row_for
from ..._schedule.groups.indices import Map, Shape, dense_strides, identity, span, within
from ..._schedule.groups.nodes import (
    DType,
    Elementwise,
    Leaf,
    Node,
    Number,
    Pieces,
    Reduction,
    Stored,
    View,
)
from ..._schedule.groups.placing import Overlap
from .. import policy
from . import aliasing
from .arrays import Array, Storage, overlap_within
from .recorder import Recorder
from .stops import Cut, Fallback
from .values import Value

SomeNode = TypeVar("SomeNode", bound=Node)


class Input(NamedTuple):
    """An operand of the launches, and the memory that is read through it."""

    value: Value
    region: Array | None = None


class Write(NamedTuple):
    target: Array
    node: Node | None  # None is a store of one element, which is among the heap's stores.


class Pending:
    def __init__(self, recorder: Recorder, line: Callable[[], tuple[str, int]]) -> None:
        self._recorder, self._line = recorder, line
        self.nodes: list[Node] = []
        self.lines: list[tuple[str, int]] = []  # The file and line of each node.
        self.inputs: list[Input] = []
        self.writes: list[Write] = []  # Each write makes it a new list.
        self.has_wrapping_views = False
        self.is_closed = False  # No op may be added, since the trace is plain.
        self.numpy_time = 0  # What the plain code would spend on the same ops.
        self._known: dict[Hashable, Node] = {}
        self._compared: dict[Storage, None] = {}
        self._spare_bytes = 0

    def add(self, node: SomeNode, detail: Hashable, cost: int = 0) -> SomeNode:
        """Add a node, or return its earlier twin. `detail` has what its arguments do not tell."""
        if self.is_closed:
            raise Fallback("an array op in a round that Python does for a compiled loop")
        key: Hashable = (
            type(node).__name__,
            node.shape,
            node.type,
            detail,
            *(each.number for each in node.args),
        )
        if (twin := self._known.setdefault(key, node)) is not node:
            return twin  # type: ignore[return-value]
        node.number, node.ends_reduction = len(self.nodes), isinstance(node, Reduction)
        node.is_flat = isinstance(node, Elementwise) and all(
            not each.shape or (each.is_flat and each.shape == node.shape) for each in node.args
        )
        for each in node.args:
            cost += each.cost
            node.ends_reduction |= each.ends_reduction and each.size == node.size
        node.cost = min(max(cost, 1), 10_000)
        self.nodes.append(node)
        self.lines.append(self._line())
        return node

    def view(self, node: Node, shape: Shape, place: Map) -> Node:
        if place == identity(shape) and shape == node.shape:
            return node
        return self.add(View(shape, node.type, (node,), place), place)

    def array(
        self, node: Node, order: Sequence[int] | None = None, *, is_scalar: bool = False
    ) -> Array:
        """Return a new array with the node's values. `order` lists its axes from the outermost in."""
        strides = dense_strides(node.shape, node.dtype.itemsize, order)
        return Array.of(Storage(node.shape, node.dtype, strides, node=node), is_scalar=is_scalar)

    def _leaf(self, leaf: Leaf, detail: Hashable, operand: Input) -> Leaf:
        if (found := self.add(leaf, detail)) is leaf:
            self.inputs.append(operand)
        return found

    def scalar(self, value: Value, kind: DType | Number, table: Array | None = None) -> Leaf:
        """Return the node of a number. If a table is given, the number is its address."""
        leaf = Leaf(
            (),
            kind,
            (),
            len(self.inputs),
            is_number=True,
            table_bytes=table.size * table.dtype.itemsize if table else 0,
        )
        return self._leaf(leaf, self._recorder.operand(value), Input(value, table))

    def unguarded(self, value: Value, like: Leaf, region: Array | None = None) -> Leaf:
        """Return the node of an array whose layout the caller vouches for. It is read through `region`."""
        leaf = dataclasses.replace(like, slot=len(self.inputs))
        detail = self._recorder.operand(value), like.offset, like.strides
        return self._leaf(leaf, detail, Input(value, region))

    def read(self, array: Array) -> Node:
        storage = array.storage
        if (whole := storage.node) is not None:
            is_flat = whole.is_flat and Array.of(storage).is_contiguous()
            if array.wraps and not is_flat:
                if not Array.of(storage).is_contiguous():
                    raise Cut("a reshape of a new array that is not in C order")
                whole = self.add(
                    Stored(whole.shape, whole.type, (whole,), identity(whole.shape)), ()
                )
                whole.cost, whole.ends_reduction, whole.is_flat, is_flat = 1, False, True, True
            if array.source is None:
                return whole
            self.has_wrapping_views |= array.wraps
            node = self.view(*self._narrowed(whole, array.shape, array.place))
            node.is_flat |= is_flat and array.is_contiguous()
            return node
        overlaps = [(self.overlap(array, target), node) for target, node in self.writes]
        if any(each is Overlap.PARTIAL or (each and not node) for each, node in overlaps):
            raise _after_write()
        if written := next((node for each, node in overlaps if each), None):
            return written
        leaf = Leaf(array.shape, native(array.dtype), (), len(self.inputs), *array.layout)
        leaf = self._leaf(leaf, (storage, array.layout), Input(storage.ref, array))
        leaf.is_flat = array.is_contiguous()
        return leaf

    def _narrowed(self, node: Node, shape: Shape, place: Map) -> tuple[Node, Shape, Map]:
        """Make a view of pieces independent of the later ones that it does not reach."""
        if not isinstance(node, Pieces):
            return node, shape, place
        spans, pieces = (
            [span(index, shape) for index in place],
            [*zip(node.starts, node.args, strict=True)],
        )
        while True:
            starts, piece = pieces[-1]
            boxes = [*zip(spans, starts, piece.shape, strict=True)]
            if all(at <= low and high < at + n for (low, high), at, n in boxes):
                return self._narrowed(piece, shape, within(piece.shape, starts, place))
            if all(at <= high and low < at + n for (low, high), at, n in boxes):
                is_covered = node.args[0].shape == node.shape
                return self.pieced(node.shape, pieces) if is_covered else node, shape, place
            pieces.pop()

    def pieced(self, shape: Shape, pieces: Sequence[tuple[Shape, Node]]) -> Node:
        """Each piece comes with the index at which it starts."""
        starts, nodes = zip(*pieces, strict=True)
        node = self.add(Pieces(shape, nodes[0].type, nodes, starts), starts)
        node.cost = max(each.cost for each in nodes)
        return node

    def write(self, target: Array, node: Node) -> None:
        overlaps = [self.overlap(target, each.target) for each in self.writes]
        pairs = [*zip(overlaps, self.writes, strict=True)]
        if any(each is Overlap.PARTIAL or (each and not write.node) for each, write in pairs):
            raise Cut("a write over an earlier write", is_after_write=True)
        regions = (region for _, region in self.inputs if region)
        if any(self.overlap(region, target) is Overlap.PARTIAL for region in regions):
            self.hold(target.size * target.dtype.itemsize)  # It has to go through a buffer.
        self.writes = [*(write for each, write in pairs if not each), Write(target, node)]

    def is_in_memory(self, array: Array) -> bool:
        """Return whether a `Compute` would find the array's present values."""
        return not (
            array.is_pending or any(self.overlap(array, each.target) for each in self.writes)
        )

    def require_unwritten(self, array: Array) -> None:
        if not self.is_in_memory(array):
            raise Cut("a step that needs the values") if array.is_pending else _after_write()

    def hold(self, size: int) -> None:
        """Count bytes that stay allocated to the end of the block, where the plain code frees them."""
        if self._spare_bytes > policy.MOST_SPARE_BYTES and self._spare_bytes > size:
            raise Cut("the limit on memory")
        self._spare_bytes += size

    def overlap(self, array: Array, target: Array) -> Overlap:
        """Compare an array that exists with the target of a write."""
        if array.storage is target.storage:
            return overlap_within(array, target)
        self._compared |= {array.storage: None, target.storage: None}
        examples = (self._recorder.example(each.storage.ref) for each in (array, target))
        return Overlap.PARTIAL if aliasing.may_share(*examples) else Overlap.NONE  # type: ignore[arg-type]

    def guard_overlaps(self) -> None:
        """Guard, in one step, every answer that `overlap` has given for two storages."""
        written = dict.fromkeys(each.target.storage for each in self.writes)
        if written and self._compared:
            refs = [each.ref for each in written | self._compared]
            aliasing.guard_sharing(self._recorder, len(written), refs)


def _after_write() -> Cut:
    return Cut("a read of what was just written", is_after_write=True)


def native(dtype: DType) -> DType:
    """Return the dtype in the machine's byte order. It is a TypeError if tilekern has no such dtype."""
    row = row_for("jit", dtype)
    return dtype if dtype.isnative else np.dtype(row.numpy)
