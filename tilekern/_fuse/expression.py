"""What a fused function computes, before its operands have types. For each mix it becomes a graph."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._ir.steps import CONSTANT, OPERAND, Step
from .arithmetic import evaluate, is_pythons

SELECT, TRUTH = "select", "truth"
NUMBERS = (bool, int, float)


class Expression(NamedTuple):
    """The operands are the first steps."""

    operands: int
    steps: tuple[Step, ...]
    results: tuple[int, ...]

    def live(self, is_given: Callable[[int], bool] = lambda n: False) -> list[int]:
        """The steps that the results need."""
        needed = {*self.results}
        for n, step in reversed(list(enumerate(self.steps))):
            if n in needed and not is_given(n):
                needed.update(step.args, () if step.guard is None else (step.guard,))
        return sorted(needed)


class Traced(NamedTuple):
    """A value that depends on the operands."""

    step: int


class Writer:
    """Its values are `Traced`, or constants. Arithmetic among Python's is done at once."""

    def __init__(self, operands: int) -> None:
        self.steps: list[Step] = []
        self._numbers: dict[tuple[Any, ...], int] = {}
        self.operands = [self._add(Step(OPERAND, part=n)) for n in range(operands)]

    def call(self, op: str, *values: Any, guard: Any = None, **fields: Any) -> Any:
        if is_pythons(op, fields.get("options", ())) and all(
            type(each) in NUMBERS for each in values
        ):
            return evaluate(op, values)
        guarding = self.step_of(guard) if op == "power" and guard is not None else None
        return self._add(Step(op, tuple(map(self.step_of, values)), guard=guarding, **fields))

    def both(self, first: Any, second: Any) -> Any:
        """Of two conditions, where None always holds."""
        if first is None or second is None:
            return second if first is None else first
        return self.call("logical_and", first, second)

    def step_of(self, value: Any) -> int:
        return value.step if type(value) is Traced else self._add(Step(CONSTANT, value=value)).step

    def repeat(self, step: Step, values: Any, condition: Any = None) -> Any:
        """A step of another expression, given the values of those before it."""
        if step.op == CONSTANT:
            return step.value
        guard = self.both(condition, None if step.guard is None else values[step.guard])
        args = (values[n] for n in step.args)
        return self.call(step.op, *args, guard=guard, options=step.options, part=step.part)

    def inline(self, expression: Expression, operands: Sequence[Any], condition: Any) -> list[Any]:
        values = list(operands)
        for step in expression.steps[len(values) :]:
            values.append(self.repeat(step, values, condition))
        return [values[n] for n in expression.results]

    def finish(self, results: Sequence[Any]) -> Expression:
        numbers = tuple(map(self.step_of, results))
        return Expression(len(self.operands), tuple(self.steps), numbers)

    def _add(self, step: Step) -> Traced:
        number = self._numbers.setdefault(step.identity, len(self.steps))
        if number == len(self.steps):
            self.steps.append(step)
        return Traced(number)
