"""What the forms of a product share: their limits, their view of a tile, and its totals."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from ..._ir.products import VECTOR_BYTES, Order
from ..._language.elements import Lanes, Vector, uint8
from ..._language.lanes import Composition, bundle, fma, inlined, interleave, like
from ..._language.memory import address_of, call, load, read_only, record_at, store
from ..._language.records import WORD, Record, words_in
from ..tile import Tile, View

# `w` is read along its terms or across its columns, and is either streamed through the registers or
# packed into panels. In the last three forms both factors may change along a row.
FORMS = range(8)
STREAM_ONE, STREAM, PANELS, STREAM_ACROSS, PANELS_ACROSS, PAIRS, PAIRS_ACROSS, MATRICES = FORMS
IS_TURNED = 8  # Beside a form: `w` is the first factor.

STREAMED_ROWS, STREAMED_ACROSS_ROWS, MOST_ROWS = 8, 4, 144
MOST_COLS, COL_STEP = 512, 32  # A tile starts at a whole step, and so at a whole block.
# Packing `w` across costs more than packing `x`, so that form's tiles are taller if there are rows to spare.
TALL_ROWS, TALL_COLS = 2 * MOST_ROWS, MOST_COLS // 2
STREAMED_ACROSS_RESULTS = 4096  # In a tile.
SHORT_DEPTH, PAIRED_COLS, PAIRED_ROWS = 16, 256, 16
# A register tile may pass the last row of the totals by so many rows, and a row's end by so many bytes.
SPARE, _SPARE_BYTES = 8, 3 * VECTOR_BYTES
# A panel's row holds the largest chunk, 576 float32, and a gap that spreads rows over the cache's sets.
PANEL_BYTES = 576 * 4 + VECTOR_BYTES
_STRIP_ROOM_BYTES = 184 << 10  # For a packed strip, and for the runs on their way into it.


class Sizes(Record):
    """What a tile's view of the depth points to."""

    depth: int
    first: int  # These two bound the terms of this round. It starts at a whole chunk.
    stop: int
    # The rest is for the form of small matrices.
    rows: int
    cols: int
    x_row: int  # These two are strides within a matrix.
    w_col: int


class Side(Record):
    """A factor. Its places are addresses, or positions if it is quantized."""

    start: int
    row_stride: int
    col_stride: int
    step: int  # From one term to the next.
    ahead: int  # From what is being read to what is worth prefetching.
    pack: int
    is_swapped: int
    is_plain: int  # Its elements need no decoding.
    # The rest is for a quantized one.
    data: int
    scales: int
    geometry: int
    extra: int  # The address of its zero points, or of its global scale.


class Work(Record):
    """One tile. It lies at the start of the scratch memory."""

    x: Side
    w: Side
    out: View
    rows: int
    cols: int
    depth: int  # The terms of this round.
    is_resumed: int  # Whether the out holds the totals of earlier rounds.
    written_rows: (
        int  # The kernel has stored so many rows and columns itself, so `write` skips them.
    )
    written_cols: int
    totals: int
    pitch: int  # Of the totals' rows.
    free: int  # The scratch memory after them.


SIDE_VIEWS = 9
_SIDE_BYTES, _HEAD_BYTES = WORD * words_in(Side), 512
_CLEARED, _FOUR_BYTES = Vector(uint8, VECTOR_BYTES), Vector(uint8, 4)


def scratch_bytes(form: int, size: int) -> int:
    """Return the most that a tile of this form uses."""
    if form == MATRICES:
        return SHORT_DEPTH * MOST_COLS * size
    rows = MOST_ROWS if form in (PANELS, PANELS_ACROSS, STREAM_ACROSS) else PAIRED_ROWS
    totals = (rows + SPARE) * (MOST_COLS * size + _SPARE_BYTES)
    panels = (MOST_ROWS + SPARE) * PANEL_BYTES
    if form == PANELS_ACROSS:
        totals = max(totals, (TALL_ROWS + SPARE) * (TALL_COLS * size + _SPARE_BYTES))
        panels = MOST_ROWS * PANEL_BYTES + _STRIP_ROOM_BYTES
    return _HEAD_BYTES + totals + panels


def opened(address: int, size: int, is_paired: bool) -> Any:
    work = opened_without_totals(address, size)
    start_totals(work, size, is_paired)
    return work


def opened_without_totals(address: int, size: int) -> Any:
    """The tile's views are the out, the scratch memory, the depth, and those of `x` and of `w`."""
    tile = read_only(Tile, address)
    views, scratch = tile.views, tile.views[1].address
    work = record_at(Work, scratch + 2 * _SIDE_BYTES)
    work.x, work.w = record_at(Side, scratch), record_at(Side, scratch + _SIDE_BYTES)
    open_side(work.x, views, 3)
    open_side(work.w, views, 3 + SIDE_VIEWS)
    sizes = read_only(Sizes, views[2].address)
    work.out, work.rows, work.cols = views[0], tile.rows, tile.cols
    work.depth, work.is_resumed = sizes.stop - sizes.first, sizes.first
    work.written_rows = work.written_cols = 0
    work.totals = scratch + _HEAD_BYTES
    work.pitch = rounded_up(tile.cols, COL_STEP) * size + _SPARE_BYTES
    work.free = work.totals + (tile.rows + SPARE) * work.pitch
    work.x.start += sizes.first * work.x.step
    work.w.start += sizes.first * work.w.step
    return work


def start_totals(work: Work, size: int, is_paired: bool) -> None:
    """They are zeros, or what the last round wrote. `is_paired` puts them in the order of a packed run."""
    out = work.out
    clear(work.totals, work.rows * work.pitch)
    for row in range(work.rows if work.is_resumed else 0):
        source, totals = out.address + row * out.row_stride, work.totals + row * work.pitch
        for col in range(work.cols):
            at = col * size
            if is_paired:
                # A step has its even columns in one vector, and its odd ones in the next.
                start = at & -2 * VECTOR_BYTES
                at = start + ((col & -2) * size - start) // 2 + (col & 1) * VECTOR_BYTES
            for part in range(0, size, 4):
                store(totals + at + part, load(_FOUR_BYTES, source + col * out.col_stride + part))


def clear(start: int, size: int) -> None:
    for at in range(start, start + size, VECTOR_BYTES):
        store(at, like(_CLEARED, 0))


def word_in(view: View) -> Any:
    return record_at(View, view.address).address


def open_side(side: Side, views: list[View], first: int) -> None:
    side.pack, side.is_swapped = word_in(views[first]), word_in(views[first + 1])
    side.is_plain, view = word_in(views[first + 2]), views[first + 3]
    side.start, side.row_stride, side.col_stride = view.address, view.row_stride, view.col_stride
    side.step, side.ahead = views[first + 4].address - view.address, 0
    side.data, side.scales = views[first + 5].address, views[first + 6].address
    side.geometry, side.extra = views[first + 7].address, views[first + 8].address


def clamped(number: int, first: int, count: int, start: int, stride: int) -> int:
    """Return the place of a row or a column. Past the end, a register tile repeats the last one."""
    return start + min(first + number, count - 1) * stride


def rounded_up(count: int, multiple: int) -> int:
    return (count + multiple - 1) // multiple * multiple


def pack(
    side: Side, start: int, runs: int, stride: int, count: int, step: int, to: int, pitch: int
) -> None:
    """Decode some runs, `stride` apart, of `count` elements `step` apart. See `packing`."""
    call(side.pack, address_of(side), start, runs, stride, count, step, to, pitch)


def pack_x(work: Work, first: int, count: int, pitch: int) -> None:
    """Decode some terms of each row of `x`, into the free memory."""
    x = work.x
    pack(x, x.start + first * x.step, work.rows, x.row_stride, count, x.step, work.free, pitch)


def needs_no_packing(side: Side, terms: int, size: int) -> Any:
    """Return whether a run of its terms can be read where it lies: it needs no decoding and no zeros."""
    return side.is_plain != 0 and side.step == size and terms * size % (2 * VECTOR_BYTES) == 0


@inlined
def with_term(total: Lanes, w: Lanes, x: Lanes) -> Lanes:
    return fma(x, w, total)


@inlined
def added(a: Lanes, b: Lanes) -> Lanes:
    return a + b


@inlined
def add_to(address: int, value: Lanes, vector: Vector) -> None:
    store(address, load(vector, address) + value)


@functools.cache
def repeating(count: int) -> Composition:
    """From a value to a tuple of it. `mapped` iterates over tuples, so a shared one must be repeated."""
    return Composition([(bundle, *[0] * count)])


class Delivery(NamedTuple):
    # Puts some packed runs into their elements' order. It takes their start, number, length and pitch.
    unpair: Callable[[int, int, int, int], None]
    write: Callable[[Work], None]


@functools.cache
def delivery(order: Order) -> Delivery:
    _, size, lanes, step, _ = order
    vector, one = order.vector, Vector(order.dtype.compute, 1)

    def unpair(start: int, runs: int, count: int, pitch: int) -> None:
        for run in range(start, start + runs * pitch, pitch):
            for at in range(run, run + count * size, step * size):
                store(at, interleave(load(vector, at), load(vector, at + VECTOR_BYTES)))

    def write(work: Work) -> None:
        out, cols, stride = work.out, work.cols, work.out.col_stride
        for row in range(work.rows):
            source, to = work.totals + row * work.pitch, out.address + row * out.row_stride
            if stride == size:
                for col in range(work.written_cols * (row < work.written_rows), cols, lanes):
                    store(to + col * size, load(vector, source + col * size), cols - col)
            else:
                for col in range(cols):
                    store(to + col * stride, load(one, source + col * size))

    return Delivery(unpair, write)
