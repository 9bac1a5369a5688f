"""Ends a block: schedules the arrays that outlive it, builds its other objects and does its stores."""

import itertools
import math
import operator
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import cast

import numpy as np

from ..._bytecode import intrinsics
from ..._bytecode.frames import Unkept, unkept
from ..._bytecode.intrinsics import NULL
from ..._bytecode.routines import Handler
from ..._runtime.recycler import LARGE_BYTES
from ..._schedule.groups.indices import dense_strides
from ..._schedule.groups.nodes import Elementwise, Product, Reduction
from ..._schedule.groups.placing import Overlap, Pass, Place, Target, schedule
from .. import policy
from ..program.instructions import (
    Allocate,
    Build,
    Confirm,
    Constant,
    Instruction,
    Keywords,
    Launch,
    Operand,
    Register,
    Release,
    Store,
)
from ..program.sites import Position
from ..report import Group, Step
from .arrays import Array, Selected, Storage, codes_of, is_on_rows
from .iterators import Indexing
from .ordering import is_element
from .piping import allocates_most, piped
from .recorder import is_constant
from .symbols import example_of
from .trace import Trace
from .values import Call, Cell, Constructed, Dict, Frame, Instance, List, Ref, Value, Virtual

# These may hold themselves, so they are made empty and then filled.
_FILLERS: dict[type, Callable[..., object]] = {
    List: lambda empty, *items: empty.extend(items),
    Dict: lambda empty, *items: empty.update(intrinsics.build_dict(*items)),
    Cell: lambda empty, *items: setattr(empty, "cell_contents", *items),
    Instance: intrinsics.fill_instance,
}


class Unbuildable(Exception):
    """An object that outlives the block cannot be built. The step that made it must run for real."""

    def __init__(self, value: Virtual) -> None:
        self.value = value


class _Cycle(Exception):
    """A container holds an object that is still being built, such as the closure that it belongs to."""


class ExitBuilder:
    def __init__(self, t: Trace) -> None:
        self._t, self._recorder = t, t.recorder
        self._built: dict[int, tuple[Value, Operand]] = {}
        self._building: set[int] = set()
        self._unfilled: list[tuple[Virtual, Register, tuple[Value, ...]]] = []
        self._results: dict[Storage, Register] = {}
        self._rows: dict[Storage, list[tuple[Register, Call]]] = {}  # Of dequantized arrays.
        self._early_stores: list[Instruction] = []  # With what they rely on.
        self._before_launches: list[Instruction] = []  # These must not see the block's writes.
        self.unread: set[int] = set()  # Which values of the last `state` are never read again.
        self._late: list[Instruction] = []
        self._written = range(0)  # The slots of the arrays that exist and are written.
        self.time = 0  # What the allocations, launches and new instances take.

    def operand(self, value: Value) -> Operand:
        """Return the value as it will be at the end of the block, building it if it is virtual."""
        if is_constant(value) or not isinstance(value, Virtual | tuple | slice):
            return self._recorder.operand(value)
        if id(value) not in self._built:
            if id(value) in self._building:
                raise _Cycle
            self._building.add(id(value))
            try:
                self._built[id(value)] = value, self._new(value)
            finally:
                self._building.remove(id(value))
            while self._unfilled and not self._building:
                self._fill(*self._unfilled.pop())
        return self._built[id(value)][1]

    def _fill(self, container: Virtual, empty: Register, items: tuple[Value, ...]) -> None:
        try:
            self._late.append(Store(_FILLERS[type(container)], (empty, *map(self.operand, items))))
        except _Cycle:
            self._unfilled.append((container, empty, items))

    def keywords(self, call: Call) -> Keywords:
        return tuple((name, self.operand(each)) for name, each in call.keywords.items())

    def _new(self, value: Value) -> Operand:
        if isinstance(value, tuple):
            return self._build(Call(intrinsics.build_tuple, value))
        if isinstance(value, slice):
            return self._build(Call(slice, (value.start, value.stop, value.step)))
        if isinstance(value, Array):
            return self._array(value)
        assert isinstance(value, Virtual)
        if (call := value.constructor()) is None:
            raise Unbuildable(value)
        if isinstance(value, Instance):  # It is slower to build than its constructor is.
            self.time += policy.ALLOCATION_TIME * (2 + len(value.attributes))
        if isinstance(value, Indexing):
            self.operand(value.container)
            if self._unfilled or id(value.container) in self._building:
                # It may hold its own iterator.
                raise Unbuildable(value)
        if type(value) not in _FILLERS or not any(map(_may_hold_others, call.args)):
            return self._build(call)
        empty = self._build(Call(call.function))
        self._built[id(value)] = value, empty
        self._fill(value, empty, call.args)
        return empty

    def _build(self, call: Call) -> Register:
        args, keywords = tuple(map(self.operand, call.args)), self.keywords(call)
        result, function = (
            self._recorder.register().register,
            cast(Callable[..., object], call.function),
        )
        self._late.append(Build(result, function, args, keywords))
        return result

    def _note_step(self, result: Register, reason: str, source: Storage) -> None:
        assert source.node
        file, line = self._t.pending.lines[source.node.number]
        self._recorder.steps[result] = Step(reason, line, file=file)

    def _array(self, array: Array) -> Operand:
        if array.source and _is_dequantized_rows(array.source):
            register = self._recorder.register().register
            self._rows.setdefault(array.storage, []).append((register, array.source))
            return register
        if array.source:
            parents = [array]
            while (source := parents[-1].source) and id(source.args[0]) not in self._built:
                if _is_dequantized_rows(source):
                    break
                parents.append(cast(Array, source.args[0]))
            for each in reversed(parents[1:]):  # A long chain of views must not recurse.
                self.operand(each)
            return self._build(array.source)
        storage = array.storage
        if storage.ref:
            return storage.ref.register
        if storage.maker:
            function, args, _ = storage.maker
            result, operands = (
                self._recorder.register().register,
                tuple(map(self._recorder.operand, args)),
            )
            self._before_launches.append(
                Build(result, cast(Callable[..., object], function), operands)
            )
            self._note_step(result, "the making of an array", storage)
            return result
        ref = self._recorder.register()
        self._results[storage] = ref.register
        return self._build(Call(operator.getitem, (ref, ()))) if array.is_scalar else ref.register

    def _build_rows(self) -> None:
        """Rows are dequantized alone if nothing else of their array outlives the block to share them."""
        operand = self._recorder.operand
        for storage, views in self._rows.items():
            assert storage.maker and storage.codes  # noqa: PT018
            for register, (_, (whole, index), _) in views:
                self._note_step(register, "the dequantizing of rows", storage)
                if len(views) > 1 or id(whole) in self._built:
                    args = self.operand(whole), operand(index)
                    self._before_launches.append(Build(register, operator.getitem, args))
                else:
                    given = *map(operand, storage.maker.args), operand(index)
                    self._before_launches.append(Build(register, storage.codes.rows, given))

    def state(
        self, frames: Sequence[Frame], within: Handler | None = None, *, keeps_all: bool = False
    ) -> tuple[tuple[Position, ...], list[Operand]]:
        """Return where the frames are and what they hold. Call it after all other uses of `operand`."""
        slots = []
        for frame in frames:
            routine = frame.scope.routine
            has_virtuals = any(isinstance(each, Virtual | tuple) for each in frame.variables)
            live = routine.live[frame.pc] if has_virtuals and not keeps_all else -1
            # A call in progress may raise, and an interrupt may come late.
            for handler in routine.origins[frame.pc - 1].handler, frame is frames[-1] and within:
                if handler and has_virtuals:
                    live |= routine.live[routine.at_offset[handler.offset]]
            slots += [(each, live >> n & 1) for n, each in enumerate(frame.variables)]
            slots += [(each, 1) for each in frame.stack]
        self._stores()
        for value, is_live in slots:
            if is_live:
                self.operand(value)
        values = [
            self.operand(v if is_live else self._remains(v))
            for v, is_live in slots
            if v is not NULL
        ]
        are_live = (is_live for v, is_live in slots if v is not NULL)
        self.unread = {n for n, is_live in enumerate(are_live) if not is_live}
        masks = (tuple(v is not NULL for v in (*each.variables, *each.stack)) for each in frames)
        pairs = zip(frames, masks, strict=True)
        return tuple(
            Position(
                f.scope,
                f.pc,
                mask,
                within if f is frames[-1] else None,
                f.declined,
                f.compiled_loop,
            )
            for f, mask in pairs
        ), values

    def _stores(self) -> None:
        heap = self._t.heap
        for n, store in enumerate(heap.stores):
            function = cast(Callable[..., object], store.function)
            if n >= heap.early:
                self._late.append(Store(function, tuple(map(self.operand, store.args))))
                continue
            self._early_stores.append(
                Store(function, tuple(map(self._recorder.operand, store.args)))
            )
            if read := heap.read_before(store):
                self._early_stores.insert(0, Confirm(read, is_element(self._t, store)))

    def _remains(self, value: Value) -> Value:
        """A variable that is never read again only has to keep existing objects alive."""
        exists = isinstance(value, Array) and value.storage.ref and not value.source
        if exists or id(value) in self._built or not _holds_virtuals(value):
            return value
        if isinstance(value, Cell) and not _holds_virtuals(value.value):
            return value
        refs = tuple(_refs_in(value, set()))
        remains = Constructed(Unkept, unkept, (refs,)) if refs else unkept(None)
        return Cell(remains) if isinstance(value, Cell) else remains

    def effects(self, reason: str, *, is_ranked: bool = False) -> list[Instruction]:
        """Return the block's effects, once everything that outlives it has been passed to `operand`.

        `is_ranked` says that `top_k` follows, which can take the last pass in slabs of its own.
        """
        pending, recorder = self._t.pending, self._recorder
        self._build_rows()
        slots: list[Operand] = [recorder.operand(each.value) for each in pending.inputs]
        targets = []
        for storage, register in self._results.items():
            assert storage.node
            targets.append(Target(storage.node, Place(len(slots), 0, storage.strides)))
            slots.append(register)
        first_written = len(slots)
        for to, node in pending.writes:
            if node:
                overlaps = [
                    pending.overlap(r, to) if r else Overlap.NONE for _, r in pending.inputs
                ]
                targets.append(Target(node, Place(len(slots), *to.layout), overlaps))
                slots.append(recorder.operand(to.storage.ref))
        self._written = range(first_written, len(slots))
        if pending.has_wrapping_views:
            targets[:0] = self._dense_targets(targets, slots)
        passes = schedule(pending.nodes, targets, len(slots), self._t.is_wide) if targets else []
        pending.guard_overlaps()
        launches, known = list[Instruction](), dict(enumerate(slots))
        # Python runs between a pipeline's launches, which it may not once a write can be seen.
        unseen = [*itertools.takewhile(self._is_unseen, passes)]
        if is_ranked and passes and allocates_most(passes):
            del unseen[len(passes) - 1 :]
        for n, each in enumerate(passes, 1):
            why = reason if n == len(passes) else "a later group's need for its results"
            launches += self._pass(each, known, why)
            if n == len(unseen):
                launches = piped(launches, unseen, known, recorder.operand)
        reads = () if self._written else map(self._t.heap.read_before, self._t.heap.confirmed)
        late = [*(Confirm(read, False) for read in reads if read), *self._late]
        return [*self._early_stores, *self._before_launches, *launches, *late]

    def _is_unseen(self, planned: Pass) -> bool:
        return not any(n in self._written for each in planned.launches for n in each.slots)

    def _dense_targets(self, targets: list[Target], slots: list[Operand]) -> Iterator[Target]:
        """A stored node is read from its first target, which an index that wraps needs in C order."""
        for node, (_, _, strides), _ in {each.node: each for each in reversed(targets)}.values():
            dense = dense_strides(node.shape, node.dtype.itemsize)
            pairs = zip(node.shape, strides, dense, strict=True)
            if node.is_flat and any(n > 1 and own != wanted for n, own, wanted in pairs):
                yield Target(node, Place(len(slots), 0, dense))
                slots.append(self._recorder.register().register)

    def _pass(self, planned: Pass, slots: dict[int, Operand], reason: str) -> Iterator[Instruction]:
        operand, group = self._recorder.operand, self._described(planned, reason)
        for slot, shape, dtype, strides in planned.allocations:
            register = cast(Register, slots.get(slot) or self._recorder.register().register)
            slots[slot] = register
            # It changes no value, so it needs no guard.
            is_large = example_of(math.prod(shape)) * dtype.itemsize >= LARGE_BYTES
            dense = dense_strides(shape, dtype.itemsize)
            is_in_c_order = [*map(operand, strides)] == [*map(operand, dense)]
            own = None if is_in_c_order else operand(strides)
            yield Allocate(register, operand(shape), dtype, own, is_large)
        is_small = sum(each.size for each in planned.launches) <= policy.FEW_ELEMENTS
        for recipe, used, space, _, numbers in planned.launches:
            table = (
                [self._table([self._t.pending.inputs[n].value for n in numbers])] if numbers else []
            )
            yield Launch(
                recipe,
                (*table, *(slots[n] for n in used)),
                tuple(map(operand, space)),
                group,
                is_small,
                any(n in self._written for n in used),
                planned.is_whole,
            )
        yield from (Release(cast(Register, slots[n])) for n in planned.released)
        self.time += policy.ALLOCATION_TIME * len(planned.allocations)
        self.time += (
            policy.LAUNCH_TIME * len(planned.launches) + policy.BYTE_TIME * planned.bytes_moved
        )

    def _table(self, numbers: list[Value]) -> Operand:
        if is_constant(tuple(numbers)):
            return Constant(np.array(numbers, float))
        packed = self._recorder.compute(struct.Struct(f"{len(numbers)}d").pack, *numbers)
        return self._recorder.compute(np.frombuffer, packed).register

    def _described(self, planned: Pass, reason: str) -> Group:
        ops = [
            each for each in planned.nodes if isinstance(each, Elementwise | Reduction | Product)
        ]
        places = [self._t.pending.lines[each.number] for each in (*ops, *planned.outputs)]
        file = places[-1][0]
        return Group(
            tuple(op if isinstance(op := each.application.op, str) else op.name for each in ops),
            tuple(sorted({line for own, line in places if own == file})),
            tuple(f"{each.dtype}{list(each.shape)}" for each in planned.outputs),
            example_of(planned.bytes_moved),
            ended_by=reason,
            file=file,
        )


def _is_dequantized_rows(view: Call) -> bool:
    parent, *rest = view.args
    return (
        view.function is operator.getitem
        and isinstance(parent, Array)
        and bool(codes_of(parent) and not parent.source)
        and is_on_rows(parent, cast(tuple[Value, ...], rest[0]))
    )


def _holds_virtuals(value: Value) -> bool:
    return any(map(_holds_virtuals, value)) if type(value) is tuple else isinstance(value, Virtual)


def _may_hold_others(value: Value) -> bool:
    if isinstance(value, tuple):
        return any(map(_may_hold_others, value))
    return isinstance(value, Virtual) and not isinstance(value, Array | Selected)


def _refs_in(value: Value, seen: set[int]) -> Iterator[Ref]:
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, Ref):
        yield value
    elif isinstance(value, Array):
        yield from _refs_in(value.storage.ref, seen)
    elif isinstance(value, tuple):
        yield from (ref for each in value for ref in _refs_in(each, seen))
    elif isinstance(value, List | Dict | Cell | Instance):
        yield from (ref for each in value.constructor().args for ref in _refs_in(each, seen))
