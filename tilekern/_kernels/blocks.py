"""Rules on whole blocks. A block is one element, whose parts are its values or its bytes.

So a vector holds several blocks, and finds each one's largest magnitude among its own lanes.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

from .._ir.dtypes.blocks import BlockFormat
from .._ir.dtypes.casts import conversion
from .._ir.dtypes.codecs import PAIRED_BFLOAT16, codec
from .._ir.dtypes.packing import packer, pair_packer, unpacker
from .._ir.dtypes.small_floats import size_encoder
from .._ir.dtypes.table import DTYPES, DType, run_of
from .._ir.rules import Loop, OnBits, Rules
from .._language.elements import Lanes, float32, float64, uint8, uint32
from .._language.lanes import (
    Pattern,
    bitcast,
    deinterleave,
    halves,
    mapped,
    regrouped,
    signed,
    unsigned,
)
from .._language.target import Target

_BYTE, _FLOAT32, _FLOAT64 = (DTYPES[name] for name in ("uint8", "float32", "float64"))
_COST = 4  # of each value in a block


def _rules(name: str, loop: Loop, make: Callable[[Target], Any], values: int) -> tuple[Rules, Loop]:
    held = tuple(n for n, dtype in enumerate(loop.inputs) if n and dtype.bits >= 32)
    rule = OnBits(lambda loop, target: make(target))
    return Rules(name, {frozenset(loop.inputs): rule}, _COST * values, ((), held)), loop


@functools.cache
def _largest(block: int) -> Callable[[Lanes], Lanes]:
    if block == 1:
        return signed
    first, second = (Pattern(block, tuple(range(n, n + block // 2))) for n in (0, block // 2))
    rest = _largest(block // 2)
    return lambda sizes: rest(max(regrouped(sizes, first), regrouped(sizes, second)))


def _reader(source: DType, target: Target) -> Callable[[Lanes], Any]:
    """The even values and the odd ones, whose codes then meet lane by lane."""
    if source is DTYPES["bfloat16"]:
        decode = PAIRED_BFLOAT16.decode
        return lambda bits: halves(decode(bits))
    decode = codec(source, target).decode
    return lambda bits: mapped(decode, deinterleave(bits))


def _writer(form: BlockFormat, wide: DType) -> Callable[..., Lanes]:
    """From those, and a positive factor for each block, to packed codes."""
    element, bits = form.element.format, form.element.bits
    assert element is not None and form.block  # noqa: PT018
    narrow, encode = (
        conversion(wide, form.element, False),
        size_encoder(element, element.largest_code, 16),
    )
    pack, spread, sign_bit, shift = (
        pair_packer(bits),
        _times(form.block // 2),
        element.sign_bit,
        wide.bits - bits,
    )

    def code(value: Lanes, factor: Lanes) -> Lanes:
        return encode(narrow(abs(value) * factor)) | uint32(unsigned(value) >> shift) & sign_bit

    def write(even: Lanes, odd: Lanes, factors: Lanes) -> Lanes:
        factor = regrouped(factors, spread)
        return pack(code(even, factor) | code(odd, factor) << bits)

    return write


def _microscaling(form: BlockFormat, source: DType, target: Target) -> Any:
    """Its second input is the most that m can be, in m * 2**p, without raising the exponent."""
    wide = source.compute_dtype
    assert wide.format is not None and form.block  # noqa: PT018
    read, write, largest = _reader(source, target), _writer(form, wide), _largest(form.block // 2)
    compute, (_, fraction, bias, *_), spread = wide.compute, wide.format, _times(form.bytes.parts)
    lowered, infinity = bias - 127 + math.frexp(form.largest)[1] - 1, (2 * bias + 1) << fraction

    def rule(bits: Lanes, limit: Lanes) -> Any:
        even, odd = read(bits)
        top = largest(max(signed(abs(even)), signed(abs(odd))))
        carry = ~signed(compute(bitcast(limit, float64))) & ((1 << fraction) - 1)
        scale = min(max(((top + carry) >> fraction) - lowered, 0), 254)
        data = write(even, odd, bitcast((bias + 127 - scale) << fraction, compute))
        is_finite = uint8(top < infinity)
        return data & regrouped(-is_finite, spread), uint8(scale) | (is_finite - 1)

    return rule


def _two_level_scaling(form: BlockFormat, source: DType, target: Target) -> Any:
    """Its second input is the global scale."""
    assert form.block
    read, write, largest = (
        _reader(source, target),
        _writer(form, _FLOAT32),
        _largest(form.block // 2),
    )
    (read_scale, write_scale), limit = codec(form.scale, target), form.largest
    least, most = form.scale_range

    def rule(bits: Lanes, overall: Lanes) -> Any:
        (even, odd), unit = mapped(_as_float32, read(bits)), float32(bitcast(overall, float64))
        top = bitcast(largest(max(signed(abs(even)), signed(abs(odd)))), float32)
        scale = write_scale(min(max(top / limit / unit, least), most))
        return write(even, odd, 1 / unit / read_scale(scale)), scale

    return rule


def _as_float32(value: Lanes) -> Lanes:
    return float32(value)


def _times(count: int) -> Pattern:
    return Pattern(1, (0,) * count)


@functools.cache
def quantizing(form: BlockFormat, source: DType) -> tuple[Rules, Loop]:
    assert form.block
    loop = Loop((run_of(source, form.block), _FLOAT64), (form.bytes, _BYTE))
    make = _microscaling if form.is_microscaled else _two_level_scaling
    return _rules(f"quantize_{form.name}", loop, functools.partial(make, form, source), form.block)


@functools.cache
def packing(bits: int, *, is_reverse: bool) -> tuple[Rules, Loop]:
    """Eight codes fill whole bytes."""
    codes, data = run_of(_BYTE, 8), run_of(_BYTE, bits)
    if is_reverse:
        return _rules("unpack", Loop((data,), (codes,)), lambda target: unpacker(bits), 1)
    return _rules("pack", Loop((codes,), (data,)), lambda target: packer(bits), 1)
