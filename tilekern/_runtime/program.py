"""A plan as compiled code reads it: everything about a call but the operands' addresses.

A program is a list of sweeps. A sweep cuts an index space into a grid of tiles and runs its steps on
each, and a step is one kernel call. Staging, casts, masks and reductions are all just steps.
"""

from collections.abc import Callable
from typing import Any

from .._kernels.tile import Kernel, Template
from .._language.records import Record

MAX_OPERANDS = 15
SCRATCH = MAX_OPERANDS
"""The base of the buffers. Lower bases are the call's operands, by position."""
ORIGIN = SCRATCH + 1
"""The base whose address is 0, for views that count positions instead of pointing to memory."""

# What a step's rows and cols can be: positions in the walker's list of the tile's extents.
ONE, ROWS, COLS, AREA, TABLE = range(5)

# The events that start a step. The bits below them say which grid axes have moved since this
# thread's last tile, so that a buffer is refilled only when its source has changed.
LAST_AXIS_BIT = 58
EVERY_TILE, BUFFERS_STALE, GROUP_START, GROUP_END = (1 << bit for bit in range(59, 63))

# Where an operand's data is.
ABSENT, IN_ARRAY, IN_SCALAR, IN_INTEGER = range(4)

# Why a program did not run to its end.
OVERLAP, OUT_OF_RANGE, REFUSED = 1, 2, 3


def routine(function: Callable[..., int]) -> Kernel:
    """A part of the runtime, which the registry serves like any kernel."""
    return Template(f"runtime_{function.__name__}", lambda target: function)


class Port(Record):
    """How to find one of a step's views. Offsets and strides are in bytes."""

    base: int
    offset: int
    thread_stride: int
    grid_strides: list[int]
    row_stride: int
    col_stride: int


class Step(Record):
    kernel: Any  # a Kernel, and in compiled code its address
    events: int
    rows: int  # ONE, ROWS, COLS, AREA or TABLE
    cols: int
    ports: list[Port]


class GridAxis(Record):
    count: int
    cuts: int  # ROWS or COLS if it is an axis of the tile, else ONE
    last_extent: int


class Sweep(Record):
    rows: int
    cols: int
    grid: list[GridAxis]  # fastest first
    steps: list[Step]
    group: int  # consecutive tiles that one thread takes together, as a task
    tasks: int
    tasks_per_claim: int  # a claim is atomic, so it waits for all the stores before it
    tasks_per_launch: int  # between two, the call can be interrupted
    threads: int
    is_brief: int
    alternates: int  # it runs forwards and backwards by turns
    shares_offset: int  # where in the scratch memory the threads claim their tasks


class Source(Record):
    place: int
    low: int = 0  # the range of a Python integer that the program is valid for
    high: int = 0


class Result(Record):
    position: int  # of its `out` among the operands
    dtype: Any  # of the array to allocate, or None where `out` is given
    shape: list[int]
    strides: list[int]


class Hazard(Record):
    """An operand and an output collide if the distance between their data is inside this range."""

    operand: int
    output: int
    low: int
    high: int
    safe_in_place: int  # at distance 0 they are the same elements


class Program(Record):
    sources: list[Source]
    hazards: list[Hazard]
    results: list[Result]
    sweeps: list[Sweep]
    scratch_bytes: int
    releases_gil: int
    key: list[int] = []  # noqa: RUF012  (of the calls that it serves; replaced, never changed)
    # Addresses in this process, filled in when the program is linked.
    walk: int = 0
    launch: int = 0
    pool: int = 0
    new_array: int = 0
    new_scalar: int = 0
