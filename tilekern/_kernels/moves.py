"""Kernels that only move items: into tile buffers, and from them to strided or masked outputs."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

from .._language.elements import Element, Lanes, Vector, uint8, uint32
from .._language.lanes import any_lane, each, lane_numbers, like, look_up, shuffle, transpose
from .._language.memory import External, load, read_only, span_at, store, store_where
from .._language.target import Target
from .tile import Tile

STEPS = (-1, 1, 2, 3, 4)
"""Source strides, in items, that have a vector kernel."""

Form: TypeAlias = Literal[
    "strided",
    "gather",
    "scatter",
    "step",
    "transpose",
    "spread",
    "repeat",
    "where",
    "where_strided",
    "where_scatter",
]
_Source: TypeAlias = Callable[[int], int]
_SHORT_ROW_BYTES = 16
_memmove = External("memmove")


class Move(NamedTuple):
    """Copies view 0 to the last view. The `where` forms have a mask between them.

    The odd side of a gather or a scatter has, for its `col_stride`, the address of a table of offsets.
    """

    form: Form
    itemsize: int
    step: int = 0

    @property
    def name(self) -> str:
        step = str(self.step).replace("-", "_back") if self.step else ""
        return f"move_{self.form}{step}__{self.itemsize}"

    @property
    def is_scalar(self) -> bool:
        return self.form.endswith(("strided", "gather", "scatter"))

    def source(self, target: Target) -> _Source:
        item = Element("uint", 8 * self.itemsize)
        lanes = max(2, target.vector_bytes // self.itemsize)
        forms: dict[Form, Callable[[], _Source]] = {
            "strided": lambda: _item_by_item(item, _by_stride, _by_stride),
            "gather": lambda: _item_by_item(item, _by_table, _by_stride),
            "scatter": lambda: _item_by_item(item, _by_stride, _by_table),
            "step": lambda: _stepped(Vector(item, lanes), self.step),
            "transpose": lambda: _transposed(Vector(item, block_side(self.itemsize))),
            "spread": lambda: _spread(item, target.vector_bytes),
            "repeat": lambda: _repeated(Vector(uint8, target.vector_bytes)),
            "where": lambda: _masked(Vector(item, lanes), _by_stride),
            "where_strided": lambda: _masked(Vector(item, 1), _by_stride),
            "where_scatter": lambda: _masked(Vector(item, 1), _by_table),
        }
        return forms[self.form]()


def block_side(itemsize: int) -> int:
    """The side of the blocks that `transpose` moves."""
    return min(8, 32 // itemsize)


def _by_stride(stride: int, col: int) -> int:
    return col * stride


def _by_table(table: int, col: int) -> Any:
    return span_at(int, table, col + 1)[col]


def _item_by_item(item: Element, read_at: Any, write_at: Any) -> _Source:
    one = Vector(item, 1)

    def kernel(address: int) -> int:
        tile = read_only(Tile, address)
        source, to, cols = tile.views[0], tile.views[1], tile.cols
        read_stride, write_stride = source.col_stride, to.col_stride
        for row in range(tile.rows):
            read, write = source.address + row * source.row_stride, to.address + row * to.row_stride
            if cols & 1:
                store(write, load(one, read))
            for col in range(cols & 1, cols, 2):
                first = load(one, read + read_at(read_stride, col))
                second = load(one, read + read_at(read_stride, col + 1))
                store(write + write_at(write_stride, col), first)
                store(write + write_at(write_stride, col + 1), second)
        return 0

    return kernel


def _stepped(vector: Vector, step: int) -> _Source:
    """Reads the gaps between the items too, but nothing outside the first and the last."""
    lanes, size, one = vector.length, vector.element.bits // 8, Vector(vector.element, 1)
    window = Vector(vector.element, abs(step) * lanes)
    first = 0 if step > 0 else lanes - 1  # where the first item is in the window
    picks = tuple(first + step * lane for lane in range(lanes))
    margin = lanes + (step > 1)  # a window ends in a gap, so another item must follow it

    def kernel(address: int) -> int:
        tile = read_only(Tile, address)
        source, to, cols = tile.views[0], tile.views[1], tile.cols
        for row in range(tile.rows):
            read, write = source.address + row * source.row_stride, to.address + row * to.row_stride
            col = 0
            while col + margin <= cols:
                items = load(window, read + (col * step - first) * size)
                store(write + col * size, shuffle(items, picks))
                col += lanes
            if step == 1 and col < cols:
                store(write + col * size, load(vector, read + col * size, cols - col), cols - col)
                continue
            for last in range(col, cols):
                store(write + last * size, load(one, read + last * step * size))
        return 0

    return kernel


def _transposed(vector: Vector) -> _Source:
    """For a source that is contiguous down its columns. The last block overlaps the one before."""
    side, size = vector.length, vector.element.bits // 8
    item_by_item = _item_by_item(vector.element, _by_stride, _by_stride)

    def read(start: int, stride: int, line: int) -> Lanes:
        return load(vector, start + line * stride)

    def write(start: int, stride: int, line: int, items: Lanes) -> None:
        store(start + line * stride, items)

    readers, writers, lines = (read,) * side, (write,) * side, tuple(range(side))

    def kernel(address: int) -> int:
        tile = read_only(Tile, address)
        rows, cols, source, to = tile.rows, tile.cols, tile.views[0], tile.views[1]
        if rows < side or cols < side:
            return item_by_item(address)
        read_stride, write_stride = source.col_stride, to.row_stride
        for col_block in range(0, cols, side):
            col = min(col_block, cols - side)
            read_at, write_at = source.address + col * read_stride, to.address + col * size
            for row_block in range(0, rows, side):
                row = min(row_block, rows - side)
                block = transpose(each(readers, read_at + row * size, read_stride, lines))
                each(writers, write_at + row * write_stride, write_stride, lines, block)
        return 0

    return kernel


def _spread(item: Element, width: int) -> _Source:
    """Fills each row of a dense buffer with one item. A store may spill into the next row, or past all."""
    one, size = Vector(item, 1), item.bits // 8
    vector, short = Vector(item, width // size), Vector(item, _SHORT_ROW_BYTES // size)
    several_at_once = _spread_short_rows(size, width) if width >= 32 else _no_rows

    def kernel(address: int) -> int:
        tile = read_only(Tile, address)
        source, to = tile.views[0], tile.views[1]
        # In a narrow last tile the buffer's rows are as far apart as in the others.
        length = max(to.row_stride, tile.cols * size)
        read, write, read_stride = source.address, to.address, source.row_stride
        done = 0
        if read_stride == size and 2 * length <= width:
            done = several_at_once(read, write, tile.rows, length)
        if length <= _SHORT_ROW_BYTES < width:  # Narrower stores cross fewer cache lines.
            for row in range(done, tile.rows):
                store(write + row * length, like(short, load(one, read + row * read_stride)))
            return 0
        for row in range(done, tile.rows):
            items = like(vector, load(one, read + row * read_stride))
            store(write + row * length, items)
            for offset in range(width, length, width):
                store(write + row * length + offset, items)
        return 0

    return kernel


def _spread_short_rows(size: int, width: int) -> Callable[..., int]:
    """Each store takes its items from 16 bytes of the source. Returns how many rows that served."""
    table, places, items = Vector(uint8, 16), Vector(uint32, width), 16 // size

    def spread(read: int, write: int, rows: int, length: int) -> int:
        place, step, row = lane_numbers(places), min(items, width // length), 0
        row_of_place = (place * (2**16 // length + 1)) >> 16
        picks = uint8(row_of_place * size + (place & (size - 1)))
        while row + items <= rows:
            store(write + row * length, look_up(load(table, read + row * size), picks))
            row += step
        return row

    return spread


def _no_rows(read: int, write: int, rows: int, length: int) -> int:
    return 0


def _repeated(vector: Vector) -> _Source:
    """Fills a dense buffer with one contiguous row. A store may spill, as in `_spread`."""
    width = vector.length

    def kernel(address: int) -> int:
        tile = read_only(Tile, address)
        read, write = tile.views[0].address, tile.views[1].address
        filled = tile.cols * tile.views[1].col_stride
        total = tile.rows * filled
        if filled > width:
            _memmove(write, read, filled)
            while filled < total:
                _memmove(write + filled, write, min(filled, total - filled))
                filled *= 2
            return 0
        row = load(vector, read, filled)
        for offset in range(0, width, filled):
            store(write + offset, row)
        rows, step = load(vector, write), width - width % filled
        for offset in range(step, total, step):
            store(write + offset, rows)
        return 0

    return kernel


def _masked(vector: Vector, write_at: Any) -> _Source:
    """Writes only where the mask is set. With more than one lane, every view is contiguous."""
    lanes, flags = vector.length, Vector(uint8, vector.length)

    def at(view: Any, row: int) -> tuple[int, int]:
        return view.address + row * view.row_stride, view.col_stride

    def kernel(address: int) -> int:
        tile = read_only(Tile, address)
        views, cols = tile.views, tile.cols
        for row in range(tile.rows):
            (read, read_stride), (mask, mask_stride) = at(views[0], row), at(views[1], row)
            write, write_stride = at(views[2], row)
            for col in range(0, cols, lanes):
                wanted = load(flags, mask + col * mask_stride, cols - col) != 0
                if any_lane(wanted):
                    items = load(vector, read + col * read_stride, cols - col)
                    store_where(write + write_at(write_stride, col), items, wanted)
        return 0

    return kernel
