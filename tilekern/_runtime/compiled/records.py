"""What Python hands to the compiled runtime, and what that keeps for one call.

A `Callee` is a function's signature. It has a `Program` for each mix of dtypes and options, and that
has a `Plan` for each class of layout. None of them holds an extent: those are in the call's `Job`.
"""

from collections.abc import Callable
from typing import Any

from ..._kernels.tile import Kernel, Template
from ..._language.records import Record

MAX_OPERANDS = 128
MAX_AXES = 64
BUCKET_BITS = 4

# Why the runtime consults Python.
NEW_KEY, MISFIT, OVERLAP, NEW_LAYOUT, REFUSAL, WORKERS, DRY_RUN = range(7)

# Where an operand's data is. The last three are made for the call: a result, each element's flat index
# over the reduced axes, and the number of elements on those.
ABSENT, IN_ARRAY, IN_SCALAR, AS_INTEGER, AS_FLOAT, NEW, INDEX, LENGTH = range(8)
# The memory order of new results.
LIKE_INPUTS, C_ORDER, F_ORDER, F_IF_ALL_ARE = range(4)

# A class of layout is these flags and, for each operand, its traits and how its items follow each other.
HAS_ROWS, HAS_COLS, DENSE, MANY, ALONG, KEEPS_ROWS, WHOLE = (1 << bit for bit in range(7))
PRODUCT_SHIFT = 7  # The flags above these have a product's form.
IS_FLAT, VARIES = 4, 8  # traits, with HAS_ROWS and HAS_COLS
CONTIGUOUS, STRIDED, TRANSPOSED, GATHERED, BACKWARDS, STEP_2, STEP_3, STEP_4 = range(0, 128, 16)
TRAIT_BITS, TRAITS_PER_WORD = 7, 9

# Whose memory a port is in. A group's block has the values that are kept while its axes are reduced.
OPERAND, TILE_BLOCK, GROUP_BLOCK, PART_BLOCK, CONSTANT = range(5)
PADDING = 512  # after each buffer: kernels may touch a vector past its end, and a table fits in it

# What a step ranges over. ROWS alone is turned to lie along a row; SHAPED is never made into one row.
ROWS, COLS, SHAPED, TABLE = 1, 2, 4, 8

# The events that start a step. The bits below them say which operands have moved since the last tile,
# so that a buffer is refilled only when its source has changed.
LAST_OPERAND_BIT = 59
NEW_GROUP, BUFFERS_STALE, EVERY_TILE = 1 << 60, 1 << 61, 1 << 62


def routine(function: Callable[..., int]) -> Kernel:
    """A part of the runtime, which the registry serves like any kernel."""
    return Template(f"runtime_{function.__name__}", lambda target: function)


class Port(Record):
    """How to find one of a step's views."""

    block: int
    # Of the operand, or of the buffer in its block. A constant has its bits, or a kernel's address.
    number: int
    # For each element, in the block's earlier buffers. In an operand, those before the number.
    bytes_before: int = 0
    row_size: int = 0  # the size of an item if the buffer has rows, or else 0
    col_size: int = 0


class Step(Record):
    kernel: Any  # a Kernel, and in compiled code its address
    events: int
    ranges: int
    ports: list[Port]
    driver: Any = None  # a routine that calls the kernel where the last port, a mask, is set
    error: int = 0  # the number of the check that a refusal stands for


class Stage(Record):
    """One pass over a group: the tiles that go into the same results."""

    each: list[Step]
    merges: list[Step]  # of a part's states into the group's
    end: list[Step]


class Plan(Record):
    layout: list[int]
    rehearsal: list[Stage]  # looks for errors in the data, and writes nothing
    stages: list[Stage]
    element_work: int
    widest: int  # item, in bytes
    is_buffered: int
    tile_buffers: int
    tile_bytes: int  # for each element
    group_buffers: int
    group_bytes: int


class Source(Record):
    place: int
    size: int = 0
    is_out: int = 0
    is_kept: int = 0  # an out without the reduced axes
    is_index: int = 0  # a result that is in C order whatever the inputs are
    dtype: Any = None  # of a new result


class Program(Record):
    key: list[int]
    redirect: int = 0  # a Python function that takes the call over; nothing else is set then
    consult: int = 0
    plans: int = 0  # the address of a chain: None, or a tuple of a packed plan and a chain
    sources: list[Source] = []  # noqa: RUF012
    has_outs: int = 0
    is_given_space: int = 0  # in place of an axis
    # Routines, so that a first call compiles only those that it needs.
    measure: Any = None
    suspects: Any = None
    make_results: Any = None
    try_fast_path: Any = None
    order: int = LIKE_INPUTS
    # The layout of arrays that are one row, if `fast_path` may take them, and one that has axes.
    fast_layout: list[int] = []  # noqa: RUF012
    leader: int = 0
    shortest: int = 2
    # For a reduction.
    arrange: Any = None  # the routine that picks its tile's axes
    cut: Any = None  # and the one that sizes its tiles
    keepdims: int = 0
    index: int = 0  # the operand that is the flat index, if any
    longest: int = 0  # reduced length that the outs can index
    stages: int = 1
    rounds: int = 0
    is_in_order: int = 0
    is_along: int = 0
    is_led: int = 0  # the first operand has the whole shape
    can_finish_early: int = 0
    # For a product, which has its own `arrange` and `cut`: see `multiplying.Operands`.
    factors: list[int] = []  # noqa: RUF012
    products: int = 0  # how many of the first steps are products


class Keyword(Record):
    name: int
    slot: int


class Pool(Record):
    busy: int
    next: int  # the first worker
    threads: int  # the most that a call may use
    provided: int  # how many the workers have been started for
    launch: int
    late_since: int  # 0 while workers are on time
    rest_start: int
    rest: int
    is_resting: int
    # Callers may race for these three, to no harm.
    went_backwards: int
    streamed: int  # by the last job that streamed a factor
    finished_early: int  # the plan that last did
    spare_scratch: int  # 0, or a block that starts with its size. Callers swap it atomically.


class Context(Record):
    """Addresses in this process."""

    pool: Pool
    walk: int
    new_array: int
    new_scalar: int
    ndarray: int
    dtype: int
    none: int
    bool: int
    int_type: int
    float: int
    str: int
    tuple: int
    type: int
    by_slots: int  # as a first argument: the others are a call's values
    known_apart: int  # likewise, and no out overlaps anything


class Callee(Record):
    """A call's values are in slots: the inputs, the outs, perhaps a mask or an axis, and the options."""

    context: Context
    consult: int
    unbound: int  # a Python function that takes the arguments as they came
    buckets: int  # the address of chains of programs
    parameters: list[Keyword]
    positional_only: int
    positional: int
    required: int  # how many of the first parameters have no default
    defaults: list[int]  # by slot
    first_out: int
    results: int
    operands: int
    first_option: int
    is_serial: int
    defers_signals: int
    is_specialized: int  # its keys have the extents and strides too
    is_dry_run: int


class Operand(Record):
    address: int
    size: int
    rank: int
    shape: int
    strides: int
    array: int  # the object, if there is one
    offsets: int  # the address of its table, if it is gathered


class Axis(Record):
    extent: int
    is_reduced: int
    tile: int  # its extent in a tile, or 0 if it is a part of the tile's columns
    strides: list[int]  # for each operand


class GridAxis(Record):
    count: int
    axis: Axis


class Job(Record):
    context: Context
    program: Program
    plan: Plan
    values: list[int]
    operands: list[Operand]
    axes: list[Axis]  # once they are normalized, innermost first
    elements: int
    length: int  # of the reduced axes together
    offsets: int  # memory to free
    # The layout.
    row: Axis
    col: Axis
    flags: int
    product_work: int  # of each element, beyond the plan's. 0 unless there is a product
    round_terms: int  # 0 unless a product's sums are so long that they are added in rounds
    streamed: int  # the address of a product's factor that is read just once, or 0
    sizes: int  # the address of room for a product's `Sizes`
    is_ordered: int  # later tiles of a group have later indices
    # The tiles. A group's members are cut into parts if it is split.
    grid: list[GridAxis]  # fastest first, and the reduced axes before the others
    members: int
    groups: int
    parts: int
    part_members: int
    is_split: int
    work: int
    tile_work: int
    threads: int
    # The memory.
    scratch: int
    thread_bytes: int
    tile_area: int
    group_area: int
    group_offset: int  # in a thread's memory, or if the groups are split, in all
    block_bytes: int
    shares: int  # the address of the first, with SHARE_BYTES between them
    # One launch.
    stages: list[Stage]
    first_member: int
    stop_member: int
    most_cols: int
    live_parts: int  # those after a final one are not needed
    is_final: int
    is_finishing: int
    has_more_terms: int  # after this round
    tasks_per_claim: int  # a claim is atomic, so it waits for all the stores before it
    is_brief: int
    is_backwards: int  # claims are taken from a share's end; the tasks of each still ascend
    status: int  # 1 more than the number of a failed check, or RAISED
    thread_state: int
    float_mode: int
    last_look: int
    defers_signals: int  # no handler may see a result that is partly written


RAISED = -1
