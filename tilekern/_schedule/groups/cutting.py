"""Decides which nodes go into which pass over memory, and which are stored between passes.

Nodes are visited from the last to the first, so that all the uses of each are known: in which group,
and at which index. A node is computed at its uses, unless it is a result, or cannot be, or storing it
is cheaper. Groups run in the reverse of the order in which they are made.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .indices import FIRST, Map, along, axes_in, broadcast_to, composed, identity, within
from .nodes import Elementwise, Leaf, Literal, Node, Pieces, Product, Reduction, Stored, View

SHORT_AXIS = 9  # A last axis this short may be unrolled, so that its elements share their work.
LONG_ENOUGH = 256  # The elements beside a short axis for which unrolling it pays.
_STORE_COST, _PASS_COST = 24, 20_000  # Of an element and of one more pass, in the rules' units.
_MOST_USES, _MOST_OUTPUTS, _MOST_BOXES = 27, 48, 64
# From this cost on, sharing a value repays the strided moves of an unrolled axis.
_SHARED_COST = 48
_LANES = 32


@dataclass(eq=False)
class Group:
    """One pass over memory."""

    number: int
    shape: list[int]
    reduced: list[int] | None = None
    short: int | None = None  # The axis that may be unrolled.
    unrolls: bool = False
    has_product: bool = False  # Its tiles then suit that one product, and it reduces nothing.
    cuts: dict[int, set[int]] = field(default_factory=dict)  # By axis, where pieces start or end.
    outputs: list[tuple[Node, Map]] = field(default_factory=list)
    inlined: set[Node] = field(default_factory=set)


class Use(NamedTuple):
    group: Group
    place: Map
    is_partial: bool = False  # It is inside a piece, and so covers only some of the group's space.
    is_addressed: bool = False  # A product reads it in place, so it must be in memory.


def cut(nodes: Sequence[Node], results: set[Node], limits: Mapping[Node, int]) -> list[Group]:
    """Return the groups in the order to run them.

    Each node in `limits` is stored, by a group whose nodes have numbers no higher than its limit.
    """
    return _Cutter(nodes, results, limits).groups[::-1]


class _Cutter:
    def __init__(
        self, nodes: Sequence[Node], results: set[Node], limits: Mapping[Node, int]
    ) -> None:
        self.groups: list[Group] = []
        self._uses: dict[Node, dict[Use, int]] = {}  # Each use has the elements that it computes.
        self._largest = max(each.size for each in nodes if each in results or type(each) is Leaf)
        for node in reversed(nodes):
            uses = self._uses.pop(node, {})
            if isinstance(node, Leaf | Literal) and node not in results:
                continue
            if node in results or (uses and (node in limits or not self._is_inlined(node, uses))):
                use = self._host(node, uses, limits.get(node, len(nodes))) or self._new_group(node)
                use.group.outputs.append((node, use.place))
                uses = {use: node.size}
            for use, elements in uses.items():
                self._inline(node, use, elements)

    def _is_inlined(self, node: Node, uses: dict[Use, int]) -> bool:
        if isinstance(node, View):
            return not isinstance(node, Stored)
        if any(use.is_addressed for use in uses):
            return False
        if isinstance(node, Product):
            return len(uses) == 1 and _can_multiply(node, next(iter(uses)))
        if isinstance(node, Reduction):
            return len(uses) == 1 and _reduced_axes(node, next(iter(uses))) is not None
        if isinstance(node, Pieces) and not all(_can_cut(node, use) for use in uses):
            return False
        if node.ends_reduction and len(uses) == 1 and isinstance(node, Elementwise):
            return True  # It is computed once for each result of the reduction.
        # Read column by column, each of its operands would be gathered, rather than only itself.
        is_swept = len(uses) > SHORT_AXIS and not any(
            use.place[-1].steps for use in uses if use.place
        )
        if len(uses) > _MOST_USES or (is_swept and node.size >= LONG_ENOUGH):
            return False
        size, computed = node.size, sum(_computed(*pair) for pair in uses.items())
        is_cheap = (computed - size) * node.cost <= size * _STORE_COST + _PASS_COST
        # An array of all pairs of two inputs is too large to store, even where that would be quicker.
        return is_cheap or not node.shape or (size > 4 * self._largest and computed <= 8 * size)

    def _host(self, node: Node, uses: dict[Use, int], limit: int) -> Use | None:
        """Find a group that can write the node too, and runs before all others that read it."""
        last = max((use.group.number for use in uses), default=-1)
        own = [use for use in uses if use.group.number == last]
        candidates = own if len(own) == 1 and not own[0].is_addressed else []
        candidates += [
            Use(group, identity(node.shape))
            for group in reversed(self.groups[last + 1 :])
            if len(group.shape) >= len(node.shape) and not group.has_product
        ]
        for use in candidates:
            has_room = len(use.group.outputs) < _MOST_OUTPUTS and use.group.short is None
            if (
                has_room
                and use.group.outputs[0][0].number <= limit
                and _is_whole(node, use)
                and (not isinstance(node, Product) or (use in own and _can_multiply(node, use)))
                and (not isinstance(node, Pieces) or _can_cut(node, use))
                and (not isinstance(node, Reduction) or _reduced_axes(node, use) is not None)
            ):
                return use
        return None

    def _new_group(self, node: Node) -> Use:
        group = Group(len(self.groups), list(node.shape))
        if isinstance(node, Reduction):
            group.shape = list(node.space)
            group.reduced = [axis for axis in node.axes if node.space[axis] > 1]
        shape, last = group.shape, len(group.shape) - 1
        is_short = shape and 1 < shape[last] <= SHORT_AXIS and last not in (group.reduced or ())
        if is_short and math.prod(shape) >= LONG_ENOUGH * max(4, shape[last]):
            group.short = last
        self.groups.append(group)
        return Use(group, identity(node.shape))

    def _inline(self, node: Node, use: Use, elements: int) -> None:
        group, place = use.group, use.place
        group.inlined.add(node)
        if isinstance(node, Elementwise) and node.cost >= _SHARED_COST and node.size > 1:
            group.unrolls |= group.short is not None and group.short not in axes_in(place)
        if isinstance(node, Reduction):
            _reduce_in(group, node, use)
            place, elements = reduced_place(group, node, place), math.prod(group.shape)
        if isinstance(node, Product):
            group.has_product, group.short = True, None
            for arg, own in zip(node.args, node.places, strict=True):
                inner = Use(group, composed(own, place), is_addressed=True)
                self._uses.setdefault(arg, {})[inner] = arg.size
            return
        if isinstance(node, Pieces):
            for axis, cuts in (_cuts(node, use) or {}).items():
                group.cuts.setdefault(axis, set()).update(cuts)
                group.unrolls |= axis == group.short
            for arg, starts in zip(node.args, node.starts, strict=True):
                inner = Use(group, within(arg.shape, starts, place), True)
                self._uses.setdefault(arg, {})[inner] = elements * arg.size // node.size
            return
        for arg in node.args:
            is_view = isinstance(node, View)
            own = composed(node.place, place) if is_view else broadcast_to(arg.shape, place)  # type: ignore[attr-defined]
            is_shared = group.short is not None and group.short in axes_in(place) - axes_in(own)
            count = elements // group.shape[group.short or 0] if is_shared else elements
            self._uses.setdefault(arg, {})[use._replace(place=own)] = count


def _computed(use: Use, elements: int) -> int:
    """Count what does not change along a row as one vector for each row."""
    shape = use.group.shape
    axes = [n for n, extent in enumerate(shape) if extent > 1 and n != use.group.short]
    if not axes or axes[-1] in axes_in(use.place) or shape[axes[-1]] <= _LANES:
        return elements
    return elements * _LANES // shape[axes[-1]]


def _plain_axes(node: Node, use: Use) -> list[int] | None:
    """Return the group's axis for each long axis of the node, if they correspond one to one."""
    pairs = [pair for pair in zip(node.shape, use.place, strict=True) if pair[0] > 1]
    axes = [
        steps[0][0] for _, (start, steps) in pairs if len(steps) == 1 == steps[0][1] and not start
    ]
    if use.is_partial or len({*axes}) != len(pairs):
        return None
    return axes if [use.group.shape[n] for n in axes] == [extent for extent, _ in pairs] else None


def _others(group: Group, axes: Sequence[int]) -> list[int]:
    return [n for n, extent in enumerate(group.shape) if extent > 1 and n not in axes]


def _is_whole(node: Node, use: Use) -> bool:
    """Return whether the group computes each element of the node exactly once."""
    axes = _plain_axes(node, use)
    if axes is None:
        return False
    rest, reduced = _others(use.group, axes), use.group.reduced
    return not rest or rest == reduced or (isinstance(node, Reduction) and reduced is None)


def _can_multiply(node: Product, use: Use) -> bool:
    group = use.group
    is_taken = group.has_product or group.reduced is not None or group.unrolls or group.cuts
    return not is_taken and _is_whole(node, use)


def _reduced_axes(node: Reduction, use: Use) -> list[int] | None:
    """Return the group's axes that it can reduce over. They are new ones if the group has to grow."""
    group, axes = use.group, _plain_axes(node, use)
    if axes is None or group.has_product:
        return None
    long = [axis for axis in node.axes if node.space[axis] > 1]
    rest = _others(group, axes)
    if node.shape == node.space:  # It has a result for each element, as softmax does.
        found = None if rest else [use.place[axis].steps[0][0] for axis in long]
    elif not rest and group.reduced is None:
        return list(range(len(group.shape), len(group.shape) + len(long)))
    else:
        found = rest if [group.shape[n] for n in rest] == [node.space[n] for n in long] else None
    if found is None or found != sorted(found) or any(group.cuts.get(n) for n in found):
        return None
    return found if group.reduced in (None, found) else None


def _reduce_in(group: Group, node: Reduction, use: Use) -> None:
    found = _reduced_axes(node, use)
    assert found is not None
    if found and found[0] >= len(group.shape):
        group.shape += [node.space[axis] for axis in node.axes if node.space[axis] > 1]
    group.reduced = found
    if group.short in found:
        group.short, group.unrolls = None, False


def reduced_place(group: Group, node: Reduction, place: Map) -> Map:
    """Return the index of a reduction's operand, given the index of its result."""
    long = (axis for axis in node.axes if node.space[axis] > 1)
    own = dict(zip(long, group.reduced or (), strict=True))
    return tuple(
        along(own[n], node.space[n]) if n in own else FIRST if n in node.axes else index
        for n, index in enumerate(place)
    )


def _cuts(node: Pieces, use: Use) -> dict[int, set[int]] | None:
    """Find where to cut the group's space so that each box lies in one piece, if any cuts do that."""
    found: dict[int, set[int]] = {}
    for axis, (at, steps) in enumerate(use.place):
        pairs = zip(node.args, node.starts, strict=True)
        ends = [starts[axis] + end for arg, starts in pairs for end in (0, arg.shape[axis])]
        edges = [end for end in ends if 0 < end < node.shape[axis]]
        if edges and steps:
            if len(steps) > 1:
                return None
            ((own, step),) = steps
            cuts = [-((at - end) // step) if step > 0 else (end - at) // step + 1 for end in edges]
            found.setdefault(own, set()).update(n for n in cuts if 0 < n < use.group.shape[own])
    return {axis: cuts for axis, cuts in found.items() if cuts}


def _can_cut(node: Pieces, use: Use) -> bool:
    group, cuts = use.group, _cuts(node, use)
    if cuts is None or cuts.keys() & {*(group.reduced or ())}:
        return False
    joined = (cuts.get(axis, set()) | group.cuts.get(axis, set()) for axis in {*cuts, *group.cuts})
    return math.prod(1 + len(each) for each in joined) <= _MOST_BOXES
