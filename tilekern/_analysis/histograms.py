"""Histograms. NumPy chooses the edges, from the samples' extremes alone, and a kernel counts."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._kernels.analysis.counting import COUNT_IN_BINS
from .._runtime.tasks import run_tasks
from .counting import CONVERTED_AT_ONCE, part_for
from .forms import LEAST_ELEMENTS, ceiling, require, require_built, require_plain

_MOST_BINS, _EXACT_INTEGERS, _SAMPLE_WORK = 1 << 24, 2**53, 64


def _extremes(samples: Any, is_needed: bool) -> Any:
    """Return two samples from which NumPy gets the edges that it would from all."""
    require_plain(samples)
    require(samples.size >= LEAST_ELEMENTS and samples.dtype.char not in "eg")
    if not is_needed and (samples.dtype.kind == "f" or samples.itemsize < 8):
        return samples.ravel()[:2] if samples.flags.c_contiguous else samples.flat[:2]
    ends = np.array([samples.min(), samples.max()])
    require(samples.dtype.kind == "f" or max(map(abs, ends.tolist())) < _EXACT_INTEGERS)
    return ends


def _axis(samples: Any, edges: Any) -> list[int]:
    """Return the fields of the kernel's `Axis`. Its scaling is monotonic, so the edges bound its error."""
    bins, (low, high) = len(edges) - 1, (edges.item(0), edges.item(-1))
    require(bins > 0 and -_EXACT_INTEGERS < low < high < _EXACT_INTEGERS)
    scale = bins / (high - low)
    edge_error = np.abs((edges - low) * scale - np.arange(bins + 1)).max()
    require(math.isfinite(edge_error))
    floats = np.array([low, high, scale, edge_error + bins * 2.0**-50]).view(np.int64).tolist()
    return [
        samples.ctypes.data,
        samples.itemsize,
        samples.itemsize == 4,
        bins,
        edges.ctypes.data,
        *floats,
    ]


def _counted(coordinates: Sequence[Any], edges: Sequence[Any], weights: Any) -> Any:
    require(all(own.dtype.kind in "iuf" and own.dtype.char != "g" for own in edges))
    extent, length = math.prod(len(own) - 1 for own in edges), coordinates[0].size
    require(extent <= min(_MOST_BINS, 4 * length))
    if weights is not None:
        require_plain(weights)
        require(weights.shape == coordinates[0].shape and weights.dtype == float)
        weights = weights.ravel()
    flat, step = [x.ravel() for x in coordinates], max(CONVERTED_AT_ONCE, extent)
    if all(x.dtype.kind == "f" for x in flat):
        return _counted_at_once(flat, edges, weights)
    return sum(
        _counted_at_once([x[part] for x in flat], edges, None if weights is None else weights[part])
        for part in (slice(start, start + step) for start in range(0, length, step))
    )


def _counted_at_once(coordinates: Sequence[Any], edges: Sequence[Any], weights: Any) -> Any:
    shape, length = [len(own) - 1 for own in edges], coordinates[0].size
    samples = [
        np.ascontiguousarray(x, x.dtype if x.dtype.kind == "f" else float) for x in coordinates
    ]
    edges = [np.ascontiguousarray(own, float) for own in edges]
    axes, extent = np.array([*map(_axis, samples, edges)], np.int64), math.prod(shape) + 1
    part = part_for(length, extent)
    tables = np.zeros((ceiling(length, part), extent), np.int64 if weights is None else float)
    fields = axes, len(axes), length, part, 0 if weights is None else weights, tables, extent
    run_tasks(COUNT_IN_BINS, len(tables), length * len(axes) * _SAMPLE_WORK, *fields)
    return tables[:, :-1].reshape(-1, *shape).sum(0)


def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    require_built(COUNT_IN_BINS)
    require(type(bins) in (int, list, tuple, np.ndarray))
    edges = np.histogram_bin_edges(_extremes(a, range is None and not np.ndim(bins)), bins, range)
    counts = _counted([a], [edges], weights)
    # Between given edges NumPy subtracts running sums, so a weight that is not finite spreads.
    require(weights is None or not np.ndim(bins) or math.isfinite(weights.sum()))
    return (counts / np.array(np.diff(edges), float) / counts.sum() if density else counts), edges


def _of_several(coordinates: Sequence[Any], shaped: Any, density: Any, weights: Any) -> Any:
    """Fill NumPy's own result for two samples, which has the right layout and edges."""
    counts, *edges = shaped
    counts[...] = _counted(coordinates, edges, weights)
    if density:
        total = counts.sum()
        for axis, own in enumerate(edges):
            counts = counts / np.diff(own).reshape(-1, *[1] * (len(edges) - axis - 1))
        counts /= total
    return counts


def _needs_extremes(limits: Any) -> bool:
    return limits is None or any(pair is None for pair in limits)


def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    require_built(COUNT_IN_BINS)
    ends = [_extremes(own, _needs_extremes(range)) for own in (x, y)]
    require(x.ndim == 1 and x.shape == y.shape)
    shaped = np.histogram2d(ends[0], ends[1], bins, range)
    return _of_several((x, y), shaped, density, weights), *shaped[1:]


def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    require_built(COUNT_IN_BINS)
    require(type(sample) in (list, tuple) or (type(sample) is np.ndarray and sample.ndim == 2))
    coordinates = [*map(np.ascontiguousarray, sample.T)] if type(sample) is np.ndarray else sample
    ends = [_extremes(own, _needs_extremes(range)) for own in coordinates]
    require(all(own.shape == (coordinates[0].size,) for own in coordinates))
    counts, edges = np.histogramdd(ends, bins, range)
    return _of_several(coordinates, (counts, *edges), density, weights), edges
