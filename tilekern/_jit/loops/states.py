"""The state of the function at a point of a compiled loop, where paths meet or Python takes over."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from ..._language.listings import Operand
from ..program.instructions import Constant
from ..program.sites import Scope
from ..tracer.values import Frame, List, Value
from .values import inside, is_operand, members, replaced

Point: TypeAlias = tuple[tuple[Scope, int], ...]
"""Where each frame is, from the loop's own to the innermost helper's."""


def point_of(frames: Sequence[Frame]) -> Point:
    return tuple((each.scope, each.pc) for each in frames)


class Snapshot(NamedTuple):
    point: Point
    slots: tuple[tuple[Value, ...], ...]  # Each frame's variables, and then its stack.
    stored: tuple[Value, ...]  # The attributes, items, globals and cells that the loop stores to.

    def frames(self) -> list[Frame]:
        found = []
        for (scope, pc), slots in zip(self.point, self.slots, strict=True):
            count = len(scope.routine.variables)
            found.append(Frame(scope, pc, [*slots[:count]], [*slots[count:]]))
        return found

    def operands(self) -> list[Operand]:
        return [each for each in inside((self.slots, self.stored)) if is_operand(each)]  # type: ignore[misc]

    def with_operands(self, operands: Iterator[Operand]) -> "Snapshot":
        values = replaced(
            (self.slots, self.stored), lambda each: next(operands) if is_operand(each) else each
        )
        return Snapshot(self.point, *values)

    def form(self) -> Hashable:
        """Return all but the operands. Paths meet only if they have the same form."""
        return self.point, tuple(map(_form_of, inside((self.slots, self.stored))))


def _form_of(value: Value) -> object:
    if is_operand(value):
        return value.element  # type: ignore[attr-defined]
    own = members(value)
    return (type(value), len(own)) if own or isinstance(value, List) else Constant(value)


@dataclass(eq=False)
class Checkpoint:
    """The state after a path's last write. It becomes an exit when a check first refers to it."""

    snapshot: Snapshot
    label: Operand | None = None
    is_for_groups: bool = False  # Groups do the rest of the round, rather than NumPy.


class Stop(NamedTuple):
    """A step that compiled code cannot do."""

    reason: str
    file: str
    line: int


def stop_at(frame: Frame, reason: str) -> Stop:
    routine = frame.scope.routine
    return Stop(reason, routine.code.co_filename, routine.origins[frame.pc].line)
