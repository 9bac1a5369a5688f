"""Reads and writes through an index: of views, single elements, masks and look-ups."""

import functools
import operator
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ..._analysis.counting import extremes
from ..._call import recording
from ..._call.errors import broadcast
from ..._ir.dtypes.table import INTEGERS, row_for
from ..._kernels.analysis.counting import EXTREMES
from ..._kernels.analysis.selecting import GATHER_ROWS
from ..._runtime.platform import data_address
from ..._runtime.tasks import is_built
from ..._schedule.groups.nodes import Node
from .. import policy
from ..launch import alone
from ..primitives import (
    GATHER,
    SCATTER,
)
from ..tracer.aliasing import AnyArray
from ..tracer.arrays import Array, Selected, by_stride, order_like
from ..tracer.effects import models
from ..tracer.iterators import Indexing
from ..tracer.stops import Fallback, runs_alone, silently
from ..tracer.symbols import is_integer
from ..tracer.trace import Trace
from ..tracer.values import Call, Value
from . import writing
from .building import (
    applied,
    array_of,
    cast,
    computable,
    count_pass,
    literal,
    node_of,
    placed,
    plain_array,
)
from .masking import has_mask, selected, write_masked
from .views import axis_of, basic_index, indexed, is_basic

_INT64 = np.dtype(np.int64)
_LEAST_SHARED = 1 << 16  # Indices, for a kernel to check them on all threads.


def _parts_of(t: Trace, index: Value) -> list[Value]:
    """Return the parts of an index, with each list among them as an array."""
    parts = t.tuple_items(index) if t.type_of(index) is tuple else (index,)
    return [
        t.resolve(t.call(np.asarray, each) if t.type_of(each) is list else each) for each in parts
    ]


def _is_element(x: Array, parts: Sequence[Value]) -> bool:
    return len(parts) == x.ndim and all(map(is_integer, parts))


@GATHER.in_groups(operator.getitem)
def _read(t: Trace, container: Value, index: Value) -> Value:
    x = t.resolve(container)
    if not isinstance(x, Array):
        return NotImplemented
    parts = _parts_of(t, index)
    if x.is_scalar:
        return x if not parts else _read(t, t.call(np.asarray, x), tuple(parts))
    if not all(is_basic(t, each) for each in parts):
        arrays = [each for each in (x, *parts) if not is_basic(t, each)]
        if all(isinstance(each, Array) and t.is_evaluated_at_once(each) for each in arrays):
            return t.at_once(operator.getitem, x, tuple(parts))
        return selected(t, x, parts) if has_mask(parts) else _looked_up(t, x, parts)
    view = indexed(t, x, plain := basic_index(t, parts))
    if not _is_element(x, plain):
        return view
    if view.is_pending and not view.storage.maker:
        return t.pending.array(computable(t, t.pending.read(view)), is_scalar=True)
    t.pending.require_unwritten(view)
    return t.compute(operator.getitem, t.existing(x), plain)


@SCATTER.in_groups(operator.setitem)
def _set_item(t: Trace, container: Value, index: Value, value: Value) -> Value:
    if (x := array_of(t, container)) is None:
        if issubclass(t.type_of(container), np.ndarray):
            raise Fallback("an array of a subclass, or of a dtype that tilekern lacks")
        return NotImplemented
    parts = _parts_of(t, index)
    (write_masked if has_mask(parts) else _write)(t, x, parts, t.resolve(value))
    return None


def _write(t: Trace, x: Array, parts: list[Value], value: Value) -> None:
    if not all(is_basic(t, each) for each in parts) or isinstance(value, Selected):
        raise silently()  # NumPy is as quick at this as a kernel that keeps its order.
    view = indexed(t, x, plain := basic_index(t, parts))
    if _is_element(x, plain):
        writing.assign_element(t, x, plain, view, value)
    elif t.type_of(value) in (list, tuple):
        if (array := plain_array(t, t.call(np.asarray, value, view.dtype))).ndim > view.ndim:
            raise silently()
        writing.assign(t, view, array)
    elif isinstance(value, Array) and writing.is_same_view(value, view):
        writing.require_writable(t, view)  # This is the second half of `x[1:] += y`.
    else:
        writing.require_read_first(t, view, value)
        writing.assign(t, view, value)


@SCATTER.in_groups(np.ndarray.fill)
def _fill(t: Trace, a: Value, value: Value, /) -> Value:
    x, value = array_of(t, a), t.resolve(value)
    if x is None or isinstance(value, Array):
        return NotImplemented
    writing.assign(t, x, writing.converted(t, value, x.dtype, 0))
    return None


@models(len)
def _len(t: Trace, container: Value) -> Value:
    x = array_of(t, container)
    return x.shape[0] if x and x.shape else NotImplemented


@models(iter)
def _iter(t: Trace, source: Value) -> Value:
    if (x := array_of(t, source)) is None or not x.shape:
        return NotImplemented
    most = policy.MOST_ITEMS if x.ndim > 1 else policy.MOST_INDICES
    return Indexing.over(t, x, np.empty(0), x.shape[0], most)


def _looked_up(t: Trace, table: Array, parts: list[Value]) -> Array:
    """Index by arrays of integers, with basic parts between them."""
    places = [
        n for n, each in enumerate(parts) if t.type_of(each) not in (slice, type(None), type(...))
    ]
    plain: list[Value] = []
    indices: dict[int, Array] = {}
    for n, part in enumerate(parts):
        if part is ...:
            plain += [slice(None)] * (table.ndim - sum(each is not None for each in parts) + 1)
        elif is_basic(t, part):
            plain += basic_index(t, [part])
        else:
            indices[sum(not is_integer(each) for each in plain)] = _indices(t, part)
            plain.append(slice(None))
        if n == places[0]:
            first = sum(not is_integer(each) for each in plain[:-1])
    if sum(each is ... for each in parts) > 1:
        raise IndexError
    (axis, only), *others = indices.items()
    if (
        parts[0] is only
        and len(parts) <= table.ndim
        and _are_whole(parts[1:])
        and (rows := _rows(t, table, only))
    ):
        return rows
    if (
        not others
        and len(places) == 1
        and axis > 0
        and only.ndim == 1
        and 0 < only.size <= policy.MOST_INDICES
    ):
        return _by_columns(t, indexed(t, table, tuple(plain)), axis, only)
    # The indices' axes take the place of the first index, unless a slice stands between two of them.
    are_adjacent = places[-1] - places[0] == len(places) - 1
    view, first = indexed(t, table, tuple(plain)), first if are_adjacent else 0
    return t.pending.array(gathered(t, view, indices, first), _order(view, indices, first))


def _are_whole(parts: list[Value]) -> bool:
    return all(part is ... or (type(part) is slice and part == slice(None)) for part in parts)


def _rows(t: Trace, table: Array, indices: Array) -> Array | None:
    """Copy long contiguous rows whole. Return None for any others, which a group looks up by elements."""
    if table.ndim < 2 or not table.size or table.kind is not np.ndarray or not table.dtype.isnative:
        return None
    row = indexed(t, table, (0,))
    width = row.size * row.dtype.itemsize
    if width < policy.LEAST_ROW_BYTES or not (row.is_contiguous() and indices.is_contiguous()):
        return None
    if recording.is_on():  # With more indices a kernel copies them.
        t.compute(functools.partial(is_built, GATHER_ROWS))
    if indices.size > policy.MOST_INDICES or indices.size * width > policy.MOST_GATHERED_AT_ONCE:
        count_pass(t, indices.size * row.size // 2, row.dtype.itemsize)
        raise runs_alone("gather", alone.gather)
    return array_of(t, t.at_once(operator.getitem, table, indices))


def _order(table: Array, indices: Mapping[int, Array], first: int) -> list[int]:
    """NumPy puts the axes of the indices outermost in memory, wherever they are in the shape."""
    chosen = broadcast("jit", [each.shape for each in indices.values()])
    others = [n for n in range(table.ndim) if n not in indices]
    inner = (others.index(axis) for axis in by_stride(table) if axis in others)
    is_whole = all(table.shape[n] == 1 for n in others)
    outer = order_like(chosen, [*indices.values()] if is_whole else [])
    return [first + n for n in outer] + [n + len(chosen) * (n >= first) for n in inner]


def _by_columns(t: Trace, table: Array, axis: int, indices: Array) -> Array:
    """Look a few indices up by joining views, which is quicker and fuses with what the table comes from."""
    positions = t.tuple_items(t.call(tuple, t.at_once(np.ndarray.tolist, indices)))
    columns = [
        indexed(t, table, (*[slice(None)] * axis, t.integer(each), None)) for each in positions
    ]
    joined = plain_array(t, t.call(np.concatenate, tuple(columns), axis))
    return t.pending.array(t.pending.read(joined), _order(table, {axis: indices}, axis))


def _indices(t: Trace, value: Value) -> Array:
    array = array_of(t, value)
    row = array and row_for("jit", array.dtype)
    if (
        not (array and array.shape and row and row in INTEGERS)
        or row.is_narrow
        or row.name == "uint64"
    ):
        raise Fallback("indexing by what is no array of integers")
    return array


@GATHER.in_groups(np.take, np.ndarray.take)
def _take(
    t: Trace, a: Value, indices: Value, axis: Value = None, *, mode: Value = "raise"
) -> Value:
    table, chosen = plain_array(t, a), _indices(t, _parts_of(t, (indices,))[0])
    if t.resolve(axis) is None:
        table, axis = plain_array(t, t.call(np.ravel, table)), 0
    axis, mode = axis_of(t, axis, table.ndim), t.constant(mode)
    if (
        mode == "raise"
        and axis == 0
        and table.ndim > 1
        and table.is_contiguous()
        and chosen.is_contiguous()
    ):
        return Call(operator.getitem, (table, chosen))
    if mode not in ("raise", "clip"):
        raise Fallback(f"mode={mode!r}")
    return t.pending.array(gathered(t, table, {axis: chosen}, axis, clips=mode == "clip"))


def gathered(
    t: Trace, table: Array, indices: Mapping[int, Array], first: int, *, clips: bool = False
) -> Node:
    """Look up some axes of a table. In the result, the axes of the indices start at `first`."""
    plain_array(t, table)
    if row_for("jit", table.dtype).parts > 1:
        raise Fallback("a look-up of complex numbers")
    try:
        chosen = broadcast("jit", [each.shape for each in indices.values()])
    except ValueError:
        raise IndexError from None
    if not all(each.size for each in indices.values()):
        raise silently()
    t.pending.require_unwritten(table)
    others = [n for n in range(table.ndim) if n not in indices]
    rank, terms = len(others) + len(chosen), []
    for axis, array in indices.items():
        index = _clipped(t, array, table.shape[axis], clips)
        offset = applied(t, "multiply", index, _int64(t, table.strides[axis]))
        terms.append(placed(t, offset, first + len(chosen) - array.ndim, rank))
    for n, axis in enumerate(others):
        ramp = t.compute(_stepped_offsets, table.shape[axis], table.strides[axis])
        terms.append(placed(t, node_of(t, ramp), n + len(chosen) * (n >= first), rank))
    offsets = functools.reduce(functools.partial(applied, t, "add"), terms)
    count_pass(t, offsets.size, 8, 30)
    return applied(t, "look_up", address_of(t, table), offsets, dtype=table.dtype.name)


def _clipped(t: Trace, indices: Array, extent: int, clips: bool) -> Node:
    low, high = row_for("jit", indices.dtype).limits
    if not (clips or (-extent <= low and high < extent)):
        t.pending.require_unwritten(indices)
        if not t.resolve(t.compute(_are_within, t.existing(indices), extent)):
            raise IndexError
    index, zero = cast(t, node_of(t, indices), _INT64), literal(t, 0)
    if not clips:
        wrapped = applied(t, "add", index, _int64(t, extent))
        index = applied(t, "where", applied(t, "less", index, zero), wrapped, index)
    # Another thread may change the indices after their check.
    return applied(t, "clip", index, zero, _int64(t, extent - 1))


def _int64(t: Trace, number: int) -> Node:
    return t.pending.scalar(t.compute(np.int64, number), _INT64)


def address_of(t: Trace, table: Array) -> Node:
    return t.pending.scalar(t.compute_if_used(_address, t.existing(table)), _INT64, table)


def _address(array: AnyArray) -> np.int64:
    return np.int64(data_address(array))


def _stepped_offsets(length: int, step: int) -> AnyArray:
    return np.arange(length, dtype=np.int64) * step


def _are_within(indices: NDArray[np.integer], extent: int) -> bool:
    if (
        indices.size >= _LEAST_SHARED
        and indices.dtype == _INT64
        and indices.flags.c_contiguous
        and is_built(EXTREMES)
    ):
        least, most = extremes(indices)
        return -extent <= least and most < extent
    return -extent <= int(indices.min()) and int(indices.max()) < extent
