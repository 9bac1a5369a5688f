"""The loop templates of the arg-reductions.

A scan finds the winners of one tile and merges them into accumulators. The higher rank wins, then
the lower index, so tiles may come in any order and from any thread. The views are:

0. the data, contiguous along a row
1. no memory: its address and strides give each element's flat index
2. the winners' ranks
3. their indices
4. their stored bits, if the variant keeps values
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from .._dtypes.order import Order, rank_dtype, ranking
from .._dtypes.table import EVERY, DType
from .._language.elements import Lanes, Vector, int64
from .._language.lanes import any_lane, bitcast, first_lane, first_lanes, largest_lane, like, select
from .._language.memory import address_of, load, on_stack, read_only, store
from .._language.target import Target
from .rules import Loop, OnBits, Rules
from .tile import Tile

MAX_ROWS = 256
"""Across rows, a row's number is kept in a lane of the data's width, which may be a byte."""
MAX_ROW_BYTES = 4096
"""Across rows, the winners so far are kept on the stack."""

_BAND = 8  # rows compared in registers before the winners go back to the stack
_BLOCK_BYTES = 1024  # along a row, only the block with the highest rank is read twice
_NO_INDEX = 2**63 - 1
_STACK_WORDS = MAX_ROW_BYTES // 8


class Scan(NamedTuple):
    order: Order
    dtype: DType
    along_rows: bool  # a winner for each row; otherwise one for each column
    keeps_values: bool
    is_only: bool = False  # across rows: no other tile has the same results, so nothing is merged

    @property
    def name(self) -> str:
        direction = "along" if self.along_rows else "across" + "_only" * self.is_only
        return f"arg{self.order.name}_{direction}{'_values' * self.keeps_values}__{self.dtype.name}"

    def source(self, target: Target) -> Callable[[int], int]:
        vector = Vector(self.dtype.storage, target.vector_bytes // self.dtype.itemsize)
        rank_of, lowest = ranking(self.dtype, self.order), rank_dtype(self.dtype).limits[0]
        if self.along_rows:
            return _along(vector, rank_of, lowest, self.keeps_values)
        return _across(vector, rank_of, lowest, self.keeps_values, self.is_only)


def _beats(rank: Lanes, index: Lanes, held_rank: Lanes, held_index: Lanes) -> Lanes:
    return (rank > held_rank) | ((rank == held_rank) & (index < held_index))


def _along(vector: Vector, rank_of: Any, lowest: int, keeps_values: bool) -> Callable[[int], int]:
    lanes, size = vector.length, vector.element.bits // 8
    ranks = Vector(vector.element._replace(kind="int"), lanes)
    one, one_rank, one_index = Vector(vector.element, 1), ranks._replace(length=1), Vector(int64, 1)
    block_length = _BLOCK_BYTES // size
    # The rank of a NaN, a True or an integer's limit: the first one ends the search.
    unbeaten = ~lowest

    def highest_ranks(start: int, count: int) -> Any:
        highest, col = like(ranks, lowest), 0
        while col + 2 * lanes <= count:
            first, second = (
                load(vector, start + col * size),
                load(vector, start + (col + lanes) * size),
            )
            highest = max(highest, max(rank_of(first), rank_of(second)))
            col += 2 * lanes
        for edge in range(col, count, lanes):
            part = min(lanes, count - edge)
            rank = rank_of(load(vector, start + edge * size, part))
            highest = max(highest, select(first_lanes(vector, part), rank, lowest))
        return highest

    def find(start: int, begin: int, cols: int, rank: int) -> Any:
        for col in range(begin, cols, lanes):
            found = rank_of(load(vector, start + col * size, cols - col)) == rank
            if any_lane(found):
                return min(col + first_lane(found), cols - 1)
        return begin  # another thread has changed the data; stay inside the row

    def kernel(address: int) -> int:
        tile = read_only(Tile, address)
        views, cols = tile.views, tile.cols
        for row in range(tile.rows):
            start = views[0].address + row * views[0].row_stride
            first_index = views[1].address + row * views[1].row_stride
            rank_at = views[2].address + row * views[2].row_stride
            index_at = views[3].address + row * views[3].row_stride
            held, held_index = load(one_rank, rank_at), load(one_index, index_at)
            if not any_lane(_beats(unbeaten, first_index, held, held_index)):
                continue
            best, best_block = lowest, 0
            for block in range(0, cols, block_length):
                highest = highest_ranks(start + block * size, min(block_length, cols - block))
                if cols <= block_length or any_lane(highest > best):
                    best, best_block = largest_lane(highest), block
                    if best == unbeaten:
                        break
            if any_lane(held > best):
                continue
            col = find(start, best_block, cols, best)
            index = first_index + col * views[1].col_stride
            if any_lane(_beats(best, index, held, held_index)):
                store(rank_at, like(one_rank, best))
                store(index_at, like(one_index, index))
                if keeps_values:
                    store(
                        views[4].address + row * views[4].row_stride, load(one, start + col * size)
                    )
        return 0

    return kernel


def _across(
    vector: Vector, rank_of: Any, lowest: int, keeps_values: bool, is_only: bool
) -> Callable[[int], int]:
    lanes, size = vector.length, vector.element.bits // 8
    ranks, indices = Vector(vector.element._replace(kind="int"), lanes), Vector(int64, lanes)

    def merge(views: Any, col: int, count: int, rank: Lanes, row: Lanes, value: Lanes) -> None:
        """Reads and writes whole vectors, for which accumulators are padded."""
        rank_at, index_at = views[2].address + col * size, views[3].address + col * 8
        value_at = views[4].address + col * size if keeps_values else 0
        index = views[1].address + int64(row) * views[1].row_stride
        if not is_only:
            held_rank, held_index = load(ranks, rank_at), load(indices, index_at)
            wins = _beats(rank, index, held_rank, held_index) & first_lanes(
                vector, min(lanes, count)
            )
            rank, index = select(wins, rank, held_rank), select(wins, index, held_index)
            if keeps_values:
                value = select(wins, value, load(vector, value_at))
        store(rank_at, rank)
        store(index_at, index)
        if keeps_values:
            store(value_at, value)

    def kernel(address: int) -> int:
        tile = read_only(Tile, address)
        views, rows, cols = tile.views, tile.rows, tile.cols
        start, stride = views[0].address, views[0].row_stride
        best_ranks = address_of(on_stack(int, _STACK_WORDS))
        best_rows = address_of(on_stack(int, _STACK_WORDS))
        best_values = address_of(on_stack(int, _STACK_WORDS))
        for band in range(0, rows, _BAND):
            for col in range(0, cols, lanes):
                at, count = col * size, cols - col
                if band == 0:
                    best, best_row = like(ranks, lowest), like(vector, 0)
                    best_value = load(vector, start + at, count)
                else:
                    best, best_row = load(ranks, best_ranks + at), load(vector, best_rows + at)
                    best_value = load(vector, best_values + at)
                number = like(vector, band)
                for row in range(band, min(band + _BAND, rows)):
                    value = load(vector, start + row * stride + at, count)
                    rank = rank_of(value)
                    best_row = select(rank > best, number, best_row)
                    best_value = select(rank > best, value, best_value)
                    best = max(rank, best)
                    number += 1
                if band + _BAND < rows:
                    store(best_ranks + at, best)
                    store(best_rows + at, best_row)
                    if keeps_values:
                        store(best_values + at, best_value)
                else:
                    merge(views, col, count, best, best_row, best_value)
        return 0

    return kernel


def _clear(loop: Loop, target: Target) -> Callable[..., Lanes]:
    lowest = loop.outputs[0].limits[0]
    return lambda: (lowest, _NO_INDEX)


def _merge(loop: Loop, target: Target) -> Callable[..., Lanes]:
    signed = loop.inputs[0].compute

    def merge(r0: Lanes, i0: Lanes, v0: Lanes, r1: Lanes, i1: Lanes, v1: Lanes) -> Lanes:
        wins = _beats(bitcast(r1, signed), i1, bitcast(r0, signed), i0)
        return select(wins, r1, r0), select(wins, i1, i0), select(wins, v1, v0)

    return merge


def _is_lowest(loop: Loop, target: Target) -> Callable[..., Lanes]:
    signed, lowest = loop.inputs[0].compute, loop.inputs[0].limits[0]
    return lambda rank: bitcast(rank, signed) == lowest


CLEAR = Rules("clear_winners", {EVERY: OnBits(_clear)})
"""Writes the rank and the index that every element beats."""
MERGE = Rules("merge_winners", {EVERY: OnBits(_merge)})
"""Keeps the better of two (rank, index, value) triples."""
ALL_SKIPPED = Rules("all_skipped", {EVERY: OnBits(_is_lowest)})
"""Refuses the rank of a skipped NaN, which wins only where there is nothing else."""
