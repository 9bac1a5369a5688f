"""Conversion between any two dtypes, rounded once."""

import functools
from collections.abc import Callable
from typing import Any

from .._language.elements import Lanes, float32, float64, uint32
from .._language.lanes import bitcast, select
from .._language.target import Target
from .codecs import codec
from .table import DType


@functools.cache
def cast(source: DType, to: DType, target: Target) -> Callable[[Lanes], Lanes]:
    """From the stored bits of one dtype to those of another."""
    if source is to:
        return lambda bits: bits
    decode, encode = codec(source, target).decode, codec(to, target).encode
    convert: Any = to.compute
    if to.is_narrow_float and source.bits > 24 and source.compute != float32:
        convert = _to_odd if source.kind == "float" or source.bits == 32 else _long_to_odd
    return lambda bits: encode(convert(decode(bits)))


def _to_odd(value: Lanes) -> Lanes:
    """To float32, truncating and marking a loss in the last bit: a second rounding is then right."""
    exact = float64(value)
    nearest = float32(exact)
    back = float64(nearest)
    truncated = bitcast(nearest, uint32) - uint32(abs(back) > abs(exact))
    return bitcast(truncated | uint32(back != exact), float32)


def _long_to_odd(value: Lanes) -> Lanes:
    """Eleven bits that float64 might lose are first folded into the twelfth."""
    folded = (value | ((value & 0x7FF) + 0x7FF)) & ~0x7FF
    return _to_odd(select(abs(float64(value)) < 2.0**53, value, folded))
