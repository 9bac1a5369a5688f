"""Iterators in compiled loops: how one advances, and how a real one is read and set."""

import copy
import operator
from typing import Any

import numpy as np

from ..._language.listings import Operand
from ..bytecode.intrinsics import DONE
from ..program.instructions import Relation
from ..tracer.iterators import OwnEnumerate
from ..tracer.stops import Fallback
from ..tracer.values import Ref, Value
from .code import FALSE, TRUE, ZERO, Code, integer_of, literal
from .context import Context
from .values import (
    INT,
    Counting,
    Cursor,
    Items,
    Numbered,
    Range,
    Rows,
    Scalar,
    View,
    Zipped,
    python_number,
)
from .views import row

_RANGE_ITERATOR, _ROW_ITERATOR = type(iter(range(1))), type(iter(np.empty(1)))
_LONGEST_STEP = 2**62


def advanced(cx: Context, cursor: Cursor) -> tuple[Value, Cursor]:
    """Return the next item or DONE, and the iterator as it is afterwards."""
    return _taken(cx, cursor) if cx.decide(_has_next(cx, cursor)) else (DONE, cursor)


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
    assert isinstance(cursor, Zipped)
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
    if kind not in (_RANGE_ITERATOR, _ROW_ITERATOR, zip, OwnEnumerate) or not isinstance(
        iterator, Ref
    ):
        raise Fallback(f"a loop over a {kind.__name__}")
    if any(t.test(iterator, Relation.IS, each) for each in seen):
        raise Fallback("a loop that uses one iterator twice")
    seen.append(iterator)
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


_PARTS = {
    _RANGE_ITERATOR: _range_parts,
    _ROW_ITERATOR: _row_parts,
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
    return copy.copy(value) if type(value) in _PARTS else value


def moved_to_number(iterator: Any, number: int) -> object:
    """Make it the next of a range's iterator. From Python 3.12 the index is None, and counts from here."""
    _, (numbers,), _ = iterator.__reduce__()
    iterator.__setstate__((number - numbers.start) // numbers.step)
    return iterator


def moved_to_row(iterator: Any, position: int) -> object:
    iterator.__setstate__(position)
    return iterator
