"""Between codes that have a byte each, and the same codes packed from the low bits up."""

import functools
from collections.abc import Callable

from ..._language.elements import Lanes, uint8, uint16, uint32
from ..._language.lanes import Pattern, bitcast, regrouped

_THREE_OF_FOUR, _FOUR_OF_THREE = Pattern(4, (0, 1, 2)), Pattern(3, (0, 1, 2, 2))


def _joined(pairs: Lanes, half: int, bits: int) -> Lanes:
    """The low bits of each lane's two halves, side by side."""
    low = (1 << bits) - 1
    return (pairs & low) | ((pairs >> (half - bits)) & (low << bits))


def _parted(pairs: Lanes, half: int, bits: int) -> Lanes:
    low = (1 << bits) - 1
    return (pairs & low) | ((pairs << (half - bits)) & (low << half))


def _pack_twelve(pairs: Lanes) -> Lanes:
    fours = _joined(bitcast(uint16(pairs), uint32), 16, 12)
    return regrouped(bitcast(fours, uint8), _THREE_OF_FOUR)


def _unpack_six(data: Lanes) -> Lanes:
    pairs = _parted(bitcast(regrouped(data, _FOUR_OF_THREE), uint32), 16, 12)
    return bitcast(_parted(bitcast(pairs, uint16), 8, 6), uint8)


@functools.cache
def pair_packer(bits: int) -> Callable[[Lanes], Lanes]:
    """From lanes that each have two codes side by side in their low bits."""
    if bits > 4:
        return {6: _pack_twelve, 8: lambda pairs: bitcast(uint16(pairs), uint8)}[bits]
    rest = packer(2 * bits) if bits < 4 else uint8
    return lambda pairs: rest(uint8(pairs))


@functools.cache
def packer(bits: int) -> Callable[[Lanes], Lanes]:
    rest = pair_packer(bits)
    return lambda codes: rest(_joined(bitcast(codes, uint16), 8, bits))


@functools.cache
def unpacker(bits: int) -> Callable[[Lanes], Lanes]:
    if bits > 4:
        return _unpack_six if bits == 6 else lambda data: data
    first = unpacker(2 * bits)
    return lambda data: bitcast(_parted(uint16(first(data)), 8, bits), uint8)
