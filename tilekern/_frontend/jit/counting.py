"""What a tape does with counters: it pins them, converts them, and moves views by them."""

import contextlib
import operator
from collections.abc import Callable
from typing import Any

from ..._runtime.platform import data_address
from .counters import Counter, replaced
from .tape import Tape


class CountingTape(Tape):
    def settled(self, value: Any) -> Any:
        """With its counters pinned, and plain."""
        return replaced(value, self._pinned) if self.has_counters else value

    def _pinned(self, counter: Counter) -> int:
        self.has_pinned_counter = True
        if self.is_on:
            self.pin(counter)
        return int(counter)

    def as_scalar(self, counter: Counter, dtype: Any) -> Any:
        """Which promotes as the counter would beside an array of that dtype. Else the counter."""
        is_plain = dtype.isbuiltin == 1 and (dtype.kind in "iu" or dtype.char in "fd")
        if self.is_on and is_plain and abs(counter) < 2**53:
            with contextlib.suppress(OverflowError):
                scalar, source = (
                    dtype.type(int(counter)),
                    f"{self.constant(dtype.type)}({self.name(counter)})",
                )
                self._checks.append(f"{self._register(scalar)} = {source}")
                self.check(f"abs({self.name(counter)}) < {2**53}")
                return scalar
        return counter

    def can_move(self, array: Any) -> bool:
        """Whether views of it may depend on counters."""
        return self.is_on and self.register_of(array) in self._origins

    def indexed(self, array: Any, index: Any) -> Any:
        """A view of such an array, by a basic index that has counters and an ellipsis."""
        view = array[replaced(index)]
        self.made(view, operator.getitem, (array, index), of=array)
        if self.is_on:
            name = self.name(view)
            self._moving.add(name)
            self.check(f"{name}.shape == {view.shape} and {name}.strides == {view.strides}")
        return view

    def keep_relation(
        self, relation: Callable[[Any, Any], int], a: Any, b: Any, found: int
    ) -> None:
        """Of two arrays, if one may move against the other."""
        if not self._moving:
            return
        first, second = self.register_of(a) or "", self.register_of(b) or ""
        if first == second or self._moving.isdisjoint((first, second)):
            return
        if self._origins.get(first) == self._origins.get(second):
            distance = data_address(a) - data_address(b)
            lines = [f"at_{each} = address({each})" for each in (first, second)]
            lines.append(
                f"if at_{first} - at_{second} != {distance} and "
                f"{self.constant(relation)}({first}, {second}) != {found}: return MISS"
            )
            self._checks += [each for each in lines if each not in self._checks]
