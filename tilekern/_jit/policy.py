"""The limits on what is traced and compiled, and when a call is left to Python.

Where a step runs decides its last bits, since tilekern's math and sums differ from NumPy's. So each
choice here follows from the state of the present call alone: from its counts and sizes, and never
from a clock or an earlier call. Only the last section looks back, and it changes no value.
"""

import enum
import itertools
import operator
import sys
import types
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .program.sites import Site

# What is traced.

_NOT_FOLLOWED = {*sys.stdlib_module_names, "numpy", "ml_dtypes", "tilekern", "numba"}
# These have arrays or figures of their own, and run much Python for each op.
_NOT_FOLLOWED |= {"dask", "jax", "matplotlib", "narwhals", "pandas", "torch", "xarray"}
# These modules and functions only check arguments, in hundreds of steps.
_CHECKERS = {"sklearn._config", "sklearn.utils._dataframe", "sklearn.utils.validation"}
_CHECKERS |= {"sklearn.utils._param_validation.validate_parameter_constraints"}
MOST_FRAMES, MOST_RECURSIONS = 24, 3


def is_followed(module: object) -> bool:
    """Return whether another module's functions are traced, rather than called as they are."""
    return type(module) is not str or module.partition(".")[0] not in _NOT_FOLLOWED


def only_checks(module: object, name: str) -> bool:
    """Return whether a function is called as it is, even by its own module."""
    return type(module) is str and (module in _CHECKERS or f"{module}.{name}" in _CHECKERS)


# Which loops are unrolled. Any other loop has a block for each round.

MOST_ITEMS = 64  # Of a tuple, list or dict, or rows of an array.
# Of a range that the source, a global or an extent fixes, or elements of an array.
MOST_INDICES = 9
MOST_OUTER_INDICES = {2: 9, 3: 3}  # By the depth of a nest. A deeper one is not unrolled.
MOST_LAYERS = 16  # Of a range that sweeps over a short axis.
MOST_CONSUMED = 256  # Items that a call such as `list` or `sum` takes at once.
IDLE_STEPS = 200  # After so many operations without an array op, unrolling gains nothing.

# Which loops are compiled. Times are those of the plain code, in picoseconds.

OPERATION_TIME, UFUNC_TIME, ARRAY_OP_TIME, REDUCTION_TIME = 15_000, 200_000, 400_000, 1_500_000
LEAST_LOOP_TIME = 100_000_000
# With more elements in an op, fused kernels and threads beat inlined code, and NumPy's loops for math.
MOST_INLINED, MOST_CALLED = 1 << 16, 1 << 12
MOST_REDUCED = 1 << 15  # A kernel's reduction joins the pass of the ops before it.
MOST_COPIED = 1 << 13  # Of a join, or of a reduction that first copies its elements.
MOST_LOOP_ITEMS = 16  # Of a tuple or a list that a compiled loop goes over, or picks from.
# Of a range in a compiled loop. The body is in operations.
MOST_UNROLLED_ROUNDS, MOST_UNROLLED_BODY = 4, 64
MOST_LOOP_INSTRUCTIONS, MOST_COMPILED_COLUMNS = 8000, 3
# A loop counts its work in fuel, of which an element of an array op takes one unit.
OPERATIONS_PER_FUEL, CALL_FUEL, BOXED_CALL_FUEL, NUMPY_CALL_FUEL = 4, 8, 64, 256
ARRAY_OP_FUEL, BOXED_ITEM_FUEL, LOOK_UP_FUEL, DRAW_FUEL = 32, 8, 2, 16
MOST_PACKED_AGAIN = 64  # The items of a container that is packed each time a loop is entered.
FUEL_SAVING = 10_000  # The time that a unit saves.

# How a selection is done. Math on all the elements, in the pass of the ops around it, beats compacting
# them first if this share is selected, or if the math is cheap beside the passes of NumPy's that it joins.
LEAST_DENSE_SHARE, SPECULATED_COST_PER_PASS = 0.5, 24
MOST_MASKED_FREELY = 2048  # Any math on so few elements costs less than a block of its own.
LEAST_COMPACTED = 1 << 14  # NumPy selects from fewer elements as quickly as a kernel does.
# Rows of so many bytes are copied whole, and NumPy does that for a few small ones.
LEAST_ROW_BYTES, MOST_GATHERED_AT_ONCE = 48, 1 << 17

# Where a block ends.

MOST_STEPS, MOST_NODES, MOST_WRITES, MOST_STORES = 100_000, 4000, 32, 48
# Before the first array op of a loop's round. Each combination of their outcomes needs its own block.
MOST_BRANCHES = 5
MOST_SPARE_BYTES = 1 << 18  # Of arrays that a block keeps for longer than the plain code would.
LEAST_UNTOUCHED_BYTES = 1 << 21  # Of a `zeros` that is made as it is, if only a part is written.

# When a call is left to Python. Times are estimates, in picoseconds.

_MICROSECOND = 10**6
BLOCK_TIME, INPUT_TIME, LAUNCH_TIME, ALLOCATION_TIME = 900_000, 300_000, 1_000_000, 300_000
VIEW_TIME = 150_000  # For a view that NumPy need not make.
LABELS_TIME = 30 * _MICROSECOND  # For an op that pandas or xarray need not see.
IDLE_ROUND_WEIGHT = 4  # A loop's round without kernels counts more, since many like it may follow.
ROUND_CALL_TIME = _MICROSECOND  # For an external call in a round, whose frames are rebuilt.
LOOP_TIME = 20 * _MICROSECOND  # For entering and leaving a compiled loop.
SAMPLING_TIME = 15 * _MICROSECOND  # For each container that a loop examines on entry.
# Far down a library's calls, each block runs once, from cold caches, and rebuilds its callers' frames.
COLD_FRAMES, COLD_INSTRUCTION_TIME, COLD_VALUE_TIME = 4, 130_000, 80_000
_LIBRARY_FRAMES = 3  # From so many frames on, each element earns a larger allowance.
CALLEE_FRAMES = 2  # The jitted function's own frame, and that of a function which it calls.
UNBUILT_TIME = 40 * _MICROSECOND  # For a group that a selection lacks, which NumPy interprets.
BYTE_TIME = 10  # For each byte that a kernel moves.
_FIRST_ALLOWANCE, _MOST_ALLOWANCE = 5 * _MICROSECOND, 2000 * _MICROSECOND
# A library makes many passes over an array, so its calls are allowed more.
_ELEMENT_ALLOWANCE, _DEEP_ELEMENT_ALLOWANCE = 200, 2000
# A loop that may be compiled repays far more for each element, and may have a round for each.
_ROUND_ALLOWANCE, _LEAST_ROUNDS, _MOST_LOOP_ALLOWANCE = 30_000, 200, 400 * _MICROSECOND
_LABELLED, _MOST_LOOKED_AT = ("Series", "DataArray", "DataFrame"), 8
_WITHOUT_ARRAYS = {
    int,
    float,
    bool,
    str,
    type,
    type(None),
    types.FunctionType,
    types.ModuleType,
    types.CellType,
}
_RANGE_ITERATOR = type(iter(range(0)))
_RECORDED_ALLOWANCE = 20_000 * _MICROSECOND


def numpy_time(size: int, itemsize: int, cost: int, *, reduces: bool = False) -> int:
    """Estimate the time of one of NumPy's ops, from the cost of an element in tilekern's kernel."""
    per_byte = (40 + 6 * cost) * (6 if itemsize == 2 else 1)
    return (2_000_000 if reduces else 550_000) + size * max(itemsize, 4) * per_byte


class Patience(enum.Enum):
    ORDINARY = enum.auto()
    # A recording must see the groups that would pay at other extents. So only blocks without
    # kernels count against it.
    RECORDED = enum.auto()
    ENDLESS = enum.auto()  # Under `strict` and `wide`, whose meaning depends on being traced.

    def allowance(self) -> float:
        """Return how far a call may fall behind the plain one before `Budget` is asked."""
        if self is Patience.ENDLESS:
            return float("inf")
        return _RECORDED_ALLOWANCE if self is Patience.RECORDED else _FIRST_ALLOWANCE

    def overhead(self, estimate: int, has_kernels: bool) -> int:
        return estimate if self is Patience.ORDINARY else 0 if has_kernels else BLOCK_TIME


class Budget:
    """Decides about a call that has used up its allowance.

    A call that holds large arrays is likely to use them, so it is allowed more. If that is spent
    too, CPython finishes the innermost frame, and the frames around it get a smaller share.
    """

    def __init__(self, earlier: int = 0) -> None:
        """Each earlier budget of the call halves the shares too."""
        self._frames_left = earlier
        self._granted, self._size, self._has_looked = 0, 0, False

    def extension(self, values: Sequence[object], site: Site, debt: float) -> int:
        """Return the further allowance, less the debt. Zero leaves the innermost frame to Python."""
        if self._has_looked:  # Only the innermost frame is likely to have new values.
            values = values[len(values) - sum(site.positions[-1].is_bound) - 1 :]
        self._size, self._has_looked = max(self._size, _largest(values, 2)), True
        is_deep = len(site.positions) >= _LIBRARY_FRAMES
        rate = _DEEP_ELEMENT_ALLOWANCE if is_deep else _ELEMENT_ALLOWANCE
        earned = min(self._size * rate, _MOST_ALLOWANCE)
        if site.has_loop_ahead:
            rounds = max(_LEAST_ROUNDS, self._size, *map(_rounds, values))
            earned = max(earned, min(rounds * _ROUND_ALLOWANCE, _MOST_LOOP_ALLOWANCE))
        share = earned >> self._frames_left
        if (more := share - self._granted - int(debt)) > 0:
            self._granted = share
            return more
        self._frames_left, self._granted = self._frames_left + 1, 0
        return 0


def is_ample(values: Sequence[object]) -> bool:
    """Return whether a call that holds these values is likely to repay a fresh `Budget`."""
    return max([_largest(values, 2), *map(_rounds, values)]) >= 5 * _LEAST_ROUNDS


def _rounds(value: object) -> int:
    """Return how many rounds a loop may have that the value bounds."""
    if type(value) is _RANGE_ITERATOR:
        return operator.length_hint(value)
    return value if type(value) is int else 0


def _largest(values: Iterable[Any], depth: int) -> int:
    """Return the size of the largest array among the values, or a few levels inside them."""
    size = 0
    for each in values:
        if (kind := type(each)) in _WITHOUT_ARRAYS:
            continue
        is_labelled = kind.__name__ in _LABELLED and kind.__module__.startswith(
            ("pandas", "xarray")
        )
        if kind is np.ndarray or kind is np.memmap or is_labelled:
            size = max(size, each.size)
        elif depth and (kind is tuple or kind is list or kind is dict):
            items = each.values() if kind is dict else each
            size = max(size, _largest(itertools.islice(items, _MOST_LOOKED_AT), depth - 1))
        elif depth and type(descriptor := vars(kind).get("__dict__")) is types.GetSetDescriptorType:
            size = max(size, _largest([descriptor.__get__(each)], depth))
    return size


# Passes take turns on slabs if an array between them is large. A slab has so many bytes for each thread.

LEAST_PIPED_BYTES, SLAB_BYTES = 1 << 21, 1 << 20

# What is kept and compiled.

FEW_ELEMENTS = 128  # A group of no more runs op by op on the stock kernels, in one launch.
MOST_BLOCKS = 80  # At one site. The oldest is dropped.
MOST_COMPILATIONS = 12  # Of blocks at one site. Later groups run op by op on the stock kernels.
