"""What the library's functions are written with."""

import functools
import operator
import typing
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from ..._bytecode.intrinsics import hidden
from .. import policy
from ..numpy_rules import writing
from ..numpy_rules.building import count_pass
from ..numpy_rules.functions import in_scipy
from ..tracer.arrays import Array
from ..tracer.effects import (
    Body,
    Declaration,
    Effect,
    declare,
    entry_for,
    finders,
    lowers,
    models,
    own_namespaces,
)
from ..tracer.iterators import items_of
from ..tracer.pure import is_immutable
from ..tracer.stops import Cut, Fallback, runs_alone, silently
from ..tracer.trace import Trace
from ..tracer.values import Call, List, Value

Data: TypeAlias = Any
"""The user's array. In places it may be a number or a list too."""
Arrays: TypeAlias = Sequence[Data]
Shape: TypeAlias = tuple[int, ...]
Axes: TypeAlias = int | Shape
Function = TypeVar("Function", bound=Callable[..., object])
Result = TypeVar("Result")

_MOST_DEPTH = 3


class Entry(NamedTuple):
    replaced: Callable[..., object] | str  # A name stands for a function of `scipy.special`.
    examples: list[str]
    body: Body
    is_exact: bool


ENTRIES: list[Entry] = []


def replaces(
    *functions: Callable[..., object] | str,
    examples: str,
    then: Callable[..., object] | None = None,
    is_exact: bool = True,
    has_stages: bool = False,
) -> Callable[[Function], Function]:
    """Trace the decorated function in place of these. `examples` has argument lists between semicolons.

    `then` is a step on the result that may have to wait for its values. A loop must have NumPy's bits, so
    unless the function `is_exact`, doing NumPy's very ops in NumPy's order, a loop calls the original.
    If it `has_stages`, groups may end inside it, so it can use their results. It must write no argument
    before its last `require`.
    """

    def register(function: Function) -> Function:
        own_namespaces.add(id(function.__globals__))
        for each in functions:
            entry = Entry(
                each,
                [*map(str.strip, examples.split(";"))],
                Body(function, then, has_stages),
                is_exact,
            )
            ENTRIES.append(entry)
            if callable(each):
                _declare(entry_for(each), entry)
        return function

    return register


def _declare(declaration: Declaration, entry: Entry) -> Declaration:
    declaration.effect = Effect.PURE  # That covers calls on numbers alone.
    declaration.rules.append(functools.partial(_traced, declaration.function, entry.body))
    declaration.body = entry.body if entry.is_exact else None
    return declaration


def _traced(original: object, body: Body, t: Trace, /, *args: Value, **named: Value) -> Value:
    def constant(value: Value) -> Value:
        is_list = t.type_of(value) is list
        return List([*map(t.constant, items_of(t, value))]) if is_list else t.constant(value)

    if not sum(_count_arrays(t, each, _MOST_DEPTH) for each in (*args, *named.values())):
        return NotImplemented
    function, args, keywords = body.call(args, named, constant)
    try:
        result = t.call(function, *args, **keywords)
    except (Cut, Fallback) as stop:
        if body.has_stages and (isinstance(stop, Cut) or stop.ends_stage):
            return Call(_in_stages, (function, original, *args), keywords)
        if isinstance(stop, Cut):
            raise
        raise Fallback(stop.form, stop.severity) from None  # It is named after NumPy's function.
    return Call(body.then, (result,)) if body.then else result


@hidden
def _in_stages(function: Any, original: Any, /, *args: object, **named: object) -> object:
    try:
        return function(*args, **named)
    except NotImplementedError:
        pass
    return as_it_is(original, *args, **named)


own_namespaces.add(id(globals()))


def _count_arrays(t: Trace, value: Value, depth: int) -> int:
    """Raise `Fallback` for an object that could take over NumPy's function, such as a subclass."""
    value, kind = t.resolve(value), t.type_of(value)
    if isinstance(value, Array) and value.storage.kind is np.ndarray and value.dtype.isnative:
        return 1
    if kind in (list, tuple) and depth:
        return sum(_count_arrays(t, each, depth - 1) for each in items_of(t, value))
    if not (is_immutable(kind) or kind is type):
        raise Fallback(f"an argument of the type {kind.__name__}")
    return 0


def _scipys(function: object) -> Declaration | None:
    name = in_scipy(function)
    entry = next((each for each in ENTRIES if each.replaced == name), None) if name else None
    return entry and _declare(Declaration(function), entry)


finders.append(_scipys)


def require(condition: object, otherwise: str | None) -> None:
    """Leave the call to NumPy unless the condition holds. `otherwise` names the form for `explain`.

    It is None where NumPy is just quicker, which is no break.
    """
    if not condition:
        raise NotImplementedError(otherwise)


@models(require)
def _require(t: Trace, condition: Value, otherwise: str | None) -> Value:
    if not t.resolve(t.call(bool, condition)):
        raise Fallback(otherwise) if otherwise else silently()
    return None


def at_once(function: Callable[..., Result], *args: object) -> Result:
    """Run a function that only reads on NumPy, before the block's groups. So a branch may use its result."""
    return function(*args)


@models(at_once)
def _at_once(t: Trace, function: Value, *args: Value) -> Value:
    return t.at_once(typing.cast(Callable[..., object], t.resolve(function)), *args)


lowers(at_once)(lambda cx, function, *args: Call(function, args))


def will_copy(a: Data) -> None:
    """Leave a loop's round to groups if `a` is large. A loop cannot estimate the sizes of its slices."""


models(will_copy)(lambda t, a: None)
lowers(will_copy)(lambda cx, a: cx.require_at_most(a.shape, policy.MOST_COPIED))


def alone(function: Callable[..., Result], /, *args: object) -> Result:
    """Run a function once the groups before it have run. `explain` shows it as a group of its own."""
    return function(*args)


@models(alone)
def _alone(t: Trace, function: Value, /, *args: Value) -> Value:
    t.require_quiet_floats()
    arrays = [array for array in map(t.resolve, args) if isinstance(array, Array)]
    count_pass(t, sum(array.size for array in arrays), 8, reduces=True)
    raise runs_alone(t.example(function).__name__.lstrip("_"), operator.call)  # type: ignore[attr-defined]


@hidden
def as_it_is(function: Callable[..., Result], /, *args: object, **named: object) -> Result:
    """Call NumPy's own function, without tracing it."""
    return function(*args, **named)


def overlaps(a: Data, b: Data) -> bool:
    """Return whether two arrays may share memory. NumPy reads some arguments while it writes others."""
    return np.may_share_memory(a, b)


@models(overlaps)
def _overlaps(t: Trace, *pair: Value) -> Value:
    a, b = map(t.resolve, pair)
    return isinstance(a, Array) and isinstance(b, Array) and writing.overlap(t, a, b)


def as_bool(value: object) -> bool:
    """Unlike a branch on the data, this is part of the function that asks for it, and so is no break."""
    return bool(value)


declare(Effect.ORDINARY, as_bool, as_it_is)
