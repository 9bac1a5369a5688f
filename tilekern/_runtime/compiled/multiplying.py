"""The form and the tiles of a product. All forms give the same bits, so these choices are only for speed."""

from typing import Any

from ..._ir.products import VECTOR_BYTES, WHOLE_CHUNKS
from ..._kernels.products import tiles
from ..._kernels.products.formats import Geometry
from ..._language.memory import address_of, record_at, span_at
from ..._language.records import WORD, Record, words_in
from ..platform import word_at
from .layout import gather, swap
from .records import PRODUCT_SHIFT, Axis, Job
from .tiling import LAUNCH_WORK, divided_up, even_part, lay_grid

# The factors are in another dtype than the sums, in the same one, int8, or words whose bits are compared.
CONVERTED, PLAIN, BYTES, DIFFERING_BITS = range(4)

_FEW_SHARING = 8  # With no more results sharing an element, short sums are quicker lane by lane.
_MANY_ROWS = 32  # From so many on, either factor repays its packing.
_TILES_PER_THREAD = 4
# For sums this short, or a tall tile, transposing `w` costs less than folding a vector for each result.
_TURNED_TERMS_PER_ROW, _MOST_TURNED_TERMS = 3, 256
_LEAST_STREAMED_COLS, _LEAST_PACKED_COLS = 32, 192
_PAIRED_WORK, _MATRIX_WORK = 16, 3  # The cost of one term in the forms PAIRS and MATRICES.
_READING_WORK = 8  # In the other forms, the most that reading an element adds to its rows' cost.
_MOST_WORK = 1 << 24  # The estimated cost of one result is capped at this.
_LEAST_MATRIX_COLS, _MOST_MATRIX_ELEMENTS, _FEW_ELEMENTS = 3, 1024, 64
_MOST_TRANSPOSED_COLS = 32  # The transposed `w` must fit in the scratch memory of MATRICES.
_MATRICES_TILE = 4096  # elements
_FEW_ROUNDS = (
    4  # A sum of no more is done at once, since threads wait for each other after a round.
)


class Operands(Record):
    """The indices of one factor's operands in `Job.operands`.

    `Program.factors` holds the depth's index, what the factors are, and two of these.
    """

    first: int
    second: int
    data: int  # These two are -1 unless it is quantized.
    geometry: int


_OPERANDS_BYTES = WORD * words_in(Operands)


def arrange_product(job_address: int) -> int:
    """Pick the form and the tile's axes. Returns 0 if memory has run out."""
    job = record_at(Job, job_address)
    factors, sizes = job.program.factors, record_at(tiles.Sizes, job.sizes)
    depth = word_at(job.operands[factors[0]].address)
    sizes.depth, sizes.first, sizes.stop = depth, 0, depth
    job.operands[factors[0]].address = address_of(sizes)
    a = record_at(Operands, address_of(factors) + 2 * WORD)
    b = record_at(Operands, address_of(a) + _OPERANDS_BYTES)
    row, col = (
        _longest(job, a, b, job.axes[len(job.axes)]),
        _longest(job, b, a, job.axes[len(job.axes) + 1]),
    )
    fewest, most = min(row.extent, col.extent), max(row.extent, col.extent)
    is_short = depth <= tiles.SHORT_DEPTH and max(a.data, b.data) < 0
    if (
        factors[1] == PLAIN
        and (is_short or _is_small(job, b, row, col, depth))
        and col.extent >= _LEAST_MATRIX_COLS
        and (row.extent > 1 or col.extent <= tiles.MOST_COLS)
        and (row.extent > 1 or job.elements < _FEW_ELEMENTS or col.extent > _FEW_SHARING)
    ):
        return _arrange_matrices(job, sizes, a, b, row, col)
    if factors[1] != DIFFERING_BITS and ((is_short and fewest <= _FEW_SHARING) or most == 1):
        _arrange_lanes(job, row if row.extent > col.extent else col)
        is_across = is_short or (_lies_across(job, a, job.col) and _lies_across(job, b, job.col))
        job.flags = (tiles.PAIRS_ACROSS if is_across else tiles.PAIRS) << PRODUCT_SHIFT
        job.product_work = min(depth * _PAIRED_WORK, _MOST_WORK)
        return 1
    is_turned = row.extent > col.extent and fewest <= _MANY_ROWS
    # A quantized factor is slow to read against its blocks, so one that lies across must be `w`.
    if _lies_across(job, a, row) and a.data >= 0:
        is_turned = True
    elif _lies_across(job, b, col) and b.data >= 0:
        is_turned = False
    w = a if is_turned else b
    job.row, job.col = (col, row) if is_turned else (row, col)
    job.flags = (_form(job, w) | tiles.IS_TURNED * is_turned) << PRODUCT_SHIFT
    job.streamed = job.operands[w.first].address * (job.row.extent <= tiles.STREAMED_ROWS)
    read = max(2, job.operands[w.first].size)
    job.product_work = min(depth + depth * read // job.row.extent, _MOST_WORK)
    return 1


def _longest(job: Job, own: Operands, other: Operands, spare: Axis) -> Any:
    """Return the longest axis along which the other factor stays the same."""
    found = spare
    for axis in job.axes:
        if axis.strides[own.first] and not axis.strides[other.first] and axis.extent > found.extent:
            found = axis
    return found


def _is_small(job: Job, b: Operands, row: Axis, col: Axis, depth: int) -> Any:
    """Return whether the sums fit in one step, and the matrix is too small to repay any packing."""
    return (
        depth * job.operands[b.first].size <= 2 * VECTOR_BYTES
        and 1 < row.extent <= _MOST_MATRIX_ELEMENTS // col.extent
        and (col.extent <= _MOST_TRANSPOSED_COLS or _lies_across(job, b, col))
    )


def _arrange_matrices(
    job: Job, sizes: tiles.Sizes, a: Operands, b: Operands, row: Axis, col: Axis
) -> int:
    """The tile's columns are a small matrix's elements. A larger one is taken row by row."""
    axes = job.axes
    is_whole = 1 < row.extent <= _MOST_MATRIX_ELEMENTS // col.extent and len(axes) > 2
    sizes.rows, sizes.cols = row.extent if is_whole else 1, col.extent
    sizes.x_row, sizes.w_col = row.strides[a.first], col.strides[b.first]
    job.flags, job.product_work = tiles.MATRICES << PRODUCT_SHIFT, sizes.depth * _MATRIX_WORK
    job.row, job.col = row, col
    if is_whole:
        swap(axes[0], col)
        swap(axes[1], row if address_of(row) != address_of(axes[0]) else col)
        job.row = axes[2]
        return 1 if gather(job, span_at(Axis, address_of(axes), 2)) else 0
    for axis in axes:
        job.row = axis if job.row.extent == 1 and address_of(axis) != address_of(col) else job.row
    return 1


def _arrange_lanes(job: Job, shared: Axis) -> None:
    """The columns are the longest axis. The rows are one along which a factor is shared, if any is."""
    col = job.axes[len(job.axes) + 1]
    for axis in job.axes:
        col = axis if axis.extent > col.extent else col
    row = job.axes[len(job.axes)]
    for axis in job.axes:
        is_better = address_of(axis) == address_of(shared) or row.extent == 1
        row = axis if is_better and address_of(axis) != address_of(col) else row
    job.row, job.col = row, col


def _step(job: Job, factor: Operands) -> Any:
    return job.operands[factor.second].address - job.operands[factor.first].address


def _lies_across(job: Job, factor: Operands, axis: Axis) -> Any:
    size = job.operands[factor.first].size
    return axis.extent > 1 and axis.strides[factor.first] == size != _step(job, factor)


def _form(job: Job, w: Operands) -> Any:
    rows, step, kind = job.row.extent, _step(job, w), job.program.factors[1]
    if kind == DIFFERING_BITS or (kind == BYTES and step == 1):
        return tiles.STREAM
    if _lies_across(job, w, job.col):
        is_streamed = rows <= tiles.STREAMED_ACROSS_ROWS and _is_aligned(job, w, step, job.col)
        return tiles.STREAM_ACROSS if is_streamed else tiles.PANELS_ACROSS
    is_adjacent = step == job.operands[w.first].size and _is_aligned(job, w, 0, job.row)
    if not is_adjacent or rows > tiles.STREAMED_ROWS:
        most = min(_TURNED_TERMS_PER_ROW * rows, _MOST_TURNED_TERMS) * (rows > tiles.STREAMED_ROWS)
        is_short = record_at(tiles.Sizes, job.sizes).depth <= most
        return tiles.PANELS_ACROSS if is_short or rows > tiles.TALL_ROWS else tiles.PANELS
    return tiles.STREAM if rows > 1 else tiles.STREAM_ONE


def _is_aligned(job: Job, w: Operands, step: int, apart_from: Axis) -> Any:
    """Return whether every run starts at a whole step of a quantized row, so that it can be streamed."""
    if w.data < 0:
        return True
    bits = step | job.operands[w.first].address - job.operands[w.data].address
    for axis in job.axes:
        bits |= axis.strides[w.first] * (address_of(axis) != address_of(apart_from))
    geometry = record_at(Geometry, job.operands[w.geometry].address)
    return bits & tiles.COL_STEP - 1 == 0 and geometry.block_shift >= 0


def _balanced(rows: int, most: int, threads: int) -> int:
    """Return the rows of a tile with which each thread gets as many tiles, of as many rows."""
    parts = divided_up(rows, most * threads) * threads
    return min(divided_up(rows, 4 * parts) * 4, rows)


def cut_product(job_address: int) -> int:
    job = record_at(Job, job_address)
    row, col, form = job.row, job.col, job.flags >> PRODUCT_SHIFT & tiles.IS_TURNED - 1
    most_rows, most_cols, least_cols = tiles.PAIRED_ROWS, tiles.MOST_COLS, _LEAST_STREAMED_COLS
    if form == tiles.MATRICES:
        col.tile = col.extent if job.offsets else even_part(col.extent, most_cols, tiles.COL_STEP)
        row.tile = even_part(row.extent, _MATRICES_TILE // col.tile, 4)
        lay_grid(job)
        return 0
    if form == tiles.PAIRS_ACROSS:
        most_cols = least_cols = tiles.PAIRED_COLS
    elif form == tiles.STREAM_ACROSS:
        most_cols = least_cols = tiles.STREAMED_ACROSS_RESULTS // row.extent
    elif form != tiles.PAIRS and row.extent > tiles.STREAMED_ROWS:
        most_rows, least_cols = tiles.MOST_ROWS, _LEAST_PACKED_COLS
    row.tile = even_part(row.extent, most_rows, 12)
    if most_rows == tiles.MOST_ROWS and row.extent > most_rows * job.threads:
        if form == tiles.PANELS_ACROSS:
            most_rows, most_cols = tiles.TALL_ROWS, tiles.TALL_COLS
        row.tile = _balanced(row.extent, most_rows, job.threads)
    others = job.elements // (row.extent * col.extent) * divided_up(row.extent, row.tile)
    if job.threads > 1:
        ample = divided_up(col.extent, divided_up(_TILES_PER_THREAD * job.threads, others))
        needed = divided_up(col.extent, divided_up(job.threads, others))
        most_cols = min(most_cols, max(ample, min(least_cols, needed)) + tiles.COL_STEP - 1)
    col.tile = even_part(col.extent, max(most_cols, tiles.COL_STEP), tiles.COL_STEP)
    lay_grid(job)
    term_work = col.tile * (
        row.tile * _PAIRED_WORK if form >= tiles.PAIRS else row.tile + _READING_WORK
    )
    terms = max(LAUNCH_WORK // term_work // WHOLE_CHUNKS, 1) * WHOLE_CHUNKS
    if record_at(tiles.Sizes, job.sizes).depth > _FEW_ROUNDS * terms:
        job.round_terms = terms
    return 0
