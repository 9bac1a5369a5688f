"""Emitters for the primitives on lanes."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from .._language import lanes
from .._language.elements import Element, Vector, boolean, int64
from .operators import alike, convert
from .values import BOOL, INT32, INTEGER, Code, Value, as_value, emits, llvm_type, suffix


def _lanewise(intrinsic: str, code: Code, *values: Value) -> Value:
    operands = alike(code, *values)
    vector = operands[0].type
    name = f"llvm.{intrinsic}.{suffix(vector)}"
    return Value(vector, code.call_named(name, llvm_type(vector), *(v.llvm for v in operands)))


@emits(lanes.bitcast)
def _bitcast(code: Code, value: Value, to: Element | Value) -> Value:
    element = to.type.element if isinstance(to, Value) else to
    vector = Vector(element, value.type.length * value.type.element.bits // element.bits)
    return Value(vector, code.builder.bitcast(value.llvm, llvm_type(vector)))


@emits(lanes.fma)
def _fma(code: Code, a: Value, b: Value, c: Value) -> Any:
    a, b, c = alike(code, a, b, c)
    if a.type.element.kind == "float":
        return _lanewise("fma", code, a, b, c)
    return code.call(operator.add, code.call(operator.mul, a, b), c)


@emits(lanes.byte_dots)
def _byte_dots(code: Code, sums: Value, *factors: Value) -> Value:
    name = "llvm.aarch64.neon.sdot.v4i32.v16i8"
    if code.target.triple.startswith("x86_64"):
        # LLVM 22 declares the factors as bytes, but still reads the earlier declaration.
        name = f"llvm.x86.avx512.vpdpbusd.{32 * sums.type.length}"
        factors = tuple(_bitcast(code, each, sums) for each in factors)
    args = (each.llvm for each in (sums, *factors))
    return Value(sums.type, code.call_named(name, sums.llvm.type, *args))


@emits(lanes.polynomial)
def _polynomial(code: Code, x: Value, coefficients: tuple[Any, ...]) -> Any:
    total = as_value(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = _fma(code, total, x, as_value(coefficient))
    return total


@emits(lanes.by_width)
def _by_width(code: Code, example: Value, *choices: Any) -> Any:
    halvings = (64 // example.type.element.bits).bit_length() - 1
    return choices[max(0, len(choices) - 1 - halvings)]


@emits(lanes.signed)
def _signed(code: Code, value: Value) -> Value:
    return _bitcast(code, value, Element("int", value.type.element.bits))


@emits(lanes.unsigned)
def _unsigned(code: Code, value: Value) -> Value:
    return _bitcast(code, value, Element("uint", value.type.element.bits))


def _saturating(name: str, code: Code, a: Value, b: Value) -> Value:
    return _lanewise(f"{'s' if a.type.element.kind == 'int' else 'u'}{name}.sat", code, a, b)


emits(lanes.saturating_add)(functools.partial(_saturating, "add"))
emits(lanes.saturating_subtract)(functools.partial(_saturating, "sub"))
for _primitive, _intrinsic in {
    lanes.opaque: "arithmetic.fence",
    lanes.sqrt: "sqrt",
    lanes.floor: "floor",
    lanes.rint: "rint",
    lanes.trunc: "trunc",
    lanes.count_ones: "ctpop",
    lanes.with_sign: "copysign",
    lanes.swap_bytes: "bswap",
}.items():
    emits(_primitive)(functools.partial(_lanewise, _intrinsic))


@emits(lanes.leading_zeros)
def _leading_zeros(code: Code, value: Value) -> Value:
    name, zero_is_undefined = f"llvm.ctlz.{suffix(value.type)}", ir.IntType(1)(0)
    return Value(value.type, code.call_named(name, value.llvm.type, value.llvm, zero_is_undefined))


@emits(lanes.trailing_zeros)
def _trailing_zeros(code: Code, value: Value) -> Value:
    name, zero_is_undefined = f"llvm.cttz.{suffix(value.type)}", ir.IntType(1)(1)
    return Value(value.type, code.call_named(name, value.llvm.type, value.llvm, zero_is_undefined))


def _mask_bits(code: Code, mask: Value) -> Any:
    return code.builder.bitcast(mask.llvm, ir.IntType(mask.type.length))


@emits(lanes.any_lane)
def _any_lane(code: Code, mask: Value) -> Value:
    bits = _mask_bits(code, mask)
    return Value(BOOL, code.builder.icmp_unsigned("!=", bits, bits.type(0)))


@emits(lanes.first_lane)
def _first_lane(code: Code, mask: Value) -> Value:
    first = code.builder.cttz(_mask_bits(code, mask), ir.IntType(1)(0))
    return convert(code, int64, Value(Vector(Element("uint", mask.type.length), 0), first))


@emits(lanes.lane_bits)
def _lane_bits(code: Code, mask: Value) -> Value:
    bits = Value(Vector(Element("uint", mask.type.length), 0), _mask_bits(code, mask))
    return convert(code, int64, bits)


@emits(lanes.largest_lane)
def _largest_lane(code: Code, value: Value) -> Value:
    element = value.type.element
    name = f"llvm.vector.reduce.smax.{suffix(value.type)}"
    largest = code.call_named(name, llvm_type(element), value.llvm)
    return convert(code, int64, Value(Vector(element, 0), largest))


@emits(lanes.lane_numbers)
def _lane_numbers(code: Code, vector: Vector) -> Value:
    return Value(vector, ir.Constant(llvm_type(vector), list(range(vector.length))))


@emits(lanes.first_lanes)
def first_lanes(code: Code, vector: Vector, count: Value) -> Any:
    if not code.target.masks_memory:  # masks live in vector registers there
        numbers = Vector(Element("int", vector.element.bits), vector.length)
        return code.call(operator.lt, _lane_numbers(code, numbers), count)
    builder, mask = code.builder, Vector(boolean, vector.length)
    count = convert(code, Element("uint", vector.length), count)
    unused = builder.sub(count.llvm.type(vector.length), count.llvm)
    return Value(mask, builder.bitcast(builder.lshr(unused.type(-1), unused), llvm_type(mask)))


def _pick(code: Code, a: Value, b: Value, picks: Sequence[int]) -> Value:
    numbers = ir.Constant(ir.VectorType(INT32, len(picks)), list(picks))
    picked = code.builder.shuffle_vector(a.llvm, b.llvm, numbers)
    return Value(Vector(a.type.element, len(picks)), picked)


@emits(lanes.shuffle)
def _shuffle(code: Code, value: Value, picks: tuple[int, ...]) -> Value:
    return _pick(code, value, value, picks)


@emits(lanes.regrouped)
def _regrouped(code: Code, value: Value, pattern: lanes.Pattern) -> Value:
    firsts = range(0, value.type.length, pattern.size)
    return _pick(code, value, value, [first + each for first in firsts for each in pattern.picks])


@emits(lanes.lane_at)
def _lane_at(code: Code, value: Value, number: Value) -> Value:
    return Value(INTEGER, code.builder.extract_element(value.llvm, number.llvm))


@emits(lanes.deinterleave)
def _deinterleave(code: Code, value: Value) -> tuple[Value, ...]:
    return tuple(_pick(code, value, value, range(first, value.type.length, 2)) for first in (0, 1))


@emits(lanes.interleave)
def _interleave(code: Code, even: Value, odd: Value) -> Value:
    length = even.type.length
    return _pick(code, even, odd, [n // 2 + n % 2 * length for n in range(2 * length)])


@emits(lanes.halves)
def _halves(code: Code, value: Value) -> tuple[Value, ...]:
    half = value.type.length // 2
    return tuple(_pick(code, value, value, range(first, first + half)) for first in (0, half))


@emits(lanes.joined)
def _joined(code: Code, first: Value, second: Value) -> Value:
    return _pick(code, first, second, range(2 * first.type.length))


@emits(lanes.transpose)
def _transpose(code: Code, rows: tuple[Value, ...]) -> tuple[Value, ...]:
    """Exchange the off-diagonal blocks, of half the side and then of ever smaller ones."""
    block, side = list(rows), len(rows)
    half = side // 2
    while half:
        upper = [side + n - half if n & half else n for n in range(side)]
        lower = [side + n if n & half else n + half for n in range(side)]
        for n in range(side):
            if not n & half:
                a, b = block[n], block[n + half]
                block[n], block[n + half] = _pick(code, a, b, upper), _pick(code, a, b, lower)
        half //= 2
    return tuple(block)


@emits(lanes.each)
def _each(code: Code, functions: tuple[Any, ...], *args: Any) -> tuple[Any, ...]:
    return tuple(
        code.call(function, *(as_value(arg[n]) if type(arg) is tuple else arg for arg in args))
        for n, function in enumerate(functions)
    )


@emits(lanes.mapped)
def _mapped(code: Code, function: Any, *args: Any) -> tuple[Any, ...]:
    return _each(code, (function,) * len(next(arg for arg in args if type(arg) is tuple)), *args)


@emits(lanes.bundle)
def _bundle(code: Code, *values: Any) -> tuple[Any, ...]:
    return values


@emits(lanes.PerLength)
def _per_length(code: Code, function: lanes.PerLength, *args: Value) -> Any:
    return code.call(function.make(function.detail, args[0].type.length), *args)


@emits(lanes.Composition)
def _compose(code: Code, composition: lanes.Composition, *args: Value) -> Any:
    values = list(args)
    for function, *sources in composition.calls:
        operands = (
            values[each] if isinstance(each, int) else as_value(each.value) for each in sources
        )
        values.append(code.call(function, *operands))
    return values[-1]
