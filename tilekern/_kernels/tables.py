"""An op of one byte as a table: its own kernel maps every byte once, and the data is looked up."""

from collections.abc import Callable
from typing import Any

from .._language.elements import Lanes, Vector, int64, uint8
from .._language.lanes import each, lane_numbers, largest_lane, look_up, select
from .._language.memory import load, read_only, store
from .._language.target import Target
from .tile import Kernel, Template, Tile

ENTRIES = 256
_ONE, _SIXTEEN = Vector(uint8, 1), Vector(uint8, 16)


def _write_every_byte(address: int) -> int:
    start = read_only(Tile, address).views[0].address
    for first in range(0, ENTRIES, 16):
        store(start + first, lane_numbers(_SIXTEEN) + first)
    return 0


def _piece(table: int, first: int) -> Lanes:
    return load(_SIXTEEN, table + first)


_PIECE_READERS, _PIECE_STARTS = (_piece,) * 16, tuple(range(0, ENTRIES, 16))


def _in_pieces(table: int) -> Any:
    return each(_PIECE_READERS, table, _PIECE_STARTS)


def _among(first: int, count: int) -> Callable[..., Lanes]:
    """Reads the entries that bytes number, from `count` pieces."""
    if count == 1:
        return lambda pieces, numbers: look_up(pieces[first], numbers & 15)
    half = count // 2
    lower, upper = _among(first, half), _among(first + half, half)
    return lambda pieces, numbers: select(
        numbers & (16 * half) == 0, lower(pieces, numbers), upper(pieces, numbers)
    )


def _in_memory(table: int) -> Any:
    return table


def _one_entry(table: int, number: Lanes) -> Lanes:
    return load(_ONE, table + largest_lane(int64(number)))


def _look_up(target: Target) -> Callable[[int], int]:
    """The views are the data, the table and the output."""
    lanes = target.vector_bytes if target.vector_bytes >= 32 else 1
    vector = Vector(uint8, lanes)
    opened, entries = (_in_pieces, _among(0, 16)) if lanes > 1 else (_in_memory, _one_entry)

    def kernel(address: int) -> int:
        tile = read_only(Tile, address)
        source, to, cols = tile.views[0], tile.views[2], tile.cols
        table = opened(tile.views[1].address)
        for row in range(tile.rows):
            read, write = source.address + row * source.row_stride, to.address + row * to.row_stride
            for col in range(0, cols, lanes):
                numbers = load(vector, read + col, cols - col)
                store(write + col, entries(table, numbers), cols - col)
        return 0

    return kernel


EVERY_BYTE: Kernel = Template("table_every_byte", lambda target: _write_every_byte)
LOOK_UP: Kernel = Template("table_look_up", _look_up)
