"""Runs a job's stages over its tiles: scratch memory, the GIL, launches and Ctrl-C."""

from typing import Any

from ..._kernels.products.tiles import Sizes
from ..._language.memory import (
    address_of,
    atomic_swap,
    call,
    float_mode,
    on_stack,
    record_at,
    set_float_mode,
    span_at,
)
from ..._language.records import WORD
from ..platform import C_INT, microseconds, word_at
from . import python
from .records import ALONG, KEEPS_ROWS, PADDING, RAISED, Job, Stage
from .tiling import COL_MULTIPLE, LAUNCH_WORK, THREAD_WORK, work_per_claim
from .walker import SHARE_BYTES, Share

_GIL_WORK = 2 * THREAD_WORK  # repays letting go of it. No call keeps it while it waits for a thread
_BRIEF_WORK = 1 << 21  # a thread's work of which the handing over is still a noticeable part
_PROBE_BYTES = 32 << 10  # that are looked at for an early end before any thread is woken
_STACK_WORDS = 2048
_MOST_KEPT_BYTES = 2 << 20  # of scratch memory between jobs, for each thread
_APART = 4096  # between threads' blocks, or one's prefetcher takes away the lines of the next
_SIGNAL_MICROSECONDS = 100_000  # looking for Ctrl-C takes the GIL, which may be a long wait
_SHORT_ROUND_MICROSECONDS = (
    15_000  # after a round of terms that is quicker, the next has twice as many
)
_ALL = 2**62


def run(job: Job) -> Any:
    """Returns its status."""
    plan, size, heap = job.plan, _lay_out_scratch(job), 0
    job.scratch = address_of(on_stack(int, _STACK_WORDS))
    if size > 8 * _STACK_WORDS:
        heap = _take_scratch(job, WORD + size + 63)
        if not heap:
            python.no_memory()
            return RAISED
        job.scratch = (heap + WORD + 63) & -64
    job.shares = job.scratch + size - SHARE_BYTES * job.threads
    job.status = job.last_look = 0
    job.thread_state = python.release_gil() if job.work >= _GIL_WORK else 0
    job.float_mode = float_mode()  # another library may have set flush-to-zero
    if job.float_mode:
        set_float_mode(0)
    for turn in range(not len(plan.rehearsal), 2):
        _sweep(job, plan.stages if turn else plan.rehearsal)
    if job.float_mode:
        set_float_mode(job.float_mode)
    if job.thread_state:
        python.take_gil(job.thread_state)
    if heap:
        _keep_scratch(job, heap)
    return job.status


def _take_scratch(job: Job, size: int) -> Any:
    block = atomic_swap(address_of(job.context.pool, "spare_scratch"), 0)
    if block and word_at(block) >= size:
        return block
    python.free(block)
    block = python.allocate(size)
    if block:
        span_at(int, block, 1)[0] = size
    return block


def _keep_scratch(job: Job, block: int) -> None:
    """The C library may give a freed block back to the system, and the next job would fault it in again."""
    pool = job.context.pool
    if word_at(block) <= _MOST_KEPT_BYTES * pool.threads:
        block = atomic_swap(address_of(pool, "spare_scratch"), block)
    python.free(block)


def _lay_out_scratch(job: Job) -> Any:
    plan, rows, cols = job.plan, job.row.tile, job.col.tile
    results = (rows if job.flags & KEEPS_ROWS else 1) if job.flags & ALONG else cols
    job.tile_area, job.group_area = (
        (rows * cols + 63) & -64,
        (results + COL_MULTIPLE - 1) & -COL_MULTIPLE,
    )
    tile_bytes = job.tile_area * plan.tile_bytes + PADDING * plan.tile_buffers
    job.block_bytes = job.group_area * plan.group_bytes + PADDING * plan.group_buffers
    own = tile_bytes + job.block_bytes * (not job.is_split)
    job.thread_bytes = own + _APART * (job.threads > 1 and own > 0)
    size = job.thread_bytes * job.threads
    job.group_offset = size if job.is_split else tile_bytes
    return (
        size + job.block_bytes * job.groups * job.parts * job.is_split + SHARE_BYTES * job.threads
    )


def _sweep(job: Job, stages: list[Stage]) -> None:
    job.stages, job.most_cols, job.live_parts = stages, _ALL, job.parts
    job.first_member, job.stop_member = 0, job.part_members
    job.is_final = job.is_finishing = 0
    if job.round_terms:
        _sum_in_rounds(job)
        return
    if job.groups == 1 and not job.is_split:
        if not job.status:
            call(job.context.walk, address_of(job), 0, 0, 1)
        return
    for number in range(len(stages) if job.is_split else 1):
        if not job.is_split:
            _launch(job, job.groups, job.members)
            return
        job.stages = span_at(Stage, address_of(stages[number]), 1)
        _fill_parts(job)
        job.is_finishing = 1
        if not job.status:
            call(job.context.walk, address_of(job), 0, 0, job.groups)
        job.is_finishing = 0


def _fill_parts(job: Job) -> None:
    """In rounds, so that no task is long."""
    pool, may_end = (
        job.context.pool,
        job.program.can_finish_early & job.is_ordered & (job.groups == 1),
    )
    if may_end and job.flags & ALONG and not job.status:
        job.stop_member, job.most_cols = 1, _PROBE_BYTES // job.plan.widest
        call(job.context.walk, address_of(job), 0, 0, 1)
        job.most_cols = _ALL
    members = max(1, LAUNCH_WORK // job.tile_work)
    for first in range(0, job.part_members, members):
        if job.status or (job.is_final and job.live_parts == 1):
            break
        job.first_member, job.stop_member = first, min(first + members, job.part_members)
        _launch(job, job.groups * job.parts, job.stop_member - first)
    if may_end:
        pool.finished_early = address_of(job.plan) * job.is_final


def _sum_in_rounds(job: Job) -> None:
    """Give each thread one tile of a product, and look for Ctrl-C between the rounds of its long sums."""
    sizes = record_at(Sizes, job.sizes)
    job.tasks_per_claim, job.is_brief, job.is_backwards = 1, 0, 0
    for first in range(0, job.groups, job.threads):
        sizes.stop = 0
        while sizes.stop < sizes.depth:
            if job.thread_state and not job.status:
                _look_for_signals(job)
            if job.status:
                return
            sizes.first, sizes.stop = sizes.stop, min(sizes.stop + job.round_terms, sizes.depth)
            job.has_more_terms, since = sizes.stop < sizes.depth, microseconds()
            _do_tasks(job, first, min(first + job.threads, job.groups))
            if job.has_more_terms and abs(microseconds() - since) < _SHORT_ROUND_MICROSECONDS:
                job.round_terms *= 2


def _launch(job: Job, tasks: int, members: int) -> None:
    pool, threads, task_work = job.context.pool, job.threads, members * job.tile_work
    job.tasks_per_claim = max(1, work_per_claim(job.work, threads) // task_work)
    at_once = threads * max(1, LAUNCH_WORK // task_work)
    job.is_brief, job.is_backwards = job.work < threads * _BRIEF_WORK, 0
    # Consecutive calls mostly share arrays, and a core's cache holds what it did last. So each starts
    # at the end where the one before it stopped, unless it may well finish near the front. A factor
    # that is streamed for the first time is in no cache, and going forwards keeps its prefetches useful.
    is_fresh = job.streamed != 0 and job.streamed != pool.streamed
    is_forwards = is_fresh or pool.finished_early == address_of(job.plan)
    if is_fresh:
        pool.streamed, pool.went_backwards = job.streamed, 0
    if threads * job.tasks_per_claim < tasks <= at_once and not is_forwards:
        job.is_backwards = pool.went_backwards = pool.went_backwards ^ 1
    for first in range(0, tasks, at_once):
        if (first or job.first_member) and job.thread_state and not job.status:
            _look_for_signals(job)
        if job.status:
            break
        _do_tasks(job, first, min(first + at_once, tasks))


def _do_tasks(job: Job, first: int, stop: int) -> None:
    if job.threads > 1:
        call(job.context.pool.launch, address_of(job), first, stop)
    else:
        share = record_at(Share, job.shares)
        share.start, share.next, share.stop = first, first, stop
        call(job.context.walk, address_of(job), 0, 0, 0)


def _look_for_signals(job: Job) -> None:
    job.last_look = job.last_look or microseconds()
    if not job.defers_signals and abs(microseconds() - job.last_look) > _SIGNAL_MICROSECONDS:
        set_float_mode(job.float_mode)
        python.take_gil(job.thread_state)
        job.status, job.last_look = RAISED if python.check_signals() & C_INT else 0, 0
        python.release_gil()
        set_float_mode(0)
