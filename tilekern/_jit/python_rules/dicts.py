"""Dicts, their views, and membership in dicts and sets."""

import functools
import operator
from collections.abc import Callable

import numpy as np

from ..._bytecode import intrinsics
from ..._bytecode.intrinsics import NULL
from .. import policy
from ..program.instructions import Relation
from ..tracer.effects import Effect, declare, models
from ..tracer.iterators import Indexing, items_of, note_resize
from ..tracer.recorder import is_constant
from ..tracer.stops import silently
from ..tracer.trace import Trace, is_numpy_integer
from ..tracer.values import Constructed, Dict, Ref, Value, Virtual

_VIEWS: dict[type, Callable[..., object]] = {
    type(method({})): method for method in (dict.keys, dict.values, dict.items)
}
_BUILDERS = intrinsics.build_dict, intrinsics.build_keyed_dict
declare(Effect.ORDINARY, dict, *_BUILDERS, intrinsics.update, intrinsics.merge_keywords)


def _key(t: Trace, value: Value) -> Value:
    """Return a key whose hashing and comparing run none of the user's code, and which equals itself."""
    kind, value = t.type_of(value), t.resolve(value)
    if kind is tuple:
        return tuple(_key(t, each) for each in t.tuple_items(value))
    is_plain = kind in (int, str, bytes) or is_numpy_integer(kind) or issubclass(kind, np.dtype)
    if isinstance(value, Virtual) or not (is_plain or is_constant(value)) or value != value:
        raise silently()
    return value


def _own_key(t: Trace, table: Dict, key: Value) -> Value:
    """Return the key of a virtual dict that equals this one, or NULL."""
    if is_constant(key):
        return key if key in table.items else NULL
    return next((each for each in table.items if t.heap.is_same_key(key, each)), NULL)


def _read(t: Trace, table: Value, key: Value) -> Value:
    if isinstance(table, Dict):
        return table.items.get(_own_key(t, table, _key(t, key)), NULL)
    if t.type_of(table) is not dict:
        raise silently()
    return t.heap.read(table, _key(t, key))


@models(operator.setitem)
def _write(t: Trace, table: Value, key: Value, value: Value) -> Value:
    if t.type_of(table) is not dict:
        return NotImplemented
    key = _key(t, key)
    if isinstance(table, Dict):
        if (own := _own_key(t, table, key)) is NULL:
            if not t.recorder.is_fixed(key):  # A block for each such key would be too many.
                raise silently()
            own = t.constant(key)
            note_resize(t, table)
        table.items[own] = value
    else:
        if t.iterators and t.heap.read(table, key) is NULL:
            note_resize(t, table)
        t.heap.write(table, key, value)
    t.changes += 1
    return None


@models(operator.getitem)
def _item(t: Trace, table: Value, key: Value) -> Value:
    if t.type_of(table) is not dict:
        return NotImplemented
    if (found := _read(t, table, key)) is NULL:
        raise KeyError
    return found


@models(dict.get)
def _get(t: Trace, table: Value, key: Value, default: Value = None, /) -> Value:
    return default if (found := _read(t, table, key)) is NULL else found


@models(dict.setdefault)
def _set_default(t: Trace, table: Value, key: Value, default: Value = None, /) -> Value:
    if (found := _read(t, table, key)) is NULL:
        _write(t, table, key, found := default)
    return found


@models(dict.pop)
def _pop(t: Trace, table: Value, key: Value, default: Value = NULL, /) -> Value:
    if _read(t, table, key) is NULL and default is not NULL:
        return default
    if not isinstance(table, Dict):
        raise silently()
    note_resize(t, table)
    return table.items.pop(_own_key(t, table, _key(t, key)))


@models(operator.contains)
def _contains(t: Trace, container: Value, key: Value) -> Value:
    if isinstance(container, Constructed) and container.function is dict.keys:
        container = container.args[0]
    kind = t.type_of(container)
    if kind is set or kind is frozenset:  # No rule changes a set, so it is as the block found it.
        t.heap.require_unwritten(container)
        return t.test(_key(t, key), Relation.IN, container)
    return _read(t, container, key) is not NULL if kind is dict else NotImplemented


@models(len)
def _len(t: Trace, table: Value) -> Value:
    table = table.args[0] if isinstance(table, Constructed) and table.kind in _VIEWS else table
    if isinstance(table, Dict):
        return len(table.items)
    if t.type_of(table) is not dict:
        return NotImplemented
    t.heap.require_old_size(table)
    return t.recorder.length(table)


def _view(kind: type, t: Trace, table: Value) -> Value:
    return Constructed(kind, _VIEWS[kind], (table,)) if t.type_of(table) is dict else NotImplemented


for _kind, _method in _VIEWS.items():
    models(_method)(functools.partial(_view, _kind))


@models(iter)
def _iter(t: Trace, source: Value) -> Value:
    is_view = isinstance(source, Constructed) and source.kind in _VIEWS
    table, method = (source.args[0], source.function) if is_view else (source, dict.keys)  # type: ignore[attr-defined]
    if t.type_of(table) is not dict:
        return NotImplemented

    def item(position: int) -> Value:
        if isinstance(table, Dict):
            key = [*table.items][position]
        else:
            key = t.compute(operator.getitem, t.compute(tuple, table), position)
            assert isinstance(key, Ref)
            # A small dict's keys are mostly names, which may be specialized for.
            key.is_fixed = True
        if method is dict.keys:
            return key
        return _item(t, table, key) if method is dict.values else (key, _item(t, table, key))

    count = t.integer(_len(t, table))
    iterator = Indexing.over(t, source, method({}), count, policy.MOST_ITEMS, False, item)
    iterator.container = table
    return iterator


@models(intrinsics.build_dict)
def _build(t: Trace, *keys_and_values: Value) -> Value:
    return _build_keyed(t, keys_and_values[::2], *keys_and_values[1::2])


@models(intrinsics.build_keyed_dict)
def _build_keyed(t: Trace, keys: Value, *values: Value) -> Value:
    table = Dict({})
    for key, value in zip(t.tuple_items(keys), values, strict=True):
        _write(t, table, key, value)
    return table


@models(dict.update)
def _update(t: Trace, table: Value, source: Value = (), /, **named: Value) -> Value:
    if t.type_of(table) is not dict or (
        t.type_of(source) is not dict and hasattr(t.type_of(source), "keys")
    ):
        raise silently()
    pairs = t.call(dict.items, source) if t.type_of(source) is dict else source
    for pair in (*items_of(t, pairs), *named.items()):
        _write(t, table, *t.tuple_items(t.call(intrinsics.unpack, pair, 2, None)))
    return None


@models(intrinsics.update)
def _update_from_mapping(t: Trace, table: Value, source: Value) -> Value:
    return _update(t, table, source) if t.type_of(source) is dict else NotImplemented


@models(intrinsics.merge_keywords)
def _merge(t: Trace, table: Value, source: Value) -> Value:
    if t.type_of(source) is not dict or any(
        _contains(t, table, key) for key in items_of(t, source)
    ):
        raise silently()
    return _update(t, table, source)


@models(dict, dict.copy)
def _dict(t: Trace, source: Value = (), /, **named: Value) -> Value:
    _update(t, table := Dict({}), source, **named)
    return table
