"""The extremes of overlapping windows, in a time that does not grow with their length."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.stride_tricks import as_strided

from .._kernels.analysis.ordering import LINE
from .._kernels.analysis.sliding import SLIDING_EXTREMES
from .._runtime.recycler import new_array
from .._runtime.tasks import run_tasks
from .forms import TASK_BYTES, ceiling, has_negative_zero, require, require_built, require_plain
from .windows import filter_lines, output_for

_ELEMENT_WORK = 48


def _slide(is_least: bool, window: int, planes: Any, result: Any) -> None:
    """Both arrays have three axes, and the windows lie along the second. The result is contiguous."""
    count, rows, cols = result.shape
    if cols > 1 and planes.strides[2] != planes.itemsize:
        planes = planes.copy()
    units = count * ceiling(rows, window) * ceiling(cols * planes.itemsize, LINE)
    part = max(1, TASK_BYTES // LINE // window)
    fields = planes, *planes.strides[:2], rows, cols, window, is_least, units, part, result
    kernel = SLIDING_EXTREMES[planes.dtype.name]
    run_tasks(kernel, ceiling(units, part), planes.size * _ELEMENT_WORK, *fields)


def sliding_axes(
    shape: Sequence[int], strides: Sequence[int], axes: Sequence[int]
) -> dict[int, int]:
    """Map the kept axes along which windows slide to the reduced ones, which have the same strides.

    It is empty unless every reduced axis has a partner of its own.
    """
    kept = [n for n in range(len(shape)) if n not in axes and shape[n] > 1]
    reduced = [n for n in axes if shape[n] > 1]
    pairs = [(n, axis) for axis in reduced for n in kept if strides[n] == strides[axis]]
    found = dict(pairs)
    is_paired = len(pairs) == len(found) and [*found.values()] == reduced
    return found if is_paired and all(strides[n] != 0 for n in kept) else {}


def extreme(is_least: bool, /, a: Any, axis: Any, *, keepdims: Any = False) -> Any:
    """Do `max` or `min` of a view such as `sliding_window_view` makes, one axis after another."""
    require_plain(a)
    require_built(SLIDING_EXTREMES.get(a.dtype.name))
    axes = normalize_axis_tuple(axis, a.ndim)
    windows = {n: a.shape[own] for n, own in sliding_axes(a.shape, a.strides, axes).items()}
    require(windows and a.size)
    first = slice(1) if keepdims else 0
    starts = a[tuple(first if n in axes else slice(None) for n in range(a.ndim))]
    result = np.empty_like(starts)
    shown = [n for n in range(a.ndim) if keepdims or n not in axes]
    order = sorted(range(result.ndim), key=lambda n: -result.strides[n])
    lengths = [windows.get(shown[n], 1) for n in order]
    x = starts.transpose(order)
    # This is the array that the windows were taken from, in the result's order of axes.
    x = as_strided(
        x, [n + length - 1 for n, length in zip(x.shape, lengths, strict=True)], x.strides
    )
    passes = [n for n, length in enumerate(lengths) if length > 1]
    for n in passes:
        shape = (*x.shape[:n], x.shape[n] - lengths[n] + 1, *x.shape[n + 1 :])
        out, count = result.transpose(order), math.prod(shape[:n])
        out = out if n == passes[-1] else new_array(shape, a.dtype)
        planes = x.reshape(count, x.shape[n], -1)
        _slide(is_least, lengths[n], planes, out.reshape(count, shape[n], -1, copy=False))
        x = out
    return result


def extreme_filter1d(
    is_least: bool,
    /,
    input: Any,
    size: Any,
    axis: Any = -1,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
) -> Any:
    require_plain(input)
    # SciPy compares in double precision.
    require(input.dtype != np.int64)
    require_built(SLIDING_EXTREMES.get(input.dtype.name))
    output, axis = (
        output_for(input, output, mode, cval, origin),
        normalize_axis_index(axis, input.ndim),
    )
    require(type(size) is int and 0 <= size // 2 + origin < size <= input.shape[axis])
    # Beside a NaN, or zeros of both signs, SciPy's result follows from its own algorithm.
    if input.dtype.kind == "f":
        require(not (np.isnan(input.max()) or has_negative_zero(input)))
        require(mode != "constant" or not has_negative_zero(np.array(float(cval))))
    before = size // 2 + origin
    return filter_lines(
        lambda padded, out: _slide(is_least, size, padded, out),
        input,
        output,
        axis,
        ((before, size - 1 - before), mode, cval),
    )
