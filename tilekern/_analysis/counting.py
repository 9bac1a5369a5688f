"""Counts and scattered sums."""

import math
from typing import Any

import numpy as np

from .._kernels.analysis.counting import ADD_AT, AT, EXTREMES
from .._runtime.recycler import new_array
from .._runtime.tasks import run_tasks
from .forms import LEAST_ELEMENTS, ceiling, has_negative_zero, require, require_built, require_plain

CONVERTED_AT_ONCE = 1 << 18  # Elements. A whole array of bytes would grow eightfold.
_MOST_TABLES, _LEAST_PART, _ITEMS_PER_PLACE, _ITEM_WORK = 32, 1 << 15, 16, 48


def part_for(length: int, extent: int) -> int:
    """Return how many items each task takes, given that each needs its own table of this extent."""
    count = length // max(_LEAST_PART, _ITEMS_PER_PLACE * extent)
    return ceiling(length, 1 << max(min(count, _MOST_TABLES).bit_length() - 1, 0))


def _as_words(indices: Any) -> Any:
    require_plain(indices, kinds="biu")
    require(indices.size >= LEAST_ELEMENTS and np.can_cast(indices.dtype, np.int64))
    return np.ascontiguousarray(indices, np.int64).ravel()


def extremes(words: Any) -> tuple[int, int]:
    part = part_for(words.size, 0)
    found = np.empty(2 * (count := ceiling(words.size, part)), np.int64)
    run_tasks(EXTREMES, count, words.nbytes, words, words.size, part, found)
    return min(both := found.tolist()), max(both)


def _summed(words: Any, weights: Any, extent: int) -> Any:
    values, stride = (np.ones(1, np.int64), 0) if weights is None else (weights, weights.strides[0])
    part = part_for(words.size, extent)
    tables = np.zeros(
        (ceiling(words.size, part), extent) if part < words.size else extent, values.dtype
    )
    fields = words, words.size, part, values, stride, 1, tables, extent
    run_tasks(
        ADD_AT[values.dtype.name], ceiling(words.size, part), words.size * _ITEM_WORK, *fields
    )
    return tables.sum(0) if tables.ndim > 1 else tables


def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    require_built(EXTREMES, ADD_AT["int64" if weights is None else "float64"])
    words = _as_words(x)
    require(x.ndim == 1 and type(minlength) is int and minlength >= 0)
    if weights is not None:
        require_plain(weights, kinds="biuf")
        require(weights.shape == x.shape and np.can_cast(weights.dtype, float))
        weights = weights.astype(float, copy=False)
    least, most = extremes(words)
    require(least >= 0)
    return _summed(words, weights, max(most + 1, minlength))


def at(ufunc: Any, a: Any, indices: Any, b: Any = None, /) -> None:
    """Merge rows in NumPy's order. On a vector NumPy is as quick, except with a bitwise op."""
    op = "add" if ufunc is np.subtract else ufunc.__name__
    require(op in AT and ufunc is getattr(np, ufunc.__name__))
    require_plain(a)
    require_built(EXTREMES, AT[op].get(a.dtype.name))
    require_plain(indices, kinds="iu")
    require(a.ndim > 1 or (a.ndim and op.startswith("bitwise")))
    require(a.size and a.flags.c_contiguous and a.flags.writeable)
    require(type(b) is np.ndarray and b.dtype == a.dtype and b.ndim >= a.ndim - 1)
    require(not (np.may_share_memory(a, b) or np.may_share_memory(a, indices)))
    words, width = _as_words(indices), math.prod(a.shape[1:])
    if op in ("maximum", "minimum") and a.dtype.kind == "f":
        # Between zeros of both signs, NumPy's choice depends on the machine.
        require(len(a) <= 16 * words.size and not (has_negative_zero(a) or has_negative_zero(b)))
    # Nothing that is broadcast is copied, since it may be far larger than the arguments.
    if ufunc is np.subtract or not b[(0,) * (b.ndim - a.ndim + 1)].flags.c_contiguous:
        require(0 not in b.strides)
        b = np.negative(b, new_array(b.shape, b.dtype)) if ufunc is np.subtract else b.copy()
    rows = np.broadcast_to(b, (*indices.shape, *a.shape[1:])).reshape(words.size, width, copy=False)
    require(width == 1 or rows.strides[1] == a.itemsize)
    least, most = extremes(words)
    require(-len(a) <= least and most < len(a))
    fields = words, words.size, words.size, rows, rows.strides[0], width, a, len(a)
    run_tasks(AT[op][a.dtype.name], 1, 0, *fields)


def unique(
    ar: Any, return_index: Any = False, return_inverse: Any = False, return_counts: Any = False
) -> Any:
    """Count integers whose range is not much longer than their number."""
    require_plain(ar, kinds="iu")
    require_built(EXTREMES, ADD_AT["int64"])
    require(not return_index and ar.size >= LEAST_ELEMENTS and np.can_cast(ar.dtype, np.int64))
    flat, is_wide = ar.ravel(), ar.itemsize == 8
    least, most = extremes(flat) if is_wide else (int(flat.min()), int(flat.max()))
    # NumPy needs little more than a copy, unless it finds the inverse.
    room = 2 * ar.size if return_inverse else max(ar.nbytes // 32, CONVERTED_AT_ONCE // 4)
    require(most - least < min(2 * ar.size, room))
    # The table starts at 0 if that costs less than a pass to shift the values.
    start = 0 if 0 <= least < ar.size // _ITEMS_PER_PLACE else least
    extent = most - start + 1
    step = ar.size if return_inverse or (is_wide and not start) else max(CONVERTED_AT_ONCE, extent)
    counts: Any = 0
    for first in range(0, ar.size, step):
        words = flat[first : first + step].astype(np.int64, copy=False)
        counts += _summed(words := words - start if start else words, None, extent)
    present = np.flatnonzero(is_present := counts != 0)
    found = [(present + start).astype(ar.dtype)]
    if return_inverse:
        inverse = new_array(ar.shape, np.dtype(np.intp))
        found.append(
            (is_present.cumsum() - 1).take(words.reshape(ar.shape), out=inverse, mode="clip")
        )
    if return_counts:
        found.append(counts[present])
    return tuple(found) if len(found) > 1 else found[0]
