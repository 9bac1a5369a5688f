"""Functions that rearrange an array's elements."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..._language.listings import Operand
from ..loops.code import ONE, ZERO, integer_of
from ..loops.context import Context, compiles
from ..loops.sweeps import fill
from ..loops.values import BOOL, Scalar, View
from ..loops.views import arranged, indexed, integer, transposed
from ..tracer.stops import Fallback
from ..tracer.values import Value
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


@compiles(np.ndarray.transpose)
def _transpose(cx: Context, a: Value, /, *axes: Value) -> View:
    x, given = array(a), axes[0] if len(axes) == 1 else axes or None
    order = axes_of(cx, given, len(x.shape))
    return transposed(x, order[::-1] if given is None else order)


compiles(np.transpose)(lambda cx, a, axes=None: _transpose(cx, a, axes))


@compiles(np.flip)
def _flip(cx: Context, m: Value, axis: Value = None) -> View:
    x = array(m)
    axes = axes_of(cx, axis, len(x.shape))
    steps = (Scalar.of(-1) if n in axes else None for n in range(len(x.shape)))
    return indexed(cx, x, [slice(None, None, each) for each in steps])


def _part(name: str, cx: Context, val: Value) -> Value:
    if isinstance(val, View) or (isinstance(val, Scalar) and val.dtype.kind in "fc"):
        return part_of(cx, val, name)
    return NotImplemented


compiles(np.real)(functools.partial(_part, "real"))
compiles(np.imag)(functools.partial(_part, "imag"))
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
