"""Writes a listing's instructions, folding constants and sharing repeated ones."""

import contextlib
import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from ..._language.elements import Element, boolean, float32, int64
from ..._language.listings import NARROW_FLOATS, SIGNATURES, Instruction, Literal, Operand, Register
from ..tracer.stops import Fallback

Term: TypeAlias = Operand | float
"""An operand, or a number that takes the type of the operands beside it."""
Known: TypeAlias = dict[tuple[object, ...], Operand]
"""The results of the pure instructions on a path, and the conditions that hold on it."""

_ON_INTEGERS: dict[str, Callable[..., int]] = {
    **{name: getattr(operator, name) for name in "add sub mul neg eq ne lt le xor".split()},  # noqa: SIM905
    **{"and": operator.and_, "or": operator.or_, "min": min, "max": max, "abs": abs},
    "trailing_zeros": lambda x: (x & -x).bit_length() - 1,
    "add_overflows": lambda a, b: not -(2**63) <= a + b < 2**63,
    "sub_overflows": lambda a, b: not -(2**63) <= a - b < 2**63,
    "mul_overflows": lambda a, b: not -(2**63) <= a * b < 2**63,
}
_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "or": 0, "quotient": 1, "shl": 0, "shr": 0}


def literal(value: float, element: Element = int64) -> Literal:
    """An integer wraps to the type. A float must already be rounded to it."""
    kind, bits = element
    if kind == "float":
        return Literal(element, repr(float(value)))
    half = 2 ** (bits - 1) if kind == "int" else 0
    return Literal(element, str((int(value) + half) % 2**bits - half))


TRUE, FALSE, ZERO, ONE = literal(1, boolean), literal(0, boolean), literal(0), literal(1)


def integer_of(operand: Operand) -> int | None:
    is_integer = isinstance(operand, Literal) and operand.element.kind in ("bool", "int", "uint")
    return int(operand.text) if isinstance(operand, Literal) and is_integer else None


class Code:
    def __init__(self) -> None:
        self.lines: list[Instruction] = []  # Those of the path that is being written.
        self.known: Known = {}
        self.definitions: dict[Register, Instruction] = {}
        self._registers, self._labels = itertools.count(), itertools.count()
        self.add, self.sub, self.mul, self.eq, self.ne, self.lt, self.le = (
            functools.partial(self.op, name)
            for name in ("add", "sub", "mul", "eq", "ne", "lt", "le")
        )

    def register(self, element: Element = int64) -> Register:
        return Register(next(self._registers), element)

    def label(self) -> Literal:
        return literal(next(self._labels))

    def do(self, op: str, *args: Term) -> None:
        """Write an instruction that has no result. A number among its arguments is an int64."""
        self.lines.append(Instruction(op, _operands(args, int64)))

    def get(self, op: str, element: Element, *args: Term) -> Register:
        """Write an instruction whose result may differ each time, such as a load."""
        result = self.register(element)
        self.lines.append(Instruction(op, _operands(args, int64), result))
        return result

    def assign(self, variable: Register, value: Term) -> None:
        self.lines.append(Instruction("copy", _operands([value], variable.element), variable))

    def variable(self, value: Operand) -> Register:
        """Return a register that may be assigned again. Read it with `read`."""
        return self.get("copy", value.element, value)

    read = variable

    def op(self, op: str, *terms: Term) -> Operand:
        """Return the result of a pure instruction."""
        typed = (each.element for each in terms[op == "select" :] if isinstance(each, tuple))
        element = next(typed, int64)
        if element.kind not in SIGNATURES[op][1].split():
            raise Fallback(f"this op on {element.kind}")
        args = _operands(terms, element)
        result = boolean if SIGNATURES[op][0].endswith("b") else element
        return self._folded(op, args, result) or self._shared(op, args, result)

    def convert(self, value: Operand, element: Element) -> Operand:
        number = integer_of(value)
        if value.element == element:
            return value
        if value.element.kind in NARROW_FLOATS:
            return self.convert(self._shared("convert", (value,), float32), element)
        if element.kind in NARROW_FLOATS:
            if value.element != float32:
                raise Fallback(f"this conversion to {element.kind}")
        elif number is not None and (element.kind != "float" or abs(number) < 2**24):
            return literal(bool(number) if element == boolean else number, element)
        return self._shared("convert", (value,), element)

    def bitcast(self, value: Operand, element: Element) -> Operand:
        return value if value.element == element else self._shared("bitcast", (value,), element)

    def _shared(self, op: str, args: tuple[Operand, ...], element: Element) -> Operand:
        if (key := (op, element, *args)) not in self.known:
            self.known[key] = result = self.get(op, element, *args)
            self.definitions[result] = self.lines[-1]
        return self.settled(self.known[key])

    def _folded(self, op: str, args: tuple[Operand, ...], element: Element) -> Operand | None:
        numbers = [integer_of(self.settled(each)) for each in args]
        if op == "select":
            is_settled = numbers[0] is not None or args[1] == args[2]
            return args[1 if numbers[0] else 2] if is_settled else None
        if op == "invert" and numbers[0] is not None:
            return literal(~numbers[0], element)
        if op in _ON_INTEGERS and None not in numbers:
            return literal(_ON_INTEGERS[op](*numbers), element)
        if len(args) != 2 or args[0].element.kind == "float":
            return None
        if args[0] == args[1]:
            same = {"eq": TRUE, "le": TRUE, "ne": FALSE, "lt": FALSE, "sub": literal(0, element)}
            if op in same or op in ("and", "or", "min", "max"):
                return same.get(op, args[0])
        for own, other in [(1, 0), (0, 1)][: 1 + (op in ("add", "mul", "and", "or"))]:
            is_true = element == boolean and numbers[own] == 1
            if numbers[own] == _NEUTRAL.get(op, "") or (op == "and" and is_true):
                return args[other]
            if (op in ("mul", "and") and numbers[own] == 0) or (op == "or" and is_true):
                return self.settled(args[own])
        return None

    # Conditions.

    def settled(self, condition: Operand) -> Operand:
        """Return a literal if the path has already tested the condition."""
        return self.known.get((condition,), condition)

    def assume(self, condition: Operand, holds: bool) -> None:
        self.known[condition,] = TRUE if holds else FALSE

    def not_(self, condition: Operand) -> Operand:
        return self.op("invert", condition)

    def all(self, *conditions: Operand) -> Operand:
        return self.fold("and", conditions, TRUE)

    def any(self, *conditions: Operand) -> Operand:
        return self.fold("or", conditions, FALSE)

    def select(self, condition: Operand, if_true: Term, if_false: Term) -> Operand:
        return self.op("select", condition, if_true, if_false)

    def fold(self, op: str, terms: Iterable[Term], first: Operand) -> Operand:
        for each in terms:
            first = self.op(op, first, each)
        return first

    def product(self, terms: Iterable[Term]) -> Operand:
        return self.fold("mul", terms, ONE)

    # Control inside one operation. What is learned in a nested part does not hold after it.

    @contextlib.contextmanager
    def _nested(self) -> Iterator[None]:
        known = self.known.copy()
        yield
        self.known = known

    @contextlib.contextmanager
    def when(self, condition: Operand) -> Iterator[None]:
        inside, after = self.label(), self.label()
        self.do("branch", condition, inside, after)
        self.do("label", inside)
        with self._nested():
            yield
        self.do("label", after)

    @contextlib.contextmanager
    def otherwise(self, condition: Operand, op: str = "unless") -> Iterator[None]:
        """Write code for the rare case that the condition is false."""
        inside, after = self.label(), self.label()
        self.do(op, condition, inside)
        self.do("jump", after)
        self.do("label", inside)
        with self._nested():
            yield
        self.do("label", after)

    @contextlib.contextmanager
    def repeat(self, count: Operand) -> Iterator[Operand]:
        """Write a loop, and yield its index."""
        counter, head = self.variable(ZERO), self.label()
        self.do("label", head)
        index = self.read(counter)
        with self.when(self.lt(index, count)):
            yield index
            self.assign(counter, self.add(index, 1))
            self.do("jump", head)

    @contextlib.contextmanager
    def as_long_as(self, condition: Callable[[], Operand]) -> Iterator[None]:
        self.do("label", head := self.label())
        with self._nested(), self.when(condition()):
            yield
            self.do("jump", head)

    @contextlib.contextmanager
    def chunks(self, count: Operand, most: Operand) -> Iterator[tuple[Operand, Operand]]:
        """Write a loop over runs of at most so many indices, and yield each one's start and length."""
        counter, head = self.variable(ZERO), self.label()
        self.do("label", head)
        start = self.read(counter)
        with self.when(self.lt(start, count)):
            yield start, (length := self.op("min", self.sub(count, start), most))
            self.assign(counter, self.add(start, length))
            self.do("jump", head)

    @contextlib.contextmanager
    def sweep(self, count: Operand) -> Iterator[None]:
        self.do("sweep", count)
        with self._nested():
            yield
        self.do("end")


def _operands(terms: Iterable[Term], element: Element) -> tuple[Operand, ...]:
    return tuple(each if isinstance(each, tuple) else literal(each, element) for each in terms)
