"""Dicts and sets."""

import collections
import functools
import operator

from ..._bytecode import intrinsics
from ..._bytecode.intrinsics import NULL
from ..._language.elements import int32, int64
from ..._language.listings import Operand
from ..loops.code import ZERO
from ..loops.containers import (
    as_boxed,
    changed_by,
    container_of,
    new_container,
    noted,
    require_inert,
    storable,
    taken_by,
)
from ..loops.context import Context
from ..loops.items import MAPPINGS, type_of
from ..loops.lasting import item_object
from ..loops.packing import PackedTable
from ..loops.unboxing import unboxed
from ..loops.values import BOOL, Boxed, Container, Packed, Scalar, TableView, inside, python_number
from ..tracer.stops import Fallback
from ..tracer.values import Ref, Value
from .lists import lowers

_FACTORIES = int, float, list, set


def _table(
    cx: Context, value: Value, key: Value, *kinds: type, is_written: bool = False
) -> Container | None:
    """The tracer serves a dict from outside for as long as its keys are constants."""
    numbers = [part for part in inside(key) if isinstance(part, Scalar)]
    is_varying = any(number.constant() is None for number in numbers)
    is_named = not numbers and not isinstance(value, Container)
    if is_named or not isinstance(value, Container | Ref):
        return None
    opens = is_varying or is_written or type(cx.t.example(value)) is not dict
    return container_of(cx, value, *kinds, opens=opens)


def _key(cx: Context, table: Container, key: Value) -> Value:
    """Return a key whose hash and equality are those of its value."""
    item = type_of(key)
    require_inert(cx, table, only_keys=True)
    if item.is_packable and item.is_integral:
        return key
    is_name = type(key) is str and table.origin in cx.catalog.made
    if not (item.is_packable or is_name):
        raise Fallback("a key that is no number or tuple of numbers")
    parts = (part for number in inside(key) if isinstance(number, Scalar) for part in number.parts)
    cx.check(*(cx.code.eq(part, part) for part in parts))
    as_boxed(cx, table)
    return key


def _with_key(cx: Context, name: str, table: Boxed, key: Value) -> Operand:
    """Call a function of the C API that only reads."""
    cx.check(cx.code.ne(own := item_object(cx, key), 0))
    result = cx.call_c(name, int32 if name.endswith("Contains") else int64, table.reference, own)
    cx.call_c("Py_DecRef", int64, own)
    with cx.code.when(cx.code.le(result, 0)):
        cx.check(cx.code.eq(cx.call_c("PyErr_Occurred", int64), 0))
    return cx.code.convert(result, int64)


def _found(cx: Context, table: Container, key: Value) -> Operand:
    """Return the address of the key's entry or value, or else 0."""
    key = _key(cx, table, key)
    if isinstance(table, Packed):
        if not cx.catalog.keys[table.origin]:
            return ZERO
        return cx.once("found", lambda: PackedTable(cx, table).find(key))
    name = "PySet_Contains" if table.type is set else "PyDict_GetItemWithError"
    return cx.once("found", lambda: _with_key(cx, name, as_boxed(cx, table), key))


def _value(cx: Context, table: Container, found: Operand) -> Value:
    if isinstance(table, Packed):
        return PackedTable(cx, table).value_at(found)
    return unboxed(cx, lambda: found, cx.catalog.items[table.origin])


def _put(cx: Context, table: Container, key: Value, *value: Value) -> None:
    value = (*(storable(cx, x) for x in value),)  # No key's type is noted without its value's.
    given = (
        noted(cx, table, _key(cx, table, key), is_key=True),
        *(noted(cx, table, x) for x in value),
    )
    if isinstance(table, Packed):
        PackedTable(cx, table).put(*given)
    else:
        changed_by(cx, operator.setitem if value else set.add, table, *given)


@lowers(operator.contains)
def _contains(cx: Context, value: Value, key: Value) -> Value:
    if isinstance(value, TableView) and value.method is dict.keys:
        value = value.table
    if not (table := _table(cx, value, key, *MAPPINGS, set)):
        return NotImplemented
    return python_number(BOOL, cx.code.ne(_found(cx, table, key), 0))


@lowers(operator.getitem)
def _item(cx: Context, value: Value, key: Value) -> Value:
    if not (table := _table(cx, value, key, *MAPPINGS)):
        return NotImplemented
    if table.type is collections.Counter:
        return _get(cx, table, key, cx.imported(0))
    is_there = cx.code.ne(found := _found(cx, table, key), 0)
    if table.type is dict or cx.decide(is_there):
        cx.check(is_there)
        return _value(cx, table, found)
    factory = _factory(cx, value, table)
    default = cx.imported(factory()) if factory in (int, float) else new_container(cx, factory)
    _put(cx, table, key, default)
    return default


def _factory(cx: Context, value: Value, table: Container) -> type:
    original = table.original if isinstance(table, Packed) else value
    if not isinstance(original, Ref):
        raise Fallback("a missing key of this defaultdict")
    factory = cx.t.resolve(cx.t.compute(getattr, original, "default_factory"))
    if not any(factory is known for known in _FACTORIES):
        raise Fallback("a defaultdict with this factory")
    return factory  # type: ignore[return-value]


@lowers(dict.get)
def _get(cx: Context, value: Value, key: Value, default: Value = None, /) -> Value:
    if not (table := _table(cx, value, key, *MAPPINGS)):
        return NotImplemented
    found = _found(cx, table, key)
    return _value(cx, table, found) if cx.decide(cx.code.ne(found, 0)) else default


@lowers(dict.setdefault)
def _set_default(cx: Context, value: Value, key: Value, default: Value = None, /) -> Value:
    if not (table := _table(cx, value, key, *MAPPINGS, is_written=True)):
        return NotImplemented
    if cx.decide(cx.code.ne(found := _found(cx, table, key), 0)):
        return _value(cx, table, found)
    _put(cx, table, key, default := noted(cx, table, default))
    return default


@lowers(operator.setitem)
def _set_item(cx: Context, value: Value, key: Value, item: Value) -> Value:
    if not (table := _table(cx, value, key, *MAPPINGS)):
        return NotImplemented
    _put(cx, table, key, item)
    return None


@lowers(set.add)
def _add(cx: Context, value: Value, key: Value, /) -> Value:
    if not (table := _table(cx, value, key, set)):
        return NotImplemented
    _put(cx, table, key)
    return None


@lowers(dict.pop)
def _pop(cx: Context, value: Value, key: Value, default: Value = NULL, /) -> Value:
    if not (table := _table(cx, value, key, *MAPPINGS, is_written=True)):
        return NotImplemented
    own = as_boxed(cx, table)
    if default is NULL or cx.decide(cx.code.ne(_found(cx, own, key), 0)):
        return taken_by(cx, dict.pop, own, _key(cx, own, key))
    return default


def _removing(
    function: object, kinds: tuple[type, ...], cx: Context, value: Value, key: Value, /
) -> Value:
    if not (table := _table(cx, value, key, *kinds, is_written=True)):
        return NotImplemented
    changed_by(cx, function, as_boxed(cx, table), _key(cx, table, key))
    return None


lowers(operator.delitem)(
    functools.partial(_removing, operator.delitem, (dict, collections.defaultdict))
)
for _remover in set.remove, set.discard:
    lowers(_remover)(functools.partial(_removing, _remover, (set,)))


@lowers(set.pop)
def _pop_any(cx: Context, value: Value, /) -> Value:
    if not (table := container_of(cx, value, set)):
        return NotImplemented
    return taken_by(cx, set.pop, as_boxed(cx, table))


def _view(method: object, cx: Context, value: Value, /) -> Value:
    table = container_of(cx, value, *MAPPINGS)
    return TableView(method, as_boxed(cx, table)) if table else NotImplemented


for _method in dict.keys, dict.values, dict.items:
    lowers(_method)(functools.partial(_view, _method))


def _new(kind: type, cx: Context, *args: Value) -> Value:
    return NotImplemented if args else new_container(cx, kind)


for _kind in dict, set:
    lowers(_kind)(functools.partial(_new, _kind))


@lowers(intrinsics.build_dict)
def _build_dict(cx: Context, *keys_and_values: Value) -> Value:
    table = new_container(cx, dict)
    with cx.privately():
        for key, item in zip(keys_and_values[::2], keys_and_values[1::2], strict=True):
            _put(cx, table, key, item)
    return table


@lowers(intrinsics.build_keyed_dict)
def _build_keyed_dict(cx: Context, keys: Value, *values: Value) -> Value:
    return _build_dict(cx, *(part for pair in zip(keys, values, strict=True) for part in pair))  # type: ignore[call-overload]


@lowers(intrinsics.build_set)
def _build_set(cx: Context, *keys: Value) -> Value:
    table = new_container(cx, set)
    with cx.privately():
        for key in keys:
            _put(cx, table, key)
    return table
