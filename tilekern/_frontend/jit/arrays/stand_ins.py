"""What a traced function holds in place of an array that is not computed yet. No other code sees one."""

import ctypes
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..groups.nodes import Map, Node, Shape, dense_strides


class Decline(Exception):
    """The step is a break. A message says why."""


class Trivial(Decline):
    """The step is too small to be worth waiting for. NumPy does it, and that is no break."""


class Buffer:
    """The memory that an array and its views would have."""

    __slots__ = ("__weakref__", "array", "filling", "node", "strides")

    def __init__(self, node: Node, strides: Shape) -> None:
        self.node, self.strides = node, strides
        self.array: Any = None
        # A node that a plain call makes more quickly, with that call's arguments.
        self.filling: tuple[Node, Callable[..., Any], tuple[Any, ...]] | None = None


class Lazy:
    __slots__ = (
        "array",
        "buffer",
        "dtype",
        "is_scalar",
        "is_writeable",
        "offset",
        "shape",
        "strides",
        "view",
    )

    def __init__(self, buffer: Buffer, is_scalar: bool = False) -> None:
        self.buffer, self.is_scalar, self.is_writeable = buffer, is_scalar, not is_scalar
        self.shape, self.dtype, self.strides, self.offset = (
            buffer.node.shape,
            buffer.node.type,
            buffer.strides,
            0,
        )
        # How NumPy would make it.
        self.view: tuple[Callable[..., Any], Lazy, tuple[Any, ...]] | None = None
        self.array: Any = None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def viewed(self, function: Callable[..., Any], args: tuple[Any, ...]) -> "Lazy":
        """By one of NumPy's functions that never read. It is asked about an array without memory."""
        own = shadow(self.shape, self.dtype, self.strides, self.offset)
        own.flags.writeable = self.is_writeable
        seen = function(own, *args)
        if seen is own:
            return self
        view = Lazy(self.buffer)
        view.shape, view.strides, view.offset = (
            seen.shape,
            seen.strides,
            seen.ctypes.data - _NOWHERE,
        )
        view.dtype, view.is_writeable, view.view = (
            seen.dtype,
            seen.flags.writeable,
            (function, self, args),
        )
        return view

    def place(self) -> Map | None:
        """Its index in the buffer. None if no sum of steps gives that."""
        node = self.buffer.node
        if self.dtype != node.type:
            return None
        place, is_inside = _place(
            node.shape, self.buffer.strides, self.shape, self.strides, self.offset
        )
        is_flat = node.is_flat and self.buffer.strides == dense_strides(
            node.shape, self.dtype.itemsize
        )
        return place if is_inside or is_flat else None


class Selected:
    """`values[mask]`, whose length is not known. Ops on it are done on all the values."""

    __slots__ = ("array", "mask", "values")

    def __init__(self, values: Lazy, mask: Lazy) -> None:
        self.values, self.mask = values, mask
        self.array: Any = None


_NOWHERE = 1 << 12
_NO_MEMORY = (ctypes.c_char * 2**62).from_address(_NOWHERE)


class _Shadow(np.ndarray):
    def __repr__(self) -> str:
        return f"<{self.dtype} {self.shape} without memory>"

    __str__ = __repr__


def shadow(shape: Shape, dtype: Any, strides: Shape, offset: int = 0) -> Any:
    return _Shadow(shape, dtype, _NO_MEMORY, offset, strides)  # type: ignore[arg-type]


@functools.lru_cache(1024)
def _place(
    whole: Shape, dense: Shape, shape: Shape, strides: Shape, offset: int
) -> tuple[Map, bool]:
    """Also whether every index stays within its extent."""
    axes = sorted(
        (n for n, extent in enumerate(whole) if extent > 1), key=dense.__getitem__, reverse=True
    )
    starts, terms = [0] * len(whole), [list[tuple[int, int]]() for _ in whole]
    for axis in axes:
        starts[axis], offset = divmod(offset, dense[axis])
    for own, stride in enumerate(strides):
        rest = abs(stride) * (shape[own] > 1)
        for axis in axes:
            step, rest = divmod(rest, dense[axis])
            terms[axis] += [(own, step if stride > 0 else -step)] * bool(step)
    ends = [
        (start + sum(pick(0, step * (shape[own] - 1)) for own, step in steps), extent)
        for start, steps, extent in zip(starts, terms, whole, strict=True)
        for pick in (min, max)
    ]
    return tuple(zip(starts, map(tuple, terms), strict=True)), all(
        0 <= end < extent for end, extent in ends
    )


@functools.lru_cache(1024)
def order_like(shape: Shape, *operands: tuple[Shape, Shape]) -> tuple[int, ...]:
    """The axes of a new result from the outermost in, as NumPy lays it out beside operands of these
    shapes and strides.
    """
    if len(shape) < 2:
        return tuple(range(len(shape)))
    small = [
        shadow(tuple(min(n, 2) for n in own), "u1", tuple(map(abs, strides)))
        for own, strides in operands
    ]
    flags: Any = [["readonly"]] * len(small) + [["writeonly", "allocate", "no_subtype"]]
    made = np.nditer([*small, None], op_flags=flags, itershape=[min(n, 2) for n in shape]).operands[
        -1
    ]
    return tuple(
        sorted(range(len(shape)), key=lambda axis: (-made.strides[axis], shape[axis] == 1))
    )
