"""Runs what must not stop halfway: importing Numba, compiling and linking.

Such work gets a thread of its own, on which no signal handler raises. An interrupted caller leaves
at once, the work goes on, and the next caller waits for it. So does a fork, which also waits for the imports
that tilekern makes on its callers' threads.
"""

import _thread
import atexit
import functools
import gc
import importlib
import sys
import time
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar

from . import prebuilt
from .platform import around_fork, with_ample_stack

Result = TypeVar("Result")

_lock = _thread.RLock()
_this_thread = _thread._local()
_PATIENCE = 20  # Seconds. An import may itself be waiting for the thread that forks.


def _is_importing(frame: FrameType | None) -> bool:
    """Return whether a thread is in an import that tilekern began, or of one of its modules."""
    is_in_import = False
    while frame:
        names = [frame.f_globals.get("__name__")]
        if names == ["importlib._bootstrap"]:
            is_in_import = True
            names.append(frame.f_locals.get("name"))
        if is_in_import and any(str(each).partition(".")[0] == "tilekern" for each in names):
            return True
        frame = frame.f_back
    return False


def _others_are_importing() -> bool:
    was_enabled = gc.isenabled()
    gc.disable()  # Python 3.11 can deadlock if it collects garbage while it lists the frames.
    try:
        frames = sys._current_frames()
    finally:
        if was_enabled:
            gc.enable()
    frames.pop(_thread.get_ident(), None)
    return any(map(_is_importing, frames.values()))


def _before_fork() -> None:
    """An import may need the lock, so that is free while one is awaited."""
    deadline = time.monotonic() + _PATIENCE
    _lock.acquire()
    while _others_are_importing() and time.monotonic() < deadline:
        _lock.release()
        try:
            time.sleep(0.002)
        finally:
            _lock.acquire()


# A fork waits for work in progress, whose locks and half-made state the child would inherit. The
# hooks that were registered last run first, so this wait starts before `logging` takes its own lock,
# which Numba needs. So `logging` must be imported now, even where import statements are lazy.
if not prebuilt.build():  # A trimmed wheel has no Numba.
    importlib.import_module("logging")
around_fork(before=_before_fork, after_in_parent=_lock.release, after_in_child=_lock.release)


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
        # Unlike `Thread.start`, this is one step.
        with_ample_stack(functools.partial(_thread.start_new_thread, run, ()))
    except RuntimeError:  # there are too many, or the interpreter is exiting
        run()
    while not unfinished.acquire(timeout=0.1):  # on Windows, Ctrl-C does not end a wait
        pass
    result, error = outcomes[0]
    if error is not None:
        raise error
    return result  # type: ignore[no-any-return]
