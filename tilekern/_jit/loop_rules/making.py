"""New arrays and copies. Each goes into a slot, so a round allocates nothing."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from ..._language.elements import int64
from ..._schedule.groups.nodes import DType
from .. import policy
from ..loops import cursors
from ..loops.code import ONE, ZERO, literal
from ..loops.context import Context
from ..loops.frame import UNSET
from ..loops.sweeps import Place, assign, copied, fill, for_each, store
from ..loops.values import FLOAT, INT, Lazy, Numeric, Range, Scalar, Shape, View, shape_of
from ..loops.views import indexed, integer, is_contiguous
from ..primitives import (
    ALLOCATE,
    INSPECT,
    SCATTER,
)
from ..tracer.stops import Fallback
from ..tracer.values import Value
from .casts import cast, numeric, packed


def shape_from(cx: Context, value: Value) -> Shape:
    items = cx.items_of(value)
    shape = tuple(integer(cx, each) for each in ([value] if items is None else items))
    cx.check(*(cx.code.le(0, each) for each in shape))
    return shape


def _filled(cx: Context, result: View, value: Value) -> View:
    if value is None:
        cx.count_pass(result.shape, policy.MOST_INLINED)
        if cx.is_checked:
            size = cx.code.product((*result.shape, result.dtype.itemsize))
            cx.call_c("memset", int64, result.address, UNSET, size)
        return result
    if not isinstance(number := cx.imported(value), Scalar):
        raise Fallback
    return fill(cx, result, packed(cx, number, result.dtype))


def _new(value: Value, cx: Context, shape: Value, dtype: Value = None, order: Value = "C") -> View:
    own, extents = FLOAT if dtype is None else cx.dtype(dtype), shape_from(cx, shape)
    if cx.constant(order) == "K":
        raise Fallback
    return _filled(cx, cx.allocate(own, extents, _order(cx, order, len(extents))), value)


def _new_like(value: Value, cx: Context, a: Value, /, dtype: Value = None) -> View:
    if not isinstance(a, View) or not (a.is_dense or a.is_writable):
        raise Fallback
    return _filled(
        cx, cx.allocate(a.dtype if dtype is None else cx.dtype(dtype), a.shape, a.order), value
    )


for _name, _value in {"empty": None, "zeros": 0, "ones": 1}.items():
    ALLOCATE.in_loops(getattr(np, _name))(functools.partial(_new, _value))
    ALLOCATE.in_loops(getattr(np, f"{_name}_like"))(functools.partial(_new_like, _value))
ALLOCATE.in_loops(np.ndarray)(functools.partial(_new, None))


@ALLOCATE.in_loops(np.eye, np.identity)
def _eye(cx: Context, n: Value, /, *, dtype: Value = None) -> View:
    x = _new(0, cx, (n, n), dtype)
    diagonal = x.viewed(x.address, x.shape[:1], (cx.code.add(*x.strides),), [0], False)
    _filled(cx, diagonal, 1)
    return x


@ALLOCATE.in_loops(np.full)
def _full(cx: Context, shape: Value, fill_value: Value, dtype: Value = None) -> View:
    number = numeric(cx, fill_value)
    return _new(number, cx, shape, number.dtype if dtype is None else dtype)


@ALLOCATE.in_loops(np.full_like)
def _full_like(cx: Context, a: Value, fill_value: Value, dtype: Value = None) -> View:
    return _new_like(numeric(cx, fill_value), cx, a, dtype)


@SCATTER.in_loops(np.ndarray.fill)
def _fill(cx: Context, x: Value, value: Value, /) -> None:
    if not (isinstance(x, View) and isinstance(value, Scalar)):
        raise Fallback
    assign(cx, x, packed(cx, value, x.dtype))


@ALLOCATE.in_loops(np.arange)
def _arange(cx: Context, *args: Value) -> View:
    code, numbers = cx.code, [integer(cx, each) for each in args]
    if any(numeric(cx, each).dtype != INT for each in args) or not 1 <= len(args) <= 2:
        raise Fallback
    start, stop = ZERO if len(args) == 1 else numbers[0], numbers[-1]
    cx.check(cursors.is_modest(code, start), cursors.is_modest(code, stop))
    shape = (cursors.length_of(code, Range(start, stop, ONE)),)
    result, counter = cx.allocate(INT, shape), code.variable(start)

    def put(at: Place) -> None:
        at.write(result, (number := code.read(counter),))
        code.assign(counter, code.add(number, 1))

    for_each(cx, shape, [0], [result], put)
    return result


# Copies.


def _order(cx: Context, order: Value, ndim: int) -> Sequence[int] | None:
    """List the axes from the outermost in. None keeps an array's own order."""
    if (name := cx.constant(order)) not in (None, "K", "C", "F"):
        raise Fallback(f"the order {name!r}")
    return None if name in (None, "K") else range(ndim)[:: 1 if name == "C" else -1]


@ALLOCATE.in_loops(np.ndarray.copy, takes_lazies=True)
def _copy(cx: Context, x: Value, /, order: Value = "C") -> View:
    if not isinstance(x, View | Lazy) or (isinstance(x, View) and not x.is_apart and order != "C"):
        raise Fallback
    return copied(cx, x, _order(cx, order, len(x.shape)))


@ALLOCATE.in_loops(np.ndarray.astype, takes_lazies=True)
def _astype(cx: Context, x: Value, /, dtype: Value, *, copy: Value = True) -> Value:
    if not isinstance(x, View | Lazy) or not x.shape:
        raise Fallback
    result = cast(cx, x, cx.dtype(dtype))
    return copied(cx, x) if result is x and cx.constant(copy) else result


@INSPECT.in_loops(np.asarray)
def _of_map(cx: Context, *args: Value, **named: Value) -> Value:
    if named or len(args) > 1 or not (isinstance(x := args[0], View) and x.is_mapped):
        return NotImplemented
    return dataclasses.replace(indexed(cx, x, [...]), is_mapped=False)


@ALLOCATE.in_loops(np.asarray, np.asanyarray)
def _asarray(cx: Context, a: Value, dtype: Value = None, order: Value = None) -> View:
    if not isinstance(a, View) or not (dtype is None or cx.dtype(dtype) == a.dtype):
        return _array(cx, a, dtype, order=order)
    if _order(cx, order, 0) is None or cx.choose(is_contiguous(cx, a, str(cx.constant(order)))):
        return a
    return _array(cx, a, order=order)


@ALLOCATE.in_loops(np.array)
def _array(cx: Context, source: Value, /, dtype: Value = None, *, order: Value = None) -> View:
    own = None if dtype is None else cx.dtype(dtype)
    if isinstance(source, View) and source.shape:
        result = cast(cx, source, own or source.dtype)
        assert not isinstance(result, Scalar)
        return copied(cx, result, _order(cx, order, len(source.shape)))
    if order is not None:
        raise Fallback
    return array_of(cx, source, own)


def array_of(cx: Context, source: Value, dtype: DType | None) -> View:
    """Return a new array of a number, an array, or nested tuples and lists of those."""
    counts, leaves = _flattened(cx, source)
    dtype = dtype or np.result_type(*(each.dtype for each in leaves))
    values = [
        packed(cx, each, dtype) if isinstance(each, Scalar) else cast(cx, each, dtype)
        for each in leaves
    ]
    inner = shape_of(leaves[0])
    for each in map(shape_of, leaves):
        if len(each) != len(inner):
            raise Fallback
        cx.check(*map(cx.code.eq, inner, each))
    result = cx.allocate(dtype, (*map(literal, counts), *inner))
    cx.count_pass(result.shape, policy.MOST_INLINED)
    for n, (place, value) in enumerate(zip(np.ndindex(*counts), values, strict=True)):
        if isinstance(value, Scalar):
            store(cx.code, value.parts, result.address, n * dtype.itemsize)
        else:
            fill(cx, indexed(cx, result, [*map(Scalar.of, place)]), value)
    return result


def _flattened(cx: Context, source: Value) -> tuple[tuple[int, ...], Sequence[Numeric]]:
    """Return the lengths of the nested sequences, and what is in the innermost."""
    if (items := cx.items_of(source)) is None:
        return (), [numeric(cx, source)]
    inner = [_flattened(cx, each) for each in items]
    if len({counts for counts, _ in inner}) != 1:
        raise Fallback
    return (len(items), *inner[0][0]), [each for _, leaves in inner for each in leaves]
