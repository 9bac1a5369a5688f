"""The steps that the declarations of reductions share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._ir.building import BOOL, HELD_AS, Builder, Value, constant, own_dtype
from .._ir.catalog import OPS, call
from .._ir.dtypes.order import Order
from .._ir.dtypes.table import DTYPES, REALS, DType, row_for
from .._ir.graph import Redo
from .._ir.ops import Options
from .._ir.rules import SELECT, Loop, Rules
from .._kernels.extremes import IS_MINUS_ZERO, any_extreme, extreme, search
from .._kernels.folding import folding, folding_in_order
from .._kernels.sums import FROM_PARTS, TOTAL, has_nan, summing, summing_numbers

DOUBLE = HELD_AS[float]


class Sum(NamedTuple):
    total: Value  # in 64 bits, or for a complex dtype two of those
    terms: Value  # their number, as float64


def ordered_dtype(graph: Builder, x: Value) -> DType:
    dtype = own_dtype(graph.name, x)
    if dtype not in REALS:
        raise TypeError(f"{graph.name}: dtype {dtype} has no order; reduce a real array")
    return dtype


def reduced_dtype(graph: Builder, ufunc: np.ufunc, x: Value, options: Options) -> DType:
    """That in which NumPy's `reduce` works, which `out` may widen."""
    own, out, dtype = own_dtype(graph.name, x).numpy, options["out"][0], options.get("dtype")
    signature = None if dtype is None else row_for(graph.name, dtype).numpy, None, None
    try:
        found = ufunc.resolve_dtypes(
            (out, own, None), signature=signature, casting="unsafe", reduction=True
        )
    except TypeError:
        raise TypeError(
            f"{graph.name}: dtype {dtype or own} is not supported; pass another dtype="
        ) from None
    return row_for(graph.name, found[0])


def computed(graph: Builder, x: Value, dtype: DType) -> Value:
    """Rounded to a dtype, and then in the one that rules compute in."""
    is_unrounded = graph.is_wide and x.type == dtype.numpy
    return graph.read(x if is_unrounded else graph.read(x, dtype), dtype.compute_dtype)


def mask_of(graph: Builder, where: Value) -> Value | None:
    if where.type is bool and where.number:
        return None
    if np.dtype(where.type) != bool:
        raise TypeError(f"{graph.name}: where= must be of dtype bool, not {np.dtype(where.type)}")
    return where


def without_nan(graph: Builder, x: Value, mask: Value | None) -> Value | None:
    """The mask, less where `x` is NaN."""
    if not has_nan(own_dtype(graph.name, x)):
        return mask
    is_number = call(graph, "equal", x, x)
    return call(graph, "logical_and", mask, is_number) if mask else is_number


def masked(graph: Builder, mask: Value | None, x: Value, otherwise: Value) -> Value:
    dtype = own_dtype(graph.name, x)
    return (
        graph.apply(SELECT, Loop((BOOL, dtype, dtype), (dtype,)), [mask, x, otherwise])[0]
        if mask
        else x
    )


def summed(
    graph: Builder, x: Value, dtype: DType, mask: Value | None = None, skips_nan: bool = False
) -> Sum:
    """Of the elements in a dtype. What is not asked of it costs nothing."""
    own = own_dtype(graph.name, x)
    is_exact = not (own.part.format or dtype.part.format) and dtype is not BOOL  # wrapping commutes
    dtype = own if is_exact else dtype
    skips_nan = skips_nan and has_nan(dtype)
    if (
        mask
        or graph.is_wide
        or (dtype.format and dtype.format.limits[0] > 0)
        or dtype.kind == "complex"
    ):
        x, dtype = computed(graph, x, dtype), dtype.compute_dtype
    if skips_nan and not mask and dtype in REALS:
        *states, count = graph.reduce(summing_numbers(dtype), x)
        return Sum(_total(graph, states), count)
    mask = without_nan(graph, x, mask) if skips_nan else mask
    states = graph.reduce(summing(dtype), masked(graph, mask, x, constant(0)))
    count = graph.reduce(summing(BOOL), mask)[0] if mask else graph.length()
    return Sum(_total(graph, states), graph.read(count, DOUBLE))


def _total(graph: Builder, states: Sequence[Value]) -> Value:
    if len(states) == 4:
        parts = _total(graph, states[:2]), _total(graph, states[2:])
        return graph.apply(FROM_PARTS, Loop((DOUBLE, DOUBLE), (DTYPES["complex128"],)), parts)[0]
    if len(states) == 2:
        return graph.apply(TOTAL, Loop((DOUBLE, DOUBLE), (DOUBLE,)), states)[0]
    return states[0]


def truth(graph: Builder, x: Value, *, of_any: bool) -> Value:
    return graph.reduce(extreme(BOOL, Order(largest=of_any)), x)[0]


def extremum(graph: Builder, x: Value, order: Order, is_careful: bool | None = None) -> Value:
    """Of +0 and -0 the first wins, which takes a search. If `is_careful` is None, either may."""
    dtype = graph.held_as(x.ref) if x.ref else ordered_dtype(graph, x)
    order = order.on(dtype)
    reducer = search(dtype, order, True) if dtype.format and is_careful else extreme(dtype, order)
    reducer = any_extreme(dtype, order) if is_careful is None else reducer
    value = graph.reduce(reducer, x)[-1]
    if dtype.format and is_careful is False and not reducer.searches:
        (is_minus_zero,) = graph.apply(IS_MINUS_ZERO, Loop((dtype,), (BOOL,)), [value])
        graph.refuse(is_minus_zero, Redo, "")
    return graph.read(value, own_dtype(graph.name, x)) if dtype.format else value


def rules_of(op: str, dtype: DType, name: str) -> Rules:
    expansion: Any = OPS[op].expand
    rules: Rules = expansion.rules["high"]
    if not rules.find(dtype):
        raise TypeError(f"{name}: dtype {dtype} is not supported; convert the array")
    return rules


def folded(graph: Builder, op: str, x: Value, identity: Any, *, in_order: bool = False) -> Value:
    """By an op's own rule. `x` is in a dtype that rules compute in."""
    dtype = own_dtype(graph.name, x)
    rules = rules_of(op, dtype, graph.name)
    if in_order:
        return graph.reduce(folding_in_order(rules, dtype, False), x)[0]
    bits = np.array(identity).astype(dtype.part.numpy).tobytes()
    return graph.reduce(folding(rules, dtype, int.from_bytes(bits, "little", signed=True)), x)[0]


def initial_as(graph: Builder, initial: Value, dtype: DType) -> Value:
    if own_dtype(graph.name, initial).kind == "complex" != dtype.kind:
        raise TypeError(f"{graph.name}: initial is complex, but the result's dtype is {dtype}")
    return graph.read(initial, dtype.compute_dtype if dtype.part.format else dtype)
