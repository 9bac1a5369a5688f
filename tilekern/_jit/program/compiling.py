"""Turns a block into a Python function. The user's values and text enter it only as constants."""

import struct
import sys
from collections.abc import Callable

import numpy as np

from ..._call.call import BY_SLOTS
from ..bytecode.primitives import HIDDEN_FILE
from .instructions import (
    Allocate,
    Block,
    Build,
    Call,
    Compute,
    Constant,
    Exit,
    Guard,
    Instruction,
    Launch,
    Release,
    Return,
    Store,
    registers_in,
)
from .printing import Writer
from .sites import Compiled

allocate: Callable[..., object] = np.ndarray
STEP_ERRORS = ArithmeticError, AttributeError, LookupError, TypeError, ValueError
"""What a step raises when its arguments do not suit it."""
_OWN_PACKAGES = {"tilekern", "numpy", "ml_dtypes", "scipy", *sys.stdlib_module_names}


def is_from_signal_handler(error: BaseException) -> bool:
    """Return whether an error in pure code came from the user's code, which only a signal can run."""
    entry = error.__traceback__
    while entry:
        if entry.tb_frame.f_globals.get("__name__", "").partition(".")[0] not in _OWN_PACKAGES:
            return True
        entry = entry.tb_next
    return False


def compiled(block: Block, kernel_for: Callable[[Launch], Callable[..., object]]) -> Compiled:
    names: dict[str, object] = {"__name__": __name__}

    def name(value: object) -> str:
        if value is None or type(value) is bool or (type(value) is int and abs(value) < 2**63):
            return repr(value)
        names[f"c{id(value)}"] = value
        return f"c{id(value)}"

    writer = Writer(name)
    checks = [each for each in block.instructions if isinstance(each, Compute | Guard)]
    effects = block.instructions[len(checks) :]
    lines = [
        "def block(state):",
        f" [_, {', '.join(f'r{n}' for n in range(block.site.size))}] = state",
        " try:",
        *(f"  {_statement(writer, each, kernel_for)}" for each in checks),
        "  pass",
        f" except {name(STEP_ERRORS)} as error:",
        f"  if {name(is_from_signal_handler)}(error): raise",
        "  return None",
        *(f" {_statement(writer, each, kernel_for)}" for each in effects),
        f" state[:] = {_next_state(writer, block.exit)}",
        f" return {writer.operand(block.overhead)}",
    ]
    exec(compile("\n".join(lines), HIDDEN_FILE, "exec"), names)
    return names.pop("block")  # type: ignore[return-value]


def _statement(
    writer: Writer, instruction: Instruction, kernel_for: Callable[[Launch], Callable[..., object]]
) -> str:
    text, name = writer.operand, writer.name
    match instruction:
        case Compute(result, function, args, keywords) | Build(result, function, args, keywords):
            return f"{text(result)} = {writer.call(function, args, keywords)}"
        case Guard():
            return f"if not {writer.condition(instruction)}: return None"
        case Allocate(result, shape, dtype, strides):
            layout = f"{text(shape)}, {name(dtype)}, None, 0, {text(strides)}"
            return f"{text(result)} = {name(allocate)}({layout})"
        case Launch(_, args, words, _):
            pack = struct.Struct(f"{len(words)}q").pack
            if any(True for _ in registers_in(words)):
                space = writer.call(pack, words)
            else:
                space = name(pack(*(each.value for each in words if isinstance(each, Constant))))
            return f"{name(kernel_for(instruction))}({name(BY_SLOTS)}, {writer.listed(args)}, {space})"
        case Release(buffer):
            return f"del {text(buffer)}"
        case Store(function, args):
            return writer.call(function, args)


def _next_state(writer: Writer, end: Exit) -> str:
    if isinstance(end, Return):
        return f"None, {writer.operand(end.value)}"
    items = [writer.name(end.site), *map(writer.operand, end.values)]
    if isinstance(end, Call):
        items += [writer.mapping(end.keywords), *map(writer.operand, (end.args, end.function))]
    return ", ".join(items) + ","
