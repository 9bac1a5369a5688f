"""What `explain` says of a jitted function."""

import dataclasses
import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class Group:
    """One pass over memory."""

    ops: tuple[str, ...]
    lines: tuple[int, ...]
    results: tuple[str, ...]
    """Each one's dtype and shape."""
    bytes_moved: int
    count: int = 1
    """How often it ran."""

    def __repr__(self) -> str:
        where = f"line{'s' * (len(self.lines) != 1)} {', '.join(map(str, self.lines))}"
        done = f"{' '.join(self.ops) or 'copy'} -> {', '.join(self.results)}"
        return f"{where}: {done}; {self.bytes_moved:,} bytes{_times(self.count)}"


@dataclass(frozen=True)
class Break:
    """A step that NumPy or Python did, after the groups before it had run."""

    reason: str
    line: int
    count: int = 1

    def __repr__(self) -> str:
        return f"line {self.line}: {self.reason}{_times(self.count)}"


@dataclass(frozen=True)
class Report:
    function: str
    groups: tuple[Group, ...]
    breaks: tuple[Break, ...]

    def __repr__(self) -> str:
        lines = [
            *(f"  group  {each}" for each in self.groups),
            *(f"  break  {each}" for each in self.breaks),
        ]
        return "\n".join([self.function, *(lines or ["  nothing to fuse"])])


class Notes:
    """Counts what happens again, so that a long loop takes no more memory than a short one."""

    def __init__(self) -> None:
        self._counts: dict[Group | Break, int] = {}

    def add(self, event: Group | Break) -> None:
        self._counts[event] = self._counts.get(event, 0) + 1

    def report(self, function: str) -> Report:
        events = [dataclasses.replace(each, count=count) for each, count in self._counts.items()]
        groups = tuple(each for each in events if isinstance(each, Group))
        return Report(function, groups, tuple(each for each in events if isinstance(each, Break)))


def _times(count: int) -> str:
    return f", {count:,} times" * (count > 1)


def users_place() -> tuple[str, int]:
    """The file and the line that a traced function has reached."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_varnames[:1] != (".t",):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno
