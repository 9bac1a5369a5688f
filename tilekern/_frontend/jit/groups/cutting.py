"""Decides which nodes go into which pass over memory, and which are stored between passes.

Nodes are taken from the last to the first, so each knows all its uses: in which group, and at which
index. It is computed at those uses, unless it is a result, or cannot be, or that would cost more than
storing it. Groups run in the reverse of the order in which they are made.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .nodes import FIRST, Kind, Map, Node, axes_in, broadcast_to, composed, identity, within

# One of so few results may be written out, so that they share what is common to them.
SHORT_AXIS = 4
LONG_ENOUGH = 256  # elements beside a short axis, for which that pays
_STORE_COST, _PASS_COST = 24, 20_000  # of an element, and of one more pass, in the rules' units
_MOST_USES, _MOST_OUTPUTS, _MOST_BOXES = 27, 8, 64
_SHARED_COST, _LANES = 12, 32


@dataclass(eq=False)
class Group:
    number: int
    shape: list[int]
    reduced: list[int] | None = None
    short: int | None = None
    unrolls: bool = False  # the short axis
    cuts: dict[int, set[int]] = field(default_factory=dict)  # by axis, where a piece starts or ends
    outputs: list[tuple[Node, Map]] = field(default_factory=list)
    inlined: set[Node] = field(default_factory=set)


class Use(NamedTuple):
    group: Group
    place: Map
    is_partial: bool = False  # it is in a piece, and so only in some of the group's space


def cut(
    nodes: Sequence[Node], results: set[Node], stored: set[Node], alone: set[Node]
) -> list[Group]:
    """In the order to run them. Those in `stored` must be, and those in `alone` start a group."""
    return _Cutter(nodes, results, stored, alone).groups[::-1]


class _Cutter:
    def __init__(
        self, nodes: Sequence[Node], results: set[Node], stored: set[Node], alone: set[Node]
    ) -> None:
        self.groups: list[Group] = []
        self._uses: dict[Node, dict[Use, float]] = {}  # with how many elements each computes
        self._largest = max(
            each.size for each in nodes if each in results or each.kind is Kind.LEAF
        )
        for node in reversed(nodes):
            uses = self._uses.pop(node, {})
            if node.kind < Kind.OP and node not in results:
                continue
            if node in results or (uses and (node in stored or not self._is_inlined(node, uses))):
                use = (node not in alone and self._host(node, uses)) or self._new_group(node)
                use.group.outputs.append((node, use.place))
                uses = {use: node.size}
            for use, elements in uses.items():
                self._inline(node, use, elements)

    def _is_inlined(self, node: Node, uses: dict[Use, float]) -> bool:
        if node.kind is Kind.REDUCE:
            return len(uses) == 1 and _reduced_axes(node, next(iter(uses))) is not None
        if node.kind is Kind.VIEW:
            return True
        if node.kind is Kind.PIECES and not all(_can_cut(node, use) for use in uses):
            return False
        if node.ends_reduction and len(uses) == 1 and node.kind is Kind.OP:
            return True  # it is computed once for each of the reduction's results
        size, computed = node.size, sum(_computed(*pair) for pair in uses.items())
        # As all pairs of two inputs are.
        is_huge = size > 4 * self._largest and computed <= 8 * size
        is_cheap = (computed - size) * node.cost <= size * _STORE_COST + _PASS_COST
        return len(uses) <= _MOST_USES and (is_huge or is_cheap or not node.shape)

    def _host(self, node: Node, uses: dict[Use, float]) -> Use | None:
        """A group that can write the node too, and runs before all others that read it."""
        last = max((use.group.number for use in uses), default=-1)
        own = [use for use in uses if use.group.number == last]
        candidates = own if len(own) == 1 else []
        candidates += [
            Use(group, identity(node.shape))
            for group in reversed(self.groups[last + 1 :])
            if len(group.shape) >= len(node.shape)
        ]
        for use in candidates:
            if (
                len(use.group.outputs) < _MOST_OUTPUTS
                and _is_whole(node, use)
                and use.group.short is None
            ):
                is_fit = node.kind is not Kind.PIECES or _can_cut(node, use)
                if is_fit and (
                    node.kind is not Kind.REDUCE or _reduced_axes(node, use) is not None
                ):
                    return use
        return None

    def _new_group(self, node: Node) -> Use:
        is_reduction = node.kind is Kind.REDUCE
        shape = node.detail[4] if is_reduction else node.shape
        group = Group(len(self.groups), list(shape))
        if is_reduction:
            group.reduced = [axis for axis in node.detail[3] if shape[axis] > 1]
        short = [
            n
            for n, extent in enumerate(shape)
            if 1 < extent <= SHORT_AXIS and n not in (group.reduced or ())
        ]
        if short and short[-1] == len(shape) - 1 and math.prod(shape) >= LONG_ENOUGH * SHORT_AXIS:
            group.short = short[-1]
        self.groups.append(group)
        return Use(group, identity(node.shape))

    def _inline(self, node: Node, use: Use, elements: float) -> None:
        group, place = use.group, use.place
        group.inlined.add(node)
        if node.kind is Kind.OP and node.cost >= _SHARED_COST and node.size > 1:
            group.unrolls |= group.short is not None and group.short not in axes_in(place)
        if node.kind is Kind.REDUCE:
            _reduce_in(group, node, use)
            place, elements = reduced_place(group, node, place), math.prod(group.shape)
        if node.kind is Kind.PIECES:
            for axis, cuts in (_cuts(node, use) or {}).items():
                group.cuts.setdefault(axis, set()).update(cuts)
                group.unrolls |= axis == group.short
            for arg, starts in zip(node.args, node.detail, strict=True):
                inner = Use(group, within(arg.shape, starts, place), True)
                self._note(arg, inner, elements * arg.size / node.size)
            return
        for arg in node.args:
            inner_place = (
                composed(node.detail, place)
                if node.kind is Kind.VIEW
                else broadcast_to(arg.shape, place)
            )
            is_shared = group.short is not None and group.short in axes_in(place) - axes_in(
                inner_place
            )
            self._note(
                arg,
                use._replace(place=inner_place),
                elements / (group.shape[group.short or 0] if is_shared else 1),
            )

    def _note(self, node: Node, use: Use, elements: float) -> None:
        self._uses.setdefault(node, {})[use] = elements


def _computed(use: Use, elements: float) -> float:
    """What does not change along a row is computed once for it, in a whole vector."""
    *_, last = (
        n
        for n, extent in enumerate([2, *use.group.shape], -1)
        if extent > 1 and n != use.group.short
    )
    return (
        elements
        if last < 0 or last in axes_in(use.place)
        else elements * min(1, _LANES / use.group.shape[last])
    )


def _plain_axes(node: Node, use: Use) -> list[int] | None:
    """The group's axis for each of the node's that is longer than 1, if they are one to one."""
    pairs = [
        (extent, index) for extent, index in zip(node.shape, use.place, strict=True) if extent > 1
    ]
    axes = [
        terms[0][0]
        for _, (start, terms) in pairs
        if not start and len(terms) == 1 and terms[0][1] == 1
    ]
    is_plain = len({*axes}) == len(pairs) and [use.group.shape[n] for n in axes] == [
        extent for extent, _ in pairs
    ]
    return axes if is_plain and not use.is_partial else None


def _others(group: Group, axes: Sequence[int]) -> list[int]:
    return [n for n, extent in enumerate(group.shape) if extent > 1 and n not in axes]


def _is_whole(node: Node, use: Use) -> bool:
    """Whether the group computes each element of it, once."""
    axes = _plain_axes(node, use)
    if axes is None:
        return False
    rest = _others(use.group, axes)
    return (
        not rest
        or rest == use.group.reduced
        or (node.kind is Kind.REDUCE and use.group.reduced is None)
    )


def _reduced_axes(node: Node, use: Use) -> list[int] | None:
    """Those of the group that it can reduce over. They are past the last if the group has to grow."""
    group, axes, (*_, reduced, space) = use.group, _plain_axes(node, use), node.detail
    if axes is None:
        return None
    extents, rest = [space[axis] for axis in reduced if space[axis] > 1], _others(group, axes)
    if node.shape == space:  # it has a result for each element
        found = None if rest else [use.place[axis][1][0][0] for axis in reduced if space[axis] > 1]
    elif not rest and group.reduced is None:
        return list(range(len(group.shape), len(group.shape) + len(extents)))
    else:
        found = rest if [group.shape[n] for n in rest] == extents else None
    is_free = (
        found is not None and found == sorted(found) and not any(group.cuts.get(n) for n in found)
    )
    return found if is_free and group.reduced in (None, found) else None


def _reduce_in(group: Group, node: Node, use: Use) -> None:
    found, (*_, reduced, space) = _reduced_axes(node, use), node.detail
    assert found is not None
    if found and found[0] >= len(group.shape):
        group.shape += [space[axis] for axis in reduced if space[axis] > 1]
    group.reduced = found
    if group.short in found:
        group.short, group.unrolls = None, False


def reduced_place(group: Group, node: Node, place: Map) -> Map:
    """The index of what a reduction takes, given that of its result."""
    *_, reduced, space = node.detail
    own = dict(zip((axis for axis in reduced if space[axis] > 1), group.reduced or (), strict=True))
    return tuple(
        (0, ((own[n], 1),)) if n in own else FIRST if n in reduced else index
        for n, index in enumerate(place)
    )


def _cuts(node: Node, use: Use) -> dict[int, set[int]] | None:
    """Where the group's space has to be cut for each box to lie in one piece. None if no cut does that."""
    found: dict[int, set[int]] = {}
    for axis, (at, terms) in enumerate(use.place):
        pairs = zip(node.args, node.detail, strict=True)
        edges = {starts[axis] + end for arg, starts in pairs for end in (0, arg.shape[axis])} - {
            0,
            node.shape[axis],
        }
        if edges and terms:
            if len(terms) > 1:
                return None
            ((own, step),) = terms
            cuts = {
                -((at - edge) // step) if step > 0 else (edge - at) // step + 1 for edge in edges
            }
            found.setdefault(own, set()).update(
                each for each in cuts if 0 < each < use.group.shape[own]
            )
    return {axis: cuts for axis, cuts in found.items() if cuts}


def _can_cut(node: Node, use: Use) -> bool:
    group, cuts = use.group, _cuts(node, use)
    if cuts is None or cuts.keys() & {*(group.reduced or ())}:
        return False
    counts = (
        1 + len(cuts.get(axis, set()) | group.cuts.get(axis, set()))
        for axis in {*cuts, *group.cuts}
    )
    return math.prod(counts) <= _MOST_BOXES
