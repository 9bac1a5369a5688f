"""Keeps stand-ins from the code that the trace does not run.

They may be only in variables, in tuples, and in what the call itself has made and not yet handed to
anyone: its *own* lists, dicts, cells, functions and iterators. Handing one over replaces them, in place.
"""

import sys
import types
from typing import Any

from ..arrays.pending import Pending
from ..arrays.stand_ins import Lazy, Selected
from ..counters import Counter

STAND_INS = Lazy, Selected


class Escapes:
    def __init__(self, pending: Pending) -> None:
        self.pending = pending
        # Each with what else it gives access to.
        self._own: dict[int, tuple[Any, tuple[Any, ...]]] = {}
        self._tidy_at = 64
        pending.before_run = self._tidy

    def own(self, value: Any, *sources: Any) -> Any:
        if len(self._own) > self._tidy_at:
            self._tidy()
        self._own[id(value)] = value, sources
        return value

    def is_own(self, value: Any) -> bool:
        return id(value) in self._own

    def _tidy(self) -> None:
        """Let go of what nothing else holds, or its arrays would count as needed."""
        own, unheld = self._own, ([], ())  # type: ignore[var-annotated]
        for key in [*reversed(own)]:
            if sys.getrefcount(own[key][0]) <= sys.getrefcount(unheld[0]):
                del own[key]
        self._tidy_at = 64 + 2 * len(own)

    def real(self, value: Any) -> Any:
        """With no stand-in that can be reached from it."""
        kind = type(value)
        if kind is Lazy or kind is Selected:
            return self.pending.real(value)
        if kind is Counter or kind is slice:
            return self.pending.tape.settled(value)
        if kind is tuple:
            items = [self.real(each) for each in value]
            return (
                value
                if all(new is old for new, old in zip(items, value, strict=True))
                else tuple(items)
            )
        if id(value) in self._own:
            self._hand_over(*self._own.pop(id(value)))
        return value

    def _hand_over(self, value: Any, sources: tuple[Any, ...]) -> None:
        if type(value) is list:
            value[:] = map(self.real, value)
        elif type(value) is dict:
            value.update([(key, self.real(each)) for key, each in value.items()])
        elif type(value) is types.CellType and not is_empty(value):
            value.cell_contents = self.real(value.cell_contents)
        elif type(value) is types.FunctionType:
            sources = value.__closure__ or ()
        for each in sources:
            self.real(each)


def is_empty(cell: Any) -> bool:
    try:
        _ = cell.cell_contents
    except ValueError:
        return True
    return False
