"""Runs a compiled loop, serves its requests, and leaves the function's state as its exit says."""

import contextlib
import ctypes
import functools
import struct
import time
from collections.abc import Callable, Sequence

import numpy as np

from ..._call import recording
from ..._language.elements import Element
from ..._language.listings import Listing
from ..._runtime import registry
from ..._runtime.platform import data_address
from .. import policy
from ..bytecode.primitives import hidden
from ..program.sites import State
from . import frame
from .resuming import Exit, is_same, word_format

_HEADER, _PAIR, _REQUEST = struct.Struct("3q"), struct.Struct("2q"), struct.Struct("q16x2q")
_NOT_RUN = -1
# The time between polls follows the clock, which changes no value. The fuel has bounds in case the
# work becomes slower: a unit takes from 0.1 to a few nanoseconds.
_POLL_SECONDS, _FIRST_FUEL, _MOST_FUEL = 0.01, 1 << 19, 1 << 24


class Runner:
    """The values that it takes are the frame's inputs, then the input arrays, then other objects."""

    def __init__(
        self, listing: Listing, size: int, inputs: Sequence[Element], exits: list[Exit]
    ) -> None:
        self._listing, self._memory, self._exits = listing, ctypes.c_char * size, exits
        self._format, self._count = word_format(inputs), len(inputs)

    @functools.cached_property
    def _function(self) -> Callable[[object], int]:
        return ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(
            registry.address_of(self._listing)
        )

    @hidden
    def __call__(
        self,
        state: State,
        values: tuple[object, ...],
        checks: Callable[[State], tuple[object, ...] | None],
    ) -> int:
        """Return the overhead. `checks` gives the values anew, or None if a guard no longer holds."""
        function, memory, objects = self._function, self._memory(), values[self._count :]
        held: list[BaseException] = []
        service = _Service(memory, values, functools.partial(checks, state))
        _HEADER.pack_into(memory, 0, _NOT_RUN, _FIRST_FUEL, id(service))
        self._format.pack_into(memory, frame.VALUES, *values[: self._count])
        if recording.is_on():
            recording.note_loop(self._listing)
        # The arrays have been written, so an interrupt has to wait until the state agrees with them.
        while True:
            try:
                if not held:
                    function(memory)
                number, fuel, _ = _HEADER.unpack_from(memory)
                if number != _NOT_RUN:
                    state[:] = self._exits[number].state(memory, objects)
                break
            except BaseException as error:
                if len(held) > 1:
                    raise
                held.append(error)
        if held:
            raise held.pop(0)
        return policy.LOOP_TIME - policy.FUEL_SAVING * (service.granted - fuel)  # type: ignore[no-any-return]


class _Service:
    __slots__ = "_buffers", "_checks", "_last_grant", "_last_poll", "_memory", "_values", "granted"

    def __init__(
        self,
        memory: "ctypes.Array[ctypes.c_char]",
        values: tuple[object, ...],
        checks: Callable[[], tuple[object, ...] | None],
    ) -> None:
        self._memory, self._values, self._checks = memory, values, checks
        self._buffers: dict[int, object] = {}
        self.granted = self._last_grant = _FIRST_FUEL
        self._last_poll = 0.0

    @hidden
    def __call__(self) -> None:
        """Like any Python code, it runs the handlers of the signals that have come."""
        fuel, slot, size = _REQUEST.unpack_from(self._memory, frame.FUEL)
        if slot != frame.POLL:
            self._grow(slot, size)
        elif (values := self._checks()) is not None and all(map(is_same, values, self._values)):
            now = time.monotonic()
            is_soon = now - self._last_poll < _POLL_SECONDS
            grant = (
                min(4 * self._last_grant, _MOST_FUEL)
                if is_soon
                else max(self._last_grant // 4, _FIRST_FUEL)
            )
            self._last_poll, self._last_grant, self.granted = (
                now,
                grant,
                self.granted + grant - fuel,
            )
            struct.pack_into("q", self._memory, frame.FUEL, grant)

    def _grow(self, slot: int, size: int) -> None:
        entry = frame.SLOTS + 2 * frame.WORD * slot
        capacity = max(size, _PAIR.unpack_from(self._memory, entry)[1] * 3 // 2)
        # If the slot stays too small, Python repeats the step and raises its own error.
        with contextlib.suppress(MemoryError):
            self._buffers[slot] = buffer = np.empty(capacity + frame.ALIGNMENT, np.uint8)
            start = data_address(buffer) + frame.ALIGNMENT & -frame.ALIGNMENT
            _PAIR.pack_into(self._memory, entry, start, capacity)
