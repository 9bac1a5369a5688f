"""Integers whose values may differ from call to call.

A `Symbolic` takes part in arithmetic like an `int`, so the code for shapes and schedules works on both.
Each comparison gives the answer for the present call, and records a guard that it still holds.
"""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from ..program.instructions import Relation, Terms

_MOST_TERMS, _MOST_FACTORS = 32, 6

if TYPE_CHECKING:  # To the type checker, a symbol is the int that it stands for.
    _Integer = int
else:
    _Integer = object


class Facts(Protocol):
    def decide(self, difference: "Symbolic", relation: Relation) -> bool:
        """Return how it compares with zero, and guard that."""

    def opaque(self, function: Callable[[int, int], int], a: int, b: int) -> int:
        """Return a new symbol for a result that is no polynomial."""


class Symbolic(_Integer):
    def __init__(self, terms: Terms, example: int, facts: Facts) -> None:
        self.terms, self.example, self.facts = terms, example, facts

    def _from(self, sums: dict[tuple[int, ...], int], example: int) -> int:
        terms = tuple(sorted(each for each in sums.items() if each[1]))
        return Symbolic(terms, example, self.facts) if terms and terms[-1][0] else example

    def __add__(self, other: int) -> int:
        sums = dict(self.terms)
        for factors, coefficient in _terms_of(other):
            sums[factors] = sums.get(factors, 0) + coefficient
        return self._from(sums, self.example + example_of(other))

    def __mul__(self, other: int) -> int:
        sums: dict[tuple[int, ...], int] = {}
        for own, a in self.terms:
            for theirs, b in _terms_of(other):
                factors = tuple(sorted(own + theirs))
                sums[factors] = sums.get(factors, 0) + a * b
        if len(sums) > _MOST_TERMS or max(map(len, sums)) > _MOST_FACTORS:
            return self.facts.opaque(operator.mul, self, other)
        return self._from(sums, self.example * example_of(other))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> int:
        return self * -1

    def __sub__(self, other: int) -> int:
        return self + -other

    def __rsub__(self, other: int) -> int:
        return -self + other

    def __abs__(self) -> int:
        return -self if self < 0 else self

    def __floordiv__(self, other: int) -> int:
        if type(other) is int and other and not any(each % other for _, each in self.terms):
            return self._from({own: n // other for own, n in self.terms}, self.example // other)
        if self.terms == _terms_of(other) and other:
            return 1
        return self.facts.opaque(operator.floordiv, self, other)

    def __rfloordiv__(self, other: int) -> int:
        return self.facts.opaque(operator.floordiv, other, self)

    def __mod__(self, other: int) -> int:
        return self - self // other * other

    def __rmod__(self, other: int) -> int:
        return other - other // self * self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, int | Symbolic) and _holds(self - other, Relation.EQUALS)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __lt__(self, other: int) -> bool:
        return _holds(self - other, Relation.LESS)

    def __gt__(self, other: int) -> bool:
        return _holds(other - self, Relation.LESS)

    def __le__(self, other: int) -> bool:
        return not self > other

    def __ge__(self, other: int) -> bool:
        return not self < other

    def __bool__(self) -> bool:
        return self != 0

    def __index__(self) -> int:
        """Specialize the block for the present value."""
        _holds(self - self.example, Relation.EQUALS)
        return self.example

    def __hash__(self) -> int:
        return hash(self.example)

    def __repr__(self) -> str:
        return repr(self.example)


def example_of(number: int) -> int:
    return number.example if isinstance(number, Symbolic) else number


def is_integer(value: object) -> bool:
    return type(value) is int or type(value) is Symbolic


def _terms_of(number: int) -> Terms:
    return number.terms if isinstance(number, Symbolic) else (((), operator.index(number)),)


def _holds(difference: int, relation: Relation) -> bool:
    if isinstance(difference, Symbolic):
        return difference.facts.decide(difference, relation)
    return difference < 0 if relation is Relation.LESS else difference == 0
