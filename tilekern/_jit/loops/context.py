"""What the rules for loops work with.

A rule takes the context and the call's arguments, of which numbers and arrays have been imported. It
returns the result, or `NotImplemented` for the callable's next rule, or raises `Fallback`. It does all
its checks and decisions before its first write, since a failed check makes Python repeat the step.
"""

import collections
import contextlib
import dataclasses
import functools
import math
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence, Sized
from typing import NamedTuple, Protocol

import numpy as np

from ..._language.elements import Element, int64
from ..._language.listings import Operand
from ..._schedule.groups.nodes import DType
from .. import policy
from ..program.errors import STEP_ERRORS
from ..tracer.classes import builtin_kind
from ..tracer.heap import Entry
from ..tracer.stops import Cut, Fallback, Severity
from ..tracer.trace import Trace
from ..tracer.values import Frame, List, Ref, Value
from . import foreign, frame
from .code import FALSE, ONE, TRUE, ZERO, Code, Term, integer_of, literal
from .inputs import Inputs
from .items import Catalog
from .slots import Slots
from .states import Point, Stop
from .values import (
    NO_PLACE,
    UNNAMED,
    Lazy,
    Named,
    Scalar,
    Shape,
    Some,
    View,
    element_of,
    members,
    replaced,
)

_MOST_ELEMENTS, _VIEWS_PER_ROUND = 2**56, 2**16


class Fork(Exception):
    """The operation is translated again for each value of the condition."""

    def __init__(self, condition: Operand) -> None:
        self.condition = condition


class Unfit(Exception):
    """The step keeps the whole loop from being compiled, and not just its own round."""


class ForGroups(Exception):
    """The op is so large that the loop leaves it, and the rest of the round, to fused kernels."""


class Options(NamedTuple):
    limits_sizes: bool  # An op on large arrays is left to groups.
    is_checked: bool  # It counts its rounds, so that Python can do the same ones.
    most_packed: (
        float  # The items of a container from outside that are worth copying on each entry.
    )


@dataclasses.dataclass
class Lessons:
    """What earlier passes have found out too late to use."""

    catalog: Catalog
    # The operands that differ between the paths to a form: each is the form and a number.
    varying: set[tuple[Hashable, int]] = dataclasses.field(default_factory=set)
    # The forms that several paths reach.
    shared: set[Hashable] = dataclasses.field(default_factory=set)
    locations: list[Entry] = dataclasses.field(default_factory=list)
    # The inner loops of which every round meets a step that Python must do, with that step.
    refused: dict[Point, Stop] = dataclasses.field(default_factory=dict)
    # Of the generators that it draws from.
    locks: dict[Ref, None] = dataclasses.field(default_factory=dict)
    # What the guards read on entry alone, since the loop may change it.
    entry_facts: dict[Ref, None] = dataclasses.field(default_factory=dict)
    # Whether each one met is open.
    containers: dict[Ref, bool] = dataclasses.field(default_factory=dict)
    holds_gil: bool = False
    has_large_ops: bool = False
    is_crowded: bool = False

    def count(self) -> int:
        tables: tuple[Sized, ...] = (
            self.varying,
            self.shared,
            self.locations,
            self.refused,
            self.locks,
        )
        return sum(map(len, tables)) + self.catalog.count() + self.holds_gil + self.has_large_ops


class Path(Protocol):
    def exit_label(self) -> Operand:
        """Return where to go so that Python repeats what has been done since the last write."""

    def held(self) -> Iterable[Value]:
        """Return the values that the function or that exit may still use."""

    def stores(self) -> tuple[Sequence[Entry], Sequence[Value]]:
        """Return the locations that the loop stores to, and their values at that exit."""

    def commit(self) -> None:
        """Let a later check leave just before the present step."""

    def finish_with(self, result: Value) -> None:
        """Let a later check leave just after the present step, which has then had this result."""

    def before_write(self) -> None: ...
    def frame(self) -> Frame: ...
    def point(self) -> Point: ...
    def done(self) -> dict[Hashable, object]: ...
    def is_frozen(self) -> bool: ...


class Context:
    def __init__(self, t: Trace, path: Path, lessons: Lessons, options: Options) -> None:
        self.t, self.code, self._path, self.lessons = t, Code(), path, lessons
        self.is_checked, self._limits_sizes = options.is_checked, options.limits_sizes
        self.inputs, self.catalog = Inputs(t, self.code, lessons.entry_facts), lessons.catalog
        self.slots = Slots(self.code, self.inputs.frame, path.held, self.check, self.call_c)
        self.fuel, self.identity_base, self._views = self.code.register(), self.code.register(), 0
        self.memos: dict[np.ufunc, int] = {}  # The number of each function's table in the frame.
        self._holds_gil = self.needs_gil = lessons.holds_gil
        self.has_array_ops = self._is_private = False
        # What a check of the loop needs to know: those it draws from, and if it changes a set in place.
        self.generators: dict[Value, None] = {}
        self.changes_sets = False
        self.stores, self.commit, self.finish_with = path.stores, path.commit, path.finish_with
        self.frame, self.point, self.is_frozen = path.frame, path.point, path.is_frozen
        self.begin_step()

    def begin_step(self) -> None:
        self.fresh: list[View] = []  # Its temporaries.
        self.python_time = policy.OPERATION_TIME  # What it would take without `jit`.
        self.notes: list[str] = []  # Its parts that NumPy does.
        self.renames: list[Callable[[View], View]] = []  # They apply to the state once it is done.
        self.slots.taken, self._asked = [], collections.Counter[str]()

    def once(self, name: str, write: Callable[[], Some]) -> Some:
        """Write code that the step's forks share, such as a load that it decides on, or a call."""
        key, done = (name, self._asked[name]), self._path.done()
        self._asked[name] += 1
        if key not in done:
            done[key] = write()
        return done[key]  # type: ignore[return-value]

    def before_write(self) -> None:
        if not self._is_private:
            self._path.before_write()

    @contextlib.contextmanager
    def privately(self) -> Iterator[None]:
        """Write only what Python would make anew if it repeated the step."""
        before, self._is_private = self._is_private, True
        try:
            yield
        finally:
            self._is_private = before

    def rename(self, change: Callable[[View], View]) -> None:
        self.renames.append(change)

    def renamed(self, x: View) -> View:
        return functools.reduce(lambda view, change: change(view), self.renames, x)

    def require_free(self, lock: Ref) -> None:
        self.keep_gil()
        self.t.type_of(lock)
        self.lessons.locks[lock] = None

    def check(self, *conditions: Operand) -> None:
        """Leave to Python unless they all hold."""
        for condition in map(self.code.settled, conditions):
            if condition == FALSE:
                raise Fallback(severity=Severity.SILENT)
            if condition != TRUE:
                self.code.do("unless", condition, self._path.exit_label())
                self.code.assume(condition, True)

    def decide(self, condition: Operand) -> bool:
        if (known := self.code.settled(condition)) not in (TRUE, FALSE):
            raise Fork(condition)
        return known == TRUE

    def choose(self, condition: Operand) -> bool:
        """Like `decide`, but a condition that is the same in every round is compiled for one outcome."""
        if (
            self.code.settled(condition) in (TRUE, FALSE)
            or (holds := self.inputs.guarded(condition)) is None
        ):
            return self.decide(condition)
        self.check(condition if holds else self.code.not_(condition))
        return holds

    def settled(self, x: Scalar) -> Scalar:
        """Return the number, known to be Python's or NumPy's."""
        return dataclasses.replace(x, is_numpy=TRUE if self.decide(x.is_numpy) else FALSE)

    def constant(self, value: Value) -> object:
        """Return an option, such as an axis or a dtype."""

        def known(each: Value) -> Value:
            if type(each) is tuple:
                return tuple(map(known, each))
            if isinstance(each, List):
                return [*map(known, each.items)]
            return self.inputs.constant(each) if isinstance(each, Scalar) else self.t.constant(each)

        return known(value)

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """If the step falls back, drop the code that it has written."""
        code = self.code
        count, known, fresh = len(code.lines), code.known.copy(), self.fresh.copy()
        renames, done, taken = self.renames.copy(), self._path.done().copy(), len(self.slots.taken)
        try:
            yield
        except (Fallback, Cut, *STEP_ERRORS):
            del code.lines[count:], self.slots.taken[taken:]
            code.known, self.fresh, self.renames = known, fresh, renames
            for key in self._path.done().keys() - done.keys():
                del self._path.done()[key]
            raise

    def dtype(self, value: Value) -> DType:
        element_of(dtype := np.dtype(self.constant(value)))  # type: ignore[call-overload]
        return dtype  # type: ignore[no-any-return]

    def imported(self, value: Value) -> Value:
        """Import the numbers and arrays in a value, also inside tuples, lists and slices."""
        if type(value) is tuple:
            return tuple(map(self.imported, value))
        if type(value) is slice:
            return slice(*map(self.imported, members(value)))
        return (
            List([*map(self.imported, value.items)])
            if isinstance(value, List)
            else self.inputs.imported(value)
        )

    def items_of(self, value: Value) -> Sequence[Value] | None:
        """Return the items of a short tuple or list, and None for anything else."""
        t = self.t
        if type(value) is tuple or isinstance(value, List):
            return members(value)
        if isinstance(value, Named):
            return value.items
        if not isinstance(value, Ref) or builtin_kind(t, value) not in (tuple, list):
            return None
        if (count := t.integer(t.call(len, value))) > policy.MOST_LOOP_ITEMS:
            return None
        return [self.imported(t.call(operator.getitem, value, n)) for n in range(count)]

    # Calls of C functions.

    def call_c(self, name: str, element: Element, *args: Term) -> Operand:
        """Call a function of CPython's or, by a lower-case name, of the C library."""
        find = foreign.in_c_library if name.islower() else foreign.in_python
        return self.code.get("call", element, self.inputs.address(name, find(name)), *args)

    def call_numpy_api(self, name: str, element: Element, *args: Term) -> Operand:
        return self.code.get(
            "call", element, self.inputs.address(name, foreign.in_numpy(name)), *args
        )

    def on_stack(self, words: Sequence[Term], spacing: int = frame.WORD) -> Operand:
        address = self.code.get("stack", int64, spacing * len(words))
        for n, each in enumerate(words):
            self.code.do("store", address, spacing * n, each)
        return address

    def call_numpy(
        self,
        ufunc: np.ufunc,
        dtypes: Sequence[DType],
        addresses: Sequence[Operand],
        extents: Sequence[Term],
        strides: Sequence[Term],
    ) -> None:
        """Run a ufunc's own loop for these dtypes. It raises nothing, and needs no GIL."""
        found = foreign.inner_loop(ufunc, tuple(dtypes))
        function, data = (self.inputs.address((ufunc, *dtypes, n), found[n]) for n in (0, 1))
        self.code.get(
            "call", int64, function, *map(self.on_stack, (addresses, extents, strides)), data
        )
        self.spend(policy.CALL_FUEL)

    # The GIL, and the service that runs Python code.

    def keep_gil(self) -> None:
        """Have the next pass hold the GIL throughout. Other threads then run during the polls."""
        self.needs_gil = True

    def release_gil(self) -> None:
        if not self._holds_gil:
            state = self.call_c("PyEval_SaveThread", int64)
            self.code.do("store", self.inputs.frame, frame.THREAD, state)

    def take_gil(self) -> None:
        if not self._holds_gil:
            state = self.code.get("load", int64, self.inputs.frame, frame.THREAD)
            self.call_c("PyEval_RestoreThread", int64, state)

    def spend(self, work: Term, *, saves: bool = True) -> None:
        """Count fuel. Work that `saves` time would be done by Python's interpreter without `jit`."""
        code, base = self.code, self.inputs.frame
        code.assign(self.fuel, code.sub(code.read(self.fuel), work))
        amount = integer_of(work) if isinstance(work, tuple) else work
        if not saves and (amount is None or amount > policy.ARRAY_OP_FUEL):
            code.do(
                "store",
                base,
                frame.UNSAVED,
                code.add(code.get("load", int64, base, frame.UNSAVED), work),
            )

    def spend_on_operations(self, count: int) -> None:
        """The count is an input, so that the listing is the same for each release's bytecode."""
        self.spend(self.inputs.address(self.point(), 1 + count // policy.OPERATIONS_PER_FUEL))

    def serve(self) -> None:
        """Let Python run signal handlers and other threads. It refuels unless an input has changed."""
        code, base = self.code, self.inputs.frame
        code.do("store", base, frame.FUEL, self.fuel)
        self.take_gil()
        service = code.get("load", int64, base, frame.SERVICE)
        answer = self.call_c("PyObject_CallNoArgs", int64, service)
        self.call_c("Py_DecRef", int64, answer)
        self.release_gil()
        code.assign(self.fuel, code.get("load", int64, base, frame.FUEL))
        self.check(code.ne(answer, 0), code.le(0, code.read(self.fuel)))

    # The identities of views.

    def advance_identities(self) -> None:
        """Call it in each round of each loop, so that no two views get the same identity."""
        self.code.assign(
            self.identity_base, self.code.add(self.code.read(self.identity_base), _VIEWS_PER_ROUND)
        )

    def named(self, value: Some) -> Some:
        """Give each new view an identity, from the present round and its place in the listing."""

        def name(each: Value) -> Value:
            if each is not UNNAMED:
                return each
            self._views += 1
            return self.code.add(self.code.read(self.identity_base), self._views)

        return value if isinstance(value, Lazy) else replaced(value, name)

    # Temporary arrays.

    def count_pass(self, shape: Shape, most: int) -> None:
        """Account for an array op. With more than `most` elements, kernels would be quicker."""
        self.has_array_ops = True
        self.python_time += policy.ARRAY_OP_TIME
        self.spend(policy.ARRAY_OP_FUEL)
        self.spend(self.code.product(shape), saves=False)
        self.require_at_most(shape, most)

    def require_at_most(self, shape: Shape, most: int) -> None:
        if self._limits_sizes:
            size = 1
            for each in map(self.inputs.estimate, shape):
                size = size if each is None else size * each
            if size > most:
                raise ForGroups

    def allocate(self, dtype: DType, shape: Shape, order: Sequence[int] | None = None) -> View:
        """Return a dense array in the lowest slot that no value holds."""
        code, order = self.code, tuple(order or range(len(shape)))
        element_of(dtype)
        strides: list[Operand] = [ZERO] * len(shape)
        size: Operand = literal(dtype.itemsize)
        for axis in reversed(order):
            strides[axis], size = size, code.mul(size, shape[axis])
        self.require_size(shape)
        self.slots.reserve(slot := self.slots.take(), size)
        layout = self.slots.read(slot, frame.ADDRESS), shape, tuple(strides), order, True, True
        self.fresh.append(View(dtype, *layout, True, NO_PLACE, slot, ZERO))
        return self.fresh[-1]

    def require_size(self, shape: Shape) -> None:
        """Check that the bytes of an array of this shape can be counted without overflow."""
        code, real = self.code, element_of(np.dtype(float))
        known = math.prod(integer_of(each) or 1 for each in shape)
        unknown = [each for each in shape if integer_of(each) is None]
        if len(unknown) < 2:
            self.check(code.lt(code.product(unknown), _MOST_ELEMENTS // known))
            return
        extents = (code.convert(code.op("max", each, ONE), real) for each in unknown)
        self.check(code.lt(code.fold("mul", extents, literal(known, real)), _MOST_ELEMENTS))
