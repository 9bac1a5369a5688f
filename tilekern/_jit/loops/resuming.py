"""Rebuilds the function's state as Python objects, from what an exit of a compiled loop has written."""

import ctypes
import operator
import struct
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..._bytecode.frames import unkept
from ..._bytecode.intrinsics import NULL, build_function, skipped
from ..._language.elements import Element
from ..._language.listings import Literal, Operand
from ..program.sites import Site
from ..tracer.iterators import OwnEnumerate
from ..tracer.recorder import is_constant
from ..tracer.values import List, Method, Value
from . import cursors, frame
from .arrays import Described, arrays_for, object_at
from .assembling import registers_of
from .items import Catalog
from .states import Snapshot
from .unpacking import unpacked
from .values import (
    Box,
    Boxed,
    Closure,
    Counting,
    Flags,
    Items,
    Iterating,
    Named,
    Numbered,
    OneOf,
    Opaque,
    Packed,
    Positions,
    Range,
    Rows,
    Scalar,
    TableView,
    Unread,
    View,
    Zipped,
    inside,
    is_narrow,
    members,
)

Maker: TypeAlias = Callable[[list[Any]], Any]
"""It takes the exit's registers, then its arrays, then the loop's objects, and last a `_Shared`."""
Memory: TypeAlias = ctypes.Array[ctypes.c_char]

_CODES = {"bool": "?", "int": "bhiq", "uint": "BHIQ", "float": "..fd"}


class _Shared(NamedTuple):
    memory: Memory
    objects: Sequence[object]
    # The containers and cells so far, since several values may name one.
    made: dict[object, object]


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
        catalog: Catalog,
    ) -> None:
        """`outer` is what the callers' frames hold. `place_of` numbers the objects that the loop takes."""
        registers = registers_of(snapshot)
        self.site, self._place_of, self._catalog = site, place_of, catalog
        self._format = word_format([register.element for register in registers])
        everything = inside((snapshot.slots, snapshot.stored))
        views = [*dict.fromkeys(value for value in everything if isinstance(value, View))]
        self._places: dict[Value, int] = {value: n for n, value in enumerate((*registers, *views))}
        self._views = [
            self._maker(
                (
                    x.dtype,
                    x.identity,
                    x.source,
                    x.slot,
                    x.owner,
                    x.address,
                    x.shape,
                    x.strides,
                    x.is_read_only,
                    x.is_mapped,
                )
            )
            for x in views
        ]
        self._published = [
            (n, views.index(value))
            for n, value in enumerate(snapshot.stored)
            if isinstance(value, View)
        ]
        unlisted = site.positions[-1].unlisted
        self._values = [*map(self._maker, outer)] + [
            self._packed(value, is_listed=False) if n in unlisted else self._maker(value)  # type: ignore[arg-type]
            for slots in snapshot.slots
            for n, value in enumerate(slots)
            if value is not NULL
        ]
        del (
            self._place_of,
            self._catalog,
        )  # They hold the tracer, and the objects of the traced call.

    def state(
        self, memory: Memory, objects: Sequence[Any], published: Sequence[Any]
    ) -> list[object]:
        """Return the next state. It may be called again after an interrupt."""
        values = [*self._format.unpack_from(memory, frame.VALUES)]
        if self._views:
            views = [Described(*make(values)) for make in self._views]
            values += arrays_for(
                views, [(views[place], published[n]) for n, place in self._published], objects
            )
        values += *objects, _Shared(memory, objects, {})
        return [self.site, *[make(values) for make in self._values]]

    def _packed(self, packed: Packed, *, is_listed: bool = True) -> Maker:
        known = (table[packed.origin] for table in (self._catalog.keys, self._catalog.items))
        key, item = (next(iter(types), None) for types in known)
        parts = self._maker((packed.slot, packed.original))
        kind = packed.type

        def make(values: list[Any]) -> object:
            (slot, original), (memory, objects, made) = parts(values), values[-1]
            if slot not in made:
                entry = (
                    ctypes.addressof(memory)
                    + frame.SLOTS
                    + frame.SLOT_BYTES * (slot.bit_length() - 1)
                )
                found = unpacked(kind, (key, item), entry, original, objects)
                made[slot] = found.as_list() if kind is list and is_listed else found
            return made[slot]

        return make

    def _box(self, box: Box) -> Maker:
        content, key = self._maker(box.value), (Box, box.key)

        def make(values: list[Any]) -> object:
            if key not in (made := values[-1].made):
                made[key] = types.CellType(*[own for own in [content(values)] if own is not NULL])
            return made[key]

        return make

    def _one_of(self, union: OneOf) -> Maker:
        tag, makers = self._maker(union.tag), {x.dtype.num: self._scalar(x) for x in union.choices}
        return lambda values: makers[tag(values)](values)

    def _maker(self, value: Value) -> Maker:
        if type(value) is Literal:
            number = bool(value.value) if value.element.kind == "bool" else value.value
            return lambda _: number
        if isinstance(value, View | Operand):
            return operator.itemgetter(self._places[value])
        if isinstance(value, Scalar):
            return self._scalar(value)
        if isinstance(value, Boxed | Opaque | Iterating):
            reference = self._maker(value.reference)
            return lambda values: object_at(reference(values))
        if special := {Packed: self._packed, Box: self._box, OneOf: self._one_of}.get(type(value)):
            return special(value)  # type: ignore[no-any-return, operator]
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
    Positions: lambda items, position, real: cursors.moved_to_item(
        iter(items) if real is None else real, position
    ),
    TableView: operator.call,
    Named: lambda kind, items: kind(*items),
    Closure: lambda code, scope, names, parts: build_function(
        code, scope.names, **dict(zip(names, parts, strict=True))
    ),
}
