"""What the reduction loops add for a search: where the highest rank is.

Its state is a rank, an index and perhaps the element. The higher rank wins and then the lower index, so
tiles may come in any order.
"""

from typing import Any

from .._ir.rules import Fold, Reducer
from .._language.elements import Lanes, Vector, int64, uint64
from .._language.lanes import any_lane, first_lane, like, mapped, select, signed, unsigned
from .._language.memory import load
from .tile import View

_BLOCK_BYTES = 4096  # along a row, only the block with the highest rank is read twice


def _beats(rank: Lanes, index: Lanes, held: Any) -> Lanes:
    return (signed(rank) > signed(held[0])) | (
        (rank == held[0]) & (signed(index) < signed(held[1]))
    )


def merge(held: Any, new: Any) -> Any:
    return mapped(select, _beats(new[0], new[1], held), new, held)


def _state_maker(reducer: Reducer) -> Any:
    if len(reducer.states) == 3:
        return lambda rank, index, bits: (unsigned(rank), index, bits)
    return lambda rank, index, bits: (unsigned(rank), index)


def numbered(reducer: Reducer, fold: Fold) -> tuple[Any, Any, Any]:
    """`start`, `step` and `keep` across rows. A row's number is kept in a lane of the data's width."""
    rank_of: Any = fold.rank
    state = _state_maker(reducer)

    def start(bits: Lanes, row: int) -> Any:
        return state(rank_of(bits), like(bits, row), bits)

    def step(earlier: Any, later: Any) -> Any:
        wins = signed(later[0]) > signed(earlier[0])
        chosen = mapped(select, wins, later, earlier)
        return state(max(signed(later[0]), signed(earlier[0])), chosen[1], chosen[-1])

    def keep(partial: Any, views: list[View], top: int) -> Any:
        stride = views[1].row_stride
        # Two multiplications of 32 bits, which every CPU has for lanes.
        row = int64(partial[1])
        offset = row * (stride & 0xFFFFFFFF)
        if stride >> 32:
            offset += row * (stride >> 32) << 32
        return state(partial[0], offset + (views[1].address + top * stride), partial[-1])

    return start, step, keep


def row_folder(reducer: Reducer, fold: Fold, fold_block: Any, merged: Any) -> Any:
    """Folds a row block by block, and then looks for the winner in its block."""
    rank_of: Any = fold.rank
    size = reducer.dtype.itemsize
    lanes, block, state = fold.lanes, _BLOCK_BYTES // size, _state_maker(reducer)
    vector, one = Vector(reducer.dtype.storage, lanes), Vector(reducer.dtype.storage, 1)
    one_index, unrank = Vector(uint64, 1), fold.unrank or _not_known
    unbeaten = reducer.states[0].limits[1]

    def find(start: int, first: int, cols: int, seen_as: Any, wanted: Lanes) -> Any:
        for step in range(first, cols, lanes):
            col = max(0, min(step, cols - lanes))  # what this reads again has no match
            seen = signed(seen_as(load(vector, start + col * size, cols)))
            found = seen == like(seen, signed(wanted))
            if any_lane(found):
                return min(col + first_lane(found), cols - 1)
        return first  # another thread has changed the data; stay inside the row

    def by_blocks(start: int, cols: int, least: Lanes) -> Any:
        """The highest rank, and its first column unless the rank is below `least`."""
        best, best_block = signed(like(one, ~unbeaten)), 0
        for first in range(0, cols, block):
            rank = signed(fold_block(start, first, min(first + block, cols))[0])
            best, best_block = max(best, rank), select(any_lane(rank > best), first, best_block)
            if any_lane(best == unbeaten):
                break
        if any_lane(best < least):
            return best, 0
        bits, is_unique = unrank(best)
        if any_lane(is_unique):
            return best, find(start, best_block, cols, signed, bits)
        return best, find(start, best_block, cols, rank_of, best)

    def of_two_ranks(start: int, cols: int, least: Lanes) -> Any:
        """The first of the higher rank wins, or else the first of all."""
        col = find(start, 0, cols, rank_of, like(one, unbeaten))
        best = rank_of(load(one, start + col * size))
        return best, col * any_lane(best == unbeaten)  # what matched may be a spare lane

    winner = of_two_ranks if reducer.dtype.kind == "bool" else by_blocks

    def fold_row(views: list[View], row: int, cols: int, held: Any, is_fresh: bool) -> Any:
        start = views[0].address + row * views[0].row_stride
        first_index = like(one_index, views[1].address + row * views[1].row_stride)
        if not is_fresh and not any_lane(_beats(like(one, unbeaten), first_index, held)):
            return held
        best, col = winner(start, cols, signed(like(one, ~unbeaten) if is_fresh else held[0]))
        new = state(best, first_index + col * views[1].col_stride, load(one, start + col * size))
        return new if is_fresh else merged(held, new)

    return fold_row


def _not_known(rank: Lanes) -> Any:
    return rank, rank != rank
