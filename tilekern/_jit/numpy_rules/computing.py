"""Elementwise ops and reductions."""

import dataclasses
import functools
import math
import operator

import numpy as np

from ..._bytecode.intrinsics import hidden
from ..._call import recording
from ..._call.errors import broadcast, reduced_axes
from ..._call.function import Function
from ..._call.selecting import not_built
from ..._ir.dtypes.table import FLOATS, INTEGERS, row_for
from ..._schedule.groups.cutting import LONG_ENOUGH
from ..._schedule.groups.indices import FIRST, Index, Shape, along, identity
from ..._schedule.groups.nodes import Node, Number, Reduction
from ..._ship.selection import VariantNotBuiltError
from .. import policy
from ..program.errors import is_from_signal_handler
from ..tracer.arrays import Array, Selected, order_like
from ..tracer.stops import Fallback, silently
from ..tracer.symbols import is_integer
from ..tracer.trace import Trace
from ..tracer.values import Value
from . import other_sizes, writing
from .building import (
    applied,
    array_of,
    cast,
    count_pass,
    elementwise,
    literal,
    node_of,
    scalar_type,
)
from .contracting import differing_bits
from .orders import Miniature, in_order
from .signatures import (
    ArrayKind,
    Kind,
    Option,
    Plain,
    Roles,
    Signature,
    order_from,
    roles_of,
    sample_call,
    signature_of,
)
from .views import aligned_mask

_UNROLLED = {"sum": "add", "mean": "add", "max": "maximum", "min": "minimum"}
# These raise nothing if no element is selected.
_MASKABLE = "sum", "mean", "var", "std", "any", "all"
# Beside floats these convert a Python integer to one, so a table of floats can hold it.
_THROUGH_FLOATS = "add", "subtract", "multiply", "divide", "maximum", "minimum"
_MOST_UNROLLED, _MOST_COMPILED_EXPONENT = 9, 4


def apply(
    function: Function, plain: Plain | None, t: Trace, /, *args: Value, **named: Value
) -> Value:
    """Model an op, which stands in for `plain` if that is given."""
    if "out" in named and t.type_of(named["out"]) is tuple:
        (named["out"],) = t.tuple_items(named["out"])
    values, names = [t.resolve(each) for each in (*args, *named.values())], tuple(named)
    if any(isinstance(each, Selected) for each in values):
        return _on_selected(function, plain, t, values, names)
    if not any(isinstance(each, Array) for each in values):
        return NotImplemented
    roles = roles_of(function, tuple(each is None for each in values), names)
    if plain and any(array_of(t, each) for each in values):
        for n in roles.inputs:
            if t.type_of(values[n]) in (list, tuple):
                values[n] = t.resolve(t.call(np.asarray, values[n]))
    t.require_quiet_floats()
    inputs = [values[n] for n in roles.inputs]
    arrays = [each for each in inputs if isinstance(each, Array)]
    shape = broadcast("jit", [each.shape for each in arrays] or [()])
    kinds = _kinds(t, roles, values)
    is_small = math.prod(shape) <= policy.MOST_INDICES and all(map(t.is_evaluated_at_once, arrays))
    if plain and is_small and roles.out is None and "copy" not in roles.options:
        return t.at_once(
            plain, *values[: len(args)], **dict(zip(names, values[len(args) :], strict=True))
        )
    if not math.prod(shape) or (function._op.reduces and not shape):
        raise silently()
    signature = signature_of(function, plain, kinds, names)
    if signature.gives_operand:
        return values[0]
    numpys = (
        None  # Each function has its own order for a result, unless all its arrays are in C order.
    )
    if (
        plain
        and roles.out is None
        and len(shape) > 1
        and not all(x.is_contiguous() for x in arrays)
    ):
        layouts = (Miniature.of(x) if isinstance(x, Array) and x.shape else None for x in values)
        numpys = order_from(plain, kinds, names, tuple(layouts))
    if signature.runs_alone:
        alone = functools.partial(_alone, function, plain, t.is_strict, numpys)
        raise Fallback(function._op.name, replacement=alone)
    if plain is None and recording.is_on():
        t.compute(recording.noter_of(sample_call(function, kinds, names)))
    itemsize = max((each.dtype.itemsize for each in arrays), default=8)
    count_pass(t, math.prod(shape), itemsize, signature.cost, reduces=function._op.reduces)
    nodes = _nodes(t, signature, inputs, [kinds[n] for n in roles.inputs])
    order = order_like(shape, arrays)
    if not function._op.reduces:
        results = _mapped(t, signature, nodes, shape, order)
    elif nodes[0].shape == shape:
        results = _reduced(t, signature, nodes, order)
    else:
        raise Fallback("an argument that broadcasts the array to be reduced")
    if numpys:
        results = [t.pending.array(t.pending.read(each), numpys) for each in results]
    if roles.out is None:
        return results[0] if len(results) == 1 else tuple(results)
    out = values[roles.out]
    if not isinstance(out, Array) or len(shape) > out.ndim:
        raise Fallback("an `out` that is no array, or has too few axes")
    writing.assign(
        t, out, results[0], None if roles.mask is None else values[roles.mask], is_out=True
    )
    return out


def _kinds(t: Trace, roles: Roles, values: list[Value]) -> tuple[Kind, ...]:
    """Return what a signature depends on. The options among the values become constants."""
    are_floats = all(each.dtype.kind in "fc" for each in values if isinstance(each, Array))
    kinds: list[Kind] = []
    for n, value in enumerate(values):
        if n not in (*roles.inputs, roles.out, roles.mask):
            values[n] = t.constant(value)
            kinds.append(Option(values[n], repr(values[n])))
        elif isinstance(value, Array):
            ndim = None if value.is_scalar else value.ndim
            kinds.append(ArrayKind(value.dtype, ndim, value.dtype.char, value.storage.kind))
        else:
            kind = scalar_type(t, value, is_beside_floats=are_floats)
            kinds.append(kind if isinstance(kind, Number) else ArrayKind(kind, None, kind.char))
    return tuple(kinds)


@hidden
def _alone(
    function: Function,
    plain: Plain | None,
    is_strict: bool,
    order: list[int] | None,
    /,
    *args: object,
    **named: object,
) -> object:
    try:
        result = function(*args, **named)
        return in_order(result, order) if order else result
    except VariantNotBuiltError:
        if plain is None:
            raise
        not_built(f"the op {function._op.name}", is_strict)
    except ValueError as error:  # Nothing has been written, and the error is to be NumPy's own.
        if plain is None or is_from_signal_handler(error):
            raise
    return plain(*args, **named)


def _nodes(t: Trace, signature: Signature, inputs: list[Value], kinds: list[Kind]) -> list[Node]:
    exponent: object = inputs[1] if signature.how.op == "power" else None
    if is_integer(exponent) and abs(exponent) <= _MOST_COMPILED_EXPONENT:  # type: ignore[arg-type]
        return [node_of(t, inputs[0]), literal(t, operator.index(exponent))]  # type: ignore[arg-type]
    are_floats = all(each.dtype.kind == "f" for each in kinds if isinstance(each, ArrayKind))
    if are_floats and signature.how.op in _THROUGH_FLOATS and not signature.how.options:
        kinds = [
            Number(float) if isinstance(each, Number) and each.kind is int else each
            for each in kinds
        ]
    pairs = zip(inputs, kinds, strict=True)
    return [node_of(t, each, kind if isinstance(kind, Number) else None) for each, kind in pairs]


def _mapped(
    t: Trace, signature: Signature, nodes: list[Node], shape: Shape, order: list[int]
) -> list[Array]:
    results = []
    for part, dtype in enumerate(signature.dtypes):
        node = elementwise(
            t, shape, dtype, signature.how._replace(part=part), nodes, signature.cost
        )
        results.append(
            t.pending.array(node, order, is_scalar=not shape and signature.gives_scalars)
        )
    return results


def _reduced(t: Trace, signature: Signature, nodes: list[Node], order: list[int]) -> list[Array]:
    space, keepdims = nodes[0].shape, signature.keepdims
    axes = tuple(reduced_axes("jit", signature.axis, len(space)))
    kept = (
        space
        if keepdims is None
        else tuple(1 if n in axes else each for n, each in enumerate(space))
    )
    shown = [n for n in range(len(space)) if keepdims is not False or n not in axes]
    results = []
    for part, dtype in enumerate(signature.dtypes):
        how = signature.how._replace(part=part)
        node = _as_distances(t, signature, nodes, axes) or _unrolled(
            t, signature, nodes, axes, kept
        )
        if node is None:
            node = t.pending.add(
                Reduction(kept, dtype, tuple(nodes), how, axes, space), (how, axes)
            )
            node.cost = 1
        if len(shown) < len(space):
            place = tuple(
                along(shown.index(n), each) if n in shown else FIRST for n, each in enumerate(kept)
            )
            node = t.pending.view(node, tuple(kept[n] for n in shown), place)
        own = None if "arg" in str(how.op) else [shown.index(n) for n in order if n in shown]
        results.append(t.pending.array(node, own, is_scalar=not shown and signature.gives_scalars))
    return results


def _as_distances(
    t: Trace, signature: Signature, nodes: list[Node], axes: tuple[int, ...]
) -> Node | None:
    (terms, *others), dtype = nodes, signature.dtypes[0]
    if signature.how.op != "sum" or others or axes != (len(terms.shape) - 1,):
        return None
    if dtype.kind not in "iu" or not {*dict(signature.how.options)} <= {"dtype"}:
        return None
    distances = differing_bits(t, terms)
    return distances and cast(t, distances, dtype)


def _unrolled(
    t: Trace, signature: Signature, nodes: list[Node], axes: tuple[int, ...], kept: Shape
) -> Node | None:
    """Write a reduction over a short axis as elementwise ops, which fuse with anything."""
    (x, *others), dtype, op = nodes, signature.dtypes[0], signature.how.op
    if op not in _UNROLLED or others or signature.how.options or len(axes) != 1:
        return None
    (axis,), row = axes, row_for("jit", dtype)
    if row not in FLOATS | INTEGERS:
        return None
    if recording.is_on():
        other_sizes.note_reduction(t, signature.how, _UNROLLED[str(op)], x.dtype.name, row)
    if not 1 < x.shape[axis] <= _MOST_UNROLLED or math.prod(kept) < LONG_ENOUGH:
        return None
    x, combine, whole = cast(t, x, row.compute_dtype.numpy), _UNROLLED[str(op)], identity(kept)
    terms = [
        t.pending.view(x, kept, (*whole[:axis], Index(n), *whole[axis + 1 :]))
        for n in range(x.shape[axis])
    ]
    total = functools.reduce(functools.partial(applied, t, combine), terms)
    if combine == "add" and row in FLOATS:  # As in NumPy, a sum starts at +0.
        total = applied(t, "add", total, literal(t, 0.0))
    if op == "mean":
        total = applied(t, "divide", total, literal(t, len(terms)))
    return cast(t, total, dtype)


def _on_selected(
    function: Function, plain: Plain | None, t: Trace, values: list[Value], names: tuple[str, ...]
) -> Value:
    """Apply an op to all the values that a mask selects from, and select afterwards."""
    selected, *more = (each for each in values if isinstance(each, Selected))
    whole = [each.values if isinstance(each, Selected) else each for each in values]
    others = [each for each in values if not isinstance(each, Selected)]
    op = function._op
    if (
        op.name in _MASKABLE
        and plain
        and selected is values[0]
        and len(values) == 1 + len(names)
        and names in ((), ("ddof",))
    ):
        named = dict(zip(names, others, strict=True))
        return apply(function, plain, t, selected.values, where=aligned_mask(t, selected), **named)
    has_axes = any(
        t.type_of(v) in (list, tuple) or (isinstance(v, Array) and v.shape) for v in others
    )
    if names or op.reduces or op.results > 1 or has_axes or len(values) > len(op.inputs):
        form = "a reduction of" if op.reduces else "options, other arrays or several results with"
        raise Fallback(f"{form} what a mask has selected")
    if not all(writing.select_alike(t, selected, each) for each in more):
        raise Fallback("an op on what two masks have selected")
    try:
        result = apply(function, plain, t, *whole)
    except Fallback as stop:  # The op must not run alone, since it would be given the selections.
        raise Fallback(stop.form or "an op on what a mask has selected") from None
    if not isinstance(result, Array):
        raise silently()
    if t.pending.read(result).cost > selected.most_cost:
        raise Fallback("costly math on what a mask has selected")
    return values[0] if result is whole[0] else dataclasses.replace(selected, values=result)
