"""The forms whose vectors run across the columns. Each lane of the order is then a sum of its own."""

from collections.abc import Callable
from typing import Any

from ..._ir.products import VECTOR_BYTES, Factor, Order
from ..._language.elements import Lanes, Vector
from ..._language.lanes import fma, inlined, like, mapped, transpose
from ..._language.memory import address_of, load, load_all, on_stack, size_of, store, store_all
from ..._language.target import Target
from .along import register_tile
from .reading import reader
from .tiles import (
    MOST_ROWS,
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
    opened,
    pack,
    pack_x,
    repeating,
    rounded_up,
    with_term,
)

_AHEAD_COLS = 1024  # A prefetch is at least so many elements ahead, in each of two rows.
_STRIP_BYTES = 4 * VECTOR_BYTES  # Of the columns in a panel of `w`.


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
        unpair(work)
        write(work)
        return 0

    return kernel


def _turning_packer(order: Order, target: Target) -> Callable[..., None]:
    """For a `w` that lies along its terms: a few columns are packed along them, and then transposed."""
    _, size, lanes, step, chunk = order
    part_bytes, lane_bytes = target.vector_bytes, chunk // lanes * _STRIP_BYTES
    side = part_bytes // size
    part, numbers = Vector(order.dtype.compute, side), tuple(range(side))

    @inlined
    def read(run: int, offset: int) -> Lanes:
        return load(part, run + offset)

    @inlined
    def write(number: int, terms: Lanes, to: int) -> None:
        store(to + number * lane_bytes, terms)

    def pack_turned(w: Side, start: int, terms: int, count: int, panel: int) -> None:
        room, w.ahead = panel + lanes * lane_bytes, 2 * side * w.col_stride
        for at in range(0, rounded_up(count, step) * size, part_bytes):
            # As in any packed run, a step has its even columns and then its odd ones.
            vector, first = at // VECTOR_BYTES, at % VECTOR_BYTES // size
            col = min(vector // 2 * step + vector % 2 + 2 * first, count - 1)
            runs, place = min(side, (count - col + 1) // 2), start + col * w.col_stride
            pack(w, place, runs, 2 * w.col_stride, terms, w.step, room, PANEL_BYTES)
            sources = mapped(clamped, numbers, 0, runs, room, PANEL_BYTES)
            for offset in range(0, rounded_up(terms, step) * size, part_bytes):
                to = panel + at + offset // VECTOR_BYTES * _STRIP_BYTES
                to += offset % VECTOR_BYTES // size * lane_bytes
                mapped(write, numbers, transpose(mapped(read, sources, offset)), to)

    return pack_turned


def panels_across(order: Order, target: Target) -> Callable[[int], int]:
    """For many rows. A register tile does one lane at a time, and a small stack adds them by halves."""
    cols, rows = register_tile(target)
    cols, rows = (2, 6) if cols == 3 else (cols, rows)  # The columns must divide a strip.
    _, size, lanes, step, chunk = order
    part_bytes, strip = target.vector_bytes, _STRIP_BYTES // size
    part, one = Vector(order.dtype.compute, part_bytes // size), Vector(order.dtype.compute, 1)
    row_numbers, for_rows, for_cols = tuple(range(rows)), repeating(rows), repeating(cols)
    tile_bytes, lane_bytes = rows * cols * part_bytes, chunk // lanes * _STRIP_BYTES
    words, (unpair, write) = tile_bytes * lanes.bit_length() // 8, delivery(order)

    pack_turned = _turning_packer(order, target)

    def pack_w(w: Side, start: int, terms: int, count: int, panel: int) -> None:
        """Each lane's terms lie together. If the last pair lacks one, that is zeros."""
        if abs(w.step) < abs(w.col_stride):
            pack_turned(w, start, terms, count, panel)
            return
        w.ahead = strip * w.col_stride
        for term in range(min(step, terms)):
            to, runs = panel + term // 2 * lane_bytes, (terms - term + step - 1) // step
            to += term % 2 * _STRIP_BYTES
            place = start + term * w.step
            pack(w, place, runs, step * w.step, count, w.col_stride, to, 2 * _STRIP_BYTES)
        missing = panel + terms % step // 2 * lane_bytes + (terms // step * 2 + 1) * _STRIP_BYTES
        for at in range(missing, missing + terms % 2 * _STRIP_BYTES, part_bytes):
            store(at, like(part, 0))

    @inlined
    def gain_row(totals: Any, ws: Any, x: int, offset: int) -> Any:
        return mapped(with_term, totals, ws, like(part, load(one, x + offset)))

    @inlined
    def gain(totals: Any, w: int, xs: Any, offset: int) -> Any:
        return mapped(gain_row, totals, for_rows(load_all(totals[0], w)), xs, offset)

    @inlined
    def merged(number: int, totals: Any, at: int, pitch: int) -> Any:
        return mapped(added, load_all(totals, at + number * pitch), totals)

    @inlined
    def save(number: int, totals: Any, at: int, pitch: int) -> None:
        store_all(at + number * pitch, totals)

    def multiply(work: Work, row: int, panel: int, terms: int, to: int) -> None:
        stack = address_of(on_stack(int, words))
        xs = mapped(clamped, row_numbers, row, work.rows, work.free, PANEL_BYTES)
        lane, totals = 0, for_rows(for_cols(like(part, 0)))
        pitch = size_of(totals[0])
        for done in range(lanes):
            totals, w = for_rows(for_cols(like(part, 0))), panel + lane * lane_bytes
            for offset in range(lane * size, (terms - lane) * size, step * size):
                totals = gain(
                    gain(totals, w, xs, offset), w + _STRIP_BYTES, xs, offset + VECTOR_BYTES
                )
                w += 2 * _STRIP_BYTES
            # Lanes come in bit-reversed order, so each carry of the count adds two equal halves.
            level, half = 0, lanes // 2
            while done >> level & 1:
                totals = mapped(merged, row_numbers, totals, stack + level * tile_bytes, pitch)
                level, lane, half = level + 1, lane - half, half // 2
            lane += half
            mapped(save, row_numbers, totals, stack + level * tile_bytes, pitch)
        mapped(
            save, row_numbers, mapped(merged, row_numbers, totals, to, work.pitch), to, work.pitch
        )

    def kernel(address: int) -> int:
        work = opened(address, size, True)
        w, panel = work.w, work.free + MOST_ROWS * PANEL_BYTES
        for first in range(0, work.depth, chunk):
            terms = min(chunk, work.depth - first)
            pack_x(work, first, terms, PANEL_BYTES)
            for col in range(0, work.cols, strip):
                count = min(strip, work.cols - col)
                pack_w(w, w.start + first * w.step + col * w.col_stride, terms, count, panel)
                for row in range(0, work.rows, rows):
                    to = work.totals + row * work.pitch + col * size
                    for offset in range(0, rounded_up(count, step) * size, cols * part_bytes):
                        multiply(work, row, panel + offset, terms, to + offset)
        unpair(work)
        write(work)
        return 0

    return kernel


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
        unpair(work)
        write(work)
        return 0

    return kernel
