"""The tiles of a reduction, and the parts that its groups are split into.

Where a reducer rounds, all that decides its order follows from the shape, never from the threads.
Along a contiguous last axis it follows from that axis alone.
"""

from typing import Any

from ..._language.memory import address_of, record_at, span_at
from .layout import LONGEST_GATHERED, TINY_TILE, gather, swap
from .records import ALONG, DENSE, KEEPS_ROWS, WHOLE, Axis, Job
from .tiling import BUFFER_BYTES, COL_MULTIPLE, LAUNCH_WORK, divided_up, even_part, lay_grid

SHORT_REDUCED, _SHORT_KEPT = 32, 8  # below these, an inner axis is turned to lie down the rows
# Elements that one thread takes, and that stay in its buffers from stage to stage.
_LONG_ROW = 1 << 16
_WHOLE_ACROSS = 256  # rows that do
_INTERLEAVED_ROWS = 4
_FEW_ROWS = 4  # in a tile whose states are cheap to merge: the prefetcher follows only so many
_NARROW = 64  # columns, below which the steps between reductions take a tile as one long row
_MOST_RESULTS = 2048  # in a tile
_ROW_BYTES = 4096  # of a tile, across rows
_LEAST_STREAMED, _MOST_STREAMED = 32 << 10, 512 << 10  # bytes of a tile without buffers
_PART_BYTES, _MOST_PARTS, _PARTS_PER_THREAD = 256 << 10, 64, 4
_MOST_LONG_GROUPS = 1024  # that are given blocks of their own, so that Ctrl-C can stop them


def arrange(job_address: int) -> int:
    """Pick the tile's axes. Returns 0 if memory has run out."""
    job = record_at(Job, job_address)
    axes = job.axes
    spare = axes[len(axes)]
    is_turned = job.program.rounds != 0 and axes[0].extent == job.length < SHORT_REDUCED
    is_turned = is_turned and axes[0].is_reduced != 0
    col = axes[len(axes) + 1]
    for axis in axes:
        if job.program.is_along:
            col = axis if axis.is_reduced else col
        elif not (is_turned and axis.is_reduced) and not _is_long(col):
            col = axis if _is_long(axis) or axis.extent > col.extent else col
    job.col = col
    job.row = _row_axis(job, spare)
    area = job.row.extent * col.extent
    if area < TINY_TILE and job.elements > 4 * area and not job.program.is_along:
        if not _gather(job, not is_turned and job.length >= job.elements // job.length):
            return 0
        job.row = _row_axis(job, spare)
    row, col = job.row, job.col
    in_tile = (row.extent if row.is_reduced else 1) * (col.extent if col.is_reduced else 1)
    is_whole = in_tile == job.length <= (_LONG_ROW if col.is_reduced else _WHOLE_ACROSS)
    job.flags = ALONG * col.is_reduced | KEEPS_ROWS * (row.extent > 1 and not row.is_reduced)
    job.flags |= WHOLE * (is_whole and job.program.stages > 1)
    is_narrow = (
        not col.is_reduced and col.extent < _NARROW and row.extent >= _NARROW and not job.offsets
    )
    job.flags |= DENSE * (is_narrow and job.program.stages > 1)
    job.is_ordered = not job.program.index or (col.is_reduced != 0 and col.extent == job.length)
    return 1


def _is_long(axis: Axis) -> bool:
    return axis.extent >= (SHORT_REDUCED if axis.is_reduced else _SHORT_KEPT)


def _row_axis(job: Job, spare: Axis) -> Axis:
    """The innermost other axis. Across rows it must be a reduced one."""
    for axis in job.axes:
        if (
            axis.tile
            and address_of(axis) != address_of(job.col)
            and job.col.is_reduced | axis.is_reduced
        ):
            return axis
    return spare


def _gather(job: Job, is_reduced: bool) -> Any:
    """Make columns of the innermost axes of one kind. A search's are the lowest of its index."""
    axes, count, extent = job.axes, 0, 1
    index = job.program.index * is_reduced
    while extent < LONGEST_GATHERED // 4:
        found = count
        while found < len(axes) and (
            axes[found].is_reduced != is_reduced or (index and axes[found].strides[index] != extent)
        ):
            found += 1
        if found == len(axes) or (count and extent * axes[found].extent > LONGEST_GATHERED):
            break
        for moved in range(found - count):
            swap(axes[found - moved], axes[found - moved - 1])
        count, extent = count + 1, extent * axes[count].extent
    if count == 1:
        job.col = axes[0]
    return count < 2 or gather(job, span_at(Axis, address_of(axes), count))


def cut(job_address: int) -> int:
    job = record_at(Job, job_address)
    plan, row, col = job.plan, job.row, job.col
    total = job.work // plan.element_work * plan.widest
    streamed = max(_LEAST_STREAMED, min(total // 16, _MOST_STREAMED))
    elements = (2 * BUFFER_BYTES if plan.is_buffered else streamed) // plan.widest
    if job.offsets or (job.flags & WHOLE and col.is_reduced):
        col.tile = col.extent
    elif col.is_reduced:  # a power of two, so that a row's blocks and parts start where tiles do
        col.tile = min(col.extent, elements if plan.is_buffered else _LONG_ROW // 2)
    else:
        most_cols = min(_ROW_BYTES // plan.widest, _MOST_RESULTS)
        if plan.is_buffered:
            is_light = job.program.rounds == 0 and job.program.index == 0
            least_rows = _FEW_ROWS if is_light and row.extent >= SHORT_REDUCED else SHORT_REDUCED
            least_rows = row.extent if job.flags & WHOLE else min(row.extent, least_rows)
            most_cols = min(max(elements // least_rows, SHORT_REDUCED), _MOST_RESULTS)
        if job.program.is_in_order:  # only columns can be shared out
            most_cols = min(most_cols, max(divided_up(col.extent, job.threads), COL_MULTIPLE))
        col.tile = even_part(col.extent, most_cols, COL_MULTIPLE)
    most_rows = max(1, elements // col.tile)
    if job.program.is_in_order and not row.is_reduced:  # only rows can be shared out
        most_rows = max(most_rows, 1 if plan.is_buffered else _INTERLEAVED_ROWS)
        most_rows = min(most_rows, divided_up(row.extent, job.threads))
    if not row.is_reduced:
        row.tile = even_part(row.extent, min(most_rows, _MOST_RESULTS), 8)
    elif job.flags & WHOLE or (row.extent < SHORT_REDUCED and not col.is_reduced):
        row.tile = row.extent
    else:
        row.tile = even_part(row.extent, most_rows, 8)
    lay_grid(job)
    _split(job, total)
    return 0


def _split(job: Job, total: int) -> None:
    col, members = job.col, job.members
    if job.program.is_in_order:
        job.part_members = members
    elif job.program.rounds and col.is_reduced and col.extent == job.length:
        length = _LONG_ROW
        while length * _MOST_PARTS < job.length:
            length *= 2
        job.part_members = min(members, length // col.tile if col.tile < col.extent else 1)
    else:
        tasks = min(total // _PART_BYTES, _MOST_PARTS)
        if not job.program.rounds:
            tasks = _PARTS_PER_THREAD * job.threads * (job.threads > 1)
        if 2 * job.groups <= tasks:
            job.part_members = divided_up(members, tasks // job.groups)
    job.parts = divided_up(members, job.part_members)
    is_long = members > 4 * LAUNCH_WORK // job.tile_work and job.groups <= _MOST_LONG_GROUPS
    job.is_split = job.parts > 1 or is_long
