"""The form for factors whose bytes meet as they are stored: int8 by int8, and Hamming distances.

Sums of integers are exact in any order, so each lane simply gains whatever terms its instruction takes.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..._ir.dtypes.table import DTYPES
from ..._ir.products import order_in
from ..._language.elements import Lanes, Vector, int16, int32, uint8
from ..._language.lanes import (
    bitcast,
    byte_dots,
    count_ones,
    deinterleave,
    first_lanes,
    inlined,
    like,
    mapped,
    select,
    signed,
)
from ..._language.memory import load, prefetch, store
from ..._language.target import Target
from .along import folding, transposing
from .tiles import MOST_ROWS, PANEL_BYTES, Side, Work, add_to, clamped, delivery, opened, repeating

_PIECE_BYTES = 2048  # Of a row, which a panel has room for.
_AHEAD_BYTES = 4096
_BYTE = Vector(uint8, 1)


class Bytewise(NamedTuple):
    itemsize: int
    counts_bits: bool

    @property
    def name(self) -> str:
        return f"product_{'differing_bits' if self.counts_bits else 'bytes'}__{self.itemsize}"

    def source(self, target: Target) -> Callable[[int], int]:
        if self.counts_bits:
            return _kernel(
                self.itemsize, _Terms(target.vector_bytes, _as_it_is, _differing), target
            )
        if not target.has_byte_dots:
            return _kernel(1, _Terms(target.vector_bytes // 2, _as_it_is, _widened), target)
        is_x86 = target.triple.startswith("x86_64")
        return _kernel(
            1, _Terms(target.vector_bytes, _plus_128 if is_x86 else _as_it_is, _dotted), target
        )


class _Terms(NamedTuple):
    step: int  # The bytes that one instruction takes.
    prepared: Callable[[Lanes], Lanes]  # From a step of `w`.
    gain: Callable[[Lanes, Lanes, Lanes], Lanes]  # From the sums, a step of `w` and one of `x`.


@inlined
def _as_it_is(w: Lanes) -> Lanes:
    return w


@inlined
def _plus_128(w: Lanes) -> Lanes:
    """x86 multiplies unsigned bytes by signed ones. What this adds to a row's sums is taken off again."""
    return w ^ 0x80


@inlined
def _dotted(sums: Lanes, w: Lanes, x: Lanes) -> Lanes:
    return byte_dots(sums, w, x)


@inlined
def _widened(sums: Lanes, w: Lanes, x: Lanes) -> Lanes:
    even, odd = deinterleave(int32(int16(signed(w))) * int32(int16(signed(x))))
    return sums + (even + odd)


@inlined
def _differing(sums: Lanes, w: Lanes, x: Lanes) -> Lanes:
    return sums + count_ones(bitcast(w ^ x, int32))


def _adjacent(
    side: Side, start: int, runs: int, stride: int, count: int, size: int, room: int
) -> Any:
    """Return the address and the stride of some runs of `count` bytes, which are copied if they have gaps."""
    if side.step == size:
        return start, stride
    for run in range(runs):
        for n in range(count):
            at = start + run * stride + n // size * side.step + n % size
            store(room + run * PANEL_BYTES + n, load(_BYTE, at))
    return room, PANEL_BYTES


def _kernel(size: int, terms: _Terms, target: Target) -> Callable[[int], int]:
    step, prepared, gain = terms
    rows, cols = (3, 8) if target.vector_bytes == 64 else (2, 4)
    vector, lanes = Vector(uint8, step), target.vector_bytes // 4
    sums, results, col_numbers = Vector(int32, lanes), Vector(int32, cols), tuple(range(cols))
    fold, fold_one, for_cols = folding(cols, lanes), folding(1, lanes), repeating(cols)
    write, has_masks = delivery(order_in(DTYPES["int32"])).write, target.masks_memory
    is_biased = prepared is _plus_128

    @inlined
    def whole(start: int, at: int, count: int) -> Lanes:
        return load(vector, start + at)

    @inlined
    def last(start: int, at: int, count: int) -> Lanes:
        """Without masks, reading some bytes again and clearing them is quicker than reading a part."""
        if has_masks or not at:
            return load(vector, start + at, count - at)
        return select(first_lanes(vector, at + step - count), 0, load(vector, start + count - step))

    def bias_of(x: int, count: int) -> Lanes:
        total, zero = like(sums, 0), prepared(like(vector, 0))
        for at in range(0, count & -step, step):
            total = gain(total, zero, whole(x, at, count))
        if count % step:
            total = gain(total, zero, last(x, count & -step, count))
        return fold_one((total,))

    def register_tile(height: int) -> Callable[..., None]:
        row_numbers, for_rows = tuple(range(height)), repeating(height)
        by_rows = transposing(cols, height)

        @inlined
        def gain_col(
            totals: Any, w: int, xs: Any, read: Any, at: int, count: int, ahead: int
        ) -> Any:
            prefetch(w + at + ahead)
            return mapped(gain, totals, for_rows(prepared(read(w, at, count))), xs)

        @inlined
        def gain_step(
            totals: Any, ws: Any, xs: Any, read: Any, at: int, count: int, ahead: int
        ) -> Any:
            held = for_cols(mapped(read, xs, at, count))
            return mapped(gain_col, totals, ws, held, read, at, count, ahead)

        @inlined
        def keep(number: int, totals: Any, to: int, pitch: int) -> None:
            add_to(to + number * pitch, fold(totals), results)

        @inlined
        def multiply(
            ws: Any, x: int, x_row: int, count: int, ahead: int, to: int, pitch: int
        ) -> None:
            xs, totals = (
                mapped(clamped, row_numbers, 0, height, x, x_row),
                for_cols(for_rows(like(sums, 0))),
            )
            for at in range(0, count & -step, step):
                totals = gain_step(totals, ws, xs, whole, at, count, ahead)
            if count % step:
                totals = gain_step(totals, ws, xs, last, count & -step, count, ahead)
            mapped(keep, row_numbers, by_rows(totals), to, pitch)

        return multiply

    several, single = register_tile(rows), register_tile(1)

    def multiply_piece(work: Work, first: int, count: int) -> None:
        w, pitch, room = work.w, work.pitch, work.free + MOST_ROWS * PANEL_BYTES
        start = work.x.start + first * work.x.step
        x, x_row = _adjacent(work.x, start, work.rows, work.x.row_stride, count, size, work.free)
        for row in range(work.rows if is_biased else 0):
            bias = like(results, bias_of(x + row * x_row, count))
            for col in range(0, work.cols, cols):
                add_to(work.totals + row * pitch + 4 * col, -bias, results)
        ahead = cols * w.col_stride * (1 + _AHEAD_BYTES // (abs(cols * w.col_stride) + 1))
        for col in range(0, work.cols, cols):
            runs, start = min(cols, work.cols - col), w.start + col * w.col_stride + first * w.step
            start, w_col = _adjacent(w, start, runs, w.col_stride, count, size, room)
            ws, row = mapped(clamped, col_numbers, 0, runs, start, w_col), 0
            while row + rows <= work.rows:
                several(
                    ws,
                    x + row * x_row,
                    x_row,
                    count,
                    ahead,
                    work.totals + row * pitch + 4 * col,
                    pitch,
                )
                row += rows
            for rest in range(row, work.rows):
                single(
                    ws,
                    x + rest * x_row,
                    x_row,
                    count,
                    ahead,
                    work.totals + rest * pitch + 4 * col,
                    pitch,
                )

    def kernel(address: int) -> int:
        work = opened(address, 4, False)
        for first in range(0, work.depth, _PIECE_BYTES // size):
            multiply_piece(work, first, min(_PIECE_BYTES, (work.depth - first) * size))
        write(work)
        return 0

    return kernel
