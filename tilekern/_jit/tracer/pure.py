"""Calls of pure functions on plain data, which become constants or `Compute` instructions."""

import types
from collections.abc import Callable, Mapping

import numpy as np

from ..._bytecode.intrinsics import build_list
from .arrays import Array, Selected
from .classes import is_immutable_class
from .recorder import is_constant
from .stops import Fallback
from .trace import Trace, is_numpy_number
from .values import Constructed, List, Ref, Value, Virtual

_MOST_ITEMS, _MOST_DEPTH = 64, 4
_PYTHON_SCALARS = {type(None), type(...), bool, int, float, complex, str, bytes}
_OTHER_IMMUTABLES = {range, np.finfo, np.iinfo, np.ufunc}


def is_immutable(kind: type) -> bool:
    """Return whether an instance never changes, and has no method that runs the user's code."""
    is_listed = kind in _PYTHON_SCALARS or kind in _OTHER_IMMUTABLES
    return is_listed or is_numpy_number(kind) or issubclass(kind, np.dtype)


def _is_frozen(example: object) -> bool:
    if type(example) is tuple:
        return all(map(_is_frozen, example))
    if type(example) is np._CopyMode:
        return True
    if type(example) is types.UnionType:
        return _is_frozen(example.__args__)
    if isinstance(example, type):
        return is_immutable_class(example) or is_numpy_number(example)
    return is_immutable(type(example))


def plain(t: Trace, value: Value, depth: int = _MOST_DEPTH) -> Value:
    """Return the value as immutable data or a private copy of a list, or raise `Fallback`."""
    kind = t.type_of(value)
    if kind in (tuple, list) and depth:
        if kind is tuple:
            items = t.tuple_items(value)
        elif isinstance(value, List):
            items = tuple(value.items)
        else:
            t.heap.require_old_size(value)
            if (count := t.recorder.length(value)) > _MOST_ITEMS:
                raise Fallback(f"a list of more than {_MOST_ITEMS} items")
            items = tuple(t.heap.read(value, n) for n in range(count))
        items = tuple(plain(t, each, depth - 1) for each in items)
        return items if kind is tuple else t.compute(build_list, *items, is_shared=_is_frozen)
    if kind is slice:
        return slice(*(plain(t, each, 0) for each in slice_parts(t, value)))
    if isinstance(value, Constructed) and kind is range:
        return range(*value.args) if is_constant(value.args) else t.compute(range, *value.args)  # type: ignore[call-overload]
    value = t.resolve(value) if kind is not np.ndarray else value
    if isinstance(value, Selected):
        raise Fallback("what a mask has selected")
    is_plain = is_immutable(kind) if isinstance(value, Ref) else _is_frozen(t.example(value))
    if isinstance(value, Virtual) or not is_plain:
        raise Fallback(f"an argument of the type {kind.__name__}")
    return value


def slice_parts(t: Trace, value: Value) -> list[Value]:
    if isinstance(value, slice):
        return [value.start, value.stop, value.step]
    return [t.compute(getattr, value, name) for name in ("start", "stop", "step")]


def computed(
    t: Trace,
    function: Callable[..., object],
    args: tuple[Value, ...],
    keywords: Mapping[str, Value],
) -> Value:
    args, named = (
        tuple(plain(t, each) for each in args),
        {k: plain(t, v) for k, v in keywords.items()},
    )
    examples = [t.example(each) for each in (*args, *named.values())]
    is_numpys = (
        isinstance(function, np.ufunc) or _is_numpys(function) or any(map(_has_numpys, examples))
    )
    if is_numpys:
        t.require_quiet_floats()
    if is_constant((*args, *named.values())) and _is_frozen(result := function(*args, **named)):
        return result
    t.recorder.may_warn |= is_numpys
    ref = t.compute(function, *args, keywords=named, is_shared=_is_frozen)
    if type(result := t.example(ref)) is np.ndarray:
        t.by_numpy.append(ref)
    if type(result) is np.ndarray and isinstance(array := t.resolve(ref), Array):
        array.storage.is_derived = True
        t.pending.hold(array.size * array.dtype.itemsize)
    if _lists_in(result) & _lists_in(tuple(examples)):
        # Those are private copies, as `min` may return.
        raise Fallback("a result that holds a list from its arguments")
    return ref


def _is_numpys(function: object) -> bool:
    return getattr(function, "__module__", None) in ("numpy", "ml_dtypes")


def _has_numpys(example: object) -> bool:
    if isinstance(example, tuple | list):
        return any(map(_has_numpys, example))
    return isinstance(example, np.generic)


def _lists_in(example: object) -> set[int]:
    """Return the identities of the lists that it is or holds."""
    if not isinstance(example, list | tuple):
        return set()
    own = {id(example)} if type(example) is list else set()
    return own.union(*map(_lists_in, example))
