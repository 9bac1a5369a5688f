"""How fused, specialized and jitted functions are pickled: by value, as plain data.

Pickles name this module and its functions, so those stay as they are.
"""

from typing import Any

from ._call import import_paths
from ._call.function import Function
from ._call.geometry import Geometry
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
    """An operand is its name and perhaps a default. The counts are of the positional ones."""
    from ._fuse.expression import Expression, Step
    from ._fuse.op import expression_op

    parameters = [
        Parameter(own, default=default[0] if default else REQUIRED) for own, *default in operands
    ]
    expression = Expression(len(operands), tuple(Step(*each) for each in steps), results)
    return Function(expression_op(name, expression, parameters, *counts, import_path=path), doc)


def specialized(general: Function, geometry: tuple[Any, ...]) -> Function:
    return general._copy(geometry=Geometry(*geometry))


def jitted(function: Any, strict: bool, wide: bool) -> Any:
    from ._frontend.jit.decorator import jit

    return jit(function, strict=strict, wide=wide)
