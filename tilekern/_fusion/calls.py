"""What an operator or a call in a fused function adds to the graph."""

import builtins
import functools
import math
import operator
from typing import Any

import numpy as np

from .._calls.catalog import entry_of
from .._dtypes.table import REALS, row_for
from .._planning.ops import DeclaredOp
from .graph import NUMBERS, GraphBuilder, Traced
from .op import GraphOp
from .unary import FROM_MATH

OPERATORS = {
    **{"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "**": "power"},
    **{"//": "floor_divide", "%": "remainder", "<<": "left_shift", ">>": "right_shift"},
    **{"&": "bitwise_and", "|": "bitwise_or", "^": "bitwise_xor"},
    **{"==": "equal", "!=": "not_equal", "<": "less", "<=": "less_equal"},
    **{">": "greater", ">=": "greater_equal"},
}
# On constants these are done now, exactly, so that the result is checked like a literal.
_FOLDED = {
    **{
        "add": operator.add,
        "subtract": operator.sub,
        "multiply": operator.mul,
        "negative": operator.neg,
    },
    **{
        "equal": operator.eq,
        "not_equal": operator.ne,
        "less": operator.lt,
        "less_equal": operator.le,
    },
    **{"greater": operator.gt, "greater_equal": operator.ge, "logical_not": operator.not_},
}
_SETTINGS: dict[str, tuple[Any, ...]] = {"precision": ("high", "fast"), "saturate": (False, True)}


class Unsupported(Exception):
    """Says what; the tracer adds where."""


def is_number(value: Any) -> bool:
    if isinstance(value, np.generic):
        return value.dtype.name in {dtype.name for dtype in REALS}
    return type(value) is Traced or type(value) in NUMBERS


def described(value: Any) -> str:
    name = getattr(value, "__name__", None)
    return (
        repr(name)
        if isinstance(name, str)
        else "None"
        if value is None
        else f"a value of type {type(value).__name__}"
    )


def apply(
    graph: GraphBuilder, condition: Traced | None, op: str, *values: Any, **fields: Any
) -> Any:
    if op in _FOLDED and all(type(value) in NUMBERS for value in values):
        return _FOLDED[op](*values)  # type: ignore[operator]
    if (
        op in ("power", "left_shift")
        and all(type(value) is int for value in values)
        and 0 <= values[1] <= 1024
    ):
        return values[0] ** values[1] if op == "power" else values[0] << values[1]
    for value in values:
        if not is_number(value):
            raise Unsupported(f"{described(value)} as a real number")
    return graph.call(
        op, *values, guard=condition.node if condition and op == "power" else None, **fields
    )


def call(
    graph: GraphBuilder,
    condition: Traced | None,
    function: Any,
    args: list[Any],
    keywords: dict[str, Any],
) -> Any:
    do, name = functools.partial(apply, graph, condition), getattr(function, "__name__", "")
    entry = entry_of(function)
    op = entry.ops[0] if entry else None
    if entry and isinstance(op, DeclaredOp) and op.results == 1:
        fields: dict[str, Any] = {}
        if op.name == "astype" and len(args) == 2:
            fields["dtype"] = _dtype_name(args.pop())
        for key, value in keywords.items():
            if (
                key not in (function.__kwdefaults__.keys() & _SETTINGS)
                or value not in _SETTINGS[key]
            ):
                raise Unsupported(f"this {key}= of {name!r}")
            fields["setting"] = _SETTINGS[key].index(value)
        if len(args) == len(op.parameters) and (op.name != "astype" or "dtype" in fields):
            return do(op.name, *args, **fields)
    elif isinstance(op, GraphOp):
        args = op.with_defaults(args)
        if not keywords and len(args) == len(op.parameters) and all(map(is_number, args)):
            return graph.inline(op.graph, args, condition)
    elif function is builtins.min or function is builtins.max:
        if not keywords and len(args) > 1:
            return functools.reduce(functools.partial(do, f"{name}imum"), args)
    elif function is abs or (name in FROM_MATH and function is getattr(math, name)):
        if not keywords and len(args) == 1:
            return do("absolute" if function is abs else name, *args)
    else:
        raise Unsupported(f"a call of {described(function)}")
    raise Unsupported(f"a call of {name!r} with these arguments")


def _dtype_name(dtype: Any) -> str:
    try:
        row = row_for("astype", np.dtype(dtype))
    except (TypeError, ValueError):
        row = None
    if row not in REALS or row is None:
        raise Unsupported("astype to other than a constant real dtype")
    return row.name
