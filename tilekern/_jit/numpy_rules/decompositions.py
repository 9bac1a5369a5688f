"""NumPy's functions that are a few lines of others.

Each is plain NumPy code with the parameters of the function that it replaces. The tracer steps through it
as through a user's function, so it needs no knowledge of graphs or guards. It is given only ordinary
arrays, numbers, text, dtypes, and lists and tuples of those. If it raises, or is called with an argument
that it lacks, NumPy's own function runs as a break.
docs/architecture.md says how to add one.
"""

import math
import operator

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .decomposing import Arrays, Axes, Data, Shape, as_bool, at_once, overlaps, replaces, require
from .views import broadcast_beside


def _sliced(
    a: Data, axis: int, start: int | None, stop: int | None, step: int | None = None
) -> Data:
    return a[(*[slice(None)] * axis, slice(start, stop, step))]


def _joined(parts: Arrays, axis: int) -> Data:
    return np.concatenate([each for each in parts if each.size], axis)


def _floats(a: Data) -> Data:
    """Return an array of NumPy's own floats or complex numbers. Integers become float64."""
    a = np.asarray(a)
    require(a.dtype.isbuiltin == 1)
    return a if a.dtype.kind in "fc" else a.astype(float)


# Views.


@replaces(np.swapaxes, np.ndarray.swapaxes, examples="a, 0, -1")
def swapaxes(a: Data, axis1: int, axis2: int) -> Data:
    order = list(range(a.ndim))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return a.transpose(order)


@replaces(np.moveaxis, examples="a[None], 0, -1; a[None], (0, 1), (2, 0)")
def moveaxis(a: Data, source: Axes, destination: Axes) -> Data:
    sources, places = (
        normalize_axis_tuple(source, a.ndim),
        normalize_axis_tuple(destination, a.ndim),
    )
    moved = dict(zip(places, sources, strict=True))
    others = iter([n for n in range(a.ndim) if n not in sources])
    return a.transpose([moved[n] if n in moved else next(others) for n in range(a.ndim)])


@replaces(np.rollaxis, examples="a[None], 2; a[None], 0, 2")
def rollaxis(a: Data, axis: int, start: int = 0) -> Data:
    axis = normalize_axis_index(axis, a.ndim)
    require(0 <= start <= a.ndim)
    return moveaxis(a, axis, start - 1 if start > axis else start)


@replaces(np.expand_dims, examples="a, 1; v, (0, -1)")
def expand_dims(a: Data, axis: Axes) -> Data:
    a = np.asarray(a)
    ndim = a.ndim + (len(axis) if isinstance(axis, tuple | list) else 1)
    axes = normalize_axis_tuple(axis, ndim)
    return a[(*[None if n in axes else slice(None) for n in range(ndim)], ...)]


@replaces(np.flip, examples="a; a, 1; a, (0, 1)")
def flip(m: Data, axis: Axes | None = None) -> Data:
    axes = range(m.ndim) if axis is None else normalize_axis_tuple(axis, m.ndim)
    return m[tuple([slice(None, None, -1 if n in axes else 1) for n in range(m.ndim)])]


@replaces(np.flipud, examples="a")
def flipud(m: Data) -> Data:
    return m[::-1, ...]


@replaces(np.fliplr, examples="a")
def fliplr(m: Data) -> Data:
    return m[:, ::-1]


@replaces(np.atleast_1d, examples="a; a[0, 0]")
def atleast_1d(a: Data, /) -> Data:
    a = np.asarray(a)
    return a if a.ndim else a[None]


@replaces(np.atleast_2d, examples="a; v; a[0, 0]")
def atleast_2d(a: Data, /) -> Data:
    a = atleast_1d(a)
    return a if a.ndim > 1 else a[None]


@replaces(np.atleast_3d, examples="a; v; a[0, 0]; a[None]")
def atleast_3d(a: Data, /) -> Data:
    a = atleast_2d(a)
    return a if a.ndim > 2 else a[..., None]


@replaces(np.broadcast_arrays, examples="a, v; a, b, 2.0")
def broadcast_arrays(*args: Data) -> tuple[object, ...]:
    arrays = [np.asarray(each) for each in args]
    shape = np.broadcast_shapes(*[each.shape for each in arrays])
    return tuple(
        [each if each.shape == shape else broadcast_beside(each, shape) for each in arrays]
    )


@replaces(np.split, examples="a, 2; a, [1, 2], 1")
def split(ary: Data, indices_or_sections: int | list[int], axis: int = 0) -> Arrays:
    axis = normalize_axis_index(axis, ary.ndim)
    if isinstance(indices_or_sections, list | tuple):
        cuts = [0, *indices_or_sections, ary.shape[axis]]
    else:
        count = indices_or_sections
        require(count > 0 and ary.shape[axis] % count == 0)
        cuts = [ary.shape[axis] // count * n for n in range(count + 1)]
    return [_sliced(ary, axis, cuts[n], cuts[n + 1]) for n in range(len(cuts) - 1)]


# Copies and joins.


@replaces(np.copy, examples="a; a.T; a.T, 'C'")
def copy(a: Data, order: str = "K") -> Data:
    return np.array(a, order=order)  # type: ignore[call-overload]


@replaces(np.ascontiguousarray, examples="a; a.T; a.T, complex")
def ascontiguousarray(a: Data, dtype: type | None = None) -> Data:
    return atleast_1d(np.asarray(a, dtype, "C"))


@replaces(np.ndarray.flatten, examples="a; a.T")
def flatten(a: Data, /) -> Data:
    return a.copy().ravel()


@replaces(np.stack, examples="[a, b]; (a, b), -1; [a[0, 0], 2.0]")
def stack(arrays: Arrays, axis: int = 0) -> Data:
    require(isinstance(arrays, list | tuple) and isinstance(axis, int))
    return np.concatenate([expand_dims(each, axis) for each in arrays], axis)


@replaces(np.hstack, examples="[a, b]; [v, 1, v]")
def hstack(tup: Arrays) -> Data:
    parts = [atleast_1d(each) for each in tup]
    return np.concatenate(parts, 0 if parts[0].ndim == 1 else 1)


@replaces(np.vstack, examples="[a, v]")
def vstack(tup: Arrays) -> Data:
    return np.concatenate([atleast_2d(each) for each in tup])


@replaces(np.dstack, examples="[a, b]; [v, v]")
def dstack(tup: Arrays) -> Data:
    return np.concatenate([atleast_3d(each) for each in tup], 2)


@replaces(np.column_stack, examples="[a, a[:, 0]]; [v, v]")
def column_stack(tup: Arrays) -> Data:
    return np.concatenate([a if a.ndim > 1 else a[:, None] for a in map(atleast_1d, tup)], 1)


@replaces(np.append, examples="a, v; a, b, 1; v, 2")
def append(arr: Data, values: Data, axis: int | None = None) -> Data:
    parts = [np.asarray(arr), np.asarray(values)]
    return np.concatenate([each.ravel() for each in parts] if axis is None else parts, axis or 0)


@replaces(np.tile, examples="a, 2; v, (2, 3); a, (3, 1)")
def tile(A: Data, reps: int | Shape) -> Data:
    counts = tuple(reps) if isinstance(reps, list | tuple) else (reps,)
    a = np.asarray(A)[(*[None] * (len(counts) - np.ndim(A)), ...)]
    pairs = list(zip((1,) * (a.ndim - len(counts)) + counts, a.shape, strict=True))
    require(math.prod(counts) > 1, is_break=False)
    spaced = a[(None, slice(None)) * a.ndim]
    copies = np.broadcast_to(spaced, [extent for pair in pairs for extent in pair]).copy()
    return copies.reshape([count * extent for count, extent in pairs])


@replaces(np.repeat, np.ndarray.repeat, examples="a, 2; a, 3, 0; a[:, :1], 3, -1")
def repeat(a: Data, repeats: int, axis: int | None = None) -> Data:
    repeats = operator.index(repeats)
    a = np.asarray(a).ravel() if axis is None else np.asarray(a)
    axis = normalize_axis_index(axis or 0, a.ndim)
    before, extent, after = a.shape[:axis], a.shape[axis], a.shape[axis + 1 :]
    copies = np.broadcast_to(expand_dims(a, axis + 1), (*before, extent, repeats, *after)).copy()
    return copies.reshape(*before, extent * repeats, *after)


@replaces(np.meshgrid, examples="v, a[:, 0]; v, a, v, indexing='ij'; v, v, sparse=True")
def meshgrid(*xi: Data, sparse: bool = False, indexing: str = "xy") -> tuple[Data, ...]:
    require(indexing in ("xy", "ij") and len(xi) > 1)
    axes = [1, 0, *range(2, len(xi))] if indexing == "xy" else range(len(xi))
    lines = [
        np.reshape(x, [-1 if n == axis else 1 for n in range(len(xi))])
        for x, axis in zip(xi, axes, strict=True)
    ]
    shape = np.broadcast_shapes(*[each.shape for each in lines])
    return tuple([(each if sparse else np.broadcast_to(each, shape)).copy() for each in lines])


@replaces(np.roll, examples="a, 1; a, -5, 0; a.T, (1, 2), (0, 1); a, 0, 1; a, 1, (0, 1)")
def roll(a: Data, shift: int | Shape, axis: Axes | None = None) -> Data:
    if axis is None:
        return roll(a.ravel(), shift, 0).reshape(a.shape)
    axes = normalize_axis_tuple(axis, a.ndim, None, True)
    shifts = shift if isinstance(shift, list | tuple) else [shift] * len(axes)
    rolled = a
    for steps, each in zip(shifts, axes, strict=True):
        cut = -operator.index(steps) % a.shape[each]
        rolled = _joined([_sliced(rolled, each, cut, None), _sliced(rolled, each, 0, cut)], each)
    result = np.empty_like(a)
    result[...] = rolled
    return result


@replaces(
    np.pad,
    examples="a, 1; a.T, (1, 2), constant_values=1; a, ((0, 1), (2, 0)), 'edge'; a, 2, 'wrap'; "
    "a, 2, 'reflect'; a, 3, 'symmetric'",
)
def pad(array: Data, pad_width: int | Shape, mode: str = "constant", **options: float) -> Data:
    fill = options.pop("constant_values", 0) if mode == "constant" else 0
    require(array.ndim > 0 and np.isscalar(fill) and not options)
    widths = _pairs(pad_width, array.ndim)
    shape = [sum(pair) + extent for extent, pair in zip(array.shape, widths, strict=True)]
    result = np.empty(shape, array.dtype, "F" if array.flags.fnc else "C")
    if mode == "constant":
        result[...] = np.asarray(fill)[()]
        inside = [slice(pair[0], pair[0] + n) for pair, n in zip(widths, array.shape, strict=True)]
        result[tuple(inside)] = array
        return result
    for axis, (before, after) in enumerate(widths):
        last = np.flip(_margin(np.flip(array, axis), axis, after, mode), axis)
        array = _joined([_margin(array, axis, before, mode), array, last], axis)
    result[...] = array
    return result


def _pairs(widths: Data, ndim: int) -> list[Shape]:
    """Return the widths before and after each axis."""
    rows = widths if isinstance(widths, list | tuple) else [widths]
    rows = rows if isinstance(rows[0], list | tuple) else [rows]
    pairs = [tuple(each) * (2 // len(each)) for each in rows] * (ndim if len(rows) == 1 else 1)
    require(all(len(pair) == 2 and type(n) is int and n >= 0 for pair in pairs for n in (*pair, 0)))
    return pairs


def _margin(a: Data, axis: int, width: int, mode: str) -> Data:
    """Return what comes before the array's first element."""
    extent = a.shape[axis]
    if mode == "edge":
        return np.broadcast_to(
            _sliced(a, axis, 0, 1), (*a.shape[:axis], width, *a.shape[axis + 1 :])
        )
    skipped = 1 if mode == "reflect" else 0
    require(mode in ("wrap", "reflect", "symmetric") and width + skipped <= extent)
    if mode == "wrap":
        return _sliced(a, axis, extent - width, extent)
    return np.flip(_sliced(a, axis, skipped, width + skipped), axis)


@replaces(np.copyto, examples="a.copy(), v; a.copy(), b, where=i > 0; a.copy(), 1")
def copyto(dst: Data, src: Data, *, where: Data | bool = True) -> None:
    require(
        np.result_type(dst, src) == dst.dtype
        and (where is True or np.result_type(where) == np.bool)
    )
    require(np.ndim(where) <= dst.ndim)
    require(where is True or not (overlaps(dst, src) or overlaps(dst, where)))
    dst[...] = src if where is True else np.where(where, np.asarray(src, dst.dtype), dst)


@replaces(np.putmask, examples="a.copy(), i > 0, 2; a.copy(), i, b")
def putmask(a: Data, mask: Data, values: Data, /) -> None:
    require(mask.shape == a.shape and np.shape(values) in ((), a.shape))
    require(type(values) in (int, float) or np.can_cast(values.dtype, a.dtype))
    require(not (overlaps(a, mask) or overlaps(a, values)))
    a[...] = np.where(mask, np.asarray(values, a.dtype), a)


@replaces(np.place, examples="a.copy(), i >= 0, b.ravel(); a.copy(), i >= 0, v[:1]")
def place(arr: Data, mask: Data, vals: Data) -> None:
    """Only a mask that is set everywhere needs no scattering. It is the usual one in `scipy.stats`."""
    require(
        mask.shape == arr.shape
        and vals.size in (1, arr.size)
        and np.can_cast(vals.dtype, arr.dtype)
    )
    require(at_once(np.all, mask) and not overlaps(arr, vals))
    arr[...] = vals.reshape(arr.shape if vals.size > 1 else ())


# Arithmetic.


@replaces(np.diff, examples="a; a, 2, 0")
def diff(a: Data, n: int = 1, axis: int = -1) -> Data:
    axis = normalize_axis_index(axis, a.ndim)
    require(0 < n < a.shape[axis])
    for _ in range(n):
        later, earlier = _sliced(a, axis, 1, None), _sliced(a, axis, 0, -1)
        a = later != earlier if a.dtype == bool else later - earlier
    return a


@replaces(np.outer, examples="a, v")
def outer(a: Data, b: Data) -> Data:
    return np.asarray(a).ravel()[:, None] * np.asarray(b).ravel()


@replaces(np.linalg.norm, examples="a; v, 1; a, axis=0; a, np.inf, 1, True; a, -np.inf, 0")
def norm(
    x: Data, ord: float | None = None, axis: int | None = None, keepdims: bool = False
) -> Data:
    x = _floats(x)
    is_vector = type(axis) is int or (axis is None and x.ndim == 1)
    # Without an axis NumPy takes a dot product, in which float16 squares do not underflow.
    require(x.ndim > 0 and (is_vector or (ord is None and axis is None)))
    require(x.dtype != np.float16 or axis is not None)
    if ord is None or ord == 2:
        return np.sqrt(np.square(abs(x) if x.dtype.kind == "c" else x).sum(axis, keepdims=keepdims))
    require(ord in (1, np.inf, -np.inf))
    return (np.sum if ord == 1 else np.max if ord > 0 else np.min)(abs(x), axis, keepdims=keepdims)


@replaces(np.ptp, examples="a; a, 0, keepdims=True")
def ptp(a: Data, axis: Axes | None = None, *, keepdims: bool = False) -> Data:
    return np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)


@replaces(np.average, examples="a; a, 0, keepdims=True; a, 1, up[1:4] + 9; a, weights=i")
def average(
    a: Data, axis: Axes | None = None, weights: Data | None = None, *, keepdims: bool = False
) -> Data:
    if weights is None:
        return a.mean(axis, keepdims=keepdims)
    weights = np.asarray(weights)
    if weights.shape != a.shape:
        require(axis is not None)
        (own,) = normalize_axis_tuple(axis or 0, a.ndim)
        require(weights.shape == (a.shape[own],) and axis != ())
        weights = weights.reshape([-1 if n == own else 1 for n in range(a.ndim)])
    dtype = np.result_type(a.dtype, weights.dtype, *["f8"] * (1 if a.dtype.kind in "biu" else 0))
    require(at_once(_have_positive_sums, weights, axis))  # A sum of zero is an error.
    total = np.multiply(a, weights, dtype=dtype).sum(axis, keepdims=keepdims)
    return total / weights.sum(axis, dtype=dtype, keepdims=keepdims)


def _have_positive_sums(weights: Data, axis: Axes | None) -> bool:
    return weights.dtype.kind in "biuf" and weights.min() >= 0 and weights.any(axis).all()


@replaces(np.gradient, examples="a; a.T, 0.5; a, 2, 0.5; a, axis=0")
def gradient(f: Data, *spacings: float, axis: Axes | None = None) -> Data | tuple[Data, ...]:
    require(f.dtype.kind in "iufc" and all(np.isscalar(each) for each in spacings))
    f, results = _floats(f), []
    axes = range(f.ndim) if axis is None else normalize_axis_tuple(axis, f.ndim)
    for n, step in zip(
        axes, (spacings or (1.0,)) * (len(axes) if len(spacings) < 2 else 1), strict=True
    ):
        require(f.shape[n] > 2)
        result = np.empty_like(f)
        _sliced(result, n, 1, -1)[...] = (_sliced(f, n, 2, None) - _sliced(f, n, 0, -2)) / (
            2.0 * step
        )
        _sliced(result, n, 0, 1)[...] = (_sliced(f, n, 1, 2) - _sliced(f, n, 0, 1)) / step
        _sliced(result, n, -1, None)[...] = (_sliced(f, n, -1, None) - _sliced(f, n, -2, -1)) / step
        results.append(result)
    return results[0] if len(results) == 1 else tuple(results)


@replaces(np.cross, examples="a, b; a, v; v, [1, 2, 3]")
def cross(a: Data, b: Data) -> Data:
    a, b = np.asarray(a), np.asarray(b)
    require(a.shape[-1] == b.shape[-1] == 3)
    dtype = np.promote_types(a.dtype, b.dtype)
    a, b = a.astype(dtype, copy=False), b.astype(dtype, copy=False)
    parts = [a[..., j] * b[..., k] - a[..., k] * b[..., j] for j, k in ((1, 2), (2, 0), (0, 1))]
    return np.asarray(stack(parts, -1), order="C")


@replaces(np.trapezoid, examples="a; a, dx=0.5, axis=0; a, v; a, b")
def trapezoid(y: Data, x: Data | None = None, dx: float = 1.0, axis: int = -1) -> Data:
    axis = normalize_axis_index(axis, y.ndim)
    require(x is None or x.ndim in (1, y.ndim))
    if x is not None and x.ndim == 1:
        x = x.reshape([-1 if n == axis else 1 for n in range(y.ndim)])
    widths = dx if x is None else diff(x, 1, axis)
    return (widths * (_sliced(y, axis, 1, None) + _sliced(y, axis, 0, -1)) / 2.0).sum(axis)


@replaces(np.polyval, examples="v, a; [2, 0.5, 1], a")
def polyval(p: Data, x: Data) -> Data:
    x = np.asarray(x)
    value = np.zeros_like(x)
    for coefficient in np.asarray(p):
        value = value * x + coefficient
    return value


@replaces(np.sinc, examples="a")
def sinc(x: Data) -> Data:
    angle = np.pi * x
    require(angle.dtype in (np.float32, np.float64))  # On float16, NumPy 2.2 gives NaN at 0.
    angle = np.where(angle == 0, np.finfo(angle.dtype).eps, angle)
    return np.sin(angle) / angle


@replaces("xlogy", examples="a, b; 2.0, a")
def xlogy(x: Data, y: Data, /) -> Data:
    dtype = _in_scipy(x, y)
    x, y = np.asarray(x, dtype), np.asarray(y, dtype)
    return np.where((x == 0) & ~np.isnan(y), 0, x * np.log(y))[()]


@replaces("entr", examples="a")
def entr(x: Data, /) -> Data:
    _in_scipy(x)
    return np.where(x == 0, 0, np.where(x < 0, -np.inf, -x * np.log(x)))[()]


@replaces("rel_entr", examples="a, b; a, 0.5")
def rel_entr(x: Data, y: Data, /) -> Data:
    dtype = _in_scipy(x, y)
    x, y = np.asarray(x, dtype).astype(float), np.asarray(y, dtype).astype(float)
    ratio = x / y
    # Near 1 the ratio has lost the digits that matter, and out of range it has lost all.
    is_near, is_normal = (
        (ratio > 0.5) & (ratio < 2),
        (ratio > np.finfo(float).tiny) & (ratio < np.inf),
    )
    first = np.log(np.where(is_normal, ratio, x)) - np.log(np.where(is_normal, 1.0, y))
    inside = x * np.where(is_near, np.log1p((x - y) / y), first)
    outside = np.where(
        np.isnan(x) | np.isnan(y), np.nan, np.where((x == 0) & (y >= 0), 0.0, np.inf)
    )
    return np.where((x > 0) & (y > 0), inside, outside).astype(dtype)[()]


def _in_scipy(*args: Data) -> np.dtype[np.generic]:
    """Return the dtype that a function of `scipy.special` computes in."""
    dtype = np.result_type(*args)
    require(dtype in (np.float32, np.float64))
    require(
        all(
            np.asarray(each).dtype == dtype or (dtype == np.float64 and type(each) is int)
            for each in args
        )
    )
    return dtype


# Choices and tests.


@replaces(np.select, examples="[i == 0, i < 2], [a, v]; [i > 0], [1.5], a; [i.T > 0], [a.T], 2")
def select(condlist: Arrays, choicelist: Arrays, default: Data | float = 0) -> Data:
    require(len(condlist) > 0 and all(each.dtype == bool for each in condlist))
    choices = [
        v if type(v) in (int, float, complex) else np.asarray(v) for v in (*choicelist, default)
    ]
    dtype = np.result_type(*choices)
    result = np.asarray(choices.pop(), dtype)
    for condition, choice in reversed(list(zip(condlist, choices, strict=True))):
        result = np.where(condition, np.asarray(choice, dtype), result)
    return np.asarray(result, order="C")


@replaces(np.choose, np.ndarray.choose, examples="i, [a, b, v]; i > 0, (a, b); i, [1, 2.5, a]")
def choose(a: Data, choices: Arrays) -> Data:
    require(len(choices) > 1 and a.ndim > 0)
    require(
        a.dtype == bool or (np.can_cast(a.dtype, np.intp) and at_once(_are_below, a, len(choices)))
    )
    return select([a == n for n in range(len(choices) - 1)], choices[:-1], choices[-1])


def _are_below(indices: Data, count: int) -> bool:
    return bool(indices.min() >= 0 and indices.max() < count)


@replaces(np.isposinf, examples="a")
def isposinf(x: Data) -> Data:
    return np.isinf(x) & ~np.signbit(x)


@replaces(np.isneginf, examples="a")
def isneginf(x: Data) -> Data:
    return np.isinf(x) & np.signbit(x)


@replaces(np.array_equal, examples="a, a; a, b; a, v", then=as_bool)
def array_equal(a1: Data, a2: Data) -> object:
    a1, a2 = np.asarray(a1), np.asarray(a2)
    return a1.shape == a2.shape and (a1 == a2).all()


@replaces(np.allclose, examples="a, a; a, b, 0.1, equal_nan=True", then=as_bool)
def allclose(
    a: Data, b: Data, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> object:
    return np.isclose(a, b, rtol, atol, equal_nan).all()


@replaces(np.tril, examples="a; a.T[None], -1")
def tril(m: Data, k: int = 0) -> Data:
    return _triangle(m, np.arange(m.shape[-1]) <= np.arange(m.shape[-2])[:, None] + k)


@replaces(np.triu, examples="a; a.T[None], 1")
def triu(m: Data, k: int = 0) -> Data:
    return _triangle(m, np.arange(m.shape[-1]) >= np.arange(m.shape[-2])[:, None] + k)


def _triangle(m: Data, is_kept: Data) -> Data:
    return np.where(is_kept, m, np.zeros((), m.dtype))


# Look-ups.


@replaces(np.take_along_axis, examples="a, i, 1; a, i[:2], 0")
def take_along_axis(arr: Data, indices: Data, axis: int = -1) -> Data:
    require(indices.ndim == arr.ndim and indices.dtype.kind in "iu")
    axis = normalize_axis_index(axis, arr.ndim)
    ramps = [np.arange(arr.shape[n])[(..., *[None] * (arr.ndim - 1 - n))] for n in range(arr.ndim)]
    return arr[(*ramps[:axis], indices, *ramps[axis + 1 :])]


@replaces(
    np.searchsorted,
    np.ndarray.searchsorted,
    examples="up, a; up[:3], a.T, 'right'; np.arange(-9, 9), np.concatenate([a, b]), 'right'",
)
def searchsorted(a: Data, v: Data, side: str = "left") -> Data:
    a, dtype = np.asarray(a), np.result_type(np.asarray(a), v)
    require(
        side in ("left", "right") and a.ndim == 1 and dtype.kind in "iuf" and dtype.isbuiltin == 1
    )
    # The check reads the whole table, and NumPy's answers for an unsorted one depend on its search.
    require(v.size >= a.size, is_break=False)
    require(a.size > 0 and at_once(_rises, a, np.less_equal))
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


@replaces(np.digitize, examples="a, up; a, [0, 1, 2], True")
def digitize(x: Data, bins: Data, right: bool = False) -> Data:
    return searchsorted(bins, x, "left" if right else "right")


@replaces(np.interp, examples="a, up, up * up; a.T, [0, 1, 4], [2.0, 1.0, 3.0], -1, 7")
def interp(
    x: Data, xp: Data, fp: Data, left: float | None = None, right: float | None = None
) -> Data:
    xp, fp = np.asarray(xp), np.asarray(fp)
    require(all(each.dtype.kind in "iuf" and each.dtype.isbuiltin == 1 for each in (x, xp, fp)))
    require(xp.ndim == 1 and xp.shape == fp.shape and xp.size > 1)
    require(x.size >= xp.size, is_break=False)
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
