"""Which products of float32 and float64 are left to BLAS.

The rules hold on every CPU, so that a result's bits do not depend on one. So they suit the CPUs on which
BLAS has the largest lead.
"""

from typing import Any

import numpy as np

from ..._ir.dtypes.table import row_for
from ..._ir.products import order_in
from ..._products.contractions import Pair
from .contracting import Extents, Operand

# BLAS is no quicker on a few rows, if there are enough results to share out, or on small matrices.
_FEW_ROWS, _ENOUGH_RESULTS, _LITTLE_WORK, _SMALL_MATRIX, _FEW_TERMS = 4, 64, 1 << 16, 1 << 12, 16
_MOST_TERMS_PER_RESULT, _MOST_STREAMED_TERMS_PER_RESULT = 4, 64
# With fewer elements in the factors and the result, BLAS's lead is less than the cost of a break.
_MANY_ELEMENTS = 1 << 16
# A sum has a cost of its own, which takes so many terms to repay, and more if a factor lies across.
_LONG_SUM, _LONG_SUM_ACROSS = 128, 512
# The kernels that transpose the rows of a tall matrix keep up with BLAS only on this many terms.
_FEW_BY_MATRIX, _FEW_BY_VECTOR = 3, 7
# The most rows or columns of a result that fills no register, that is turned, and that is not wide.
_UNDER_A_REGISTER, _TURNED_SIDE, _NARROW_SIDE = 7, 32, 127
_FEW_RESULTS_A_SIDE = 16


def is_better(a: Operand, b: Operand, pair: Pair, own: Extents, dtype: np.dtype[Any]) -> bool:
    """Each comparison of extents is a guard, so those on which ordinary lengths differ come last."""
    # NumPy calls BLAS once for each matrix of a stack.
    if own.batch == 1 and max(a.array.ndim, b.array.ndim) <= 2:
        if _is_far_ahead(a, b, pair, own):
            return True
    elif _is_ahead_on_each(b, pair, own, dtype):
        return True
    return not ((dtype == np.float32 and _is_level(a, b, own)) or is_beaten(own))


def is_beaten(own: Extents) -> bool:
    if own.rows * own.cols * own.depth <= _SMALL_MATRIX or own.is_short:
        return True
    if own.has_side_of(_FEW_TERMS) and own.depth <= _FEW_TERMS:
        return True
    if not own.has_side_of(_FEW_ROWS):
        return False
    shared = own.batch * max(own.rows, own.cols)
    is_shared_out = (
        shared >= _ENOUGH_RESULTS and shared * _MOST_STREAMED_TERMS_PER_RESULT >= own.depth
    )
    return is_shared_out or own.results * own.depth <= _LITTLE_WORK


def _is_level(a: Operand, b: Operand, own: Extents) -> bool:
    """For float32, where one call of BLAS would leave its threads spinning on the cores of a model's groups.

    BLAS halves the work of a matrix times itself, and a few long sums are too few to share out.
    """
    if a.array.storage is b.array.storage and own.batch == 1:
        return False
    return bool(own.results * _MOST_TERMS_PER_RESULT >= own.depth)


def _is_far_ahead(a: Operand, b: Operand, pair: Pair, own: Extents) -> bool:
    """A wide result makes up for short sums, since its slabs stay in cache."""
    is_read_across = _lies_across(a, pair) or (_lies_across(b, pair) and own.rows == 1)
    if not is_read_across and own.depth >= _LONG_SUM:
        return False
    if own.depth * (own.rows + own.cols) + own.results <= _MANY_ELEMENTS:
        return False
    if own.is_short and any(each.array.is_pending for each in (a, b)):
        return False  # It fuses with what makes that factor.
    is_across = _lies_across(a if own.cols <= _UNDER_A_REGISTER else b, pair)
    if own.has_side_of(1):
        if own.is_short:
            return own.depth > _FEW_BY_VECTOR and not is_across
        return own.depth < (_LONG_SUM_ACROSS if is_across else _LONG_SUM)
    if own.has_side_of(_UNDER_A_REGISTER):
        is_tiny = own.has_side_of(_FEW_BY_MATRIX) and own.depth <= _FEW_BY_MATRIX
        return 1 < own.depth < _LONG_SUM and not is_tiny
    if own.depth <= _FEW_TERMS:
        return False
    if own.has_side_of(_NARROW_SIDE) and own.depth < _LONG_SUM:
        return True
    return not own.has_side_of(_TURNED_SIDE) and _lies_across(a, pair)


def _is_ahead_on_each(b: Operand, pair: Pair, own: Extents, dtype: np.dtype[Any]) -> bool:
    """For a stack of long sums with few results, each of whose second factors would be packed."""
    return bool(
        own.batch >= _ENOUGH_RESULTS
        and _lies_across(b, pair)
        and 1 < own.cols <= _FEW_RESULTS_A_SIDE
        and 1 < own.rows <= _FEW_RESULTS_A_SIDE
        and own.depth > order_in(row_for("jit", dtype)).step
    )


def _lies_across(x: Operand, pair: Pair) -> bool:
    """Return whether it has matrices whose neighbours in memory are terms of different sums."""
    axes = zip(x.labels, x.array.strides, strict=True)
    size = x.array.dtype.itemsize
    return x.array.ndim >= 2 and any(n not in pair.summed and step == size for n, step in axes)
