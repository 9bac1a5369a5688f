"""The public functions on NumPy arrays of any real dtype. NumPy does the calls that the kernels decline."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._kernels.analysis.selecting import COMPACT, POSITIONS
from . import counting, histograms, quantiles, sorting, windows
from .coordinates import unravelled
from .forms import LEAST_ELEMENTS, first_result
from .selecting import Selection, can_select, row_stride


def _attempt(
    own: Callable[..., Any], numpys: Callable[..., Any], /, *args: Any, **named: Any
) -> Any:
    if (result := first_result([own], args, named)) is not NotImplemented:
        return result
    with np.errstate(all="ignore"):
        return numpys(*args, **named)


def _is_narrow(dtype: Any) -> bool:
    return bool(dtype.type is np.float16 or dtype.type.__module__ == "ml_dtypes")


def _widened(a: Any) -> Any:
    """Return the same numbers in a dtype that has kernels."""
    if not a.dtype.isnative:
        a = a.astype(a.dtype.type)
    if not _is_narrow(a.dtype):
        return a
    return a.astype(np.int8 if "int" in a.dtype.name else np.float32)


def _narrowed(result: Any, dtype: Any) -> Any:
    with np.errstate(all="ignore"):
        is_widened = _is_narrow(dtype) and result.dtype == np.float32
        return result.astype(dtype.type) if is_widened else result


def _may_wrap(a: Any) -> bool:
    """Return whether the difference of two elements may not fit their dtype, in which NumPy takes it."""
    if a.dtype.kind != "i" or not a.size:
        return bool(a.dtype == bool)
    return bool(int(a.max()) - int(a.min()) > np.iinfo(a.dtype).max)


def _interpolates(name: str, q: Any, method: Any) -> bool:
    """The other quantiles are elements, which keep their dtype."""
    return bool(getattr(np, name)(np.zeros(1, int), q, method=method).dtype.kind == "f")


def order_statistic(name: str, a: Any, *q: Any, **options: Any) -> Any:
    wide = _widened(a)
    if q and _may_wrap(wide) and _interpolates(name, q[0], options["method"]):
        wide = wide.astype(float)
    result = _attempt(getattr(quantiles, name), getattr(np, name), wide, *q, **options)
    return _narrowed(result, a.dtype)


def sort(a: Any, axis: int | None, *, is_stable: bool) -> Any:
    if is_stable and a.ndim and "float" in a.dtype.name:
        ordered = np.take_along_axis(a, argsort(a, axis), axis)
        if axis is None or (a.flags.c_contiguous and ordered.flags.c_contiguous):
            return ordered
        (result := np.empty_like(a))[...] = ordered  # NumPy keeps the order of the axes.
        return result
    wide = _widened(a) if axis is not None else _widened(a).ravel()
    kind = sorting.quickest_kind(wide, wide.size) if wide.ndim == 1 else None
    result = _attempt(sorting.sort, np.sort, wide, -1 if axis is None else axis, kind)
    return result.astype(a.dtype, copy=False)


def argsort(a: Any, axis: int | None) -> Any:
    a, axis = (
        (a.ravel(), 0) if axis is None or not a.ndim else (a, normalize_axis_index(axis, a.ndim))
    )
    if _is_narrow(a.dtype):  # NumPy counts keys of one or two bytes, if they are integers.
        a = _ranks(a.dtype)[a.view(f"u{a.itemsize}")]
    elif not a.dtype.isnative:
        a = _widened(a)
    return _attempt(sorting.argsort, np.argsort, a, axis, "stable")


@functools.cache
def _ranks(dtype: Any) -> Any:
    """Return the rank of each bit pattern. All NaNs share one, as do the zeros."""
    patterns = np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}")
    with np.errstate(all="ignore"):
        return np.unique(_widened(patterns.view(dtype)), return_inverse=True)[1].astype(
            patterns.dtype
        )


def flatnonzero(a: Any) -> Any:
    if not can_select({0: POSITIONS}, 0) or a.size < 2 * LEAST_ELEMENTS:
        return np.flatnonzero(_widened(a))
    with np.errstate(all="ignore"):
        mask = np.ascontiguousarray(a if a.dtype == bool else _widened(a) != 0)
    return Selection(mask, np.dtype(np.int64).itemsize).positions()


def nonzero(a: Any) -> tuple[Any, ...]:
    if a.ndim == 1:
        return (flatnonzero(a),)
    if not (a.ndim and a.size):
        return np.nonzero(_widened(a))
    return tuple(unravelled(flatnonzero(a), a.shape))


def compress(condition: Any, a: Any, axis: int | None) -> Any:
    a, axis = (a.ravel(), 0) if axis is None else (a, normalize_axis_index(axis, a.ndim))
    if condition.ndim != 1:
        raise ValueError("compress: the condition must have one axis")
    width = a[:1].nbytes
    is_packed = can_select(COMPACT, width) and not axis and a.size >= 2 * LEAST_ELEMENTS
    if (
        is_packed
        and condition.dtype == bool
        and len(condition) == len(a)
        and row_stride(a, 1) is not None
    ):
        return Selection(np.ascontiguousarray(condition), width).compacted(a)
    return a.take(flatnonzero(condition), axis)


def bincount(x: Any, weights: Any, minlength: int) -> Any:
    weights = weights if weights is None else _widened(weights)
    return _attempt(counting.bincount, np.bincount, _widened(x), weights, minlength)


def histogram(a: Any, bins: Any, limits: Any, density: Any, weights: Any) -> Any:
    a = _widened(a.view(np.uint8) if a.dtype == bool else a)
    weights = weights if weights is None else _widened(weights)
    return _attempt(histograms.histogram, np.histogram, a, bins, limits, density, weights)


def add_at(a: Any, indices: Any, b: Any) -> None:
    _attempt(counting.at, np.ufunc.at, np.add, a, indices, b)


def windowed(name: str, a: Any, v: Any, mode: str) -> Any:
    result = _attempt(getattr(windows, name), getattr(np, name), _widened(a), _widened(v), mode)
    return _narrowed(result, a.dtype) if a.dtype.type is v.dtype.type else result
