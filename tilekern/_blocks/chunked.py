"""Block-scaled and packed formats on Dask arrays, whose chunks are first made to hold whole blocks.

Tasks hand on bytes, since `distributed` cannot deserialize some dtypes.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np

from .._interop.chunks import checked
from .._ir.dtypes.blocks import FORMATS, BlockFormat
from .._ir.dtypes.table import DTYPES, DType
from . import computing
from .layout import Block, Layout, blocks_in
from .quantized import Parts

Chunks = tuple[tuple[int, ...], ...]


def _aligned(x: Any, extents: Sequence[int | None]) -> Any:
    """An extent of None keeps an axis whole."""
    wanted = {
        axis: max(extent, max(sizes) // extent * extent) if extent else -1
        for axis, (sizes, extent) in enumerate(zip(x.chunks, extents, strict=True))
        if any(not extent or size % extent or not size for size in sizes[:-1]) or not sizes[-1]
    }
    return x.rechunk(wanted) if wanted else x


def _in_whole_bytes(form: BlockFormat, extent: int | None) -> int | None:
    """Return the fewest whole blocks' elements that end with a byte."""
    return extent and math.lcm(extent, 8 // math.gcd(8, form.element.bits))


def _mapped(task: Callable[..., Any], *args: Any, chunks: Chunks, dtype: Any = np.uint8) -> Any:
    return da.map_blocks(task, *args, chunks=chunks, meta=np.empty((0,) * len(chunks), dtype))


def _along_last(chunks: Chunks, change: Callable[[int], int]) -> Chunks:
    return *chunks[:-1], tuple(map(change, chunks[-1]))


def quantized(x: Any, layout: Layout, rounding: str) -> Parts:
    form, is_one_block = layout.format, not (layout.format.block or layout.block)
    *outer, last = (1,) * x.ndim if is_one_block else layout.extents
    x = _aligned(x, (*outer, _in_whole_bytes(form, last)))
    dtype, largest, overall = x.dtype.name, None, None
    if is_one_block or form.has_global_scale:
        ones = tuple((1,) * len(sizes) for sizes in x.chunks)
        largest = _mapped(_largest, x, dtype, chunks=ones, dtype=np.float32).max()
    if form.has_global_scale:
        overall = _mapped(_global_scale, largest, form.name, chunks=(), dtype=np.float32)
    task = functools.partial(_quantize, dtype, form.name, layout.block, rounding)
    both = _mapped(task, x, largest, chunks=x.chunks)
    counts = tuple(
        tuple(blocks_in(size, extent) for size in sizes)
        for sizes, extent in zip(x.chunks, layout.extents, strict=True)
    )
    sizes = _along_last(x.chunks, lambda size: Layout(form, (size,), None).data[0])
    data = _mapped(operator.itemgetter(0), both, chunks=sizes)
    scales = _mapped(operator.itemgetter(1), both, chunks=counts, dtype=f"u{form.scale.itemsize}")
    scales = scales[(slice(1),) * x.ndim] if is_one_block else scales
    return Parts(
        layout, data, scales.view(form.scale.numpy), np.float32(1) if overall is None else overall
    )


def _largest(chunk: Any, dtype: str) -> Any:
    largest = computing.largest_of(checked("quantize", chunk, dtype), is_serial=True)
    return np.full((1,) * chunk.ndim, np.inf if np.isnan(largest) else largest, np.float32)


def _global_scale(largest: Any, name: str) -> Any:
    return np.asarray(computing.global_scale_for(FORMATS[name], largest))


def _quantize(dtype: str, name: str, block: Block, rounding: str, chunk: Any, largest: Any) -> Any:
    chunk = checked("quantize", chunk, dtype)
    layout = Layout(FORMATS[name], chunk.shape, block)
    _, data, scales, _ = computing.quantized(chunk, layout, rounding, largest, is_serial=True)
    return data, scales.view(f"u{scales.itemsize}")


def dequantized(parts: Parts, dtype: DType) -> Any:
    layout, form = parts.layout, parts.layout.format
    *outer, last = extents = layout.extents
    unit = Layout(form, (_in_whole_bytes(form, last or 1) or 1,), None)
    data = _aligned(da.asarray(parts.data), [*(each or 1 for each in outer), unit.data[0]])
    *sizes, _ = (size // unit.data[0] * unit.shape[0] for size in data.chunks[-1])
    chunks = *data.chunks[:-1], (*sizes, layout.shape[-1] - sum(sizes))
    counts = tuple(
        tuple(blocks_in(size, extent) for size in sizes) if extent else (1,)
        for sizes, extent in zip(chunks, extents, strict=True)
    )
    scales = da.asarray(parts.scales).astype(form.scale.numpy)  # They may be narrower, or swapped.
    scales = scales.view(f"u{form.scale.itemsize}").rechunk(counts)
    extra = da.asarray(parts.extra).rechunk(counts) if parts.extra.ndim else parts.extra
    lengths = da.from_array(np.array(chunks[-1]), 1)
    task = functools.partial(_dequantize, form.name, layout.block, dtype.name)
    return _mapped(task, data, scales, extra, lengths, chunks=chunks, dtype=dtype.numpy)


def _dequantize(
    name: str, block: Block, dtype: str, data: Any, scales: Any, extra: Any, length: Any
) -> Any:
    op, form = "dequantize", FORMATS[name]
    data, scales = checked(op, data, "uint8"), checked(op, scales, f"uint{form.scale.bits}")
    extra = np.asarray(extra, form.extra.numpy)[()]
    layout = Layout(form, (*data.shape[:-1], int(length[0])), block)
    if (data.shape, scales.shape) != (layout.data, layout.scales) or extra.shape not in (
        (),
        scales.shape,
    ):
        raise ValueError(f"{op}: a chunk does not have the shape that its Dask array declares")
    out = np.empty(layout.shape, DTYPES[dtype].numpy)
    parts = Parts(layout, data, scales.view(form.scale.numpy), extra)
    computing.dequantize_into(out, parts, DTYPES[dtype], is_serial=True)
    return out


def repacked(x: Any, bits: int, length: int, *, is_reverse: bool) -> Any:
    x = _aligned(x, [*[1] * (x.ndim - 1), bits if is_reverse else 8])
    chunks = _along_last(x.chunks, functools.partial(_repacked_length, bits, is_reverse))
    return _mapped(_repack, x, x.dtype.name, bits, is_reverse, chunks=chunks)[..., :length]


def _repacked_length(bits: int, is_reverse: bool, length: int) -> int:
    return length * 8 // bits if is_reverse else blocks_in(length * bits, 8)


def _repack(chunk: Any, dtype: str, bits: int, is_reverse: bool) -> Any:
    chunk = checked("unpack" if is_reverse else "pack", chunk, dtype)
    length = _repacked_length(bits, is_reverse, chunk.shape[-1])
    return computing.repacked(chunk, bits, length, is_reverse=is_reverse, is_serial=True)
