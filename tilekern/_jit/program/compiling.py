"""Turns a block into a Python function. The user's values and text enter it only as constants."""

import functools
import itertools
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._call.call import BY_SLOTS
from ..bytecode.primitives import HIDDEN_FILE, hidden
from ..launch.memory import recycled_array
from .errors import STEP_ERRORS, is_from_signal_handler
from .instructions import (
    Allocate,
    Block,
    Build,
    Call,
    Compute,
    Constant,
    Guard,
    Instruction,
    Jump,
    Launch,
    Release,
    Return,
    RunLoop,
    Store,
    registers_in,
)
from .printing import Writer
from .sites import Compiled, State


def compiled(block: Block, kernel_for: Callable[[Launch], Callable[..., object]]) -> Compiled:
    names: dict[str, object] = {"__name__": __name__}

    def name(value: object) -> str:
        # An integer is named too: Python warns of `is` with a literal, which may be another object.
        if value is None or type(value) is bool:
            return repr(value)
        names[f"c{id(value)}"] = value
        return f"c{id(value)}"

    writer = Writer(name)
    checks = [each for each in block.instructions if isinstance(each, Compute | Guard)]
    effects = [_effect(writer, each, kernel_for) for each in block.instructions[len(checks) :]]
    texts = [_check(writer, each) for each in checks]
    if isinstance(end := block.exit, RunLoop):
        ending = [f"return {writer.operand(end.args)}"]
        for n, each in enumerate(
            checks
        ):  # A poll must not take the loop's own stores for a change.
            if isinstance(each, Compute) and each.result in end.firsts:
                result, _, read = texts[n].partition(" = ")
                texts[n] = (
                    f"{result} = firsts[{end.firsts.index(each.result)}] if firsts else {read}"
                )
    else:
        commit = f"state[:] = {_next_state(writer, end)}"
        ending = (_atomically if block.is_atomic else _plainly)(writer, effects, commit)
        ending.append(f"return {writer.operand(block.overhead)}")
    lines = [
        f"def block(state{', *firsts' * isinstance(end, RunLoop)}):",
        f" [_, {', '.join(f'r{n}' for n in range(block.site.size))}] = state",
        " try:",
        *(f"  {each}" for each in texts),
        "  pass",
        f" except {name(STEP_ERRORS)} as error:",
        f"  if {name(is_from_signal_handler)}(error): raise",
        "  return None",
        *(f" {each}" for each in ending),
    ]
    exec(compile("\n".join(lines), HIDDEN_FILE, "exec"), names)
    function: Any = names.pop("block")
    return (
        functools.partial(_run_loop, function, end.runner) if isinstance(end, RunLoop) else function
    )


@hidden
def _run_loop(
    checks: Callable[[State], object], runner: Callable[..., int | None], state: State
) -> int | None:
    while (values := checks(state)) is not None:
        if (overhead := runner(state, values, checks)) is not None:
            return overhead
    return None


def _check(writer: Writer, instruction: Compute | Guard) -> str:
    if isinstance(instruction, Guard):
        return f"if not {writer.condition(instruction)}: return None"
    result, function, args, keywords = instruction
    return f"{writer.operand(result)} = {writer.call(function, args, keywords)}"


class _Effect(NamedTuple):
    """The text of a call, with the variable that takes its result. Without a callee it clears that."""

    result: str
    callee: str = ""
    args: str = ""


def _effect(
    writer: Writer, instruction: Instruction, kernel_for: Callable[[Launch], Callable[..., object]]
) -> _Effect:
    text, name, listed = writer.operand, writer.name, writer.listed
    match instruction:
        case Build(result, function, args, keywords):
            named = f", **{writer.mapping(keywords)}" if keywords else ""
            callee = (
                f"{name(functools.partial)}({name(function)}{named})" if named else name(function)
            )
            return _Effect(text(result), callee, listed(args))
        case Allocate(result, shape, dtype, strides, is_large):
            layout = f"{text(shape)}, {name(dtype)}, None, 0, {text(strides)}"
            return _Effect(text(result), name(recycled_array if is_large else np.ndarray), layout)
        case Launch(_, args, words):
            pack = struct.Struct(f"{len(words)}q").pack
            if registers_in(words):
                space = writer.call(pack, words)
            else:
                space = name(pack(*(each.value for each in words if isinstance(each, Constant))))
            return _Effect(
                "_", name(kernel_for(instruction)), f"{name(BY_SLOTS)}, {listed(args)}, {space}"
            )
        case Store(function, args):
            return _Effect("_", name(function), listed(args))
    assert isinstance(instruction, Release)
    return _Effect(text(instruction.buffer))


def _plainly(writer: Writer, effects: list[_Effect], commit: str) -> list[str]:
    return [
        *(f"{to} = {callee}({args})" if callee else f"del {to}" for to, callee, args in effects),
        commit,
    ]


def _atomically(writer: Writer, effects: list[_Effect], commit: str) -> list[str]:
    """Once the effects have begun, hold back one exception until they and the commit are done.

    Python runs a signal's handler only between bytecodes. So a call that `list.extend` makes is counted
    in `done` if and only if it has happened.
    """
    lines, places, counts = list[str](), dict[str, int](), itertools.count()
    for result, callee, args in effects:
        if not callee:
            lines.append(f"{result} = done[{places[result]}] = None")
            continue
        places[result] = count = next(counts)
        calls = f"{writer.name(itertools.starmap)}({callee}, [[{args}]])"
        lines += [f"if len(done) == {count}: done.extend({calls})", f"{result} = done[{count}]"]
    return [
        "done, held = [], []",
        "while True:",
        " try:",
        *(f"  {each}" for each in (*lines, commit, "break")),
        " except BaseException as error:",
        "  if held or not done: raise",
        "  held += error,",
        "if held: raise held.pop()",
    ]


def _next_state(writer: Writer, end: Jump | Call | Return) -> str:
    if isinstance(end, Return):
        return f"None, {writer.operand(end.value)}"
    items = [writer.name(end.site), *map(writer.operand, end.values)]
    if isinstance(end, Call):
        items += [writer.mapping(end.keywords), *map(writer.operand, (end.args, end.function))]
    return ", ".join(items) + ","
