"""Between a dtype's stored bits and the lanes that rules compute on."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from ..._language.elements import Lanes, float16, float32, int16, uint8, uint16, uint32
from ..._language.lanes import (
    bitcast,
    deinterleave,
    halves,
    interleave,
    joined,
    saturating_add,
    saturating_subtract,
    select,
    unsigned,
)
from ..._language.target import Target
from .small_floats import decoder, decoder_through_float16, encoder, fits_float16
from .table import DType


class Codec(NamedTuple):
    decode: Callable[[Lanes], Lanes]
    encode: Callable[[Lanes], Lanes]  # rounds to nearest even


@functools.cache
def codec(dtype: DType, target: Target) -> Codec:
    if dtype.kind == "bool":
        return Codec(_decode_bool, _encode_bool)
    if dtype.name == "bfloat16":
        return Codec(_decode_bfloat16, _encode_bfloat16)
    if dtype.name == "float16" and target.converts_float16:
        return Codec(_decode_float16, _encode_float16)
    if dtype.kind == "complex":
        return _complex_codec(codec(dtype.part, target))
    if dtype.format and dtype.is_narrow:
        is_quick = target.converts_float16 and fits_float16(dtype.format)
        decode = (decoder_through_float16 if is_quick else decoder)(dtype.format)
        return Codec(decode, encoder(dtype.format, dtype.storage))
    if dtype.is_narrow:
        return sub_byte_codec(dtype)
    compute, storage = dtype.compute, dtype.storage
    return Codec(lambda bits: bitcast(bits, compute), lambda value: bitcast(value, storage))


def sub_byte_codec(dtype: DType) -> Codec:
    """The unused high bits are ignored, and written as zeros."""
    compute, used, sign = dtype.compute, (1 << dtype.bits) - 1, -dtype.limits[0]
    return Codec(lambda bits: ((compute(bits) & used) ^ sign) - sign, lambda x: uint8(x) & used)


def _complex_codec(part: Codec) -> Codec:
    decode_part, encode_part = part

    def decode(bits: Lanes) -> Lanes:
        real, imaginary = deinterleave(bits)
        return decode_part(real), decode_part(imaginary)

    return Codec(decode, lambda value: interleave(encode_part(value[0]), encode_part(value[1])))


def _decode_bool(bits: Lanes) -> Lanes:
    return bits != 0


def _encode_bool(value: Lanes) -> Lanes:
    return uint8(value)


def _decode_float16(bits: Lanes) -> Lanes:
    return float32(bitcast(bits, float16))


def _encode_float16(value: Lanes) -> Lanes:
    return bitcast(float16(value), uint16)


def _decode_bfloat16(bits: Lanes) -> Lanes:
    return bitcast(uint32(bits) << 16, float32)


def _encode_bfloat16(value: Lanes) -> Lanes:
    bits = bitcast(value, uint32)
    rounded = bits + 0x7FFF + ((bits >> 16) & 1)
    return deinterleave(bitcast(select(value != value, bits | 0x400000, rounded), uint16))[1]


def _decode_paired(bits: Lanes) -> Lanes:
    pairs = bitcast(bits, uint32)
    return bitcast(joined(pairs << 16, pairs & 0xFFFF0000), float32)


def pick_paired_bfloat16(value: Lanes) -> Lanes:
    """The high halves, back in the order of memory."""
    even, odd = halves(bitcast(value, uint32))
    return bitcast((even >> 16) | (odd & 0xFFFF0000), uint16)


def _encode_paired(value: Lanes) -> Lanes:
    even, odd = halves(bitcast(value, uint32))
    high, low = pick_paired_bfloat16(value), bitcast((even & 0xFFFF) | (odd << 16), uint16)
    carry = saturating_subtract(low, ~high & 1) >> 15
    # Only a NaN can be all ones. Saturating keeps 0x7FFF, and the maximum keeps 0xFFFF.
    return max(unsigned(saturating_add(int16(high), int16(carry))), high)


def _quiet(bits: Lanes) -> Lanes:
    return select(bits & 0x7FFFFFFF > 0x7F800000, bits | 0x400000, bits)


PAIRED_BFLOAT16 = Codec(_decode_paired, _encode_paired)
"""Decodes the even elements and then the odd ones, which takes no shuffle. NaNs must be quiet."""
QUIET_FLOAT32 = _quiet
