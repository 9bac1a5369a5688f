"""Emitters for loads, stores, atomics and foreign calls."""

from typing import Any

from llvmlite import ir

from .._language import memory
from .._language.elements import Element, Vector
from .lanes import first_lanes
from .operators import select, zero
from .values import BOOL, INT32, INTEGER, WORD, Code, Value, emits, llvm_type, suffix

_ORDER = "seq_cst"
_MXCSR_CONTROL, _MXCSR_DEFAULT = 0xFFC0, 0x1F80  # the other bits only record exceptions


def _copy_lanes(code: Code, to: Any, source: Any, vector: Vector, count: Value) -> None:
    """Move part of a vector through memory, where the CPU has no masks for that."""
    builder = code.builder
    size = builder.mul(count.llvm, WORD(vector.element.bits // 8))
    addresses = (builder.ptrtoint(pointer, WORD) for pointer in (to, source))
    code.call_named("memmove", WORD, *addresses, size)


def _has_masks(code: Code, vector: Vector) -> bool:
    return code.target.masks_memory or (code.target.vector_bytes >= 32 <= vector.element.bits)


@emits(memory.load)
def _load(code: Code, vector: Vector, address: Value, count: Value | None = None) -> Value:
    builder, llvm = code.builder, llvm_type(vector)
    pointer = code.pointer(address.llvm, llvm)
    if count is None:
        return Value(vector, builder.load(pointer, align=1))
    result, zeros = code.allocate(llvm), zero(vector).llvm
    is_whole = builder.icmp_signed(">=", count.llvm, WORD(vector.length))
    with builder.if_else(is_whole, likely=True) as (whole, part):
        with whole:
            builder.store(builder.load(pointer, align=1), result)
        with part:
            if _has_masks(code, vector):
                name, mask = (
                    f"llvm.masked.load.{suffix(vector)}.p0",
                    first_lanes(code, vector, count),
                )
                lanes = code.call_named(name, llvm, pointer, INT32(1), mask.llvm, zeros)
            else:
                padded = code.allocate(llvm)
                builder.store(zeros, padded)
                _copy_lanes(code, padded, pointer, vector, count)
                lanes = builder.load(padded)
            builder.store(lanes, result)
    return Value(vector, builder.load(result))


@emits(memory.load_each)
def _load_each(code: Code, element: Element, addresses: Value, mask: Value) -> Value:
    builder, vector = code.builder, Vector(element, addresses.type.length)
    spare = Value(INTEGER, builder.ptrtoint(code.allocate(WORD), WORD))
    safe, result = select(code, mask, addresses, spare).llvm, zero(vector).llvm
    for n in map(INT32, range(vector.length)):
        pointer = code.pointer(builder.extract_element(safe, n), llvm_type(element))
        result = builder.insert_element(result, builder.load(pointer, align=1), n)
    return Value(vector, result)


@emits(memory.prefetch)
def _prefetch(code: Code, address: Value, locality: int = 2) -> None:
    is_write, is_data, pointer = INT32(0), INT32(1), code.pointer(address.llvm)
    code.call_named("llvm.prefetch.p0", ir.VoidType(), pointer, is_write, INT32(locality), is_data)


@emits(memory.prefetch_near)
def _prefetch_near(code: Code, address: Value) -> None:
    _prefetch(code, address, 3)


@emits(memory.store)
def _store(code: Code, address: Value, value: Value, count: Value | None = None) -> None:
    builder, vector = code.builder, value.type
    pointer = code.pointer(address.llvm, value.llvm.type)
    if count is None:
        builder.store(value.llvm, pointer, align=1)
        return
    is_whole = builder.icmp_signed(">=", count.llvm, WORD(vector.length))
    with builder.if_else(is_whole, likely=True) as (whole, part):
        with whole:
            builder.store(value.llvm, pointer, align=1)
        with part:
            if _has_masks(code, vector):
                _store_where(code, address, value, first_lanes(code, vector, count))
            else:
                spilled = code.allocate(value.llvm.type)
                builder.store(value.llvm, spilled)
                _copy_lanes(code, pointer, spilled, vector, count)


@emits(memory.store_where)
def _store_where(code: Code, address: Value, value: Value, mask: Value) -> None:
    name = f"llvm.masked.store.{suffix(value.type)}.p0"
    pointer = code.pointer(address.llvm, value.llvm.type)
    code.call_named(name, ir.VoidType(), value.llvm, pointer, INT32(1), mask.llvm)


@emits(memory.size_of)
def _size_of(code: Code, values: tuple[Value, ...]) -> Value:
    size = sum(each.type.length * each.type.element.bits // 8 for each in values)
    return Value(INTEGER, WORD(size), size)


def _places(code: Code, address: Value, values: tuple[Value, ...]) -> list[Value]:
    offsets = (_size_of(code, values[:n]).llvm for n in range(len(values)))
    return [Value(INTEGER, code.builder.add(address.llvm, offset)) for offset in offsets]


@emits(memory.store_all)
def _store_all(code: Code, address: Value, values: tuple[Value, ...]) -> None:
    for place, value in zip(_places(code, address, values), values, strict=True):
        _store(code, place, value)


@emits(memory.load_all)
def _load_all(code: Code, examples: tuple[Value, ...], address: Value) -> tuple[Value, ...]:
    pairs = zip(_places(code, address, examples), examples, strict=True)
    return tuple(_load(code, example.type, place) for place, example in pairs)


@emits(memory.atomic_load)
def _atomic_load(code: Code, address: Value) -> Value:
    return Value(INTEGER, code.builder.load_atomic(code.pointer(address.llvm), _ORDER, 8))


@emits(memory.atomic_add)
def _atomic_add(code: Code, address: Value, amount: Value) -> Value:
    pointer = code.pointer(address.llvm)
    return Value(INTEGER, code.builder.atomic_rmw("add", pointer, amount.llvm, _ORDER))


@emits(memory.atomic_swap)
def _atomic_swap(code: Code, address: Value, new: Value) -> Value:
    pointer = code.pointer(address.llvm)
    return Value(INTEGER, code.builder.atomic_rmw("xchg", pointer, new.llvm, _ORDER))


@emits(memory.atomic_replace)
def _atomic_replace(code: Code, address: Value, old: Value, new: Value) -> Value:
    outcome = code.builder.cmpxchg(code.pointer(address.llvm), old.llvm, new.llvm, _ORDER)
    return Value(BOOL, code.builder.extract_value(outcome, 1))


@emits(memory.assume)
def _assume(code: Code, condition: Value) -> None:
    code.builder.assume(condition.llvm)


@emits(memory.pause)
def _pause(code: Code) -> None:
    if code.target.triple.startswith("x86_64"):
        code.call_named("llvm.x86.sse2.pause", ir.VoidType())
    else:
        code.call_named("llvm.aarch64.isb", ir.VoidType(), INT32(15))


@emits(memory.float_mode)
def _float_mode(code: Code) -> Value:
    builder = code.builder
    if not code.target.triple.startswith("x86_64"):
        return Value(INTEGER, code.call_named("llvm.aarch64.get.fpcr", WORD))
    register = code.allocate(INT32)
    code.call_named("llvm.x86.sse.stmxcsr", ir.VoidType(), register)
    control = builder.and_(builder.load(register), INT32(_MXCSR_CONTROL))
    return Value(INTEGER, builder.zext(builder.xor(control, INT32(_MXCSR_DEFAULT)), WORD))


@emits(memory.set_float_mode)
def _set_float_mode(code: Code, mode: Value) -> None:
    builder = code.builder
    if not code.target.triple.startswith("x86_64"):
        code.call_named("llvm.aarch64.set.fpcr", ir.VoidType(), mode.llvm)
        return
    register = code.allocate(INT32)
    builder.store(builder.xor(builder.trunc(mode.llvm, INT32), INT32(_MXCSR_DEFAULT)), register)
    code.call_named("llvm.x86.sse.ldmxcsr", ir.VoidType(), register)


@emits(memory.call)
def _call(code: Code, address: Value, *words: Value) -> Value:
    function = code.pointer(address.llvm, ir.FunctionType(WORD, [WORD] * len(words)))
    return Value(INTEGER, code.builder.call(function, [word.llvm for word in words]))


@emits(memory.External)
def _call_external(code: Code, function: memory.External, *words: Value) -> Value:
    return Value(INTEGER, code.call_named(function.name, WORD, *(word.llvm for word in words)))
