"""Which of NumPy's and SciPy's functions, methods and operators each op stands in for.

Only the names listed here are bound, so a name that a later NumPy adds is a break and no wrong result.
"""

import functools
import operator
import sys
import types
from collections.abc import Callable

import numpy as np

from ..._call.function import Function
from ..._ir.catalog import FUNCTIONS
from ..primitives import (
    MAP,
    PRIMITIVES,
    REDUCE,
    SCAN,
)
from ..primitives.references import IN_SCIPY
from ..program.instructions import Relation
from ..tracer.arrays import Array, Selected
from ..tracer.effects import Declaration, Effect, Rule, declare, finders
from ..tracer.pure import is_immutable
from ..tracer.stops import Fallback
from ..tracer.trace import Trace
from ..tracer.values import Call, Value
from .building import array_of, copied, plain_array
from .computing import apply
from .quantized import dequantized

_METHODS = {
    name: (name,)
    for name in "sum prod mean var std max min any all argmax argmin cumsum cumprod clip round".split()  # noqa: SIM905
} | {"conjugate": ("conjugate", "conj")}
ARITHMETIC = {
    **{"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "mod": "remainder"},
    **{"floordiv": "floor_divide", "pow": "power", "lshift": "left_shift", "rshift": "right_shift"},
    **{"and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor"},
}
OTHER_OPERATORS = {
    **{"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal", "eq": "equal"},
    **{
        "ne": "not_equal",
        "neg": "negative",
        "pos": "positive",
        "invert": "invert",
        "abs": "absolute",
    },
}
_FROM_SCIPY = {theirs: ours for ours, theirs in IN_SCIPY.items()}


def _op(name: str, plain: Callable[..., object], most: int = sys.maxsize) -> Rule:
    """`most` limits the positional arguments to those that mean the same to both functions."""

    def rule(t: Trace, /, *args: Value, **named: Value) -> Value:
        if not any(
            isinstance(t.resolve(each), Array | Selected) for each in (*args, *named.values())
        ):
            return NotImplemented
        if name == "where" and len(args) == 1:  # That is `nonzero`.
            return NotImplemented
        if len(args) > most:
            raise Fallback(f"more than {most} positional arguments")
        return apply(FUNCTIONS[name], plain, t, *args, **named)

    return rule


@MAP.in_groups(operator.pow)
def _power(t: Trace, base: Value, exponent: Value) -> Value:
    shortcut = _shortcut(t, base, exponent)
    return Call(shortcut, (base,)) if shortcut else NotImplemented


def _shortcut(t: Trace, base: Value, exponent: Value) -> np.ufunc | None:
    """Return the ufunc that the operator `**` uses for this exponent in place of `np.power`."""
    x, kind = t.resolve(base), t.type_of(exponent)
    array = array_of(t, x.values if isinstance(x, Selected) else x)
    if array is None or kind not in (int, float) or array.dtype.kind == "V":
        return None
    if array.dtype.kind == "b":
        raise Fallback("a power of booleans")
    choices: dict[float, np.ufunc] = (
        {2: np.square} if kind is int or array.dtype.kind == "f" else {}
    )
    if array.dtype.kind in "fc":
        choices |= {-1: np.reciprocal} if kind is int else {0.5: np.sqrt}
    return next(
        (
            each
            for number, each in choices.items()
            if t.test(t.resolve(exponent), Relation.EQUALS, number)
        ),
        None,
    )


def _in_place(
    name: str, otherwise: Callable[..., object], t: Trace, target: Value, other: Value
) -> Value:
    x, y = t.resolve(target), t.resolve(other)
    if not any(isinstance(each, Array | Selected) for each in (x, y)):
        return NotImplemented
    if is_immutable(t.type_of(x)):
        return Call(otherwise, (x, y))
    if not isinstance(x, Array | Selected) or not (
        isinstance(y, Array | Selected) or is_immutable(t.type_of(y))
    ):
        raise Fallback("a target or an operand that is no array or number")
    shortcut = _shortcut(t, x, y) if name == "power" else None
    function, args = (shortcut, (x,)) if shortcut else (getattr(np, name), (x, y))
    if isinstance(x, Array):
        return Call(function, args, {"out": x})
    result = t.call(function, *args)
    if not isinstance(result, Selected) or not np.can_cast(
        result.values.dtype, x.values.dtype, "same_kind"
    ):
        raise Fallback("a cast of selected elements")
    if result.values.shape != x.values.shape:
        raise Fallback("an operand that broadcasts the selected elements")
    x.values = copied(t, result.values, x.values.dtype)
    t.changes += 1
    return x


for _primitive in PRIMITIVES:
    for _name in _primitive.ops.split():
        _primitive.in_groups(getattr(np, _name))(_op(_name, getattr(np, _name)))
        declare(Effect.PURE, getattr(np, _name))
        for _own in _METHODS.get(_name, ()):
            for _method in getattr(np.ndarray, _own), getattr(np.generic, _own):
                _primitive.in_groups(_method)(_op(_own, _method, 3 if _own == "clip" else 2))
            declare(Effect.PURE, getattr(np.generic, _own))
for _own, _name in (ARITHMETIC | OTHER_OPERATORS).items():
    _operator = getattr(operator, f"__{_own}__")
    MAP.in_groups(_operator)(_op(_name, _operator))
    if _own in ARITHMETIC:
        MAP.in_groups(getattr(operator, f"__i{_own}__"))(
            functools.partial(_in_place, _name, _operator)
        )
MAP.in_groups(abs)(_op("absolute", abs))
MAP.in_groups(divmod)(_op("divmod", divmod))


@MAP.in_groups(np.ufunc.outer)
def _outer(t: Trace, ufunc: Value, a: Value, b: Value, /) -> Value:
    column = t.call(operator.getitem, plain_array(t, a), (..., *[None] * plain_array(t, b).ndim))
    return t.call(ufunc, column, b) if getattr(t.resolve(ufunc), "nin", 0) == 2 else NotImplemented


def _ufunc_method(method: str, t: Trace, ufunc: Value, /, *args: Value, **named: Value) -> Value:
    ufunc = t.resolve(ufunc)
    name = f"{getattr(ufunc, '__name__', '')}.{method}"
    if name not in FUNCTIONS or getattr(np, name.partition(".")[0]) is not ufunc:
        return NotImplemented
    try:
        return apply(FUNCTIONS[name], _bound(ufunc, method), t, *args, **named)
    except Fallback as stop:
        if stop.replacement:
            stop.replacement = functools.partial(_without_first, stop.replacement)
        raise


_bound = functools.cache(getattr)


def _without_first(
    function: Callable[..., object], _: object, /, *args: object, **named: object
) -> object:
    return function(*args, **named)


for _primitive, _name in (REDUCE, "reduce"), (SCAN, "accumulate"):
    _primitive.in_groups(getattr(np.ufunc, _name))(functools.partial(_ufunc_method, _name))


def _tilekerns(function: object) -> Declaration | None:
    if type(function) is Function and not function._geometry:
        return Declaration(function, Effect.ORDINARY, [functools.partial(apply, function, None)])
    is_dequantize = type(function) is types.FunctionType and function is FUNCTIONS.so_far.get(
        "dequantize"
    )
    return Declaration(function, rules=[dequantized]) if is_dequantize else None


def in_scipy(function: object) -> str | None:
    """Return the function's name if it is that very function of `scipy.special`."""
    if type(function) in (np.ufunc, types.FunctionType):
        name: str = function.__name__  # type: ignore[attr-defined]
        return name if vars(sys.modules.get("scipy.special", sys)).get(name) is function else None
    return None


def _refuse_wrapping(t: Trace, *args: Value, **named: Value) -> Value:
    """SciPy's softmax subtracts the largest element in the array's own dtype, where it may wrap."""
    x = array_of(t, args[0]) if args else None
    if x and (x.dtype.kind == "u" or x.dtype == np.int8):
        raise Fallback(f"the dtype {x.dtype}")
    return NotImplemented


def _scipys(function: object) -> Declaration | None:
    if (name := in_scipy(function) or "") in _FROM_SCIPY and callable(function):
        return Declaration(
            function,
            Effect.PURE,
            [_refuse_wrapping] * name.endswith("softmax") + [_op(_FROM_SCIPY[name], function, 2)],
        )
    return None


finders += _tilekerns, _scipys
