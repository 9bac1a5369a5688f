"""A decoded code object: its operations, its exception handlers and its live variables."""

import bisect
import dis
import functools
import inspect
import itertools
import sys
import types
from typing import NamedTuple

from .._ir.caching import cached_property
from .decoding import Kind, Operation, decode

NEWEST_KNOWN = 3, 15
JUMPS = Kind.JUMP, Kind.JUMP_IF, Kind.JUMP_IF_DONE
# `resize` counts the references to its array, and a block holds some more.
MAY_RESIZE = "a function that may resize an array in place"
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_READS = Kind.LOAD, Kind.TAKE, Kind.MAKE_CELL, Kind.LOAD_CELL, Kind.STORE_CELL
# These built-in functions, and the functions and methods after them, read their caller's variables.
_BUILTINS_THAT_READ_FRAMES = "locals", "vars", "eval", "exec", "dir", "breakpoint"
_OTHERS_THAT_READ_FRAMES = "_getframe", "currentframe", "eval", "evaluate", "query"
# Neither a kernel, nor an allocation, nor the usual signal handler raises these.
_ORDINARY_ERRORS = frozenset(
    "AttributeError ImportError IndexError KeyError LookupError ModuleNotFoundError NameError "  # noqa: SIM905
    "NotImplementedError OverflowError StopIteration TypeError ValueError ZeroDivisionError".split()
)


class Handler(NamedTuple):
    """An entry of the exception table. Its range and its offset are in bytes."""

    start: int
    end: int
    offset: int
    depth: int
    pushes_lasti: bool


class Origin(NamedTuple):
    """Where an operation comes from."""

    line: int
    handler: Handler | None
    offset: int | None  # Where CPython can take over, if the operation begins an instruction.


class Routine:
    def __init__(self, code: types.CodeType) -> None:
        self.code = code
        cells = [name for name in code.co_cellvars if name not in code.co_varnames]
        self.variables = (*code.co_varnames, *cells, *code.co_freevars)
        self.operations: list[Operation] = []
        self.origins: list[Origin] = []
        self.at_offset: dict[int, int] = {}
        entries = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
        self.handlers = [Handler(*each) for each in entries]
        self._steps = list(dis.get_instructions(code))
        self._interrupt_handlers: dict[Handler, list[tuple[Handler, bool]]] = {}
        self._decode()

    def _decode(self) -> None:
        line, keywords, has_started, first = self.code.co_firstlineno, (), False, None
        for step in self._steps:
            line = (step.positions and step.positions.lineno) or line
            if step.opname == "KW_NAMES":
                keywords = self.code.co_consts[step.arg or 0]
            self.at_offset[step.offset] = len(self.operations)
            # An instruction begins with the prefixes before it, which have no operations.
            first = step.offset if first is None and has_started else first
            for operation in decode(step, keywords):
                self.operations.append(operation)
                self.origins.append(Origin(line, self._handler_at(step.offset), first))
                first = None
            keywords = () if step.opname == "CALL" else keywords
            has_started |= step.opname == "RESUME"
        for n, each in enumerate(self.operations):
            if each.kind in JUMPS:
                self.operations[n] = each._replace(number=self.at_offset[each.number])

    def _handler_at(self, offset: int) -> Handler | None:
        n = bisect.bisect(self.handlers, offset, key=lambda each: each.start)
        return self.handlers[n - 1] if n and offset < self.handlers[n - 1].end else None

    def interrupt_handlers(self, handler: Handler | None) -> list[tuple[Handler, bool]]:
        """List this handler and those around it that an interrupt or a MemoryError would run.

        Each comes with whether it is the handler of a `with` statement.
        """
        if handler is None:
            return []
        if handler not in self._interrupt_handlers:
            n = bisect.bisect_left(self._steps, handler.offset, key=lambda step: step.offset)
            is_with = self._steps[n + 1].opname == "WITH_EXCEPT_START"
            watches = self._steps[n].opname == "PUSH_EXC_INFO" and not self._is_ordinary(n + 1)
            outer = self.interrupt_handlers(self._handler_at(handler.offset))
            self._interrupt_handlers[handler] = [(handler, is_with)] * watches + outer
        return self._interrupt_handlers[handler]

    def _is_ordinary(self, n: int) -> bool:
        """Return whether the `except` clauses from this instruction on name only ordinary errors."""
        step = self._steps[n]
        if step.opname == "CHECK_EXC_MATCH":
            jump = next(each for each in self._steps[n:] if "JUMP" in each.opname)
            n = bisect.bisect_left(self._steps, jump.argval, key=lambda step: step.offset)
            return self._steps[n].opname == "RERAISE" or self._is_ordinary(n)
        is_named = step.opname == "LOAD_GLOBAL" and step.argval in _ORDINARY_ERRORS
        return (is_named or step.opname == "BUILD_TUPLE") and self._is_ordinary(n + 1)

    @cached_property
    def live(self) -> list[int]:
        """For each operation, a bit for each variable whose present value may still be read."""
        live, has_changed = [0] * (len(self.operations) + 1), True
        while has_changed:
            has_changed = False
            for n in reversed(range(len(self.operations))):
                (kind, number, name), handler = self.operations[n], self.origins[n].handler
                raises = kind is Kind.NATIVE and name in ("RERAISE", "RAISE_VARARGS")
                ends = raises or kind in (Kind.JUMP, Kind.RETURN)
                bits = (0 if ends else live[n + 1]) | (live[number] if kind in JUMPS else 0)
                if kind in _READS:
                    bits |= 1 << number
                elif kind in (Kind.STORE, Kind.DELETE):
                    bits &= ~(1 << number)
                elif kind is Kind.NATIVE and not ends:
                    bits = -1
                bits |= live[self.at_offset[handler.offset]] if handler else 0
                has_changed, live[n] = has_changed or bits != live[n], bits
        return live

    @cached_property
    def returns_none(self) -> bool:
        targets = {each.number for each in self.operations if each.kind in JUMPS}
        pairs = enumerate(itertools.pairwise(self.operations), 1)
        return not self.code.co_flags & _RESUMABLE and all(
            before.kind is Kind.PUSH and before.value is None and n not in targets
            for n, (before, each) in pairs
            if each.kind is Kind.RETURN
        )

    @cached_property
    def resizers(self) -> list[str]:
        """The globals whose `resize` it uses. That is an obstacle too, unless they are modules."""
        pairs = itertools.pairwise(self._steps)
        uses = (
            before
            for before, step in pairs
            if step.opcode in dis.hasname and step.argval == "resize"
        )
        return [*dict.fromkeys(each.argval for each in uses if each.opname == "LOAD_GLOBAL")]

    @cached_property
    def obstacle(self) -> str | None:
        """Why the function must run as it is, if it must."""
        code = self.code
        if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
            return "a coroutine"
        if not code.co_flags & inspect.CO_OPTIMIZED:
            return "code that is no function's"
        for before, step in itertools.pairwise(self._steps):
            # From Python 3.13 one instruction may load two variables.
            owner = (
                before.argval[-1]
                if type(before.argval) is tuple and before.argval
                else before.argval
            )
            is_own = owner == "self" and step.opname != "LOAD_GLOBAL" and not step.is_jump_target
            if step.opcode not in dis.hasname or is_own:
                continue
            is_global = step.opname == "LOAD_GLOBAL"
            if step.argval in _OTHERS_THAT_READ_FRAMES + _BUILTINS_THAT_READ_FRAMES * is_global:
                return f"a function that uses {step.argval}"
            has_global_owner = before.opname == "LOAD_GLOBAL" and not step.is_jump_target
            if step.argval == "resize" and not (is_global or has_global_owner):
                return MAY_RESIZE
        cleanups = (self.operations[self.at_offset[each.offset]] for each in self.handlers)
        if code.co_flags & inspect.CO_GENERATOR and any(
            each.value != "STOPITERATION_ERROR" for each in cleanups
        ):
            return "a generator that handles exceptions"
        return None


def routine_of(code: types.CodeType) -> Routine | None:
    """Return None on a Python whose bytecode is not known."""
    return _routine_of(code, id(code)) if sys.version_info[:2] <= NEWEST_KNOWN else None


@functools.lru_cache(2048)
def _routine_of(code: types.CodeType, identity: int) -> Routine:
    """The identity is part of the key because code from two files may compare equal."""
    return Routine(code)
