"""Lists, deques and heaps, and the attributes and sizes of all containers."""

import collections
import functools
import heapq
import operator
import types
from collections.abc import Callable

from ..._bytecode import intrinsics
from ..._language.elements import int64
from ..._language.listings import Operand
from .. import policy
from ..loops import consumers
from ..loops.boxing import borrowed
from ..loops.code import ZERO, literal
from ..loops.containers import (
    as_boxed,
    changed_by,
    checked,
    container_of,
    length_in,
    made_by,
    materialized,
    new_container,
    noted,
    require_inert,
    sequence,
    storable,
    taken_by,
)
from ..loops.context import Context
from ..loops.items import CONTAINERS, MAPPINGS, SEQUENCES, type_of
from ..loops.lasting import item_object
from ..loops.packing import PackedList
from ..loops.values import (
    BOOL,
    INT,
    Boxed,
    Container,
    Cursor,
    Iterating,
    Packed,
    Positions,
    Range,
    Scalar,
    TableView,
    is_computed,
    members,
    python_number,
)
from ..loops.views import integer, position
from ..tracer import effects
from ..tracer.stops import Fallback
from ..tracer.values import Call, List, Method, Ref, Value

deque = collections.deque
_MOST_REPEATED = 1 << 22
# The library's own containers are the tracer's, and a rule here stores a lazy item itself.
lowers = functools.partial(effects.lowers, takes_lazies=True, in_library=False)


def is_long(cx: Context, value: Value) -> bool:
    """Return whether it is a list or a tuple from outside that is too long to be unrolled."""
    t = cx.t
    is_sequence = isinstance(value, Ref) and type(t.example(value)) in (list, tuple)
    return (
        is_sequence
        and t.type_of(value) in (list, tuple)
        and bool(t.resolve(cx.inputs.on_entry(_is_long, value)))
    )


def _is_long(items: list[object]) -> bool:
    return len(items) > policy.MOST_LOOP_ITEMS


def _is_nested(cx: Context, value: Value) -> bool:
    """Picking from a short list of lists would take a path for each of them."""
    is_list = isinstance(value, Ref) and cx.t.type_of(value) is list
    return is_list and bool(cx.t.resolve(cx.inputs.on_entry(_starts_with_list, value)))


def _starts_with_list(items: list[object]) -> bool:
    return bool(items) and type(items[0]) is list


def read_sequence(cx: Context, value: Value) -> Container | None:
    """Return a sequence whose items compiled code reads. The tracer reads those of a short one."""
    opened = container_of(cx, value, *SEQUENCES, tuple, opens=False)
    return (
        opened
        or container_of(cx, value, *SEQUENCES, tuple, opens=is_long(cx, value))
        or container_of(cx, value, deque)
    )


@lowers(getattr)
def _method(cx: Context, owner: Value, name: Value, *default: Value) -> Value:
    is_own = isinstance(owner, Container | List)
    if default or not (
        is_own or (isinstance(owner, Ref) and type(cx.t.example(owner)) in CONTAINERS)
    ):
        return NotImplemented
    kind, name = cx.t.type_of(owner), cx.constant(name)
    # An instance of a subclass may have an attribute of that name.
    if (
        kind is collections.Counter
        and not is_own
        and cx.t.recorder.length(cx.t.compute(vars, owner))
    ):
        raise Fallback
    if type(member := getattr(kind, str(name), None)) is not types.MethodDescriptorType:
        raise Fallback
    return Method(member, materialized(cx, owner), str(name))


@lowers(len)
def _len(cx: Context, value: Value) -> Value:
    own = container_of(cx, value, *CONTAINERS, opens=False) or container_of(cx, value, deque)
    return python_number(INT, length_in(cx, own)) if own else NotImplemented


@lowers(bool, operator.truth)
def _truth(cx: Context, *args: Value) -> Value:
    length = _len(cx, *args) if len(args) == 1 else NotImplemented
    return (
        python_number(BOOL, cx.code.ne(length.value, 0)) if isinstance(length, Scalar) else length
    )


def _position(cx: Context, items: Container, index: Value) -> Operand:
    return position(cx, integer(cx, index), length_in(cx, items))


@lowers(operator.getitem)
def _item(cx: Context, value: Value, index: Value) -> Value:
    is_varying = is_computed(index) and not (
        isinstance(index, Scalar) and index.constant() is not None
    )
    items = (
        read_sequence(cx, value) or container_of(cx, value, list, opens=_is_nested(cx, value))
        if is_varying
        else container_of(cx, value, *SEQUENCES, tuple, opens=False)
    )
    if not (items := items or container_of(cx, value, deque)):
        return NotImplemented
    if type(index) is slice and items.type is list:
        return _like(cx, items, operator.getitem, items, index)
    return sequence(cx, items).get(_position(cx, items, index))


@lowers(operator.setitem)
def _set_item(cx: Context, value: Value, index: Value, item: Value) -> Value:
    is_fixed = isinstance(index, Scalar) and index.constant() is not None
    if not (
        items := container_of(cx, value, list, opens=not is_fixed) or container_of(cx, value, deque)
    ):
        return NotImplemented
    sequence(cx, items).set(_position(cx, items, index), noted(cx, items, item))
    return None


@lowers(intrinsics.unpack)
def _unpack(cx: Context, value: Value, before: Value, after: Value) -> Value:
    if after is not None or not (items := container_of(cx, value, list, opens=False)):
        return NotImplemented
    count = operator.index(cx.constant(before))  # type: ignore[arg-type]
    cx.check(cx.code.eq(length_in(cx, items), count))
    return tuple(sequence(cx, items).get(literal(n)) for n in range(count))


def _own(cx: Context, value: Value, *kinds: type) -> Container:
    if not (items := container_of(cx, value, *kinds)):
        raise Fallback
    return items


@lowers(list.append)
def _append(cx: Context, value: Value, item: Value, /) -> None:
    items = _own(cx, value, list)
    sequence(cx, items).append(noted(cx, items, item))


@lowers(list.pop)
def _pop(cx: Context, value: Value, index: Value = -1, /) -> Value:
    items, index = _own(cx, value, list), cx.imported(index)
    if isinstance(items, Boxed):
        return taken_by(cx, list.pop, items, python_number(INT, integer(cx, index)))
    assert isinstance(items, Packed)
    item = (packed := PackedList(cx, items)).get(place := _position(cx, items, index))
    packed.remove(place)
    return item


@lowers(list.clear)
def _clear(cx: Context, value: Value, /) -> None:
    items = _own(cx, value, list)
    if isinstance(items, Packed):
        PackedList(cx, items).truncate(ZERO)
    else:
        changed_by(cx, list.clear, items)


@lowers(list.extend, deque.extend)
def _extend(cx: Context, value: Value, source: Value, /) -> None:
    items = as_boxed(cx, _own(cx, value, *SEQUENCES))
    changed_by(cx, items.type.extend, items, _source(cx, items, source))  # type: ignore[attr-defined]


def _source(cx: Context, items: Container, source: Value) -> Value:
    """Return a sequence all of whose items are about to go into a container."""
    if isinstance(source, List) or type(source) is tuple:
        return tuple(noted(cx, items, item) for item in members(source))
    other = as_boxed(cx, _own(cx, source, *SEQUENCES, tuple))
    for item in cx.catalog.items[other.origin].copy():
        cx.catalog.note(items.origin, item)
    return other


@lowers(operator.iadd)
def _add_in_place(cx: Context, value: Value, source: Value) -> Value:
    if not (items := container_of(cx, value, list)):
        return NotImplemented
    _extend(cx, items, source)
    return items


def _adding(function: object, kind: type, cx: Context, value: Value, /, *args: Value) -> None:
    """The last argument is the item, and any other is an index."""
    items = as_boxed(cx, _own(cx, value, kind))
    indices = (python_number(INT, integer(cx, index)) for index in args[:-1])
    changed_by(cx, function, items, *indices, noted(cx, items, args[-1]))


def _changing(function: object, kind: type, cx: Context, value: Value, /, *args: Value) -> None:
    items = as_boxed(cx, _own(cx, value, kind))
    if not all(type_of(storable(cx, arg)).is_packable for arg in args):
        raise Fallback
    changed_by(cx, function, items, *args, is_atomic=function is not list.sort)


def _taking(function: object, cx: Context, value: Value, /) -> Value:
    return taken_by(cx, function, as_boxed(cx, _own(cx, value, deque)))


for _rule, _kind, _names in (
    (_adding, list, "insert"),
    (_adding, deque, "append appendleft"),
    (_changing, list, "reverse sort remove"),
    (_changing, deque, "clear rotate"),
):
    for _function in (getattr(_kind, name) for name in _names.split()):
        lowers(_function)(functools.partial(_rule, _function, _kind))
for _taker in deque.pop, deque.popleft:
    lowers(_taker)(functools.partial(_taking, _taker))


@lowers(operator.delitem)
def _delete(cx: Context, value: Value, index: Value) -> Value:
    if not (items := container_of(cx, value, *SEQUENCES)):
        return NotImplemented
    changed_by(cx, operator.delitem, as_boxed(cx, items), python_number(INT, integer(cx, index)))
    return None


@lowers(heapq.heappush)
def _push(cx: Context, heap: Value, item: Value, /) -> None:
    items = as_boxed(cx, _own(cx, heap, list))
    changed_by(cx, heapq.heappush, items, noted(cx, items, item), is_atomic=False)


@lowers(heapq.heappop)
def _pop_least(cx: Context, heap: Value, /) -> Value:
    items = as_boxed(cx, _own(cx, heap, list))
    cx.once("length", lambda: cx.check(cx.code.ne(length_in(cx, items), 0)))
    return taken_by(cx, heapq.heappop, items, is_atomic=False)


@lowers(heapq.heapify)
def _heapify(cx: Context, heap: Value, /) -> None:
    changed_by(cx, heapq.heapify, as_boxed(cx, _own(cx, heap, list)), is_atomic=False)


# New sequences.


def _like(cx: Context, items: Container, function: Callable[..., object], *args: Value) -> Boxed:
    """Return a new list of items that are in this one."""
    made = made_by(cx, list, as_boxed(cx, items).origin, function, args)
    cx.spend(length_in(cx, made), saves=False)
    return made


@lowers(list, list.copy)
def _list(cx: Context, *args: Value) -> Value:
    if not args:
        return new_container(cx, list)
    if isinstance(source := args[0], List) or type(source) is tuple:
        return List([*members(source)])
    items = container_of(cx, source, *SEQUENCES)
    return _like(cx, items, list, items, *args[1:]) if items else NotImplemented


@lowers(sorted)
def _sorted(cx: Context, source: Value, /) -> Value:
    items = container_of(cx, materialized(cx, source), list)
    if not items:
        return NotImplemented
    require_inert(cx, items)
    return _like(cx, items, sorted, items)


@lowers(deque)
def _deque(cx: Context, source: Value = ()) -> Value:
    made = new_container(cx, deque)
    with cx.privately():
        _extend(cx, made, source)
    return made


@lowers(operator.add)
def _joined(cx: Context, first: Value, second: Value) -> Value:
    if not all(
        isinstance(x, List | Container | Ref) and cx.t.type_of(x) is list for x in (first, second)
    ):
        return NotImplemented
    as_boxed(cx, made := new_container(cx, list))
    with cx.privately():
        for source in first, second:
            _extend(cx, made, source)
    return made


@lowers(operator.mul)
def _repeated(cx: Context, first: Value, second: Value) -> Value:
    source, count = (second, first) if isinstance(first, Scalar) else (first, second)
    if not (isinstance(source, List) and isinstance(count, Scalar) and count.dtype == INT):
        return NotImplemented
    if count is first:  # One of NumPy's integers would multiply the items.
        cx.check(cx.code.not_(count.is_numpy))
    items = materialized(cx, source)
    assert isinstance(items, Container)
    if len(source.items) != 1 or not isinstance(items, Packed):
        return _like(cx, items, operator.mul, items, python_number(INT, count.value))
    # The loop below has no poll, and Python fails at once on a list that cannot fit.
    cx.check(cx.code.lt(count.value, _MOST_REPEATED))
    packed = PackedList(cx, items)
    with cx.privately():
        item = packed.get(ZERO)
        packed.truncate(ZERO)
        with cx.code.repeat(count.value):
            packed.append(item)
    cx.spend(cx.code.op("max", count.value, 0), saves=False)
    return items


# Iteration.


def over_container(cx: Context, source: Value) -> Cursor | None:
    items = read_sequence(cx, source)
    if items and items.type in (list, tuple):
        return Positions(items, ZERO)
    view = source if isinstance(source, TableView) else None
    if not (table := view.table if view else items or container_of(cx, source, *MAPPINGS, set)):
        return None
    address = as_boxed(cx, table).reference
    # An item that the loop stores to under a constant key is in a register, and not in its dict.
    for location in cx.stores()[0] if table.type in MAPPINGS else ():
        cx.check(cx.code.ne(address, borrowed(cx, location.container)))
    own = item_object(cx, view or table)
    cx.check(cx.code.ne(own, 0))
    iterator = cx.call_c("PyObject_GetIter", int64, own)
    cx.call_c("Py_DecRef", int64, own)
    method = view.method if view else dict.values if items else dict.keys
    return Iterating(method, table.origin, cx.slots.keep(checked(cx, iterator)), iterator)


@lowers(operator.contains)
def _contains(cx: Context, source: Value, item: Value) -> Value:
    items = (
        source
        if isinstance(source, Range)
        else read_sequence(cx, source)
        if is_computed(item)
        else None
    )
    if not (items and type_of(item).is_packable):
        return NotImplemented
    return Call(consumers.contains, (items, item))
