"""The registry of what each known callable does. Whatever is not in it is an external call.

Bytecode instructions are calls of functions too (see `bytecode.decoding`), so this covers them. A
rule takes the trace and the call's arguments, and does one of these:

- It returns the result as a value, having recorded the step's reads and writes through the trace.
- It returns a `Call`, which is then traced in the step's place.
- It returns `NotImplemented`, and the callable's next rule is tried.
- It raises `Fallback` or `Cut`. Any ordinary error counts as a `Fallback`.
"""

import enum
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, TypeVar

from .stops import Fallback
from .values import Call, Value

Rule: TypeAlias = Callable[..., Value]
SomeRule = TypeVar("SomeRule", bound=Rule)


class Effect(enum.Enum):
    """What is known about a call that no rule has modelled."""

    # It is an external call, and a break.
    UNKNOWN = enum.auto()
    # It is an external call, but part of how Python works rather than a break.
    ORDINARY = enum.auto()
    # On immutable arguments it changes nothing, and so can be a `Compute`.
    PURE = enum.auto()
    # It is pure too. On the standard library's other objects it is ordinary.
    OPERATOR = enum.auto()


class LoopRule(NamedTuple):
    function: Rule
    takes_lazies: bool  # Otherwise its arguments are in memory.
    takes_memmaps: bool = True
    takes_narrow: bool = True
    in_library: bool = True  # It also serves calls in the library's functions.


class Body(NamedTuple):
    function: Callable[..., object]
    then: Callable[..., object] | None  # A step on the result that may have to wait for its values.
    has_stages: bool

    def call(self, args: Sequence[Value], named: Mapping[str, Value], constant: Rule) -> Call:
        """Bind the arguments, and make each option a constant so that loops over it can be unrolled."""
        bound = _signature_of(self.function).bind(*args, **named)
        for name in _OPTIONS & bound.arguments.keys():
            bound.arguments[name] = option = constant(bound.arguments[name])
            if type(option) is bool:
                raise Fallback(f"a bool as {name}")
        return Call(self.function, bound.args, bound.kwargs)


_OPTIONS = {"axis", "axis1", "axis2", "source", "start", "destination", "indices_or_sections", "n"}
_signature_of = functools.cache(inspect.signature)


@dataclass
class Declaration:
    function: Any  # Holding it keeps its identity from being reused.
    effect: Effect = Effect.UNKNOWN
    rules: list[Rule] = field(default_factory=list)
    loop_rules: list[LoopRule] = field(default_factory=list)  # What it does in a compiled loop.
    body: Body | None = None  # The library's function for it, if a loop may use that.

    @property
    def is_traced(self) -> bool:
        """Whether the tracer knows anything of it, and not only a compiled loop."""
        return bool(self.rules) or self.effect is not Effect.UNKNOWN


Finder: TypeAlias = Callable[[Any], Declaration | None]
_declarations: dict[int, Declaration] = {}
finders: list[Finder] = []
"""Each declares a family of callables that cannot be listed ahead, such as fused functions."""
own_namespaces: set[int] = set()
"""The identities of the globals of those functions that rules have traced. They never change."""


def declares_lazily(find: Finder) -> Finder:
    """Add a finder for the functions of a module that may never be imported, and keep what it finds."""
    found: dict[int, Declaration] = {}

    def finder(function: object) -> Declaration | None:
        if id(function) not in found and (declaration := find(function)):
            return found.setdefault(id(function), declaration)
        return found.get(id(function))

    finders.append(finder)
    return finder


def entry_for(function: object) -> Declaration:
    return _declarations.setdefault(id(function), Declaration(function))


def declarations() -> list[Declaration]:
    return [*_declarations.values()]


def declare(effect: Effect, *functions: object) -> None:
    for each in functions:
        entry_for(each).effect = effect


def models(*functions: object, is_first: bool = False) -> Callable[[SomeRule], SomeRule]:
    """Add a rule for these callables. With `is_first`, it is tried before the others."""

    def register(rule: SomeRule) -> SomeRule:
        for each in functions:
            if rule not in entry_for(each).rules:
                entry_for(each).rules.insert(0 if is_first else len(entry_for(each).rules), rule)
        return rule

    return register


def lowers(
    *functions: object, takes_lazies: bool = False, in_library: bool = True
) -> Callable[[SomeRule], SomeRule]:
    """Add a rule that turns one of Python's own operations into instructions of a compiled loop."""

    def register(rule: SomeRule) -> SomeRule:
        for function in functions:
            entry_for(function).loop_rules.append(
                LoopRule(rule, takes_lazies, in_library=in_library)
            )
        return rule

    return register


def declaration_of(function: object) -> Declaration | None:
    """Look up a constant callable by identity, since a name proves nothing."""
    return _declarations.get(id(function)) or next(
        filter(None, (f(function) for f in finders)), None
    )
