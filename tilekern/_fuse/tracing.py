"""Reads a function's bytecode into an expression. It needs no source, so it works at a prompt too.

Without loops every jump is forward. So instructions are taken once, in order, and where paths meet
their values are merged by `select`.
"""

import builtins
import dis
import operator
import types
from dataclasses import dataclass
from typing import Any

from .._bytecode import intrinsics
from .._bytecode.decoding import Kind, Operation, StackCall, decode
from .._bytecode.intrinsics import NULL
from . import bytecode, calls
from .calls import OPERATORS, Unsupported
from .expression import SELECT, TRUTH, Expression, Traced, Writer

_CONSTRUCTS = {  # by a part of the opcode's name
    **{"ITER": "a loop", "BACKWARD": "a loop", "SUBSCR": "indexing", "SLICE": "indexing"},
    **{"RAISE": "raise", "ASSERT": "assert", "IMPORT": "import"},
    **{
        "FUNCTION_EX": "a call with *",
        "FUNCTION": "a nested function",
        "CLOSURE": "a nested function",
    },
    **{"LIST": "a list", "MAP": "a dict", "SET": "a set", "FORMAT": "an f-string", "WITH": "with"},
    **{"CONTAINS": "the operator in", "AND_CLEAR": "a loop"},
    **{
        "IS_OP": "the operator is",
        "NONE": "the operator is",
        "GENERATOR": "yield",
        "DELETE": "del",
    },
    **{"STORE": "an assignment to other than a local"},
}
_TO_BOOL = Operation(Kind.APPLY, 1, StackCall(bool, (1,), ()))


@dataclass
class _Path:
    condition: Traced | None  # None is always
    variables: dict[str, Any]
    stack: list[Any]

    def pop(self, count: int) -> list[Any]:
        taken, self.stack = (
            self.stack[len(self.stack) - count :],
            self.stack[: len(self.stack) - count],
        )
        return taken


def trace(function: types.FunctionType) -> Expression:
    return _Tracer(function).run()


def _unsupported(step: dis.Instruction) -> Unsupported:
    name = step.opname
    if name == "BINARY_OP":
        return Unsupported("indexing" if step.argrepr == "[]" else "the operator @")
    return Unsupported(next((what for part, what in _CONSTRUCTS.items() if part in name), name))


def _copied_endings(steps: list[dis.Instruction]) -> dict[int, int]:
    """Some Pythons copy a short ending into each branch. This gives each copy's offset the last one's, so
    that the paths meet where they do in the source.
    """
    last: dict[tuple[Any, ...], int] = {}
    originals, ending = {}, tuple[Any, ...]()
    for step in reversed(steps):
        if step.opname == "RETURN_VALUE":
            ending = (step.positions,)
        elif ending and step.opcode not in dis.hasjrel and not step.opname.startswith(("R", "KW")):
            ending = *ending, step.opname.replace("_BORROW", ""), step.arg, step.positions
            if last.setdefault(ending, step.offset) != step.offset:
                originals[step.offset] = last[ending]
        else:
            ending = ()
    return originals


class _Tracer:
    def __init__(self, function: types.FunctionType) -> None:
        code = function.__code__
        self._function, self._code = function, code
        self._writer = Writer(code.co_argcount + code.co_kwonlyargcount)
        start = _Path(None, dict(zip(code.co_varnames, self._writer.operands, strict=False)), [])
        self._arriving: dict[int, list[_Path]] = {0: [start]}
        self._returned: list[_Path] = []
        self._keywords: tuple[str, ...] = ()
        cells = [name for name in code.co_cellvars if name not in code.co_varnames]
        self._names = *code.co_varnames, *cells, *code.co_freevars

    def run(self) -> Expression:
        path, line = None, self._code.co_firstlineno
        protected = {entry.start for entry in dis.Bytecode(self._code).exception_entries}  # type: ignore[attr-defined]
        steps = [*dis.get_instructions(self._code)]
        originals = _copied_endings(steps)
        try:
            for step in steps:
                paths = self._arriving.pop(step.offset, []) + ([path] if path else [])
                if step.offset in originals:
                    self._arriving.setdefault(originals[step.offset], []).extend(paths)
                    path = None
                elif paths:
                    line = (step.positions and step.positions.lineno) or line
                    if step.offset in protected:
                        raise Unsupported("try")
                    path = self._take(step, self._merged(paths))
        except Unsupported as error:
            raise TypeError(
                f"fuse: {error} is not supported, in {self._function.__name__} at line {line} of "
                f"{self._code.co_filename}; use operators, if, tilekern's ops, fused functions and math"
            ) from None
        return self._writer.finish(self._merged(self._returned).stack)

    def _merged(self, paths: list[_Path]) -> _Path:
        *others, path = paths
        for other in reversed(others):
            names = path.variables.keys() & other.variables.keys()
            path = _Path(
                self._writer.call("logical_or", other.condition, path.condition),
                {
                    n: self._either(other, other.variables[n], path.variables[n])
                    for n in sorted(names)
                },
                [self._either(other, *pair) for pair in zip(other.stack, path.stack, strict=True)],
            )
        return path

    def _either(self, first: _Path, on_first: Any, otherwise: Any) -> Any:
        if on_first is otherwise:
            return on_first
        if type(on_first) is type(otherwise) is tuple and len(on_first) == len(otherwise):
            return tuple(
                self._either(first, *pair) for pair in zip(on_first, otherwise, strict=True)
            )
        if not (calls.is_number(on_first) and calls.is_number(otherwise)):
            raise Unsupported("a choice between values that are not numbers")
        return self._writer.call(SELECT, first.condition, on_first, otherwise)

    def _take(self, step: dis.Instruction, path: _Path) -> _Path | None:
        """Return the path on to the next instruction, if there is one."""
        operations = decode(step, self._keywords)
        if step.opname in ("KW_NAMES", "CALL"):
            self._keywords = () if step.opname == "CALL" else self._code.co_consts[step.arg or 0]
        for operation in operations:
            kind, number, value = operation
            if kind is Kind.RETURN:
                self._return(path)
                return None
            if kind in (Kind.JUMP, Kind.JUMP_IF):
                if number <= step.offset:
                    raise Unsupported("a loop")
                if not self._jump(number, value, path):
                    return None
            elif kind is Kind.APPLY:
                # A jump and `not` take the truth themselves, and a comparison is one already.
                if operation != _TO_BOOL or len(operations) == 1:
                    self._apply(step, number, value, path)
            elif not self._move(operation, path):
                raise _unsupported(step)
        return path

    def _return(self, path: _Path) -> None:
        result = path.stack[-1]
        results = list(result) if type(result) is tuple and len(result) > 1 else [result]
        for each in results:
            if not calls.is_number(each):
                raise Unsupported(f"returning {calls.described(each)}")
        if self._returned and len(results) != len(self._returned[0].stack):
            raise Unsupported("returning another number of results than before")
        self._returned.append(_Path(path.condition, {}, results))

    def _jump(self, target: int, jumps_if: object, path: _Path) -> bool:
        """Send a path to the target. Return whether this one goes on too. None always jumps."""
        tested = None if jumps_if is None else path.stack.pop()
        if not calls.is_number(tested) and tested is not None:
            raise Unsupported(f"the truth of {calls.described(tested)}")
        arriving = self._arriving.setdefault(target, [])
        if type(tested) is not Traced:
            if jumps_if is not None and bool(tested) != jumps_if:
                return True
            arriving.append(path)
            return False
        path.condition, jumps = [
            self._writer.both(
                path.condition, self._writer.call(TRUTH if holds else "logical_not", tested)
            )
            for holds in (not jumps_if, jumps_if)
        ]
        arriving.append(_Path(jumps, dict(path.variables), [*path.stack]))
        return True

    def _move(self, operation: Operation, path: _Path) -> bool:
        """Do an operation other than a jump or `APPLY`. Return whether it is supported."""
        (kind, number, value), stack = operation, path.stack
        match kind:
            case Kind.PUSH if value is AssertionError:
                raise Unsupported("assert")
            case Kind.PUSH:
                stack.append(value)
            case Kind.POP:
                stack.pop()
            case Kind.COPY:
                stack.append(stack[-number])
            case Kind.SWAP:
                stack[-1], stack[-number] = stack[-number], stack[-1]
            case Kind.SPREAD:
                stack += reversed(stack.pop())
            case Kind.LOAD if number >= self._code.co_nlocals:  # It loads a cell for a closure.
                raise Unsupported("a nested function")
            case Kind.LOAD:
                if (name := self._names[number]) not in path.variables:
                    raise Unsupported(f"reading {name!r}, which not every path assigns,")
                stack.append(path.variables[name])
            case Kind.STORE:
                path.variables[self._names[number]] = stack.pop()
            case Kind.LOAD_GLOBAL:
                stack.append(self._captured(kind, str(value)))
            case Kind.LOAD_CELL:
                stack.append(self._captured(kind, self._names[number]))
            case Kind.CALL:
                keywords = stack.pop()
                named = dict(zip(keywords, path.pop(len(keywords)), strict=True))
                slots = path.pop(number - len(keywords) + 2)
                function, *args = (each for each in slots if each is not NULL)
                result = calls.call(self._writer, path.condition, function, args, named)
                path.stack.append(result)
            case _:
                return kind is Kind.MAKE_CELL
        return True

    def _apply(self, step: dis.Instruction, pops: int, call: Any, path: _Path) -> None:
        function, args = call.function, [*(path.stack[-n] for n in call.depths), *call.constants]
        path.pop(pops)
        if function in OPERATORS:
            result = calls.apply(self._writer, path.condition, OPERATORS[function], *args)
        elif function is bool and type(args[0]) is Traced:
            result = self._writer.call(TRUTH, *args)
        elif function is bool:
            result = bool(*args) if calls.is_number(*args) else args[0]
        elif function is getattr:
            if type(args[0]) is Traced or not hasattr(*args):
                raise Unsupported(f"the attribute {args[1]!r}")
            result = getattr(*args)
        elif function is intrinsics.build_tuple:
            result = tuple(args)
        elif function is operator.getitem and [*map(type, args)] == [tuple, int]:
            if not -len(args[0]) <= args[1] < len(args[0]):
                raise Unsupported("an index out of range")
            result = function(*args)
        elif (
            function is intrinsics.unpack
            and type(args[0]) is tuple
            and args[1:] == [len(args[0]), None]
        ):
            result = args[0]
        else:
            raise _unsupported(step)
        path.stack.append(result)

    def _captured(self, kind: Kind, name: str) -> Any:
        function = self._function
        try:
            if kind is Kind.LOAD_GLOBAL:
                return bytecode.global_value(vars(builtins) | function.__globals__, name)
            cells = dict(zip(self._code.co_freevars, function.__closure__ or (), strict=True))
            if name not in cells:
                raise Unsupported("a nested function")
            return cells[name].cell_contents
        except (KeyError, ValueError):
            raise Unsupported(f"the name {name!r}, which has no value yet,") from None
