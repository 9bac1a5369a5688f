"""Makes a pipeline of a block's first passes, if an array between them is large."""

import math
from collections.abc import Callable, Mapping, Sequence

from ..._schedule.groups.placing import Allocation, Pass
from .. import policy
from ..program.instructions import (
    Allocate,
    Constant,
    Instruction,
    Launch,
    Operand,
    Pipeline,
)
from .symbols import example_of
from .values import Value


def allocates_most(passes: Sequence[Pass]) -> bool:
    """Return whether the last pass allocates the most. No value depends on that, so it needs no guard."""
    sizes = [sum(example_of(_size(n)) for n in each.allocations) for each in passes]
    return sizes[-1] == max(sizes)


def _size(array: Allocation) -> int:
    return math.prod(array.shape) * array.dtype.itemsize


def piped(
    instructions: list[Instruction],
    passes: Sequence[Pass],
    slots: Mapping[int, Operand],
    operand: Callable[[Value], Operand],
) -> list[Instruction]:
    """The instructions are those of the passes, which write only arrays that they allocate."""
    released = {slot for each in passes for slot in each.released}
    arrays = sorted(
        (n for each in passes for n in each.allocations), key=lambda n: n.slot not in released
    )
    sizes = [*map(_size, arrays)]
    # Only the largest is compared, since each comparison is a guard.
    if max(sizes[: len(released)], key=example_of, default=0) < policy.LEAST_PIPED_BYTES:
        return instructions
    numbers = {id(slots[each.slot]): n for n, each in enumerate(arrays)}
    private = {id(slots[slot]) for slot in released}
    launches = [each for each in instructions if isinstance(each, Launch)]
    pipeline = Pipeline(
        tuple(
            each._replace(args=tuple(Constant(None) if id(n) in private else n for n in each.args))
            for each in launches
        ),
        tuple(tuple(numbers.get(id(n)) for n in each.args) for each in launches),
        tuple(map(operand, sizes)),
        tuple(each.dtype for each in arrays[: len(released)]),
    )
    results = (n for n in instructions if isinstance(n, Allocate) and id(n.result) not in private)
    return [*results, pipeline]
