"""The loops of a routine, and the points at which its paths meet."""

import collections
import functools
from collections.abc import Iterator

from .._ir.caching import cached_property
from .decoding import Kind, StackCall
from .routines import JUMPS, Routine

_ENTRY = -1


class Flow:
    def __init__(self, routine: Routine) -> None:
        self._routine = routine
        self.targets = {each.number for each in routine.operations if each.kind in JUMPS}
        self.loops: dict[int, frozenset[int]] = {}
        """The operations of each loop, by its header: the one at which each round begins."""
        jumps = [
            (n, each.number) for n, each in enumerate(routine.operations) if each.kind in JUMPS
        ]
        for source, header in jumps:
            if header <= source and (body := self._reaching(source, header)):
                self.loops[header] = body | self.loops.get(header, frozenset())

    @cached_property
    def _predecessors(self) -> dict[int, list[int]]:
        found = collections.defaultdict(list, {0: [_ENTRY]})
        for n in range(len(self._routine.operations)):
            for successor in self._successors(n):
                found[successor].append(n)
        return found

    def _successors(self, n: int) -> Iterator[int]:
        routine = self._routine
        (kind, number, name), handler = routine.operations[n], routine.origins[n].handler
        raises = kind is Kind.NATIVE and name in ("RERAISE", "RAISE_VARARGS")
        if not (raises or kind in (Kind.JUMP, Kind.RETURN)):
            yield n + 1
        if kind in JUMPS:
            yield number
        if handler:
            yield routine.at_offset[handler.offset]

    def _reaching(self, source: int, header: int) -> frozenset[int] | None:
        """Return None for a jump back that closes no loop, as from a handler at the end of the code."""
        body, pending = {header}, [source]
        while pending:
            if (n := pending.pop()) == _ENTRY:
                return None
            if n not in body:
                body.add(n)
                pending += self._predecessors[n]
        return frozenset(body)

    def assigned(self, header: int | None = None) -> set[int]:
        """Return the variables that a loop stores to, or else those that the whole routine does."""
        operations = self._routine.operations
        numbers = range(len(operations)) if header is None else self.loops[header]
        return {operations[n].number for n in numbers if operations[n].kind is Kind.STORE}

    def depth(self, header: int) -> int:
        """Return the number of levels in a nest of loops."""
        nest = self.loops.keys() & self.loops[header]
        return max(sum(each in self.loops[outer] for outer in nest) for each in nest)

    def has_loop_ahead(self, pc: int) -> bool:
        return any(pc <= max(body) for body in self.loops.values())


def iterator_depth(routine: Routine, pc: int) -> int:
    """If the operation takes a `for` loop's next item, return the iterator's depth in the stack."""
    _, pops, call = routine.operations[pc]
    return (
        call.depths[0] if isinstance(call, StackCall) and call.function is next and not pops else 0
    )


flow_of = functools.lru_cache(2048)(Flow)
