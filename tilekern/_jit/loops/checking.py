"""`TILEKERN_JIT=check`: lets Python repeat the rounds of each compiled loop, and compares the two states.

The compiled code goes first, and its writes are undone. So the function goes on with Python's values.
"""

import copy
import itertools
import operator
import os
import struct
import types
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from ..._bytecode.flow import flow_of
from ..._bytecode.frames import Unkept
from ..._bytecode.intrinsics import NULL
from ..program.errors import STEP_ERRORS
from ..program.instructions import RunLoop
from ..program.sites import Position, Sites, State
from ..tracer.heap import Entry
from ..tracer.interpreter import Interpreter, Request, Unsupported
from ..tracer.recorder import Recorder
from ..tracer.values import Frame
from . import frame
from .cursors import duplicated
from .running import Checks, Runner, Values, is_same
from .states import Stop

_MOST_ROUNDS = 1 << 20  # Of one entry, so that an endless loop is checked too.
_WORD = struct.Struct("q")


def checked(
    loop: RunLoop, locations: Sequence[Entry], recorder: Recorder, sites: Sites, place: Stop
) -> RunLoop:
    """Return an exit that raises an AssertionError if the loop leaves another state than Python does."""
    parts = (
        (each.container, None if each.is_cell else each.key, each.is_cell) for each in locations
    )
    runner = _Checker(cast(Runner, loop.runner), sites, place)
    return loop._replace(runner=runner, args=(*loop.args, recorder.operand(tuple(parts))))


class _Location(NamedTuple):
    container: Any
    key: object
    is_cell: bool

    def read(self) -> object:
        return self.container.cell_contents if self.is_cell else self.container[self.key]

    def write(self, value: object) -> None:
        store, key = (setattr, "cell_contents") if self.is_cell else (operator.setitem, self.key)
        store(self.container, key, value)  # type: ignore[arg-type]


class _Checker:
    def __init__(self, runner: Runner, sites: Sites, place: Stop) -> None:
        self._runner, self._sites, self._place = runner, sites, place

    def __call__(self, state: State, values: Values, checks: Checks) -> int | None:
        locations = [_Location(*each) for each in values[-1]]
        arrays = [each for each in values if type(each) is np.ndarray and each.flags.writeable]
        most = _MOST_ROUNDS
        while True:
            after, rounds, overhead, got = self._tried(state, checks, most, arrays, locations)
            if overhead is None:
                return None
            # Python calls a helper whole, so it cannot stop where the loop has left one.
            if len(after[0].positions) == len(state[0].positions):
                break
            most = rounds
        start, end = state[0].positions[-1], after[0].positions[-1]
        outer = state[1 : len(state) - sum(start.is_bound)]
        try:
            slots = self._by_python(state, start, end.pc, rounds)
        except (*STEP_ERRORS, Unsupported) as error:
            raise self._failure(f"Python raises {error!r}") from error
        bound = itertools.compress(slots, end.is_bound)
        state[:] = after[0], *outer, *(None if each is NULL else each for each in bound)
        for (name, ours), (_, theirs) in zip(got, _seen(state, arrays, locations), strict=True):
            if not _are_alike(ours, theirs):
                raise self._failure(f"{name} is {ours!r}, and should be {theirs!r}")
        return overhead

    def _failure(self, difference: str) -> AssertionError:
        place = f"line {self._place.line} of {os.path.basename(self._place.file)}"
        return AssertionError(f"jit: the loop at {place} differs from Python: {difference}")

    def _tried(
        self, state: State, checks: Checks, most: int, arrays: list[Any], locations: list[_Location]
    ) -> tuple[State, int, int | None, list[tuple[str, object]]]:
        """Run the compiled code and undo it. Return its state, rounds, overhead and what it left."""
        own, memory = [*map(duplicated, state)], self._runner.new_memory()
        contents, firsts = [each.copy() for each in arrays], [each.read() for each in locations]
        _WORD.pack_into(memory, frame.ROUNDS, most)
        try:
            before, values = checks(state), checks(own)
            overhead = values and self._runner(own, values, checks, memory)
            found = [(name, _copied(each)) for name, each in _seen(own, arrays, locations)]
        finally:
            for array, old in zip(arrays, contents, strict=True):
                if array.tobytes() != old.tobytes():
                    array[...] = old
            for location, first in zip(locations, firsts, strict=True):
                location.write(first)
        if overhead is None or not is_same(before, checks(state)):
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
            if isinstance(request := interpreter.step(own), Request):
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


def _seen(
    state: State, arrays: list[Any], locations: list[_Location]
) -> Iterator[tuple[str, object]]:
    """Yield all that the loop may have changed, each with its name."""
    position = state[0].positions[-1]
    names = [*position.scope.routine.variables, *["an operand"] * len(position.is_bound)]
    bound = itertools.compress(names, position.is_bound)
    yield from zip(bound, state[len(state) - sum(position.is_bound) :], strict=True)
    yield from ((f"what it stores to {each.key or 'a cell'!r}", each.read()) for each in locations)
    yield from (("an array that it writes", each) for each in arrays)


def _copied(value: Any) -> object:
    if type(value) in (tuple, list):
        return type(value)(map(_copied, value))
    return copy.copy(value) if type(value) is np.ndarray else value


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
