"""Correlations: NumPy's of two vectors, and SciPy's. Those of `scipy.ndimage` add in SciPy's order."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._kernels.analysis.convolving import BLOCK, CONVOLVE
from .._kernels.analysis.windows import CORRELATE, LEAST_COLUMNS, PIECE
from .._runtime import threads
from .._runtime.recycler import new_array
from .._runtime.tasks import run_tasks
from .forms import LEAST_ELEMENTS, TASK_BYTES, ceiling, require, require_built, require_plain

_EPSILON = float(np.finfo(float).eps)
# The indices beyond an edge, as functions of the index and the extent.
_EXTENSIONS = {
    "reflect": lambda i, n: np.minimum(i % (2 * n), 2 * n - 1 - i % (2 * n)),
    "mirror": lambda i, n: np.minimum(i % max(2 * n - 2, 1), 2 * n - 2 - i % max(2 * n - 2, 1)),
    "nearest": lambda i, n: np.clip(i, 0, n - 1),
    "wrap": lambda i, n: i % n,
    "constant": None,
}
_BOUNDARIES = {"fill": "constant", "wrap": "wrap", "symm": "reflect"}  # Those of `scipy.signal`.
_MOST_EXACT = 1 << 24  # A float32 holds every integer up to this.


def _padded(
    x: Any, widths: Sequence[tuple[int, int]], mode: str, fill: float, dtype: Any = None
) -> Any:
    shape = tuple(before + n + after for n, (before, after) in zip(x.shape, widths, strict=True))
    result, extension = new_array(shape, x.dtype if dtype is None else dtype), _EXTENSIONS[mode]
    result[
        tuple(slice(before, before + n) for n, (before, _) in zip(x.shape, widths, strict=True))
    ] = x
    for axis, (n, (before, after)) in enumerate(zip(x.shape, widths, strict=True)):
        lines = result.swapaxes(0, axis)
        for start, stop in (-before, 0), (n, n + after):
            if start < stop:
                margin = lines[extension(np.arange(start, stop), n) + before] if extension else fill
                lines[start + before : stop + before] = margin
    return result


def _sum_windows(
    padded: Any, result: Any, taps: Any, singles: int, subtracts: bool, zero: float = 0.0
) -> None:
    """`taps` has a row for each tap: two offsets in elements of the padded array, and a weight's bits."""
    merged = max((n for n in range(result.ndim) if result.shape[n] != padded.shape[n]), default=0)
    cols, starts = math.prod(result.shape[merged:]), np.zeros((), np.int64)
    require(cols >= LEAST_COLUMNS)
    for extent, stride in zip(result.shape[:merged], padded.strides, strict=False):
        starts = starts[..., None] + np.arange(extent) * stride
    taps[:, :2] *= padded.itemsize
    pieces = starts.size * ceiling(cols, PIECE)
    part = max(1, TASK_BYTES // (min(cols, PIECE) * (padded.itemsize + len(taps))))
    fields = (
        padded,
        np.ascontiguousarray(starts),
        cols,
        pieces,
        part,
        taps,
        singles,
        len(taps),
        subtracts,
        np.float64(zero).view(np.int64),
    )
    work = result.size * (2 * result.itemsize + 2 * len(taps))
    run_tasks(CORRELATE[result.dtype.name], ceiling(pieces, part), work, *fields, result)


def _taps(offsets: Any, partners: Any, weights: Any) -> Any:
    return np.stack([offsets, partners, np.ascontiguousarray(weights, float).view(np.int64)], 1)


def correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    require_plain(a)
    require(type(v) in (np.ndarray, list, tuple))
    require_plain(v := np.asarray(v))
    dtype = np.result_type(a, v)
    require_built(CONVOLVE.get(dtype.name))
    require(a.ndim == v.ndim == 1 and a.size >= max(LEAST_ELEMENTS, 4 * v.size) and v.size)
    # The zeros beyond the ends are multiplied too.
    require(mode == "valid" or (mode in ("same", "full") and np.isfinite(v).all()))
    before = {"valid": 0, "same": v.size // 2, "full": v.size - 1}[mode]
    after = {"valid": 0, "same": (v.size - 1) // 2, "full": v.size - 1}[mode]
    padded = np.ascontiguousarray(a, dtype)
    if before + after:
        padded = _padded(padded, [(before, after)], "constant", 0.0)
    result, weights = new_array((padded.size - v.size + 1,), dtype), v.astype(dtype).astype(float)
    part, work = ceiling(TASK_BYTES // (16 + v.size), BLOCK) * BLOCK, result.size * (16 + v.size)
    fields = padded, result.size, part, weights, v.size, result
    run_tasks(CONVOLVE[dtype.name], ceiling(result.size, part), work, *fields)
    return result


def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    require(type(a) in (np.ndarray, list, tuple) and type(v) in (np.ndarray, list, tuple))
    longer, shorter = (v, a) if len(v) > len(a) else (a, v)
    return correlate(longer, shorter[::-1], mode)


def output_for(input: Any, output: Any, mode: Any, cval: Any, origin: Any) -> Any:
    """Check the arguments that SciPy's filters share, and return the array for the result."""
    require(type(mode) is str and mode in _EXTENSIONS and type(origin) is int)
    require(input.size >= LEAST_ELEMENTS and type(cval) in (int, float))
    require(float(input.dtype.type(cval)) == cval or mode != "constant")
    if not isinstance(output, np.ndarray):
        require(output is None or np.dtype(output) == input.dtype)
        output = new_array(input.shape, input.dtype)
    require_plain(output)
    require((output.shape, output.dtype) == (input.shape, input.dtype))
    require(output.flags.c_contiguous and output.flags.writeable)
    require(output is input or not np.may_share_memory(input, output))
    return output


def _prepared(
    input: Any, weights: Any, output: Any, mode: Any, cval: Any, origin: Any
) -> tuple[Any, Any]:
    """Return the weights, and the array for the result."""
    require_plain(input, kinds="f")
    require_built(CORRELATE.get(input.dtype.name))
    require(type(weights) in (np.ndarray, list, tuple))
    require_plain(weights := np.asarray(weights), kinds="biuf")
    output = output_for(input, output, mode, cval, origin)
    require(weights.size and not np.may_share_memory(weights, output))
    return weights.astype(float), output


def filter_lines(
    apply: Callable[[Any, Any], None],
    input: Any,
    output: Any,
    axis: int,
    margin: tuple[tuple[int, int], str, float],
) -> Any:
    """Call `apply` on a padded copy and its result.

    Both are contiguous, with the lines along the second of three axes. In place it goes slab by slab,
    since SciPy holds only a few lines then. `margin` has the widths before and after a line, and SciPy's
    `mode` and `cval`.
    """
    (widths, mode, fill), length = margin, input.shape[axis]
    planes = output.reshape(math.prod(input.shape[:axis]), length, -1)
    count, _, cols = planes.shape
    if output is not input:
        padded = _padded(
            input, [widths if n == axis else (0, 0) for n in range(input.ndim)], mode, fill
        )
        apply(padded.reshape(count, -1, cols), planes)
        return output
    lines = ceiling(2 * TASK_BYTES * threads.get_count(), length * input.itemsize)
    step, cuts = ceiling(lines, cols), max(1, cols // max(lines, LEAST_COLUMNS))
    for first, cut in itertools.product(range(0, count, step), range(cuts)):
        slab = planes[first : first + step, :, cols * cut // cuts : cols * (cut + 1) // cuts]
        out = slab if cuts == 1 else new_array(slab.shape, slab.dtype)
        apply(_padded(slab, [(0, 0), widths, (0, 0)], mode, fill), out)
        if out is not slab:
            slab[...] = out
    return output


def correlate1d(
    input: Any,
    weights: Any,
    axis: Any = -1,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
) -> Any:
    weights, output = _prepared(input, weights, output, mode, cval, origin)
    axis, count, half = normalize_axis_index(axis, input.ndim), len(weights), len(weights) // 2
    require(weights.ndim == 1 and 0 <= half + origin < count <= input.shape[axis])
    require(math.prod(input.shape[axis:]) >= LEAST_COLUMNS)
    first, last = weights[:half], weights[:half:-1]
    signs = [s for s in (1, -1) if count % 2 and not (abs(first - s * last) > _EPSILON).any()]
    order = np.array([half, *range(half)] if signs else [count - 1, *range(count - 1)])

    def apply(padded: Any, out: Any) -> None:
        step = out.shape[2]
        taps = _taps(order * step, (count - 1 - order) * step, weights[order])
        # SciPy starts from the first product.
        _sum_windows(padded, out, taps, 1 if signs else count, signs == [-1], zero=-0.0)

    widths = half + origin, count - 1 - half - origin
    return filter_lines(apply, input, output, axis, (widths, mode, cval))


def _filtered(
    is_convolution: bool,
    /,
    input: Any,
    weights: Any,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
) -> Any:
    weights, output = _prepared(input, weights, output, mode, cval, origin)
    require(
        weights.ndim == input.ndim
        and not origin
        and all(map(int.__le__, weights.shape, input.shape))
    )
    widths = [(n // 2, (n - 1) // 2) for n in weights.shape]
    if is_convolution:
        weights, widths = np.flip(weights), [pair[::-1] for pair in widths]
    # SciPy skips the others, even beside an infinity.
    counted = np.nonzero(abs(weights) > _EPSILON)
    require(counted[0].size)
    padded = _padded(input, widths, mode, cval)
    offsets = np.ravel_multi_index(counted, padded.shape)
    _sum_windows(padded, output, _taps(offsets, offsets, weights[counted]), len(offsets), False)
    return output


correlate_image, convolve_image = (functools.partial(_filtered, flag) for flag in (False, True))


def _on_plane(
    is_convolution: bool,
    /,
    in1: Any,
    in2: Any,
    mode: Any = "full",
    boundary: Any = "fill",
    fillvalue: Any = 0,
) -> Any:
    """Do `scipy.signal`'s `convolve2d` or `correlate2d`. Small integers are summed exactly, as floats."""
    require(type(in2) in (np.ndarray, list, tuple) and type(fillvalue) in (int, float))
    require_plain(in1, weights := np.asarray(in2), kinds="biuf")
    dtype = np.result_type(in1, weights)
    summed = np.dtype(np.float32) if dtype == np.int64 else dtype
    require_built(CORRELATE.get(summed.name))
    require(in1.ndim == weights.ndim == 2 and in1.size >= LEAST_ELEMENTS and weights.size)
    require(
        all(map(int.__le__, weights.shape, in1.shape)) and dtype.type(fillvalue).item() == fillvalue
    )
    if dtype == np.int64:
        largest = max(int(in1.max()), -int(in1.min()), abs(fillvalue), 1)
        require(largest * max(float(abs(weights.astype(float)).sum()), 1) <= _MOST_EXACT)
    halves = [(n // 2, (n - 1) // 2)[:: 1 if is_convolution else -1] for n in weights.shape]
    widths = {
        "full": [(n - 1, n - 1) for n in weights.shape],
        "same": halves,
        "valid": [(0, 0)] * 2,
    }[mode]
    padded = _padded(in1, widths, _BOUNDARIES[boundary], fillvalue, summed)
    result = new_array(
        tuple(n - k + 1 for n, k in zip(padded.shape, weights.shape, strict=True)), summed
    )
    offsets = np.ravel_multi_index(tuple(np.indices(weights.shape)), padded.shape).ravel()
    offsets = offsets[::-1] if is_convolution else offsets
    _sum_windows(padded, result, _taps(offsets, offsets, weights.ravel()), len(offsets), False)
    del padded  # It is freed before the cast allocates.
    return result.astype(dtype, copy=False)


correlate2d, convolve2d = (functools.partial(_on_plane, flag) for flag in (False, True))
