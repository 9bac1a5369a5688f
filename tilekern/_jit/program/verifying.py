"""Checks the invariants that make it safe to run a block."""

from ..._ir.recipes import OPERAND
from .instructions import (
    Allocate,
    Block,
    Build,
    Call,
    Compute,
    Defer,
    Guard,
    Jump,
    Release,
    launches_in,
    registers_in,
)


def verify(block: Block) -> None:
    """Raise an AssertionError for a malformed block, which is a bug in the tracer."""
    defined, buffers, has_effects = set(range(block.site.size)), set(), False
    for each in block.instructions:
        is_pure = isinstance(each, Compute | Guard)
        _require(not (is_pure and has_effects), "a guard comes after an effect", each)
        has_effects |= not is_pure
        has_result = isinstance(each, Compute | Allocate | Build | Defer)
        _require(defined.issuperset(registers_in(each[has_result:])), "an undefined register", each)
        if isinstance(each, Compute | Allocate | Build | Defer):
            _require(each.result.number not in defined, "a register is set twice", each)
            defined.add(each.result.number)
        if isinstance(each, Allocate):
            buffers.add(each.result)
        elif isinstance(each, Release):
            _require(each.buffer in buffers, "what is released was not allocated", each)
            defined.remove(each.buffer.number)
    for launch in launches_in(block.instructions):
        count = sum(step.op == OPERAND for step in launch.recipe.steps) + len(launch.recipe.results)
        _require(len(launch.args) == count, "the operands do not fit the recipe", launch)
    end = block.exit
    _require(defined.issuperset(registers_in((end, block.overhead))), "an undefined register", end)
    if isinstance(end, Jump | Call):
        is_call = isinstance(end, Call)
        _require(len(end.values) + is_call == end.site.size, "the values do not fit the site", end)
        _require(is_call == (end.site.caller is not None), "the site expects another exit", end)


def _require(condition: bool, fault: str, instruction: object) -> None:
    if not condition:
        raise AssertionError(f"jit: {fault}, in {instruction!r}")
