"""Runs what must not stop halfway: importing Numba, compiling and linking.

Such work gets a thread of its own, on which no signal handler raises. An interrupted caller leaves
at once, the work goes on, and the next caller waits for it.
"""

import _thread
import atexit
import importlib
from collections.abc import Callable
from typing import Any, TypeVar

from . import prebuilt
from .platform import around_fork

Result = TypeVar("Result")

_lock = _thread.RLock()
_this_thread = _thread._local()

# A fork waits for work in progress, whose locks and half-made state the child would inherit. The
# hooks that were registered last run first, so this wait starts before `logging` takes its own lock,
# which Numba needs. So `logging` must be imported now, even where import statements are lazy.
if not prebuilt.build():  # A trimmed wheel has no Numba.
    importlib.import_module("logging")
around_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def _wait() -> None:
    """LLVM's destructors must not run under a compilation."""
    with _lock:
        pass


atexit.register(_wait)


def run_uninterruptibly(work: Callable[[], Result]) -> Result:
    """The result of `work`, of which one runs at a time."""
    if hasattr(_this_thread, "is_uninterruptible"):
        return work()
    outcomes: list[tuple[Any, BaseException | None]] = []
    unfinished = _thread.allocate_lock()
    unfinished.acquire()

    def run() -> None:
        _this_thread.is_uninterruptible = True
        try:
            with _lock:
                outcomes.append((work(), None))
        except BaseException as error:
            outcomes.append((None, error))
        finally:
            del _this_thread.is_uninterruptible
            unfinished.release()

    try:
        _thread.start_new_thread(run, ())  # unlike `Thread.start`, one step
    except RuntimeError:  # there are too many, or the interpreter is exiting
        run()
    while not unfinished.acquire(timeout=0.1):  # on Windows, Ctrl-C does not end a wait
        pass
    result, error = outcomes[0]
    if error is not None:
        raise error
    return result  # type: ignore[no-any-return]
