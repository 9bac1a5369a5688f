"""Elementwise ops and reductions."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...._call.errors import broadcast, reduced_axes
from ...._call.function import Function
from ...._call.selecting import not_built
from ...._ir.catalog import FUNCTIONS
from ...._ir.dtypes.table import FLOATS, INTEGERS, row_for
from ...._ship.selection import VariantNotBuiltError
from ..groups.cutting import LONG_ENOUGH
from ..groups.nodes import FIRST, Kind, Node, Shape, identity
from ..report import Group, users_place
from ..tape import ARRAYS
from . import writing
from .building import applied, cast, compiled_in, copied
from .pending import Pending
from .signatures import Signature, kind_of, signature_of
from .stand_ins import Decline, Lazy, Selected, Trivial, order_like

_UNROLLED = {"sum": "add", "mean": "add", "max": "maximum", "min": "minimum"}
_MASKABLE = "sum", "mean", "var", "std", "any", "all"  # of no elements, they raise nothing
_KEEP_SUBCLASS = "argmax", "argmin", "nan_to_num"  # NumPy's result for a memmap is a memmap
_MOST_UNROLLED, _MOST_COMPILED_EXPONENT = 8, 4
_AS_FUNCTIONS = {2: "square", 0.5: "sqrt", -1: "reciprocal"}
_broadcast = functools.lru_cache(1024)(broadcast)


def call(
    p: Pending, function: Function, plain: Callable[..., Any] | None, /, *args: Any, **named: Any
) -> Any:
    """An op in place of a plain function that takes the same arguments."""
    if type(named.get("out")) is tuple and len(named["out"]) == 1:
        (named["out"],) = named["out"]
    values = [p.current(each) for each in (*args, *named.values())]
    if Selected in map(type, values):
        return _on_selected(p, function, plain, values, bool(named))
    signature = signature_of(
        function, plain, tuple([kind_of(each) for each in values]), tuple(named)
    )
    if signature is None:
        raise Decline
    inputs = [values[n] for n in signature.inputs]
    arrays = [each for each in inputs if type(each) is Lazy or type(each) in ARRAYS]
    shape = _broadcast("jit", tuple([each.shape for each in arrays] or [()]))
    size = math.prod(shape)
    if not size or (Lazy not in map(type, inputs) and (not arrays or p.is_small(size))):
        raise Trivial
    if plain and np.memmap in map(type, arrays) and signature.op in _KEEP_SUBCLASS:
        raise Decline
    if signature.reduces and not shape:  # SciPy gives such an array an axis
        raise Trivial
    if signature.runs_alone:
        return _alone(p, function, values, tuple(named), size)
    itemsize = max(each.dtype.itemsize for each in arrays)
    p.saved += 0.6 + 2.5e-5 * size * max(itemsize, 4) * (2 + signature.cost / 4) * (
        1 + 5 * (itemsize == 2)
    )
    order = order_like(shape, *[(each.shape, each.strides) for each in arrays])
    if signature.reduces:
        if (
            shape != np.shape(inputs[0])
            if type(inputs[0]) is not Lazy
            else shape != inputs[0].shape
        ):
            raise Decline
        results = _reduced(p, signature, p.nodes_of(*inputs), shape, order)
    else:
        results = _mapped(p, signature, inputs, shape, order)
    if signature.out is None:
        return results[0] if len(results) == 1 else tuple(results)
    out = values[signature.out]
    if len(shape) > out.ndim:
        raise Decline
    writing.assign(
        p, out, results.pop(), None if signature.mask is None else values[signature.mask]
    )
    return out


def _mapped(
    p: Pending, signature: Signature, inputs: list[Any], shape: Shape, order: Sequence[int]
) -> list[Lazy]:
    exponent = inputs[1] if signature.op == "power" else None
    if type(exponent) is int and abs(exponent) <= _MOST_COMPILED_EXPONENT:
        nodes = *p.nodes_of(inputs[0]), compiled_in(p, exponent)
    else:
        nodes = (*p.nodes_of(*inputs),)
    is_scalar, results = not shape and signature.op != "where", []
    for part, dtype in enumerate(signature.dtypes):
        detail = signature.op, signature.options, (part, signature.given)
        node = p.add(Kind.OP, shape, dtype, detail, nodes, signature.cost)
        results.append(p.lazy(node, order, is_scalar=is_scalar))
    return results


def _reduced(
    p: Pending, signature: Signature, nodes: list[Node], shape: Shape, order: Sequence[int]
) -> list[Lazy]:
    axes, keepdims = tuple(reduced_axes("jit", signature.axis, len(shape))), signature.keepdims
    kept = (
        shape
        if keepdims is None
        else tuple(1 if n in axes else extent for n, extent in enumerate(shape))
    )
    shown = [n for n in range(len(shape)) if keepdims is not False or n not in axes]
    results = []
    for part, dtype in enumerate(signature.dtypes):
        detail = signature.op, signature.options, (part, signature.given), axes, shape
        node = _unrolled(p, signature, nodes, axes, kept) or p.add(
            Kind.REDUCE, kept, dtype, detail, (*nodes,), signature.cost
        )
        node.cost = node.cost if node.kind is Kind.OP else 1
        if len(shown) < len(shape):
            place = tuple(
                (0, ((shown.index(n), 1),)) if extent > 1 else FIRST
                for n, extent in enumerate(kept)
            )
            node = p.add(Kind.VIEW, tuple(kept[n] for n in shown), dtype, place, (node,))
        own_order = None if "arg" in signature.op else [shown.index(n) for n in order if n in shown]
        results.append(p.lazy(node, own_order, is_scalar=not shown))
    return results


def _unrolled(
    p: Pending, signature: Signature, nodes: list[Node], axes: tuple[int, ...], kept: Shape
) -> Node | None:
    """A reduction over a short axis as elementwise ops, which fuse with anything."""
    (x, *others), (dtype, *_) = nodes, signature.dtypes
    if signature.op not in _UNROLLED or others or signature.options or len(axes) != 1:
        return None
    (axis,), row = axes, row_for("jit", dtype)
    if (
        not 1 < x.shape[axis] <= _MOST_UNROLLED
        or math.prod(kept) < LONG_ENOUGH
        or row not in FLOATS | INTEGERS
    ):
        return None
    x, combine, whole = cast(p, x, row.compute_dtype.numpy), _UNROLLED[signature.op], identity(kept)
    terms = [
        p.add(Kind.VIEW, kept, x.type, (*whole[:axis], (n, ()), *whole[axis + 1 :]), (x,))
        for n in range(x.shape[axis])
    ]
    total = functools.reduce(functools.partial(applied, p, combine), terms)
    if combine == "add" and row in FLOATS:  # as in NumPy, a sum starts at +0
        total = applied(p, "add", total, compiled_in(p, 0.0))
    if signature.op == "mean":
        total = applied(p, "divide", total, compiled_in(p, len(terms)))
    return cast(p, total, dtype)


def _alone(
    p: Pending, function: Function, values: list[Any], names: tuple[str, ...], size: int
) -> Any:
    """The op as it is called without `jit`: a group of its own."""
    p.run()
    values = [p.current(each) for each in values]
    args, named = (
        values[: len(values) - len(names)],
        dict(zip(names, values[len(values) - len(names) :], strict=True)),
    )
    try:
        result = function(*args, **named)
    except VariantNotBuiltError:
        not_built(f"the op {function._op.name}", p.is_strict)
        raise Trivial from None
    results = result if type(result) is tuple else (result,)
    if any(each is given for each in results for given in values) or function._op.name == "where":
        p.tape.drop()  # it wrote, or its shape depends on the data
    p.saved += 1e-3 * size
    if p.notes:
        arrays = [np.asarray(each) for each in results]
        moved = sum(getattr(each, "nbytes", 0) for each in (*values, *arrays))
        p.notes.add(
            Group(
                (function._op.name,),
                (users_place()[1],),
                tuple(f"{each.dtype}{list(each.shape)}" for each in arrays),
                moved,
            )
        )
    return p.tape.made(result, function, args, named, is_fallible=True)


def _on_selected(
    p: Pending, function: Function, plain: Any, values: list[Any], has_names: bool
) -> Any:
    masks = [each.mask for each in values if type(each) is Selected]
    others = [each for each in values if type(each) is not Selected]
    whole = [each.values if type(each) is Selected else each for each in values]
    if function._op.name in _MASKABLE and plain and len(values) == 1 and not has_names:
        return call(p, function, plain, *whole, where=masks[0])
    signature = signature_of(function, plain, tuple(map(kind_of, whole)), ())
    if (
        has_names
        or not signature
        or signature.reduces
        or signature.runs_alone
        or signature.out is not None
        or len(signature.dtypes) > 1
    ):
        raise Decline
    if any(getattr(each, "shape", ()) for each in others) or not all(
        writing.are_same_mask(p, masks[0], each) for each in masks
    ):
        raise Decline
    result = call(p, function, plain, *whole)
    return Selected(result, masks[0])


def power(p: Pending, plain: Any, base: Any, exponent: Any, **named: Any) -> Any:
    """As the operator has it: on NumPy's own floats, some exponents stand for other ufuncs."""
    x = p.current(base.values if type(base) is Selected else base)
    is_array = type(x) in ARRAYS or (type(x) is Lazy and not x.is_scalar)
    if is_array and type(exponent) in (int, float):
        p.tape.pin(exponent)
        name = (
            _AS_FUNCTIONS.get(exponent) if x.dtype.kind in "fc" and x.dtype.isbuiltin == 1 else None
        )
        if name:
            return call(p, FUNCTIONS[name], getattr(np, name), base, **named)
    if named:
        return call(p, FUNCTIONS["power"], np.power, base, exponent, **named)
    return call(p, FUNCTIONS["power"], plain, base, exponent)


def in_place(p: Pending, name: str, x: Any, y: Any) -> Any:
    """`x += y` and the like, for an array or a selection."""
    target = x.values if type(x) is Selected else x
    if target is not x:
        result = (
            power(p, np.power, x, y)
            if name == "power"
            else call(p, FUNCTIONS[name], getattr(np, name), x, y)
        )
        if not np.can_cast(result.values.dtype, target.dtype, "same_kind"):
            raise Decline
        x.values = copied(p, result.values, target.dtype)
        return x
    if name == "power":
        power(p, np.power, x, y, out=x)
    else:
        call(p, FUNCTIONS[name], getattr(np, name), x, y, out=x)
    return x
