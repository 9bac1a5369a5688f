"""Reads a step of a factor's adjacent elements into registers: the even ones, and the odd ones.

A quantized element has no address. Its *position* has its column in the low bits, then its row and then
its matrix. Positions are added to the data's address, so the runtime steps through them like any others.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from ..._ir.dtypes.blocks import BlockFormat
from ..._ir.dtypes.casts import conversion
from ..._ir.dtypes.codecs import codec
from ..._ir.dtypes.table import DTYPES, DType
from ..._ir.products import Factor, Order
from ..._language.elements import (
    Lanes,
    Vector,
    float32,
    int32,
    int64,
    uint8,
    uint16,
)
from ..._language.lanes import (
    inlined,
    lane_at,
    lane_numbers,
    like,
    mapped,
    select,
    swap_bytes,
)
from ..._language.memory import load, prefetch, read_only, store
from ..._language.records import Record
from ..._language.target import Target
from .decoding import packed_decoder, pair_decoder, scaling_decoder
from .tiles import COL_STEP, Side

_FLOAT32 = DTYPES["float32"]
_BYTE, _FLOAT = Vector(uint8, 1), Vector(float32, 1)


class Geometry(Record):
    """Of a quantized array, as matrices. Strides are in bytes, and those of a row's data are 1."""

    col_bits: int
    row_bits: int
    data_row: int
    data_matrix: int
    scale_col: int
    scale_row: int
    scale_matrix: int
    block_rows: int
    block_cols: int
    block_shift: int  # From a column to its block. It is -1 if a step cannot be read at once.


class Reader(NamedTuple):
    prepare: Callable[[Side], None]
    # From a side and a place to a *cursor*, a tuple that starts with the address of the data.
    locate: Callable[[Side, int], Any]
    # Whether `read` may start at a place, given the step between elements.
    is_direct: Callable[[Side, int, int], Any]
    # From a cursor, the number of an element after it, how many are left, and the bytes ahead to
    # prefetch. Beyond those that are left, it reads nothing and gives zeros.
    read: Callable[[Any, int, int, int], Any]
    # From a side and a place to a single element, which `loose` decodes once it is in a buffer.
    fetch: Callable[[Side, int], Lanes]
    loose: Factor


@functools.cache
def reader(factor: Factor, order: Order, target: Target) -> Reader:
    return (_quantized if factor.format else _dense)(factor, order, target)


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


def _nothing(side: Side) -> None:
    return None


def _dense(factor: Factor, order: Order, target: Target) -> Reader:
    dtype, size = factor.dtype, factor.dtype.itemsize
    whole, one = Vector(dtype.storage, order.step), Vector(dtype.storage, 1)
    decode, convert = (
        pair_decoder(dtype, order.step, target),
        _converter(dtype, factor.rounded, order, target),
    )
    cleared, is_two_lines = _clearing(order), order.step * size > 64
    swap = _swapper(size)

    @inlined
    def read(cursor: Any, first: int, count: int, ahead: int) -> Any:
        at = cursor[0] + first * size
        prefetch(at + ahead)
        if is_two_lines:
            prefetch(at + ahead + 64)
        return cleared(mapped(convert, decode(load(whole, at, count))), count)

    return Reader(
        _nothing,
        lambda side, place: (place,),
        lambda side, place, step: step == size and not side.is_swapped,
        read,
        lambda side, place: select(side.is_swapped != 0, swap(load(one, place)), load(one, place)),
        factor,
    )


def _swapper(size: int) -> Any:
    return swap_bytes if size > 1 else lambda value: value


class _Scales(NamedTuple):
    prepare: Callable[[Side], None]
    value_at: Callable[[int, int], Lanes]  # From the table and a scale's address.
    of_step: Callable[[Any, int, int], Lanes]  # For the even and the odd elements alike.


def _byte_scales(form: BlockFormat, order: Order, target: Target) -> _Scales:
    """Their 256 values are worked out once for a tile, and then a scale is a load."""
    assert form.block
    block, shift = form.block, form.block.bit_length() - 1
    decode, has_global = codec(form.scale, target).decode, form.has_global_scale
    sixteen, lanes = Vector(uint8, 16), Vector(float32, order.lanes)
    numbers, has_two = Vector(int32, order.lanes), order.step > block

    def prepare(side: Side) -> None:
        for first in range(0, 0 if side.has_table else 256, 16):
            values = decode(lane_numbers(sixteen) + first)
            if has_global:
                values = like(values, load(_FLOAT, side.global_scale)) * values
            store(side.table + 4 * first, values)
        side.has_table = 1

    @inlined
    def value_at(table: int, address: int) -> Lanes:
        return load(_FLOAT, table + 4 * lane_at(int64(load(_BYTE, address)), 0))

    @inlined
    def of_step(cursor: Any, first: int, count: int) -> Lanes:
        address, table = cursor[1] + (first >> shift), cursor[2]
        scale = like(lanes, value_at(table, address))
        if has_two and count > block:
            second = like(lanes, value_at(table, address + 1))
            return select(lane_numbers(numbers) < block // 2, scale, second)
        return scale

    return _Scales(prepare, value_at, of_step)


def _float_scales(dtype: DType, order: Order, target: Target) -> _Scales:
    decode, one = codec(dtype, target).decode, Vector(dtype.storage, 1)
    lanes = Vector(float32, order.lanes)

    @inlined
    def of_step(cursor: Any, first: int, count: int) -> Lanes:
        _, scales, _, col, shift, stride = cursor
        return like(lanes, decode(load(one, scales + (col + first >> shift) * stride)))

    return _Scales(_nothing, lambda table, address: decode(load(one, address)), of_step)


def _quantized(factor: Factor, order: Order, target: Target) -> Reader:
    form = factor.format
    assert form is not None
    bits, block = form.element.bits, form.block or 0
    prepare, value_at, of_step = (
        _byte_scales(form, order, target) if block else _float_scales(factor.dtype, order, target)
    )
    decode = packed_decoder(form.element, order.step, target)
    decode_scaled = scaling_decoder(form, order.step, target)
    decode_one = codec(form.element, target).decode
    convert, cleared = _converter(_FLOAT32, factor.rounded, order, target), _clearing(order)
    whole = Vector(uint8, order.step * bits // 8)

    @inlined
    def split(side: Side, place: int) -> Any:
        """Return the addresses of the row's data and of its scales, and the column."""
        geometry, position = read_only(Geometry, side.geometry), place - side.data
        col, rest = position & (1 << geometry.col_bits) - 1, position >> geometry.col_bits
        row, matrix = rest & (1 << geometry.row_bits) - 1, rest >> geometry.row_bits
        data = side.data + matrix * geometry.data_matrix + row * geometry.data_row
        row = row if block else row // geometry.block_rows
        return data, side.scales + matrix * geometry.scale_matrix + row * geometry.scale_row, col

    @inlined
    def locate(side: Side, place: int) -> Any:
        (data, scales, col), geometry = split(side, place), read_only(Geometry, side.geometry)
        scales += col // block if block else 0
        shift, stride = geometry.block_shift, geometry.scale_col
        return data + (col * bits >> 3), scales, side.table, col, shift, stride

    def is_direct(side: Side, place: int, step: int) -> Any:
        is_regular = read_only(Geometry, side.geometry).block_shift >= 0
        return step == 1 and is_regular and (place - side.data) & COL_STEP - 1 == 0

    @inlined
    def multiplied(data: Lanes, cursor: Any, first: int, count: int) -> Any:
        (even, odd), scale = decode(data), of_step(cursor, first, count)
        return even * scale, odd * scale

    @inlined
    def looked_up(data: Lanes, cursor: Any, first: int, count: int) -> Any:
        return decode_scaled(data, cursor[1] + (first >> 5))

    values_of = looked_up if decode_scaled else multiplied

    @inlined
    def read(cursor: Any, first: int, count: int, ahead: int) -> Any:
        at = cursor[0] + (first >> 3) * bits
        prefetch(at + ahead)
        values = values_of(load(whole, at, count * bits + 7 >> 3), cursor, first, count)
        return cleared(mapped(convert, values), count)

    def fetch(side: Side, place: int) -> Lanes:
        (data, scales, col), geometry = split(side, place), read_only(Geometry, side.geometry)
        low, high = data + (col * bits >> 3), data + (col * bits + bits - 1 >> 3)
        both = uint16(load(_BYTE, low)) | uint16(load(_BYTE, high)) << 8
        code = uint8(both >> (col * bits & 7)) & (1 << bits) - 1
        scale = value_at(side.table, scales + col // geometry.block_cols * geometry.scale_col)
        return decode_one(code) * scale

    return Reader(prepare, locate, is_direct, read, fetch, Factor(_FLOAT32, None, factor.rounded))
