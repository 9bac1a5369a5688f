"""One path through a loop, as far as it has been translated, and the state that it holds."""

import inspect
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from ..._language.listings import Instruction
from ..tracer.effects import own_namespaces
from ..tracer.values import Frame, Value
from .code import Known
from .states import Checkpoint
from .values import Suspended


@dataclass
class Path:
    frames: list[Frame]
    stored: list[Value]
    checkpoint: Checkpoint
    known: Known
    lines: list[Instruction]
    should_merge: bool = False
    # These two are of the present step, which is translated again on each side of a fork.
    forks: int = 0
    done: dict[Hashable, object] = field(default_factory=dict)

    def forked(self, known: Known, lines: list[Instruction]) -> "Path":
        frames = [Frame(f.scope, f.pc, f.variables.copy(), f.stack.copy()) for f in self.frames]
        stored, done = self.stored.copy(), self.done.copy()
        return Path(frames, stored, self.checkpoint, known, lines, True, self.forks + 1, done)

    def places(self) -> Iterator[list[Value]]:
        """Yield each list that holds some of the state."""
        for frame in self.frames:
            yield from (frame.variables, frame.stack)
        yield self.stored

    @property
    def is_frozen(self) -> bool:
        """Whether Python could not take over here, in a generator or in one of the `consumers`.

        The path then keeps its checkpoint, and must write nothing.
        """
        return any(
            (n and (is_consumer(frame) or frame.scope.routine.code.co_flags & inspect.CO_GENERATOR))
            or any(type(value) is Suspended for value in frame.stack)
            for n, frame in enumerate(self.frames)
        )


def is_consumer(frame: Frame) -> bool:
    return id(frame.scope.names) in own_namespaces
