"""An array's attributes, and NumPy's questions about shapes and dtypes."""

import functools
import operator
import sys
import types
from collections.abc import Callable

import numpy as np

from ..._call.function import Function
from ..primitives import (
    GATHER,
    INSPECT,
    VIEW,
)
from ..python_rules.attributes import Missing
from ..tracer.arrays import Array, Selected
from ..tracer.effects import Declaration, Effect, declare, finders, models
from ..tracer.pure import computed
from ..tracer.stops import Fallback, silently
from ..tracer.trace import Trace, is_numpy_number
from ..tracer.values import Call, Constructed, Method, Value
from .building import array_of
from .views import made_by_numpy, transposed

_OF_TYPES = (
    "dtype finfo iinfo result_type promote_types can_cast issubdtype isdtype min_scalar_type"
)
_OF_VALUES = "broadcast_shapes isscalar ndim shape size iscomplexobj isrealobj iterable real imag"
_USER_DEFINED = 2  # It is a value of `dtype.isbuiltin`.
_FLAGS = type(np.empty(0).flags)
_AXES = np.lib.array_utils.normalize_axis_index, np.lib.array_utils.normalize_axis_tuple
_NUMBER_TYPES = [
    each for each in vars(np).values() if isinstance(each, type) and is_numpy_number(each)
]
declare(Effect.PURE, *(getattr(np, name) for name in f"{_OF_TYPES} {_OF_VALUES}".split()), *_AXES)
declare(
    Effect.PURE,
    *_NUMBER_TYPES,
    np.generic.item,
    np.generic.astype,
    np.generic.conj,
    np.generic.conjugate,
)


def _narrow_number_type(function: object) -> Declaration | None:
    """ml_dtypes is slow to import, and a program that has one of its types has done that."""
    known = vars(sys.modules["ml_dtypes"]).values() if "ml_dtypes" in sys.modules else ()
    is_known = type(function) is type and any(each is function for each in known)
    return Declaration(function, Effect.PURE) if is_known and is_numpy_number(function) else None  # type: ignore[arg-type]


finders.append(_narrow_number_type)


@models(getattr, is_first=True)
def _attribute(t: Trace, owner: Value, name: Value, *default: Value) -> Value:
    x = t.resolve(owner)
    if isinstance(x, Function) and not default and t.constant(name) in ("reduce", "accumulate"):
        return getattr(x, str(t.constant(name)))
    if isinstance(x, Constructed) and x.kind is _FLAGS and not default:
        return _flag(t, x.args[0], t.constant(name))
    if default or not isinstance(x, Array | Selected):
        return NotImplemented
    name, values = t.constant(name), x.values if isinstance(x, Selected) else x
    if not isinstance(name, str):
        raise silently()
    if not hasattr(x.kind, name) and x.kind is not np.memmap:
        raise Missing(x, name)
    known = {
        "dtype": values.dtype,
        "itemsize": values.dtype.itemsize,
        "ndim": x.values.ndim - x.mask.ndim + 1 if isinstance(x, Selected) else x.ndim,
        "device": "cpu",
        "__class__": x.kind,
    }
    if isinstance(x, Array):
        known |= {
            "ndim": x.ndim,
            "shape": x.shape,
            "size": x.size,
            "nbytes": x.size * x.dtype.itemsize,
        }
    if name in known:
        return known[name]
    if type(member := getattr(x.kind, name, None)) in (
        types.MethodDescriptorType,
        types.WrapperDescriptorType,
    ):
        return Method(member, x, name)
    if name in ("real", "imag"):
        return _part(name, t, x)
    if name == "T" and array_of(t, x):
        return transposed(t, x)
    if name == "flags" and array_of(t, x):
        return Constructed(_FLAGS, getattr, (x, name))
    raise silently()


def _flag(t: Trace, owner: Value, name: object) -> bool:
    x = array_of(t, owner)
    if x is None or name not in ("c_contiguous", "f_contiguous", "fnc"):
        raise silently()
    if name == "c_contiguous":
        return x.is_contiguous()
    return x.is_contiguous("F") and not (name == "fnc" and x.is_contiguous())


def _part(name: str, t: Trace, val: Value) -> Value:
    x = t.resolve(val)
    if not isinstance(x, Array):
        return NotImplemented
    if x.dtype.kind in "biuf" and name == "real":
        return x
    if x.dtype.kind != "c":
        raise silently()
    if x.is_scalar:
        t.pending.require_unwritten(x)
    return made_by_numpy(t, getattr, x, name)


VIEW.in_groups(np.real)(functools.partial(_part, "real"))
VIEW.in_groups(np.imag)(functools.partial(_part, "imag"))


def _by_attribute(name: str, t: Trace, a: Value) -> Value:
    return (
        Call(getattr, (a, name)) if isinstance(t.resolve(a), Array | Selected) else NotImplemented
    )


for _name in "ndim", "shape", "size":
    INSPECT.in_groups(getattr(np, _name))(functools.partial(_by_attribute, _name))


def _by_type(function: Callable[..., object], t: Trace, *args: Value, **named: Value) -> Value:
    """Ask a question that depends only on an array's type and dtype, of a constant of that kind."""

    def stand_in(value: Value) -> Value:
        x = t.resolve(value)
        x = x.values if isinstance(x, Selected) else x
        if not isinstance(x, Array):
            return x
        if function in (np.result_type, np.can_cast):
            if x.dtype.isbuiltin == _USER_DEFINED and any(
                t.type_of(v) in (int, float, complex) for v in args
            ):
                raise silently()  # NumPy still promotes such arrays by a number's value.
            return x.dtype
        return np.zeros((), x.dtype)[()] if x.is_scalar else np.zeros((0,) * x.ndim, x.dtype)

    given = tuple(map(stand_in, args))
    if len(given) == 1 and not named and isinstance(given[0], np.ndarray):
        return function(given[0])
    return computed(t, function, given, named)


for _function in (
    np.result_type,
    np.can_cast,
    np.isscalar,
    np.iscomplexobj,
    np.isrealobj,
    np.iterable,
):
    INSPECT.in_groups(_function)(functools.partial(_by_type, _function))


def _as_number(function: Callable[..., object], t: Trace, value: Value) -> Value:
    """Read an array of one element. A value that a group has yet to compute makes this a break."""
    x = t.resolve(value)
    if not isinstance(x, Array):
        return NotImplemented
    if x.size != 1 or not t.pending.is_in_memory(x):
        raise Fallback("an array that has not one element, or that a group has yet to compute")
    return t.compute(function, t.existing(x))


for _reader in bool, int, float, complex, operator.index, np.ndarray.item:
    GATHER.in_groups(_reader)(functools.partial(_as_number, _reader))


@INSPECT.in_groups(np.ndarray.__array_namespace__)
def _namespace(t: Trace, x: Value, *, api_version: Value = None) -> Value:
    return np if t.resolve(api_version) is None and array_of(t, x) else NotImplemented
