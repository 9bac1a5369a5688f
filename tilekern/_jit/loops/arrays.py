"""Makes the arrays that a compiled loop holds at an exit."""

import ctypes
import types
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..._runtime.platform import data_address

Array: TypeAlias = np.ndarray[Any, Any]


class Described(NamedTuple):
    """The values of a `View`'s fields."""

    dtype: np.dtype[Any]
    identity: int
    source: int
    slot: int
    owner: int
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    is_read_only: bool
    is_mapped: bool

    @property
    def bounds(self) -> tuple[int, int]:
        reaches = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        low, high = sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches)
        return self.address + low, self.address + high + self.dtype.itemsize


def object_at(address: int) -> Any:
    return ctypes.cast(address, ctypes.py_object).value


def arrays_for(
    views: list[Described], published: list[tuple[Described, Array]], inputs: Sequence[Array]
) -> list[Array]:
    """Return an array for each description. Temporaries are copied, and views of one share its copy."""
    # For each slot, a copy and the original's address.
    copies = {view.slot: (copy, view.address) for view, copy in published if view.slot}
    temporaries = [view for view in views if view.slot and not view.owner]
    for view in sorted(temporaries, key=lambda view: bool(view.identity)):
        if view.slot not in copies:
            copies[view.slot] = _copied(
                view, [other for other in temporaries if other.slot == view.slot]
            )
    built: dict[tuple[Any, ...], Array] = {}
    for view in views:
        if view not in built:
            if view.slot and not view.owner:
                base, start = copies[view.slot]
            else:
                base = object_at(view.owner) if view.owner else inputs[view.source]
                start = data_address(base)
            built[view] = _view(base, view.address - start, view) if view.identity else base
    return [built[view] for view in views]


def _copied(first: Described, views: list[Described]) -> tuple[Array, int]:
    """Copy a temporary, or if the loop holds only views of it, the memory that those reach."""
    if first.identity:
        lows, highs = zip(
            *[view.bounds for view in views if all(view.shape)] or [(0, 0)], strict=True
        )
        copy, start = np.empty(max(highs) - min(lows), np.uint8), min(lows)
    else:
        strides = first.strides if all(first.shape) else None
        copy, start = np.ndarray(first.shape, first.dtype, strides=strides), first.address
    ctypes.memmove(data_address(copy), start, copy.nbytes)
    return copy, start


def _view(base: Array, offset: int, view: Described) -> Array:
    dtype, shape, strides = view.dtype, view.shape, view.strides
    if base.flags.forc and all(shape):
        array: Array = np.ndarray(shape, dtype, base, offset, strides)
    else:
        data = data_address(base) + (offset if all(shape) else 0), not base.flags.writeable
        layout = {"typestr": f"V{dtype.itemsize}", "shape": shape, "strides": strides}
        interface = {"data": data, "version": 3, **layout}
        array = np.asarray(types.SimpleNamespace(__array_interface__=interface, base=base)).view(
            dtype
        )
    if view.is_mapped:
        array = array.view(np.memmap)
        array.__array_finalize__(base)
    if view.is_read_only:
        array.flags.writeable = False
    return array
