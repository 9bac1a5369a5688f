"""Decodes a step of each of GGUF's formats, whose blocks hold their own scales.

Each function takes the address of a block, and the number of a step in it. Codes travel as *pairs*:
sixteen words, each with an even element's code in its first byte and an odd one's in its second.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._ir.dtypes.codecs import codec
from ..._ir.dtypes.table import DTYPES
from ..._language.elements import Lanes, Vector, float32, int64, uint8, uint16, uint32
from ..._language.lanes import (
    bitcast,
    fma,
    inlined,
    joined,
    lane_at,
    lane_numbers,
    like,
    permuted,
    select,
    shuffle,
    signed,
)
from ..._language.memory import constant_address, load
from ..._language.target import Target
from .decoding import byte_values, code_values, table_decoder

_BYTE, _TWO_BYTES, _FLOAT = Vector(uint8, 1), Vector(uint8, 2), Vector(float32, 1)
_HALF, _WORD, _EIGHT_PAIRS = Vector(uint16, 1), Vector(uint32, 1), Vector(uint16, 8)
_STORED_PAIRS, _PAIRS, _LANES = Vector(uint16, 16), Vector(uint32, 16), Vector(float32, 16)
_BY_HALVES, _FIRST = (0,) * 8 + (1,) * 8, (0,) * 16
_NONLINEAR = -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113
_DOUBLED_FLOAT4 = 0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12
_HALVED_POWERS = (2.0 ** np.arange(-128, 128)).astype("<f4").tobytes()


@inlined
def _byte(address: int) -> Any:
    return lane_at(int64(load(_BYTE, address)), 0)


@inlined
def _pairs(address: int) -> Lanes:
    return uint32(load(_STORED_PAIRS, address))


@inlined
def _nibbles(address: int) -> Lanes:
    """Sixteen bytes have the first half of a step in their low nibbles, and the second in their high ones."""
    pairs = load(_EIGHT_PAIRS, address)
    return uint32(joined(pairs, pairs)) >> (lane_numbers(_PAIRS) >> 3 << 2)


@inlined
def _nibble_values(address: int, zero: int) -> Any:
    """Like `code_values` of `_nibbles`, but each half has a mask and an exponent in place of a shift."""
    pairs, shift = load(_EIGHT_PAIRS, address), lane_numbers(_PAIRS) >> 3 << 2
    words, unit = uint32(joined(pairs, pairs)), 150 - shift << 23
    even, odd = words & 15 << shift | unit, words & 0xF00 << shift | unit - (8 << 23)
    return (
        bitcast(even, float32) - (bitcast(unit, float32) + zero),
        bitcast(odd, float32) - (bitcast(unit - (8 << 23), float32) + zero),
    )


@inlined
def _five_bits(tops: int, nibbles: int) -> Lanes:
    """A word has each element's top bit."""
    two = like(_PAIRS, load(_WORD, tops)) >> 2 * lane_numbers(_PAIRS)
    return _nibbles(nibbles) & 0x0F0F | two << 4 & 0x10 | two << 11 & 0x1000


@inlined
def _by_halves(two: Lanes) -> Lanes:
    return shuffle(two, _BY_HALVES)


@inlined
def _scaled(values: Any, scale: Lanes) -> Any:
    return values[0] * scale, values[1] * scale


@inlined
def _shifted(values: Any, scale: Lanes, offset: Lanes) -> Any:
    """A code times its scale is exact, so fusing the sum changes no bit."""
    return fma(values[0], scale, offset), fma(values[1], scale, offset)


def _through_table(decode: Callable[[Lanes, Lanes, Any], Any], target: Target) -> Any:
    """Return `decode`, or a version that decodes the sixteen codes once and looks the elements up.

    Both take pairs of nibbles, a scale and an offset.
    """

    def looked_up(pairs: Lanes, scale: Lanes, offset: Any) -> Any:
        table = decode(lane_numbers(_PAIRS), scale, offset)[0]
        return permuted(table, pairs), permuted(table, pairs >> 8)

    return inlined(looked_up) if target.has_permutes else decode


@inlined
def _centred(pairs: Lanes, scale: Lanes, offset: int) -> Any:
    return _scaled(code_values(pairs, 15, 8), scale)


@inlined
def _affine(pairs: Lanes, scale: Lanes, offset: Lanes) -> Any:
    return _shifted(code_values(pairs, 15, 0), scale, offset)


def _listed(numbers: tuple[int, ...], target: Target) -> Any:
    values = table_decoder(numbers, target)
    return inlined(lambda pairs, scale, offset: _scaled(values(pairs), scale))


def gguf_decoder(name: str, target: Target) -> Callable[[int, int], Any]:
    widen = codec(DTYPES["float16"], target).decode
    listed = (_listed(each, target) for each in (_NONLINEAR, _DOUBLED_FLOAT4))
    centred, affine, nonlinear, float4 = (
        _through_table(each, target) for each in (_centred, _affine, *listed)
    )

    @inlined
    def half_near_end(address: int) -> Lanes:
        return like(_LANES, widen(load(_HALF, address)))

    @inlined
    def half(address: int) -> Lanes:
        """Broadcast a float16. Loading 16 bytes saves a shuffle, so those must lie within the block."""
        return shuffle(widen(load(_EIGHT_PAIRS, address)), _FIRST)

    if target.has_permutes:

        def q4_0(block: int, step: int) -> Any:
            return centred(_nibbles(block + 2), half(block), 0)

        def q4_1(block: int, step: int) -> Any:
            return affine(_nibbles(block + 4), half(block), half(block + 2))

    else:  # Without a table, masks are quicker than a shift for each lane.

        def q4_0(block: int, step: int) -> Any:
            return _scaled(_nibble_values(block + 2, 8), half(block))

        def q4_1(block: int, step: int) -> Any:
            return _shifted(_nibble_values(block + 4, 0), half(block), half(block + 2))

    def q5_0(block: int, step: int) -> Any:
        return _scaled(code_values(_five_bits(block + 2, block + 6), 31, 16), half(block))

    def q5_1(block: int, step: int) -> Any:
        codes = code_values(_five_bits(block + 4, block + 8), 31, 0)
        return _shifted(codes, half(block), half(block + 2))

    def q8_0(block: int, step: int) -> Any:
        return _scaled(byte_values(_pairs(block + 2), 0), half(block))

    def iq4_nl(block: int, step: int) -> Any:
        return nonlinear(_nibbles(block + 2), half(block), 0)

    def mxfp4_gguf(block: int, step: int) -> Any:
        scale = load(_FLOAT, constant_address(_HALVED_POWERS) + 4 * _byte(block))
        return float4(_nibbles(block + 1), like(_LANES, scale), 0)

    @inlined
    def two_bits(codes: int, step: int) -> Lanes:
        return _pairs(codes + 32 * (step >> 2)) >> 2 * (step & 3)

    def q2_k(block: int, step: int) -> Any:
        both = uint32(load(_TWO_BYTES, block + 2 * step))
        scale = half_near_end(block + 80) * _by_halves(float32(signed(both & 15)))
        offset = half_near_end(block + 82) * _by_halves(float32(signed(both >> 4)))
        return _shifted(code_values(two_bits(block + 16, step), 3, 0), scale, -offset)

    def q3_k(block: int, step: int) -> Any:
        low = uint32(load(_TWO_BYTES, block + 96 + 2 * (step & 3))) >> 4 * (step >> 2) & 15
        high = uint32(load(_TWO_BYTES, block + 104 + 2 * (step & 1))) >> 2 * (step >> 1) & 3
        scale = half_near_end(block + 108) * _by_halves(float32(signed(low | high << 4) - 32))
        codes = two_bits(block + 32, step) & 0x0303 | (_pairs(block) >> step & 0x0101) << 2
        return _scaled(code_values(codes, 7, 4), scale)

    @inlined
    def six_bits(sizes: int, step: int, shift: int, unit: Lanes) -> Lanes:
        """The first four steps have a byte each. The others have its top bits, and a later nibble."""
        own, later = _byte(sizes + shift + (step & 3)), _byte(sizes + 8 + (step & 3))
        size = select(step < 4, own & 63, later >> shift & 15 | own >> 6 << 4)
        return unit * like(_LANES, size)

    @inlined
    def scale_and_offset(block: int, step: int) -> Any:
        scale = six_bits(block + 4, step, 0, half(block))
        return scale, -six_bits(block + 4, step, 4, half(block + 2))

    @inlined
    def four_bits(codes: int, step: int) -> Lanes:
        return _pairs(codes + 32 * (step >> 1)) >> 4 * (step & 1)

    def q4_k(block: int, step: int) -> Any:
        scale, offset = scale_and_offset(block, step)
        return affine(four_bits(block + 16, step), scale, offset)

    def q5_k(block: int, step: int) -> Any:
        codes = four_bits(block + 48, step) & 0x0F0F | (_pairs(block + 16) >> step & 0x0101) << 4
        scale, offset = scale_and_offset(block, step)
        return _shifted(code_values(codes, 31, 0), scale, offset)

    def q6_k(block: int, step: int) -> Any:
        low = _pairs(block + 64 * (step >> 2) + 32 * (step & 1)) >> 2 * (step & 2)
        codes = low & 0x0F0F | (two_bits(block + 128, step) & 0x0303) << 4
        sizes = float32(signed(load(_TWO_BYTES, block + 192 + 2 * step)))
        return _scaled(code_values(codes, 63, 32), half_near_end(block + 208) * _by_halves(sizes))

    def iq4_xs(block: int, step: int) -> Any:
        low = _byte(block + 4 + (step >> 1)) >> 4 * (step & 1) & 15
        high = _byte(block + 2 + (step >> 2)) >> 2 * (step & 3) & 3
        scale = half(block) * like(_LANES, (low | high << 4) - 32)
        return nonlinear(_nibbles(block + 8 + 16 * step), scale, 0)

    decoders = (
        q4_0,
        q4_1,
        q5_0,
        q5_1,
        q8_0,
        iq4_nl,
        mxfp4_gguf,
        q2_k,
        q3_k,
        q4_k,
        q5_k,
        q6_k,
        iq4_xs,
    )
    return inlined(next(each for each in decoders if each.__name__ == name))
