"""Compiled: the worker threads, and the hand-over of a job to them.

Each worker has a mailbox whose state only moves by atomic operations:

    caller:  IDLE or ASLEEP -> OFFERED,  then OFFERED -> IDLE (withdrawn) or WORKING -> AWAITED
    worker:  OFFERED -> WORKING,  WORKING or AWAITED -> IDLE,  IDLE -> ASLEEP

A caller waits only for workers that have taken its job. Whoever ends ASLEEP or AWAITED releases
the lock that the other side blocks on.

Where workers stay late, other processes want the cores, and a brief job's hand-over costs them more
than it saves. So the pool rests from such jobs, and for twice as long if it soon happens again.
"""

from typing import Any

from .._language.memory import (
    External,
    address_of,
    atomic_load,
    atomic_replace,
    atomic_swap,
    call,
    pause,
    record_at,
)
from .._language.records import Record
from .clock import microseconds
from .walker import SHARE_BYTES, Job, Share

IDLE, ASLEEP, OFFERED, WORKING, AWAITED = range(5)
_SPINS = 2000  # 30 to 140 microseconds, by CPU: it bridges the gap between two calls
_PATIENCE = 1000  # microseconds for which workers may be late
_LEAST_REST, _MOST_REST = 4000, 256_000

# CPython's portable locks, which need neither the GIL nor a thread state.
_acquire, _release = External("PyThread_acquire_lock"), External("PyThread_release_lock")


class Worker(Record):
    state: int
    job: int
    thread: int
    wake_lock: int
    done_lock: int
    next: int


class Pool(Record):
    busy: int
    next: int  # the first worker
    late_since: int  # 0 while workers are on time
    rest_start: int
    rest: int
    is_resting: int
    went_backwards: int  # the last sweep that alternates; callers may race for it, to no harm


def next_direction(pool_address: int) -> int:
    """Whether to go backwards.

    Consecutive calls mostly share arrays, and a core's cache holds what it did last. So each sweep
    starts at the end where the one before it stopped.
    """
    pool = record_at(Pool, pool_address)
    is_backwards: int = pool.went_backwards ^ 1
    pool.went_backwards = is_backwards
    return is_backwards


def launch(pool_address: int, job_address: int, first_task: int, stop: int) -> int:
    """Run tasks on the job's threads. If another caller has the pool, this one works alone."""
    pool, job = record_at(Pool, pool_address), record_at(Job, job_address)
    for thread in range(job.threads):
        share = record_at(Share, job.shares + thread * SHARE_BYTES)
        share.start = share.next = first_task + (stop - first_task) * thread // job.threads
        share.stop = first_task + (stop - first_task) * (thread + 1) // job.threads
    if _rests(pool, job) or not atomic_replace(address_of(pool, "busy"), 0, 1):
        call(job.walk, job_address, 0)
        return 0

    helpers, worker = 0, record_at(Worker, pool.next)
    while address_of(worker) and helpers + 1 < job.threads:
        helpers += 1
        worker.job, worker.thread = job_address, helpers
        if atomic_swap(address_of(worker, "state"), OFFERED) == ASLEEP:
            _release(worker.wake_lock)
        worker = record_at(Worker, worker.next)
    call(job.walk, job_address, 0)
    worker, is_late = record_at(Worker, pool.next), False
    for _ in range(helpers):
        state = address_of(worker, "state")
        if atomic_replace(state, OFFERED, IDLE):
            is_late = _note_lateness(pool)
        elif _spins_out(state, WORKING):
            is_late = _note_lateness(pool)
            _block(state, WORKING, AWAITED, worker.done_lock)
        worker = record_at(Worker, worker.next)
    if not is_late:
        pool.late_since = 0
    elif job.sweep.is_brief and microseconds() - pool.late_since > _PATIENCE:
        _start_rest(pool, microseconds())
    atomic_swap(address_of(pool, "busy"), 0)
    return 0


def _note_lateness(pool: Pool) -> bool:
    pool.late_since = pool.late_since or microseconds()
    return True


def _start_rest(pool: Pool, now: int) -> None:
    is_soon = now - pool.rest_start < 2 * pool.rest + 16 * _PATIENCE
    pool.rest = max(_LEAST_REST, min(2 * pool.rest * is_soon, _MOST_REST))
    pool.rest_start, pool.is_resting, pool.late_since = now, 1, 0


def _rests(pool: Pool, job: Job) -> Any:
    if pool.is_resting and abs(microseconds() - pool.rest_start) > pool.rest:
        pool.is_resting = 0
    return pool.is_resting * job.sweep.is_brief


def serve(worker_address: int) -> int:
    """The life of a worker."""
    worker = record_at(Worker, worker_address)
    state = address_of(worker, "state")
    while address_of(worker):
        if _spins_out(state, IDLE):
            _block(state, IDLE, ASLEEP, worker.wake_lock)
        if atomic_replace(state, OFFERED, WORKING):
            call(record_at(Job, worker.job).walk, worker.job, worker.thread)
            if atomic_swap(state, IDLE) == AWAITED:
                _release(worker.done_lock)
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
        _acquire(lock, 1)
