"""Takes a fused function's arithmetic among Python numbers out of its kernel."""

from collections.abc import Callable, Sequence
from typing import Any

from .._ir.steps import CONSTANT, Step
from .arithmetic import evaluate, is_pythons
from .expression import NUMBERS, SELECT, Expression, Traced, Writer

_MOST_BRANCHES = 8


class _Sorter:
    """Rewrites an expression so that an op on a choice between numbers is a choice between its results."""

    def __init__(self, expression: Expression, are_numbers: Sequence[bool]) -> None:
        self.writer = Writer(expression.operands)
        # How many numbers each step chooses among: 1 for a plain number, and 0 for all else.
        self.branches = [int(each) for each in are_numbers]
        values: dict[int, Any] = dict(enumerate(self.writer.operands))
        for n in expression.live():
            if n >= expression.operands:
                values[n] = self._repeat(expression.steps[n], values)
        self.expression = self.writer.finish([values[n] for n in expression.results])
        self._count_new()

    def _repeat(self, step: Step, values: dict[int, Any]) -> Any:
        counts, total = [self._branches_of(values[n]) for n in step.args], 1
        for count in counts:
            total *= count
        if (
            step.op == SELECT
            or not is_pythons(step.op, step.options)
            or not 1 < total <= _MOST_BRANCHES
        ):
            return self.writer.repeat(step, values)
        chosen = next(n for n, count in zip(step.args, counts, strict=True) if count > 1)
        condition, *sides = map(self._value_of, self.writer.steps[values[chosen].step].args)
        results = [self._repeat(step, values | {chosen: side}) for side in sides]
        return self.writer.call(SELECT, condition, *results)

    def _value_of(self, number: int) -> Any:
        step = self.writer.steps[number]
        return step.value if step.op == CONSTANT else Traced(number)

    def _branches_of(self, value: Any) -> int:
        self._count_new()
        return self.branches[value.step] if type(value) is Traced else type(value) in NUMBERS

    def _count_new(self) -> None:
        for step in self.writer.steps[len(self.branches) :]:
            counts = [self.branches[n] for n in step.args]
            if step.op == CONSTANT:
                count = int(type(step.value) in NUMBERS)
            elif is_pythons(step.op, step.options) and set(counts) == {1}:
                count = 1
            else:
                count = sum(counts[1:]) if step.op == SELECT and all(counts[1:]) else 0
            self.branches.append(count)


def folded(expression: Expression) -> Expression:
    return _Sorter(expression, [False] * expression.operands).expression


def hoist(
    expression: Expression, are_numbers: Sequence[bool]
) -> tuple[Callable[..., list[Any]], Expression] | None:
    """A function of the operands that derives some numbers, and what is left, with those as operands."""
    sorter = _Sorter(expression, are_numbers)
    whole, count = sorter.expression, expression.operands

    def is_derived(n: int) -> bool:
        return sorter.branches[n] == 1 and bool(whole.steps[n].args)

    left = whole.live(is_derived)
    derived = [*filter(is_derived, left)]
    if not derived and len(whole.steps) == len(expression.steps):
        return None
    writer = Writer(count + len(derived))
    values = dict(zip([*range(count), *derived], writer.operands, strict=True))
    for n in left:
        if n not in values:
            values[n] = writer.repeat(whole.steps[n], values)

    constants = [step.value for step in whole.steps[count:]]
    needed = whole._replace(results=tuple(derived)).live()
    program = [(n, whole.steps[n].op, whole.steps[n].args) for n in needed if is_derived(n)]

    def derive(*operands: Any) -> list[Any]:
        numbers = [*operands, *constants]
        for n, op, args in program:
            numbers[n] = evaluate(op, [numbers[each] for each in args])
        return [numbers[n] for n in derived]

    return derive, writer.finish([values[n] for n in whole.results])
