"""`explain` and `profile` for a jitted function. They run a program of their own, and watch its blocks."""

import collections
import dataclasses
import time
from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

from .program.instructions import (
    Block,
    Build,
    Call,
    Compute,
    Launch,
    Register,
    RunLoop,
    launches_in,
)
from .program.printing import printed
from .program.sites import Compiled, State
from .report import Break, Group, Loop, Report, Step
from .runner import Program
from .shielding import shielded
from .tracer.blocks import Settings

Arguments: TypeAlias = tuple[tuple[object, ...], dict[str, object]]
Event: TypeAlias = Group | Break | Loop
_PROFILED_CALLS = 4
_LEAST_SHARE = 0.01  # Of the call's time, for a step that is no break to have a line of its own.


class _Observed(Program):
    def __init__(self, function: Callable[..., object], settings: Settings) -> None:
        super().__init__(settings._replace(is_strict=False))
        self._function = function
        self._blocks: list[Block] = []
        self._forget()

    def _forget(self) -> None:
        self._ran: dict[int, int] = collections.Counter()  # How often each block has run.
        self._counts: collections.Counter[Event] = collections.Counter()
        self._seconds: dict[Event, float] = collections.defaultdict(float)
        # The external call in progress, with when it began and the bytes of its arguments.
        self._call: tuple[Group | Break, float, int] | None = None

    def kernel_for(self, launch: Launch, may_compile: bool) -> Callable[..., object]:
        return self._timed(super().kernel_for(launch, may_compile), launch.group)

    def _timed(self, function: Callable[..., object], event: Event) -> Callable[..., object]:
        def timed(*args: object, **keywords: object) -> object:
            start = time.perf_counter()
            result = function(*args, **keywords)
            self._seconds[event] += time.perf_counter() - start
            return result

        return timed

    def compiled(self, block: Block, steps: Mapping[Register, Step]) -> Compiled:
        instructions, own_steps = [*block.instructions], []
        for n, instruction in enumerate(instructions):
            if isinstance(instruction, Compute | Build) and (step := steps.get(instruction.result)):
                instructions[n] = instruction._replace(
                    function=self._timed(instruction.function, step)
                )
                own_steps.append(step)
        function = super().compiled(block._replace(instructions=tuple(instructions)), steps)
        number = len(self._blocks)
        self._blocks.append(block)
        groups = {id(each.group): each.group for each in launches_in(block.instructions)}

        def counted(state: State) -> int | None:
            self._end_call(state[-1])
            start = time.perf_counter()
            if (overhead := function(state)) is not None:
                if isinstance(block.exit, RunLoop):
                    self._seconds[block.loops[-1]] += time.perf_counter() - start
                self._ran[number] += 1
                self._counts.update([*groups.values(), *block.loops, *own_steps])
                if isinstance(block.exit, Call) and block.exit.summary:
                    args = state[-2] if isinstance(block.exit.summary, Group) else ()
                    read = sum(each.nbytes for each in args if isinstance(each, np.ndarray))
                    self._call = block.exit.summary, time.perf_counter(), read
            return overhead

        return counted

    def _end_call(self, result: object) -> None:
        if self._call is None:
            return
        (event, start, read), self._call = self._call, None
        seconds = time.perf_counter() - start
        # The tracer does not know the results of an op that runs alone.
        if isinstance(event, Group):
            parts = result if isinstance(result, tuple) else [result]
            arrays = [part for part in parts if isinstance(part, np.ndarray | np.generic)]
            results = tuple(f"{each.dtype}{list(each.shape)}" for each in arrays)
            event = dataclasses.replace(
                event, results=results, bytes_moved=read + sum(each.nbytes for each in arrays)
            )
        self._counts[event] += 1
        self._seconds[event] += seconds

    def observed(self, arguments: Arguments, *, is_timed: bool) -> Report:
        self._forget()
        with shielded((self._function, *arguments)) as call:
            state = [self.sites.entry, *call]
            start = time.perf_counter()
            result = self.run(state)
            seconds = time.perf_counter() - start
            del result
        events = [
            dataclasses.replace(
                each, count=count, seconds=self._seconds[each] if is_timed else None
            )
            for each, count in self._counts.items()
            if type(each) is not Step
            or (is_timed and self._seconds[each] >= _LEAST_SHARE * seconds)
        ]
        events.sort(key=lambda each: -(each.seconds or 0))
        blocks, total = [self._blocks[number] for number in self._ran], sum(self._ran.values())
        left = [
            each.exit.summary
            for each in blocks
            if each.resumes_in_cpython
            and isinstance(each.exit, Call)
            and type(each.exit.summary) is not Step
        ]
        loops = tuple(each for each in events if isinstance(each, Loop))
        route = f"replayed, as {total:,} block{'s' * (total > 1)}"
        if count := len({(each.file, each.line) for each in loops if each.is_compiled}):
            route = f"compiled: {count} loop{'s' * (count > 1)}, and the rest is replayed"
        return Report(
            getattr(self._function, "__name__", "function"),
            tuple(each for each in events if isinstance(each, Group)),
            tuple(each for each in events if isinstance(each, Break)),
            next((f"left to Python from {each}" for each in left if each), route),
            "\n".join(map(printed, blocks)),
            seconds if is_timed else None,
            loops=loops,
        )


def explained(function: Callable[..., object], settings: Settings, arguments: Arguments) -> Report:
    return _Observed(function, settings).observed(arguments, is_timed=False)


def profiled(function: Callable[..., object], settings: Settings, arguments: Arguments) -> Report:
    """Report the quickest of a few calls, since the first one traces and compiles."""
    program, reports, plain = _Observed(function, settings), [], []
    for _ in range(_PROFILED_CALLS):
        reports.append(program.observed(arguments, is_timed=True))
        with shielded((function, *arguments)) as (copy, args, keywords):
            start = time.perf_counter()
            result = copy(*args, **keywords)
            plain.append(time.perf_counter() - start)
            del result
    return dataclasses.replace(
        min(reports, key=lambda each: each.seconds or 0), plain_seconds=min(plain)
    )
