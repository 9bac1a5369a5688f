"""Puts a translation's code between its entry and its exits, and drops what nothing uses."""

import collections
import itertools
from collections.abc import Hashable, Iterator
from typing import Any

from ..._language.elements import int64
from ..._language.listings import SIGNATURES, Instruction, Listing, Operand, Register
from . import frame, publishing
from .code import literal
from .context import Unfit
from .states import Snapshot
from .sweeps import store
from .translating import Translation


def registers_of(snapshot: Snapshot) -> list[Register]:
    """List the registers that an exit writes to the frame, in their order there."""
    return [*dict.fromkeys(each for each in snapshot.operands() if type(each) is Register)]


def assembled(translation: Translation) -> tuple[Listing, int]:
    """Return the listing, and the size of its frame."""
    cx, code, base = translation.cx, translation.cx.code, translation.cx.inputs.frame
    outputs, end = [registers_of(each.snapshot) for each in translation.exits], code.label()
    code.lines, code.known = [], {}
    endings: dict[Hashable, tuple[Operand, Snapshot]] = {}  # Exits share their code for publishing.
    for number, (checkpoint, registers) in enumerate(zip(translation.exits, outputs, strict=True)):
        assert checkpoint.label
        code.do("label", checkpoint.label)
        for n, each in enumerate(registers):
            code.known = {}
            store(code, (each,), base, frame.VALUES + frame.WORD * n)
        code.do("store", base, frame.EXIT, number)
        stored = Snapshot((), (), checkpoint.snapshot.stored)
        if (form := stored.form()) not in endings:
            parameters = (code.register(each.element) for each in stored.operands())
            endings[form] = code.label(), stored.with_operands(parameters)
        label, shared = endings[form]
        for parameter, value in zip(registers_of(shared), stored.operands(), strict=True):
            code.assign(parameter, value)
        code.do("jump", label)
    for label, shared in endings.values():
        code.known = {}
        code.do("label", label)
        if translation.locations:
            with code.when(code.eq(code.get("load", int64, base, frame.IS_PUBLISHED), 0)):
                publishing.publish(cx, translation.locations, shared.stored)
        code.do("jump", end)
    code.do("label", end)
    code.do("store", base, frame.FUEL, cx.fuel)
    cx.take_gil()
    code.do("return", 0)
    ending, code.lines, code.known = code.lines, [], {}
    cx.release_gil()
    code.assign(cx.fuel, code.get("load", int64, base, frame.FUEL))
    code.assign(cx.identity_base, 0)
    if translation.locations:
        code.do("unless", publishing.are_unchanged(cx, translation.locations), end)
    storage = (
        frame.VALUES + frame.WORD * max(len(cx.inputs.words), *map(len, outputs)) + frame.ALIGNMENT
    )
    first = code.op("and", code.add(base, storage), -frame.ALIGNMENT)
    for n in range(cx.slots.count):
        entry = frame.SLOTS + frame.SLOT_BYTES * n
        code.do("store", base, entry, code.add(first, n * frame.FIRST_CAPACITY))
        code.do("store", base, entry + frame.WORD, frame.FIRST_CAPACITY)
    lines = [*cx.inputs.prelude, *code.lines, *translation.lines, *ending]
    return Listing.of(_renumbered(_used(lines))), storage + cx.slots.count * frame.FIRST_CAPACITY


def _renumbered(lines: list[Instruction]) -> Iterator[Instruction]:
    """Number registers and labels as they appear, so that dropped code leaves no mark on the text."""
    registers = collections.defaultdict[Operand, int](itertools.count().__next__)
    labels = collections.defaultdict[Operand, int](itertools.count().__next__)

    def renamed(operand: Operand, letter: str = "") -> Any:
        if type(operand) is Register:
            return Register(registers[operand], operand.element)
        return literal(labels[operand]) if letter == "l" else operand

    for op, args, result in lines:
        letters = itertools.chain(SIGNATURES[op][0], itertools.repeat(""))
        yield Instruction(op, tuple(map(renamed, args, letters)), result and renamed(result))


def _used(lines: list[Instruction]) -> list[Instruction]:
    definitions = collections.defaultdict(list)
    for each in lines:
        definitions[each.result].append(each)
    pending, used = [each for each in lines if not each.result or each.op == "call"], set()
    while pending:
        for arg in pending.pop().args:
            if type(arg) is Register and arg not in used:
                if arg not in definitions:  # A step was dropped after it had changed the state.
                    raise Unfit("a step that has no compiled form")
                used.add(arg)
                pending += definitions[arg]
    return [each for each in lines if not each.result or each.op == "call" or each.result in used]
