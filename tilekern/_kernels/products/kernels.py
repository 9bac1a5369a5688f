"""A form of product as a kernel."""

from collections.abc import Callable
from typing import NamedTuple

from ..._ir.dtypes.table import DType
from ..._ir.products import Factor, order_in
from ..._language.target import Target
from . import across, across_panels, along, matrices, tiles

_NAMES = (
    "stream_one",
    "stream",
    "panels",
    "stream_across",
    "panels_across",
    "pairs",
    "pairs_across",
    "matrices",
)
PACKED = {
    tiles.STREAM_ONE: tiles.PANELS,
    tiles.STREAM: tiles.PANELS,
    tiles.STREAM_ACROSS: tiles.PANELS_ACROSS,
}
"""For each form that streams, the one that packs the same tiles."""
STREAMS = tuple(PACKED)


class Multiplier(NamedTuple):
    form: int
    dtype: DType
    streamed: Factor | None  # The other forms serve every factor, through its packer.

    @property
    def name(self) -> str:
        source = f"__{self.streamed.name}" if self.streamed else ""
        return f"product_{_NAMES[self.form]}{source}__to__{self.dtype}"

    def source(self, target: Target) -> Callable[[int], int]:
        order, form = order_in(self.dtype), self.form
        # Where each term is a library call, streaming gains nothing, and would only add to a wheel's size.
        if self.streamed is None or not target.has_fma:
            return {
                tiles.PANELS: along.panels,
                tiles.PANELS_ACROSS: across_panels.panels_across,
                tiles.PAIRS: along.pairs,
                tiles.PAIRS_ACROSS: across.pairs_across,
                tiles.MATRICES: matrices.matrices,
            }[PACKED.get(form, form)](order, target)
        if form == tiles.STREAM_ACROSS:
            return across.stream_across(self.streamed, order, target)
        rows = 4 if form == tiles.STREAM else 1
        return along.stream(rows, self.streamed, order, target)
