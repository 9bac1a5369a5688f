"""Order statistics."""

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .entries import Data, replaces, require
from .views import sliced


@replaces(np.median, examples="v; a; a, 0; a.T, 1, keepdims=True", has_stages=True)
def median(a: Data, axis: int | None = None, *, keepdims: bool = False) -> Data:
    require(a.dtype.kind in "iuf" and a.dtype.isbuiltin == 1, "this dtype")
    if axis is None:
        require(not keepdims, "keepdims without an axis")
        a, axis = a.ravel(), 0
    axis = normalize_axis_index(axis, a.ndim)
    count = a.shape[axis]
    require(count > 0, "an empty axis")
    ordered: Data = np.sort(a) if a.ndim == 1 else np.sort(a, axis)
    middle = sliced(ordered, axis, (count - 1) // 2, count // 2 + 1).mean(axis, keepdims=keepdims)
    if a.dtype.kind != "f":
        return middle
    last = sliced(ordered, axis, -1, None) if keepdims else ordered[(*[slice(None)] * axis, -1)]
    chosen = np.where(np.isnan(last), last, middle)
    return chosen if chosen.ndim else chosen[()]
