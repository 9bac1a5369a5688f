"""Probes what compiled loops assume of NumPy beyond its documentation.

A release may change any of it. Loops are then left uncompiled, and no result is wrong.
"""

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._runtime.platform import data_address, words_at
from ..tracer.stops import Fallback
from . import foreign

_BUFFER, _LONG = 64, 1000  # The probes use a small buffer, so that they need few elements.
_FLOAT = np.dtype(float)
_Loop = ctypes.PYFUNCTYPE(None, *[ctypes.c_void_p] * 4)
_Sort = ctypes.PYFUNCTYPE(ctypes.c_int, *[ctypes.c_size_t] * 2, ctypes.c_void_p)
_Search = ctypes.PYFUNCTYPE(ctypes.c_int, *[ctypes.c_size_t] * 2, *[ctypes.c_void_p] * 2)


@functools.cache
def what_has_changed() -> str | None:
    """Name the first assumption that does not hold. Each probe relies on those before it."""
    for name, holds in _PROBES.items():
        try:
            with np.errstate(all="ignore"):
                np.setbufsize(_BUFFER)
                if not holds():
                    return name
        except Fallback:
            return name
    return None


def longest_run() -> int:
    """Return how many terms of a contiguous sum NumPy hands to its loop at once."""
    return np.getbufsize() if _cuts_sums() else sys.maxsize


@functools.cache
def _cuts_sums() -> bool:
    """Before release 2.3, NumPy sums a buffer at a time even if it needs no buffer."""
    with np.errstate(all="ignore"):
        np.setbufsize(_BUFFER)
        return any(row.sum() != _summed(row, _LONG) for row in _terms(4, _LONG))


def _terms(*shape: int) -> Any:
    """Return numbers whose sum depends on the order of adding."""
    numbers = np.arange(np.prod(shape), dtype=float).reshape(shape)
    return (numbers * 0.618 % 1 - 0.5) * 3.0 ** (numbers % 23)


def _call(ufunc: np.ufunc, addresses: list[int], extents: list[int], strides: list[int]) -> None:
    function, data = foreign.inner_loop(ufunc, (_FLOAT,) * ufunc.nargs)
    words = ((ctypes.c_ssize_t * len(each))(*each) for each in (addresses, extents, strides))
    _Loop(function)(*words, data)


def _summed(row: Any, most: int) -> Any:
    """Sum a vector as a compiled loop does."""
    total = np.zeros(1)
    for start in range(0, len(row), most):
        run, at = row[start : start + most], data_address(total)
        _call(np.add, [at, data_address(run), at], [len(run)], [0, run.strides[0], 0])
    return total[0]


def _has_array_fields() -> bool:
    x = np.empty((5, 6))[1:, ::2]
    data, shape, strides = (
        words_at(id(x) + each, 1)[0] for each in (foreign.DATA, foreign.SHAPE, foreign.STRIDES)
    )
    return (data, *words_at(shape, 2), *words_at(strides, 2)) == (
        x.ctypes.data,
        *x.shape,
        *x.strides,
    )


def _has_ufunc_loops() -> bool:
    x, y, product = _terms(40) % 3, np.empty(40), np.empty(4)
    start, at = data_address(x), data_address(product)
    _call(np.exp, [start, data_address(y)], [40], [8, 8])
    _call(np.matmul, [start, start, at], [1, 4, 10, 1], [0, 0, 0, 80, 8, 8, 0, 8, 0])
    return bool((y == np.exp(x)).all() and (product == x.reshape(4, 10) @ x[:10]).all())


def _has_searches() -> bool:
    x, found = np.array([2.0, 3.0, 1.0]), ctypes.c_ssize_t()
    for name in "argmax", "argmin":
        _Search(foreign.array_function(name, _FLOAT))(
            data_address(x), len(x), ctypes.byref(found), None
        )
        if found.value != getattr(x, name)():
            return False
    return True


def _has_sorts() -> bool:
    x = np.array([2.0, np.nan, 3.0, 1.0])
    _Sort(foreign.array_function("sort", _FLOAT))(data_address(x), len(x), None)
    return np.array_equal(x[:3], [1, 2, 3])


def _sums_in_order() -> bool:
    x, most = _terms(4, _LONG), longest_run()
    small = x[:, : _BUFFER // 2 : 2]
    pairs = [
        (x.sum(), _summed(x.ravel(), most)),
        (x.sum(1), [_summed(row, most) for row in x]),
        (x.sum(0), functools.reduce(np.add, x)),
        (x[0, ::-3].sum(), _summed(x[0, ::-3], most)),
        (small.sum(), _summed(small.ravel(), most)),
    ]
    return all(np.array_equal(*pair) for pair in pairs)


_PROBES: dict[str, Callable[[], bool]] = {
    "layout of arrays": _has_array_fields,
    "layout of ufuncs": _has_ufunc_loops,
    "layout of dtypes": lambda: _has_searches() and _has_sorts(),
    "order of summing": _sums_in_order,
}
