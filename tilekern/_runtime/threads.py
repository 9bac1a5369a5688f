"""How many threads there may be, and starting them."""

import ctypes
import functools
import operator
import os
from typing import SupportsIndex

from .._language.records import WORD, words_in
from .compiled.pool import Worker, launch, serve
from .compiled.records import Pool, routine
from .compiled.walker import SHARE_BYTES
from .cores import usable_cores
from .platform import around_fork, field, python_api, with_ample_stack
from .registry import address_of
from .uninterruptible import run_uninterruptibly

MAX_THREADS = 1024
_FAILED_TO_START = ctypes.c_ulong(-1).value

_zeroed = python_api("PyMem_RawCalloc", ctypes.c_size_t, ctypes.c_size_t, ctypes.c_size_t)
_new_lock = python_api("PyThread_allocate_lock", ctypes.c_size_t)
_acquire = python_api("PyThread_acquire_lock", ctypes.c_int, ctypes.c_size_t, ctypes.c_int)
_start = python_api("PyThread_start_new_thread", ctypes.c_ulong, ctypes.c_size_t, ctypes.c_size_t)


def _new_record() -> int:
    """Zeroed memory on cache lines of its own. It is never freed, since workers never end."""
    address = _zeroed(2, SHARE_BYTES)
    if not address:
        raise MemoryError
    return int(address + -address % SHARE_BYTES)


POOL = _new_record()
_count, _provided = field(Pool, POOL, "threads"), field(Pool, POOL, "provided")
_provided.value = 1
_workers: list[int] = []  # bare threads, which Python knows nothing of


def get_count() -> int:
    if not _count.value:
        _count.value = min(_from_environment() or usable_cores(), MAX_THREADS)
    return _count.value


def set_count(n: SupportsIndex) -> None:
    count = operator.index(n)
    if not 1 <= count <= MAX_THREADS:
        raise ValueError(f"set_num_threads: the count must be from 1 to {MAX_THREADS}, not {count}")
    _count.value = count


def _from_environment() -> int | None:
    if text := os.environ.get("TILEKERN_NUM_THREADS", "").strip():
        if not text.isdecimal() or int(text) < 1:
            raise ValueError(f"TILEKERN_NUM_THREADS must be a positive integer, not {text!r}")
        return int(text)
    # OpenMP's is a list, outermost level first. It is not ours to reject.
    text = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(text) if text.isdecimal() else None


def provide(threads: int) -> None:
    """Start workers for a job of so many threads. It gets done with fewer too."""
    run_uninterruptibly(lambda: _provide(threads))


def provide_if_lacking(threads: int) -> None:
    if threads > _provided.value:
        provide(threads)


def _provide(threads: int) -> None:
    field(Pool, POOL, "launch").value = address_of(routine(launch))
    while len(_workers) + 1 < threads and (worker := _start_worker()):
        before = field(Worker, _workers[-1], "next") if _workers else field(Pool, POOL, "next")
        before.value = worker
        _workers.append(worker)
    _provided.value = max(threads, _provided.value)


def _start_worker() -> int:
    worker = _new_record()
    for name in ("wake_lock", "done_lock"):
        lock = field(Worker, worker, name).value = _new_lock()
        if not lock:
            return 0
        _acquire(lock, 0)
    start = functools.partial(_start, address_of(routine(serve)), worker)
    return 0 if with_ample_stack(start) == _FAILED_TO_START else worker


def _start_over_in_child() -> None:
    count, launcher = _count.value, field(Pool, POOL, "launch").value
    ctypes.memset(POOL, 0, WORD * words_in(Pool))
    _count.value, _provided.value, field(Pool, POOL, "launch").value = count, 1, launcher
    _workers.clear()


around_fork(after_in_child=_start_over_in_child)
