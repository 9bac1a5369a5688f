"""What a rule works with: the state of the block so far, and the guarded ways to look at a value."""

import enum
import functools
import operator
import types
import typing
from collections.abc import Callable
from typing import Protocol

import numpy as np

from ..._bytecode.intrinsics import Marker
from ..._call.function import Function as Op
from ..._ir.dtypes.table import row_for
from .. import float_errors, policy
from ..program.instructions import Relation
from ..program.layouts import ExactLayout
from .arrays import Array, Storage
from .effects import declaration_of
from .heap import Heap
from .lifetimes import is_short_lived
from .pending import Pending
from .recorder import Recorder, is_constant
from .stops import Fallback, silently
from .symbols import Symbolic, example_of, is_integer
from .values import Frame, Ref, Value, Virtual

ARRAY_TYPES = np.ndarray, np.memmap
# There are few objects of these types, and they hold no data. So a block is specialized for each.
_STATIC_TYPES = (
    *(type, bool, type(None), type(...), type(NotImplemented), Marker, enum.Enum, Op),
    *(types.ModuleType, types.CodeType, np.ufunc, type(np.sum), type(typing.Hashable)),
    *(types.MethodDescriptorType, types.WrapperDescriptorType, types.ClassMethodDescriptorType),
    *(types.GetSetDescriptorType, types.MemberDescriptorType),
)
CACHED_FUNCTION: type = type(functools.cache(len))


class Evaluator(Protocol):
    steps: int
    work: int

    def call(self, function: Value, /, *args: Value, **keywords: Value) -> Value:
        """Trace a whole call. If any part of it cannot be traced, the calling rule fails with it."""

    def resume(self, frame: Frame) -> Value:
        """Run a frame to its next item. Return DONE at its end."""

    def line(self) -> tuple[str, int]: ...


class Trace:
    def __init__(
        self,
        recorder: Recorder,
        evaluator: Evaluator,
        made_classes: set[str],
        *,
        is_strict: bool,
        is_wide: bool,
    ) -> None:
        self.recorder, self.evaluator, self.call = recorder, evaluator, evaluator.call
        self.compute, self.test, self.example = recorder.compute, recorder.test, recorder.example
        self.compute_if_used = recorder.compute_if_used
        self.is_strict, self.is_wide = is_strict, is_wide
        self.heap, self.pending = Heap(recorder), Pending(recorder, evaluator.line)
        self.changes = 0  # A rule adds one whenever it changes a virtual object or defers a write.
        self.arrays: dict[int, Array] = {}  # Those that exist, by the identity of their examples.
        self.namespaces: dict[type, Value] = {}
        self.iterators: list[Virtual] = []  # Those that a change to their container would disturb.
        self.consumers = 0  # How many functions, such as `sum`, are waiting for an iterator's item.
        self.letters = 0  # How many items have been taken from strings.
        self.by_numpy: list[Ref] = []  # The results that NumPy has computed for the present step.
        # The identities of the globals of modules that are followed, though `policy` does not follow them.
        self.also_followed: set[int] = set()
        self.made_classes = made_classes
        self._resolved: dict[Ref, Value] = {}

    @property
    def is_plain(self) -> bool:
        """Whether NumPy does each array op, as in a round that a compiled loop has left to Python."""
        return self.pending.is_closed

    def type_of(self, value: Value) -> type:
        if not isinstance(value, Ref):
            return (
                value.kind
                if isinstance(value, Virtual)
                else int
                if type(value) is Symbolic
                else type(value)
            )
        if value.kind is None:
            example = self.example(value)
            self._require_lasting(value)
            self.recorder.pin(value if _is_static(example) else self.compute(type, value))
            value.kind = type(example)
        return value.kind

    def _require_lasting(self, ref: Ref) -> None:
        if is_short_lived(self.made_classes, self.example(ref)):
            self.recorder.pin(self.compute(is_short_lived, self.made_classes, ref))
            raise Fallback("a class that the call makes, or whose methods close over arrays")

    def resolve(self, value: Value) -> Value:
        """Return the most that a few guards can tell: a constant, a symbol, an array, or a typed `Ref`."""
        if not isinstance(value, Ref):
            return value
        if self.is_plain and isinstance(self.example(value), np.ndarray):
            self.type_of(value)
            return value
        if value not in self._resolved:
            self._resolved[value] = self._examined(value)
        return self._resolved[value]

    def existing_array(self, ref: Ref) -> Array | None:
        """Return the guarded layout of an array, even in a plain trace."""
        return found if isinstance(found := self._examined(ref), Array) else None

    def _examined(self, ref: Ref) -> Value:
        example = self.example(ref)
        self._require_lasting(ref)
        if _is_static(example):
            return self.recorder.pin(ref)
        if isinstance(example, np.ndarray) and (known := self.arrays.get(id(example))):
            self.test(ref, Relation.IS, known.storage.ref)
            return known
        kind = self.type_of(ref)
        if kind is int:
            return self.recorder.integer(ref)
        if kind in ARRAY_TYPES and (array := self._array(ref, kind)):
            self.arrays[id(example)] = array
            return array
        if issubclass(kind, np.dtype) and (dtype := self._dtype(ref)) is not None:
            return dtype
        return ref

    def _dtype(self, ref: Ref) -> np.dtype[np.generic] | None:
        """Specialize for a dtype that tilekern has. Others, such as text of each length, are too many."""
        example = self.example(ref)
        assert isinstance(example, np.dtype)
        if not _is_numeric(example):
            self.recorder.pin(self.compute(_is_numeric, ref))
            return None
        self.recorder.pin(ref, Relation.IS if _is_canonical(example) else Relation.EQUALS)
        return example

    def _array(self, ref: Ref, kind: type) -> Array | None:
        """Guard an array's layout. Return None if tilekern lacks its dtype."""
        example, recorder = self.example(ref), self.recorder
        assert isinstance(example, np.ndarray)
        own_dtype, own_shape, own_strides = (
            self.compute_if_used(getattr, ref, name) for name in ("dtype", "shape", "strides")
        )
        dtype = example.dtype
        if not _is_numeric(dtype):
            self._dtype(own_dtype)
            return None
        shape = tuple(recorder.extent(own_shape, n) for n in range(example.ndim))
        steps, dense = [0] * example.ndim, dtype.itemsize
        for n in sorted(range(example.ndim), key=lambda n: (abs(example.strides[n]), -n)):
            is_dense = example.strides[n] == example_of(dense)
            steps[n] = dense if is_dense else recorder.extent(own_strides, n)
            dense = steps[n] * shape[n]
        strides = tuple(steps)
        if _is_canonical(dtype) and is_constant((shape, strides)):
            self.test(ref, Relation.HAS, ExactLayout(dtype, shape, strides))
        else:
            self._dtype(own_dtype)
            self.test(own_shape, Relation.EQUALS, shape)
            self.test(own_strides, Relation.EQUALS, strides)
        return Array.of(Storage(shape, dtype, strides, ref, kind=kind))

    def constant(self, value: Value) -> object:
        """Specialize the block for the value of an option, such as an axis, a dtype or a name."""
        value = self.resolve(value)
        kind = self.type_of(value)
        if isinstance(value, Symbolic):
            return operator.index(value)
        if kind is tuple:
            return tuple(map(self.constant, self.tuple_items(value)))
        if isinstance(value, Ref) and (kind is str or is_numpy_integer(kind)):
            return self.recorder.pin(value, Relation.EQUALS)
        if isinstance(value, Ref | Virtual):
            raise Fallback(f"an option of the type {kind.__name__}")
        return value

    def integer(self, value: Value) -> int:
        """Return an index or an extent. It is a TypeError if the value is none, and a bool is none."""
        value = self.resolve(value)
        if is_numpy_integer(self.type_of(value)):
            if isinstance(value, Array):
                self.pending.require_unwritten(value)
            value = self.resolve(self.compute(operator.index, value))
        if not is_integer(value):
            raise TypeError
        return value  # type: ignore[return-value]

    def tuple_items(self, value: Value, most: int = 1024) -> tuple[Value, ...]:
        """Return the items of a tuple, or of an instance of a subclass, whose type has been guarded."""
        if isinstance(value, tuple):
            return value
        if (count := self.recorder.length(value)) > most:
            raise silently()
        return tuple(self.compute(operator.getitem, value, n) for n in range(count))

    def existing(self, array: Array) -> Ref:
        """Return a view of an array that exists as an object, for a `Compute` to take."""
        calls = []
        while array.source:
            calls.append(array.source)
            array = array.source.args[0]  # type: ignore[assignment]
        ref = array.storage.ref
        assert ref is not None
        for function, (_, *args), _ in reversed(calls):
            ref = self.compute(typing.cast(Callable[..., object], function), ref, *args)
        return ref

    def is_evaluated_at_once(self, array: Array) -> bool:
        """Return whether NumPy should do steps on the array at once, so that guards can use their results."""
        most = policy.MOST_INDICES if array.storage.is_derived else 1
        return array.size <= most and not self.is_wide and self.pending.is_in_memory(array)

    def at_once(self, function: Callable[..., object], *args: Value, **keywords: Value) -> Value:
        """Record a call that only reads, on arrays that are in memory. It runs before the block's groups."""

        def real(value: Value) -> Value:
            if type(value) is tuple:
                return tuple(map(real, value))
            if not isinstance(array := self.resolve(value), Array):
                return value
            self.pending.require_unwritten(array)
            return self.existing(array)

        self.require_quiet_floats()
        self.recorder.may_warn = True
        named = {name: real(each) for name, each in keywords.items()}
        ref = self.compute(
            function, *map(real, args), keywords=named, is_shared=lambda result: False
        )
        self.by_numpy.append(ref)
        if type(self.example(ref)) is np.ndarray and isinstance(array := self.resolve(ref), Array):
            array.storage.is_derived = True
        return ref

    def require_quiet_floats(self) -> None:
        """Leave the step to NumPy if a floating-point error in it could be observed."""
        is_start = self.recorder.site.number == 0  # The function has not changed any filter yet.
        check = float_errors.state_is_quiet if is_start else float_errors.all_is_quiet
        if not self.recorder.pin(self.compute(check)):
            raise Fallback("an op where floating-point errors raise")


def is_numpy_integer(kind: type) -> bool:
    return issubclass(kind, np.integer) and is_numpy_number(kind)


def is_numpy_number(kind: type) -> bool:
    is_own = issubclass(kind, np.generic) and kind.__module__ in ("numpy", "ml_dtypes")
    return is_own and not issubclass(
        kind, np.flexible | np.timedelta64 | np.datetime64 | np.object_
    )


def _is_numeric(dtype: np.dtype[np.generic]) -> bool:
    try:
        return row_for("jit", dtype) is not None and dtype.metadata is None
    except TypeError:
        return False


def _is_canonical(dtype: np.dtype[np.generic]) -> bool:
    return np.dtype(dtype.type) is dtype


def _is_static(example: object) -> bool:
    if type(example) is types.BuiltinFunctionType:
        return example.__self__ is None or type(example.__self__) is types.ModuleType
    if type(example) is CACHED_FUNCTION:
        return declaration_of(example) is not None
    # The functions of `scipy.fft` are objects of uarray's.
    return issubclass(type(example), _STATIC_TYPES) or type(example).__module__ == "uarray"
