"""Differences, norms, averages and other functions that are a few lines of arithmetic."""

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .assembling import stack
from .entries import Axes, Data, at_once, replaces, require
from .views import sliced


def _floats(a: Data) -> Data:
    """Return an array of NumPy's own floats or complex numbers. Integers become float64."""
    a = np.asarray(a)
    require(a.dtype.isbuiltin == 1, "a dtype that is not NumPy's own")
    return a if a.dtype.kind in "fc" else a.astype(float)


@replaces(np.diff, examples="a; a, 2, 0; v, prepend=0; a, 1, 0, b[:1], 2.5; a.T, append=b.T")
def diff(a: Data, n: int = 1, axis: int = -1, *ends: Data, **named: Data) -> Data:
    axis = normalize_axis_index(axis, a.ndim)
    # NumPy takes None as an end, so no default can stand for a missing one.
    before = list(ends[:1]) or ([named.pop("prepend")] if "prepend" in named else [])
    after = list(ends[1:2]) or ([named.pop("append")] if "append" in named else [])
    require(len(ends) < 3 and not named, "these arguments")
    if before or after:
        edge = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
        parts = [np.asarray(each) for each in (*before, a, *after)]
        a = np.concatenate([x if x.ndim else np.broadcast_to(x, edge) for x in parts], axis)
    require(0 < n < a.shape[axis], "an order of 0, or one that leaves nothing")
    for _ in range(n):
        later, earlier = sliced(a, axis, 1, None), sliced(a, axis, 0, -1)
        a = later != earlier if a.dtype == bool else later - earlier
    return a


@replaces(np.outer, examples="a, v")
def outer(a: Data, b: Data) -> Data:
    return np.asarray(a).ravel()[:, None] * np.asarray(b).ravel()


@replaces(
    np.linalg.norm, examples="a; v, 1; a, axis=0; a, np.inf, 1, True; a, -np.inf, 0", is_exact=False
)
def norm(
    x: Data, ord: float | None = None, axis: int | None = None, keepdims: bool = False
) -> Data:
    x = _floats(x)
    is_vector = type(axis) is int or (axis is None and x.ndim == 1)
    # Without an axis NumPy takes a dot product, in which float16 squares do not underflow.
    require(x.ndim > 0 and (is_vector or (ord is None and axis is None)), "a norm of a matrix")
    require(x.dtype != np.float16 or axis is not None, "float16 without an axis")
    if ord is None or ord == 2:
        return np.sqrt(np.square(abs(x) if x.dtype.kind == "c" else x).sum(axis, keepdims=keepdims))
    require(ord in (1, np.inf, -np.inf), "this order")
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
        require(axis is not None, "weights of another shape without an axis")
        (own,) = normalize_axis_tuple(axis or 0, a.ndim)
        require(weights.shape == (a.shape[own],) and axis != (), "weights of another shape")
        weights = weights.reshape([-1 if n == own else 1 for n in range(a.ndim)])
    dtype = np.result_type(a.dtype, weights.dtype, *["f8"] * (1 if a.dtype.kind in "biu" else 0))
    require(at_once(_have_positive_sums, weights, axis), "weights whose sum is not positive")
    total = np.multiply(a, weights, dtype=dtype).sum(axis, keepdims=keepdims)
    return total / weights.sum(axis, dtype=dtype, keepdims=keepdims)


def _have_positive_sums(weights: Data, axis: Axes | None) -> bool:
    return weights.dtype.kind in "biuf" and (weights.min() >= 0) & weights.any(axis).all()


@replaces(np.gradient, examples="a; a.T, 0.5; a, 2, 0.5; a, axis=0")
def gradient(f: Data, *spacings: float, axis: Axes | None = None) -> Data | tuple[Data, ...]:
    require(
        f.dtype.kind in "iufc" and all(np.isscalar(each) for each in spacings),
        "coordinates, or this dtype",
    )
    f, results = _floats(f), []
    axes = range(f.ndim) if axis is None else normalize_axis_tuple(axis, f.ndim)
    for n, step in zip(
        axes, (spacings or (1.0,)) * (len(axes) if len(spacings) < 2 else 1), strict=True
    ):
        require(f.shape[n] > 2, "an axis of fewer than 3 elements")
        result = np.empty_like(f)
        sliced(result, n, 1, -1)[...] = (sliced(f, n, 2, None) - sliced(f, n, 0, -2)) / (2.0 * step)
        sliced(result, n, 0, 1)[...] = (sliced(f, n, 1, 2) - sliced(f, n, 0, 1)) / step
        sliced(result, n, -1, None)[...] = (sliced(f, n, -1, None) - sliced(f, n, -2, -1)) / step
        results.append(result)
    return results[0] if len(results) == 1 else tuple(results)


@replaces(np.cross, examples="a, b; a, v; v, [1, 2, 3]")
def cross(a: Data, b: Data) -> Data:
    a, b = np.asarray(a), np.asarray(b)
    require(a.shape[-1] == b.shape[-1] == 3, "vectors of other than 3 elements")
    dtype = np.promote_types(a.dtype, b.dtype)
    a, b = a.astype(dtype, copy=False), b.astype(dtype, copy=False)
    parts = [a[..., j] * b[..., k] - a[..., k] * b[..., j] for j, k in ((1, 2), (2, 0), (0, 1))]
    return np.asarray(stack(parts, -1), order="C")


@replaces(np.trapezoid, examples="a; a, dx=0.5, axis=0; a, v; a, b")
def trapezoid(y: Data, x: Data | None = None, dx: float = 1.0, axis: int = -1) -> Data:
    axis = normalize_axis_index(axis, y.ndim)
    require(x is None or x.ndim in (1, y.ndim), "an x of other axes than y's")
    if x is not None and x.ndim == 1:
        x = x.reshape([-1 if n == axis else 1 for n in range(y.ndim)])
    widths = dx if x is None else diff(x, 1, axis)
    return (widths * (sliced(y, axis, 1, None) + sliced(y, axis, 0, -1)) / 2.0).sum(axis)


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
    # On float16, NumPy 2.2 gives NaN at 0.
    require(angle.dtype in (np.float32, np.float64), "this dtype")
    angle = np.where(angle == 0, np.finfo(angle.dtype).eps, angle)
    return np.sin(angle) / angle


@replaces("xlogy", examples="a, b; 2.0, a", is_exact=False)
def xlogy(x: Data, y: Data, /) -> Data:
    dtype = _in_scipy(x, y)
    x, y = np.asarray(x, dtype), np.asarray(y, dtype)
    return np.where((x == 0) & ~np.isnan(y), 0, x * np.log(y))[()]


@replaces("entr", examples="a", is_exact=False)
def entr(x: Data, /) -> Data:
    _in_scipy(x)
    return np.where(x == 0, 0, np.where(x < 0, -np.inf, -x * np.log(x)))[()]


@replaces("rel_entr", examples="a, b; a, 0.5", is_exact=False)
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
    require(dtype in (np.float32, np.float64), "this dtype")
    require(
        all(
            np.asarray(each).dtype == dtype or (dtype == np.float64 and type(each) is int)
            for each in args
        ),
        "arguments of mixed dtypes",
    )
    return dtype


@replaces(np.ediff1d, examples="v; a; a.T; v[:1]")
def ediff1d(ary: Data) -> Data:
    flat = np.asarray(ary).ravel()
    return flat[1:] - flat[:-1]


@replaces(np.trace, np.ndarray.trace, examples="a; a, 1; a, -2; a[None], 0, 1, 2")
def trace(a: Data, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Data:
    a = np.asarray(a)
    if a.ndim == 2 and all(type(n) is int and n == 0 for n in (offset, axis1, axis2 - 1)):
        return np.diagonal(a).sum()  # Loops compile only this form of `diagonal`.
    return np.diagonal(a, offset, axis1, axis2).sum(-1)


@replaces(np.kron, examples="a, b; v, a; a.T, v; a, 2")
def kron(a: Data, b: Data) -> Data:
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    ndim = max(a.ndim, b.ndim)
    a, b = a[(None,) * (ndim - a.ndim)], b[(None,) * (ndim - b.ndim)]
    blocks = a[(slice(None), None) * ndim] * b[(None, slice(None)) * ndim]
    return blocks.reshape([m * n for m, n in zip(a.shape, b.shape, strict=True)])
