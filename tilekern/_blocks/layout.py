"""Which shapes the codes and the scales of an array have."""

import operator
from typing import Any, NamedTuple, TypeAlias

from .._ir.dtypes.blocks import FORMATS, BlockFormat

Shape: TypeAlias = tuple[int, ...]
Block: TypeAlias = tuple[int | None, int | None] | None


class Layout(NamedTuple):
    format: BlockFormat
    shape: Shape
    block: Block

    @property
    def extents(self) -> tuple[int | None, ...]:
        """Of a block, on each axis. None is the whole axis."""
        own = (self.format.block,) if self.format.block else self.block
        rank = len(self.shape)
        return (1,) * (rank - len(own)) + own if own else (None,) * rank

    @property
    def scales(self) -> Shape:
        return tuple(map(blocks_in, self.shape, self.extents))

    @property
    def data(self) -> Shape:
        if not self.format.block:
            return (*self.shape[:-1], blocks_in(self.shape[-1] * self.format.element.bits, 8))
        return (*self.shape[:-1], self.scales[-1] * self.format.bytes.parts)


def blocks_in(length: int, extent: int | None) -> int:
    return -(-length // extent) if extent else 1


def format_named(op: str, name: Any) -> BlockFormat:
    if not isinstance(name, str) or name not in FORMATS:
        raise ValueError(f"{op}: format must be one of {', '.join(FORMATS)}, not {name!r}")
    return FORMATS[name]


def layout_of(op: str, form: BlockFormat, shape: Shape, block: Any) -> Layout:
    block = _checked_block(op, form, block)
    if len(shape) < (least := 2 if block else 1):
        wanted = "two axes for block=" if least > 1 else "an axis"
        raise ValueError(f"{op}: the array needs {wanted}, but its shape is {shape}")
    return Layout(form, shape, block)


def _checked_block(op: str, form: BlockFormat, block: Any) -> Block:
    if block is None or (type(block) is int and block == form.block):
        return None
    if form.block:
        raise ValueError(f"{op}: block is always {form.block} in {form.name}; leave it out")
    try:
        rows, cols = (each if each is None else operator.index(each) for each in block)
        if all(each is None or each > 0 for each in (rows, cols)):
            return rows, cols
    except (TypeError, ValueError):
        pass
    raise ValueError(
        f"{op}: block must be two positive extents or None, such as (128, 128) or (1, None), "
        f"not {block!r}"
    )
