"""Functions that rearrange an array's elements or join several arrays."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..._language.listings import Operand
from ..loops.code import ONE, ZERO, integer_of
from ..loops.context import Context, compiles
from ..loops.sweeps import fill
from ..loops.values import BOOL, INT, Scalar, View, python_number
from ..loops.views import arranged, indexed, integer, transposed
from ..tracer.stops import Fallback
from ..tracer.values import Value
from .arithmetic import on_scalars
from .casts import cast
from .making import array_of
from .objects import items_of, part_of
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
    return tuple(range(ndim)) if axis is None else normalize_axis_tuple(cx.constant(axis), ndim)  # type: ignore[arg-type]


def along(cx: Context, x: View, axis: int, start: Operand, count: Operand) -> View:
    """Return a part of an axis that is known to be inside it."""
    address, shape = cx.code.add(x.address, cx.code.mul(start, x.strides[axis])), [*x.shape]
    shape[axis] = count
    return arranged(x, address, shape, x.strides, x.order, x.is_dense and x.order[0] == axis)


@compiles(np.transpose, np.ndarray.transpose)
def _transpose(cx: Context, a: Value, /, *axes: Value) -> View:
    ndim = len(array(a).shape)
    return transposed(
        array(a),
        axes_of(cx, axes[0] if len(axes) == 1 else axes, ndim)
        if axes and axes != (None,)
        else range(ndim)[::-1],
    )


@compiles(np.flip)
def _flip(cx: Context, m: Value, axis: Value = None) -> View:
    x = array(m)
    axes = axes_of(cx, axis, len(x.shape))
    return indexed(
        cx,
        x,
        [slice(None, None, Scalar.of(-1) if n in axes else None) for n in range(len(x.shape))],
    )


for _name in "real", "imag":
    compiles(getattr(np, _name))(
        lambda cx, val, name=_name: (
            part_of(cx, val, name)
            if isinstance(val, View) or getattr(val, "dtype", INT).kind in "fc"
            else NotImplemented
        )
    )
compiles(np.ndarray.conj, np.ndarray.conjugate)(
    lambda cx, x: applied(cx, np.conjugate, x) if x.dtype.kind == "c" else NotImplemented
)


def reshaped(cx: Context, x: View, shape: Sequence[Operand]) -> View:
    """Return a view of an array in C order, with the same number of elements."""
    strides = [cx.code.product((*shape[n + 1 :], x.dtype.itemsize)) for n in range(len(shape))]
    return x.viewed(x.address, tuple(shape), tuple(strides), range(len(shape)), True)


def _viewable(x: View) -> View:
    """Whether NumPy copies any other array depends on its extents."""
    if not x.is_c_contiguous:
        raise Fallback("a reshape of an array that may not be contiguous")
    return x


@compiles(np.ravel, np.ndarray.ravel)
def _ravel(cx: Context, a: Value, /) -> View:
    return reshaped(cx, _viewable(array(a)), [cx.code.product(array(a).shape)])


@compiles(np.ndarray.flatten)
def _flatten(cx: Context, a: Value, /) -> View:
    x = array(a)
    result = cx.allocate(x.dtype, (cx.code.product(x.shape),))
    fill(cx, reshaped(cx, result, x.shape), x)
    return result


@compiles(np.ndarray.reshape)
def _reshape(cx: Context, a: Value, first: Value, /, *others: Value) -> View:
    code, x = cx.code, _viewable(array(a))
    items = (not others and items_of(cx, first)) or (first, *others)
    shape, size = [integer(cx, each) for each in items], code.product(x.shape)
    free = [n for n, each in enumerate(shape) if integer_of(each) == -1][:1]
    given = [each for n, each in enumerate(shape) if n not in free]
    cx.check(*(code.lt(0, each) for each in given))
    cx.require_size(tuple(given))
    for n in free:
        shape[n] = code.op("quotient", size, code.product(given))
    cx.check(code.eq(code.product(shape), size))
    return reshaped(cx, x, shape)


compiles(np.reshape)(lambda cx, a, shape, /: _reshape(cx, a, shape))


@compiles(np.diff)
def _diff(cx: Context, a: Value, *, axis: Value = -1) -> Value:
    x = array(a)
    own = axis_of(cx, axis, len(x.shape))
    cx.check(cx.code.lt(0, x.shape[own]))
    later, earlier = (
        along(cx, x, own, start, cx.code.sub(x.shape[own], 1)) for start in (ONE, ZERO)
    )
    return applied(cx, np.not_equal if x.dtype == BOOL else np.subtract, later, earlier)


@compiles(np.roll)
def _roll(cx: Context, a: Value, shift: Value, axis: Value = None) -> View:
    code, x = cx.code, array(a)
    if axis is None and len(x.shape) > 1:
        raise Fallback
    axes, shifts = axes_of(cx, axis, len(x.shape)), items_of(cx, shift) or [shift]
    for own, each in zip(axes, shifts, strict=True):
        extent = x.shape[own]
        count = on_scalars(
            cx, np.remainder, *(python_number(INT, n) for n in (integer(cx, each), extent))
        ).value
        rest, result = code.sub(extent, count), cx.allocate(x.dtype, x.shape, x.order)
        fill(cx, along(cx, result, own, count, rest), along(cx, x, own, ZERO, rest))
        fill(cx, along(cx, result, own, ZERO, count), along(cx, x, own, rest, count))
        x = result
    if not axes:
        raise Fallback
    return x


@compiles(np.concatenate)
def _concatenate(cx: Context, arrays: Value, /, axis: Value = 0) -> View:
    code, items = cx.code, items_of(cx, arrays)
    if not items:
        raise Fallback
    parts = [each if isinstance(each, View) else array_of(cx, each, None) for each in items]
    shape = [*array(parts[0]).shape]
    own, dtype = axis_of(cx, axis, len(shape)), np.result_type(*(each.dtype for each in parts))
    for each in parts:
        if each.order != tuple(range(len(shape))):
            raise Fallback
        cx.check(*(code.eq(shape[n], extent) for n, extent in enumerate(each.shape) if n != own))
    shape[own], start = code.fold("add", (each.shape[own] for each in parts), ZERO), ZERO
    result = cx.allocate(dtype, tuple(shape))
    for each in parts:
        fill(cx, along(cx, result, own, start, each.shape[own]), cast(cx, each, dtype))
        start = code.add(start, each.shape[own])  # type: ignore[assignment]
    return result
