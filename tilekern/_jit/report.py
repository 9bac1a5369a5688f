"""What `explain` and `profile` say of a jitted function."""

import collections
import os
from dataclasses import dataclass, field

_MOST_OPS_SHOWN = 24


@dataclass(frozen=True)
class Group:
    """One pass over memory."""

    ops: tuple[str, ...]
    lines: tuple[int, ...]
    results: tuple[str, ...]
    """The dtype and shape of each."""
    bytes_moved: int
    count: int = 1
    """How often it ran."""
    ended_by: str = field(default="", compare=False)
    """Why no later op is part of it."""
    file: str = ""
    """The file that its `lines` are in. Its ops from other files have no line listed."""
    seconds: float | None = None
    """The time of all its runs, from `profile`."""

    @property
    def place(self) -> str:
        numbers = (
            ", ".join(map(str, self.lines))
            if len(self.lines) < 5
            else f"{self.lines[0]} to {self.lines[-1]}"
        )
        return f"line{'s' * (len(self.lines) != 1)} {numbers} of {os.path.basename(self.file)}"

    def __repr__(self) -> str:
        ops = " ".join(self.ops) if len(self.ops) <= _MOST_OPS_SHOWN else f"{len(self.ops)} ops"
        moved = f"{self.bytes_moved:,} bytes{_times(self.count)}"
        results = ", ".join(
            f"{n} of {each}" if n > 1 else each
            for each, n in collections.Counter(self.results).items()
        )
        return f"{self.place}: {ops or 'copy'} -> {results}; {moved}; ended by {self.ended_by}"


@dataclass(frozen=True)
class Break:
    """A step that NumPy or Python did, after the groups before it had run."""

    reason: str
    line: int
    count: int = 1
    file: str = ""
    seconds: float | None = None
    """The time of all its runs, from `profile`."""

    def __repr__(self) -> str:
        place = f"line {self.line} of {os.path.basename(self.file)}" if self.file else "the call"
        return f"{place}: {self.reason}{_times(self.count)}"


class Step(Break):
    """A step that NumPy or Python did, but that is no break. Only `profile` lists one, if it is costly."""


@dataclass(frozen=True)
class Loop:
    """A Python loop that was not unrolled. The loops inside a compiled one are part of it."""

    line: int
    file: str
    is_compiled: bool
    obstacles: tuple[Break, ...] = ()
    """The step that keeps it from being compiled. Or, if it is, the steps that Python would have to do."""
    count: int = 1
    """How often it was entered."""
    seconds: float | None = None
    """The time in its compiled code, from `profile`."""

    def __repr__(self) -> str:
        steps = "; ".join(map(repr, self.obstacles))
        verdict = (
            f"compiled{f', but Python does {steps}' * bool(steps)}"
            if self.is_compiled
            else f"not compiled, for {steps}"
        )
        return f"line {self.line} of {os.path.basename(self.file)}{_times(self.count)}: {verdict}"


@dataclass(frozen=True)
class Report:
    function: str
    groups: tuple[Group, ...]
    breaks: tuple[Break, ...]
    route: str = ""
    """Whether a warm call is replayed, compiled or left to Python, and why."""
    program: str = field(default="", compare=False)
    """The blocks that ran, as text. Its form may change from release to release."""
    seconds: float | None = None
    """The time of a warm call, from `profile`."""
    plain_seconds: float | None = None
    """The time of the same call without `jit`, from `profile`."""
    loops: tuple[Loop, ...] = ()

    @property
    def other_seconds(self) -> float | None:
        """The time of the call that is in no record: guards, allocations and Python's small steps."""
        events: list[Group | Break | Loop] = [*self.groups, *self.breaks, *self.loops]
        listed = sum(event.seconds or 0 for event in events)
        return None if self.seconds is None else self.seconds - listed

    def __repr__(self) -> str:
        events: list[Group | Break | Loop] = [*self.groups, *self.breaks, *self.loops]
        lines = [
            f"  {_milliseconds(each.seconds, 9)}{type(each).__name__.lower():5}  {each}"
            for each in sorted(events, key=lambda each: -(each.seconds or 0))
        ]
        title, route = self.function, self.route
        if self.seconds is not None:
            ours, plain = (
                _milliseconds(each).strip() for each in (self.seconds, self.plain_seconds)
            )
            title += f": {ours}, against {plain} without jit"
            route += "; the rest of the call, such as guards, allocations and small steps"
        last = f"  {_milliseconds(self.other_seconds, 9)}route  {route}"
        return "\n".join([title, *(lines or ["  nothing to fuse"]), last])


def _times(count: int) -> str:
    return f", {count:,} times" * (count > 1)


def _milliseconds(seconds: float | None, width: int = 1) -> str:
    return "" if seconds is None else f"{1e3 * seconds:{width},.3f} ms  "
