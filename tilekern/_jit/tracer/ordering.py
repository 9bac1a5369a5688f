"""Keeps the order in which signal handlers and other threads see a block's effects.

A block first does its early stores, which are those of numbers and other objects that exist, up to its
first other effect. Its launches follow, and then the other stores.

An update, such as `self.count += 1`, stores what it has computed from a read of the same location. No
other thread runs between the two in plain code, unless a call or an array op is between them too. So an
early update first confirms the value that it has read, and any other update begins a new block.
"""

import operator

import numpy as np

from ..program.instructions import Compute
from .arrays import Array
from .pending import Write
from .recorder import is_constant
from .symbols import Symbolic
from .trace import Trace
from .values import Call, Ref, Value

_UPDATE = "an update that another thread may make too"


class Ordering:
    def __init__(self, t: Trace) -> None:
        self._t, self._writes = t, t.pending.writes
        self._stores_seen = self._nodes_before = 0
        self._has_written = self._has_late_number = False
        self.has_called = False  # The present statement has made a call.
        # The first steps of the present statement, and of the statements since the last array op.
        self._statement = self._after_ops = 0

    def begin_statement(self, step: int) -> None:
        if self._nodes_before < len(self._t.pending.nodes):
            self._after_ops = step
        self._statement, self._nodes_before = step, len(self._t.pending.nodes)
        self.has_called = False

    def conflict(self) -> tuple[int, str] | None:
        """Look at the last step's effects. If an earlier step must begin a block, say which and why."""
        t, found = self._t, None
        if t.pending.writes is not self._writes:
            self._writes = t.pending.writes
            if self._writes[-1].node:
                self._has_written = True
                if self._has_late_number:
                    found = self._statement, "a write after a store"
                elif self._updates_element(self._writes[-1]):
                    found = self._statement, _UPDATE
        for store in t.heap.stores[self._stores_seen :]:
            if self._may_be_early(store):
                t.heap.early += 1
            elif not isinstance(value := store.args[-1], Array) or value.is_scalar:
                self._has_late_number |= _exists(value)
                if self._is_update(store):
                    found = self._after_ops or self._statement, _UPDATE
            self._stores_seen += 1
        return found

    def _may_be_early(self, store: Call) -> bool:
        t = self._t
        # The launches read memory as it was at the start of the block.
        if self._has_written or (t.pending.nodes and is_element(t, store)):
            return False
        return t.heap.early == self._stores_seen and all(
            map(_exists, store.args[:1] + store.args[-1:])
        )

    def _is_update(self, store: Call) -> bool:
        value = store.args[-1]
        if isinstance(value, Array):
            is_atomic = not self.has_called
        else:
            is_atomic = isinstance(
                self._t.example(value), int | float | complex | np.number | tuple
            )
        return is_atomic and self._t.heap.read_before(store) is not None

    def _updates_element(self, write: Write) -> bool:
        """Return whether it is a write of one element, to an array of which the block has read one."""
        array = write.target.storage.ref
        if write.target.shape or self.has_called or not (array and self._nodes_before):
            return False
        reads = (each for each in self._t.recorder.instructions if isinstance(each, Compute))
        return any(
            each.function is operator.getitem and each.args[0] == array.register for each in reads
        )


def is_element(t: Trace, store: Call) -> bool:
    return isinstance(t.example(store.args[0]), np.ndarray)


def _exists(value: Value) -> bool:
    return isinstance(value, Ref | Symbolic) or is_constant(value)
