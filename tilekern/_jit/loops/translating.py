"""Translates a loop's operations to a listing, along all of its paths.

The code from a point where paths meet is written once for each form that the state has there. So a
variable can change its type. A step that has no rule becomes an exit, at which Python takes over.
"""

import heapq
import itertools
import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from ..._language.elements import int64
from ..._language.listings import Instruction, Operand, Register
from .. import policy
from ..bytecode.decoding import Kind
from ..bytecode.flow import flow_of, iterator_depth
from ..bytecode.intrinsics import DONE, NULL
from ..tracer.heap import Entry, Heap
from ..tracer.interpreter import Request, Result, Unsupported
from ..tracer.stops import Fallback, Severity
from ..tracer.values import Frame, List, Value
from . import cursors, publishing
from .calls import LoopInterpreter, translated
from .code import Known
from .context import Context, ForGroups, Fork
from .frame import ROUNDS
from .invariant_calls import require_lasting
from .states import Checkpoint, Point, Snapshot, point_of
from .sweeps import in_memory
from .values import Cursor, Lazy, Scalar, Unread, Zipped, inside, is_computed

_MOST_PASSES, _MOST_FORMS, _MOST_FORKS = 16, 24, 20
_FOR_GROUPS = "arrays so large that fused kernels are quicker"
_UNKNOWN_STEP = "a step that has no compiled form"


class Stop(NamedTuple):
    """A step that compiled code cannot do."""

    reason: str
    file: str
    line: int


class Refusal(Exception):
    def __init__(self, stop: Stop) -> None:
        self.stop = stop


class Translation(NamedTuple):
    cx: Context
    lines: list[Instruction]
    exits: list[Checkpoint]
    # What each of a snapshot's `stored` values belongs to, and its first value.
    locations: list[Entry]
    stops: list[Stop]
    python_time: float  # Of a round. It is infinite if that has a loop of its own.
    first: Snapshot


@dataclass
class _Lessons:
    """What earlier passes have found out too late to use."""

    # The operands that differ between the paths to a form: each is the form and a number.
    varying: set[tuple[Hashable, int]] = field(default_factory=set)
    shared: set[Hashable] = field(default_factory=set)  # The forms that several paths reach.
    locations: list[Entry] = field(default_factory=list)
    # The inner loops of which every round meets a step that Python must do, with that step.
    refused: dict[Point, Stop] = field(default_factory=dict)
    holds_gil: bool = False
    has_large_ops: bool = False

    def count(self) -> int:
        forms = len(self.varying) + len(self.shared)
        return forms + len(self.locations) + len(self.refused) + self.holds_gil + self.has_large_ops


@dataclass
class _Path:
    frames: list[Frame]
    stored: list[Value]
    checkpoint: Checkpoint
    known: Known
    lines: list[Instruction]
    should_merge: bool = False
    forks: int = 0  # Within the present step.


@dataclass
class _Version:
    """The code from a point on, for one form of the state."""

    form: Hashable
    edges: list[tuple[_Path, Snapshot]] = field(default_factory=list)
    label: Operand | None = None  # It has none if it just continues its only edge.
    operands: list[Operand] | None = None  # They are set when it is translated.
    parameters: set[int] = field(default_factory=set)  # Which of those its edges assign.


class Options(NamedTuple):
    limits_sizes: bool  # An op on large arrays keeps the loop from being compiled.
    is_checked: bool  # It counts its rounds, so that Python can do the same ones.


def translate(interpreter: LoopInterpreter, root: Frame, options: Options) -> Translation:
    """Translate the loop at whose header the frame is, in passes until one learns nothing new."""
    lessons = _Lessons()
    for _ in range(_MOST_PASSES):
        count, attempt = lessons.count(), _Pass(interpreter, root, lessons, options)
        translation = attempt.run()
        if lessons.count() == count:
            return translation
    raise Refusal(stop_at(root, "variables of too many types"))


def stop_at(frame: Frame, reason: str) -> Stop:
    routine = frame.scope.routine
    return Stop(reason, routine.code.co_filename, routine.origins[frame.pc].line)


def _stop_at_point(point: Point, reason: str) -> Stop:
    return stop_at(Frame(*point[-1], [], []), reason or _UNKNOWN_STEP)


class _Pass:
    def __init__(
        self, interpreter: LoopInterpreter, root: Frame, lessons: _Lessons, options: Options
    ) -> None:
        self._interpreter, self._root, self._lessons = interpreter, root, lessons
        self._cx = Context(
            interpreter.trace,
            self,
            limits_sizes=options.limits_sizes,
            holds_gil=lessons.holds_gil,
            is_checked=options.is_checked,
        )
        interpreter.cx = self._cx
        self._code, self._locations = self._cx.code, lessons.locations.copy()
        flow = flow_of(root.scope.routine)
        self._body, self._assigned = flow.loops[root.pc], flow.assigned(root.pc)
        self._versions: dict[Hashable, _Version] = {}
        self._forms: dict[Point, int] = {}
        self._pending: list[tuple[tuple[float, ...], int, _Path | _Version]] = []
        self._numbers = itertools.count()
        self._pieces: list[list[Instruction]] = []
        self._exits: list[Checkpoint] = []
        self._stops: dict[Point, Stop] = {}
        self._loops: dict[Point, bool] = {}  # Whether each loop that is reached can finish a round.
        self._errors: set[Point] = set()  # Where a path stops because Python is to raise.
        self._notes: dict[Stop, None] = {}
        self._times: dict[Point, int] = {}
        self._popped, self._has_written = 0, False
        self._path: _Path

    def run(self) -> Translation:
        known, first = self._lessons.count(), self._start()
        while self._pending:
            _, _, item = heapq.heappop(self._pending)
            self._follow(item if isinstance(item, _Path) else self._begin(item))
            if sum(map(len, self._pieces)) > policy.MOST_LOOP_INSTRUCTIONS:
                raise Refusal(stop_at(self._root, "a body that is too long"))
        self._lessons.holds_gil = self._cx.needs_gil or bool(self._lessons.locations)
        # Only a pass that has learned nothing new has seen every path of each loop.
        if self._lessons.count() == known:
            self._judge_loops(first.point)
        for version in self._versions.values():
            self._connect(version)
        time = math.inf if len(self._loops) > 1 else sum(self._times.values())
        # A step that some path compiles is no obstacle just because it may raise.
        rare = self._errors & self._times.keys()
        stops = [
            *dict.fromkeys(each for at, each in self._stops.items() if at not in rare),
            *self._notes,
        ]
        lines = [*itertools.chain(*self._pieces)]
        return Translation(self._cx, lines, self._exits, self._locations, stops, time, first)

    def _start(self) -> Snapshot:
        root, stack = self._root, self._root.stack.copy()
        frames = [Frame(root.scope, root.pc, root.variables.copy(), stack)]
        stored = [each.value for each in self._locations]
        self._enter(_Path(frames, stored, Checkpoint(Snapshot((), (), ())), {}, self._piece()))
        if depth := iterator_depth(root.scope.routine, root.pc):
            try:
                stack[-depth] = cursors.opened(self._cx, stack[-depth], [])
            except Fallback as stop:
                raise Refusal(stop_at(root, stop.reason or _UNKNOWN_STEP)) from None
        self._arrive()
        return self._snapshot()

    def _judge_loops(self, root: Point) -> None:
        for point in (each for each, is_finished in self._loops.items() if not is_finished):
            (scope, header), depth = point[-1], len(point) - 1
            body = flow_of(scope.routine).loops[header]
            within = [
                at
                for at in self._stops
                if at[:depth] == point[:depth] and len(at) > depth and at[depth][1] in body
            ]
            last = max(within, key=lambda at: [pc for _, pc in at], default=None)
            if point == root:
                raise Refusal(
                    self._stops[last] if last else stop_at(self._root, "a loop of one round")
                )
            if last:
                self._lessons.refused[point] = self._stops[last]

    # What the context asks of the present path.

    def exit_label(self) -> Operand:
        checkpoint = self._path.checkpoint
        if checkpoint.label is None:
            checkpoint.label = self._code.label()
            self._exits.append(checkpoint)
        return checkpoint.label

    def held(self) -> Iterable[Value]:
        path = self._path
        slots = (each for frame in path.frames for each in (*frame.variables, *frame.stack))
        return *slots, *path.stored, path.checkpoint.snapshot.slots, path.checkpoint.snapshot.stored

    def stores(self) -> tuple[Sequence[Entry], Sequence[Value]]:
        return self._locations, self._path.checkpoint.snapshot.stored

    def before_write(self) -> None:
        self._has_written = True
        self._store_lazies(self._popped)

    def _store_lazies(self, spared: int = 0) -> None:
        """Put the lazy results in memory, but for those in so many slots at the top of the stack."""
        stack = self._path.frames[-1].stack
        for n, each in enumerate(stack[: len(stack) - spared]):
            if isinstance(each, Lazy):
                stack[n] = in_memory(self._cx, each)

    # Paths.

    def _piece(self, label: Operand | None = None) -> list[Instruction]:
        self._pieces.append([Instruction("label", (label,))] if label else [])
        return self._pieces[-1]

    def _enter(self, path: _Path) -> None:
        self._path, self._code.lines, self._code.known = path, path.lines, path.known

    def _queue(self, point: Point, item: _Path | _Version) -> None:
        """The earliest point goes first, so most paths arrive before their meeting is translated."""
        heapq.heappush(
            self._pending, ((*(pc for _, pc in point), math.inf), next(self._numbers), item)
        )

    def _follow(self, path: _Path) -> None:
        self._enter(path)
        while True:
            frame, point, start = path.frames[-1], point_of(path.frames), len(path.lines)
            self._cx.fresh, self._cx.notes, self._cx.python_time = [], [], 0
            self._has_written = False
            try:
                goes_on = self._step(frame)
                self._times[point], path.forks = self._cx.python_time, 0
                self._notes |= {_stop_at_point(point, each): None for each in self._cx.notes}
                if not goes_on or self._ends_after(frame, point):
                    return
            except Fork as fork:
                self._fork(fork.condition)
                return
            except ForGroups:
                del path.lines[start:]
                self._stop(point, _FOR_GROUPS)
                self._lessons.has_large_ops = True
                return
            except (Fallback, Unsupported) as stop:
                del path.lines[start:]
                self._stop(point, stop.reason)
                if stop.severity is Severity.SILENT:
                    self._errors.add(point)
                return

    def _stop(self, point: Point, reason: str | Stop) -> None:
        self._stops[point] = _stop_at_point(point, reason) if isinstance(reason, str) else reason
        if self._stops[point].reason == _FOR_GROUPS:
            self._path.checkpoint = Checkpoint(self._path.checkpoint.snapshot, is_for_groups=True)
        self._code.do("jump", self.exit_label())

    def _fork(self, condition: Operand) -> None:
        path, code = self._path, self._code
        if path.forks >= _MOST_FORKS:
            self._stop(point_of(path.frames), "a step that depends on too many conditions")
            return
        labels = code.label(), code.label()
        code.do("branch", condition, *labels)
        known = code.known
        for label, holds in zip(labels, (True, False), strict=True):
            frames = [Frame(f.scope, f.pc, f.variables.copy(), f.stack.copy()) for f in path.frames]
            code.known = known.copy()
            code.assume(condition, holds)
            side = _Path(
                frames,
                path.stored.copy(),
                path.checkpoint,
                code.known,
                self._piece(label),
                True,
                path.forks + 1,
            )
            self._queue(point_of(frames), side)

    def _ends_after(self, stepped: Frame, before: Point) -> bool:
        """Return whether the path has left the loop, or has reached a point where others may join it."""
        path = self._path
        frame, flow = path.frames[-1], flow_of(path.frames[-1].scope.routine)
        is_outside = len(path.frames) == 1 and frame.pc not in self._body
        if self._has_written or is_outside:
            self._store_lazies()
            path.checkpoint = Checkpoint(self._snapshot())
        if is_outside:
            self._code.do("jump", self.exit_label())
            return True
        if frame.pc in flow.loops:
            self._store_lazies()
            point = point_of(path.frames)
            if self._cx.is_checked and len(point) == 1:
                left = self._code.sub(self._rounds_left(), 1)
                self._code.do("store", self._cx.inputs.frame, ROUNDS, left)
            if point in self._lessons.refused:
                path.checkpoint = Checkpoint(self._snapshot())
                self._stop(point, self._lessons.refused[point])
                return True
            if frame is stepped and before[-1][1] in flow.loops[frame.pc]:
                self._loops[point] = True
        path.should_merge |= frame.pc in flow.targets or len(path.frames) < len(before)
        if path.should_merge and not any(isinstance(each, Lazy) for each in frame.stack):
            self._arrive()
            return True
        return False

    def _rounds_left(self) -> Operand:
        return self._code.get("load", int64, self._cx.inputs.frame, ROUNDS)

    # Meetings.

    def _snapshot(self) -> Snapshot:
        frames = self._path.frames
        slots = tuple(
            (*self._variables(each, each is frames[0]), *map(self._cx.imported, each.stack))
            for each in frames
        )
        return Snapshot(point_of(frames), slots, tuple(map(self._cx.imported, self._path.stored)))

    def _variables(self, frame: Frame, is_root: bool) -> Iterable[Value]:
        routine = frame.scope.routine
        live = routine.live[frame.pc]
        if frame is not self._path.frames[-1] and (
            handler := routine.origins[frame.pc - 1].handler
        ):
            live |= routine.live[routine.at_offset[handler.offset]]
        assigned = self._assigned if is_root else flow_of(routine).assigned()
        for n, value in enumerate(frame.variables):
            if live >> n & 1:
                yield self._cx.imported(value) if n in assigned else value
            elif n in assigned or is_computed(value):
                before = self._root.variables[n] if is_root else NULL
                yield Unread(None if before is NULL else before)
            else:
                yield value

    def _arrive(self) -> None:
        path, snapshot = self._path, self._snapshot()
        path.known, form = self._code.known, snapshot.form()
        if form not in self._versions:
            self._forms[snapshot.point] = count = self._forms.get(snapshot.point, 0) + 1
            if count > _MOST_FORMS:
                path.checkpoint = Checkpoint(snapshot)
                self._stop(snapshot.point, "variables of too many types")
                return
            self._versions[form] = _Version(form)
            self._queue(snapshot.point, self._versions[form])
        version = self._versions[form]
        version.edges.append((path, snapshot))
        if version.operands is not None:
            self._lessons.shared.add(form)
            pairs = enumerate(zip(version.operands, snapshot.operands(), strict=True))
            self._lessons.varying |= {
                (form, n) for n, (a, b) in pairs if a != b and n not in version.parameters
            }

    def _begin(self, version: _Version) -> _Path:
        (path, snapshot), code, form = version.edges[0], self._code, version.form
        scope, pc = snapshot.point[-1]
        body = flow_of(scope.routine).loops.get(pc)
        version.operands = operands = snapshot.operands()
        if len(version.edges) == 1 and not body and form not in self._lessons.shared:
            # An exit for groups must lie past the header, so that the next round is compiled again.
            checkpoint = Checkpoint(snapshot) if self._lessons.has_large_ops else path.checkpoint
            return _Path(snapshot.frames(), [*snapshot.stored], checkpoint, path.known, path.lines)
        others = [each.operands() for _, each in version.edges[1:]]
        for n, first in enumerate(operands.copy()):
            if (form, n) in self._lessons.varying or any(each[n] != first for each in others):
                version.parameters.add(n)
                operands[n] = parameter = code.register(first.element)
                code.definitions[parameter] = Instruction("copy", (first,))
        version.label, snapshot = code.label(), snapshot.with_operands(iter(operands))
        self._enter(
            _Path(
                snapshot.frames(),
                [*snapshot.stored],
                Checkpoint(snapshot),
                {},
                self._piece(version.label),
            )
        )
        if body:
            self._loops.setdefault(snapshot.point, False)
            self._cx.spend(1 + len(body) // policy.OPERATIONS_PER_FUEL)
            self._cx.advance_identities()
            if self._cx.is_checked and len(snapshot.point) == 1:
                self._cx.check(code.lt(0, self._rounds_left()))
            publishing.poll(self._cx)
        self._path.known = code.known
        return self._path

    def _connect(self, version: _Version) -> None:
        """End each edge by assigning the parameters, all at once."""
        code, numbers = self._code, sorted(version.parameters)
        for path, snapshot in version.edges if version.label else ():
            assert version.operands is not None
            assert version.label
            code.lines, given = path.lines, snapshot.operands()
            for n, value in [(n, code.read(given[n])) for n in numbers]:
                code.assign(cast(Register, version.operands[n]), value)
            code.do("jump", version.label)

    # Operations.

    def _step(self, frame: Frame) -> bool:
        """Translate the frame's next operation. Return False if that has ended the path."""
        cx, path, stack = self._cx, self._path, frame.stack
        kind, number, _ = frame.scope.routine.operations[frame.pc]
        cx.python_time += policy.OPERATION_TIME
        heap, self._interpreter.frames = Heap(cx.t.recorder), path.frames
        heap.entries = [
            each._replace(value=own) for each, own in zip(self._locations, path.stored, strict=True)
        ]
        cx.t.heap = heap  # Every step reads objects as its own path has left them.
        if kind is Kind.JUMP_IF and isinstance(stack[-1], Scalar):
            stack[-1] = cx.decide(stack[-1].value)
        elif kind in (Kind.STORE, Kind.STORE_CELL, Kind.COPY):
            at = -number if kind is Kind.COPY else -1
            if isinstance(lazy := stack[at], Lazy):
                stack[at] = in_memory(cx, lazy)
            require_lasting(stack[at])
        elif kind in (Kind.MAKE_CELL, Kind.MAKE_FUNCTION):
            raise Fallback("a closure or a comprehension")
        elif kind is Kind.DELETE:
            raise Fallback("a del statement")
        elif (depth := iterator_depth(frame.scope.routine, frame.pc)) and isinstance(
            cursor := stack[-depth], Cursor
        ):
            return self._next(frame, cursor, depth)
        outcome = self._interpreter.step(frame)
        if isinstance(outcome, Result):
            if not outcome.is_final:
                raise Fallback("a generator")
            path.frames.pop()
            path.frames[-1].stack.append(outcome.value)
        elif outcome:
            self._call(frame, outcome)
        self._note_stores(heap)
        return True

    def _call(self, frame: Frame, request: Request) -> None:
        self._popped = request.pops
        if request.call.function is list.extend and _is_constant_list(*request.call.args):
            frame.stack[-2] = List([*cast(tuple[Value, ...], request.call.args[1])])
            self._interpreter.answer(frame, request, None)
            return
        result = translated(self._cx, self._interpreter, request.call)
        if not isinstance(result, Frame):
            self._interpreter.answer(frame, request, self._cx.named(result))
            return
        self._store_lazies(request.pops)
        self._interpreter.answer(frame, request)
        self._path.frames.append(result)
        self._cx.spend(len(result.scope.routine.operations) // policy.OPERATIONS_PER_FUEL)

    def _next(self, frame: Frame, cursor: Cursor, depth: int) -> bool:
        item, after = cursors.advanced(self._cx, cursor)
        is_last = item is DONE and len(self._path.frames) == 1 and frame.pc == self._root.pc
        # At its end a real `zip` takes more items from some of its iterators, so Python does that step.
        if not (is_last and any(isinstance(each, Zipped) for each in inside(cursor))):
            frame.stack[-depth] = after
            frame.stack.append(self._cx.named(item))
            frame.pc += 1
            self._path.checkpoint = (
                Checkpoint(self._snapshot()) if is_last else self._path.checkpoint
            )
        if is_last:
            self._code.do("jump", self.exit_label())
        return not is_last

    def _note_stores(self, heap: Heap) -> None:
        for entry in heap.entries[len(self._locations) :]:
            publishing.require_publishable(self._cx, entry.value)
            if (n := heap.index_of(entry, self._locations)) is not None:
                self._path.stored[n] = entry.value
            elif heap.index_of(entry, self._lessons.locations) is None:
                old, (container, key, _) = Heap(self._cx.t.recorder), entry
                first = old.read_cell(container) if entry.is_cell else old.read(container, key)
                if first is NULL:
                    raise Fallback("a store to a new attribute, key or global")
                self._lessons.locations.append(entry._replace(value=first))


def _is_constant_list(items: Value, more: Value) -> bool:
    """Python builds `[1, 2, 3]` by extending an empty list, which only the stack holds."""
    return isinstance(items, List) and not items.items and type(more) is tuple
