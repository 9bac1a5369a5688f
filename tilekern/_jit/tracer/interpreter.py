"""Runs a frame's operations on the tracer's values, one at a time."""

import inspect
import sys
import types
from typing import NamedTuple, cast

from ..._bytecode.decoding import Kind, Operation, StackCall
from ..._bytecode.intrinsics import DONE, NULL
from .. import policy
from ..program.instructions import Relation
from ..program.sites import Sites
from .calls import dispatch
from .effects import own_namespaces
from .iterators import Generator
from .recorder import Recorder
from .stops import Fallback, Severity, silently
from .trace import Trace
from .values import Call, Cell, Frame, Function, Ref, Value

_LAZY_IMPORT = getattr(types, "LazyImportType", None)


class Unsupported(Exception):
    """The operation cannot be traced or made a call. CPython has to finish the frame."""

    def __init__(self, reason: str, severity: Severity) -> None:
        self.reason, self.severity = reason, severity


class Request(NamedTuple):
    """An operation's call, whose result replaces so many slots of the stack."""

    call: Call
    pops: int


class Result(NamedTuple):
    """The value that a frame has returned or yielded."""

    value: Value
    is_final: bool


class Interpreter:
    def __init__(self, recorder: Recorder, sites: Sites, *, is_strict: bool, is_wide: bool) -> None:
        self.trace = Trace(recorder, self, sites.made_classes, is_strict=is_strict, is_wide=is_wide)
        self.frames: list[Frame] = []  # Those at which the block may end.
        self.steps = 0  # Operations of those frames.
        self.work = 0  # All operations, also those inside rules.
        self._sites = sites
        self._nested: list[Frame] = []

    def line(self) -> tuple[str, int]:
        """Return the user's file and line, which the library's frames do not count for."""
        for frame in reversed(self.frames):
            if id(frame.scope.names) not in own_namespaces:
                routine = frame.scope.routine
                pc = frame.pc if frame is self.frames[-1] else frame.pc - 1
                return routine.code.co_filename, routine.origins[pc].line
        return "", 0

    def dispatch(self, call: Call) -> Value:
        """Take one step of a call. The result is a value, a further `Call`, or a `Frame` to enter."""
        result = dispatch(self.trace, self._sites, call, self.frames + self._nested)
        if isinstance(result, Frame) and result.scope.routine.code.co_flags & inspect.CO_GENERATOR:
            self._run(result)
            return Generator(result, self.steps)
        return result

    def call(self, function: Value, /, *args: Value, **keywords: Value) -> Value:
        return self._completed(Call(function, args, keywords))

    def resume(self, frame: Frame) -> Value:
        if frame in self._nested:
            raise silently()
        value, is_final = self._run(frame)
        return DONE if is_final else value

    def _completed(self, result: Value) -> Value:
        try:
            while isinstance(result, Call):
                result = self.dispatch(result)
        except Fallback as stop:
            stop.replacement = None  # It is the outer step that runs for real.
            raise
        return self._run(result).value if isinstance(result, Frame) else result

    def _run(self, frame: Frame) -> Result:
        """Run a frame inside a rule, where the block cannot end."""
        self._nested.append(frame)
        self.trace.consumers += 1
        try:
            while not isinstance(outcome := self.step(frame), Result):
                routine = frame.scope.routine
                if self.work > policy.MOST_STEPS or routine.interrupt_handlers(
                    routine.origins[frame.pc].handler
                ):
                    raise silently()
                if outcome:
                    self.answer(frame, outcome, self._completed(outcome.call))
            return outcome
        except Unsupported as stop:
            raise Fallback(stop.reason) from None
        finally:
            self._nested.pop()
            self.trace.consumers -= 1

    def answer(self, frame: Frame, request: Request, *result: Value) -> None:
        """Finish the operation that made the request. Without a result, that is pushed later."""
        frame.stack[len(frame.stack) - request.pops :] = result
        frame.pc += 1

    def step(self, frame: Frame) -> Request | Result | None:
        """Do the frame's next operation, or return the call that it needs without changing anything."""
        operation, stack = frame.scope.routine.operations[frame.pc], frame.stack
        kind, number, value = operation
        self.work += 1
        if kind is Kind.APPLY:
            function, depths, constants = cast(StackCall, value)
            return Request(Call(function, (*(stack[-n] for n in depths), *constants)), number)
        if kind is Kind.CALL:
            return Request(self._call_on_stack(frame, number), number + 3)
        if kind in (Kind.RETURN, Kind.YIELD, Kind.START_GENERATOR):
            frame.pc += 1
            return Result(
                None if kind is Kind.START_GENERATOR else stack.pop(), kind is Kind.RETURN
            )
        if kind in (Kind.JUMP, Kind.JUMP_IF, Kind.JUMP_IF_DONE):
            frame.pc = number if self._jumps(operation, stack) else frame.pc + 1
            return None
        self._move(frame, operation)
        frame.pc += 1
        return None

    def _jumps(self, operation: Operation, stack: list[Value]) -> bool:
        if operation.kind is Kind.JUMP:
            return True
        if operation.kind is Kind.JUMP_IF:
            return self.trace.resolve(stack.pop()) is operation.value
        item = stack[-1]
        if item is DONE or (isinstance(item, Ref) and self.trace.test(item, Relation.IS, DONE)):
            del stack[len(stack) - cast(int, operation.value) :]
            return True
        return False

    def _call_on_stack(self, frame: Frame, count: int) -> Call:
        first, second, *args, names = frame.stack[-count - 3 :]
        function = second if first is NULL else first
        args = args if first is NULL or second is NULL else [second, *args]
        routine = frame.scope.routine
        if (
            not args
            and "__class__" in routine.code.co_freevars
            and self.trace.example(function) is super
        ):
            function, instance = self.trace.resolve(function), frame.variables[0]
            if instance is not NULL and routine.code.co_argcount:  # Otherwise the real call raises.
                owner = self._content(frame.variables[routine.variables.index("__class__")])
                is_cell = routine.variables[0] in routine.code.co_cellvars
                args = [owner, self._content(instance) if is_cell else instance]
        keywords = cast(tuple[str, ...], self.trace.constant(names))
        split = len(args) - len(keywords)
        return Call(function, tuple(args[:split]), dict(zip(keywords, args[split:], strict=True)))

    def _move(self, frame: Frame, operation: Operation) -> None:
        """Do an operation that only moves values between the stack, variables, cells and globals."""
        (kind, number, value), stack, variables, t = (
            operation,
            frame.stack,
            frame.variables,
            self.trace,
        )
        match kind:
            case Kind.PUSH:
                stack.append(value)
            case Kind.POP:
                stack.pop()
            case Kind.COPY:
                stack.append(stack[-number])
            case Kind.SWAP:
                stack[-1], stack[-number] = stack[-number], stack[-1]
            case Kind.SPREAD:
                stack += reversed(t.tuple_items(stack.pop(), sys.maxsize))
            case Kind.LOAD:
                stack.append(_bound(variables[number]))
            case Kind.TAKE:
                stack.append(variables[number])
                variables[number] = NULL
            case Kind.STORE:
                variables[number] = stack.pop()
            case Kind.DELETE:
                _bound(variables[number])
                variables[number] = NULL
            case Kind.MAKE_CELL:
                variables[number] = Cell(variables[number])
            case Kind.LOAD_CELL:
                stack.append(self._content(variables[number]))
            case Kind.STORE_CELL:
                t.changes += 1
                if isinstance(cell := variables[number], Cell):
                    cell.value = stack.pop()
                else:
                    t.heap.write_cell(cell, stack.pop())
            case Kind.GLOBALS:
                stack.append(frame.scope.names)
            case Kind.LOAD_GLOBAL:
                stack.append(self._global(frame, cast(str, value)))
            case Kind.MAKE_FUNCTION:
                stack.append(Function(cast(types.CodeType, t.resolve(stack.pop())), frame.scope))
            case Kind.SET_FUNCTION_PART:
                cast(Function, stack[-1]).parts[cast(str, value)] = stack.pop(-2)
            case _:
                is_raise = value in ("RAISE_VARARGS", "RERAISE")
                raise Unsupported(
                    f"the instruction {value}", Severity.SILENT if is_raise else Severity.BREAK
                )

    def _content(self, cell: Value) -> Value:
        try:
            return _bound(cell.value if isinstance(cell, Cell) else self.trace.heap.read_cell(cell))
        except Fallback:
            return _bound(NULL)

    def _global(self, frame: Frame, name: str) -> Value:
        scope, t = frame.scope, self.trace
        if id(scope.names) in own_namespaces:
            return scope.names.get(name, scope.builtins.get(name))
        value = t.heap.read(scope.names, name)
        value = t.heap.read(scope.builtins, name) if value is NULL else value
        if type(t.example(value)) is _LAZY_IMPORT:
            t.type_of(value)
            raise Unsupported("a lazy import", Severity.SILENT)
        return _bound(value)


def _bound(value: Value) -> Value:
    if value is NULL:
        raise Unsupported("a name without a value", Severity.SILENT)
    return value
