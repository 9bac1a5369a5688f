"""Elementwise ops on pandas' `Series` and xarray's `DataArray`, where no labels need aligning.

The op is done on the arrays inside. It is also tried on objects of one element, to confirm that the library
gives the same type, dtype, name and attributes.
"""

import functools
import operator
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import policy
from ..program.errors import is_from_signal_handler
from ..program.instructions import Relation
from ..tracer.arrays import Array
from ..tracer.effects import models, own_namespaces
from ..tracer.pure import is_immutable
from ..tracer.stops import Fallback, silently
from ..tracer.trace import Trace
from ..tracer.values import Call, Constructed, Ref, Value, Virtual

_ARITHMETIC = "add", "sub", "mul", "truediv", "pow", "and", "or", "xor"
_OTHER_OPERATORS = "lt", "le", "gt", "ge", "eq", "ne", "neg", "invert", "abs"
# pandas has its own answers for these: of a division by zero, or of integers taken as booleans.
_NOT_UFUNCS = (
    np.floor_divide,
    np.remainder,
    np.matmul,
    np.bitwise_and,
    np.bitwise_or,
    np.bitwise_xor,
)
_LOGICAL = operator.and_, operator.or_, operator.xor, operator.invert
_OPTIONS = "keep_attrs", "arithmetic_broadcast", "arithmetic_join", "arithmetic_compat"
_DTYPES = np.float64, np.float32, np.int64, np.bool


@dataclass(eq=False)
class Labelled(Virtual):
    kind: type
    values: Array
    like: Ref  # It is an object that exists, and has the same labels.
    dims: tuple[str, ...]
    name: Value
    attrs: tuple[tuple[str, object], ...]
    probe: Any  # It is the library's own object for the same steps, with one element.
    labels: (
        Value  # The object whose very coordinates it has: `like`, or a copy that an op has made.
    )

    def constructor(self) -> Call:
        return Call(_built, (self.labels, self.values, self.name, self.attrs))


def _built(
    like: Any, values: object, name: object, attrs: tuple[tuple[str, object], ...]
) -> object:
    if _is_series(like):
        return type(like)(values, like.index, name=name, copy=False)
    return like._replace(
        type(like.variable)(like.dims, values, dict(attrs), fastpath=True), name=name
    )


def _with_own_labels(like: Any) -> object:
    return like.copy(deep=False)


def _shares_labels(a: Any, b: Any) -> bool | None:
    """Return whether their coordinates are the same objects, or None if only some are."""
    found = {each is b.coords.variables[name] for name, each in a.coords.variables.items()}
    return all(found) if len(found) < 2 else None


def _kinds_of_labels(x: Any) -> tuple[object, ...]:
    """Return all about the coordinates that may decide what an op does with them."""
    indexes = x.xindexes
    return tuple(
        (name, each.dims, type(indexes.get(name)), (*each.attrs,), (*each.encoding,))
        for name, each in x.coords.variables.items()
    )


def _is_series(value: object) -> bool:
    return type(value).__name__ == "Series"


def _is_labelled(kind: type) -> bool:
    homes = {"Series": "pandas", "DataArray": "xarray"}
    return kind is vars(sys.modules.get(homes.get(kind.__name__, ""), sys)).get(kind.__name__)


def _parts(x: Any) -> tuple[object, object, object]:
    """Return the array, the name, and all else that decides a result. It is None if that is not plain."""
    if _is_series(x):
        # With numexpr, pandas widens float32.
        is_widened = x.dtype == np.float32 and "numexpr" in sys.modules
        is_plain = (
            isinstance(x.dtype, np.dtype)
            and x.flags.allows_duplicate_labels
            and not (x.attrs or is_widened)
        )
        return (x.values, x.name, (("",), (), ())) if is_plain else (None,) * 3
    if not x.variable._in_memory or any(
        type(each) not in (str, int, float) for each in (*x.attrs.values(), *x.dims)
    ):
        return (None,) * 3
    options = sys.modules["xarray"].get_options()
    kinds = tuple(type(each) for each in x.attrs.values())
    return (
        x.data,
        x.name,
        (
            x.dims,
            tuple(x.attrs.items()),
            (kinds, _kinds_of_labels(x), *(options.get(name) for name in _OPTIONS)),
        ),
    )


def _has_labels_of(x: Any, other: Any) -> bool:
    if _is_series(x):
        return bool(x.index.identical(other.index))
    own, theirs = x.coords.variables, other.coords.variables
    return all(name in own and own[name].identical(each) for name, each in theirs.items())


def _opened(t: Trace, value: Value) -> Value:
    """Return a `Labelled` for an object of the two types, and any other value as it is."""
    value, kind = t.resolve(value), t.type_of(value)
    if not (isinstance(value, Ref) and _is_labelled(kind)):
        return value
    t.heap.require_unwritten(t.compute(getattr, value, "attrs"))
    values, name, rest = t.tuple_items(t.compute(_parts, value))
    values, details = t.resolve(values), t.recorder.pin(rest, Relation.EQUALS)  # type: ignore[arg-type]
    if not (
        isinstance(values, Array) and values.kind is np.ndarray and values.shape and values.size
    ):
        raise Fallback("labelled data that is empty or is no NumPy array")
    if t.type_of(name) not in (type(None), str, int) or values.dtype not in _DTYPES:
        raise Fallback("labelled data of this dtype, or with a name of this type")
    dims, attrs, _ = details  # type: ignore[misc]
    probe = _tried(kind.head, t.example(value), 1)  # type: ignore[attr-defined]
    return Labelled(kind, values, value, dims, name, attrs, probe, value)  # type: ignore[has-type]


def _tried(function: Callable[..., object], *args: object) -> Any:
    """Call the library. If it raises, the real step does so too, after the writes before it."""
    try:
        return function(*args)
    except Exception as error:
        if is_from_signal_handler(error):
            raise
        raise silently() from None


def _leader(t: Trace, labelled: list[Labelled]) -> Labelled:
    """Return the operand whose labels the result has."""
    dims = tuple(dict.fromkeys(name for each in labelled for name in each.dims))
    leader = next((each for each in labelled if each.dims == dims), None)
    if leader is None or any(each.kind is not leader.kind for each in labelled):
        raise Fallback("an op that broadcasts labels")
    for each in labelled:
        extents = tuple(leader.values.shape[dims.index(name)] for name in each.dims)
        is_alike = each.like is leader.like or t.resolve(
            t.compute(_has_labels_of, leader.like, each.like)
        )
        if not is_alike or each.values.shape != extents:
            raise Fallback("an op that aligns labels")
    return leader


def _inside(t: Trace, value: Value, leader: Labelled) -> Value:
    """Return an operand as one that broadcasts against the leader's array."""
    if isinstance(value, Labelled):
        if value.dims == leader.dims:
            return value.values
        order = sorted(range(len(value.dims)), key=lambda n: leader.dims.index(value.dims[n]))
        index = tuple(slice(None) if name in value.dims else None for name in leader.dims)
        return t.call(operator.getitem, t.call(np.transpose, value.values, tuple(order)), index)
    if isinstance(value, Array) and value.shape:
        is_known = value.shape == leader.values.shape and value.dtype in _DTYPES
    elif t.type_of(value) in (int, float, bool):
        is_known = True
    else:  # pandas takes NumPy's scalars for Python's, which promote otherwise.
        is_known = (
            leader.values.dtype == float
            and (value.dtype if isinstance(value, Array) else t.type_of(value)) in _DTYPES
        )
    if not is_known:
        raise Fallback("an operand that the library would promote or align itself")
    return value


def _probe(t: Trace, value: Value) -> object:
    if isinstance(value, Array):
        return np.ones((1,) * value.ndim, value.dtype)[() if value.is_scalar else ...]
    return value.probe if isinstance(value, Labelled) else t.example(value)


def _applied(
    function: Callable[..., object],
    on_arrays: Callable[..., object],
    t: Trace,
    *args: Value,
    **named: Value,
) -> Value:
    if not any(_is_labelled(t.type_of(each)) for each in args):
        return NotImplemented
    operands = [_opened(t, each) for each in args]
    labelled = [each for each in operands if isinstance(each, Labelled)]
    are_booleans = all(each.values.dtype == bool for each in labelled)
    if (
        named
        or len(args) > getattr(function, "nin", 3)
        or (function in _LOGICAL and not are_booleans)
    ):
        raise Fallback("keywords, `out` or logic on numbers, with labelled data")
    leader = _leader(t, labelled)
    try:
        result = t.resolve(t.call(on_arrays, *(_inside(t, each, leader) for each in operands)))
    except Fallback as stop:
        raise Fallback(stop.form, stop.severity) from None
    if (
        not isinstance(result, Array)
        or not result.is_pending
        or (function in _LOGICAL and result.dtype != bool)
    ):
        raise Fallback("a result of this kind, with labelled data")
    t.pending.numpy_time += policy.LABELS_TIME
    probe = _tried(function, *(_probe(t, each) for each in operands))
    name = (
        leader.name
        if all(t.test(each.name, Relation.EQUALS, leader.name) for each in labelled)
        else None
    )
    is_same_kind = type(probe) is leader.kind
    if not is_same_kind or (probe.dtype, probe.name) != (
        result.dtype,
        t.example(name),
    ):
        raise Fallback("a result whose type, dtype or name the library changes")
    attrs, labels = tuple(probe.attrs.items()), leader.labels
    if not _is_series(probe):
        ours = _built(leader.probe, probe.data, probe.name, attrs)
        if not probe.identical(ours) or _kinds_of_labels(probe) != _kinds_of_labels(ours):
            raise Fallback("a result whose labels the library changes")
        is_shared = _shares_labels(probe, leader.probe)
        others = (each.probe for each in labelled if each.labels is not leader.labels)
        if is_shared is None or any(
            each.coords and _shares_labels(each, probe) is not False for each in others
        ):
            raise Fallback("a result that shares its labels in another way")
        labels = labels if is_shared else Constructed(leader.kind, _with_own_labels, (labels,))
    return Labelled(leader.kind, result, leader.like, leader.dims, name, attrs, probe, labels)


def _clipped(x: Any, low: float, high: float) -> object:
    """It is traced in place of `np.clip`. pandas would ignore a bound that is NaN, and swap reversed ones."""
    if not (
        type(low) in (int, float)
        and type(high) in (int, float)
        and low <= high
        and x.dtype.kind == "f"
    ):
        raise ValueError
    return np.where(x < low, low, np.where(x > high, high, x))


@models(np.where, is_first=True)
def _where(t: Trace, *args: Value) -> Value:
    """NumPy ignores the labels here, and returns an array."""
    if len(args) != 3 or not any(_is_labelled(t.type_of(each)) for each in args):
        return NotImplemented
    return t.call(
        np.where, *(v.values if isinstance(v := _opened(t, each), Labelled) else v for each in args)
    )


def _in_place(function: Callable[..., object], t: Trace, target: Value, other: Value) -> Value:
    if is_immutable(t.type_of(target)) and _is_labelled(t.type_of(other)):
        return Call(function, (target, other))
    if not isinstance(target, Labelled):
        return NotImplemented
    result = _applied(function, function, t, target, other)
    if (
        not isinstance(result, Labelled)
        or result.like is not target.like
        or result.values.dtype != target.values.dtype
    ):
        raise Fallback("an update that changes the labels or the dtype")
    target.values = result.values
    t.changes += 1
    return target


_UFUNCS = [
    f
    for f in vars(np).values()
    if type(f) is np.ufunc and f.nout == 1 and f not in _NOT_UFUNCS and not f.signature
]
for _function in (
    *(getattr(operator, f"__{name}__") for name in _ARITHMETIC + _OTHER_OPERATORS),
    *{*_UFUNCS},
    abs,
):
    models(_function, is_first=True)(functools.partial(_applied, _function, _function))
own_namespaces.add(id(globals()))
models(np.clip, is_first=True)(functools.partial(_applied, np.clip, _clipped))
for _name in _ARITHMETIC:
    _rule = functools.partial(_in_place, getattr(operator, f"__{_name}__"))
    models(getattr(operator, f"__i{_name}__"), is_first=True)(_rule)


@models(getattr, is_first=True)
def _attribute(t: Trace, owner: Value, name: Value, *default: Value) -> Value:
    if not isinstance(owner, Labelled) or t.constant(name) not in (
        "name",
        "shape",
        "ndim",
        "size",
        "dtype",
    ):
        return NotImplemented
    return owner.name if t.constant(name) == "name" else Call(getattr, (owner.values, name))


@models(setattr, is_first=True)
def _rename(t: Trace, owner: Value, name: Value, value: Value) -> Value:
    if not (isinstance(owner, Labelled) and t.constant(name) == "name" and t.type_of(value) is str):
        return NotImplemented
    owner.name, owner.probe = value, owner.probe.rename(t.example(value))
    t.changes += 1
    return None
