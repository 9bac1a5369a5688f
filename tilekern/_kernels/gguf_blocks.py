"""Rules that quantize whole blocks to GGUF's simpler formats, with the gguf package's bytes."""

import functools
from collections.abc import Callable
from typing import Any

from .._ir.dtypes.blocks import BlockFormat
from .._ir.dtypes.codecs import codec
from .._ir.dtypes.table import DTYPES, run_of
from .._ir.rules import Loop, OnBits, Rules
from .._language.elements import Lanes, float32, int32, uint8, uint64
from .._language.lanes import (
    Pattern,
    bitcast,
    deinterleave,
    floor,
    interleave,
    regrouped,
    select,
    with_sign,
)
from .._language.target import Target

_BLOCK, _COST = 32, 6
_SPREAD, _HEAD = Pattern(1, (0,) * _BLOCK), Pattern(8, (*range(8),) * 4)
_LOW, _HIGH = (Pattern(_BLOCK, (*range(first, first + 16),) * 2) for first in (0, 16))


def _folding(combine: Callable[[Lanes, Lanes, int], Lanes], width: int = 1) -> Any:
    """From each block's lanes to one. `combine` takes two neighbours, and how many lanes each stands for."""
    if width == _BLOCK:
        return lambda lanes: lanes
    rest = _folding(combine, 2 * width)
    return lambda lanes: rest(combine(deinterleave(lanes)[0], deinterleave(lanes)[1], width))


_first_largest = _folding(lambda a, b, width: select(abs(b) > abs(a), b, a))
_least, _greatest = _folding(lambda a, b, width: min(a, b)), _folding(lambda a, b, width: max(a, b))
_as_bits = _folding(lambda a, b, width: a | b << width)


def _reciprocals(scale: Lanes) -> Lanes:
    return regrouped(select(scale == 0, 0, 1 / scale), _SPREAD)


def _clamped(value: Lanes, least: int, greatest: int) -> Lanes:
    """A reciprocal may overflow, but only where the stored scale is zero."""
    return int32(min(max(value, least), greatest))


def _quantizer(form: BlockFormat, target: Target) -> Callable[[Lanes], Lanes]:
    bits, has_offset = int(form.name[1]), form.name.endswith("1")
    narrow, top, middle = codec(DTYPES["float16"], target).encode, (1 << bits) - 1, 1 << bits - 1
    body = 32 if bits == 8 else 16
    head, tops_at = form.bytes.parts - body, 16 + 16 * has_offset
    assembled = Pattern(2 * _BLOCK, (*range(0, 2 * head, 2), *range(1, 2 * body, 2)))

    def rounded(x: Lanes) -> Any:
        scale = abs(_first_largest(x)) / 127
        scaled = x * _reciprocals(scale)
        size = floor(abs(scaled))
        size += floor(2 * (abs(scaled) - size))
        return uint64(narrow(scale)), _clamped(with_sign(size, scaled), -127, 127)

    def centred(x: Lanes) -> Any:
        scale = _first_largest(x) / -middle
        return uint64(narrow(scale)), _clamped(x * _reciprocals(scale) + (middle + 0.5), 0, top)

    def from_least(x: Lanes) -> Any:
        least = _least(x)
        scale = (_greatest(x) - least) / top
        scaled = (x - regrouped(least, _SPREAD)) * _reciprocals(scale) + 0.5
        return uint64(narrow(scale)) | uint64(narrow(least)) << 16, _clamped(scaled, 0, top)

    encode = rounded if bits == 8 else from_least if has_offset else centred

    def rule(values: Lanes) -> Lanes:
        header, codes = encode(bitcast(values, float32))
        data = uint8(codes)
        if bits == 5:
            header |= (uint64(_as_bits(codes >> 4)) & 0xFFFFFFFF) << tops_at
        if bits < 8:
            data = regrouped(data, _LOW) & 15 | regrouped(data, _HIGH) << 4
        return regrouped(interleave(regrouped(bitcast(header, uint8), _HEAD), data), assembled)

    return rule


@functools.cache
def quantizing_gguf(form: BlockFormat) -> tuple[Rules, Loop]:
    loop = Loop((run_of(DTYPES["float32"], _BLOCK),), (form.bytes,))
    rule = OnBits(lambda loop, target: _quantizer(form, target))
    return Rules(f"quantize_{form.name}", {frozenset(loop.inputs): rule}, _COST * _BLOCK), loop
