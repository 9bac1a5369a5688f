"""A generator expression over a tuple, whose items are all taken at once.

No block can end inside a generator, so one break would leave its whole body to Python. Here each item comes
from a call of an ordinary function instead.
"""

import dis
import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

from ..._bytecode import intrinsics
from ..._bytecode.decoding import Kind
from ..._bytecode.intrinsics import hidden
from ..._bytecode.routines import Routine
from ..tracer.effects import models, own_namespaces
from ..tracer.iterators import Generator, Indexing
from ..tracer.trace import Trace
from ..tracer.values import Call, Function, Value

_MOST_STEPS_BETWEEN = 3  # From the making of an iterator to that of its generator.
own_namespaces.add(id(globals()))


@functools.lru_cache(256)
def _element_code(routine: Routine) -> types.CodeType | None:
    """Return code that returns the first item, if the generator has one `for` and no other state."""
    code, kinds = routine.code, [operation.kind for operation in routine.operations]
    is_simple = kinds.count(Kind.JUMP_IF_DONE) == 1 and Kind.JUMP_IF not in kinds
    if code.co_name != "<genexpr>" or code.co_cellvars or not is_simple:
        return None
    offsets = {step.opname: step.offset for step in dis.get_instructions(code)}
    words, start, end = bytearray(code.co_code), offsets["RETURN_GENERATOR"], offsets["YIELD_VALUE"]
    if words[start + 2] != dis.opmap["POP_TOP"]:
        return None
    words[start : start + 4] = [dis.opmap["NOP"], 0] * 2
    words[end : end + 2] = dis.opmap["RETURN_VALUE"], 0
    flags = code.co_flags & ~inspect.CO_GENERATOR
    return code.replace(co_code=bytes(words), co_flags=flags, co_exceptiontable=b"")


@hidden
def _collected(kind: type, element: Callable[[Any], object], items: tuple[object, ...]) -> object:
    results = []
    for item in items:
        try:
            result = element(iter((item,)))
        except StopIteration as stop:
            raise RuntimeError("generator raised StopIteration") from stop
        results.append(result)
    return kind(results)


def _by_calls(kind: type, t: Trace, source: Value = None, /, *counts: int | None) -> Value:
    """`counts` are those of an unpacking."""
    if not isinstance(source, Generator) or not (frame := source.frame):
        return NotImplemented
    routine, cursor = frame.scope.routine, frame.variables[0] if frame.variables else None
    if routine.operations[frame.pc - 1].kind is not Kind.START_GENERATOR:
        return NotImplemented
    # An iterator is the expression's own only if it was made just before it.
    is_own = isinstance(cursor, Indexing) and source.step - cursor.step <= _MOST_STEPS_BETWEEN
    items = cursor.source if is_own and not (cursor.taken or cursor.is_reversed) else cursor  # type: ignore[attr-defined]
    if type(items) is not tuple or counts not in ((), (len(items), None)):
        return NotImplemented
    if t.consumers or not (code := _element_code(routine)):
        return NotImplemented
    cells = tuple(frame.variables[len(frame.variables) - len(code.co_freevars) :])
    source.frame, t.changes = None, t.changes + 1
    return Call(_collected, (kind, Function(code, frame.scope, {"__closure__": cells}), items))


def _constructed(kind: type, t: Trace, /, *args: Value, **named: Value) -> Value:
    return _by_calls(kind, t, *args) if len(args) == 1 and not named else NotImplemented


models(intrinsics.unpack, is_first=True)(functools.partial(_by_calls, tuple))
for _kind in tuple, list:
    models(_kind, is_first=True)(functools.partial(_constructed, _kind))
