"""Real CPython frames for traced ones: to make a call from, or to finish the function in."""

import dis
import inspect
import types
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from .primitives import HIDDEN_FILE
from .routines import Handler, Routine

Namespace: TypeAlias = dict[str, object]
Caller: TypeAlias = Callable[[object, object, object], object]

_NO_COLUMNS, _SIX_BITS, _FIRST_OF_ENTRY = 0x80 | 13 << 3, 63, 128
_PLAIN_FLAGS = ~(inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)

# These are on one line each, so that `co_firstlineno` alone places them.
_call: Caller = lambda function, args, keywords: function(*args, **keywords)  # type: ignore[arg-type, misc, operator]  # noqa: E731
_relay = lambda function, args, keywords, inner=_call: inner(function, args, keywords)  # noqa: E731


class Unkept:
    """Stands in a variable whose value the function never reads again, and which `jit` has not kept."""

    __slots__ = ("held",)

    def __init__(self, held: object) -> None:
        self.held = held  # The objects that the value kept alive.


_NOTHING_KEPT = Unkept(None)


def unkept(held: object) -> Unkept:
    return _NOTHING_KEPT if held is None else held if type(held) is Unkept else Unkept(held)


class Line(NamedTuple):
    code: types.CodeType
    names: Namespace
    number: int


def caller_at(lines: Sequence[Line]) -> Caller:
    """Return a function that makes a call as if from these lines, of which the outermost is first.

    Tracebacks and warnings then name the user's files and lines.
    """
    caller: Caller | None = None
    for code, names, number in reversed(lines):
        template = (_relay if caller else _call).__code__
        disguised = template.replace(
            co_filename=code.co_filename,
            co_name=code.co_name,
            co_qualname=code.co_qualname,
            co_firstlineno=number,
            co_linetable=_on_first_line(len(template.co_code)),
        )
        caller = types.FunctionType(disguised, names, None, (caller,) if caller else None)
    return caller or types.FunctionType(_call.__code__.replace(co_filename=HIDDEN_FILE), {})


def continuation(
    routine: Routine, is_bound: Sequence[bool], start: int | Handler
) -> Callable[..., Callable[[], object]]:
    """Prepare to let CPython finish a frame, from a byte offset or by raising into a handler.

    `is_bound` covers the variables and then the stack, whose top is the exception if one is raised.
    The result takes the globals and the bound values, and gives a function that runs the rest.

    The new code is a prologue followed by the old code, whose jumps are all relative. The values
    arrive in added free variables, since those come last and so move no other variable's number.
    """
    code, variables, count = routine.code, len(routine.variables), sum(is_bound)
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
