"""The kernel that decodes a tile of a quantized array. It serves every format, through its packer."""

from collections.abc import Callable

from ..._language.elements import Vector, float32
from ..._language.lanes import interleave
from ..._language.memory import address_of, load, on_stack, prefetch, read_only, span_at, store
from ..._language.target import Target
from ..tile import Template, Tile
from .tiles import COL_STEP, Side, open_side, pack, rounded_up, word_in

_ROOM, _ROOM_WORDS = 1024, 512  # The float32 that are decoded at a time.
_HALF_STEP, _ONE = Vector(float32, COL_STEP // 2), Vector(float32, 1)
_AHEAD = 4096  # The elements between what is read and what is prefetched, within a long row.


def _decode(
    side: Side, start: int, runs: int, stride: int, count: int, step: int, out: tuple[int, int, int]
) -> None:
    """`out` has the address of the first element, and the strides between runs and within one."""
    room, most = address_of(on_stack(int, _ROOM_WORDS)), min(rounded_up(count, COL_STEP), _ROOM)
    side.ahead = _AHEAD if count > _ROOM else stride * (_AHEAD // most)
    for run in range(0, runs, _ROOM // most):
        some = min(_ROOM // most, runs - run)
        for first in range(0, count, most):
            part = min(most, count - first)
            pack(
                side, start + run * stride + first * step, some, stride, part, step, room, 4 * most
            )
            for n in range(some):
                _put(
                    room + 4 * most * n, part, out[0] + (run + n) * out[1] + first * out[2], out[2]
                )


def _put(packed: int, count: int, to: int, stride: int) -> None:
    for first in range(0, count, COL_STEP):
        at = packed + 4 * first
        step = interleave(load(_HALF_STEP, at), load(_HALF_STEP, at + 2 * COL_STEP))
        if stride == 4:
            # The next piece's lines arrive while it is being decoded.
            prefetch(to + 4 * (first + _ROOM))
            prefetch(to + 4 * (first + _ROOM) + 64)
            store(to + 4 * first, step, count - first)
        else:
            store(at, step)
            for n in range(first, min(first + COL_STEP, count)):
                store(to + n * stride, load(_ONE, packed + 4 * n))


def _dequantizing(target: Target) -> Callable[[int], int]:
    """Its views are the out, whether the positions' columns are a table of offsets, and those of a side."""

    def kernel(address: int) -> int:
        tile, side = read_only(Tile, address), on_stack(Side, 1)[0]
        out, rows, cols = tile.views[0], tile.rows, tile.cols
        open_side(side, tile.views, 2)
        start, down, along = side.start, side.row_stride, side.col_stride
        is_gathered = word_in(tile.views[1]) != 0
        for col in range(cols if is_gathered else 1):
            place = start + (span_at(int, along, cols)[col] if is_gathered else 0)
            if is_gathered or (down == 1 and along != 1):  # The blocks run down the tile.
                to = out.address + col * out.col_stride, out.col_stride, out.row_stride
                _decode(side, place, 1 if is_gathered else cols, along, rows, down, to)
            else:
                to = out.address, out.row_stride, out.col_stride
                _decode(side, place, rows, down, cols, along, to)
        return 0

    return kernel


DEQUANTIZING = Template("dequantize", _dequantizing)
