"""The one decoder of each quantized format, which serves `dequantize` and every product.

A quantized element has no address. Its *position* has its column in the low bits, then its row and then
its matrix. Positions are added to the data's address, so the runtime steps through them like any others.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from ..._ir.dtypes.blocks import BlockFormat
from ..._ir.dtypes.codecs import codec
from ..._ir.dtypes.table import DType
from ..._language.elements import Lanes, Vector, float32, int8, int32, int64, uint8, uint16, uint32
from ..._language.lanes import bitcast, inlined, lane_at, lane_numbers, like, permuted, select
from ..._language.memory import address_of, constant_address, load, on_stack, read_only, store_all
from ..._language.records import Record
from ..._language.target import Target
from .decoding import byte_values, code_values, packed_decoder, scaling_decoder, values_of
from .gguf import gguf_decoder
from .tiles import COL_STEP, Side

_BYTE, _SIGNED_BYTE, _FLOAT = Vector(uint8, 1), Vector(int8, 1), Vector(float32, 1)
_LANES, _NUMBERS = Vector(float32, COL_STEP // 2), Vector(int32, COL_STEP // 2)
_STEP_WORDS = COL_STEP // 2


class Geometry(Record):
    """Of a quantized array, as matrices. Strides are in bytes, and those of a row's data are 1."""

    col_bits: int
    row_bits: int
    data_row: int
    data_matrix: int
    scale_col: int
    scale_row: int
    scale_matrix: int
    zero_col: int  # These three are for an integer format's zero points.
    zero_row: int
    zero_matrix: int
    block_rows: int
    block_cols: int
    block_shift: int  # From a column to its block. It is -1 if a step cannot be read at once.


class Decoder(NamedTuple):
    """A *step* is 32 adjacent elements, which start at a multiple of 32."""

    # From a side and the place of a step to a *cursor*, a tuple that starts with the address of its data.
    locate: Callable[[Side, int], Any]
    # From a cursor and the number of an element after it to the address of that one's step.
    address: Callable[[Any, int], int]
    # From those and how many elements are left to the step's even and odd elements, as float32.
    # Past the last, they may be anything.
    read: Callable[[Any, int, int], Any]
    fetch: Callable[[Side, int], Lanes]  # From a side and any place to that element.


@functools.cache
def decoder(form: BlockFormat, scale: DType, target: Target) -> Decoder:
    return _with_scales_inside(form, target) if form.is_gguf else _with_scales(form, scale, target)


@inlined
def _split(side: Side, place: int) -> Any:
    """Return a position's matrix, row and column, and the address of that row's data."""
    geometry, position = read_only(Geometry, side.geometry), place - side.data
    col, rest = position & (1 << geometry.col_bits) - 1, position >> geometry.col_bits
    row, matrix = rest & (1 << geometry.row_bits) - 1, rest >> geometry.row_bits
    return matrix, row, col, side.data + matrix * geometry.data_matrix + row * geometry.data_row


@inlined
def _picked(step: Any, number: int) -> Lanes:
    room = address_of(on_stack(int, _STEP_WORDS))
    store_all(room, step)
    return load(_FLOAT, room + 4 * (number >> 1) + 2 * COL_STEP * (number & 1))


def _with_scales_inside(form: BlockFormat, target: Target) -> Decoder:
    assert form.block
    decode, size, shift = (
        gguf_decoder(form.name, target),
        form.bytes.parts,
        form.block.bit_length() - 1,
    )
    steps = form.block - COL_STEP  # The bits of a column that number its step in its block.

    @inlined
    def locate(side: Side, place: int) -> Any:
        _, _, col, data = _split(side, place)
        return data + (col >> shift) * size, col & steps

    @inlined
    def address(cursor: Any, first: int) -> Any:
        return cursor[0] + (cursor[1] + first >> shift) * size

    @inlined
    def read(cursor: Any, first: int, count: int) -> Any:
        return decode(address(cursor, first), (cursor[1] + first & steps) >> 5)

    def fetch(side: Side, place: int) -> Lanes:
        number = (place - side.data) & COL_STEP - 1
        return _picked(read(locate(side, place - number), 0, COL_STEP), number)

    return Decoder(locate, address, read, fetch)


def _scale_reader(form: BlockFormat, dtype: DType, target: Target) -> Callable[[int, int], Lanes]:
    """From the addresses of a scale and of the global scale to their product."""
    widen, one = codec(dtype, target).decode, Vector(dtype.storage, 1)
    if dtype.itemsize > 1:
        return inlined(lambda scale, overall: widen(load(one, scale)))
    table, has_global = values_of(dtype).tobytes(), form.has_global_scale

    @inlined
    def looked_up(scale: int, overall: int) -> Lanes:
        value = load(_FLOAT, constant_address(table) + 4 * lane_at(int64(load(_BYTE, scale)), 0))
        return load(_FLOAT, overall) * value if has_global else value

    return looked_up


def _code_reader(form: BlockFormat, target: Target) -> Callable[[Lanes, int], Any]:
    """From a step's bytes and the address of its zero point to its codes' values."""
    if not form.is_integer:
        decode = packed_decoder(form.element, COL_STEP, target)
        return inlined(lambda data, zero: decode(data))

    @inlined
    def of_bytes(data: Lanes, zero: int) -> Any:
        return byte_values(uint32(bitcast(data, uint16)), like(_LANES, load(_SIGNED_BYTE, zero)))

    @inlined
    def of_nibbles(data: Lanes, zero: int) -> Any:
        words = uint32(data)
        return code_values(words | words << 4, 15, like(_LANES, load(_SIGNED_BYTE, zero)) + 8)

    return of_bytes if form.element.bits == 8 else of_nibbles


def _with_scales(form: BlockFormat, dtype: DType, target: Target) -> Decoder:
    bits, block, is_integer = form.element.bits, form.block or 0, form.is_integer
    codes_of, scale_at = _code_reader(form, target), _scale_reader(form, dtype, target)
    decode_scaled = scaling_decoder(form, COL_STEP, target)
    whole, own_shift = Vector(uint8, COL_STEP * bits // 8), block.bit_length() - 1
    has_two = 0 < block < COL_STEP

    def one_by_one(data: Lanes, zero: int, scale: Lanes) -> Any:
        even, odd = codes_of(data, zero)
        return even * scale, odd * scale

    def through_table(data: Lanes, zero: int, scale: Lanes) -> Any:
        table = codes_of(uint8(lane_numbers(_NUMBERS)), zero)[0] * scale
        return permuted(table, uint32(data)), permuted(table, uint32(data) >> 4)

    has_table = bits == 4 and not has_two and target.has_permutes
    scaled = inlined(through_table if has_table else one_by_one)

    @inlined
    def locate(side: Side, place: int) -> Any:
        (matrix, row, col, data), own = _split(side, place), read_only(Geometry, side.geometry)
        row = row if block else row // own.block_rows
        scales = side.scales + matrix * own.scale_matrix + row * own.scale_row
        extra = side.extra + (matrix * own.zero_matrix + row * own.zero_row) * is_integer
        return (
            data + (col * bits >> 3),
            scales,
            extra,
            col,
            own.block_shift,
            own.scale_col,
            own.zero_col,
        )

    @inlined
    def address(cursor: Any, first: int) -> Any:
        return cursor[0] + (first >> 3) * bits

    @inlined
    def loaded(cursor: Any, first: int, count: int) -> Lanes:
        return load(whole, address(cursor, first), count * bits + 7 >> 3)

    @inlined
    def multiplied(cursor: Any, first: int, count: int) -> Any:
        _, scales, extra, col, shift, scale_col, zero_col = cursor
        number = (col >> own_shift) + (first >> own_shift) if block else col + first >> shift
        at = scales + (number if block else number * scale_col)
        scale = like(_LANES, scale_at(at, extra))
        if has_two and count > block:
            second = like(_LANES, scale_at(at + 1, extra))
            scale = select(lane_numbers(_NUMBERS) < block // 2, scale, second)
        return scaled(loaded(cursor, first, count), extra + number * zero_col, scale)

    @inlined
    def looked_up(cursor: Any, first: int, count: int) -> Any:
        return decode_scaled(
            loaded(cursor, first, count), cursor[1] + (cursor[3] >> 5) + (first >> 5)
        )

    def fetch(side: Side, place: int) -> Lanes:
        number = (place - side.data) & COL_STEP - 1
        cursor = locate(side, place - number)
        _, scales, extra, col, _, scale_col, zero_col = cursor
        own = (col + number) // read_only(Geometry, side.geometry).block_cols
        codes = codes_of(loaded(cursor, 0, number + 1), extra + own * zero_col)
        return _picked(codes, number) * scale_at(scales + own * scale_col, extra)

    return Decoder(locate, address, looked_up if decode_scaled else multiplied, fetch)
