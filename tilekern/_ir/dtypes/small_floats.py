"""Codecs for floats narrower than float32, derived from their formats' parameters."""

from collections.abc import Callable

from ..._language.elements import Element, Lanes, float16, float32, int16, uint16, uint32
from ..._language.lanes import bitcast, like, select, signed
from .table import DTYPES, FloatFormat

_INFINITY, _NAN, _SIGN = 0x7F800000, 0x7FC00000, 0x80000000


def decoder(form: FloatFormat) -> Callable[[Lanes], Lanes]:
    if not form.mantissa_bits:
        return _decode_power_of_two
    sign_bit, largest, first_normal = form.sign_bit, form.largest_code, 1 << form.mantissa_bits
    dropped, rebias = 23 - form.mantissa_bits, (127 - form.bias) << 23
    # This power of two's last place is the format's least subnormal. Subtracting it converts a
    # subnormal without making a slow one of float32.
    exponent = 24 - form.bias - form.mantissa_bits
    aligner, aligner_bits = 2.0**exponent, (127 + exponent) << 23
    beyond = _INFINITY if form.nan == "ieee" else _NAN
    nan_is_minus_zero = form.nan == "minus_zero"

    def decode(bits: Lanes) -> Lanes:
        wide = uint32(bits)
        size = wide & (sign_bit - 1)
        normal = select(size > largest, (size << dropped) | beyond, (size << dropped) + rebias)
        subnormal = bitcast(bitcast(size | aligner_bits, float32) - aligner, uint32)
        result = select(size < first_normal, subnormal, normal)
        if nan_is_minus_zero:
            result = select(wide == sign_bit, _NAN, result)
        return bitcast(select(wide >= sign_bit, result | _SIGN, result), float32)

    return decode


def fits_float16(form: FloatFormat) -> bool:
    """Whether, but for a power of two, it is float16 with fewer bits."""
    return form.exponent_bits < 5 or form._replace(mantissa_bits=10) == DTYPES["float16"].format


def decoder_through_float16(form: FloatFormat) -> Callable[[Lanes], Lanes]:
    """For a CPU that converts float16. The scale makes the format's subnormals those of float16."""
    sign_bit, largest, shift = form.sign_bit, form.largest_code, 10 - form.mantissa_bits
    scale, is_prefix = 2.0 ** (15 - form.bias), form.exponent_bits == 5
    beyond = 0x7C00 if form.nan == "ieee" else 0x7E00
    nan_is_minus_zero, fills_byte = form.nan == "minus_zero", sign_bit == 0x80

    def decode(bits: Lanes) -> Lanes:
        if is_prefix:
            return float32(bitcast(uint16(bits) << shift, float16))
        wide = int16(signed(bits))
        size = (wide & (sign_bit - 1)) << shift
        is_beyond = bits == sign_bit if nan_is_minus_zero else size > largest << shift
        sign = wide & -0x8000 if fills_byte else select(bits >= sign_bit, like(wide, -0x8000), 0)
        return (
            float32(bitcast(size | sign | select(is_beyond, like(wide, beyond), 0), float16))
            * scale
        )

    return decode


def size_encoder(form: FloatFormat, top: int, bits: int) -> Callable[[Lanes], Lanes]:
    """From a float32 without a sign to its code, but at most `top`, in so many low bits of a uint32.

    Adding a power of two that is as much larger as bits are dropped rounds them off. The sum's low bits
    then count steps of the format, and the exponent says how many came before.
    """
    dropped, least_normal = 23 - form.mantissa_bits, (128 - form.bias) << 23
    to_rounder = (dropped << 23) + -(least_normal >> dropped) % (1 << bits)
    cap = (top << dropped) + ((127 - form.bias) << 23)

    def encode(value: Lanes) -> Lanes:
        size = min(bitcast(value, uint32), cap)
        exponent = max(size & _INFINITY, least_normal)
        rounded = bitcast(size, float32) + bitcast(exponent + to_rounder, float32)
        return bitcast(rounded, uint32) + (exponent >> dropped)

    return encode


def encoder(form: FloatFormat, storage: Element) -> Callable[[Lanes], Lanes]:
    if not form.mantissa_bits:
        return lambda value: storage(_encode_power_of_two(value))
    # One past the largest code is infinity, or else NaN. A format with neither stays at the largest.
    sign_bit, overflow = form.sign_bit, form.largest_code + (form.nan != "none")
    quiet = overflow | 1 << (form.mantissa_bits - 1)
    nan = {"ieee": quiet, "none": sign_bit}.get(form.nan, overflow)
    is_signed, nan_is_minus_zero = form.is_signed, form.nan == "minus_zero"
    encode_size = size_encoder(form, overflow, storage.bits)

    def encode(value: Lanes) -> Lanes:
        code = storage(encode_size(abs(value)))
        if nan != overflow:
            code = select(value != value, nan, code)
        if not is_signed:
            return select(value < 0, nan, code)
        is_negative = bitcast(value, uint32) >= _SIGN
        if nan_is_minus_zero:
            return select(is_negative & (code != 0), code | sign_bit, code)
        return select(is_negative, code ^ sign_bit, code)

    return encode


def _decode_power_of_two(bits: Lanes) -> Lanes:
    """The format that is only float32's exponent. Its least value is a float32 subnormal."""
    wide = uint32(bits)
    return bitcast(select(wide == 0xFF, _NAN, max(wide << 23, 1 << 22)), float32)


def _encode_power_of_two(value: Lanes) -> Lanes:
    """Ties go up. Zero and what is negative have no code but NaN."""
    bits = bitcast(value, uint32)
    code = select(bits < 3 << 21, 0, min((bits + (1 << 22)) >> 23, 0xFF))
    return select(value > 0, code, 0xFF)
