"""Lowers a listing to LLVM code, through the emitters of the kernel language."""

import collections
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir

from .._language import lanes, memory
from .._language.elements import Element, Vector, boolean
from .._language.listings import (
    NARROW_FLOATS,
    SIGNATURES,
    Instruction,
    Listing,
    Literal,
    Operand,
    Register,
)
from .._language.target import Target
from . import lanes as lane_emitters
from . import memory as memory_emitters
from .operators import convert, like
from .values import EMITTERS, INTEGER, WORD, Code, Value, llvm_type
from .versioning import versioned

# Naming them registers their emitters even where imports are lazy.
_EMITTER_MODULES = lane_emitters, memory_emitters
_PRIMITIVES: dict[str, Callable[..., object]] = {
    **{name: getattr(operator, name) for name in "add sub mul neg xor invert eq ne lt le".split()},  # noqa: SIM905
    **{name: getattr(lanes, name) for name in "sqrt floor rint trunc fma select".split()},  # noqa: SIM905
    **{"min": min, "max": max, "abs": abs, "and": operator.and_, "or": operator.or_},
    **{"div": operator.truediv, "quotient": operator.floordiv, "remainder": operator.mod},
    **{"shl": operator.lshift, "shr": operator.rshift},
    **{"copysign": lanes.with_sign, "trailing_zeros": lanes.trailing_zeros},
}
_ON_LANES = {*_PRIMITIVES, "convert", "bitcast", "load_item", "store_item"}
_MOST_LANES = 16
_RARELY_FALSE = [10_000, 1]


Codecs: TypeAlias = Callable[[str], Sequence[Callable[..., Any]]]
"""For a narrow float's name, it gives the kernel language's functions that decode and encode it."""


def module_text(listing: Listing, symbol: str, target: Target, codecs: Codecs | None = None) -> str:
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(WORD, [WORD]), symbol)
    function.attributes.add("nounwind")
    _Lowering(function, versioned(listing.instructions()), target, codecs).run()
    return str(module)


def _call_routine(code: Code, callee: Any, *args: Any) -> Any:
    from .frontend import call_routine  # It imports Numba, which only a codec needs.

    return call_routine(code, callee, *args)


def _variables(instructions: Sequence[Instruction]) -> list[Register]:
    """List the registers that are not just set once and used soon after. LLVM promotes them again."""
    regions: dict[Register, int] = {}
    found: dict[Register, None] = {}
    region = 0
    for op, args, result in instructions:
        found |= {
            each: None for each in args if type(each) is Register and regions.get(each) != region
        }
        region += op in ("label", "jump", "branch", "return", "sweep", "end")
        if result:
            found |= {result: None} if result in regions else {}
            regions[result] = region
    return [*found]


class _Lowering:
    def __init__(
        self, function: Any, instructions: list[Instruction], target: Target, codecs: Codecs | None
    ) -> None:
        self._function, self._instructions, self._codecs = function, instructions, codecs
        self._builder = builder = ir.IRBuilder(function.append_basic_block())
        self._code = Code(builder, target, _call_routine)
        self._variables = {
            each: builder.alloca(llvm_type(each.element)) for each in _variables(instructions)
        }
        self._values: dict[Register, Value] = {}
        self._labels: dict[Operand, Any] = collections.defaultdict(function.append_basic_block)
        # These two are those of the sweep that is being written.
        self._index, self._lanes = WORD(0), 0
        self._rest: tuple[Value, ...] = ()  # In its last vector, the number of lanes.

    def run(self) -> None:
        builder, remaining = self._builder, iter(self._instructions)
        for each in remaining:
            if each.op == "label":
                if not builder.block.is_terminated:
                    builder.branch(self._labels[each.args[0]])
                builder.position_at_end(self._labels[each.args[0]])
                continue
            if builder.block.is_terminated:
                builder.position_at_end(self._function.append_basic_block())
            if each.op == "sweep":
                self._sweep(
                    self._read(each.args[0]).llvm, [*iter(remaining.__next__, Instruction("end"))]
                )
            else:
                self._write(each)

    def _sweep(self, count: Any, body: list[Instruction]) -> None:
        start, width = WORD(0), self._vector_length(body)
        if width:
            start = self._repeat(start, self._builder.sub(count, WORD(width - 1)), width, body)
        if not (width and self._code.target.masks_memory):
            self._repeat(start, count, 0, body)
            return
        with self._builder.if_then(self._builder.icmp_signed("<", start, count)):
            self._lanes, self._rest = width, (Value(INTEGER, self._builder.sub(count, start)),)
            for each in body:
                self._write(each)
            self._lanes, self._rest = 0, ()

    def _vector_length(self, body: list[Instruction]) -> int:
        """Return 0 if the sweep has to go element by element."""
        widest, varying = 1, set[Operand | None]()
        for op, args, result in body:
            if op not in _ON_LANES or result in self._variables:
                return 0
            size = (result or args[-1]).element.bits // 8
            strides = [str(size)] + ["0"] * (op == "load_item")
            if op.endswith("_item") and (str(args[1]) not in strides or args[0] in varying):
                return 0
            if (op == "load_item" and str(args[1]) != "0") or not varying.isdisjoint(args):
                varying.add(result)
            widest = max(widest, size)
        return min(_MOST_LANES, self._code.target.vector_bytes // widest)

    def _repeat(self, start: Any, stop: Any, width: int, body: list[Instruction]) -> Any:
        """Write a loop over the indices from `start`, and return the first that it leaves."""
        builder, before = self._builder, self._builder.block
        head, inside, after = (self._function.append_basic_block() for _ in range(3))
        builder.branch(head)
        builder.position_at_end(head)
        self._index, self._lanes = builder.phi(WORD), width
        self._index.add_incoming(start, before)
        builder.cbranch(builder.icmp_signed("<", self._index, stop), inside, after)
        builder.position_at_end(inside)
        for each in body:
            self._write(each)
        self._index.add_incoming(
            builder.add(self._index, WORD(width or 1), flags=["nsw"]), builder.block
        )
        builder.branch(head).set_metadata("llvm.loop", self._as_vectorized())
        builder.position_at_end(after)
        self._lanes = 0
        return self._index

    def _as_vectorized(self) -> Any:
        """Return the metadata that keeps LLVM's vectorizer from a loop. It has to refer to itself."""
        module = self._function.module
        mark = module.add_metadata(["llvm.loop.isvectorized", ir.IntType(32)(1)])
        node = ir.MDValue(module, [], name=str(len(module.metadata)))
        node.operands = node, mark
        return node

    def _read(self, operand: Operand) -> Value:
        kind = Vector(operand.element, 0)
        if isinstance(operand, Literal):
            return Value(kind, llvm_type(kind)(operand.value))
        if operand in self._variables:
            return Value(kind, self._builder.load(self._variables[operand]))
        return self._values[operand]

    def _write(self, instruction: Instruction) -> None:
        op, args, result = instruction
        builder, values = self._builder, [*map(self._read, args)]
        if result:
            value = self._computed(op, args, values, result.element)
            if result in self._variables:
                builder.store(value.llvm, self._variables[result])
            self._values[result] = value
        elif op == "jump":
            builder.branch(self._labels[args[0]])
        elif op == "branch":
            builder.cbranch(values[0].llvm, self._labels[args[1]], self._labels[args[2]])
        elif op in ("unless", "poll"):
            rest = self._function.append_basic_block()
            builder.cbranch(values[0].llvm, rest, self._labels[args[1]]).set_weights(_RARELY_FALSE)
            builder.position_at_end(rest)
        elif op == "return":
            builder.ret(values[0].llvm)
        else:
            stored = like(self._code, Vector(args[2].element, self._lanes), values[2])
            pointer = self._pointer(op, values, stored.type)
            if self._rest:
                EMITTERS[memory.store](self._code, self._address(pointer), stored, *self._rest)
            else:
                builder.store(stored.llvm, pointer, align=1)

    def _computed(
        self, op: str, args: tuple[Operand, ...], values: list[Value], element: Element
    ) -> Value:
        code, builder, scalar = self._code, self._builder, Vector(element, 0)
        if op in _PRIMITIVES:
            if op == "abs" and element.kind == "uint":
                return values[0]
            return EMITTERS[_PRIMITIVES[op]](code, *values)  # type: ignore[no-any-return]
        words = [each.llvm for each in values]
        match op:
            case "copy":
                return values[0]
            case "bitcast":
                return EMITTERS[lanes.bitcast](code, values[0], element)  # type: ignore[no-any-return]
            case "convert" if {element.kind, values[0].type.element.kind} & NARROW_FLOATS.keys():
                return self._coded(values[0], element)
            case "convert":
                return convert(code, element, values[0])
            case "argument":
                return Value(scalar, self._function.args[0])
            case "stack":
                space = code.allocate(ir.ArrayType(WORD, -(-int(str(args[0])) // 8)))
                return Value(scalar, builder.ptrtoint(space, WORD))
            case "load" | "load_item":
                kind = Vector(element, 0 if str(args[1]) == "0" else self._lanes)
                pointer = self._pointer(op, values, kind)
                if self._rest and kind.length:
                    part: Value = EMITTERS[memory.load](
                        code, kind, self._address(pointer), *self._rest
                    )
                    return part
                return Value(kind, builder.load(pointer, align=1))
            case "call":
                signature = ir.FunctionType(llvm_type(element), [each.type for each in words[1:]])
                return Value(scalar, builder.call(code.pointer(words[0], signature), words[1:]))
        assert SIGNATURES[op][0] == "ww>b"
        both = getattr(builder, f"s{op.removesuffix('_overflows')}_with_overflow")(*words)
        return Value(Vector(boolean, 0), builder.extract_value(both, 1))

    def _coded(self, value: Value, to: Element) -> Value:
        """Decode or encode a narrow float. A codec takes lanes, so a scalar goes as a vector of one."""
        assert self._codecs
        (source, length), builder = value.type, self._builder
        is_decoded = source.kind in NARROW_FLOATS
        decode, encode = self._codecs((source if is_decoded else to).kind)
        plain = Element("uint", source.bits) if is_decoded else source
        given = like(
            self._code, Vector(plain, length or 1), Value(Vector(plain, length), value.llvm)
        )
        result = self._code.call(decode if is_decoded else encode, given).llvm
        return Value(
            Vector(to, length), result if length else builder.extract_element(result, WORD(0))
        )

    def _address(self, pointer: Any) -> Value:
        return Value(INTEGER, self._builder.ptrtoint(pointer, WORD))

    def _pointer(self, op: str, values: list[Value], kind: Vector) -> Any:
        builder, offset = self._builder, values[1].llvm
        if op.endswith("_item"):
            offset = builder.mul(offset, self._index)
        start = self._code.pointer(values[0].llvm, ir.IntType(8))
        return builder.bitcast(builder.gep(start, [offset]), llvm_type(kind).as_pointer())
