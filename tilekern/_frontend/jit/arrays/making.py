"""New arrays: filled, copied, converted, or assembled from others."""

import functools
import itertools
import math
import operator
from typing import Any

import numpy as np

from ...._ir.building import HELD_AS
from ...._ir.catalog import FUNCTIONS
from ..groups.nodes import Shape
from ..tape import ARRAYS
from . import computing, indexing, writing
from .building import cast, copied, pieced, spread
from .indexing import flags_of, is_array
from .pending import Pending, native
from .stand_ins import Decline, Lazy, Trivial, order_like

_MOST_PARTS = 32
_FILLINGS = {np.zeros: 0, np.ones: 1, np.empty: 0}


def plain(p: Pending, x: Any) -> Any:
    """An array of which NumPy's copies are plain arrays."""
    x = p.current(x)
    if not is_array(x) or type(x) is np.memmap or x.dtype != native(x.dtype):
        raise (
            Trivial
            if type(x) in (*HELD_AS, list, tuple, range) or isinstance(x, np.generic)
            else Decline
        )
    if not x.size or (p.is_small(x.size) and type(x) is not Lazy):
        raise Trivial
    return x


def _as_dtype(dtype: Any) -> Any:
    dtype = np.dtype(dtype)
    if dtype != native(dtype):
        raise Decline
    return dtype


def _order(order: Any, x: Any) -> list[int]:
    if order == "K":
        flags = flags_of(x)
        if not (flags.c_contiguous or flags.f_contiguous):
            return sorted(range(x.ndim), key=lambda axis: -abs(x.strides[axis]))
        order = "C" if flags.c_contiguous else "F"
    if order not in ("C", "F"):
        raise Decline
    return [*range(x.ndim)][:: 1 if order == "C" else -1]


def full(p: Pending, shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> Lazy:
    shape = tuple(map(operator.index, shape if type(shape) in (tuple, list) else [shape]))
    size, value = math.prod(shape), p.current(fill_value)
    if min(shape, default=0) <= 0 or p.is_small(size):
        raise Trivial
    if type(value) is not Lazy and type(value) not in ARRAYS:
        is_same = type(value) is float and dtype in (None, float, np.float64, np.float32)
        dtype, value = (
            np.full(1, value, dtype).dtype,
            value if is_same else np.full(1, value, dtype)[0],
        )
    if type(order) is str:
        order = _order(order if order != "K" else None, np.empty((0,) * len(shape)))
    (node,) = p.nodes_of(value)
    return p.lazy(
        spread(p, cast(p, node, _as_dtype(value.dtype if dtype is None else dtype)), shape), order
    )


def filled(make: Any, p: Pending, shape: Any, dtype: Any = None, order: Any = "C") -> Lazy:
    """For `zeros`, `ones` and `empty`."""
    result = full(p, shape, _FILLINGS[make], _as_dtype(dtype), order)
    if flags_of(result).c_contiguous:
        result.buffer.filling = result.buffer.node, make, (result.shape, result.dtype)
    return result


def like(make: Any, p: Pending, a: Any, dtype: Any = None, order: Any = "K") -> Lazy:
    a = plain(p, a)
    return filled(make, p, a.shape, a.dtype if dtype is None else dtype, _order(order, a))


def full_like(p: Pending, a: Any, fill_value: Any, dtype: Any = None, order: Any = "K") -> Lazy:
    a = plain(p, a)
    return full(p, a.shape, fill_value, a.dtype if dtype is None else dtype, _order(order, a))


def astype(p: Pending, x: Any, dtype: Any, order: Any = "K", *, copy: Any = True) -> Any:
    x, dtype = p.current(x), _as_dtype(dtype)
    if type(x) is Lazy and x.is_scalar:
        return p.lazy(copied(p, x, dtype).buffer.node, is_scalar=True)
    if order not in ("K", "C", "F"):
        raise Decline
    if is_array(x) and not copy and dtype == x.dtype and (order == "K" or flags_of(x)[order]):
        return x
    x = plain(p, x)
    p.saved += 1e-4 * x.size * (1 + 10 * (min(dtype.itemsize, x.dtype.itemsize) < 4))
    return copied(p, x, dtype, _order(order, x))


def copy(p: Pending, a: Any, order: Any = "K") -> Any:
    return astype(p, plain(p, a), a.dtype, order)


def asarray(p: Pending, a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Any:
    a = p.current(a)
    if type(a) is np.memmap and dtype is None and order is None and not copy:
        return indexing.view(p, np.asarray, a)
    if not is_array(a) or type(a) is np.memmap or copy is False:
        raise Trivial
    return astype(p, a, a.dtype if dtype is None else dtype, order or "K", copy=bool(copy))


def array(
    p: Pending, object: Any, dtype: Any = None, *, copy: Any = True, order: Any = None
) -> Any:
    is_nested = type(object) in (list, tuple) and object and all(map(is_array, object))
    if is_nested and order is None and copy is not False:
        if dtype is not None:  # each is converted on its own, not through their common dtype
            object = [astype(p, each, dtype, copy=False) for each in object]
        whole = stack(p, object)
        return astype(p, whole, whole.dtype, "C", copy=False)
    return asarray(p, object, dtype, order, copy=copy)


def ascontiguousarray(p: Pending, a: Any, dtype: Any = None) -> Any:
    if not getattr(a, "ndim", 0):
        raise Trivial
    return asarray(p, a, dtype, "C")


def concatenate(p: Pending, arrays: Any, axis: Any = 0) -> Lazy:
    if (
        type(arrays) not in (list, tuple)
        or type(axis) is bool
        or not 0 < len(arrays) <= _MOST_PARTS
        or not all(map(is_array, arrays))
    ):
        raise Decline
    first, axis = arrays[0].shape, np.lib.array_utils.normalize_axis_index(axis, arrays[0].ndim)
    if any(each.shape != _with(first, axis, each.shape[axis]) for each in arrays):
        raise ValueError
    shape, dtype = (
        _with(first, axis, sum(each.shape[axis] for each in arrays)),
        np.result_type(*(each.dtype for each in arrays)),
    )
    if not math.prod(shape) or p.is_small(math.prod(shape)):
        raise Trivial
    order = order_like(shape, *[(each.shape, each.strides) for each in arrays if each.size])
    pieces, at = [], 0
    for node in p.nodes_of(*(each for each in arrays if each.size)):
        pieces.append((_with((0,) * len(shape), axis, at), cast(p, node, _as_dtype(dtype))))
        at += node.shape[axis]
    p.saved += 1 + 5e-5 * math.prod(shape) * dtype.itemsize
    return p.lazy(pieced(p, shape, pieces), order)


def _with(shape: Shape, axis: int, value: Any) -> Shape:
    return (*shape[:axis], value, *shape[axis + 1 :])


def stack(p: Pending, arrays: Any, axis: Any = 0) -> Lazy:
    if (
        type(arrays) not in (list, tuple)
        or len({getattr(each, "shape", None) for each in arrays}) != 1
    ):
        raise Decline
    return concatenate(p, [indexing.view(p, np.expand_dims, each, axis) for each in arrays], axis)


def hstack(p: Pending, tup: Any) -> Lazy:
    return concatenate(
        p,
        tup,
        int(type(tup) in (list, tuple) and any(getattr(each, "ndim", 0) > 1 for each in tup)),
    )


def vstack(p: Pending, tup: Any) -> Lazy:
    are_rows = type(tup) in (list, tuple) and all(getattr(each, "ndim", 0) == 1 for each in tup)
    return stack(p, tup) if are_rows else concatenate(p, tup)


def _sliced(p: Pending, x: Any, axis: int, *bounds: Any) -> Any:
    return indexing.view(p, operator.getitem, x, (*[slice(None)] * axis, slice(*bounds)))


def split(p: Pending, ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Any]:
    """Into views."""
    if not is_array(ary) or type(indices_or_sections) not in (int, list, tuple):
        raise Decline
    axis = np.lib.array_utils.normalize_axis_index(axis, ary.ndim)
    if type(indices_or_sections) is int:
        if indices_or_sections < 1 or ary.shape[axis] % indices_or_sections:
            raise Decline
        step = ary.shape[axis] // indices_or_sections
        cuts = [n * step for n in range(1, indices_or_sections)]
    else:
        cuts = [*indices_or_sections]
    if len(cuts) > _MOST_PARTS or not {*map(type, cuts)} <= {int}:
        raise Decline
    return [_sliced(p, ary, axis, *pair) for pair in itertools.pairwise([0, *cuts, None])]


def roll(p: Pending, a: Any, shift: Any, axis: Any = None) -> Any:
    a = plain(p, a)
    if axis is None and a.ndim > 1:
        return indexing.reshape(p, roll(p, indexing.ravel(p, a), shift, 0), a.shape)
    result = a
    for steps, each in np.broadcast(shift, 0 if axis is None else axis):
        each = np.lib.array_utils.normalize_axis_index(each, a.ndim)
        cut = -operator.index(steps) % a.shape[each]
        result = concatenate(
            p, [_sliced(p, result, each, cut, None), _sliced(p, result, each, cut)], each
        )
    return copied(p, result, None, _order("K", a))


def diff(p: Pending, a: Any, n: Any = 1, axis: Any = -1) -> Any:
    a = plain(p, a)
    axis, name = (
        np.lib.array_utils.normalize_axis_index(axis, a.ndim),
        "not_equal" if a.dtype == bool else "subtract",
    )
    if not 0 < n < a.shape[axis]:
        raise Trivial
    for _ in range(n):
        a = computing.call(
            p,
            FUNCTIONS[name],
            getattr(np, name),
            _sliced(p, a, axis, 1, None),
            _sliced(p, a, axis, -1),
        )
    return a


def pad(
    p: Pending, array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0
) -> Lazy:
    x, widths = plain(p, array), np.asarray(pad_width)
    if (
        mode != "constant"
        or type(constant_values) not in HELD_AS
        or widths.dtype.kind != "i"
        or widths.min() < 0
    ):
        raise Decline
    widths = np.broadcast_to(widths, (x.ndim, 2)).tolist()
    value = np.pad(np.empty(0, x.dtype), 1, constant_values=constant_values)[0]
    shape = [extent + sum(pair) for extent, pair in zip(x.shape, widths, strict=True)]
    result = full(p, shape, value, x.dtype, "F" if flags_of(x).fnc else "C")
    inside = tuple(
        slice(before, before + extent) for extent, (before, _) in zip(x.shape, widths, strict=True)
    )
    writing.assign(p, indexing.view(p, operator.getitem, result, inside), x)
    return result


def norm(p: Pending, x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    """Of vectors, or the Frobenius norm."""
    x, do = plain(p, x), functools.partial(_numpys, p)
    is_vector = type(axis) is int or (axis is None and x.ndim == 1)
    if not (ord is None and (is_vector or axis is None)) and not (
        is_vector and ord in (1, 2, np.inf, -np.inf)
    ):
        raise Decline
    # Without an axis NumPy takes a dot product, in which float16 squares do not underflow.
    if x.dtype.isbuiltin != 1 or not x.ndim or (x.dtype == np.float16 and axis is None):
        raise Decline
    x = x if x.dtype.kind in "fc" else astype(p, x, float)
    if ord in (None, 2):
        squares = do("square", do("absolute", x) if x.dtype.kind == "c" else x)
        return do("sqrt", do("sum", squares, axis, keepdims=keepdims))
    return do({1: "sum", np.inf: "max"}.get(ord, "min"), do("absolute", x), axis, keepdims=keepdims)


def _numpys(p: Pending, name: str, *args: Any, **named: Any) -> Any:
    return computing.call(p, FUNCTIONS[name], getattr(np, name), *args, **named)
