"""The sweeps of an arg-reduction.

With many results, one thread takes all the tiles of some results and keeps their winners in a tile
buffer. With few, every thread keeps winners for all of them, and later sweeps merge and write those.
"""

import math
from typing import Literal, NamedTuple

from .._dtypes.order import Order, rank_dtype
from .._dtypes.table import DTYPES, DType
from .._kernels.elementwise import Elementwise
from .._kernels.rules import CAST, Loop
from .._kernels.scans import CLEAR, MAX_ROW_BYTES, MAX_ROWS, MERGE, Scan
from .._runtime.program import EVERY_TILE, GROUP_END, GROUP_START, SCRATCH, Sweep
from .elementwise import Planned, plan_elementwise
from .layout import Layout, Operand, dense_strides, normalize
from .sweeps import Scratch, SweepBuilder, View
from .tiling import BUFFER_BYTES, THREAD_WORK, Tiling, cut, streamed_elements, threads_for

INDEX = DTYPES["int64"]
_PARTS = "rank", "index", "value"  # of the winners
_FEW_RESULTS = 4096
_MOST_WINNERS = 2048  # in a tile
_SHORT_REDUCED, _SHORT_KEPT = 32, 8  # below these, an inner axis is turned to lie down the rows
_SCAN_COST = 2  # for each byte read


class Output(NamedTuple):
    """One result of a reduction: the index or the value of the winner under an order."""

    order: Order
    part: Literal["index", "value"] = "index"


class _Winners(NamedTuple):
    """The accumulators of one order."""

    rank: Operand
    position: Operand
    value: Operand


def plan_reduction(
    outputs: tuple[Output, ...],
    shape: tuple[int, ...],
    operands: list[Operand],
    available_threads: int,
    scratch: Scratch,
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
    along_rows = tiling.col_axis in reduced
    scans = [
        Scan(order, data.dtype, along_rows, Output(order, "value") in outputs)
        for order in dict.fromkeys(output.order for output in outputs)
    ]
    groups = math.prod(tiling.count(axis) for axis in range(len(shape)) if axis not in reduced)
    is_split = work > THREAD_WORK and math.prod(kept_shape) <= _FEW_RESULTS and groups < 4 * threads

    builder = SweepBuilder(tiling, threads, scratch, () if is_split else reduced)
    staged = builder.stage(builder.view(data), data.dtype, dense=False, may_be_constant=False)
    before: list[Sweep] = []
    after: list[Sweep] = []
    for scan in scans:
        wanted = [
            (_PARTS.index(o.part), out)
            for o, out in zip(outputs, outs, strict=True)
            if o.order == scan.order
        ]
        if is_split:
            winners = _shared_winners(scan.dtype, kept_shape, tiling.col_axis, threads, scratch)
            views = [builder.view(each) for each in winners]
            before.append(_clear_all(winners, threads, scratch))
            after += [_merge_threads(winners, threads, scratch)] if threads > 1 else []
            after += [_copy(winners[part], out, kept_shape, scratch) for part, out in wanted]
        else:
            axes = tiling.row_axis not in reduced, not along_rows
            views = [
                builder.buffer(dtype, axes, EVERY_TILE) for dtype in _winner_dtypes(scan.dtype)
            ]
            builder.add(
                Elementwise(CLEAR, Loop((), _winner_dtypes(scan.dtype)[:2])), views[:2], GROUP_START
            )
        builder.add_whole(scan, [staged, builder.view(index), *views])
        if not is_split:
            for part, out in wanted:
                builder.deliver(views[part], builder.view(out), GROUP_END)
    sweep = builder.finish(element_work)
    return [*before, sweep, *after], Planned(sweep, layout, scans[0], work)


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
    return _Winners(*arrays)


def _by_thread(builder: SweepBuilder, array: Operand, first: int, advances: bool) -> View:
    """Accumulators as a row for each thread from `first` on, or as that one row again and again."""
    strides = array.thread_stride * advances, array.dtype.itemsize
    return builder.view(
        Operand(SCRATCH, array.dtype, strides, array.offset + first * array.thread_stride)
    )


def _one_tile(winners: _Winners, rows: int, scratch: Scratch) -> SweepBuilder:
    width = winners.position.thread_stride // INDEX.itemsize
    return SweepBuilder(Tiling((rows, width), 0, 1, rows, width), 1, scratch)


def _clear_all(winners: _Winners, threads: int, scratch: Scratch) -> Sweep:
    builder = _one_tile(winners, threads, scratch)
    views = [_by_thread(builder, array, 0, True) for array in winners[:2]]
    builder.add_whole(Elementwise(CLEAR, Loop((), (winners.rank.dtype, INDEX))), views)
    return builder.finish(1)


def _merge_threads(winners: _Winners, threads: int, scratch: Scratch) -> Sweep:
    """Fold the other threads' winners into the first's."""
    builder = _one_tile(winners, threads - 1, scratch)
    first = [_by_thread(builder, array, 0, False) for array in winners]
    others = [_by_thread(builder, array, 1, True) for array in winners]
    dtypes = winners.rank.dtype, INDEX, winners.rank.dtype  # values are only moved
    builder.add_whole(Elementwise(MERGE, Loop(dtypes * 2, dtypes)), [*first, *others, *first])
    return builder.finish(1)


def _copy(array: Operand, out: Operand, shape: tuple[int, ...], scratch: Scratch) -> Sweep:
    loop = Loop((array.dtype,), (out.dtype,))
    return plan_elementwise(CAST, loop, shape, [array, out], 1, scratch).sweep
