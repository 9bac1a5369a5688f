"""Functions that rearrange an array's elements."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..._language.listings import Operand
from ..loops.code import ONE, integer_of
from ..loops.context import Context
from ..loops.sweeps import copied, load, require_fit, strides_in
from ..loops.values import Scalar, View
from ..loops.views import arranged, indexed, integer, is_contiguous, transposed
from ..primitives import (
    GATHER,
    VIEW,
)
from ..tracer.stops import Fallback
from ..tracer.values import Call, List, Value
from .objects import part_of
from .ufuncs import applied


def array(value: Value) -> View:
    if not isinstance(value, View) or not value.shape:
        raise Fallback
    return value


def axis_of(cx: Context, axis: Value, ndim: int) -> int:
    if type(number := cx.constant(axis)) is bool:
        raise Fallback
    return normalize_axis_index(number, ndim)  # type: ignore[arg-type]


def axes_of(cx: Context, axis: Value, ndim: int) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(ndim))
    given = cx.constant(axis)
    axes = [axis_of(cx, each, ndim) for each in (given if type(given) is tuple else [given])]
    return normalize_axis_tuple(axes, ndim)


def along(cx: Context, x: View, axis: int, start: Operand, count: Operand) -> View:
    """Return a part of an axis that is known to be inside it."""
    address, shape = cx.code.add(x.address, cx.code.mul(start, x.strides[axis])), [*x.shape]
    shape[axis] = count
    return arranged(x, address, shape, x.strides, x.order, x.is_dense and x.order[0] == axis)


@VIEW.in_loops(np.ndarray.transpose)
def _transpose(cx: Context, a: Value, /, *axes: Value) -> View:
    x, given = array(a), axes[0] if len(axes) == 1 else axes or None
    order = axes_of(cx, tuple(given.items) if isinstance(given, List) else given, len(x.shape))
    return transposed(x, order[::-1] if given is None else order)


VIEW.in_loops(np.transpose)(lambda cx, a, axes=None: _transpose(cx, a, axes))


def _part(name: str, cx: Context, val: Value) -> Value:
    if isinstance(val, View) or (isinstance(val, Scalar) and val.dtype.kind in "fc"):
        return part_of(cx, val, name)
    return NotImplemented


VIEW.in_loops(np.real)(functools.partial(_part, "real"))
VIEW.in_loops(np.imag)(functools.partial(_part, "imag"))
VIEW.in_loops(np.ndarray.conj, np.ndarray.conjugate)(
    lambda cx, x: applied(cx, np.conjugate, x) if x.dtype.kind == "c" else array(x)
)
VIEW.in_loops(np.ndarray.view)(lambda cx, x: indexed(cx, array(x), [...]))


@GATHER.in_loops(np.ndarray.item)
def _item(cx: Context, a: Value, /) -> Value:
    x = array(a)
    cx.check(*(cx.code.eq(extent, 1) for extent in x.shape))
    return Call(np.generic.item, (Scalar(x.dtype, load(cx.code, x.dtype, x.address, 0)),))


def reshaped(cx: Context, x: View, shape: Sequence[Operand]) -> View:
    """Return a view of an array in C order, with the same number of elements."""
    strides = [cx.code.product((*shape[n + 1 :], x.dtype.itemsize)) for n in range(len(shape))]
    return x.viewed(x.address, tuple(shape), tuple(strides), range(len(shape)), True)


@VIEW.in_loops(np.ravel, np.ndarray.ravel)
def _ravel(cx: Context, a: Value, /) -> View:
    if not isinstance(x := a, View):
        raise Fallback
    if not cx.choose(is_contiguous(cx, x)):
        x = copied(cx, x, range(len(x.shape)))
    return reshaped(cx, x, [cx.code.product(x.shape)])


@VIEW.in_loops(np.ndarray.reshape)
def _reshape(cx: Context, a: Value, first: Value, /, *others: Value) -> View:
    code, x = cx.code, a
    # Whether NumPy copies any other array depends on its extents.
    if not isinstance(x, View) or not (len(x.shape) == 1 or cx.choose(is_contiguous(cx, x))):
        raise Fallback("a reshape of an array that is not contiguous")
    items = (not others and cx.items_of(first)) or (first, *others)
    shape, size = [integer(cx, each) for each in items], code.product(x.shape)
    free = [n for n, each in enumerate(shape) if integer_of(each) == -1][:1]
    given = [each for n, each in enumerate(shape) if n not in free]
    cx.check(*(code.lt(0, each) for each in given))
    cx.require_size(tuple(given))
    for n in free:
        shape[n] = code.op("quotient", size, code.product(given))
    cx.check(code.eq(code.product(shape), size))
    if len(x.shape) != 1 or x.is_dense:
        return reshaped(cx, x, shape)
    strides = tuple(code.product((*shape[n + 1 :], x.strides[0])) for n in range(len(shape)))
    return x.viewed(x.address, tuple(shape), strides, range(len(shape)), False)


VIEW.in_loops(np.reshape)(lambda cx, a, shape, /: _reshape(cx, a, shape))


@VIEW.in_loops(np.broadcast_to)
def _broadcast_to(cx: Context, array: Value, shape: Value) -> View:
    items = cx.items_of(shape)
    extents = tuple(integer(cx, each) for each in ([shape] if items is None else items))
    if not isinstance(array, View):
        raise Fallback
    cx.check(*(cx.code.le(0, each) for each in extents))
    cx.require_size(extents)
    require_fit(cx, extents, array)
    strides = strides_in(array, len(extents))
    view = array.viewed(array.address, extents, strides, range(len(extents)), False)
    return dataclasses.replace(view, is_apart=False, is_writable=False, is_read_only=True)


@VIEW.in_loops(np.diagonal, np.ndarray.diagonal)
def _diagonal(cx: Context, a: Value, /) -> View:
    if len((x := array(a)).shape) != 2:
        raise Fallback
    shape, strides = (cx.code.op("min", *x.shape),), (cx.code.add(*x.strides),)
    view = x.viewed(x.address, shape, strides, [0], False)
    return dataclasses.replace(view, is_writable=False, is_read_only=True)


@VIEW.in_loops(np.squeeze, np.ndarray.squeeze)
def _squeeze(cx: Context, a: Value, axis: Value = None) -> View:
    x, code = array(a), cx.code
    if axis is None:
        axes = tuple(n for n, each in enumerate(x.shape) if each == ONE)
        cx.check(*(code.ne(each, 1) for each in x.shape if each != ONE))
    else:
        axes = axes_of(cx, axis, len(x.shape))
        cx.check(*(code.eq(x.shape[n], 1) for n in axes))
    parts = [Scalar.of(0) if n in axes else slice(None) for n in range(len(x.shape))]
    return indexed(cx, x, parts) if axes else x
