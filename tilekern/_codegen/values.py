"""Values of the kernel language during compilation, and the table of what emits each primitive.

An emitter takes a `Code` and its arguments: a `Value` for what exists at run time, a tuple for a
tuple, and the Python object itself for any other constant. It returns its result in the same form.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from llvmlite import ir

from .._language.elements import Element, Vector, boolean, float64, int64
from .._language.target import Target

WORD = ir.IntType(64)
INT32 = ir.IntType(32)
INTEGER, FLOAT, BOOL = (Vector(element, 0) for element in (int64, float64, boolean))
"""The scalars, as vectors of length 0."""

Emitter = TypeVar("Emitter", bound=Callable[..., Any])
EMITTERS: dict[object, Callable[..., Any]] = {}


@dataclass(frozen=True)
class Reference:
    """The type of a record: its address."""

    record: type
    is_read_only: bool = False


@dataclass(frozen=True)
class Span:
    """The type of a run of records or words: its address and length."""

    item: type
    is_read_only: bool = False


@dataclass(frozen=True)
class Loop:
    """The type of a range or an iterator: the address of its next value, its end and its step."""

    over: type | None  # the items of a span, or None for the integers themselves


@dataclass
class Value:
    type: Any  # a Vector, Reference, Span or Loop
    llvm: Any
    constant: Any = None  # set where the source has a literal integer


class Inliner(Protocol):
    def __call__(self, code: "Code", callee: Any, *args: Any) -> Any: ...


@dataclass
class Code:
    """Where instructions are being written."""

    builder: Any
    target: Target
    inliner: Inliner

    def call(self, callee: Any, *args: Any) -> Any:
        """Emit a call to a primitive or to a function of the kernel language."""
        if callee in EMITTERS:
            return EMITTERS[callee](self, *args)
        if type(callee) in EMITTERS:
            return EMITTERS[type(callee)](self, callee, *args)
        return self.inliner(self, callee, *args)

    def call_named(self, name: str, result: Any, *args: Any) -> Any:
        """Call an LLVM intrinsic or a C function."""
        module = self.builder.module
        signature = ir.FunctionType(result, [arg.type for arg in args])
        return self.builder.call(
            module.globals.get(name) or ir.Function(module, signature, name), args
        )

    def allocate(self, llvm: Any) -> Any:
        """Stack memory, placed in the entry block so that loops do not grow the stack."""
        with self.builder.goto_entry_block():
            return self.builder.alloca(llvm)

    def pointer(self, address: Any, to: Any = WORD) -> Any:
        return self.builder.inttoptr(address, to.as_pointer())


def emits(*callees: object) -> Callable[[Emitter], Emitter]:
    def register(emitter: Emitter) -> Emitter:
        EMITTERS.update(dict.fromkeys(callees, emitter))
        return emitter

    return register


def llvm_type(kind: Vector | Element | Reference | Span | Loop) -> Any:
    if isinstance(kind, Vector):
        element = llvm_type(kind.element)
        return ir.VectorType(element, kind.length) if kind.length else element
    if isinstance(kind, Element):
        if kind.kind == "float":
            return {16: ir.HalfType, 32: ir.FloatType, 64: ir.DoubleType}[kind.bits]()
        return ir.IntType(kind.bits)
    if isinstance(kind, Span):
        return ir.ArrayType(WORD, 2)
    return ir.ArrayType(WORD, 3).as_pointer() if isinstance(kind, Loop) else WORD


def suffix(vector: Vector) -> str:
    """How LLVM spells a type in the name of an intrinsic."""
    element = f"{'f' if vector.element.kind == 'float' else 'i'}{vector.element.bits}"
    return f"v{vector.length}{element}" if vector.length else element


def as_value(constant: Any) -> Any:
    """A Python number as a scalar; anything else as it is."""
    if isinstance(constant, bool):
        return Value(BOOL, ir.IntType(1)(constant), constant)
    if isinstance(constant, int | float):
        kind = INTEGER if isinstance(constant, int) else FLOAT
        return Value(kind, llvm_type(kind)(constant), constant)
    return constant
