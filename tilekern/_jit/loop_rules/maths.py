"""`math`, and the built-in functions of numbers. They give CPython's bits, and leave its errors to it."""

import functools
import math
import operator
from collections.abc import Callable

import numpy as np

from ..._language.elements import float64, int32, int64
from ..._language.listings import Operand
from ..loops.code import FALSE
from ..loops.context import Context
from ..loops.sweeps import load
from ..loops.values import BOOL, COMPLEX, DTYPES, FLOAT, INT, Scalar, View, is_narrow, python_number
from ..tracer.effects import lowers
from ..tracer.stops import Fallback
from ..tracer.values import List, Value
from .arithmetic import on_scalars, power
from .casts import converted, is_exact_as_float, itself_or, packed
from .elements import inlined, is_finite

# For finite arguments and results, `math` returns what the C library does.
_FROM_C = """
    exp exp2 expm1 log log2 log10 log1p cbrt erf erfc
    sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
"""
_INLINED = {
    "isnan": np.isnan,
    "isinf": np.isinf,
    "isfinite": np.isfinite,
    "fabs": np.fabs,
    "copysign": np.copysign,
}
_ROUNDINGS = {
    math.floor: np.floor,
    math.ceil: np.ceil,
    math.trunc: np.trunc,
    round: np.rint,
    int: np.trunc,
}


def _on_reals(count: int, *functions: object) -> Callable[[Callable[..., Value]], None]:
    """Register a rule that takes so many float64 operands, converted as `float` does."""

    def register(rule: Callable[..., Value]) -> None:
        @lowers(*functions)
        def converting(cx: Context, *args: Value) -> Value:
            reals = [each for each in args if isinstance(each, Scalar) and each.dtype.kind != "c"]
            if not len(args) == len(reals) == count:
                return NotImplemented
            return rule(cx, *(cx.code.convert(each.value, float64) for each in reals))

    return register


def _checked(cx: Context, result: Operand, *args: Operand) -> Scalar:
    """Python sees to infinities, since they may be errors. One NaN argument just gives a NaN."""
    code = cx.code
    is_nan = code.ne(args[0], args[0]) if len(args) == 1 else FALSE
    cx.check(code.any(is_finite(code, result, *args[: 2 * (len(args) > 1)]), is_nan))
    return python_number(FLOAT, result)


def _from_c(name: str, cx: Context, *args: Operand) -> Scalar:
    return _checked(cx, cx.call_c(name, float64, *args), *args)


def _inline(ufunc: np.ufunc, cx: Context, *args: Operand) -> Scalar:
    function = inlined(ufunc, "f")
    assert function
    (result,) = function(cx.code, *((each,) for each in args))
    return python_number(FLOAT if result.element == float64 else BOOL, result)


for _name in _FROM_C.split():
    _on_reals(1, getattr(math, _name))(functools.partial(_from_c, _name))
for _name in "atan2", "fmod":
    _on_reals(2, getattr(math, _name))(functools.partial(_from_c, _name))
for _name, _ufunc in _INLINED.items():
    _on_reals(_ufunc.nin, getattr(math, _name))(functools.partial(_inline, _ufunc))
_on_reals(2, math.pow)(lambda cx, a, b: _checked(cx, power(cx, a, b), a, b))
_on_reals(1, math.radians)(lambda cx, x: python_number(FLOAT, cx.code.mul(x, math.pi / 180)))
_on_reals(1, math.degrees)(lambda cx, x: python_number(FLOAT, cx.code.mul(x, 180 / math.pi)))
_on_reals(2, complex)(lambda cx, x, y: python_number(COMPLEX, x, y))


@_on_reals(1, math.sqrt)
def _sqrt(cx: Context, x: Operand) -> Value:
    cx.check(cx.code.not_(cx.code.lt(x, 0)))
    return python_number(FLOAT, cx.code.op("sqrt", x))


@_on_reals(1, math.modf)
def _modf(cx: Context, x: Operand) -> Value:
    code, whole = cx.code, cx.code.op("trunc", x)
    cx.check(is_finite(code, x))
    return python_number(FLOAT, code.op("copysign", code.sub(x, whole), x)), python_number(
        FLOAT, whole
    )


@_on_reals(1, math.frexp)
def _frexp(cx: Context, x: Operand) -> Value:
    code, place = cx.code, cx.on_stack([0])
    cx.check(is_finite(code, x))
    fraction = python_number(FLOAT, cx.call_c("frexp", float64, x, place))
    return fraction, python_number(INT, code.convert(code.get("load", int32, place, 0), int64))


@lowers(complex)
def _complex(cx: Context, *args: Value) -> Value:
    if len(args) != 1 or not isinstance(x := args[0], Scalar):
        return NotImplemented
    return itself_or(cx, x, python_number(COMPLEX, *converted(cx.code, x.parts, COMPLEX)))


@lowers(float)
def _float(cx: Context, *args: Value) -> Value:
    if len(args) != 1 or not isinstance(x := args[0], Scalar) or x.dtype.kind == "c":
        return NotImplemented
    return itself_or(cx, x, python_number(FLOAT, cx.code.convert(x.value, float64)))


def _rounded(function: object, cx: Context, *args: Value) -> Value:
    x = args[0] if len(args) == 1 else None
    if not isinstance(x, Scalar) or x.dtype.kind == "c":
        return NotImplemented
    if function is not int:
        # Only float64 among NumPy's scalars has all these methods, and `math` makes a float of the others.
        if x.dtype == BOOL or is_narrow(x.dtype) or (function is math.trunc and x.dtype != FLOAT):
            raise Fallback
        cx.check(is_exact_as_float(cx.code, x))
    if x.dtype.kind == "f" and function is not int:
        x = _inline(_ROUNDINGS[function], cx, cx.code.convert(x.value, float64))
    return python_number(INT, packed(cx, x, INT).value)


for _function in _ROUNDINGS:
    lowers(_function)(functools.partial(_rounded, _function))


@lowers(np.generic.item)
def _item(cx: Context, x: Value) -> Value:
    if not isinstance(x, Scalar):
        return NotImplemented
    dtype = {"b": BOOL, "f": FLOAT, "V": FLOAT, "c": COMPLEX}.get(x.dtype.kind, INT)
    return python_number(dtype, *packed(cx, x, dtype).parts)


def _numpy_scalar(dtype: np.dtype[np.generic], cx: Context, *args: Value) -> Value:
    if len(args) != 1 or not isinstance(x := args[0], Scalar):
        return NotImplemented
    if x.dtype.kind in "iu" and cx.decide(x.is_numpy):
        return Scalar(dtype, converted(cx.code, x.parts, dtype))
    return packed(cx, x, dtype)


for _kind, _dtype in DTYPES.items():
    lowers(_kind)(functools.partial(_numpy_scalar, _dtype))


@lowers(bool, operator.truth)
def _truth(cx: Context, *args: Value) -> Value:
    if len(args) != 1 or not isinstance(x := args[0], Scalar | View):
        return NotImplemented
    if isinstance(x, View):
        cx.check(cx.code.eq(cx.code.product(x.shape), 1))
    parts = x.parts if isinstance(x, Scalar) else load(cx.code, x.dtype, x.address)
    return python_number(BOOL, *converted(cx.code, parts, BOOL))


@lowers(operator.not_)
def _not(cx: Context, x: Value) -> Value:
    """The decoder has already made its argument a bool."""
    return (
        python_number(BOOL, cx.code.not_(x.value))
        if isinstance(x, Scalar) and x.dtype == BOOL
        else NotImplemented
    )


def _extreme(ufunc: np.ufunc, cx: Context, *args: Value) -> Value:
    """Python keeps the first of equals, and whichever comes first beside a NaN."""
    items = args[0] if len(args) == 1 else args
    items = items.items if isinstance(items, List) else items
    if (
        not isinstance(items, tuple | list)
        or not items
        or not all(isinstance(each, Scalar) for each in items)
    ):
        return NotImplemented
    if any(each.dtype.kind == "c" for each in items):
        raise Fallback
    best, *others = items
    for each in others:
        best = chosen(cx, on_scalars(cx, ufunc, each, best).value, each, best)
    return best


def chosen(cx: Context, condition: Operand, a: Scalar, b: Scalar) -> Scalar:
    if a.dtype != b.dtype:
        return a if cx.decide(condition) else b
    pairs = zip(*((*x.parts, x.is_numpy, x.source) for x in (a, b)), strict=True)
    *parts, is_numpy, source = (cx.code.select(condition, *pair) for pair in pairs)
    return Scalar(a.dtype, tuple(parts), is_numpy, source)


lowers(min)(functools.partial(_extreme, np.less))
lowers(max)(functools.partial(_extreme, np.greater))
