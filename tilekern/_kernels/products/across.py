"""Forms whose vectors run across the columns. Each lane of the order is then a sum of its own."""

from collections.abc import Callable
from typing import Any

from ..._ir.products import VECTOR_BYTES, Factor, Order
from ..._language.elements import Lanes, Vector
from ..._language.lanes import fma, inlined, like, mapped
from ..._language.memory import (
    load,
    store,
)
from ..._language.target import Target
from .reading import is_wide_on_avx2, reader, rearranging
from .tiles import (
    PAIRED_COLS,
    PANEL_BYTES,
    SHORT_DEPTH,
    STREAMED_ACROSS_ROWS,
    Side,
    Work,
    add_to,
    clear,
    delivery,
    opened,
    pack,
    pack_x,
    rounded_up,
)

_AHEAD_COLS = 1024  # A prefetch is at least so many elements ahead, in each of two rows.


def _folder(
    order: Order, restored: Callable[[Lanes], Lanes]
) -> Callable[[int, int, int, int], None]:
    """From the first few lanes, each a row of sums, to their total. They are added by halves."""
    vector, lanes = order.vector, order.lanes

    def fold(sums: int, pitch: int, used: int, totals: int) -> None:
        half = lanes // 2
        while half:
            for at in range(sums, sums + (used - half) * pitch, VECTOR_BYTES):
                add_to(at, load(vector, at + half * pitch), vector)
            used, half = min(used, half), half // 2
        for offset in range(0, pitch, VECTOR_BYTES):
            add_to(totals + offset, restored(load(vector, sums + offset)), vector)

    return fold


def stream_across(factor: Factor, order: Order, target: Target) -> Callable[[int], int]:
    """For a few rows. It does one lane at a time, whose sums stay in the first-level cache."""
    _, size, lanes, step, chunk = order
    locate, _, read, *_ = reader(factor, order, target, is_streamed=True)
    vector, one = order.vector, Vector(order.dtype.compute, 1)
    rearranged = rearranging(factor, order, target)
    fold, (unpair, write) = _folder(order, rearranged), delivery(order)

    @inlined
    def gain(at: int, first: Lanes, second: Lanes, x: int) -> None:
        total = fma(like(vector, load(one, x)), rearranged(first), load(vector, at))
        store(at, fma(like(vector, load(one, x + VECTOR_BYTES)), rearranged(second), total))

    @inlined
    def gain_step(a: Any, b: Any, at: int, x: int, rows: int, apart: int) -> None:
        for row in range(rows):
            gain(at + row * apart, a[0], b[0], x + row * PANEL_BYTES)
            gain(at + row * apart + VECTOR_BYTES, a[1], b[1], x + row * PANEL_BYTES)

    can_double = is_wide_on_avx2(factor, target)
    two_pairs, x_offsets = (0, 1, step, step + 1), tuple(range(0, 4 * VECTOR_BYTES, VECTOR_BYTES))

    @inlined
    def term_at(offset: int, x: int) -> Lanes:
        return like(vector, load(one, x + offset))

    @inlined
    def gain_four(at: int, terms: Any, xs: Any) -> None:
        ws = mapped(rearranged, terms)
        total = fma(xs[1], ws[1], fma(xs[0], ws[0], load(vector, at)))
        store(at, fma(xs[3], ws[3], fma(xs[2], ws[2], total)))

    @inlined
    def cursor_at(term: int, w: Side, place: int) -> Any:
        return locate(w, place + term * w.step)

    def gain_pair(
        work: Work,
        place: int,
        start: int,
        has_second: bool,
        x: int,
        sums: int,
        apart: int,
        ahead: int,
    ) -> None:
        w, rows, cols = work.w, work.rows, work.cols
        even, odd = locate(w, place), locate(w, place + w.step * has_second)
        whole = (cols & -step) * (rows == 1 and has_second)
        for col in range(start, whole, step):
            a, b = read(even, col, step, ahead), read(odd, col, step, ahead)
            gain_step(a, b, sums + col * size, x, 1, 0)
        for col in range(whole, cols, step):
            a, b = read(even, col, cols - col, ahead), read(odd, col, cols - col, ahead)
            if not has_second:
                b = like(vector, 0), like(vector, 0)
            gain_step(a, b, sums + col * size, x, rows, apart)

    def gain_two_pairs(work: Work, place: int, x: int, sums: int) -> None:
        """For one row, and the whole steps of its columns."""
        cursors, xs = mapped(cursor_at, two_pairs, work.w, place), mapped(term_at, x_offsets, x)
        for col in range(0, work.cols & -step, step):
            a, b, c, d = mapped(read, cursors, col, step, 0)
            gain_four(sums + col * size, (a[0], b[0], c[0], d[0]), xs)
            gain_four(sums + col * size + VECTOR_BYTES, (a[1], b[1], c[1], d[1]), xs)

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
                    is_doubled = can_double and work.rows == 1 and (term | step) + 1 < count
                    if is_doubled and not term & step:
                        gain_two_pairs(work, place, x, own)
                    col = (work.cols & -step) * is_doubled
                    gain_pair(work, place, col, term + 1 < count, x, own, apart, ahead)
            for row in range(work.rows):
                fold(sums + row * apart, pitch, used, work.totals + row * work.pitch)
        unpair(work.totals, work.rows, work.cols, work.pitch)
        write(work)
        return 0

    return kernel


def pairs_across(order: Order, target: Target) -> Callable[[int], int]:
    """For results that share neither factor, or have few terms. Both factors are packed across."""
    _, size, lanes, step, chunk = order
    vector, fold, (unpair, write) = order.vector, _folder(order, lambda sums: sums), delivery(order)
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
