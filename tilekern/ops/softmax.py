"""Exponentials that are scaled by their sum. They have SciPy's values and the dtypes of `exp`."""

import math
from collections.abc import Sequence

import numpy as np

from .._call.declare import reduction, scan
from .._ir.building import Builder, Value, constant
from .._ir.catalog import call
from .._ir.dtypes.order import Order
from .._ir.dtypes.table import DType
from .._ir.ops import Options
from .._ir.promotion import Request, resolve
from ._reducing import DOUBLE, extremum, masked, ordered_dtype, summed


def _start(graph: Builder, x: Value, options: Options) -> tuple[DType, Value, Value]:
    """The result's dtype. Then the elements and their maximum, in the one that is computed in."""
    own = ordered_dtype(graph, x)
    dtype = resolve(np.exp, Request(graph.name, [own.numpy], options["out"]))[-1]
    top = extremum(graph, x, Order(largest=True))
    return dtype, graph.read(x, dtype.compute_dtype), graph.read(top, dtype.compute_dtype)


@scan("x / axis out", settings=({},), of_nothing=None)
def softmax(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """`exp(x) / sum(exp(x))`, without overflow.

    >>> tk.softmax([[1000.0, 1000.0], [0.0, -np.inf]], axis=1)
    array([[0.5, 0.5],
           [1. , 0. ]])
    """
    dtype, x, top = _start(graph, args[0], options)
    shares = call(graph, "exp", call(graph, "subtract", x, top))
    scale = call(graph, "reciprocal", summed(graph, shares, dtype.compute_dtype).total)
    return [
        graph.read(call(graph, "multiply", shares, graph.read(scale, dtype.compute_dtype)), dtype)
    ]


@scan("x / axis out", settings=({},), of_nothing=None)
def log_softmax(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """`log(softmax(x))`, which does not underflow.

    >>> tk.log_softmax([0.0, -1000.0])
    array([    0., -1000.])
    """
    dtype, x, top = _start(graph, args[0], options)
    gap = call(graph, "subtract", x, masked(graph, call(graph, "isfinite", top), top, constant(0)))
    log = call(graph, "log", summed(graph, call(graph, "exp", gap), dtype.compute_dtype).total)
    return [graph.read(call(graph, "subtract", gap, graph.read(log, dtype.compute_dtype)), dtype)]


@reduction("x / axis out keepdims", settings=({},), of_nothing=-math.inf)
def logsumexp(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """`log(sum(exp(x)))`, without overflow. Terms far below the largest still count.

    >>> tk.logsumexp([[-50.0, 0.0], [1000.0, 1000.0]], axis=1)
    array([1.92874985e-22, 1.00069315e+03])
    """
    dtype, x, top = _start(graph, args[0], options)
    # The terms that are exactly 1 are skipped as NaN and counted, so that they drown no others.
    shares = call(graph, "exp", call(graph, "subtract", x, top))
    shares = masked(graph, call(graph, "less", x, top), shares, constant(math.nan))
    total, count = summed(graph, shares, dtype.compute_dtype, skips_nan=True)
    ones = call(graph, "subtract", graph.read(graph.length(), DOUBLE), count)
    rest = call(graph, "add", total, call(graph, "subtract", ones, constant(1.0)))
    return [
        graph.read(call(graph, "add", graph.read(top, DOUBLE), call(graph, "log1p", rest)), dtype)
    ]
