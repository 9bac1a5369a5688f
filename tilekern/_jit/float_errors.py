"""Silences NumPy's floating-point warnings during a jitted call, without touching its error state.

A filter goes to the front of the warning filters. So the caller's filters do not count, while those
that the function sets come before it and do.
"""

import contextlib
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

_MESSAGES = "(divide by zero|overflow|underflow|invalid value) encountered in"
_error_state = np._core.umath._extobj_contextvar  # type: ignore[attr-defined]
_last_quiet_state = None


class _OnThisThread:
    """A filter's pattern that leaves other threads' warnings alone."""

    def __init__(self, pattern: str) -> None:
        self.pattern, self._thread = pattern, threading.get_ident()

    def match(self, text: str) -> bool:
        return threading.get_ident() == self._thread and bool(re.match(self.pattern, text))


class _Filters(threading.local):
    def __init__(self) -> None:
        self.silencing = "ignore", _OnThisThread(_MESSAGES), RuntimeWarning, None, 0
        # These two come first while a block is traced.
        self.tracing = [
            ("ignore", _OnThisThread(_MESSAGES), RuntimeWarning, None, 0),
            ("error", _OnThisThread(""), Warning, None, 0),
        ]


own = _Filters()
# From Python 3.14 the filters may belong to the current context.
current_filters: Callable[[], list[Any]] = getattr(
    warnings, "_get_filters", lambda: vars(warnings)["filters"]
)


@contextlib.contextmanager
def warnings_raised() -> Iterator[None]:
    """Make all other warnings errors, so that tracing leaves a step that warns to the real call."""
    filters = current_filters()
    added = own.tracing
    try:
        filters[:0] = added
        yield
    finally:
        for each in added:
            with contextlib.suppress(ValueError):
                filters.remove(each)


def state_is_quiet() -> bool:
    """Return whether NumPy's error state does no more than warn."""
    global _last_quiet_state
    if (state := _error_state.get()) is not _last_quiet_state:
        if not {*np.geterr().values()} <= {"ignore", "warn"}:
            return False
        _last_quiet_state = state
    return True


def all_is_quiet() -> bool:
    """Return whether, besides, the running function has not made a RuntimeWarning an error."""
    filters = current_filters()
    if filters and filters[0] is own.silencing and _error_state.get() is _last_quiet_state:
        return True
    for each in filters:
        if each is own.silencing:
            break
        is_users = each[0] == "error" and type(each[1]) is not _OnThisThread
        if is_users and issubclass(RuntimeWarning, each[2]):
            return False
    return state_is_quiet()
