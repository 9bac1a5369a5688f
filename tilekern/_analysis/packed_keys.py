"""A stable argsort by way of a plain sort, of words that have a key above an index.

No two words are equal, so any sort is stable, and NumPy's vector sort is ten times as quick as its merge
sort. A key that is too wide loses its low bits. The elements that this makes equal are sorted again.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._runtime.recycler import new_array
from .forms import require

# By the size of an element. Only wide keys lose bits, which takes a call of NumPy for each row.
_LEAST_LENGTHS = {4: 32, 8: 1024}
_LEAST_ELEMENTS, _SAMPLED = 1 << 13, 128
# These are the shares of neighbouring samples that change direction, and that are equal.
_LEAST_TURNS, _MOST_REPEATS = 0.25, 0.125


def _sample(rows: Any) -> Any:
    return rows[(0,) * (rows.ndim - 1)][:: rows.shape[-1] // _SAMPLED | 1]


def is_quicker(rows: Any) -> bool:
    """Return whether this beats NumPy, which is quick on short keys, long runs and few distinct values."""
    least_length = _LEAST_LENGTHS.get(rows.itemsize, math.inf)
    if rows.size < _LEAST_ELEMENTS or rows.shape[-1] < least_length:
        return False
    falls = (sample := _sample(rows))[1:] < sample[:-1]
    if np.count_nonzero(falls[1:] != falls[:-1]) < _LEAST_TURNS * falls.size:
        return False
    return bool(np.count_nonzero(sample[1:] == sample[:-1]) <= _MOST_REPEATS * falls.size)


def argsort(rows: Any, sort_in_place: Callable[[Any], None]) -> Any:
    """Sort along the last axis. `sort_in_place` does that to a contiguous array of uint64."""
    keys = _keys(rows)
    least, index_bits = keys.min(), (rows.shape[-1] - 1).bit_length()
    lost = max(0, (int(keys.max()) - int(least)).bit_length() + index_bits - 64)
    keys -= least
    words, mask = keys.view(np.uint64), np.uint64((1 << index_bits) - 1)
    if lost:
        # An outlier may leave too few bits to tell the other elements apart.
        gaps = np.diff(np.sort(_sample(words)))
        require(np.count_nonzero(gaps >> lost) >= (1 - _MOST_REPEATS) * np.count_nonzero(gaps))
        words >>= lost
    words <<= index_bits
    words |= np.arange(rows.shape[-1], dtype=np.uint64)
    sort_in_place(words)
    is_tied = (words[..., 1:] ^ words[..., :-1]) <= mask if lost else np.False_
    words &= mask
    order = words.view(np.intp)
    if is_tied.any():
        _break_ties(rows, order, is_tied)
    return order


def _keys(rows: Any) -> Any:
    """Return new integers of 64 bits in the elements' order. The zeros share one, as do all NaNs."""
    if rows.dtype.kind != "f":
        keys = new_array(rows.shape, np.dtype(f"{rows.dtype.kind}8"))
        keys[...] = rows
        return keys
    bits, magnitudes = rows.view(f"i{rows.itemsize}"), new_array(rows.shape, np.dtype(np.int64))
    np.bitwise_and(bits, largest := np.iinfo(bits.dtype).max, out=magnitudes)
    infinity = int(np.array(np.inf, rows.dtype).view(bits.dtype))
    is_nan = magnitudes > infinity if magnitudes.max() > infinity else None
    if bits.min() < 0:
        magnitudes *= 1 - 2 * np.signbit(rows).view(np.int8)
    if is_nan is not None:
        magnitudes[is_nan] = largest  # No loss of bits makes that equal to infinity.
    return magnitudes


def _break_ties(rows: Any, order: Any, is_tied: Any) -> None:
    """Sort each run of tied words by its elements. `is_tied` compares each word with the next."""
    is_member = np.zeros(order.shape, bool)
    is_member[..., 1:] = is_tied
    is_member[..., :-1] |= is_tied
    for row in map(tuple, np.argwhere(is_tied.any(-1))):
        members = order[row][is_member[row]]
        # The runs are in order among themselves, so one stable sort of them all keeps each in place.
        if ((values := rows[row][members])[1:] < values[:-1]).any():
            order[row][is_member[row]] = members[values.argsort(kind="stable")]
