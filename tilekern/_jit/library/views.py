"""Views that are made of transposes and basic indexing."""

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..numpy_rules.views import broadcast_beside
from .entries import Arrays, Axes, Data, replaces, require


def sliced(
    a: Data, axis: int, start: int | None, stop: int | None, step: int | None = None
) -> Data:
    return a[(*[slice(None)] * axis, slice(start, stop, step))]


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
    require(0 <= start <= a.ndim, "a start out of range")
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


def atleast_1d(a: Data, /) -> Data:
    a = np.asarray(a)
    return a if a.ndim else a[None]


def atleast_2d(a: Data, /) -> Data:
    a = atleast_1d(a)
    return a if a.ndim > 1 else a[None]


def atleast_3d(a: Data, /) -> Data:
    a = atleast_2d(a)
    return a if a.ndim > 2 else a[..., None]


@replaces(np.atleast_1d, examples="a; a[0, 0]; v, a[0, 0]")
def _each_1d(*arys: Data) -> Data | tuple[Data, ...]:
    return atleast_1d(arys[0]) if len(arys) == 1 else tuple([atleast_1d(a) for a in arys])


@replaces(np.atleast_2d, examples="a; v; a[0, 0]; a, v")
def _each_2d(*arys: Data) -> Data | tuple[Data, ...]:
    return atleast_2d(arys[0]) if len(arys) == 1 else tuple([atleast_2d(a) for a in arys])


@replaces(np.atleast_3d, examples="a; v; a[0, 0]; a[None]; a, v")
def _each_3d(*arys: Data) -> Data | tuple[Data, ...]:
    return atleast_3d(arys[0]) if len(arys) == 1 else tuple([atleast_3d(a) for a in arys])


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
        require(count > 0 and ary.shape[axis] % count == 0, "unequal parts")
        cuts = [ary.shape[axis] // count * n for n in range(count + 1)]
    return [sliced(ary, axis, cuts[n], cuts[n + 1]) for n in range(len(cuts) - 1)]


@replaces(np.rot90, examples="a; a, 2; a, -1; a, 4; a[None], 1, (2, 1)")
def rot90(m: Data, k: int = 1, axes: tuple[int, int] = (0, 1)) -> Data:
    m = np.asarray(m)
    first, second = normalize_axis_tuple(tuple(axes), m.ndim)
    turns = k % 4
    if turns == 0:
        return m[:]
    if turns == 2:
        return flip(m, (first, second))
    return swapaxes(flip(m, second if turns == 1 else first), first, second)
