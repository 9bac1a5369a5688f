"""Assignments. One to an array that is not computed yet only changes what it will be."""

from typing import Any

import numpy as np

from ...._ir.building import HELD_AS
from ..groups.nodes import FIRST, Kind, Map, Node
from ..groups.scheduling import OVERLAPPING, SAME
from ..tape import ARRAYS
from .building import applied, cast, pieced, spread
from .pending import Pending, native
from .stand_ins import Decline, Lazy, Trivial

_MOST_PIECES = 12


def assign(p: Pending, to: Any, value: Any, mask: Any = None) -> None:
    """`to[...] = value`, perhaps only where a mask is set."""
    to, value = p.current(to), p.current(value)
    is_lazy = type(to) is Lazy
    if not (to.is_writeable if is_lazy else type(to) in ARRAYS and _can_be_written(to)):
        raise Decline
    if not to.size or (p.is_small(to.size) and Lazy not in (type(to), type(value))):
        raise Trivial
    if type(value) in HELD_AS or isinstance(value, np.generic):
        value = _converted(value, to.dtype)
    if not _is_box(to) if is_lazy else p.relation_to_writes(to) == OVERLAPPING:
        p.run()
    node, *masking = p.nodes_of(value, *(() if mask is None else (mask, to)))
    node = spread(p, cast(p, node, native(to.dtype)), to.shape)
    if masking:
        node = applied(p, "where", spread(p, masking[0], to.shape), node, masking[1])
    node = node if node.kind > Kind.CONSTANT else applied(p, "astype", node, dtype=node.type.name)
    p.saved += 0.4 + 3e-5 * to.size * to.dtype.itemsize
    to = p.current(to)
    if type(to) is Lazy:
        to.buffer.node = _patched(p, to, node) if to.view else node
    else:
        p.writes = [*(each for each in p.writes if p.relation(each[0], to) != SAME), (to, node)]


def _converted(number: Any, dtype: Any) -> Any:
    """Into an integer NumPy converts a number by rules of its own, with errors."""
    if getattr(number, "dtype", None) is dtype or (
        isinstance(number, float) and dtype.kind == "f" and dtype.isbuiltin == 1
    ):
        return number
    cell = np.empty(1, dtype)
    cell[:] = number
    return cell[0]


def _can_be_written(array: Any) -> bool:
    """Whether each axis steps over all that the shorter steps reach, so that no two elements are one."""
    reach = array.itemsize
    if not array.flags.c_contiguous:
        for stride, extent in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
            if extent > 1 and stride < reach:
                return False
            reach += stride * (extent - 1)
    return bool(array.flags.writeable)


def _is_box(view: Lazy) -> bool:
    """Whether it is all of its buffer between some bounds, and that can take one more piece."""
    if not view.view:
        return True
    place, whole = view.place(), view.buffer.node
    if place is None or (whole.kind is Kind.PIECES and len(whole.args) >= _MOST_PIECES):
        return False
    steps = [
        (start, extent, *term)
        for (start, terms), extent in zip(place, whole.shape, strict=True)
        for term in terms
    ]
    is_plain = all(len(terms) < 2 for _, terms in place) and len(
        {own for *_, own, _ in steps}
    ) == len(steps)
    is_inside = all(
        step == 1 and start + view.shape[own] <= extent for start, extent, own, step in steps
    )
    return is_plain and is_inside and len(steps) == sum(extent > 1 for extent in view.shape)


def _patched(p: Pending, view: Lazy, value: Node) -> Node:
    whole, place = view.buffer.node, view.place()
    assert place is not None
    axes = {terms[0][0]: n for n, (_, terms) in enumerate(place) if terms}
    shape = tuple(view.shape[terms[0][0]] if terms else 1 for _, terms in place)
    inverse: Map = tuple(
        (0, ((axes[own], 1),)) if own in axes else FIRST for own in range(view.ndim)
    )
    piece = p.add(Kind.VIEW, shape, value.type, inverse, (value,))
    if shape == whole.shape:
        return piece
    earlier = (
        zip(whole.detail, whole.args, strict=True)
        if whole.kind is Kind.PIECES
        else [((0,) * len(shape), whole)]
    )
    return pieced(p, whole.shape, [*earlier, (tuple(start for start, _ in place), piece)])


def are_same_mask(p: Pending, first: Any, second: Any) -> bool:
    if first is second:
        return True
    one, other = (_uncopied(each) for each in p.nodes_of(first, second))
    return one is other


def _uncopied(node: Node) -> Node:
    is_copy = node.kind is Kind.OP and node.detail[0] == "astype" and node.args[0].type == node.type
    return _uncopied(node.args[0]) if is_copy else node
