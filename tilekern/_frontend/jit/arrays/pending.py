"""The ops and the writes that wait, during one call, and their running.

Nodes always read memory as it was before the writes that wait. So reading what one of those writes either
takes its node, if it is the very same view, or else runs them first.
"""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...._call import recording, selecting
from ...._call.call import BY_SLOTS
from ...._ir.building import HELD_AS
from ...._ir.dtypes.table import row_for
from ...._runtime.platform import data_address
from ..counting import CountingTape
from ..groups.functions import function_for
from ..groups.nodes import Kind, Node, Shape, dense_strides
from ..groups.scheduling import APART, OVERLAPPING, SAME, Pass, Target, schedule
from ..report import Group, Notes, users_place
from ..tape import ARRAYS
from .stand_ins import Buffer, Decline, Lazy, Selected

_MOST_NODES, _MOST_WRITES, _MOST_SCHEDULES = 200, 16, 1024
_FIRST_SCHEDULES = 24
_SMALL = 16384  # elements below which noting an op takes longer than doing it
_schedules: dict[Any, list[tuple[Pass, list[Callable[..., Any]]]]] = {}


class Failure(BaseException):
    """Carries an error in running the ops past those who would take it for the step's own."""


class Pending:
    def __init__(
        self, tape: CountingTape, notes: Notes | None, *, is_strict: bool, is_wide: bool
    ) -> None:
        self.tape, self.notes, self.is_strict, self.is_wide = tape, notes, is_strict, is_wide
        self.may_repeat = not (notes or recording.is_on())  # a loop's rounds, unseen
        self.is_trimmed = selecting.current() is not None  # it must cut as the recorded run did
        self._new_schedules = 0
        self.is_frugal = False  # whether small steps are left to NumPy
        self.before_run: Callable[[], None] = lambda: None
        self.operands_used: list[Any] = []  # the numbers that a step has taken as operands
        # Microseconds, as estimated from counts and sizes: NumPy's, the trace's and the kernels'.
        self.saved = self.spent = self.worked = 0.0
        self._clear()

    def _clear(self) -> None:
        self.nodes: list[Node] = []
        self._known: dict[Any, Node] = {}
        self._leaves: dict[int, Node] = {}
        self._operands: list[Any] = []
        self._buffers: list[weakref.ref[Buffer]] = []
        self.writes: list[tuple[Any, Node]] = []

    def is_small(self, size: int) -> bool:
        return self.is_frugal and size < _SMALL and not self.is_trimmed

    def add(
        self,
        kind: Kind,
        shape: Shape,
        type: Any,
        detail: Any,
        args: tuple[Node, ...] = (),
        cost: int = 0,
    ) -> Node:
        key = kind, shape, type, detail, *([each.number for each in args] or [len(self._operands)])
        node = self._known.get(key)
        if node is None:
            node = self._known[key] = Node(kind, shape, type, detail, args)
            node.number, node.is_flat = len(self.nodes), kind is Kind.OP
            for each in args:
                cost += each.cost
                node.ends_reduction |= each.ends_reduction and each.size == node.size
                node.is_flat &= not each.shape or (each.is_flat and each.shape == shape)
            node.cost = min(max(cost, 1), 10_000)
            node.line = users_place()[1] if self.notes else 0
            self.nodes.append(node)
        return node

    def lazy(
        self, node: Node, order: Sequence[int] | None = None, *, is_scalar: bool = False
    ) -> Lazy:
        buffer = Buffer(node, dense_strides(node.shape, node.type.itemsize, order))
        self._buffers.append(weakref.ref(buffer))
        return Lazy(buffer, is_scalar)

    def current(self, value: Any) -> Any:
        """The array itself, if it has been computed."""
        if type(value) is Lazy:
            return value if value.buffer.array is None else self.real(value)
        return value.array if type(value) is Selected and value.array is not None else value

    def real(self, value: Lazy | Selected) -> Any:
        if value.array is not None:
            return value.array
        if isinstance(value, Selected):
            self.tape.drop()
            self._spare_copy(value.values.buffer)
            value.array = self.real(value.values)[self.real(value.mask)]
            return value.array
        if value.buffer.array is None:
            self.run()
        if value.view:
            function, parent, args = value.view
            whole = self.real(parent)
            value.array = self.tape.made(function(whole, *args), function, (whole, *args), of=whole)
        elif value.is_scalar:
            whole = value.buffer.array
            value.array = self.tape.made(whole[()], np.ndarray.__getitem__, (whole, ()))
        else:
            value.array = value.buffer.array
        return value.array

    def _spare_copy(self, buffer: Buffer) -> None:
        """One that is about to be read for the last time may be its original, if no write changes that."""
        node = buffer.node
        if (
            buffer.array is None
            and node.kind is Kind.OP
            and node.detail[0] == "astype"
            and node.args[0].kind is Kind.LEAF
        ):
            source = self._operands[node.args[0].operand]
            is_same = type(source) is np.ndarray and (source.dtype, source.shape) == (
                node.type,
                node.shape,
            )
            if is_same and self.relation_to_writes(source) == APART:
                buffer.filling = node, np.asarray, (source,)

    def nodes_of(self, *values: Any) -> list[Node]:
        """They last until the next call of this or of `run`."""
        if (
            len(self.nodes) > _MOST_NODES
            or len(self.writes) > _MOST_WRITES
            or any(map(self._must_wait, values))
        ):
            self.run()
        return [self._node_of(self.current(each)) for each in values]

    def _must_wait(self, value: Any) -> bool:
        value = self.current(value)
        if type(value) is Lazy:
            return value.view is not None and value.place() is None
        return type(value) in ARRAYS and self.relation_to_writes(value) == OVERLAPPING

    def relation(self, operand: Any, written: Any) -> int:
        found = _relation(operand, written)
        self.tape.keep_relation(_relation, operand, written, found)
        return found

    def relation_to_writes(self, array: Any) -> int:
        return (
            max([self.relation(array, written) for written, _ in self.writes])
            if self.writes
            else APART
        )

    def _node_of(self, value: Any) -> Node:
        kind = type(value)
        if kind is Lazy:
            whole = value.buffer.node
            return (
                self.add(Kind.VIEW, value.shape, value.dtype, value.place(), (whole,))
                if value.view
                else whole
            )
        if kind in ARRAYS:
            for written, node in self.writes:
                if self.relation(value, written) == SAME:
                    return node
        else:
            self.operands_used.append(value)
        if id(value) not in self._leaves:
            self._leaves[id(value)] = self.leaf(value)
        return self._leaves[id(value)]

    def leaf(self, value: Any, kind: Kind = Kind.LEAF) -> Node:
        if kind is Kind.ADDRESS:
            node = self.add(kind, (), np.dtype(np.int64), ())
        elif type(value) in HELD_AS:
            node = self.add(kind, (), number_type(value), ())
        elif type(value) in ARRAYS or isinstance(value, np.generic):
            node = self.add(kind, value.shape, native(value.dtype), value.strides)
            node.is_flat = value.flags.c_contiguous
        else:
            raise Decline
        node.operand = len(self._operands)
        self._operands.append(value)
        return node

    def run(self) -> None:
        """Do the writes, and compute every array that something still holds."""
        if not self.nodes:
            return
        self.before_run()
        nodes, keys, operands, writes = self.nodes, tuple(self._known), self._operands, self.writes
        buffers = [buffer for each in self._buffers if (buffer := each()) is not None]
        self._clear()
        self.spent += 8 * len(nodes)
        try:
            self._run(
                nodes, keys, operands, [each for each in buffers if not self._filled(each)], writes
            )
        except Exception as error:
            raise Failure(error) from None

    def forget_arrays(self) -> None:
        """Only the writes are still wanted."""
        self._buffers.clear()

    def _filled(self, buffer: Buffer) -> bool:
        node, make, args = buffer.filling or (None, np.empty, ())
        if node is buffer.node:
            buffer.array = self.tape.made(make(*args), make, args)
        return node is buffer.node

    def _run(
        self,
        nodes: list[Node],
        keys: Any,
        operands: list[Any],
        buffers: list[Buffer],
        writes: list[Any],
    ) -> None:
        targets = [Target(each.node, each.strides) for each in buffers]
        targets += [
            Target(node, to.strides, tuple([self.relation(each, to) for each in operands]))
            for to, node in writes
        ]
        if not targets:
            return
        key = keys, *[(node.number, *rest) for node, *rest in targets], self.is_wide, self.is_strict
        if (passes := _schedules.get(key)) is None:
            if len(_schedules) > _MOST_SCHEDULES:
                _schedules.clear()
            self._new_schedules += 1
            self.spent += 500 * (self._new_schedules > _FIRST_SCHEDULES)  # its shapes keep changing
            planned = schedule(nodes, len(operands), targets, self.is_wide)
            passes = [
                (each, [function_for(one.recipe, self.is_strict) for one in each.launches])
                for each in planned
            ]
            _schedules[key] = passes
        slots = dict(enumerate([*operands, *buffers, *(to for to, _ in writes)]))
        for node in nodes:
            if node.kind is Kind.ADDRESS:
                slots[node.operand] = self.tape.made(
                    _address(operands[node.operand]), _address, [operands[node.operand]]
                )
        for each, functions in passes:
            self._run_pass(each, functions, slots)
            if self.notes:
                self.notes.add(_described(each, nodes))
        if addressed := [operands[node.operand] for node in nodes if node.kind is Kind.ADDRESS]:
            self.tape.did(_keep, addressed)
        for slot, buffer in enumerate(buffers, len(operands)):
            buffer.array = slots[slot]

    def _run_pass(
        self, planned: Pass, functions: list[Callable[..., Any]], slots: dict[int, Any]
    ) -> None:
        tape = self.tape
        for slot, shape, dtype, strides in planned.allocations:
            args = shape, dtype, None, 0, strides
            slots[slot] = tape.made(np.ndarray(*args), np.ndarray, args)
        for function, (recipe, used, space) in zip(functions, planned.launches, strict=True):
            values = BY_SLOTS, *[slots[each] for each in used], space
            function(*values)
            tape.did(function, values, values[-1 - len(recipe.results) : -1])
            recording.note_group(recipe)
        for slot in planned.released:
            del slots[slot]
        self.spent += 20 + 3 * len(functions)
        self.worked += len(functions) + 2e-5 * planned.bytes_moved


def native(dtype: Any) -> Any:
    """A TypeError if tilekern does not have it."""
    row = row_for("jit", dtype)
    return dtype if dtype.isnative else row.numpy


def number_type(number: Any) -> tuple[Any, ...]:
    """For an integer, with one that stands for all of its sign and bit length."""
    if type(number) is not int:
        return (type(number), number) if type(number) is bool else (type(number),)
    return int, (1 << number.bit_length()) - 1 if number >= 0 else -(1 << (~number).bit_length())


def _relation(operand: Any, written: Any) -> int:
    if operand is written:
        return SAME
    if type(operand) not in ARRAYS or not np.may_share_memory(operand, written):
        return APART
    is_alike = (operand.shape, operand.strides) == (written.shape, written.strides)
    if (
        is_alike
        and data_address(operand) == data_address(written)
        and operand.dtype == written.dtype
    ):
        return SAME
    return OVERLAPPING if np.may_share_memory(operand, written, 50) else APART  # type: ignore[arg-type]


def _address(array: Any) -> np.int64:
    return np.int64(data_address(array))


def _keep(*arrays: Any) -> None:
    """A tape drops each array after its last use, and an address does not count as one."""


def _described(planned: Pass, nodes: list[Node]) -> Group:
    ops = [nodes[n] for n in planned.nodes if nodes[n].kind in (Kind.OP, Kind.REDUCE)]
    results = [nodes[n] for n in planned.outputs]
    return Group(
        tuple(getattr(each.detail[0], "name", each.detail[0]) for each in ops),
        tuple(sorted({each.line for each in ops + results})),
        tuple(f"{each.type}{list(each.shape)}" for each in results),
        planned.bytes_moved,
    )
