"""Block-scaled and packed formats. Each op checks its arguments in Python, and then runs some passes."""

import operator
from collections.abc import Callable, Iterator
from typing import Any, Literal, SupportsIndex

import numpy as np

from .._blocks import arrays, computing, passes
from .._blocks.computing import staged
from .._blocks.layout import Block, blocks_in, format_named, layout_of
from .._blocks.quantized import Parts, Quantized, Transposed, from_parts, parts_of
from .._call.function import Function
from .._call.operands import is_chunked
from .._call.options import as_dtype
from .._call.signatures import DTypeLike
from .._ir.dtypes.blocks import FORMATS, ROUNDINGS, BlockFormat, formats_for, scale_dtypes
from .._ir.dtypes.table import DTYPES, FLOATS, REALS, DType, row_for
from .._ir.products import Factor
from .._ir.promotion import check_out
from .._kernels import blocks
from .._kernels.gguf_blocks import quantizing_gguf
from ._compound import admit, compound, writable, written

_SUB_BYTE = frozenset(each for each in REALS if each.bits < 8) - {DTYPES["bool"]}
_BYTE, _FLOAT32 = DTYPES["uint8"], DTYPES["float32"]
_FLOATS_AND_CODES = FLOATS | {each.element for each in FORMATS.values()}


def _admit(name: str, *dtypes: Any, form: BlockFormat | None = None) -> DType:
    """Returns the first one's row."""
    rows = [row_for(name, each) for each in dtypes]
    for row in rows:
        if row not in (FLOATS if form else _SUB_BYTE):
            wanted = "a real float" if form else "a sub-byte dtype"
            raise TypeError(f"{name}: dtype {row} is not supported; it takes {wanted}")
    admit(name, {each.name for each in rows} | (form.listed_as if form else set()))
    return rows[0]


def _quantizing(listed: set[DType]) -> Iterator[Function]:
    for dtype in listed & FLOATS:
        yield from (passes.largest(dtype), passes.copying("quantize", dtype, staged(dtype)))
        for form in formats_for(listed):
            if form.is_gguf:
                if form.can_quantize:
                    yield passes.on_blocks("quantize", *quantizing_gguf(form))
                    yield passes.copying("quantize", dtype, _FLOAT32)
            elif form.block:
                yield passes.on_blocks("quantize", *blocks.quantizing(form, staged(dtype)))
            else:
                halves = passes.scales_alone, passes.codes_alone
                yield from (each(form, dtype) for each in (passes.scaling, *halves))
    if DTYPES["int4"] in listed:
        yield from _packing("pack")({DTYPES["int4"]})


@compound(_FLOATS_AND_CODES, _quantizing)
def quantize(
    x: Any,
    format: str,
    /,
    *,
    rounding: Literal["floor", "ceil", "even", "rceil"] = "floor",
    block: Block = None,
) -> Quantized:
    """`x` in a quantized format.

    The formats are mxfp4, mxfp6_e2m3, mxfp6_e3m2, mxfp8_e4m3, mxfp8_e5m2, nvfp4, fp8, int8, int4, and GGUF's
    q4_0, q4_1, q5_0, q5_1 and q8_0.

    Blocks run along the last axis, and a short last one is padded with zeros. `rounding` is that of an MX
    format's scale. In fp8, int8 and int4, `block` has extents on the last two axes, such as `(1, 128)`, or
    `(1, None)` for rows; the default is the whole array.

    >>> tk.quantize(np.ones((4, 40)), "mxfp4").data.shape
    (4, 32)
    >>> tk.dequantize(tk.quantize([6, 0.75, -2.5, 5], "mxfp4"))
    array([ 6.,  1., -2.,  4.], dtype=float32)
    """
    name = "quantize"
    form, array = format_named(name, format), arrays.as_numpy(name, x)
    allowed = ROUNDINGS if form.is_microscaled else ROUNDINGS[:1]
    if not isinstance(rounding, str) or rounding not in allowed:
        raise ValueError(f"{name}: rounding must be one of {allowed} in {format}, not {rounding!r}")
    if not form.can_quantize:
        raise ValueError(f"{name}: {format} can only be read; write it with llama.cpp's tools")
    _admit(name, array.dtype, form=form)
    layout = layout_of(name, form, array.shape, block)
    if is_chunked(array):
        from .._blocks import chunked

        _, *fields = chunked.quantized(array, layout, rounding)
    else:
        _, *fields = computing.quantized(array, layout, rounding, None)
    return from_parts(Parts(layout, *(arrays.like(name, x, each) for each in fields)))


def _dequantizing(listed: set[DType]) -> Iterator[Function]:
    for dtype in listed & FLOATS:
        yield from (passes.copying("dequantize", dtype, each) for each in listed & FLOATS)
        for form in formats_for(listed):
            yield from (passes.decoding(Factor(each, form), dtype) for each in scale_dtypes(form))


@compound(_FLOATS_AND_CODES, _dequantizing)
def dequantize(q: Quantized | Transposed, /, dtype: DTypeLike = "float32", out: Any = None) -> Any:
    """Each code times its scale in float32, rounded to `dtype`. Inside `jit` it fuses with what follows.

    >>> q = tk.quantize(np.float32([[1, -448], [3, 0.5]]), "fp8", block=(1, None))
    >>> tk.dequantize(q, np.float16).tolist()
    [[1.0, -448.0], [3.0, 0.482177734375]]
    """
    name = "dequantize"
    if isinstance(q, Transposed):
        turned = dequantize(q.T, dtype, None if out is None else writable(name, out).T)
        return arrays.transposed(turned) if out is None else written(out)
    parts, dtype = parts_of(name, q), np.dtype(as_dtype(name, dtype) or np.float32)
    form = parts.layout.format
    if any(map(is_chunked, parts)):
        from .._blocks import chunked

        if out is not None:
            raise TypeError(f"{name}: with a Dask array the result is lazy, so there is no out")
        return chunked.dequantized(parts, _admit(name, dtype, form=form))
    if out is None:
        row, result = _admit(name, dtype, form=form), np.empty(q.shape, dtype)
        computing.dequantize_into(result, parts, row)
        return arrays.like(name, q.data, result)
    to = writable(name, out)
    if to.shape != q.shape:
        raise ValueError(f"{name}: out has shape {to.shape}, but the result has shape {q.shape}")
    row = _admit(name, dtype, to.dtype, form=form)
    check_out(name, row, to.dtype, "same_kind")
    apart = (each.copy() if np.may_share_memory(each, to) else each for each in parts[1:])
    computing.dequantize_into(to, Parts(parts.layout, *apart), row)
    return written(out)


def _packing(name: str) -> Callable[[set[DType]], Iterator[Function]]:
    def inner(listed: set[DType]) -> Iterator[Function]:
        for dtype in listed:
            yield passes.on_blocks(name, *blocks.packing(dtype.bits, is_reverse=name == "unpack"))
            yield passes.copying(name, _BYTE, _BYTE)

    return inner


def _repacked(name: str, array: Any, bits: int, length: int) -> Any:
    if is_chunked(array):
        from .._blocks import chunked

        return chunked.repacked(array, bits, length, is_reverse=name == "unpack")
    return computing.repacked(array, bits, length, is_reverse=name == "unpack")


def _with_an_axis(name: str, value: Any) -> Any:
    array = arrays.as_numpy(name, value)
    if not array.ndim:
        raise ValueError(f"{name}: the array needs an axis, but its shape is ()")
    return array


@compound(_SUB_BYTE, _packing("pack"))
def pack(x: Any) -> Any:
    """A sub-byte dtype as bytes along the last axis, from the low bits up. Zeros fill the last byte.

    >>> tk.pack(np.array([1, 2, -1], ml_dtypes.int4))
    array([33, 15], dtype=uint8)
    """
    array = _with_an_axis("pack", x)
    bits = _admit("pack", array.dtype).bits
    return _repacked("pack", array, bits, blocks_in(array.shape[-1] * bits, 8))


@compound(_SUB_BYTE, _packing("unpack"))
def unpack(data: Any, dtype: DTypeLike, /, count: SupportsIndex | None = None) -> Any:
    """The reverse of `pack`: the first `count` elements along the last axis, or all that it holds.

    >>> tk.unpack(np.uint8([33, 15]), ml_dtypes.int4, 3).tolist()
    [1, 2, -1]
    """
    name = "unpack"
    array, row = _with_an_axis(name, data), _admit(name, np.dtype(as_dtype(name, dtype)))
    if array.dtype != np.uint8:
        raise TypeError(f"{name}: data must be of dtype uint8, not {array.dtype}")
    held = array.shape[-1] * 8 // row.bits
    length = held if count is None else operator.index(count)
    if not 0 <= length <= held:
        raise ValueError(
            f"{name}: count must be from 0 to the {held} of {row} in data's {array.shape[-1]} bytes, "
            f"not {length}"
        )
    return arrays.like(name, data, _repacked(name, array, row.bits, length).view(row.numpy))
