"""Turns a group into boxes, each of which is one recipe with the places that it reads and writes."""

import itertools
from collections.abc import Generator, Iterator, Mapping
from typing import NamedTuple, cast

import numpy as np

from ..._ir.recipes import CONSTANT, ENTRY, OPERAND, Recipe, Step
from .cutting import Group, reduced_place
from .indices import Index, Map, along, axes_in, broadcast_to, composed, within
from .nodes import Elementwise, Leaf, Literal, Node, Number, Pieces, Product, Reduction, View

_MOST_OPERANDS, _MOST_STEPS = 120, 8000
_MANY_STEPS, _MANY_FLOATS = 128, 16


class Access(NamedTuple):
    node: Node
    place: Map  # It is in terms of the box's axes.


class Box(NamedTuple):
    """One launch of a kernel."""

    shape: list[int]
    recipe: Recipe
    reads: list[Access]
    writes: list[tuple[Access, int]]  # The number says which of its node's targets each one is.
    numbers: list[Leaf]  # If there are any, a table of them comes before the other operands.


class TooLarge(Exception):
    """The group has more operands or steps than one kernel takes."""


def boxes_of(group: Group, dtypes: Mapping[Node, list[str]], is_wide: bool) -> Iterator[Box]:
    """`dtypes` has the dtype of each target of each stored node."""
    short = group.short if group.unrolls else None
    edges = [
        [0, *sorted(group.cuts.get(n, ()) if n != short else ()), extent]
        for n, extent in enumerate(group.shape)
    ]
    for spans in itertools.product(*map(itertools.pairwise, edges)):
        shape = [1 if n == short else stop - start for n, (start, stop) in enumerate(spans)]
        origin = [along(n, shape[n])._replace(start=start) for n, (start, _) in enumerate(spans)]
        writer, results, writes = _Writer(group, dtypes), [], []
        for index in range(1 if short is None else group.shape[short]):
            whole = tuple(Index(index) if n == short else each for n, each in enumerate(origin))
            for node, place in group.outputs:
                access = Access(node, composed(place, whole))
                for target, dtype in enumerate(dtypes[node]):
                    results.append((writer.step_for(access), dtype))
                    writes.append((access, target))
        box = writer.box(shape, results, writes, is_wide)
        if bool(box.numbers) + len(box.reads) + len(writes) > _MOST_OPERANDS:
            raise TooLarge
        yield box


class _Writer:
    def __init__(self, group: Group, dtypes: Mapping[Node, list[str]]) -> None:
        self._group, self._dtypes = group, dtypes
        self.steps: list[Step] = []
        self._reads: dict[int, Access] = {}  # By step, as for the next.
        self._origins: dict[int, int] = {}  # The number of the node that an op's step computes.
        self._known: dict[tuple[Node, Map | Node], int] = {}

    def box(
        self,
        shape: list[int],
        results: list[tuple[int, str]],
        writes: list[tuple[Access, int]],
        is_wide: bool,
    ) -> Box:
        floats = {n for n, (node, _) in self._reads.items() if _is_float(node)}
        floats = floats if len(floats) > _MANY_FLOATS else set()
        steps = [Step(OPERAND, (), (("type", "float64"), ("is_kept", True)))] * bool(floats)
        places, reads, numbers = (
            dict[int | None, int | None]({None: None}),
            list[Access](),
            list[Leaf](),
        )
        for n in self._order():
            step, places[n] = self.steps[n], len(steps)
            if n in floats:
                step = Step(ENTRY, (), (step.options[0], ("index", len(numbers))))
                numbers.append(cast(Leaf, self._reads[n].node))
            elif n in self._reads:
                reads.append(self._reads[n])
            steps.append(step._replace(args=tuple(places[each] for each in step.args)))
        outputs = tuple((cast(int, places[n]), dtype) for n, dtype in results)
        return Box(shape, Recipe(tuple(steps), outputs, is_wide), reads, writes, numbers)

    def _order(self) -> list[int]:
        """A long recipe follows the source, in which values are mostly used soon after they are made."""
        if len(self.steps) <= _MANY_STEPS:
            return [*range(len(self.steps))]
        order: dict[int, None] = {}

        def add(n: int) -> None:
            for arg in self.steps[n].args:
                if arg is not None and arg not in order:
                    add(arg)
            order[n] = None

        for n in *sorted(self._origins, key=self._origins.__getitem__), *range(len(self.steps)):
            add(n)
        return [*order]

    def step_for(self, access: Access) -> int:
        """Return the step that computes it. A stack of generators takes the place of recursion."""
        stack = [] if access in self._known else [(access, self._visit(*access))]
        while stack:
            top, visit = stack[-1]
            try:
                if (needed := next(visit)) not in self._known:
                    stack.append((needed, self._visit(*needed)))
            except StopIteration as done:
                self._known[top] = done.value
                stack.pop()
        return self._known[access]

    def _visit(self, node: Node, place: Map) -> Generator[Access, None, int]:
        """Yield each access that must be known first, and return the node's step."""
        if isinstance(node, Literal):
            return self._add(
                Step(CONSTANT, (), (("type", type(node.value).__name__), ("value", node.value)))
            )
        if isinstance(node, Leaf) or node not in self._group.inlined:
            return self._read(node, place)
        if isinstance(node, View | Pieces):
            yield (source := _source(node, place))
            return self._known[source]
        assert isinstance(node, Elementwise | Reduction | Product)
        place = reduced_place(self._group, node, place) if isinstance(node, Reduction) else place
        steps = []
        for n, arg in enumerate(node.args):
            if isinstance(node, Product):
                steps.append(self._addressed(arg, composed(node.places[n], place)))
            elif isinstance(arg, Leaf) and isinstance(arg.type, Number):
                # Each use gets its own operand, so the recipe does not depend on which numbers are equal.
                if (arg, node) not in self._known:
                    self._known[arg, node] = self._read(arg, ())
                steps.append(self._known[arg, node])
            else:
                yield (source := Access(arg, broadcast_to(arg.shape, place)))
                steps.append(self._known[source])
        op, options, given, part = node.application
        args = tuple(steps.pop(0) if each else None for each in given)
        self._origins[len(self.steps)] = node.number
        return self._add(Step(op, args, options, part))

    def _addressed(self, node: Node, place: Map) -> int:
        while isinstance(node, View) and node in self._group.inlined:
            node, place = _source(node, place)
        return self._operand(node, place)

    def _read(self, node: Node, place: Map) -> int:
        step = self._operand(node, place)
        if isinstance(node, Leaf) or self._dtypes[node][0] == node.dtype.name:
            return step
        # It was stored as float32, under `wide`.
        return self._add(Step("as_if", (step,), (("dtype", node.dtype.name),)))

    def _operand(self, node: Node, place: Map) -> int:
        self._reads[len(self.steps)] = Access(node, place)
        if isinstance(node.type, Number):
            kind, example = node.type
            options = ("type", f"python {kind.__name__}"), ("is_kept", True), ("number", example)
            return self._add(Step(OPERAND, (), options[: 2 if example is None else 3]))
        name = node.type.name if isinstance(node, Leaf) else self._dtypes[node][0]
        reduced = self._group.reduced
        is_kept = axes_in(place).isdisjoint(reduced) if reduced else not node.shape
        return self._add(Step(OPERAND, (), (("type", name), ("is_kept", is_kept))))

    def _add(self, step: Step) -> int:
        if len(self.steps) > _MOST_STEPS:
            raise TooLarge
        self.steps.append(step)
        return len(self.steps) - 1


def _is_float(node: Node) -> bool:
    kind = node.type.kind if isinstance(node.type, Number) else node.type.type
    return isinstance(node, Leaf) and node.is_number and kind in (float, np.float64)


def _source(node: View | Pieces, place: Map) -> Access:
    if isinstance(node, View):
        return Access(node.args[0], composed(node.place, place))
    # A box lies in one piece, so its first element decides.
    return next(
        Access(arg, within(arg.shape, starts, place))
        for arg, starts in zip(reversed(node.args), reversed(node.starts), strict=True)
        if all(0 <= i.start - at < n for i, at, n in zip(place, starts, arg.shape, strict=True))
    )
