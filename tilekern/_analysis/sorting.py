"""Sorts, and picks by rank. Short axes go through a sorting network, and long ones to NumPy's sorts."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._kernels.analysis.ordering import LINE, MOST_ROWS, SORT_COLUMNS
from .._runtime.recycler import new_array
from .._runtime.tasks import is_built, run_tasks
from . import packed_keys, short_keys
from .foreign import LEAST_SHARED, along, by_parts
from .forms import LEAST_ELEMENTS, TASK_BYTES, ceiling, is_in_c_order, require, require_plain

_MOST_TRANSPOSED = 48  # A longer axis is sorted where it lies, if its elements are adjacent.
_LEAST_PARTITIONED, _MOST_SELECTED = 256, 8  # The length of a row, and the ranks wanted of it.
_LEAST_COUNTED = 64  # From this length on, NumPy's stable sort of bytes beats its default one.
_LEAST_HALVED = 1 << 17  # On a shorter vector, the partition is a loss unless threads repay it.
_KINDS = None, "quicksort", "stable", "mergesort"


def _comparators(count: int) -> Iterator[tuple[int, int]]:
    """Yield Batcher's merge exchange, which is Algorithm 5.2.2M in Knuth's third volume."""
    p = top = 1 << (count - 1).bit_length() >> 1
    while p:
        q, r, d = top, 0, p
        while d:
            yield from ((i, i + d) for i in range(count - d) if i & p == r)
            q, r, d = q >> 1, p, q - p
        p >>= 1


@functools.lru_cache(32)
def _network(count: int, ranks: tuple[int, ...]) -> Any:
    """Return the comparators that these ranks depend on, as offsets."""
    needed, kept = {*ranks}, []
    for pair in reversed([*_comparators(count)]):
        if not needed.isdisjoint(pair):
            needed.update(pair)
            kept.append(pair)
    return np.array(kept[::-1], np.int64) * LINE


def _by_network(planes: Any, ranks: Sequence[int], result: Any) -> None:
    """Put these ranks of each column into the result. Both have three axes, and the second is sorted."""
    count, rows, cols = planes.shape
    network, picks = _network(rows, tuple(ranks)), np.array(ranks, np.int64)
    lines, part = (
        count * ceiling(cols * planes.itemsize, LINE),
        max(1, TASK_BYTES // 4 // LINE // rows),
    )
    source = planes, *planes.strides[:2], rows, cols, lines, part
    fields = *source, network, len(network), picks, len(picks), result, *result.strides[:2]
    work = lines * (rows + len(network) // 2) * LINE
    run_tasks(SORT_COLUMNS[planes.dtype.name], ceiling(lines, part), work, *fields)


def _has_network(a: Any, axis: int) -> bool:
    kernel = SORT_COLUMNS.get(a.dtype.name)
    return kernel is not None and is_built(kernel) and a.shape[axis] <= MOST_ROWS


def _as_planes(a: Any, axis: int) -> Any:
    return a.reshape(math.prod(a.shape[:axis]), a.shape[axis], -1)


def ranked(a: Any, axis: int, ranks: Sequence[int]) -> Any:
    """Return the elements of these ascending ranks, along a new first axis. NaN ranks last.

    Where the last rank is wanted and is NaN, the others may be NaN too.
    """
    rest, length = (*a.shape[:axis], *a.shape[axis + 1 :]), a.shape[axis]
    result = new_array((len(ranks), *rest), a.dtype)
    if _has_network(a, axis) and math.prod(rest) * a.itemsize >= LINE:
        planes = _as_planes(a, axis) if a.flags.c_contiguous else None
        if planes is None or planes.shape[2] * a.itemsize < LINE:
            planes = np.moveaxis(a, axis, 0)[None] if a.ndim == 2 else None
        if planes is not None and planes.strides[2] == a.itemsize:
            _by_network(planes, ranks, result.reshape(len(ranks), len(planes), -1).swapaxes(0, 1))
            return result
        if length <= _MOST_TRANSPOSED or abs(a.strides[axis]) != a.itemsize:
            planes = np.moveaxis(a, axis, 0).copy().reshape(1, length, -1)
            _by_network(planes, ranks, result.reshape(1, len(ranks), -1))
            return result
    rows, found = np.moveaxis(a, axis, -1), np.moveaxis(result, 0, -1)
    if math.prod(rest) == 1 or a.size < LEAST_SHARED:
        _pick(ranks, rows, found)
    else:
        along(functools.partial(_pick, ranks), rows, found, a.ndim - 1)
    return result


def _pick(ranks: Sequence[int], rows: Any, found: Any) -> None:
    own = new_array(rows.shape, rows.dtype)
    own[...] = rows
    if len(ranks) > _MOST_SELECTED or rows.shape[-1] < _LEAST_PARTITIONED:
        own.sort(kind=quickest_kind(own, rows.shape[-1]))
        found[...] = own if len(ranks) == rows.shape[-1] else own[..., ranks]
    else:
        _select(own, ranks, found)


def _select(rows: Any, ranks: Sequence[int], found: Any) -> None:
    """NumPy's partition is quick for one rank at a time, and an extreme needs none."""
    if ranks and ranks[-1] == rows.shape[-1] - 1:
        found[..., -1] = rows.max(-1)
        ranks, found = ranks[:-1], found[..., :-1]
    if ranks and ranks[0] == 0:
        found[..., 0] = rows.min(-1)
        ranks, found = ranks[1:], found[..., 1:]
    if ranks:
        middle = len(ranks) // 2
        rows.partition(rank := ranks[middle])
        found[..., middle] = rows[..., rank]
        _select(rows[..., :rank], ranks[:middle], found[..., :middle])
        later = [other - rank - 1 for other in ranks[middle + 1 :]]
        _select(rows[..., rank + 1 :], later, found[..., middle + 1 :])


def quickest_kind(a: Any, length: int) -> Any:
    """Return the `kind` for rows of this length. Equal integers are alike, so any kind may do them."""
    return "stable" if a.itemsize == 1 and length >= _LEAST_COUNTED else None


def sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    require_plain(a)
    axis, kind = normalize_axis_index(axis, a.ndim), _kind(kind, stable)
    if short_keys.can_count(a):
        return short_keys.sort(a)
    return _sort(a, axis, kind, lambda: new_array(a.shape, a.dtype))


def sort_in_place(a: Any, /, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> None:
    require_plain(a)
    require(a.flags.c_contiguous and a.flags.writeable and type(axis) is int)
    _sort(a, normalize_axis_index(axis, a.ndim), _kind(kind, stable), lambda: a)


def _kind(kind: Any, stable: Any) -> Any:
    require(kind in _KINDS and (stable is None or (stable is True and kind is None)))
    return "stable" if stable else kind


def _sort(a: Any, axis: int, kind: Any, make_result: Callable[[], Any]) -> Any:
    """`make_result` gives a new array, or `a` itself."""
    # A network would not keep the order of the two zeros.
    by_network = (kind is None or a.dtype.kind != "f") and _has_network(a, axis)
    require(a.size >= LEAST_ELEMENTS and is_in_c_order(a.strides))
    if by_network and math.prod(a.shape[axis + 1 :]) * a.itemsize >= LINE:
        planes, result = _as_planes(np.ascontiguousarray(a), axis), make_result()
        _by_network(planes, range(a.shape[axis]), _as_planes(result, axis))
        return result
    require(a.size >= LEAST_SHARED)
    kind = kind or quickest_kind(a, a.shape[axis])
    if a.ndim > 1:
        return _reordered(lambda rows: rows.sort(kind=kind), a, axis, make_result())
    if a.itemsize > 1:
        require(kind is None and a.itemsize > 2 and a.size >= _LEAST_HALVED)
        return _sorted_by_halves(a, make_result())
    (result := make_result())[...] = a
    result.sort(kind=kind)
    return result


def _reordered(reorder: Callable[[Any], None], a: Any, axis: int, result: Any) -> Any:
    """`reorder` works in place, on contiguous rows. The result may be the array itself."""

    def task(part: Any, out: Any) -> None:
        own = out if axis == a.ndim - 1 else np.empty(part.shape, a.dtype)
        own[...] = part
        reorder(own)
        if own is not out:
            out[...] = own

    along(task, np.moveaxis(a, axis, -1), np.moveaxis(result, axis, -1), a.ndim - 1)
    return result


def _sorted_by_halves(a: Any, result: Any) -> Any:
    """After a partition at the middle, each half is sorted on its own."""
    result[...] = a
    result.partition(middle := a.size // 2)
    halves = result[:middle], result[middle:]
    by_parts(lambda rows: halves[rows.start].sort(), 2, a.size)
    return result


def partition(a: Any, kth: Any, axis: Any = -1) -> Any:
    """Each row goes to NumPy's own partition, so the other elements come in its order."""
    axis = _axis_of_rows(a, axis)
    require(type(kth) in (int, list, tuple, np.ndarray) and is_in_c_order(a.strides))
    return _reordered(lambda rows: rows.partition(kth), a, axis, new_array(a.shape, a.dtype))


def argpartition(a: Any, kth: Any, axis: Any = -1) -> Any:
    require(type(kth) in (int, list, tuple, np.ndarray))
    return _indices(lambda rows: rows.argpartition(kth), a, axis)


def argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    """Unless it is stable, each row goes to NumPy's own sort, so that ties come in its order."""
    require_plain(a)
    kind = _kind(kind, stable)
    is_stable = kind in ("stable", "mergesort") and type(axis) is int and a.ndim > 0
    if is_stable and short_keys.can_count(a):
        require(axis in (0, -1))
        return short_keys.argsort(a)
    if is_stable and packed_keys.is_quicker(rows := a.swapaxes(axis, -1)):
        # Flattening also gives the axes of extent 1 their usual strides.
        return packed_keys.argsort(rows, _sort_rows).swapaxes(axis, -1).ravel().reshape(a.shape)
    return _indices(lambda rows: rows.argsort(kind=kind), a, axis)


def _sort_rows(rows: Any) -> None:
    if rows.ndim > 1 and rows.size >= max(LEAST_SHARED, 2 * rows.shape[-1]):
        along(lambda part, _: part.sort(), rows, rows, rows.ndim - 1)
    elif rows.ndim == 1 and rows.size >= _LEAST_HALVED:
        _sorted_by_halves(rows, rows)
    else:
        rows.sort()


def _axis_of_rows(a: Any, axis: Any) -> int:
    require_plain(a)
    require(type(axis) is not bool and a.ndim > 1 and a.size >= LEAST_SHARED)
    return normalize_axis_index(axis, a.ndim)


def _indices(find: Callable[[Any], Any], a: Any, axis: Any) -> Any:
    axis = _axis_of_rows(a, axis)
    result = new_array(a.shape, np.dtype(np.intp))

    def task(part: Any, out: Any) -> None:
        out[...] = find(np.ascontiguousarray(part))

    along(task, np.moveaxis(a, axis, -1), np.moveaxis(result, axis, -1), a.ndim - 1)
    return result
