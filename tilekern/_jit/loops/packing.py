"""Packed containers: their layout in a slot, and the code that reads, writes and grows them.

A list is its items in a row. A dict or a set is its entries in the order of insertion, and then its
buckets. An entry has the number of the next one in its bucket, a key and a value. Numbers count from 1.
"""

import functools
from collections.abc import Iterator

from ..._language.elements import int64, uint64
from ..._language.listings import Operand
from ..._schedule.groups.nodes import DType
from .. import policy
from ..tracer.stops import Fallback, silently
from ..tracer.values import Value
from . import frame
from .code import ZERO, Code
from .context import Context
from .frame import WORD
from .items import ItemType
from .sweeps import load, store
from .values import PYTHON_TYPES, Packed, Scalar, inside

_SCRAMBLER, _FIRST_ROOM = 0x9E3779B97F4A7C15, 8


def has_tag(dtype: DType) -> bool:
    """Return whether a number is stored with an extra word.

    That is twice the place of the object that it came from, plus 1 if it is a NumPy scalar.
    """
    return dtype in PYTHON_TYPES or dtype.kind in "fc"


def value_bytes(dtype: DType) -> int:
    return max(dtype.itemsize, WORD)


def fields(item: ItemType, offset: int = 0) -> Iterator[tuple[DType, int]]:
    """Yield the dtype and the offset of each number in an item. Its tag follows its value."""
    if item.dtype is not None:
        yield item.dtype, offset
    for member in item.members:
        yield from fields(member, offset)
        offset += size_of(member)


@functools.cache
def size_of(item: ItemType) -> int:
    if item.dtype is None:
        return sum(map(size_of, item.members))
    return value_bytes(item.dtype) + WORD * has_tag(item.dtype)


def read_item(code: Code, item: ItemType, address: Operand, offset: int = 0) -> Value:
    if item.dtype is None:
        starts = (offset + sum(map(size_of, item.members[:n])) for n in range(len(item.members)))
        return tuple(
            read_item(code, member, address, at)
            for member, at in zip(item.members, starts, strict=True)
        )
    number = Scalar(item.dtype, load(code, item.dtype, address, offset))
    if not has_tag(item.dtype):
        return number
    tag = code.get("load", int64, address, offset + value_bytes(item.dtype))
    is_numpy = code.ne(code.op("and", tag, 1), 0) if item.dtype in PYTHON_TYPES else number.is_numpy
    source = code.op("shr", tag, 1) if item.dtype.kind in "fc" else number.source
    return Scalar(item.dtype, number.parts, is_numpy, source)


def write_item(code: Code, item: ItemType, value: Value, address: Operand, offset: int = 0) -> None:
    for number, (dtype, at) in zip(_numbers_in(value), fields(item, offset), strict=True):
        store(code, number.parts, address, at)
        if has_tag(dtype):
            tag = code.add(code.mul(number.source, 2), code.convert(number.is_numpy, int64))
            code.do("store", address, at + value_bytes(dtype), tag)


def _numbers_in(value: Value) -> list[Scalar]:
    return [part for part in inside(value) if isinstance(part, Scalar)]


def new_packed(cx: Context, kind: type, origin: int, original: Value = None) -> Packed:
    slot = cx.slots.take()
    for field in frame.COUNT, frame.ROOM:
        cx.slots.write(slot, field, 0)
    return Packed(kind, origin, slot, original)


def _only(types: list[ItemType]) -> ItemType:
    if not types:  # Nothing is known to be put into it yet. A later pass may know more.
        raise silently()
    return types[0]


class PackedList:
    def __init__(self, cx: Context, items: Packed) -> None:
        self._cx, self._code, self._slot, self._origin = cx, cx.code, items.slot, items.origin

    @property
    def _type(self) -> ItemType:
        return _only(self._cx.catalog.items[self._origin])

    def length(self) -> Operand:
        return self._cx.slots.read(self._slot, frame.COUNT)

    def _address(self, index: Operand) -> Operand:
        start = self._cx.slots.read(self._slot, frame.ADDRESS)
        return self._code.add(start, self._code.mul(index, size_of(self._type)))

    def get(self, index: Operand) -> Value:
        return read_item(self._code, self._type, self._address(index))

    def set(self, index: Operand, value: Value) -> None:
        self._cx.before_write()
        write_item(self._code, self._type, value, self._address(index))

    def append(self, value: Value) -> None:
        cx, code, count = self._cx, self._code, self.length()
        size = code.mul(longer := code.add(count, 1), size_of(self._type))
        cx.slots.reserve(self._slot, size, keeps_contents=True)
        self.set(count, value)
        cx.slots.write(self._slot, frame.COUNT, longer)

    def truncate(self, count: Operand) -> None:
        self._cx.before_write()
        self._cx.slots.write(self._slot, frame.COUNT, count)

    def remove(self, index: Operand) -> None:
        code, last = self._code, self._code.sub(self.length(), 1)
        self.truncate(last)
        with code.when(code.ne(index, last)):
            address, size = self._address(index), size_of(self._type)
            moved = code.mul(code.sub(last, index), size)
            self._cx.call_c("memmove", int64, address, code.add(address, size), moved)
            self._cx.spend(code.op("shr", moved, 6), saves=False)


class PackedTable:
    def __init__(self, cx: Context, table: Packed) -> None:
        self._cx, self._code, self._slot = cx, cx.code, table.slot
        self._key = _only(cx.catalog.keys[table.origin])
        self._value = (
            ItemType(tuple) if table.type is set else _only(cx.catalog.items[table.origin])
        )
        self._size = WORD + size_of(self._key) + size_of(self._value)

    def _words(self, key: Value) -> list[Operand]:
        """Equal keys have equal words, whatever their types of integers."""
        code, numbers = self._code, _numbers_in(key)
        self._cx.check(
            *(
                code.le(0, code.convert(n.value, int64))
                for n in numbers
                if n.value.element == uint64
            )
        )
        return [code.convert(number.value, int64) for number in numbers]

    def _stored_words(self, entry: Operand) -> list[Operand]:
        numbers = _numbers_in(read_item(self._code, self._key, entry, WORD))
        return [self._code.convert(number.value, int64) for number in numbers]

    def _entry(self, index: Operand) -> Operand:
        return self._code.add(
            self._cx.slots.read(self._slot, frame.ADDRESS), self._code.mul(index, self._size)
        )

    def _bucket(self, words: list[Operand]) -> Operand:
        code, room, mixed = self._code, self._cx.slots.read(self._slot, frame.ROOM), ZERO
        for word in words:
            mixed = code.mul(code.op("xor", code.op("shr", mixed, 7), word), _SCRAMBLER)  # type: ignore[assignment]
        number = code.op("and", code.op("shr", mixed, 32), code.sub(code.mul(room, 2), 1))
        return code.add(self._entry(room), code.mul(number, WORD))

    def find(self, key: Value) -> Operand:
        """Return the address of the key's entry, or 0."""
        code, words = self._code, self._words(key)
        if not _is_alike(self._key, key):
            raise Fallback("keys of different shapes")
        found, link = code.variable(ZERO), code.variable(ZERO)
        with code.when(code.ne(self._cx.slots.read(self._slot, frame.COUNT), 0)):
            code.assign(link, code.get("load", int64, self._bucket(words), 0))
        with code.as_long_as(lambda: code.ne(code.read(link), 0)):
            entry = self._entry(code.sub(code.read(link), 1))
            is_same = code.all(*map(code.eq, words, self._stored_words(entry)))
            code.assign(found, code.select(is_same, entry, 0))
            code.assign(link, code.select(is_same, 0, code.get("load", int64, entry, 0)))
        self._cx.spend(policy.LOOK_UP_FUEL)
        return code.read(found)

    def value_at(self, entry: Operand) -> Value:
        return read_item(self._code, self._value, entry, WORD + size_of(self._key))

    def put(self, key: Value, value: Value = ()) -> None:
        cx, code = self._cx, self._code
        entry = code.variable(self.find(key))
        cx.before_write()
        with code.when(code.eq(code.read(entry), 0)):
            count = cx.slots.read(self._slot, frame.COUNT)
            with code.otherwise(code.lt(count, cx.slots.read(self._slot, frame.ROOM))):
                self._grow(count)
            code.assign(entry, new := self._entry(count))
            write_item(code, self._key, key, new, WORD)
            self._link(count)
            cx.slots.write(self._slot, frame.COUNT, code.add(count, 1))
        write_item(code, self._value, value, code.read(entry), WORD + size_of(self._key))

    def _link(self, index: Operand) -> None:
        code, entry = self._code, self._entry(index)
        bucket = self._bucket(self._stored_words(entry))
        code.do("store", entry, 0, code.get("load", int64, bucket, 0))
        code.do("store", bucket, 0, code.add(index, 1))

    def _grow(self, count: Operand) -> None:
        """Double the room for entries. There are two buckets for each."""
        cx, code = self._cx, self._code
        room = code.op("max", code.mul(count, 2), _FIRST_ROOM)
        cx.slots.reserve(self._slot, code.mul(room, self._size + 2 * WORD), keeps_contents=True)
        cx.slots.write(self._slot, frame.ROOM, room)
        cx.call_c("memset", int64, self._entry(room), 0, code.mul(room, 2 * WORD))
        with code.repeat(count) as index:
            self._link(index)


def _is_alike(item: ItemType, key: Value) -> bool:
    if type(key) is tuple:
        return len(key) == len(item.members) > 0 and all(map(_is_alike, item.members, key))
    return item.kind is Scalar
