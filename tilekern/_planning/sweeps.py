"""Assembles a sweep's steps. Odd operands go through small per-thread buffers.

So an op's kernels see only contiguous or constant rows of their own dtypes, and the number of
variants is that of the ops plus that of the casts and moves, not their product.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from .._dtypes.table import DType
from .._kernels.elementwise import Elementwise
from .._kernels.moves import STEPS, Move, block_side
from .._kernels.rules import CAST, SWAP_BYTES, Loop, Rules
from .._kernels.tables import ENTRIES, EVERY_BYTE, LOOK_UP
from .._kernels.tile import Kernel
from .._runtime.program import (
    AREA,
    BUFFERS_STALE,
    COLS,
    EVERY_TILE,
    LAST_AXIS_BIT,
    ONE,
    ROWS,
    SCRATCH,
    TABLE,
    GridAxis,
    Port,
    Step,
    Sweep,
)
from .._runtime.walker import SHARE_BYTES
from .layout import Operand
from .tiling import BRIEF_WORK, LAUNCH_WORK, Tiling, work_per_claim

_PADDING = 512  # what kernels may touch past a buffer's end: a vector of bytes' 64-bit indices
_APART = 4096  # between threads' blocks, or one's prefetcher takes away the lines of the next
_OWN = -1  # the base of a thread's buffers, until their place in the scratch memory is known


class View(NamedTuple):
    """An operand or a buffer, as a tile sees it."""

    port: Port
    dtype: DType
    is_swapped: bool
    events: int  # those after which it has other contents

    @property
    def axes(self) -> tuple[bool, bool]:
        """Whether it varies down the rows, and along them."""
        return self.port.row_stride != 0, self.port.col_stride != 0


class Scratch:
    """Hands out the scratch memory of one program."""

    def __init__(self) -> None:
        self.size = 0

    def take(self, size: int, threads: int) -> tuple[int, int]:
        """The offset of one block for each thread, and the distance between them."""
        offset, stride = self.size, size + -size % 64 + _APART * (threads > 1 and size > 0)
        self.size += stride * threads
        return offset, stride


class SweepBuilder:
    def __init__(
        self, tiling: Tiling, threads: int, scratch: Scratch, grouped: Sequence[int] = ()
    ) -> None:
        """Tiles that differ only on the `grouped` axes go to one thread, one after another."""
        self._tiling, self._scratch, self._own = tiling, scratch, Scratch()
        cut_axes = [axis for axis in reversed(range(len(tiling.shape))) if tiling.count(axis) > 1]
        self._grid = sorted(cut_axes, key=lambda axis: axis not in grouped)
        self._group = math.prod(tiling.count(axis) for axis in grouped)
        self._tasks = math.prod(tiling.count(axis) for axis in cut_axes) // self._group
        self._threads = min(threads, self._tasks)
        self._steps: list[Step] = []

    def view(self, operand: Operand) -> View:
        tiling, strides = self._tiling, operand.strides
        grid = [strides[axis] * tiling.extent(axis) for axis in self._grid]
        row_stride = strides[tiling.row_axis] if tiling.rows > 1 else 0
        col_stride = strides[tiling.col_axis] if tiling.cols > 1 else 0
        port = Port(
            operand.base, operand.offset, operand.thread_stride, grid, row_stride, col_stride
        )
        events = BUFFERS_STALE
        for n, stride in enumerate(grid):
            events |= bool(stride) << min(n, LAST_AXIS_BIT)
        return View(port, operand.dtype, operand.is_swapped, events)

    def buffer(self, dtype: DType, axes: tuple[bool, bool], events: int) -> View:
        """Dense memory for one tile, with only the given axes."""
        rows, cols = self._tiling.rows if axes[0] else 1, self._tiling.cols if axes[1] else 1
        size = dtype.itemsize
        offset = self._own.take(rows * cols * size + _PADDING, 1)[0]
        port = Port(_OWN, offset, 0, [], cols * size * (rows > 1), size * (cols > 1))
        return View(port, dtype, False, events)

    def stage(self, view: View, dtype: DType, *, dense: bool, may_be_constant: bool) -> View:
        """An input in the given dtype with contiguous rows, and with no gaps between them if dense."""
        assert not dense or self._tiling.count(self._tiling.col_axis) == 1, "dense rows are whole"
        if view.dtype is not dtype or view.is_swapped:
            view = self._packed(view, dense)
            if view.is_swapped:
                view = self._mapped(SWAP_BYTES, view, view.dtype, view.events)
            if view.dtype is not dtype:
                view = self._mapped(CAST, view, dtype, view.events)
        has_rows, has_cols = view.axes
        if has_cols:
            view = self._packed(view, dense)
        elif may_be_constant and not (dense and has_rows):
            return view
        elif self._tiling.cols > 1:
            view = self._moved(view, (has_rows, True), Move("spread", dtype.itemsize))
        if dense and not has_rows and self._tiling.rows > 1:
            view = self._moved(view, (True, True), Move("repeat", 1))
        return view

    def can_write(self, view: View, dtype: DType, *, dense: bool) -> bool:
        """Whether a kernel that writes this dtype can store straight into the view."""
        return view.dtype is dtype and not view.is_swapped and self._is_packed(view, dense)

    def deliver(self, view: View, out: View, events: int, mask: View | None = None) -> None:
        """Convert a buffer and write it to an output. Its gaps and masked elements stay as they are."""
        conversions = [(CAST, False)] * (view.dtype is not out.dtype)
        conversions += [(SWAP_BYTES, True)] * out.is_swapped
        for rules, swapped in conversions:
            if mask is None and swapped == out.is_swapped and self._is_packed(out, False):
                self.add(Elementwise(rules, Loop((view.dtype,), (out.dtype,))), [view, out], events)
                return
            view = self._mapped(rules, view, out.dtype, events)
        if mask is None:
            self.add(self._move(view, out), [view, out], events)
            return
        views = [view, mask, out]
        is_contiguous = all(each.port.col_stride == each.dtype.itemsize for each in views)
        self.add(
            Move("where" if is_contiguous else "where_strided", out.dtype.itemsize), views, events
        )

    def add(self, kernel: Kernel, views: list[View], events: int) -> None:
        """Add a step that treats all elements alike, as one long row where the strides allow it."""
        rows, cols, ports = self._geometry(views)
        self._steps.append(Step(kernel, events, rows, cols, ports))

    def add_by_table(self, kernel: Kernel, views: list[View], varying: int) -> None:
        """Like `add`, for bytes in and out, and where the other inputs are the same everywhere."""
        table = Port(_OWN, self._own.take(ENTRIES, 1)[0], 0, [], 0, 0)
        ports = [table if n == varying else view.port for n, view in enumerate(views[:-1])]
        self._steps += [
            Step(EVERY_BYTE, BUFFERS_STALE, ONE, TABLE, [table]),
            Step(kernel, BUFFERS_STALE, ONE, TABLE, [*ports, table]),
        ]
        self.add(LOOK_UP, [views[varying], views[-1]._replace(port=table), views[-1]], EVERY_TILE)

    def add_whole(self, kernel: Kernel, views: list[View]) -> None:
        """Add a step that sees every tile with its rows and columns as they are."""
        self._steps.append(Step(kernel, EVERY_TILE, ROWS, COLS, [view.port for view in views]))

    def finish(self, element_work: int, *, forwards: bool = False) -> Sweep:
        tiling, grid = self._tiling, []
        for axis in self._grid:
            cuts = COLS if axis == tiling.col_axis else ROWS if axis == tiling.row_axis else ONE
            last = tiling.shape[axis] - (tiling.count(axis) - 1) * tiling.extent(axis)
            grid.append(GridAxis(tiling.count(axis), cuts, last))
        start, stride = self._scratch.take(self._own.size, self._threads)
        for port in (port for step in self._steps for port in step.ports if port.base == _OWN):
            port.base, port.thread_stride = SCRATCH, stride
            port.offset += start
        task_work = self._group * max(tiling.rows * tiling.cols * element_work, 1024)
        claim = work_per_claim(self._tasks * task_work, self._threads)
        per_claim = max(1, claim // task_work)
        per_launch = self._threads * max(1, LAUNCH_WORK // task_work)
        return Sweep(
            rows=tiling.rows,
            cols=tiling.cols,
            grid=grid,
            steps=self._steps,
            group=self._group,
            tasks=self._tasks,
            tasks_per_claim=per_claim,
            tasks_per_launch=per_launch,
            threads=self._threads,
            is_brief=self._tasks * task_work < self._threads * BRIEF_WORK,
            alternates=not forwards and self._threads * per_claim < self._tasks <= per_launch,
            shares_offset=self._scratch.take(SHARE_BYTES * self._threads, 1)[0],
        )

    def _geometry(self, views: list[View]) -> tuple[int, int, list[Port]]:
        ports, tiling = [view.port for view in views], self._tiling
        has_rows = any(port.row_stride for port in ports)
        if not any(port.col_stride for port in ports):
            turned = [
                Port(p.base, p.offset, p.thread_stride, p.grid_strides, 0, p.row_stride)
                for p in ports
            ]
            return ONE, ROWS if has_rows else ONE, turned
        if not has_rows:
            return ONE, COLS, ports
        is_flat = all(port.row_stride == port.col_stride * tiling.cols for port in ports)
        return (
            (ONE, AREA, ports)
            if is_flat and tiling.count(tiling.col_axis) == 1
            else (ROWS, COLS, ports)
        )

    def _is_packed(self, view: View, dense: bool) -> bool:
        rows, cols, size = view.port.row_stride, view.port.col_stride, view.dtype.itemsize
        if not cols:
            return rows in (0, size)
        return cols == size and (not dense or rows in (0, size * self._tiling.cols))

    def _packed(self, view: View, dense: bool) -> View:
        return view if self._is_packed(view, dense) else self._moved(view, view.axes)

    def _moved(self, view: View, axes: tuple[bool, bool], move: Move | None = None) -> View:
        to = self.buffer(view.dtype, axes, view.events)._replace(is_swapped=view.is_swapped)
        if move is None:
            self.add(self._move(view, to), [view, to], view.events)
        else:  # these change the shape, so they must see it
            self._steps.append(
                Step(move, view.events, ROWS if axes[0] else ONE, COLS, [view.port, to.port])
            )
        return to

    def _mapped(self, rules: Rules, view: View, dtype: DType, events: int) -> View:
        to = self.buffer(dtype, view.axes, events)
        self.add(Elementwise(rules, Loop((view.dtype,), (dtype,))), [view, to], events)
        return to

    def _move(self, view: View, to: View) -> Move:
        size = view.dtype.itemsize
        rows, cols, (source, target) = self._geometry([view, to])
        if cols == ONE or target.col_stride != size:
            return Move("strided", size)
        is_tall = rows == ROWS and min(self._tiling.rows, self._tiling.cols) >= block_side(size)
        if source.row_stride == size and source.col_stride != size and is_tall:
            return Move("transpose", size)
        step, rest = divmod(source.col_stride, size)
        is_long = cols != COLS or self._tiling.cols * size >= 64
        return (
            Move("step", size, step)
            if step in STEPS and not rest and is_long
            else Move("strided", size)
        )
