"""The loop template of every elementwise op and cast, with any number of operands.

Along a row each operand is contiguous, or constant where the variant says so. An output may be an
input: a vector is read whole before it is written.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from .._dtypes.codecs import Codec, codec
from .._dtypes.table import DType
from .._language.elements import Lanes, Vector
from .._language.lanes import any_lane, each, like, shuffle
from .._language.memory import load, read_only, store
from .._language.target import Target
from .rules import Loop, OnBits, Rules
from .tile import Tile, View

_REGISTERS_PER_VALUE = 2  # independent work hides latency, and halves the loop's overhead
_COSTLY = 16  # from this cost on, one copy of the rule serves whole and partial vectors
_ALIGN_FROM = 16  # vectors in a row that repay a partial one to align the stores


class Elementwise(NamedTuple):
    rules: Rules
    loop: Loop
    constant: tuple[int, ...] = ()  # the inputs that do not change along a row

    @property
    def name(self) -> str:
        inputs = [
            f"{d.name}{'_const' * (n in self.constant)}" for n, d in enumerate(self.loop.inputs)
        ]
        return "__".join([self.rules.name, *inputs, "to", *(d.name for d in self.loop.outputs)])

    def source(self, target: Target) -> Callable[..., int]:
        inputs, outputs = self.loop
        rule = self.rules.find((inputs + outputs)[0])
        assert rule is not None
        on_bits = isinstance(rule, OnBits)
        is_costly = self.rules.cost >= _COSTLY  # such rules also widen small integers
        widest = max(4 * is_costly, *(d.compute_dtype.itemsize for d in inputs + outputs))
        lanes = _REGISTERS_PER_VALUE * target.vector_bytes // widest

        def port(make: Callable[..., Any], dtype: DType) -> Any:
            return make(dtype, lanes, _UNCHANGED if on_bits else codec(dtype, target))

        ports = [
            port(_constant if n in self.constant else _stream, d) for n, d in enumerate(inputs)
        ]
        return _kernel(
            tuple(opener for opener, _ in ports),
            tuple(reader for _, reader in ports),
            rule.make(self.loop, target) if isinstance(rule, OnBits) else rule,
            tuple(port(_writer, dtype) for dtype in outputs),
            lanes,
            (outputs or inputs)[0].itemsize,
            not is_costly,
        )


def _unchanged(bits: Lanes) -> Lanes:
    return bits


_UNCHANGED = Codec(_unchanged, _unchanged)


def _row_address(views: list[View], number: int, row: int) -> int:
    view = views[number]
    return view.address + row * view.row_stride


@functools.cache
def _stream(dtype: DType, lanes: int, coding: Codec) -> tuple[Any, Any]:
    """An input is a pair of functions: one opens a row, one reads a vector from what that gave."""
    parts, size, decode = dtype.parts, dtype.itemsize, coding.decode
    vector = Vector(dtype.storage, lanes * parts)

    def read(start: int, col: int, count: int) -> Lanes:
        return decode(load(vector, start + col * size, count * parts))

    return _row_address, read


@functools.cache
def _constant(dtype: DType, lanes: int, coding: Codec) -> tuple[Any, Any]:
    one, decode = Vector(dtype.storage, dtype.parts), coding.decode
    picks = tuple(range(dtype.parts)) * lanes

    def spread(views: list[View], number: int, row: int) -> Lanes:
        return decode(shuffle(load(one, _row_address(views, number, row)), picks))

    return spread, _held


def _held(value: Lanes, col: int, count: int) -> Lanes:
    return value


@functools.cache
def _writer(dtype: DType, lanes: int, coding: Codec) -> Any:
    parts, size, encode = dtype.parts, dtype.itemsize, coding.encode
    vector = Vector(dtype.storage, lanes * parts)

    def write(start: int, value: Lanes, col: int, count: int) -> None:
        store(start + col * size, like(vector, encode(value)), count * parts)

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
    as_tuple = _unchanged if len(writers) > 1 else _single
    verdict = _accepted if writers else any_lane

    def step(sources: Any, targets: Any, col: int, count: int) -> Any:
        result = rule(*each(readers, sources, col, count))
        each(writers, targets, as_tuple(result), col, count)
        return verdict(result)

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
        return refused

    return kernel


def _single(result: Lanes) -> tuple[Lanes]:
    return (result,)


def _accepted(result: Lanes) -> bool:
    return False
