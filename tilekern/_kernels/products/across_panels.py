"""The form for many rows whose vectors run across the columns. `strips` packs its `w`."""

import operator
from collections.abc import Callable
from typing import Any

from ..._ir.products import Order
from ..._language.elements import Vector
from ..._language.lanes import Composition, bundle, inlined, interleave, like, mapped
from ..._language.memory import (
    address_of,
    constant_address,
    load,
    load_all,
    on_stack,
    prefetch,
    store_all,
)
from ..._language.target import Target
from .strips import STRIP_BYTES, register_tile, strips
from .tiles import (
    MOST_ROWS,
    PANEL_BYTES,
    Work,
    added,
    clamped,
    delivery,
    needs_no_packing,
    opened_without_totals,
    pack,
    repeating,
    start_totals,
    with_term,
)

# Rows that are a multiple of a way apart share their cache sets, which have room for only a few.
_CACHE_WAY_BYTES, _ROWS_PER_SET = 4096, 4


def panels_across(order: Order, target: Target) -> Callable[[int], int]:
    """A register tile computes one or two of the order's lanes at a time. Finished ones wait on a stack."""
    rows, cols, together = register_tile(target)
    _, size, lanes, step, chunk = order
    part_bytes, strip, passes = target.vector_bytes, STRIP_BYTES // size, lanes // together
    part, one = Vector(order.dtype.compute, part_bytes // size), Vector(order.dtype.compute, 1)
    row_numbers, lane_numbers = tuple(range(rows)), tuple(range(together))
    for_rows, for_cols, for_lanes = repeating(rows), repeating(cols), repeating(together)
    piece_bytes, zeros = cols * part_bytes, bytes(STRIP_BYTES)
    tile_bytes, width = rows * piece_bytes, piece_bytes // size
    words, (unpair, write) = tile_bytes * passes.bit_length() // 8, delivery(order)
    lane_bytes, pack_strip = strips(order, target)
    interleaved = _interleaving(cols)
    lines = tuple(range(0, piece_bytes, 64))

    @inlined
    def gain_row(totals: Any, ws: Any, x: int, offset: int) -> Any:
        return mapped(with_term, totals, ws, like(part, load(one, x + offset)))

    @inlined
    def gain_lane(number: int, totals: Any, xs: Any, w: int, offset: int) -> Any:
        ws = for_rows(load_all(totals[0], w + number * piece_bytes))
        return mapped(gain_row, totals, ws, xs, offset + 2 * number * passes * size)

    @inlined
    def gain(totals: Any, xs: Any, w: int, offset: int) -> Any:
        return mapped(gain_lane, lane_numbers, totals, for_lanes(xs), w, offset)

    @inlined
    def added_row(first: Any, second: Any) -> Any:
        return mapped(added, first, second)

    joined_lanes = inlined(
        (lambda totals: mapped(added_row, totals[0], totals[1]))
        if together == 2
        else (lambda totals: totals[0])
    )

    @inlined
    def merged(number: int, totals: Any, at: int, pitch: int) -> Any:
        return mapped(added, load_all(totals, at + number * pitch), totals)

    @inlined
    def save(number: int, totals: Any, at: int, pitch: int) -> None:
        store_all(at + number * pitch, totals)

    @inlined
    def summed(xs: Any, w: int, terms: int) -> Any:
        """Return the sums of a chunk, for some rows of `x` and a piece of `w`."""
        stack, lane, done = address_of(on_stack(int, words)), 0, 0
        while True:
            sums, at = for_lanes(for_rows(for_cols(like(part, 0)))), w + done * lane_bytes(terms)
            for offset in range(2 * lane * size, terms * size, step * size):
                sums = gain(sums, xs, at, offset)
                sums = gain(sums, xs, at + together * piece_bytes, offset + size)
                at += 2 * together * piece_bytes
            # Lanes come in bit-reversed order, so each carry of the count adds two equal halves.
            totals, level, half = joined_lanes(sums), 0, passes // 2
            while done >> level & 1:
                totals = mapped(
                    merged, row_numbers, totals, stack + level * tile_bytes, piece_bytes
                )
                level, lane, half = level + 1, lane - half, half // 2
            if not half:
                return totals
            mapped(save, row_numbers, totals, stack + level * tile_bytes, piece_bytes)
            lane, done = lane + half, done + 1

    @inlined
    def fetch_line(offset: int, at: int) -> None:
        prefetch(at + offset)

    @inlined
    def fetch_row(number: int, at: int, pitch: int) -> None:
        mapped(fetch_line, lines, at + number * pitch)

    @inlined
    def multiply(work: Work, xs: Any, w: int, terms: int, row: int, col: int, is_new: bool) -> None:
        source = to = work.totals + row * work.pitch + col * size
        source_pitch = pitch = work.pitch
        if is_new:
            source, source_pitch = constant_address(zeros), 0
        if row < work.written_rows and col < work.written_cols:
            pitch = work.out.row_stride
            to = work.out.address + row * pitch + col * size
        # A store that misses the cache would hold up those to the stack.
        mapped(fetch_row, row_numbers, to + rows * pitch, pitch)
        totals = mapped(interleaved, summed(xs, w, terms))
        mapped(
            save, row_numbers, mapped(merged, row_numbers, totals, source, source_pitch), to, pitch
        )

    @inlined
    def add_chunk(work: Work, x: int, pitch: int, top: int, stop: int, first: int) -> None:
        """Add the terms from `first` on to the rows from `top` to `stop`. `x` is at the start of both."""
        w, panel = work.w, work.free + MOST_ROWS * PANEL_BYTES
        terms, is_new = min(chunk, work.depth - first), not (first or work.is_resumed)
        for col in range(0, work.cols, strip):
            count = min(strip, work.cols - col)
            pack_strip(w, w.start + first * w.step + col * w.col_stride, terms, count, panel)
            for row in range(top, stop, rows):
                xs = mapped(clamped, row_numbers, row - top, stop - top, x, pitch)
                for own in range(0, count, width):
                    piece = panel + own // width * passes * lane_bytes(terms)
                    multiply(work, xs, piece, terms, row, col + own, is_new)

    def kernel(address: int) -> int:
        work = opened_without_totals(address, size)
        if work.is_resumed or not work.depth:
            start_totals(work, size, False)
        x = work.x
        is_crowded = rows > _ROWS_PER_SET and x.row_stride % _CACHE_WAY_BYTES == 0
        for first in range(0, work.depth, chunk):
            terms = min(chunk, work.depth - first)
            if first + terms == work.depth and work.out.col_stride == size:
                # The last sums of whole register tiles go straight to the result.
                work.written_rows, work.written_cols = work.rows // rows * rows, work.cols & -width
            is_packed = is_crowded or not needs_no_packing(x, terms, size)
            most = MOST_ROWS if is_packed else work.rows
            for top in range(0, work.rows, most):
                source, pitch = x.start + top * x.row_stride + first * x.step, x.row_stride
                count = min(most, work.rows - top)
                if is_packed:
                    pack(x, source, count, pitch, terms, x.step, work.free, PANEL_BYTES)
                    source, pitch = work.free, PANEL_BYTES
                    unpair(source, count, terms, pitch)
                add_chunk(work, source, pitch, top, top + count, first)
        write(work)
        return 0

    return kernel


def _interleaving(count: int) -> Composition:
    """From registers of even and of odd columns in turn, to half as many vectors in the columns' order."""
    items = [(operator.getitem, 0, Composition.Literal(n)) for n in range(count)]
    pairs = [(interleave, n, n + 1) for n in range(1, count, 2)]
    return Composition([*items, *pairs, (bundle, *range(count + 1, count + 1 + len(pairs)))])
