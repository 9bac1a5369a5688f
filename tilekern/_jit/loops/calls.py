"""Translates a call in a loop: by a rule, by the tracer if no round affects it, or by inlining."""

import operator
import types

import numpy as np

from ..bytecode import primitives
from ..program.errors import STEP_ERRORS, is_from_signal_handler
from ..tracer.calls import described
from ..tracer.effects import Effect, declaration_of
from ..tracer.interpreter import Interpreter
from ..tracer.recorder import is_constant
from ..tracer.stops import Cut, Fallback
from ..tracer.values import Call, Frame, Method, Ref, Value, Virtual
from .context import Context, rules
from .sweeps import long_axes, stored
from .values import Computed, Cursor, Lazy, Scalar, View, inside, is_computed, members

# The tracer's rules for these read no array, and change nothing but the heap.
_ON_OBJECTS = (
    getattr,
    hasattr,
    setattr,
    isinstance,
    len,
    type,
    bool,
    primitives.unpack,
    operator.is_,
    operator.getitem,
    operator.setitem,
)
_STORES = setattr, operator.setitem
# What these do with an array does not depend on the order of its axes in memory.
_IN_ANY_ORDER = *_ON_OBJECTS, iter, zip, enumerate, primitives.build_tuple, primitives.build_list
_IMMUTABLE = (
    *(types.NoneType, int, float, complex, str, bytes, range, slice, type),
    *(np.bool, np.number, np.dtype, np.finfo, np.iinfo),
)


def translated(cx: Context, interpreter: Interpreter, call: Call) -> Value:
    """Return the call's result, or the frame of a Python function. Raise a `Fallback` that has a reason."""
    result: Value = call
    try:
        while isinstance(result, Call):
            result = _step(cx, interpreter, call := result)
    except (Fallback, Cut, *STEP_ERRORS, Warning) as error:
        if isinstance(error, STEP_ERRORS) and is_from_signal_handler(error):
            raise
        raise Fallback(getattr(error, "reason", "") or _described(cx, call)) from None
    return result


def _step(cx: Context, interpreter: Interpreter, call: Call) -> Value:
    function = cx.t.resolve(call.function)
    if isinstance(function, Method):
        return Call(function.function, (function.owner, *call.args), call.keywords)
    if isinstance(function, Computed | Lazy):
        raise Fallback
    example = cx.t.example(function)
    is_ufunc = type(example) is np.ufunc  # They all share a rule, which takes the ufunc first.
    _, own = rules.get(id(np.ufunc if is_ufunc else example), (None, []))
    if own and isinstance(function, Ref):
        function = cx.t.recorder.pin(function)
    leading = (function,) * is_ufunc
    for rule, takes_lazies in own:
        if not takes_lazies:
            call = _in_memory(cx, call)
        named = {name: cx.imported(each) for name, each in call.keywords.items()}
        args = tuple(map(cx.imported, call.args))
        if not any(example is each for each in _IN_ANY_ORDER):
            _require_order((args, *named.values()))
        if (result := rule(cx, *leading, *args, **named)) is not NotImplemented:
            return result
    return _by_tracer(cx, interpreter, _in_memory(cx, call._replace(function=function)))


def _require_order(value: Value) -> None:
    for each in inside(value):
        if isinstance(each, View) and not each.is_apart and len(long_axes(each, 0)) > 1:
            raise Fallback("an op on a broadcast array or on overlapping windows")


def _in_memory(cx: Context, call: Call) -> Call:
    args = tuple(stored(cx, each) for each in call.args)
    return Call(call.function, args, {n: stored(cx, each) for n, each in call.keywords.items()})


def _by_tracer(cx: Context, interpreter: Interpreter, call: Call) -> Value:
    function, t = call.function, cx.t
    declaration = (
        declaration_of(t.example(function))
        if is_constant(function) or t.type_of(function) is types.FunctionType
        else None
    )
    if declaration is None:
        return _entered(interpreter.dispatch(call))
    is_store = any(function is each for each in _STORES)
    args = (*map(_known, call.args[: 2 if is_store else None]), *call.args[2:] * is_store)
    call = Call(function, args, {name: _known(each) for name, each in call.keywords.items()})
    if any(function is each for each in _ON_OBJECTS):
        if is_store:
            require_lasting(args[2])
        return _plain(cx, function, interpreter.dispatch(call))
    if declaration.effect not in (Effect.PURE, Effect.OPERATOR) or is_computed(
        (args, *call.keywords.values())
    ):
        raise Fallback
    result = interpreter.dispatch(call)
    # The call is made once for all rounds, which must not share a result that can change.
    if not all(_is_immutable(t.example(each)) for each in inside(result) if isinstance(each, Ref)):
        raise Fallback
    return _plain(cx, function, result)


def _is_immutable(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_immutable, value))
    return isinstance(value, _IMMUTABLE)


def _known(value: Value) -> Value:
    """Return a scalar whose value is known as the plain constant that the tracer expects."""
    if type(value) is tuple:
        return tuple(map(_known, value))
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


def _entered(result: Value) -> Value:
    if isinstance(result, Frame):
        require_lasting(tuple(result.variables))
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


def _described(cx: Context, call: Call) -> str:
    if call.function is getattr:
        return f"the attribute {call.args[1]}"
    function = cx.t.example(call.function)
    name = described(cx.t, Call(None if isinstance(function, Computed | Lazy) else call.function))
    others = [
        type(cx.t.example(each))
        for each in call.args
        if not (members(each) or isinstance(each, Virtual))
    ]
    odd = [
        each.__name__
        for each in others
        if each in (list, dict, set, str, tuple) or each.__module__ not in ("builtins", "numpy")
    ]
    return f"{name} on a {odd[0]}" if odd and name.startswith("the operator") else name
