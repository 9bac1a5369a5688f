"""Look-ups in tables."""

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .entries import Data, at_once, replaces, require


@replaces(np.take_along_axis, examples="a, i, 1; a, i[:2], 0")
def take_along_axis(arr: Data, indices: Data, axis: int = -1) -> Data:
    require(
        indices.ndim == arr.ndim and indices.dtype.kind in "iu", "indices of this dtype or shape"
    )
    axis = normalize_axis_index(axis, arr.ndim)
    ramps = [np.arange(arr.shape[n])[(..., *[None] * (arr.ndim - 1 - n))] for n in range(arr.ndim)]
    return arr[(*ramps[:axis], indices, *ramps[axis + 1 :])]


@replaces(
    np.searchsorted,
    np.ndarray.searchsorted,
    examples="up, a; up[:3], a.T, 'right'; np.arange(-9, 9), np.concatenate([a, b]), 'right'",
    is_exact=False,
)
def searchsorted(a: Data, v: Data, side: str = "left") -> Data:
    a, dtype = np.asarray(a), np.result_type(np.asarray(a), v)
    require(
        side in ("left", "right") and a.ndim == 1 and dtype.kind in "iuf" and dtype.isbuiltin == 1,
        "this side, shape or dtype",
    )
    # The check reads the whole table, and NumPy's answers for an unsorted one depend on its search.
    require(v.size >= a.size, None)
    require(a.size > 0 and at_once(_rises, a, np.less_equal), "a table that is empty or not sorted")
    v, count, step = v.astype(dtype, copy=False), np.zeros(v.shape, np.intp), 1
    if a.size <= 16:  # Comparing with every entry is quicker than looking any up.
        count = sum(
            (~(each >= v if side == "left" else each > v) for each in a.astype(dtype)), count
        )
        return np.asarray(count, order="C")
    while 2 * step <= a.size:
        step *= 2
    while step:
        probe = np.take(a, count + (step - 1), mode="clip").astype(dtype, copy=False)
        is_past = ~(probe >= v if side == "left" else probe > v)  # NaN comes after everything.
        count, step = np.where(is_past, count + step, count), step // 2
    return np.asarray(np.minimum(count, a.size), order="C")


def _rises(table: Data, compare: np.ufunc) -> bool:
    return bool(compare(table[:-1], table[1:]).all() and table[0] == table[0])


@replaces(np.digitize, examples="a, up; a, [0, 1, 2], True", is_exact=False)
def digitize(x: Data, bins: Data, right: bool = False) -> Data:
    return searchsorted(bins, x, "left" if right else "right")


@replaces(
    np.interp, examples="a, up, up * up; a.T, [0, 1, 4], [2.0, 1.0, 3.0], -1, 7", is_exact=False
)
def interp(
    x: Data, xp: Data, fp: Data, left: float | None = None, right: float | None = None
) -> Data:
    xp, fp = np.asarray(xp), np.asarray(fp)
    require(
        all(each.dtype.kind in "iuf" and each.dtype.isbuiltin == 1 for each in (x, xp, fp)),
        "these dtypes",
    )
    require(xp.ndim == 1 and xp.shape == fp.shape and xp.size > 1, "a table of this shape")
    require(x.size >= xp.size, None)
    knots, values, slopes = at_once(_segments, xp, fp)
    x = x.astype(float, copy=False)
    index = searchsorted(knots, x, "right") - 1
    knot, value, slope = [np.take(each, index, mode="clip") for each in (knots, values, slopes)]
    result = np.where(x == knot, value, slope * (x - knot) + value)
    result = np.where(x < knots[0], values[0] if left is None else float(+left), result)
    return np.asarray(
        np.where(x > knots[-1], values[-1] if right is None else float(+right), result), order="C"
    )


def _segments(xp: Data, fp: Data) -> tuple[Data, Data, Data]:
    knots, values = xp.astype(float), fp.astype(float)
    slopes = np.append(np.diff(values) / np.diff(knots), 0.0)
    if not (_rises(knots, np.less) and np.isfinite([np.ptp(knots), np.ptp(slopes)]).all()):
        raise ValueError
    return knots, values, slopes
