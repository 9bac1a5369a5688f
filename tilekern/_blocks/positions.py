"""How the kernels find the elements of a quantized array: by positions, which have strides of their own."""

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from .._ir.dtypes.table import row_for
from .._kernels.products.formats import Geometry
from .._kernels.products.tiles import COL_STEP
from .._language.records import pack
from .layout import Layout, Shape
from .quantized import Parts

_WHOLE_SHIFT = 62  # Of a block that has the whole axis.


class Positions(NamedTuple):
    strides: Shape
    geometry: Any  # A `Geometry`, as an array of words.


@functools.lru_cache(1024)
def positions_of(layout: Layout, data: Shape, scales: Shape, zeros: Shape) -> Positions | None:
    """From the strides of the data, the scales and any zero points. None if those need a copy first."""
    *batch, rows, cols = (1, *layout.shape)[len(layout.shape) > 1 :]
    *_, block_rows, block_cols = (1, *layout.extents)
    in_data, in_scales = _strides(layout.data, data), _strides(layout.scales, scales)
    in_zeros = _strides(layout.scales, zeros) if zeros else (0, 0, 0)
    if not (in_data and in_scales and in_zeros) or in_data[0] != (layout.data[-1] > 1):
        return None
    shift = (
        _WHOLE_SHIFT if block_cols is None or block_cols >= cols else block_cols.bit_length() - 1
    )
    if layout.format.block:
        is_regular = layout.format.is_gguf or layout.scales[-1] == 1 or in_scales[0] == 1
    else:
        is_regular = shift == _WHOLE_SHIFT or block_cols == 1 << shift >= COL_STEP
    # A field has room for its extent too, so that the runtime never merges it with the next.
    col_bits, row_bits = max(cols, COL_STEP).bit_length(), rows.bit_length()
    blocks = (
        min(block_rows or rows, rows),
        min(block_cols or cols, cols),
        shift if is_regular else -1,
    )
    fields = col_bits, row_bits, *in_data[1:], *in_scales, *in_zeros, *blocks
    geometry = Geometry(*fields)
    strides = [math.prod(batch[n + 1 :]) << col_bits + row_bits for n in range(len(batch))]
    strides += [1 << col_bits, 1]
    return Positions(
        tuple(strides[-len(layout.shape) :]), np.frombuffer(pack(geometry, int), np.int64)
    )


def located(parts: Parts) -> tuple[Shape, tuple[Any, ...]]:
    """Return the strides of the positions, and a decoding's operands. The array has elements."""
    layout, data, scales, extra = parts
    found = scales.dtype.isnative and positions_of(
        layout, data.strides, scales.strides, extra.strides
    )
    if not found:
        scales = scales.astype(row_for("dequantize", scales.dtype).numpy, "C")
        return located(Parts(layout, data.copy(), scales, extra.copy()))
    return found.strides, (data, data, scales, found.geometry, extra)


def _strides(shape: Shape, strides: Shape) -> Shape | None:
    """Return those of columns, rows and matrices, if one stride steps through all the matrices."""
    *batch, row, col = [
        (1, 0),
        *((n, each if n > 1 else 0) for n, each in zip(shape, strides, strict=True)),
    ]
    batch = [each for each in batch if each[0] > 1]
    if any(outer != n * inner for (_, outer), (n, inner) in itertools.pairwise(batch)):
        return None
    return col[1], row[1], batch[-1][1] if batch else 0
