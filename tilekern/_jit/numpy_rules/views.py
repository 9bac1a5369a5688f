"""Views. Each is a map of indices, and the call by which NumPy makes it if it outlives the block."""

import functools
import math
import operator
from collections.abc import Callable, Sequence

import numpy as np

from ..._bytecode.intrinsics import NULL
from ..._call.errors import broadcast
from ..._schedule.groups.indices import FIRST, Index, Map, Shape, along, broadcast_to, identity
from .. import policy
from ..primitives import (
    VIEW,
)
from ..tracer.arrays import Array, Selected
from ..tracer.iterators import items_of
from ..tracer.pure import slice_parts
from ..tracer.stops import Cut, Fallback, silently
from ..tracer.trace import Trace, is_numpy_integer
from ..tracer.values import Call, Value
from .building import array_of, copied, count_pass, plain_array


def _view(
    t: Trace,
    x: Array,
    shape: Sequence[int],
    index: Map,
    function: Callable[..., object],
    *args: Value,
) -> Array:
    t.pending.numpy_time += policy.VIEW_TIME
    if x.storage.kind is not np.ndarray:  # A subclass decides the types of its views.
        return made_by_numpy(t, function, x, *args)
    return x.viewed(shape, index, Call(function, (x, *args)))


def made_by_numpy(t: Trace, function: Callable[..., object], x: Array, *args: Value) -> Array:
    """Let NumPy make a view of an array that exists. The view then counts as another such array."""
    if x.is_pending:
        raise Cut("a view that needs the array's memory")
    view = t.resolve(t.compute(function, t.existing(x), *args, is_shared=lambda result: False))
    if not isinstance(view, Array):
        raise silently()
    return view


def _array(t: Trace, value: Value) -> Array:
    if (array := array_of(t, value)) is None:
        if hasattr(kind := t.type_of(value), "__array__") and kind.__module__ != "numpy":
            raise Fallback(f"a {kind.__name__} in place of an array")
        raise silently()
    return array


def integers(t: Trace, value: Value) -> Shape:
    """Return a shape or some axes, given as one integer or as a sequence of them."""
    is_sequence = issubclass(t.type_of(value), tuple | list | range)
    return tuple(map(t.integer, items_of(t, value) if is_sequence else [value]))


def axis_of(t: Trace, value: Value, ndim: int) -> int:
    return np.lib.array_utils.normalize_axis_index(operator.index(t.integer(value)), ndim)


def is_basic(t: Trace, part: Value) -> bool:
    kind = t.type_of(part)
    return kind in (int, slice, type(None), type(...)) or is_numpy_integer(kind)


def basic_index(t: Trace, parts: Sequence[Value]) -> tuple[Value, ...]:
    """Return the parts of a basic index, with Python's integers in them."""

    def plain(part: Value) -> Value:
        if t.type_of(part) is slice:
            return slice(*map(plain, slice_parts(t, part)))
        return t.resolve(part) if t.type_of(part) in (type(None), type(...)) else t.integer(part)

    return tuple(map(plain, parts))


def indexed(t: Trace, x: Array, parts: tuple[Value, ...]) -> Array:
    """Return the view for what `basic_index` gave. It is an array even if it has no axes."""
    ellipses = [n for n, each in enumerate(parts) if each is ...]
    rest = x.ndim - sum(each is not None and each is not ... for each in parts)
    if rest < 0 or len(ellipses) > 1:
        raise IndexError
    at = ellipses[0] if ellipses else len(parts)
    shape, index = list[int](), list[Index]()
    for part in (*parts[:at], *[slice(None)] * rest, *parts[at + 1 :]):
        if part is None:
            shape.append(1)
        elif isinstance(part, slice):
            start, step, count = _span(part, x.shape[len(index)])
            index.append(Index(start, ((len(shape), step),) if count > 1 else ()))
            shape.append(count)
        else:
            position, extent = t.integer(part), x.shape[len(index)]
            if not -extent <= position < extent:
                raise IndexError
            index.append(Index(position + extent if position < 0 else position))
    return _view(
        t, x, shape, tuple(index), operator.getitem, parts if ellipses or shape else (*parts, ...)
    )


def aligned_mask(t: Trace, selected: Selected) -> Array:
    """Return the mask as an array that broadcasts against the values."""
    mask, rest = selected.mask, selected.values.ndim - selected.first - selected.mask.ndim
    return indexed(t, mask, (..., *[None] * rest)) if rest else mask


def _span(part: slice, extent: int) -> tuple[int, int, int]:
    """Return a slice's start, step and length. `slice.indices` would need the integers' values."""
    step = 1 if part.step is None else part.step
    if step * step <= 1:  # Only these steps change how the elements are read.
        step = operator.index(step)
    low, high = (0, extent) if step > 0 else (-1, extent - 1)

    def clamped(bound: int | None, default: int) -> int:
        if bound is None:
            return default
        return max(bound + extent, low) if bound < 0 else min(bound, high)

    first, last = (low, high) if step > 0 else (high, low)
    start, stop = clamped(part.start, first), clamped(part.stop, last)
    return start, step, max(-((start - stop) // step), 0)


@VIEW.in_groups(np.ndarray.transpose)
def _transpose_method(t: Trace, a: Value, /, *axes: Value) -> Value:
    return transposed(t, a, axes if len(axes) > 1 else axes[0] if axes else None)


@VIEW.in_groups(np.transpose)
def transposed(t: Trace, a: Value, axes: Value = None) -> Array:
    x = _array(t, a)
    order = (
        [*range(x.ndim)][::-1]
        if t.resolve(axes) is None
        else [axis_of(t, n, x.ndim) for n in integers(t, axes)]
    )
    if sorted(order) != [*range(x.ndim)]:
        raise ValueError
    index = tuple(along(order.index(n), extent) for n, extent in enumerate(x.shape))
    return _view(t, x, [x.shape[n] for n in order], index, np.ndarray.transpose, tuple(order))


@VIEW.in_groups(np.ndarray.reshape)
def _reshape_method(
    t: Trace, a: Value, first: Value, /, *others: Value, order: Value = "C"
) -> Value:
    return reshaped(t, a, (first, *others) if others else first, order)


@VIEW.in_groups(np.reshape)
def reshaped(t: Trace, a: Value, /, shape: Value, order: Value = "C") -> Array:
    x, wanted = _array(t, a), integers(t, shape)
    if t.constant(order) != "C":
        raise Fallback(f"order={t.constant(order)!r}")
    known = math.prod(each for each in wanted if each >= 0)
    if not (x.size and known) or sum(each < 0 for each in wanted) > 1:
        raise silently()
    wanted = tuple(each if each >= 0 else x.size // known for each in wanted)
    if math.prod(wanted) != x.size:
        raise ValueError
    if (found := _regrouped(x, wanted)) is None:
        count_pass(t, x.size, x.dtype.itemsize)
        return reshaped(t, copied(t, plain_array(t, x)), wanted)
    view = _view(t, x, wanted, found[0], np.ndarray.reshape, wanted)
    view.wraps |= found[1] and view.storage is x.storage
    return view


def _regrouped(x: Array, shape: Shape) -> tuple[Map, bool] | None:
    """Map a new shape's index to the array's, if that needs no copy. Also say whether it merges axes.

    The two shapes are cut into runs of axes with equal sizes. A run's whole index goes to its last old axis.
    """
    old, new = ([n for n, extent in enumerate(each) if extent > 1] for each in (x.shape, shape))
    index, merges = [FIRST] * x.ndim, False
    while old:
        inner = outer = old.pop()
        size, covered, steps = x.shape[inner], 1, []
        while covered != size:
            if covered < size:
                steps.append((new[-1], covered))
                covered *= shape[new.pop()]
            elif x.strides[old[-1]] == x.strides[outer] * x.shape[outer]:
                outer, merges = old.pop(), True
                size *= x.shape[outer]
            else:
                return None
        index[inner] = Index(0, tuple(steps[::-1]))
    return tuple(index), merges


@VIEW.in_groups(np.ravel, np.ndarray.ravel)
def _ravel(t: Trace, a: Value, order: Value = "C") -> Value:
    x = _array(t, a)
    return reshaped(t, x if x.is_contiguous() else copied(t, plain_array(t, x)), -1, order)


@VIEW.in_groups(np.squeeze, np.ndarray.squeeze)
def _squeeze(t: Trace, a: Value, axis: Value = None) -> Value:
    x = _array(t, a)
    if t.resolve(axis) is None:
        axes = [n for n, extent in enumerate(x.shape) if extent == 1]
    elif t.type_of(axis) is not list:
        axes = [axis_of(t, each, x.ndim) for each in integers(t, axis)]
    else:
        raise silently()
    if len({*axes}) < len(axes) or any(x.shape[n] != 1 for n in axes):
        raise ValueError
    return (
        indexed(t, x, tuple(0 if n in axes else slice(None) for n in range(x.ndim))) if axes else x
    )


def _broadcast(function: Callable[..., object], t: Trace, array: Value, shape: Value) -> Array:
    x, wanted = _array(t, array), integers(t, shape)
    if x.storage.kind is not np.ndarray:
        raise Fallback("a memory map")
    if any(each < 0 for each in wanted) or broadcast("jit", [x.shape, wanted]) != wanted:
        raise ValueError
    view = _view(t, x, wanted, broadcast_to(x.shape, identity(wanted)), function, wanted)
    view.is_writable = False
    return view


def broadcast_beside(array: np.ndarray, shape: Shape) -> object:
    """Return the view that `np.broadcast_arrays` makes, which unlike `broadcast_to`'s is writable."""
    return np.broadcast_arrays(array, np.broadcast_to(0, shape))[0]


for _function in np.broadcast_to, broadcast_beside:
    VIEW.in_groups(_function)(functools.partial(_broadcast, _function))


@VIEW.in_groups(np.diagonal, np.ndarray.diagonal)
def _diagonal(t: Trace, a: Value, offset: Value = 0, axis1: Value = 0, axis2: Value = 1) -> Value:
    x, shift = _array(t, a), t.integer(offset)
    rows, columns = axis_of(t, axis1, x.ndim), axis_of(t, axis2, x.ndim)
    if rows == columns:
        raise ValueError
    starts = {rows: max(-shift, 0), columns: max(shift, 0)}
    count = max(min(x.shape[n] - start for n, start in starts.items()), 0)
    others = [n for n in range(x.ndim) if n not in starts]
    index = tuple(
        along(len(others), count)._replace(start=starts[n])
        if n in starts
        else along(others.index(n), extent)
        for n, extent in enumerate(x.shape)
    )
    view = _view(
        t,
        x,
        [*(x.shape[n] for n in others), count],
        index,
        np.ndarray.diagonal,
        shift,
        rows,
        columns,
    )
    view.is_writable = False
    return view


@VIEW.in_groups(np.ndarray.view)
def _reinterpreted(t: Trace, a: Value, dtype: Value = NULL) -> Value:
    x = _array(t, a)
    if dtype is NULL:
        return indexed(t, x, (...,))
    wanted = t.constant(dtype)
    if isinstance(wanted, type) and issubclass(wanted, np.ndarray):
        raise Fallback(f"a view as the class {wanted.__name__}")
    return made_by_numpy(t, np.ndarray.view, x, wanted)
