"""Notes for a recording the ops that a step becomes at other sizes, as groups of their own.

Any group runs op by op on the kernels of the recorded ones. That serves every way to cut the same ops.
But a short sum is written out, and a large product is left to BLAS, so these have other ops too.
"""

import functools
from collections.abc import Sequence

from ..._call import recording
from ..._ir.dtypes.table import DType
from ..._ir.products import QUANTIZED_OPERANDS, accumulator
from ..._ir.recipes import CONSTANT, OPERAND, Recipe, Step
from ..._schedule.groups.nodes import Application
from ..tracer.trace import Trace

_DEPTH = Step(OPERAND, (), (("type", "python int"), ("is_kept", True), ("number", 2**63 - 1)))
_NUMBER = Step(CONSTANT, (), (("type", "int"), ("value", 3)))
_ZERO = Step(CONSTANT, (), (("type", "float"), ("value", 0.0)))


def note_reduction(t: Trace, how: Application, combine: str, source: str, result: DType) -> None:
    """`combine` is the op that joins two terms."""
    args = tuple(0 if each else None for each in how.given)
    _note(t, [_operand(source), Step(how.op, args)], result)
    terms = _operand(source), _cast(0, result.compute_dtype), Step(combine, (1, 1))
    _note(t, [*terms, *[_NUMBER, Step("divide", (2, 3))] * (how.op == "mean")], result)


def note_product(t: Trace, factors: Sequence[DType], result: DType) -> None:
    sums, rounds = accumulator(result), result.format and result.is_narrow
    stored = [result if rounds else each for each in factors]
    operands = [_operand(each.name) for each in stored for _ in range(2)]
    args = *range(5), *[None] * (2 * QUANTIZED_OPERANDS - 4)
    _note(t, [_DEPTH, *operands, Step("product", args, (("dtype", sums.name),))], result)
    casts = _cast(0, stored[0]), _cast(1, stored[1]), _cast(2, sums), _cast(3, sums)
    terms = Step("multiply", (4, 5)), Step("multiply_add", (4, 5, 6)), Step("add", (6, 7))
    # An unrolled sum of floats ends by adding +0, as the kernels' totals start from it.
    ending = [_ZERO, Step("add", (8, 9))] * (sums.kind == "float")
    _note(t, [*(_operand(each.name) for each in factors), *casts, *terms, *ending], result)


def _note(t: Trace, steps: list[Step], result: DType) -> None:
    recipe = Recipe(tuple(steps), ((len(steps) - 1, result.name),))
    t.compute(functools.partial(recording.note_group, recipe))


def _operand(dtype: str) -> Step:
    return Step(OPERAND, (), (("type", dtype), ("is_kept", False)))


def _cast(step: int, dtype: DType) -> Step:
    return Step("astype", (step,), (("dtype", dtype.name),))
