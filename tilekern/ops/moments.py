"""Means and variances. A variance takes two passes, the second over the data while it is in cache."""

import math
from collections.abc import Sequence

import numpy as np

from .._call.declare import reduction
from .._ir.building import HELD_AS, Builder, Value, constant, own_dtype
from .._ir.catalog import call
from .._ir.dtypes.table import COMPLEX, FLOATS, DType, row_for
from .._ir.ops import Options
from .._ir.promotion import common_dtype
from .._ir.rules import Loop, Rules
from .._kernels.sums import has_nan
from .._language.lanes import fma
from ._reducing import DOUBLE, computed, mask_of, masked, reduced_dtype, summed, without_nan

_MEAN = "a axis dtype out keepdims * where"
_VARIANCE = "a axis dtype out ddof keepdims * where mean correction"
_SQUARED_SIZE = Rules("squared_size", {COMPLEX: lambda z: fma(z[0], z[0], z[1] * z[1])})
_OVER_REAL = Rules("over_real", {COMPLEX: lambda z, n: (z[0] / n, z[1] / n)}, 8)


def _dtype_for(graph: Builder, x: Value, options: Options, skips_nan: bool) -> DType:
    own = own_dtype(graph.name, x)
    for name, given in ("dtype", options["dtype"]), ("out", options["out"][0]):
        if (
            skips_nan
            and own.part.format
            and given is not None
            and not row_for(graph.name, given).part.format
        ):
            raise TypeError(f"{graph.name}: for an array of floats, {name} must be of floats too")
    return (
        reduced_dtype(graph, np.add, x, options) if own.part.format or options["dtype"] else DOUBLE
    )


def _mean(
    graph: Builder, x: Value, dtype: DType, mask: Value | None, skips_nan: bool
) -> tuple[Value, Value]:
    """In 64 bits, and the count."""
    own = own_dtype(graph.name, x)
    is_exact = dtype is DOUBLE and not own.part.format and own.bits < 32  # no count can wrap it
    total, count = summed(graph, x, HELD_AS[int] if is_exact else dtype, mask, skips_nan)
    if dtype in COMPLEX:
        wide = HELD_AS[complex]
        return graph.apply(_OVER_REAL, Loop((wide, DOUBLE), (wide,)), [total, count])[0], count
    total = graph.read(total if dtype in FLOATS else graph.read(total, dtype), DOUBLE)
    return call(graph, "divide", total, count), count


def _mean_of(
    graph: Builder, args: Sequence[Value], options: Options, skips_nan: bool
) -> list[Value]:
    dtype = _dtype_for(graph, args[0], options, skips_nan)
    return [graph.read(_mean(graph, args[0], dtype, mask_of(graph, args[1]), skips_nan)[0], dtype)]


def _variance(
    graph: Builder,
    args: Sequence[Value],
    options: Options,
    skips_nan: bool,
    *,
    takes_root: bool = False,
) -> list[Value]:
    (x, ddof, where, given), dtype = args, _dtype_for(graph, args[0], options, skips_nan)
    own, mask = own_dtype(graph.name, x), mask_of(graph, where)
    if given.type is not None and options["dtype"] is None and own.part.format:
        dtype = common_dtype(graph.name, [dtype.numpy, given.type])
    if given.type is not None and own not in COMPLEX and own_dtype(graph.name, given) in COMPLEX:
        raise TypeError(f"{graph.name}: the array is real, so its mean cannot be complex")
    skips_nan = skips_nan and has_nan(own)
    mean, count = _mean(graph, x, dtype, mask, skips_nan)
    # As in NumPy, `dtype` is that of the sums, and does not narrow the differences.
    wide = common_dtype(graph.name, [own.compute_dtype.numpy, dtype.compute_dtype.numpy, float])
    mean = graph.read(
        given if given.type is not None else computed(graph, mean, dtype.compute_dtype), wide
    )
    x = graph.read(x, wide)
    difference = call(graph, "subtract", x, mean)
    if wide in COMPLEX:
        (square,) = graph.apply(_SQUARED_SIZE, Loop((wide,), (wide.part,)), [difference])
    else:
        square = call(graph, "square", difference)
    square = masked(graph, without_nan(graph, x, mask) if skips_nan else mask, square, constant(0))
    total = graph.read(summed(graph, square, dtype.part.compute_dtype).total, DOUBLE)
    if own_dtype(graph.name, ddof) in COMPLEX:
        raise TypeError(f"{graph.name}: ddof must be a real number")
    freedom = call(graph, "subtract", count, graph.read(ddof, DOUBLE))
    has_some = call(graph, "greater", freedom, constant(0.0))
    result = call(
        graph,
        "divide",
        total,
        masked(graph, has_some, freedom, constant(math.nan if skips_nan else 0.0)),
    )
    result = call(graph, "sqrt", result) if takes_root else result
    return [graph.read(result, dtype if options["dtype"] else dtype.part)]


@reduction(_MEAN)
def mean(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """The sum over the count. That of integers is float64.

    >>> tk.mean([[1, 2], [3, 6]], axis=0)
    array([2., 4.])
    """
    return _mean_of(graph, args, options, options["skipna"])


@reduction(_MEAN, settings=({},))
def nanmean(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """The mean of what is not NaN, or NaN if nothing is.

    >>> tk.nanmean([[1, np.nan, 3], [np.nan] * 3], axis=1)
    array([ 2., nan])
    """
    return _mean_of(graph, args, options, True)


@reduction(_VARIANCE)
def var(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """The sum of squared distances from the mean, over the count less `ddof`.

    >>> tk.var(2.0**30 + np.arange(4))
    np.float64(1.25)
    """
    return _variance(graph, args, options, options["skipna"])


@reduction(_VARIANCE, settings=({},))
def nanvar(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """The variance of what is not NaN, or NaN if no more than `ddof` elements are.

    >>> tk.nanvar([2, np.nan, 6], ddof=1)
    np.float64(8.0)
    """
    return _variance(graph, args, options, True)


@reduction(_VARIANCE)
def std(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """The square root of the variance.

    >>> tk.std([[2, 6], [1, 1]], axis=1)
    array([2., 0.])
    """
    return _variance(graph, args, options, options["skipna"], takes_root=True)


@reduction(_VARIANCE, settings=({},))
def nanstd(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """The square root of `nanvar`.

    >>> tk.nanstd([2, np.nan, 6])
    np.float64(2.0)
    """
    return _variance(graph, args, options, True, takes_root=True)
