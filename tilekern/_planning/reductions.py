"""The sweeps of an arg-reduction.

With many results, one thread takes all the tiles of some results and keeps their winners in a tile
buffer. With few, every thread keeps winners for all of them, and later sweeps merge and write those.
"""

import math
from typing import Literal, NamedTuple

from .._dtypes.order import Order, rank_dtype
from .._dtypes.table import DType
from .._kernels.elementwise import Elementwise
from .._kernels.rules import CAST, Loop, Rules
from .._kernels.scans import ALL_SKIPPED, CLEAR, MAX_ROW_BYTES, MAX_ROWS, MERGE, Scan
from .._kernels.tile import Kernel
from .._runtime.program import EVERY_TILE, GROUP_END, GROUP_START, SCRATCH, Sweep
from .elementwise import Planned, plan_elementwise
from .layout import Layout, Operand, dense_strides, normalize
from .promotion import INDEX
from .sweeps import Scratch, SweepBuilder, View
from .tiling import BUFFER_BYTES, THREAD_WORK, Tiling, cut, streamed_elements, threads_for

_PARTS = "rank", "index", "value"  # of the winners
_FEW_RESULTS = 4096
_LONGEST_GROUP, _MOST_SHARED = 1 << 32, 1 << 15
_MOST_WINNERS = 2048  # in a tile
_SHORT_REDUCED, _SHORT_KEPT = 32, 8  # below these, an inner axis is turned to lie down the rows
_SCAN_COST = 2  # for each byte read


class Output(NamedTuple):
    """One result of a reduction: the index or the value of the winner under an order."""

    order: Order
    part: Literal["index", "value"] = "index"
    widens: bool = False  # a sub-byte integer's value becomes a byte, as in NumPy's reductions

    def dtype_for(self, data: DType) -> DType:
        if self.part == "index":
            return INDEX
        return data.compute_dtype if self.widens and not data.format else data


class _Winners(NamedTuple):
    """The accumulators of one order."""

    rank: Operand
    position: Operand
    value: Operand
    width: int  # of each, in elements


class _Helpers(NamedTuple):
    """The kernels that work on a scan's accumulators."""

    clear: Kernel
    merge: Kernel
    refuse: Kernel


def scans_for(
    outputs: tuple[Output, ...], dtype: DType, along_rows: bool, is_only: bool
) -> list[Scan]:
    """One for each order, in the outputs' sequence."""
    valued = {output.order for output in outputs if output.part == "value"}
    return [
        Scan(order.on(dtype), dtype, along_rows, order in valued, is_only and not along_rows)
        for order in dict.fromkeys(output.order for output in outputs)
    ]


def helpers_of(scan: Scan) -> _Helpers:
    rank = rank_dtype(scan.dtype)
    triple = rank, INDEX, rank  # values are only moved
    return _Helpers(
        Elementwise(CLEAR, Loop((), (rank, INDEX))),
        Elementwise(MERGE, Loop(triple * 2, triple)),
        Elementwise(ALL_SKIPPED, Loop((rank,), ())),
    )


def plan_reduction(
    outputs: tuple[Output, ...],
    shape: tuple[int, ...],
    operands: list[Operand],
    available_threads: int,
    scratch: Scratch,
    *,
    outs_are_new: bool,
    allows_all_nan: bool,
) -> tuple[list[Sweep], Planned]:
    """The operands are the data, its flat index and the outs, which have stride 0 where reduced."""
    layout = normalize(shape, operands, operands[0])
    shape, (data, index, *outs) = layout
    reduced = [axis for axis, stride in enumerate(index.strides) if stride]
    kept_shape = tuple(1 if axis in reduced else extent for axis, extent in enumerate(shape))
    element_work = _SCAN_COST * data.dtype.itemsize
    work = math.prod(shape) * element_work
    threads = threads_for(work, available_threads)
    tiling = _choose_tiles(layout, reduced, element_work, threads)
    groups = math.prod(tiling.count(axis) for axis in range(len(shape)) if axis not in reduced)
    shares_winners = _shares_winners(work, groups, math.prod(kept_shape), threads)
    is_only = not shares_winners and all(tiling.count(axis) == 1 for axis in reduced)
    scans = scans_for(outputs, data.dtype, tiling.col_axis in reduced, is_only)
    wanted = {
        scan: [
            (_PARTS.index(output.part), out)
            for output, out in zip(outputs, outs, strict=True)
            if output.order.on(data.dtype) == scan.order
        ]
        for scan in scans
    }
    refuses = scans[0].order.skips_nan and not allows_all_nan

    if shares_winners:
        builder = SweepBuilder(tiling, threads, scratch)
        views = _data_views(builder, data, index)
        before: list[Sweep] = []
        after: list[Sweep] = []
        for scan in scans:
            winners = _shared_winners(scan.dtype, kept_shape, tiling.col_axis, threads, scratch)
            builder.add_whole(scan, [*views, *map(builder.view, winners[:3])])
            before.append(_clear_all(scan, winners, threads, scratch))
            after += [_merge_threads(scan, winners, threads, scratch)] if threads > 1 else []
            if refuses:
                after.append(_mapped(ALL_SKIPPED, [winners.rank], kept_shape, scratch))
            after += [
                _mapped(CAST, [winners[:3][n], out], kept_shape, scratch) for n, out in wanted[scan]
            ]
        # A search among bools mostly ends early, if it starts at the front.
        sweep = builder.finish(element_work, forwards=data.dtype.kind == "bool")
        return [*before, sweep, *after], Planned(sweep, layout, scans[0], work)

    # A refusal must come before the first write to a user's array, which takes a pass of its own.
    rehearses = groups > 1 and refuses and not outs_are_new
    sweeps = []
    for writes in [False] * rehearses + [True]:
        builder = SweepBuilder(tiling, threads, scratch, reduced)
        views = _data_views(builder, data, index)
        for scan in scans:
            buffers = _scan_group(builder, scan, views, tiling.row_axis not in reduced)
            if refuses:
                builder.add(helpers_of(scan).refuse, buffers[:1], GROUP_END)
            for part, out in wanted[scan] if writes else ():
                builder.deliver(buffers[part], builder.view(out), GROUP_END)
        sweeps.append(builder.finish(element_work))
    return sweeps, Planned(sweeps[-1], layout, scans[0], work)


def _shares_winners(work: int, groups: int, results: int, threads: int) -> bool:
    """Where groups are too few to keep the threads busy, or so long that they would delay Ctrl-C."""
    if work > groups * _LONGEST_GROUP:
        return results <= _MOST_SHARED
    return work > THREAD_WORK and groups < 4 * threads and results <= _FEW_RESULTS


def _data_views(builder: SweepBuilder, data: Operand, index: Operand) -> list[View]:
    staged = builder.stage(builder.view(data), data.dtype, dense=False, may_be_constant=False)
    return [staged, builder.view(index)]


def _scan_group(
    builder: SweepBuilder, scan: Scan, views: list[View], keeps_rows: bool
) -> list[View]:
    """Add the steps that leave a group's winners in tile buffers."""
    dtypes, axes = _winner_dtypes(scan.dtype), (keeps_rows, not scan.along_rows)
    buffers = [builder.buffer(dtype, axes, EVERY_TILE) for dtype in dtypes]
    if not scan.is_only:
        builder.add(helpers_of(scan).clear, buffers[:2], GROUP_START)
    builder.add_whole(scan, [*views, *buffers])
    return buffers


def _choose_tiles(layout: Layout, reduced: list[int], work: int, threads: int) -> Tiling:
    shape, data = layout.shape, layout.operands[0]
    size, inner_first = data.dtype.itemsize, list(reversed(range(len(shape))))
    long = [a for a in inner_first if shape[a] >= (_SHORT_REDUCED if a in reduced else _SHORT_KEPT)]
    col_axis = long[0] if long else max(inner_first, key=shape.__getitem__)
    others = [axis for axis in inner_first if axis != col_axis]
    is_direct = data.strides[col_axis] == size and not data.is_swapped
    elements = (
        streamed_elements(math.prod(shape), work, threads)
        if is_direct
        else 2 * BUFFER_BYTES // size
    )

    if col_axis in reduced:
        row_axis, most_cols, most_rows = others[0], elements, _MOST_WINNERS
    else:
        row_axis = next((axis for axis in others if axis in reduced), others[0])
        most_cols = min(MAX_ROW_BYTES // size, _MOST_WINNERS)
        most_rows = MAX_ROWS if row_axis in reduced else 1
    if not is_direct and 0 < abs(data.strides[row_axis]) < abs(data.strides[col_axis]):
        most_cols = min(most_cols, elements // min(shape[row_axis], _SHORT_REDUCED))
    return cut(shape, row_axis, col_axis, elements, most_cols, most_rows)


def _winner_dtypes(dtype: DType) -> tuple[DType, DType, DType]:
    return rank_dtype(dtype), INDEX, dtype


def _shared_winners(
    dtype: DType, kept_shape: tuple[int, ...], col_axis: int, threads: int, scratch: Scratch
) -> _Winners:
    """Accumulators for all results, once for each thread, and padded by a vector."""
    order = sorted(range(len(kept_shape)), key=lambda axis: (axis != col_axis, -axis))
    order = [axis for axis in order if kept_shape[axis] > 1]
    width = (math.prod(kept_shape) + 127) // 64 * 64
    arrays = []
    for each in _winner_dtypes(dtype):
        offset, stride = scratch.take(width * each.itemsize, threads)
        strides = dense_strides(kept_shape, order, each.itemsize)
        arrays.append(Operand(SCRATCH, each, strides, offset, thread_stride=stride))
    return _Winners(arrays[0], arrays[1], arrays[2], width)


def _by_thread(builder: SweepBuilder, array: Operand, first: int, advances: bool) -> View:
    """Accumulators as a row for each thread from `first` on, or as that one row again and again."""
    strides = array.thread_stride * advances, array.dtype.itemsize
    return builder.view(
        Operand(SCRATCH, array.dtype, strides, array.offset + first * array.thread_stride)
    )


def _one_tile(winners: _Winners, rows: int, scratch: Scratch) -> SweepBuilder:
    return SweepBuilder(Tiling((rows, winners.width), 0, 1, rows, winners.width), 1, scratch)


def _clear_all(scan: Scan, winners: _Winners, threads: int, scratch: Scratch) -> Sweep:
    builder = _one_tile(winners, threads, scratch)
    views = [_by_thread(builder, array, 0, True) for array in winners[:2]]
    builder.add_whole(helpers_of(scan).clear, views)
    return builder.finish(1)


def _merge_threads(scan: Scan, winners: _Winners, threads: int, scratch: Scratch) -> Sweep:
    """Fold the other threads' winners into the first's."""
    builder = _one_tile(winners, threads - 1, scratch)
    first = [_by_thread(builder, array, 0, False) for array in winners[:3]]
    others = [_by_thread(builder, array, 1, True) for array in winners[:3]]
    builder.add_whole(helpers_of(scan).merge, [*first, *others, *first])
    return builder.finish(1)


def _mapped(
    rules: Rules, operands: list[Operand], shape: tuple[int, ...], scratch: Scratch
) -> Sweep:
    """From one input to the outputs after it."""
    first, *others = (each.dtype for each in operands)
    return plan_elementwise(rules, Loop((first,), tuple(others)), shape, operands, 1, scratch).sweep
