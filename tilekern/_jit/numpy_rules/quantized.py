"""`dequantize`, as look-ups of each element's code and scale, and what else a `Quantized` can do."""

import functools
import math
import operator
from collections.abc import Sequence

import numpy as np

from ..._blocks.layout import Layout
from ..._blocks.quantized import Quantized, Transposed, parts_of, rows_of
from ..._call import recording
from ..._call.options import as_dtype
from ..._ir.catalog import COMPOUNDS, FUNCTIONS
from ..._ir.dtypes.table import FLOATS, DType, row_for
from ..._products.positions import positions_of
from ..._schedule.groups.indices import Shape
from ..._schedule.groups.nodes import Leaf, Node
from ..tracer.aliasing import AnyArray
from ..tracer.arrays import Array, Codes, codes_of, is_on_rows
from ..tracer.effects import Effect, declare, models
from ..tracer.stops import Fallback, silently
from ..tracer.trace import Trace
from ..tracer.values import Call, Value
from .building import applied, array_of, cast, count_pass, node_of, placed, plain_array
from .indexing import address_of, stepped_offsets
from .views import basic_index, is_basic, reshaped, transposed

_FLOAT32, _INT64 = np.dtype(np.float32), np.dtype(np.int64)
_ONE = np.float32(1)
# Fusing needs a table of offsets for each axis. Large ones pay off only if the array is far larger still.
_FEW_OFFSETS, _OFFSET_SHARE = 1 << 14, 16


def dequantized(t: Trace, q: Value, /, dtype: Value = "float32") -> Value:
    if t.type_of(q) is Transposed:
        try:
            return transposed(t, dequantized(t, t.call(getattr, q, "T"), dtype))
        except Fallback as stop:
            raise Fallback(stop.form, stop.severity) from None
    wanted = np.dtype(as_dtype("dequantize", t.constant(dtype)) or _FLOAT32)
    if t.type_of(q) is not Quantized or row_for("dequantize", wanted) not in FLOATS:
        raise Fallback(f"a {t.type_of(q).__name__} to the dtype {wanted}")
    field = functools.partial(t.call, getattr, q)
    data, scales = array_of(t, field("data")), array_of(t, field("scales"))
    if not (data and scales and wanted.isnative and scales.dtype.isnative):
        raise Fallback("data or scales that are no native arrays")
    overall = t.resolve(field("global_scale"))
    # These guards fix all that `parts_of` checks.
    t.constant((field("format"), field("shape"), field("block"), data.shape, scales.shape))
    if t.type_of(overall) not in (type(None), np.float32, np.ndarray):
        raise Fallback(f"a global scale of the type {t.type_of(overall).__name__}")
    layout = parts_of("dequantize", t.example(q)).layout  # type: ignore[arg-type]
    form, shape, dequantize = layout.format, layout.shape, FUNCTIONS["dequantize"]
    if recording.is_on():  # At other sizes it runs as an op.
        t.compute(functools.partial(recording.note_dtypes, COMPOUNDS["dequantize"], {wanted.name}))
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
    unit: Node = t.pending.scalar(_ONE, _FLOAT32)
    if form.has_global_scale:
        unit = node_of(t, reshaped(t, overall, ()) if isinstance(overall, Array) else overall)
        scale = applied(t, "multiply", unit, scale)
    codes = cast(t, _codes(t, data, form.element, shape), _FLOAT32)
    result = t.pending.array(cast(t, applied(t, "multiply", codes, scale), wanted))
    result.storage.maker = Call(dequantize, (q, wanted))
    result.storage.codes = _stored(t, layout, data, scales, unit)
    count_pass(t, result.size, wanted.itemsize, 5)
    return result


def _stored(t: Trace, layout: Layout, data: Array, scales: Array, unit: Node) -> Codes:
    def leaf(array: Array, shape: Shape = (), strides: Shape = ()) -> Node:
        like = Leaf(shape, array.dtype, (), 0, array.layout[0], strides)
        return t.pending.unguarded(array.storage.ref, like, array)

    found = positions_of(layout, t.constant(data.strides), t.constant(scales.strides))
    if found is None:
        return Codes(layout.format.name, None, (), rows_of, t.evaluator.steps)
    others = leaf(data), leaf(scales), t.pending.scalar(found.geometry, _INT64), unit
    positions = leaf(data, layout.shape, found.strides)
    return Codes(layout.format.name, positions, others, rows_of, t.evaluator.steps)


def is_quantized(t: Trace, value: Value) -> bool:
    return t.type_of(value) in (Quantized, Transposed)


def as_factor(t: Trace, q: Value) -> Array:
    array = plain_array(t, dequantized(t, q))
    if not (array.storage.codes and array.storage.codes.positions):
        raise Fallback("a quantized operand that no product kernel decodes")
    return array


@models(operator.getitem, is_first=True)
def _chosen_rows(t: Trace, container: Value, index: Value) -> Value:
    """Dequantize only the rows that are chosen. A basic index is a view, which fuses as it is."""
    x = t.resolve(container)
    if t.type_of(x) is Quantized:
        x, is_copy = as_factor(t, x), True
    elif isinstance(x, Array) and codes_of(x) and not x.source:
        is_copy = False
    else:
        return NotImplemented
    parts = [*map(t.resolve, t.tuple_items(index) if t.type_of(index) is tuple else (index,))]
    parts = [t.resolve(t.call(np.asarray, n)) if t.type_of(n) is list else n for n in parts]
    arrays = [each for each in parts if not is_basic(t, each)]
    are_integers = all(isinstance(n, Array) and n.dtype.kind in "iu" for n in arrays)
    if not (is_on_rows(x, parts) and are_integers and (arrays or is_copy)):
        if is_copy:
            raise Fallback("an index that does not pick whole rows of quantized data")
        return NotImplemented
    assert x.storage.maker
    plain = tuple(basic_index(t, [each])[0] if is_basic(t, each) else each for each in parts)
    return t.at_once(rows_of, *x.storage.maker.args, plain)


@models(vars(Quantized)["T"].fget)
def _transposed(t: Trace, q: Value) -> Value:
    return t.compute(Transposed, q, is_shared=lambda result: False)


@models(Quantized.ndim.fget)  # type: ignore[attr-defined]
def _ndim(t: Trace, q: Value) -> Value:
    return Call(len, (t.call(getattr, q, "shape"),))


declare(Effect.ORDINARY, vars(Quantized)["nbytes"].fget)


def _codes(t: Trace, data: Array, element: DType, shape: Shape) -> Node:
    if element.bits == 8:
        codes = t.compute_if_used(_first_codes, t.existing(data), element.numpy, shape[-1])
        return t.pending.unguarded(codes, Leaf(shape, element.numpy, (), 0, 0, data.strides), data)
    if data.shape[-1] > 1 and data.strides[-1] != 1:
        raise Fallback("quantized data whose rows are not contiguous")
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
    terms = []
    for axis, (length, extent, step) in enumerate(zip(shape, extents, steps, strict=True)):
        offsets = t.compute_if_used(stepped_offsets, length, extent or length, step)
        ramp = t.pending.unguarded(offsets, Leaf((length,), _INT64, (), 0, 0, (8,)))
        terms.append(placed(t, ramp, axis, len(shape)))
    # The runtime orders its loops by the first operand, which must be the last axis's offsets.
    return functools.reduce(functools.partial(applied, t, "add"), terms[::-1])
