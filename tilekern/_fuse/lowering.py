"""Gives each step of an expression its dtypes, by calling its op on a graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._ir import rules
from .._ir.building import BOOL, HELD_AS, Builder, Value, constant
from .._ir.catalog import OPS
from .._ir.dtypes.table import REALS, row_for
from .._ir.ops import Options
from .._ir.promotion import Request, check_out, resolve
from .._ir.steps import CONSTANT, Step
from .expression import SELECT, TRUTH, Expression


def expand(
    expression: Expression, graph: Builder, args: Sequence[Value], options: Options
) -> list[Value]:
    name, dtype, casting = graph.name, options["dtype"], options["casting"]
    for kind in (*(each.type for each in args), *([] if dtype is None else [dtype])):
        if (row := row_for(name, np.dtype(kind))) not in REALS:
            raise TypeError(
                f"{name}: dtype {row} is not supported; fused functions take real numbers"
            )
    graph.is_wide = True
    values = {n: _operand(graph, each, dtype, casting) for n, each in enumerate(args)}
    for n in expression.live():
        if n not in values:
            step = expression.steps[n]
            guards = [] if step.guard is None else [values[step.guard]]
            values[n] = lower(graph, step, [values[each] for each in step.args], guards)
    results = []
    for n, out in zip(expression.results, options["out"], strict=True):
        computed = row_for(name, np.dtype(values[n].type))
        result = computed if dtype is None else row_for(name, dtype)
        check_out(name, computed, dtype, casting)
        check_out(name, result, out, casting)
        results.append(graph.read(values[n], result))
    return results


def _operand(graph: Builder, value: Value, dtype: Any, casting: Any) -> Value:
    if value.is_weak:
        return value
    if dtype is not None and not np.can_cast(value.type, dtype, casting):
        raise TypeError(
            f"{graph.name}: cannot cast {value.type} to {dtype} with casting rule {casting!r}"
        )
    return graph.read(value, row_for(graph.name, value.type if dtype is None else dtype))


def lower(graph: Builder, step: Step, args: list[Value], guards: list[Value]) -> Value:
    if step.op == CONSTANT:
        return constant(step.value)
    if step.op == TRUTH:
        return graph.read(args[0], BOOL)
    before, graph.guards = graph.guards, graph.guards + guards
    try:
        return _select(graph, *args) if step.op == SELECT else _call(graph, step, args)
    except TypeError:
        names = " and ".join(getattr(each.type, "__name__", str(each.type)) for each in args)
        raise TypeError(
            f"{graph.name}: {step.op} does not take {names}; pass operands of other dtypes"
        ) from None
    finally:
        graph.guards = before


def _select(graph: Builder, condition: Value, first: Value, second: Value) -> Value:
    types = [first.type, second.type]
    if first.is_weak and second.is_weak:
        kind = max(types, key=[bool, int, float].index)
        return Value(kind, choice=(graph.convert(condition, BOOL), first, second))
    if not first.is_weak and not second.is_weak and first.type.type is second.type.type:
        dtype = row_for(graph.name, first.type)
    else:
        dtype = resolve(np.add, Request(graph.name, types))[-1]
    return graph.apply(
        rules.SELECT, rules.Loop((BOOL, dtype, dtype), (dtype,)), [condition, first, second]
    )[0]


def _call(graph: Builder, step: Step, args: list[Value]) -> Value:
    options = step.keywords
    if "dtype" in options or not all(each.is_weak for each in args):
        return OPS[step.op](graph, *args, **options)[step.part]
    # Python numbers that depend on the data. They are computed on at full width, and stay weak.
    wide = [each if each.type is None else graph.read(each, HELD_AS[each.type]) for each in args]
    result = OPS[step.op](graph, *wide, **options)[step.part]
    dtype = row_for(graph.name, result.type)
    if dtype is BOOL:
        return result
    kind = float if dtype.format else int
    return Value(kind, graph.convert(result, HELD_AS[kind]))
