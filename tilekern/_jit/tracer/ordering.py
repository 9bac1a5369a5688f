"""Keeps the order in which signal handlers and other threads see a block's effects.

A block first does its early stores, which are those of numbers and other objects that exist, up to its
first other effect. Its launches follow, and then the other stores.

An update, such as `self.count += 1`, stores what it has computed from a read of the same location. No
other thread runs between the two in plain code, unless a call or an array op is between them too. So an
early update first confirms the value that it has read, and any other update begins a new block.

NumPy keeps the GIL in an op on a small array, so `self.w = self.w + g` is an update too. It confirms after
the launches. Its block has no other visible effect before that, and no long op, so it may start over.
"""

import math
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
_KEEPS_THE_GIL = 500  # NumPy does so for up to this many elements.
_LONG_OP = 1 << 13  # elements


class Ordering:
    def __init__(self, t: Trace) -> None:
        self._t, self._writes = t, t.pending.writes
        self._stores_seen = self._nodes_before = 0
        self._short = 0  # So many of the first nodes are known to be short.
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
        if t.heap.confirmed and not self._may_start_over():
            found = self._statement, "the end of an update"
        for store in t.heap.stores[self._stores_seen :]:
            if self._may_be_early(store):
                t.heap.early += 1
            elif not isinstance(value := store.args[-1], Array) or value.is_scalar:
                self._has_late_number |= _exists(value)
                if self._is_update(store):
                    found = self._after_ops or self._statement, _UPDATE
            elif not value.storage.ref and self._is_update(store) and value.size <= _KEEPS_THE_GIL:
                if self._may_start_over():
                    t.heap.confirmed.append(store)
                else:
                    found = self._statement, _UPDATE
            self._stores_seen += 1
        return found

    def _may_start_over(self) -> bool:
        nodes = self._t.pending.nodes
        if self._has_written or self._t.heap.early:
            return False
        while self._short < len(nodes) and math.prod(nodes[self._short].shape) < _LONG_OP:
            self._short += 1
        return self._short == len(nodes)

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
        if isinstance(value, Array) or self._is_computed_array(value):
            is_atomic = not self.has_called
        else:
            is_atomic = isinstance(
                self._t.example(value), int | float | complex | np.number | tuple
            )
        return is_atomic and self._t.heap.read_before(store) is not None

    def _is_computed_array(self, value: Value) -> bool:
        """Return whether it is an array of a few elements, which NumPy computes among the guards."""
        if not (isinstance(value, Ref) and type(self._t.example(value)) is np.ndarray):
            return False
        steps = (each for each in reversed(self._t.recorder.instructions) if type(each) is Compute)
        made = next((each.function for each in steps if each.result == value.register), getattr)
        return made not in (getattr, operator.getitem)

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
