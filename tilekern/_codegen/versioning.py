"""Loop versioning: gives each counted innermost loop a copy without its checks of bounds and overflow.

Before a run of rounds, `linear` tests those checks for all of them. If they hold, the copy does the
run, and LLVM is free to vectorize it. The original loop does the other rounds, and polls between runs.
"""

import collections
import itertools
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from .._language.elements import Element, boolean, int64
from .._language.listings import Instruction, Literal, Operand, Register
from .control_flow import (
    Blocks,
    blocks_of,
    flattened,
    innermost_loops,
    label_positions,
    reachable,
    successors,
)
from .linear import ONE, ZERO, Fact, Linear

Replacements: TypeAlias = dict[Instruction, list[Instruction]]
_SHORTEST_RUN, _LONGEST_RUN = Literal(int64, "5"), Literal(int64, "4096")
_MOST_INSTRUCTIONS = 600  # Of a loop. The checks matter less in a longer one.
_MOST_LOOPS = 100  # That get a copy, each of which takes a pass over the whole listing.
_LONGEST_CHAIN = 64  # Of definitions that are followed from a register.


def versioned(instructions: list[Instruction]) -> list[Instruction]:
    blocks = blocks_of(instructions)
    numbers = itertools.count(
        1 + max((n.result.number for n in instructions if n.result), default=0)
    )
    for header, body in [*itertools.islice(innermost_loops(blocks), _MOST_LOOPS)]:
        lines = [each for label in body for each in blocks[label]]
        if len(lines) <= _MOST_INSTRUCTIONS and not any(each.op == "sweep" for each in lines):
            _Loop(blocks, header, body, numbers).add_copy()
    return flattened(blocks)


def _jump(label: Operand) -> Instruction:
    return Instruction("jump", (label,))


def _retargeted(instruction: Instruction, labels: dict[Operand, Operand]) -> Instruction:
    args = [*instruction.args]
    for n in label_positions(instruction):
        args[n] = labels.get(args[n], args[n])
    return instruction._replace(args=tuple(args))


def _unfounded(definitions: dict[Register, Instruction]) -> Iterable[Register]:
    """Return the registers whose definitions lead in a circle, or too far to follow."""
    for _ in range(_LONGEST_CHAIN):
        definitions = {
            register: each
            for register, each in definitions.items()
            if not definitions.keys().isdisjoint(each.args)
        }
    return definitions


class _Loop:
    def __init__(
        self, blocks: Blocks, header: Operand, body: set[Operand], numbers: Iterator[int]
    ) -> None:
        self._blocks, self._header, self._numbers = blocks, header, numbers
        self._body = {label: own for label, own in blocks.items() if label in body}
        self._lines = [*itertools.chain(*self._body.values())]
        everything = [*itertools.chain(*blocks.values())]
        counts = collections.Counter(each.result for each in everything)
        self._definitions = {
            each.result: each for each in everything if each.result and counts[each.result] == 1
        }
        once = {n.result: n for n in self._lines if n.result and counts[n.result] == 1}
        for each in _unfounded(once):
            del self._definitions[each]
        inside = {n.result: self._definitions.get(n.result) for n in self._lines if n.result}
        self._linear = Linear(inside, numbers)
        self._latches = [own for own in self._body.values() if header in successors(own)]
        for variable in (each for each, definition in inside.items() if not definition):
            if step := self._step_of(variable):
                self._linear.steps[variable] = step

    def _step_of(self, variable: Register) -> Operand | None:
        """Return what a variable gains, if it is assigned just once at the end of every round."""
        linear, sums = self._linear, set()
        for block in self._latches:
            places = [n for n, each in enumerate(block) if each.result == variable]
            if len(places) != 1 or successors(block[: places[0]]).count(self._header):
                return None
            assignment, *rest = block[places[0] :]
            is_read = any(variable in each.args for each in rest)
            if assignment.op != "copy" or is_read or successors(rest) != [self._header]:
                return None
            sums.add(linear.definition(assignment.args[0])[:2])
        count = sum(each.result == variable for each in self._lines)
        if variable.element != int64 or count != len(self._latches) or len(sums) != 1:
            return None
        op, args = sums.pop()
        if op not in ("add", "sub") or linear.definition(args[0]) != Instruction(
            "copy", (variable,)
        ):
            return None
        if op == "sub":
            return Literal(int64, "-1") if args[1] == ONE else None
        return args[1] if linear.is_invariant(args[1]) else None

    def _register(self, element: Element = int64) -> Register:
        return Register(next(self._numbers), element)

    def _label(self) -> Operand:
        return Literal(int64, str(-1 - next(self._numbers)))  # A listing's are not negative.

    def add_copy(self) -> None:
        linear = self._linear
        simpler, facts, limits = self._simplifications()
        if not limits:
            return
        count: Operand = _LONGEST_RUN
        for each in limits:
            count = linear.emit("min", int64, count, linear.rounds_while(*each))
        is_long, counting = linear.emit("le", boolean, _SHORTEST_RUN, count), len(linear.lines)
        last = linear.emit("sub", int64, count, ONE)
        for each in facts:
            linear.assume(*each, last)
        is_safe = is_long
        for condition in linear.conditions:
            is_safe = linear.emit("and", boolean, is_safe, condition)
        test, proof, latch = (self._label() for _ in range(3))
        first, copy = self._copied(simpler, latch)
        done, header = self._register(), self._header
        self._connect(test, first, latch, done, count)
        self._blocks |= copy | {
            test: [*linear.lines[:counting], Instruction("branch", (is_long, proof, header))],
            proof: [
                *linear.lines[counting:],
                Instruction("copy", (ZERO,), done),
                Instruction("branch", (is_safe, first, header)),
            ],
        }

    def _simplifications(self) -> tuple[Replacements, list[Fact], list[Fact]]:
        """Return what replaces instructions in the copy, what that assumes, and what ends the loop."""
        linear, simpler, facts, limits = self._linear, Replacements(), list[Fact](), list[Fact]()
        for each in self._lines:
            op, args, result = each
            if op == "unless" and (found := linear.facts_for(args[0], True)):
                simpler[each], facts = [], facts + found
            elif op == "select" and linear.is_sign_test(args[0]):
                simpler[each] = [Instruction("copy", args[2:], result)]
                facts.append((args[0], False))
            elif op == "branch" and (stays := args[1] in self._body) != (args[2] in self._body):
                found = linear.facts_for(args[0], stays) or []
                if own := [fact for fact in found if not linear.is_invariant(fact[0])]:
                    simpler[each] = [_jump(args[1 if stays else 2])]
                    facts, limits = facts + found, limits + own
        return simpler, facts, limits

    def _connect(
        self, test: Operand, first: Operand, latch: Operand, done: Register, count: Operand
    ) -> None:
        """After a failed test, the next ones come after 1, 2, 4... rounds of the original."""
        blocks, header = self._blocks, self._header
        entry, retry, after = (self._label() for _ in range(3))
        failures, masked = self._register(), self._register()
        has_more, is_due = self._register(boolean), self._register(boolean)
        for label, own in blocks.items():
            target = {header: retry if label in self._body else entry}
            blocks[label] = [_retargeted(each, target) for each in own]
        reset = Instruction("copy", (ZERO,), failures)
        blocks[entry] = [reset, _jump(test)]
        blocks[latch] = [
            Instruction("add", (done, ONE), done),
            Instruction("lt", (done, count), has_more),
            Instruction("branch", (has_more, first, after)),
        ]
        blocks[after] = [reset, _jump(header)]
        blocks[retry] = [
            Instruction("copy", (failures,), masked),
            Instruction("add", (failures, ONE), failures),
            Instruction("and", (masked, failures), masked),
            Instruction("eq", (masked, ZERO), is_due),
            Instruction("branch", (is_due, test, header)),
        ]

    def _copied(self, simpler: Replacements, latch: Operand) -> tuple[Operand, Blocks]:
        """Return the copy and its first label. Registers that outlive the loop keep their names."""
        body = {
            label: [new for each in own for new in simpler.get(each, [each])]
            for label, own in self._body.items()
        }
        quiet = {label: [n for n in own if n.op != "poll"] for label, own in body.items()}
        kept = reachable([self._header], {label: successors(own) for label, own in quiet.items()})
        quiet = {label: own for label, own in quiet.items() if label in kept}
        # A call may take long, unless it is of a math function. A loop that has one goes on polling.
        calls = (each.result for own in quiet.values() for each in own if each.op == "call")
        if all(each and each.element.kind == "float" for each in calls):
            body = quiet
        outside = (own for label, own in self._blocks.items() if label not in self._body)
        shared = {arg for own in outside for each in own for arg in each.args}
        names: dict[Operand, Register] = {
            each.result: self._register(each.result.element)
            for each in self._lines
            if each.result and each.result in self._definitions and each.result not in shared
        }
        labels = {label: self._label() for label in body}

        def renamed(each: Instruction) -> Instruction:
            args = tuple(names.get(arg, arg) for arg in each.args)
            result = each.result and names.get(each.result, each.result)
            return _retargeted(Instruction(each.op, args, result), labels | {self._header: latch})

        copy = {labels[label]: [*map(renamed, self._rebased(own))] for label, own in body.items()}
        return labels[self._header], copy

    def _rebased(self, block: Iterable[Instruction]) -> Iterator[Instruction]:
        """Make each access an offset from its array's address, which LLVM's analysis of loops needs."""
        for each in block:
            if each.op in ("load", "store"):
                address, offset, *value = each.args
                for _ in range(_LONGEST_CHAIN):
                    if not isinstance(address, Register) or address not in self._definitions:
                        break
                    op, args, _result = self._definitions[address]
                    if op != "add":
                        break
                    yield Instruction("add", (args[1], offset), offset := self._register())
                    address = args[0]
                each = each._replace(args=(address, offset, *value))
            yield each
