"""Where the extremes are. The first of equals wins, -0 equals +0, and the first NaN wins."""

from collections.abc import Callable, Sequence

import numpy as np

from .._frontend import signatures
from .._frontend.declare import arg_reduction, inputs, public
from .._frontend.options import OUT, flag
from .._ir.building import BOOL, Builder, Value, own_dtype
from .._ir.dtypes.order import Order
from .._ir.dtypes.table import REALS, DType, row_for
from .._ir.graph import Redo
from .._ir.ops import Expansion, Options
from .._ir.promotion import INDEX_DTYPES, Request, values_and_indices
from .._ir.rules import Loop
from .._kernels.extremes import ALL_SKIPPED, IS_MINUS_ZERO, extreme, merging, search

_LARGEST, _SMALLEST = Order(largest=True), Order(largest=False)
_Results = Sequence[Value]


def _ordered_dtype(graph: Builder, x: Value) -> DType:
    dtype = own_dtype(graph.name, x)
    if dtype not in REALS:
        raise TypeError(f"{graph.name}: dtype {dtype} has no order; reduce a real array")
    return dtype


def _find(
    graph: Builder, x: Value, order: Order, out: np.dtype | None, *, with_value: bool = False
) -> _Results:
    """The index, or the value and the index."""
    dtype = _ordered_dtype(graph, x)
    if out is not None and row_for(graph.name, out) not in INDEX_DTYPES:
        raise TypeError(f"{graph.name}: indices cannot go into an out of dtype {out}; use np.intp")
    rank, index, *value = graph.reduce(search(dtype, order.on(dtype), with_value), x)
    if order.on(dtype).skips_nan:
        (is_all_nan,) = graph.apply(
            ALL_SKIPPED, Loop((own_dtype(graph.name, rank),), (BOOL,)), [rank]
        )
        graph.refuse(
            is_all_nan, ValueError, "All-NaN slice encountered; fill or drop such slices first"
        )
    return [*value, index]


def _extreme(graph: Builder, x: Value, order: Order, options: Options) -> _Results:
    dtype = _ordered_dtype(graph, x)
    reducer = search(dtype, order, True) if dtype.format and options["careful"] else extreme(dtype, order)
    value = graph.reduce(reducer, x)[-1]
    if dtype.format and not reducer.searches:  # of +0 and -0 the first wins, which takes a search
        (is_minus_zero,) = graph.apply(IS_MINUS_ZERO, Loop((dtype,), (BOOL,)), [value])
        graph.refuse(is_minus_zero, Redo, "")
    return [value]


def _merge(graph: Builder, args: Sequence[Value], options: Options, largest: bool) -> _Results:
    loop = values_and_indices(Request(graph.name, [each.type for each in args], options["out"]))
    if loop.inputs[0] not in REALS:
        raise TypeError(f"{graph.name}: dtype {loop.inputs[0]} has no order; merge real arrays")
    return graph.apply(merging(Order(largest, options["skip_nan"])), loop, args)


_merging: Callable[[Expansion], signatures.Merge] = public(
    (*inputs("v0 i0 v1 i1"), OUT, flag("skip_nan")),
    4,
    5,
    results=2,
    indices=(1, 3, 5),
    settings=({"skip_nan": False}, {"skip_nan": True}),
)


@arg_reduction("index")
def argmax(graph: Builder, args: Sequence[Value], options: Options) -> _Results:
    """The index of the first largest element, or of the first NaN.

    >>> tk.argmax([[1, 7, 7], [9, 0, 2]], axis=1)
    array([1, 0])
    """
    return _find(graph, args[0], _LARGEST, options["out"][0])


@arg_reduction("index")
def argmin(graph: Builder, args: Sequence[Value], options: Options) -> _Results:
    """The index of the first smallest element, or of the first NaN.

    >>> tk.argmin([[1, 7, 7], [9, 0, 2]])
    np.int64(4)
    """
    return _find(graph, args[0], _SMALLEST, options["out"][0])


@arg_reduction("index")
def nanargmax(graph: Builder, args: Sequence[Value], options: Options) -> _Results:
    """The index of the first largest element that is not NaN. An all-NaN slice is a ValueError.

    >>> tk.nanargmax([np.nan, -np.inf])
    np.int64(1)
    """
    return _find(graph, args[0], Order(largest=True, skips_nan=True), options["out"][0])


@arg_reduction("index")
def nanargmin(graph: Builder, args: Sequence[Value], options: Options) -> _Results:
    """The index of the first smallest element that is not NaN. An all-NaN slice is a ValueError.

    >>> tk.nanargmin([[np.nan, 4], [2, 3]], axis=0)
    array([1, 1])
    """
    return _find(graph, args[0], Order(largest=False, skips_nan=True), options["out"][0])


@arg_reduction("value")
def max(graph: Builder, args: Sequence[Value], options: Options) -> _Results:
    """The largest element, or NaN if there is one.

    >>> tk.max([[1, 7, 7], [9, 0, 2]], axis=0)
    array([9, 7, 7])
    """
    return _extreme(graph, args[0], _LARGEST, options)


@arg_reduction("value")
def min(graph: Builder, args: Sequence[Value], options: Options) -> _Results:
    """The smallest element, or NaN if there is one.

    >>> tk.min([[1, 7, 7], [9, 0, 2]], axis=1, keepdims=True)
    array([[1],
           [0]])
    """
    return _extreme(graph, args[0], _SMALLEST, options)


@arg_reduction("value", "index")
def max_with_index(graph: Builder, args: Sequence[Value], options: Options) -> _Results:
    """`(values, indices)` of `argmax`, in one pass. Each value is the element at its index.

    >>> tk.max_with_index([[1, 7, 7], [9, 0, 2]], axis=1)
    (array([7, 9]), array([1, 0]))
    """
    return _find(graph, args[0], _LARGEST, options["out"][1], with_value=True)


@arg_reduction("value", "index")
def min_with_index(graph: Builder, args: Sequence[Value], options: Options) -> _Results:
    """`(values, indices)` of `argmin`, in one pass. Each value is the element at its index.

    >>> tk.min_with_index([3.0, -1.0, -1.0])
    (np.float64(-1.0), np.int64(1))
    """
    return _find(graph, args[0], _SMALLEST, options["out"][1], with_value=True)


@arg_reduction("index", "index")
def argminmax(graph: Builder, args: Sequence[Value], options: Options) -> _Results:
    """`(argmin, argmax)`, in one pass.

    >>> tk.argminmax([3, 9, 1])
    (np.int64(2), np.int64(1))
    """
    orders = zip((_SMALLEST, _LARGEST), options["out"], strict=True)
    return [_find(graph, args[0], order, out)[0] for order, out in orders]


@_merging
def merge_argmax(graph: Builder, args: Sequence[Value], options: Options) -> _Results:
    """The larger of two partial `(values, indices)`, elementwise.

    NaN wins, or loses with `skip_nan`. Ties go to the lower index, so merges may come in any order.

    >>> tk.merge_argmax([5, 2], [0, 1], [5, 8], [10, 11])
    (array([5, 8]), array([ 0, 11]))
    """
    return _merge(graph, args, options, largest=True)


@_merging
def merge_argmin(graph: Builder, args: Sequence[Value], options: Options) -> _Results:
    """The smaller of two partial `(values, indices)`, elementwise.

    NaN wins, or loses with `skip_nan`. Ties go to the lower index, so merges may come in any order.

    >>> tk.merge_argmin([np.nan], [0], [8.0], [10], skip_nan=True)
    (array([8.]), array([10]))
    """
    return _merge(graph, args, options, largest=False)
