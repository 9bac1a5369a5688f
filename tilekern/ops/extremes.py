"""The largest and the smallest element. Of -0 and +0 it is the first."""

import math
from collections.abc import Sequence

from .._call.declare import reduction
from .._ir.building import Builder, Value
from .._ir.catalog import call
from .._ir.dtypes.order import Order
from .._ir.ops import Options
from ._reducing import extremum, initial_as, mask_of, masked, ordered_dtype

SETTINGS = tuple({"skipna": a, "careful": b} for a in (False, True) for b in (False, True))


def extreme_of(
    graph: Builder, args: Sequence[Value], options: Options, order: Order
) -> list[Value]:
    (x, initial, where), dtype = args, ordered_dtype(graph, args[0])
    mask = mask_of(graph, where)
    if initial.type is None:
        if mask:
            raise ValueError(f"{graph.name}: it has no identity, so where= needs an initial=")
        return [extremum(graph, x, order, options["careful"])]
    start = graph.read(initial_as(graph, initial, dtype), dtype)
    found = extremum(graph, masked(graph, mask, x, start), order, options["careful"])
    name = {"max": "maximum", "min": "minimum", "nanmax": "fmax", "nanmin": "fmin"}[order.name]
    return [call(graph, name, found, start)]


@reduction("x / axis out keepdims initial where", settings=SETTINGS, of_nothing=math.nan)
def max(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """The largest element, or NaN if there is one.

    >>> tk.max([[1, 7, 7], [9, 0, 2]], axis=0)
    array([9, 7, 7])
    """
    return extreme_of(graph, args, options, Order(True, bool(options["skipna"])))


@reduction("x / axis out keepdims initial where", settings=SETTINGS, of_nothing=math.nan)
def min(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """The smallest element, or NaN if there is one.

    >>> tk.min([[1, 7, 7], [9, 0, 2]], axis=1, initial=1)
    array([1, 0])
    """
    return extreme_of(graph, args, options, Order(False, bool(options["skipna"])))


@reduction("a axis out keepdims initial where", settings=SETTINGS[:2], of_nothing=math.nan)
def nanmax(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """The largest element that is not NaN, or NaN if there is none.

    >>> tk.nanmax([[1, np.nan], [np.nan, np.nan]], axis=1)
    array([ 1., nan])
    """
    return extreme_of(graph, args, options, Order(largest=True, skips_nan=True))


@reduction("a axis out keepdims initial where", settings=SETTINGS[:2], of_nothing=math.nan)
def nanmin(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """The smallest element that is not NaN, or NaN if there is none.

    >>> tk.nanmin([4, np.nan, 2])
    np.float64(2.0)
    """
    return extreme_of(graph, args, options, Order(largest=False, skips_nan=True))


amax, amin = max, min
