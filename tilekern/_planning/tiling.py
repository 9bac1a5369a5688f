"""How an index space is cut into tiles, and how many threads share them.

Work is counted in bytes: those moved, plus arithmetic as the bytes that take as long in cache.
"""

from collections.abc import Sequence
from typing import NamedTuple

BUFFER_BYTES = 8192
"""The size of a tile's buffer: a few of them fit the first-level cache."""
THREAD_WORK = 160 << 10
"""The work that repays handing it to another thread."""
GIL_WORK = 2 * THREAD_WORK
"""The work that repays letting go of the GIL. No call keeps it while it waits for a thread."""
BRIEF_WORK = 1 << 21
"""A thread's work of which the handing over is still a noticeable part."""
LAUNCH_WORK = 1 << 26
"""A thread's work between two chances to stop for Ctrl-C."""

_CLAIMS_PER_THREAD = 8  # enough to even out a late or slow thread
_LEAST_CLAIM, _MOST_CLAIM = 32 << 10, 1 << 20
_COL_MULTIPLE = 128  # the most lanes in a vector, so that only a row's last tile has a tail


class Tiling(NamedTuple):
    shape: tuple[int, ...]
    row_axis: int
    col_axis: int
    rows: int
    cols: int

    def extent(self, axis: int) -> int:
        return self.cols if axis == self.col_axis else self.rows if axis == self.row_axis else 1

    def count(self, axis: int) -> int:
        return -(-self.shape[axis] // self.extent(axis))


def threads_for(work: int, available: int) -> int:
    return max(1, min(available, work // THREAD_WORK))


def work_per_claim(work: int, threads: int) -> int:
    """How much of a sweep's work a thread takes at a time."""
    part = work // (threads * _CLAIMS_PER_THREAD if threads > 1 else 1)
    return max(_LEAST_CLAIM, min(part, _MOST_CLAIM))


def streamed_elements(elements: int, element_work: int, threads: int) -> int:
    """The size of a tile that needs no buffers."""
    return work_per_claim(elements * element_work, threads) // element_work + 1


def cut(
    shape: Sequence[int],
    row_axis: int,
    col_axis: int,
    elements: int,
    most_cols: int,
    most_rows: int,
) -> Tiling:
    """Tiles of about `elements`, as wide as allowed, and of even sizes."""
    cols = _even_part(shape[col_axis], min(elements, most_cols), _COL_MULTIPLE)
    rows = _even_part(shape[row_axis], max(1, min(elements // cols, most_rows)), 8)
    return Tiling(tuple(shape), row_axis, col_axis, rows, cols)


def _even_part(extent: int, most: int, multiple: int) -> int:
    if extent <= most:
        return extent
    multiple = multiple if most >= multiple else 1
    parts = -(-extent // (most - most % multiple))
    return -(-extent // (parts * multiple)) * multiple
