"""Reducers that repeat an elementwise rule, and the loops for those that must go in order."""

import functools
from collections.abc import Callable
from typing import Any, Literal

from .._ir.dtypes.codecs import codec
from .._ir.dtypes.table import DType
from .._ir.rules import Fold, Reducer, Rules
from .._language.elements import Lanes, Vector, uint8
from .._language.lanes import mapped
from .._language.memory import load, read_only, store
from .._language.target import Target
from .tile import Tile, View

_VECTOR_BYTES = 128
_ROWS_AT_ONCE = 4  # each step waits for the one before it, but not for another row's


def _fold(rules: Rules, dtype: DType, target: Target) -> Fold:
    rule: Any = rules.find(dtype)
    decode, encode = codec(dtype, target)
    lanes = _VECTOR_BYTES // max(dtype.itemsize, 4 * (rules.cost > 0))
    if dtype.kind == "complex":
        return Fold(
            lanes,
            decode,
            rule,
            lambda z: (encode(z),),
            lambda a, b: (encode(rule(decode(a[0]), decode(b[0]))),),
        )
    if dtype.kind == "bool":  # a mask cannot wait in memory
        return Fold(
            lanes,
            lambda bits: (min(bits, 1),),
            lambda a, b: (uint8(rule(a[0] != 0, b[0] != 0)),),
            lambda partial: partial,
            lambda a, b: (uint8(rule(a[0] != 0, b[0] != 0)),),
        )
    return Fold(
        lanes,
        lambda bits: (decode(bits),),
        lambda a, b: (rule(a[0], b[0]),),
        lambda partial: (encode(partial[0]),),
        lambda a, b: (encode(rule(decode(a[0]), decode(b[0]))),),
    )


@functools.cache
def folding(rules: Rules, dtype: DType, neutral: int) -> Reducer:
    """In any order. The dtype is one that rules compute in."""
    fold, rounds = functools.partial(_fold, rules, dtype), dtype.part.format is not None
    return Reducer(
        f"{rules.name}_reduce", dtype, (dtype,), fold, neutral, rounds=rounds, cost=rules.cost
    )


@functools.cache
def folding_in_order(rules: Rules, dtype: DType, runs: bool) -> Reducer:
    name, fold = (
        f"{rules.name}_{'accumulate' if runs else 'in_order'}",
        functools.partial(_fold, rules, dtype),
    )
    return Reducer(name, dtype, (dtype,), fold, template=_in_order, runs=runs, cost=rules.cost + 4)


def _in_order(
    reducer: Reducer, form: Literal["along", "across"], target: Target
) -> Callable[[int], int]:
    """The views are the data, the state and, if the reducer runs, its results."""
    return (_along if form == "along" else _across)(reducer, reducer.fold(target))


def _row_of(view: View, row: int) -> int:
    return view.address + row * view.row_stride


def _skip_store(address: int, value: Lanes, count: int) -> None:
    pass


def _along(reducer: Reducer, fold: Fold) -> Callable[[int], int]:
    (_, start, step, keep), parts, size = fold[:4], reducer.dtype.parts, reducer.dtype.itemsize
    one, emit, last_view = (
        Vector(reducer.dtype.storage, parts),
        store if reducer.runs else _skip_store,
        1 + reducer.runs,
    )

    def begun(number: int, views: list[View], row: int, is_fresh: bool) -> Any:
        read, write = _row_of(views[0], row + number), _row_of(views[last_view], row + number)
        held = start(load(one, read))
        if not is_fresh:
            held = step(start(load(one, _row_of(views[1], row + number))), held)
        emit(write, keep(held)[0], parts)
        return read, write, held

    def advanced(line: Any, offset: int) -> Any:
        held = step(line[2], start(load(one, line[0] + offset)))
        emit(line[1] + offset, keep(held)[0], parts)
        return line[0], line[1], held

    def ended(line: Any, number: int, views: list[View], row: int) -> None:
        store(_row_of(views[1], row + number), keep(line[2])[0])

    def some_rows(numbers: tuple[int, ...]) -> Callable[..., None]:
        def run(views: list[View], row: int, cols: int, is_fresh: bool) -> None:
            lines = mapped(begun, numbers, views, row, is_fresh)
            for offset in range(size, cols * size, size):
                lines = mapped(advanced, lines, offset)
            mapped(ended, lines, numbers, views, row)

        return run

    several, single = some_rows(tuple(range(_ROWS_AT_ONCE))), some_rows((0,))

    def kernel(address: int) -> int:
        tile = read_only(Tile, address)
        views, row, is_first = tile.views, 0, tile.is_first != 0
        are_apart = views[1].row_stride != 0
        while are_apart and row + _ROWS_AT_ONCE <= tile.rows:
            several(views, row, tile.cols, is_first)
            row += _ROWS_AT_ONCE
        for last in range(row, tile.rows):
            single(views, last, tile.cols, is_first and (are_apart or last == 0))
        return 0

    return kernel


def _across(reducer: Reducer, fold: Fold) -> Callable[[int], int]:
    (lanes, start, step, keep), parts, size = fold[:4], reducer.dtype.parts, reducer.dtype.itemsize
    vector = Vector(reducer.dtype.storage, lanes * parts)
    emit, last_view = store if reducer.runs else _skip_store, 1 + reducer.runs

    def kernel(address: int) -> int:
        tile = read_only(Tile, address)
        views, cols, state = tile.views, tile.cols, tile.views[1].address
        for row in range(tile.rows):
            read, write = _row_of(views[0], row), _row_of(views[last_view], row)
            for col in range(0, cols, lanes):
                held = start(load(vector, read + col * size, (cols - col) * parts))
                if row or not tile.is_first:
                    held = step(start(load(vector, state + col * size)), held)
                store(state + col * size, keep(held)[0])
                emit(write + col * size, keep(held)[0], (cols - col) * parts)
        return 0

    return kernel
