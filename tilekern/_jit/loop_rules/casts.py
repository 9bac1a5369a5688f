"""Conversions and NumPy's promotion. Where NumPy would raise or be undefined, Python takes over."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ..._language.elements import Element, boolean, float32, float64, int32
from ..._language.listings import Operand
from ..._schedule.groups.nodes import DType
from ..loops.code import FALSE, TRUE, Code, literal
from ..loops.context import Context
from ..loops.sweeps import mapped, stored
from ..loops.values import (
    BOOL,
    FLOAT,
    INT,
    NO_PLACE,
    PYTHON_TYPES,
    Lazy,
    Numeric,
    Parts,
    Scalar,
    View,
    element_of,
    is_narrow,
)
from ..tracer.stops import Fallback
from ..tracer.values import Value

_FLOAT32 = np.dtype(np.float32)


def numeric(cx: Context, value: Value) -> Numeric:
    if isinstance(value, Scalar | View | Lazy):
        return value
    example = cx.t.example(value)
    if isinstance(example, np.ndarray | np.generic):
        raise Fallback(f"a {type(example).__name__} of {example.dtype}")
    raise Fallback("an integer of more than 64 bits" if type(example) is int else "")


def are_numeric(*values: Value) -> bool:
    return all(isinstance(each, Scalar | View | Lazy) for each in values)


def converted(code: Code, parts: Parts, dtype: DType) -> Parts:
    """Convert an element as C does."""
    element = element_of(dtype)
    parts = tuple(code.convert(each, element) for each in parts)
    if dtype.kind == "c":
        return (*parts, literal(0, element))[:2]
    return (code.any(*parts),) if element == boolean else parts[:1]


def fits(code: Code, number: Operand, dtype: DType) -> Operand:
    """Return whether an integer dtype has the number, once a float is truncated."""
    limits, (kind, bits) = np.iinfo(dtype), number.element  # type: ignore[type-var]
    if kind == "float":
        whole = code.op("trunc", code.convert(number, float64))
        return code.all(code.le(limits.min, whole), code.lt(whole, limits.max + 1))
    low = -(2 ** (bits - 1)) if kind == "int" else 0
    tests = [code.le(limits.min, number)] if low < limits.min else []
    return code.all(
        *tests, *[code.le(number, limits.max)] if low + 2**bits - 1 > limits.max else []
    )


def is_exact_as_float(code: Code, x: Scalar) -> Operand:
    if x.dtype.kind not in "iu" or x.dtype.itemsize < 8:
        return TRUE
    return code.all(code.le(x.value, 2**53), *[code.le(-(2**53), x.value)] * (x.dtype.kind == "i"))


def cast(cx: Context, x: Numeric, dtype: DType) -> Numeric:
    """Return `x.astype(dtype)`, or `x` itself if it has that dtype."""
    code = cx.code
    if x.dtype == dtype:
        return x
    if x.dtype.kind == "c" and dtype.kind not in "cb":
        raise Fallback("a cast that drops an imaginary part")
    if is_narrow(dtype):
        return _narrowed(cx, x, dtype)
    if is_narrow(x.dtype):
        x = mapped(cx, _FLOAT32, lambda parts: converted(code, parts, _FLOAT32), x)
        return cast(cx, x, dtype)
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return mapped(cx, dtype, lambda parts: converted(code, parts, dtype), x)

    def truncated(parts: Parts) -> Parts:
        cx.check(fits(code, parts[0], dtype))
        return converted(code, parts, dtype)

    return stored(cx, mapped(cx, dtype, truncated, x))


def _narrowed(cx: Context, x: Numeric, dtype: DType) -> Numeric:
    """Round to a narrow float. Whether ml_dtypes rounds twice varies, so Python decides where that shows."""
    code, element = cx.code, element_of(dtype)
    is_exact = x.dtype == _FLOAT32 or x.dtype.itemsize < 4
    if is_narrow(x.dtype) and dtype.isbuiltin == x.dtype.isbuiltin:
        raise Fallback("a cast between two dtypes of ml_dtypes")

    def rounded(parts: Parts) -> Parts:
        near = code.convert(parts[0], float32)
        if is_exact:
            return (code.convert(near, element),)
        # A float32 that is rounded to odd keeps all that a second rounding needs.
        wide, back, bits = (
            code.convert(parts[0], float64),
            code.convert(near, float64),
            code.bitcast(near, int32),
        )
        is_even = code.all(code.ne(wide, back), code.eq(code.op("and", bits, 1), 0))
        is_low = code.lt(code.op("abs", back), code.op("abs", wide))
        odd = code.select(is_even, code.select(is_low, code.add(bits, 1), code.sub(bits, 1)), bits)
        once = code.convert(code.bitcast(odd, float32), element)
        if dtype.isbuiltin != 1:
            storage = Element("uint", element.bits)
            cx.check(
                code.eq(
                    *(code.bitcast(each, storage) for each in (once, code.convert(near, element)))
                )
            )
        return (once,)

    result = mapped(cx, dtype, rounded, x)
    return result if is_exact or dtype.isbuiltin == 1 else stored(cx, result)


def packed(cx: Context, x: Scalar, dtype: DType) -> Scalar:
    """Convert a number as a store to an array does: an integer must fit, and rounds through a float64."""
    if (
        is_narrow(dtype)
        and x.dtype != dtype
        and dtype.isbuiltin != 1
        and x.dtype not in (INT, FLOAT, _FLOAT32)
    ):
        raise Fallback(f"this number as a {dtype}")
    if x.dtype.kind in "iu" and dtype.kind in "iu":
        cx.check(fits(cx.code, x.value, dtype))
    elif dtype.kind in "fcV" and element_of(dtype) != float64:
        cx.check(is_exact_as_float(cx.code, x))
    return Scalar(dtype, cast(cx, x, dtype).parts)  # type: ignore[union-attr]


def itself_or(cx: Context, x: Scalar, new: Scalar) -> Scalar:
    """Return the result of a step that gives its very argument if that already has the result's type."""
    if x.dtype != new.dtype:
        return new
    source = cx.code.select(cx.code.eq(x.is_numpy, new.is_numpy), x.source, NO_PLACE)
    return dataclasses.replace(new, source=source)


def promotion_types(cx: Context, args: Sequence[Numeric]) -> list[DType | type]:
    """Return each dtype, or the type of a Python number where it matters that it is one."""
    are_wide = all(each.dtype in PYTHON_TYPES for each in args)
    return [
        each.dtype
        if are_wide
        or not isinstance(each, Scalar)
        or each.dtype == BOOL
        or cx.decide(each.is_numpy)
        else PYTHON_TYPES[each.dtype]
        for each in args
    ]


def common_dtype(cx: Context, args: Sequence[Numeric]) -> DType:
    if (
        any(x.dtype.isbuiltin != 1 and is_narrow(x.dtype) for x in args)
        and len({x.dtype for x in args}) > 1
    ):
        raise Fallback("a dtype of ml_dtypes beside another")
    return np.result_type(
        *(each() if isinstance(each, type) else each for each in promotion_types(cx, args))
    )


def operand_as(cx: Context, x: Numeric, dtype: DType) -> Numeric:
    """Convert an operand to the dtype that promotion has chosen."""
    if (
        isinstance(x, Scalar)
        and x.dtype == INT
        and dtype not in PYTHON_TYPES
        and cx.code.settled(x.is_numpy) == FALSE
    ):
        return packed(cx, x, dtype) if dtype.kind in "iu" else cast(cx, cast(cx, x, FLOAT), dtype)
    return cast(cx, x, dtype)
