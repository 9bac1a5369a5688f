"""`explain` for a jitted function: it runs a program of its own, and reports the blocks that ran."""

import collections
import copy
import dataclasses
from collections.abc import Callable

import numpy as np

from .program.instructions import Block, Call, Launch
from .program.printing import printed
from .program.sites import Compiled, State
from .report import Break, Group, Report
from .runner import Program
from .tracer.blocks import Settings


class _Observed(Program):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.blocks: list[Block] = []
        self.counts: collections.Counter[int] = collections.Counter()
        self.alone: dict[int, Group] = {}
        self._last: tuple[int, int] | None = None

    def compiled(self, block: Block) -> Compiled:
        function, number = super().compiled(block), len(self.blocks)
        self.blocks.append(block)

        def counted(state: State) -> int | None:
            self._describe_alone(state[-1])
            if (overhead := function(state)) is not None:
                self.counts[number] += 1
                if isinstance(block.exit, Call) and isinstance(block.exit.summary, Group):
                    self.alone[number] = block.exit.summary
                    self._last = number, sum(getattr(each, "nbytes", 0) for each in state[-2])
            return overhead

        return counted

    def _describe_alone(self, result: object) -> None:
        """Complete the record of an op that ran alone, whose results the tracer did not know."""
        if self._last:
            (number, read), self._last = self._last, None
            arrays = [*map(np.asarray, result if type(result) is tuple else [result])]
            self.alone[number] = dataclasses.replace(
                self.alone[number],
                results=tuple(f"{each.dtype}{list(each.shape)}" for each in arrays),
                bytes_moved=read + sum(each.nbytes for each in arrays),
            )


def explained(
    function: Callable[..., object],
    settings: Settings,
    args: tuple[object, ...],
    keywords: dict[str, object],
) -> Report:
    program, copies = _Observed(settings._replace(is_strict=False)), dict[int, object]()
    program.run([program.sites.entry, function, _copied(args, copies), _copied(keywords, copies)])
    events: collections.Counter[Group | Break] = collections.Counter()
    left = []
    for number, count in program.counts.items():
        block = program.blocks[number]
        groups = {
            id(each.group): each.group for each in block.instructions if isinstance(each, Launch)
        }
        summary = program.alone.get(number, getattr(block.exit, "summary", None))
        for each in filter(None, (*groups.values(), summary)):
            events[each] += count
        left += [summary] if block.leaves and isinstance(summary, Break) else []
    counted = [dataclasses.replace(each, count=count) for each, count in events.items()]
    total = sum(program.counts.values())
    route = f"replayed, as {total:,} block{'s' * (total > 1)}"
    return Report(
        getattr(function, "__name__", "function"),
        tuple(each for each in counted if isinstance(each, Group)),
        tuple(each for each in counted if isinstance(each, Break)),
        f"left to Python from {left[0]}" if left else route,
        "\n".join(printed(program.blocks[number]) for number in program.counts),
    )


def _copied(value: object, copies: dict[int, object]) -> object:
    if type(value) is tuple or type(value) is list:
        return type(value)(_copied(each, copies) for each in value)
    if type(value) is dict:
        return {key: _copied(each, copies) for key, each in value.items()}
    return copy.deepcopy(value, copies) if isinstance(value, np.ndarray) else value
