"""Runs numbered tasks on all threads: those of a kernel, or calls of another library that release the GIL."""

import ctypes
import functools
import itertools
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from .._kernels.tile import Kernel
from . import threads
from .compiled.records import routine
from .compiled.tasks import MOST_THREADS, share_out, walk_tasks
from .compiled.tiling import THREAD_WORK
from .platform import around_fork, data_address
from .registry import address_of, gates

ROUTINES = routine(share_out), routine(walk_tasks)
# A Python thread takes some tens of microseconds to wake, so it needs more work than a bare one.
_PYTHON_THREAD_WORK = 32 * THREAD_WORK


def is_built(kernel: Kernel) -> bool:
    """Return whether `run_tasks` may start the kernel. If not, the caller uses NumPy.

    A recording notes each kernel that is asked for. So ask before looking at sizes, and a wheel has
    what other sizes need.
    """
    return all(admits(kernel) for admits in gates)


def run_tasks(kernel: Kernel, count: int, work: int, *fields: Any) -> None:
    """Call the kernel for each task. `work` is that of all of them, in bytes moved.

    The fields are those of the kernel's record, where an array stands for its address.
    """
    if not is_built(kernel):
        raise RuntimeError(f"the kernel {kernel.name} is not built; record again, and build again")
    used = max(1, min(threads.get_count(), count, work // THREAD_WORK, MOST_THREADS))
    threads.provide_if_lacking(used)
    function, walk = _routines()
    words = [data_address(field) if isinstance(field, np.ndarray) else field for field in fields]
    header = address_of(kernel), count, used, threads.POOL, walk
    function(struct.pack(f"{len(header) + len(words)}q", *header, *words))


@functools.cache
def _routines() -> tuple[Callable[[bytes], int], int]:
    start, walk = map(address_of, ROUTINES)
    return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p)(start), walk


def run_calls(task: Callable[[int], object], count: int, work: int) -> None:
    """Call a Python function for each task, without floating-point warnings. Raise a task's error."""
    numbers, has_failed = itertools.count(), False

    def take_tasks() -> None:
        nonlocal has_failed
        try:
            with np.errstate(all="ignore"):
                while not has_failed and (number := next(numbers)) < count:
                    task(number)
        except BaseException:
            has_failed = True
            raise

    used = min(threads.get_count(), count, work // _PYTHON_THREAD_WORK)
    # Once the interpreter is exiting, the executor takes no more work.
    try:
        futures = [_executor().submit(take_tasks) for _ in range(used - 1)]
    except RuntimeError:
        futures = []
    take_tasks()
    for future in futures:
        if not future.cancel():
            future.result()


@functools.cache
def _executor() -> Any:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(MOST_THREADS, "tilekern")


around_fork(after_in_child=_executor.cache_clear)
