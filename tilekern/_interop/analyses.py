"""Order statistics, sorts and counts on xarray's and Dask's arrays. `call` does one on the data inside."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

Call = Callable[..., Any]


def _axes(name: str, x: Any, axis: Any, dim: Any) -> tuple[int, ...]:
    if dim is not None:
        if axis is not None:
            raise ValueError(f"{name}: pass axis= or dim=, not both")
        axis = (
            None
            if dim is ...
            else x.get_axis_num(tuple(dim) if isinstance(dim, list | tuple) else (dim,))
        )
    return normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)


def labelled_statistic(
    name: str, call: Call, x: Any, q: Any, axis: Any, dim: Any, keepdims: bool
) -> Any:
    """Several quantiles get the dimension `quantile`, as in xarray."""
    axes = _axes(name, x, axis, dim)
    reduced = {x.dims[n] for n in axes}
    dims = [own for own in x.dims if keepdims or own not in reduced]
    coords = {key: own for key, own in x.coords.items() if reduced.isdisjoint(own.dims)}
    if np.ndim(q):
        dims, coords["quantile"] = (
            ["quantile", *dims],
            np.asarray(q) / (100 if "percent" in name else 1),
        )
    return type(x)(call(x.data, axes), coords, dims, x.name)


def labelled_sort(name: str, call: Call, x: Any, axis: Any, dim: Any) -> Any:
    """The labels along the sorted axis no longer hold, and are dropped."""
    if axis is None and dim is None:
        raise ValueError(f"{name}: a DataArray is sorted along one axis")
    (axis,) = _axes(name, x, axis if dim is None else None, dim)
    coords = {key: own for key, own in x.coords.items() if x.dims[axis] not in own.dims}
    return type(x)(call(x.data, axis), coords, x.dims, x.name)


def _whole_axes(name: str, x: Any, axis: Any) -> tuple[int, ...]:
    axes = _axes(name, x, axis, None)
    if cut := [n for n in axes if x.numblocks[n] > 1]:
        raise ValueError(
            f"{name}: axis {cut[0]} must be whole in each chunk; call x.rechunk({{{cut[0]}: -1}})"
        )
    return axes


def chunked_statistic(name: str, call: Call, x: Any, q: Any, axis: Any, keepdims: bool) -> Any:
    """`call` keeps the reduced axes."""
    axes, extra = _whole_axes(name, x, axis), np.shape(q)
    chunks = [
        *((n,) for n in extra),
        *((1,) if n in axes else own for n, own in enumerate(x.chunks)),
    ]
    sample = call(np.ones((1,) * x.ndim, x.dtype), axes)
    added = [*range(len(extra))] or None
    meta = np.empty((0,) * len(chunks), sample.dtype)
    result = x.map_blocks(call, axes, chunks=chunks, new_axis=added, dtype=meta.dtype, meta=meta)
    return result if keepdims else result.squeeze(tuple(n + len(extra) for n in axes))


def chunked_sort(name: str, call: Call, x: Any, axis: Any) -> Any:
    if axis is None:
        x, axis = x.ravel(), 0
    (axis,) = _whole_axes(name, x, axis)
    sample = call(np.ones((1,) * x.ndim, x.dtype), axis)
    return x.map_blocks(call, axis, dtype=sample.dtype, meta=sample[:0])


def _padded_sum(*counts: Any) -> Any:
    length = max(map(len, counts))
    return functools.reduce(np.add, (np.pad(own, (0, length - len(own))) for own in counts))


def chunked_counts(name: str, call: Call, x: Any, weights: Any, length: float) -> Any:
    """Add up the counts of each chunk. Their length is NaN if it follows the data."""
    import dask
    import dask.array

    blocks = x.to_delayed().ravel()
    if weights is None:
        others = [None] * len(blocks)
    elif weights.shape == x.shape:
        others = dask.array.asarray(weights).rechunk(x.chunks).to_delayed().ravel()
    else:
        raise ValueError(f"{name}: the weights must have the data's shape")
    sample = call(np.zeros(1, x.dtype), None if weights is None else np.zeros(1, weights.dtype))
    total = dask.delayed(_padded_sum)(*map(dask.delayed(call), blocks, others))
    return dask.array.from_delayed(total, (length,), sample.dtype)
