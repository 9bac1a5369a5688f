"""Tuples, slices, ranges, iterators and attributes."""

import dataclasses
import operator
import types

import numpy as np

from ..._bytecode import intrinsics
from ..._language.listings import Literal
from ..loops import cursors
from ..loops.code import ONE, ZERO, literal
from ..loops.context import Context, Unfit
from ..loops.values import (
    BOOL,
    INT,
    NO_PLACE,
    Computed,
    Counting,
    Cursor,
    Flags,
    Items,
    Named,
    Numbered,
    Opaque,
    Range,
    Rows,
    Scalar,
    View,
    Zipped,
    is_computed,
    members,
    python_number,
)
from ..loops.views import integer, is_contiguous, position, row, transposed
from ..tracer.effects import lowers
from ..tracer.stops import Fallback, silently
from ..tracer.symbols import example_of
from ..tracer.values import Call, List, Method, Value
from .arithmetic import on_scalars
from .casts import itself_or
from .lists import over_container
from .maths import chosen

lowers(intrinsics.build_tuple)(lambda cx, *items: items)
lowers(intrinsics.build_list)(lambda cx, *items: List([*items]))
lowers(slice)(lambda cx, *parts: slice(*parts))


@lowers(operator.getitem)
def _item(cx: Context, container: Value, index: Value) -> Value:
    container = container.items if isinstance(container, Named) else container
    is_own = type(container) is tuple or isinstance(container, List)
    if is_own and type(index) is slice:
        parts = cx.constant((index.start, index.stop, index.step))
        return container[slice(*parts)]  # type: ignore[index, misc]
    if (
        not isinstance(index, Scalar)
        or index.dtype.kind not in "iu"
        or not (is_own or index.constant() is None)
    ):
        return NotImplemented
    if (items := cx.items_of(container)) is None:
        return NotImplemented
    if (known := index.constant()) is not None:
        return items[operator.index(known)]  # type: ignore[arg-type]
    place, result = position(cx, integer(cx, index), literal(len(items))), items[-1]
    for n, each in enumerate(items[:-1]):
        if isinstance(each, Scalar) and isinstance(result, Scalar):
            result = chosen(cx, cx.code.eq(place, n), each, result)
        elif cx.decide(cx.code.eq(place, n)):
            return each
    return result


@lowers(intrinsics.unpack)
def _unpack(cx: Context, source: Value, before: Value, after: Value) -> Value:
    count = cx.constant(before)
    assert isinstance(count, int)
    if after is None and isinstance(source, View) and source.shape:
        cx.check(cx.code.eq(source.shape[0], count))
        return tuple(row(cx, source, literal(n)) for n in range(count))
    if after is not None or (items := cx.items_of(source)) is None or len(items) != count:
        raise Fallback("an unpacking of this kind")
    return tuple(items)


@lowers(tuple)
def _tuple(cx: Context, *args: Value) -> Value:
    is_new = len(args) == 1 and isinstance(args[0], List)
    return tuple(members(args[0])) if is_new else NotImplemented


@lowers(len)
def _len(cx: Context, x: Value) -> Value:
    if isinstance(x, View):
        return python_number(INT, x.shape[0])
    items = x.items if isinstance(x, List) else x if type(x) is tuple else None
    return NotImplemented if items is None else len(items)


@lowers(operator.is_)
def _is(cx: Context, a: Value, b: Value) -> Value:
    if not (is_computed(a) or is_computed(b)):
        return NotImplemented
    if isinstance(a, Opaque) or isinstance(b, Opaque):
        raise Fallback
    known = [each.constant() for each in (a, b) if isinstance(each, Scalar)]
    if a is None or b is None or {type(a), type(b)} == {Scalar, View}:
        return False
    if len(known) == 2 and all(type(each) is bool for each in known):
        return known[0] is known[1]
    if isinstance(a, Scalar) and isinstance(b, Scalar) and (small := _interned(cx, a, b)):
        code = cx.code
        cx.check(code.not_(small.is_numpy), code.le(-5, small.value), code.le(small.value, 256))
        is_python = code.not_(code.any(a.is_numpy, b.is_numpy))
        return python_number(BOOL, code.all(is_python, code.eq(a.value, b.value)))
    if all(isinstance(each, Scalar) and not _is_from_outside(each) for each in (a, b)):
        # Python could not tell either, since an exit makes a new object for each computed number.
        raise Unfit("`is` between two numbers that the loop computes")
    raise Fallback


def _interned(cx: Context, *numbers: Scalar) -> Scalar | None:
    """Return one of some integers that is small in all rounds. CPython has one object for each such value."""
    for x in numbers if all(x.dtype == INT for x in numbers) else ():
        is_fixed = isinstance(x.value, Literal) or x.value in cx.inputs.origins
        known = cx.inputs.estimate(x.value) if is_fixed else None
        if known is not None and -5 <= example_of(known) <= 256:
            return x
    return None


def _is_from_outside(x: Scalar) -> bool:
    return x.dtype == BOOL or (isinstance(x.source, Literal) and x.source != NO_PLACE)


@lowers(type)
def _type(cx: Context, *args: Value) -> Value:
    return (
        cx.settled(args[0]).kind
        if len(args) == 1 and isinstance(args[0], Scalar)
        else NotImplemented
    )


@lowers(isinstance)
def _isinstance(cx: Context, x: Value, classes: Value, /) -> Value:
    is_open = isinstance(x, Scalar) and not isinstance(x.is_numpy, Literal)
    return Call(isinstance, (cx.settled(x), classes)) if is_open else NotImplemented  # type: ignore[arg-type]


@lowers(operator.contains)
def _contains(cx: Context, container: Value, item: Value) -> Value:
    """Only a NaN would be found by its identity and not by its value."""
    if not isinstance(item, Scalar) or (items := cx.items_of(container)) is None:
        return NotImplemented
    numbers = [each for each in items if isinstance(each, Scalar)]
    if len(numbers) != len(items):
        raise Fallback
    cx.check(*(cx.code.eq(each, each) for each in item.parts))
    found = (on_scalars(cx, np.equal, each, item).value for each in numbers)
    return python_number(BOOL, cx.code.any(*found))


@lowers(getattr)
def _attribute(cx: Context, owner: Value, name: Value, *default: Value) -> Value:
    if default or not isinstance(owner, Computed):
        return NotImplemented
    if isinstance(owner, Scalar):
        if name in ("shape", "ndim", "size") and cx.decide(owner.is_numpy):
            return getattr(np.float64(0), str(name))
        return _of_scalar(cx, owner, name)
    if isinstance(owner, Named):
        return owner.items[owner.type._fields.index(name)]
    if isinstance(owner, Flags):
        c, f = (is_contiguous(cx, owner.array, each) for each in "CF")
        flags = {"c_contiguous": c, "f_contiguous": f, "fnc": cx.code.all(f, cx.code.not_(c))}
        return python_number(BOOL, flags[str(name)])
    if not isinstance(owner, View) or type(name) is not str:
        raise Fallback
    if name in ("real", "imag"):
        return part_of(cx, owner, name)
    if name == "T":
        return transposed(owner, range(len(owner.shape))[::-1])
    if name == "size":
        return python_number(INT, cx.code.product(owner.shape))
    shape = tuple(python_number(INT, each) for each in owner.shape)
    known = {
        "shape": shape,
        "ndim": len(shape),
        "dtype": np.dtype(owner.dtype.type),
        "itemsize": owner.dtype.itemsize,
        "flags": Flags(owner),
    }
    return known[name] if name in known else _method(owner.kind, owner, name)


def _of_scalar(cx: Context, x: Scalar, name: Value) -> Value:
    if name in ("real", "imag") and x.dtype.kind in "fc":
        return part_of(cx, x, name)
    if name == "bit_length" and x.dtype == INT and not cx.decide(x.is_numpy):
        return Method(int.bit_length, x, name)
    if name == "conjugate" and x.dtype.kind == "c":
        return Method(complex.conjugate, x, name)
    if not cx.decide(x.is_numpy) or type(name) is not str:
        raise Fallback
    return np.dtype(x.dtype.type) if name == "dtype" else _method(np.generic, x, name)


def _method(kind: type, owner: Value, name: str) -> Method:
    if type(descriptor := getattr(kind, name)) is not types.MethodDescriptorType:
        raise Fallback
    return Method(descriptor, owner, name)


def part_of(cx: Context, x: Scalar | View, name: Value) -> Value:
    is_imaginary, part = name == "imag", np.zeros(0, x.dtype).real.dtype
    if isinstance(x, Scalar):
        new = Scalar(part, ((*x.parts, literal(0, x.value.element))[is_imaginary],), x.is_numpy)
        return new if is_imaginary else itself_or(cx, x, new)
    if x.dtype.kind != "c":
        if is_imaginary:
            raise Fallback
        return x
    address = cx.code.add(x.address, part.itemsize * is_imaginary)
    return dataclasses.replace(x.viewed(address, x.shape, x.strides, x.order, False), dtype=part)


@lowers(complex.conjugate)
def _conjugate(cx: Context, z: Value) -> Value:
    if not isinstance(z, Scalar) or z.dtype.kind != "c":
        raise Fallback
    return Scalar(z.dtype, (z.parts[0], cx.code.op("neg", z.parts[1])), z.is_numpy)


# Iteration.


@lowers(range)
def _range(cx: Context, *args: Value) -> Range:
    numbers = [integer(cx, each) for each in args]
    start, stop, step = (
        (ZERO, *numbers, ONE) if len(args) == 1 else (*numbers, ONE)[: max(3, len(args))]
    )
    if step != ONE:
        cx.check(
            cx.code.ne(step, 0), *(cursors.is_modest(cx.code, each) for each in (start, stop, step))
        )
    return Range(start, stop, step)


@lowers(iter)
def _iter(cx: Context, source: Value, /) -> Cursor:
    if isinstance(source, Cursor):
        return source
    if cursor := over_container(cx, source):
        return cursor
    if isinstance(source, View):
        if not source.shape:
            raise silently()
        return Rows(source, ZERO)
    if not isinstance(source, Computed) and cx.t.type_of(source) is range:
        parts = (cx.t.compute(getattr, source, each) for each in ("start", "stop", "step"))
        source = _range(cx, *map(cx.imported, parts))
    if isinstance(source, Range):
        return Counting(source)
    if cx.items_of(source) is None:
        raise Fallback(f"a loop over this {cx.t.type_of(source).__name__}")
    return Items(source, 0)


@lowers(reversed)
def _reversed(cx: Context, source: Value, /) -> Cursor:
    if not isinstance(source, Range):
        raise Fallback
    code, start, step = cx.code, source.start, source.stride
    for each in start, source.stop, step:
        cx.check(cursors.is_modest(code, each), cursors.is_modest(code, code.add(each, each)))
    last = code.add(start, code.mul(code.sub(cursors.length_of(code, source), 1), step))
    return Counting(Range(last, code.sub(start, step), code.op("neg", step)))


@lowers(zip)
def _zip(cx: Context, first: Value, /, *others: Value, strict: Value = False) -> Cursor:
    return Zipped(tuple(_iter(cx, each) for each in (first, *others)), bool(cx.constant(strict)))


@lowers(enumerate)
def _enumerate(cx: Context, iterable: Value, start: Value = 0) -> Cursor:
    count = integer(cx, cx.imported(start))
    cx.check(cursors.is_modest(cx.code, count))
    return Numbered(_iter(cx, iterable), count)
