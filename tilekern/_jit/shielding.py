"""Copies a call, so that `explain` and `profile` can run it without changing the caller's objects.

An object is rebuilt from its builtin base, its `__dict__` and its slots, without its class's hooks.
Only state that is hidden in compiled code is copied by pickle's protocol.
"""

import contextlib
import copy as copying
import ctypes
import enum
import gc
import itertools
import logging
import operator
import threading
import types
import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from .._runtime.platform import WRITEABLE

_SCALARS = {types.NoneType, bool, int, float, complex, str, bytes, range}
_SHARED = (type, types.ModuleType, enum.Enum, logging.Logger, np.ufunc, np.number, np.dtype)
# A pool's workers would never answer its copy.
_POOLS = "multiprocessing.pool", "concurrent.futures"
_VIEWS = {
    type(getattr(kind(), name)()): operator.methodcaller(name)
    for kind in (dict, OrderedDict)
    for name in ("keys", "values", "items")
}
_FIELDS: dict[type, tuple[str, ...]] = {
    types.FunctionType: ("__defaults__", "__kwdefaults__", "__name__", "__qualname__"),
    types.CellType: ("cell_contents",),
    defaultdict: ("default_factory",),
}
_SLOTS = types.MemberDescriptorType, types.GetSetDescriptorType
_ALIGNMENT, _PROTOCOL, _IMMUTABLE_TYPE = 64, 4, 1 << 8
_PATCHING = threading.RLock()
_call_finalizer = ctypes.PYFUNCTYPE(None, ctypes.py_object)(
    ("PyObject_CallFinalizer", ctypes.pythonapi)
)
_generic_dict = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.c_void_p)(
    ("PyObject_GenericGetDict", ctypes.pythonapi)
)


class _Plan(NamedTuple):
    """`make` is given copies of `parts`. Then `fill` is given its result and copies of `items`."""

    make: Callable[..., Any]
    parts: Sequence[Any] = ()
    fill: Callable[[Any, list[Any]], object] | None = None
    items: Sequence[Any] = ()
    attributes: dict[Any, Any] = {}  # noqa: RUF012
    is_pickled: bool = False


@contextlib.contextmanager
def shielded(value: Any) -> Iterator[Any]:
    """Yield a deep copy. Its objects' finalizers never run, since they may close the originals' files."""
    with contextlib.ExitStack() as cleanup:
        yield _Copier(cleanup).copy(value)


class _Copier:
    def __init__(self, cleanup: contextlib.ExitStack) -> None:
        self._cleanup = cleanup
        self._plans: dict[int, _Plan] = {}
        self._made: dict[int, Any] = {}
        self._opaque: set[int] = set()
        self._refills: list[Callable[[], object]] = []
        # A weak reference may be all that leads to a copy.
        cleanup.callback(self._made.clear)

    def copy(self, root: Any) -> Any:
        # All arrays are found before any is copied, since they may overlap.
        found, arrays, pending = {}, {}, [root]
        while pending:
            if type(value := pending.pop()) in _SCALARS or id(value) in found:
                continue
            found[id(value)] = value
            if type(value) is np.ndarray and not value.dtype.hasobject:
                arrays[id(value)] = value
            elif plan := self._plan(value):
                self._plans[id(value)] = plan
                pending += *plan.parts, *plan.items, *plan.attributes.values()
        self._made |= _copies(arrays)
        # Generators stand for recursive calls, which a long chain of objects would exhaust.
        result: list[Any] = []
        stack = [self._copy_into(result, [root])]
        while stack:
            if (step := next(stack[-1], None)) is None:
                stack.pop()
            elif len(stack) > 64 * len(found):
                raise RecursionError("an argument is needed to construct its own copy")
            else:
                stack.append(step)
        for refill in self._refills:
            refill()
        return result[0]

    def _plan(self, value: Any) -> _Plan | None:
        is_pool = any(str(kind.__module__).startswith(_POOLS) for kind in type(value).__mro__)
        if is_pool or issubclass(type(value), _SHARED) or value is np.ma.masked:
            return None
        if plan := _structural(value):
            return plan._replace(attributes=_attributes(value))
        try:
            return _pickled(value)
        except Exception:
            self._opaque.add(id(value))
            return None

    def _copy_into(self, copies: list[Any], values: Iterable[Any]) -> Iterator[Any]:
        for value in values:
            if id(value) in self._plans and id(value) not in self._made:
                yield self._build(value, self._plans[id(value)])
            copies.append(self._made.get(id(value), value))

    def _build(self, value: Any, plan: _Plan) -> Iterator[Any]:
        parts, items, held = list[Any](), list[Any](), list[Any]()
        yield from self._copy_into(parts, plan.parts)
        if id(value) in self._made:  # One of its parts leads back to it.
            return
        copy = self._made[id(value)] = plan.make(*parts)
        if copy is value:
            return
        if not plan.is_pickled:
            if hasattr(type(copy), "__del__"):
                _mark_finalized(copy)
            if _dict_of(value) is value:
                object.__setattr__(copy, "__dict__", copy)
            # Within a cycle, it may be hashed before its attributes are copied.
            _assign(copy, plan.attributes)
        yield from self._copy_into(held, plan.attributes.values())
        if held:
            _assign(copy, dict(zip(plan.attributes, held, strict=True)))
        yield from self._copy_into(items, plan.items)
        if plan.fill:
            plan.fill(copy, items)
            if issubclass(type(copy), (dict, set)) and not plan.is_pickled:
                self._refills.append(partial(plan.fill, copy, items))  # Hashes may yet change.
        elif type(value).__hash__ is not None and self._is_constant(value, plan):
            # It may be a sentinel or a global dictionary's key, so it has to keep its identity.
            self._made[id(value)] = value
            self._cleanup.callback(_assign, value, plan.attributes)

    def _is_constant(self, value: Any, plan: _Plan) -> bool:
        held = [*plan.parts, *plan.attributes.values()]
        if type(value) is types.FunctionType and (keywords := value.__kwdefaults__):
            held = [*(each for each in held if each is not keywords), *keywords.values()]
        return all(self._made.get(id(x), x) is x and id(x) not in self._opaque for x in held)


def _mark_finalized(copy: Any) -> None:
    """CPython finalizes an object only once, so that is done now, while `__del__` skips it."""
    kind = type(copy)
    with _PATCHING:
        own, finalize = vars(kind).get("__del__"), kind.__del__
        type.__setattr__(kind, "__del__", lambda self: self is copy or finalize(self))
        try:
            _call_finalizer(ctypes.py_object(copy))
        finally:
            type.__setattr__(kind, "__del__", own) if own else type.__delattr__(kind, "__del__")


def _base_of(kind: Any) -> Any:
    """Return the nearest base that is not written in Python."""
    while not kind.__flags__ & _IMMUTABLE_TYPE:
        if getattr(vars(kind).get("__new__"), "__self__", None) is kind:
            break
        kind = kind.__base__
    return kind


def _structural(value: Any) -> _Plan | None:
    """Return how to copy what an object's builtin base holds, or None if that is not known."""
    kind, base = type(value), _base_of(type(value))
    new = partial(base.__new__, kind)
    if str(kind.__module__).startswith("tilekern."):
        return None  # Its ops and jitted functions hold compiled code, and say how they are copied.
    if base in (object, types.SimpleNamespace, threading.local, types.CellType):
        return _Plan(new)
    if base in (int, float, complex, str, bytes):
        return _Plan(new, base.__getnewargs__(value))
    if base in (tuple, frozenset):
        return _Plan(lambda *parts: new(parts), [*base.__iter__(value)])
    if base in (list, set):
        return _Plan(new, (), base.__init__, [*base.__iter__(value)])
    if base is deque:
        fill = partial(base.__init__, maxlen=base.maxlen.__get__(value))
        return _Plan(new, (), fill, [*base.__iter__(value)])
    if base in (dict, defaultdict, OrderedDict):
        return _Plan(new, (), _fill_dict, [*itertools.chain.from_iterable(base.items(value))])
    if base is np.ndarray:
        plain = base.view(value, base)
        if plain.dtype.hasobject:
            return _Plan(partial(new, 0), (), _fill_array, plain.__reduce__()[2])
        return _Plan(partial(_viewed_as, kind), [plain])
    if base is types.FunctionType:
        make = partial(new, value.__code__, value.__globals__, None, None)
        return _Plan(make, [value.__closure__])
    if base is types.MethodType:
        return _Plan(new, [value.__func__, value.__self__])
    if base is weakref.ref and (target := base.__call__(value)) is not None:
        return _Plan(new, [target])
    if base in weakref.ProxyTypes:
        with contextlib.suppress(ReferenceError, AttributeError):
            return _Plan(weakref.proxy, [value.__repr__.__self__])
    if base in _VIEWS or base is types.MappingProxyType:
        return _Plan(_VIEWS.get(base, new), gc.get_referents(value))
    if base is np.flatiter:
        skip = lambda flat, items: deque(itertools.islice(flat, *items), 0)  # noqa: E731
        return _Plan(operator.attrgetter("flat"), [value.base], skip, [value.index])
    return None


def _pickled(value: Any) -> _Plan | None:
    kind = type(value)
    if isinstance(getattr(kind, "__del__", None), types.FunctionType):
        raise TypeError("a half-built copy would be finalized")
    recipe = (kind, [np.asarray(value)]) if kind is memoryview else value.__reduce_ex__(_PROTOCOL)
    if isinstance(recipe, str):
        return None
    padded: list[Any] = [*recipe, None, None, None]
    make, parts, state, items, pairs = padded[:5]
    contents = [state, [*(items or ())], [*(pairs or ())]]
    return _Plan(partial(_construct, value, make), parts, _unpickle, contents, is_pickled=True)


def _construct(value: Any, make: Callable[..., Any], *parts: Any) -> Any:
    try:
        return make(*parts)
    except Exception:  # PyTorch's storage, for one, can be copied but not unpickled.
        return copying.deepcopy(value)


def _unpickle(copy: Any, state: list[Any]) -> None:
    copying._reconstruct(copy, None, lambda: copy, (), *state)  # type: ignore[attr-defined]


def _fill_dict(copy: Any, items: list[Any]) -> None:
    base = _base_of(type(copy))
    base.clear(copy)
    for key, item in zip(items[::2], items[1::2], strict=True):
        base.__setitem__(copy, key, item)


def _fill_array(copy: Any, state: list[Any]) -> None:
    np.ndarray.__setstate__(copy, tuple(state))


def _viewed_as(kind: Any, plain: Any) -> Any:
    try:
        return plain.view(kind)
    except AttributeError:  # Its `__array_finalize__` takes only its own kind, or None.
        flat = plain if plain.base is None else plain.base
        layout = plain.ctypes.data - flat.ctypes.data, plain.strides
        return np.ndarray.__new__(kind, plain.shape, plain.dtype, flat, *layout)


def _dict_of(value: Any) -> Any:
    if issubclass(type(value), threading.local):
        return threading.local.__getattribute__(value, "__dict__")
    return _generic_dict(ctypes.py_object(value), None) if type(value).__dictoffset__ else {}


def _attributes(value: Any) -> dict[Any, Any]:
    """Return the items of `__dict__`, and the values of slots by their descriptors."""
    attributes = dict(dict.items(_dict_of(value)))
    for kind in type(value).__mro__:
        slots = [vars(kind)[name] for name in _FIELDS.get(kind, ())]
        if "__slots__" in vars(kind):
            slots += [each for each in vars(kind).values() if type(each) is _SLOTS[0]]
        for slot in slots:
            with contextlib.suppress(AttributeError, ValueError):  # It is empty.
                attributes[slot] = slot.__get__(value)
    return attributes


def _assign(value: Any, attributes: dict[Any, Any]) -> None:
    """Give an object just these attributes. Those that it has already are not touched."""
    now, members = _attributes(value), _dict_of(value)
    for key in now.keys() - attributes.keys():
        key.__delete__(value) if type(key) in _SLOTS else dict.pop(members, key)
    for key, new in attributes.items():
        if key not in now or now[key] is not new:
            key.__set__(value, new) if type(key) in _SLOTS else dict.update(members, {key: new})


def _copies(arrays: dict[int, Any]) -> dict[int, Any]:
    copies: dict[int, Any] = {}
    for group in _overlapping(arrays.values()):
        if len(group) == 1 and (group[0].flags.owndata or not group[0].size):
            made = [group[0].copy("K")]
        else:
            made = _in_one_buffer(group)
        for array, copy in zip(group, made, strict=True):
            copy.flags.writeable = bool(array.flags.num & WRITEABLE)
            copies[id(array)] = copy
    return copies


def _overlapping(arrays: Iterable[Any]) -> Iterator[list[Any]]:
    """Yield the groups of arrays whose bounds in memory overlap."""
    group, end = list[Any](), 0
    for array in sorted(arrays, key=byte_bounds):
        low, high = byte_bounds(array)
        if not array.size:
            yield [array]
            continue
        if group and low >= end:
            yield group
            group = []
        group.append(array)
        end = max(end, high)
    yield from [group] if group else []


def _in_one_buffer(group: list[Any]) -> list[Any]:
    """Only the elements are copied, so the pages between them are not touched."""
    lows, highs = zip(*map(byte_bounds, group), strict=True)
    buffer = np.empty(max(highs) - min(lows) + _ALIGNMENT, np.uint8)
    shift = (min(lows) - buffer.ctypes.data) % _ALIGNMENT - min(lows)
    copies = [
        np.ndarray.__new__(type(x), x.shape, x.dtype, buffer, x.ctypes.data + shift, x.strides)
        for x in group
    ]
    for copy, array in zip(copies, group, strict=True):
        copy[...] = array
    return copies
