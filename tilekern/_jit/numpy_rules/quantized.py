"""`dequantize` as a node, and what else a `Quantized` can do."""

import functools
import math
import operator

import numpy as np

from ..._blocks.layout import Layout
from ..._blocks.positions import positions_of
from ..._blocks.quantized import Quantized, Transposed, parts_of, rows_of
from ..._call import recording
from ..._call.options import as_dtype
from ..._ir.catalog import COMPOUNDS, FUNCTIONS
from ..._ir.dtypes.table import FLOATS, row_for
from ..._schedule.groups.indices import Shape
from ..._schedule.groups.nodes import Leaf, Node
from ..program.instructions import Relation
from ..tracer.arrays import Array, Codes, codes_of, is_on_rows
from ..tracer.effects import Effect, declare, models
from ..tracer.stops import Fallback, silently
from ..tracer.trace import Trace
from ..tracer.values import Call, Constructed, Value
from .building import applied, array_of, cast, copied, count_pass, node_of, plain_array
from .views import basic_index, indexed, is_basic, reshaped, transposed

_FLOAT32, _INT64 = np.dtype(np.float32), np.dtype(np.int64)
_DESCRIPTION = "format", "shape", "block"
_description_of = operator.attrgetter(*_DESCRIPTION)
_ZERO, _ONE = np.int8(0), np.float32(1)


def dequantized(t: Trace, q: Value, /, dtype: Value = "float32") -> Value:
    if t.type_of(q) is Transposed:
        try:
            return transposed(t, dequantized(t, t.call(getattr, q, "T"), dtype))
        except Fallback as stop:
            raise Fallback(stop.form, stop.severity) from None
    wanted = np.dtype(as_dtype("dequantize", t.constant(dtype)) or _FLOAT32)
    if t.type_of(q) is not Quantized or row_for("dequantize", wanted) not in FLOATS:
        raise Fallback(f"a {t.type_of(q).__name__} to the dtype {wanted}")
    # The record is frozen, so one guard covers its description, unless a store has got round that.
    field = functools.partial(t.call if t.heap.stores else t.compute, getattr, q)
    if t.heap.stores:
        t.constant(tuple(map(field, _DESCRIPTION)))
    else:
        t.recorder.pin(t.compute(_description_of, q), Relation.EQUALS)
    fields = {name: t.resolve(field(name)) for name in ("data", "scales", "zero_points")}
    arrays = {name: array_of(t, x) for name, x in fields.items() if x is not None}
    held = {name: x for name, x in arrays.items() if x and x.dtype.isnative}
    if len(held) < len(arrays) or not wanted.isnative:
        raise Fallback("data or scales that are no native arrays")
    overall = t.resolve(field("global_scale"))
    # With these, the guards fix all that `parts_of` checks.
    t.constant(tuple(x.shape for x in held.values()))
    if t.type_of(overall) not in (type(None), np.float32, np.ndarray):
        raise Fallback(f"a global scale of the type {t.type_of(overall).__name__}")
    layout = parts_of("dequantize", t.example(q)).layout  # type: ignore[arg-type]
    form, dequantize = layout.format, FUNCTIONS["dequantize"]
    if recording.is_on():  # At other sizes it runs as an op.
        listed = {wanted.name, "float32", *form.listed_as}
        t.compute(functools.partial(recording.note_dtypes, COMPOUNDS["dequantize"], listed))
    if not math.prod(layout.shape):
        raise silently()
    for each in *held.values(), *[overall] * isinstance(overall, Array):
        t.pending.require_unwritten(each)  # type: ignore[arg-type]
    if not (codes := _stored(t, layout, held, overall)):
        raise Fallback("dequantize", replacement=dequantize)
    values = applied(t, "decode", codes.positions, *codes.others, format=form.name)
    result = t.pending.array(cast(t, values, wanted))
    result.storage.maker, result.storage.codes = Call(dequantize, (q, wanted)), codes
    count_pass(t, result.size, wanted.itemsize, 5)
    return result


def _stored(t: Trace, layout: Layout, held: dict[str, Array], overall: Value) -> Codes | None:
    """Return None if the kernels cannot find the elements without a copy."""

    def shaped(name: str, shape: Shape) -> Array | None:
        array = held.get(name)
        return array and (array if array.shape == shape else reshaped(t, array, shape))

    def leaf(array: Array, shape: Shape = (), strides: Shape = (), stored: int = 0) -> Node:
        like = Leaf(shape, array.dtype, (), 0, array.layout[0], strides, table_bytes=stored)
        return t.pending.unguarded(array.storage.ref, like, array)

    data = shaped("data", layout.data)
    scales, zeros = (shaped(name, layout.scales) for name in ("scales", "zero_points"))
    assert data
    if any(each and each.storage.ref is None for each in (data, scales, zeros)):
        return None
    strides = (t.constant(each.strides) if each else () for each in (data, scales or data, zeros))
    if not (found := positions_of(layout, *strides)):
        return None
    if layout.format.has_global_scale:
        extra = node_of(t, reshaped(t, overall, ()) if isinstance(overall, Array) else overall)
    elif layout.format.is_integer:
        extra = leaf(zeros) if zeros else t.pending.scalar(_ZERO, _ZERO.dtype)
    else:
        extra = t.pending.scalar(_ONE, _FLOAT32)
    others = leaf(data), leaf(scales or data), t.pending.scalar(found.geometry, _INT64), extra
    stored = sum(each.size * each.dtype.itemsize for each in held.values())
    positions = leaf(data, layout.shape, found.strides, stored)
    return Codes(layout.format.name, positions, others, rows_of, t.evaluator.steps)


def is_quantized(t: Trace, value: Value) -> bool:
    return t.type_of(value) in (Quantized, Transposed)


def as_factor(t: Trace, q: Value) -> Array:
    try:
        return plain_array(t, dequantized(t, q))
    except Fallback as stop:  # What replaces `dequantize` cannot replace its caller.
        raise Fallback(stop.form, stop.severity) from None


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
    if not arrays:
        return copied(t, plain_array(t, indexed(t, x, tuple(parts))))
    assert x.storage.maker
    plain = tuple(basic_index(t, [each])[0] if is_basic(t, each) else each for each in parts)
    return t.at_once(rows_of, *x.storage.maker.args, plain)


@models(vars(Quantized)["T"].fget)
def _transposed(t: Trace, q: Value) -> Value:
    return Constructed(Transposed, Transposed, (q,))


@models(getattr, is_first=True)
def _of_transposed(t: Trace, owner: Value, name: Value, *default: Value) -> Value:
    if not (isinstance(owner, Constructed) and owner.kind is Transposed and name in ("T", "shape")):
        return NotImplemented
    (q,) = owner.args
    return q if name == "T" else t.tuple_items(t.call(getattr, q, "shape"))[::-1]


@models(Quantized.ndim.fget)  # type: ignore[attr-defined]
def _ndim(t: Trace, q: Value) -> Value:
    return Call(len, (t.call(getattr, q, "shape"),))


declare(Effect.ORDINARY, vars(Quantized)["nbytes"].fget)
