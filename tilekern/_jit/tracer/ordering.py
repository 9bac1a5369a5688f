"""Keeps the order in which signal handlers and other threads see a block's effects.

A block first does its early stores, which are those of numbers and other objects that exist, up to its
first other effect. Its launches follow, and then the other stores. An early store that updates what it
has read, as `self.count += 1` does, first confirms that value, so that no other thread's update is lost.
"""

import numpy as np

from .arrays import Array
from .recorder import is_constant
from .symbols import Symbolic
from .trace import Trace
from .values import Call, Ref, Value


class Ordering:
    def __init__(self, t: Trace) -> None:
        self._t, self._writes = t, t.pending.writes
        self._count = 0  # Of the stores that have been looked at.
        self._has_written = self._has_late_number = False
        # The statement has made a call. If that is an array op, the plain code lets others run too.
        self.follows_call = False

    def conflict(self) -> str | None:
        """Look at the last step's effects. Say why its statement must begin a block, if it must."""
        t, reason = self._t, None
        if t.pending.writes is not self._writes:
            self._writes = t.pending.writes
            if self._writes[-1].node:
                self._has_written = True
                reason = "a write after a store" if self._has_late_number else None
        for store in t.heap.stores[self._count :]:
            value, is_first = store.args[-1], t.heap.early == self._count and not self._has_written
            # The launches read memory as it was at the start of the block.
            is_read = bool(t.pending.nodes) and is_element(t, store)
            if is_first and not is_read and all(map(_exists, store.args[:1] + store.args[-1:])):
                t.heap.early += 1
            elif not isinstance(value, Array) or value.is_scalar:
                self._has_late_number |= _exists(value)
                is_racy = self.follows_call and isinstance(value, Array)
                if _is_number(t, value) and t.heap.read_before(store) and not is_racy:
                    reason = "an update that another thread may make too"
            self._count += 1
        return reason


def is_element(t: Trace, store: Call) -> bool:
    return isinstance(t.example(store.args[0]), np.ndarray)


def _exists(value: Value) -> bool:
    return isinstance(value, Ref | Symbolic) or is_constant(value)


def _is_number(t: Trace, value: Value) -> bool:
    return isinstance(value, Array) or isinstance(
        t.example(value), int | float | complex | np.number
    )
