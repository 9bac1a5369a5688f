"""Any kernel, compiled for tiles whose extents and strides are known."""

from collections.abc import Callable
from typing import NamedTuple

from .._language.memory import read_only
from .._language.target import Target
from .tile import Kernel, Tile


class Fixed(NamedTuple):
    """Other tiles, such as the last, go to a second copy: their size follows the thread count."""

    general: Kernel
    rows: int
    cols: int
    row_strides: tuple[int, ...]

    @property
    def name(self) -> str:
        import hashlib

        strides = hashlib.sha256(repr(self.row_strides).encode()).hexdigest()
        return f"{self.general.name}__fixed_{self.rows}x{self.cols}_{strides[:16]}"

    def source(self, target: Target) -> Callable[[int], int]:
        # Two functions that are each called once are both inlined.
        fixed, general = self.general.source(target), self.general.source(target)
        assert callable(fixed)
        assert callable(general)
        rows, cols, has_strides = self.rows, self.cols, _having(self.row_strides)

        def kernel(address: int) -> int:
            tile = read_only(Tile, address)
            if tile.rows == rows and tile.cols == cols and has_strides(tile):
                return fixed(address)
            return general(address)

        return kernel


def _having(strides: tuple[int, ...]) -> Callable[[Tile], bool]:
    if not strides:
        return lambda tile: True
    last, stride, has_others = len(strides) - 1, strides[-1], _having(strides[:-1])
    return lambda tile: has_others(tile) and tile.views[last].row_stride == stride
