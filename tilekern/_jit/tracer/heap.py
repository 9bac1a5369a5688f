"""Stores into objects that existed before the block. They are deferred, and later reads see them.

An attribute or a global is an item of a dict here, so `vars(x)["a"]` and `x.a` cannot disagree.
"""

import operator
from collections.abc import Sequence
from typing import NamedTuple

from ..._bytecode.intrinsics import NULL, build_set
from ..program.instructions import Compute, Relation
from .recorder import Recorder, is_constant
from .stops import Cut
from .values import Call, Value

_APPENDED, _CONTENTS = object(), object()


class Entry(NamedTuple):
    container: Value
    key: Value
    value: Value

    @property
    def is_cell(self) -> bool:
        return self.key is _CONTENTS


class Heap:
    """A container's type and a key's type must have been guarded before they are passed here."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.entries: list[Entry] = []
        self.stores: list[Call] = []  # They run in this order.
        self.early = 0  # So many of them run before the block's launches.
        self.confirmed: list[
            Call
        ] = []  # The later stores that first confirm what the block has read.

    def _is(self, container: Value, other: Value) -> bool:
        example = self._recorder.example
        if type(example(container)) is not type(example(other)):
            return False
        return self._recorder.test(container, Relation.IS, other)

    def is_same_key(self, key: Value, other: Value) -> bool:
        """Compare as a dict does. A dtype equals its name, for one, but has another hash."""
        recorder = self._recorder
        if key is other or is_constant((key, other)):
            return key in {other}
        if all(type(recorder.example(each)) in (int, str) for each in (key, other)):
            return recorder.test(key, Relation.EQUALS, other)
        return recorder.test(key, Relation.IN, recorder.compute(build_set, other))

    def index_of(self, wanted: Entry, entries: Sequence[Entry]) -> int | None:
        """Return the number of the last entry for the same item or cell."""
        container, key, _ = wanted
        for n in reversed(range(len(entries))):
            own = entries[n].key
            if own is _APPENDED or (is_constant((key, own)) and key not in {own}):
                continue
            if self._is(container, entries[n].container) and self.is_same_key(key, own):
                return n
        return None

    def _stored(self, container: Value, key: Value) -> Value:
        n = self.index_of(Entry(container, key, None), self.entries)
        return NULL if n is None else self.entries[n].value

    def read(self, container: Value, key: Value) -> Value:
        """Return a dict's or a list's item, or NULL if a dict lacks it. A list's index is in range."""
        recorder = self._recorder
        if (stored := self._stored(container, key)) is not NULL:
            return stored
        example = recorder.example(container)
        if type(example) is dict and recorder.example(key) not in example:
            recorder.test(key, Relation.IN, container)
            return NULL
        return recorder.compute(operator.getitem, container, key)

    def write(self, container: Value, key: Value, value: Value) -> None:
        self.entries.append(Entry(container, key, value))
        self.stores.append(Call(operator.setitem, (container, key, value)))

    def append(self, items: Value, value: Value) -> None:
        self.entries.append(Entry(items, _APPENDED, value))
        self.stores.append(Call(list.append, (items, value)))

    def read_cell(self, cell: Value) -> Value:
        stored = self._stored(cell, _CONTENTS)
        return self._recorder.compute(getattr, cell, "cell_contents") if stored is NULL else stored

    def write_cell(self, cell: Value, value: Value) -> None:
        self.entries.append(Entry(cell, _CONTENTS, value))
        self.stores.append(Call(setattr, (cell, "cell_contents", value)))

    def read_before(self, store: Call) -> Compute | None:
        """Return the block's read of what the store replaces, if it has one."""
        read = {operator.setitem: operator.getitem, setattr: getattr}.get(store.function)  # type: ignore[call-overload]
        return read and self._recorder.earlier(read, *store.args[:2])

    def require_unwritten(self, container: Value) -> None:
        """End the block if it has stored into the container, which a `Compute` is about to read whole."""
        if any(self._is(container, entry.container) for entry in self.entries):
            raise Cut("a read of what was just written")

    def require_old_size(self, container: Value) -> None:
        """End the block if it has added to the container, whose length or keys are now needed."""
        is_dict = type(self._recorder.example(container)) is dict
        for entry in self.entries:
            may_add = is_dict or entry.key is _APPENDED
            is_own = may_add and self._is(container, entry.container)
            if is_own and not (is_dict and self._recorder.test(entry.key, Relation.IN, container)):
                raise Cut("a read of a container that has grown")
