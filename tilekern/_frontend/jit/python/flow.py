"""The ways through a function's bytecode: how deep its stack is, and which variables are still needed."""

import dis
import itertools
import sys
import types
from collections.abc import Iterator
from typing import Any

ENDS = ("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE")
_LITERALS = "LOAD_CONST", "LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT"
_TESTS = "COMPARE_OP", "TO_BOOL"


def variable_actions(step: dis.Instruction) -> list[tuple[str, str]]:
    """What it does to local variables, in order: "LOAD", "STORE" or "DELETE", and the name."""
    name = step.opname
    if "_FAST" in name:
        actions = [word for word in name.split("_") if word in ("LOAD", "STORE", "DELETE")]
        return list(zip(actions, step.argval if len(actions) > 1 else [step.argval], strict=True))
    return (
        [("LOAD", step.argval)] if name in ("LOAD_CLOSURE", "MAKE_CELL") or "_DEREF" in name else []
    )


def effect(step: dis.Instruction, jumps: bool) -> int:
    if sys.version_info < (3, 12) and step.opname in ("PRECALL", "CALL"):
        return -((step.arg or 0) + 1) * (step.opname == "CALL")
    if step.opname == "RETURN_GENERATOR":  # before 3.13, `dis` leaves out the first value sent
        return 1
    return dis.stack_effect(step.opcode, step.arg, jump=jumps)


class Flow:
    """Instructions are known by their numbers."""

    def __init__(self, code: types.CodeType) -> None:
        self.steps = list(dis.get_instructions(code))
        self.numbers = {step.offset: n for n, step in enumerate(self.steps)}
        entries = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
        self.handlers: list[Any] = [
            next((each for each in entries if each.start <= step.offset < each.end), None)
            for step in self.steps
        ]
        self.depths = self._depths()
        self.needed_before, self.needed_after = self._needed()
        self._loops = [
            range(head, n + 1) for n in self.depths for head, _ in self.successors(n) if head <= n
        ]
        count = code.co_argcount + code.co_kwonlyargcount
        self.bound_before = self._bound_before(
            {*code.co_varnames[:count], *code.co_cellvars, *code.co_freevars}
        )

    def successors(self, n: int) -> list[tuple[int, int]]:
        """Each with the change in depth."""
        step, found = self.steps[n], []
        if step.opcode in dis.hasjrel:
            found.append((self.numbers[step.argval], effect(step, True)))
        if step.opname not in ENDS and not (
            step.opname.startswith("JUMP") and "_IF_" not in step.opname
        ):
            found.append((n + 1, effect(step, False)))
        return found

    def tested_at(self, n: int) -> int:
        """How many values a loop's branch decides by, if its test starts here. Otherwise 0."""
        names = (each.opname for each in self.steps[n:] if each.opname != "EXTENDED_ARG")
        name, before = self.steps[n].opname, n - 1
        while self.steps[before].opname == "EXTENDED_ARG":
            before -= 1
        jump = next(each for each in names if each not in _TESTS) if name in _TESTS else name
        is_test = jump.startswith("POP_JUMP") and jump.endswith(("IF_TRUE", "IF_FALSE"))
        if not is_test or self.steps[before].opname in _TESTS:
            return 0
        is_in_loop = any(n in loop for loop in self._loops)
        return is_in_loop * (2 if name == "COMPARE_OP" else 1)

    def is_called_with_stars(self, n: int) -> bool:
        """Whether the value that this step leaves on top is used only so. Such a method is loaded as any
        attribute is.
        """
        depth = self.depths[n]
        last = next(
            (m for m in range(n + 1, len(self.steps)) if self.depths.get(m + 1, 0) <= depth), n
        )
        step = self.steps[last]
        if step.opname != "CALL_FUNCTION_EX" or last not in self.depths:
            return False
        has_keywords = sys.version_info >= (3, 14) or bool(step.arg)
        return self.depths[last] - 1 - has_keywords - (sys.version_info >= (3, 13)) == depth

    def beside(self, n: int, direction: int) -> Iterator[dis.Instruction]:
        """The steps after this one, or before it, but for those that only prepare another."""
        steps = (
            self.steps[m]
            for m in range(n + direction, len(self.steps) if direction > 0 else -1, direction)
        )
        return (each for each in steps if each.opname not in ("PRECALL", "EXTENDED_ARG"))

    def is_after_literal_call(self, n: int) -> bool:
        """As after `range(-1, 2)`."""
        before = self.beside(n, -1)
        call = next(before)
        args = [each.opname in _LITERALS for each in itertools.islice(before, call.arg or 0)]
        return call.opname == "CALL" and bool(args) and all(args)

    def ignores_items(self, n: int) -> bool:
        """Whether the iterator that this step makes only counts a loop's rounds."""
        head, first = itertools.islice(self.beside(n, 1), 2)
        if head.opname != "FOR_ITER" or not first.opname.startswith("STORE_FAST"):
            return False
        (_, name), *others = variable_actions(first)
        is_needed = name in self.needed_after[self.numbers[first.offset]]
        return not is_needed and ("LOAD", name) not in others

    def starts_loop(self, n: int) -> bool:
        """Over an iterator that is on the stack already."""
        names = (each.opname for each in self.beside(n - 1, 1))
        return next(each for each in names if each != "PUSH_NULL") == "FOR_ITER"

    def discards_call(self, n: int) -> bool:
        """Whether nothing takes the result of the method that this step loads."""
        later = range(n + 1, len(self.steps))
        last = next((m for m in later if self.depths.get(m, 0) <= self.depths[n]), n)
        return self.steps[last].opname == "POP_TOP"

    def _depths(self) -> dict[int, int]:
        """Of those that can be reached."""
        depths, pending = {}, [(0, 0)]
        while pending:
            n, depth = pending.pop()
            if n not in depths:
                depths[n] = depth
                pending += [(later, depth + change) for later, change in self.successors(n)]
                if handler := self.handlers[n]:
                    pending.append(
                        (self.numbers[handler.target], handler.depth + handler.lasti + 1)
                    )
        return depths

    def _needed(self) -> tuple[dict[int, set[str]], dict[int, set[str]]]:
        before: dict[int, set[str]] = {n: set() for n in self.depths}
        after, has_changed = dict(before), True
        while has_changed:
            has_changed = False
            for n in sorted(self.depths, reverse=True):
                handler = self.handlers[n]
                handled = before[self.numbers[handler.target]] if handler else set()
                after[n] = handled.union(*(before[later] for later, _ in self.successors(n)))
                needed = set(after[n])
                for action, name in reversed(variable_actions(self.steps[n])):
                    (needed.add if action == "LOAD" else needed.discard)(name)
                needed |= handled
                has_changed, before[n] = has_changed or needed != before[n], needed
        return before, after

    def _bound_before(self, at_start: set[str]) -> dict[int, set[str]]:
        """The variables that have a value whichever way an instruction is reached.

        At a loop's head only the ways back count, since that is where its next round is prepared.
        """
        bound, back, pending = {0: at_start}, dict[int, set[str]](), [0]
        while pending:
            n = pending.pop()
            after = set(bound[n])
            for action, name in variable_actions(self.steps[n]):
                is_cleared = action == "DELETE" or self.steps[n].opname == "LOAD_FAST_AND_CLEAR"
                (after.discard if is_cleared else after.add)(name)
            ways = [(later, after) for later, _ in self.successors(n)]
            if handler := self.handlers[n]:
                ways.append((self.numbers[handler.target], after & bound[n]))
            for later, names in ways:
                if later <= n:
                    back[later] = back.get(later, names) & names
                if later not in bound or not bound[later] <= names:
                    bound[later] = bound.get(later, names) & names
                    pending.append(later)
        return bound | back
