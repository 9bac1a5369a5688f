"""Lets paths meet whose numbers differ in their dtypes, where there would be too many forms otherwise."""

from collections.abc import Hashable, Sequence

from ..._language.listings import Literal
from ..tracer.values import Value
from .code import literal
from .context import Context
from .states import Snapshot
from .values import OneOf, Scalar, element_of


def coarse_form(snapshot: Snapshot) -> Hashable:
    """Return the form without the dtypes of the numbers that are directly in its slots."""
    slots = tuple(
        tuple(Scalar if _choices(value) else value for value in own) for own in snapshot.slots
    )
    return snapshot._replace(slots=slots).form()


def unified(snapshots: Sequence[Snapshot]) -> list[Snapshot]:
    """Give states of one coarse form the same form."""
    by_frame = [
        zip(*map(_unified, zip(*frames, strict=True)), strict=True) if frames[0] else frames
        for frames in zip(*(snapshot.slots for snapshot in snapshots), strict=True)
    ]
    pairs = zip(snapshots, zip(*by_frame, strict=True), strict=True)
    return [snapshot._replace(slots=slots) for snapshot, slots in pairs]


def _choices(value: Value) -> tuple[Scalar, ...]:
    return (
        value.choices if isinstance(value, OneOf) else (value,) if isinstance(value, Scalar) else ()
    )


def _unified(values: Sequence[Value]) -> Sequence[Value]:
    known = {number.dtype.num: number for value in values for number in _choices(value)}
    if len(known) < 2:
        return values

    def widened(value: Value) -> OneOf:
        own = {number.dtype.num: number for number in _choices(value)}
        tag = value.tag if isinstance(value, OneOf) else literal(next(iter(own)))
        return OneOf(tag, tuple(own.get(key) or _unused(known[key]) for key in sorted(known)))

    return [*map(widened, values)]


def _unused(like: Scalar) -> Scalar:
    """Return a number that keeps as many of the other's operands constant as it can."""
    flags = (
        flag if type(flag) is Literal else literal(0, flag.element)
        for flag in (like.is_numpy, like.source)
    )
    parts = (
        part if type(part) is Literal else literal(0, element_of(like.dtype)) for part in like.parts
    )
    return Scalar(like.dtype, tuple(parts), *flags)


def resolved(cx: Context, value: Value) -> Value:
    """Return a union's number on the present path, and anything else as it is."""
    if not isinstance(value, OneOf):
        return value
    *others, last = value.choices
    return next((own for own in others if cx.decide(cx.code.eq(value.tag, own.dtype.num))), last)
