"""Reads Python objects as a loop's values, having checked their types."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..._language.elements import Element, int32, int64
from ..._language.listings import Operand
from ..._language.records import WORD, fields_of
from ..._runtime.platform import HEADER, WRITEABLE, Array
from ..tracer.stops import Fallback, Severity
from ..tracer.values import Value
from . import frame
from .boxing import borrowed
from .code import FALSE, ONE, TRUE, ZERO, literal
from .context import Context
from .items import CONTAINERS, ItemType
from .sweeps import load
from .values import (
    BOOL,
    HELD,
    INT,
    NO_PLACE,
    PYTHON_TYPES,
    Boxed,
    Opaque,
    Scalar,
    View,
    element_of,
)

Probe: TypeAlias = tuple[Operand, Callable[[], Value]]
"""Whether an object has a type, and what gives its value once that is known."""

_FIELDS = {name: HEADER + WORD * n for n, name in enumerate(fields_of(Array))}
_ALIGNED, _MOST_OBJECTS, _MOST_FINITE_OBJECTS = 0x100, 4096, 512


def unboxed(cx: Context, read: Callable[[], Operand], types: Sequence[ItemType]) -> Value:
    """Return the value of the borrowed reference that `read` gives. Python takes over at any other type."""
    reference = cx.once("reference", read)
    known = [item for item in types if item.kind is not object]
    for item in known:
        fits, value = cx.once("probe", lambda item=item: _probed(cx, reference, item))  # type: ignore[misc]
        if item is known[-1]:
            cx.check(fits)
        if item is known[-1] or cx.decide(fits):
            return value()
    raise _unknown()


def _unknown() -> Fallback:
    return Fallback("an item that is no number, tuple, small array or container", Severity.SILENT)


def received(cx: Context, call: Callable[[], Operand], types: Sequence[ItemType]) -> Value:
    """Return the value of the new reference that a call gives, which must not be repeated."""

    def called() -> Operand:
        cx.finish_with(Opaque(reference := call(), cx.slots.keep(reference)))
        return reference

    if all(item.kind is object for item in types):
        raise _unknown()
    cx.before_write()
    return unboxed(cx, called, types)


def has_type(cx: Context, reference: Operand, kind: type) -> Operand:
    return cx.code.eq(cx.code.get("load", int64, reference, HEADER - WORD), borrowed(cx, kind))


def _probed(cx: Context, reference: Operand, item: ItemType) -> Probe:
    if item.kind is Scalar:
        return _number(cx, reference, item.dtype)
    if item.kind is tuple:
        return _tuple(cx, reference, item.members)
    if item.kind is np.ndarray:
        return _array(cx, reference, item)
    if item.kind in CONTAINERS:
        cx.catalog.open_all()
        return has_type(cx, reference, item.kind), lambda: Boxed(
            item.kind, item.origin, _kept(cx, reference), reference
        )
    if item.kind is object:
        return TRUE, lambda: Opaque(reference, _kept(cx, reference))
    return cx.code.eq(reference, borrowed(cx, None)), lambda: None


def _kept(cx: Context, reference: Operand) -> Operand:
    cx.call_c("Py_IncRef", int64, reference)
    return cx.slots.keep(reference)


def _number(cx: Context, reference: Operand, dtype: Any) -> Probe:
    """NumPy's scalars, and Python's floats and complex numbers, have their value after the header."""
    code, is_numpy = cx.code, has_type(cx, reference, dtype.type)
    if dtype not in PYTHON_TYPES:
        return is_numpy, lambda: _with_source(
            cx, reference, Scalar(dtype, load(code, dtype, reference, HEADER))
        )
    is_python = has_type(cx, reference, PYTHON_TYPES[dtype])
    if dtype not in (INT, BOOL):
        return code.any(is_numpy, is_python), lambda: _with_source(
            cx, reference, Scalar(dtype, load(code, dtype, reference, HEADER), is_numpy)
        )
    fits, number = code.variable(is_numpy), code.variable(literal(0, element_of(dtype)))
    with code.when(is_numpy):
        code.assign(number, load(code, dtype, reference, HEADER)[0])
    with code.when(is_python):
        if dtype == BOOL:
            code.assign(number, code.eq(reference, borrowed(cx, True)))
            code.assign(fits, TRUE)
        else:
            overflow = cx.on_stack([0])
            code.assign(
                number, cx.call_c("PyLong_AsLongLongAndOverflow", int64, reference, overflow)
            )
            code.assign(fits, code.eq(code.get("load", int32, overflow, 0), 0))
    return code.read(fits), lambda: Scalar(dtype, (code.read(number),), is_numpy)


def _with_source(cx: Context, reference: Operand, number: Scalar) -> Scalar:
    """Keep a float's object, since programs ask whether one `is` a sentinel.

    Keeping all would take memory for each read. So after the first few, only NaNs and infinities are kept.
    """
    code = cx.code
    if number.value.element.kind != "float":
        return number
    source, objects = (
        code.variable(NO_PLACE),
        code.get("load", int64, cx.inputs.frame, frame.OBJECTS),
    )
    last = code.sub(code.get("load", int64, objects, HEADER), 1)
    is_finite = code.lt(code.op("abs", number.value), math.inf)
    with code.otherwise(code.all(is_finite, code.le(_MOST_FINITE_OBJECTS, last))):
        code.assign(source, last)
        with code.when(code.ne(cx.call_c("PyList_GetItem", int64, objects, last), reference)):
            cx.check(code.lt(last, _MOST_OBJECTS))
            cx.check(code.eq(cx.call_c("PyList_Append", int32, objects, reference), 0))
            code.assign(source, code.add(last, 1))
    return Scalar(number.dtype, number.parts, number.is_numpy, code.read(source))


def _tuple(cx: Context, reference: Operand, members: Sequence[ItemType]) -> Probe:
    code, fits = cx.code, cx.code.variable(FALSE)
    with code.when(has_type(cx, reference, tuple)):  # noqa: SIM117
        with code.when(code.eq(code.get("load", int64, reference, HEADER), len(members))):
            items = [cx.call_c("PyTuple_GetItem", int64, reference, n) for n in range(len(members))]
            probes = [_probed(cx, *pair) for pair in zip(items, members, strict=True)]
            code.assign(fits, code.all(*(own for own, _ in probes)))
    return code.read(fits), lambda: tuple(value() for _, value in probes)


def _array(cx: Context, reference: Operand, item: ItemType) -> Probe:
    code, fits, dtype, ndim = cx.code, cx.code.variable(FALSE), item.dtype, len(item.order)
    assert dtype is not None

    def field(name: str, element: Element = int64) -> Operand:
        return code.get("load", element, reference, _FIELDS[name])

    def words(name: str) -> list[Operand]:
        start = field(name)
        return [code.get("load", int64, start, WORD * axis) for axis in range(ndim)]

    def layout() -> tuple[tuple[Operand, ...], tuple[Operand, ...]]:
        # An extent of 1 has to be known, since it broadcasts.
        shape = [
            ONE if is_unit else n for is_unit, n in zip(item.units, words("shape"), strict=True)
        ]
        inner = [item.order[item.order.index(axis) + 1 :] for axis in range(ndim)]
        return (*shape,), tuple(
            code.product((*(shape[n] for n in axes), dtype.itemsize)) for axes in inner
        )

    with code.when(has_type(cx, reference, np.ndarray)):
        flags = code.op("and", field("flags", int32), WRITEABLE | _ALIGNED | -(2**31))
        is_alike = code.all(
            code.eq(field("dtype"), borrowed(cx, np.dtype(dtype.type))),
            code.eq(field("ndim", int32), ndim),
            code.eq(flags, WRITEABLE | _ALIGNED),  # The top bit would make a write warn.
        )
        with code.when(is_alike):
            (shape, strides), tests = layout(), list[Operand]()
            is_empty = code.eq(code.product(shape), 0)
            for axis, (extent, stride) in enumerate(
                zip(words("shape"), words("strides"), strict=True)
            ):
                is_dense = code.any(code.le(extent, 1), is_empty, code.eq(stride, strides[axis]))
                tests += code.eq(extent, shape[axis]), is_dense
            code.assign(fits, code.all(*tests))

    def value() -> View:
        place = HELD, _kept(cx, reference), ZERO
        return View(
            dtype, field("data"), *layout(), item.order, True, True, True, *place, owner=reference
        )

    return code.read(fits), value
