"""Real CPython frames for traced ones: to make a call from, or to finish the function in."""

import dis
import functools
import inspect
import itertools
import sys
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from .intrinsics import HIDDEN_FILE, NULL
from .pauses import JUMP_BYTES
from .routines import Handler, Routine

Namespace: TypeAlias = dict[str, object]
Caller: TypeAlias = Callable[[list[Any]], object]
"""It takes a state that ends with the keywords, arguments and function of a call, and pops those."""

_NO_COLUMNS, _SIX_BITS, _FIRST_OF_ENTRY = 0x80 | 13 << 3, 63, 128
_ADD = 0  # As the argument of BINARY_OP.
_PLAIN_FLAGS = ~(inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)


class Unkept:
    """Stands in a variable whose value the function never reads again, and which `jit` has not kept."""

    __slots__ = ("held",)

    def __init__(self, held: object) -> None:
        self.held = held  # The objects that the value kept alive.


_NOTHING_KEPT = Unkept(None)


def unkept(held: object) -> Unkept:
    return _NOTHING_KEPT if held is None else held if type(held) is Unkept else Unkept(held)


class Line(NamedTuple):
    """A frame that is making a call. `is_bound` covers its variables and then its stack."""

    routine: Routine
    names: Namespace
    number: int
    is_bound: Sequence[bool]


def caller_at(lines: Sequence[Line]) -> Caller:
    """Return a function that makes a state's call as if from these lines, the outermost first.

    Tracebacks and warnings then name the user's files and lines, and the callee can read the variables.
    """
    callee: Callable[..., object] | None = None
    arguments: tuple[tuple[int, bool], ...] = ()
    end = 1 + sum(sum(each.is_bound) for each in lines)
    for routine, names, number, is_bound in reversed(lines):
        code, end = routine.code, end - sum(is_bound)
        variables = [*itertools.compress(routine.variables, is_bound)]
        callee = _relay(
            callee,
            arguments,
            names,
            co_varnames=(*variables, ".0"),
            co_filename=code.co_filename,
            co_name=code.co_name,
            co_qualname=code.co_qualname,
            co_firstlineno=number,
        )
        cells = *code.co_cellvars, *code.co_freevars
        arguments = tuple((n, name in cells) for n, name in enumerate(variables, end))
    return _relay(callee, arguments, {}, co_varnames=(".0",), co_filename=HIDDEN_FILE)


def _relay(
    callee: object, arguments: tuple[tuple[int, bool], ...], names: Namespace, **disguise: Any
) -> Callable[..., object]:
    """Return a function of some variables and the state, which passes the callee its own."""
    code = _template(len(disguise["co_varnames"]) - 1, arguments if callee else None)
    known = {"callee": callee, "Cells": _Cells}
    constants = tuple(known.get(each, each) for each in code.co_consts)
    lines = _on_first_line(len(code.co_code))
    return types.FunctionType(
        code.replace(co_consts=constants, co_linetable=lines, **disguise), names
    )


def disguised(
    function: Callable[..., object], code: types.CodeType, names: Namespace, line: int
) -> Callable[..., object]:
    """Return a copy of a function whose frames seem to be at this line, to warnings and tracebacks."""
    own = function.__code__
    own = own.replace(
        co_filename=code.co_filename,
        co_name=code.co_name,
        co_firstlineno=line,
        co_linetable=_on_first_line(len(own.co_code)),
    )
    return types.FunctionType(own, names)


@functools.lru_cache(1024)
def _template(count: int, arguments: tuple[tuple[int, bool], ...] | None) -> types.CodeType:
    """The two strings are replaced by objects, since the globals are the user's."""
    if arguments is None:
        call = "state.pop()(*state.pop(), **state.pop())"
    else:
        cell = "'Cells'.unbound if {0} == 'Cells'.empty else {0}.cell_contents"
        reads = ((cell if is_cell else "{}").format(f"state[{n}]") for n, is_cell in arguments)
        # The compiler warns of a string that is called directly.
        call = f"(0 or 'callee')({', '.join([*reads, 'state'])})"
    parameters = "".join(f"v{n}, " for n in range(count))
    code: types.CodeType = eval(f"lambda {parameters}state: {call}").__code__
    return code


class _Cells:
    """A class holds these, since a code's constants must be hashable."""

    empty, unbound = types.CellType(), _NOTHING_KEPT


def is_empty(cell: types.CellType) -> bool:
    return cell == _Cells.empty  # This compares no contents, since one has none.


class Paused(NamedTuple):
    """What a frame returns that CPython hands back. A variable without a value is NULL."""

    pc: int
    variables: list[object]


class _Pause:
    """The code adds its cells to one of these, since a call has other instructions in each release."""

    def __init__(self, routine: Routine, pc: int) -> None:
        self._routine, self._pc = routine, pc

    def __add__(self, cells: tuple[types.CellType, ...]) -> Paused:
        frame, routine = sys._getframe(1), self._routine
        values = {**frame.f_locals, **dict(zip(_cell_names(routine), cells, strict=True))}
        variables = [values.get(name, NULL) for name in routine.variables]
        return Paused(self._pc, variables)


def _cell_names(routine: Routine) -> tuple[str, ...]:
    return *routine.code.co_cellvars, *routine.code.co_freevars


def _with_pauses(routine: Routine, pauses: Mapping[int, int]) -> types.CodeType:
    """Replace each of these stretches by a jump to added code, which returns a `Paused`."""
    code, cells = routine.code, [*map(routine.variables.index, _cell_names(routine))]
    text, constants = bytearray(code.co_code), [*code.co_consts]
    load = "LOAD_CLOSURE" if sys.version_info < (3, 13) else "LOAD_FAST"
    for start, end in pauses.items():
        high, low = divmod((len(text) - start - JUMP_BYTES) // 2, 256)
        jump = _encoded("EXTENDED_ARG", high) + _encoded("JUMP_FORWARD", low)
        text[start:end] = jump + _encoded("NOP") * ((end - start - JUMP_BYTES) // 2)
        text += _encoded("LOAD_CONST", len(constants)) + b"".join(_encoded(load, n) for n in cells)
        text += _encoded("BUILD_TUPLE", len(cells)) + _encoded("BINARY_OP", _ADD)
        text += _encoded("RETURN_VALUE")
        constants.append(_Pause(routine, routine.at_offset[start]))
    return code.replace(
        co_code=bytes(text),
        co_consts=tuple(constants),
        co_stacksize=code.co_stacksize + len(cells) + 2,
        co_linetable=code.co_linetable + _on_first_line(len(text) - len(code.co_code)),
    )


def continuation(
    routine: Routine,
    is_bound: Sequence[bool],
    start: int | Handler,
    pauses: Mapping[int, int] | None = None,
) -> Callable[..., Callable[[], object]]:
    """Prepare to let CPython finish a frame, from a byte offset or by raising into a handler.

    `is_bound` covers the variables and then the stack, whose top is the exception if one is raised.
    The result takes the globals and the bound values, and gives a function that runs the rest.
    That returns a `Paused` if it reaches one of the `pauses`.

    The new code is a prologue followed by the old code, whose jumps are all relative. The values
    arrive in added free variables, since those come last and so move no other variable's number.
    """
    code = _with_pauses(routine, pauses) if pauses else routine.code
    variables, count = len(routine.variables), sum(is_bound)
    prologue = _encoded("COPY_FREE_VARS", len(code.co_freevars) + count) + _encoded("RESUME")
    source = variables
    for slot, has_value in enumerate(is_bound):
        if has_value:
            prologue += _encoded("LOAD_DEREF", source) + _encoded("DELETE_DEREF", source)
            source += 1
        else:
            prologue += _encoded("PUSH_NULL")
        prologue += _encoded("STORE_FAST", slot) if slot < variables else b""
    last = len(prologue)
    raises = isinstance(start, Handler)
    prologue += (
        _encoded("JUMP_FORWARD", start // 2) if isinstance(start, int) else _encoded("RERAISE")
    )
    shift = len(prologue)
    handlers = [start._replace(start=last - shift, end=0)] if isinstance(start, Handler) else []
    has_self = code.co_argcount > 0  # `super()` needs a first parameter.
    resumed = code.replace(
        co_argcount=has_self,
        co_posonlyargcount=0,
        co_kwonlyargcount=0,
        co_flags=code.co_flags & _PLAIN_FLAGS,
        co_freevars=code.co_freevars + tuple(f".{n}" for n in range(count)),
        co_stacksize=code.co_stacksize + 1 + raises,
        co_code=prologue + code.co_code,
        co_linetable=_on_first_line(shift) + code.co_linetable,
        co_exceptiontable=b"".join(_entry(each, shift) for each in handlers + routine.handlers),
    )
    unused, defaults = (types.CellType(),) * len(code.co_freevars), (None,) * has_self

    def resume(names: Namespace, *values: object) -> Callable[[], object]:
        cells = (*unused, *map(types.CellType, values))
        return types.FunctionType(resumed, names, None, defaults, cells)

    return resume


def _encoded(name: str, arg: int = 0) -> bytes:
    *high, low = arg.to_bytes(max(1, (arg.bit_length() + 7) // 8))
    prefixes = b"".join(bytes([dis.opmap["EXTENDED_ARG"], each]) for each in high)
    caches = vars(dis)["_inline_cache_entries"]
    count = caches[dis.opmap[name]] if isinstance(caches, list) else caches.get(name, 0)
    return prefixes + bytes([dis.opmap[name], low]) + bytes(2 * count)


def _on_first_line(size: int) -> bytes:
    """Return the entries of a line table that leave the line as it is for this many bytes of code."""
    lengths = [min(8, size // 2 - at) for at in range(0, size // 2, 8)]
    return b"".join(bytes([_NO_COLUMNS | length - 1, 0]) for length in lengths)


def _entry(handler: Handler, shift: int) -> bytes:
    """Encode an entry of the exception table, as CPython's `exception_handling` notes describe."""
    start, end, offset, depth, pushes_lasti = handler
    result = bytearray()
    for number in (
        (start + shift) // 2,
        (end - start) // 2,
        (offset + shift) // 2,
        depth * 2 + pushes_lasti,
    ):
        groups = range((max(number.bit_length(), 1) - 1) // 6 * 6, -1, -6)
        result += bytes(number >> at & _SIX_BITS | (64 if at else 0) for at in groups)
    result[0] |= _FIRST_OF_ENTRY
    return bytes(result)
