"""Compiled: the time."""

from typing import Any

from .._language.memory import External, address_of, on_stack

_REALTIME = 0  # the one clock whose number is the same on every system
_read_clock = External("clock_gettime")


def microseconds() -> Any:
    """Since 1970. The clock may be set, so a difference may be of any size or sign."""
    now = on_stack(int, 2)
    _read_clock(_REALTIME, address_of(now))
    return now[0] * 1_000_000 + now[1] // 1000
