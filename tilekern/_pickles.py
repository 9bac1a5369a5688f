"""The stable home of everything that pickles name, other than tilekern's public names.

Fused, specialized and jitted functions are pickled by value, as plain data. Existing pickles depend on
this module's name, on the names in it and on its functions' parameters, so none of those may change.
"""

from typing import Any

from ._call import import_paths
from ._call.absent import Absent as Absent
from ._call.function import Function
from ._call.geometry import Geometry
from ._call.inspection import Plan as Plan
from ._call.inspection import Variant as Variant
from ._call.recording import Recording as Recording
from ._ir.catalog import FUNCTIONS
from ._ir.ops import REQUIRED, FusedOp, Parameter


def reduced(function: Function) -> tuple[Any, ...]:
    op: Any = function._op
    if geometry := function._geometry:
        general = function._variant() if isinstance(op, FusedOp) else FUNCTIONS[op.name]
        return specialized, (general, tuple(geometry))
    operands = [(each.name, *[each.default] * (each.default is not REQUIRED)) for each in op.inputs]
    steps, counts = [*map(tuple, op.expression.steps)], (op.positional_only, op.positional - 1)
    path = import_paths.path_of(op)
    return fused, (op.name, function.__doc__, operands, counts, steps, op.expression.results, path)


def fused(
    name: str,
    doc: str | None,
    operands: list[tuple[Any, ...]],
    counts: tuple[int, int],
    steps: list[tuple[Any, ...]],
    results: tuple[int, ...],
    path: str | None,
) -> Function:
    """Rebuild a fused function.

    Each operand is its name, followed by its default if it has one. `counts` says how many operands are
    positional-only, and how many may be given by position.
    """
    from ._fuse.expression import Expression
    from ._fuse.op import expression_op
    from ._ir.steps import Step

    parameters = [
        Parameter(own, default=default[0] if default else REQUIRED) for own, *default in operands
    ]
    expression = Expression(len(operands), tuple(Step(*each) for each in steps), results)
    return Function(expression_op(name, expression, parameters, *counts, import_path=path), doc)


def specialized(general: Function, geometry: tuple[Any, ...]) -> Function:
    """Rebuild a specialized function. Earlier releases stored two more fields, which are ignored."""
    return general._copy(geometry=Geometry(*geometry[:2]))


def jitted(function: Any, strict: bool, wide: bool) -> Any:
    from ._jit.jitted import jit

    return jit(function, strict=strict, wide=wide)
