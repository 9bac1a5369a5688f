"""Sums, products and truth. Narrow floats accumulate in float32, and the result is rounded once."""

from collections.abc import Sequence

import numpy as np

from .._call.declare import reduction, truth_reduction
from .._ir.building import BOOL, Builder, Value, constant, own_dtype
from .._ir.catalog import call
from .._ir.graph import Redo
from .._ir.ops import Options
from .._kernels.sums import summing
from ._reducing import (
    computed,
    folded,
    initial_as,
    mask_of,
    masked,
    reduced_dtype,
    summed,
    truth,
    without_nan,
)

_PARAMETERS = "a axis dtype out keepdims initial where"
_PRODUCT_SETTINGS = tuple({"skipna": a, "careful": b} for a in (False, True) for b in (False, True))


def sum_of(graph: Builder, args: Sequence[Value], options: Options, skips_nan: bool) -> list[Value]:
    (x, initial, where), dtype = args, reduced_dtype(graph, np.add, args[0], options)
    total = summed(graph, x, dtype, mask_of(graph, where), skips_nan).total
    if initial.type is not None or dtype.part.format:  # as in NumPy, a sum starts at +0
        start = constant(0.0) if initial.type is None else initial_as(graph, initial, dtype)
        total = call(graph, "add", total, graph.read(start, own_dtype(graph.name, total)))
    return [graph.read(total, dtype)]


def product_of(
    graph: Builder, args: Sequence[Value], options: Options, skips_nan: bool
) -> list[Value]:
    (x, initial, where), dtype = args, reduced_dtype(graph, np.multiply, args[0], options)
    x, mask = computed(graph, x, dtype), mask_of(graph, where)
    x = masked(graph, without_nan(graph, x, mask) if skips_nan else mask, x, constant(1))
    product = folded(graph, "multiply", x, 1)
    if dtype.part.format:
        is_sound = call(
            graph,
            "logical_and",
            call(graph, "isfinite", product),
            call(graph, "not_equal", product, constant(0)),
        )
        if options["careful"]:
            product = masked(
                graph, is_sound, product, folded(graph, "multiply", x, 1, in_order=True)
            )
        else:
            graph.refuse(call(graph, "logical_not", is_sound), Redo, "")
    if initial.type is not None:
        product = call(
            graph,
            "multiply",
            computed(graph, initial_as(graph, initial, dtype), dtype.compute_dtype),
            product,
        )
    return [graph.read(product, dtype)]


@reduction(_PARAMETERS)
def sum(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """The sum. Its error grows with the logarithm of the length, on every axis. Integers wrap.

    >>> tk.sum(np.ones((1000, 2), ml_dtypes.bfloat16), axis=0).tolist()
    [1000.0, 1000.0]
    """
    return sum_of(graph, args, options, options["skipna"])


@reduction(_PARAMETERS, settings=({},))
def nansum(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """The sum of what is not NaN.

    >>> tk.nansum([[1, np.nan], [np.nan, np.nan]], axis=1)
    array([1., 0.])
    """
    return sum_of(graph, args, options, True)


@reduction(_PARAMETERS, settings=_PRODUCT_SETTINGS)
def prod(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """The product, in any order. One that comes out zero, infinite or NaN is redone in order.

    >>> tk.prod([[1, 2], [3, 4]], axis=1)
    array([ 2, 12])
    """
    return product_of(graph, args, options, options["skipna"])


@reduction(_PARAMETERS, settings=_PRODUCT_SETTINGS[:2])
def nanprod(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """The product of what is not NaN.

    >>> tk.nanprod([2, np.nan, 4])
    np.float64(8.0)
    """
    return product_of(graph, args, options, True)


@truth_reduction("a axis out keepdims * where", settings=({},))
def any(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """Whether some element is nonzero. It stops soon after the first.

    >>> tk.any([[0, 0], [0, np.nan]], axis=1)
    array([False,  True])
    """
    x = masked(graph, mask_of(graph, args[1]), graph.read(args[0], BOOL), constant(False))
    return [truth(graph, x, of_any=True)]


@truth_reduction("a axis out keepdims * where", settings=({},))
def all(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """Whether every element is nonzero. It stops soon after the first that is not.

    >>> tk.all([[1, 0], [1, 2]], axis=1)
    array([False,  True])
    """
    x = masked(graph, mask_of(graph, args[1]), graph.read(args[0], BOOL), constant(True))
    return [truth(graph, x, of_any=False)]


@reduction("a axis * keepdims out", settings=({},), indices=(1,))
def count_nonzero(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """How many elements are nonzero. NaN is.

    >>> tk.count_nonzero([[0, 3, np.nan], [0, 0, -0.0]], axis=1)
    array([2, 0])
    """
    return graph.reduce(summing(BOOL), args[0])
