"""Translates a call in a loop.

An op on the loop's values goes by its own rule, by the library's function for it, or else by a call of
the plain function. Any other call goes by the tracer if no round affects it, or is inlined.
"""

import math
import operator
from typing import Any

import numpy as np

from ..._bytecode import intrinsics
from ..._bytecode.decoding import Kind
from .. import policy
from ..program.errors import STEP_ERRORS, is_from_signal_handler
from ..program.instructions import Relation
from ..tracer.calls import dispatch
from ..tracer.describing import described
from ..tracer.effects import Declaration, declaration_of, own_namespaces
from ..tracer.interpreter import Interpreter, Request, Result
from ..tracer.iterators import Indexing
from ..tracer.pure import is_immutable
from ..tracer.stops import Cut, Fallback, Severity
from ..tracer.values import Call, Frame, Function, List, Method, Ref, Value, Virtual
from .code import FALSE
from .consumers import CONSUMERS
from .containers import as_array, container_of, is_open
from .context import Context
from .invariant_calls import ON_OBJECTS, by_tracer, is_shareable, known
from .items import SEQUENCES
from .numpy_calls import by_numpy
from .sweeps import long_axes, stored
from .values import Closure, Computed, Lazy, Scalar, View, inside, is_computed, is_narrow, members

# What these do with an array does not depend on the order of its axes in memory.
_IN_ANY_ORDER = (
    *(*ON_OBJECTS, iter, zip, enumerate, intrinsics.build_tuple, intrinsics.build_list),
    *(list.append, np.ndarray.copy, np.broadcast_to, np.shape, np.ndim, np.size),
)
_OF_SEQUENCES = (
    *(
        np.array,
        np.asarray,
        np.sum,
        np.prod,
        np.mean,
        np.var,
        np.std,
        np.min,
        np.max,
        np.argmin,
        np.argmax,
    ),
    *(np.any, np.all, np.median, np.sort, np.argsort, np.cumsum, np.diff, np.dot, np.linalg.norm),
)
_MAKERS = (
    np.arange,
    np.linspace,
    np.eye,
    np.identity,
    np.tri,
    np.zeros,
    np.ones,
    np.empty,
    np.full,
    np.array,
)
_IDENTITY_TESTS, _ITERATORS = (operator.is_, operator.is_not), (zip, enumerate, reversed)
_ON_SHAPES = operator.eq, operator.ne, operator.contains, math.prod, sum
_BINDINGS, _REFUSALS = (Kind.STORE, Kind.STORE_CELL), (Fallback, Cut, *STEP_ERRORS)


class LoopInterpreter(Interpreter):
    """Steps through a loop's frames, and through the library's functions within one of its steps."""

    cx: Context

    def dispatch(self, call: Call) -> Value:
        if not self.is_in_library:
            # A generator too gives a frame.
            return dispatch(self.trace, self._sites, call, self.frames)
        return _in_library(self.cx, self, call)

    @property
    def is_in_library(self) -> bool:
        return bool(self._nested)

    def by_tracers_rules(self, call: Call) -> Value:
        return super().dispatch(call)

    def step(self, frame: Frame) -> Request | Result | None:
        """A variable of the library's may be read often, so it holds no lazy result either."""
        if self.is_in_library and frame.scope.routine.operations[frame.pc].kind in _BINDINGS:
            frame.stack[-1] = stored(self.cx, frame.stack[-1])
        return super().step(frame)

    def _run(self, frame: Frame) -> Result:
        """A rule of the tracer's runs once for all rounds, so it must not run any of the user's code."""
        if id(frame.scope.names) not in own_namespaces:
            raise Fallback(f"a call of {frame.scope.routine.code.co_name} by Python itself")
        frame.variables[:] = [stored(self.cx, each) for each in frame.variables]
        return super()._run(frame)


def translated(cx: Context, interpreter: LoopInterpreter, call: Call) -> Value:
    """Return the call's result, or the frame of a Python function. Raise a `Fallback` that has a reason."""
    result: Value = call
    try:
        while isinstance(result, Call):
            result = _step(cx, interpreter, call := result)
    except (*_REFUSALS, Warning) as error:
        if isinstance(error, STEP_ERRORS) and is_from_signal_handler(error):
            raise
        severity = error.severity if isinstance(error, Fallback) else Severity.BREAK
        raise Fallback(getattr(error, "reason", "") or _described(cx, call), severity) from None
    return result


def _step(cx: Context, interpreter: LoopInterpreter, call: Call) -> Value:
    function = cx.t.resolve(call.function)
    if isinstance(function, Method):
        return Call(function.function, (function.owner, *call.args), call.keywords)
    if isinstance(function, Closure):
        function = Function(
            function.code, function.scope, dict(zip(function.names, function.parts, strict=True))
        )
    if isinstance(function, Computed | Lazy):
        raise Fallback
    if declaration := declaration_of(cx.t.example(function)):
        function = cx.t.recorder.pin(function) if isinstance(function, Ref) else function
    call = call._replace(function=function)
    if declaration and _takes_arrays(function):
        call = _on_array(cx, call)
    if (result := _compiled(cx, interpreter, declaration, call)) is not NotImplemented:
        return result
    return by_tracer(cx, interpreter, declaration, _in_memory(cx, call))


def _takes_arrays(function: Any) -> bool:
    """Return whether it is a function of NumPy's that makes an array of a list as its first argument."""
    return type(function) is np.ufunc or any(function is known for known in _OF_SEQUENCES)


def _on_array(cx: Context, call: Call) -> Call:
    function, args, named = call
    if not (args and (items := container_of(cx, args[0], *SEQUENCES, opens=False))):
        return call
    array, dtype = as_array(cx, items), args[1] if args[1:] else named.get("dtype")
    if dtype is not None and (function is np.array or function is np.asarray):
        # NumPy converts a list's numbers one by one, with other errors and roundings than a cast has.
        wanted = cx.dtype(dtype)
        if not (np.can_cast(array.dtype, wanted) or array.dtype.kind == wanted.kind == "f"):
            raise Fallback("an array of a list with this dtype")
    is_copy = function is np.array and not (args[1:] or named)  # The array is new already.
    return Call(np.asarray if is_copy else function, (array, *args[1:]), named)


def _compiled(
    cx: Context, interpreter: LoopInterpreter, declaration: Declaration | None, call: Call
) -> Value:
    """Try the callable's own rules, then the library's function for it, and then the callable itself."""
    ways = [_by_rules]
    if not interpreter.is_in_library and declaration and id(declaration.function) in CONSUMERS:
        ways.append(_by_consumer)
    if declaration and _is_array_op(cx, declaration, call):
        ways += [_by_library, _by_itself] if declaration.body else [_by_itself]
    refusal = None
    for way in ways:
        try:
            with cx.attempt():
                if (result := way(cx, interpreter, declaration, call)) is not NotImplemented:
                    return result
        except _REFUSALS as error:
            if isinstance(error, STEP_ERRORS) and is_from_signal_handler(error):
                raise
            refusal = refusal if getattr(refusal, "reason", "") else error
    if refusal:
        raise refusal
    return NotImplemented


def _by_consumer(cx: Context, interpreter: LoopInterpreter, declaration: Any, call: Call) -> Value:
    function, (_, args, named) = declaration.function, call
    if len(args) > 1 and function in (min, max):
        args = (args,)
    if args and isinstance(args[0], List):
        args = tuple(args[0].items), *args[1:]
    if not (args and (is_computed((args, *named.values())) or is_open(cx, args[0]))):
        return NotImplemented
    # CPython sizes a copy of these ahead, which changes its order.
    if function is set and cx.t.type_of(args[0]) in (set, frozenset, dict):
        raise Fallback("a set of a set or a dict")
    return Call(CONSUMERS[id(function)], args, named)


def _is_array_op(cx: Context, declaration: Declaration, call: Call) -> bool:
    """Return whether it is a call that could fuse outside a loop, on values of the loop's own."""
    function = declaration.function
    if any(function is maker for maker in _MAKERS):  # Rounds cannot share its result.
        return True
    owner = getattr(function, "__objclass__", function)
    package = str(getattr(owner, "__module__", "")).partition(".")[0]
    is_numpys = type(function) is np.ufunc or package in ("numpy", "scipy", "tilekern")
    if not declaration.rules or getattr(function, "__module__", "") == intrinsics.__name__:
        return False
    if not (is_numpys or (package == "_operator" and function not in _IDENTITY_TESTS)):
        return False
    if function in ON_OBJECTS:  # A container's item may be an array too.
        return isinstance(cx.imported(call.args[0]), View | Lazy)
    values = inside(cx.imported((*call.args, *call.keywords.values())))
    kinds = (View, Lazy, Scalar) if is_numpys else (View, Lazy)
    return any(isinstance(each, kinds) for each in values)


def _by_rules(
    cx: Context, interpreter: LoopInterpreter, declaration: Declaration | None, call: Call
) -> Value:
    function, leading = call.function, tuple[Value, ...]()
    if type(function) is np.ufunc:  # They all share a rule, which takes the ufunc first.
        declaration, leading = declaration_of(np.ufunc), (function,)
    for rule, takes_lazies, takes_memmaps, takes_narrow, in_library in (
        declaration.loop_rules if declaration else ()
    ):
        if interpreter.is_in_library and not in_library:
            continue
        if not takes_lazies:
            call = _in_memory(cx, call)
        named = {name: cx.imported(each) for name, each in call.keywords.items()}
        args = tuple(map(cx.imported, call.args))
        if not any(function is each for each in _IN_ANY_ORDER):
            _require_order((args, *named.values()))
        numerics = [
            x for x in inside((args, *named.values())) if isinstance(x, Scalar | View | Lazy)
        ]
        if not takes_memmaps and any(isinstance(x, View) and x.is_mapped for x in numerics):
            raise Fallback(f"{_described(cx, call)} on a memory map")
        if not takes_narrow and any(is_narrow(x.dtype) for x in numerics):
            continue
        if (result := rule(cx, *leading, *args, **named)) is not NotImplemented:
            return result
    return NotImplemented


def _by_library(cx: Context, interpreter: LoopInterpreter, declaration: Any, call: Call) -> Value:
    """Run the whole function within this step, so that no exit is inside it."""

    def opened(value: Value) -> Value:
        value = cx.imported(value)
        if isinstance(value, Scalar):
            return cx.settled(value)
        if isinstance(value, View) and value.is_mapped:
            raise Fallback
        if isinstance(value, View | Lazy):
            return stored(cx, value)
        kind = cx.t.type_of(value)
        if kind in (tuple, list) and (items := cx.items_of(value)) is not None:
            return tuple(map(opened, items)) if kind is tuple else List([*map(opened, items)])
        if not (is_immutable(kind) or kind is type):
            raise Fallback
        return cx.t.constant(value)

    def constant(value: Value) -> Value:
        return (
            List([*map(constant, value.items)]) if isinstance(value, List) else cx.constant(value)
        )

    named = {name: opened(each) for name, each in call.keywords.items()}
    function, args, keywords = declaration.body.call([*map(opened, call.args)], named, constant)
    result = interpreter.call(function, *args, **keywords)
    if isinstance(result, tuple | List):
        items = [stored(cx, each) for each in members(result)]
        result = List(items) if isinstance(result, List) else tuple(items)
    return Call(bool, (result,)) if declaration.body.then else result


def _by_itself(cx: Context, interpreter: LoopInterpreter, declaration: Any, call: Call) -> Value:
    if interpreter.is_in_library:  # One call of the whole function is quicker.
        return NotImplemented
    result = by_numpy(cx, call)
    cx.notes.append(f"{_described(cx, call)}, without leaving the loop")
    return result


def _in_library(cx: Context, interpreter: LoopInterpreter, call: Call) -> Value:
    """Take one step of a call in the library. Its lists and iterators are the tracer's, and never escape."""
    function, (_, args, keywords) = cx.t.resolve(call.function), call
    if isinstance(function, Method):
        return Call(function.function, (function.owner, *args), keywords)
    args = tuple(map(known, args))
    call = Call(function, args, {name: known(each) for name, each in keywords.items()})
    if not (declaration := declaration_of(cx.t.example(function))):
        return interpreter.by_tracers_rules(call)
    if isinstance(function, Ref):
        call = call._replace(function=(function := cx.t.recorder.pin(function)))
    is_numpys = (
        str(getattr(function, "__module__", "")).startswith("numpy") or type(function) is np.ufunc
    )
    given = (*call.args, *call.keywords.values())
    is_numeric = any(isinstance(each, Computed | Lazy) for each in given)
    if function is iter and is_numeric:
        return _rows(cx, *call.args)
    is_loops = is_numpys or function in _ON_SHAPES or (is_numeric and function not in _ITERATORS)
    result = _compiled(cx, interpreter, declaration, call) if is_loops else NotImplemented
    if result is NotImplemented:
        result = interpreter.by_tracers_rules(call)
        if isinstance(result, Ref):  # It is a member of a module, or a pure function's result.
            is_number = isinstance(cx.t.example(result), int | float)
            result = (
                cx.t.recorder.pin(result, Relation.EQUALS) if is_number else _shared(cx, result)
            )
    if function is bool and isinstance(result, Scalar):
        # A branch is translated again for each outcome, so only shapes and options may decide it.
        if not (isinstance(args[0], Scalar) and args[0].is_numpy == FALSE):
            raise Fallback
        return cx.choose(result.value)
    return result


def _shared(cx: Context, ref: Ref) -> Value:
    """Return a result that all rounds may share."""
    value = cx.t.resolve(ref)
    if isinstance(value, Ref) and not (callable(own := cx.t.example(ref)) or is_shareable(own)):
        raise Fallback
    return value


def _rows(cx: Context, x: Value) -> Value:
    """A loop in the library is unrolled, so the listing is specialized for the array's length."""
    if not isinstance(x, View) or not x.shape or (count := cx.inputs.estimate(x.shape[0])) is None:
        raise Fallback
    if count > policy.MOST_LOOP_ITEMS:
        raise Fallback
    cx.check(cx.code.eq(x.shape[0], count := operator.index(count)))
    return Indexing.over(cx.t, x, np.empty(0), count, count)


def _require_order(value: Value) -> None:
    for each in inside(value):
        if isinstance(each, View) and not each.is_apart and len(long_axes(each, 0)) > 1:
            raise Fallback("an op on a broadcast array or on overlapping windows")


def _in_memory(cx: Context, call: Call) -> Call:
    args = tuple(stored(cx, each) for each in call.args)
    return Call(call.function, args, {n: stored(cx, each) for n, each in call.keywords.items()})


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
