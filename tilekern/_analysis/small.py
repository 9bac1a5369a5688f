"""Order statistics and histograms of small arrays, in fewer calls than NumPy's own functions make."""

from typing import Any

import numpy as np

from .quantiles import HAS_WEAK_QUANTILES
from .sorting import quickest_kind

_MOST_SORTED = 1 << 10  # A longer vector is partitioned.
# The elements of a matrix, of a vector and of a histogram's data, beyond which the kernels are quicker.
_MOST_IN_ROWS, _MOST_IN_VECTOR, _MOST_BINNED = 1 << 13, 1 << 15, 1 << 12
_EXACT_INTEGERS = 2**53  # Below it, an integer is compared with an edge without rounding.


def _slices(a: Any, axis: Any, skips_nans: bool) -> Any:
    """Return a copy with the reduced axis last, or None for a call that is not taken here."""
    if a.dtype.char not in "fdbBhHiIlLqQ" or not a.size:
        return None
    if axis is None or (a.ndim == 1 and type(axis) is int and axis in (0, -1)):
        if a.size > _MOST_IN_VECTOR:
            return None
        own = a[a == a] if skips_nans else a.flatten()
        return own if own.size else None
    if skips_nans or type(axis) is not int or a.size > _MOST_IN_ROWS:
        return None
    return (a.T if axis in (0, -2) else a).copy() if a.ndim == 2 and -2 <= axis < 2 else None


def _ranked(own: Any, low: int, high: int) -> tuple[Any, Any, Any]:
    """Return the elements of two ranks that are at most 1 apart, and the greatest."""
    if own.ndim > 1 or own.size <= _MOST_SORTED or own.itemsize == 1:
        own.sort(kind=quickest_kind(own, own.shape[-1]))
        own = own.T
        return own[low], own[high], own[-1]
    own.partition(high)
    return own[:high].max() if low < high else own[high], own[high], own[high:].max()


def _with_nans(result: Any, greatest: Any) -> Any:
    if not result.ndim:
        return result if greatest == greatest else greatest
    np.copyto(result, greatest, where=greatest != greatest)
    return result


@np.errstate(all="ignore")
def order_statistic(name: str, a: Any, axis: Any, q: Any = None) -> Any:
    """Return a median, or one linear quantile, or None for a call that is not taken here."""
    is_median, is_float = name.endswith("median"), a.dtype.kind == "f"
    if not is_median:
        q = q / 100 if name.endswith("percentile") and type(q) in (int, float) else q
        if not (type(q) is float and 0 <= q <= 1 and (HAS_WEAK_QUANTILES or a.dtype != np.float32)):
            return None
    if (own := _slices(a, axis, is_float and name.startswith("nan"))) is None:
        return None
    last = own.shape[-1] - 1
    if is_median:
        low, high, greatest = _ranked(own, last // 2, (last + 1) // 2)
        result = (low + 0.0 + high) / 2 if last % 2 else low + 0.0
    else:
        rank = int(position := last * q)
        low, high, greatest = _ranked(own, rank, min(rank + 1, last))
        # As an unsigned integer, a difference that has wrapped is right.
        width = high - low if is_float else (high - low).view(f"u{a.itemsize}")
        share = position - rank if last else 1.0
        result = high - width * (1 - share) if share >= 0.5 else low + width * share
    return _with_nans(result, greatest) if is_float else result


@np.errstate(all="ignore")
def histogram(a: Any, bins: int, limits: Any) -> Any:
    """Return the counts in uniform bins and their edges, or None for a call that is not taken here."""
    if not (0 < a.size <= _MOST_BINNED and a.dtype.char in "fdhHiIlq"):
        return None
    ordered = a.flatten()
    ordered.sort()
    ends = ordered[:: a.size - 1 or 1]  # The edges depend on nothing else.
    edges = np.histogram_bin_edges(ends, bins, limits)
    if (
        edges.dtype.char not in "fd"
        or not -_EXACT_INTEGERS < edges[0] < edges[-1] < _EXACT_INTEGERS
    ):
        return None
    starts = ordered.searchsorted(edges)
    starts[-1] = ordered.searchsorted(edges[-1], "right")
    return starts[1:] - starts[:-1], edges
