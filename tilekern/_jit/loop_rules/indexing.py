"""Reads and writes of an array's elements: by integers and slices, by arrays of indices and by masks."""

import dataclasses
import operator
from collections.abc import Callable, Sequence

import numpy as np

from ..._language.elements import int64
from ..._language.listings import Operand
from ..loops.code import FALSE, ZERO
from ..loops.context import Context
from ..loops.sweeps import (
    Place,
    assign,
    begin_write,
    copied,
    for_each,
    in_memory,
    load,
    mapped,
    may_overlap,
    require_fit,
    scalar_in,
    store,
    stored,
)
from ..loops.values import BOOL, INT, Lazy, Numeric, Parts, Scalar, View
from ..loops.views import indexed, integer, position
from ..primitives import (
    COMPACT,
    GATHER,
    SCATTER,
)
from ..tracer.pure import slice_parts
from ..tracer.stops import Fallback
from ..tracer.values import Ref, Value
from .casts import cast, packed
from .making import array_of


def _parts(cx: Context, index: Value) -> list[Value]:
    def opened(part: Value) -> Value:
        is_slice = isinstance(part, Ref) and cx.t.type_of(part) is slice
        return cx.imported(slice(*slice_parts(cx.t, part)) if is_slice else part)

    is_tuple = type(index) is tuple or (isinstance(index, Ref) and cx.t.type_of(index) is tuple)
    return [*map(opened, cx.t.tuple_items(index) if is_tuple else [index])]


def _is_element(x: View, parts: Sequence[Value]) -> bool:
    return len(parts) == len(x.shape) and all(isinstance(each, Scalar) for each in parts)


def _arrays_in(parts: Sequence[Value]) -> list[View | Lazy]:
    return [each for each in parts if isinstance(each, View | Lazy)]


@GATHER.in_loops(operator.getitem, takes_lazies=True)
def _get(cx: Context, x: Value, index: Value) -> Value:
    if not isinstance(x, View | Lazy):
        return NotImplemented
    x, parts = in_memory(cx, x), _parts(cx, index)
    if not (arrays := _arrays_in(parts)):
        view = indexed(cx, x, parts)
        return scalar_in(cx, view) if _is_element(x, parts) else view
    if arrays[0].dtype == BOOL:
        return _selected(cx, *_masked(cx, x, parts))
    base, dtype, offsets = x.address, x.dtype, _offsets(cx, x, parts)
    return stored(cx, mapped(cx, dtype, lambda at: load(cx.code, dtype, base, at[0]), offsets))


@SCATTER.in_loops(operator.setitem, takes_lazies=True)
def _set(cx: Context, x: Value, index: Value, value: Value) -> Value:
    if not isinstance(x, View):
        return NotImplemented
    parts = _parts(cx, index)
    given = value if isinstance(value, Scalar | View | Lazy) else array_of(cx, value, x.dtype)
    given = (
        packed(cx, given, x.dtype)
        if isinstance(given, Scalar)
        else scalar_in(cx, cast(cx, given, x.dtype))
    )
    if arrays := _arrays_in(parts):
        # NumPy may read these while it writes.
        read = (each for each in (*parts, value) if isinstance(each, View))
        cx.check(*(cx.code.not_(may_overlap(cx, x, each)) for each in read))
        (_set_selected if arrays[0].dtype == BOOL else _scatter)(cx, x, parts, given)
        return None
    target = indexed(cx, x, parts)
    if len(target.shape) == 1 and isinstance(value, View) and value.shape:
        # NumPy does not copy a vector that it overlaps, which is only safe at the same stride.
        is_safe = cx.code.eq(target.strides[0], value.strides[-1]) if value is given else FALSE
        cx.check(cx.code.any(is_safe, cx.code.not_(may_overlap(cx, target, value))))
    if target.shape or not isinstance(given, Scalar):
        assign(cx, target, given)
    else:
        begin_write(cx, target)
        store(cx.code, given.parts, target.address)
    return None


# Arrays of indices.


def _offsets(cx: Context, x: View, parts: Sequence[Value]) -> Numeric:
    """Return where the elements are, from the array's address. Reading the result checks the indices."""
    indices = [
        each for each in parts if isinstance(each, Scalar | View | Lazy) and each.dtype.kind in "iu"
    ]
    if not len(indices) == len(parts) == len(x.shape):
        raise Fallback("indexing by an array that leaves other axes")
    code, checked = cx.code, [n for n, each in enumerate(indices) if isinstance(each, Scalar)]
    if any(
        len(each.shape) > 1 and each.order != tuple(sorted(each.order))
        for each in _arrays_in(parts)
    ):
        raise Fallback("indexing by an array that is not in C order")

    def offset(*own: Parts) -> Parts:
        numbers = (
            integer(cx, Scalar(each.dtype, number))
            for each, number in zip(indices, own, strict=True)
        )
        places = (position(cx, *pair) for pair in zip(numbers, x.shape, strict=True))
        return (code.fold("add", map(code.mul, places, x.strides), ZERO),)

    for n in checked:  # NumPy checks these even if the arrays are empty.
        position(cx, integer(cx, parts[n]), x.shape[n])
    return mapped(cx, INT, offset, *indices)


def _scatter(cx: Context, x: View, parts: Sequence[Value], value: Numeric) -> None:
    offsets = _offsets(cx, x, parts)
    if isinstance(offsets, Scalar):
        raise Fallback
    offsets = copied(cx, offsets)
    require_fit(cx, offsets.shape, value)
    value = value if isinstance(value, Scalar) else copied(cx, value)
    begin_write(cx, x)
    for_each(
        cx,
        offsets.shape,
        offsets.order,
        [offsets, value],
        lambda at: store(cx.code, at.read(value), x.address, at.read(offsets)[0]),
    )


# Masks.


def _masked(cx: Context, x: View, parts: Sequence[Value]) -> tuple[View, View | Lazy]:
    """Return a view and a mask of its shape. Integers may come before the mask or after it."""
    mask, *others = _arrays_in(parts)
    if (
        others
        or not mask.shape
        or not all(each is mask or isinstance(each, Scalar) for each in parts)
    ):
        raise Fallback("indexing by a mask beside slices or other arrays")
    whole = [
        part
        for each in parts
        for part in ([slice(None)] * len(mask.shape) if each is mask else [each])
    ]
    if len(whole) != len(x.shape):
        raise Fallback("indexing by a mask that leaves other axes")
    view = indexed(cx, x, whole)
    cx.check(*map(cx.code.eq, view.shape, mask.shape))
    return view, mask


def _counting(
    cx: Context,
    mask: View | Lazy,
    values: Sequence[Numeric],
    body: Callable[[Place, Operand], None],
) -> Operand:
    """Run the body at each index, with how many of the mask's earlier elements are set. Return the total."""
    code = cx.code
    counter = code.variable(ZERO)

    def step(at: Place) -> None:
        body(at, count := code.read(counter))
        code.assign(counter, code.add(count, code.convert(at.read(mask)[0], int64)))

    for_each(cx, mask.shape, range(len(mask.shape)), [mask, *values], step, is_sweep=False)
    return code.read(counter)


def _selected(cx: Context, x: View, mask: View | Lazy) -> View:
    code, size = cx.code, x.dtype.itemsize
    result = cx.allocate(x.dtype, (code.product(x.shape),))
    count = _counting(
        cx, mask, [x], lambda at, n: store(code, at.read(x), result.address, code.mul(n, size))
    )
    return dataclasses.replace(result, shape=(count,))


def _set_selected(cx: Context, x: View, parts: Sequence[Value], value: Numeric) -> None:
    code, (target, mask) = cx.code, _masked(cx, x, parts)
    mask = copied(cx, mask)
    if not isinstance(value, Scalar):
        if len(value.shape) != 1:
            raise Fallback
        cx.check(code.eq(_counting(cx, mask, [], lambda at, n: None), value.shape[0]))
        value = copied(cx, value)
    begin_write(cx, target)

    def put(at: Place, count: Operand) -> None:
        # The other elements are not written, since other threads may be writing them.
        with code.when(at.read(mask)[0]):
            if isinstance(value, View):
                parts = load(code, x.dtype, value.address, code.mul(count, x.dtype.itemsize))
            at.write(target, value.parts if isinstance(value, Scalar) else parts)

    _counting(cx, mask, [target], put)


@COMPACT.in_loops(np.flatnonzero, takes_lazies=True)
def _flatnonzero(cx: Context, a: Value) -> View:
    if not isinstance(a, View | Lazy) or not a.shape:
        raise Fallback
    code, mask = cx.code, cast(cx, a, BOOL)
    assert not isinstance(mask, Scalar)
    result, counter = cx.allocate(INT, (code.product(a.shape),)), code.variable(ZERO)

    def note(at: Place, count: Operand) -> None:
        store(code, (index := code.read(counter),), result.address, code.mul(count, INT.itemsize))
        code.assign(counter, code.add(index, 1))

    return dataclasses.replace(result, shape=(_counting(cx, mask, [], note),))
