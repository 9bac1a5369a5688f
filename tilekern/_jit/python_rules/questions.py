"""Questions about an object's type, identity and truth, none of which needs an array's data."""

import abc
import functools
import operator
import types
import typing

from ..._bytecode.intrinsics import NULL
from ..program.instructions import Relation
from ..tracer.arrays import Array
from ..tracer.classes import builtin_kind, class_member, inherits, is_immutable_class
from ..tracer.effects import Effect, declare, models
from ..tracer.pure import is_immutable
from ..tracer.stops import silently
from ..tracer.symbols import Symbolic
from ..tracer.trace import Trace
from ..tracer.values import Value, Virtual
from .attributes import has_ordinary

declare(Effect.ORDINARY, isinstance, issubclass, callable, type, id, operator.is_, operator.is_not)


@models(type)
def _type(t: Trace, value: Value) -> Value:
    return t.type_of(value)


@models(callable)
def _callable(t: Trace, value: Value) -> Value:
    return class_member(t, t.type_of(value), "__call__") is not NULL


@models(typing.cast)
def _cast(t: Trace, typ: Value, val: Value) -> Value:
    return val


@models(isinstance)
def _isinstance(t: Trace, value: Value, classes: Value) -> Value:
    kind = t.type_of(value)
    # A proxy can claim another class, by its `__class__`.
    is_honest = kind.__module__ in ("builtins", "numpy", "ml_dtypes") or issubclass(kind, type)
    if not (is_honest or has_ordinary(t, kind, "__getattribute__")):
        raise silently()
    if (
        not is_honest
        and t.resolve(class_member(t, kind, "__class__")) is not vars(object)["__class__"]
    ):
        raise silently()
    return _is_subclass(t, kind, classes, "__instancecheck__")


@models(issubclass)
def _issubclass(t: Trace, kind: Value, classes: Value) -> Value:
    kind = t.resolve(kind)
    return (
        _is_subclass(t, kind, classes, "__subclasscheck__")
        if isinstance(kind, type)
        else NotImplemented
    )


def _is_subclass(t: Trace, kind: type, classes: Value, hook: str) -> bool:
    if t.type_of(classes) is types.UnionType:
        classes = t.compute(getattr, classes, "__args__")
    if t.type_of(classes) is tuple:
        return any(_is_subclass(t, kind, each, hook) for each in t.tuple_items(classes))
    wanted = t.resolve(classes)
    wanted = typing.get_origin(wanted) if type(wanted) is type(typing.Hashable) else wanted
    if not isinstance(wanted, type):
        raise silently()
    if inherits(t, type(wanted), hook, type):
        if not is_immutable_class(kind):
            t.recorder.pin(t.compute(getattr, kind, "__mro__"))
        return any(each is wanted for each in kind.__mro__)
    if type(wanted) is not abc.ABCMeta:
        raise silently()
    return bool(t.resolve(t.compute(issubclass, kind, wanted)))  # A class may be registered later.


@models(operator.is_)
def _is(t: Trace, *pair: Value) -> Value:
    a, b = (v.storage.ref or v if isinstance(v, Array) and not v.source else v for v in pair)
    if a is b:
        return True
    are_anonymous = [isinstance(each, Virtual | Symbolic | tuple | slice) for each in (a, b)]
    if not any(are_anonymous):
        return t.test(a, Relation.IS, b)
    # Python and NumPy share some immutable objects, such as small integers and `np.True_`.
    kind = t.type_of(a if are_anonymous[0] else b)
    if (kind in (tuple, slice) or is_immutable(kind)) and t.type_of(a) is t.type_of(b):
        raise silently()
    return False


@models(operator.is_not)
def _is_not(t: Trace, a: Value, b: Value) -> Value:
    return not _is(t, a, b)


def _by_identity(is_equality: bool, t: Trace, *pair: Value) -> Value:
    """Compare objects that define no equality, such as classes and the members of an enumeration."""
    kinds = [*map(t.type_of, pair)]
    others = [each for each in kinds if each not in (str, int, float, bool, type(None))]
    names = "__eq__", "__ne__"
    if not others or not all(inherits(t, kind, name, object) for kind in others for name in names):
        return NotImplemented
    return _is(t, *pair) is is_equality


models(operator.eq)(functools.partial(_by_identity, True))
models(operator.ne)(functools.partial(_by_identity, False))


@models(bool, operator.truth)
def _truth(t: Trace, value: Value) -> Value:
    kind = builtin_kind(t, value)
    if kind in (tuple, list, dict, set, frozenset, range):
        return t.call(len, value) != 0
    if kind is int:
        return bool(t.integer(value))
    if inherits(t, kind, "__bool__", None) and inherits(t, kind, "__len__", None):
        return True
    return NotImplemented


@models(operator.not_)
def _not(t: Trace, value: Value) -> Value:
    return not t.resolve(t.call(bool, value))
