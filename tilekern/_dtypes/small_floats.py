"""Codecs for floats narrower than float32, derived from their formats' parameters."""

from collections.abc import Callable

from .._language.elements import Element, Lanes, float32, uint32
from .._language.lanes import bitcast, select
from .table import FloatFormat

_INFINITY, _NAN, _SIGN = 0x7F800000, 0x7FC00000, 0x80000000


def _aligner(form: FloatFormat) -> tuple[float, int]:
    """The power of two whose last place in float32 is the format's least subnormal, and its bits.

    Adding or subtracting it converts a subnormal without making a slow float32 subnormal.
    """
    exponent = 24 - form.bias - form.mantissa_bits
    return 2.0**exponent, (127 + exponent) << 23


def decoder(form: FloatFormat) -> Callable[[Lanes], Lanes]:
    if not form.mantissa_bits:
        return _decode_power_of_two
    sign_bit, largest, first_normal = form.sign_bit, form.largest_code, 1 << form.mantissa_bits
    dropped, rebias = 23 - form.mantissa_bits, (127 - form.bias) << 23
    aligner, aligner_bits = _aligner(form)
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


def encoder(form: FloatFormat, storage: Element) -> Callable[[Lanes], Lanes]:
    if not form.mantissa_bits:
        return lambda value: storage(_encode_power_of_two(value))
    sign_bit, least_normal = form.sign_bit, 2.0 ** (1 - form.bias)
    dropped, rebias = 23 - form.mantissa_bits, (127 - form.bias) << 23
    aligner, aligner_bits = _aligner(form)
    # One past the largest code is infinity, or else NaN. A format with neither stays at the largest.
    overflow = form.largest_code + (form.nan != "none")
    nan = {"ieee": overflow | 1 << (form.mantissa_bits - 1), "none": sign_bit}.get(
        form.nan, overflow
    )
    is_signed, nan_is_minus_zero = form.is_signed, form.nan == "minus_zero"

    def encode(value: Lanes) -> Lanes:
        size = abs(value)
        bits = bitcast(size, uint32)
        half = (1 << (dropped - 1)) - 1 + ((bits >> dropped) & 1)
        normal = min((bits - rebias + half) >> dropped, overflow)
        subnormal = bitcast(size + aligner, uint32) - aligner_bits
        code = select(value != value, nan, select(size < least_normal, subnormal, normal))
        if not is_signed:
            return storage(select(value < 0, nan, code))
        is_negative = bitcast(value, uint32) >= _SIGN
        if nan_is_minus_zero:
            return storage(select(is_negative & (code != 0), code | sign_bit, code))
        return storage(select(is_negative, code ^ sign_bit, code))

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
