"""Lists a tile's steps. Odd operands go through small per-thread buffers.

So a graph's kernels see only contiguous or constant rows of their own dtypes, and the number of
variants is that of the ops plus that of the casts and moves, not their product.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._ir.dtypes.table import DType
from .._ir.graph import single
from .._ir.rules import CAST, SWAP_BYTES, Loop, Rules
from .._kernels.columns import LEAST_COLUMNS, ColumnMoves
from .._kernels.elementwise import Elementwise
from .._kernels.moves import Form, Move
from .._kernels.tables import EVERY_BYTE, LOOK_UP
from .._kernels.tile import Kernel
from .._runtime.compiled import records
from .._runtime.compiled.records import (
    BUFFERS_STALE,
    COLS,
    CONTIGUOUS,
    EVERY_TILE,
    GATHERED,
    ROWS,
    SHAPED,
    TABLE,
    Port,
    Step,
    routine,
)
from .._runtime.compiled.skipping import skip_masked
from .layouts import Axes, Stored, axes_in

_STEPS = {records.BACKWARDS: -1, records.STEP_2: 2, records.STEP_3: 3, records.STEP_4: 4}
WALKS = (CONTIGUOUS, records.STRIDED, records.TRANSPOSED, GATHERED, *_STEPS)
_WALK_BITS = functools.reduce(operator.or_, WALKS)


class View(NamedTuple):
    """An operand, a constant or a buffer, as a tile sees it."""

    port: Port
    dtype: DType
    axes: Axes
    events: int  # those after which it has other contents
    is_swapped: bool = False
    walk: int = CONTIGUOUS
    is_flat: bool = True  # no gap lies between its rows


def operand_view(position: int, stored: Stored, traits: int) -> View:
    moves = bool(traits & records.VARIES) << min(position, records.LAST_OPERAND_BIT)
    port, walk, is_flat = (
        Port(records.OPERAND, position),
        traits & _WALK_BITS,
        traits & records.IS_FLAT,
    )
    return View(
        port,
        stored.dtype,
        axes_in(traits),
        BUFFERS_STALE | moves,
        stored.is_swapped,
        walk,
        bool(is_flat),
    )


def constant_view(bits: bytes, dtype: DType) -> View:
    port = Port(records.CONSTANT, int.from_bytes(bits, "little", signed=True))
    return View(port, dtype, (False, False), BUFFERS_STALE)


def axes_of(views: Sequence[View]) -> Axes:
    return any(view.axes[0] for view in views), any(view.axes[1] for view in views)


def events_of(views: Sequence[View]) -> int:
    return functools.reduce(operator.or_, (view.events for view in views), BUFFERS_STALE)


class Block:
    """Hands out the buffers of one block of memory."""

    def __init__(self, kind: int) -> None:
        self.kind, self.buffers, self.bytes, self.widest_row = kind, 0, 0, 0

    def buffer(self, dtype: DType, axes: Axes, events: int) -> View:
        size = dtype.itemsize
        port = Port(self.kind, self.buffers, self.bytes, size * axes[0], size * axes[1])
        self.buffers += 1
        self.bytes += size * any(axes)
        self.widest_row = max(self.widest_row, size * axes[1])
        return View(port, dtype, axes, events)

    def scratch(self, size: int) -> Port:
        """Return so many bytes, whatever the tile's extents. They take the room of empty buffers."""
        port = Port(self.kind, self.buffers, self.bytes)
        self.buffers += -(-size // records.PADDING)
        return port


class Steps:
    def __init__(self, block: Block, is_dense: bool = False) -> None:
        """Dense tiles are staged without gaps, and then run as one long row."""
        self.list: list[Step] = []
        self.buffer, self.scratch, self._is_dense = block.buffer, block.scratch, is_dense

    def converted(self, view: View, dtype: DType) -> View:
        if view.is_swapped:
            view = self._mapped(SWAP_BYTES, self._packed(view), view.dtype)
        return view if view.dtype is dtype else self._mapped(CAST, self._packed(view), dtype)

    def can_hold(self, view: View, axes: Axes) -> bool:
        """Whether it is constant along the rows of a kernel that ranges over these axes."""
        has_rows, has_cols = view.axes
        return not has_cols and not (has_rows and (self._is_dense or not axes[1]))

    def filled(self, view: View, axes: Axes) -> View:
        """With contiguous rows, for a kernel that ranges over these axes."""
        size, (has_rows, has_cols) = view.dtype.itemsize, view.axes
        if has_cols or (has_rows and not axes[1]):
            view = self._packed(view)
        elif any(axes):
            spread = (has_rows, True) if axes[1] else axes
            view = self._moved(
                view, spread, Move("spread", size), _ranges(spread) | SHAPED * axes[1]
            )
        if self._is_dense and all(axes) and not has_rows:
            view = self._moved(view, axes, Move("repeat", 1), ROWS | COLS | SHAPED)
        return view

    def copied(self, view: View) -> View:
        return self._moved(view, view.axes, self._reader(view), _ranges(view.axes))

    def can_write(self, out: View, dtype: DType) -> bool:
        """Whether a kernel that writes this dtype can store straight into it."""
        return out.dtype is dtype and not out.is_swapped and self._is_packed(out)

    def deliver(self, view: View, out: View, mask: View | None = None) -> None:
        """Convert a filled view and write it to an out. Its gaps and masked elements stay as they are."""
        conversions = [(CAST, False)] * (view.dtype is not out.dtype)
        conversions += [(SWAP_BYTES, True)] * out.is_swapped
        for rules, swaps in conversions:
            if mask is None and swaps == out.is_swapped and out.walk == CONTIGUOUS:
                self.add(_kernel(rules, view.dtype, out.dtype), [view, out], EVERY_TILE)
                return
            view = self._mapped(rules, view, out.dtype)
        size, form = (
            out.dtype.itemsize,
            _WRITERS.get(out.walk, ("strided", "where_strided"))[bool(mask)],
        )
        if mask:
            self.add(
                Move(form, size), [view, mask, out], EVERY_TILE, mask if form == "where" else None
            )
        elif form == "step" and self._is_packed(out) and any(out.axes):
            self.add(Move(form, size, 1), [view, out], EVERY_TILE)
        else:
            self.add(Move("strided" if form == "step" else form, size), [view, out], EVERY_TILE)

    def add(
        self,
        kernel: Kernel,
        views: Sequence[View],
        events: int,
        mask: View | None = None,
        error: int = 0,
    ) -> None:
        """A step that treats all elements alike. It may leave out those that a mask does."""
        ports, axes = [view.port for view in views], axes_of(views)
        if mask and axes[1]:
            driver = routine(skip_masked)
            self.list.append(Step(kernel, EVERY_TILE, _ranges(axes), [*ports, mask.port], driver))
        else:
            self.list.append(Step(kernel, events, _ranges(axes), ports, None, error))

    def add_shaped(self, kernel: Kernel, views: Sequence[View]) -> None:
        """A step that sees every tile with its rows and columns as they are."""
        self.list.append(
            Step(kernel, EVERY_TILE, ROWS | COLS | SHAPED, [view.port for view in views])
        )

    def add_by_table(self, kernel: Kernel, views: Sequence[View], varying: int) -> None:
        """Like `add`, for bytes in and out, and where the other inputs are the same everywhere."""
        table = self.buffer(views[-1].dtype, (False, False), BUFFERS_STALE)
        ports = [table.port if n == varying else view.port for n, view in enumerate(views[:-1])]
        self.list += [
            Step(EVERY_BYTE, BUFFERS_STALE, TABLE, [table.port]),
            Step(kernel, BUFFERS_STALE, TABLE, [*ports, table.port]),
        ]
        self.add(LOOK_UP, [views[varying], table, views[-1]], EVERY_TILE)

    def _is_packed(self, view: View) -> bool:
        return view.walk == CONTIGUOUS and (view.is_flat or not (self._is_dense and all(view.axes)))

    def _packed(self, view: View) -> View:
        return view if self._is_packed(view) else self.copied(view)

    def _reader(self, view: View) -> Move:
        if view.walk in _STEPS or self._is_packed(view):
            return Move("step", view.dtype.itemsize, _STEPS.get(view.walk, 1))
        return Move(_READERS.get(view.walk, "strided"), view.dtype.itemsize)

    def _moved(self, view: View, axes: Axes, move: Move, ranges: int) -> View:
        to = self.buffer(view.dtype, axes, view.events)._replace(is_swapped=view.is_swapped)
        self.list.append(Step(move, view.events, ranges, [view.port, to.port]))
        return to

    def _mapped(self, rules: Rules, view: View, dtype: DType) -> View:
        to = self.buffer(dtype, view.axes, view.events)
        self.add(_kernel(rules, view.dtype, dtype), [view, to], view.events)
        return to


def with_columns_together(
    steps: list[Step], is_ready: Callable[[Kernel], bool] | None
) -> list[Step]:
    """Make one step of each run of strided moves, in case their operands are neighbouring columns."""

    def kind(step: Step) -> tuple[ColumnMoves, int] | None:
        move, (source, *others) = step.kernel, step.ports
        if not (isinstance(move, Move) and move.form == "strided" and step.ranges & COLS):
            return None
        reads = source.block == records.OPERAND
        buffer = others[0] if reads else source
        kernel = ColumnMoves(move.itemsize, reads)
        is_served = move.itemsize in (4, 8) and (is_ready is None or is_ready(kernel))
        return (kernel, step.ranges) if is_served and buffer.col_size else None

    merged: list[Step] = []
    for key, group in itertools.groupby(steps, kind):
        moves = list(group)
        while key and len(moves) >= LEAST_COLUMNS:
            some, moves = moves[:_MOST_TOGETHER], moves[_MOST_TOGETHER:]
            ports = [Port(records.CONSTANT, len(some)), *(p for move in some for p in move.ports)]
            events = functools.reduce(operator.or_, (move.events for move in some))
            merged.append(Step(key[0], events, key[1], ports))
        merged += moves
    return merged


_MOST_TOGETHER = 32
_READERS: dict[int, Form] = {records.TRANSPOSED: "transpose", GATHERED: "gather"}
_WRITERS: dict[int, tuple[Form, Form]] = {
    CONTIGUOUS: ("step", "where"),
    GATHERED: ("scatter", "where_scatter"),
}


def _ranges(axes: Axes) -> int:
    return ROWS * axes[0] | COLS * axes[1]


@functools.cache
def _kernel(rules: Rules, source: DType, to: DType) -> Kernel:
    return Elementwise(single(rules, Loop((source,), (to,))))
