"""Reads and writes of attributes, by Python's own protocol of descriptors and instance dicts."""

import enum
import functools
import random
import sys
import types
import typing

import numpy as np

from ..._bytecode import intrinsics
from ..._bytecode.intrinsics import NULL
from ..._bytecode.routines import routine_of
from ..program.instructions import Relation
from ..tracer.calls import Wrapper
from ..tracer.classes import class_member, has_builtin_base, inherits, is_immutable_class
from ..tracer.effects import Effect, declare, models
from ..tracer.iterators import note_resize
from ..tracer.pure import computed, is_immutable
from ..tracer.stops import Fallback, Severity, silently
from ..tracer.trace import Trace
from ..tracer.values import Call, Constructed, Instance, Method, Value, Virtual

# These types look attributes up and store them as `object` does.
_ORDINARY_TYPES = (
    *(
        object,
        tuple,
        list,
        dict,
        set,
        frozenset,
        slice,
        int,
        float,
        str,
        np.ufunc,
        functools.partial,
    ),
    *(types.ModuleType, types.SimpleNamespace, types.FunctionType, types.BuiltinFunctionType),
    types.UnionType,
)
_BUILTIN_METHODS = types.MethodDescriptorType, types.WrapperDescriptorType
# Reading one of these runs no code, and no rule writes it.
_FIELDS = types.MemberDescriptorType, type(vars(Call)["function"])  # The second is a named tuple's.

declare(Effect.ORDINARY, getattr, hasattr, setattr, delattr, super, intrinsics.super_attribute)


class Missing(Fallback):
    """The attribute does not exist. Unless the caller has a default, the real call raises."""

    def __init__(self, owner: Value, name: str) -> None:
        super().__init__(severity=Severity.SILENT)
        self.owner, self.name = owner, name


def has_ordinary(t: Trace, kind: type, special: str) -> bool:
    method = t.resolve(class_member(t, kind, special))
    if type(method) is not types.WrapperDescriptorType:
        return False
    return method.__name__ == special and method.__objclass__ in _ORDINARY_TYPES


def _is_transparent(t: Trace, kind: type, special: str) -> bool:
    """An extension type may have a C function for attributes that no member of the class shows."""
    are_known = all(
        each in _ORDINARY_TYPES or each is typing.Generic or each is random.Random.__base__
        for each in filter(is_immutable_class, kind.__mro__)
    )
    return are_known and has_ordinary(t, kind, special)


@models(getattr)
def _with_default(t: Trace, owner: Value, name: Value, default: Value = NULL) -> Value:
    if default is NULL:
        return NotImplemented
    try:
        return t.call(getattr, owner, name)
    except Missing as missing:
        if missing.owner is t.resolve(owner) and missing.name == t.constant(name):
            return default
        raise


@models(hasattr)
def _has(t: Trace, owner: Value, name: Value) -> Value:
    return _with_default(t, owner, name, absent := object()) is not absent


@models(getattr)
def _get(t: Trace, owner: Value, name: Value) -> Value:
    owner, kind, name = t.resolve(owner), t.type_of(owner), t.constant(name)
    if type(name) is not str or (
        issubclass(kind, np.ndarray | np.generic) and isinstance(owner, Virtual)
    ):
        return NotImplemented
    if isinstance(owner, type):
        return _of_class(t, owner, name)
    if isinstance(owner, Constructed) and kind is super:
        after, instance = owner.args
        member = class_member(t, t.type_of(instance), name, after)  # type: ignore[arg-type]
        is_objects = member is object.__init__ or member is object.__setattr__
        if not (is_objects or t.type_of(member) in (types.FunctionType, property)):
            raise silently()
        return _bound(t, member, instance, name)
    member = class_member(t, kind, name)
    if is_immutable(kind) and t.type_of(member) not in _BUILTIN_METHODS:
        if member is NULL and not t.resolve(computed(t, hasattr, (owner, name), {})):
            raise Missing(owner, name)
        return computed(t, getattr, (owner, name), {})
    if not (is_immutable(kind) or _is_transparent(t, kind, "__getattribute__")):
        return NotImplemented
    return _of_instance(t, owner, name, member)


def _of_instance(t: Trace, owner: Value, name: str, member: Value) -> Value:
    kind = t.type_of(owner)
    if owner is sys.modules["tilekern"]:
        # It imports its names on first use, which must not cut the first call.
        hasattr(owner, name)
    if isinstance(owner, Instance):
        if name in owner.attributes:
            return owner.attributes[name]
    elif not _is_data_descriptor(t, member) and (own := _instance_dict(t, owner)) is not None:
        if (found := t.heap.read(own, name)) is not NULL:
            return found
        if (
            member is NULL
            and isinstance(owner, types.ModuleType)
            and t.heap.read(own, "__getattr__") is not NULL
        ):
            raise silently()
    if member is not NULL:
        return _bound(t, member, owner, name)
    raise Missing(owner, name) if inherits(t, kind, "__getattr__", None) else silently()


def _is_data_descriptor(t: Trace, member: Value) -> bool:
    kind = t.type_of(member)
    return not (inherits(t, kind, "__set__", None) and inherits(t, kind, "__delete__", None))


def _instance_dict(t: Trace, owner: Value) -> Value:
    kind = t.type_of(owner)
    if (descriptor := class_member(t, kind, "__dict__")) is NULL and not kind.__dictoffset__:
        return None
    if isinstance(owner, types.ModuleType):
        return vars(owner)
    is_plain = t.type_of(descriptor) in (types.GetSetDescriptorType, types.MemberDescriptorType)
    if (
        not is_plain
        or isinstance(owner, Virtual)
        or t.type_of(own := t.compute(getattr, owner, "__dict__")) is not dict
    ):
        raise silently()
    return own


def _bound(t: Trace, member: Value, owner: Value, name: str) -> Value:
    """Return what a member of the class gives when it is read through an instance."""
    kind = t.type_of(member)
    if kind is types.FunctionType or issubclass(kind, Wrapper):
        return Method(member, owner)
    if kind in _BUILTIN_METHODS:
        return Method(member, owner, name)
    if kind is property:
        getter = t.compute(getattr, member, "fget")
        # If the getter raises an AttributeError, Python goes on to `__getattr__`.
        if t.resolve(getter) is None or not inherits(t, t.type_of(owner), "__getattr__", None):
            raise silently()
        return Call(getter, (owner,))
    is_field = kind in _FIELDS or (
        name in ("name", "value") and t.test(member, Relation.IS, vars(enum.Enum)[name])
    )
    if kind is types.GetSetDescriptorType:
        descriptor = t.resolve(member)
        if descriptor is vars(object)["__class__"]:
            return t.type_of(owner)
        is_field = name == "__dict__" or descriptor.__objclass__ in _ORDINARY_TYPES  # type: ignore[attr-defined]
    if is_field and not isinstance(owner, Virtual):
        return t.compute(getattr, owner, name)
    return _bound_to_class(t, member, t.type_of(owner))


def _bound_to_class(t: Trace, member: Value, owner: type) -> Value:
    kind = t.type_of(member)
    if kind is staticmethod or kind is classmethod:
        function = t.compute(getattr, member, "__func__")
        if kind is staticmethod:
            return function
        if t.type_of(function) is types.FunctionType:
            return Method(function, owner)
    if not inherits(t, kind, "__get__", None):
        raise silently()
    return member


def _of_class(t: Trace, owner: type, name: str) -> Value:
    meta = type(owner)
    if not inherits(t, meta, "__getattribute__", type):
        raise silently()
    if isinstance(owner, enum.EnumType) and name in owner.__members__:
        return owner.__members__[name]  # An enumeration cannot change its members.
    of_meta = class_member(t, meta, name)
    if _is_data_descriptor(t, of_meta):
        if t.resolve(of_meta) is not vars(type).get(name) and name != "__class__":
            raise silently()
        return t.compute(getattr, owner, name)
    if (member := class_member(t, owner, name)) is NULL:
        raise (
            Missing(owner, name)
            if of_meta is NULL and inherits(t, meta, "__getattr__", None)
            else silently()
        )
    is_itself = t.type_of(member) in (types.FunctionType, property, *_BUILTIN_METHODS)
    return member if is_itself else _bound_to_class(t, member, owner)


@models(setattr)
def _set(t: Trace, owner: Value, name: Value, value: Value) -> Value:
    if not _is_transparent(t, t.type_of(owner), "__setattr__"):
        raise silently()
    return _store(t, owner, name, value)


@models(object.__setattr__)
def _set_as_object(t: Trace, owner: Value, name: Value, value: Value, /) -> Value:
    kind = t.type_of(owner)
    # Python refuses to skip an extension type's own method.
    setters = (vars(base).get("__setattr__") for base in kind.__mro__[:-1])
    if has_builtin_base(kind) or types.WrapperDescriptorType in map(type, setters):
        return NotImplemented
    return _store(t, owner, name, value)


@models(object.__init__)
def _initialize(t: Trace, owner: Value, /) -> Value:
    return None


def _store(t: Trace, owner: Value, name: Value, value: Value) -> Value:
    owner, kind, name = t.resolve(owner), t.type_of(owner), t.constant(name)
    if type(name) is not str:
        raise silently()
    member = class_member(t, kind, name)
    if t.type_of(member) is property:
        setter = t.compute(getattr, member, "fset")
        if not _returns_none(t, setter):  # The call stands for `setattr`, which has no result.
            raise silently()
        return Call(setter, (owner, value))
    if isinstance(owner, Instance) and _has_place(t, kind, name, member):
        owner.attributes[name] = value
        t.changes += 1
        return None
    if _is_data_descriptor(t, member) or (own := _instance_dict(t, owner)) is None:
        raise silently()
    if t.iterators and t.heap.read(own, name) is NULL:
        note_resize(t, own)
    t.heap.write(own, name, value)
    t.changes += 1
    return None


def _has_place(t: Trace, kind: type, name: str, member: Value) -> bool:
    """Return whether a store goes straight to the instance's dict, or to its slot of that name."""
    if type(slot := t.resolve(member)) is not types.MemberDescriptorType:
        return bool(kind.__dictoffset__) and not _is_data_descriptor(t, member)
    base = slot.__objclass__
    return slot.__name__ == name and base in kind.__mro__ and "__slots__" in vars(base)


def _returns_none(t: Trace, function: Value) -> bool:
    if t.type_of(function) is not types.FunctionType:
        return False
    code = typing.cast(types.CodeType, t.resolve(t.compute(getattr, function, "__code__")))
    return bool((routine := routine_of(code)) and routine.returns_none)


@models(super)
def _super(t: Trace, owner: Value, instance: Value) -> Value:
    owner = t.resolve(owner)
    return (
        Constructed(super, super, (owner, instance))
        if owner in t.type_of(instance).__mro__
        else NotImplemented
    )


@models(intrinsics.super_attribute)
def _super_attribute(
    t: Trace, found: Value, owner: Value, instance: Value, name: str, _: bool
) -> Value:
    if t.resolve(found) is not super:
        raise silently()
    return Call(getattr, (t.call(super, owner, instance), name))
