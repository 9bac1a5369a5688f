"""What the rules for loops work with.

A rule takes the context and the call's arguments, of which numbers and arrays have been imported. It
returns the result, or `NotImplemented` for the callable's next rule, or raises `Fallback`. It does all
its checks and decisions before its first write, since a failed check makes Python repeat the step.
"""

import contextlib
import dataclasses
import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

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
from ..tracer.values import List, Ref, Value
from . import foreign, frame
from .code import FALSE, ONE, TRUE, ZERO, Code, Term, integer_of, literal
from .inputs import Inputs
from .values import (
    NO_PLACE,
    UNNAMED,
    Lazy,
    Scalar,
    Shape,
    Some,
    View,
    element_of,
    inside,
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


class Path(Protocol):
    def exit_label(self) -> Operand:
        """Return where to go so that Python repeats what has been done since the last write."""

    def held(self) -> Iterable[Value]:
        """Return the values that the function or that exit may still use."""

    def before_write(self) -> None: ...

    def stores(self) -> tuple[Sequence[Entry], Sequence[Value]]:
        """Return the locations that the loop stores to, and their values at that exit."""


class Context:
    def __init__(
        self, t: Trace, path: Path, *, limits_sizes: bool, holds_gil: bool, is_checked: bool
    ) -> None:
        self.is_checked = is_checked
        self.t, self.code, self._path, self._limits_sizes = t, Code(), path, limits_sizes
        self.inputs = Inputs(t, self.code)
        self.fuel, self.identity_base, self._views = self.code.register(), self.code.register(), 0
        self.slot_count = 0
        self.memos: dict[np.ufunc, int] = {}  # The number of each function's table in the frame.
        self.fresh: list[View] = []  # The temporaries of the present operation.
        self.has_array_ops, self._holds_gil, self.needs_gil = False, holds_gil, holds_gil
        self.python_time = 0  # What the present operation would take without `jit`.
        self.before_write, self.stores = path.before_write, path.stores
        self.notes: list[str] = []  # The steps of the present operation that NumPy does.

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
        try:
            yield
        except (Fallback, Cut, *STEP_ERRORS):
            del code.lines[count:]
            code.known, self.fresh = known, fresh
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

    def spend(self, work: Term) -> None:
        self.code.assign(self.fuel, self.code.sub(self.code.read(self.fuel), work))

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
        self.spend(self.code.product(shape))
        if self._limits_sizes:
            size = 1
            for each in map(self.inputs.estimate, shape):
                size = size if each is None else size * each
            if size > most:
                raise ForGroups

    def allocate(self, dtype: DType, shape: Shape, order: Sequence[int] | None = None) -> View:
        """Return a dense array in the lowest slot that no value holds."""
        code, base, order = self.code, self.inputs.frame, tuple(order or range(len(shape)))
        element_of(dtype)
        strides: list[Operand] = [ZERO] * len(shape)
        size: Operand = literal(dtype.itemsize)
        for axis in reversed(order):
            strides[axis], size = size, code.mul(size, shape[axis])
        self.require_size(shape)
        views = (
            each for each in inside((*self._path.held(), *self.fresh)) if isinstance(each, View)
        )
        taken = [*dict.fromkeys(each.slot for each in views if each.slot != ZERO)]
        if len(taken) >= frame.MOST_SLOTS:
            raise Fallback("too many temporary arrays")
        self.slot_count = max(self.slot_count, len(taken) + 1)
        used = code.fold("or", sorted(taken, key=lambda each: integer_of(each) is None), ZERO)
        bit = code.op("and", code.op("invert", used), code.add(used, 1))
        slot = code.op("trailing_zeros", bit)
        entry = code.add(code.mul(slot, frame.SLOT_BYTES), frame.SLOTS)
        if code.le(size, frame.FIRST_CAPACITY) != TRUE:
            self._grow(code.add(base, entry), size)
        layout = code.get("load", int64, base, entry), shape, tuple(strides), order, True, True
        self.fresh.append(View(dtype, *layout, True, NO_PLACE, bit, ZERO))
        return self.fresh[-1]

    def _grow(self, entry: Operand, size: Operand) -> None:
        """Make a slot large enough. No Python code may run here, since the stores are not published."""
        code = self.code
        capacity: Operand = code.get("load", int64, entry, frame.WORD)
        with code.otherwise(code.le(size, capacity)):
            capacity = code.op("max", size, code.add(capacity, code.op("shr", capacity, 1)))
            old = code.get("load", int64, entry, 2 * frame.WORD)
            block = self.call_c("PyMem_RawRealloc", int64, old, code.add(capacity, frame.ALIGNMENT))
            self.check(code.ne(block, 0))  # Python repeats the step, and raises its own error.
            start = code.op("and", code.add(block, frame.ALIGNMENT), -frame.ALIGNMENT)
            for n, word in enumerate((start, capacity, block)):
                code.do("store", entry, n * frame.WORD, word)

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
