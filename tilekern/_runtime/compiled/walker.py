"""One thread's walk over a job's tiles."""

from typing import Any

from ..._kernels.tables import ENTRIES
from ..._kernels.tile import FINAL, REFUSED, Tile, View
from ..._language.memory import (
    address_of,
    atomic_add,
    atomic_load,
    atomic_replace,
    atomic_swap,
    call,
    on_stack,
    record_at,
    span_at,
)
from ..._language.records import Record
from .records import (
    BUFFERS_STALE,
    COLS,
    CONSTANT,
    EVERY_TILE,
    GROUP_BLOCK,
    LAST_OPERAND_BIT,
    MAX_OPERANDS,
    NEW_GROUP,
    OPERAND,
    PADDING,
    PART_BLOCK,
    ROWS,
    TABLE,
    TILE_BLOCK,
    Job,
    Port,
    Step,
)

SHARE_BYTES = 128  # two cache lines, which prefetchers fetch together
_EVERYTHING = EVERY_TILE | BUFFERS_STALE


class Share(Record):
    """The tasks that one thread starts on."""

    start: int
    next: int
    stop: int


class _Cursor(Record):
    """Where a thread is."""

    rows: int
    cols: int
    addresses: list[int]  # of each operand's tile
    next: int  # the number of the tile after this one
    whole_tiles_ahead: int  # along the grid's fastest axis
    step_events: int  # of a step to one of those
    blocks: list[int]
    tile: Tile


def walk(job_address: int, thread: int, first: int, stop: int) -> int:
    """Do some tasks. Given none, do this thread's share and then whatever is left of the others'.

    So a thread meets the same memory from call to call, and nobody waits for one that is late.
    """
    job, cursor = record_at(Job, job_address), on_stack(_Cursor, 1)[0]
    cursor.addresses, cursor.blocks = on_stack(int, MAX_OPERANDS), on_stack(int, CONSTANT)
    cursor.tile, cursor.rows, cursor.cols = on_stack(Tile, 1)[0], 0, 0
    cursor.next = -1
    cursor.tile.views = on_stack(View, MAX_OPERANDS)
    cursor.blocks[TILE_BLOCK] = job.scratch + thread * job.thread_bytes
    turn = 0 if first == stop else job.threads
    while True:
        for task in range(first, stop):
            if _do_task(job, cursor, task):
                return 0
        first = stop
        while first >= stop:
            if turn == job.threads:
                return 0
            first, stop = claim(job, (thread + turn) % job.threads)
            turn += first >= stop


def claim(job: Job, owner: int) -> Any:
    share = record_at(Share, job.shares + owner * SHARE_BYTES)
    if share.next >= share.stop:
        return share.stop, share.stop
    first = atomic_add(address_of(share, "next"), job.tasks_per_claim)
    stop = min(first + job.tasks_per_claim, share.stop)
    if job.is_backwards:
        return share.start + share.stop - stop, share.start + share.stop - first
    return first, stop


def _do_task(job: Job, cursor: _Cursor, task: int) -> bool:
    """All stages of a group, or one stage of a part, or the end of that. Returns whether to stop."""
    group, part, blocks = task, 0, cursor.blocks
    if job.round_terms:
        # The buffers keep the totals for the next round, whichever thread does that.
        blocks[TILE_BLOCK] = job.scratch + task % job.threads * job.thread_bytes
    blocks[GROUP_BLOCK] = blocks[TILE_BLOCK] + job.group_offset
    if job.is_split:
        if not job.is_finishing:
            group, part = task // job.parts, task % job.parts
        blocks[GROUP_BLOCK] = job.scratch + job.group_offset + group * job.parts * job.block_bytes
    blocks[PART_BLOCK] = blocks[GROUP_BLOCK] + part * job.block_bytes
    first = part * job.part_members
    start, stop = first + job.first_member, min(first + job.stop_member, job.members)
    if job.is_finishing:
        _move_to(job, cursor, group * job.members)
        start, stop = 1, job.live_parts
    events = 0
    for stage in job.stages:
        for member in range(start, stop):
            if job.is_finishing:
                blocks[PART_BLOCK] = blocks[GROUP_BLOCK] + member * job.block_bytes
                _run_steps(job, cursor, stage.merges, _EVERYTHING)
                continue
            if job.is_split and part >= atomic_load(address_of(job, "live_parts")):
                break
            if job.members > 1 or not events:
                events = _move_to(job, cursor, group * job.members + member)
                events |= NEW_GROUP | _EVERYTHING * (job.members > 1) if member == start else 0
            cursor.tile.is_first = member == first
            steps = stage.each
            if job.round_terms:
                events |= _EVERYTHING
                if job.has_more_terms:
                    steps = span_at(Step, address_of(steps), job.program.products)
            verdict = _run_steps(job, cursor, steps, events)
            if verdict & REFUSED:
                return True
            if verdict and job.program.can_finish_early & job.is_ordered:
                _note_final(job, part)
                break
        if len(stage.end) and job.is_finishing == job.is_split:
            events |= _EVERYTHING * (job.members > 1 or job.is_split != 0)
            if _run_steps(job, cursor, stage.end, events) & REFUSED:
                return True
    return False


def _note_final(job: Job, part: int) -> None:
    if job.groups == 1:
        job.is_final, live = 1, address_of(job, "live_parts")
        seen = atomic_load(live)
        while part + 1 < seen and not atomic_replace(live, seen, part + 1):
            seen = atomic_load(live)


def _move_to(job: Job, cursor: _Cursor, number: int) -> int:
    """Set the tile's addresses and extents, and return the events that this causes."""
    count, addresses, events = len(job.operands), cursor.addresses, EVERY_TILE
    if number == cursor.next and cursor.whole_tiles_ahead:  # one step along the fastest axis
        axis = job.grid[0].axis
        strides, tile = axis.strides, axis.tile
        for n in range(count):
            addresses[n] += tile * strides[n]
        cursor.next, cursor.whole_tiles_ahead = number + 1, cursor.whole_tiles_ahead - 1
        return cursor.step_events
    cursor.next, cursor.whole_tiles_ahead, cursor.step_events = number + 1, 0, EVERY_TILE
    rows, cols, new = job.row.tile, job.col.tile, on_stack(int, MAX_OPERANDS)
    for n in range(count):
        new[n] = job.operands[n].address
    for place in range(len(job.grid)):
        axis, tiles = job.grid[place].axis, job.grid[place].count
        start = number % tiles * axis.tile
        for n in range(count):
            new[n] += start * axis.strides[n]
            if not place and axis.strides[n]:
                cursor.step_events |= 1 << min(n, LAST_OPERAND_BIT)
        if not place:
            cursor.whole_tiles_ahead = max(0, tiles - 2 - number % tiles)
        if address_of(axis) == address_of(job.row):
            rows = min(rows, axis.extent - start)
        elif address_of(axis) == address_of(job.col):
            cols = min(cols, axis.extent - start)
        number //= tiles
    for n in range(count):
        events |= (new[n] != addresses[n]) * (1 << min(n, LAST_OPERAND_BIT))
        addresses[n] = new[n]
    cols = min(cols, job.most_cols)
    if rows > cursor.rows or cols > cursor.cols:
        events |= BUFFERS_STALE
    cursor.rows, cursor.cols = rows, cols
    return events


def _run_steps(job: Job, cursor: _Cursor, steps: list[Step], events: int) -> Any:
    tile, verdicts = cursor.tile, 0
    for step in steps:
        if not step.events & events:
            continue
        ranges, ports, views = step.ranges, step.ports, tile.views
        rows, cols = cursor.rows if ranges & ROWS else 1, cursor.cols if ranges & COLS else 1
        gaps = 0
        for n in range(len(ports)):
            view = views[n]
            _open(job, cursor, ports[n], view)
            if ranges == ROWS:
                view.col_stride, view.row_stride = view.row_stride, 0
            gaps |= view.row_stride ^ view.col_stride * cols
        if ranges == ROWS or (ranges == ROWS | COLS and not gaps):
            rows, cols = 1, rows * cols
        tile.rows, tile.cols = rows, ENTRIES if ranges & TABLE else cols
        if step.driver:
            tile.views = span_at(View, address_of(views), len(ports))
            verdict = call(step.driver, address_of(tile), step.kernel)
        else:
            verdict = call(step.kernel, address_of(tile))
        if verdict == REFUSED:
            atomic_swap(address_of(job, "status"), step.error + 1)
            return REFUSED
        verdicts |= verdict & FINAL
    return verdicts


def _open(job: Job, cursor: _Cursor, port: Port, view: View) -> None:
    block, n = port.block, port.number
    if block == OPERAND:
        view.address, view.row_stride = cursor.addresses[n] + port.bytes_before, job.row.strides[n]
        view.col_stride = job.operands[n].offsets or job.col.strides[n]
    elif block == CONSTANT:
        view.address, view.row_stride, view.col_stride = address_of(port, "number"), 0, 0
    else:
        area = job.tile_area if block == TILE_BLOCK else job.group_area
        view.address = cursor.blocks[block] + port.bytes_before * area + n * PADDING
        view.row_stride = port.row_size * (job.col.tile if port.col_size else 1)
        view.col_stride = port.col_size
