"""How many threads there may be, and starting them."""

import ctypes
import operator
import os
import threading
from collections.abc import Callable
from typing import Any, SupportsIndex

from .._language.records import WORD, fields_of
from .._registry.kernels import address_of
from .cores import usable_cores
from .pool import Pool, Worker, serve
from .program import routine
from .walker import SHARE_BYTES

MAX_THREADS = 1024
_FAILED_TO_START = ctypes.c_ulong(-1).value

_count: int | None = None


def get_count() -> int:
    global _count
    if _count is None:
        _count = min(_from_environment() or usable_cores(), MAX_THREADS)
    return _count


def set_count(n: SupportsIndex) -> None:
    global _count
    count = operator.index(n)
    if not 1 <= count <= MAX_THREADS:
        raise ValueError(f"set_num_threads: the count must be from 1 to {MAX_THREADS}, not {count}")
    _count = count


def _from_environment() -> int | None:
    if text := os.environ.get("TILEKERN_NUM_THREADS", "").strip():
        if not text.isdecimal() or int(text) < 1:
            raise ValueError(f"TILEKERN_NUM_THREADS must be a positive integer, not {text!r}")
        return int(text)
    # OpenMP's is a list, outermost level first. It is not ours to reject.
    text = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(text) if text.isdecimal() else None


def _python_api(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_zeroed = _python_api("PyMem_RawCalloc", ctypes.c_size_t, ctypes.c_size_t, ctypes.c_size_t)
_new_lock = _python_api("PyThread_allocate_lock", ctypes.c_size_t)
_acquire = _python_api("PyThread_acquire_lock", ctypes.c_int, ctypes.c_size_t, ctypes.c_int)
_start = _python_api("PyThread_start_new_thread", ctypes.c_ulong, ctypes.c_size_t, ctypes.c_size_t)


def _new_record() -> int:
    """Zeroed memory on cache lines of its own. It is never freed, since workers never end."""
    address = _zeroed(2, SHARE_BYTES)
    if not address:
        raise MemoryError
    return int(address + -address % SHARE_BYTES)


def _write(record: type, address: int, field: str, value: int) -> None:
    ctypes.c_int64.from_address(address + WORD * fields_of(record)[field].offset).value = value


class Workers:
    """The threads of one process: bare ones, which Python knows nothing of."""

    def __init__(self) -> None:
        self.address = _new_record()
        self._last: tuple[type, int] = Pool, self.address
        self._started = 0
        self._lock = threading.RLock()

    def provide(self, count: int) -> None:
        """Start workers until there are `count`. Jobs get done with fewer too."""
        if self._started >= count:
            return
        life = address_of(routine(serve))
        with self._lock:
            while self._started < count:
                worker = _new_record()
                for field in ("wake_lock", "done_lock"):
                    lock = _new_lock()
                    if not lock:
                        return
                    _acquire(lock, 0)
                    _write(Worker, worker, field, lock)
                if _start(life, worker) == _FAILED_TO_START:
                    return
                _write(*self._last, "next", worker)
                self._last = Worker, worker
                self._started += 1
