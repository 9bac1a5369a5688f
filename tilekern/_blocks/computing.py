"""Quantizing and packing, on NumPy arrays that have been checked. The settings are those of a `Function`."""

import itertools
import math
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._call.call import BY_SLOTS
from .._ir.dtypes.blocks import BlockFormat
from .._ir.dtypes.table import DTYPES, DType, row_for
from .._ir.products import Factor
from .._kernels import blocks
from .._kernels.gguf_blocks import quantizing_gguf
from . import passes, slabs
from .layout import Layout, Shape, blocks_in
from .positions import located
from .quantized import Parts, first_bytes

_LEAST_GLOBAL_SCALE = 2.0**-120  # its reciprocal, over the least scale, is still a float32


def staged(dtype: DType) -> DType:
    """The dtype that has kernels of its own, and that this one is read through."""
    return dtype if dtype.bits >= 16 else DTYPES["float32"]


def largest_of(x: Any, **settings: Any) -> np.float32:
    function = passes.largest(row_for("quantize", x.dtype))._variant(**settings)
    return np.float32(function(x) if x.size else 0)


def global_scale_for(form: BlockFormat, largest: Any) -> np.float32:
    _refuse_unless(np.isfinite(largest), form)
    reach = form.largest * form.scale_range[1]
    # A quotient of float32 that is rounded to a double first is still rounded rightly.
    return np.float32(max(float(largest) / reach, _LEAST_GLOBAL_SCALE))


def _refuse_unless(is_finite: Any, form: BlockFormat) -> None:
    if not is_finite:
        raise ValueError(
            f"quantize: {form.name} cannot hold a NaN, an infinity or what float32 cannot; replace "
            "them, as tk.nan_to_num does"
        )


def _limit(form: BlockFormat, rounding: str, source: DType) -> float:
    """The most that m can be, in a block's largest magnitude m * 2**p, without raising its scale."""
    element, wide = form.element.format, source.compute_dtype.format
    assert element is not None and wide is not None  # noqa: PT018
    step = 2.0**-wide.mantissa_bits
    return {
        "floor": 2 - step,
        "ceil": 1,
        "even": 2 - 2.0 ** -(element.mantissa_bits + 1) - step,
        "rceil": 2 * math.frexp(form.largest)[0],
    }[rounding]


def quantized(x: Any, layout: Layout, rounding: str, largest: Any, **settings: Any) -> Parts:
    """`largest` is the largest magnitude of an array that this is part of, or else None."""
    form, source = layout.format, row_for("quantize", x.dtype)
    if not form.block:
        return _in_chosen_blocks(x, layout, largest, **settings)
    data, overall = np.empty(layout.data, np.uint8), np.float32(1)
    if form.is_gguf:
        _refuse_unless(np.isfinite(largest_of(x, **settings)), form)
        slabs.run("quantize", quantizing_gguf(form), layout.scales, x, data, **settings)
        halves = data.reshape(-1, form.bytes.parts).view("<u2")[:, : 1 + form.name.endswith("1")]
        if np.any(halves & 0x7C00 == 0x7C00):
            raise ValueError(
                f"quantize: a scale overflows the float16 of {form.name}; scale x down"
            )
        return Parts(layout, data, first_bytes(layout, data), overall)
    if form.has_global_scale:
        overall = global_scale_for(form, largest_of(x, **settings) if largest is None else largest)
    number = np.float64(_limit(form, rounding, source) if form.is_microscaled else overall)
    rules, scales = blocks.quantizing(form, staged(source)), np.empty(layout.scales, np.uint8)
    slabs.run("quantize", rules, layout.scales, x, number, data, scales, **settings)
    return Parts(layout, data, scales.view(form.scale.numpy), overall)


def _in_chosen_blocks(x: Any, layout: Layout, largest: Any, **settings: Any) -> Parts:
    form, source = layout.format, row_for("quantize", x.dtype)
    whole = np.empty(layout.shape, passes.code_dtype(form).numpy)
    scales = np.full(layout.scales, form.scale_range[0], form.scale.numpy)
    axes, assumed = tuple(range(1, 2 * x.ndim, 2)), np.float32(largest or 0)
    for scale, values, codes in _regions(layout, scales, x, whole):
        if _is_transposed(x):
            passes.scales_alone(form, source)._variant(**settings)(
                values, assumed, scale, axes, True
            )
            passes.codes_alone(form, source)._variant(**settings)(values, scale, codes)
        else:
            function = passes.scaling(form, source)._variant(**settings)
            function(values, assumed, (codes, scale), axes, True)
    _refuse_unless(np.isfinite(scales.max(initial=0)), form)
    if form.is_integer:  # A scale that was rounded up could take the largest float32 to infinity.
        np.minimum(scales, np.nextafter(np.finfo("f4").max / form.largest, 0), out=scales)
    data = whole.view(np.uint8)
    if form.element.bits < 8:
        data = repacked(data, form.element.bits, layout.data[-1], is_reverse=False, **settings)
    return Parts(layout, data, scales, np.float32(1))


def _is_transposed(x: Any) -> bool:
    """Such an array takes two passes, since a reduction's tiles cannot also suit codes in C order."""
    return (
        x.ndim > 1 and min(x.shape[-2:]) > 1 and bool(0 < abs(x.strides[-2]) < abs(x.strides[-1]))
    )


def dequantize_into(out: Any, parts: Parts, dtype: DType, **settings: Any) -> None:
    """`out` overlaps none of the parts."""
    if out.size:
        strides, operands = located(parts)
        decode(parts.layout.format, operands, strides, out, dtype, **settings)


def decode(
    form: BlockFormat,
    operands: tuple[Any, ...],
    strides: Shape,
    out: Any,
    dtype: DType,
    **settings: Any,
) -> None:
    """Write the elements at some positions, rounded to `dtype`. The first operand is where they start."""
    if dtype is DTYPES["float32"]:  # That rounds nothing.
        dtype = row_for("dequantize", out.dtype)
    words = [out.ndim, *[0] * (len(operands) + 1)]
    for extent, stride, out_stride in zip(out.shape, strides, out.strides, strict=True):
        words += [extent, 0, stride, *[0] * (len(operands) - 1), out_stride]
    function = passes.decoding(Factor(row_for("dequantize", operands[2].dtype), form), dtype)
    function._variant(**settings)(BY_SLOTS, *operands, out, struct.pack(f"{len(words)}q", *words))


def _regions(layout: Layout, scales: Any, *arrays: Any) -> Iterator[list[Any]]:
    """Views in which each axis is two: the blocks and their elements. Short blocks come apart."""
    cuts = []
    for length, extent in zip(layout.shape, layout.extents, strict=True):
        extent = max(1, min(extent or length, length))
        whole, rest = divmod(length, extent)
        cuts.append([(0, whole, extent, 0), (whole, 1, rest, whole * extent)])
    for region in itertools.product(*cuts):
        if all(count * extent for _, count, extent, _ in region):
            numbers = tuple(slice(first, first + count) for first, count, _, _ in region)
            items = tuple(slice(at, at + count * extent) for _, count, extent, at in region)
            shape = [each for _, count, extent, _ in region for each in (count, extent)]
            yield [
                scales[numbers].reshape([1 if n % 2 else each for n, each in enumerate(shape)]),
                *(each[items].reshape(shape) for each in arrays),
            ]


def repacked(x: Any, bits: int, length: int, *, is_reverse: bool, **settings: Any) -> Any:
    """Bytes whose last axis has that length."""
    name, out = "unpack" if is_reverse else "pack", np.empty((*x.shape[:-1], length), np.uint8)
    groups = *x.shape[:-1], blocks_in(length if is_reverse else x.shape[-1], 8)
    source = x[..., : groups[-1] * bits] if is_reverse else x.view(np.uint8)
    slabs.run(name, blocks.packing(bits, is_reverse=is_reverse), groups, source, out, **settings)
    return out
