"""Emitters for look-ups, which each CPU has instructions of its own for."""

import functools
import operator
import struct
from typing import Any

import numpy as np
from llvmlite import ir

from .._language import lanes, memory
from .._language.elements import Element, Vector, float32, int32, int64, uint8
from .values import INT32, INTEGER, Code, Value, as_value, emits, llvm_type

_IN_REGISTERS = 8  # entries


@emits(lanes.look_up)
def _look_up(code: Code, *args: Value | tuple[int, ...]) -> Value:
    table, picks = (
        each if isinstance(each, Value) else _constant(uint8, bytes(each)) for each in args
    )
    length = picks.type.length
    name = {32: "llvm.x86.avx2.pshuf.b", 64: "llvm.x86.avx512.pshuf.b.512"}[length]
    repeated = code.call(lanes.shuffle, table, tuple(range(16)) * (length // 16))
    return Value(picks.type, code.call_named(name, picks.llvm.type, repeated.llvm, picks.llvm))


@emits(lanes.table_at)
def _table_at(code: Code, table: tuple[float, ...], numbers: Value) -> Any:
    element, length = Element("float", numbers.type.element.bits), numbers.type.length
    is_x86, register = code.target.triple.startswith("x86_64"), code.target.vector_bytes
    fitting = 8 * register // element.bits
    if len(table) not in (_IN_REGISTERS, fitting * (register == 64)) or (is_x86 and register < 32):
        return _from_memory(code, table, element, numbers)
    if register == 32 and element.bits == 64 and length == 2 * fitting:
        return code.call(lanes.bitcast, _doubles_with_avx2(code, table, numbers), element)
    if length > fitting:
        parts = (_table_at(code, table, half) for half in code.call(lanes.halves, numbers))
        return code.call(lanes.joined, *parts)
    if length < fitting:
        doubled = _table_at(code, table, code.call(lanes.joined, numbers, numbers))
        return code.call(lanes.halves, doubled)[0]
    data = struct.pack(f"<{len(table)}{'f' if element == float32 else 'd'}", *table)
    emit = {16: _with_neon, 32: _with_avx2, 64: _with_avx512}[register]
    return code.call(lanes.bitcast, emit(code, data, numbers), element)


@emits(lanes.permuted)
def _permuted(code: Code, table: Value, numbers: Value) -> Value:
    name = "llvm.x86.avx512.permvar.sf.512"
    return Value(table.type, code.call_named(name, table.llvm.type, table.llvm, numbers.llvm))


@emits(lanes.polynomial_at)
def _polynomial_at(code: Code, x: Value, tables: tuple[Any, ...], numbers: Value) -> Any:
    total = _table_at(code, tables[-1], numbers)
    for table in reversed(tables[:-1]):
        total = code.call(lanes.fma, total, x, _table_at(code, table, numbers))
    return total


@emits(memory.constant_address)
def _constant_address(code: Code, data: bytes) -> Value:
    """Equal tables are merged, since their addresses mean nothing."""
    module, array = code.builder.module, ir.ArrayType(llvm_type(uint8), len(data))
    stored = ir.GlobalVariable(module, array, module.get_unique_name("bytes"))
    stored.initializer, stored.global_constant = array(bytearray(data)), True
    stored.linkage, stored.unnamed_addr, stored.align = "private", True, 64
    return Value(INTEGER, code.builder.ptrtoint(stored, llvm_type(INTEGER)))


def _constant(element: Element, data: bytes) -> Value:
    items = np.frombuffer(data, f"<i{element.bits // 8}").tolist()
    vector = Vector(element, len(items))
    return Value(vector, ir.Constant(llvm_type(vector), items))


def _with_avx512(code: Code, data: bytes, numbers: Value) -> Value:
    is_double = numbers.type.element.bits == 64
    table = _constant(int64 if is_double else int32, data * (64 // len(data)))
    name = f"llvm.x86.avx512.permvar.{'di' if is_double else 'si'}.512"
    return Value(table.type, code.call_named(name, table.llvm.type, table.llvm, numbers.llvm))


def _with_avx2(code: Code, data: bytes, numbers: Value) -> Any:
    if len(data) == 32:
        table = _constant(int32, data)
        found = code.call_named("llvm.x86.avx2.permd", table.llvm.type, table.llvm, numbers.llvm)
        return Value(table.type, found)
    twice = code.call(
        lanes.shuffle, code.call(lanes.bitcast, numbers, int32), (0, 0, 2, 2, 4, 4, 6, 6)
    )
    words = (memoryview(data).cast("i")[first::2].tobytes() for first in (0, 1))
    both = code.call(lanes.joined, *(_with_avx2(code, each, twice) for each in words))
    return code.call(lanes.shuffle, both, (0, 9, 2, 11, 4, 13, 6, 15))


def _doubles_with_avx2(code: Code, table: tuple[float, ...], numbers: Value) -> Any:
    """Look up two registers of doubles at once, by their low and their high words.

    The lanes are in an order that AVX2 packs and interleaves without crossing the halves of a register.
    """
    order, words = (0, 1, 4, 5, 2, 3, 6, 7), np.array(table, "<f8").view("<i4")
    picks = code.call(
        lanes.shuffle, code.call(lanes.bitcast, numbers, int32), tuple(2 * n for n in order)
    )
    both = code.call(
        lanes.joined, *(_with_avx2(code, words[n::2].tobytes(), picks) for n in (0, 1))
    )
    return code.call(lanes.shuffle, both, tuple(n + half for n in order for half in (0, 8)))


def _with_neon(code: Code, data: bytes, numbers: Value) -> Value:
    size, call = len(data) // _IN_REGISTERS, code.call
    firsts = call(operator.mul, call(operator.and_, numbers, as_value(7)), as_value(size))
    spread = call(
        lanes.shuffle, call(lanes.bitcast, firsts, uint8), tuple(n & -size for n in range(16))
    )
    picks = call(operator.add, spread, _constant(uint8, bytes(n % size for n in range(16))))
    parts = [_constant(uint8, data[at : at + 16]).llvm for at in range(0, len(data), 16)]
    name = f"llvm.aarch64.neon.tbl{len(parts)}.v16i8"
    return Value(picks.type, code.call_named(name, picks.llvm.type, *parts, picks.llvm))


def _from_memory(code: Code, table: tuple[float, ...], element: Element, numbers: Value) -> Value:
    """Lane by lane. The table's length is a power of two."""
    builder, vector = code.builder, Vector(element, numbers.type.length)
    array = ir.ArrayType(llvm_type(element), len(table))
    stored = ir.GlobalVariable(builder.module, array, builder.module.get_unique_name("table"))
    stored.initializer, stored.global_constant, stored.linkage = array(list(table)), True, "private"
    inside = code.call(operator.and_, numbers, as_value(len(table) - 1)).llvm

    def with_lane(result: Any, n: int) -> Any:
        entry = builder.gep(stored, [INT32(0), builder.extract_element(inside, INT32(n))])
        return builder.insert_element(result, builder.load(entry), INT32(n))

    return Value(vector, functools.reduce(with_lane, range(vector.length), llvm_type(vector)(None)))
