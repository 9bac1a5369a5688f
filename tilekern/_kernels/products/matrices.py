"""The form for small matrices in the dtype of their sums. It reads them in place, a row to a vector.

Each row of a tile is one whole product of matrices, and its columns are that product's elements.
A larger result is tiled by its own rows and columns. A sum has at most one step of the order.
"""

from collections.abc import Callable
from typing import Any

from ..._ir.products import Order
from ..._language.elements import Lanes, Vector
from ..._language.lanes import fma, inlined, like, mapped
from ..._language.memory import load, read_only, store
from ..._language.target import Target
from ..tile import Tile
from .tiles import SIDE_VIEWS, Sizes, added, clamped

_X, _W = 6, 6 + SIDE_VIEWS  # The views of the factors' first terms.


def matrices(order: Order, target: Target) -> Callable[[int], int]:
    size, rows = order.size, 4 if target.has_fma else 1
    lanes, numbers = target.vector_bytes // size, tuple(range(rows))
    vector, one = Vector(order.dtype.compute, lanes), Vector(order.dtype.compute, 1)

    @inlined
    def multiplied(x: int, offset: int, w: Lanes) -> Lanes:
        return like(vector, load(one, x + offset)) * w

    @inlined
    def gained(total: Lanes, x: int, offset: int, w: Lanes) -> Lanes:
        return fma(like(vector, load(one, x + offset)), w, total)

    @inlined
    def lane_sum(
        lane: int, xs: Any, x_step: int, w: int, w_step: int, count: int, depth: int
    ) -> Any:
        term = 2 * lane
        sums = mapped(multiplied, xs, term * x_step, load(vector, w + term * w_step, count))
        if term + 1 < depth:
            second = load(vector, w + (term + 1) * w_step, count)
            return mapped(gained, sums, xs, (term + 1) * x_step, second)
        return sums

    def by_halves(apart: int) -> Any:
        """Return the function that sums a lane and those at multiples of `apart` from it."""
        if apart == order.lanes:
            return lane_sum
        half = by_halves(2 * apart)

        @inlined
        def total(
            lane: int, xs: Any, x_step: int, w: int, w_step: int, count: int, depth: int
        ) -> Any:
            sums = half(lane, xs, x_step, w, w_step, count, depth)
            if 2 * (lane + apart) < depth:
                return mapped(added, sums, half(lane + apart, xs, x_step, w, w_step, count, depth))
            return sums

        return total

    total = by_halves(1)

    @inlined
    def write(to: int, sums: Lanes, count: int) -> None:
        store(to, sums + 0, count)

    def kernel(address: int) -> int:
        tile = read_only(Tile, address)
        out, scratch, x, w = tile.views[0], tile.views[1].address, tile.views[_X], tile.views[_W]
        sizes = read_only(Sizes, tile.views[2].address)
        depth, x_row, w_col = sizes.depth, sizes.x_row, sizes.w_col
        cols = sizes.cols if sizes.rows > 1 else tile.cols
        x_step, w_step = (
            tile.views[_X + 1].address - x.address,
            tile.views[_W + 1].address - w.address,
        )
        height, pitch = sizes.rows, cols * size
        # Rows that share `w` are one tall matrix.
        is_tall = height == 1 and w.row_stride == 0
        out_row = out.row_stride if is_tall else pitch
        height, x_row = tile.rows if is_tall else height, x.row_stride if is_tall else x_row
        for matrix in range(1 if is_tall else tile.rows):
            ws, step = w.address + matrix * w.row_stride, w_step
            if w_col != size:
                for term in range(depth if w.row_stride or not matrix else 0):
                    for col in range(cols):
                        store(
                            scratch + term * pitch + col * size,
                            load(one, ws + term * w_step + col * w_col),
                        )
                ws, step = scratch, pitch
            for row in range(0, height, rows):
                xs = mapped(clamped, numbers, row, height, x.address + matrix * x.row_stride, x_row)
                for col in range(0, cols, lanes):
                    to, count = out.address + matrix * out.row_stride + col * size, cols - col
                    sums = total(0, xs, x_step, ws + col * size, step, count, depth)
                    mapped(write, mapped(clamped, numbers, row, height, to, out_row), sums, count)
        return 0

    return kernel
