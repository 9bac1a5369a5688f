"""Iterators, and the built-in functions that consume them."""

import functools
import operator
import sys
import types
from collections.abc import Callable

from ..._bytecode import intrinsics
from ..._bytecode.intrinsics import DONE, NULL
from .. import policy
from ..tracer.calls import keywords_of
from ..tracer.classes import builtin_kind
from ..tracer.effects import Effect, declare, models
from ..tracer.iterators import Enumerate, Indexing, Iterator, Mapped, Zip, each_of, items_of
from ..tracer.pure import computed
from ..tracer.stops import silently
from ..tracer.trace import Trace
from ..tracer.values import Call, Constructed, List, Ref, Value

declare(
    Effect.ORDINARY, iter, next, reversed, zip, enumerate, map, intrinsics.unpack, functools.partial
)


@models(range)
def _range(t: Trace, *args: Value) -> Value:
    numbers = [*map(t.integer, args)]
    start, stop, step = (
        (0, *numbers, 1) if len(numbers) == 1 else (*numbers, 1)[: max(3, len(args))]
    )
    if not step:
        raise ValueError
    return Constructed(range, range, (start, stop, step))


def range_parts(t: Trace, value: Value) -> tuple[int, int, int]:
    """Return a range's start, step and length."""
    names = "start", "stop", "step"
    parts = (
        value.args
        if isinstance(value, Constructed)
        else [t.compute(getattr, value, each) for each in names]
    )
    start, stop, step = map(t.integer, parts)
    count = -((start - stop) // step)
    return start, step, count if count > 0 else 0


def _is_sweep(t: Trace, count: int) -> bool:
    """Return whether so many rounds would about cover a short inner axis of an array that is in use."""
    extents = (extent for each in t.arrays.values() if each.ndim > 1 for extent in each.shape[1:])
    return policy.MOST_INDICES < count <= policy.MOST_LAYERS and any(
        0 <= n - count <= 2 for n in extents
    )


def _over_sequence(t: Trace, source: Value, *, is_reversed: bool) -> Value:
    kind = builtin_kind(t, source)
    if kind is range:
        start, step, count = range_parts(t, source)
        most = (
            -1
            if not t.recorder.is_fixed(count)
            else policy.MOST_LAYERS
            if _is_sweep(t, count)
            else policy.MOST_INDICES
        )
        return Indexing.over(
            t, source, range(0), count, most, is_reversed, lambda n: start + n * step
        )
    if kind in (tuple, list, str):
        # Text that is not ASCII has another type of iterator.
        example: object = (
            "é" if kind is str and not t.resolve(t.call(str.isascii, source)) else kind()
        )
        count = t.integer(t.call(len, source))
        return Indexing.over(t, source, example, count, policy.MOST_ITEMS, is_reversed)
    return NotImplemented


@models(iter)
def _iter(t: Trace, source: Value) -> Value:
    if isinstance(source, Iterator) or t.type_of(source) is types.GeneratorType:
        return source
    return _over_sequence(t, source, is_reversed=False)


models(reversed)(functools.partial(_over_sequence, is_reversed=True))


@models(next)
def _next(t: Trace, iterator: Value, default: Value = NULL) -> Value:
    if not isinstance(iterator, Iterator):
        raise silently()
    if (item := iterator.advance(t)) is DONE and default is NULL:
        raise silently()
    return default if item is DONE else item


def _virtual(t: Trace, source: Value) -> Iterator:
    if not isinstance(iterator := t.call(iter, source), Iterator):
        raise silently()
    return iterator


@models(zip)
def _zip(t: Trace, *sources: Value, strict: Value = False) -> Value:
    return Zip([_virtual(t, each) for each in sources], bool(t.constant(strict)))


@models(enumerate)
def _enumerate(t: Trace, iterable: Value, start: Value = 0) -> Value:
    return Enumerate(
        _virtual(t, iterable), t.integer(start), -sys.maxsize if t.consumers else t.evaluator.steps
    )


@models(map)
def _map(t: Trace, function: Value, first: Value, *others: Value) -> Value:
    return Mapped(function, Zip([_virtual(t, each) for each in (first, *others)], False))


@models(intrinsics.unpack)
def _unpack(t: Trace, source: Value, before: int, after: int | None) -> Value:
    items = items_of(t, source, before + 1 if after is None else policy.MOST_CONSUMED)
    if len(items) != before if after is None else len(items) < before + after:
        raise silently()
    if after is None:
        return tuple(items)
    end = len(items) - after
    return *items[:before], List(items[before:end]), *items[end:]


@models(intrinsics.call_unpacked)
def _call_unpacked(t: Trace, function: Value, args: Value, keywords: Value = NULL) -> Value:
    named = {} if keywords is NULL else keywords_of(t, keywords)
    return Call(function, tuple(items_of(t, args)), named)


@models(operator.call)
def _call(t: Trace, function: Value, /, *args: Value, **keywords: Value) -> Value:
    return Call(function, args, keywords)


@models(sum)
def _sum(t: Trace, iterable: Value, /, start: Value = 0) -> Value:
    if issubclass(t.type_of(start), str | bytes | bytearray):
        raise silently()
    total, numbers = start, list[Value]()
    for item in each_of(t, iterable):
        # From Python 3.12 a sum of floats is compensated, so Python adds the leading numbers itself.
        if total is start and t.type_of(item) in (bool, int, float, complex):
            numbers.append(item)
            continue
        total = computed(t, sum, (tuple(numbers), start), {}) if numbers else total
        total, numbers, start = t.call(operator.add, total, item), [], NULL
    return computed(t, sum, (tuple(numbers), start), {}) if total is start else total


@models(functools.reduce)
def _reduce(t: Trace, function: Value, iterable: Value, total: Value = NULL, /) -> Value:
    for item in each_of(t, iterable):
        total = item if total is NULL else t.call(function, total, item)
    if total is NULL:
        raise silently()
    return total


def _search(wanted: bool, t: Trace, iterable: Value) -> Value:
    is_found = any(t.resolve(t.call(bool, item)) is wanted for item in each_of(t, iterable))
    return is_found is wanted


models(any)(functools.partial(_search, True))
models(all)(functools.partial(_search, False))


def _of_items(function: Callable[..., object], t: Trace, *args: Value, **keywords: Value) -> Value:
    """Apply a pure function of one iterable to the items of a virtual iterator."""
    if len(args) != 1 or not isinstance(args[0], Iterator):
        return NotImplemented
    return computed(t, function, (tuple(items_of(t, args[0])),), keywords)


for _function in min, max, sorted, set, frozenset:
    models(_function)(functools.partial(_of_items, _function))


@models(min, max, sorted, set, frozenset)
def _of_real_iterator(t: Trace, *args: Value, **keywords: Value) -> Value:
    if len(args) == 1 and isinstance(args[0], Ref) and hasattr(t.type_of(args[0]), "__next__"):
        raise silently()
    return NotImplemented
