"""Decodes adjacent elements to float32 in registers, as two vectors: the even ones, and the odd ones.

That split takes no shuffle in bfloat16, float8_e5m2 or float4, whose neighbours share a word or a byte.
"""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._ir.dtypes.blocks import BlockFormat
from ..._ir.dtypes.codecs import PAIRED_BFLOAT16, codec
from ..._ir.dtypes.packing import unpacker
from ..._ir.dtypes.table import DType
from ..._language.elements import (
    Lanes,
    Vector,
    float16,
    float32,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
)
from ..._language.lanes import (
    bitcast,
    deinterleave,
    halves,
    inlined,
    joined,
    lane_at,
    look_up,
    select,
    shuffle,
    signed,
    table_at,
)
from ..._language.memory import constant_address, load
from ..._language.target import Target

_FLOAT4_SIZES = 0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0
_AVX2_BYTES = 32
_decode_paired = PAIRED_BFLOAT16.decode


def pair_decoder(dtype: DType, count: int, target: Target) -> Callable[[Lanes], Any]:
    """For `count` elements as an array stores them."""
    decode = codec(dtype, target).decode
    if dtype.name == "bfloat16":
        return inlined(lambda bits: halves(_decode_paired(bits)))
    if dtype.name == "float8_e4m3fn" and target.vector_bytes == count == _AVX2_BYTES:
        return _through_bfloat16(dtype)
    if dtype.name == "float8_e4m3fn" and target.converts_float16:
        return _decode_e4m3
    if dtype.name == "float8_e5m2" and target.converts_float16:
        return _decode_e5m2
    if dtype.itemsize == 1 and not dtype.is_narrow and dtype.kind == "int":
        return inlined(lambda bits: _signed_bytes(int32(bitcast(bits, int16))))
    return inlined(lambda bits: deinterleave(decode(bits)))


def packed_decoder(element: DType, count: int, target: Target) -> Callable[[Lanes], Any]:
    """For the bytes of `count` packed codes."""
    if element.bits < 8 and target.vector_bytes == count == _AVX2_BYTES:
        return _through_bfloat16(element)
    if element.bits == 4:
        decode = _float4_decoder(target)
        return inlined(lambda data: (decode(uint32(data)), decode(uint32(data) >> 4)))
    unpack, decode_pairs = unpacker(element.bits), pair_decoder(element, count, target)
    return inlined(lambda data: decode_pairs(unpack(data)))


@inlined
def _decode_e4m3(bits: Lanes) -> Any:
    """As a float16 it is 256 times smaller. Only NaN's code carries into the exponent's top bit."""
    even, odd = deinterleave(bits)
    moved = int16(signed(joined(even, odd))) << 7 & ~0x4000
    return halves(float32(bitcast(moved | (moved + 0x80) & 0x4000, float16)) * 256)


@inlined
def _decode_e5m2(bits: Lanes) -> Any:
    """It is the high byte of a float16."""
    pairs = bitcast(bits, uint16)
    return float32(bitcast(pairs << 8, float16)), float32(bitcast(pairs & 0xFF00, float16))


def _signed_bytes(pairs: Lanes) -> Any:
    return pairs << 24 >> 24, pairs >> 8


@inlined
def code_values(pairs: Lanes, mask: int, zero: Lanes) -> Any:
    """Return the unsigned codes in each word's two low bytes, less a zero point, as floats.

    Under the exponent that gives its lowest bit the value 1, a code needs no shift and no conversion.
    """
    even, odd = pairs & mask | 0x4B000000, pairs & mask << 8 | 0x47000000
    return bitcast(even, float32) - (zero + 2.0**23), bitcast(odd, float32) - (zero + 2.0**15)


@inlined
def byte_values(pairs: Lanes, zero: Lanes) -> Any:
    """Like `code_values`, for signed bytes."""
    even, odd = pairs & 0xFF ^ 0x4B000080, pairs & 0xFF00 ^ 0x47008000
    return (
        bitcast(even, float32) - (zero + (2.0**23 + 128)),
        bitcast(odd, float32) - (zero + (2.0**15 + 128)),
    )


def table_decoder(numbers: tuple[int, ...], target: Target) -> Callable[[Lanes], Any]:
    """From the low nibbles of each word's two low bytes to the numbers that they stand for."""
    table = tuple(map(float, numbers))
    low, high = table[:8], table[8:]
    if target.vector_bytes == 64:
        return inlined(lambda pairs: (table_at(table, pairs), table_at(table, pairs >> 8)))
    value = inlined(lambda n: select(n & 8 == 0, table_at(low, n), table_at(high, n)))
    return inlined(lambda pairs: (value(pairs), value(pairs >> 8)))


def _float4_decoder(target: Target) -> Callable[[Lanes], Lanes]:
    """From codes in the low four bits, whatever lies above them."""
    if target.vector_bytes == 64:
        values = _FLOAT4_SIZES + tuple(-each for each in _FLOAT4_SIZES)
        return inlined(lambda codes: table_at(values, codes))
    # Eight entries fit. Shifting a code puts its sign in place, and the table cancels its other bits.
    bits = struct.unpack("8I", struct.pack("8f", *_FLOAT4_SIZES))
    table = struct.unpack("8f", struct.pack("8I", *(each ^ n << 28 for n, each in enumerate(bits))))
    return inlined(
        lambda codes: bitcast(bitcast(table_at(table, codes), uint32) ^ codes << 28, float32)
    )


def scaling_decoder(form: BlockFormat, count: int, target: Target) -> Any:
    """For the bytes of `count` codes and the address of their scale, or None if it would gain nothing.

    A float4 times a power of two is a bfloat16, so each scale has its own tables, and needs no product.
    """
    if form.name != "mxfp4" or not target.vector_bytes == count == _AVX2_BYTES:
        return None
    with np.errstate(over="ignore"):
        values = np.outer(values_of(form.scale), values_of(form.element))
    tables = _high_bytes(values).transpose(1, 0, 2).tobytes()
    table, byte = Vector(uint8, 16), Vector(uint8, 1)

    @inlined
    def decode(data: Lanes, scale: int) -> Any:
        at = constant_address(tables) + 32 * lane_at(int64(load(byte, scale)), 0)
        codes = _exchanged_nibbles(data)
        return _from_bytes(look_up(load(table, at), codes), look_up(load(table, at + 16), codes))

    return decode


def _through_bfloat16(element: DType) -> Callable[[Lanes], Any]:
    """Look up the two bytes of each code's bfloat16. AVX2 does that for 32 codes at once."""
    assert element.format
    lows, highs = map(tuple, _high_bytes(values_of(element)).tolist())

    @inlined
    def decode_nibbles(data: Lanes) -> Any:
        codes = _exchanged_nibbles(data)
        return _from_bytes(look_up(lows, codes), look_up(highs, codes))

    if element.bits == 4:
        return decode_nibbles

    # A normal number's low byte is its code, shifted, and its high byte follows from the other bits.
    shift, largest = element.format.mantissa_bits + 1, element.format.sign_bit - 1
    tops = tuple(highs[((n + 1 << shift) - 2) % len(highs)] for n in range(16))
    # Subnormals and the top code, which may be NaN, get a correction. The other codes pick a zero.
    special = [n - 1 & largest for n in range(16)]
    low_fixes = tuple(lows[code] - (code << 8 - shift) & 255 for code in special)
    high_fixes = tuple(highs[code] - tops[code >> shift] & 255 for code in special)
    unpack, exchanged = unpacker(element.bits), _exchanged(element.bits)

    @inlined
    def decode(data: Lanes) -> Any:
        codes = unpack(shuffle(data, exchanged))
        picks = (codes + 1 & largest) + 0x70
        low = (codes << 8 - shift) + look_up(low_fixes, picks)
        return _from_bytes(low, look_up(tops, codes >> shift) + look_up(high_fixes, picks))

    return decode


def values_of(dtype: DType) -> Any:
    return np.arange(1 << dtype.bits, dtype="u1").view(dtype.numpy).astype("<f4")


def _high_bytes(values: Any) -> Any:
    """Return the low bytes of some float32 as bfloat16, stacked on their high bytes."""
    return np.stack([values.view("u1")[..., 2::4], values.view("u1")[..., 3::4]])


def _exchanged(size: int) -> tuple[int, ...]:
    """Return the picks that exchange the middle two of four quarters.

    AVX2 interleaves bytes within each half of a register. After this exchange, that leaves them in order.
    """
    return tuple(size * quarter + n for quarter in (0, 2, 1, 3) for n in range(size))


_NIBBLE_PAIRS = tuple(pick for n in _exchanged(4) for pick in (n, 0x80))
_INTERLEAVED = tuple(n + half for n in _exchanged(8) for half in (0, 32))


@inlined
def _exchanged_nibbles(data: Lanes) -> Lanes:
    pairs = bitcast(look_up(data, _NIBBLE_PAIRS), uint16)
    return bitcast((pairs | pairs << 4) & 0x0F0F, uint8)


@inlined
def _from_bytes(low: Lanes, high: Lanes) -> Any:
    return halves(_decode_paired(shuffle(joined(low, high), _INTERLEAVED)))
