"""Views, masks and look-ups."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ...._ir.dtypes.table import INTEGERS, row_for
from ..counters import replaced
from ..groups.nodes import Kind
from ..groups.scheduling import APART, SAME
from ..tape import ARRAYS
from . import writing
from .building import along, applied, cast, copied
from .pending import Pending, native
from .stand_ins import Decline, Lazy, Selected, Trivial, shadow

_BASIC = {int, slice, type(None), type(...)}


def is_array(value: Any) -> bool:
    return type(value) in ARRAYS or (type(value) is Lazy and not value.is_scalar)


def view(p: Pending, function: Callable[..., Any], x: Any, *args: Any) -> Any:
    """By one of NumPy's functions that never read."""
    x = p.current(x)
    if not is_array(x):
        raise Decline
    return (
        x.viewed(function, args)
        if type(x) is Lazy
        else p.tape.made(function(x, *args), function, (x, *args), of=x)
    )


def _parts_of(index: Any) -> tuple[Any, ...]:
    return index if type(index) is tuple else (index,)


def _is_basic(part: Any) -> bool:
    return type(part) in _BASIC or isinstance(part, np.integer)


def _is_one_element(x: Any, parts: tuple[Any, ...]) -> bool:
    return len(parts) == x.ndim and all(
        type(each) is int or isinstance(each, np.integer) for each in parts
    )


def _is_mask_of(index: Any, x: Any) -> bool:
    return (
        is_array(index) and index.dtype == bool and index.shape == x.shape and x.size > 0 < x.ndim
    )


def moving_view(p: Pending, x: Any, index: Any) -> tuple[Any, Any] | None:
    """For an index with counters: a view that a tape can move, and what is left of the index."""
    parts = _parts_of(replaced(index))
    if type(x) not in ARRAYS or not p.tape.can_move(x) or not {*map(type, parts)} <= _BASIC:
        return None
    try:
        view = p.tape.indexed(x, index if ... in parts else (*_parts_of(index), ...))
    except (IndexError, TypeError, ValueError):
        return None
    return view, () if _is_one_element(x, parts) else ...


def read(p: Pending, x: Any, index: Any) -> Any:
    parts = _parts_of(index)
    if not is_array(x):
        raise Decline
    if all(map(_is_basic, parts)):
        if not _is_one_element(x, parts):
            return view(p, operator.getitem, x, index)
        if type(x) is Lazy:
            (node,) = p.nodes_of(x.viewed(operator.getitem, ((*parts, ...),)))
            return p.lazy(
                node
                if node.kind > Kind.CONSTANT
                else applied(p, "astype", node, dtype=node.type.name),
                is_scalar=True,
            )
        if p.writes:
            p.run()
        return p.tape.made(x[index], operator.getitem, (x, index))
    index = p.current(index)
    if _is_mask_of(index, x) and type(x) is not np.memmap and x.dtype.isnative:
        if p.is_small(x.size):
            raise Trivial
        return Selected(copied(p, x), copied(p, index))
    *before, last = parts
    if all(each == slice(None) for each in before if type(each) is slice) and {
        *map(type, before)
    } <= {slice}:
        return take(p, x, last, len(before))
    return take(p, x, last, -1) if len(before) == 1 and before[0] is ... else _declined()


def _declined() -> Any:
    raise Decline("indexing by several arrays, or by a list")


def _can_wait(p: Pending, x: Any, value: Any) -> bool:
    """Whether the write of one element is worth a node. It is where that lets a loop be taped."""
    is_taped = p.tape.is_on and p.tape.has_counters and not p.is_trimmed
    return (type(x) is Lazy or is_taped) and not getattr(value, "ndim", 0)


def write(p: Pending, x: Any, index: Any, value: Any) -> None:
    parts, value = _parts_of(index), p.current(value)
    if not is_array(x):
        raise Decline
    if all(map(_is_basic, parts)):
        if _is_one_element(x, parts) and not _can_wait(p, x, value):
            raise Trivial
        if type(value) is Selected:
            raise Decline
        to = view(p, operator.getitem, x, index if ... in parts else (*parts, ...))
        if (
            type(value) in ARRAYS
            and type(to) in ARRAYS
            and p.relation(value, to) == SAME
            and to.flags.writeable
        ):
            return  # as after `x[1:] += y`
        writing.assign(p, to, value)
    elif not _is_mask_of(p.current(index), x):
        raise Decline("an assignment through indices")
    elif type(value) is Selected and writing.are_same_mask(p, value.mask, index):
        writing.assign(p, x, value.values, index)
    elif type(value) is not Selected and not getattr(value, "shape", ()):
        writing.assign(p, x, value, index)
    else:
        raise Decline("an assignment to a mask of what another has selected")


def take(
    p: Pending, table: Any, indices: Any, axis: Any = None, out: Any = None, mode: str = "raise"
) -> Lazy:
    table, indices = p.current(table), p.current(indices)
    if (
        not (is_array(table) and is_array(indices) and indices.ndim)
        or out is not None
        or mode != "raise"
    ):
        _declined()
    row = row_for("jit", indices.dtype)
    if (
        row not in INTEGERS
        or row.is_narrow
        or row.name == "uint64"
        or type(table) is np.memmap
        or table.dtype != native(table.dtype)
    ):
        raise Decline
    if not (table.size and indices.size) or p.is_small(indices.size):
        raise Trivial
    if row_for("jit", table.dtype).parts > 1 or (axis is None and table.ndim != 1):
        raise Decline
    axis = np.lib.array_utils.normalize_axis_index(axis or 0, table.ndim)
    extent = table.shape[axis]
    is_safe = -extent <= row.limits[0] and row.limits[1] < extent
    if type(table) is Lazy or p.relation_to_writes(table) != APART or not is_safe:
        p.run()
    table, indices = p.current(table), p.current(indices)
    if not is_safe:
        _check_bounds(indices, extent)
        p.tape.did(_check_bounds, (indices, extent), is_fallible=True)
    shape = (*table.shape[:axis], *indices.shape, *table.shape[axis + 1 :])
    others = [
        (n + (indices.ndim - 1) * (n > axis), n)
        for n in range(table.ndim)
        if n != axis and table.shape[n] > 1
    ]
    ramps = [
        p.tape.made(
            _ramp(table.shape[n], table.strides[n]), _ramp, (table.shape[n], table.strides[n])
        )
        for _, n in others
    ]
    numbers = np.int64(extent), np.int64(extent - 1), np.int64(0), np.int64(table.strides[axis])
    index, length, last, zero, stride, *steps = p.nodes_of(indices, *numbers, *ramps)

    index = cast(p, index, np.dtype(np.int64))
    index = applied(
        p, "where", applied(p, "less", index, zero), applied(p, "add", index, length), index
    )
    index = applied(p, "clip", index, zero, last)  # another thread may change them after the check
    offset = along(p, applied(p, "multiply", index, stride), axis, len(shape))
    for (first, _), step in zip(others, steps, strict=True):
        offset = applied(p, "add", offset, along(p, step, first, len(shape)))
    p.saved += 2e-3 * offset.size
    found = p.lazy(
        applied(p, "look_up", p.leaf(table, Kind.ADDRESS), offset, dtype=table.dtype.name)
    )
    return found


def _ramp(count: int, step: int) -> Any:
    return np.arange(count, dtype=np.int64) * step


def _check_bounds(indices: Any, extent: int) -> None:
    if not -extent <= indices.min() <= indices.max() < extent:
        raise IndexError


def reshape(p: Pending, x: Any, *shape: Any, order: str = "C") -> Any:
    x = p.current(x)
    if order != "C" or not is_array(x) or not shape:
        raise Decline
    shape = shape[0] if len(shape) == 1 else shape
    try:
        return view(p, _reshaped, x, shape)
    except ValueError:
        if type(x) is np.memmap:
            raise
        return view(p, _reshaped, copied(p, x), shape)


def _reshaped(x: Any, shape: Any) -> Any:
    return x.reshape(shape, copy=False)


def ravel(p: Pending, x: Any, order: str = "C") -> Any:
    x = p.current(x)
    if not is_array(x) or type(x) is np.memmap:
        raise Decline
    return reshape(p, x if flags_of(x).c_contiguous else copied(p, x), -1, order=order)


def flags_of(x: Any) -> Any:
    return (shadow(x.shape, x.dtype, x.strides, x.offset) if type(x) is Lazy else x).flags


def part(p: Pending, x: Any, name: str) -> Any:
    """`.real` or `.imag`. That of a complex array that waits is a view of its memory, which it then needs."""
    x = p.current(x)
    if not is_array(x) or (name == "imag" and x.dtype.kind != "c"):
        raise Trivial
    return view(p, operator.attrgetter(name), x)
