"""Does a loop's stores to attributes, items, globals and cells, which it keeps in registers meanwhile.

Signal handlers and other threads run only between bytecodes. So a loop that stores holds the GIL, checks
on entry that each location still holds what was read, and publishes its values before any Python code
runs. Others then find the state of a point that the plain loop passes, and none of their stores is lost.
"""

import contextlib
import types
from collections.abc import Iterator, Sequence
from typing import Any

from ..._bytecode.frames import is_empty
from ..._bytecode.intrinsics import NULL
from ..._language.elements import Element, int32, int64
from ..._language.listings import Operand
from ..tracer.heap import Entry
from ..tracer.stops import Fallback
from ..tracer.values import Value
from . import foreign, frame
from .boxing import applied, borrowed, boxed, copy_bytes, new_array, object_at, owned
from .context import Context
from .lasting import require_whole
from .values import Boxed, Opaque, Packed, Scalar, View, is_computed


def require_publishable(cx: Context, value: Value, is_item: bool = False) -> None:
    """Leave a store to Python unless `publish` can make its object."""
    if isinstance(value, View) and not is_item:
        require_whole(cx, value)
    elif type(value) is tuple:
        for each in value:
            require_publishable(cx, each, True)
    elif isinstance(value, Packed):
        cx.catalog.require_boxed(value.origin)
    elif is_computed(value) and not isinstance(value, Scalar | Boxed | Opaque):
        raise Fallback("a store of this object to an attribute, an item or a global")


def are_unchanged(cx: Context, locations: Sequence[Entry]) -> Operand:
    """Return whether each location holds the object that was last read from it or published."""
    code, found = cx.code, []
    for n, location in enumerate(locations):
        now = _access(cx, "Get", location, int64)
        cx.call_c("Py_DecRef", int64, now)
        with code.otherwise(code.ne(now, 0)):
            cx.call_c("PyErr_Clear", int64)
        found.append(
            code.eq(code.select(code.ne(now, 0), now, borrowed(cx, NULL)), _published(cx, n))
        )
    return code.all(*found)


def publish(cx: Context, locations: Sequence[Entry], values: Sequence[Value]) -> None:
    """Store the values. If there is no memory for one, its MemoryError stays set."""
    code, published = cx.code, cx.code.get("load", int64, cx.inputs.frame, frame.PUBLISHED)
    for n, (location, value) in enumerate(zip(locations, values, strict=True)):
        if value is NULL:  # It is a cell that is still empty.
            continue
        made = _array(cx, value, values[:n]) if isinstance(value, View) else boxed(cx, value)
        with code.when(code.ne(made, 0)):
            _access(cx, "Set", location, int32, made)
            cx.call_c("PyList_SetItem", int32, published, n, made)


@contextlib.contextmanager
def letting_python_run(cx: Context) -> Iterator[None]:
    """Publish the stores around some code. The loop goes on if nobody has changed or kept them."""
    code, base, (locations, values) = cx.code, cx.inputs.frame, cx.stores()
    if not locations:
        yield
        require_free_locks(cx)
        return
    publish(cx, locations, values)
    code.do("store", base, frame.IS_PUBLISHED, 1)
    cx.check(code.eq(cx.call_c("PyErr_Occurred", int64), 0))
    arrays = [(x, _published(cx, n)) for n, x in enumerate(values) if isinstance(x, View)]
    # An object begins with its reference count, which changes if someone keeps the array.
    counts = [code.get("load", int32, made, 0) for _, made in arrays]
    yield
    cx.check(are_unchanged(cx, locations))
    for (x, made), count in zip(arrays, counts, strict=True):
        with code.when(code.all(code.ne(x.slot, 0), code.eq(x.owner, 0))):
            cx.check(code.eq(code.get("load", int32, made, 0), count))
            data = code.get("load", int64, made, foreign.DATA)
            copy_bytes(cx, x, x.address, data)
    code.do("store", base, frame.IS_PUBLISHED, 0)
    require_free_locks(cx)


def require_free_locks(cx: Context) -> None:
    """Check that no other thread is drawing from the loop's generators. None can start without the GIL."""
    for lock in cx.lessons.locks:
        kind: Any = cx.t.type_of(lock)
        is_taken = applied(cx, kind.acquire, [boxed(cx, lock), boxed(cx, False)])
        cx.call_c("Py_DecRef", int64, is_taken)
        cx.check(cx.code.eq(is_taken, borrowed(cx, True)))
        cx.call_c("Py_DecRef", int64, applied(cx, kind.release, [boxed(cx, lock)]))


def content_of(cell: types.CellType) -> object:
    return NULL if is_empty(cell) else cell.cell_contents


def poll(cx: Context) -> None:
    """Let signal handlers and other threads run now and then."""
    with cx.code.otherwise(cx.code.le(0, cx.code.read(cx.fuel)), "poll"), letting_python_run(cx):
        cx.serve()


def _array(cx: Context, x: View, earlier: Sequence[Value]) -> Operand:
    """Return a new reference to an input, or to a copy of a slot's array that all its locations share."""
    code = cx.code
    made, is_input = code.register(), code.eq(x.slot, 0)
    code.assign(made, x.owner)
    with code.when(is_input):
        code.assign(made, object_at(cx, x.source))
    for n, other in enumerate(earlier):
        if isinstance(other, View):
            with code.when(
                code.all(code.not_(is_input), code.eq(x.owner, 0), code.eq(other.slot, x.slot))
            ):
                code.assign(made, _published(cx, n))
    with code.when(code.eq(owned(cx, code.read(made)), 0)):
        code.assign(made, copy := new_array(cx, x, 0))
        with code.when(code.ne(copy, 0)):
            copy_bytes(cx, x, code.get("load", int64, copy, foreign.DATA), x.address)
    return code.read(made)


def _access(cx: Context, verb: str, location: Entry, result: Element, *value: Operand) -> Operand:
    kind, key = ("Attr", "cell_contents") if location.is_cell else ("Item", location.key)
    objects = (borrowed(cx, each) for each in (location.container, key))
    return cx.call_c(f"PyObject_{verb}{kind}", result, *objects, *value)


def _published(cx: Context, number: int) -> Operand:
    published = cx.code.get("load", int64, cx.inputs.frame, frame.PUBLISHED)
    return cx.call_c("PyList_GetItem", int64, published, number)
