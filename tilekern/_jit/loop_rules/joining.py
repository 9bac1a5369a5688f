"""Functions that make an array from parts of others."""

import functools
from collections.abc import Sequence

import numpy as np

from ..loops.code import ONE, ZERO
from ..loops.context import Context, compiles
from ..loops.sweeps import copied, fill
from ..loops.values import INT, Scalar, View, python_number
from ..loops.views import indexed, integer
from ..tracer.stops import Fallback
from ..tracer.values import Value
from .arithmetic import on_scalars
from .casts import cast
from .making import array_of
from .objects import items_of
from .shaping import along, array, axes_of, axis_of


@compiles(np.roll)
def _roll(cx: Context, a: Value, shift: Value, axis: Value = None) -> View:
    code, x = cx.code, array(a)
    axes, shifts = axes_of(cx, axis, len(x.shape)), items_of(cx, shift) or [shift]
    if not axes or (axis is None and len(axes) > 1):
        raise Fallback
    for own, each in zip(axes, shifts, strict=True):
        numbers = (python_number(INT, n) for n in (integer(cx, each), x.shape[own]))
        count = on_scalars(cx, np.remainder, *numbers).value
        rest, result = code.sub(x.shape[own], count), cx.allocate(x.dtype, x.shape, x.order)
        fill(cx, along(cx, result, own, count, rest), along(cx, x, own, ZERO, rest))
        fill(cx, along(cx, result, own, ZERO, count), along(cx, x, own, rest, count))
        x = result
    return x


def _parts(cx: Context, arrays: Value) -> list[View]:
    if not (items := items_of(cx, arrays)):
        raise Fallback
    return [each if isinstance(each, View) else array_of(cx, each, None) for each in items]


def _joined(cx: Context, parts: Sequence[View], axis: Value) -> View:
    """The result is in C order only if all the parts are."""
    code, shape = cx.code, [*array(parts[0]).shape]
    own, dtype = axis_of(cx, axis, len(shape)), np.result_type(*(each.dtype for each in parts))
    for each in parts:
        if each.order != tuple(range(len(shape))):
            raise Fallback
        cx.check(*(code.eq(shape[n], extent) for n, extent in enumerate(each.shape) if n != own))
    shape[own] = code.fold("add", (each.shape[own] for each in parts), ZERO)
    result = cx.allocate(dtype, tuple(shape))
    for n, each in enumerate(parts):
        start = code.fold("add", (earlier.shape[own] for earlier in parts[:n]), ZERO)
        fill(cx, along(cx, result, own, start, each.shape[own]), cast(cx, each, dtype))
    return result


def _with_axes(cx: Context, x: View, ndim: int) -> View:
    return indexed(cx, x, [None] * (ndim - len(x.shape)))


@compiles(np.concatenate)
def _concatenate(cx: Context, arrays: Value, /, axis: Value = 0) -> View:
    return _joined(cx, _parts(cx, arrays), axis)


@compiles(np.hstack)
def _hstack(cx: Context, arrays: Value, /) -> View:
    parts = [_with_axes(cx, each, 1) for each in _parts(cx, arrays)]
    return _joined(cx, parts, int(len(parts[0].shape) > 1))


@compiles(np.vstack)
def _vstack(cx: Context, arrays: Value, /) -> View:
    return _joined(cx, [_with_axes(cx, each, 2) for each in _parts(cx, arrays)], 0)


@compiles(np.stack)
def _stack(cx: Context, arrays: Value, /, axis: Value = 0) -> View:
    parts = _parts(cx, arrays)
    own = axis_of(cx, axis, len(parts[0].shape) + 1)
    return _joined(cx, [indexed(cx, each, [*[slice(None)] * own, None]) for each in parts], own)


@compiles(np.column_stack)
def _column_stack(cx: Context, arrays: Value, /) -> View:
    parts = (_with_axes(cx, each, 1) for each in _parts(cx, arrays))
    return _joined(cx, [indexed(cx, x, [..., *[None] * (len(x.shape) == 1)]) for x in parts], 1)


def _triangle(is_upper: bool, cx: Context, m: Value, k: Value = None) -> View:
    code, x, offset = cx.code, array(m), ZERO if k is None else integer(cx, k)
    if x.order != (0, 1):
        raise Fallback
    rows, columns = x.shape
    cx.check(code.le(code.op("neg", rows), offset), code.le(offset, columns))
    result, zero = copied(cx, x), cast(cx, Scalar.of(0), x.dtype)
    with code.repeat(rows) as row:
        edge = code.add(code.add(row, offset), not is_upper)
        edge = code.op("min", code.op("max", edge, 0), columns)
        start, count = (ZERO, edge) if is_upper else (edge, code.sub(columns, edge))
        fill(cx, along(cx, along(cx, result, 0, row, ONE), 1, start, count), zero)
    return result


compiles(np.triu)(functools.partial(_triangle, True))
compiles(np.tril)(functools.partial(_triangle, False))
