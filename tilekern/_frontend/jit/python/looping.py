"""Loops. Each round of a long one runs the same groups, and a pure round is repeated from a tape.

Its index, and any other integer that has been seen to change, is a `Counter` while a round is taped.
"""

import copy
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from ..arrays.pending import Pending
from ..counters import Counter
from ..tape import MISS
from .calling import NULL
from .containers import RANGES, Containers

_PATIENCE = 5000  # instructions, after which small ops are left to NumPy
_FEW_ROUNDS, _MANY_ROUNDS = 4, 24
_MOST_FAILURES, _MOST_TAPES = 3, 4


class _Round(NamedTuple):
    repeat: Callable[..., Any]  # it takes the variables and then the index
    saved: float
    spent: float


class Site:
    """What is known of one loop, from call to call."""

    def __init__(self) -> None:
        self.rounds: list[_Round] = []
        self.failures = 0  # rounds that were taped to no use, one after another
        self.integers: dict[int, int | None] = {}  # by variable. None if it has changed

    def is_changing(self, number: int, value: Any) -> bool:
        if type(value) is int and self.integers.setdefault(number, value) != value:
            self.integers[number] = None
        return type(value) is int and self.integers[number] is None


class Loops(Containers):
    def __init__(
        self, pending: Pending, home: str, sites: dict[Any, Site], *, is_patient: bool
    ) -> None:
        super().__init__(pending, home)
        self.steps, self._sites, self._is_patient = 0, sites, is_patient
        self._taped: Any = None  # the iterator of the loop whose round is being taped
        self._index: Any = None  # that round's, until it is taken
        self._before = 0.0, 0.0  # what was saved and worked until then

    def advance(self, iterator: Any) -> Any:
        if type(iterator) not in RANGES and not self.is_own(iterator):
            self.outside(None, (), {}, None)
        item = next(iterator, NULL)
        if self._index is not None:
            item, self._index = self._index, None
        return item

    def loop(self, iterator: Any) -> None:
        """At the end of a round. One over a list is not cut, since that is mostly short."""
        if self.pending.nodes and not self.is_own(iterator):
            self.pending.run()
        if self.steps > _PATIENCE and not self._taped:
            self.tape.drop()
        self.pending.is_frugal = self.steps > _PATIENCE and not (
            self._is_patient or self.tape.is_on
        )

    def entered_loop(self, key: Any, iterator: Any, variables: tuple[Any, ...]) -> tuple[Any, ...]:
        """Before the first round, which may have a tape from an earlier time."""
        site = self._sites.get(key)
        if self.tape.is_on or not (site and site.rounds) or site.failures >= _MOST_FAILURES:
            return variables
        if type(iterator) not in RANGES or not self.pending.may_repeat:
            return variables
        self.pending.run()
        return self._repeated(site, iterator, self.real(variables))

    def counted_loop(self, key: Any, iterator: Any, variables: tuple[Any, ...]) -> tuple[Any, ...]:
        """Like `loop`, if the last item is not used. Returns the needed variables, some rounds on."""
        self.loop(iterator)
        if type(iterator) not in RANGES or not self.pending.may_repeat:
            return variables
        site, tape = self._sites.get(key) or self._sites.setdefault(key, Site()), self.tape
        if self._taped is iterator:
            self._end_round(site, variables)
        elif tape.is_on and operator.length_hint(iterator) < _MANY_ROUNDS:
            return variables  # it is written out on the tape that is running
        elif site.failures >= _MOST_FAILURES:
            return variables
        tape.drop()
        self._taped, variables = None, self._repeated(site, iterator, self.real(variables))
        if operator.length_hint(iterator) < _FEW_ROUNDS or site.failures >= _MOST_FAILURES:
            return variables
        site.failures += 1
        self._taped, self.pending.is_frugal = iterator, False
        self._before = self.pending.saved, self.pending.worked
        tape.restart()
        self._index = tape.load(Counter(next(copy.copy(iterator))), f"args[{len(variables)}]")
        return tuple(
            [
                tape.load(Counter(each) if site.is_changing(n, each) else each, f"args[{n}]")
                for n, each in enumerate(variables)
            ]
        )

    def _end_round(self, site: Site, variables: tuple[Any, ...]) -> None:
        tape, pending = self.tape, self.pending
        results = tuple([each if type(each) is Counter else self.real(each) for each in variables])
        if tape.is_on and (repeat := tape.finish(results)):
            saved, worked = pending.saved - self._before[0], pending.worked - self._before[1]
            taped = _Round(repeat, saved, tape.microseconds + worked)
            site.rounds = [taped, *site.rounds[: _MOST_TAPES - 1]]

    def _repeated(self, site: Site, iterator: Any, variables: tuple[Any, ...]) -> tuple[Any, ...]:
        """The tapes may take turns, as where a round depends on whether its index is even."""
        rounds, pending = [] if self.raises() else [*site.rounds], self.pending
        for index in copy.copy(iterator) if rounds else ():
            args = *variables, index
            for each in rounds:
                if (result := each.repeat(args, None)) is not MISS:
                    break
            else:
                break
            variables, site.failures = result, 0
            pending.saved += each.saved
            pending.spent += each.spent
            next(iterator)
        return variables
