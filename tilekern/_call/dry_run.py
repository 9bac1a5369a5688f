"""Takes a call as far as its tiles, and reads what the compiled runtime has made of it."""

from typing import Any, NamedTuple

from .._ir.graph import LENGTH, Graph
from .._language.records import WORD, fields_of, words_in
from .._runtime.compiled.records import Axis, Job
from .._runtime.platform import field, words_at
from .._schedule.planning import Planned
from .call import Call, Called


class Tiles(NamedTuple):
    planned: Planned
    shape: tuple[int, ...]  # normalized, outermost first
    strides: list[tuple[int, ...]]  # of each operand
    extra_operands: int  # after the outs
    tile: tuple[int, int]
    threads: int


class DryRun:
    call: Call
    graph: Graph
    tiles: Tiles | None = None  # if there is anything to compute

    def admitted(self, call: Call, graph: Graph) -> None:
        if not hasattr(self, "call"):  # An empty reduction goes on with a call of its own.
            self.call, self.graph = call, graph

    def laid_out(self, planned: Planned, job: int) -> None:
        start, count = _list_at(Job, job, "axes")
        axes = [start + WORD * words_in(Axis) * n for n in reversed(range(count))]
        row, col = (field(Job, job, name).value for name in ("row", "col"))
        columns = [_strides(axis) for axis in axes]
        self.tiles = Tiles(
            planned,
            tuple(field(Axis, axis, "extent").value for axis in axes),
            [tuple(column[n] for column in columns) for n in range(len(_strides(row)))],
            (self.call.mask is not None)
            + any(each.searches for each in self.graph.reducers)
            + any(node.action == LENGTH for node in self.graph.inputs),
            (field(Axis, row, "tile").value, field(Axis, col, "tile").value),
            field(Job, job, "threads").value,
        )


def dry_run(function: Called, args: tuple[Any, ...], kwargs: dict[str, Any]) -> DryRun:
    run = DryRun()
    function._copy(dry_run=run)(*args, **kwargs)
    return run


def _list_at(record: type, address: int, name: str) -> tuple[int, int]:
    place = address + WORD * fields_of(record)[name].offset
    distance, count = words_at(place, 2)
    return place + distance, count


def _strides(axis: int) -> list[int]:
    return words_at(*_list_at(Axis, axis, "strides"))
