"""Lets the tracer do a call in a loop once for all rounds, if no round affects its result."""

import functools
import operator
import types

import numpy as np

from ..._bytecode import intrinsics
from ..tracer.effects import Declaration, Effect
from ..tracer.interpreter import Interpreter
from ..tracer.stops import Fallback
from ..tracer.values import Call, Frame, Method, Ref, Value, Virtual
from .containers import materialized
from .context import Context
from .paths import is_consumer
from .values import Computed, Cursor, Scalar, inside, is_computed

# The tracer's rules for these read no array, and change nothing but the heap.
ON_OBJECTS = (
    getattr,
    hasattr,
    setattr,
    isinstance,
    len,
    type,
    bool,
    intrinsics.unpack,
    operator.is_,
    operator.getitem,
    operator.setitem,
)
_STORES = setattr, operator.setitem
_IMMUTABLE = (
    *(types.NoneType, int, float, complex, str, bytes, range, slice, type),
    *(np.bool, np.number, np.dtype, np.finfo, np.iinfo),
)


def by_tracer(
    cx: Context, interpreter: Interpreter, declaration: Declaration | None, call: Call
) -> Value:
    function, t = call.function, cx.t
    if declaration is None or not declaration.is_traced:
        return _entered(cx, interpreter.dispatch(call))
    is_store = any(function is each for each in _STORES)
    args = (*map(known, call.args[: 2 if is_store else None]), *call.args[2:] * is_store)
    call = Call(function, args, {name: known(each) for name, each in call.keywords.items()})
    if any(function is each for each in ON_OBJECTS):
        if is_store:
            call = call._replace(args=(*args[:2], materialized(cx, args[2])))
            require_lasting(call.args[2])
        return _plain(cx, function, interpreter.dispatch(call))
    if declaration.effect not in (Effect.PURE, Effect.OPERATOR) or is_computed(
        (args, *call.keywords.values())
    ):
        raise Fallback
    result = interpreter.dispatch(call)
    # The call is made once for all rounds, which must not share a result that can change.
    if not all(is_shareable(t.example(each)) for each in inside(result) if isinstance(each, Ref)):
        raise Fallback
    return _plain(cx, function, result)


def is_shareable(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(is_shareable, value))
    return isinstance(value, _IMMUTABLE)


def known(value: Value) -> Value:
    """Return a scalar whose value is known as the plain constant that the tracer expects."""
    if type(value) is tuple:
        return tuple(map(known, value))
    constant = value.constant() if isinstance(value, Scalar) else None
    return value if constant is None else constant


def _plain(cx: Context, function: Value, result: Value) -> Value:
    if isinstance(result, Call):
        return result
    if any(
        isinstance(each, Virtual) and not isinstance(each, Computed | Method)
        for each in inside(result)
    ):
        raise Fallback
    return cx.inputs.integer(result) if function is len else result


def _entered(cx: Context, result: Value) -> Value:
    if isinstance(result, Frame):
        names = result.scope.routine.variables
        result.variables[:] = map(functools.partial(materialized, cx), result.variables, names)
        # A comprehension and a consumer use their iterator once.
        takes_iterator = names[:1] == (".0",) or is_consumer(result)
        require_lasting(tuple(result.variables[takes_iterator:]))
    elif not isinstance(result, Call):
        raise Fallback
    return result


def require_lasting(value: Value) -> None:
    """Refuse to store a new mutable object. Each path has its own copy, so aliases would diverge."""
    for each in inside(value):
        if isinstance(each, Virtual) and (
            isinstance(each, Cursor) or not isinstance(each, Computed | Method)
        ):
            name = "iterator" if isinstance(each, Cursor) else each.kind.__name__
            raise Fallback(f"a new {name} that is kept")
