"""The loop template of every graph of rules, from one cast to a fused function.

Along a row each operand is contiguous, or constant where the variant says so. An output may be an
input: a vector is read whole before it is written.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from .._ir.dtypes.table import DType
from .._ir.graph import Graph, single
from .._ir.rules import Loop
from .._language.elements import Lanes, Vector
from .._language.lanes import each, first_lane, shuffle
from .._language.memory import load, read_only, store
from .._language.target import Target
from .composing import Composer
from .tile import REFUSED, Tile, View

_REGISTERS_PER_VALUE = 2  # independent work hides latency, and halves the loop's overhead
_COSTLY = 16  # from this cost on, one copy of the rule serves whole and partial vectors
_LONG = 40  # so many rules have independent work of their own, and take long to compile
_WIDEST = 16  # longer elements are runs, of which a vector must have a few to pay
_ALIGN_FROM = 16  # vectors in a row that repay a partial one to align the stores
_LONGEST_NAME = 100  # it is a file's name too, and a path on Windows has 260 characters


class Elementwise(NamedTuple):
    graph: Graph  # of rules, with its inputs numbered in order
    constant: tuple[int, ...] = ()  # the inputs that do not change along a row
    refuses: bool = False  # it writes nothing, and refuses the data where its one output is true

    @property
    def loop(self) -> Loop:
        graph = self.graph
        inputs = tuple(node.dtypes[0] for node in graph.inputs)
        return Loop(inputs, tuple(map(graph.dtype_of, graph.outputs)))

    @property
    def cost(self) -> int:
        return sum(rules.cost for rules in self.graph.rules)

    @property
    def is_single(self) -> bool:
        """Whether it is one rule on its inputs, as a plain call of an op is."""
        rules = self.graph.rules
        return len(rules) == 1 and self.graph == single(rules[0], self.loop)

    @property
    def name(self) -> str:
        return _name(self)  # type: ignore[arg-type]

    def source(self, target: Target) -> Callable[..., int]:
        inputs, outputs = self.loop
        is_costly = self.cost >= _COSTLY  # such rules also widen small integers
        sizes = (min(d.compute_dtype.itemsize, _WIDEST) for d in inputs + outputs)
        widest = max(4 * is_costly, *sizes)
        is_short = not self.is_single and len(self.graph.rules) < _LONG
        has_room = is_costly and is_short and target.vector_bytes == 64  # in 32 registers
        calls_fma = is_costly and target.vector_bytes == 16 and not target.converts_float16
        registers = (
            1 if calls_fma and inputs[0].kind != "run" else _REGISTERS_PER_VALUE * (1 + has_room)
        )
        if not is_costly and len(inputs) == 1 and [each.kind for each in outputs] == ["bool"]:
            registers = max(registers, min(widest, 8))  # so that it stores a whole register
        lanes = registers * target.vector_bytes // widest
        ports = [
            (_constant if n in self.constant else _stream)(d, lanes) for n, d in enumerate(inputs)
        ]
        return _kernel(
            tuple(opener for opener, _ in ports),
            tuple(reader for _, reader in ports),
            Composer(self.graph, self.constant, lanes, target).function(),
            () if self.refuses else tuple(map(_writer, outputs)),
            lanes,
            (inputs if self.refuses else outputs)[0].itemsize,
            not is_costly or inputs[0].kind == "run",
        )


@functools.lru_cache(4096)
def _name(kernel: Elementwise) -> str:
    graph, (inputs, outputs) = kernel.graph, kernel.loop
    names = [f"{dtype}{'_const' * (n in kernel.constant)}" for n, dtype in enumerate(inputs)]
    names += ["refusing"] if kernel.refuses else ["to", *map(str, outputs)]
    if kernel.is_single:
        return "__".join([graph.rules[0].name, *names])
    return "__".join([f"fused_{graph.digest}", *names])[:_LONGEST_NAME] + _mark(kernel.constant)


def _mark(constant: tuple[int, ...]) -> str:
    """A long name is cut short, so it ends with which inputs are constant."""
    return f"__{sum(1 << n for n in constant):x}"


def _row_address(views: list[View], number: int, row: int) -> int:
    view = views[number]
    return view.address + row * view.row_stride


@functools.cache
def _stream(dtype: DType, lanes: int) -> tuple[Any, Any]:
    """An input is a pair of functions: one opens a row, one reads a vector from what that gave."""
    parts, size = dtype.parts, dtype.itemsize
    vector = Vector(dtype.storage, lanes * parts)

    def read(start: int, col: int, count: int) -> Lanes:
        return load(vector, start + col * size, count * parts)

    return _row_address, read


@functools.cache
def _constant(dtype: DType, lanes: int) -> tuple[Any, Any]:
    one = Vector(dtype.storage, dtype.parts)
    picks = tuple(range(dtype.parts)) * lanes

    def spread(views: list[View], number: int, row: int) -> Lanes:
        return shuffle(load(one, _row_address(views, number, row)), picks)

    return spread, _held


def _held(value: Lanes, col: int, count: int) -> Lanes:
    return value


@functools.cache
def _writer(dtype: DType) -> Any:
    parts, size = dtype.parts, dtype.itemsize

    def write(start: int, value: Lanes, col: int, count: int) -> None:
        store(start + col * size, value, count * parts)

    return write


def _kernel(
    openers: tuple[Any, ...],
    readers: tuple[Any, ...],
    rule: Any,
    writers: tuple[Any, ...],
    lanes: int,
    stored_size: int,
    has_main_loop: bool,
) -> Callable[[int], int]:
    inputs = tuple(range(len(readers)))
    outputs = tuple(range(len(readers), len(readers) + len(writers)))
    output_openers = (_row_address,) * len(writers)
    alignment = min(64, lanes * stored_size)
    aligned = (outputs or inputs)[0]
    verdict = _accepted if writers else _is_any_set

    def step(sources: Any, targets: Any, col: int, count: int) -> Any:
        result = rule(*each(readers, sources, col, count))
        each(writers, targets, result, col, count)
        return verdict(result, count)

    def kernel(address: int) -> int:
        tile = read_only(Tile, address)
        views, cols, refused = tile.views, tile.cols, 0
        for row in range(tile.rows):
            sources = each(openers, views, inputs, row)
            targets = each(output_openers, views, outputs, row)
            col = edge = 0
            if cols >= _ALIGN_FROM * lanes:
                edge = (-_row_address(views, aligned, row) & (alignment - 1)) // stored_size
            while col < cols:
                if edge > 0:
                    refused |= step(sources, targets, col, edge)
                    col += edge
                while has_main_loop and col + lanes <= cols:
                    refused |= step(sources, targets, col, lanes)
                    col += lanes
                edge = min(lanes, cols - col)
        return refused * REFUSED

    return kernel


def _is_any_set(result: Lanes, count: int) -> Any:
    return first_lane(result[0] != 0) < count


def _accepted(result: Lanes, count: int) -> bool:
    return False
