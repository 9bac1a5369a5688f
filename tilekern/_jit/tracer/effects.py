"""The registry of what each known callable does. Whatever is not in it is an external call.

Bytecode instructions are calls of functions too (see `bytecode.decoding`), so this covers them. A
rule takes the trace and the call's arguments, and does one of these:

- It returns the result as a value, having recorded the step's reads and writes through the trace.
- It returns a `Call`, which is then traced in the step's place.
- It returns `NotImplemented`, and the callable's next rule is tried.
- It raises `Fallback` or `Cut`. Any ordinary error counts as a `Fallback`.
"""

import enum
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from .values import Value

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


@dataclass
class Declaration:
    function: Any  # Holding it keeps its identity from being reused.
    effect: Effect = Effect.UNKNOWN
    rules: list[Rule] = field(default_factory=list)


_declarations: dict[int, Declaration] = {}
finders: list[Callable[[object], Declaration | None]] = []
"""Each declares a family of callables that cannot be listed ahead, such as fused functions."""
own_namespaces: set[int] = set()
"""The identities of the globals of those functions that rules have traced. They never change."""


def _entry(function: object) -> Declaration:
    return _declarations.setdefault(id(function), Declaration(function))


def declare(effect: Effect, *functions: object) -> None:
    for each in functions:
        _entry(each).effect = effect


def models(*functions: object, is_first: bool = False) -> Callable[[SomeRule], SomeRule]:
    """Add a rule for these callables. With `is_first`, it is tried before the others."""

    def register(rule: SomeRule) -> SomeRule:
        for each in functions:
            if rule not in _entry(each).rules:
                _entry(each).rules.insert(0 if is_first else len(_entry(each).rules), rule)
        return rule

    return register


def declaration_of(function: object) -> Declaration | None:
    """Look up a constant callable by identity, since a name proves nothing."""
    return _declarations.get(id(function)) or next(
        filter(None, (f(function) for f in finders)), None
    )
