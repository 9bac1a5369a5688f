"""`TILEKERN_JIT=check`: lets Python repeat the rounds of each compiled loop, and compares the two states.

The compiled code goes first, and its writes are undone. So the function goes on with Python's values.
"""

import copy
import itertools
import os
import struct
import sys
import traceback
import types
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from ..._bytecode.decoding import Kind
from ..._bytecode.flow import flow_of
from ..._bytecode.frames import Unkept, is_empty
from ..._bytecode.intrinsics import NULL, build_function
from ..program.errors import STEP_ERRORS
from ..program.instructions import RunLoop
from ..program.sites import Position, Site, Sites, State
from ..tracer.interpreter import Interpreter, Request, Unsupported
from ..tracer.recorder import Recorder
from ..tracer.unlisted import Unlisted
from ..tracer.values import Frame
from . import frame, running
from .cursors import container_behind, duplicated, is_iterating
from .items import CONTAINERS, MAPPINGS, sampled
from .running import Checks, Runner, Values, is_same
from .states import Stop
from .translating import Translation
from .undoing import Saved, state_of

_MOST_ROUNDS = 1 << 20  # Of one entry, so that an endless loop is checked too.
_MOST_DEPTH = 4  # Of the containers inside one, as far as they are compared with it.
_WORD = struct.Struct("q")
_Findings: TypeAlias = list[tuple[str, object]]


def checked(loop: RunLoop, translation: Translation, sites: Sites, place: Stop) -> RunLoop:
    """Return an exit that raises an AssertionError if the loop leaves another state than Python does."""
    cx = translation.cx
    parts = (
        (each.container, None if each.is_cell else each.key, each.is_cell)
        for each in translation.locations
    )
    opened = (ref for ref, is_open in cx.lessons.containers.items() if is_open)
    changed = cx.t.recorder.operand((tuple(parts), tuple(opened), tuple(cx.generators)))
    runner = _Checker(loop, sites, place, is_undoable=not cx.changes_sets)
    return loop._replace(runner=runner, args=(*loop.args, changed))


class _Location(NamedTuple):
    container: Any
    key: object
    is_cell: bool

    def read(self) -> object:
        if not self.is_cell:
            return self.container[self.key]
        return NULL if is_empty(self.container) else self.container.cell_contents

    def write(self, value: object) -> None:
        if not self.is_cell:
            self.container[self.key] = value
        elif value is NULL:
            del self.container.cell_contents
        else:
            self.container.cell_contents = value


class _Checker:
    def __init__(self, loop: RunLoop, sites: Sites, place: Stop, *, is_undoable: bool) -> None:
        """A set cannot be undone, since its order depends on all that it has ever held."""
        self._runner, self._packed = cast(Runner, loop.runner), loop.unshared
        self._sites, self._place, self._is_undoable = sites, place, is_undoable

    def __call__(self, state: State, values: Values, checks: Checks) -> int | None:
        # An iterator that has no items left may be about to raise, and then has no copy.
        if not self._is_undoable or any(is_iterating(x) and duplicated(x) is x for x in state):
            return self._unchecked(state, values, checks)
        parts, opened, generators = values[-1]
        locations = [_Location(*each) for each in parts]
        arrays = (each for each in values if type(each) is np.ndarray)
        behind = (container_behind(each) for each in state if is_iterating(each))
        saved, most = Saved((*arrays, *opened, *behind), generators), _MOST_ROUNDS
        while True:
            try:
                after, rounds, overhead, got = self._tried(state, checks, most, saved, locations)
            except Exception as error:
                *_, (source, _) = traceback.walk_tb(error.__traceback__)
                if source.f_globals is not vars(running):  # A signal handler has raised it.
                    raise
                break  # It is the function's own error, which must leave the earlier writes done.
            if overhead is None:
                break  # An input has changed, and may do so again in each trial.
            # Python calls a helper whole, so it cannot stop where the loop has left one.
            if len(after[0].positions) == len(state[0].positions):
                self._repeat(state, after[0], rounds)
                self._compare(got, _seen(state, saved, locations))
                return overhead
            most = rounds
        fresh = checks(state)
        return None if fresh is None else self._unchecked(state, fresh, checks)

    def _unchecked(self, state: State, values: Values, checks: Checks) -> int | None:
        _WORD.pack_into(memory := self._runner.new_memory(), frame.ROUNDS, sys.maxsize)
        return self._runner(state, values, checks, memory)

    def _repeat(self, state: State, site: Site, rounds: int) -> None:
        start, (*callers, end) = state[0].positions[-1], site.positions
        outer = state[1 : len(state) - sum(start.is_bound)]
        try:
            slots = self._by_python(state, start, end.pc, rounds)
        except (*STEP_ERRORS, Unsupported) as error:
            raise self._failure(f"Python raises {error!r}") from error
        bound = itertools.compress(slots, end.is_bound)
        site = self._sites.at((*callers, end._replace(unlisted=())), False)
        state[:] = site, *outer, *(None if each is NULL else each for each in bound)

    def _compare(self, got: _Findings, wanted: _Findings) -> None:
        for (name, ours), (_, theirs) in zip(got, wanted, strict=True):
            if not _are_alike(ours, theirs):
                raise self._failure(f"{name} is {ours!r}, and should be {theirs!r}")

    def _failure(self, difference: str) -> AssertionError:
        place = f"line {self._place.line} of {os.path.basename(self._place.file)}"
        return AssertionError(f"jit: the loop at {place} differs from Python: {difference}")

    def _tried(
        self, state: State, checks: Checks, most: int, saved: Saved, locations: list[_Location]
    ) -> tuple[State, int, int | None, _Findings]:
        """Run the compiled code and undo it. Return its state, rounds, overhead and what it left."""
        own: State = [*map(duplicated, state)]
        for n in self._packed:
            own[n + 1] = own[n + 1].copy()
        memory, firsts = self._runner.new_memory(), [each.read() for each in locations]
        _WORD.pack_into(memory, frame.ROUNDS, most)
        before, values = checks(state), checks(own)
        try:
            overhead = values and self._runner(own, values, checks, memory)
            found = _seen(own, saved, locations)
        finally:
            saved.restore()
            for location, first in zip(locations, firsts, strict=True):
                location.write(first)
        # What the guards read on entry alone is a new object each time, so it is passed as in a poll.
        if overhead is None or not (
            before and is_same(before, checks(state, *before[self._runner.firsts]))
        ):
            return own, 0, None, []  # Another thread has changed an input.
        return own, most - _WORD.unpack_from(memory, frame.ROUNDS)[0], cast(int, overhead), found

    def _by_python(self, state: State, start: Position, end: int, rounds: int) -> list[object]:
        """Do the frame's operations on real objects, up to the exit. Return its variables and stack."""
        values, routine = iter(state[len(state) - sum(start.is_bound) :]), start.scope.routine
        slots, count = (
            [next(values) if each else NULL for each in start.is_bound],
            len(routine.variables),
        )
        own = Frame(start.scope, start.pc, slots[:count], slots[count:])
        interpreter = Interpreter(
            Recorder(state[0], ()), self._sites, is_strict=False, is_wide=False
        )
        interpreter.trace.heap = _RealHeap()  # type: ignore[assignment]
        while rounds or own.pc != end:
            request = None if _on_closures(own) else interpreter.step(own)
            if isinstance(request, Request):
                function, args, keywords = request.call
                interpreter.answer(own, request, function(*args, **keywords))  # type: ignore[operator]
            rounds -= own.pc in flow_of(routine).loops
            if rounds < 0 or (request and not isinstance(request, Request)):
                raise self._failure("Python takes another path")
        return [*own.variables, *own.stack]


class _RealHeap:
    def read(self, names: dict[str, object], name: str) -> object:
        return names.get(name, NULL)

    def read_cell(self, cell: types.CellType) -> object:
        return cell.cell_contents

    def write_cell(self, cell: types.CellType, value: object) -> None:
        cell.cell_contents = value


def _on_closures(own: Frame) -> bool:
    """Do an operation for which the tracer would make a virtual object. Return False for any other."""
    (kind, number, _), stack = own.scope.routine.operations[own.pc], own.stack
    if kind is Kind.MAKE_CELL:
        content = own.variables[number]
        own.variables[number] = types.CellType(*[content] * (content is not NULL))
    elif kind is Kind.MAKE_FUNCTION:
        code, parts = stack.pop(), {}
        # A function's closure cannot be set later.
        while (part := own.scope.routine.operations[own.pc + 1]).kind is Kind.SET_FUNCTION_PART:
            parts[str(part.value)], own.pc = stack.pop(), own.pc + 1
        stack.append(build_function(cast(types.CodeType, code), own.scope.names, **parts))
    else:
        return False
    own.pc += 1
    return True


def _seen(state: State, saved: Saved, locations: list[_Location]) -> _Findings:
    """Return copies of all that the loop may have changed, each with its name."""
    position = state[0].positions[-1]
    names = [*position.scope.routine.variables, *["an operand"] * len(position.is_bound)]
    bound = itertools.compress(names, position.is_bound)
    parts = (
        *zip(bound, state[len(state) - sum(position.is_bound) :], strict=True),
        *((f"what it stores to {each.key or 'a cell'!r}", each.read()) for each in locations),
        *(("an array that it writes", each) for each in saved.arrays),
        *((f"a {type(each).__name__} of its", each) for each in saved.containers.values()),
        *(("a generator's state", state_of(each)) for each in saved.generators),
    )
    return [(name, _copied(each, set(), _MOST_DEPTH)) for name, each in parts]


def _copied(value: Any, met: set[int], depth: int) -> object:
    """A container becomes a list, and is skipped if it comes again. A set's order is free."""
    value = value.as_list() if issubclass(type(value), Unlisted) else value
    if (kind := type(value)) not in (*CONTAINERS, tuple):
        return copy.copy(value) if kind is np.ndarray else value
    if not depth or id(value) in met:
        return ...
    if kind is set:
        return sorted(repr(each) for each in value if sampled(each).is_packable)
    met |= set() if kind is tuple else {id(value)}
    items = [
        _copied(each, met, depth - 1) for each in (value.items() if kind in MAPPINGS else value)
    ]
    return tuple(items) if kind is tuple else items


def _are_alike(a: Any, b: Any) -> bool:
    """Compare types, shapes and bits. A NaN's sign is free, and iterators and the like are skipped."""
    if type(a) is Unkept:
        return True
    if type(a) is not type(b):
        return False
    if type(a) in (tuple, list):
        return len(a) == len(b) and all(map(_are_alike, a, b))
    if not isinstance(a, np.ndarray | np.generic | int | float | complex):
        return True
    x, y = np.asarray(a), np.asarray(b)
    if (x.dtype, x.shape) != (y.dtype, y.shape):
        return False
    if x.dtype.hasobject:
        return True
    if x.ndim:
        is_set = x.view(f"V{x.itemsize}") != np.void(bytes([frame.UNSET] * x.itemsize))
        x, y = x[is_set], y[is_set]
    if x.dtype.kind not in "fc":
        return x.tobytes() == y.tobytes()
    return all(
        (((p == q) & (np.signbit(p) == np.signbit(q))) | ((p != p) & (q != q))).all()
        for p, q in ((x.real, y.real), (x.imag, y.imag))
    )
