"""Emitters for records, spans, tuples and `for` loops."""

import operator
from typing import Any

from llvmlite import ir

from .._language import memory, records
from .._language.elements import int64
from .operators import convert
from .values import BOOL, INTEGER, WORD, Code, Loop, Reference, Span, Value, emits, llvm_type

_CACHE_LINE = 64


def _words(code: Code, *words: Any) -> Any:
    array = ir.Constant(ir.ArrayType(WORD, len(words)), None)
    for n, word in enumerate(words):
        array = code.builder.insert_value(array, word, n)
    return array


def _size(item: type) -> Any:
    return WORD(records.WORD * records.words_in(item))


def _load_word(code: Code, owner: Value, address: Any) -> Any:
    word = code.builder.load(code.pointer(address))
    if owner.type.is_read_only:
        word.set_metadata("invariant.load", code.builder.module.add_metadata([]))
    return word


def _item_address(code: Code, span: Value, index: Value) -> Any:
    offset = code.builder.mul(index.llvm, _size(span.type.item))
    return code.builder.add(_address_of(code, span).llvm, offset)


@emits(memory.on_stack)
def _on_stack(code: Code, item: type, count: Value) -> Value:
    pointer = code.allocate(ir.ArrayType(WORD, count.constant * records.words_in(item)))
    pointer.align = _CACHE_LINE
    return _span_at(code, item, Value(INTEGER, code.builder.ptrtoint(pointer, WORD)), count)


@emits(memory.span_at)
def _span_at(code: Code, item: type, address: Value, count: Value) -> Value:
    return Value(Span(item), _words(code, address.llvm, count.llvm))


@emits(memory.record_at)
def _record_at(code: Code, record: type, address: Value) -> Value:
    return Value(Reference(record), address.llvm)


@emits(memory.read_only)
def _read_only(code: Code, record: type, address: Value) -> Value:
    return Value(Reference(record, True), address.llvm)


@emits(memory.address_of)
def _address_of(code: Code, value: Value, field: str | None = None) -> Value:
    if isinstance(value.type, Span):
        return Value(INTEGER, code.builder.extract_value(value.llvm, 0))
    offset = records.fields_of(value.type.record)[field].offset if field else 0
    return Value(INTEGER, code.builder.add(value.llvm, WORD(offset * records.WORD)))


@emits(len)
def _length(code: Code, span: Value) -> Value:
    return Value(INTEGER, code.builder.extract_value(span.llvm, 1))


@emits(getattr)
def _read_field(code: Code, record: Any, name: str) -> Any:
    if not isinstance(record, Value):  # a module, or another constant
        return getattr(record, name)
    builder, field = code.builder, records.fields_of(record.type.record)[name]
    address = _address_of(code, record, name).llvm
    word = _load_word(code, record, address)
    if not field.is_list:
        return Value(INTEGER if field.item is int else Reference(field.item), word)
    length = _load_word(code, record, builder.add(address, WORD(records.WORD)))
    return Value(
        Span(field.item, record.type.is_read_only), _words(code, builder.add(address, word), length)
    )


@emits(setattr)
def _write_field(code: Code, record: Value, name: str, value: Value) -> None:
    builder, address = code.builder, _address_of(code, record, name).llvm
    if isinstance(value.type, Span):
        distance = builder.sub(_address_of(code, value).llvm, address)
        stored = _words(code, distance, _length(code, value).llvm)
    else:
        stored = (value if isinstance(value.type, Reference) else convert(code, int64, value)).llvm
    builder.store(stored, code.pointer(address, stored.type))


@emits(operator.getitem)
def _read_item(code: Code, items: Value | tuple[Any, ...], index: Value) -> Any:
    if isinstance(items, tuple):
        return items[index.constant]
    address = _item_address(code, items, index)
    if items.type.item is int:
        return Value(INTEGER, _load_word(code, items, address))
    return Value(Reference(items.type.item, items.type.is_read_only), address)


@emits(operator.setitem)
def _write_item(code: Code, span: Value, index: Value, word: Value) -> None:
    pointer = code.pointer(_item_address(code, span, index))
    code.builder.store(convert(code, int64, word).llvm, pointer)


def _loop(code: Code, over: type | None, start: Any, stop: Any, step: Any) -> Value:
    state = code.allocate(llvm_type(Loop(over)).pointee)
    code.builder.store(_words(code, start, stop, step), state)
    return Value(Loop(over), state)


@emits(range)
def _range(code: Code, *bounds: Value) -> Value:
    """Steps are positive."""
    words = [convert(code, int64, bound).llvm for bound in bounds]
    start, stop, step = [WORD(0), *words, WORD(1)] if len(words) == 1 else [*words, WORD(1)][:3]
    return _loop(code, None, start, stop, step)


@emits(iter)
def _iterate(code: Code, items: Value) -> Value:
    if isinstance(items.type, Loop):
        return items
    start, stop = _address_of(code, items).llvm, _item_address(code, items, _length(code, items))
    return _loop(code, items.type.item, start, stop, _size(items.type.item))


@emits(next)
def _advance(code: Code, loop: Value) -> tuple[Value, Value]:
    """The next item, and whether there was one."""
    builder, over = code.builder, loop.type.over
    if over is int:
        raise TypeError("a span of words is indexed, not iterated")  # it would read past its end
    state = builder.load(loop.llvm)
    at, stop, step = (builder.extract_value(state, n) for n in range(3))
    builder.store(builder.insert_value(state, builder.add(at, step, flags=["nsw"]), 0), loop.llvm)
    item = Value(INTEGER if over is None else Reference(over), at)
    return item, Value(BOOL, builder.icmp_signed("<", at, stop))
