"""Reads a step of a factor's adjacent elements into registers: the even ones, and the odd ones."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from ..._ir.dtypes.casts import conversion
from ..._ir.dtypes.codecs import codec
from ..._ir.dtypes.table import DTYPES, DType
from ..._ir.products import Factor, Order
from ..._language.elements import Lanes, Vector, int32
from ..._language.lanes import halves, inlined, lane_numbers, mapped, select, shuffle, swap_bytes
from ..._language.memory import load, prefetch, prefetch_near, read_only
from ..._language.target import Target
from .decoding import pair_decoder
from .formats import Geometry, decoder
from .tiles import COL_STEP, Side

_FLOAT32 = DTYPES["float32"]


class Reader(NamedTuple):
    # From a side and a place to a *cursor*, a tuple that starts with the address of the data.
    locate: Callable[[Side, int], Any]
    # Whether `read` may start at a place, given the step between elements.
    is_direct: Callable[[Side, int, int], Any]
    # From a cursor, the number of an element after it, how many are left, and the bytes ahead to
    # prefetch. Beyond those that are left, it gives zeros, and reads nothing but the rest of a block.
    read: Callable[[Any, int, int, int], Any]
    # From a side and a place to a single element, which `loose` decodes once it is in a buffer.
    fetch: Callable[[Side, int], Lanes]
    loose: Factor
    # From a cursor to the bytes of a step, or to 0 if the steps are not evenly spaced.
    step_bytes: Callable[[Any], Any]


@functools.cache
def reader(factor: Factor, order: Order, target: Target, is_streamed: bool = False) -> Reader:
    if factor.format:
        return _quantized(factor, order, target)
    # On AVX-512 a stream of wide floats outruns the second-level cache.
    is_near = is_streamed and target.vector_bytes == 64 and factor.dtype.itemsize >= 4
    return _dense(factor, order, target, prefetch_near if is_near else prefetch)


def is_wide_on_avx2(factor: Factor, target: Target) -> bool:
    """Memory limits such a factor, and serves four long sequences best, without distant prefetches."""
    return target.vector_bytes == 32 and factor.dtype.itemsize >= 4 and not factor.format


def is_rearranged(factor: Factor, target: Target) -> bool:
    is_split = factor.dtype.itemsize > 1 and factor.dtype.name != "bfloat16" and not factor.format
    return is_split and target.vector_bytes == 32


def rearranging(factor: Factor, order: Order, target: Target) -> Callable[[Lanes], Lanes]:
    """Return a shuffle that is its own inverse, under which sums are kept while `w` is streamed.

    AVX2 splits even from odd elements within each half of a register. Keeping the lanes in the order which
    that gives saves a slow shuffle for each vector of `w`.
    """
    if not is_rearranged(factor, target):
        return inlined(lambda value: value)
    size = order.lanes // 8
    picks = tuple(size * part + n for part in (0, 2, 1, 3, 4, 6, 5, 7) for n in range(size))
    return inlined(lambda value: shuffle(value, picks))


def _converter(source: DType, rounded: DType | None, order: Order, target: Target) -> Any:
    if rounded is None:
        return conversion(source, order.dtype, False)
    narrow, (decode, encode) = conversion(source, rounded, False), codec(rounded, target)
    widen = _converter(rounded, None, order, target)
    return lambda value: widen(decode(encode(narrow(value))))


def _clearing(order: Order) -> Callable[[Any, int], Any]:
    """Zeros in the lanes past the end. Padding may be anything, and zero bits need not mean zero."""
    numbers, step = Vector(int32, order.lanes), order.step

    @inlined
    def cleared(pair: Any, count: int) -> Any:
        if count >= step:
            return pair
        evens = 2 * lane_numbers(numbers)
        return select(evens < count, pair[0], 0), select(evens + 1 < count, pair[1], 0)

    return cleared


def _dense(factor: Factor, order: Order, target: Target, fetch: Callable[[int], None]) -> Reader:
    dtype, size = factor.dtype, factor.dtype.itemsize
    whole, one = Vector(dtype.storage, order.step), Vector(dtype.storage, 1)
    decode, convert = (
        pair_decoder(dtype, order.step, target),
        _converter(dtype, factor.rounded, order, target),
    )
    cleared, is_two_lines = _clearing(order), order.step * size > 64
    swap, step_bytes = _swapper(size), order.step * size

    @inlined
    def read(cursor: Any, first: int, count: int, ahead: int) -> Any:
        at = cursor[0] + first * size
        fetch(at + ahead)
        if is_two_lines:
            fetch(at + ahead + 64)
        return cleared(mapped(convert, decode(load(whole, at, count))), count)

    return Reader(
        lambda side, place: (place,),
        lambda side, place, step: step == size and not side.is_swapped,
        read,
        lambda side, place: select(side.is_swapped != 0, swap(load(one, place)), load(one, place)),
        factor,
        lambda cursor: step_bytes,
    )


def _swapper(size: int) -> Any:
    return swap_bytes if size > 1 else lambda value: value


@inlined
def _half(value: Lanes, first: int) -> Lanes:
    return select(first & COL_STEP // 2 == 0, halves(value)[0], halves(value)[1])


def _quantized(factor: Factor, order: Order, target: Target) -> Reader:
    assert factor.format is not None
    locate, address, decode, fetch = decoder(factor.format, factor.dtype, target)
    convert, cleared = _converter(_FLOAT32, factor.rounded, order, target), _clearing(order)
    # A long block's steps prefetch one line of it each.
    is_long = (factor.format.block or 0) > COL_STEP

    def is_direct(side: Side, place: int, step: int) -> Any:
        is_regular = read_only(Geometry, side.geometry).block_shift >= 0
        return step == 1 and is_regular and (place - side.data) & COL_STEP - 1 == 0

    @inlined
    def decode_half(cursor: Any, first: int, count: int) -> Any:
        return mapped(_half, decode(cursor, first & -COL_STEP, count + first % COL_STEP), first)

    values_of = decode if order.step == COL_STEP else decode_half

    @inlined
    def read(cursor: Any, first: int, count: int, ahead: int) -> Any:
        prefetch(address(cursor, first) + ahead + (first & 255) * is_long)
        return cleared(mapped(convert, values_of(cursor, first, count)), count)

    is_even = order.step == COL_STEP and not is_long

    def step_bytes(cursor: Any) -> Any:
        return (address(cursor, COL_STEP) - address(cursor, 0)) * is_even

    loose = Factor(_FLOAT32, None, factor.rounded)
    return Reader(locate, is_direct, read, fetch, loose, step_bytes)
