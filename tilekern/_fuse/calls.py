"""What an operator or a call in a fused function adds to its expression."""

import builtins
import functools
import math
import operator
from typing import Any

import numpy as np

from .._call.function import Function
from .._call.options import checked_options
from .._ir.catalog import FUNCTIONS, OPS
from .._ir.dtypes.table import DTYPES, REALS
from .._ir.ops import FusedOp
from .expression import NUMBERS, TRUTH, Traced, Writer

_OPS = {
    **{"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "power"},
    **{"floordiv": "floor_divide", "mod": "remainder", "lshift": "left_shift"},
    **{"rshift": "right_shift", "and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor"},
    **{"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal"},
    **{"gt": "greater", "ge": "greater_equal"},
    **{"neg": "negative", "pos": "positive", "not": "logical_not", "invert": "invert"},
}
OPERATORS = {
    getattr(operator, f"__{prefix}{name}__"): op
    for name, op in _OPS.items()
    for prefix in ("", "i")
    if hasattr(operator, f"__{prefix}{name}__")
}
_OTHER_IN_MATH = {"remainder", "isclose"}  # namesakes that mean something else
_ON_FLOATS_IN_MATH = {"pow", "fmod"}


class Unsupported(Exception):
    """Says what; the tracer adds where."""


def is_number(value: Any) -> bool:
    if isinstance(value, np.generic):
        return DTYPES.get(value.dtype.name) in REALS
    return type(value) is Traced or type(value) in NUMBERS


def described(value: Any) -> str:
    if isinstance(name := getattr(value, "__name__", None), str):
        return repr(name)
    return "None" if value is None else f"a value of type {type(value).__name__}"


def apply(writer: Writer, condition: Any, op: str, *values: Any, **fields: Any) -> Any:
    _check_numbers(values)
    return writer.call(op, *values, guard=condition, **fields)


def _check_numbers(values: Any) -> None:
    for value in values:
        if not is_number(value):
            raise Unsupported(f"{described(value)} as a real number")


def call(
    writer: Writer, condition: Any, function: Any, args: list[Any], keywords: dict[str, Any]
) -> Any:
    do, name = functools.partial(apply, writer, condition), getattr(function, "__name__", "")
    wrong_arguments = Unsupported(f"a call of {name!r} with these arguments")
    if function is builtins.min or function is builtins.max:
        if keywords or len(args) < 2:
            raise wrong_arguments
        return functools.reduce(functools.partial(do, f"{name}imum"), args)
    if isinstance(function, type) and (function in NUMBERS or issubclass(function, np.generic)):
        if keywords or len(args) != 1:
            raise wrong_arguments
        if function in (bool, float):  # as in `math`, floats stay floats
            return do(TRUTH, *args) if function is bool else do("multiply", *args, 1.0)
        if function is int and type(args[0]) in NUMBERS and math.isfinite(args[0]):
            return int(args[0])
        return do("astype", *args, options=(("dtype", _dtype_name(function)),))
    own = function if isinstance(function, Function) else _namesake(function, name)
    if own is None or own._op.reduces:
        raise Unsupported(f"a call of {described(function)}")
    is_pythons = function is getattr(math, name, None) or function is getattr(builtins, name, None)
    if is_pythons and name != "round" and (keywords or len(args) != len(own._op.inputs)):
        raise wrong_arguments
    if name in _ON_FLOATS_IN_MATH and function is getattr(math, name):
        args = [do("multiply", args[0], 1.0), args[1]]
    try:
        results = _call_op(writer, condition, own, args, keywords)
    except (TypeError, ValueError):
        raise wrong_arguments from None
    return results[0] if len(results) == 1 else tuple(results)


def _namesake(function: Any, name: str) -> Function | None:
    modules = (np, builtins) if name in _OTHER_IN_MATH else (np, builtins, math)
    if any(function is getattr(module, name, None) for module in modules):
        own = FUNCTIONS.get(name)
        return own if isinstance(own, Function) else None
    return None


def _call_op(
    writer: Writer, condition: Any, function: Function, args: list[Any], keywords: dict[str, Any]
) -> list[Any]:
    bound = function._bound(tuple(args), keywords)
    op, given = bound.op, bound.options
    if bound.mask is not None or any(out is not None for out in bound.outs):
        raise Unsupported(f"out= or where= of {op.name!r}")
    if any(type(each) is Traced for each in given.values()):
        raise Unsupported(f"an option of {op.name!r} that is not a constant")
    _check_numbers(
        each for n, each in enumerate(bound.inputs) if each is not None or n not in op.optional
    )
    changed = [name for name, value in given.items() if value is not op.defaults.get(name)]
    checked = checked_options(op, given)
    options = tuple((n, _dtype_name(checked[n]) if n == "dtype" else checked[n]) for n in changed)
    if isinstance(op, FusedOp):
        if options:
            raise Unsupported(f"{options[0][0]}= of the fused function {op.name!r}")
        return writer.inline(op.expression, bound.inputs, condition)  # type: ignore[attr-defined]
    assert op is OPS[op.name]
    parts = range(op.results)
    return [
        writer.call(op.name, *bound.inputs, guard=condition, options=options, part=n) for n in parts
    ]


def _dtype_name(dtype: Any) -> str:
    row = DTYPES.get(np.dtype(dtype).name)
    if row is None or row not in REALS:
        raise Unsupported("a cast to other than a real dtype")
    return row.name
