"""Conversion between any two dtypes, rounded once."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

from ..._language.elements import Lanes, float32, float64, int32, uint64
from ..._language.lanes import bitcast, like, select, with_sign
from .table import DType

_Conversion: TypeAlias = Callable[[Lanes], Lanes]


@functools.cache
def conversion(source: DType, to: DType, saturate: bool) -> _Conversion:
    """From the decoded lanes of one dtype to those that the other's encoding rounds rightly."""
    part = _saturating(source.part, to.part) if saturate else _plain(source.part, to.part)
    return _by_parts(part, source, to)


def _by_parts(part: _Conversion, source: DType, to: DType) -> _Conversion:
    """A real dtype takes a complex number's real part, and a bool asks whether either is nonzero."""
    if source.kind != "complex":
        return (lambda x: (part(x), like(part(x), 0))) if to.kind == "complex" else part
    if to.kind == "complex":
        return lambda z: (part(z[0]), part(z[1]))
    return (lambda z: part(z[0]) | part(z[1])) if to.kind == "bool" else lambda z: part(z[0])


@functools.cache
def _plain(source: DType, to: DType) -> Any:
    """Between the compute types of two real dtypes."""
    compute = to.compute
    if to.format and to.is_narrow and source.bits > 24 and source.compute != float32:
        if source.kind == "float":
            return _to_odd if to.format.is_signed else _nonzero_to_odd
        return _to_odd if source.bits == 32 else _long_to_odd
    if source.kind == "float" and to.kind in ("int", "uint") and to.bits < 32:
        return lambda value: compute(int32(value))
    return compute


@functools.cache
def _saturating(source: DType, to: DType) -> Any:
    convert = _plain(source, to)
    if to.kind == "bool":
        return convert
    if to.format:
        least, greatest = to.format.limits
        return lambda value: min(greatest, max(least, convert(value)))  # which keeps NaN
    low, high = to.limits
    if source.format is None:
        low, high = max(low, source.limits[0]), min(high, source.limits[1])
        return lambda value: convert(min(max(value, low), high))
    floor, ceiling = float(low), float(high + 1)  # exact, as zero or powers of two

    def clamp(value: Lanes) -> Lanes:
        inside = select(value <= floor, low, select(value != value, 0, convert(value)))
        return select(value >= ceiling, high, inside)

    return clamp


def _folded(bits: Lanes, low: int) -> Lanes:
    """Rounded to odd: the `low` bits are cleared, and the next is set if any was."""
    return (bits | ((bits & low) + low)) & ~low


def _to_odd(value: Lanes) -> Lanes:
    """To float32, with 12 bits of mantissa: enough that a second rounding is right.

    So few are exact in float32 down to far below the least narrow float.
    """
    return float32(bitcast(_folded(bitcast(float64(value), uint64), 2**40 - 1), float64))


def _nonzero_to_odd(value: Lanes) -> Lanes:
    """For a format without a sign, in which what is tiny does not end like zero."""
    return _to_odd(select(value == 0, value, with_sign(max(2.0**-140, abs(value)), value)))


def _long_to_odd(value: Lanes) -> Lanes:
    """The eleven bits that float64 might lose are folded first."""
    return _to_odd(select(abs(float64(value)) < 2.0**53, value, _folded(value, 0x7FF)))
