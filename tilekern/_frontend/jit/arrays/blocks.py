"""`dequantize`, as look-ups of each element's code and scale."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...._blocks.quantized import Quantized, parts_of
from ...._call.options import as_dtype
from ...._ir.catalog import FUNCTIONS
from ...._ir.dtypes.table import FLOATS, DType, row_for
from ..groups.nodes import Kind, Node, Shape
from ..groups.scheduling import APART
from ..tape import ARRAYS
from .building import along, applied, cast
from .pending import Pending
from .stand_ins import Decline, Trivial

_FLOAT32 = np.dtype(np.float32)
# Each index of each axis has an offset in memory. Many of those pay only beside far more elements.
_FEW_OFFSETS, _OFFSET_SHARE = 1 << 14, 16


def dequantized(p: Pending, q: Any, /, dtype: Any = "float32") -> Any:
    dtype = np.dtype(as_dtype("dequantize", dtype) or _FLOAT32)
    if type(q) is not Quantized or not {type(q.data), type(q.scales)} <= {*ARRAYS}:
        raise Decline
    dequantize = FUNCTIONS["dequantize"]
    layout = parts_of("dequantize", q).layout
    if row_for("dequantize", dtype) not in FLOATS or not (
        dtype.isnative and q.scales.dtype.isnative
    ):
        raise Decline
    if not math.prod(q.shape):
        raise Trivial
    fields = {name: p.tape.load(each, f"{p.tape.name(q)}.{name}") for name, each in vars(q).items()}
    if any(p.relation_to_writes(each) != APART for each in (q.data, q.scales)):
        p.run()
    form, shape = layout.format, q.shape
    if _OFFSET_SHARE * sum(shape) > max(math.prod(shape), _FEW_OFFSETS * _OFFSET_SHARE):
        p.run()
        return p.tape.made(dequantize(q, dtype), dequantize, (q, dtype))
    data, scales = (
        each
        if each.shape == wanted
        else p.tape.made(_as(each, wanted), _as, (each, wanted), of=each)
        for each, wanted in ((q.data, layout.data), (q.scales, layout.scales))
    )
    p.nodes_of()  # now, if so many wait that they have to run
    overall = np.float32(1) if q.global_scale is None else fields["global_scale"]
    if type(overall) not in (*ARRAYS, np.float32) or overall.ndim > len(shape):
        raise Decline
    (unit,) = p.nodes_of(overall)
    scale = cast(p, _entries(p, scales, form.scale, shape, layout.extents), _FLOAT32)
    scale = applied(p, "multiply", unit, scale) if form.has_global_scale else scale
    codes = cast(p, _codes(p, data, form.element, shape), _FLOAT32)
    result = p.lazy(cast(p, applied(p, "multiply", codes, scale), dtype))
    result.buffer.filling = result.buffer.node, dequantize, (q, dtype)
    p.saved += 3e-4 * result.size
    return result


def _as(array: Any, shape: Shape) -> Any:
    return array.reshape(shape, copy=False)


def _codes(p: Pending, data: Any, element: DType, shape: Shape) -> Node:
    if element.bits == 8:
        args = data, element.numpy, shape[-1]
        return p.leaf(p.tape.made(_first_codes(*args), _first_codes, args, of=data))
    if data.strides[-1] != 1:
        raise Decline("dequantize, on data whose rows are not contiguous")
    steps = *(8 * each for each in data.strides[:-1]), element.bits
    offset = _offsets(p, shape, [1] * len(shape), steps)
    return applied(p, "look_up_packed", p.leaf(data, Kind.ADDRESS), offset, dtype=element.name)


def _first_codes(data: Any, dtype: Any, count: int) -> Any:
    return data.view(dtype)[..., :count]


def _entries(p: Pending, table: Any, dtype: DType, shape: Shape, extents: Sequence[Any]) -> Node:
    """Of a table that has one for each block."""
    if all(extent in (1, None) for extent in extents):
        return p.leaf(table)
    offset = _offsets(p, shape, extents, table.strides)
    return applied(p, "look_up", p.leaf(table, Kind.ADDRESS), offset, dtype=dtype.name)


def _offsets(p: Pending, shape: Shape, extents: Sequence[Any], steps: Shape) -> Node:
    terms = []
    for axis, (length, extent, step) in enumerate(zip(shape, extents, steps, strict=True)):
        args = length, extent or length, step
        terms.append(along(p, p.leaf(p.tape.made(_stairs(*args), _stairs, args)), axis, len(shape)))
    # The first leads the loops.
    return functools.reduce(functools.partial(applied, p, "add"), terms[::-1])


def _stairs(length: int, extent: int, step: int) -> Any:
    stairs = np.arange(-(-length // extent), dtype=np.int64) * step
    return np.repeat(stairs, min(extent, length))[:length] if extent > 1 else stairs
