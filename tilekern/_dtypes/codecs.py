"""Between a dtype's stored bits and the lanes that rules compute on."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from .._language.elements import Lanes, float16, float32, uint8, uint16, uint32
from .._language.lanes import bitcast, deinterleave, interleave, select
from .._language.target import Target
from .small_floats import decoder, decoder_through_float16, encoder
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
        quick = decoder_through_float16(dtype.format) if target.converts_float16 else None
        return Codec(quick or decoder(dtype.format), encoder(dtype.format, dtype.storage))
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
