"""Iterators in compiled loops: how one advances, and how a real one is read and set."""

import collections
import contextlib
import copy
import gc
import itertools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._bytecode.intrinsics import DONE, skipped
from ..._language.elements import int64
from ..._language.listings import Operand
from ..program.instructions import Relation
from ..tracer.iterators import OwnEnumerate
from ..tracer.stops import Fallback
from ..tracer.values import Ref, Value
from .code import FALSE, TRUE, ZERO, Code, integer_of, literal
from .containers import container_of, length_in, sequence
from .context import Context
from .items import CONTAINERS, ItemType, contents_of
from .unboxing import received
from .values import (
    INT,
    Counting,
    Cursor,
    Items,
    Iterating,
    Numbered,
    Positions,
    Range,
    Rows,
    Scalar,
    View,
    Zipped,
    python_number,
)
from .views import row

_RANGE_ITERATOR, _ROW_ITERATOR = type(iter(range(1))), type(iter(np.empty(1)))
_SEQUENCE_ITERATORS = type(iter([0])), type(iter((0,)))
_METHODS: dict[type, Any] = {
    **{type(iter(method({}))): method for method in (dict.keys, dict.values, dict.items)},
    type(iter(set())): dict.keys,
    type(iter(collections.deque())): dict.values,
}
_LONGEST_STEP = 2**62


def advanced(cx: Context, cursor: Cursor) -> tuple[Value, Cursor]:
    """Return the next item or DONE, and the iterator as it is afterwards."""
    if isinstance(cursor, Iterating):
        return _iterated(cx, cursor), cursor
    has_next = cx.once("has_next", lambda: _has_next(cx, cursor))
    return _taken(cx, cursor) if cx.decide(has_next) else (DONE, cursor)


def _iterated(cx: Context, cursor: Iterating) -> Value:
    """An error, as of a dict that has changed its size, goes on from this step."""

    def next_item() -> Operand:
        cx.commit()
        return cx.call_c("PyIter_Next", int64, cursor.reference)

    if cx.decide(cx.code.eq(reference := cx.once("next", next_item), 0)):
        cx.check(cx.code.eq(cx.call_c("PyErr_Occurred", int64), 0))
        return DONE
    keys, items = cx.catalog.keys[cursor.origin], cx.catalog.items[cursor.origin]
    pairs = [ItemType(tuple, members=pair) for pair in itertools.product(keys, items)]
    types = {dict.keys: keys, dict.values: items, dict.items: pairs}[cursor.method]
    # In a generator, the iterator too is made anew if Python repeats the call.
    with cx.privately() if cx.is_frozen() else contextlib.nullcontext():
        return received(cx, lambda: reference, types)


def _has_next(cx: Context, cursor: Cursor) -> Operand:
    code = cx.code
    match cursor:
        case Counting(Range(start, stop, step)):
            return code.select(code.lt(0, step), code.lt(start, stop), code.lt(stop, start))
        case Rows(array, position):
            return code.lt(position, array.shape[0])
        case Items(source, position):
            return TRUE if position < cx.t.integer(cx.t.call(len, source)) else FALSE
        case Numbered(inner):
            return _has_next(cx, inner)
        case Positions(items, position):
            return code.lt(position, length_in(cx, items))
    if not isinstance(cursor, Zipped):
        raise Fallback("a generator or a dict's, set's or deque's items in zip or enumerate")
    first, *others = (_has_next(cx, each) for each in cursor.cursors)
    cx.check(*(code.eq(first, each) for each in others if cursor.is_strict))
    return code.all(first, *others)


def _taken(cx: Context, cursor: Cursor) -> tuple[Value, Cursor]:
    code = cx.code
    match cursor:
        case Counting(Range(start, stop, step), real):
            return python_number(INT, start), Counting(
                Range(code.add(start, step), stop, step), real
            )
        case Rows(array, position, real):
            return row(cx, array, position), Rows(array, code.add(position, 1), real)
        case Items(source, position):
            return cx.t.call(operator.getitem, source, position), Items(source, position + 1)
        case Positions(own, position, real):
            return sequence(cx, own).get(position), Positions(own, code.add(position, 1), real)
        case Numbered(inner, count):
            item, inner = _taken(cx, inner)
            return (python_number(INT, count), item), Numbered(inner, code.add(count, 1))
    assert isinstance(cursor, Zipped)
    items, cursors = zip(*(_taken(cx, each) for each in cursor.cursors), strict=True)
    return items, Zipped(cursors, cursor.is_strict)


def is_modest(code: Code, number: Operand) -> Operand:
    """Return whether two such numbers can be added without overflow."""
    return code.all(code.lt(-_LONGEST_STEP, number), code.lt(number, _LONGEST_STEP))


def length_of(code: Code, numbers: Range) -> Operand:
    span = code.sub(numbers.stop, numbers.start)
    if integer_of(numbers.stride) == 1:
        return code.op("max", span, 0)
    rounding = code.add(numbers.stride, code.select(code.lt(0, numbers.stride), -1, 1))
    return code.op("max", code.op("quotient", code.add(span, rounding), numbers.stride), 0)


# Real iterators. Their state is read and set as `pickle` does it.


def opened(cx: Context, iterator: Value, seen: list[Value]) -> Cursor:
    """Return the cursor for the iterator of the loop that is being entered."""
    t, kind = cx.t, cx.t.type_of(iterator)
    if kind not in (*_PARTS, *_METHODS) or not isinstance(iterator, Ref):
        raise Fallback(f"a loop over a {kind.__name__}")
    if any(t.test(iterator, Relation.IS, each) for each in seen):
        raise Fallback("a loop that uses one iterator twice")
    seen.append(iterator)
    if kind in _METHODS:
        cx.keep_gil()
        cx.catalog.open_all()
        origin = cx.catalog.origin(id(t.example(iterator)))
        sample: Any = t.recorder.pin(cx.inputs.on_entry(_sample_behind, iterator), Relation.EQUALS)
        cx.catalog.learn(origin, sample)
        behind = cx.inputs.on_entry(container_behind, iterator)
        if any(t.test(behind, Relation.IS, location.container) for location in cx.stores()[0]):
            raise Fallback("a store under a constant key to the dict that the loop goes over")
        return Iterating(_METHODS[kind], origin, ZERO, cx.inputs.reference(iterator), iterator)
    parts = t.tuple_items(t.compute(_PARTS[kind], iterator))
    if kind is zip:
        return Zipped(
            tuple(opened(cx, each, seen) for each in parts[1:]), bool(t.resolve(parts[0]))
        )
    if kind is OwnEnumerate:
        return Numbered(opened(cx, parts[0], seen), _integer(cx, parts[1]))
    if kind is _RANGE_ITERATOR:
        start, stop = _integer(cx, parts[0]), _integer(cx, parts[1])
        units = (literal(each) for each in (1, -1) if t.test(parts[2], Relation.EQUALS, each))
        step = next(units, None) or _integer(cx, parts[2])
        return Counting(Range(start, stop, step), iterator)
    if (
        kind in _SEQUENCE_ITERATORS
        and len(parts) == 2
        and (items := container_of(cx, parts[0], list, tuple))
    ):
        return Positions(items, _integer(cx, parts[1]), iterator)
    if not isinstance(array := cx.imported(parts[0]), View):
        raise Fallback(
            f"a loop over a {t.type_of(array).__name__} of other elements than plain numbers"
        )
    return Rows(array, _integer(cx, parts[1]), iterator)


def _integer(cx: Context, value: Value) -> Operand:
    t = cx.t
    if not t.test(t.compute(int.bit_length, value), Relation.LESS, 63):
        raise Fallback("a loop over very large integers")
    number = cx.imported(value)
    assert isinstance(number, Scalar)
    # Knowing the sign, LLVM can drop the code for negative indices.
    return (
        number.value if t.test(value, Relation.LESS, 0) else cx.code.op("max", number.value, ZERO)
    )


def is_iterating(value: object) -> bool:
    """Return whether it is an iterator of a dict, a set or a deque."""
    return type(value) in _METHODS


def container_behind(iterator: object) -> Any:
    """Return None once the iterator has ended."""
    kinds = dict, set, collections.deque
    return next(
        (each for each in gc.get_referents(iterator) if issubclass(type(each), kinds)), None
    )


def _sample_behind(iterator: object) -> ItemType:
    behind = container_behind(iterator)
    return contents_of(behind) if type(behind) in CONTAINERS else ItemType(list)


def _range_parts(iterator: Any) -> tuple[int, int, int]:
    _, (numbers,), index = iterator.__reduce__()
    return numbers.start + (index or 0) * numbers.step, numbers.stop, numbers.step


def _row_parts(iterator: Any) -> tuple[object, ...]:
    _, (array,), *index = iterator.__reduce__()
    return array, *index


def _zip_parts(iterator: Any) -> tuple[object, ...]:
    _, iterators, *is_strict = iterator.__reduce__()
    return any(is_strict), *iterators


def _enumerate_parts(iterator: Any) -> tuple[object, ...]:
    return iterator.__reduce__()[1]  # type: ignore[no-any-return]


_PARTS: dict[type, Callable[[Any], tuple[object, ...]]] = {
    _RANGE_ITERATOR: _range_parts,
    _ROW_ITERATOR: _row_parts,
    **dict.fromkeys(_SEQUENCE_ITERATORS, _row_parts),
    zip: _zip_parts,
    OwnEnumerate: _enumerate_parts,
}


def duplicated(value: Any) -> object:
    """Return an iterator that goes on from the same place, and any other value as it is."""
    if type(value) is zip:
        is_strict, *iterators = _zip_parts(value)
        return zip(*map(duplicated, iterators), strict=bool(is_strict))
    if type(value) is OwnEnumerate:
        return OwnEnumerate(*map(duplicated, _enumerate_parts(value)))  # type: ignore[arg-type]
    if type(value) in _METHODS and (left := operator.length_hint(value)):
        behind, method = container_behind(value), _METHODS[type(value)]
        fresh = iter(method(behind) if isinstance(behind, dict) else behind)
        return skipped(fresh, len(behind) - left) if type(fresh) is type(value) else value
    return copy.copy(value) if type(value) in _PARTS else value


def moved_to_number(iterator: Any, number: int) -> object:
    """Make it the next of a range's iterator. From Python 3.12 the index is None, and counts from here."""
    _, (numbers,), _ = iterator.__reduce__()
    iterator.__setstate__((number - numbers.start) // numbers.step)
    return iterator


def moved_to_item(iterator: Any, position: int) -> object:
    """`__setstate__` stops at the end, but a list that has shrunk below its iterator may grow again."""
    items = _row_parts(iterator)[0]
    if not isinstance(items, list) or position <= (count := len(items)):
        return moved_to_row(iterator, position)
    # No call instruction comes between the two changes, so no other thread or handler sees the padding.
    move = map(iterator.__setstate__, [position])
    items += [None] * (position - count)
    (_,) = move
    del items[count:]
    return iterator


def moved_to_row(iterator: Any, position: int) -> object:
    iterator.__setstate__(position)
    return iterator
