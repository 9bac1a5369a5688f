"""Iterators that the block makes. A loop over one is unrolled."""

import itertools
import operator
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass

from ..._bytecode.intrinsics import DONE, skipped
from .. import policy
from ..program.instructions import Relation
from .stops import silently
from .trace import Trace
from .values import Call, Constructed, Frame, Value, Virtual


class Iterator(Virtual):
    def advance(self, t: Trace) -> Value:
        """Return the next item, or DONE."""
        raise NotImplementedError

    def is_unrolled(self, t: Trace) -> bool:
        return True


@dataclass(eq=False)
class Indexing(Iterator):
    """Reads the items of a container whose length is known, each in its turn."""

    kind: type
    source: Value
    container: Value  # It is the source, or the dict of which that is a view.
    count: int
    most: int  # A loop over more items is not unrolled. If it is negative, none is.
    is_reversed: bool
    item: Callable[[int], Value]
    step: int
    taken: int = 0
    is_stale: bool = False  # The container's length has changed since.

    @classmethod
    def over(
        cls,
        t: Trace,
        source: Value,
        example: typing.Any,
        count: int,
        most: int,
        is_reversed: bool = False,
        item: Callable[[int], Value] | None = None,
    ) -> "Indexing":
        """`example` is an object of the source's type. By default, the items are read by index."""
        kind = type(reversed(example) if is_reversed else iter(example))
        item = item or (lambda position: t.call(operator.getitem, source, position))
        t.iterators.append(
            cls(kind, source, source, count, most, is_reversed, item, t.evaluator.steps)
        )
        return typing.cast(Indexing, t.iterators[-1])

    def is_unrolled(self, t: Trace) -> bool:
        most = policy.MOST_CONSUMED if t.consumers and self.most >= 0 else self.most
        return not (self.is_stale or most < 0 or self.count > most)

    def advance(self, t: Trace) -> Value:
        if not self.is_unrolled(t):
            raise silently()
        position, self.taken = self.taken, self.taken + 1
        t.changes += 1
        t.letters += t.type_of(self.source) is str
        if position >= self.count:
            return DONE
        return self.item(self.count - 1 - position if self.is_reversed else position)

    def constructor(self) -> Call | None:
        fresh = Constructed(self.kind, reversed if self.is_reversed else iter, (self.source,))
        return None if self.is_stale else Call(skipped, (fresh, self.taken))


def note_resize(t: Trace, container: Value) -> None:
    """A rule calls this before it adds an item to a list or a dict, or removes one."""
    t.changes += 1
    for iterator in typing.cast(list[Indexing], t.iterators):
        own = iterator.container
        if isinstance(own, Virtual) or isinstance(container, Virtual):
            iterator.is_stale |= own is container
        elif t.type_of(own) is t.type_of(container):
            iterator.is_stale |= t.test(own, Relation.IS, container)


def each_of(t: Trace, source: Value) -> typing.Iterator[Value]:
    """Yield the items for a function that consumes them, for which longer iterables are unrolled too."""
    if not isinstance(iterator := t.call(iter, source), Iterator):
        raise silently()
    while t.evaluator.work <= policy.MOST_STEPS:
        t.consumers += 1
        try:
            item = iterator.advance(t)
        finally:
            t.consumers -= 1
        if item is DONE:
            return
        yield item
    raise silently()


def items_of(t: Trace, source: Value, most: int = policy.MOST_CONSUMED) -> list[Value]:
    if t.type_of(source) is tuple:
        return [*t.tuple_items(source, most)]
    if len(items := [*itertools.islice(each_of(t, source), most + 1)]) > most:
        raise silently()
    return items


@dataclass(eq=False)
class Zip(Iterator):
    iterators: list[Iterator]
    is_strict: bool
    kind = zip

    def is_unrolled(self, t: Trace) -> bool:
        return all(each.is_unrolled(t) for each in self.iterators)

    def advance(self, t: Trace) -> Value:
        items: list[Value] = []
        for each in self.iterators:
            if (item := each.advance(t)) is DONE:
                others = self.iterators[1:] if self.is_strict else []
                if self.is_strict and (items or any(one.advance(t) is not DONE for one in others)):
                    raise silently()
                return DONE
            items.append(item)
        return tuple(items) if items else DONE

    def constructor(self) -> Call:
        return Call(zip, tuple(self.iterators), {"strict": self.is_strict})


class OwnEnumerate(enumerate[object]):
    """One that only its `for` loop holds. Its count cannot be set, but a compiled loop may replace it."""

    __slots__ = ()


@dataclass(eq=False)
class Enumerate(Iterator):
    iterator: Iterator
    count: int
    step: int = 0
    is_loops_own: bool = False
    kind = enumerate

    def is_unrolled(self, t: Trace) -> bool:
        return self.iterator.is_unrolled(t)

    def advance(self, t: Trace) -> Value:
        if (item := self.iterator.advance(t)) is DONE:
            return DONE
        self.count += 1
        return self.count - 1, item

    def constructor(self) -> Call:
        return Call(OwnEnumerate if self.is_loops_own else enumerate, (self.iterator, self.count))


@dataclass(eq=False)
class Mapped(Iterator):
    function: Value
    arguments: Zip
    kind = map

    def advance(self, t: Trace) -> Value:
        args = self.arguments.advance(t)
        return t.call(self.function, *args) if isinstance(args, tuple) else DONE

    def constructor(self) -> Call:
        return Call(map, (self.function, *self.arguments.iterators))


@dataclass(eq=False)
class Generator(Iterator):
    frame: Frame | None
    step: int = 0
    kind = types.GeneratorType

    def advance(self, t: Trace) -> Value:
        t.changes += 1
        item = t.evaluator.resume(self.frame) if self.frame else DONE
        self.frame = None if item is DONE else self.frame
        return item

    def constructor(self) -> Call | None:
        """CPython cannot make a generator that is halfway through."""
        return None if self.frame else Call(_finished)


def _finished() -> typing.Iterator[None]:
    yield from ()
