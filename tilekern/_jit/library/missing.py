"""Functions that skip or test for NaNs and infinities. Groups have ops for them, and loops use these."""

import math

import numpy as np

from .entries import Axes, Data, replaces, require


@replaces(np.nansum, examples="a; a.T, 0, keepdims=True")
def nansum(a: Data, axis: Axes | None = None, *, keepdims: bool = False) -> Data:
    terms = np.where(np.isnan(a), 0, a) if a.dtype.kind in "fc" else a
    return np.sum(terms, axis, keepdims=keepdims)


@replaces(np.nanmean, examples="a; a.T, 0")
def nanmean(a: Data, axis: Axes | None = None) -> Data:
    if a.dtype.kind not in "fc":
        return np.mean(a, axis)
    counts = np.sum(~np.isnan(a), axis)
    require(np.count_nonzero(np.asarray(counts)[None] == 0) == 0, "an empty slice")  # NumPy warns.
    mean = nansum(a, axis) / counts
    return a.dtype.type(mean) if np.ndim(mean) == 0 else mean.astype(a.dtype, copy=False)


@replaces(np.isclose, examples="a, b; a, 0.5, 0.1, equal_nan=True; i, 1; a[0, 0], b[0, 0]")
def isclose(
    a: Data, b: Data, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Data:
    require(type(rtol) in (int, float) and type(atol) in (int, float), "tolerances that are arrays")
    require(math.isfinite(rtol + atol), "tolerances that are not finite")
    y = b * 1.0 if np.result_type(b).kind in "biu" else b
    is_close = (abs(a - y) <= atol + rtol * abs(y)) & np.isfinite(y) | (a == y)
    return is_close | np.isnan(a) & np.isnan(y) if equal_nan else is_close
