"""How an index space is cut into tiles, and how many threads share them.

Work is counted in bytes: those moved, plus arithmetic as the bytes that take as long in cache.
"""

from typing import Any

from ..._language.memory import address_of, call, span_at
from .records import DENSE, Axis, GridAxis, Job

BUFFER_BYTES = 8192
"""The size of a tile's buffer: a few of them fit the first-level cache."""
THREAD_WORK = 160 << 10
"""The work that repays handing it to another thread."""
LAUNCH_WORK = 1 << 26
"""A thread's work between two chances to stop for Ctrl-C."""

# All of a tile's buffers should fit that cache together, but each keeps a least number of elements.
_ALL_BUFFERS_BYTES, _LEAST_BUFFERED = 32 << 10, 256
_CLAIMS_PER_THREAD = 8  # enough to even out a late or slow thread
_LEAST_CLAIM, _MOST_CLAIM = 32 << 10, 1 << 20
_MOST_ELEMENTS = 1 << 48  # that work is counted for, so that it cannot overflow
_LEAST_TILE_WORK = 1024
COL_MULTIPLE = 128  # the most lanes in a vector, so that only a row's last tile has a tail
_TRANSPOSED_ROWS, _TRANSPOSED_BUFFERS = 32, 4


def share_out(job: Job, available: int) -> None:
    plan, row, col = job.plan, job.row, job.col
    job.work = min(job.elements, _MOST_ELEMENTS) * (plan.element_work + job.product_work)
    job.threads = max(1, min(available, job.work // THREAD_WORK))
    job.members = job.groups = job.parts = job.part_members = 1
    job.is_split = 0
    is_small = job.elements * plan.widest <= BUFFER_BYTES and not job.product_work
    if is_small and job.elements == row.extent * col.extent:
        row.tile, col.tile, job.tile_work, job.threads = row.extent, col.extent, job.work, 1
        job.grid = span_at(GridAxis, address_of(job.grid), 0)
        return
    if job.program.cut:
        call(job.program.cut, address_of(job))
    else:
        _cut(job)
        lay_grid(job)
    job.threads = min(job.threads, job.groups * job.parts)


def work_per_claim(work: int, threads: int) -> Any:
    """How much of the work a thread takes at a time."""
    part = work // (threads * _CLAIMS_PER_THREAD) if threads > 1 else work
    return max(_LEAST_CLAIM, min(part, _MOST_CLAIM))


def _cut(job: Job) -> None:
    plan, row, col = job.plan, job.row, job.col
    fitting = max(_ALL_BUFFERS_BYTES // max(plan.tile_bytes, 1), _LEAST_BUFFERED)
    buffered = min(BUFFER_BYTES // plan.widest, fitting)
    elements = most_cols = buffered
    if not plan.is_buffered:
        elements = most_cols = work_per_claim(job.work, job.threads) // plan.element_work + 1
    elif not job.flags & DENSE and _is_transposed(job):
        elements *= _TRANSPOSED_BUFFERS
        most_cols = elements // min(row.extent, _TRANSPOSED_ROWS)
    col.tile = col.extent if job.offsets else even_part(col.extent, most_cols, COL_MULTIPLE)
    row.tile = even_part(row.extent, max(1, min(elements // col.tile, buffered)), 16)


def _is_transposed(job: Job) -> bool:
    for n in range(len(job.operands)):
        if 0 < abs(job.row.strides[n]) == job.operands[n].size < abs(job.col.strides[n]):
            return True
    return False


def even_part(extent: int, most: int, multiple: int) -> int:
    """The size of parts that are no larger than `most`, and about equal."""
    if extent <= most:
        return extent
    multiple = multiple if most >= multiple else 1
    parts = divided_up(extent, most & -multiple)
    return divided_up(extent, parts * multiple) * multiple


def divided_up(dividend: int, divisor: int) -> int:
    return (dividend + divisor - 1) // divisor


def lay_grid(job: Job) -> None:
    used = 0
    for is_kept in range(2):
        for axis in job.axes:
            if axis.tile and axis.tile < axis.extent and axis.is_reduced != is_kept:
                _add_to_grid(job, job.grid[used], axis)
                used += 1
    job.grid = span_at(GridAxis, address_of(job.grid), used)
    job.part_members = job.members
    element_work = job.plan.element_work + job.product_work
    job.tile_work = max(job.row.tile * job.col.tile * element_work, _LEAST_TILE_WORK)


def _add_to_grid(job: Job, entry: GridAxis, axis: Axis) -> None:
    entry.count, entry.axis = divided_up(axis.extent, axis.tile), axis
    if axis.is_reduced:
        job.members *= entry.count
    else:
        job.groups *= entry.count
