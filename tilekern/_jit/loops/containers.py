"""Lists, deques, dicts and sets in a compiled loop: how they get there, and the steps that rules need."""

import collections
import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ..._language.elements import int32, int64
from ..._language.listings import Operand
from ..._runtime.platform import HEADER
from .. import policy
from ..program.instructions import Relation
from ..tracer.heap import Heap
from ..tracer.stops import Fallback, silently
from ..tracer.values import List, Ref, Value, Virtual
from . import frame
from .boxing import applied, borrowed
from .code import ZERO, literal
from .context import Context
from .items import ANYTHING, CONTAINERS, MAPPINGS, ItemType, Relearn, contents_of, type_of
from .lasting import item_object, item_objects
from .packing import PackedList, PackedTable, new_packed
from .sweeps import fill, store, stored
from .unboxing import received, unboxed
from .values import (
    INT,
    Boxed,
    Container,
    Opaque,
    Packed,
    Scalar,
    View,
    members,
    python_number,
)
from .views import indexed

_ERRORS = ArithmeticError, LookupError, TypeError, ValueError


class LoopHeap(Heap):
    """The tracer reads an object once for all rounds. So it must not read one that the loop has opened."""

    cx: Context

    def _require_closed(self, container: Value, key: Value = None) -> None:
        # A dict's text keys may be attributes, so compiled code writes none into a dict from outside.
        is_name = type(self._recorder.example(key)) is str
        if isinstance(container, Container) or (not is_name and is_open(self.cx, container)):
            raise Fallback("this step on a container that the loop changes")

    def read(self, container: Value, key: Value) -> Value:
        self._require_closed(container, key)
        return super().read(container, key)

    def write(self, container: Value, key: Value, value: Value) -> None:
        self._require_closed(container, key)
        super().write(container, key, value)

    def require_unwritten(self, container: Value) -> None:
        self._require_closed(container)
        super().require_unwritten(container)

    def require_old_size(self, container: Value) -> None:
        self._require_closed(container)
        super().require_old_size(container)


def is_open(cx: Context, value: Value) -> bool:
    example, catalog = cx.t.example(value), cx.catalog
    if not isinstance(value, Ref) or type(example) not in (*CONTAINERS, tuple):
        return False
    is_reached = catalog.opens_all and type(example) is not tuple
    cx.lessons.containers[value] = answer = is_reached or id(example) in catalog.opened
    return answer


def guard_aliases(cx: Context) -> None:
    """Guard that no container which the tracer has read is one that the compiled code may change."""
    t, met = cx.t, cx.lessons.containers
    for opened, closed in itertools.product(
        filter(met.get, met), itertools.filterfalse(met.get, met)
    ):
        if type(t.example(opened)) is type(t.example(closed)) is not tuple:
            t.test(opened, Relation.IS, closed)


def container_of(cx: Context, value: Value, *kinds: type, opens: bool = True) -> Container | None:
    """Return the value if it is a container of one of these kinds that compiled code reads.

    One from outside becomes such a container if the step `opens` it.
    """
    if isinstance(value, Container):
        return value if value.type in kinds else None
    if not isinstance(value, Ref) or type(cx.t.example(value)) not in kinds:
        return None
    if is_open(cx, value):
        return _boxed_input(cx, value)
    if opens:
        cx.catalog.opened.add(id(cx.t.example(value)))
        raise Relearn
    return None


def _origin_of(cx: Context, ref: Ref) -> int:
    t = cx.t
    cx.catalog.opened.add(id(t.example(ref)))
    origin = cx.catalog.origin(id(t.example(ref)))
    t.type_of(ref)
    sample = t.recorder.pin(cx.inputs.on_entry(contents_of, ref), Relation.EQUALS)
    cx.catalog.learn(origin, sample)  # type: ignore[arg-type]
    return origin


def _boxed_input(cx: Context, ref: Ref) -> Boxed:
    cx.keep_gil()
    origin = _origin_of(cx, ref)
    return Boxed(cx.t.type_of(ref), origin, ZERO, cx.inputs.reference(ref))


def packed_input(cx: Context, ref: Ref, most: float) -> Value:
    """Pack a container that nothing but one variable holds, if it can be and has at most so many items."""
    t, kind = cx.t, type(cx.t.example(ref))
    if kind not in (list, set, *MAPPINGS) or id(t.example(ref)) not in cx.catalog.opened:
        return ref
    origin = _origin_of(cx, ref)
    is_long = most < float("inf") and t.test(most, Relation.LESS, cx.inputs.on_entry(len, ref))
    if origin in cx.catalog.boxed or is_long or not cx.catalog.is_packable(origin):
        return ref
    cx.keep_gil()
    cx.inputs.unshared.append(ref.register.number)
    packed = new_packed(cx, kind, origin, None if kind is list else ref)
    keys, items = cx.catalog.keys[origin], cx.catalog.items[origin]
    if not (keys if kind is set else items):
        return packed
    source = ref if kind is list else cx.inputs.on_entry(_entries, ref)
    listed = BoxedList(cx, Boxed(list, origin, ZERO, cx.inputs.reference(source)))
    with cx.code.repeat(listed.length()) as index:
        if kind is list:
            PackedList(cx, packed).append(listed.get(index))
        else:
            entry = ItemType(tuple, members=(*keys, *items))
            PackedTable(cx, packed).put(*listed.get(index, [entry]))  # type: ignore[misc]
    return packed


def _entries(table: Any) -> list[tuple[object, ...]]:
    return [*zip(table)] if type(table) is set else [*dict.items(table)]


def new_container(cx: Context, kind: type, detail: Hashable = None) -> Container:
    """Return an empty one, whose origin is the present step."""
    cx.keep_gil()
    cx.catalog.made.add(origin := cx.catalog.origin((cx.point(), kind, detail)))
    if kind is not collections.deque and origin not in cx.catalog.boxed:
        return new_packed(cx, kind, origin)
    return made_by(cx, kind, origin, kind, ())


def made_by(cx: Context, kind: type, origin: int, function: object, args: Sequence[Value]) -> Boxed:
    """Return the new container that a call gives, which changes nothing else."""
    cx.keep_gil()
    reference = checked(cx, applied(cx, function, item_objects(cx, args)))
    return Boxed(kind, origin, cx.slots.keep(reference), reference)


def materialized(cx: Context, value: Value, detail: Hashable = None) -> Value:
    """Turn each list display in a value into a container, so that it can be kept and changed."""
    if type(value) is tuple:
        return tuple(materialized(cx, member, (detail, n)) for n, member in enumerate(value))
    if not isinstance(value, List):
        return value
    items = [storable(cx, item, (detail, "item")) for item in value.items]
    made = new_container(cx, list, detail)
    with cx.privately():
        for item in items:
            sequence(cx, made).append(noted(cx, made, item))
    return made


def storable(cx: Context, value: Value, detail: Hashable = "item") -> Value:
    """Return a value as one that a container can hold."""
    value = materialized(cx, value, detail)
    if type(value) is tuple:
        return tuple(storable(cx, member) for member in value)
    value = stored(cx, cx.imported(value))
    value = container_of(cx, value, *CONTAINERS) or value
    if isinstance(value, Ref) and cx.t.type_of(value) is tuple and (items := cx.items_of(value)):
        return storable(cx, tuple(items))
    if isinstance(value, Container):
        as_boxed(cx, value)
    elif isinstance(value, Virtual | slice) and not isinstance(value, Scalar | View | Opaque):
        raise Fallback("an item of this kind")
    return value


def noted(cx: Context, container: Container, value: Value, *, is_key: bool = False) -> Value:
    """Return the value as an item, and note that containers like this one may hold it."""
    cx.catalog.note(container.origin, type_of(value := storable(cx, value)), is_key=is_key)
    if not cx.catalog.is_packable(container.origin):
        as_boxed(cx, container)
    return value


def as_boxed(cx: Context, container: Container) -> Boxed:
    if isinstance(container, Packed):
        cx.catalog.require_boxed(container.origin)
    assert isinstance(container, Boxed)
    return container


def checked(cx: Context, result: Operand, *, is_repeated: bool = True) -> Operand:
    """If the result is NULL, exit. An ordinary error is cleared, so that Python repeats the call."""
    code = cx.code
    with code.otherwise(code.ne(result, 0)):
        is_own = cx.call_c(
            "PyErr_ExceptionMatches", int32, borrowed(cx, _ERRORS if is_repeated else ())
        )
        with code.when(code.ne(is_own, 0)):
            cx.call_c("PyErr_Clear", int64)
    cx.check(code.ne(result, 0))
    cx.spend(policy.BOXED_ITEM_FUEL, saves=False)
    return result


def require_inert(cx: Context, container: Container, *, only_keys: bool = False) -> None:
    """Call it before CPython compares or drops items. Their methods would not see the loop's stores."""
    catalog, origin = cx.catalog, container.origin
    reached = catalog.reached([*catalog.keys[origin], *catalog.items[origin] * (not only_keys)])
    if ANYTHING in reached:
        raise Fallback("this step on a container of other objects than numbers and arrays")
    if any(item.kind in CONTAINERS for item in reached):  # The loop may know one by another name.
        catalog.open_all()


def _note_change(cx: Context, container: Container) -> None:
    cx.changes_sets |= container.type is set and container.origin not in cx.catalog.made


def changed_by(
    cx: Context, function: object, container: Container, *args: Value, is_atomic: bool = True
) -> None:
    """Make a call that changes a container. Unless it is atomic, its error propagates."""
    require_inert(cx, container)
    _note_change(cx, container)
    if not is_atomic:
        cx.commit()
    cx.before_write()
    result = applied(cx, function, item_objects(cx, (container, *args)))
    cx.call_c("Py_DecRef", int64, checked(cx, result, is_repeated=is_atomic))


def taken_by(
    cx: Context, function: object, container: Boxed, *args: Value, is_atomic: bool = True
) -> Value:
    """Return the item that a call removes from a container."""

    def call() -> Operand:
        if not is_atomic:
            cx.commit()
        result = applied(cx, function, item_objects(cx, (container, *args)))
        return checked(cx, result, is_repeated=is_atomic)

    require_inert(cx, container, only_keys=is_atomic)
    _note_change(cx, container)
    catalog = cx.catalog
    return received(
        cx, call, (catalog.keys if container.type is set else catalog.items)[container.origin]
    )


class BoxedList:
    """A list, a tuple or a deque. Each step reads its present length, which any other may have changed."""

    def __init__(self, cx: Context, items: Boxed) -> None:
        self._cx, self._code, self._items, self._own = cx, cx.code, items, items.reference

    def length(self) -> Operand:
        return self._code.get("load", int64, self._own, HEADER)

    def get(self, index: Operand, types: Sequence[ItemType] = ()) -> Value:
        cx, code, kind = self._cx, self._code, self._items.type

        def read() -> Operand:
            if kind is list:
                start = code.get("load", int64, self._own, HEADER + frame.WORD)
                return code.get("load", int64, start, code.mul(index, frame.WORD))
            item = checked(cx, cx.call_c("PySequence_GetItem", int64, self._own, index))
            cx.call_c("Py_DecRef", int64, item)  # The container holds it too.
            return item

        return unboxed(cx, read, types or cx.catalog.items[self._items.origin])

    def _put(self, name: str, value: Value, *index: Operand) -> None:
        cx = self._cx
        cx.before_write()
        cx.check(self._code.ne(item := item_object(cx, value), 0))
        status = cx.call_c(name, int32, self._own, *index, item)
        cx.call_c("Py_DecRef", int64, item)
        cx.check(self._code.eq(status, 0))

    def set(self, index: Operand, value: Value) -> None:
        require_inert(self._cx, self._items)
        self._put("PySequence_SetItem", value, index)

    def append(self, value: Value) -> None:
        self._put("PyList_Append", value)


def sequence(cx: Context, items: Container) -> PackedList | BoxedList:
    return (
        PackedList(cx, items) if isinstance(items, Packed) else BoxedList(cx, as_boxed(cx, items))
    )


def length_in(cx: Context, container: Container) -> Operand:
    if isinstance(container, Packed):
        return cx.slots.read(container.slot, frame.COUNT)
    own = as_boxed(cx, container)
    has_length_in_header = own.type in (list, tuple)
    return (
        BoxedList(cx, own).length()
        if has_length_in_header
        else cx.call_c("PyObject_Size", int64, own.reference)
    )


def as_array(cx: Context, items: Container) -> View:
    """Return `np.array(items)`, for a list whose items are numbers, or tuples or arrays of one shape."""
    code, types = cx.code, cx.catalog.items[items.origin]
    if not types:
        raise silently()
    (item, *others), count = types, length_in(cx, items)
    parts = item.members or (item,)
    are_numbers = parts[0].kind is Scalar and all(part == parts[0] for part in parts)
    if others or not (are_numbers or item.kind is np.ndarray):
        raise Fallback("an array of a list with these items")
    cx.check(code.ne(count, 0))
    source, dtype = sequence(cx, items), parts[0].dtype
    assert dtype is not None
    first = source.get(ZERO)
    inner = (
        first.shape if isinstance(first, View) else (literal(len(parts)),) if item.members else ()
    )
    result = cx.allocate(dtype, (count, *inner))
    cx.count_pass(result.shape, 2**62)
    with code.repeat(count) as index:
        value = source.get(index)
        if isinstance(value, View):
            cx.check(*map(code.eq, value.shape, inner))
            fill(cx, indexed(cx, result, [python_number(INT, index)]), value)
        else:
            start = code.add(result.address, code.mul(index, result.strides[0]))
            for n, number in enumerate(members(value) if item.members else [value]):
                store(code, number.parts, start, n * dtype.itemsize)  # type: ignore[attr-defined]
    return result
