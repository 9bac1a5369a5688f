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
from ..bytecode.frames import unkept
from ..bytecode.intrinsics import NULL, skipped
from ..program.sites import Site
from ..tracer.iterators import OwnEnumerate
from ..tracer.recorder import is_constant
from ..tracer.values import List, Method, Value
from . import cursors, frame
from .assembling import registers_of
from .states import Snapshot
from .values import (
    Counting,
    Flags,
    Items,
    Numbered,
    Range,
    Rows,
    Scalar,
    Unread,
    View,
    Zipped,
    inside,
    is_narrow,
    members,
)

Maker: TypeAlias = Callable[[list[Any]], Any]
"""It takes the exit's registers, then its arrays, then the objects that the loop was given."""
Memory: TypeAlias = ctypes.Array[ctypes.c_char]
Array: TypeAlias = np.ndarray[Any, Any]

_CODES = {"bool": "?", "int": "bhiq", "uint": "BHIQ", "float": "..fd"}


def word_format(elements: Sequence[Element]) -> struct.Struct:
    sizes = [max(bits // 8, 1) for _, bits in elements]
    codes = (
        _CODES.get(kind, _CODES["uint"])[size.bit_length() - 1]
        for (kind, _), size in zip(elements, sizes, strict=True)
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
        place_of: Callable[[Value], int],
    ) -> None:
        """`outer` is what the callers' frames hold. `place_of` numbers the objects that the loop takes."""
        registers = registers_of(snapshot)
        self.site, self._place_of = site, place_of
        self._format = word_format([each.element for each in registers])
        everything = inside((snapshot.slots, snapshot.stored))
        views = [*dict.fromkeys(each for each in everything if isinstance(each, View))]
        self._places: dict[Value, int] = {each: n for n, each in enumerate((*registers, *views))}
        self._views = [
            (
                x.dtype,
                self._maker(
                    (
                        x.identity,
                        x.source,
                        x.slot,
                        x.address,
                        x.shape,
                        x.strides,
                        x.is_read_only,
                        x.is_mapped,
                    )
                ),
            )
            for x in views
        ]
        self._published = [
            (n, views.index(each))
            for n, each in enumerate(snapshot.stored)
            if isinstance(each, View)
        ]
        slots = (each for own in snapshot.slots for each in own if each is not NULL)
        self._values = [*map(self._maker, (*outer, *slots))]
        del self._place_of  # It holds the tracer.

    def state(
        self, memory: Memory, objects: Sequence[Any], published: Sequence[Any]
    ) -> list[object]:
        """Return the next state. It may be called again after an interrupt."""
        values = [*self._format.unpack_from(memory, frame.VALUES)]
        if self._views:
            views = [(dtype, *make(values)) for dtype, make in self._views]
            copies = [(views[place], published[n]) for n, place in self._published]
            values += _arrays(views, copies, objects, ctypes.addressof(memory))
        values += objects
        return [self.site, *[make(values) for make in self._values]]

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
        own, first = scalar.dtype.type, len(self._places)
        source, is_numpy, real, *imag = map(
            self._maker, (scalar.source, scalar.is_numpy, *scalar.parts)
        )

        storage = f"u{scalar.dtype.itemsize}" if is_narrow(scalar.dtype) else None

        def make(values: list[Any]) -> object:
            if (place := source(values)) >= 0:
                return values[first + place]
            if storage:
                return np.array(real(values), storage).view(own)[()]
            number = complex(real(values), imag[0](values)) if imag else real(values)
            return own(number) if is_numpy(values) else number

        return make


_BUILDERS: dict[type, Callable[..., object]] = {
    tuple: lambda *items: items,
    List: lambda *items: [*items],
    slice: slice,
    Method: lambda function, owner, name: (
        getattr(owner, name) if name else types.MethodType(function, owner)
    ),
    Flags: operator.attrgetter("flags"),
    Unread: unkept,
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


def _arrays(
    views: list[tuple[Any, ...]],
    copies: list[tuple[tuple[Any, ...], Array]],
    inputs: Sequence[Array],
    base: int,
) -> list[Array]:
    """Return an array for each description. Temporaries are copied, and views of one share its copy.

    `copies` has the arrays that the loop has already published.
    """
    # For each slot, a copy and the original's address.
    owners = {slot: (copy, address) for (_, _, _, slot, address, *_), copy in copies if slot}
    for dtype, identity, _, slot, address, shape, strides, *_ in views:
        if slot and not identity and slot not in owners:
            whole = np.ndarray(shape, dtype, strides=strides if all(shape) else None)
            owners[slot] = _filled(whole, address), address
    built: dict[tuple[Any, ...], Array] = {}
    for view in views:
        dtype, identity, source, slot, address, shape, strides, is_read_only, is_mapped = view
        if slot and slot not in owners:
            start, size = words_at(
                base + frame.SLOTS + frame.SLOT_BYTES * (slot.bit_length() - 1), 2
            )
            owners[slot] = _filled(np.empty(size // dtype.itemsize, dtype), start), start
        owner, start = owners[slot] if slot else (inputs[source], data_address(inputs[source]))
        if view not in built:
            built[view] = (
                _view(owner, address - start, dtype, shape, strides) if identity else owner
            )
            if is_mapped and identity:
                built[view] = built[view].view(np.memmap)
                built[view].__array_finalize__(owner)
        if is_read_only:
            built[view].flags.writeable = False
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
        "typestr": f"V{dtype.itemsize}",
        "shape": shape,
        "strides": strides,
        "version": 3,
    }
    return np.asarray(types.SimpleNamespace(__array_interface__=interface, base=owner)).view(dtype)
