"""The worker threads, and the hand-over of a job to them.

Each worker has a mailbox whose state only moves by atomic operations:

    caller:  IDLE or ASLEEP -> OFFERED,  then OFFERED -> IDLE (withdrawn) or WORKING -> AWAITED
    worker:  OFFERED -> WORKING,  WORKING or AWAITED -> IDLE,  IDLE -> ASLEEP

A caller waits only for workers that have taken its job. Whoever ends ASLEEP or AWAITED releases
the lock that the other side blocks on.

Where workers stay late, or one is stopped in mid-tile, other processes want the cores, and a brief
job's hand-over costs more than it saves. So the pool rests from such jobs: for many times what was
lost, and for twice as long if it soon happens again.
"""

from typing import Any

from ..._language.memory import (
    address_of,
    atomic_load,
    atomic_replace,
    atomic_swap,
    call,
    pause,
    record_at,
    set_float_mode,
)
from ..._language.records import Record
from ..platform import microseconds
from .python import acquire, release
from .records import Job, Pool
from .walker import SHARE_BYTES, Share

IDLE, ASLEEP, OFFERED, WORKING, AWAITED = range(5)
_SPINS = 2000  # 30 to 140 microseconds, by CPU: it bridges the gap between two calls
_PATIENCE = 1000  # microseconds for which workers may be late
_LEAST_REST, _MOST_REST = 4000, 256_000
_REST_PER_LOSS = 32


class Worker(Record):
    state: int
    job: int
    thread: int
    wake_lock: int
    done_lock: int
    next: int


def launch(job_address: int, first_task: int, stop: int) -> int:
    """Run tasks on the job's threads. If another caller has the pool, this one works alone."""
    job = record_at(Job, job_address)
    pool = job.context.pool
    for thread in range(job.threads):
        share = record_at(Share, job.shares + thread * SHARE_BYTES)
        share.start = share.next = first_task + (stop - first_task) * thread // job.threads
        share.stop = first_task + (stop - first_task) * (thread + 1) // job.threads
    if _rests(pool, job) or not atomic_replace(address_of(pool, "busy"), 0, 1):
        call(job.context.walk, job_address, 0, 0, 0)
        return 0

    helpers, worker = 0, record_at(Worker, pool.next)
    while address_of(worker) and helpers + 1 < job.threads:
        helpers += 1
        worker.job, worker.thread = job_address, helpers
        if atomic_swap(address_of(worker, "state"), OFFERED) == ASLEEP:
            release(worker.wake_lock)
        worker = record_at(Worker, worker.next)
    call(job.context.walk, job_address, 0, 0, 0)
    worker, is_late, lost = record_at(Worker, pool.next), False, 0
    for _ in range(helpers):
        state = address_of(worker, "state")
        if atomic_replace(state, OFFERED, IDLE):
            is_late = _note_lateness(pool)
        elif _spins_out(state, WORKING):
            is_late, since = _note_lateness(pool), microseconds()
            _block(state, WORKING, AWAITED, worker.done_lock)
            lost += microseconds() - since
        worker = record_at(Worker, worker.next)
    if not is_late:
        pool.late_since = 0
    elif job.is_brief and microseconds() - pool.late_since > _PATIENCE:
        _start_rest(pool, microseconds(), lost)
    atomic_swap(address_of(pool, "busy"), 0)
    return 0


def _note_lateness(pool: Pool) -> bool:
    pool.late_since = pool.late_since or microseconds()
    return True


def _start_rest(pool: Pool, now: int, lost: int) -> None:
    is_soon = now - pool.rest_start < 2 * pool.rest + 16 * _PATIENCE
    pool.rest = max(
        _LEAST_REST, min(max(2 * pool.rest * is_soon, _REST_PER_LOSS * lost), _MOST_REST)
    )
    pool.rest_start, pool.is_resting, pool.late_since = now, 1, 0


def _rests(pool: Pool, job: Job) -> Any:
    if pool.is_resting and abs(microseconds() - pool.rest_start) > pool.rest:
        pool.is_resting = 0
    return pool.is_resting * job.is_brief


def serve(worker_address: int) -> int:
    """The life of a worker."""
    worker = record_at(Worker, worker_address)
    state = address_of(worker, "state")
    set_float_mode(0)  # a thread starts with the mode of the one that made it
    while address_of(worker):
        if _spins_out(state, IDLE):
            _block(state, IDLE, ASLEEP, worker.wake_lock)
        if atomic_replace(state, OFFERED, WORKING):
            call(record_at(Job, worker.job).context.walk, worker.job, worker.thread, 0, 0)
            if atomic_swap(state, IDLE) == AWAITED:
                release(worker.done_lock)
    return 0


def _spins_out(state: int, current: int) -> bool:
    """Whether the state is still the current one after a short wait."""
    for _ in range(_SPINS):
        if atomic_load(state) != current:
            return False
        pause()
    return True


def _block(state: int, current: int, blocked: int, lock: int) -> None:
    if atomic_replace(state, current, blocked):
        acquire(lock, 1)
