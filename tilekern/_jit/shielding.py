"""Copies a call, so that `explain` and `profile` can run it without changing the caller's objects.

The objects are pickled in memory, by their own protocols. Arrays go apart, so that their copies keep
their strides and share memory as they do. Code, and what cannot be pickled, is used as it is.
"""

import contextlib
import io
import pickle
import types
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from .._runtime.platform import WRITEABLE
from .bytecode.frames import is_empty


class _Code(NamedTuple):
    """It stands for all of a function but its closure."""

    function: Any


# Floats are among these since a program may ask whether one `is np.nan`.
_UNCHANGING = (
    *(type, types.ModuleType, types.FunctionType, types.CodeType, _Code, np.ufunc),
    *(float, np.number, np.dtype),
)
_ALIGNMENT, _PROTOCOL = 64, 4


@contextlib.contextmanager
def shielded(value: Any) -> Iterator[Any]:
    """Yield a deep copy. Its objects' finalizers never run, since they may close the originals' files."""
    pickler = _Pickler(file := io.BytesIO())
    pickler.dump(value)
    file.seek(0)
    unpickler = _Unpickler(file, pickler.shared | _copies(pickler.arrays))
    copy = unpickler.load()
    try:
        yield copy
    finally:
        for each in unpickler.memo.copy().values():
            _drop_finalizer(each)


def _drop_finalizer(value: Any) -> None:
    kind: Any = type(value)
    if isinstance(getattr(kind, "__del__", None), types.FunctionType):
        members = {"__del__": lambda self: None, "__slots__": ()}
        object.__setattr__(value, "__class__", type(kind)(kind.__name__, (kind,), members))


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, _PROTOCOL)
        self.shared: dict[int, object] = {}
        self.arrays: dict[int, Any] = {}
        self._recipes: dict[int, tuple[object, Any]] = {}

    def persistent_id(self, value: Any) -> int | None:
        kind = type(value)
        if kind in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            self.arrays[id(value)] = value
        elif kind in (types.NoneType, bool, int, str, bytes, tuple, list, dict, set, frozenset):
            return None
        elif self._recipe(value) is None:
            self.shared[id(value)] = value
        else:
            return None
        return id(value)

    def reducer_override(self, value: Any) -> Any:
        return self._recipe(value)

    def _recipe(self, value: Any) -> Any:
        if id(value) not in self._recipes:
            self._recipes[id(value)] = value, _recipe_of(value)
        return self._recipes[id(value)][1]


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, objects: dict[int, object]) -> None:
        super().__init__(file)
        self._objects = objects

    def persistent_load(self, number: int) -> object:
        return self._objects[number]


def _recipe_of(value: Any) -> Any:
    """Return how to copy an object, as `__reduce__` does, or None if it is to be shared."""
    kind: Any = type(value)
    if kind is types.FunctionType and value.__closure__:
        return _closure, (_Code(value), value.__closure__)
    if kind is types.CellType:
        contents = [] if is_empty(value) else [value.cell_contents]
        return _cell, (), contents, None, None, _fill_cell
    if issubclass(kind, _UNCHANGING) or kind is object:
        return None
    if kind is types.MethodType:
        return kind, (value.__func__, value.__self__)
    if kind is memoryview:
        return kind, (np.asarray(value),)
    try:
        recipe = value.__reduce_ex__(_PROTOCOL)
    except Exception:
        # A class that is written in Python can be copied even if it refuses to be stored.
        is_python = kind.__new__ is object.__new__ and hasattr(value, "__dict__")
        return (_blank, (kind,), vars(value), None, None, _fill) if is_python else None
    return None if isinstance(recipe, str) else recipe


def _closure(code: _Code, cells: tuple[types.CellType, ...]) -> object:
    old = code.function
    new = types.FunctionType(old.__code__, old.__globals__, None, old.__defaults__, cells)
    new.__kwdefaults__, new.__dict__ = old.__kwdefaults__, old.__dict__.copy()
    return new


def _cell() -> types.CellType:
    return types.CellType()


def _fill_cell(cell: types.CellType, contents: list[object]) -> None:
    for each in contents:
        cell.cell_contents = each


def _blank(kind: type) -> object:
    return object.__new__(kind)


def _fill(blank: object, members: dict[str, object]) -> None:
    vars(blank).update(members)


def _copies(arrays: dict[int, Any]) -> dict[int, object]:
    copies: dict[int, object] = {}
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
