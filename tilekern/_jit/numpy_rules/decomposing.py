"""What `decompositions` is written with."""

import functools
import inspect
import typing
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from ..tracer.arrays import Array
from ..tracer.effects import Declaration, Effect, Rule, declare, finders, models, own_namespaces
from ..tracer.iterators import items_of
from ..tracer.pure import is_immutable
from ..tracer.stops import Fallback, silently
from ..tracer.trace import Trace
from ..tracer.values import Call, List, Value
from . import writing
from .functions import in_scipy

Data: TypeAlias = Any
"""The user's array. In places it may be a number or a list too."""
Arrays: TypeAlias = Sequence[Data]
Shape: TypeAlias = tuple[int, ...]
Axes: TypeAlias = int | Shape
Function = TypeVar("Function", bound=Callable[..., object])
Result = TypeVar("Result")

# A block is specialized for the values of these parameters, so loops over them can be unrolled.
_OPTIONS = {"axis", "axis1", "axis2", "source", "start", "destination", "indices_or_sections", "n"}
_MOST_DEPTH = 3


class Decomposition(NamedTuple):
    replaced: Callable[..., object] | str  # A name stands for a function of `scipy.special`.
    examples: list[str]
    rule: Rule


DECOMPOSITIONS: list[Decomposition] = []


def replaces(
    *functions: Callable[..., object] | str,
    examples: str,
    then: Callable[..., object] | None = None,
) -> Callable[[Function], Function]:
    """Trace the decorated function in place of these. `examples` has argument lists between semicolons.

    `then` is a step on the result that may have to wait for its values.
    """

    def register(decomposition: Function) -> Function:
        rule = functools.partial(_traced, decomposition, inspect.signature(decomposition), then)
        own_namespaces.add(id(decomposition.__globals__))
        DECOMPOSITIONS.extend(
            Decomposition(each, [*map(str.strip, examples.split(";"))], rule) for each in functions
        )
        models(*filter(callable, functions))(rule)
        declare(Effect.PURE, *filter(callable, functions))  # That covers calls on numbers alone.
        return decomposition

    return register


def _traced(
    decomposition: Callable[..., object],
    signature: inspect.Signature,
    then: Callable[..., object] | None,
    t: Trace,
    /,
    *args: Value,
    **named: Value,
) -> Value:
    if not sum(_count_arrays(t, each, _MOST_DEPTH) for each in (*args, *named.values())):
        return NotImplemented
    bound = signature.bind(*args, **named)
    for name in _OPTIONS & bound.arguments.keys():
        value = bound.arguments[name]
        is_list = t.type_of(value) is list
        bound.arguments[name] = (
            List([*map(t.constant, items_of(t, value))]) if is_list else t.constant(value)
        )
        if type(bound.arguments[name]) is bool:
            raise Fallback
    try:
        result = t.call(decomposition, *bound.args, **bound.kwargs)
    except Fallback as stop:
        raise Fallback(
            severity=stop.severity
        ) from None  # The break is named after NumPy's function.
    return Call(then, (result,)) if then else result


def _count_arrays(t: Trace, value: Value, depth: int) -> int:
    """Raise `Fallback` for an object that could take over NumPy's function, such as a subclass."""
    value, kind = t.resolve(value), t.type_of(value)
    if isinstance(value, Array) and value.storage.kind is np.ndarray and value.dtype.isnative:
        return 1
    if kind in (list, tuple) and depth:
        return sum(_count_arrays(t, each, depth - 1) for each in items_of(t, value))
    if not (is_immutable(kind) or kind is type):
        raise Fallback
    return 0


def _scipys(function: object) -> Declaration | None:
    name = in_scipy(function)
    rules = [each.rule for each in DECOMPOSITIONS if each.replaced == name] if name else []
    return Declaration(function, Effect.PURE, rules) if rules else None


finders.append(_scipys)


def require(condition: object, is_break: bool = True) -> None:
    """Leave the call to NumPy unless the condition holds. If NumPy is just quicker, that is no break."""
    raise NotImplementedError("a decomposition is only ever traced")


@models(require)
def _require(t: Trace, condition: Value, is_break: Value = True) -> Value:
    if not t.resolve(t.call(bool, condition)):
        raise Fallback if is_break else silently()
    return None


def at_once(function: Callable[..., Result], *args: object) -> Result:
    """Run a function that only reads on NumPy, before the block's groups. So a branch may use its result."""
    return function(*args)


@models(at_once)
def _at_once(t: Trace, function: Value, *args: Value) -> Value:
    return t.at_once(typing.cast(Callable[..., object], t.resolve(function)), *args)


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


declare(Effect.ORDINARY, as_bool)
