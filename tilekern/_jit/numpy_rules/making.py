"""New arrays: filled, copied, converted, or joined from others."""

import dataclasses
import functools
import math
from collections.abc import Callable

import numpy as np

from ..._schedule.groups.indices import Shape
from ..._schedule.groups.nodes import DType
from ..primitives import (
    ALLOCATE,
    JOIN,
)
from ..tracer.arrays import Array, Selected, by_stride
from ..tracer.effects import Effect, declare
from ..tracer.iterators import items_of
from ..tracer.pending import native
from ..tracer.stops import Fallback, silently
from ..tracer.trace import Trace
from ..tracer.values import Call, Value
from .building import (
    array_of,
    cast,
    computable,
    copied,
    count_pass,
    literal,
    node_of,
    plain_array,
    spread,
)
from .views import axis_of, integers, made_by_numpy

_MOST_PARTS, _MOST_DEPTH = 32, 4
_FILLINGS: dict[Callable[..., object], int] = {np.zeros: 0, np.ones: 1, np.empty: 0}

# Given only numbers, these make their arrays before the block's groups run.
declare(Effect.PURE, np.array, np.asarray, np.asanyarray, np.full, *_FILLINGS)
declare(Effect.PURE, np.arange, np.linspace, np.eye, np.identity, np.tri, np.indices)
declare(
    Effect.PURE,
    np.logspace,
    np.geomspace,
    np.bartlett,
    np.blackman,
    np.hamming,
    np.hanning,
    np.kaiser,
)


def _dtype(t: Trace, value: Value) -> DType:
    dtype = np.dtype(t.constant(value))  # type: ignore[call-overload]
    if dtype != native(dtype) or dtype.metadata:
        raise Fallback(f"the dtype {dtype}, which is swapped or has metadata")
    return dtype  # type: ignore[no-any-return]


def _order(t: Trace, order: Value, ndim: int, like: Array | None = None) -> list[int]:
    """List the axes from the outermost in."""
    order = t.constant(order)
    if order == "K" and like:
        if not (like.is_contiguous() or like.is_contiguous("F")):
            return by_stride(like)
        order = "C" if like.is_contiguous() else "F"
    if order not in ("C", "F"):
        raise Fallback(f"order={order!r}")
    return [*range(ndim)][:: 1 if order == "C" else -1]


def _filled(
    make: Callable[..., object], t: Trace, shape: Value, dtype: Value = None, order: Value = "C"
) -> Value:
    extents = integers(t, shape)
    if not extents or any(each <= 0 for each in extents) or math.prod(extents) == 1:
        return NotImplemented
    return _uniform(t, make, extents, _dtype(t, dtype), _order(t, order, len(extents)))


def _uniform(
    t: Trace, make: Callable[..., object], shape: Shape, dtype: DType, order: list[int]
) -> Array:
    if make is np.zeros and np.zeros((), dtype) != 0:
        raise Fallback(f"the dtype {dtype}, which has no zero")  # NumPy clears the bytes.
    array = t.pending.array(spread(t, cast(t, literal(t, _FILLINGS[make]), dtype), shape), order)
    if array.is_contiguous():
        array.storage.maker = Call(make, (shape, dtype))
    count_pass(t, array.size // 4, dtype.itemsize)
    return array


def _filled_like(
    make: Callable[..., object], t: Trace, a: Value, dtype: Value = None, order: Value = "K"
) -> Value:
    if not isinstance(t.resolve(a), Array):
        return NotImplemented
    x = plain_array(t, a)
    own = x.dtype if t.resolve(dtype) is None else _dtype(t, dtype)
    return (
        _uniform(t, make, x.shape, own, _order(t, order, x.ndim, x))
        if x.shape
        else Call(make, ((), own))
    )


for _make in _FILLINGS:
    _like = getattr(np, f"{_make.__name__}_like")
    ALLOCATE.in_groups(_make)(functools.partial(_filled, _make))
    ALLOCATE.in_groups(_like)(functools.partial(_filled_like, _make))
    declare(Effect.PURE, _like)


def _full(t: Trace, shape: Shape, fill: Value, dtype: Value, order: list[int]) -> Array:
    fill, own = t.resolve(fill), None if t.resolve(dtype) is None else _dtype(t, dtype)
    t.require_quiet_floats()
    if isinstance(fill, Array):
        own = fill.dtype if own is None else own
    elif t.type_of(fill) is float and (own is None or own.type in (np.float64, np.float32)):
        own = np.dtype(float) if own is None else own
    else:
        fill = plain_array(t, t.call(np.full, (), fill, own))
        own = fill.dtype
    count_pass(t, math.prod(shape), own.itemsize)
    node = spread(t, cast(t, node_of(t, fill), _dtype(t, own)), shape)
    return t.pending.array(computable(t, node), order)


@ALLOCATE.in_groups(np.full)
def _full_of_shape(
    t: Trace, shape: Value, fill_value: Value, dtype: Value = None, order: Value = "C"
) -> Value:
    extents = integers(t, shape)
    if any(each <= 0 for each in extents) or not (
        extents or isinstance(t.resolve(fill_value), Array)
    ):
        return NotImplemented
    return _full(t, extents, fill_value, dtype, _order(t, order, len(extents)))


@ALLOCATE.in_groups(np.full_like)
def _full_like(
    t: Trace, a: Value, fill_value: Value, dtype: Value = None, order: Value = "K"
) -> Value:
    x = plain_array(t, a)
    return _full(
        t,
        x.shape,
        fill_value,
        x.dtype if t.resolve(dtype) is None else dtype,
        _order(t, order, x.ndim, x),
    )


@ALLOCATE.in_groups(np.ndarray.astype, np.generic.astype)
def astype(t: Trace, a: Value, dtype: Value, order: Value = "K", *, copy: Value = True) -> Value:
    x = t.resolve(a)
    if isinstance(x, Selected) and t.resolve(copy) is True:
        return dataclasses.replace(x, values=plain_array(t, astype(t, x.values, dtype)))
    if not isinstance(x, Array):
        return NotImplemented
    wanted, order = _dtype(t, dtype), t.constant(order)
    may_stay = (
        not (t.constant(copy) or x.is_scalar) and wanted == x.dtype and wanted.type is x.dtype.type
    )
    if may_stay and (order == "K" or (order in ("C", "F") and x.is_contiguous(str(order)))):
        return x
    t.require_quiet_floats()
    if t.is_evaluated_at_once(x):
        return t.at_once(np.ndarray.astype, x, wanted, order)
    count_pass(t, x.size, min(wanted.itemsize, x.dtype.itemsize))
    result = copied(t, plain_array(t, x), wanted, _order(t, order, x.ndim, x))
    return Array.of(result.storage, is_scalar=x.is_scalar)


@ALLOCATE.in_groups(np.astype)
def _astype_function(t: Trace, x: Value, dtype: Value, /, *, copy: Value = True) -> Value:
    return astype(t, x, dtype, copy=copy)


@ALLOCATE.in_groups(np.ndarray.copy)
def _copy(t: Trace, a: Value, order: Value = "C") -> Value:
    x = t.resolve(a)
    if isinstance(x, Selected):
        return dataclasses.replace(x)
    return astype(t, x, x.dtype, order) if isinstance(x, Array) else NotImplemented


@ALLOCATE.in_groups(np.array)
def _array(
    t: Trace,
    source: Value,
    /,
    dtype: Value = None,
    *,
    copy: Value = True,
    order: Value = None,
    subok: Value = False,
) -> Value:
    if t.constant(subok) and t.type_of(source) is np.memmap:
        return NotImplemented
    x, dtype, copy = t.resolve(source), t.resolve(dtype), t.constant(copy)
    copy = {np._CopyMode.IF_NEEDED: None, np._CopyMode.ALWAYS: True}.get(copy, copy)  # type: ignore[call-overload]
    if copy is not None and copy is not True:
        raise silently()
    if isinstance(x, Selected) and dtype is None and not copy:
        return x
    if not isinstance(x, Array):
        return (
            _from_nested(t, x, dtype)
            if t.constant(order) is None and _holds_arrays(t, x)
            else NotImplemented
        )
    if x.is_scalar:
        if dtype is not None and not np.can_cast(x.dtype, _dtype(t, dtype), "same_kind"):
            raise silently()  # A number that does not fit is an error, unlike an array's element.
        x, copy = copied(t, x), None
    elif x.storage.kind is not np.ndarray:
        x = made_by_numpy(t, np.asarray, x)
    if dtype is None and not copy and t.constant(order) in (None, "K"):
        return x
    return astype(
        t, x, x.dtype if dtype is None else dtype, t.constant(order) or "K", copy=bool(copy)
    )


@ALLOCATE.in_groups(np.asarray)
def _asarray(
    t: Trace,
    a: Value,
    dtype: Value = None,
    order: Value = None,
    *,
    copy: Value = None,
    device: Value = None,
) -> Value:
    return (
        _array(t, a, dtype, copy=copy, order=order) if t.resolve(device) is None else NotImplemented
    )


@ALLOCATE.in_groups(np.asanyarray)
def _asanyarray(t: Trace, a: Value, *args: Value, **named: Value) -> Value:
    return NotImplemented if t.type_of(a) is np.memmap else _asarray(t, a, *args, **named)


def _holds_arrays(t: Trace, value: Value, depth: int = _MOST_DEPTH) -> bool:
    if t.type_of(value) not in (list, tuple) or not depth:
        return isinstance(t.resolve(value), Array)
    return t.integer(t.call(len, value)) <= _MOST_PARTS and any(
        _holds_arrays(t, v, depth - 1) for v in items_of(t, value)
    )


def _from_nested(t: Trace, items: Value, dtype: Value) -> Value:
    """Each item is converted on its own, and not through the items' common dtype."""
    rows = [plain_array(t, t.call(np.asarray, each, dtype)) for each in items_of(t, items)]
    if dtype is None and len({each.dtype for each in rows}) > 2:
        # NumPy promotes them pair by pair here, which can give another dtype.
        raise Fallback("items of more than two dtypes")
    whole = _concatenate(
        t, tuple(t.call(np.ndarray.reshape, each, (1, *each.shape)) for each in rows)
    )
    return t.call(np.asarray, whole, order="C")


@JOIN.in_groups(np.concatenate)
def _concatenate(t: Trace, arrays: Value, /, axis: Value = 0) -> Value:
    if t.type_of(arrays) not in (list, tuple):
        raise Fallback(f"a {t.type_of(arrays).__name__} in place of a list of arrays")
    items = [
        t.call(np.asarray, v) if t.type_of(v) in (list, tuple) else v for v in items_of(t, arrays)
    ]
    parts = [part for each in items if (part := array_of(t, each))]
    if t.resolve(axis) is None:
        raise Fallback("axis=None")
    if not 0 < len(parts) == len(items) <= _MOST_PARTS:
        raise Fallback(f"parts that are not all arrays, or more than {_MOST_PARTS} of them")
    first, axis = parts[0].shape, axis_of(t, axis, parts[0].ndim)
    if any(
        each.ndim != len(first) or each.shape != _with(first, axis, each.shape[axis])
        for each in parts
    ):
        raise ValueError
    shape = _with(first, axis, sum(each.shape[axis] for each in parts))
    dtype = _dtype(t, np.result_type(*(each.dtype for each in parts)))
    if not math.prod(shape):
        raise silently()
    order = _joined_order(shape, parts)
    parts, pieces, at = [each for each in parts if each.size], [], 0
    for each in parts:
        pieces.append((_with((0,) * len(shape), axis, at), cast(t, node_of(t, each), dtype)))
        at += each.shape[axis]
    count_pass(t, math.prod(shape), dtype.itemsize, reduces=True)
    return t.pending.array(t.pending.pieced(shape, pieces), order)


def _joined_order(shape: Shape, parts: list[Array]) -> list[int]:
    """An axis moves outside another if every part that is long on both has it outside."""
    order: list[int] = []
    for axis in range(len(shape)):
        place = len(order)
        for outer, other in reversed([*enumerate(order)]):
            voters = [each for each in parts if each.shape[axis] != 1 != each.shape[other]]
            votes = [abs(x.strides[axis]) > abs(x.strides[other]) for x in voters if x.size]
            if not all(votes):
                break
            if len(votes) < len(voters):  # The tracer does not know an empty view's strides.
                raise silently()
            place = outer if votes else place
        order.insert(place, axis)
    return order


def _with(shape: Shape, axis: int, extent: int) -> Shape:
    return *shape[:axis], extent, *shape[axis + 1 :]
