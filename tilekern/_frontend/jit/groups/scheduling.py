"""From the ops that wait to a list of allocations and kernel calls, which any like ops can reuse.

All the ops read memory as it was before any of their writes. So a write goes straight to its place only
where nothing reads the old values later, and otherwise to a buffer that is copied at the end.
"""

import math
from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...._ir.dtypes.table import DTYPES
from ...._ir.graph import LENGTH
from ...._ir.recipes import OPERAND, Recipe, Step, graph_of, stored_as
from ...._schedule.planning import kept_outputs, levels_of
from .cutting import Group, cut
from .lowering import Access, Box, TooLarge, boxes_of
from .nodes import Kind, Map, Node, Shape, axes_in, dense_strides, identity

APART, SAME, OVERLAPPING = range(3)


class Target(NamedTuple):
    """Where a node's value goes."""

    node: Node
    strides: Shape
    relations: tuple[int, ...] | None = None  # of an array that exists, to each operand


class Allocation(NamedTuple):
    slot: int
    shape: Shape
    dtype: Any
    strides: Shape


class Launch(NamedTuple):
    recipe: Recipe
    slots: tuple[int, ...]  # its operands and then its outs
    space: bytes


class Pass(NamedTuple):
    allocations: list[Allocation]
    launches: list[Launch]
    released: list[int]
    nodes: list[int]  # their numbers
    outputs: list[int]
    bytes_moved: int


def schedule(
    nodes: Sequence[Node], operands: int, targets: Sequence[Target], is_wide: bool
) -> list[Pass]:
    """The slots are the operands, then the targets, then what lies between passes."""
    stored: set[Node] = set()
    alone: set[Node] = set()
    results = {each.node for each in targets}
    while True:
        groups, lowered = cut(nodes, results, stored, alone), []
        dtypes = {
            node: [stored_as(node.type, is_wide)] for group in groups for node, _ in group.outputs
        }
        dtypes |= {
            node: [node.type.name for each in targets if each.node is node] for node in results
        }
        for group in groups:
            try:
                lowered.append(list(boxes_of(group, dtypes, is_wide)))
            except TooLarge:
                _halve(group, stored, alone)
                break
            if not all(_has_its_levels(group, box, stored, alone) for box in lowered[-1]):
                break
        else:
            return _Placer(operands, targets, dtypes, groups, lowered).passes()


def _halve(group: Group, stored: set[Node], alone: set[Node]) -> None:
    outputs = [node for node, _ in group.outputs]
    inner = sorted(
        (n for n in group.inlined - {*outputs} if n.kind in (Kind.OP, Kind.PIECES)),
        key=lambda n: n.number,
    )
    chosen = outputs[len(outputs) // 2] if len(outputs) > 1 else inner[len(inner) // 2]
    stored.add(chosen)
    alone.add(chosen)


def _has_its_levels(group: Group, box: Box, stored: set[Node], alone: set[Node]) -> bool:
    """An output must lack the reduced axes just if it is computed from reductions alone."""
    if not group.reduced:
        return True
    for (access, _), is_kept in zip(box.writes, kept_outputs(graph_of(box.recipe)), strict=True):
        if is_kept != axes_in(access.place).isdisjoint(group.reduced):
            node = access.node
            if node is not group.outputs[0][0]:
                alone.add(node)
            else:
                # With no other reduction, it is a softmax of what is the same all along its axis.
                others = {each for each in group.inlined if each.kind is Kind.REDUCE} - {node}
                chosen = others or {node.args[0]}
                stored |= chosen
                alone |= chosen
            return False
    return True


class _Place(NamedTuple):
    slot: int
    strides: Shape


class _Placer:
    def __init__(
        self,
        operands: int,
        targets: Sequence[Target],
        dtypes: dict[Node, list[str]],
        groups: list[Group],
        lowered: list[list[Box]],
    ) -> None:
        self._groups, self._lowered, self._slots = groups, lowered, operands + len(targets)
        self._places: dict[Node, list[_Place]] = {node: [] for node in dtypes}
        self._new: dict[int, Allocation] = {}
        self._copies: list[Pass] = []
        self._lasting = self._slots
        for slot, (node, strides, relations) in enumerate(targets, operands):
            place = _Place(slot, strides)
            if relations is None:
                self._new[slot] = Allocation(slot, node.shape, node.type, strides)
            elif not self._can_write(node, len(self._places[node]), relations):
                place = self._buffer(node, node.type.name)
                self._copies.append(_copying(node, place, _Place(slot, strides)))
            self._places[node].append(place)
        for node, places in self._places.items():
            places += [] if places else [self._buffer(node, dtypes[node][0])]

    def _buffer(self, node: Node, name: str) -> _Place:
        dtype, slot = DTYPES[name].numpy, self._slots
        self._new[slot] = Allocation(
            slot, node.shape, dtype, dense_strides(node.shape, dtype.itemsize)
        )
        self._slots += 1
        return _Place(slot, self._new[slot].strides)

    def _can_write(self, node: Node, target: int, relations: tuple[int, ...]) -> bool:
        first = next(n for n, group in enumerate(self._groups) if node in dict(group.outputs))
        for n, boxes in enumerate(self._lowered[first:], first):
            for box in boxes:
                own = [
                    (k, access.place)
                    for k, (access, to) in enumerate(box.writes)
                    if (access.node, to) == (node, target)
                ]
                for read, place in box.reads:
                    relation = relations[read.operand] if read.kind < Kind.CONSTANT else APART
                    if relation != APART and (
                        n > first
                        or relation != SAME
                        or read.kind is Kind.ADDRESS
                        or place not in dict(own).values()
                        or not all(_is_written_last(box, k) for k, _ in own)
                    ):
                        return False
        return True

    def passes(self) -> list[Pass]:
        passes = [
            self._pass(*pair) for pair in zip(self._groups, self._lowered, strict=True)
        ] + self._copies
        last = {slot: each for each in passes for launch in each.launches for slot in launch.slots}
        for slot, each in last.items():
            each.released.extend([slot] * (slot >= self._lasting))
        return passes

    def _pass(self, group: Group, boxes: list[Box]) -> Pass:
        launches, moved = [], 0
        for box in boxes:
            accesses = [(self._source(access), access) for access in box.reads]
            accesses += [(self._places[access.node][to], access) for access, to in box.writes]
            views = [(place.strides, access.place) for place, access in accesses]
            space = _space(box.recipe, box.shape, group.reduced or [], views)
            launches.append(Launch(box.recipe, tuple(place.slot for place, _ in accesses), space))
            sizes = {
                place.slot: (access.node, axes_in(access.place))
                for place, access in accesses
                if access.node.shape
            }
            moved += sum(
                node.type.itemsize * math.prod(box.shape[n] for n in axes)
                for node, axes in sizes.values()
            )
        outputs = [node for node, _ in group.outputs]
        new = [
            self._new[place.slot]
            for node in outputs
            for place in self._places[node]
            if place.slot in self._new
        ]
        return Pass(
            new,
            launches,
            [],
            sorted(each.number for each in group.inlined),
            [each.number for each in outputs],
            moved,
        )

    def _source(self, access: Access) -> _Place:
        node = access.node
        if node.kind < Kind.CONSTANT:
            return _Place(node.operand, node.detail if node.kind is Kind.LEAF else ())
        return self._places[node][0]


def _is_written_last(box: Box, output: int) -> bool:
    """Whether no reduction reads the operands after it is."""
    graph = graph_of(box.recipe)
    levels = levels_of(graph)
    own = levels[graph.outputs[output].node]
    return not graph.reducers or (
        not own.is_kept and own.depth == max(each.depth for each in levels)
    )


def _copying(node: Node, source: _Place, to: _Place) -> Pass:
    name, place = node.type.name, identity(node.shape)
    recipe = Recipe((Step(OPERAND, (), (("type", name), ("is_kept", False))),), ((0, name),))
    space = _space(recipe, node.shape, [], [(source.strides, place), (to.strides, place)])
    return Pass(
        [],
        [Launch(recipe, (source.slot, to.slot), space)],
        [],
        [],
        [node.number],
        2 * node.size * node.type.itemsize,
    )


def _space(
    recipe: Recipe, shape: Sequence[int], reduced: list[int], views: list[tuple[Shape, Map]]
) -> bytes:
    """As `compiled.space.take_given` reads it."""
    graph, offsets, columns = graph_of(recipe), [], []
    for strides, place in views:
        offsets.append(
            sum(stride * start for stride, (start, _) in zip(strides, place, strict=True))
        )
        columns.append([0] * len(shape))
        for stride, (_, terms) in zip(strides, place, strict=True):
            for axis, step in terms:
                columns[-1][axis] += stride * step
    if any(each.searches for each in graph.reducers):
        counts = dict(zip(reduced, dense_strides(tuple(shape[n] for n in reduced), 1), strict=True))
        columns.append([counts.get(axis, 0) for axis in range(len(shape))])
    columns += [[0] * len(shape)] * any(node.action == LENGTH for node in graph.inputs)
    words = [len(shape), *offsets, *[0] * (len(columns) - len(offsets))]
    for axis, extent in enumerate(shape):
        words += [extent, axis in reduced, *(column[axis] for column in columns)]
    return array("q", words).tobytes()
