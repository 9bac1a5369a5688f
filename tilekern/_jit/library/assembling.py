"""Copies, and arrays that are put together from others."""

import math
import operator

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .entries import Arrays, Axes, Data, Shape, at_once, overlaps, replaces, require, will_copy
from .views import atleast_1d, atleast_2d, atleast_3d, expand_dims, sliced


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
    require(isinstance(arrays, list | tuple) and isinstance(axis, int), "these types of arguments")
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
    require(math.prod(counts) > 1, None)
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
    require(indexing in ("xy", "ij") and len(xi) > 1, "this indexing, or one vector")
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
    will_copy(rolled := a)
    for steps, each in zip(shifts, axes, strict=True):
        cut = -operator.index(steps) % a.shape[each]
        rolled = np.concatenate(
            [sliced(rolled, each, cut, None), sliced(rolled, each, 0, cut)], each
        )
    if axes and a.flags.c_contiguous:
        return rolled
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
    require(array.ndim > 0 and np.isscalar(fill) and not options, "these options")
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
        array = np.concatenate([_margin(array, axis, before, mode), array, last], axis)
    result[...] = array
    return result


def _pairs(widths: Data, ndim: int) -> list[Shape]:
    """Return the widths before and after each axis."""
    rows = widths if isinstance(widths, list | tuple) else [widths]
    rows = rows if isinstance(rows[0], list | tuple) else [rows]
    pairs = [tuple(each) * (2 // len(each)) for each in rows] * (ndim if len(rows) == 1 else 1)
    require(
        all(len(pair) == 2 and type(n) is int and n >= 0 for pair in pairs for n in (*pair, 0)),
        "these widths",
    )
    return pairs


def _margin(a: Data, axis: int, width: int, mode: str) -> Data:
    """Return what comes before the array's first element."""
    extent = a.shape[axis]
    if mode == "edge":
        return np.broadcast_to(
            sliced(a, axis, 0, 1), (*a.shape[:axis], width, *a.shape[axis + 1 :])
        )
    skipped = 1 if mode == "reflect" else 0
    require(
        mode in ("wrap", "reflect", "symmetric") and width + skipped <= extent,
        "this mode, or a width beyond the array",
    )
    if mode == "wrap":
        return sliced(a, axis, extent - width, extent)
    return np.flip(sliced(a, axis, skipped, width + skipped), axis)


@replaces(np.copyto, examples="a.copy(), v; a.copy(), b, where=i > 0; a.copy(), 1")
def copyto(dst: Data, src: Data, *, where: Data | bool = True) -> None:
    require(
        np.result_type(dst, src) == dst.dtype
        and (where is True or np.result_type(where) == np.bool),
        "a cast",
    )
    require(np.ndim(where) <= dst.ndim, "a mask of more axes")
    require(
        where is True or not (overlaps(dst, src) or overlaps(dst, where)), "overlapping arguments"
    )
    dst[...] = src if where is True else np.where(where, np.asarray(src, dst.dtype), dst)


@replaces(np.putmask, examples="a.copy(), i > 0, 2; a.copy(), i, b")
def putmask(a: Data, mask: Data, values: Data, /) -> None:
    require(
        mask.shape == a.shape and (np.ndim(values) == 0 or np.shape(values) == a.shape),
        "arguments of different shapes",
    )
    require(type(values) in (int, float) or np.can_cast(values.dtype, a.dtype), "a cast")
    require(not (overlaps(a, mask) or overlaps(a, values)), "overlapping arguments")
    a[...] = np.where(mask, np.asarray(values, a.dtype), a)


@replaces(np.place, examples="a.copy(), i >= 0, b.ravel(); a.copy(), i >= 0, v[:1]")
def place(arr: Data, mask: Data, vals: Data) -> None:
    """Only a mask that is set everywhere needs no scattering. It is the usual one in `scipy.stats`."""
    require(
        mask.shape == arr.shape
        and vals.size in (1, arr.size)
        and np.can_cast(vals.dtype, arr.dtype),
        "fewer values than elements, or a cast",
    )
    require(at_once(np.all, mask), "a mask that is not set everywhere")
    require(not overlaps(arr, vals), "overlapping arguments")
    arr[...] = vals.reshape(arr.shape if vals.size > 1 else ())
