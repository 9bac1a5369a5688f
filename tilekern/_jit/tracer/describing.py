"""Names steps for `explain`. Only messages depend on this, so it needs no guards."""

import operator
import re
import types

import numpy as np

from .stops import Fallback, Severity
from .trace import ARRAY_TYPES, Trace, is_numpy_number
from .values import Call, Frame, Function, Instance, Method, Value, Virtual

_PLAIN_TYPES = {
    *ARRAY_TYPES,
    *(bool, int, float, complex, str, tuple, list, slice, type(None), type(...)),
}
_ARITHMETIC = {
    **{"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%"},
    **{"pow": "**", "matmul": "@", "lshift": "<<", "rshift": ">>", "and": "&", "or": "|"},
    "xor": "^",
}
_SYMBOLS = {
    id(getattr(operator, f"__{name}__")): symbol
    for name, symbol in {
        **_ARITHMETIC,
        **{f"i{name}": f"{symbol}=" for name, symbol in _ARITHMETIC.items()},
        **{"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "gt": ">", "ge": ">=", "contains": "in"},
        **{"neg": "-", "pos": "+", "invert": "~", "getitem": "[]", "setitem": "[]="},
    }.items()
}


def is_operator(function: Value) -> bool:
    return id(function) in _SYMBOLS


def explained(t: Trace, call: Call, stop: Fallback, caller: Frame | None) -> str:
    """Return a break's reason: the step, and then the form of it that a rule did not take."""
    if stop.replacement or (stop.reason and stop.severity is Severity.SHOWN):
        return stop.reason
    name = described(t, call, caller)
    # An operator's name may tell the operand's type already.
    if not stop.form or call.function is bool or (is_operator(call.function) and " on a " in name):
        return name
    return f"{name}: {stop.form}"


def described(t: Trace, call: Call, caller: Frame | None = None) -> str:
    function = t.example(call.function)
    if function is bool:
        return "a branch on the data"
    if isinstance(function, Function):
        return f"a call of {function.code.co_name}"
    if isinstance(function, Method):
        return described(t, Call(function.function), caller)
    if is_operator(function):
        kinds = (_kind(t, operand) for operand in call.args)
        others = [kind for kind in kinds if not (kind in _PLAIN_TYPES or is_numpy_number(kind))]
        return f"the operator {_SYMBOLS[id(function)]}" + "".join(
            f" on a {kind.__name__}" for kind in others[:1]
        )
    if type(function) is types.MethodDescriptorType:
        return f"the method {function.__name__}"
    return f"a call of {_name(function, caller)}"


def _name(function: object, caller: Frame | None) -> str:
    """Return the callable's own name, unless the caller knows it only by another, such as `np.abs`."""
    kind = function.kind if isinstance(function, Instance) else type(function)
    # This runs none of the user's code: a compiled callable has its name in a descriptor.
    is_compiled = type(vars(kind).get("__name__")) is types.GetSetDescriptorType
    is_named = is_compiled or kind.__module__ in ("builtins", "numpy") or issubclass(kind, type)
    own = str(getattr(function, "__name__", "an object")) if is_named else kind.__name__
    if caller is None or own in (names := caller.scope.routine.code.co_names):
        return own
    tables = caller.scope.names, vars(np)
    return next(
        (name for name in names for table in tables if table.get(name, own) is function), own
    )


def _kind(t: Trace, value: Value) -> type:
    return value.kind if isinstance(value, Virtual) else type(t.example(value))


def unknown_arguments(t: Trace, call: Call, message: str) -> str:
    """Say which of a call's arguments a rule does not know, given its error's message."""
    for name in re.findall(r"keyword arguments?:? '(\w+)", message):
        if name in call.keywords:
            return f"the keyword {name}"
    given = [_kind(t, value).__name__ for value in call.args]
    given += (f"{name}={_kind(t, value).__name__}" for name, value in call.keywords.items())
    return f"the arguments ({', '.join(given)})"
