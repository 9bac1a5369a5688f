"""From a group to the recipe of each of its boxes, and where that reads and writes."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ...._ir.recipes import CONSTANT, OPERAND, Recipe, Step
from .cutting import Group, reduced_place
from .nodes import FIRST, Kind, Map, Node, axes_in, broadcast_to, composed, within

MOST_OPERANDS, MOST_STEPS = 64, 400


class Access(NamedTuple):
    node: Node
    place: Map  # in terms of the box's axes


class Box(NamedTuple):
    """One call of a kernel."""

    shape: list[int]
    recipe: Recipe
    reads: list[Access]
    writes: list[tuple[Access, int]]  # each with which of its node's targets it is


class TooLarge(Exception):
    pass


def boxes_of(group: Group, dtypes: Mapping[Node, list[str]], is_wide: bool) -> Iterator[Box]:
    """`dtypes` has that of each place where a stored node goes."""
    short = group.short if group.unrolls else None
    edges = [
        [0, *sorted(group.cuts.get(n, ()) if n != short else ()), extent]
        for n, extent in enumerate(group.shape)
    ]
    for spans in itertools.product(*map(itertools.pairwise, edges)):
        shape = [1 if n == short else stop - start for n, (start, stop) in enumerate(spans)]
        origin = [(start, ((n, 1),) if shape[n] > 1 else ()) for n, (start, _) in enumerate(spans)]
        writer, results, writes = _Writer(group, dtypes), [], []
        for index in range(1 if short is None else group.shape[short]):
            whole = tuple((index, ()) if n == short else each for n, each in enumerate(origin))
            for node, place in group.outputs:
                access = Access(node, composed(place, whole))
                for target, dtype in enumerate(dtypes[node]):
                    results.append((writer.step_for(*access), dtype))
                    writes.append((access, target))
        if len(writer.reads) + len(writes) > MOST_OPERANDS + 32:
            raise TooLarge
        yield Box(shape, Recipe(tuple(writer.steps), tuple(results), is_wide), writer.reads, writes)


class _Writer:
    def __init__(self, group: Group, dtypes: Mapping[Node, list[str]]) -> None:
        self._group, self._dtypes = group, dtypes
        self.steps: list[Step] = []
        self.reads: list[Access] = []
        self._known: dict[tuple[Node, Map | Node], int] = {}

    def step_for(self, node: Node, place: Map) -> int:
        if (node, place) not in self._known:
            self._known[node, place] = self._made(node, place)
        return self._known[node, place]

    def _argument(self, user: Node, node: Node, place: Map) -> int:
        """Each use of a Python number is an operand: that two are the same object may be chance."""
        if node.kind is not Kind.LEAF or type(node.type) is not tuple:
            return self.step_for(node, place)
        if (node, user) not in self._known:
            self._known[node, user] = self._read(node, place)
        return self._known[node, user]

    def _made(self, node: Node, place: Map) -> int:
        if node.kind is Kind.CONSTANT:
            return self._add(
                Step(CONSTANT, (), (("type", type(node.detail).__name__), ("value", node.detail)))
            )
        if node.kind < Kind.CONSTANT or node not in self._group.inlined:
            return self._read(node, place)
        if node.kind is Kind.VIEW:
            return self.step_for(node.args[0], composed(node.detail, place))
        if node.kind is Kind.PIECES:
            for arg, starts in zip(reversed(node.args), reversed(node.detail), strict=True):
                if all(
                    0 <= at - start < n
                    for (at, _), start, n in zip(place, starts, arg.shape, strict=True)
                ):
                    return self.step_for(arg, within(arg.shape, starts, place))
        op, options, (part, given) = node.detail[:3]
        place = reduced_place(self._group, node, place) if node.kind is Kind.REDUCE else place
        steps = iter(
            [self._argument(node, arg, broadcast_to(arg.shape, place)) for arg in node.args]
        )
        return self._add(
            Step(op, tuple(next(steps) if each else None for each in given), options, part)
        )

    def _read(self, node: Node, place: Map) -> int:
        options: dict[str, Any]
        if isinstance(node.type, np.dtype):
            name = node.type.name if node.kind < Kind.CONSTANT else self._dtypes[node][0]
            reduced = self._group.reduced
            is_kept = (
                not node.shape
                if reduced is None
                else axes_in(place).isdisjoint(reduced) and (bool(reduced) or not node.shape)
            )
            options = {"type": name, "is_kept": is_kept}
        else:
            options = {"type": f"python {node.type[0].__name__}", "is_kept": True}
            options |= {"number": node.type[1]} if node.type[1:] else {}
        self.reads.append(
            Access(node, place if node.kind is not Kind.ADDRESS else (FIRST,) * len(place))
        )
        step = self._add(Step(OPERAND, (), tuple(options.items())))
        # It was stored wide.
        if isinstance(node.type, np.dtype) and options["type"] != node.type.name:
            return self._add(Step("as_if", (step,), (("dtype", node.type.name),)))
        return step

    def _add(self, step: Step) -> int:
        if len(self.reads) > MOST_OPERANDS or len(self.steps) > MOST_STEPS:
            raise TooLarge
        self.steps.append(step)
        return len(self.steps) - 1
