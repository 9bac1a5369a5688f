"""Rebuilds the function's state as Python objects, from what an exit of a compiled loop has written."""

import ctypes
import operator
import struct
import types
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..._language.elements import Element
from ..._language.listings import Literal, Operand
from ..._runtime.platform import data_address, words_at
from ..bytecode.primitives import NULL, skipped
from ..program.sites import Site
from ..tracer.heap import Entry
from ..tracer.iterators import OwnEnumerate
from ..tracer.recorder import is_constant
from ..tracer.values import List, Method, Value
from . import cursors, frame
from .assembling import registers_of
from .states import Snapshot
from .values import (
    PYTHON_TYPES,
    Counting,
    Items,
    Numbered,
    Range,
    Rows,
    Scalar,
    View,
    Zipped,
    inside,
    members,
)

Maker: TypeAlias = Callable[[list[Any]], Any]
"""It takes the exit's registers, then its arrays, then the objects that the loop was given."""
Array: TypeAlias = np.ndarray[Any, Any]

_CODES = {"bool": "?", "int": "bhiq", "uint": "BHIQ", "float": "..fd"}


def word_format(elements: Sequence[Element]) -> struct.Struct:
    sizes = [max(bits // 8, 1) for _, bits in elements]
    codes = (
        _CODES[kind][size.bit_length() - 1] for (kind, _), size in zip(elements, sizes, strict=True)
    )
    return struct.Struct(
        "="
        + "".join(f"{code}{frame.WORD - size}x" for code, size in zip(codes, sizes, strict=True))
    )


class Exit:
    def __init__(
        self,
        site: Site,
        outer: Sequence[Value],
        snapshot: Snapshot,
        locations: Sequence[Entry],
        place_of: Callable[[Value], int],
    ) -> None:
        """`outer` is what the callers' frames hold. `place_of` numbers the objects that the loop takes."""
        registers = registers_of(snapshot)
        self._site, self._place_of = site, place_of
        self._format = word_format([each.element for each in registers])
        views = [
            *dict.fromkeys(
                each for each in inside((snapshot.slots, snapshot.stored)) if isinstance(each, View)
            )
        ]
        self._places: dict[Value, int] = {each: n for n, each in enumerate((*registers, *views))}
        self._views = [
            (
                each.dtype,
                self._maker(
                    (each.is_whole, each.source, each.slot, each.address, each.shape, each.strides)
                ),
            )
            for each in views
        ]
        slots = (each for own in snapshot.slots for each in own if each is not NULL)
        self._values = [*map(self._maker, (*outer, *slots))]
        self._stores = [
            (at.is_cell, self._maker((*at, value)))
            for at, value in zip(locations, snapshot.stored, strict=True)
        ]
        del self._place_of  # It holds the tracer.

    def state(self, memory: "ctypes.Array[ctypes.c_char]", objects: Sequence[Any]) -> list[object]:
        """Do the loop's stores, and return the next state. The objects begin with the input arrays.

        It may be called again after an interrupt.
        """
        values = [*self._format.unpack_from(memory, frame.VALUES)]
        if self._views:
            values += _arrays(
                [(dtype, *make(values)) for dtype, make in self._views],
                objects,
                ctypes.addressof(memory),
            )
        values += objects
        for is_cell, make in self._stores:
            container, key, old, new = make(values)
            # What the loop has not changed is left alone, since another thread may have stored to it.
            if not is_same(old, new):
                setattr(container, "cell_contents", new) if is_cell else operator.setitem(
                    container, key, new
                )
        return [self._site, *[make(values) for make in self._values]]

    def _maker(self, value: Value) -> Maker:
        if type(value) is Literal:
            number = bool(value.value) if value.element.kind == "bool" else value.value
            return lambda _: number
        if isinstance(value, View | Operand):
            return operator.itemgetter(self._places[value])
        if isinstance(value, Scalar):
            return self._scalar(value)
        if not members(value) and not isinstance(value, List):
            return (
                (lambda _: value)
                if is_constant(value)
                else operator.itemgetter(len(self._places) + self._place_of(value))
            )
        build, makers = _BUILDERS[type(value)], [*map(self._maker, members(value))]
        return lambda values: build(*[make(values) for make in makers])

    def _scalar(self, scalar: Scalar) -> Maker:
        own, (is_numpy, real, *imag) = (
            scalar.dtype.type,
            map(self._maker, (scalar.is_numpy, *scalar.parts)),
        )
        number: Maker = (lambda values: complex(real(values), imag[0](values))) if imag else real
        if scalar.dtype not in PYTHON_TYPES:
            return lambda values: own(number(values))
        return lambda values: own(number(values)) if is_numpy(values) else number(values)


def is_same(a: object, b: object) -> bool:
    """Return whether two values are the same object, or the same number with the same signs of zero."""
    is_number = type(a) is type(b) and isinstance(a, int | float | complex | np.number)
    return a is b or (is_number and a == b and (type(a) is int or repr(a) == repr(b)))


_BUILDERS: dict[type, Callable[..., object]] = {
    tuple: lambda *items: items,
    List: lambda *items: [*items],
    slice: slice,
    Method: lambda function, owner, name: (
        getattr(owner, name) if name else types.MethodType(function, owner)
    ),
    Range: range,
    Counting: lambda rest, real: (
        iter(rest) if real is None else cursors.moved_to_number(real, rest.start)
    ),
    Rows: lambda array, position, real: cursors.moved_to_row(
        iter(array) if real is None else real, position
    ),
    Items: lambda source, position: skipped(iter(source), position),
    Zipped: lambda iterators, is_strict: zip(*iterators, strict=is_strict),
    Numbered: OwnEnumerate,
}


def _arrays(views: list[tuple[Any, ...]], inputs: Sequence[Array], base: int) -> list[Array]:
    """Return an array for each description. Temporaries are copied, and views of one share its copy."""
    owners: dict[int, tuple[Array, int]] = {}  # For each slot, a copy and the original's address.
    for dtype, is_whole, _, slot, address, shape, strides in views:
        if slot and is_whole and slot not in owners:
            whole = np.ndarray(shape, dtype, strides=strides if all(shape) else None)
            owners[slot] = _filled(whole, address), address
    built: dict[tuple[Any, ...], Array] = {}
    for view in views:
        dtype, is_whole, source, slot, address, shape, strides = view
        if slot and slot not in owners:
            start, size = words_at(base + frame.SLOTS + 2 * frame.WORD * (slot.bit_length() - 1), 2)
            owners[slot] = _filled(np.empty(size // dtype.itemsize, dtype), start), start
        owner, start = owners[slot] if slot else (inputs[source], data_address(inputs[source]))
        if view not in built:
            built[view] = (
                owner if is_whole else _view(owner, address - start, dtype, shape, strides)
            )
    return [built[each] for each in views]


def _filled(array: Array, address: int) -> Array:
    ctypes.memmove(data_address(array), address, array.nbytes)
    return array


def _view(
    owner: Array,
    offset: int,
    dtype: np.dtype[Any],
    shape: tuple[int, ...],
    strides: tuple[int, ...],
) -> Array:
    if owner.flags.forc and all(shape):
        return np.ndarray(shape, dtype, owner, offset, strides)
    data = data_address(owner) + (offset if all(shape) else 0), not owner.flags.writeable
    interface = {
        "data": data,
        "typestr": dtype.str,
        "shape": shape,
        "strides": strides,
        "version": 3,
    }
    return np.asarray(types.SimpleNamespace(__array_interface__=interface, base=owner))
