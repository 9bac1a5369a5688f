"""Gives each stored node its memory, and lists the allocations and launches of each pass.

Every node reads memory as it was before any of the graph's writes. So a write goes straight to its
target only if nothing reads the old values later. Otherwise it goes to a buffer, which is copied last.
"""

import collections
import enum
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..._ir.dtypes.table import DTYPES
from ..._ir.graph import LENGTH
from ..._ir.recipes import OPERAND, Recipe, Step, graph_of, stored_as
from ..planning import kept_outputs, levels_of
from .cutting import Group, cut
from .indices import Map, Shape, axes_in, dense_strides, identity, in_bytes
from .lowering import Box, TooLarge, boxes_of
from .nodes import DType, Leaf, Node, Product, Reduction, View

_MOST_TARGETS = 4


class Overlap(enum.IntEnum):
    NONE = 0
    SAME = 1  # The two arrays have the same elements at the same indices.
    PARTIAL = 2


class Place(NamedTuple):
    slot: int
    offset: int
    strides: Shape


class Target(NamedTuple):
    """Where a node's value goes."""

    node: Node
    place: Place
    # With each operand, unless the target is a new array.
    overlaps: Sequence[Overlap] | None = None


class Allocation(NamedTuple):
    slot: int
    shape: Shape
    dtype: DType
    strides: Shape


class Launch(NamedTuple):
    recipe: Recipe
    slots: tuple[int, ...]  # Its operands come before its outs.
    space: tuple[int, ...]  # The words that the runtime's `take_given` reads.
    size: int
    # The slots of the numbers in the table that is its first operand, if any.
    numbers: tuple[int, ...] = ()


class Pass(NamedTuple):
    allocations: list[Allocation]
    launches: list[Launch]
    released: list[int]
    nodes: list[Node]
    outputs: list[Node]
    bytes_moved: int
    is_whole: bool = False  # It is one launch, whose index space is the shape of its result.


def schedule(
    nodes: Sequence[Node], targets: Sequence[Target], slots: int, is_wide: bool
) -> list[Pass]:
    """Return the passes that compute the targets. Buffers are numbered from `slots` on."""
    limits: dict[Node, int] = {}
    results, ranks = (
        {each.node for each in targets},
        collections.defaultdict[Node, Iterator[int]](itertools.count),
    )
    # A launch takes only so many outs. So a node's further targets are copied from its first one.
    is_copied = [next(ranks[each.node]) >= _MOST_TARGETS for each in targets]
    copied = [*itertools.compress(targets, is_copied)]
    targets = [each for each, skips in zip(targets, is_copied, strict=True) if not skips]
    while True:
        groups, lowered = cut(nodes, results, limits), []
        outputs = [node for group in groups for node, _ in group.outputs]
        dtypes = {
            node: [] if node in results else [stored_as(node.type, is_wide)] for node in outputs
        }
        for each in targets:
            dtypes[each.node].append(each.node.dtype.name)
        for group in groups:
            try:
                lowered.append(list(boxes_of(group, dtypes, is_wide)))
                further = next(
                    filter(None, (_limits_for_levels(group, box) for box in lowered[-1])), None
                )
            except TooLarge:
                further = _first_half(group)
            if further is not None:
                assert not further.items() <= limits.items(), (
                    "jit: a group cannot be cut any further"
                )
                limits |= further
                break
        else:
            return _Placer(slots, targets, dtypes, groups, lowered).passes(copied)


def _first_half(group: Group) -> dict[Node, int]:
    """Return the limits that make a group of its own of the earlier half of a group's nodes."""
    outputs = {node for node, _ in group.outputs}
    numbers = sorted(
        each.number for each in group.inlined if each in outputs or not isinstance(each, View)
    )
    middle = numbers[(len(numbers) - 1) // 2]
    crossing = [
        *outputs,
        *(arg for each in group.inlined if each.number > middle for arg in each.args),
    ]
    for node in crossing:
        crossing += node.args if isinstance(node, View) and node not in outputs else ()
    stored = (each for each in crossing if each in outputs or not isinstance(each, View))
    return {each: middle for each in stored if each in group.inlined and each.number <= middle}


def _limits_for_levels(group: Group, box: Box) -> dict[Node, int] | None:
    """A kernel's output lacks the reduced axes just if it is computed from reductions alone.

    If one of the box's outputs breaks that rule, return the limits that move it to another group.
    """
    if not group.reduced:
        return None
    for (access, _), is_kept in zip(box.writes, kept_outputs(graph_of(box.recipe)), strict=True):
        if is_kept != axes_in(access.place).isdisjoint(group.reduced):
            node = access.node
            if node is not group.outputs[0][0]:
                return {node: node.number}
            # With no other reduction, this is a softmax of what is constant along its axis.
            others = {each for each in group.inlined if isinstance(each, Reduction)} - {node}
            return {each: each.number for each in others or node.args[:1]}
    return None


class _Placer:
    def __init__(
        self,
        slots: int,
        targets: Sequence[Target],
        dtypes: dict[Node, list[str]],
        groups: list[Group],
        lowered: list[list[Box]],
    ) -> None:
        self._groups, self._lowered = groups, lowered
        self._slots = self._first_buffer = slots
        self._places: dict[Node, list[Place]] = {node: [] for node in dtypes}
        self._new: dict[int, Allocation] = {}
        self._copies: list[Pass] = []
        for node, place, overlaps in targets:
            if overlaps is None:
                self._new[place.slot] = Allocation(
                    place.slot, node.shape, node.dtype, place.strides
                )
            elif not self._can_write(node, len(self._places[node]), overlaps):
                place, target = self._buffer(node, node.dtype.name), place
                self._copies.append(_copying(node, place, target))
            self._places[node].append(place)
        for node, places in self._places.items():
            places += [] if places else [self._buffer(node, dtypes[node][0])]

    def _buffer(self, node: Node, name: str) -> Place:
        dtype, slot = DTYPES[name].numpy, self._slots
        strides = dense_strides(node.shape, dtype.itemsize)
        self._new[slot] = Allocation(slot, node.shape, dtype, strides)
        self._slots += 1
        return Place(slot, 0, strides)

    def _can_write(self, node: Node, target: int, overlaps: Sequence[Overlap]) -> bool:
        """Return whether every read of the target's old elements comes before they are written."""
        first = next(n for n, group in enumerate(self._groups) if node in dict(group.outputs))
        for n, boxes in enumerate(self._lowered[first:], first):
            for box in boxes:
                own = {
                    k: access.place
                    for k, (access, to) in enumerate(box.writes)
                    if access.node is node and to == target
                }
                for read, place in box.reads:
                    if not isinstance(read, Leaf) or overlaps[read.slot] is Overlap.NONE:
                        continue
                    is_same = overlaps[read.slot] is Overlap.SAME and not read.table_bytes
                    if not (is_same and n == first and place in own.values()):
                        return False
                    if not all(_is_written_last(box, k) for k in own):
                        return False
        return True

    def passes(self, copied: Sequence[Target]) -> list[Pass]:
        for node, place, overlaps in copied:
            self._copies.append(_copying(node, self._places[node][0], place))
            if overlaps is None:
                self._copies[-1].allocations.append(
                    Allocation(place.slot, node.shape, node.dtype, place.strides)
                )
        passes = [*map(self._pass, self._groups, self._lowered), *self._copies]
        last = {slot: each for each in passes for launch in each.launches for slot in launch.slots}
        for slot, each in last.items():
            if slot >= self._first_buffer:
                each.released.append(slot)
        return passes

    def _pass(self, group: Group, boxes: list[Box]) -> Pass:
        launches, moved = [], 0
        for box in boxes:
            accesses = [(self._source(access.node), access) for access in box.reads]
            accesses += [(self._places[access.node][to], access) for access, to in box.writes]
            views = [(place, access.place) for place, access in accesses]
            numbers = tuple(each.slot for each in box.numbers)
            launches.append(_launch(box.recipe, box.shape, group.reduced or [], views, numbers))
            arrays = {place.slot: access for place, access in accesses if access.node.shape}
            for node, index in arrays.values():
                moved += node.dtype.itemsize * math.prod(box.shape[n] for n in axes_in(index))
        for node in group.inlined:  # A look-up reads an element of its table for each of its own.
            if node.args and isinstance(table := node.args[0], Leaf) and table.table_bytes:
                moved += min(table.table_bytes, node.size * node.dtype.itemsize)
            if isinstance(node, Product):
                moved += sum(arg.size * arg.dtype.itemsize for arg in {*node.args} if arg.shape)
        outputs = [node for node, _ in group.outputs]
        slots = [place.slot for node in outputs for place in self._places[node]]
        new = [self._new[slot] for slot in slots if slot in self._new]
        nodes = sorted(group.inlined, key=lambda node: node.number)
        is_whole = (
            len(boxes) == 1 and not group.unrolls and 0 < len(group.shape) == len(outputs[0].shape)
        )
        return Pass(new, launches, [], nodes, outputs, moved, is_whole)

    def _source(self, node: Node) -> Place:
        if isinstance(node, Leaf):
            return Place(node.slot, node.offset, node.strides)
        return self._places[node][0]


def _is_written_last(box: Box, output: int) -> bool:
    """Return whether no reduction reads the operands after this output is written."""
    graph = graph_of(box.recipe)
    levels = levels_of(graph)
    own = levels[graph.outputs[output].node]
    return not graph.reducers or (not own.is_kept and own.depth == max(n for n, _ in levels))


def _copying(node: Node, source: Place, target: Place) -> Pass:
    name, index = node.dtype.name, identity(node.shape)
    recipe = Recipe((Step(OPERAND, (), (("type", name), ("is_kept", False))),), ((0, name),))
    launch = _launch(recipe, node.shape, [], [(source, index), (target, index)])
    return Pass([], [launch], [], [], [node], 2 * node.size * node.dtype.itemsize)


def _launch(
    recipe: Recipe,
    shape: Sequence[int],
    reduced: list[int],
    views: list[tuple[Place, Map]],
    numbers: tuple[int, ...] = (),
) -> Launch:
    graph, rank = graph_of(recipe), len(shape)
    offsets, columns = [0] * bool(numbers), [(0,) * rank] * bool(numbers)
    for place, index in views:
        offset, strides = in_bytes(index, place.strides, rank)
        offsets.append(place.offset + offset)
        columns.append(strides)
    # The runtime adds an operand for a search's index, and one for the reduced length.
    if any(each.searches for each in graph.reducers):
        counts = dict(zip(reduced, dense_strides(tuple(shape[n] for n in reduced), 1), strict=True))
        columns.append(tuple(counts.get(axis, 0) for axis in range(rank)))
    columns += [(0,) * rank] * any(node.action == LENGTH for node in graph.inputs)
    words = [rank, *offsets, *[0] * (len(columns) - len(offsets))]
    for axis, extent in enumerate(shape):
        words += [extent, int(axis in reduced), *(column[axis] for column in columns)]
    return Launch(
        recipe, tuple(place.slot for place, _ in views), tuple(words), math.prod(shape), numbers
    )
