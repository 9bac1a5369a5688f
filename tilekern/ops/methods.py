"""The methods `reduce` and `accumulate`. Each is an op of its own, named like `add.reduce`."""

import math
from collections.abc import Sequence

import numpy as np

from .._call.declare import reduction
from .._call.options import AXIS
from .._ir.building import BOOL, Builder, Value, constant
from .._ir.catalog import call
from .._ir.dtypes.order import Order
from .._ir.ops import Options
from ._reducing import computed, folded, initial_as, mask_of, masked, reduced_dtype, truth
from .cumulative import on_one_axis, running
from .extremes import extreme_of
from .sums import product_of, sum_of

_FIRST_AXIS = AXIS._replace(default=0)
_ORDERS = {
    "maximum": Order(largest=True),
    "minimum": Order(largest=False),
    "fmax": Order(largest=True, skips_nan=True),
    "fmin": Order(largest=False, skips_nan=True),
}
_LOGIC = [f"{family}_{name}" for family in ("bitwise", "logical") for name in ("and", "or", "xor")]


def _reduced(op: str, graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    if op in ("add", "multiply"):
        return (sum_of if op == "add" else product_of)(graph, args, options, False)
    (x, initial, where), ufunc = args, getattr(np, op)
    dtype = reduced_dtype(graph, ufunc, x, options)
    if op in _ORDERS:
        return extreme_of(graph, [graph.read(x, dtype), initial, where], options, _ORDERS[op])
    identity = constant(np.array(ufunc.identity).astype(dtype.compute_dtype.numpy)[()])
    x = masked(graph, mask_of(graph, where), computed(graph, x, dtype), identity)
    if dtype is BOOL and not op.endswith("xor"):
        result = truth(graph, x, of_any=op.endswith("or"))
    else:
        result = folded(graph, op, x, ufunc.identity)
    start = (
        identity
        if initial.type is None
        else graph.read(initial_as(graph, initial, dtype), dtype.compute_dtype)
    )
    return [graph.read(call(graph, op, start, result), dtype)]


def _declare(op: str) -> None:
    def reduce(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
        """The op, repeated until the axes are gone, as in NumPy. The default is the first axis."""
        return _reduced(op, graph, args, options)

    def accumulate(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
        """The op's results so far along an axis, in order, as in NumPy."""
        return running(graph, op, args[0], options, False)

    reduce.__name__, accumulate.__name__ = f"{op}.reduce", f"{op}.accumulate"
    reduction(
        "array axis dtype out keepdims initial where",
        _FIRST_AXIS,
        settings=({}, {"careful": True}),
        of_nothing=math.nan if op in _ORDERS else 0,
    )(reduce)
    reduction("array axis dtype out", _FIRST_AXIS, settings=({},), detour=on_one_axis)(accumulate)


for _op in ("add", "multiply", *_ORDERS, "logaddexp", "gcd", *_LOGIC):
    _declare(_op)
