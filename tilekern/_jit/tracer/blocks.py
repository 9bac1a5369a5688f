"""Records one block: it steps through the function until something ends the block.

Tracing changes nothing outside the tracer. So a step that fails halfway is undone by tracing again from
the site and stopping before it. The guards of the first attempt stay, since they explain the failure.
"""

import itertools
import operator
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..._bytecode import intrinsics
from ..._bytecode.decoding import Kind
from ..._bytecode.flow import flow_of, iterator_depth
from ..._bytecode.frames import continuation
from ..._bytecode.intrinsics import DONE, INITIALIZING, NULL
from ..._bytecode.pauses import outermost_loop
from ..._bytecode.routines import Handler
from ..._call import selecting
from .. import float_errors, policy
from ..launch import alone
from ..program import instructions
from ..program.instructions import (
    Block,
    Constant,
    Exit,
    Jump,
    Register,
    Return,
    RunLoop,
    launches_in,
)
from ..program.ranking import is_ranking, with_scores_deferred
from ..program.sites import Site, Sites, State, is_unshared
from ..report import Break, Group, Loop, Step
from .arrays import Array, Selected, codes_of
from .calls import initialized, is_record
from .describing import described, explained, is_operator
from .effects import own_namespaces
from .exits import ExitBuilder, Unbuildable
from .frame_readers import may_read_frames
from .interpreter import Interpreter, Request, Result, Unsupported
from .iterators import Enumerate, Indexing, Iterator
from .lifetimes import is_short_lived
from .ordering import Ordering
from .pending import Write
from .recorder import Recorder
from .stops import Cut, Fallback, Severity
from .unlisted import UnmadeList, answer
from .values import Call, Constructed, Frame, Function, Instance, Method, Ref, Value, Virtual

_END_OF_ROUND = "the end of a loop's round"
_MOST_COLD_STEPS = 64
_STATEMENT_ENDS = Kind.STORE, Kind.POP, Kind.JUMP_IF, Kind.JUMP_IF_DONE
_RANGE_ITERATOR: type = type(iter(range(1)))
_PLAIN_ITERATORS: set[type] = {_RANGE_ITERATOR, type(iter((0,))), type(iter([0]))}
_PLAIN_ITERATORS |= {itertools.product, itertools.permutations, itertools.combinations}
_PLAIN_ITERATORS |= {itertools.combinations_with_replacement}


class Settings(NamedTuple):
    is_strict: bool
    is_wide: bool
    patience: policy.Patience
    # It is `loops.entering.entered`, which is built on the tracer and so cannot be imported here.
    enter_loop: Callable[
        [Recorder, Sites, Sequence[Frame], "Settings"], tuple[RunLoop | None, Loop]
    ]


class _Stop(NamedTuple):
    """A `Fallback` or, without a severity, a `Cut`. Unlike them, it holds no traceback."""

    reason: str
    severity: Severity | None
    replacement: Callable[..., object] | None = None  # It runs in place of the step's `[]`.


class _Restart(Exception):
    pass


def record(
    sites: Sites,
    site: Site,
    state: State,
    settings: Settings,
    resumes_in_cpython: bool,
    pauses: Mapping[int, int] | None = None,
) -> tuple[Block, dict[Register, Step]]:
    """Return the block, and the steps that NumPy does inside it.

    With `resumes_in_cpython`, the block hands the innermost frame to CPython as soon as it can.
    CPython hands it back at the `pauses`.
    """
    unshared = [n for n in range(len(state) - 1) if is_unshared(state, n)]
    recorder, stops = Recorder(site, state[1:], unshared), dict[int, _Stop]()
    try:
        with float_errors.warnings_raised():
            while True:
                try:
                    attempt = _Attempt(recorder, sites, settings, stops)
                    return attempt.block(resumes_in_cpython, pauses), recorder.steps
                except _Restart:
                    pass
                except Unbuildable as error:
                    stops[error.value.step] = _stop_for(error.value, stops.values())
    finally:
        recorder.close()


def _stop_for(unbuildable: Virtual, stops: Iterable[_Stop]) -> _Stop:
    """Return how to run the step that made an object which cannot outlive its block."""
    if isinstance(unbuildable, Selected) and unbuildable.is_unsampled:
        return _Stop("a selection by a mask", None)
    if isinstance(unbuildable, Selected):
        return _Stop("a selection by a mask", Severity.SILENT, alone.compact)
    breaks = (stop for stop in stops if stop.severity is Severity.BREAK)
    return next(breaks, _Stop("a generator", Severity.SHOWN))


class _Attempt:
    def __init__(
        self, recorder: Recorder, sites: Sites, settings: Settings, stops: dict[int, _Stop]
    ) -> None:
        self._recorder, self._sites, self._settings, self._stops = recorder, sites, settings, stops
        self._interpreter = Interpreter(
            recorder, sites, is_strict=settings.is_strict, is_wide=settings.is_wide
        )
        # The step at which the present statement began, and the writes before it.
        self._statement: tuple[int, list[Write]] = 0, []
        self._t, self._frames = self._interpreter.trace, self._interpreter.frames
        self._exit, self._has_interrupt_handler = ExitBuilder(self._t), False
        self._loops: list[Loop] = []
        self._branches, self._ordering = 0, Ordering(self._t)

    def block(self, resumes_in_cpython: bool, pauses: Mapping[int, int] | None) -> Block:
        site, inputs, frames = self._recorder.site, iter(self._recorder.inputs), self._frames
        for scope, pc, is_bound, _, declined, compiled_loop, unlisted in site.positions:
            slots: list[Value] = [next(inputs) if each else NULL for each in is_bound]
            for n in (n for n in unlisted if n < len(slots)):
                slots[n] = UnmadeList(typing.cast(Ref, slots[n]))
            count = len(scope.routine.variables)
            frames.append(
                Frame(scope, pc, slots[:count], slots[count:], None, None, declined, compiled_loop)
            )
            self._has_new_interrupt_handler(frames[-1])
        self._has_interrupt_handler = any(each.interrupt_handler for each in frames)
        self._t.pending.is_closed = any(each.compiled_loop is not None for each in frames)
        if frames and site.positions[-1].within:
            return self._jump("the edge of a try or with statement")
        if site.caller:
            block = self._deliver(next(inputs))
        elif frames:
            block = None
        else:
            request = Request(self._first_call(*inputs), 0)
            block = (
                self._external(request, request.call, "", Severity.SILENT)
                if resumes_in_cpython
                else self._call(request)
            )
        while block is None:
            frame = frames[-1]
            # The library's functions are only quick when they are traced.
            is_users = id(frame.scope.names) not in own_namespaces
            if (
                resumes_in_cpython
                and is_users
                and frame.scope.routine.origins[frame.pc].offset is not None
            ):
                # The steps so far may have led to another frame, or out of the loop.
                is_own = (
                    pauses
                    and len(frames) == len(site.positions)
                    and frame.scope is site.positions[-1].scope
                )
                if is_own and outermost_loop(frame.scope.routine, frame.pc):
                    return self._leave("the rest of a loop, in Python", Severity.SHOWN, pauses)
                return self._leave("it would cost more than it saves", Severity.SHOWN)
            block = self._step(frame)
            if block is None and (conflict := self._ordering.conflict()):
                self._cut_before(*conflict)
            if self._statement[0] > self._interpreter.steps:
                self._ordering.begin_statement(self._statement[0])
        return block

    def _cut_before(self, first: int, reason: str) -> None:
        if 1 < first <= self._interpreter.steps and first not in self._stops:
            self._stops[first] = _Stop(reason, None)
            raise _Restart

    def _first_call(self, function: Ref, args: Ref, keywords: Ref) -> Call:
        args.kind, keywords.kind = tuple, dict
        is_function = type(self._t.example(function)) is types.FunctionType
        return Call(
            intrinsics.call_unpacked,
            (self._recorder.pin(function) if is_function else function, args, keywords),
        )

    def _step(self, frame: Frame) -> Block | None:
        interpreter, pc = self._interpreter, frame.pc
        # An interrupt is delivered at the start of its block, which must have the same handlers.
        handler = frame.handler
        if self._has_new_interrupt_handler(frame):
            is_inside = self._is_atomic() and handler and len(frame.stack) >= handler.depth
            return self._jump("the edge of a try or with statement", handler if is_inside else None)
        if block := self._at_loops(frame):
            return block
        interpreter.steps += 1
        if (stop := self._stops.get(interpreter.steps)) and stop.severity is None:
            return self._jump(stop.reason)
        if (kind := frame.scope.routine.operations[pc].kind) in _STATEMENT_ENDS:
            self._statement = interpreter.steps + 1, self._t.pending.writes
        self._ordering.has_called |= kind is Kind.CALL
        dropped = _dropped_by_next_step(frame)
        try:
            outcome = interpreter.step(frame)
        except Unsupported as stop:
            return self._leave(stop.reason, stop.severity)
        if isinstance(outcome, Result):
            self._frames.pop()
            return self._deliver(outcome.value) or self._after_dropping(dropped)
        if outcome:
            return self._call(outcome) or self._at_limit()
        if frame.pc <= pc:
            return self._after_round(frame)
        return self._after_branch() if kind is Kind.JUMP_IF else self._after_dropping(dropped)

    def _at_loops(self, frame: Frame) -> Block | None:
        """Note the loops that the frame has left. At the header of a new one, try to compile that."""
        loops, pc, t = flow_of(frame.scope.routine).loops, frame.pc, self._t
        if not loops:
            return None
        if frame.compiled_loop is not None and pc not in loops[frame.compiled_loop]:
            frame.compiled_loop, t.pending.is_closed = None, False
        is_new = pc in loops and pc not in frame.declined
        # In a round that Python does for a compiled loop, each header is tried anew.
        frame.declined = tuple(
            each for each in frame.declined if pc in loops[each] and not (t.is_plain and each == pc)
        )
        if not is_new:
            return None
        iterator = (
            frame.stack[-depth] if (depth := iterator_depth(frame.scope.routine, pc)) else None
        )
        if not self._is_unrolled(iterator, flow_of(frame.scope.routine).depth(pc)):
            # If it was made just before `iter`, nothing else has seen it.
            if isinstance(iterator, Enumerate):
                iterator.is_loops_own = self._interpreter.steps - iterator.step == depth
            if (
                self._interpreter.steps
                or self._recorder.site.caller
                or not self._recorder.site.positions
                or self._recorder.site.positions[-1].unlisted
            ):
                return self._jump("the start of a loop")
            end, loop = self._settings.enter_loop(
                self._recorder, self._sites, self._frames, self._settings
            )
            self._loops.append(loop)
            if end:
                return self._finished(end, "a compiled loop")
        frame.declined += () if t.is_plain else (pc,)
        return None

    def _is_unrolled(self, iterator: Value, depth: int) -> bool:
        if not (isinstance(iterator, Iterator) and iterator.is_unrolled(self._t)):
            return False
        if depth > 1 and isinstance(iterator, Indexing) and iterator.kind is _RANGE_ITERATOR:
            return bool(iterator.count <= policy.MOST_OUTER_INDICES.get(depth, 0))
        return True

    def _after_branch(self) -> Block | None:
        if self._t.pending.nodes or not any(
            each.declined for each in self._recorder.site.positions
        ):
            return None
        self._branches += 1
        return (
            self._jump("many branches in a loop") if self._branches > policy.MOST_BRANCHES else None
        )

    def _after_dropping(self, values: list[Value]) -> Block | None:
        """A block holds its inputs to its end. So it ends where one that has a finalizer may be freed."""
        recorder = self._recorder
        for each in values:
            if not (isinstance(each, Ref) and each.register.number < recorder.site.size):
                continue
            held = (value for frame in self._frames for value in (*frame.variables, *frame.stack))
            if not any(each is value for value in held) and self._has_finalizer(each):
                return self._jump("the end of an object that has a finalizer")
        return None

    def _has_finalizer(self, ref: Ref) -> bool:
        recorder = self._recorder
        if is_short_lived(self._t.made_classes, recorder.example(ref)):
            return bool(recorder.pin(recorder.compute(_can_finalize, ref)))
        return hasattr(ref.kind or recorder.pin(recorder.compute(type, ref)), "__del__")

    def _has_new_interrupt_handler(self, frame: Frame) -> bool:
        routine, before = frame.scope.routine, frame.interrupt_handler
        if (handler := routine.origins[frame.pc].handler) is not frame.handler:
            interrupt_handlers = routine.interrupt_handlers(handler)
            real = (
                each
                for each, is_with in interrupt_handlers
                if not (is_with and _is_errstate(frame, each))
            )
            frame.handler, frame.interrupt_handler = handler, next(real, None)
        return frame.interrupt_handler is not before

    def _after_round(self, frame: Frame) -> Block | None:
        """Only a loop over a virtual iterator is unrolled. One over a real one ends at its `next`."""
        if not (depth := iterator_depth(frame.scope.routine, frame.pc)):
            return self._jump(_END_OF_ROUND)
        is_idle = self._interpreter.work > policy.IDLE_STEPS and not self._t.pending.nodes
        if is_idle and isinstance(frame.stack[-depth], Iterator):
            return self._jump("a loop without array ops")
        return None

    def _at_limit(self) -> Block | None:
        pending = self._t.pending
        is_full = (
            self._interpreter.work > policy.MOST_STEPS
            or len(pending.nodes) > policy.MOST_NODES
            or len(pending.writes) > policy.MOST_WRITES
            or len(self._t.heap.stores) > policy.MOST_STORES
        )
        return self._jump("the limit on a block's length") if is_full and self._frames else None

    def _deliver(self, result: Value) -> Block | None:
        if self._frames:
            if self._awaits_instance(caller := self._frames[-1]):
                caller.stack.pop()
            else:
                caller.stack.append(result)
            return None
        value = self._exit.operand(result)
        self._exit.state(())
        return self._finished(Return(value), "the end of the function")

    def _awaits_instance(self, frame: Frame) -> bool:
        """Return whether the frame's call is a constructor. A site's depth of stack proves that."""
        return bool(frame.stack) and self._t.example(frame.stack[-1]) is INITIALIZING

    def _call(self, request: Request) -> Block | None:
        t, interpreter, call = self._t, self._interpreter, request.call
        if stop := self._stops.get(interpreter.steps):
            return self._stopped(request, call, stop)
        if any(isinstance(arg, UnmadeList) for arg in (*call.args, *call.keywords.values())):
            result = answer(t, call)
            return (
                self._jump("a step on a list")
                if result is NotImplemented
                else self._answer(request, result)
            )
        at_start, is_empty = t.changes, not (t.pending.nodes or t.heap.stores)
        while True:
            before, letters = t.changes, t.letters
            try:
                result = interpreter.dispatch(call)
            except Cut as cut:
                stop, before = _Stop(cut.reason, Severity.SILENT if is_empty else None), at_start
                # Cut before the statement, so that its first views and ops need not outlive the block.
                first, writes = self._statement
                if (
                    cut.is_after_write
                    and writes
                    and writes is t.pending.writes
                    and first < interpreter.steps
                ):
                    self._stops[first] = stop
                    raise _Restart from None
                break
            except Fallback as fallback:
                if fallback.replacement and t.changes == before:
                    return self._external(
                        request, call._replace(function=fallback.replacement), fallback.reason
                    )
                # The user wrote the operator, and not the function that it led to.
                written = request.call if is_operator(request.call.function) else call
                caller = self._frames[-1] if self._frames else None
                # `strict` allows a generator over a string whatever its body does.
                severity = fallback.severity if t.letters == letters else Severity.SILENT
                stop = _Stop(explained(t, written, fallback, caller), severity)
                break
            finally:
                self._note_steps(call)
            if not isinstance(result, Call):
                return self._answer(request, result)
            if result.function is initialized:
                stack, (instance, frame) = self._frames[-1].stack, result.args
                self._answer(request, frame)
                stack += instance, INITIALIZING
                return None
            call = result
        if t.changes != before:
            self._stops[interpreter.steps] = stop
            raise _Restart
        return self._stopped(request, call, stop)

    def _note_steps(self, call: Call) -> None:
        while self._t.by_numpy:
            file, line = self._interpreter.line()
            step = Step(described(self._t, call), line, file=file)
            self._recorder.steps[self._t.by_numpy.pop().register] = step

    def _answer(self, request: Request, result: Value) -> Block | None:
        if self._frames:
            self._interpreter.answer(self._frames[-1], request)
        if isinstance(result, Frame):
            self._frames.append(result)
            return None
        return self._deliver(result)

    def _stopped(self, request: Request, call: Call, stop: _Stop) -> Block:
        if stop.severity is None:
            return self._jump(stop.reason)
        if stop.replacement and call.function is operator.getitem:
            return self._external(request, call._replace(function=stop.replacement), "compact")
        return self._external(request, call, stop.reason, stop.severity)

    def _external(
        self, request: Request, call: Call, reason: str, severity: Severity | None = None
    ) -> Block:
        """Without a severity, the call is of the tilekern op named `reason`, as a group of its own."""
        file, line = self._interpreter.line()
        if self._frames:
            self._interpreter.answer(self._frames[-1], request)
        if severity is Severity.SILENT and self._is_plain_next(call):
            self._frames[-1].stack.append(Constructed(object, next, call.args))
            return self._jump(_END_OF_ROUND)
        if severity is None:
            group = Group((reason,), (line,), (), 0, ended_by="an op that runs alone", file=file)
            return self._exit_through(call, group, f"{reason}, which runs alone")
        event = Break(reason or described(self._t, call), line, file=file)
        for arg in call.args:  # A selection among them is compacted, which may avoid the break.
            self._exit.operand(arg)
        return self._exit_through(*self._judged(call, event, severity), reason)

    def _is_plain_next(self, call: Call) -> bool:
        """Return whether it is a loop's `next` that runs no code and cannot fail, and so needs no frame."""
        is_loops = call.function is next and len(call.args) == 2 and call.args[1] is DONE
        # The example is tested first, since `type_of` refuses a short-lived class.
        is_plain = is_loops and type(self._t.example(call.args[0])) in _PLAIN_ITERATORS
        return is_plain and self._t.type_of(call.args[0]) in _PLAIN_ITERATORS

    def _leave(
        self, reason: str, severity: Severity, pauses: Mapping[int, int] | None = None
    ) -> Block:
        """Let CPython finish the innermost frame, from its present instruction."""
        file, line = self._interpreter.line()
        frame = self._frames[-1]
        routine = frame.scope.routine
        offset = routine.origins[frame.pc].offset
        assert offset is not None
        (*positions, own), values = self._exit.state(self._frames)
        kept = len(values) - sum(own.is_bound)
        result = self._recorder.register().register
        resume = continuation(routine, own.is_bound, offset, pauses)
        build = instructions.Build(result, resume, (Constant(frame.scope.names), *values[kept:]))
        refusal, summary = self._judged(Call(None), Break(reason, line, file=file), severity)
        function = Constant(refusal.function) if refusal.function else result
        site, args = self._sites.at(tuple(positions), True), tuple(map(Constant, refusal.args))
        end = instructions.Call(site, tuple(values[:kept]), function, args, (), summary)
        block = self._finished(end, reason)
        return block._replace(
            instructions=(*block.instructions, build), resumes_in_cpython=not pauses
        )

    def _judged(self, call: Call, event: Break, severity: Severity) -> tuple[Call, Break]:
        if self._frames and id(self._frames[-1].scope.names) in own_namespaces:
            severity = Severity.SILENT  # The library has chosen to leave this step to NumPy.
        if severity is Severity.BREAK and self._settings.is_strict and not self._is_in_record():
            place = f"at line {event.line} of {event.file}"
            message = f"jit: {event.reason}, {place}, is a break; move it out, or drop strict=True"
            return Call(_refuse, (message,)), event
        if severity is Severity.SILENT:
            return call, Step(event.reason, event.line, file=event.file)
        return call, event

    def _is_in_record(self) -> bool:
        """Return whether a dataclass is being made, which `strict` allows whatever that involves."""
        callers = filter(self._awaits_instance, self._frames)
        return any(is_record(self._t.type_of(frame.stack[-2])) for frame in callers)

    def _exit_through(self, call: Call, summary: Break | Group, reason: str) -> Block:
        builder = self._exit
        function, args = builder.operand(call.function), tuple(map(builder.operand, call.args))
        keywords = builder.keywords(call)
        callees = (call.function, *call.args[: call.function is intrinsics.call_unpacked])
        keeps_all = any(map(self._may_read_frames, callees))
        positions, values = builder.state(self._frames, keeps_all=keeps_all)
        site = self._sites.at(positions, True)
        return self._finished(
            instructions.Call(site, (*values,), function, args, keywords, summary), reason
        )

    def _may_read_frames(self, callee: Value) -> bool:
        callee = callee.function if isinstance(callee, Method) else callee
        return isinstance(callee, Function | Instance) or may_read_frames(self._t.example(callee))

    def _is_atomic(self) -> bool:
        return self._has_interrupt_handler and bool(self._t.pending.writes or self._t.heap.stores)

    def _jump(self, reason: str, within: Handler | None = None) -> Block:
        # A dequantized array that outlives its block is held whole. So end before it is made, if possible.
        held = (each for frame in self._frames for each in (*frame.variables, *frame.stack))
        arrays = (each for each in held if isinstance(each, Array))
        steps = {codes.step for codes in map(codes_of, arrays) if codes}
        if first := min((n for n in steps if n > 1 and n not in self._stops), default=0):
            self._stops[first] = _Stop(reason, None)
            raise _Restart
        positions, values = self._exit.state(self._frames, within)
        return self._finished(Jump(self._sites.at(positions, False), tuple(values)), reason)

    def _finished(self, end: Exit, reason: str) -> Block:
        recorder, t = self._recorder, self._t
        planned = self._exit.effects(reason, is_ranked=is_ranking(end))
        effects, end = with_scores_deferred(planned, end, self._exit.unread)
        estimate = policy.BLOCK_TIME + policy.INPUT_TIME * len(t.arrays) + self._exit.time
        if len(recorder.site.positions) >= policy.COLD_FRAMES:
            # The guards' number depends on which extents have varied, so the operations stand for them.
            estimate += policy.COLD_INSTRUCTION_TIME * min(self._interpreter.work, _MOST_COLD_STEPS)
            estimate += policy.COLD_VALUE_TIME * recorder.site.size
        if isinstance(end, instructions.Call) and any(each.declined for each in self._frames):
            estimate += policy.ROUND_CALL_TIME
        served = [selecting.serves(each.recipe) for each in launches_in(effects)]
        has_kernels, estimate = bool(served), estimate + policy.UNBUILT_TIME * served.count(False)
        estimate *= policy.IDLE_ROUND_WEIGHT if reason == _END_OF_ROUND and not has_kernels else 1
        overhead = self._settings.patience.overhead(estimate - t.pending.numpy_time, has_kernels)
        operand = recorder.operand(overhead)
        body = *recorder.needed_for((*effects, end, operand)), *effects
        return Block(
            recorder.site,
            body,
            end,
            operand,
            recorder.may_warn,
            self._is_atomic(),
            loops=(*self._loops,),
        )


def _dropped_by_next_step(frame: Frame) -> list[Value]:
    kind, number, _ = frame.scope.routine.operations[frame.pc]
    if kind is Kind.STORE or kind is Kind.DELETE:
        return [frame.variables[number]]
    if kind is Kind.RETURN:
        return [*frame.variables, *frame.stack]
    return frame.stack[-1:] if kind is Kind.POP else []


def _can_finalize(value: object) -> bool:
    return hasattr(type(value), "__del__")


def _is_errstate(frame: Frame, handler: Handler) -> bool:
    """Return whether a `with` statement's manager is an `np.errstate` that has not been built."""
    slots = frame.stack[max(0, handler.depth - 2) : handler.depth]
    exit_method = next((each for each in reversed(slots) if each is not NULL), None)
    owner = exit_method.owner if isinstance(exit_method, Method) else None
    return isinstance(owner, Constructed) and owner.kind is np.errstate


def _refuse(message: str) -> None:
    raise TypeError(message)
