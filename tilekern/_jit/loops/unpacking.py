"""Turns a packed container back into a Python object, when its loop is left."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._runtime.platform import data_address, words_at
from ..tracer.unlisted import Unlisted
from . import frame
from .items import ItemType
from .packing import fields, has_tag, size_of, value_bytes
from .values import PYTHON_TYPES


class Records(Unlisted):
    """A copy of a slot's items, each with a field of this type at this offset."""

    def __init__(self, data: Any, item: ItemType, offset: int, objects: Sequence[object]) -> None:
        self._data, self._item, self._offset, self._objects = data, item, offset, objects

    def __len__(self) -> int:
        return len(self._data)

    def _column(self, dtype: Any, offset: int) -> Any:
        return self._data[:, offset : offset + np.dtype(dtype).itemsize].view(dtype)[:, 0]

    def as_list(self) -> list[Any]:
        return self._items(self._item, self._offset) if len(self) else []

    def as_array(self) -> Any:
        found = [*fields(self._item, self._offset)]
        is_flat = all(member.dtype is not None for member in self._item.members)
        if not (len(self) and is_flat) or len({dtype for dtype, _ in found}) > 1:
            return np.array(self.as_list())
        columns = [self._column(*field) for field in found]
        return np.stack(columns, 1) if self._item.members else columns[0].copy()

    def _items(self, item: ItemType, offset: int) -> list[Any]:
        if item.dtype is None:
            starts = (
                offset + sum(map(size_of, item.members[:n])) for n in range(len(item.members))
            )
            return [*zip(*map(self._items, item.members, starts), strict=True)]
        values = self._column(item.dtype, offset)
        if not has_tag(item.dtype):
            return [*values]
        tags = self._column(np.int64, offset + value_bytes(item.dtype))
        are_numpys = (tags & 1).astype(bool) | (item.dtype not in PYTHON_TYPES)
        is_mostly_numpy = 2 * np.count_nonzero(are_numpys) > len(tags)
        numbers = [*values] if is_mostly_numpy else values.tolist()
        for n in np.flatnonzero(are_numpys != is_mostly_numpy).tolist():
            numbers[n] = values.item(n) if is_mostly_numpy else values[n]
        known = np.flatnonzero(tags >= 0)
        for n, place in zip(known.tolist(), (tags[known] >> 1).tolist(), strict=True):
            numbers[n] = self._objects[place]
        return numbers


def unpacked(
    kind: type,
    types: tuple[ItemType | None, ItemType | None],
    entry: int,
    original: Any,
    objects: Sequence[object],
) -> Any:
    """Return a dict or a set, or the `Records` of a list. `entry` is the address of the slot's words.

    `types` are those of the keys and of the items. An original gets the new keys, in the order of adding.
    """
    key, item = (known or ItemType(tuple) for known in types)
    (address,), (count,) = (words_at(entry + field, 1) for field in (frame.ADDRESS, frame.COUNT))
    start = 0 if kind is list else frame.WORD + size_of(key)
    data = np.empty((count, start + size_of(item)), np.uint8)
    ctypes.memmove(data_address(data), address, data.nbytes)
    items = Records(data, item, start, objects)
    if kind is list:
        return items
    table = kind() if original is None else original
    keys = Records(data, key, frame.WORD, objects).as_list()
    if kind is set:
        table.update(keys)
    else:
        dict.update(table, zip(keys, items.as_list(), strict=True))
    return table
