"""The forms whose vectors run along the terms. Each result has a vector, which a chunk's end folds."""

import functools
import operator
from collections.abc import Callable
from typing import Any

from ..._ir.products import VECTOR_BYTES, Factor, Order
from ..._language.elements import Lanes, Vector
from ..._language.lanes import Composition, bundle, fma, inlined, joined, like, mapped, shuffle
from ..._language.memory import address_of, load, on_stack, prefetch_near, store
from ..._language.target import Target
from .reading import is_rearranged, is_wide_on_avx2, reader, rearranging
from .tiles import (
    MOST_ROWS,
    PANEL_BYTES,
    Side,
    Work,
    add_to,
    clamped,
    delivery,
    opened,
    pack,
    pack_x,
    repeating,
    rounded_up,
    with_term,
)

_AHEAD_BYTES = 4096  # A prefetch must be at least this far ahead to hide the latency of memory.
_LONG_COLUMN_BYTES = 2048
# On AVX2 the CPU's own prefetchers serve columns of wide floats best, from this length on.
_STREAM_BYTES, _NEAR_BYTES = 6144, 512


@functools.cache
def folding(count: int, lanes: int) -> Composition:
    """From a tuple of vectors to one that has each one's sum, added by halves.

    Two vectors are folded into one at a time, so that every addition is on whole registers.
    """
    calls: list[tuple[Any, ...]] = []

    def call(function: Any, *args: Any) -> int:
        calls.append((function, *args))
        return len(calls)

    def picked(vector: int, picks: list[int]) -> int:
        return call(shuffle, vector, Composition.Literal(tuple(picks)))

    vectors = [call(operator.getitem, 0, Composition.Literal(n)) for n in range(count)]
    length = width = lanes
    while width > 1:
        if len(vectors) > 1:
            pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
            vectors, length = [call(joined, *each) for each in pairs], 2 * length
        width //= 2
        lower = [n for n in range(length) if not n & width]
        upper = [n + width for n in lower]
        vectors = [call(operator.add, picked(v, lower), picked(v, upper)) for v in vectors]
        length //= 2
    picked(vectors[0], [*range(count)])
    return Composition(calls)


@inlined
def _zeros(number: int, vector: Vector) -> Lanes:
    return like(vector, 0)


@inlined
def _gain_pair(total: Lanes, w: Any, x: Any) -> Lanes:
    return fma(x[1], w[1], fma(x[0], w[0], total))


def transposing(outer: int, inner: int) -> Composition:
    """From `outer` tuples of `inner` items to `inner` tuples of `outer` items."""
    calls: list[tuple[Any, ...]] = []

    def call(*args: Any) -> int:
        calls.append(args)
        return len(calls)

    def item(source: int, number: int) -> int:
        return call(operator.getitem, source, Composition.Literal(number))

    call(
        bundle, *[call(bundle, *[item(item(0, n), m) for n in range(outer)]) for m in range(inner)]
    )
    return Composition(calls)


def _most_terms(rows: int, chunk: int) -> int:
    """Return how many terms of each row of `x` are packed at a time."""
    return MOST_ROWS // rows * chunk


def stream(rows: int, factor: Factor, order: Order, target: Target) -> Callable[[int], int]:
    """For a few rows. Each step of `w` goes from memory to the registers, and meets `rows` of them."""
    # Several columns hide the latency of each one's sum, as far as the registers last.
    cols = 4 if target.vector_bytes == 64 else 1
    if rows == 1 and target.vector_bytes < 64:
        cols = 2 if factor.format or factor.dtype.itemsize == 1 else 4
    # Long columns of wide floats are limited by memory, which serves one at a time more quickly.
    is_wide = rows == 1 and target.vector_bytes == 64 and factor.dtype.itemsize >= 4
    together = _streamer(rows, cols, factor, order, target)
    singly = _streamer(rows, 1, factor, order, target) if is_wide else together
    (_, size, _, step, chunk), write = order, delivery(order).write
    has_shuffle, rearranged = is_rearranged(factor, target), rearranging(factor, order, target)
    vector = order.vector

    def kernel(address: int) -> int:
        work = opened(address, size, False)
        most = _most_terms(work.rows, chunk)
        for first in range(0, work.depth, most):
            count = min(most, work.depth - first)
            pitch = rounded_up(count, step) * size + VECTOR_BYTES
            pack_x(work, first, count, pitch)
            if has_shuffle:
                for at in range(work.free, work.free + work.rows * pitch, VECTOR_BYTES):
                    store(at, rearranged(load(vector, at)))
            if is_wide and pitch > _LONG_COLUMN_BYTES:
                singly(work, first, count, pitch)
            else:
                together(work, first, count, pitch)
        write(work)
        return 0

    return kernel


def _streamer(rows: int, cols: int, factor: Factor, order: Order, target: Target) -> Any:
    """Adds the products of some terms, whose part of `x` is packed, to all of a tile's results."""
    _, size, lanes, step, chunk = order
    locate, _, read, _, _, step_bytes = reader(factor, order, target, is_streamed=True)
    vector, sums, fold = order.vector, Vector(order.dtype.compute, cols), folding(cols, lanes)
    row_numbers, col_numbers, by_rows = (
        tuple(range(rows)),
        tuple(range(cols)),
        transposing(cols, rows),
    )
    for_rows, for_cols, step_bits = repeating(rows), repeating(cols), step.bit_length() - 1
    rearranged = rearranging(factor, order, target)
    uses_hardware_prefetch = is_wide_on_avx2(factor, target)

    @inlined
    def cursor_of(number: int, w: Side, col: int, count: int, start: int) -> Any:
        return locate(w, clamped(number, col, count, start, w.col_stride))

    @inlined
    def load_x(x: int, term: int) -> Any:
        at = x + term * size
        return load(vector, at), load(vector, at + VECTOR_BYTES)

    @inlined
    def gain_col(totals: Any, cursor: Any, xs: Any, term: int, count: int, ahead: int) -> Any:
        w = mapped(rearranged, read(cursor, term, count, ahead))
        return mapped(_gain_pair, totals, for_rows(w), xs)

    @inlined
    def ahead_of(number: int, ahead: int, per_col: int) -> int:
        return ahead + number * per_col

    @inlined
    def gain(totals: Any, cursors: Any, xs: Any, term: int, count: int, lead: Any) -> Any:
        held = for_cols(mapped(load_x, xs, term))
        aheads = mapped(ahead_of, col_numbers, lead[0] + (term >> step_bits) * lead[1], lead[2])
        return mapped(gain_col, totals, cursors, held, term, count, aheads)

    def lead_of(w: Side, count: int) -> Any:
        """Return how far ahead to prefetch, and what each step and each column add to that.

        Memory serves one sequence faster than several. So if the columns are adjacent, their prefetches
        together go through the later ones in order. Long, wide columns on AVX2 are the exception.
        """
        cursor = locate(w, w.start)
        pitch, each = locate(w, w.start + w.col_stride)[0] - cursor[0], step_bytes(cursor)
        ahead = cols * pitch * (1 + _AHEAD_BYTES // (abs(cols * pitch) + 1))
        if uses_hardware_prefetch and count * each >> step_bits > _STREAM_BYTES:
            return _NEAR_BYTES, 0, 0
        is_adjacent = abs(pitch - (count * each >> step_bits)) < each
        return ahead, (cols - 1) * each * is_adjacent, (each - pitch) * is_adjacent

    @inlined
    def keep(number: int, totals: Any, at: int, pitch: int) -> None:
        add_to(at + number * pitch, fold(mapped(rearranged, totals)), sums)

    @inlined
    def multiply(cursors: Any, xs: Any, count: int, lead: Any, at: int, pitch: int) -> None:
        for first in range(0, count, chunk):
            totals = for_cols(for_rows(like(vector, 0)))
            stop = min(first + chunk, count)
            last = stop & -step
            for term in range(first, last, step):
                totals = gain(totals, cursors, xs, term, step, lead)
            if last < stop:
                totals = gain(totals, cursors, xs, last, stop - last, lead)
            mapped(keep, row_numbers, by_rows(totals), at, pitch)

    @inlined
    def add_terms(work: Work, first: int, count: int, pitch: int) -> None:
        w = work.w
        lead, start = lead_of(w, count), w.start + first * w.step
        for col in range(0, work.cols, cols):
            cursors = mapped(cursor_of, col_numbers, w, col, work.cols, start)
            for row in range(0, work.rows, rows):
                xs = mapped(clamped, row_numbers, row, work.rows, work.free, pitch)
                at = work.totals + row * work.pitch + col * size
                multiply(cursors, xs, count, lead, at, work.pitch)

    return add_terms


def register_tile(target: Target) -> tuple[int, int]:
    """Return the rows and columns of vectors that fit the registers, beside one column and one more."""
    # Such a CPU calls a library for each lane.
    if not target.has_fma:
        return 1, 1
    return (3, 4) if target.vector_bytes == 32 else (4, 6)


def _completing(order: Order, count: int) -> Callable[[Lanes, int], Lanes]:
    """From a vector's last few lanes, and the address of its others, to all of it."""
    if count == order.lanes:
        return inlined(lambda last, at: last)
    before, offset = Vector(order.dtype.compute, count), VECTOR_BYTES - 2 * count * order.size
    complete = _completing(order, 2 * count)
    return inlined(lambda last, at: complete(joined(load(before, at + offset), last), at))


def panels(order: Order, target: Target) -> Callable[[int], int]:
    """For many rows. A chunk of a few columns of `w` is packed, and stays in the first-level cache.

    Where registers are narrower than the order's vectors, each part of the lanes has a pass of its own.
    """
    (rows, cols), part_bytes = register_tile(target), target.vector_bytes
    _, size, lanes, step, chunk = order
    part, last = Vector(order.dtype.compute, part_bytes // size), VECTOR_BYTES - part_bytes
    complete, by_rows = _completing(order, part_bytes // size), transposing(cols, rows)
    sums, fold = Vector(order.dtype.compute, cols), folding(cols, lanes)
    row_numbers, col_numbers = tuple(range(rows)), tuple(range(cols))
    for_rows, for_cols = repeating(rows), repeating(cols)
    words, write = rows * cols * VECTOR_BYTES // 8, delivery(order).write

    @inlined
    def gain_col(number: int, totals: Any, xs: Any, w: int) -> Any:
        return mapped(with_term, totals, load(part, w + number * PANEL_BYTES), xs)

    @inlined
    def load_x(x: int, offset: int) -> Lanes:
        return load(part, x + offset)

    @inlined
    def save(number: int, total: Lanes, at: int) -> None:
        store(at + number * cols * VECTOR_BYTES, total)

    @inlined
    def save_col(number: int, totals: Any, at: int) -> None:
        mapped(save, row_numbers, totals, at + number * VECTOR_BYTES)

    @inlined
    def completed(number: int, last: Lanes, at: int) -> Lanes:
        return complete(last, at + number * VECTOR_BYTES)

    @inlined
    def keep(number: int, lasts: Any, room: int, at: int, pitch: int) -> None:
        totals = mapped(completed, col_numbers, lasts, room + number * cols * VECTOR_BYTES)
        add_to(at + number * pitch, fold(totals), sums)

    @inlined
    def fetch(x: int, offset: int) -> None:
        prefetch_near(x + offset)

    @inlined
    def summed(xs: Any, w: int, first: int, stop: int, ahead: int, prefetches: bool) -> Any:
        totals = for_cols(for_rows(like(part, 0)))
        for offset in range(first, stop, VECTOR_BYTES):
            held = for_cols(mapped(load_x, xs, offset))
            totals = mapped(gain_col, col_numbers, totals, held, w + offset)
            if prefetches:
                mapped(fetch, xs, offset + ahead)
        return totals

    def multiply(work: Work, x: int, pitch: int, w: int, count: int, to: int) -> None:
        room, stop = address_of(on_stack(int, words)), rounded_up(count, step) * size
        for row in range(0, work.rows, rows):
            xs = mapped(clamped, row_numbers, row, work.rows, x, pitch)
            for first in range(0, last, part_bytes):
                mapped(save_col, col_numbers, summed(xs, w, first, stop, 0, False), room + first)
            # Only the first pass reads new lines, so the last one fetches those of the next rows.
            lasts = by_rows(summed(xs, w, last, stop, rows * pitch, last > 0))
            mapped(keep, row_numbers, lasts, room, to + row * work.pitch, work.pitch)

    def kernel(address: int) -> int:
        work = opened(address, size, False)
        w, most, panel = work.w, _most_terms(work.rows, chunk), work.free + MOST_ROWS * PANEL_BYTES
        w.ahead = cols * w.col_stride
        for first in range(0, work.depth, most):
            count = min(most, work.depth - first)
            pitch = rounded_up(count, step) * size + VECTOR_BYTES
            pack_x(work, first, count, pitch)
            for col in range(0, work.cols, cols):
                for term in range(0, count, chunk):
                    start = w.start + col * w.col_stride + (first + term) * w.step
                    runs, terms = min(cols, work.cols - col), min(chunk, count - term)
                    pack(w, start, runs, w.col_stride, terms, w.step, panel, PANEL_BYTES)
                    x = work.free + term * size
                    multiply(work, x, pitch, panel, terms, work.totals + col * size)
        write(work)
        return 0

    return kernel


def pairs(order: Order, target: Target) -> Callable[[int], int]:
    """For results that share neither factor, as in `vecdot`."""
    cols = 4 if target.has_fma else 1
    _, size, lanes, step, chunk = order
    vector, sums, fold = order.vector, Vector(order.dtype.compute, cols), folding(cols, lanes)
    col_numbers, apart, write = tuple(range(cols)), cols * PANEL_BYTES, delivery(order).write

    def pack_side(
        side: Side, row: int, col: int, runs: int, first: int, count: int, to: int
    ) -> None:
        start = side.start + row * side.row_stride + col * side.col_stride + first * side.step
        side.ahead = cols * side.col_stride if runs == cols else 2 * chunk * side.step
        pack(side, start, runs, side.col_stride, count, side.step, to, PANEL_BYTES)

    @inlined
    def gain(total: Lanes, x: int, offset: int) -> Lanes:
        return fma(load(vector, x + offset), load(vector, x + apart + offset), total)

    def kernel(address: int) -> int:
        work = opened(address, size, False)
        for row in range(work.rows):
            for col in range(0, work.cols, cols):
                runs = min(cols, work.cols - col)
                xs = mapped(clamped, col_numbers, 0, runs, work.free, PANEL_BYTES)
                for first in range(0, work.depth, chunk):
                    count = min(chunk, work.depth - first)
                    pack_side(work.x, row, col, runs, first, count, work.free)
                    pack_side(work.w, row, col, runs, first, count, work.free + apart)
                    totals = mapped(_zeros, col_numbers, vector)
                    for offset in range(0, rounded_up(count, step) * size, VECTOR_BYTES):
                        totals = mapped(gain, totals, xs, offset)
                    add_to(work.totals + row * work.pitch + col * size, fold(totals), sums)
        write(work)
        return 0

    return kernel
