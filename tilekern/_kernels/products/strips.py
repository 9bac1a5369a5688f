"""A strip of `w`'s columns, packed in the order in which the form PANELS_ACROSS reads it.

A strip is cut into *pieces* as wide as a register tile. In a piece, registers of even and of odd columns
take turns. It has the lanes in bit-reversed order, and those that are summed side by side are interleaved.
A *lane* is one of the partial sums that `_ir/products.py` defines, and `packing` describes a packed *run*.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from ..._ir.products import VECTOR_BYTES, Order
from ..._language.elements import Lanes, Vector
from ..._language.lanes import inlined, mapped, transpose
from ..._language.memory import address_of, load, on_stack, prefetch, span_at, store
from ..._language.records import WORD
from ..._language.target import Target
from .tiles import PANEL_BYTES, Side, clamped, clear, needs_no_packing, pack, rounded_up

STRIP_BYTES = 4 * VECTOR_BYTES
_AHEAD_TERMS = 8  # With more, the prefetched rows of a wide matrix would evict each other.


class RegisterTile(NamedTuple):
    rows: int
    cols: int  # In registers. It is even.
    lanes: int  # How many of the order's lanes it sums side by side.


def register_tile(target: Target) -> RegisterTile:
    # Such a CPU calls a library for each lane.
    if not target.has_fma:
        return RegisterTile(1, 2, 1)
    # On AVX2 stores delay the multiply-adds. Adding two lanes in registers saves half of them.
    return RegisterTile(3, 2, 2) if target.vector_bytes == 32 else RegisterTile(6, 4, 1)


class Strips(NamedTuple):
    # From a number of terms to the bytes that the lanes of one register tile take in a piece.
    lane_bytes: Callable[[int], int]
    # Its arguments are `w`, the place of the strip, its terms and its columns, and where it goes.
    pack: Callable[[Side, int, int, int, int], None]


@functools.cache
def strips(order: Order, target: Target) -> Strips:
    _, size, lanes, step, _ = order
    (_, cols, together), part_bytes = register_tile(target), target.vector_bytes
    side, piece_bytes, passes = part_bytes // size, cols * part_bytes, lanes // together
    part, numbers = Vector(order.dtype.compute, side), tuple(range(side))
    term_bytes, unused_bits = together * piece_bytes, 5 - lanes.bit_length()
    offsets = tuple(range(0, STRIP_BYTES, part_bytes))

    def lane_bytes(terms: int) -> int:
        """The gap spreads the lanes over the cache's sets."""
        return rounded_up(terms, step) // lanes * term_bytes + VECTOR_BYTES

    @inlined
    def lane_offset(lane: int, pitch: int) -> int:
        turn = ((lane & 1) << 3 | (lane & 2) << 1 | (lane & 4) >> 1 | lane >> 3) >> unused_bits
        return turn // together * pitch + turn % together * piece_bytes

    @inlined
    def term_offset(term: int, pitch: int) -> Any:
        return lane_offset(term % step // 2, pitch) + (term // step * 2 + term % 2) * term_bytes

    @inlined
    def col_offset(at: int, pitch: int) -> int:
        """Return where the register goes that lies at the byte `at` of a packed run."""
        turn = at // (2 * VECTOR_BYTES) * 2 * VECTOR_BYTES + at % VECTOR_BYTES * 2
        turn += at // VECTOR_BYTES % 2 * part_bytes
        return turn // piece_bytes * passes * pitch + turn % piece_bytes

    @inlined
    def read(run: int, offset: int, ahead: int) -> Lanes:
        prefetch(run + offset + ahead)
        return load(part, run + offset)

    @inlined
    def write(number: int, terms: Lanes, to: int, places: int) -> None:
        store(to + span_at(int, places, side)[number], terms)

    @inlined
    def move(at: int, run: int, to: int, pitch: int) -> None:
        store(to + col_offset(at, pitch), load(part, run + at))

    @inlined
    def pack_turned(w: Side, start: int, terms: int, count: int, panel: int, room: int) -> None:
        """For a `w` that lies along its terms: a few columns at a time are transposed."""
        pitch, w.ahead = lane_bytes(terms), 2 * side * w.col_stride
        is_direct, places = needs_no_packing(w, terms, size), on_stack(int, step)
        for n in range(step):
            places[n] = term_offset(n if is_direct else n % lanes * 2 + n // lanes, pitch)
        for at in range(0, rounded_up(count, step) * size, part_bytes):
            # As in any packed run, a step has its even columns and then its odd ones.
            vector, first = at // VECTOR_BYTES, at % VECTOR_BYTES // size
            col = min(vector // 2 * step + vector % 2 + 2 * first, count - 1)
            runs, source = min(side, (count - col + 1) // 2), start + col * w.col_stride
            apart, ahead = 2 * w.col_stride, w.ahead
            if not is_direct:
                pack(w, source, runs, apart, terms, w.step, room, PANEL_BYTES)
                source, apart, ahead = room, PANEL_BYTES, 0
            sources = mapped(clamped, numbers, 0, runs, source, apart)
            for term in range(0, rounded_up(terms, step), side):
                to = panel + col_offset(at, pitch) + term // step * 2 * term_bytes
                block = transpose(mapped(read, sources, term * size, ahead))
                mapped(write, numbers, block, to, address_of(places) + term % step * WORD)

    @inlined
    def pack_whole(w: Side, start: int, terms: int, count: int, panel: int, room: int) -> None:
        """For a piece that is a whole packed run."""
        pitch, w.ahead = lane_bytes(terms), STRIP_BYTES // size * w.col_stride
        for term in range(min(step, terms)):
            to, runs = panel + term_offset(term, pitch), (terms - term + step - 1) // step
            place = start + term * w.step
            pack(w, place, runs, step * w.step, count, w.col_stride, to, 2 * term_bytes)
        clear(panel + term_offset(terms, pitch), terms % 2 * STRIP_BYTES)

    @inlined
    def pack_in_pieces(w: Side, start: int, terms: int, count: int, panel: int, room: int) -> None:
        pitch, w.ahead = lane_bytes(terms), _AHEAD_TERMS * w.step
        for first in range(0, terms, step):
            runs = min(step, terms - first)
            pack(w, start + first * w.step, runs, w.step, count, w.col_stride, room, STRIP_BYTES)
            clear(room + runs * STRIP_BYTES, (step - runs) * STRIP_BYTES)
            for term in range(step):
                to = panel + term_offset(first + term, pitch)
                mapped(move, offsets, room + term * STRIP_BYTES, to, pitch)

    pack_across = pack_whole if piece_bytes == STRIP_BYTES else pack_in_pieces

    def pack_strip(w: Side, start: int, terms: int, count: int, panel: int) -> None:
        """Zeros stand for the terms past the end that a register tile reads."""
        room = panel + STRIP_BYTES // piece_bytes * passes * lane_bytes(terms)
        if abs(w.step) < abs(w.col_stride):
            pack_turned(w, start, terms, count, panel, room)
        else:
            pack_across(w, start, terms, count, panel, room)

    return Strips(lane_bytes, pack_strip)
