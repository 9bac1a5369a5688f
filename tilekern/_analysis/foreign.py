"""Shares the independent rows of another library's function among the threads, so the bits are its own."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .._runtime import threads
from .._runtime.recycler import new_array
from .._runtime.tasks import run_calls
from .forms import ceiling, is_in_c_order, require, require_plain

LEAST_SHARED = 1 << 15  # Elements. Waking a Python thread takes some tens of microseconds.
LEAST_FOR_WORKERS = 1 << 18  # SciPy wakes its threads for each axis.
LEAST_REDUCED = 1 << 17  # Elements, for `reduceat`.
_LEAST_STREAMED, _SEGMENT_ELEMENTS = 1 << 20, 32  # Starting a segment costs as much as so many.
_MOST_TASKS, _LEAST_TASKS, _TASK_ELEMENTS, _ELEMENT_WORK = 256, 4, 1 << 16, 256
_MOST_UNTHREADED_ORDER = 32  # On larger matrices, BLAS has threads of its own.
_VECTOR_ROWS = 16  # A library may take rows in vectors, and a task starts where a vector would.
_CACHE_LINE, _ALIASED_STRIDE = 64, 2048  # Bytes.
_LEAST_ALIASED = 128  # Elements along the transformed axis.
_STAGED_ELEMENTS = 1 << 15  # Of a task that is copied first.
_USUAL = object()
_REDUCERS = {"add", "multiply", "maximum", "minimum", "fmax", "fmin", "logical_and", "logical_or"}
_REDUCERS |= {"bitwise_and", "bitwise_or", "bitwise_xor"}


def by_parts(
    task: Callable[[slice], object], rows: int, size: int, most: int = _TASK_ELEMENTS
) -> None:
    """Call the task on slices that cover so many rows, which have `size` elements in all."""
    part = ceiling(rows, min(max(size // most, _LEAST_TASKS), _MOST_TASKS))
    part = ceiling(part, _VECTOR_ROWS) * _VECTOR_ROWS if part > _VECTOR_ROWS else part
    run_calls(
        lambda n: task(slice(n * part, (n + 1) * part)), ceiling(rows, part), size * _ELEMENT_WORK
    )


def _require_threads(size: int) -> None:
    require(size >= LEAST_SHARED and threads.get_count() > 1)


def _split_axis(shape: tuple[int, ...], *whole: int) -> int:
    """Return the axis to cut: the first that is long enough, or else the longest."""
    others = [axis for axis in range(len(shape)) if axis not in whole and shape[axis] > 1]
    require(others)
    return max(others, key=lambda axis: min(shape[axis], 4 * _VECTOR_ROWS))


def along(
    task: Callable[[Any, Any], object], a: Any, result: Any, axis: int, most: int = _TASK_ELEMENTS
) -> Any:
    """Call the task on matching parts of two arrays, each with the whole of an axis. Return the second."""
    before = (slice(None),) * (split := _split_axis(a.shape, axis))
    by_parts(
        lambda rows: task(a[(*before, rows)], result[(*before, rows)]), a.shape[split], a.size, most
    )
    return result


def mapped(ufunc: np.ufunc, /, *args: Any) -> Any:
    arrays = [arg for arg in args if isinstance(arg, np.ndarray)]
    require(len(args) == ufunc.nin and ufunc.nout == 1)
    require(
        all(
            isinstance(arg, np.ndarray | np.number) or type(arg) in (int, float, complex)
            for arg in args
        )
    )
    require_plain(*arrays, kinds="biufc")
    shape = np.broadcast(*args).shape
    _require_threads(math.prod(shape))
    require(all(array.flags.c_contiguous or is_in_c_order(array.strides) for array in arrays))
    split = _split_axis(shape) - len(shape)

    def parts(rows: slice) -> list[Any]:
        index = (..., rows, *[slice(None)] * (-split - 1))
        return [
            arg[index] if np.ndim(arg) >= -split and arg.shape[split] > 1 else arg
            for arg in (*args, result)
        ]

    result: Any = None
    result = new_array(shape, ufunc(*parts(slice(0))[:-1]).dtype)
    by_parts(lambda rows: ufunc(*parts(rows)), shape[split], result.size)
    return result


def on_stack(function: Callable[..., Any], /, *stacks: Any, **options: Any) -> Any:
    """Apply a function of `np.linalg` to stacks of matrices that have the same leading axes."""
    require_plain(*stacks, kinds="fc")
    first = stacks[0]
    _require_threads(first.size * first.shape[-1])
    require(first.ndim > 2 and len(first) > 1 and max(first.shape[-2:]) <= _MOST_UNTHREADED_ORDER)
    require(all(x.flags.c_contiguous and x.shape[:-2] == first.shape[:-2] for x in stacks))
    require(all(type(option) in (bool, str) for option in options.values()))
    require(options.get("mode", "r") in ("r", "reduced", "complete"))  # Others of `qr` warn.
    found: dict[int, Any] = {}

    def task(rows: slice) -> None:
        found[rows.start] = function(*(stack[rows] for stack in stacks), **options)

    by_parts(task, len(first), first.size * first.shape[-1])
    parts = [found[start] for start in sorted(found)]
    if isinstance(parts[0], tuple):
        return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))
    return np.concatenate(parts)


def transformed(name: str, /, a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    """Do one of `np.fft`'s transforms along an axis."""
    function = getattr(np.fft, name)
    require_plain(a, kinds="f" if name == "rfft" else "fc")
    axis = normalize_axis_index(axis, a.ndim)
    require(a.size >= LEAST_SHARED and a.dtype.char in "fdFD" and (n is None or type(n) is int))
    empty = a[(slice(None),) * _split_axis(a.shape, axis) + (slice(0),)]
    sample = function(empty, n, axis, norm)
    shape = (*a.shape[:axis], sample.shape[axis], *a.shape[axis + 1 :])
    is_usual = is_in_c_order(a.strides)
    result = (
        new_array(shape, sample.dtype) if is_usual else np.empty_like(a, sample.dtype, shape=shape)
    )
    if not (_is_aliased(a, axis) or _is_aliased(result, axis)):
        return along(lambda part, out: function(part, n, axis, norm, out), a, result, axis)

    def staged(part: Any, out: Any) -> None:
        source = _padded(part.shape, part.dtype)
        source[...] = part
        is_alike = (part.shape, part.dtype) == (out.shape, out.dtype)
        out[...] = function(
            source, n, axis, norm, source if is_alike else _padded(out.shape, out.dtype)
        )

    return along(staged, a, result, axis, _STAGED_ELEMENTS)


def _is_aliased(a: Any, axis: int) -> bool:
    """Return whether the elements along an axis share so few of the cache's sets that they are evicted."""
    return bool(a.strides[axis] % _ALIASED_STRIDE == 0 and a.shape[axis] >= _LEAST_ALIASED)


def _padded(shape: tuple[int, ...], dtype: Any) -> Any:
    """Return a new array whose rows are an odd number of cache lines apart."""
    length = (ceiling(shape[-1] * dtype.itemsize, _CACHE_LINE) | 1) * _CACHE_LINE // dtype.itemsize
    return new_array((*shape[:-1], length), dtype)[..., : shape[-1]]


def transformed_on_axes(
    name: str, /, a: Any, s: Any = None, axes: Any = _USUAL, norm: Any = None
) -> Any:
    """Do a transform such as `fft2` or `irfftn`, axis by axis in NumPy's order."""
    require_plain(a, kinds="fc")
    if axes is _USUAL:
        axes = (-2, -1) if name.endswith("2") else None
    require(type(axes) in (tuple, list, range) or (axes is None and s is None))
    chosen = normalize_axis_tuple(range(a.ndim) if axes is None else axes, a.ndim)
    lengths = [None] * len(chosen) if s is None else [*s]
    require(len(chosen) > 1 and (s is None or all(type(n) is int and n > 0 for n in lengths)))
    *others, last = zip(lengths, chosen, strict=True)
    own, plain = name[:-1], name[:-1].replace("r", "")
    for n, axis in [*others, last] if own == "irfft" else [last, *others[::-1]]:
        a = transformed(own if axis == last[1] else plain, a, n, axis, norm)
    return a


def with_workers(function: Callable[..., Any], /, x: Any, *args: Any, **named: Any) -> Any:
    """Call a transform of `scipy.fft`, which shares out its rows itself."""
    require_plain(x, kinds="fc")
    _require_threads(x.size)
    require(
        x.size >= LEAST_FOR_WORKERS
        and x.ndim > 1
        and len(args) < 4
        and not named.get("overwrite_x")
    )
    require(named.get("workers") is None)
    return function(x, *args, **named | {"workers": threads.get_count()})


def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    """NumPy starts each search at the last one's end, which suits points that are in order."""
    require_plain(x, xp, fp)
    _require_threads(x.size)
    points, result = x.ravel(), new_array(x.shape, np.dtype(float))
    knots, values = (table.astype(float, "C", "safe", copy=False) for table in (xp, fp))
    require((knots[1:] >= knots[:-1]).all())  # Otherwise a search depends on where it starts.

    def task(rows: slice) -> None:
        result.ravel()[rows] = np.interp(points[rows], knots, values, left, right)

    by_parts(task, x.size, x.size)
    return result


def reduceat(ufunc: Any, array: Any, indices: Any, /, axis: Any = 0) -> Any:
    """Each task reduces some of the segments, which must be in order."""
    require(ufunc.__name__ in _REDUCERS and ufunc is getattr(np, ufunc.__name__))
    require_plain(array, kinds="biuf")
    require_plain(indices, kinds="i")
    _require_threads(array.size)
    require(type(axis) is int and array.flags.c_contiguous and array.flags.aligned)
    before = (slice(None),) * (axis := normalize_axis_index(axis, array.ndim))
    shape = (*array.shape[:axis], indices.size, *array.shape[axis + 1 :])
    require(indices.ndim == 1 and indices.size >= _LEAST_TASKS)
    require(array.size + _SEGMENT_ELEMENTS * math.prod(shape) >= _LEAST_STREAMED)
    require(indices[0] >= 0 and indices[-1] < array.shape[axis])
    require((indices[1:] >= indices[:-1]).all())
    result = new_array(shape, ufunc.reduceat(array.ravel()[:1], [0]).dtype)

    def task(rows: slice) -> None:
        own = indices[rows]
        # A segment that is empty gives its first element.
        stop = max(int(indices[rows.stop]), int(own[-1]) + 1) if rows.stop < len(indices) else None
        part = array[(*before, slice(own[0], stop))]
        result[(*before, rows)] = ufunc.reduceat(part, own - own[0], axis)

    by_parts(task, indices.size, array.size)
    return result


def filtered(
    function: Callable[..., Any],
    /,
    input: Any,
    size: Any,
    axis: Any = -1,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
) -> Any:
    """Call a filter of `scipy.ndimage` along one axis. It checks its arguments before it writes."""
    require_plain(input)
    _require_threads(input.size)
    require(type(size) is type(axis) is type(origin) is int and type(mode) is str)
    require(type(cval) in (int, float))
    output = new_array(input.shape, input.dtype) if output is None else output
    require_plain(output)
    require(output.shape == input.shape and output.flags.c_contiguous and output.flags.writeable)
    require(output is input or not np.may_share_memory(input, output))
    axis = normalize_axis_index(axis, input.ndim)
    return along(
        lambda part, out: function(part, size, axis, out, mode, cval, origin), input, output, axis
    )
