"""`dequantize`, as look-ups of each element's code and scale."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from ..._blocks.quantized import Quantized, parts_of
from ..._call.options import as_dtype
from ..._ir.catalog import FUNCTIONS
from ..._ir.dtypes.table import FLOATS, DType, row_for
from ..._schedule.groups.indices import Shape
from ..._schedule.groups.nodes import Node
from ..tracer.aliasing import AnyArray
from ..tracer.arrays import Array
from ..tracer.stops import Fallback, silently
from ..tracer.trace import Trace
from ..tracer.values import Call, Value
from .building import applied, array_of, cast, count_pass, node_of, placed
from .indexing import address_of, stepped_offsets
from .views import made_by_numpy, reshaped

_FLOAT32 = np.dtype(np.float32)
# Each index of each axis has an offset in memory. Many of those pay only beside far more elements.
_FEW_OFFSETS, _OFFSET_SHARE = 1 << 14, 16


def dequantized(t: Trace, q: Value, /, dtype: Value = "float32") -> Value:
    wanted = np.dtype(as_dtype("dequantize", t.constant(dtype)) or _FLOAT32)
    if t.type_of(q) is not Quantized or row_for("dequantize", wanted) not in FLOATS:
        raise Fallback
    field = functools.partial(t.call, getattr, q)
    data, scales = array_of(t, field("data")), array_of(t, field("scales"))
    if not (data and scales and wanted.isnative and scales.dtype.isnative):
        raise Fallback
    overall = t.resolve(field("global_scale"))
    # These guards fix all that `parts_of` checks.
    t.constant((field("format"), field("shape"), field("block"), data.shape, scales.shape))
    if t.type_of(overall) not in (type(None), np.float32, np.ndarray):
        raise Fallback
    layout = parts_of("dequantize", t.example(q)).layout  # type: ignore[arg-type]
    form, shape, dequantize = layout.format, layout.shape, FUNCTIONS["dequantize"]
    if not math.prod(shape):
        raise silently()
    if _OFFSET_SHARE * sum(shape) > max(math.prod(shape), _FEW_OFFSETS * _OFFSET_SHARE):
        raise Fallback("dequantize", replacement=dequantize)
    for each in data, scales, *[overall] * isinstance(overall, Array):
        t.pending.require_unwritten(each)  # type: ignore[arg-type]
    data, scales = (
        x if x.shape == own else reshaped(t, x, own)
        for x, own in ((data, layout.data), (scales, layout.scales))
    )
    scale = cast(t, _entries(t, scales, shape, layout.extents), _FLOAT32)
    if form.has_global_scale:
        unit = reshaped(t, overall, ()) if isinstance(overall, Array) else overall
        scale = applied(t, "multiply", node_of(t, unit), scale)
    codes = cast(t, _codes(t, data, form.element, shape), _FLOAT32)
    result = t.pending.array(cast(t, applied(t, "multiply", codes, scale), wanted))
    result.storage.maker = Call(dequantize, (q, wanted))
    count_pass(t, result.size, wanted.itemsize, 5)
    return result


def _codes(t: Trace, data: Array, element: DType, shape: Shape) -> Node:
    if element.bits == 8:
        return node_of(t, made_by_numpy(t, _first_codes, data, element.numpy, shape[-1]))
    t.pending.require_unwritten(data)
    if data.shape[-1] > 1 and data.strides[-1] != 1:
        raise Fallback("dequantize, on data whose rows are not contiguous")
    steps = *(8 * each for each in data.strides[:-1]), element.bits
    offsets = _offsets(t, shape, [1] * len(shape), steps)
    return applied(t, "look_up_packed", address_of(t, data), offsets, dtype=element.name)


def _first_codes(data: AnyArray, dtype: np.dtype[np.generic], count: int) -> AnyArray:
    return data.view(dtype)[..., :count]


def _entries(t: Trace, table: Array, shape: Shape, extents: Sequence[int | None]) -> Node:
    """Return each element's entry in a table that has one for each block."""
    if all(extent in (1, None) for extent in extents):
        return node_of(t, table)
    t.pending.require_unwritten(table)
    offsets = _offsets(t, shape, extents, table.strides)
    return applied(t, "look_up", address_of(t, table), offsets, dtype=table.dtype.name)


def _offsets(t: Trace, shape: Shape, extents: Sequence[int | None], steps: Shape) -> Node:
    terms = [
        placed(
            t,
            node_of(t, t.compute(stepped_offsets, length, extent or length, step)),
            axis,
            len(shape),
        )
        for axis, (length, extent, step) in enumerate(zip(shape, extents, steps, strict=True))
    ]
    # The runtime orders its loops by the first operand, which must be the last axis's offsets.
    return functools.reduce(functools.partial(applied, t, "add"), terms[::-1])
