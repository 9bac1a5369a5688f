"""What the translator holds for the objects that a loop computes, in terms of a listing's operands.

Objects that the loop only reads from outside stay the tracer's values: constants and `Ref`s.
"""

import builtins
import operator
import sys
import types
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np

from ..._bytecode.frames import Unkept
from ..._language.elements import Element, boolean
from ..._language.listings import NARROW_FLOATS, Literal, Operand, Register
from ..._schedule.groups.nodes import DType
from ..tracer.stops import Fallback
from ..tracer.values import List, Method, Value, Virtual
from .code import FALSE, ONE, TRUE, ZERO, literal

Parts: TypeAlias = tuple[Operand, ...]
"""One element: a real number alone, or the two parts of a complex one."""
Shape: TypeAlias = tuple[Operand, ...]
Some = TypeVar("Some")

BOOL, INT, FLOAT, COMPLEX = (np.dtype(each) for each in (bool, int, float, complex))
PYTHON_TYPES: dict[DType, type] = {BOOL: bool, INT: int, FLOAT: float, COMPLEX: complex}
DTYPES: dict[type, DType] = {
    np.dtype(code).type: np.dtype(code)
    for code in "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8 c8 c16".split()  # noqa: SIM905
}
"""Those that a loop can compute on, by their scalar types. `dtype_of` knows the narrow floats too."""
NO_PLACE = literal(-1)
"""It stands for a place among the loop's objects, in a value that is none of them."""
HELD = literal(-3)
"""The source of an array that has an `owner`. It may share memory with any other."""
UNNAMED = literal(-2)
"""The identity of a view until the step that makes it is done. It is recognized by `is`, since an
integer of the loop's may equal it."""


def dtype_of(kind: type) -> DType | None:
    """Return the dtype of one of NumPy's scalar types, if a loop can hold its values."""
    is_narrow_float = kind.__name__ in NARROW_FLOATS and kind.__module__ in ("numpy", "ml_dtypes")
    return np.dtype(kind) if is_narrow_float else DTYPES.get(kind)


def is_narrow(dtype: DType) -> bool:
    return dtype.type not in DTYPES


def element_of(dtype: DType) -> Element:
    """Return the type of the registers that hold a number, or each part of a complex one."""
    if dtype_of(dtype.type) is None or not dtype.isnative or dtype.metadata:
        raise Fallback(f"the dtype {dtype}")
    if is_narrow(dtype):
        return NARROW_FLOATS[dtype.name]
    if dtype.kind == "b":
        return boolean
    if dtype.kind in "fc":
        return Element("float", dtype.itemsize * (4 if dtype.kind == "c" else 8))
    return Element("int" if dtype.kind == "i" else "uint", 8 * dtype.itemsize)


class Computed(Virtual):
    """The base of the frozen dataclasses below. A value's form is everything in it but its operands."""


@dataclass(frozen=True)
class Scalar(Computed):
    """Python's and NumPy's 64-bit numbers share a form, so a variable may hold either at no cost."""

    dtype: DType
    parts: Parts
    is_numpy: Operand = TRUE
    # A float from outside stays the same object, since programs ask whether it `is np.nan`.
    source: Operand = NO_PLACE

    @classmethod
    def of(cls, number: complex | np.generic) -> "Scalar":
        dtype = np.dtype(type(number))
        if is_narrow(dtype):
            return cls(dtype, (literal(bits_of(number), element_of(dtype)),))
        value = number.item() if isinstance(number, np.generic) else number
        parts = (value.real, value.imag)[: 1 + (dtype.kind == "c")]
        is_numpy = TRUE if isinstance(number, np.generic) else FALSE
        return cls(dtype, tuple(literal(each, element_of(dtype)) for each in parts), is_numpy)

    @property
    def value(self) -> Operand:
        return self.parts[0]

    @property
    def kind(self) -> type:  # type: ignore[override]
        if self.is_numpy not in (TRUE, FALSE):
            raise Fallback
        return self.dtype.type if self.is_numpy == TRUE else PYTHON_TYPES[self.dtype]

    def constant(self) -> object:
        """Return the number itself if it is known, or else None."""
        known = [each.value for each in (*self.parts, self.is_numpy) if isinstance(each, Literal)]
        if len(known) <= len(self.parts) or is_narrow(self.dtype):
            return None
        return self.kind(complex(*known[:2]) if len(self.parts) == 2 else known[0])


def bits_of(number: Any) -> int:
    return int.from_bytes(number.tobytes(), sys.byteorder)


def python_number(dtype: DType, *parts: Operand) -> Scalar:
    return Scalar(dtype, parts, FALSE)


@dataclass(frozen=True)
class OneOf(Computed):
    """A number whose dtype depends on the path. Only a variable or the stack holds one."""

    tag: Operand  # It is that dtype's `num`.
    choices: tuple[Scalar, ...]


class InSlot(Computed):
    slot: Operand  # A word in which only the slot's bit is set, or 0.


@dataclass(frozen=True)
class View(InSlot):
    """An array in memory, which belongs to one of the loop's inputs or to one of its slots."""

    dtype: DType
    address: Operand
    shape: Shape
    strides: Shape
    order: tuple[int, ...]  # The axes, from the outermost in memory to the innermost.
    is_dense: bool  # It is known to have no gaps, in that order.
    is_apart: bool  # No two elements share memory. Otherwise NumPy may choose another order.
    is_writable: bool
    source: Operand  # The input's place among the loop's objects.
    slot: Operand
    identity: Operand  # It is 0 for the input or the slot's array itself. Each view has its own.
    is_read_only: bool = False  # NumPy clears the flag of this view, whatever its owner's is.
    is_mapped: bool = False  # It is an `np.memmap`.
    owner: Operand = ZERO  # The array whose memory it is in, if its slot keeps that alive.

    @property
    def kind(self) -> type:  # type: ignore[override]
        return np.memmap if self.is_mapped else np.ndarray

    def viewed(
        self, address: Operand, shape: Shape, strides: Shape, order: Sequence[int], is_dense: bool
    ) -> "View":
        layout = address, shape, strides, tuple(order), is_dense, self.is_apart
        return View(
            self.dtype,
            *layout,
            self.is_writable,
            self.source,
            self.slot,
            UNNAMED,
            self.is_read_only,
            self.is_mapped,
            self.owner,
        )

    @property
    def is_c_contiguous(self) -> bool:
        long = [axis for axis in self.order if self.shape[axis] != ONE]
        return self.is_dense and long == sorted(long)


@dataclass(frozen=True, eq=False)
class Lazy(Virtual):
    """An elementwise result that is not yet in memory. Only the stack holds one, and only until a write."""

    dtype: DType
    shape: Shape
    order: tuple[int, ...]
    function: Callable[..., Parts]  # It takes an element of each argument.
    args: "tuple[Numeric, ...]"
    kind = np.ndarray


Numeric: TypeAlias = Scalar | View | Lazy


def shape_of(x: Numeric) -> Shape:
    return () if isinstance(x, Scalar) else x.shape


@dataclass(frozen=True)
class Range(Computed):
    start: Operand
    stop: Operand
    stride: Operand
    kind = range


@dataclass(frozen=True)
class Flags(Computed):
    array: View
    kind = type(np.empty(0).flags)


@dataclass(frozen=True)
class Unread(Computed):
    """A variable that is never read again. It only keeps alive what it held before the loop."""

    before: Value
    kind = Unkept


@dataclass(frozen=True)
class Container(InSlot):
    type: type
    origin: int  # See `items`.
    slot: Operand

    @property
    def kind(self) -> builtins.type:  # type: ignore[override]
        return self.type


@dataclass(frozen=True)
class Boxed(Container):
    reference: Operand


@dataclass(frozen=True)
class Packed(Container):
    original: Value = None  # A dict or a set from outside, which gets the new keys at an exit.


@dataclass(frozen=True)
class TableView(Computed):
    """What `keys`, `values` or `items` gives."""

    method: Any
    table: Boxed

    @property
    def kind(self) -> type:  # type: ignore[override]
        return type(self.method({}))


@dataclass(frozen=True)
class Opaque(InSlot):
    """An object of an unknown type, which the loop can only pass on."""

    reference: Operand
    slot: Operand

    @property
    def kind(self) -> type:  # type: ignore[override]
        raise Fallback("an item of this type")


@dataclass(frozen=True)
class Named(Computed):
    """A named tuple."""

    type: Any
    items: tuple[Value, ...]

    @property
    def kind(self) -> builtins.type:  # type: ignore[override]
        return self.type  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Box(Computed):
    """A helper's cell. All that have the same key are one cell, so a store replaces them all."""

    key: int
    value: Value
    kind = types.CellType


@dataclass(frozen=True)
class Closure(Computed):
    code: types.CodeType
    scope: Any
    names: tuple[str, ...]  # Of its parts, such as `__closure__`.
    parts: tuple[Value, ...]
    kind = types.FunctionType


class Cursor(Computed):
    """An iterator. Only the stack holds one, so a loop's `next` can replace it by its successor."""

    kind = object


@dataclass(frozen=True)
class Counting(Cursor):
    rest: Range
    real: Value = None  # The iterator that existed before the loop, as for the next class.


@dataclass(frozen=True)
class Rows(Cursor):
    array: View
    position: Operand
    real: Value = None


@dataclass(frozen=True)
class Items(Cursor):
    """Its position is part of its form, so a loop over a tuple or a list is unrolled."""

    source: Value
    position: int


@dataclass(frozen=True)
class Zipped(Cursor):
    cursors: tuple[Cursor, ...]
    is_strict: bool


@dataclass(frozen=True)
class Numbered(Cursor):
    cursor: Cursor
    count: Operand


@dataclass(frozen=True)
class Positions(Cursor):
    items: Container
    position: Operand
    real: Value = None


@dataclass(frozen=True)
class Iterating(Cursor, InSlot):
    """Python's own iterator over a dict, a set or a deque. `method` is the dict's that gives such items."""

    method: Any
    origin: int
    slot: Operand
    reference: Operand
    real: Value = None


@dataclass(frozen=True)
class Suspended(Cursor):
    """A generator between two items. Its `pc` is negative once it has ended."""

    scope: Any
    pc: int
    variables: tuple[Value, ...]
    stack: tuple[Value, ...]


RUNNING = Suspended(None, -1, (), ())


def members(value: Value) -> Sequence[Value]:
    """Return the values and operands directly inside a value."""
    if isinstance(value, Computed | Method):
        return [getattr(value, name) for name in value.__match_args__]  # type: ignore[union-attr]
    if type(value) is slice:
        return value.start, value.stop, value.step
    if isinstance(value, List | Lazy):
        return value.items if isinstance(value, List) else value.args
    return value if type(value) is tuple else ()


def inside(value: Value) -> Iterator[Value]:
    """Yield a value and everything in it, at any depth."""
    pending = [value]
    while pending:
        yield (each := pending.pop())
        pending += reversed(members(each))


def replaced(value: Some, change: Callable[[Value], Value]) -> Some:
    """Return a copy with `change` applied to each operand, constant and `Ref` inside."""
    result: Value
    if not (items := [replaced(each, change) for each in members(value)]):
        result = change(value)
    elif all(map(operator.is_, items, members(value))):
        result = value
    elif type(value) is tuple or isinstance(value, List):
        result = List(items) if isinstance(value, List) else tuple(items)
    else:
        result = type(value)(*items)
    return result  # type: ignore[return-value]


def exchanged(value: Value, kind: type, change: Callable[[Any], Value]) -> Value:
    """Return a copy with `change` applied to each value of this kind inside, the innermost first."""
    if isinstance(value, Lazy | Scalar) or not (old := members(value)):
        return value
    items = old if isinstance(value, View) else [exchanged(member, kind, change) for member in old]
    if not all(map(operator.is_, items, old)):
        is_plain = type(value) is tuple or isinstance(value, List)
        value = type(value)(items) if is_plain else type(value)(*items)  # type: ignore[call-arg]
    return change(value) if isinstance(value, kind) else value


def is_operand(value: Value) -> bool:
    return type(value) is Register or type(value) is Literal


def is_computed(value: Value) -> bool:
    """Return whether any part of it exists only in compiled code."""
    return any(isinstance(each, Computed | Lazy) for each in inside(value))
