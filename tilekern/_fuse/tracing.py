"""Reads a function's bytecode into an expression. It needs no source, so it works at a prompt too.

Without loops every jump is forward. So instructions are taken once, in order, and where paths meet
their values are merged by `select`.
"""

import builtins
import dis
import types
from dataclasses import dataclass
from typing import Any

from . import bytecode, calls
from .calls import OPERATORS, Unsupported
from .expression import SELECT, TRUTH, Expression, Traced, Writer

_NO_EFFECT = {
    "RESUME",
    "NOP",
    "NOT_TAKEN",
    "PRECALL",
    "COPY_FREE_VARS",
    "EXTENDED_ARG",
    "MAKE_CELL",
    "TO_BOOL",
}
_CONSTRUCTS = {  # by a part of the opcode's name
    **{"ITER": "a loop", "BACKWARD": "a loop", "SUBSCR": "indexing", "SLICE": "indexing"},
    **{"RAISE": "raise", "ASSERT": "assert", "IMPORT": "import"},
    **{
        "FUNCTION_EX": "a call with *",
        "FUNCTION": "a nested function",
        "CLOSURE": "a nested function",
    },
    **{"LIST": "a list", "MAP": "a dict", "SET": "a set", "FORMAT": "an f-string", "WITH": "with"},
    "CONTAINS": "the operator in",
    **{
        "IS_OP": "the operator is",
        "NONE": "the operator is",
        "GENERATOR": "yield",
        "DELETE": "del",
    },
    **{"STORE": "an assignment to other than a local"},
}
_UNARY = {"UNARY_NEGATIVE": "negative", "UNARY_NOT": "logical_not", "UNARY_INVERT": "invert"}
_UNARY |= dict.fromkeys(("UNARY_POSITIVE", "INTRINSIC_UNARY_POSITIVE"), "positive")
_NULL = object()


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
        """Returns the path on to the next instruction, if there is one."""
        name, argument = step.opname.replace("_BORROW", ""), step.argval
        if step.opcode in dis.hasjrel and "NONE" not in name and "JUMP" in name:
            return self._jump(name, step, path)
        if name in ("RETURN_VALUE", "RETURN_CONST"):
            result = path.stack[-1] if name == "RETURN_VALUE" else argument
            results = list(result) if type(result) is tuple and len(result) > 1 else [result]
            for each in results:
                if not calls.is_number(each):
                    raise Unsupported(f"returning {calls.described(each)}")
            if self._returned and len(results) != len(self._returned[0].stack):
                raise Unsupported("returning another number of results than before")
            self._returned.append(_Path(path.condition, {}, results))
            return None
        if name == "TO_BOOL" and calls.is_number(path.stack[-1]):
            tested = path.stack.pop()
            path.stack.append(
                self._writer.call(TRUTH, tested) if type(tested) is Traced else bool(tested)
            )
        elif name not in _NO_EFFECT and not (
            self._move(name, step, path) or self._compute(name, step, path)
        ):
            raise Unsupported(
                next((what for part, what in _CONSTRUCTS.items() if part in name), name)
            )
        return path

    def _jump(self, name: str, step: dis.Instruction, path: _Path) -> _Path | None:
        if step.argval <= step.offset:
            raise Unsupported("a loop")
        arriving = self._arriving.setdefault(step.argval, [])
        if "_IF_" not in name:
            arriving.append(path)
            return None
        tested = path.stack.pop()
        if not calls.is_number(tested) and tested is not None:
            raise Unsupported(f"the truth of {calls.described(tested)}")
        kept, jumps_if = [tested] * name.endswith("OR_POP"), "TRUE" in name
        if type(tested) is not Traced:
            if bool(tested) != jumps_if:
                return path
            arriving.append(_Path(path.condition, path.variables, path.stack + kept))
            return None
        stays, jumps = (
            self._writer.both(
                path.condition, self._writer.call(TRUTH if holds else "logical_not", tested)
            )
            for holds in (not jumps_if, jumps_if)
        )
        arriving.append(_Path(jumps, dict(path.variables), path.stack + kept))
        return _Path(stays, path.variables, path.stack)

    def _move(self, name: str, step: dis.Instruction, path: _Path) -> bool:
        """The instructions that compute nothing."""
        stack, argument = path.stack, step.argval
        if name.startswith(("LOAD_FAST", "STORE_FAST")):  # some do two of them
            actions = [word for word in name.split("_") if word in ("LOAD", "STORE")]
            for action, variable in zip(
                actions, argument if len(actions) > 1 else [argument], strict=True
            ):
                if action == "STORE":
                    path.variables[variable] = stack.pop()
                elif variable in path.variables:
                    stack.append(path.variables[variable])
                else:
                    raise Unsupported(f"reading {variable!r}, which not every path assigns,")
        elif name in ("LOAD_CONST", "LOAD_SMALL_INT"):
            stack.append(argument)
        elif name == "LOAD_COMMON_CONSTANT":
            if (constant := bytecode.common_constant(step)) is AssertionError:
                raise Unsupported("assert")
            stack.append(constant)
        elif name in ("LOAD_GLOBAL", "LOAD_DEREF"):
            stack += [*[_NULL] * (" + " in step.argrepr), self._captured(name, argument)]
        elif name in ("LOAD_ATTR", "LOAD_METHOD"):
            owner = stack.pop()
            if type(owner) is Traced or not hasattr(owner, argument):
                raise Unsupported(f"the attribute {argument!r}")
            is_method = name == "LOAD_METHOD" or "NULL|self" in step.argrepr
            stack += [getattr(owner, argument), *[_NULL] * is_method]
        elif name == "PUSH_NULL":
            stack.append(_NULL)
        elif name == "POP_TOP":
            stack.pop()
        elif name == "COPY":
            stack.append(stack[-argument])
        elif name == "SWAP":
            stack[-1], stack[-argument] = stack[-argument], stack[-1]
        elif name == "BUILD_TUPLE":
            items = tuple(path.pop(argument))
            path.stack.append(items)
        elif name == "UNPACK_SEQUENCE" and type(stack[-1]) is tuple and len(stack[-1]) == argument:
            stack += reversed(stack.pop())
        elif name == "KW_NAMES":
            self._keywords = self._code.co_consts[step.arg or 0]
        else:
            return False
        return True

    def _compute(self, name: str, step: dis.Instruction, path: _Path) -> bool:
        writer, condition = self._writer, path.condition
        is_index = name == "BINARY_SUBSCR" or step.argrepr == "[]"
        if is_index and type(path.stack[-2]) is tuple and type(path.stack[-1]) is int:
            items, index = path.pop(2)
            if not -len(items) <= index < len(items):
                raise Unsupported("an index out of range")
            result = items[index]
        elif name in ("BINARY_OP", "COMPARE_OP"):
            symbol = step.argrepr.removesuffix("=") if name == "BINARY_OP" else step.argval
            if symbol not in OPERATORS:
                raise Unsupported("indexing" if symbol == "[]" else f"the operator {symbol}")
            result = calls.apply(writer, condition, OPERATORS[symbol], *path.pop(2))
        elif op := _UNARY.get(step.argrepr if "INTRINSIC" in name else name):
            result = calls.apply(writer, condition, op, *path.pop(1))
        elif name in ("CALL", "CALL_KW"):
            keywords = path.stack.pop() if name == "CALL_KW" else self._keywords
            self._keywords = ()
            named = dict(zip(keywords, path.pop(len(keywords)), strict=True))
            function, *args = (
                each for each in path.pop(step.argval - len(keywords) + 2) if each is not _NULL
            )
            result = calls.call(writer, condition, function, args, named)
        else:
            return False
        path.stack.append(result)
        return True

    def _captured(self, instruction: str, name: str) -> Any:
        function = self._function
        try:
            if instruction == "LOAD_GLOBAL":
                return bytecode.global_value(vars(builtins) | function.__globals__, name)
            cells = dict(zip(self._code.co_freevars, function.__closure__ or (), strict=True))
            if name not in cells:
                raise Unsupported("a nested function")
            return cells[name].cell_contents
        except (KeyError, ValueError):
            raise Unsupported(f"the name {name!r}, which has no value yet,") from None
