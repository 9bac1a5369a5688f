"""Normalizes the axes, picks the two that make a tile, and names the class of the layout."""

from typing import Any

from ..._language.memory import address_of, span_at
from ..._language.records import WORD
from . import python
from .records import (
    BACKWARDS,
    CONTIGUOUS,
    DENSE,
    GATHERED,
    HAS_COLS,
    HAS_ROWS,
    IN_ARRAY,
    IS_FLAT,
    MANY,
    STEP_2,
    STEP_3,
    STRIDED,
    TRAIT_BITS,
    TRAITS_PER_WORD,
    TRANSPOSED,
    VARIES,
    Axis,
    Job,
)

TINY_TILE = 64  # smaller tiles are worth gathering from several axes
LONGEST_GATHERED = 1024
_SMALL_TILE, _LONG_ROW = 1024, 64  # elements of a tile, and of a row
_SHORT = 16  # rows shorter than this are worth making into one long row, given as many rows
_REPEATABLE = 256  # as are rows this long, if that only takes repeating an operand's one row
_SPREADABLE_BYTES = 112  # or this long, if it takes spreading a column
MANY_ELEMENTS = 2048  # elements that repay making a table
_STEPPED_BYTES = 64  # in a row that repays a vector move


def swap(a: Axis, b: Axis) -> None:
    extent, is_reduced, strides = a.extent, a.is_reduced, a.strides
    a.extent, a.is_reduced, a.strides = b.extent, b.is_reduced, b.strides
    b.extent, b.is_reduced, b.strides = extent, is_reduced, strides


def normalize(job: Job) -> None:
    """Drop axes of extent 1, sort by the leader's strides and merge neighbours.

    The two axes after the result have extent 1, and strides that may be overwritten.
    """
    axes, operands, rank = job.axes, job.operands, len(job.axes)
    leader, kept = _leader(job) if rank > 1 or not job.program.arrange else 0, 0
    for number in range(rank):
        if axes[number].extent == 1:
            continue
        swap(axes[number], axes[kept])
        if axes[kept].strides[leader] < 0 and not job.program.arrange:
            _turn_around(job, axes[kept])
        place = kept
        while place and _weight(axes[place], leader) <= _weight(axes[place - 1], leader):
            swap(axes[place], axes[place - 1])
            place -= 1
        kept += 1
    merged = min(kept, 1)
    for number in range(1, kept):
        inner, outer, difference = axes[merged - 1], axes[number], 0
        for n in range(len(operands)):
            difference |= inner.strides[n] * inner.extent ^ outer.strides[n]
        if difference or inner.is_reduced != outer.is_reduced:
            swap(axes[merged], outer)
            merged += 1
        else:
            inner.extent *= outer.extent
    if merged < rank:
        swap(axes[merged], axes[rank])
        swap(axes[merged + 1], axes[rank + 1])
    job.axes = span_at(Axis, address_of(axes), merged)


def _leader(job: Job) -> int:
    """The first out, or in a reduction the input that has the most axes, and then the widest items."""
    sources, leader, most = job.program.sources, 0, -1
    for n in range(len(sources)):
        if sources[n].is_out:
            return leader if job.program.arrange else n
        count = min(sources[n].size, 15)
        for axis in job.axes:
            count += 16 * (axis.strides[n] != 0)
        if count > most:
            leader, most = n, count
    return leader


def _weight(axis: Axis, leader: int) -> Any:
    return (abs(axis.strides[leader]) - 1) & (2**63 - 1)  # a broadcast axis goes outermost


def _turn_around(job: Job, axis: Axis) -> None:
    for n in range(len(job.operands)):
        job.operands[n].address += axis.strides[n] * (axis.extent - 1)
        axis.strides[n] = -axis.strides[n]


def arrange(job: Job) -> bool:
    """Pick an elementwise tile's axes. Returns False if memory has run out."""
    axes, sources = job.axes, job.program.sources
    job.col, job.row, job.flags = axes[0], axes[1], 0
    if len(axes) < 2:
        return True
    # A short second axis makes a small tile, so a longer third is taken. Long rows still fill cache lines.
    is_few = len(axes) > 2 and axes[1].extent * axes[0].extent < _SMALL_TILE
    if is_few and axes[0].extent >= _LONG_ROW and axes[1].extent < min(axes[2].extent, _SHORT):
        job.row = axes[2]
    for n in range(len(sources) if len(axes) > 2 else 0):
        if abs(axes[0].strides[n]) > sources[n].size and not sources[n].is_out:
            for axis in axes:  # a transposed input is read in blocks
                if abs(axis.strides[n]) == sources[n].size:
                    job.row = axis
    if len(axes) > 2 and job.row.extent * job.col.extent < TINY_TILE:
        count, extent = 1, axes[0].extent
        while (
            count + 1 < len(axes)
            and extent < TINY_TILE
            and extent * axes[count].extent <= LONGEST_GATHERED
        ):
            count, extent = count + 1, extent * axes[count].extent
        job.row = axes[count]
        if count > 1 and not gather(job, span_at(Axis, address_of(axes), count)):
            return False
    job.flags = DENSE * (job.row.extent >= _SHORT and job.col.extent < _longest_dense(job))
    return True


def gather(job: Job, parts: list[Axis]) -> Any:
    """Make the tile's columns of several axes. An operand that they do not merge for gets a table."""
    col, extent, operands = job.axes[len(job.axes) + 1], 1, job.operands
    for axis in parts:
        extent, axis.tile = extent * axis.extent, 0
    job.col, col.extent, col.is_reduced = col, extent, parts[0].is_reduced
    job.offsets = python.allocate(WORD * extent * len(operands))
    for n in range(len(operands) if job.offsets else 0):
        filled, stride, difference = 1, parts[0].strides[n], 0
        for axis in parts:
            difference |= axis.strides[n] ^ stride * filled
            filled *= axis.extent
        col.strides[n] = operands[n].size if difference else stride
        if difference:
            offsets = span_at(int, job.offsets + WORD * extent * n, extent)
            operands[n].offsets, offsets[0], filled = address_of(offsets), 0, 1
            for axis in parts:
                for item in range(filled, filled * axis.extent):
                    offsets[item] = offsets[item - filled] + axis.strides[n]
                filled *= axis.extent
    return job.offsets != 0


def _longest_dense(job: Job) -> int:
    """Rows shorter than this are worth making into one, for all that it takes of each operand."""
    row, col, longest = job.row, job.col, _REPEATABLE
    for n in range(len(job.operands) if col.extent >= _SHORT else 0):
        operand = job.operands[n]
        is_flat = row.strides[n] == col.strides[n] * col.extent
        if not (is_flat or operand.offsets) and _varies(job, n, col):
            spreadable = 0 if col.strides[n] else _SPREADABLE_BYTES // operand.size
            longest = min(longest, max(_SHORT, spreadable))
    return longest


def _varies(job: Job, n: int, apart_from: Axis) -> bool:
    strides = 0
    for axis in job.axes:
        strides |= axis.strides[n] * (address_of(axis) != address_of(apart_from))
    return strides != 0


def classify(job: Job, words: list[int]) -> Any:
    row, col, sources = job.row, job.col, job.program.sources
    job.flags |= (
        HAS_ROWS * (row.extent > 1)
        | HAS_COLS * (col.extent > 1)
        | MANY * (job.elements >= MANY_ELEMENTS)
    )
    words[0], used, word, shift = job.flags, 1, 0, 0
    for n in range(len(sources)):
        if sources[n].place == IN_ARRAY or sources[n].is_out:
            word |= _traits(job, n) << shift
        shift += TRAIT_BITS
        words[used] = word
        if shift == TRAIT_BITS * TRAITS_PER_WORD and n + 1 < len(sources):
            used, word, shift = used + 1, 0, 0
    return span_at(int, address_of(words), used + 1)


def _traits(job: Job, n: int) -> Any:
    row, col, size = job.row, job.col, job.operands[n].size
    down, along = row.strides[n], col.strides[n]
    traits = HAS_ROWS * (down != 0) | HAS_COLS * (along != 0)
    if traits or _varies(job, n, col):
        traits |= VARIES
    if job.operands[n].offsets:
        return traits | GATHERED
    is_flat = job.flags & DENSE != 0 and along != 0 and down == along * col.extent
    stride, length = along or down, col.extent if along and not is_flat else row.extent
    traits |= IS_FLAT * is_flat
    if stride == size or not stride:
        return traits | CONTIGUOUS
    if along and down == size and min(row.extent, col.extent) * size >= min(8 * size, 32):
        return traits | TRANSPOSED
    if length * size * (col.extent if is_flat else 1) >= _STEPPED_BYTES:
        if stride == -size:
            return traits | BACKWARDS
        if 2 * size <= stride <= 4 * size and stride & (size - 1) == 0:
            return traits | STEP_2 + (stride // size - 2) * (STEP_3 - STEP_2)
    return traits | STRIDED
