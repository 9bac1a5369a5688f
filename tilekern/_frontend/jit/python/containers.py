"""Tuples, lists, dicts and iteration, which may hold stand-ins without anything being computed."""

import builtins
import functools
import inspect
import operator
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...._ir.building import HELD_AS
from .. import inert
from ..arrays.indexing import is_array
from ..arrays.stand_ins import Lazy, Selected
from ..tape import ARRAYS
from .calling import NULL, Calls, Method
from .translating import translated

SEQUENCES = tuple, list
RANGES = type(iter(range(0))), type(iter(range(2**70)))
_MOST_ROWS = 64  # of an array that is iterated over as views
_MOST_UNROLLED = 9  # rounds of a loop over indices or over an array's elements
_MOST_GENERATED = 256  # items of a generator expression that is traced
_OF_SHAPE = {np.shape: "shape", np.ndim: "ndim", np.size: "size"}


def _is_sequence(value: Any) -> bool:
    return type(value) in SEQUENCES or (
        isinstance(value, tuple) and type(value).__iter__ is tuple.__iter__
    )


class _Consumed(NamedTuple):
    """A generator expression's function, where only the trace will see the generator."""

    function: Any


class Containers(Calls):
    _extents: frozenset[int] = frozenset()  # those that the function has asked for

    def mapping(self, keys: tuple[Any, ...], values: tuple[Any, ...]) -> dict[Any, Any]:
        if not inert.is_inert(keys):
            return self.apply(dict, tuple(zip(keys, values, strict=True)))  # type: ignore[no-any-return]
        self.tape.pin(keys)
        return self.own(dict(zip(keys, values, strict=True)))  # type: ignore[no-any-return]

    def merge(self, into: dict[Any, Any], other: Any, is_call: bool) -> None:
        other = other if type(other) is dict else self.apply(lambda each: {**each}, other)
        if is_call and (twice := into.keys() & other.keys()):
            raise TypeError(f"got multiple values for keyword argument {min(twice)!r}")
        into.update(other if self.is_own(into) else self.real(other))

    def starred(self, args: Any, named: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
        merged = self.own({})
        self.merge(merged, {} if named is NULL else named, True)
        return (*self.items_of(args),), merged

    def _safely(self, value: Any) -> Any:
        """An iterable whose items come without any code being run, or NULL."""
        value = self.pending.current(value)
        if type(value) is tuple:
            return self.own([*value])  # a list's stand-ins can be replaced under an iterator
        if _is_sequence(value) or type(value) in (range, str, dict) or self.is_own(value):
            return value
        if is_array(value) and value.ndim > 1 and value.shape[0] <= _MOST_ROWS:
            return self.own([self.apply(operator.getitem, value, n) for n in range(value.shape[0])])
        if is_array(value) and value.ndim == 1 and value.shape[0] <= _MOST_UNROLLED:
            holder = self.own([value])
            return self.own(self._elements(holder), holder)
        return NULL

    def _elements(self, holder: list[Any]) -> Iterator[Any]:
        """Each is read in its turn. Once the holder has been handed over, NumPy does that."""
        for n in range(holder[0].shape[0]):
            yield (
                self.apply(operator.getitem, holder[0], n) if self.is_own(holder) else holder[0][n]
            )

    def asked(self, *extents: int) -> None:
        self._extents |= {each for each in extents if each <= _MOST_UNROLLED}

    def unrolled(self, value: Any, is_literal: bool) -> Any:
        """A short range as a list, whose rounds fuse. Only one that the source or an extent fixes,
        as a filter's taps are: a count of steps must not be compiled in.
        """
        is_short = type(value) is range and not value[_MOST_UNROLLED:]
        if is_short and (is_literal or len(value) in self._extents):
            return self.own([*value])
        return value

    def iterate(self, value: Any) -> Any:
        if type(value) is range:
            return iter(value)
        safe = self._safely(value)
        if safe is NULL:
            return self.apply(iter, value)
        iterator = iter(safe)
        return iterator if iterator is safe else self.own(iterator, safe)

    def items_of(self, value: Any) -> Any:
        safe = self._safely(value)
        return self.apply(tuple, value) if safe is NULL else safe

    def unpacked(self, value: Any) -> Any:
        safe = value if type(value) is tuple else self._safely(value)
        if safe is NULL and is_array(value) and value.ndim == 1 and value.shape[0] <= _MOST_ROWS:
            return [self.apply(operator.getitem, value, n) for n in range(value.shape[0])]
        return self.outside(None, (value,), {}, None)[1][0] if safe is NULL else safe

    def offered(self, callee: Any, first: Any, second: Any) -> Any:
        """A callee whose result goes straight to the call of `first` and `second`, and nowhere else."""
        consumer = second if first is NULL else first if second is NULL else None
        is_consumed = (
            any(consumer is each for each in (sum, tuple, list))
            and type(callee) is types.FunctionType
            and callee.__code__.co_name == "<genexpr>"
            and type(translated(callee.__code__)) is not str
        )
        return _Consumed(callee) if is_consumed else callee

    def _generator(self, function: types.FunctionType, source: Any) -> Any:
        """One over many items is most likely over numbers, which are quicker untraced."""
        safe = source if type(source) in RANGES else self._safely(source)
        if safe is NULL or operator.length_hint(safe) > _MOST_GENERATED:
            return self.apply(function, source)
        callee, args, _ = self.traced(function, (source,), {}, is_consumed=True)
        return self.own(callee(*args))

    def _on_containers(self, function: Any, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
        """The builtins that do not look at an array's elements. NULL for any other call."""
        if type(function) is _Consumed:
            return self._generator(function.function, *args)
        first = self.pending.current(args[0]) if args else NULL
        is_known = type(first) in (Lazy, *ARRAYS, *SEQUENCES, dict) or inert.is_scalar(first)
        if function is zip or function is enumerate or function is reversed:
            count = len(args) if function is zip else 1
            safe = [self._safely(each) for each in args[:count]]
            is_read_in_turn = function is reversed and any(map(inspect.isgenerator, safe))
            if (
                is_read_in_turn
                or any(each is NULL for each in safe)
                or not inert.is_inert((*args[count:], *named.values()))
            ):
                return NULL
            return self.own(function(*safe, *args[count:], **named), *safe)
        if function is dict and not args:
            return self.own(named)
        if named:
            return NULL
        if function is list or function is tuple or function is sum:
            items = self._safely(first) if args else ()
            if items is NULL or len(args) > 1 + (function is sum):
                return NULL
            if function is sum:
                return self._summed(iter(items), (*args, 0)[1])
            if function is list:
                return self.own([*items])
            return first if type(first) is tuple else (*items,)
        if function is len and len(args) == 1 and is_known:
            if type(first) is Lazy and not first.shape:
                return NULL
            length = first.shape[0] if type(first) is Lazy else len(first)
            self.asked(length)
            return length
        if function is isinstance and len(args) == 2 and _has_plain_classes(args[1]):
            return (
                issubclass(self._class_of(first), args[1])
                if type(first) in (Lazy, Selected)
                else isinstance(first, args[1])
            )
        if function is type and len(args) == 1:
            return self._class_of(first)
        if len(args) == 1 and is_array(first) and any(function is each for each in _OF_SHAPE):
            return getattr(first, _OF_SHAPE[function])
        if function is builtins.super and len(args) == 2:
            self.tape.drop()
            return super(*args)
        return self._on_sequences(function, first, args)

    def _summed(self, items: Iterator[Any], total: Any) -> Any:
        """Python adds the numbers at the start, since from 3.12 it keeps their rounding errors."""
        add, others = functools.partial(self.apply, operator.add), []

        def numbers() -> Iterator[Any]:
            for each in map(self.tape.settled, items):
                if type(each) not in HELD_AS:
                    others.append(each)
                    return
                self.tape.pin(each)
                yield each

        if type(total) in HELD_AS:
            self.tape.pin(total)
            total = sum(numbers(), total)
        return functools.reduce(add, items, add(total, others.pop()) if others else total)

    def _on_sequences(self, function: Any, first: Any, args: tuple[Any, ...]) -> Any:
        if len(args) != 2 or type(first) not in SEQUENCES:
            return NULL
        is_joined = function is operator.add and type(args[1]) is type(first)
        if is_joined or (
            function is operator.iadd
            and type(args[1]) in SEQUENCES
            and (type(first) is tuple or self.is_own(first))
        ):
            result = function(*args)
        elif function is operator.mul and type(args[1]) is int:
            result = first * args[1]
        else:
            return NULL
        return self.own(result) if type(result) is list else result

    def _class_of(self, value: Any) -> Any:
        if type(value) is Lazy and value.is_scalar:
            return value.dtype.type
        return np.ndarray if type(value) in (Lazy, Selected) else type(value)

    def _container_method(
        self, method: Method, args: tuple[Any, ...], named: dict[str, Any]
    ) -> Any:
        owner, name = method
        keys = args[:1] if name != "append" else ()
        if named or (not inert.is_inert(keys) and name != "extend"):
            return NULL
        self.tape.pin(keys)
        if type(owner) is dict and name in ("keys", "values", "items"):
            return self.own(method(*args), owner)
        if type(owner) is dict and name == "get":
            return method(*args)
        if self.is_own(owner) and name in ("append", "insert", "pop", "reverse", "setdefault"):
            return method(*args)
        if self.is_own(owner) and name == "extend" and len(args) == 1:
            return method(self.items_of(args[0]))
        return NULL


def _has_plain_classes(classes: Any) -> bool:
    members = (
        classes
        if type(classes) is tuple
        else getattr(classes, "__args__", None)
        if type(classes).__name__ in ("UnionType", "Union")
        else None
    )
    return type(classes) is type if members is None else all(map(_has_plain_classes, members))
