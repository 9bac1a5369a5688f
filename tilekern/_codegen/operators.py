"""Emitters for conversions, Python's operators and `abs`, `min`, `max` and `bool`."""

import functools
import operator
from typing import Any

from llvmlite import ir

from .._language import lanes
from .._language.elements import Element, Vector, boolean, float16
from .values import BOOL, FLOAT, INT32, Code, Value, emits, llvm_type, suffix

# The builder's method for (float, signed, unsigned, mask) operands.
_INSTRUCTIONS = {
    operator.add: ("fadd", "add", "add", "or_"),
    operator.sub: ("fsub", "sub", "sub", None),
    operator.mul: ("fmul", "mul", "mul", "and_"),
    operator.truediv: ("fdiv", None, None, None),
    operator.floordiv: (None, "sdiv", "udiv", None),
    operator.mod: (None, "srem", "urem", None),
    operator.and_: (None, "and_", "and_", "and_"),
    operator.or_: (None, "or_", "or_", "or_"),
    operator.xor: (None, "xor", "xor", "xor"),
    operator.lshift: (None, "shl", "shl", None),
    operator.rshift: (None, "ashr", "lshr", None),
}
_COMPARISONS = {
    operator.eq: "==",
    operator.ne: "!=",
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
}


@emits(Element)
def convert(code: Code, to: Element, value: Value) -> Value:
    builder, source = code.builder, value.type.element
    vector = Vector(to, value.type.length)
    if source == to:
        return value
    if to == boolean:
        return _compare("!=", code, value, zero(value.type))
    if source.kind == "float" and to.kind != "float":
        truncate = builder.fptosi if to.kind == "int" else builder.fptoui
        return Value(vector, _freeze(builder, truncate(value.llvm, llvm_type(vector))))
    if source == float16:  # the fence keeps LLVM from computing in float16, lane by lane
        wide, name = builder.fpext(value.llvm, llvm_type(vector)), "llvm.arithmetic.fence"
        return Value(vector, code.call_named(f"{name}.{suffix(vector)}", wide.type, wide))
    if source.kind == "float":
        method = builder.fpext if to.bits > source.bits else builder.fptrunc
    elif to.kind == "float":
        method = builder.sitofp if source.kind == "int" else builder.uitofp
    elif to.bits > source.bits:
        method = builder.sext if source.kind == "int" else builder.zext
    else:
        method = builder.trunc
    return Value(vector, method(value.llvm, llvm_type(vector)))


def _freeze(builder: Any, value: Any) -> Any:
    """Out of range, LLVM's conversion is poison, which would spread to branches on it."""
    frozen = ir.Instruction(builder.block, value.type, "freeze", [value])
    builder._insert(frozen)
    return frozen


def zero(vector: Vector) -> Value:
    return Value(vector, ir.Constant(llvm_type(vector), None))


@emits(lanes.like)
def like(code: Code, example: Value | Vector, value: Value) -> Value:
    vector = example.type if isinstance(example, Value) else example
    value = convert(code, vector.element, value)
    if value.type == vector:
        return value
    if value.type.length > 1:
        raise TypeError(f"{value.type} cannot fill {vector}")
    one = value.llvm
    if not value.type.length:
        one = code.builder.insert_element(zero(Vector(vector.element, 1)).llvm, one, INT32(0))
    everywhere = ir.Constant(ir.VectorType(INT32, vector.length), None)
    return Value(vector, code.builder.shuffle_vector(one, one, everywhere))


def alike(code: Code, *values: Value) -> list[Value]:
    """The operands in their common type. Lanes never convert by themselves."""
    types = {value.type for value in values if value.type.length}
    if len(types) > 1:
        raise TypeError(f"lanes of different types: {types}")
    scalars = {value.type for value in values}
    vector = types.pop() if types else FLOAT if FLOAT in scalars else max(scalars, key=_bits)
    return [like(code, vector, value) for value in values]


def _bits(vector: Vector) -> int:
    return vector.element.bits


def _arithmetic(function: Any, code: Code, a: Value, b: Value) -> Value:
    a, b = alike(code, a, b)
    method = _INSTRUCTIONS[function][("float", "int", "uint", "bool").index(a.type.element.kind)]
    if method is None:
        raise TypeError(f"{function.__name__} is not defined on {a.type}")
    return Value(a.type, getattr(code.builder, method)(a.llvm, b.llvm))


def _compare(symbol: str, code: Code, a: Value, b: Value) -> Value:
    a, b = alike(code, a, b)
    builder, kind = code.builder, a.type.element.kind
    if kind == "float":
        method = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
    else:
        method = builder.icmp_signed if kind == "int" else builder.icmp_unsigned
    return Value(Vector(boolean, a.type.length), method(symbol, a.llvm, b.llvm))


for _function in _INSTRUCTIONS:
    emits(_function)(functools.partial(_arithmetic, _function))
for _function, _symbol in _COMPARISONS.items():
    emits(_function)(functools.partial(_compare, _symbol))


@emits(lanes.select)
def select(code: Code, mask: Value, if_true: Value, if_false: Value) -> Value:
    a, b = alike(code, if_true, if_false)
    vector = Vector(a.type.element, a.type.length or mask.type.length)
    a, b = like(code, vector, a), like(code, vector, b)
    return Value(vector, code.builder.select(mask.llvm, a.llvm, b.llvm))


@emits(operator.neg)
def _negate(code: Code, value: Value) -> Value:
    if value.type.element.kind == "float":
        return Value(value.type, code.builder.fneg(value.llvm))
    return Value(value.type, code.builder.sub(zero(value.type).llvm, value.llvm))


@emits(operator.invert)
def _invert(code: Code, value: Value) -> Value:
    ones = like(code, value, Value(Vector(Element("int", 1), 0), ir.IntType(1)(1)))
    return Value(value.type, code.builder.xor(value.llvm, ones.llvm))


@emits(bool)
def _truth(code: Code, value: Value) -> Value:
    if value.type.length:
        raise TypeError("lanes have no truth value: use select or any_lane")
    return convert(code, boolean, value)


@emits(operator.not_)
def _not(code: Code, value: Value) -> Value:
    return Value(BOOL, code.builder.not_(_truth(code, value).llvm))


@emits(abs)
def _absolute(code: Code, value: Value) -> Value:
    if value.type.element.kind == "float":
        name = f"llvm.fabs.{suffix(value.type)}"
        return Value(value.type, code.call_named(name, value.llvm.type, value.llvm))
    return select(code, _compare("<", code, value, zero(value.type)), _negate(code, value), value)


@emits(min)
def _smaller(code: Code, a: Value, b: Value) -> Value:
    """`b` where either is NaN, which is one instruction on x86."""
    return select(code, _compare("<", code, a, b), a, b)


@emits(max)
def _larger(code: Code, a: Value, b: Value) -> Value:
    return select(code, _compare(">", code, a, b), a, b)
