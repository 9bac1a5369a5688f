"""Brings numbers and arrays from outside into a loop, and guards what the listing assumes of them.

No number is compiled in, and no extent but a very short one. The guards go to the block that enters the loop.
"""

import dataclasses
import functools
import operator
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from ..._language.elements import Element, boolean, int64, uint8
from ..._language.listings import Instruction, Operand, Register
from ..._runtime.platform import WRITEABLE
from .. import policy
from ..program.instructions import Constant, Relation
from ..tracer.arrays import Array
from ..tracer.stops import Fallback
from ..tracer.symbols import Symbolic
from ..tracer.trace import Trace
from ..tracer.values import Ref, Value
from . import frame
from .code import FALSE, TRUE, ZERO, Code, integer_of, literal
from .foreign import DATA, SHAPE, STRIDES
from .values import (
    DTYPES,
    INT,
    PYTHON_TYPES,
    Scalar,
    View,
    bits_of,
    dtype_of,
    element_of,
    is_narrow,
    python_number,
)

_ALIGNED, _WARNS_ON_WRITE = 0x100, 0x80000000
_ESTIMATED: dict[str, Callable[..., int]] = {
    **{
        name: getattr(operator, name)
        for name in ("add", "sub", "mul", "neg", "lt", "le", "eq", "ne")
    },
    **{"and": lambda a, b: a and b, "or": lambda a, b: a or b, "invert": operator.not_},
    **{"min": min, "max": max, "copy": lambda x: x},
    "quotient": lambda a, b: a // b if b else 0,
    "select": lambda condition, a, b: a if condition else b,
}


def _is_number(kind: type) -> bool:
    return kind in PYTHON_TYPES.values() or dtype_of(kind) is not None


def _has_map(array: Any) -> bool:
    """A copy of a memory map has its type, but unlike the map it gives plain views."""
    return array._mmap is not None


def _flags(array: np.ndarray[tuple[int, ...], np.dtype[np.generic]]) -> int:
    return array.flags.num & (_ALIGNED | WRITEABLE | _WARNS_ON_WRITE)


class Inputs:
    def __init__(self, t: Trace, code: Code, entry_facts: dict[Ref, None]) -> None:
        self._t, self._code, self._entry_facts = t, code, entry_facts
        self.unshared: list[int] = []  # The block's inputs that it relies on nothing else holding.
        # It reads the inputs, while the loop still has the GIL.
        self.prelude: list[Instruction] = []
        self.frame = self._early("argument", int64)
        self.words: list[tuple[Value, Element]] = []  # What Python writes to the frame.
        self.objects: list[Value] = []  # What the loop and its exits get as they are.
        self.arrays: dict[Operand, View] = {}  # By their places among those.
        self.origins: dict[Operand, Value] = {}  # The number that each register was read from.
        self._imported: dict[Hashable, Value] = {}
        self._places: dict[Constant, int] = {}
        self._estimates: dict[Operand, int | None] = {}

    def _early(self, op: str, element: Element, *args: Operand | int) -> Register:
        operands = tuple(literal(each) if isinstance(each, int) else each for each in args)
        self.prelude.append(Instruction(op, operands, result := self._code.register(element)))
        return result

    def word(self, value: Value, element: Element = int64) -> Operand:
        offset = frame.VALUES + frame.WORD * len(self.words)
        self.words.append((value, element))
        result = self._early("load", uint8 if element == boolean else element, self.frame, offset)
        result = self._early("convert", boolean, result) if element == boolean else result
        self.origins[result] = value
        return result

    def address(self, name: Hashable, address: int) -> Operand:
        """Return a register with an address of this process, which the listing must not contain."""
        if name not in self._imported:
            self._imported[name] = self.word(address)
        return self._imported[name]  # type: ignore[return-value]

    def setting(self, read: Callable[[], int]) -> Operand:
        """Return a register with a number that is read anew on each entry."""
        if read not in self._imported:
            self._imported[read] = self.word(self._t.compute(read))
        return self._imported[read]  # type: ignore[return-value]

    def computed(self, function: Callable[..., int], ref: Ref) -> Operand:
        """Return a register with a number that is read from an object on each entry."""
        if (function, ref) not in self._imported:
            self._imported[function, ref] = self.word(self._t.compute(function, ref))
        return self._imported[function, ref]  # type: ignore[return-value]

    def reference(self, ref: Ref) -> Operand:
        """Return the address of an object, which stays alive while the loop runs."""
        self.place(ref)
        return self.computed(id, ref)

    def on_entry(self, function: Callable[..., object], value: Value) -> Ref:
        """Record a read that the polls do not repeat, of something that the loop may change."""
        self._entry_facts[fact := self._t.compute(function, value)] = None
        return fact

    def place(self, value: Value) -> int:
        """Return where a constant or a `Ref` is among the loop's objects."""
        key = Constant(value)
        if key not in self._places:
            self._places[key] = len(self.objects)
            self.objects.append(value)
        return self._places[key]

    def imported(self, value: Value) -> Value:
        """Return a number as a `Scalar` and an array as a `View`, if they can be. Leave anything else."""
        kind = type(value)
        if _is_number(kind):
            is_long = isinstance(value, int) and value.bit_length() > 63
            if is_long:
                return value
            number = Scalar.of(value)  # type: ignore[arg-type]
            return number if value == value else self._from(value, number)
        if kind is not Ref and kind is not Symbolic:
            return value
        if (key := self._t.recorder.operand(value)) not in self._imported:
            self._imported[key] = self._new(value)
        return self._imported[key]

    def _new(self, value: Value) -> Value:
        t, kind = self._t, self._t.type_of(value)
        is_map = kind is np.memmap and t.resolve(t.compute(_has_map, value))
        if (kind is np.ndarray or is_map) and isinstance(value, Ref):
            return self._array(value)
        if kind is int and not t.test(t.compute(int.bit_length, value), Relation.LESS, 64):
            return value
        if kind is bool:  # Each setting of a flag has its own listing.
            return Scalar.of(bool(t.resolve(value)))
        if not _is_number(kind):
            return t.resolve(value)
        dtype = np.dtype(kind)
        if is_narrow(dtype):
            return self._from(
                value, Scalar(dtype, (self.word(t.compute(bits_of, value), element_of(dtype)),))
            )
        parts = (
            [t.compute(getattr, value, each) for each in ("real", "imag")]
            if dtype.kind == "c"
            else [value]
        )
        words = tuple(self.word(each, element_of(dtype)) for each in parts)
        number = Scalar(dtype, words, TRUE if kind in DTYPES else FALSE)
        return self._from(value, number) if dtype.kind in "fc" else number

    def _from(self, source: Value, number: Scalar) -> Scalar:
        return dataclasses.replace(number, source=literal(self.place(source)))

    def integer(self, value: Value) -> Scalar:
        """Return an int that the tracer has worked out as an input, even if it is a constant there."""
        return python_number(INT, self.word(value))

    def _array(self, ref: Ref) -> Value:
        t, array = self._t, self._t.existing_array(ref)
        if array is None or dtype_of(array.dtype.type) is None or not array.dtype.isnative:
            return ref
        flags = t.recorder.pin(t.compute(_flags, ref), Relation.EQUALS)
        if flags not in (_ALIGNED, _ALIGNED | WRITEABLE, _ALIGNED | WRITEABLE | _WARNS_ON_WRITE):
            return ref
        own = self.word(t.compute(id, ref))
        address, extents, steps = (
            self._early("load", int64, own, at) for at in (DATA, SHAPE, STRIDES)
        )
        shape, strides = list[Operand](), list[Operand]()
        for n, (extent, stride) in enumerate(zip(array.shape, array.storage.strides, strict=True)):
            is_unit = stride == array.dtype.itemsize
            # A table's few columns are mostly coordinates or channels, over which loops are then unrolled.
            is_few = 0 < n == array.ndim - 1 and 0 < extent <= policy.MOST_COMPILED_COLUMNS
            is_known = is_few or extent == 1
            shape.append(
                literal(operator.index(extent))
                if is_known
                else self._early("load", int64, extents, frame.WORD * n)
            )
            strides.append(
                literal(array.dtype.itemsize)
                if is_unit
                else self._early("load", int64, steps, frame.WORD * n)
            )
            self._estimates[shape[-1]] = extent
        order, is_dense, is_apart = _arrangement(array)
        is_writable = flags == _ALIGNED | WRITEABLE and is_apart
        layout = address, tuple(shape), tuple(strides), order, is_dense, is_apart
        source = literal(self.place(ref))
        self.arrays[source] = View(
            array.dtype, *layout, is_writable, source, ZERO, ZERO, is_mapped=array.kind is np.memmap
        )
        return self.arrays[source]

    def constant(self, scalar: Scalar) -> object:
        """Return the value of an option, such as an axis. The block is specialized for one from outside."""
        if (known := scalar.constant()) is not None:
            return known
        if scalar.dtype.kind in "iu" and scalar.value in self.origins:
            return self._t.constant(self.origins[scalar.value])
        raise Fallback

    def guarded(self, condition: Operand) -> bool | None:
        """Specialize the block for a condition on the inputs alone. Return None for any other."""
        holds = self.estimate(condition) if self._is_invariant(condition) else None
        return None if holds is None else bool(holds)

    def _is_invariant(self, operand: Operand) -> bool:
        definition = self._code.definitions.get(operand)  # type: ignore[arg-type]
        if definition is None:
            return type(operand) is not Register or any(operand == n.result for n in self.prelude)
        return definition.op != "copy" and all(map(self._is_invariant, definition.args))

    def estimate(self, operand: Operand) -> int | None:
        """Return an integer's value in the first round, unless the data decide it. It may be a symbol."""
        if operand not in self._estimates:
            self._estimates[operand] = None
            self._estimates[operand] = self._worked_out(operand)
        return self._estimates[operand]

    def _worked_out(self, operand: Operand) -> int | None:
        if not isinstance(operand, Register):
            return integer_of(operand)
        if operand in self.origins:
            is_int = self._t.type_of(self.origins[operand]) is int
            return self._t.integer(self.origins[operand]) if is_int else None
        definition = self._code.definitions.get(operand)
        if definition is None or definition.op not in _ESTIMATED or operand.element.kind == "float":
            return None
        if definition.op in ("and", "or", "invert") and operand.element != boolean:
            return None
        numbers = [*map(self.estimate, definition.args)]
        is_known = all(each is not None for each in numbers)
        return _ESTIMATED[definition.op](*numbers) if is_known else None


def _arrangement(array: Array) -> tuple[tuple[int, ...], bool, bool]:
    """Return the order of the axes, whether there are no gaps, and whether all elements are distinct."""
    shape, strides = array.shape, array.storage.strides
    long = [n for n in range(array.ndim) if shape[n] != 1]

    def compare(a: int, b: int) -> int:
        return -1 if abs(strides[a]) > abs(strides[b]) else 0

    by_stride = sorted(long, key=functools.cmp_to_key(compare))
    is_dense, is_apart, reach = True, True, array.dtype.itemsize
    for n in reversed(by_stride):
        is_dense = is_dense and strides[n] == reach
        is_apart = is_apart and (is_dense or abs(strides[n]) >= reach)
        reach += abs(strides[n]) * (shape[n] - 1)
    places = iter(by_stride)
    return tuple(next(places) if n in long else n for n in range(array.ndim)), is_dense, is_apart
