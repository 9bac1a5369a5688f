"""Proves a loop's conditions for a whole run of rounds, by testing them in the first and the last.

An integer is linear if it changes by the same amount in every round. If nothing overflows at the two
ends of a run, a comparison of linear integers that holds at both ends holds in between.
"""

import functools
from collections.abc import Iterator
from typing import TypeAlias

from .._language.elements import Element, boolean, int64, uint64
from .._language.listings import Instruction, Literal, Operand, Register

Fact: TypeAlias = tuple[Operand, bool]
"""A condition, and the value that it has."""

ZERO, ONE = Literal(int64, "0"), Literal(int64, "1")
_IMPURE = "load", "load_item", "call", "stack", "quotient", "remainder"  # The last two may trap.
_ARITHMETIC = "add", "sub", "mul"


class Linear:
    def __init__(
        self,
        definitions: dict[Register, Instruction | None],
        numbers: Iterator[int],
    ) -> None:
        """The definitions are those in the loop. A register that is also assigned elsewhere has None."""
        self._definitions, self._numbers = definitions, numbers
        self.steps: dict[Operand, Operand] = {}  # What each induction variable gains in a round.
        self.lines: list[Instruction] = []  # They run before the first round.
        self.conditions: dict[Operand, None] = {}  # What has been assumed.
        self._results: dict[Instruction, Register] = {}
        self.is_invariant = functools.cache(self._is_invariant)
        self.is_linear = functools.cache(self._is_linear)
        self.at = functools.cache(self._at)
        self.facts_for = functools.cache(self._facts_for)

    def definition(self, operand: Operand) -> Instruction:
        """Look through copies. An operand that the loop does not define once is a copy of itself."""
        found = self._definitions.get(operand) if isinstance(operand, Register) else None
        if found is None:
            return Instruction("copy", (operand,))
        return self.definition(found.args[0]) if found.op == "copy" else found

    def emit(self, op: str, element: Element, *args: Operand) -> Register:
        if (key := Instruction(op, args, Register(0, element))) not in self._results:
            self._results[key] = result = Register(next(self._numbers), element)
            self.lines.append(Instruction(op, args, result))
        return self._results[key]

    def _is_invariant(self, operand: Operand) -> bool:
        if not isinstance(operand, Register) or operand not in self._definitions:
            return True
        found = self._definitions[operand]
        return bool(found and found.op not in _IMPURE and all(map(self.is_invariant, found.args)))

    def _is_linear(self, operand: Operand) -> bool:
        op, args, _ = self.definition(operand)
        if self.is_invariant(operand) or (op == "copy" and args[0] in self.steps):
            return True
        if op == "convert":
            return (args[0].element, operand.element) == (int64, uint64) and self.is_linear(args[0])
        if op == "select":
            return self.is_sign_test(args[0]) and self.is_linear(args[2])
        is_scaled = op != "mul" or any(map(self.is_invariant, args))
        is_sum = op in _ARITHMETIC and operand.element == int64 and is_scaled
        return is_sum and all(map(self.is_linear, args))

    def is_sign_test(self, condition: Operand) -> bool:
        """Return whether it asks if a changing index is negative, which a run assumes that it is not."""
        op, args, _ = self.definition(condition)
        is_test = op == "lt" and args[1] == ZERO and not self.is_invariant(args[0])
        return is_test and self.is_linear(args[0])

    def _at(self, operand: Operand, round_: Operand) -> Operand:
        """Return the value of a linear operand in a round of the run."""
        op, args, _ = self.definition(operand)
        if op == "copy":
            if args[0] not in self.steps or round_ == ZERO:
                return args[0]
            step = self.at(self.steps[args[0]], ZERO)
            return self._exact("add", args[0], self._exact("mul", step, round_))
        if self.is_invariant(operand):
            return self.emit(op, operand.element, *(self.at(each, ZERO) for each in args))
        if op == "select":
            self._assume("le", ZERO, self.at(self.definition(args[0]).args[0], round_))
            return self.at(args[2], round_)
        values = [self.at(each, round_) for each in args]
        if op == "convert":
            self._assume("le", ZERO, values[0])
            return self.emit(op, uint64, *values)
        return self._exact(op, *values)

    def _exact(self, op: str, *args: Operand) -> Operand:
        self._assume("invert", self.emit(f"{op}_overflows", boolean, *args))
        return self.emit(op, int64, *args)

    def _assume(self, op: str, *args: Operand) -> None:
        self.conditions[self.emit(op, boolean, *args)] = None

    def _facts_for(self, condition: Operand, holds: bool) -> list[Fact] | None:
        """Return invariants and linear tests whose values would settle the condition, or None."""
        op, args, _ = self.definition(condition)
        if self.is_invariant(condition):
            return [(condition, holds)]
        if op == "invert":
            return self.facts_for(args[0], not holds)
        if op in ("and", "or"):
            found = [self.facts_for(each, holds) for each in args]
            if (op == "and") == holds:
                return [*dict.fromkeys(found[0] + found[1])] if found[0] and found[1] else None
            # Either side would settle it. The translator puts the usual reason second.
            return found[1]
        is_product = op == "mul_overflows" and not any(map(self.is_invariant, args))
        is_test = op in ("lt", "le") or (op.endswith("_overflows") and not (holds or is_product))
        return [(condition, holds)] if is_test and all(map(self.is_linear, args)) else None

    def assume(self, fact: Operand, holds: bool, last: Operand) -> None:
        op, args, _ = self.definition(fact)
        for round_ in ZERO, last:
            value = self.emit(op, boolean, *(self.at(each, round_) for each in args))
            self._assume("copy" if holds else "invert", value)

    def rounds_while(self, fact: Operand, holds: bool) -> Operand:
        """Estimate for how many rounds a comparison keeps its value. A wrong count only costs time."""
        op, args, _ = self.definition(fact)
        low, high = args if holds else args[::-1]
        gap, next_gap = (
            self.emit(
                "sub", int64, *(self.emit("convert", int64, self.at(x, n)) for x in (high, low))
            )
            for n in (ZERO, ONE)
        )
        speed = self.emit("max", int64, self.emit("sub", int64, gap, next_gap), ONE)
        gap = self.emit("sub", int64, gap, ONE) if (op == "lt") == holds else gap
        return self.emit("quotient", int64, self.emit("add", int64, gap, speed), speed)
