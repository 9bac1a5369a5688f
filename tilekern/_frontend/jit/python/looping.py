"""Loops. Each round of a long one runs the same groups, and a pure round is repeated from a tape.

A round goes from a *site* to the same site: the loop's head, or else its branch on the data, where the
values tested are computed and so can be checked before the next round does anything. The index, and any
other integer that has been seen to change, is a `Counter` while a round is taped.
"""

import copy
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import inert
from ..arrays.pending import Pending
from ..arrays.stand_ins import Lazy, Selected
from ..counters import Counter
from ..tape import MISS
from .calling import NULL
from .containers import RANGES, Containers

_PATIENCE = 5000  # instructions, after which small ops are left to NumPy
_FEW_ROUNDS, _MANY_ROUNDS = 4, 24
_MOST_FAILURES, _MOST_TAPES = 3, 4


class _Round(NamedTuple):
    repeat: Callable[..., Any]  # it takes the variables and then the index
    takes_index: bool
    saved: float
    spent: float


class Site:
    """What is known of it, from call to call."""

    def __init__(self) -> None:
        self.rounds: list[_Round] = []
        self.failures = 0  # rounds that were taped to no use, one after another
        self.integers: dict[int, int | None] = {}  # by variable. None if it has changed

    def is_changing(self, number: int, value: Any) -> bool:
        if type(value) is int and self.integers.setdefault(number, value) != value:
            self.integers[number] = None
        return type(value) is int and self.integers[number] is None


class _Taping(NamedTuple):
    site: Site
    around: tuple[Any, ...]  # what stays the same: a token for the frame, and the loops' iterators
    source: str  # of the index
    saved: float  # until it began
    worked: float


class Loops(Containers):
    def __init__(
        self, pending: Pending, home: str, sites: dict[Any, Site], *, is_patient: bool
    ) -> None:
        super().__init__(pending, home)
        self.steps, self._sites, self._is_patient = 0, sites, is_patient
        self._taping: _Taping | None = None
        self._took_index = False

    def advance(self, iterator: Any) -> Any:
        if type(iterator) not in RANGES and not self.is_own(iterator):
            self.outside(None, (), {}, None)
        item: Any = next(iterator, NULL)
        if self._taping and self._is_taping_in(iterator):
            is_innermost = type(iterator) in RANGES and iterator is self._taping.around[-1]
            if is_innermost and item is not NULL and not self._took_index:
                self._took_index = True
                return self.tape.load(Counter(item), self._taping.source)
            self.tape.drop()
        return item

    def _is_taping_in(self, iterator: Any) -> bool:
        around = self._taping.around if self._taping and self.tape.is_on else ()
        return any(each is iterator for each in around)

    def loop(self, iterator: Any) -> None:
        """At the end of a round. One over a list is not cut, since that is mostly short."""
        if self.pending.nodes and not self.is_own(iterator):
            self.pending.run()
        if self.steps > _PATIENCE and not self._taping:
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
        if self._would_change_groups(variables):
            return variables
        self.pending.run()
        return self._repeated(site, iterator, self.real(variables))

    def counted_loop(self, key: Any, iterator: Any, variables: tuple[Any, ...]) -> tuple[Any, ...]:
        """Like `loop`, if the last item is not used. Returns the needed variables, some rounds on."""
        self.loop(iterator)
        if type(iterator) not in RANGES or not self.pending.may_repeat:
            return variables
        is_short = operator.length_hint(iterator) < _MANY_ROUNDS
        return self._next_round(
            key, (iterator,), variables, is_short or self._is_taping_in(iterator)
        )

    def uncounted_loop(
        self, key: Any, around: tuple[Any, ...], variables: tuple[Any, ...]
    ) -> tuple[Any, ...]:
        self.loop(None)
        if not (self.pending.may_repeat and _are_loops(around)):
            return variables
        is_known = key in self._sites and self._sites[key].rounds
        return self._next_round(key, around, variables, not is_known)

    def branch(
        self, key: Any, around: tuple[Any, ...], variables: tuple[Any, ...], count: int
    ) -> tuple[Any, ...]:
        """Before a loop tests the last one of the variables, or compares the last two."""
        tested = variables[-count:]
        if not any(map(self._is_data, tested)) or not _are_loops(around):
            return variables
        if not all(map(_is_scalar, tested)):
            return variables
        if Lazy in map(type, tested):
            self._note_break("a branch on the data")
            self.pending.run()
            computed = self._as_number(*tested) if count == 1 else self.real(tested)
            variables = *variables[:-count], *computed
        if not self.pending.may_repeat or self.pending.nodes:
            return variables
        return self._next_round(key, around, variables, False)

    def _is_data(self, value: Any) -> bool:
        if isinstance(value, np.floating):
            return not self.tape.is_on or self.tape.is_data(value)
        return type(value) is Lazy

    def _as_number(self, value: Lazy) -> tuple[Any]:
        """As true as it is. A tape cannot follow a bool, which has no identity of its own."""
        array = value.buffer.array
        if value.view or array.dtype != bool:
            return (self.real(value),)
        return (self.tape.made(np.float64(array), np.float64, (array,)),)

    def _next_round(
        self, key: Any, around: tuple[Any, ...], variables: tuple[Any, ...], may_pass: bool
    ) -> tuple[Any, ...]:
        """With `may_pass`, another tape that is running goes on through this site."""
        site, tape = self._sites.get(key) or self._sites.setdefault(key, Site()), self.tape
        taping, pending = self._taping, self.pending
        is_end = taping and taping.site is site and all(map(operator.is_, taping.around, around))
        if not is_end and ((tape.is_on and may_pass) or site.failures >= _MOST_FAILURES):
            return variables
        if self._would_change_groups(variables):
            tape.drop()
            return variables
        if taping and is_end:
            self._end_round(taping, variables)
        tape.drop()
        self._taping, variables = None, self._repeated(site, around[-1], self.real(variables))
        is_counted = len(around) == 1 and type(around[0]) in RANGES
        if site.failures >= _MOST_FAILURES or (
            is_counted and operator.length_hint(around[0]) < _FEW_ROUNDS
        ):
            return variables
        site.failures += 1
        self._taping = _Taping(
            site, around, f"args[{len(variables)}]", pending.saved, pending.worked
        )
        self._took_index = pending.is_frugal = False
        tape.restart()
        return tuple(
            [
                tape.load(Counter(each) if site.is_changing(n, each) else each, f"args[{n}]")
                for n, each in enumerate(variables)
            ]
        )

    def _would_change_groups(self, variables: tuple[Any, ...]) -> bool:
        """A recorded run repeats no rounds, and a trimmed wheel has only the groups of that run."""
        return self.pending.is_trimmed and (
            bool(self.pending.nodes)
            or any(
                type(each) is Selected or (type(each) in (list, dict) and self.is_own(each))
                for each in variables
            )
        )

    def _end_round(self, taping: _Taping, variables: tuple[Any, ...]) -> None:
        tape, pending, site = self.tape, self.pending, taping.site
        results = tuple([each if type(each) is Counter else self.real(each) for each in variables])
        if tape.is_on and (repeat := tape.finish(results)):
            saved, worked = pending.saved - taping.saved, pending.worked - taping.worked
            taped = _Round(repeat, self._took_index, saved, tape.microseconds + worked)
            site.rounds = [taped, *site.rounds[: _MOST_TAPES - 1]]

    def _repeated(self, site: Site, iterator: Any, variables: tuple[Any, ...]) -> tuple[Any, ...]:
        """The tapes may take turns, as where a round depends on whether its index is even."""
        rounds, pending = [] if self.raises() else [*site.rounds], self.pending
        ahead = copy.copy(iterator) if type(iterator) in RANGES else iter(())
        index = next(ahead, None)
        while True:
            args = *variables, index
            for each in rounds:
                if (result := each.repeat(args, None)) is not MISS:
                    break
            else:
                return variables
            variables, site.failures = result, 0
            pending.saved += each.saved
            pending.spent += each.spent
            if each.takes_index:
                next(iterator)
                index = next(ahead, None)


def _are_loops(around: tuple[Any, ...]) -> bool:
    """Rather than parts of an expression."""
    return all(hasattr(type(each), "__next__") for each in around[1:])


def _is_scalar(value: Any) -> bool:
    return (
        value.is_scalar if type(value) is Lazy else type(value) is Counter or inert.is_scalar(value)
    )
