"""The reducer behind `top_k`. Each row keeps a heap in the results' own memory, the worst on top.

Vectors of elements are compared with that one, and only those that beat it are looked at singly.
"""

import functools
from collections.abc import Callable
from typing import Any

from .._ir.dtypes.order import Order, rank_dtype, ranking
from .._ir.dtypes.table import DTYPES, DType
from .._ir.rules import Fold, Reducer
from .._language.elements import Vector, int64
from .._language.lanes import any_lane, first_lane, lane_numbers, largest_lane, like
from .._language.memory import load, on_stack, read_only, span_at, store
from .._language.records import WORD, Record
from .._language.target import Target
from .tile import Tile, View

_NO_INDEX = 2**62


class Heaps(Record):
    """What the caller lays out. Each address is that of `k` items for every row."""

    k: int
    length: int  # of a row
    ranks: int  # of words
    indices: int
    values: int


@functools.cache
def selecting_top(dtype: DType, order: Order) -> Reducer:
    """Its further arguments are each row's number and the address of the `Heaps`.

    Its state only counts the elements.
    """

    def template(reducer: Reducer, form: str, target: Target) -> Callable[[int], int]:
        return _kernel(dtype, order, target)

    def fold(target: Target) -> Fold:
        return Fold(1, max, max, max, lambda a, b: (a[0] + b[0],))

    return Reducer(
        f"top_{order.name}",
        dtype,
        (DTYPES["int64"],),
        fold,
        template=template,
        is_along=True,
        cost=2,
    )


def _word(view: View, row: int) -> Any:
    return span_at(int, view.address + row * view.row_stride, 1)


def _is_worse(rank: int, index: int, other_rank: int, other_index: int) -> Any:
    return (rank < other_rank) | ((rank == other_rank) & (index > other_index))


def _kernel(dtype: DType, order: Order, target: Target) -> Callable[[int], int]:
    size, rank_of, lowest = dtype.itemsize, ranking(dtype, order), rank_dtype(dtype).limits[0]
    lanes = min(64, 2 * target.vector_bytes // size)
    vector, one = Vector(dtype.storage, lanes), Vector(dtype.storage, 1)

    def put(heap: Heaps, place: int, rank: int, index: int, bits: Any) -> None:
        span_at(int, heap.ranks, 0)[place], span_at(int, heap.indices, 0)[place] = rank, index
        store(heap.values + place * size, bits)

    def sink(heap: Heaps, count: int, rank: int, index: int, bits: Any) -> None:
        """Replace the top."""
        ranks, indices, place = span_at(int, heap.ranks, 0), span_at(int, heap.indices, 0), 0
        while 2 * place + 1 < count:
            left, right = 2 * place + 1, min(2 * place + 2, count - 1)
            child = left + _is_worse(ranks[right], indices[right], ranks[left], indices[left])
            if not _is_worse(ranks[child], indices[child], rank, index):
                break
            put(heap, place, ranks[child], indices[child], load(one, heap.values + child * size))
            place = child
        put(heap, place, rank, index, bits)

    def rank_at(address: int) -> Any:
        return largest_lane(int64(rank_of(load(one, address))))

    def offer(heap: Heaps, start: int, cols: int, seen: int) -> None:
        ranks, indices = span_at(int, heap.ranks, 0), span_at(int, heap.indices, 0)
        # Rising data would all pass through the heap, so it is read from its end.
        is_rising = (
            rank_at(start) < rank_at(start + cols // 2 * size) < rank_at(start + (cols - 1) * size)
        )
        for step in range(0, cols, lanes):
            col = (cols - 1) // lanes * lanes - step if is_rising else step
            found = rank_of(load(vector, start + col * size, cols - col))
            least = like(found, ranks[0])
            wins = found >= least if seen + col < indices[0] else found > least
            while any_lane(wins):
                at = col + first_lane(wins)
                wins &= lane_numbers(vector) != at - col
                if at < cols and _is_worse(
                    ranks[0], indices[0], rank_at(start + at * size), seen + at
                ):
                    sink(
                        heap,
                        heap.k,
                        rank_at(start + at * size),
                        seen + at,
                        load(one, start + at * size),
                    )

    def sort(heap: Heaps) -> None:
        ranks, indices = span_at(int, heap.ranks, 0), span_at(int, heap.indices, 0)
        for done in range(1, heap.k):
            last = heap.k - done
            rank, index, bits = ranks[last], indices[last], load(one, heap.values + last * size)
            put(heap, last, ranks[0], indices[0], load(one, heap.values))
            sink(heap, last, rank, index, bits)

    def kernel(address: int) -> int:
        tile, heap = read_only(Tile, address), on_stack(Heaps, 1)[0]
        views = tile.views
        every = read_only(Heaps, _word(views[2], 0)[0])
        for row in range(tile.rows):
            first, count = _word(views[1], row)[0] * every.k, _word(views[3], row)
            heap.k, heap.values = every.k, every.values + first * size
            heap.ranks, heap.indices = every.ranks + first * WORD, every.indices + first * WORD
            seen = 0 if tile.is_first else count[0]
            for place in range(0 if seen else heap.k):
                put(heap, place, lowest, _NO_INDEX, like(one, 0))
            offer(heap, views[0].address + row * views[0].row_stride, tile.cols, seen)
            count[0] = seen + tile.cols
            if count[0] == every.length:
                sort(heap)
        return 0

    return kernel
