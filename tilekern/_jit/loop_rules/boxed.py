"""Pure functions of numbers whose algorithms are CPython's own. A loop calls them as Python objects."""

import functools
import math
from collections.abc import Sequence

from ..._language.elements import float64, int32, int64
from ..._language.listings import Operand
from ..._schedule.groups.nodes import DType
from .. import policy
from ..loops.boxing import applied, borrowed, boxed
from ..loops.code import FALSE
from ..loops.context import Context
from ..loops.values import BOOL, FLOAT, INT, Scalar, is_narrow
from ..tracer.effects import lowers
from ..tracer.values import Value
from .casts import converted

_RESULTS = {
    FLOAT: "hypot gamma lgamma log ldexp remainder nextafter ulp",
    INT: "gcd lcm isqrt factorial comb perm",
    BOOL: "isclose",
}
_ERRORS = ArithmeticError, TypeError, ValueError


def _called(cx: Context, function: object, args: Sequence[Scalar], dtype: DType) -> Operand:
    """Python repeats a call that fails. An exception of a signal's handler stays set."""
    code = cx.code
    cx.keep_gil()
    cx.spend(policy.BOXED_CALL_FUEL)
    result = applied(cx, function, [boxed(cx, each) for each in args])
    with code.otherwise(code.ne(result, 0)):
        is_own = cx.call_c("PyErr_ExceptionMatches", int32, borrowed(cx, _ERRORS))
        with code.when(code.ne(is_own, 0)):
            cx.call_c("PyErr_Clear", int64)
    cx.check(code.ne(result, 0))
    overflow = cx.on_stack([0])
    if dtype.kind == "f":
        number = cx.call_c("PyFloat_AsDouble", float64, result)
    else:
        number = cx.call_c("PyLong_AsLongLongAndOverflow", int64, result, overflow)
    cx.call_c("Py_DecRef", int64, result)
    cx.check(code.eq(code.get("load", int32, overflow, 0), 0))
    return converted(code, (number,), dtype)[0]


def _reals(args: Sequence[Value]) -> list[Scalar]:
    """Return no numbers unless all are integers or floats."""
    reals = [
        each
        for each in args
        if isinstance(each, Scalar) and each.dtype.kind in "iuf" and not is_narrow(each.dtype)
    ]
    return reals if len(reals) == len(args) else []


def _of_math(function: object, dtype: DType, cx: Context, *args: Value) -> Value:
    if function is math.log and len(args) == 1:  # The C library's is quicker.
        return NotImplemented
    # To `math`, a float64 is a float.
    reals = [Scalar(x.dtype, x.parts, FALSE) if x.dtype == FLOAT else x for x in _reals(args)]
    return Scalar(dtype, (_called(cx, function, reals, dtype),), FALSE) if reals else NotImplemented


for _dtype, _names in _RESULTS.items():
    for _function in (getattr(math, each) for each in _names.split()):
        lowers(_function)(functools.partial(_of_math, _function, _dtype))


@lowers(round)
def _round(cx: Context, *args: Value) -> Value:
    if len(reals := _reals(args)) != 2:
        return NotImplemented
    return Scalar(reals[0].dtype, (_called(cx, round, reals, reals[0].dtype),), reals[0].is_numpy)


@lowers(pow)
def _modular_power(cx: Context, *args: Value) -> Value:
    if len(reals := _reals(args)) != 3 or any(each.dtype != INT for each in reals):
        return NotImplemented
    cx.check(*(cx.code.not_(each.is_numpy) for each in reals))
    return Scalar(INT, (_called(cx, pow, reals, INT),), FALSE)


@lowers(int.bit_length)
def _bit_length(cx: Context, x: Value, /) -> Value:
    if not isinstance(x, Scalar) or x.dtype != INT:
        return NotImplemented
    return Scalar(INT, (_called(cx, int.bit_length, [x], INT),), FALSE)
