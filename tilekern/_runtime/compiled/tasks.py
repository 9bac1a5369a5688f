"""Shares out numbered tasks among the pool's threads, for kernels that do not work on tiles."""

from ..._language.memory import address_of, call, float_mode, on_stack, record_at, set_float_mode
from ..._language.records import WORD, Record, words_in
from .records import Context, Job, Pool
from .walker import SHARE_BYTES, claim

MOST_THREADS = 64


class Tasks(Record):
    """The kernel's own record follows this one."""

    kernel: int
    count: int
    threads: int
    pool: Pool
    walk: int


_HEADER_BYTES, _SHARE_WORDS = WORD * words_in(Tasks), MOST_THREADS * SHARE_BYTES // WORD


def share_out(address: int) -> int:
    tasks, mode = record_at(Tasks, address), float_mode()
    set_float_mode(0)
    if tasks.threads < 2:
        for task in range(tasks.count):
            call(tasks.kernel, address + _HEADER_BYTES, task)
    else:
        job, context = on_stack(Job, 1)[0], on_stack(Context, 1)[0]
        context.pool, context.walk = tasks.pool, tasks.walk
        job.context, job.threads, job.scratch = context, tasks.threads, address
        job.shares = address_of(on_stack(int, _SHARE_WORDS))
        job.is_brief, job.is_backwards, job.tasks_per_claim = 0, 0, 1
        call(tasks.pool.launch, address_of(job), 0, tasks.count)
    set_float_mode(mode)
    return 0


def walk_tasks(job_address: int, thread: int, first: int, stop: int) -> int:
    """Do this thread's share, and then whatever is left of the others'."""
    job, turn = record_at(Job, job_address), 0
    kernel = record_at(Tasks, job.scratch).kernel
    while turn < job.threads:
        first, stop = claim(job, (thread + turn) % job.threads)
        if first < stop:
            call(kernel, job.scratch + _HEADER_BYTES, first)
        else:
            turn += 1
    return 0
