"""Translates one operation of a path. It also answers what the rules ask about that path."""

import dataclasses
import inspect
import types
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import cast

from ..._bytecode.decoding import Kind, StackCall
from ..._bytecode.flow import flow_of, iterator_depth
from ..._bytecode.frames import is_empty
from ..._bytecode.intrinsics import DONE, NULL, build_list
from ..._language.listings import Operand
from .. import policy
from ..tracer.heap import Entry, Heap
from ..tracer.interpreter import Request, Result
from ..tracer.stops import Fallback, silently
from ..tracer.values import Frame, List, Value
from . import cursors, publishing
from .calls import LoopInterpreter, translated
from .code import integer_of
from .containers import LoopHeap, materialized
from .context import Context, Lessons, Options
from .invariant_calls import require_lasting
from .paths import Path, is_consumer
from .states import Checkpoint, Point, Snapshot, point_of
from .sweeps import in_memory, stored
from .unions import resolved
from .values import (
    RUNNING,
    Box,
    Closure,
    Counting,
    Cursor,
    Items,
    Lazy,
    Scalar,
    Suspended,
    Unread,
    View,
    Zipped,
    exchanged,
    inside,
    is_computed,
)


class Stepper:
    def __init__(
        self, interpreter: LoopInterpreter, root: Frame, lessons: Lessons, options: Options
    ) -> None:
        self._interpreter, self._root, self._lessons = interpreter, root, lessons
        self.cx = interpreter.cx = Context(interpreter.trace, self, lessons, options)
        self.locations, self.exits = lessons.locations.copy(), list[Checkpoint]()
        self._assigned = flow_of(root.scope.routine).assigned(root.pc)
        self._popped, self.has_written = 0, False
        self.path: Path

    # What the context asks of the present path.

    def exit_label(self) -> Operand:
        checkpoint = self.path.checkpoint
        if checkpoint.label is None:
            checkpoint.label = self.cx.code.label()
            self.exits.append(checkpoint)
        return checkpoint.label

    def held(self) -> Iterable[Value]:
        snapshot = self.path.checkpoint.snapshot
        return *map(tuple, self.path.places()), snapshot.slots, snapshot.stored

    def stores(self) -> tuple[Sequence[Entry], Sequence[Value]]:
        return self.locations, self.path.checkpoint.snapshot.stored

    def frame(self) -> Frame:
        return self.path.frames[-1]

    def point(self) -> Point:
        return point_of(self.path.frames)

    def done(self) -> dict[Hashable, object]:
        return self.path.done

    def is_frozen(self) -> bool:
        return self.path.is_frozen

    def before_write(self) -> None:
        if is_consumer(self.frame()):  # It writes only what it has made.
            return
        if self.path.is_frozen:
            raise Fallback("a write or a random number in a generator")
        self.has_written = True
        self.store_lazies(self._popped)

    def commit(self) -> None:
        self.store_lazies()
        self.mark()

    def finish_with(self, result: Value) -> None:
        frame = self.frame()
        stack = [*frame.stack[: len(frame.stack) - self._popped], result]
        self.path.frames[-1] = Frame(frame.scope, frame.pc + 1, frame.variables, stack)
        try:
            self.mark()
        finally:
            self.path.frames[-1] = frame

    # States.

    def mark(self, snapshot: Snapshot | None = None) -> None:
        """Make the present state the one that Python would take over from."""
        if not self.path.is_frozen:
            self.path.checkpoint = Checkpoint(snapshot or self.snapshot())

    def store_lazies(self, spared: int = 0) -> None:
        """Put the lazy results in memory, but for those in so many slots at the top of the stack."""
        stack = self.frame().stack
        for n, value in enumerate(stack[: len(stack) - spared]):
            if isinstance(value, Lazy):
                stack[n] = in_memory(self.cx, value)

    def snapshot(self) -> Snapshot:
        frames, imported = self.path.frames, self.cx.imported
        slots = tuple((*self._variables(frame), *map(imported, frame.stack)) for frame in frames)
        return Snapshot(point_of(frames), slots, tuple(map(imported, self.path.stored)))

    def _variables(self, frame: Frame) -> Iterable[Value]:
        routine, is_root = frame.scope.routine, frame is self.path.frames[0]
        live = routine.live[frame.pc]
        if frame is not self.frame() and (handler := routine.origins[frame.pc - 1].handler):
            live |= routine.live[routine.at_offset[handler.offset]]
        assigned = self._assigned if is_root else flow_of(routine).assigned()
        for n, value in enumerate(frame.variables):
            if live >> n & 1:
                yield self.cx.imported(value) if n in assigned else value
            elif isinstance(value, Box):
                yield value
            elif n in assigned or is_computed(value):
                before = self._root.variables[n] if is_root else NULL
                yield Unread(None if before is NULL else before)
            else:
                yield value

    def _exchange(self, kind: type, change: Callable[..., Value]) -> None:
        for values in self.path.places():
            values[:] = [exchanged(value, kind, change) for value in values]

    # Operations.

    def step(self, frame: Frame) -> bool:
        """Translate the frame's next operation. Return False if that has ended the path."""
        cx, path = self.cx, self.path
        cx.begin_step()
        self._popped, self.has_written = 0, False
        heap, self._interpreter.frames = LoopHeap(cx.t.recorder), path.frames
        heap.entries = [
            location._replace(value=value)
            for location, value in zip(self.locations, path.stored, strict=True)
        ]
        cx.t.heap, heap.cx = heap, cx  # Every step reads objects as its own path has left them.
        self._prepare(frame)
        depth = iterator_depth(frame.scope.routine, frame.pc)
        if depth and isinstance(cursor := frame.stack[-depth], Cursor):
            return self._next(frame, cursor, depth)
        if self._on_closures(frame):
            frame.pc += 1
        elif isinstance(outcome := self._interpreter.step(frame), Result):
            self._returned(frame, outcome)
        elif outcome:
            self._call(frame, outcome)
        self._note_stores(heap)
        for rename in cx.renames:
            self._exchange(View, rename)
        return True

    def _prepare(self, frame: Frame) -> None:
        """Give the operation's operands the forms that it needs."""
        cx, stack = self.cx, frame.stack
        kind, number, call = frame.scope.routine.operations[frame.pc]
        depths = {Kind.CALL: range(1, number + 4), Kind.JUMP_IF: [1], Kind.STORE_CELL: [1]}.get(
            kind, ()
        )
        for depth in call.depths if isinstance(call, StackCall) else depths:
            stack[-depth] = resolved(cx, stack[-depth])
        if kind is Kind.JUMP_IF and isinstance(stack[-1], Scalar):
            stack[-1] = cx.decide(stack[-1].value)
        elif kind in (Kind.STORE, Kind.STORE_CELL, Kind.COPY, Kind.YIELD):
            at = -number if kind is Kind.COPY else -1
            stack[at] = materialized(cx, stored(cx, stack[at]))
            require_lasting(stack[at])
        elif kind is Kind.DELETE:
            raise Fallback("a del statement")
        elif isinstance(call, StackCall) and call.function is list.append:
            stack[-call.depths[0]] = materialized(cx, stack[-call.depths[0]], "display")

    def _on_closures(self, frame: Frame) -> bool:
        """Do an operation on a new function or on an inlined function's cell. Return False for any other."""
        cx, stack, variables = self.cx, frame.stack, frame.variables
        kind, number, name = frame.scope.routine.operations[frame.pc]
        if kind is Kind.MAKE_FUNCTION:
            stack[-1] = Closure(cast(types.CodeType, cx.t.resolve(stack[-1])), frame.scope, (), ())
        elif kind is Kind.SET_FUNCTION_PART:
            function, part = cast(Closure, stack[-1]), cx.imported(stack[-2])
            require_lasting(part)
            names, parts = (*function.names, str(name)), (*function.parts, part)
            stack[-2:] = [dataclasses.replace(function, names=names, parts=parts)]
        elif kind is Kind.MAKE_CELL:
            key = cx.catalog.origin((self.point(), Box))
            if _has_box(tuple(map(tuple, self.path.places())), key):
                raise Fallback("a closure that outlives the call that made it")
            variables[number] = Box(key, cx.imported(variables[number]))
        elif kind is Kind.LOAD_CELL and isinstance(box := variables[number], Box):
            if box.value is NULL:
                raise silently()
            stack.append(box.value)
        elif kind is Kind.STORE_CELL and isinstance(box := variables[number], Box):
            if _has_box(stack[-1], box.key):
                raise Fallback("a closure that holds itself")
            new = Box(box.key, cx.imported(stack.pop()))
            self._exchange(Box, lambda old: new if old.key == new.key else old)
        else:
            return False
        return True

    def _returned(self, frame: Frame, result: Result) -> None:
        frames = self.path.frames
        if not frame.scope.routine.code.co_flags & inspect.CO_GENERATOR:
            frames.pop()
            frames[-1].stack.append(result.value)
            return
        if len(frames) == 1:
            raise Fallback("a generator")
        slots = (*self._variables(frame),), (*map(self.cx.imported, frame.stack),)
        generator = (
            Suspended(frame.scope, -1, (), ())
            if result.is_final
            else Suspended(frame.scope, frame.pc, *slots)
        )
        frames.pop()
        stack = frames[-1].stack
        if frame.scope.routine.operations[frame.pc - 1].kind is Kind.START_GENERATOR:
            stack.append(generator)
        else:
            stack[-iterator_depth(frames[-1].scope.routine, frames[-1].pc - 1)] = generator
            stack.append(DONE if result.is_final else result.value)

    def _call(self, frame: Frame, request: Request) -> None:
        self._popped, (function, args, _) = request.pops, request.call
        if function is list.extend and _is_constant_list(*args):
            frame.stack[-2] = List([*cast(tuple[Value, ...], args[1])])
            self._interpreter.answer(frame, request, None)
            return
        result = translated(self.cx, self._interpreter, request.call)
        if function is iter and isinstance(result, Counting):
            result = self._unrolled(frame, result)
        if function is build_list and not args and not self._is_extended(frame):
            result = materialized(self.cx, result)
        if not isinstance(result, Frame):
            self._interpreter.answer(frame, request, self.cx.named(result))
            return
        self.store_lazies(request.pops)
        self._interpreter.answer(frame, request)
        self.path.frames.append(result)
        self.cx.spend_on_operations(len(result.scope.routine.operations))

    def _unrolled(self, frame: Frame, cursor: Counting) -> Cursor:
        """Write out a short innermost loop over a few known indices."""
        flow, rest = flow_of(frame.scope.routine), cursor.rest
        bounds = [n for n in map(integer_of, (rest.start, rest.stop, rest.stride)) if n is not None]
        header = next((pc for pc in (frame.pc + 1, frame.pc + 2) if pc in flow.loops), None)
        if header is None or len(bounds) < 3 or range(*bounds)[policy.MOST_UNROLLED_ROUNDS :]:
            return cursor
        is_short = flow.depth(header) == 1 and len(flow.loops[header]) <= policy.MOST_UNROLLED_BODY
        is_nested = any(isinstance(value, Items) for own in self.path.frames for value in own.stack)
        return Items(tuple(range(*bounds)), 0) if is_short and not is_nested else cursor

    def _is_extended(self, frame: Frame) -> bool:
        """Return whether the empty list that the frame builds is the start of a display of constants."""
        call = frame.scope.routine.operations[frame.pc :][:3][-1].value
        return isinstance(call, StackCall) and call.function is list.extend

    def _next(self, frame: Frame, cursor: Cursor, depth: int) -> bool:
        if isinstance(cursor, Suspended):
            if cursor.pc < 0:
                raise Fallback("a generator that has ended")
            frame.stack[-depth], frame.pc = RUNNING, frame.pc + 1
            self.path.frames.append(
                Frame(cursor.scope, cursor.pc, [*cursor.variables], [*cursor.stack])
            )
            return True
        item, after = cursors.advanced(self.cx, cursor)
        is_last = item is DONE and len(self.path.frames) == 1 and frame.pc == self._root.pc
        # At its end a real `zip` takes more items from some of its iterators, so Python does that step.
        if not (is_last and any(isinstance(part, Zipped) for part in inside(cursor))):
            frame.stack[-depth] = after
            frame.stack.append(self.cx.named(item))
            frame.pc += 1
            if is_last:
                self.mark()
        if is_last:
            self.cx.code.do("jump", self.exit_label())
        return not is_last

    def _note_stores(self, heap: Heap) -> None:
        for entry in heap.entries[len(self.locations) :]:
            publishing.require_publishable(self.cx, entry.value)
            if (n := heap.index_of(entry, self.locations)) is not None:
                self.path.stored[n] = entry.value
            elif heap.index_of(entry, self._lessons.locations) is None:
                self._lessons.locations.append(
                    entry._replace(value=(first := self._first_value(entry)))
                )
                if self.cx.t.example(first) is NULL:
                    # A read of the cell would guard that it stays empty.
                    raise silently()

    def _first_value(self, location: Entry) -> Value:
        t, (container, key, _) = self.cx.t, location
        old = Heap(t.recorder)
        if not location.is_cell:
            if (first := old.read(container, key)) is NULL:
                raise Fallback("a store to a new attribute, key or global")
            return first
        if is_empty(cast(types.CellType, t.example(container))):
            t.recorder.pin(first := t.compute(publishing.content_of, container))
            return first
        return old.read_cell(container)


def _has_box(value: Value, key: int) -> bool:
    return any(isinstance(part, Box) and part.key == key for part in inside(value))


def _is_constant_list(items: Value, more: Value) -> bool:
    """Python builds `[1, 2, 3]` by extending an empty list, which only the stack holds."""
    return isinstance(items, List) and not items.items and type(more) is tuple
