"""Moves several operands at once, where they are neighbouring columns of one array.

A group that unrolls a short last axis has such operands. Block transposes replace their strided moves.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from .._language.elements import Element, Lanes, Vector
from .._language.lanes import inlined, mapped, transpose
from .._language.memory import load, read_only, record_at, store
from .._language.target import Target
from .tile import Tile, View

LEAST_COLUMNS = 3
_SIDE = 8


class ColumnMoves(NamedTuple):
    """View 0 points to the number of moves, and the others are a source and a target for each.

    One side of every move is a buffer with contiguous rows. The operands may have any addresses.
    """

    itemsize: int
    reads: bool  # The sources are the operands.

    @property
    def name(self) -> str:
        return f"move_columns_{'in' if self.reads else 'out'}__{self.itemsize}"

    def source(self, target: Target) -> Callable[[int], int]:
        size, item = self.itemsize, Element("uint", 8 * self.itemsize)
        side = min(_SIDE, target.vector_bytes // size)
        vector, one, lines = Vector(item, side), Vector(item, 1), tuple(range(side))
        # Only AVX-512 moves a part of a vector quickly.
        least = LEAST_COLUMNS if target.masks_memory else side
        operand, buffer = (1, 2) if self.reads else (2, 1)

        @inlined
        def buffer_at(line: int, views: list[View], first: int, count: int, row: int) -> int:
            view = views[buffer + 2 * (first + min(line, count - 1))]
            return view.address + row * view.row_stride

        @inlined
        def read(start: int, offset: int, count: int) -> Lanes:
            return load(vector, start + offset, count)

        @inlined
        def write(start: int, items: Lanes, offset: int, count: int) -> None:
            store(start + offset, items, count)

        @inlined
        def keep(line: int, start: int, items: Lanes, offset: int, count: int) -> None:
            if line < count:
                store(start + offset, items)

        @inlined
        def block_in(places: Any, at: int, buffers: Any, offset: int, count: int) -> None:
            mapped(keep, lines, buffers, transpose(mapped(read, places, at, count)), offset, count)

        @inlined
        def block_out(places: Any, at: int, buffers: Any, offset: int, count: int) -> None:
            mapped(write, places, transpose(mapped(read, buffers, offset, side)), at, count)

        block = block_in if self.reads else block_out

        def by_blocks(tile: Tile, first: int, count: int) -> None:
            """The last block overlaps the one before."""
            view = tile.views[operand + 2 * first]
            places = mapped(_times, lines, view.col_stride)
            for row in range(tile.rows):
                buffers = mapped(buffer_at, lines, tile.views, first, count, row)
                for start in range(0, tile.cols, side):
                    col = min(start, tile.cols - side)
                    at = view.address + row * view.row_stride + col * view.col_stride
                    block(places, at, buffers, col * size, count)

        def by_items(tile: Tile, source: View, to: View) -> None:
            for row in range(tile.rows):
                at, put = source.address + row * source.row_stride, to.address + row * to.row_stride
                for col in range(tile.cols):
                    store(put + col * to.col_stride, load(one, at + col * source.col_stride))

        def follows(view: View, before: View) -> Any:
            has_strides = (view.row_stride ^ before.row_stride) | (
                view.col_stride ^ before.col_stride
            )
            return has_strides == 0 and view.address == before.address + size

        def kernel(address: int) -> int:
            tile = read_only(Tile, address)
            views, first = tile.views, 0
            moves = record_at(View, views[0].address).address
            while first < moves:
                count, at = 1, operand + 2 * first
                while (
                    count < min(side, moves - first)
                    and tile.cols >= side
                    and follows(views[at + 2 * count], views[at + 2 * count - 2])
                ):
                    count += 1
                if count >= least:
                    by_blocks(tile, first, count)
                else:
                    count = 1
                    by_items(tile, views[1 + 2 * first], views[2 + 2 * first])
                first += count
            return 0

        return kernel


@inlined
def _times(line: int, stride: int) -> int:
    return line * stride
