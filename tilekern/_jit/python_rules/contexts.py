"""`with` statements, exception handlers and imports. Only `np.errstate` is entered without running."""

import types
from dataclasses import dataclass

import numpy as np

from ..._bytecode import intrinsics
from ..tracer.classes import class_member
from ..tracer.effects import Effect, declare, models
from ..tracer.stops import silently
from ..tracer.trace import Trace
from ..tracer.values import Call, Constructed, Method, Value

_ERRORS = {"all", "divide", "over", "under", "invalid"}

declare(Effect.ORDINARY, np.errstate, np.errstate.__enter__, np.errstate.__exit__, __import__)
declare(Effect.ORDINARY, intrinsics.special_method, intrinsics.import_from)
declare(Effect.ORDINARY, intrinsics.swap_handled, intrinsics.matches)


@dataclass(eq=False)
class _QuietState(Constructed):
    """An error state that only ignores or warns. Under `jit` it has no effect on the traced ops."""

    entry: Call | None = None  # The store that enters it, in case the block ends inside.
    is_spent: bool = False

    def constructor(self) -> Call | None:  # type: ignore[override]
        return None if self.is_spent else Call(np.errstate, (), dict(self.args))  # type: ignore[arg-type]


@models(intrinsics.special_method)
def _special_method(t: Trace, manager: Value, name: str) -> Value:
    method = class_member(t, t.type_of(manager), name)
    return Method(method, manager) if t.type_of(method) is types.FunctionType else NotImplemented


@models(np.errstate)
def _errstate(t: Trace, **settings: Value) -> Value:
    chosen = {name: t.constant(each) for name, each in settings.items()}
    if not (chosen.keys() <= _ERRORS and {*chosen.values()} <= {"ignore", "warn"}):
        raise silently()
    state = _QuietState(np.errstate, np.errstate, tuple(chosen.items()))
    state.step = t.evaluator.steps
    return state


@models(np.errstate.__enter__)
def _enter(t: Trace, state: Value) -> Value:
    if not isinstance(state, _QuietState) or state.entry:
        raise silently()
    state.entry = Call(np.errstate.__enter__, (state,))
    t.heap.stores.append(state.entry)
    t.changes += 1
    return None


@models(np.errstate.__exit__)
def _exit(t: Trace, state: Value, *error: Value) -> Value:
    entries = [each for each in t.heap.stores if each.function is np.errstate.__enter__]
    if not (isinstance(state, _QuietState) and entries and entries[-1] is state.entry):
        raise silently()
    t.heap.stores[:] = [each for each in t.heap.stores if each is not state.entry]
    state.is_spent = True
    t.changes += 1
    return None
