"""Any kernel, compiled for tiles whose extents and strides are known."""

from collections.abc import Callable
from typing import NamedTuple

from .._language.lanes import each
from .._language.memory import assume, read_only
from .._language.target import Target
from .tile import Kernel, Tile, View


class Fixed(NamedTuple):
    general: Kernel
    rows: int  # 0 where tiles differ
    cols: int
    row_strides: tuple[int, ...]
    col_strides: tuple[int, ...]

    @property
    def name(self) -> str:
        import hashlib

        strides = hashlib.sha256(repr((self.row_strides, self.col_strides)).encode()).hexdigest()
        return f"{self.general.name}__fixed_{self.rows}x{self.cols}_{strides[:16]}"

    def source(self, target: Target) -> Callable[[int], int]:
        general, rows, cols = self.general.source(target), self.rows, self.cols
        row_strides, col_strides = self.row_strides, self.col_strides
        numbers, assumers = tuple(range(len(row_strides))), (_assume_strides,) * len(row_strides)

        def kernel(address: int) -> int:
            tile = read_only(Tile, address)
            if rows:
                assume(tile.rows == rows)
            if cols:
                assume(tile.cols == cols)
            each(assumers, tile.views, numbers, row_strides, col_strides)
            return general(address)

        return kernel


def _assume_strides(views: list[View], number: int, row_stride: int, col_stride: int) -> None:
    assume(views[number].row_stride == row_stride)
    assume(views[number].col_stride == col_stride)
