"""Every node that a fused function's graphs may have, found step by step and not mix by mix."""

import contextlib
import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._ir.building import BOOL, Builder, Value
from .._ir.dtypes.table import REALS, DType, row_for
from .._ir.graph import Graph, Input
from .arithmetic import is_pythons
from .expression import SELECT, Expression
from .lowering import lower


def whole_graph(name: str, expression: Expression, dtypes: set[DType]) -> Graph:
    """Each step is lowered on one value of every kind that its arguments can be."""
    graph = Builder(name)
    graph.is_wide, graph.guards = True, [Value(BOOL.numpy, operand=Input(0))]
    numbers = [Value(kind, operand=Input(0, True)) for kind in (bool, float)]
    numbers += [Value(int, operand=Input(0, True), number=each) for each in (1, -1)]
    condition = graph.convert(graph.guards[0], BOOL)
    choices = [Value(each.type, choice=(condition, each, each)) for each in numbers]
    arrays = [
        graph.read(Value(d.numpy, operand=Input(0)), d) for d in sorted(dtypes & REALS, key=str)
    ]
    kinds = dict.fromkeys(range(expression.operands), arrays + numbers)
    for n in expression.live():
        if n in kinds:
            continue
        step, found = expression.steps[n], list[Value]()
        for args in itertools.product(*(kinds[each] for each in step.args)):
            if (
                args
                and is_pythons(step.op, step.options)
                and all(e.is_weak and not e.ref for e in args)
            ):
                is_plain = not any(each.choice for each in args)
                found += _among_numbers(step.op, args, numbers if is_plain else choices)
                if is_plain:
                    continue
            with contextlib.suppress(TypeError, OverflowError):
                found.append(lower(graph, step, list(args), []))
        kinds[n] = _distinct(graph, found)
    results = [each for n in expression.results for each in kinds[n]]
    for each, dtype in itertools.product(results, dtypes & REALS):  # for `dtype=`
        with contextlib.suppress(OverflowError):
            graph.convert(each, dtype)
    return graph.finish(
        [each for each in results if abs(each.number or 0) < 2**63] if arrays else []
    )


def _among_numbers(op: str, args: Iterable[Value], samples: list[Value]) -> list[Value]:
    """The kinds of number that Python may give."""
    types = {each.type for each in list(args)[op == SELECT :]}
    if op.startswith(("is", "logical", "less", "greater", "truth")) or op.endswith("equal"):
        return [each for each in samples if each.type is bool]
    return [each for each in samples if each.type in types or types != {float}]


def _distinct(graph: Builder, values: list[Value]) -> list[Value]:
    def kind(value: Value) -> tuple[Any, ...]:
        seen_as = value.type if value.is_weak else row_for(graph.name, np.dtype(value.type))
        leaves = _leaves(value) if value.choice else None
        return (
            seen_as,
            value.ref and graph.held_as(value.ref),
            bool(value.operand),
            repr(value.number),
            leaves,
        )

    return list({kind(each): each for each in values}.values())


def _leaves(value: Value) -> frozenset[Any]:
    if value.choice:
        return _leaves(value.choice[1]) | _leaves(value.choice[2])
    return frozenset([(value.type, bool(value.ref), bool(value.operand))])
