"""Medians and linear quantiles. They interpolate between the ranked elements as NumPy does."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .._kernels.analysis.ordering import MOST_ROWS
from .foreign import LEAST_SHARED, along
from .forms import LEAST_ELEMENTS, is_in_c_order, require, require_plain
from .sorting import ranked

# Before 2.4, NumPy rounds a quantile that is a Python number to the data's dtype.
HAS_WEAK_QUANTILES = np.lib.NumpyVersion(np.__version__) >= "2.4.0"
_ROWS_AT_ONCE = 16


def _on_one_axis(
    a: Any, axis: Any, keepdims: Any, least: int = LEAST_ELEMENTS
) -> tuple[Any, int, tuple[int, ...]]:
    """Return the array with its reduced axes merged, that axis, and the shape of one statistic."""
    require_plain(a)
    require(a.size >= least and a.dtype.char not in "eg" and type(keepdims) is bool)
    axes = normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim)
    kept = [n for n in range(a.ndim) if n not in axes]
    require(axes and is_in_c_order(tuple(a.strides[n] for n in kept)))
    shape = tuple(1 if n in axes else a.shape[n] for n in (range(a.ndim) if keepdims else kept))
    if len(axes) == 1:
        return a, axes[0], shape
    merged = a.transpose(*kept, *sorted(axes)).reshape(*(a.shape[n] for n in kept), -1)
    return merged, len(kept), shape


def _pairs(a: Any, axis: int, lows: Any, highs: Any) -> tuple[Any, Any, Any]:
    """Return the elements of two lists of ranks, and the greatest element if it may be NaN."""
    last = [a.shape[axis] - 1] if a.dtype.kind == "f" else []
    ranks = sorted({*lows, *highs, *last})
    found = ranked(a, axis, ranks)

    def rows(wanted: Any) -> Any:
        places = [ranks.index(rank) for rank in wanted]
        return found[places] if len(places) > 1 else found[places[0], None]

    return rows(lows), rows(highs), found[-1] if last else None


def _with_nans(result: Any, greatest: Any) -> Any:
    if greatest is not None and np.isnan(greatest.max()):
        np.copyto(result, greatest, where=np.isnan(greatest))
    return result


def _halfway(low: Any, high: Any) -> Any:
    total = np.add(low, high, dtype=low.dtype if low.dtype.kind == "f" else float)
    total += 0.0  # NumPy's mean starts from a positive zero.
    total /= 2
    return total


def median(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    a, axis, shape = _on_one_axis(a, axis, keepdims)
    length = a.shape[axis]
    low, high, greatest = _pairs(a, axis, [(length - 1) // 2], [length // 2])
    result = low + 0.0 if length % 2 else _halfway(low, high)
    return _shaped(_with_nans(result, greatest), shape)


def _fractions(a: Any, q: Any, scale: int) -> tuple[Any, bool]:
    """Return the quantiles as a vector, and whether they adapt to the data's dtype as Python's numbers do."""
    require(type(q) in (int, float, list, tuple, np.ndarray, np.float64))
    given, is_weak = np.asarray(q), type(q) in (int, float)
    require(given.ndim < 2 and given.size and given.dtype in (float, int)[: 1 + (scale != 1)])
    require(a.dtype != np.float32 or HAS_WEAK_QUANTILES or not (is_weak or scale != 1))
    fractions = given.ravel() / scale
    require(fractions.min() >= 0 and fractions.max() <= 1)
    return fractions, is_weak


def _between(low: Any, high: Any, share: Any, is_weak: bool) -> Any:
    """Interpolate from the nearer element."""
    dtype = low.dtype if is_weak and low.dtype.kind == "f" else float
    width = high - low
    up, down = share.astype(dtype), (1 - share).astype(dtype)
    if share.size == 1:
        return high - width * down if share.item() >= 0.5 else low + width * up
    return np.where(share >= 0.5, high - width * down, low + width * up)


def _neighbours(counts: Any, fractions: Any) -> tuple[Any, Any, Any]:
    """Return the two ranks around each quantile, and its share of the way between them."""
    positions = (counts - 1) * fractions
    lows = np.floor(positions).astype(np.intp)
    # NumPy approaches a lone element from above, which keeps the sign of a zero.
    return lows, np.minimum(lows + 1, counts - 1), positions - lows + (counts == 1)


def _quantile(
    scale: int,
    /,
    a: Any,
    q: Any,
    axis: Any = None,
    *,
    method: Any = "linear",
    keepdims: Any = False,
) -> Any:
    require(method == "linear")
    a, axis, shape = _on_one_axis(a, axis, keepdims)
    fractions, is_weak = _fractions(a, q, scale)
    lows, highs, shares = _neighbours(a.shape[axis], fractions)
    low, high, greatest = _pairs(a, axis, lows.tolist(), highs.tolist())
    result = _between(low, high, shares.reshape(-1, *[1] * (a.ndim - 1)), is_weak)
    return _shaped(_with_nans(result, greatest), (*np.shape(q), *shape))


def _shaped(result: Any, shape: tuple[int, ...]) -> Any:
    """Reshape a new array in place, so that it still owns its data."""
    result = np.ascontiguousarray(result)
    result.resize(shape, refcheck=False)
    return _unwrapped(result)


def _unwrapped(result: Any) -> Any:
    return result if result.ndim else result[()]


def _without_nans(statistic: Callable[[Any, Any], Any], a: Any, axis: int) -> Any:
    """Return a row of statistics for each slice. They come from sorted columns and their counts of numbers.

    Long slices are sorted a few at a time, since NumPy holds only one of them.
    """
    length = a.shape[axis]
    if length <= MOST_ROWS:
        ordered = ranked(a, axis, range(length)).reshape(length, -1)
        return statistic(ordered, _counts(ordered))

    def task(rows: Any, out: Any) -> None:
        own = rows.copy().reshape(-1, length)
        own.sort()
        counts = length - np.isnan(own).sum(1)
        require(counts.all())
        out[...] = statistic(own.T, counts).reshape(out.shape)

    rows, sample = np.moveaxis(a, axis, -1), statistic(np.ones((1, 1), a.dtype), np.ones(1, int))
    result = np.empty((*rows.shape[:-1], sample.size), sample.dtype)
    if a.size < LEAST_SHARED:
        task(rows, result)
        return result
    return along(task, rows, result, a.ndim - 1)


def _counts(ordered: Any) -> Any:
    """Return how many numbers each column has. NumPy warns of one without any."""
    counts = np.full(ordered.shape[1], len(ordered))
    for stop in range(len(ordered), 0, -_ROWS_AT_ONCE):
        missing = np.isnan(ordered[max(stop - _ROWS_AT_ONCE, 0) : stop])
        counts -= missing.sum(0)
        if not missing[0].any():
            break
    require(counts.all())
    return counts


def _middles(ordered: Any, counts: Any) -> Any:
    columns = np.arange(len(counts))
    return _halfway(ordered[(counts - 1) // 2, columns], ordered[counts // 2, columns])


def _present(a: Any) -> Any:
    own = a[a == a]
    require(own.size >= LEAST_ELEMENTS)
    return own


def nanmedian(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    # NumPy is slow on any number of rows.
    a, axis, shape = _on_one_axis(a, axis, keepdims, least=1)
    require(a.dtype.kind == "f")
    if a.size == a.shape[axis]:
        return _unwrapped(median(_present(a)).reshape(shape))
    result = _without_nans(_middles, a, axis)
    require(math.isfinite(result.sum()))  # With infinities, NumPy's result depends on the length.
    return result.reshape(shape)


def _nanquantile(
    scale: int,
    /,
    a: Any,
    q: Any,
    axis: Any = None,
    *,
    method: Any = "linear",
    keepdims: Any = False,
) -> Any:
    require(method == "linear")
    a, axis, shape = _on_one_axis(a, axis, keepdims, least=1)
    fractions, is_weak = _fractions(a, q, scale)
    if a.size == a.shape[axis]:
        return _unwrapped(_quantile(scale, _present(a), q).reshape((*np.shape(q), *shape)))

    def interpolated(ordered: Any, counts: Any) -> Any:
        columns = np.arange(len(counts))[:, None]
        lows, highs, shares = _neighbours(counts[:, None], fractions)
        return _between(ordered[lows, columns], ordered[highs, columns], shares, is_weak)

    result = _without_nans(interpolated, a, axis)
    if not np.ndim(q):
        return result.reshape(shape)
    return np.moveaxis(result.reshape(*shape, -1), -1, 0)


quantile, percentile = (functools.partial(_quantile, scale) for scale in (1, 100))
nanquantile, nanpercentile = (functools.partial(_nanquantile, scale) for scale in (1, 100))
