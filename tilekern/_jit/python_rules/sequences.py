"""Tuples, lists, slices and ranges."""

import operator
import types

from ..._bytecode import intrinsics
from .. import policy
from ..tracer.classes import builtin_kind, class_member
from ..tracer.effects import Effect, declare, models
from ..tracer.iterators import Iterator, each_of, items_of, note_resize
from ..tracer.pure import slice_parts
from ..tracer.stops import silently
from ..tracer.trace import Trace
from ..tracer.values import Call, Instance, List, Value, Virtual
from .iteration import range_parts

_MOST_NESTED_ITEMS = 4096

for _kind in list, tuple, set, dict:
    _methods = (each for each in vars(_kind).values() if type(each) is types.MethodDescriptorType)
    declare(Effect.ORDINARY, *_methods)
declare(Effect.ORDINARY, list, tuple, intrinsics.build_tuple, operator.setitem, operator.delitem)
declare(Effect.PURE, tuple.index, tuple.count, list.index, list.count)


@models(intrinsics.build_tuple)
def _build_tuple(t: Trace, *items: Value) -> Value:
    return _bounded(items)


def _bounded(items: tuple[Value, ...]) -> Value:
    """The tracer walks through tuples, and ones that share their items can take exponential time."""
    inside = [*items]
    for each in inside:
        inside += each if type(each) is tuple else ()
        if len(inside) > _MOST_NESTED_ITEMS:
            raise silently()
    return items


@models(intrinsics.build_list)
def _build_list(t: Trace, *items: Value) -> Value:
    return List([*items])


@models(slice)
def _slice(t: Trace, *parts: Value) -> Value:
    return slice(*parts)


@models(tuple)
def _tuple(t: Trace, source: Value = (), /) -> Value:
    return source if t.type_of(source) is tuple else _bounded(tuple(items_of(t, source)))


@models(list, list.copy)
def _list(t: Trace, source: Value = (), /) -> Value:
    return List(items_of(t, source))


@models(len)
def _len(t: Trace, container: Value) -> Value:
    if isinstance(container, tuple | List):
        return len(container if isinstance(container, tuple) else container.items)
    kind = builtin_kind(t, container)
    if kind is range:
        return range_parts(t, container)[2]
    if kind is list or kind is set:
        t.heap.require_old_size(container)
    return t.recorder.length(container) if kind in (tuple, list, set, frozenset) else NotImplemented


def _constant_slice(t: Trace, index: Value) -> slice:
    return slice(*map(t.constant, slice_parts(t, index)))


def _position(t: Trace, container: Value, index: Value) -> int:
    """Return an index that is in range and is not negative."""
    position, count = t.integer(index), t.integer(_len(t, container))
    if not -count <= position < count:
        raise IndexError
    return position + count if position < 0 else position


@models(operator.getitem)
def _item(t: Trace, container: Value, index: Value) -> Value:
    kind = builtin_kind(t, container)
    if kind is not tuple and kind is not list:
        return _own_method(t, "__getitem__", container, index)
    if t.type_of(index) is slice:
        items = items_of(t, container)[_constant_slice(t, index)]
        return tuple(items) if kind is tuple else List(items)
    position = _position(t, container, index)
    if not isinstance(container, tuple | List):
        return (
            t.heap.read(container, position)
            if kind is list
            else t.compute(operator.getitem, container, position)
        )
    items = container.items if isinstance(container, List) else [*container]
    if (
        type(position) is int
        or len(items) <= policy.MOST_INDICES
        or any(isinstance(v, Virtual) for v in items)
    ):
        return items[position]
    return t.compute(operator.getitem, tuple(items), position)


def _own_method(t: Trace, name: str, container: Value, *args: Value) -> Value:
    """Trace the special method of a class that is written in Python."""
    method = class_member(t, t.type_of(container), name)
    is_modelled = isinstance(container, Virtual) and not isinstance(container, Instance)
    if is_modelled or t.type_of(method) is not types.FunctionType:
        return NotImplemented
    return Call(method, (container, *args))


@models(operator.setitem)
def _set_item(t: Trace, container: Value, index: Value, value: Value) -> Value:
    if t.type_of(container) is not list:
        return _own_method(t, "__setitem__", container, index, value)
    if t.type_of(index) is slice:
        key, items = _constant_slice(t, index), items_of(t, value)
        _resized(t, container)[key] = items
    elif isinstance(container, List):
        container.items[_position(t, container, index)] = value
    else:
        t.heap.write(container, _position(t, container, index), value)
    t.changes += 1
    return None


def _resized(t: Trace, container: Value) -> list[Value]:
    """Return the items of a virtual list, for a step that changes their number."""
    if not isinstance(container, List):
        raise silently()
    note_resize(t, container)
    return container.items


@models(list.append)
def _append(t: Trace, container: Value, item: Value) -> Value:
    if t.type_of(container) is list and not isinstance(container, List):
        note_resize(t, container)
        t.heap.append(container, item)
    else:
        _resized(t, container).append(item)
    return None


@models(list.extend)
def _extend(t: Trace, container: Value, source: Value) -> Value:
    if t.type_of(container) is not list:
        raise silently()
    # A generator that can reach the list sees it grow.
    for item in each_of(t, source) if isinstance(source, Iterator) else items_of(t, source):
        _append(t, container, item)
    return None


@models(list.insert)
def _insert(t: Trace, container: Value, index: Value, item: Value) -> Value:
    _resized(t, container).insert(t.integer(index), item)
    return None


@models(list.pop)
def _pop(t: Trace, container: Value, index: Value = -1) -> Value:
    return _resized(t, container).pop(t.integer(index))


@models(operator.iadd)
def _add_to_list(t: Trace, container: Value, source: Value) -> Value:
    if t.type_of(container) is not list or t.type_of(source) not in (tuple, list):
        return NotImplemented
    _extend(t, container, source)
    return container


@models(operator.add, operator.iadd)
def _joined(t: Trace, first: Value, second: Value) -> Value:
    kind = t.type_of(first)
    if kind not in (tuple, list) or t.type_of(second) is not kind:
        return NotImplemented
    # Each length needs a block of its own, so a sequence that keeps growing is soon left to Python.
    items = items_of(t, first, policy.MOST_ITEMS) + items_of(t, second, policy.MOST_ITEMS)
    return tuple(items) if kind is tuple else List(items)


@models(operator.mul)
def _repeated(t: Trace, first: Value, second: Value) -> Value:
    source, count = (second, first) if t.type_of(first) is int else (first, second)
    kind = t.type_of(source)
    if kind not in (tuple, list) or t.type_of(count) is not int:
        return NotImplemented
    items, times = items_of(t, source), t.integer(count)
    if times * len(items) > policy.MOST_ITEMS:
        raise silently()
    items *= operator.index(times)
    return tuple(items) if kind is tuple else List(items)
