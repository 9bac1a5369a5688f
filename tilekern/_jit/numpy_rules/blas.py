"""Which products of float32 and float64 are left to BLAS.

The rules hold on every CPU, so that a result's bits do not depend on one. So they suit the CPUs on which
BLAS has the largest lead. Each comparison of extents is a guard, so those that ordinary lengths would
answer differently come last.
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
# With fewer elements, or fewer matrices in a stack, BLAS's lead is less than the cost of a break.
_MANY_ELEMENTS, _MANY_MATRICES = 1 << 16, 64
# A sum has a cost of its own, which takes so many terms to repay, and more if a factor lies across.
_LONG_SUM, _LONG_SUM_ACROSS = 128, 512
# The kernels that transpose the rows of a tall matrix keep up with BLAS only on this many terms.
_FEW_BY_MATRIX, _FEW_BY_VECTOR = 3, 7
# These four are numbers of a result's rows or columns.
_UNDER_A_REGISTER = 7
_UNPACKED_SIDE = 16  # Too few to repay packing the second factor.
_SWAPPED_SIDE = 32  # Up to this, `multiplying.py` swaps the factors' roles.
_THIN_SIDE = 127  # With more, a result's slabs stay in cache, which makes up for short sums.


def should_use_blas(a: Operand, b: Operand, pair: Pair, own: Extents, dtype: np.dtype[Any]) -> bool:
    # NumPy calls BLAS once for each matrix of a stack.
    if own.batch == 1 and max(a.array.ndim, b.array.ndim) <= 2:
        if _blas_wins_on_matrix(a, b, pair, own):
            return True
    elif _blas_wins_on_stack(b, pair, own, dtype):
        return True
    return not ((dtype == np.float32 and _kernels_tie(a, b, own)) or kernels_win(own))


def kernels_win(own: Extents) -> bool:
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


def _kernels_tie(a: Operand, b: Operand, own: Extents) -> bool:
    """In float32 a tie goes to the kernels, since BLAS leaves its threads spinning on their cores.

    Two views of one array may be `x @ x.T`, of which BLAS does only half.
    A few long sums are too few to share out.
    """
    if a.array.storage is b.array.storage and own.batch == 1:
        return False
    return bool(own.results * _MOST_TERMS_PER_RESULT >= own.depth)


def _blas_wins_on_matrix(a: Operand, b: Operand, pair: Pair, own: Extents) -> bool:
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
    if own.depth < _LONG_SUM and own.has_side_of(_THIN_SIDE):
        return True
    return _lies_across(a, pair) and not own.has_side_of(_SWAPPED_SIDE)


def _blas_wins_on_stack(b: Operand, pair: Pair, own: Extents, dtype: np.dtype[Any]) -> bool:
    """The form for small matrices takes sums of one step at most. Longer ones pack each second factor."""
    return bool(
        own.batch >= _MANY_MATRICES
        and _lies_across(b, pair)
        and 1 < own.cols <= _UNPACKED_SIDE
        and 1 < own.rows <= _UNPACKED_SIDE
        and own.depth > order_in(row_for("jit", dtype)).step
    )


def _lies_across(x: Operand, pair: Pair) -> bool:
    """Return whether it has a contiguous axis that is not summed."""
    axes = zip(x.labels, x.array.strides, strict=True)
    size = x.array.dtype.itemsize
    return x.array.ndim >= 2 and any(n not in pair.summed and step == size for n, step in axes)
