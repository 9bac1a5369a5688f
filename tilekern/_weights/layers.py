"""One layer's tensors, from which a scheme takes those that make its weight."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._blocks.layout import Block, Shape, blocks_in
from .._blocks.quantized import Quantized
from .stored import Array

WIDE_FLOATS = "float32", "bfloat16", "float16"


class Layer:
    def __init__(self, prefix: str, tensors: dict[str, Array]) -> None:
        """The tensors are by the last part of their names, and `prefix` ends in its dot."""
        self.prefix, self.tensors = prefix, tensors

    def __contains__(self, leaf: str) -> bool:
        return leaf in self.tensors

    def take(self, leaf: str, *dtypes: str, shape: Shape | None = None) -> Array:
        if leaf not in self:
            raise ValueError(f"{self.prefix}{leaf} is missing")
        tensor = self.tensors.pop(leaf)
        if dtypes and tensor.dtype.name not in dtypes:
            raise ValueError(f"{leaf} must be {' or '.join(dtypes)}, not {tensor.dtype}")
        if shape is not None and tensor.shape != shape:
            raise ValueError(f"{leaf} must have the shape {shape}, not {tensor.shape}")
        return tensor

    def take_matrix(self, leaf: str, *dtypes: str) -> Array:
        """It may be a stack of them. An empty one could claim extents that no bytes bear out."""
        if (tensor := self.take(leaf, *dtypes)).ndim < 2 or not tensor.size:
            raise ValueError(
                f"{leaf} must be a matrix with elements, but has the shape {tensor.shape}"
            )
        return tensor

    def take_number(self, leaf: str) -> np.float32:
        if (tensor := self.take(leaf, *WIDE_FLOATS)).size != 1:
            raise ValueError(f"{leaf} must be one number, but has the shape {tensor.shape}")
        return np.float32(tensor.item())

    def check_grouping(self, leaf: str, inputs: int, group: int | None) -> None:
        """Take each input's group, if it is stored."""
        if leaf in self:
            groups = self.take(leaf, "int32", "int64", shape=(inputs,))
            if (groups != np.arange(inputs) // min(group or inputs, inputs)).any():
                raise ValueError(
                    f"{leaf} reorders the groups (act-order), which tilekern cannot hold"
                )


def fitting_block(shape: Shape, scales: Array, blocks: Iterable[Block]) -> Block:
    """Return the block that gives so many scales: the whole array, a row, or one of the config's."""
    if scales.size == 1:
        return None
    if scales.shape in (shape[:-1], (*shape[:-1], 1)):
        return 1, None
    fits = {
        block
        for block in [(None, None), *blocks]
        if block and scales.shape == (*shape[:-2], *map(blocks_in, shape[-2:], block))
    }
    exact = [
        each for each in fits if not (shape[-2] % (each[0] or 1) or shape[-1] % (each[1] or 1))
    ]
    if not exact and len(fits) != 1:
        raise ValueError(
            f"scales of shape {scales.shape} fit {len(fits)} of the config's blocks, for a weight of "
            f"shape {shape}"
        )
    return min(exact or fits, key=str)


def as_block(extents: Any) -> Block:
    if (
        type(extents) is not list
        or [type(each) is int and each > 0 for each in extents] != [True] * 2
    ):
        raise ValueError(
            f"a block must be two positive integers, but the config has {extents!r:.60}"
        )
    return extents[0], extents[1]


def scaled_bytes(
    codes: Array, scales: Array, blocks: Iterable[Block], zero_points: Array | None = None
) -> Quantized:
    """Of int8 or float8 codes."""
    block = fitting_block(codes.shape, scales, blocks)
    format = "int8" if codes.dtype == np.int8 else "fp8"
    return Quantized(format, codes, scales, shape=codes.shape, block=block, zero_points=zero_points)
