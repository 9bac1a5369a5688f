"""The memory order of a result. NumPy itself decides it, on tiny arrays that are laid out alike."""

from typing import Any, NamedTuple

import numpy as np

from ..._schedule.groups.indices import Shape, dense_strides
from ..._schedule.groups.nodes import DType
from ..tracer.arrays import Array, by_stride


class Miniature(NamedTuple):
    """An array's layout at extents of at most 2. It has gaps unless the array is in C or Fortran order."""

    shape: Shape
    steps: Shape

    @classmethod
    def of(cls, x: Array) -> "Miniature":
        shape = tuple(2 if each > 1 else 1 for each in x.shape)
        unit = 1 if x.is_contiguous() or x.is_contiguous("F") else 2
        steps = zip(dense_strides(shape, unit, by_stride(x)), x.strides, strict=True)
        return cls(shape, tuple(step if stride else 0 for step, stride in steps))

    def ones(self, dtype: DType) -> Any:
        strides = [each * dtype.itemsize for each in self.steps]
        return np.ndarray(self.shape, dtype, np.ones(2 << len(self.shape), dtype), 0, strides)


def order_of(array: Any) -> list[int]:
    """List a real array's axes from the outermost in."""
    return sorted(range(array.ndim), key=lambda axis: -array.strides[axis])


def in_order(array: Any, order: list[int]) -> object:
    """Return the array, or else a copy that has this order."""
    if array.transpose(order).flags.c_contiguous:
        return array
    strides = dense_strides(array.shape, array.itemsize, order)
    copy = np.ndarray(array.shape, array.dtype, strides=strides)
    copy[...] = array
    return copy
