"""Finds where CPython can hand a frame back, once it has done a loop."""

import dis
import functools
import inspect
import itertools

from .decoding import Kind
from .flow import flow_of
from .intrinsics import build_tuple
from .routines import Routine

JUMP_BYTES = 4  # A jump with one prefix, which reaches any point of code that is not this long:
_MOST_BYTES = 1 << 16
_JUMPS = frozenset((*dis.hasjrel, *dis.hasjabs))
_ENDS = "RETURN_", "RAISE_VARARGS", "RERAISE", "JUMP_FORWARD", "JUMP_BACKWARD"  # As prefixes.


def outermost_loop(routine: Routine, pc: int) -> frozenset[int]:
    """Return its operations. There are none if the point is in no loop."""
    around = (body for body in flow_of(routine).loops.values() if pc in body)
    return max(around, key=len, default=frozenset())


@functools.lru_cache(2048)
def pauses_after(routine: Routine, body: frozenset[int]) -> dict[int, int]:
    """Return the start and the end, in bytes, of each stretch of code that a jump may replace.

    Each is the first point on a way out of the loop at which the stack is empty, no handler is active,
    and some work is left. No path leads into a stretch but through its start, so any path may pause there.
    """
    code, operations, origins = routine.code, routine.operations, routine.origins
    # The cell of an inlined comprehension exists only while that runs.
    has_late_cells = any(
        each.kind is Kind.MAKE_CELL and origin.offset is not None
        for each, origin in zip(operations, origins, strict=True)
    )
    if has_late_cells or code.co_flags & inspect.CO_GENERATOR or len(code.co_code) > _MOST_BYTES:
        return {}
    steps = {step.offset: step for step in dis.get_instructions(code)}
    following = dict(itertools.pairwise((*steps, len(code.co_code))))
    entries = {step.argval for step in steps.values() if step.opcode in _JUMPS}
    entries |= {handler.offset for handler in routine.handlers}
    found, seen, pending = dict[int, int](), set[tuple[int, bool]](), [(0, 0, False)]
    while pending:
        offset, depth, is_after = pending.pop()
        if offset not in steps or (offset, is_after) in seen:
            continue
        seen.add((offset, is_after))
        step, pc = steps[offset], routine.at_offset[offset]
        is_free = origins[pc].offset == offset and not (depth or origins[pc].handler)
        if is_after and is_free and not outermost_loop(routine, pc) & body:
            end = following[offset]
            end = following.get(end, 0) if end < offset + JUMP_BYTES and end not in entries else end
            if end >= offset + JUMP_BYTES and not step.opname.startswith(_ENDS):
                found |= {offset: end} if _has_work(routine, pc) else {}
                continue
        is_after |= pc in body
        if step.opcode in _JUMPS:
            effect = dis.stack_effect(step.opcode, step.arg, jump=True)
            pending.append((step.argval, depth + effect, is_after))
        if not step.opname.startswith(_ENDS):
            effect = dis.stack_effect(step.opcode, step.arg, jump=False)
            pending.append((following[offset], depth + effect, is_after))
    return found


def _has_work(routine: Routine, pc: int) -> bool:
    """Return whether the code from here does more than return what it has."""
    for kind, _, call in routine.operations[pc:]:
        is_display = kind is Kind.APPLY and call.function is build_tuple  # type: ignore[attr-defined]
        if not (is_display or kind in (Kind.LOAD, Kind.LOAD_CELL, Kind.PUSH)):
            return kind is not Kind.RETURN
    return False
