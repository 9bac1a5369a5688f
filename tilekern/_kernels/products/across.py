"""The forms whose vectors run across the columns. Each lane of the order is then a sum of its own."""

import operator
from collections.abc import Callable
from typing import Any

from ..._ir.products import VECTOR_BYTES, Factor, Order
from ..._language.elements import Lanes, Vector
from ..._language.lanes import Composition, bundle, fma, inlined, interleave, like, mapped
from ..._language.memory import (
    address_of,
    constant_address,
    load,
    load_all,
    on_stack,
    prefetch,
    store,
    store_all,
)
from ..._language.target import Target
from .reading import reader
from .strips import STRIP_BYTES, register_tile, strips
from .tiles import (
    PAIRED_COLS,
    PANEL_BYTES,
    SHORT_DEPTH,
    STREAMED_ACROSS_ROWS,
    Side,
    Work,
    add_to,
    added,
    clamped,
    clear,
    delivery,
    described,
    needs_no_packing,
    opened,
    pack,
    pack_x,
    repeating,
    rounded_up,
    start_totals,
    with_term,
)

# Rows that are a multiple of a way apart share their cache sets, which have room for only a few.
_CACHE_WAY_BYTES, _ROWS_PER_SET = 4096, 4
_AHEAD_COLS = 1024  # A prefetch is at least so many elements ahead, in each of two rows.


def _folder(order: Order) -> Callable[[int, int, int, int], None]:
    """From the first few lanes, each a row of sums, to their total. They are added by halves."""
    vector, lanes = order.vector, order.lanes

    def fold(sums: int, pitch: int, used: int, totals: int) -> None:
        half = lanes // 2
        while half:
            for at in range(sums, sums + (used - half) * pitch, VECTOR_BYTES):
                add_to(at, load(vector, at + half * pitch), vector)
            used, half = min(used, half), half // 2
        for offset in range(0, pitch, VECTOR_BYTES):
            add_to(totals + offset, load(vector, sums + offset), vector)

    return fold


def stream_across(factor: Factor, order: Order, target: Target) -> Callable[[int], int]:
    """For a few rows. It does one lane at a time, whose sums stay in the first-level cache."""
    _, size, lanes, step, chunk = order
    locate, _, read, *_ = reader(factor, order, target)
    vector, one = order.vector, Vector(order.dtype.compute, 1)
    fold, (unpair, write) = _folder(order), delivery(order)

    @inlined
    def gain(at: int, first: Lanes, second: Lanes, x: int) -> None:
        total = fma(like(vector, load(one, x)), first, load(vector, at))
        store(at, fma(like(vector, load(one, x + VECTOR_BYTES)), second, total))

    @inlined
    def gain_step(a: Any, b: Any, at: int, x: int, rows: int, apart: int) -> None:
        for row in range(rows):
            gain(at + row * apart, a[0], b[0], x + row * PANEL_BYTES)
            gain(at + row * apart + VECTOR_BYTES, a[1], b[1], x + row * PANEL_BYTES)

    def gain_pair(
        work: Work, place: int, has_second: bool, x: int, sums: int, apart: int, ahead: int
    ) -> None:
        w, rows, cols = work.w, work.rows, work.cols
        even, odd = locate(w, place), locate(w, place + w.step * has_second)
        whole = (cols & -step) * (rows == 1 and has_second)
        for col in range(0, whole, step):
            a, b = read(even, col, step, ahead), read(odd, col, step, ahead)
            gain_step(a, b, sums + col * size, x, 1, 0)
        for col in range(whole, cols, step):
            a, b = read(even, col, cols - col, ahead), read(odd, col, cols - col, ahead)
            if not has_second:
                b = like(vector, 0), like(vector, 0)
            gain_step(a, b, sums + col * size, x, rows, apart)

    def kernel(address: int) -> int:
        work = opened(address, size, True)
        w, xs, pitch = work.w, work.free, rounded_up(work.cols, step) * size
        sums, apart = xs + STREAMED_ACROSS_ROWS * PANEL_BYTES, lanes * pitch + VECTOR_BYTES
        ahead = locate(w, w.start + step * w.step)[0] - locate(w, w.start)[0]
        ahead *= 1 + _AHEAD_COLS // work.cols
        for first in range(0, work.depth, chunk):
            count = min(chunk, work.depth - first)
            used = min(lanes, (count + 1) // 2)
            pack_x(work, first, count, PANEL_BYTES)
            for lane in range(used):
                own = sums + lane * pitch
                for row in range(own, own + work.rows * apart, apart):
                    clear(row, pitch)
                for term in range(2 * lane, count, step):
                    place, x = w.start + (first + term) * w.step, xs + (term - lane) * size
                    gain_pair(work, place, term + 1 < count, x, own, apart, ahead)
            for row in range(work.rows):
                fold(sums + row * apart, pitch, used, work.totals + row * work.pitch)
        unpair(work.totals, work.rows, work.cols, work.pitch)
        write(work)
        return 0

    return kernel


def panels_across(order: Order, target: Target) -> Callable[[int], int]:
    """For many rows. A register tile does a lane or two at a time, and a stack adds them by halves."""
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
    unpaired = _unpairing(cols)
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
        totals = mapped(unpaired, summed(xs, w, terms))
        mapped(
            save, row_numbers, mapped(merged, row_numbers, totals, source, source_pitch), to, pitch
        )

    def kernel(address: int) -> int:
        work = described(address, size)
        if work.is_resumed or not work.depth:
            start_totals(work, size, False)
        w, panel = work.w, work.free + work.rows * PANEL_BYTES
        for first in range(0, work.depth, chunk):
            terms = min(chunk, work.depth - first)
            is_new = not (first or work.is_resumed)
            if first + terms == work.depth and work.out.col_stride == size:
                # The last sums of whole register tiles go straight to the result.
                work.written_rows, work.written_cols = work.rows // rows * rows, work.cols & -width
            x, pitch = work.x.start + first * size, work.x.row_stride
            is_crowded = rows > _ROWS_PER_SET and pitch % _CACHE_WAY_BYTES == 0
            if is_crowded or not needs_no_packing(work.x, terms, size):
                x, pitch = work.free, PANEL_BYTES
                pack_x(work, first, terms, pitch)
                unpair(x, work.rows, terms, pitch)
            for col in range(0, work.cols, strip):
                count = min(strip, work.cols - col)
                pack_strip(w, w.start + first * w.step + col * w.col_stride, terms, count, panel)
                for row in range(0, work.rows, rows):
                    xs = mapped(clamped, row_numbers, row, work.rows, x, pitch)
                    for own in range(0, count, width):
                        piece = panel + own // width * passes * lane_bytes(terms)
                        multiply(work, xs, piece, terms, row, col + own, is_new)
        write(work)
        return 0

    return kernel


def _unpairing(count: int) -> Composition:
    """From registers of even and of odd columns in turn, to half as many vectors in the columns' order."""
    items = [(operator.getitem, 0, Composition.Literal(n)) for n in range(count)]
    pairs = [(interleave, n, n + 1) for n in range(1, count, 2)]
    return Composition([*items, *pairs, (bundle, *range(count + 1, count + 1 + len(pairs)))])


def pairs_across(order: Order, target: Target) -> Callable[[int], int]:
    """For results that share neither factor, or have few terms. Both factors are packed across."""
    _, size, lanes, step, chunk = order
    vector, fold, (unpair, write) = order.vector, _folder(order), delivery(order)
    apart = SHORT_DEPTH * PAIRED_COLS * size

    def pack_side(side: Side, work: Work, row: int, first: int, to: int, pitch: int) -> None:
        if side.row_stride or not row or work.depth > SHORT_DEPTH:
            start, runs = side.start + row * side.row_stride + first * side.step, work.depth - first
            side.ahead = SHORT_DEPTH * side.step
            pack(
                side,
                start,
                min(runs, SHORT_DEPTH),
                side.step,
                work.cols,
                side.col_stride,
                to,
                pitch,
            )

    def gain_pair(x: int, pitch: int, sums: int, is_new: bool, has_second: bool) -> None:
        for at in range(0, pitch, VECTOR_BYTES):
            total = like(vector, 0) if is_new else load(vector, sums + at)
            total = fma(load(vector, x + at), load(vector, x + apart + at), total)
            if has_second:
                total = fma(
                    load(vector, x + pitch + at), load(vector, x + apart + pitch + at), total
                )
            store(sums + at, total)

    def kernel(address: int) -> int:
        work = opened(address, size, True)
        xs, sums, pitch = work.free, work.free + 2 * apart, rounded_up(work.cols, step) * size
        for row in range(work.rows):
            for first in range(0, work.depth, chunk):
                count = min(chunk, work.depth - first)
                for term in range(0, count, 2):
                    if term % SHORT_DEPTH == 0:
                        pack_side(work.x, work, row, first + term, xs, pitch)
                        pack_side(work.w, work, row, first + term, xs + apart, pitch)
                    x, own = xs + term % SHORT_DEPTH * pitch, sums + term % step // 2 * pitch
                    gain_pair(x, pitch, own, term < step, term + 1 < count)
                fold(sums, pitch, min(lanes, (count + 1) // 2), work.totals + row * work.pitch)
        unpair(work.totals, work.rows, work.cols, work.pitch)
        write(work)
        return 0

    return kernel
