"""Compiled: one thread's walk over the tiles of a sweep."""

from typing import Any

from .._kernels.tables import ENTRIES
from .._kernels.tile import Tile, View
from .._language.memory import address_of, atomic_add, atomic_swap, call, on_stack, record_at
from .._language.records import Record
from .program import (
    AREA,
    BUFFERS_STALE,
    COLS,
    EVERY_TILE,
    GROUP_END,
    GROUP_START,
    LAST_AXIS_BIT,
    MAX_OPERANDS,
    ONE,
    REFUSED,
    ROWS,
    TABLE,
    Sweep,
)

SHARE_BYTES = 128  # two cache lines, which prefetchers fetch together
_MAX_AXES = 64


class Share(Record):
    """The tasks that one thread starts on."""

    start: int
    next: int
    stop: int


class Job(Record):
    sweep: Sweep
    bases: list[int]
    walk: int
    threads: int
    shares: int  # the address of the first, with SHARE_BYTES between them
    status: int
    is_backwards: int  # claims are taken from a share's end; the tasks of each still ascend


def walk(job_address: int, thread: int) -> int:
    """Do this thread's share, then whatever is left of the others'.

    So a thread meets the same memory from call to call, and nobody waits for one that is late.
    """
    job = record_at(Job, job_address)
    sweep, threads = job.sweep, job.threads
    digits, extents = on_stack(int, _MAX_AXES), on_stack(int, 5)
    tile = on_stack(Tile, 1)[0]
    tile.views = on_stack(View, MAX_OPERANDS)
    extents[ONE], extents[ROWS], extents[COLS], extents[TABLE] = 1, 0, 0, ENTRIES
    for turn in range(thread, thread + threads):
        share = record_at(Share, job.shares + (turn % threads) * SHARE_BYTES)
        while share.next < share.stop:
            first = atomic_add(address_of(share, "next"), sweep.tasks_per_claim)
            stop = min(first + sweep.tasks_per_claim, share.stop)
            if job.is_backwards:
                first, stop = share.start + share.stop - stop, share.start + share.stop - first
            for task in range(first, stop):
                for member in range(sweep.group):
                    events = _move_to(sweep, task * sweep.group + member, digits, extents)
                    events |= (member == 0) * GROUP_START | (member == sweep.group - 1) * GROUP_END
                    if _run_steps(job, thread, events, digits, extents, tile):
                        atomic_swap(address_of(job, "status"), REFUSED)
                        return 0
    return 0


def _move_to(sweep: Sweep, number: int, digits: list[int], extents: list[int]) -> int:
    """Set the tile's place in the grid and its extents, and return the events that this causes."""
    events, rows, cols = EVERY_TILE, sweep.rows, sweep.cols
    is_first = extents[ROWS] == 0
    for n in range(len(sweep.grid)):
        axis = sweep.grid[n]
        digit = number % axis.count
        number //= axis.count
        if is_first or digit != digits[n]:
            events |= 1 << min(n, LAST_AXIS_BIT)
        digits[n] = digit
        if digit == axis.count - 1:
            rows = axis.last_extent if axis.cuts == ROWS else rows
            cols = axis.last_extent if axis.cuts == COLS else cols
    if rows > extents[ROWS] or cols > extents[COLS]:
        events |= BUFFERS_STALE
    extents[ROWS], extents[COLS], extents[AREA] = rows, cols, rows * cols
    return events


def _run_steps(
    job: Job, thread: int, events: int, digits: list[int], extents: list[int], tile: Tile
) -> Any:
    for step in job.sweep.steps:
        if step.events & events:
            for n in range(len(step.ports)):
                port, view = step.ports[n], tile.views[n]
                address = job.bases[port.base] + port.offset + thread * port.thread_stride
                for axis in range(len(port.grid_strides)):
                    address += digits[axis] * port.grid_strides[axis]
                view.address, view.row_stride = address, port.row_stride
                view.col_stride = port.col_stride
            tile.rows, tile.cols = extents[step.rows], extents[step.cols]
            if call(step.kernel, address_of(tile)):
                return True
    return False
