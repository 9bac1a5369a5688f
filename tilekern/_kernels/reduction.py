"""The loop templates of every reducer.

A kernel folds one tile into the states. Its views are the data, contiguous along a row; for a search,
a view of no memory whose address and strides give each element's flat index; and the states.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

from .._ir.dtypes.table import EVERY
from .._ir.rules import Fold, Loop, OnBits, Reducer, Rules
from .._language.elements import Lanes, Vector
from .._language.lanes import (
    Composition,
    any_lane,
    bitcast,
    bundle,
    each,
    first_lanes,
    halves,
    lane_numbers,
    like,
    mapped,
    select,
    shuffle,
)
from .._language.memory import (
    address_of,
    load,
    load_all,
    on_stack,
    read_only,
    size_of,
    store,
    store_all,
)
from .._language.target import Target
from . import searching
from .tile import FINAL, Tile, View

_Source: TypeAlias = Callable[[int], int]

_BAND = 8  # rows that are folded in registers before the partials go back to the stack
_STACK_WORDS = 2048
_VECTORS_AT_ONCE = 4


class Reduction(NamedTuple):
    reducer: Reducer
    form: Literal["along", "across"]  # a state for each row, or one for each column

    @property
    def name(self) -> str:
        return f"{self.reducer.name}_{self.form}__{self.reducer.dtype}"

    def source(self, target: Target) -> _Source:
        if self.reducer.template:
            return self.reducer.template(self.reducer, self.form, target)
        form = {"along": _along, "across": _across}[self.form]
        return form(self.reducer, self.reducer.fold(target))


class _States(NamedTuple):
    """Functions on the states in a tile's views. Buffers are padded, so vectors are always whole."""

    read: Callable[..., Any]
    write: Callable[..., Any]
    merged: Callable[..., Any]


def _states(reducer: Reducer, fold: Fold, lanes: int) -> _States:
    vectors = tuple(Vector(dtype.storage, lanes * dtype.parts) for dtype in reducer.states)
    storages = tuple(dtype.storage for dtype in reducer.states)
    sizes, numbers = tuple(dtype.itemsize for dtype in reducer.states), tuple(range(len(vectors)))
    merge = searching.merge if reducer.searches else fold.merge

    def place(views: list[View], first: int, number: int, size: int, row: int, col: int) -> int:
        view = views[first + number]
        return view.address + row * view.row_stride + col * size

    def read(views: list[View], first: int, row: int, col: int) -> Any:
        return mapped(load, vectors, mapped(place, views, first, numbers, sizes, row, col))

    def write(views: list[View], first: int, row: int, col: int, state: Any) -> None:
        mapped(store, mapped(place, views, first, numbers, sizes, row, col), state)

    return _States(read, write, lambda a, b: mapped(bitcast, merge(a, b), storages))


@functools.cache
def merge_of(reducer: Reducer) -> tuple[Rules, Loop]:
    """The rules that make one set of states of two."""
    count = len(reducer.states)

    def make(loop: Loop, target: Target) -> Composition:
        merged, first = _states(reducer, reducer.fold(target), 1).merged, 2 * count
        calls = [
            (bundle, *range(count)),
            (bundle, *range(count, first)),
            (merged, first, first + 1),
        ]
        return Composition(
            calls + [(operator.getitem, first + 2, Composition.Literal(0))] * (count == 1)
        )

    return Rules(f"merge_{reducer.name}_{reducer.dtype}", {EVERY: OnBits(make)}), Loop(
        reducer.states * 2, reducer.states
    )


def _to_one_lane(step: Any, lanes: int) -> Any:
    if lanes == 1:
        return lambda partial: partial
    rest = _to_one_lane(step, lanes // 2)
    return lambda partial: rest(step(mapped(_first_half, partial), mapped(_second_half, partial)))


def _first_half(value: Lanes) -> Lanes:
    return halves(value)[0]


def _second_half(value: Lanes) -> Lanes:
    return halves(value)[1]


def _block_folder(reducer: Reducer, fold: Fold) -> Any:
    """From some elements of a row to their state, in an order that only their number decides."""
    lanes, start, step, keep = fold[:4]
    parts, size = reducer.dtype.parts, reducer.dtype.itemsize
    vector, width = Vector(reducer.dtype.storage, lanes * parts), lanes * size
    to_one_lane, neutral = _to_one_lane(step, lanes), reducer.neutral or 0
    may_repeat, first_picks = reducer.neutral is None, tuple(range(parts)) * lanes
    storages = tuple(dtype.storage for dtype in reducer.states[: 1 if reducer.searches else None])
    firsts, offsets = (
        (_loaded,) * _VECTORS_AT_ONCE,
        tuple(range(0, _VECTORS_AT_ONCE * width, width)),
    )

    def neutrals() -> Lanes:
        return select(lane_numbers(vector) & (parts - 1) == 0, like(vector, neutral), 0)

    def last_vector(row: int, stop: int) -> Lanes:
        """From 1 to `lanes` elements. Reading some again is quicker than reading a part."""
        count = (stop - 1) % lanes + 1
        if stop < lanes:
            bits = load(vector, row, count * parts)
            filler = shuffle(bits, first_picks)
            is_new = first_lanes(vector, count * parts)
            return select(is_new, bits, filler if may_repeat else neutrals())
        bits = load(vector, row + stop * size - width)
        if may_repeat or count == lanes:
            return bits
        return select(first_lanes(vector, (lanes - count) * parts), neutrals(), bits)

    def fold_block(row: int, first: int, stop: int) -> Any:
        partial, at = start(last_vector(row, stop)), row + first * size
        end = row + (stop - 1) // lanes * width
        while at + _VECTORS_AT_ONCE * width <= end:
            a, b, c, d = each(firsts, vector, at, offsets)
            partial = step(partial, step(step(start(a), start(b)), step(start(c), start(d))))
            at += _VECTORS_AT_ONCE * width
        while at < end:
            partial = step(partial, start(load(vector, at)))
            at += width
        return mapped(bitcast, keep(to_one_lane(partial)), storages)

    return fold_block


def _loaded(vector: Vector, address: int, offset: int) -> Lanes:
    return load(vector, address + offset)


def _never(state: Any) -> Lanes:
    return state[0] != state[0]


def _along(reducer: Reducer, fold: Fold) -> _Source:
    read, write, merged = _states(reducer, fold, 1)
    fold_block, is_final = _block_folder(reducer, fold), fold.is_final or _never
    block, first_state = fold.lanes * fold.depth // 2, 1 + reducer.searches

    def fold_row(views: list[View], row: int, cols: int, state: Any, is_fresh: bool) -> Any:
        start = views[0].address + row * views[0].row_stride
        for first in range(0, cols, block):
            if not is_fresh and any_lane(is_final(state)):
                break
            new = fold_block(start, first, min(first + block, cols))
            state, is_fresh = new if is_fresh else merged(state, new), False
        return state

    fold_into = (
        searching.row_folder(reducer, fold, fold_block, merged) if reducer.searches else fold_row
    )

    def kernel(address: int) -> int:
        tile = read_only(Tile, address)
        views, verdict = tile.views, FINAL
        for row in range(tile.rows):
            is_fresh = tile.is_first != 0 and (row == 0 or views[first_state].row_stride != 0)
            state = fold_into(views, row, tile.cols, read(views, first_state, row, 0), is_fresh)
            write(views, first_state, row, 0, state)
            verdict *= any_lane(is_final(state))
        return verdict

    return kernel


def _across(reducer: Reducer, fold: Fold) -> _Source:
    lanes, depth, first_state = fold.lanes, fold.depth, 1 + reducer.searches
    parts, size = reducer.dtype.parts, reducer.dtype.itemsize
    vector = Vector(reducer.dtype.storage, lanes * parts)
    storages = tuple(dtype.storage for dtype in reducer.states)
    read, write, merged = _states(reducer, fold, lanes)
    start, step, keep = searching.numbered(reducer, fold) if reducer.searches else _plain(fold)

    def fold_band(at: int, stride: int, first: int, stop: int, count: int) -> Any:
        partial = start(load(vector, at + first * stride, count * parts), first)
        for row in range(first + 1, stop):
            partial = step(partial, start(load(vector, at + row * stride, count * parts), row))
        return partial

    def fold_block(tile: Tile, top: int, left: int, right: int, stack: int) -> None:
        views, rows = tile.views, min(depth, tile.rows - top)
        stride = views[0].row_stride
        for band in range(0, rows, _BAND):
            stop, held = min(band + _BAND, rows), stack
            for col in range(left, right, lanes):
                at = views[0].address + top * stride + col * size
                if right - col >= lanes:
                    partial = fold_band(at, stride, band, stop, lanes)
                else:
                    partial = fold_band(at, stride, band, stop, right - col)
                if band:
                    partial = step(load_all(partial, held), partial)
                held += size_of(partial)
                if stop < rows:
                    store_all(held - size_of(partial), partial)
                    continue
                state = mapped(bitcast, keep(partial, views, top), storages)
                if top or not tile.is_first:
                    state = merged(read(views, first_state, 0, col), state)
                write(views, first_state, 0, col, state)

    def kernel(address: int) -> int:
        tile = read_only(Tile, address)
        stack = address_of(on_stack(int, _STACK_WORDS))
        most = 8 * _STACK_WORDS // size_of(start(load(vector, stack), 0)) * lanes
        for left in range(0, tile.cols, most):
            for top in range(0, tile.rows, depth):
                fold_block(tile, top, left, min(left + most, tile.cols), stack)
        return 0

    return kernel


def _plain(fold: Fold) -> tuple[Any, Any, Any]:
    start, keep = fold.start, fold.keep
    return lambda bits, row: start(bits), fold.step, lambda partial, views, top: keep(partial)
