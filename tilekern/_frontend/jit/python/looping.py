"""Loops. Each round of a long one runs the same groups, and a pure round is repeated from a tape."""

import operator
from collections.abc import Callable
from typing import Any

from ..arrays.pending import Pending
from ..tape import MISS
from .containers import RANGES, Containers

_PATIENCE = 5000  # instructions, after which small ops are left to NumPy
_FEW_ROUNDS, _MANY_ROUNDS = 4, 24
_MOST_FAILURES, _MOST_TAPES = 3, 4


class Site:
    """What is known of one loop, from call to call."""

    def __init__(self) -> None:
        self.tapes: list[tuple[Callable[..., Any], float]] = []  # each with what a round saves
        self.failures = 0  # rounds that were taped to no use, one after another


class Loops(Containers):
    def __init__(
        self, pending: Pending, home: str, sites: dict[Any, Site], *, is_patient: bool
    ) -> None:
        super().__init__(pending, home)
        self.steps, self._sites, self._is_patient = 0, sites, is_patient
        self._taping: tuple[Any, float] | None = (
            None  # a loop's iterator, and what was saved before
        )

    def loop(self, iterator: Any) -> None:
        """At the end of a round. One over a list is not cut, since that is mostly short."""
        if self.pending.nodes and not self.is_own(iterator):
            self.pending.run()
        if self.steps > _PATIENCE and not self._taping:
            self.tape.drop()
        self.pending.is_frugal = self.steps > _PATIENCE and not (
            self._is_patient or self.tape.is_on
        )

    def counted_loop(self, key: Any, iterator: Any, variables: tuple[Any, ...]) -> tuple[Any, ...]:
        """Likewise, where the item is not used. Returns the variables that are needed, some rounds on."""
        self.loop(iterator)
        if type(iterator) not in RANGES or not self.pending.may_repeat:
            return variables
        site, tape = self._sites.setdefault(key, Site()), self.tape
        if self._taping and self._taping[0] is iterator:
            if tape.is_on and (repeat := tape.finish(variables := self._plain(variables))):
                site.tapes = [
                    (repeat, self.pending.saved - self._taping[1]),
                    *site.tapes[: _MOST_TAPES - 1],
                ]
            tape.drop()
        elif tape.is_on and operator.length_hint(iterator) < _MANY_ROUNDS:
            return variables  # it is written out on the tape that is running
        if site.failures >= _MOST_FAILURES and not site.tapes:
            return variables
        tape.drop()
        self._taping, variables = None, self._repeated(site, iterator, self._plain(variables))
        if operator.length_hint(iterator) >= _FEW_ROUNDS and site.failures < _MOST_FAILURES:
            site.failures += 1
            self._taping, self.pending.is_frugal = (iterator, self.pending.saved), False
            tape.restart()
            return tuple([tape.load(each, f"args[{n}]") for n, each in enumerate(variables)])
        return variables

    def _plain(self, variables: tuple[Any, ...]) -> tuple[Any, ...]:
        return self.real(variables)  # type: ignore[no-any-return]

    def _repeated(self, site: Site, iterator: Any, variables: tuple[Any, ...]) -> tuple[Any, ...]:
        if self.raises():
            return variables
        for repeat, saved in site.tapes:
            for _ in range(operator.length_hint(iterator)):
                if (result := repeat(variables, None)) is MISS:
                    break
                variables, site.failures = result, 0
                self.pending.saved += saved
                next(iterator)
        return variables
