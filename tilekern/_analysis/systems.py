"""Stacks of small linear systems. One that is nearly singular leaves the whole call to LAPACK."""

import math
from typing import Any

import numpy as np

from .._kernels.analysis.systems import BATCH, MOST_ORDER, SOLVE
from .._runtime.recycler import new_array
from .._runtime.tasks import run_tasks
from .forms import ceiling, require, require_built, require_plain

_LEAST_SYSTEMS, _PART, _ELEMENT_WORK = 64, 64 * BATCH, 64


def _solved(a: Any, sides: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    """`sides` is one matrix or a stack like `a`. `shape` is that of one system's result."""
    order, count = a.shape[-1], math.prod(a.shape[:-2])
    require(a.shape[-2] == order and 0 < order <= MOST_ORDER and count >= _LEAST_SYSTEMS)
    require(sides.shape[-2] == order and sides.shape[-1] <= MOST_ORDER)
    # The result's leading axes would follow the operands' order.
    require(a.ndim == 3 or all(x.ndim < 3 or x.flags.c_contiguous for x in (a, sides)))
    require(all(x.ndim < 3 or x.strides[0] >= max(map(abs, x.strides)) for x in (a, sides)))
    result, failure = new_array((*a.shape[:-2], *shape), np.dtype(float)), np.zeros(1, np.int64)
    step = order * sides.shape[-1] if sides.ndim > 2 else 0
    a, sides = (np.ascontiguousarray(x, float) for x in (a, sides))
    fields = a, order, count, _PART, sides, step, sides.shape[-1], result, failure
    run_tasks(SOLVE, ceiling(count, _PART), a.size * _ELEMENT_WORK, *fields)
    require(not failure[0])
    return result.astype(dtype, copy=False)


def _require_stack(a: Any, *others: Any) -> None:
    require_plain(a, *others, kinds="f")
    require(a.ndim > 2 and all(x.dtype.char in "fd" for x in (a, *others)))
    require_built(SOLVE)


def det(a: Any) -> Any:
    _require_stack(a)
    return _solved(a, np.empty((a.shape[-1], 0)), (), a.dtype)


def inv(a: Any) -> Any:
    _require_stack(a)
    return _solved(a, np.eye(a.shape[-1]), a.shape[-2:], a.dtype)


def solve(a: Any, b: Any) -> Any:
    _require_stack(a, b)
    require(b.size and b.ndim and (b.ndim < 3 or b.shape[:-2] == a.shape[:-2]))
    return _solved(a, b[:, None] if b.ndim == 1 else b, b.shape[-2:], np.result_type(a, b))
