"""Selections by a mask and by indices. The work is in proportion to the mask and to what is selected."""

import math
from typing import Any

import numpy as np

from .._kernels.analysis.selecting import BLOCK, COMPACT, COUNT, EXPAND, GATHER_ROWS, POSITIONS
from .._kernels.tile import Kernel
from .._runtime.recycler import new_array
from .._runtime.tasks import run_tasks
from .forms import TASK_BYTES, are_built, ceiling

_LINE = 64


def row_width(x: Any, axes: int) -> int:
    """Return the bytes of each row that the first axes number."""
    return int(x.itemsize * math.prod(x.shape[axes:]))


def row_stride(x: Any, axes: int) -> int | None:
    """Return the one stride between the rows that the first axes number, if each row is contiguous."""
    if x.flags.c_contiguous:
        return row_width(x, axes)
    return x.strides[0] if axes == 1 and x[:1].flags.c_contiguous else None


def can_select(kernels: dict[int, Kernel], width: int) -> bool:
    """Return whether a `Selection` has its kernels. At other extents a row may have any other width."""
    return are_built(COUNT, kernels[0], kernels.get(width, kernels[0]))


class Selection:
    """A contiguous mask, whose set elements have been counted."""

    def __init__(self, mask: Any, width: int) -> None:
        """`width` is the size of the items that it selects, in bytes."""
        self._mask, self._width = mask, width
        self._part = max(1, TASK_BYTES // BLOCK // max(width, 1)) * BLOCK
        self._starts = np.zeros(ceiling(mask.size, self._part) + 1, np.int64)
        self._run(COUNT, mask.size)
        self.count = int(np.add.accumulate(self._starts, out=self._starts)[-1])

    def _run(self, kernel: Kernel, work: int, *fields: object) -> None:
        layout = self._mask, self._mask.size, self._part, self._starts
        run_tasks(kernel, len(self._starts) - 1, work, *layout, *fields)

    def _move(self, kernel: Kernel, *fields: object) -> None:
        work = self._mask.size + self.count * (2 * self._width + _LINE // 4)
        self._run(kernel, work, *fields, self._width)

    def positions(self) -> Any:
        result = new_array((self.count,), np.dtype(np.int64))
        self._move(POSITIONS, 0, 0, result, 0)
        return result

    def compacted(self, x: Any) -> Any:
        """Return `x[mask]`, for an array that has a `row_stride`."""
        axes, width = self._mask.ndim, self._width
        result = new_array((self.count, *x.shape[axes:]), x.dtype)
        self._move(COMPACT.get(width, COMPACT[0]), x, row_stride(x, axes), result, width)
        return result

    def expand(self, x: Any, values: Any, stride: int) -> None:
        """Do `x[mask] = values`, whose rows are contiguous and are this far apart."""
        kernel = EXPAND.get(self._width, EXPAND[0])
        self._move(kernel, x, row_stride(x, self._mask.ndim), values, stride)


def gathered_rows(table: Any, indices: Any) -> Any:
    """Return `table[indices]` for a table that has a `row_stride`, or None if an index is out of range."""
    indices, failure = np.ascontiguousarray(indices, np.int64), np.zeros(1, np.int64)
    result = new_array((*indices.shape, *table.shape[1:]), table.dtype)
    width = row_width(table, 1)
    part = max(1, TASK_BYTES // width)
    fields = (
        indices,
        indices.size,
        part,
        failure,
        table,
        len(table),
        table.strides[0],
        result,
        width,
    )
    run_tasks(GATHER_ROWS, ceiling(indices.size, part), 2 * result.nbytes, *fields)
    return None if failure[0] else result
