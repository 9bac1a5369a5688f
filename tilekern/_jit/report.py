"""What `explain` says of a jitted function."""

import os
from dataclasses import dataclass, field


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

    @property
    def place(self) -> str:
        lines = f"line{'s' * (len(self.lines) != 1)} {', '.join(map(str, self.lines))}"
        return f"{lines} of {os.path.basename(self.file)}"

    def __repr__(self) -> str:
        done = f"{' '.join(self.ops) or 'copy'} -> {', '.join(self.results)}"
        moved = f"{self.bytes_moved:,} bytes{_times(self.count)}"
        return f"{self.place}: {done}; {moved}; ended by {self.ended_by}"


@dataclass(frozen=True)
class Break:
    """A step that NumPy or Python did, after the groups before it had run."""

    reason: str
    line: int
    count: int = 1
    file: str = ""

    def __repr__(self) -> str:
        place = f"line {self.line} of {os.path.basename(self.file)}"
        return f"{place}: {self.reason}{_times(self.count)}"


@dataclass(frozen=True)
class Report:
    function: str
    groups: tuple[Group, ...]
    breaks: tuple[Break, ...]
    route: str = ""
    """Whether a warm call is replayed or left to Python, and why."""
    program: str = field(default="", compare=False)
    """The blocks that ran, as text. Its form may change from release to release."""

    def __repr__(self) -> str:
        lines = [f"  group  {each}" for each in self.groups]
        lines += [f"  break  {each}" for each in self.breaks]
        return "\n".join(
            [self.function, *(lines or ["  nothing to fuse"]), f"  route  {self.route}"]
        )


def _times(count: int) -> str:
    return f", {count:,} times" * (count > 1)
