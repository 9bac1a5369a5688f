"""Runs a kernel on just those stretches of a tile where a mask has something set."""

from typing import Any

from ..._kernels.tile import Tile, View
from ..._language.elements import Vector, uint8
from ..._language.lanes import any_lane
from ..._language.memory import address_of, call, load, on_stack, record_at
from .records import MAX_OPERANDS

_STRETCH = 32
_FLAGS = Vector(uint8, _STRETCH)


def skip_masked(tile_address: int, kernel: int) -> Any:
    """The mask is the last view, with contiguous rows."""
    tile, part = record_at(Tile, tile_address), on_stack(Tile, 1)[0]
    views, cols = tile.views, tile.cols
    if cols < 2 * _STRETCH:
        return call(kernel, tile_address)
    mask, whole = views[len(views) - 1], cols & -_STRETCH
    part.rows, part.views = 1, on_stack(View, MAX_OPERANDS)
    for row in range(tile.rows):
        flags, col = mask.address + row * mask.row_stride, 0
        while col < cols:
            while col < whole and not any_lane(load(_FLAGS, flags + col) != 0):
                col += _STRETCH
            first = col
            while col < whole and any_lane(load(_FLAGS, flags + col) != 0):
                col += _STRETCH
            col = cols if col == whole else col
            if first < col:
                part.cols = col - first
                for n in range(len(views)):
                    view, to = views[n], part.views[n]
                    to.address = view.address + row * view.row_stride + first * view.col_stride
                    to.row_stride, to.col_stride = view.row_stride, view.col_stride
                call(kernel, address_of(part))
    return 0
