"""What a loop knows of its containers: the types of their items, and which of them are packed.

Containers that come from the same place, their *origin*, are compiled alike. One that only the loop's
variables hold, and whose items are numbers or tuples of one type, is *packed* into a slot if its keys are
integers. Any other stays a Python object, and is read and written through the C API.
"""

import collections
import itertools
import types
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ..._schedule.groups.nodes import DType
from .. import policy
from ..tracer.values import Value
from .code import ONE
from .values import PYTHON_TYPES, Container, Scalar, View, dtype_of

SEQUENCES = list, collections.deque
MAPPINGS = dict, collections.defaultdict, collections.Counter
CONTAINERS = *SEQUENCES, *MAPPINGS, set
_MOST_TYPES, _MOST_SAMPLED, _MOST_DEPTH, _MOST_MEMBERS = 4, 8, 3, 16
_NUMBERS = {kind: dtype for dtype, kind in PYTHON_TYPES.items()}


class ItemType(NamedTuple):
    kind: type  # `Scalar` stands for any number, and `object` for what a loop cannot look into.
    dtype: DType | None = None
    members: tuple["ItemType", ...] = ()  # Of a tuple. In a sample, also the types in a container.
    keys: tuple["ItemType", ...] = ()  # In a sample, those of a dict or a set.
    order: tuple[int, ...] = ()  # An array is dense in this order of its axes.
    units: tuple[bool, ...] = ()  # Which of its extents are 1.
    origin: int = -1

    @property
    def is_packable(self) -> bool:
        is_tuple = self.kind is tuple and bool(self.members)
        return self.kind is Scalar or (
            is_tuple and all(member.is_packable for member in self.members)
        )

    @property
    def is_integral(self) -> bool:
        if self.kind is tuple:
            return all(member.is_integral for member in self.members)
        return self.dtype is not None and self.dtype.kind in "biu"


ANYTHING = ItemType(object)
INERT = ItemType(object, origin=0)  # Comparing or dropping it runs none of the user's code.


def type_of(value: Value) -> ItemType:
    """Return the type of one of the loop's values."""
    if isinstance(value, Scalar):
        return ItemType(Scalar, value.dtype)
    if type(value) is tuple:
        return ItemType(tuple, members=tuple(map(type_of, value)))
    if isinstance(value, View) and value.is_dense and not value.is_mapped:
        units = tuple(extent == ONE for extent in value.shape)
        return ItemType(np.ndarray, value.dtype, order=value.order, units=units)
    if isinstance(value, Container):
        return ItemType(value.type, origin=value.origin)
    if isinstance(value, View) or type(value) in (str, bytes):
        return INERT
    return ItemType(types.NoneType) if value is None else ANYTHING


def sampled(item: Any, depth: int = _MOST_DEPTH) -> ItemType:
    """Return the type of an object. A container's has the types of a few of its items."""
    kind = type(item)
    if (dtype := _NUMBERS[kind] if kind in _NUMBERS else dtype_of(kind)) is not None:
        return ItemType(Scalar, dtype)
    if kind is tuple and depth and len(item) <= _MOST_MEMBERS:
        return ItemType(tuple, members=tuple(sampled(member, depth - 1) for member in item))
    # Groups are quicker on a large array, and a loop could not tell that from an item's extents.
    if (
        kind is np.ndarray
        and item.size <= policy.MOST_CALLED
        and id(item.dtype) == id(dtype_of(item.dtype.type))
    ):
        order = tuple(sorted(range(item.ndim), key=lambda axis: -item.strides[axis]))
        order = tuple(range(item.ndim)) if item.flags.c_contiguous else order
        if item.flags.writeable and item.transpose(order).flags.c_contiguous:
            return ItemType(kind, item.dtype, order=order, units=tuple(n == 1 for n in item.shape))
    if kind in CONTAINERS and depth:
        return contents_of(item, depth - 1)
    if kind in (str, bytes) or (kind is np.ndarray and not item.dtype.hasobject):
        return INERT
    return ItemType(kind) if item is None else ANYTHING


def contents_of(container: Any, depth: int = _MOST_DEPTH) -> ItemType:
    def types_among(items: Iterable[object]) -> tuple[ItemType, ...]:
        found = {sampled(item, depth) for item in itertools.islice(items, _MOST_SAMPLED)}
        return tuple(sorted(found, key=repr) if len(found) > 1 else found)

    kind = type(container)
    if kind is set:
        return ItemType(kind, keys=types_among(container))
    if kind in MAPPINGS:
        return ItemType(kind, members=types_among(container.values()), keys=types_among(container))
    ends = itertools.islice(container, _MOST_SAMPLED // 2), reversed(container)
    return ItemType(kind, members=types_among(itertools.chain(*ends)))


class Relearn(Exception):
    """The pass has treated a container otherwise than it must, and starts over."""


class Catalog:
    """What has been learned about the containers. It is kept across the translator's passes."""

    def __init__(self) -> None:
        self._origins: dict[Hashable, int] = {}
        self.items: dict[int, list[ItemType]] = collections.defaultdict(list)
        self.keys: dict[int, list[ItemType]] = collections.defaultdict(list)
        self.boxed: set[int] = set()  # The origins that cannot be packed.
        self.made: set[int] = set()  # The origins inside the loop.
        # The containers from outside that the compiled code reads. The tracer reads any other on entry.
        # These are ids, since a reference would make the container look shared.
        self.opened: set[int] = set()
        self.opens_all = False  # One container has been reached through another.

    def count(self) -> int:
        return sum(map(len, (*self.items.values(), *self.keys.values())))

    def origin(self, place: Hashable) -> int:
        return self._origins.setdefault(place, len(self._origins))

    def learn(self, origin: int, sample: ItemType) -> None:
        for table, found in (self.items, sample.members), (self.keys, sample.keys):
            for item in found:
                self._add(table[origin], self._linked(origin, item))

    def _linked(self, place: Hashable, item: ItemType) -> ItemType:
        """Give each container in a sampled item an origin of its own."""
        if item.kind is tuple:
            members = (self._linked((place, n), member) for n, member in enumerate(item.members))
            return item._replace(members=tuple(members))
        if item.kind not in CONTAINERS:
            return item
        origin = self.origin((place, item.kind))
        self.boxed.add(origin)
        self.learn(origin, item)
        return ItemType(item.kind, origin=origin)

    def note(self, origin: int, item: ItemType, *, is_key: bool = False) -> None:
        """Note that the loop puts such an item into the containers of this origin."""
        self._add((self.keys if is_key else self.items)[origin], item)

    def _add(self, known: list[ItemType], item: ItemType) -> None:
        if item not in known and len(known) >= _MOST_TYPES and not item.is_packable:
            item = ANYTHING
        if item not in known and (len(known) < _MOST_TYPES or item is ANYTHING):
            known.append(item)

    def reached(self, types: Iterable[ItemType]) -> set[ItemType]:
        """Return these types, and those of all that is inside them."""
        found, pending = set(), [*types]
        while pending:
            if (item := pending.pop()) not in found:
                found.add(item)
                pending += item.members
                if item.kind in CONTAINERS:
                    pending += *self.items[item.origin], *self.keys[item.origin]
        return found

    def is_packable(self, origin: int) -> bool:
        items, keys = self.items[origin], self.keys[origin]
        is_uniform = len(items) < 2 and len(keys) < 2 and all(key.is_integral for key in keys)
        return is_uniform and all(item.is_packable for item in (*items, *keys))

    def require_boxed(self, origin: int) -> None:
        if origin not in self.boxed:
            self.boxed.add(origin)
            raise Relearn

    def open_all(self) -> None:
        if not self.opens_all:
            self.opens_all = True
            raise Relearn
