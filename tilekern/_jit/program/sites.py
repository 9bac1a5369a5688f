"""The points of a function at which a block can start, and the state that is passed to it.

A state is a list: the site, and then the bound variables and stack slots of each frame in turn.
When the function has returned, it is `[None, result]`.
"""

import itertools
import sys
import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from ..._bytecode.flow import flow_of
from ..._bytecode.frames import Line, Namespace, Paused, caller_at
from ..._bytecode.intrinsics import NULL
from ..._bytecode.pauses import outermost_loop, pauses_after
from ..._bytecode.routines import Handler, Routine
from ..._ir.caching import cached_property

State: TypeAlias = list[Any]
Compiled: TypeAlias = Callable[[State], int | None]
"""A block as Python code. It returns None if a guard fails. Else it updates the state."""

_MOST_SITES, _MOST_SOURCES = 4096, 4096


def is_unshared(state: State, number: int) -> bool:
    """Return whether nothing but the state holds one of its values, which are numbered from 0."""
    is_only_held = sys.getrefcount(state[number + 1]) == _SOLE_COUNT
    return is_only_held and not weakref.getweakrefcount(state[number + 1])


_SOLE_COUNT = (lambda state: sys.getrefcount(state[0]))([[]])


@dataclass(eq=False)
class Scope:
    """A function without its closure and defaults, which are values like any others."""

    routine: Routine
    names: Namespace
    builtins: Namespace


class Position(NamedTuple):
    """How far a frame has got. `is_bound` covers its variables and then its stack."""

    scope: Scope
    pc: int
    is_bound: tuple[bool, ...]
    # The frame has just left this handler's range. An interrupt of the block before still goes to it.
    within: Handler | None = None
    declined: tuple[int, ...] = ()  # The headers of the running loops that are not to be compiled.
    # The header of a compiled loop, while Python does one of its rounds.
    compiled_loop: int | None = None
    unlisted: tuple[int, ...] = ()  # The slots that have an `Unlisted` in place of their list.


class Site:
    """With no positions, it is the start of the jitted call, or else its end after an external call."""

    def __init__(self, number: int, positions: tuple[Position, ...], follows_call: bool) -> None:
        self.number, self.positions = number, positions
        self.size = sum(sum(each.is_bound) for each in positions) + follows_call
        lines = [
            Line(scope.routine, scope.names, scope.routine.origins[pc - 1].line, is_bound)
            for scope, pc, is_bound, *_ in positions
        ]
        self.caller = caller_at(lines) if follows_call else None
        self.blocks: list[Compiled] = []
        self.leaving_blocks: list[Compiled] = []  # They hand the innermost frame to CPython.
        self.pausing_blocks: list[Compiled] = []  # They hand it over until its loop has ended.
        self.catchers: dict[bool, object] = {}  # They are the cache of `unwinding`.
        self.compilations = 0
        self.has_loop_ahead = any(
            flow_of(each.scope.routine).has_loop_ahead(each.pc) for each in positions[-1:]
        )
        self._seen: dict[Hashable, int | None] = {}

    @cached_property
    def pauses(self) -> dict[int, int]:
        """Where CPython could hand the innermost frame back. A loop around the call would repeat that."""
        *callers, own = self.positions
        if any(outermost_loop(each.scope.routine, each.pc - 1) for each in callers):
            return {}
        body = outermost_loop(own.scope.routine, own.pc)
        return pauses_after(own.scope.routine, body) if body else {}

    @cached_property
    def has_later_loop(self) -> bool:
        flow = flow_of(routine := self.positions[-1].scope.routine)
        return any(flow.has_loop_ahead(routine.at_offset[start]) for start in self.pauses)

    def varies(self, source: Hashable, value: int) -> bool:
        """Return whether an extent or an integer has had another value in an earlier trace."""
        if len(self._seen) > _MOST_SOURCES:
            self._seen.clear()
        if self._seen.setdefault(source, value) != value:
            self._seen[source] = None
        return self._seen.get(source) is None


class Sites:
    """All the sites of one jitted function."""

    def __init__(self) -> None:
        self.entry = Site(0, (), False)
        self.entry.size = 3  # The function, its arguments and its keywords.
        self.made_classes: set[str] = set()  # The qualified names of those that its calls make.
        self._sites: dict[tuple[tuple[Position, ...], bool], Site] = {}
        self._scopes: dict[tuple[Routine, int], Scope] = {}

    def at(self, positions: tuple[Position, ...], follows_call: bool) -> Site:
        if (site := self._sites.get((positions, follows_call))) is None:
            if len(self._sites) > _MOST_SITES:
                self._forget()
            site = Site(len(self._sites) + 1, positions, follows_call)
            self._sites[positions, follows_call] = site
        return site

    def take_back(self, state: State, scope: Scope) -> None:
        """Replace the `Paused` that a call has returned by its frame."""
        paused: Paused = state[-1]
        own = Position(scope, paused.pc, tuple(each is not NULL for each in paused.variables))
        site = self.at((*state[0].positions, own), False)
        state[:] = site, *state[1:-1], *itertools.compress(paused.variables, own.is_bound)

    def scope(self, routine: Routine, names: Namespace, builtins: Namespace) -> Scope:
        if len(self._scopes) > _MOST_SITES:
            self._forget()
        return self._scopes.setdefault((routine, id(names)), Scope(routine, names, builtins))

    def _forget(self) -> None:
        """Bound the memory of a function that keeps reaching new code. Running calls are unharmed."""
        self.entry.blocks, self._sites, self._scopes = [], {}, {}
