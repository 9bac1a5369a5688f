"""Runs a compiled loop, serves its polls, and leaves the function's state as its exit says."""

import ctypes
import functools
import itertools
import struct
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..._bytecode.intrinsics import hidden
from ..._call import recording
from ..._ir.caching import cached_property
from ..._language.elements import Element
from ..._language.listings import Listing
from ..._runtime import registry
from ..._runtime.platform import python_api
from .. import policy
from ..program.sites import State
from . import frame
from .resuming import Exit, Memory, word_format

Values: TypeAlias = tuple[Any, ...]
Checks: TypeAlias = Callable[..., Values | None]
"""A block's guards. Given the state, it returns the loop's values, or None if a guard fails.

After the state it may take the first values of the loop's locations, and then does not read those.
"""
_HEADER, _PAIR, _WORD = struct.Struct("5q"), struct.Struct("2q"), struct.Struct("q")
# The time between polls follows the clock, which changes no value. The fuel has bounds in case the
# work becomes slower: a unit takes from 0.1 to a few nanoseconds.
_POLL_SECONDS, _FIRST_FUEL, _MOST_FUEL = 0.004, 1 << 20, 1 << 24
_free = python_api("PyMem_RawFree", None, ctypes.c_size_t)


_release = python_api("Py_DecRef", None, ctypes.c_size_t)


class Runner:
    """The values that it takes are the frame's inputs, the locations' first values, and the objects."""

    def __init__(
        self,
        listing: Listing,
        size: int,
        inputs: Sequence[Element],
        locations: int,
        slots: int,
        exits: list[Exit],
    ) -> None:
        self._listing, self.new_memory, self._exits = listing, ctypes.c_char * size, exits
        self._format, self.entry_time = word_format(inputs), policy.LOOP_TIME
        self.firsts = slice(len(inputs), len(inputs) + locations)
        self._blocks = struct.Struct(
            f"{frame.BLOCK}xQQ{frame.SLOT_BYTES - frame.OWNER - frame.WORD}x" * slots
        )

    @cached_property
    def _function(self) -> Callable[[object], int]:
        return ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(
            registry.address_of(self._listing)
        )

    @hidden
    def __call__(
        self, state: State, values: Values, checks: Checks, memory: Memory | None = None
    ) -> int | None:
        """Return the overhead, or None if a location has changed since the values were read."""
        function, memory, firsts = self._function, memory or self.new_memory(), values[self.firsts]
        objects, published, held = (
            [*values[self.firsts.stop :]],
            [*firsts],
            list[BaseException](),
        )
        service = _Service(memory, values, functools.partial(checks, state, *firsts))
        addresses = id(service), id(objects), id(published)
        _HEADER.pack_into(memory, 0, frame.NOT_RUN, _FIRST_FUEL, *addresses)
        self._format.pack_into(memory, frame.VALUES, *values[: self.firsts.start])
        if recording.is_on():
            recording.note_loop(self._listing)
        try:
            # The arrays have been written, so an interrupt has to wait until the state agrees with them.
            while True:
                try:
                    if not held:
                        function(memory)
                    number, fuel = _PAIR.unpack_from(memory)
                    if number != frame.NOT_RUN:
                        state[:] = self._exits[number].state(memory, objects, published)
                    break
                except BaseException as error:
                    if len(held) > 1:
                        raise
                    held.append(error)
        finally:
            words = self._blocks.unpack_from(memory, frame.SLOTS)
            any(map(_free, filter(None, words[::2])))
            any(map(_release, filter(None, words[1::2])))
        if held:
            raise held.pop(0)
        (unsaved,) = _WORD.unpack_from(memory, frame.UNSAVED)
        saving: int = policy.FUEL_SAVING * (service.granted - fuel - unsaved)
        return None if number == frame.NOT_RUN else self.entry_time - saving


class _Service:
    __slots__ = "_checks", "_last_grant", "_last_poll", "_memory", "_values", "granted"

    def __init__(self, memory: Memory, values: Values, checks: Checks) -> None:
        self._memory, self._values, self._checks = memory, values, checks
        self.granted = self._last_grant = _FIRST_FUEL
        self._last_poll = 0.0

    @hidden
    def __call__(self) -> None:
        """Like any Python code, it runs the handlers of the signals that have come."""
        if not is_same(self._checks(), self._values):
            return
        (fuel,), now = _WORD.unpack_from(self._memory, frame.FUEL), time.monotonic()
        if now - self._last_poll < _POLL_SECONDS:
            grant = min(2 * self._last_grant, _MOST_FUEL)
        else:
            grant = max(self._last_grant // 2, _FIRST_FUEL)
        self._last_poll, self._last_grant, self.granted = now, grant, self.granted + grant - fuel
        _WORD.pack_into(self._memory, frame.FUEL, grant)


def is_same(a: object, b: object) -> bool:
    """Return whether two values are the same object, or the same number with the same signs of zero."""
    if type(a) is type(b) is tuple:
        others = (
            (x, y)
            for x, y in zip(a, b, strict=True)
            if not (x is y or (type(x) is type(y) is int and x == y))
        )
        return len(a) == len(b) and all(itertools.starmap(is_same, others))
    is_number = type(a) is type(b) and isinstance(a, int | float | complex | np.number)
    return a is b or (is_number and (a == b if type(a) is int else repr(a) == repr(b)))
