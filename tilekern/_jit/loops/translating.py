"""Translates a loop's operations to a listing, along all of its paths.

The code from a point where paths meet is written once for each form that the state has there. So a
variable can change its type. A step that has no rule becomes an exit, at which Python takes over.
"""

import collections
import functools
import heapq
import itertools
import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from ..._bytecode.flow import flow_of, iterator_depth
from ..._bytecode.intrinsics import NULL
from ..._language.elements import int64
from ..._language.listings import Instruction, Operand, Register
from .. import policy
from ..tracer.heap import Entry
from ..tracer.interpreter import Unsupported
from ..tracer.recorder import Recorder
from ..tracer.stops import Fallback, Severity
from ..tracer.values import Frame, Ref
from . import cursors, publishing, unions
from .calls import LoopInterpreter
from .containers import guard_aliases, packed_input
from .context import Context, ForGroups, Fork, Lessons, Options
from .frame import ROUNDS
from .items import Catalog, Relearn
from .paths import Path, is_consumer
from .states import Checkpoint, Point, Snapshot, Stop, point_of, stop_at
from .stepping import Stepper
from .values import Items, Lazy

_MOST_PASSES, _MOST_RESTARTS, _MOST_FORKS = 20, 40, 20
_MOST_FORMS, _FEW_FORMS = 24, 4  # At one point. With more than a few, numbers become unions.
_FOR_GROUPS = "arrays so large that fused kernels are quicker"
_UNKNOWN_STEP = "a step that has no compiled form"


class Refusal(Exception):
    def __init__(self, stop: Stop) -> None:
        self.stop = stop


class _Crowded(Exception):
    pass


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
class _Version:
    """The code from a point on, for one form of the state."""

    form: Hashable
    edges: list[tuple[Path, Snapshot]] = field(default_factory=list)
    label: Operand | None = None  # It has none if it just continues its only edge.
    operands: list[Operand] | None = None  # They are set when it is translated.
    parameters: set[int] = field(default_factory=set)  # Which of those its edges assign.


def translate(
    recorder: Recorder,
    new_interpreter: Callable[[], LoopInterpreter],
    root: Frame,
    options: Options,
) -> Translation:
    """Translate the loop at whose header the frame is.

    What is learned of containers may show that the guards so far are wrong, so those are then dropped.
    """
    catalog, mark = Catalog(), recorder.mark()
    for _ in range(_MOST_RESTARTS):
        try:
            return _settled(new_interpreter(), root, Lessons(catalog), options)
        except Relearn:
            recorder.go_back(mark)
    raise Refusal(stop_at(root, "too many containers"))


def _settled(
    interpreter: LoopInterpreter, root: Frame, lessons: Lessons, options: Options
) -> Translation:
    """Translate in passes, until one learns nothing new."""
    for _ in range(_MOST_PASSES):
        count = lessons.count()
        try:
            translation = _Pass(interpreter, root, lessons, options).run()
        except _Crowded:
            lessons.is_crowded = True
            continue
        if lessons.count() == count:
            guard_aliases(translation.cx)
            return translation
    raise Refusal(stop_at(root, "variables of too many types"))


def _stop_at_point(point: Point, reason: str) -> Stop:
    frames = [
        Frame(scope, pc - (n < len(point) - 1), [], []) for n, (scope, pc) in enumerate(point)
    ]
    own = (frame for frame in reversed(frames) if not is_consumer(frame))
    return stop_at(next(own), reason or _UNKNOWN_STEP)


class _Pass:
    def __init__(
        self, interpreter: LoopInterpreter, root: Frame, lessons: Lessons, options: Options
    ) -> None:
        self._root, self._lessons, self._options = root, lessons, options
        self._stepper = Stepper(interpreter, root, lessons, options)
        self._cx, self._code = self._stepper.cx, self._stepper.cx.code
        self._body = flow_of(root.scope.routine).loops[root.pc]
        self._versions: dict[Hashable, _Version] = {}
        self._waiting: dict[Hashable, list[tuple[Path, Snapshot]]] = {}  # By their coarse forms.
        self._forms = collections.Counter[Point]()
        self._frozen: dict[Checkpoint, Hashable] = {}
        self._pending: list[tuple[tuple[float, ...], int, Callable[[], None]]] = []
        self._numbers = itertools.count()
        self._pieces: list[list[Instruction]] = []
        self._stops: dict[Point, Stop] = {}
        self._loops: dict[Point, bool] = {}  # Whether each loop that is reached can finish a round.
        self._errors: set[Point] = set()  # Where a path stops because Python is to raise.
        self._notes: dict[Stop, None] = {}
        self._times: dict[Point, int] = {}

    def run(self) -> Translation:
        known, first = self._lessons.count(), self._start()
        while self._pending:
            heapq.heappop(self._pending)[-1]()
            if sum(map(len, self._pieces)) > policy.MOST_LOOP_INSTRUCTIONS:
                raise Refusal(stop_at(self._root, "a body that is too long"))
        self._lessons.holds_gil |= self._cx.needs_gil or bool(self._lessons.locations)
        # Only a pass that has learned nothing new has seen every path of each loop.
        if self._lessons.count() == known:
            self._judge_loops(first.point)
        for version in self._versions.values():
            self._connect(version)
        time = math.inf if len(self._loops) > 1 else sum(self._times.values())
        # A step that some path compiles is no obstacle just because it may raise.
        rare = self._errors & self._times.keys()
        stops = [
            *dict.fromkeys(stop for at, stop in self._stops.items() if at not in rare),
            *self._notes,
        ]
        lines, stepper = [*itertools.chain(*self._pieces)], self._stepper
        return Translation(self._cx, lines, stepper.exits, stepper.locations, stops, time, first)

    def _start(self) -> Snapshot:
        cx, root, stepper = self._cx, self._root, self._stepper
        frame = Frame(root.scope, root.pc, root.variables.copy(), root.stack.copy())
        firsts = (location.value for location in stepper.locations)
        stored = [NULL if cx.t.example(value) is NULL else value for value in firsts]
        self._enter(Path([frame], stored, Checkpoint(Snapshot((), (), ())), {}, self._piece()))
        cx.begin_step()
        try:
            if depth := iterator_depth(root.scope.routine, root.pc):
                frame.stack[-depth] = cursors.opened(cx, frame.stack[-depth], [])
            stepper.mark()
            publishing.require_free_locks(cx)
            with cx.privately():
                for values in frame.variables, frame.stack:
                    for n, value in enumerate(values):
                        if isinstance(value, Ref) and value in cx.t.recorder.unshared:
                            values[n] = packed_input(cx, value, self._options.most_packed)
        except Fallback as stop:
            raise Refusal(stop_at(root, stop.reason or _UNKNOWN_STEP)) from None
        self._arrive()
        return stepper.snapshot()

    def _judge_loops(self, root: Point) -> None:
        for point in (at for at, is_finished in self._loops.items() if not is_finished):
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

    # Paths.

    def _piece(self, label: Operand | None = None) -> list[Instruction]:
        self._pieces.append([Instruction("label", (label,))] if label else [])
        return self._pieces[-1]

    def _enter(self, path: Path) -> None:
        self._stepper.path, self._code.lines, self._code.known = path, path.lines, path.known

    def _queue(self, point: Point, work: Callable[[], None]) -> None:
        """The earliest point goes first, so most paths arrive before their meeting is translated."""
        order = *(pc for _, pc in point), math.inf
        heapq.heappush(self._pending, (order, next(self._numbers), work))

    def _follow(self, path: Path) -> None:
        self._enter(path)
        while True:
            frame, point = path.frames[-1], point_of(path.frames)
            start, checkpoint = len(path.lines), path.checkpoint
            try:
                goes_on = self._stepper.step(frame)
                self._times[point], path.forks, path.done = self._cx.python_time, 0, {}
                self._notes |= {_stop_at_point(point, note): None for note in self._cx.notes}
                if not goes_on or self._ends_after(frame, point):
                    return
            except Fork as fork:
                self._fork(fork.condition)
                return
            except (Fallback, ForGroups, Unsupported) as stop:
                del path.lines[start:]
                path.checkpoint = checkpoint
                self._lessons.has_large_ops |= isinstance(stop, ForGroups)
                self._stop(point, _FOR_GROUPS if isinstance(stop, ForGroups) else stop.reason)
                if not isinstance(stop, ForGroups) and stop.severity is Severity.SILENT:
                    self._errors.add(point)
                return

    def _stop(self, point: Point, reason: str | Stop) -> None:
        path = self._stepper.path
        self._stops[point] = _stop_at_point(point, reason) if isinstance(reason, str) else reason
        if self._stops[point].reason == _FOR_GROUPS:
            path.checkpoint = Checkpoint(path.checkpoint.snapshot, is_for_groups=True)
        self._code.do("jump", self._stepper.exit_label())

    def _fork(self, condition: Operand) -> None:
        path, code = self._stepper.path, self._code
        point, known = point_of(path.frames), code.known
        if path.forks >= _MOST_FORKS:
            self._stop(point, "a step that depends on too many conditions")
            return
        labels = code.label(), code.label()
        code.do("branch", condition, *labels)
        for label, holds in zip(labels, (True, False), strict=True):
            code.known = known.copy()
            code.assume(condition, holds)
            self._queue(
                point, functools.partial(self._follow, path.forked(code.known, self._piece(label)))
            )

    def _ends_after(self, stepped: Frame, before: Point) -> bool:
        """Return whether the path has left the loop, or has reached a point where others may join it."""
        stepper, path = self._stepper, self._stepper.path
        frame, flow = path.frames[-1], flow_of(path.frames[-1].scope.routine)
        is_outside = len(path.frames) == 1 and frame.pc not in self._body
        if stepper.has_written or is_outside:
            stepper.commit()
        if is_outside:
            self._code.do("jump", stepper.exit_label())
            return True
        if frame.pc in flow.loops:
            stepper.store_lazies()
            point = point_of(path.frames)
            if self._cx.is_checked and len(point) == 1:
                left = self._code.sub(self._rounds_left(), 1)
                self._code.do("store", self._cx.inputs.frame, ROUNDS, left)
            if point in self._lessons.refused:
                stepper.mark()
                self._stop(point, self._lessons.refused[point])
                return True
            if frame is stepped and before[-1][1] in flow.loops[frame.pc]:
                self._loops[point] = True
        path.should_merge |= frame.pc in flow.targets or len(path.frames) < len(before)
        if path.should_merge and not any(isinstance(value, Lazy) for value in frame.stack):
            self._arrive()
            return True
        return False

    def _rounds_left(self) -> Operand:
        return self._code.get("load", int64, self._cx.inputs.frame, ROUNDS)

    # Meetings.

    def _arrive(self) -> None:
        path, snapshot = self._stepper.path, self._stepper.snapshot()
        path.known = self._code.known
        if not self._lessons.is_crowded or _is_header(snapshot.point):
            self._meet(path, snapshot)
            return
        form = unions.coarse_form(snapshot)
        if form not in self._waiting:
            self._queue(snapshot.point, functools.partial(self._unite, form))
        self._waiting.setdefault(form, []).append((path, snapshot))

    def _unite(self, form: Hashable) -> None:
        paths, snapshots = zip(*self._waiting.pop(form), strict=True)
        for path, snapshot in zip(paths, unions.unified(snapshots), strict=True):
            self._enter(path)
            self._meet(path, snapshot)

    def _meet(self, path: Path, snapshot: Snapshot) -> None:
        form, point = snapshot.form(), snapshot.point
        if path.is_frozen:  # Only paths that share their checkpoint may meet.
            form = form, self._frozen.setdefault(path.checkpoint, len(self._frozen))
        if form not in self._versions:
            self._forms[point] += 1
            if self._forms[point] > _FEW_FORMS and not (
                self._lessons.is_crowded or _is_header(point)
            ):
                raise _Crowded
            if self._forms[point] > _MOST_FORMS:
                self._stepper.mark(snapshot)
                self._stop(point, "variables of too many types")
                return
            self._versions[form] = version = _Version(form)
            self._queue(point, lambda: self._follow(self._begin(version)))
        version = self._versions[form]
        version.edges.append((path, snapshot))
        if version.operands is not None:
            self._lessons.shared.add(form)
            pairs = enumerate(zip(version.operands, snapshot.operands(), strict=True))
            self._lessons.varying |= {
                (form, n) for n, (a, b) in pairs if a != b and n not in version.parameters
            }

    def _begin(self, version: _Version) -> Path:
        (edge, snapshot), code, form, cx = version.edges[0], self._code, version.form, self._cx
        scope, pc = snapshot.point[-1]
        body = flow_of(scope.routine).loops.get(pc)
        version.operands = operands = snapshot.operands()
        if len(version.edges) == 1 and not body and form not in self._lessons.shared:
            self._enter(
                path := Path(
                    snapshot.frames(), [*snapshot.stored], edge.checkpoint, edge.known, edge.lines
                )
            )
            if self._lessons.has_large_ops:
                # An exit past the header lets the next round be compiled.
                self._stepper.mark(snapshot)
            return path
        others = [other.operands() for _, other in version.edges[1:]]
        for n, first in enumerate(operands.copy()):
            if (form, n) in self._lessons.varying or any(other[n] != first for other in others):
                version.parameters.add(n)
                operands[n] = parameter = code.register(first.element)
                code.definitions[parameter] = Instruction("copy", (first,))
        version.label, snapshot = code.label(), snapshot.with_operands(iter(operands))
        self._enter(
            path := Path(
                snapshot.frames(),
                [*snapshot.stored],
                edge.checkpoint,
                {},
                self._piece(version.label),
            )
        )
        self._stepper.mark(snapshot)
        if body:
            self._loops.setdefault(snapshot.point, False)
            cx.spend_on_operations(len(body))
            cx.advance_identities()
            if cx.is_checked and len(snapshot.point) == 1:
                cx.check(code.lt(0, self._rounds_left()))
            depth = iterator_depth(scope.routine, pc)
            if not (depth and isinstance(path.frames[-1].stack[-depth], Items)):
                # That ends by itself.
                publishing.poll(cx)
        path.known = code.known
        return path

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


def _is_header(point: Point) -> bool:
    scope, pc = point[-1]
    return pc in flow_of(scope.routine).loops
