"""The special functions that have kernels of their own."""

from typing import Any

import numpy as np

from .._kernels.analysis.special import SPECIAL
from .._runtime.recycler import new_array
from .._runtime.tasks import run_tasks
from .forms import LEAST_ELEMENTS, ceiling, is_in_c_order, require, require_built, require_plain

NAMES = {name for name, _ in SPECIAL}
_PART, _ELEMENT_WORK = 1 << 13, 128


def mapped(ufunc: np.ufunc, x: Any, /) -> Any:
    """The ufunc itself does the elements for which the kernel has no number."""
    require_plain(x, kinds="iufc")
    dtype = ufunc.resolve_dtypes((x.dtype, None))[-1]
    require_built(kernel := SPECIAL.get((ufunc.__name__, dtype.name)))
    require(x.size >= LEAST_ELEMENTS and (x.flags.c_contiguous or is_in_c_order(x.strides)))
    x, result, has_nan = (
        np.ascontiguousarray(x, dtype),
        new_array(x.shape, dtype),
        np.zeros(1, np.int64),
    )
    length = x.size * (2 if dtype.kind == "c" else 1)
    assert kernel
    run_tasks(
        kernel, ceiling(length, _PART), length * _ELEMENT_WORK, x, length, _PART, result, has_nan
    )
    if has_nan[0]:  # Some of SciPy's ufuncs crash on `where=`.
        is_missing = np.isnan(result)
        result[is_missing] = ufunc(x[is_missing])
    return result
