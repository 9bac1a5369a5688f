"""Compiled: the worker threads, and the hand-over of a job to them.

Each worker has a mailbox whose state only moves by atomic operations:

    caller:  IDLE or ASLEEP -> OFFERED,  then OFFERED -> IDLE (withdrawn) or WORKING -> AWAITED
    worker:  OFFERED -> WORKING,  WORKING or AWAITED -> IDLE,  IDLE -> ASLEEP

A caller waits only for workers that have taken its job. Whoever ends ASLEEP or AWAITED releases
the lock that the other side blocks on.
"""

from dataclasses import dataclass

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
from .walker import SHARE_BYTES, Job, Share

IDLE, ASLEEP, OFFERED, WORKING, AWAITED = range(5)
_SPINS = 2000  # 30 to 140 microseconds, by CPU: it bridges the gap between two calls

# CPython's portable locks, which need neither the GIL nor a thread state.
_acquire, _release = External("PyThread_acquire_lock"), External("PyThread_release_lock")


@dataclass(slots=True)
class Worker:
    state: int
    job: int
    thread: int
    wake_lock: int
    done_lock: int
    next: int


@dataclass(slots=True)
class Pool:
    busy: int
    next: int  # the first worker


def launch(pool_address: int, job_address: int, first_task: int, stop: int) -> int:
    """Run tasks on the job's threads. If another caller has the pool, this one works alone."""
    pool, job = record_at(Pool, pool_address), record_at(Job, job_address)
    for thread in range(job.threads):
        share = record_at(Share, job.shares + thread * SHARE_BYTES)
        share.next = first_task + (stop - first_task) * thread // job.threads
        share.stop = first_task + (stop - first_task) * (thread + 1) // job.threads
    if not atomic_replace(address_of(pool, "busy"), 0, 1):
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
    worker = record_at(Worker, pool.next)
    for _ in range(helpers):
        state = address_of(worker, "state")
        if not atomic_replace(state, OFFERED, IDLE):
            _wait_while(state, WORKING, AWAITED, worker.done_lock)
        worker = record_at(Worker, worker.next)
    atomic_swap(address_of(pool, "busy"), 0)
    return 0


def serve(worker_address: int) -> int:
    """The life of a worker."""
    worker = record_at(Worker, worker_address)
    state = address_of(worker, "state")
    while address_of(worker):
        _wait_while(state, IDLE, ASLEEP, worker.wake_lock)
        if atomic_replace(state, OFFERED, WORKING):
            call(record_at(Job, worker.job).walk, worker.job, worker.thread)
            if atomic_swap(state, IDLE) == AWAITED:
                _release(worker.done_lock)
    return 0


def _wait_while(state: int, current: int, blocked: int, lock: int) -> None:
    for _ in range(_SPINS):
        if atomic_load(state) != current:
            return
        pause()
    if atomic_replace(state, current, blocked):
        _acquire(lock, 1)
