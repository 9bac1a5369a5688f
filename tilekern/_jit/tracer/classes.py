"""Looks up a member of a class as Python does, with guards against later changes to the class."""

import operator
import typing

from ..._bytecode.intrinsics import NULL, Marker
from ..program.instructions import Relation
from .trace import Trace
from .values import Value

# These are bits of `type.__flags__`.
_IMMUTABLE_TYPE, _DISALLOW_INSTANTIATION, _IS_ABSTRACT = 1 << 8, 1 << 7, 1 << 20


def is_immutable_class(kind: type) -> bool:
    return bool(kind.__flags__ & _IMMUTABLE_TYPE) or kind is Marker


def class_member(t: Trace, kind: type, name: str, after: type | None = None) -> Value:
    """Return the member without binding it, or NULL. With `after`, search as `super` does."""
    bases = kind.__mro__
    if not is_immutable_class(kind):
        t.recorder.pin(t.compute(getattr, kind, "__mro__"))
    for base in bases[bases.index(after) + 1 if after else 0 :]:
        if is_immutable_class(base):
            if name in vars(base):
                return vars(base)[name]
            continue
        members = t.namespaces.setdefault(base, vars(base))
        if name in vars(base):
            return t.compute(operator.getitem, members, name)
        t.test(name, Relation.IN, members)
    return NULL


def inherits(t: Trace, kind: type, name: str, base: type | None) -> bool:
    """Return whether the class has the member of `base`. For None, return whether it has none."""
    member = class_member(t, kind, name)
    if member is NULL or base is None:
        return member is NULL and base is None
    return t.test(member, Relation.IS, getattr(base, name))


def has_builtin_base(kind: type) -> bool:
    builtins = filter(is_immutable_class, kind.__mro__)
    return any(base is not object and base is not typing.Generic for base in builtins)


def is_ordinary_class(t: Trace, kind: type) -> bool:
    """Return whether a call of the class only allocates an instance and runs `__init__` on it."""
    if is_immutable_class(kind):
        return False
    meta = type if type(kind) is type else t.recorder.pin(t.compute(type, kind))
    refusals = _DISALLOW_INSTANTIATION | _IS_ABSTRACT
    return (
        inherits(t, typing.cast(type, meta), "__call__", type)
        and inherits(t, kind, "__new__", object)
        and inherits(t, kind, "__del__", None)
        and not has_builtin_base(kind)
        and t.test(
            t.compute(operator.and_, t.compute(getattr, kind, "__flags__"), refusals),
            Relation.EQUALS,
            0,
        )
    )


def builtin_kind(t: Trace, value: Value) -> type:
    """Return the value's type, or `tuple` for a subclass that reads as a tuple does."""
    kind = t.type_of(value)
    names = "__getitem__", "__iter__", "__len__"
    if (
        kind is not tuple
        and issubclass(kind, tuple)
        and all(inherits(t, kind, n, tuple) for n in names)
    ):
        return (
            tuple
            if inherits(t, kind, "__bool__", None) and not hasattr(kind, "__reversed__")
            else kind
        )
    return kind
