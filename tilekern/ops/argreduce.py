"""Where the extremes are. The first of equals wins, -0 equals +0, and the first NaN wins."""

from collections.abc import Callable, Sequence

from .._call import signatures
from .._call.declare import arg_reduction, inputs, public
from .._call.options import ORDER, OUT, flag
from .._ir.building import BOOL, Builder, Value, own_dtype
from .._ir.dtypes.order import Order
from .._ir.dtypes.table import REALS, row_for
from .._ir.ops import Expansion, Options, Parameter
from .._ir.promotion import INDEX, INDEX_DTYPES, Request, kind_rank, values_and_indices
from .._ir.rules import SELECT, Loop
from .._kernels.extremes import ALL_SKIPPED, merging, search
from ._reducing import ordered_dtype

_LARGEST, _SMALLEST = Order(largest=True), Order(largest=False)
_FILL = Parameter("fill", default=None)
_Results = Sequence[Value]


def _find(
    graph: Builder,
    args: Sequence[Value],
    options: Options,
    order: Order,
    part: int = 0,
    *,
    with_value: bool = False,
) -> _Results:
    """The index, or the value and the index. `part` is the index's place among the results."""
    dtype, out, refuses = ordered_dtype(graph, args[0]), options["out"][part], order.skips_nan
    if out is not None and row_for(graph.name, out) not in INDEX_DTYPES:
        raise TypeError(f"{graph.name}: indices cannot go into an out of dtype {out}; use np.intp")
    order = Order(order.largest, order.skips_nan or bool(options["skipna"])).on(dtype)
    rank, index, *value = graph.reduce(search(dtype, order, with_value), args[0])
    if refuses and order.skips_nan:
        (is_all_nan,) = graph.apply(
            ALL_SKIPPED, Loop((own_dtype(graph.name, rank),), (BOOL,)), [rank]
        )
        if args[1].type is None:
            graph.refuse(
                is_all_nan, ValueError, "All-NaN slice encountered; pass fill=, or drop such slices"
            )
        elif kind_rank(graph.name, args[1].type) > kind_rank(graph.name, int):
            raise TypeError(f"{graph.name}: fill is an index, so it must be an integer")
        else:
            (index,) = graph.apply(
                SELECT, Loop((BOOL, INDEX, INDEX), (INDEX,)), [is_all_nan, args[1], index]
            )
    return [*value, index]


def _merge(graph: Builder, args: Sequence[Value], options: Options, largest: bool) -> _Results:
    loop = values_and_indices(Request(graph.name, [each.type for each in args], options["out"]))
    if loop.inputs[0] not in REALS:
        raise TypeError(f"{graph.name}: dtype {loop.inputs[0]} has no order; merge real arrays")
    return graph.apply(merging(Order(largest, options["skip_nan"])), loop, args)


_merging: Callable[[Expansion], signatures.Merge] = public(
    (*inputs("v0 i0 v1 i1"), OUT, flag("skip_nan"), ORDER),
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
    return _find(graph, args, options, _LARGEST)


@arg_reduction("index")
def argmin(graph: Builder, args: Sequence[Value], options: Options) -> _Results:
    """The index of the first smallest element, or of the first NaN.

    >>> tk.argmin([[1, 7, 7], [9, 0, 2]])
    np.int64(4)
    """
    return _find(graph, args, options, _SMALLEST)


@arg_reduction("index", extra=[_FILL])
def nanargmax(graph: Builder, args: Sequence[Value], options: Options) -> _Results:
    """The index of the first largest element that is not NaN.

    An all-NaN slice is a ValueError, or has the index `fill`.

    >>> tk.nanargmax([np.nan, -np.inf])
    np.int64(1)
    """
    return _find(graph, args, options, Order(largest=True, skips_nan=True))


@arg_reduction("index", extra=[_FILL])
def nanargmin(graph: Builder, args: Sequence[Value], options: Options) -> _Results:
    """The index of the first smallest element that is not NaN.

    An all-NaN slice is a ValueError, or has the index `fill`.

    >>> tk.nanargmin([[np.nan, 4], [2, 3]], axis=0)
    array([1, 1])
    """
    return _find(graph, args, options, Order(largest=False, skips_nan=True))


@arg_reduction("value", "index")
def max_with_index(graph: Builder, args: Sequence[Value], options: Options) -> _Results:
    """`(values, indices)` of `argmax`, in one pass. Each value is the element at its index.

    >>> tk.max_with_index([[1, 7, 7], [9, 0, 2]], axis=1)
    (array([7, 9]), array([1, 0]))
    """
    return _find(graph, args, options, _LARGEST, 1, with_value=True)


@arg_reduction("value", "index")
def min_with_index(graph: Builder, args: Sequence[Value], options: Options) -> _Results:
    """`(values, indices)` of `argmin`, in one pass. Each value is the element at its index.

    >>> tk.min_with_index([3.0, -1.0, -1.0])
    (np.float64(-1.0), np.int64(1))
    """
    return _find(graph, args, options, _SMALLEST, 1, with_value=True)


@arg_reduction("index", "index")
def argminmax(graph: Builder, args: Sequence[Value], options: Options) -> _Results:
    """`(argmin, argmax)`, in one pass.

    >>> tk.argminmax([3, 9, 1])
    (np.int64(2), np.int64(1))
    """
    return [
        _find(graph, args, options, order, n)[0] for n, order in enumerate((_SMALLEST, _LARGEST))
    ]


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
