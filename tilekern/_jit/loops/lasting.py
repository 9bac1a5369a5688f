"""Makes Python objects of a loop's values that may outlive it, such as the items of a container."""

import dataclasses
from collections.abc import Sequence

from ..._language.elements import int32, int64
from ..._language.listings import Operand
from ..tracer.stops import Fallback
from ..tracer.values import Value
from . import foreign
from .boxing import boxed, copy_bytes, new_array, object_at, owned
from .code import FALSE, ZERO, Code
from .context import Context
from .values import (
    HELD,
    NO_PLACE,
    View,
    inside,
)


def item_object(cx: Context, value: Value) -> Operand:
    """Return a new reference to an object that may outlive the loop, or 0 if memory runs out."""
    return item_objects(cx, [value])[0]


def item_objects(cx: Context, values: Sequence[Value]) -> list[Operand]:
    """The arrays come first, since a check of theirs that fails would leak the references so far."""
    arrays = dict.fromkeys(part for part in inside(tuple(values)) if isinstance(part, View))
    owners = {x: _lasting_array(cx, x) for x in arrays}
    return [boxed(cx, value, lambda x: owned(cx, owners[x])) for value in values]


def _lasting_array(cx: Context, x: View) -> Operand:
    """Give an array an object of its own. All the values that name it then name that object."""
    require_whole(cx, cx.renamed(x))
    code, x = cx.code, cx.renamed(x)
    made = code.variable(x.owner)
    with code.when(code.eq(x.slot, 0)):
        code.assign(made, object_at(cx, x.source))
    is_temporary, address = code.eq(code.read(made), 0), code.variable(x.address)
    with code.when(is_temporary):
        cx.check(code.ne(copy := new_array(cx, x, 0), 0))
        cx.slots.keep(copy, x.slot)
        code.assign(address, data := code.get("load", int64, copy, foreign.DATA))
        copy_bytes(cx, x, data, x.address)
        code.assign(made, copy)
    owner, shift = code.read(made), code.sub(code.read(address), x.address)

    def moved(y: View) -> View:
        is_same = code.all(is_temporary, _is_same_slot(code, x, y))
        return (
            y
            if is_same == FALSE
            else dataclasses.replace(
                y,
                address=code.add(y.address, code.select(is_same, shift, 0)),
                source=HELD
                if y.slot == x.slot and x.source == NO_PLACE
                else code.select(is_same, HELD, y.source),
                owner=code.select(is_same, owner, y.owner),
            )
        )

    cx.rename(moved)
    return owner


def require_whole(cx: Context, x: View) -> None:
    """Make sure that an array is an input, a temporary or an object, and no view that lacks an object."""
    if _may_be_whole(cx.code, x):
        cx.check(cx.code.eq(x.identity, 0))
    else:
        _make_view(cx, x)


def _may_be_whole(code: Code, x: View) -> bool:
    """Return whether the array may be no view. A whole array's identity is 0.

    An identity that came along several paths is a copy, and may be 0. Any other is that of a new view.
    """
    made = code.definitions.get(x.identity)  # type: ignore[arg-type]
    return x.identity == ZERO or bool(made and made.op == "copy")


def _is_same_slot(code: Code, x: View, y: View) -> Operand:
    """Return whether two arrays are in one slot. Slots that were taken on this very path differ."""
    made = (code.definitions.get(slot) for slot in (x.slot, y.slot))  # type: ignore[arg-type]
    is_known = y.slot == ZERO or not any(step and step.op in ("copy", "select") for step in made)
    return FALSE if is_known and x.slot != y.slot else code.eq(x.slot, y.slot)


def _make_view(cx: Context, x: View) -> None:
    """Make an object for a view of an array that has one."""
    code = cx.code
    if x.is_mapped or x.is_read_only or not x.is_writable or x.source == NO_PLACE:
        raise Fallback("keeping this view")
    base = code.variable(x.owner)
    with code.when(code.eq(x.slot, 0)):
        code.assign(base, object_at(cx, x.source))
    cx.check(code.ne(code.read(base), 0))
    cx.check(code.ne(made := new_array(cx, x, x.address, is_writable=True), 0))
    slot = cx.slots.keep(made)
    cx.check(
        code.eq(
            cx.call_numpy_api("PyArray_SetBaseObject", int32, made, owned(cx, code.read(base))), 0
        )
    )
    held = dataclasses.replace(x, source=HELD, slot=slot, identity=ZERO, owner=made)
    cx.rename(lambda y: held if y == x else y)
