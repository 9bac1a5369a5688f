"""Between a dtype's stored bits and the lanes that rules compute on."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from .._language.elements import Lanes, float16, float32, uint8, uint16, uint32
from .._language.lanes import bitcast, select
from .._language.target import Target
from .table import DType, FloatFormat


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
    if dtype.format and dtype.is_narrow_float:
        return _derived_codec(dtype, dtype.format)
    compute, storage = dtype.compute, dtype.storage
    return Codec(lambda bits: bitcast(bits, compute), lambda value: bitcast(value, storage))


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
    return uint16(select(value != value, 0x7FC00000, rounded) >> 16)


def _derived_codec(dtype: DType, form: FloatFormat) -> Codec:
    """Integer arithmetic for any format within float32's range. It makes no float32 subnormal."""
    storage, sign_bit, infinity = dtype.storage, form.sign_bit, form.infinity
    dropped, sign_shift = 23 - form.mantissa_bits, 32 - dtype.bits
    rebias = (127 - form.bias) << 23
    first_normal = 1 << form.mantissa_bits
    least_normal = 2.0 ** (1 - form.bias)
    least = least_normal / first_normal
    aligner = least * 2.0**23  # the float32 whose last place is worth `least`
    aligner_bits = (127 + 24 - form.bias - form.mantissa_bits) << 23
    nan = infinity | first_normal >> 1

    def decode(bits: Lanes) -> Lanes:
        wide = uint32(bits)
        size = wide & (sign_bit - 1)
        moved = size << dropped
        normal = select(size >= infinity, moved | 0x7F800000, moved + rebias)
        subnormal = bitcast(bitcast(size | aligner_bits, float32) - aligner, uint32)
        sign = (wide & sign_bit) << sign_shift
        return bitcast(select(size < first_normal, subnormal, normal) | sign, float32)

    def encode(value: Lanes) -> Lanes:
        size = abs(value)
        bits = bitcast(size, uint32)
        half = (1 << (dropped - 1)) - 1 + ((bits >> dropped) & 1)
        normal = min((bits - rebias + half) >> dropped, infinity)
        subnormal = bitcast(size + aligner, uint32) - aligner_bits
        code = select(value != value, nan, select(size < least_normal, subnormal, normal))
        return storage(code | ((bitcast(value, uint32) >> sign_shift) & sign_bit))

    return Codec(decode, encode)
