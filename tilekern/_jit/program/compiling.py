"""Turns a block into a Python function. The user's values and text enter it only as constants."""

import functools
import itertools
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from ..._bytecode.intrinsics import HIDDEN_FILE, build_list, build_tuple, hidden
from ..._call.call import BY_SLOTS
from ..._runtime.recycler import recycling_caller
from .errors import STEP_ERRORS, is_from_signal_handler
from .instructions import (
    Allocate,
    Block,
    Build,
    Call,
    Compute,
    Confirm,
    Constant,
    Defer,
    Guard,
    Instruction,
    Jump,
    Launch,
    Operand,
    Pipeline,
    Polynomial,
    Relation,
    Release,
    Return,
    RunLoop,
    Store,
    launches_in,
)
from .pipelines import runner_of
from .printing import Writer
from .ranking import Deferred
from .sites import Compiled, State, is_unshared

KernelFor: TypeAlias = Callable[[Launch], Callable[..., object]]
_DISPLAYS = (build_list, "[{}]"), (build_tuple, "({},)")
_STATEMENTS: dict[object, str] = {
    operator.setitem: "{}[{}] = {}",
    setattr: "{0}.cell_contents = {2}",
    list.append: "_ = {}; _ += {},",
}


class _SourceWriter(Writer):
    """Each constant becomes a global, and each polynomial of the effects a variable."""

    def __init__(self) -> None:
        super().__init__(self._global_for)
        self.globals: dict[str, object] = {"__name__": __name__}
        self.variables: dict[str, str] = {}

    def _global_for(self, value: object) -> str:
        # An integer is named too: Python warns of `is` with a literal, which may be another object.
        if value is None or type(value) is bool:
            return repr(value)
        self.globals[f"c{id(value)}"] = value
        return f"c{id(value)}"

    def operand(self, operand: Operand) -> str:
        text = super().operand(operand)
        if isinstance(operand, Polynomial) and not text.isidentifier():
            return self.variables.setdefault(text, f"p{len(self.variables)}")
        return text


def compiled(block: Block, kernel_for: KernelFor) -> Compiled:
    writer, end = _SourceWriter(), block.exit
    checks = [each for each in block.instructions if isinstance(each, Compute | Guard)]
    confirmations = [each for each in block.instructions if isinstance(each, Confirm)]
    first = block.instructions.index(confirmations[0]) if confirmations else len(checks)
    unseen = block.instructions[len(checks) : first]
    effects = block.instructions[first + len(confirmations) :]
    if isinstance(end, RunLoop):
        ending = [f"return {writer.operand(end.args)}"]
    else:
        commit = f"state[:] = {_next_state(writer, end)}"
        if block.is_atomic:
            ending = _atomically(writer, effects, kernel_for, commit)
        else:
            early = 0 if unseen else _count_early(effects)
            ending = [*_plainly(writer, effects, kernel_for, early), commit]
        ending.append(f"return {writer.operand(block.overhead)}")
    has_large_arrays = any(
        isinstance(each, Allocate) and each.is_large for each in block.instructions
    )
    firsts = end.firsts if isinstance(end, RunLoop) else ()
    has_runtime = any(launches_in(block.instructions))
    checking = [_check(Writer(writer.name), each, firsts, has_runtime) for each in checks]
    checking += [f"recycling = {writer.name(recycling_caller)}()"] * has_large_arrays
    confirming = [f"if {_has_changed(writer, each)}: continue" for each in confirmations]
    doing = [*_plainly(writer, unseen, kernel_for, 0), *_or_failing(writer, confirming), *ending]
    assigning = [f"{variable} = {text}" for text, variable in writer.variables.items()]
    body = [*_or_failing(writer, checking), *assigning, *doing]
    lines = [
        f"def block(state{', *firsts' * isinstance(end, RunLoop)}):",
        f" [_, {', '.join(f'r{n}' for n in range(block.site.size))}] = state",
        " while True:",
        *(f"  {each}" for each in body),
    ]
    exec(compile("\n".join(lines), HIDDEN_FILE, "exec"), writer.globals)
    function: Any = writer.globals.pop("block")
    return (
        functools.partial(_run_loop, function, end.runner, end.unshared)
        if isinstance(end, RunLoop)
        else function
    )


def _or_failing(writer: Writer, lines: list[str]) -> list[str]:
    """An error in these lines counts as a failed guard."""
    return lines and [
        "try:",
        *(f" {each}" for each in lines),
        f"except {writer.name(STEP_ERRORS)} as error:",
        f" if {writer.name(is_from_signal_handler)}(error): raise",
        " return None",
    ]


@hidden
def _run_loop(
    checks: Callable[[State], object],
    runner: Callable[..., int | None],
    unshared: tuple[int, ...],
    state: State,
) -> int | None:
    if unshared and not all(is_unshared(state, number) for number in unshared):
        return None
    while (values := checks(state)) is not None:
        if (overhead := runner(state, values, checks)) is not None:
            return overhead
    return None


def _check(
    writer: Writer, instruction: Compute | Guard, firsts: Sequence[Operand], has_runtime: bool
) -> str:
    if isinstance(instruction, Guard) and instruction.relation is Relation.HAS:
        layout: Any = cast(Constant, instruction.right).value
        array = writer.operand(instruction.left)
        if has_runtime:
            return f"if not {writer.name(layout.compiled_test())}({array}): return None"
        dtype, shape, strides = map(writer.name, (layout.dtype, layout.shape, layout.strides))
        unlike = f"{array}.shape != {shape} or {array}.strides != {strides}"
        return f"if {array}.dtype is not {dtype} or {unlike}: return None"
    if isinstance(instruction, Guard):
        return f"if not {writer.condition(instruction)}: return None"
    result, function, args, keywords = instruction
    value = writer.call(function, args, keywords)
    if result in firsts:  # A loop's poll must not take the loop's own stores for a change.
        value = f"firsts[{firsts.index(result)}] if firsts else {value}"
    return f"{writer.operand(result)} = {value}"


def _has_changed(writer: Writer, confirmation: Confirm) -> str:
    result, function, args, _ = confirmation.read
    old, new = writer.operand(result), writer.call(function, args)
    if confirmation.by_value:
        return f"{new} != {old} and ({new} == {new} or {old} == {old})"
    return f"{new} is not {old}"


class _Calls:
    """`calls[function, [args]]` is an iterator that makes the call.

    Python runs signal handlers and other threads after a call instruction, but not after a subscript or
    an unpacking. So a run of calls that are made in this way has no point at which they can.
    """

    __getitem__ = staticmethod(functools.partial(functools.reduce, itertools.starmap))


class _Effect(NamedTuple):
    """The text of a call, with the variable that takes its result.

    `inline` does the same without a call. An effect without a callee clears its variable.
    """

    result: str
    callee: str = ""
    args: str = ""
    inline: str = ""

    def as_iterator(self, writer: Writer) -> str:
        return f"{writer.name(_CALLS)}[{self.callee}, [[{self.args}]]]"


_CALLS = _Calls()


def _effect(writer: Writer, instruction: Instruction, kernel_for: KernelFor) -> _Effect:
    text, name, listed = writer.operand, writer.name, writer.listed
    match instruction:
        case Build(result, function, args, keywords):
            named = f", **{writer.mapping(keywords)}" if keywords else ""
            callee = (
                f"{name(functools.partial)}({name(function)}{named})" if named else name(function)
            )
            display = next((form for f, form in _DISPLAYS if f is function and args), "")
            inline = display and f"{text(result)} = {display.format(listed(args))}"
            return _Effect(text(result), callee, listed(args), inline)
        case Allocate(result, shape, dtype, strides, is_large):
            maker, layout = name(np.empty), f"{text(shape)}, {name(dtype)}"
            if strides is not None:
                maker, layout = name(np.ndarray), f"{layout}, None, 0, {text(strides)}"
            if is_large:
                return _Effect(text(result), "recycling", f"{maker}, {layout}")
            return _Effect(text(result), maker, layout)
        case Launch(_, args, words):
            numbers = [each.value for each in words if isinstance(each, Constant)]
            is_constant = len(numbers) == len(words)
            space = name(struct.pack(f"{len(words)}q", *numbers)) if is_constant else text(words)
            return _Effect(
                "_", name(kernel_for(instruction)), f"{name(BY_SLOTS)}, {listed(args)}, {space}"
            )
        case Defer(result, launch, dtype):
            parts = f"({listed(launch.args[:-1])},), ({listed(launch.space)},)"
            callee = name(functools.partial(Deferred, kernel_for(launch), dtype))
            return _Effect(text(result), callee, parts)
        case Pipeline(launches, _, sizes):
            run = runner_of(instruction, [*map(kernel_for, launches)])
            spaces, operands = (
                "".join(f"({listed(n)},), " for n in each)
                for each in ([n.space for n in launches], [n.args for n in launches])
            )
            return _Effect("_", name(run), f"({listed(sizes)},), ({spaces}), ({operands})")
        case Store(function, args):
            form = _STATEMENTS.get(function, "")
            return _Effect("_", name(function), listed(args), form.format(*map(text, args)))
    assert isinstance(instruction, Release)
    return _Effect(text(instruction.buffer))


def _plainly(
    writer: Writer, instructions: Sequence[Instruction], kernel_for: KernelFor, early: int
) -> list[str]:
    """From a block's first write to its last store, nobody may run and see only some of them."""
    visible = [n for n, each in enumerate(instructions) if _is_visible(each)]
    first = next((n for n in visible if n >= early), len(instructions))
    lines = []
    for n, instruction in enumerate(instructions):
        to, callee, args, inline = effect = _effect(writer, instruction, kernel_for)
        if inline or not callee:
            lines.append(inline or f"del {to}")
        elif first <= n < visible[-1]:
            lines.append(f"{to}, = {effect.as_iterator(writer)}")
        else:
            lines.append(f"{to} = {callee}({args})")
    return lines


def _is_visible(instruction: Instruction) -> bool:
    return instruction.is_visible if isinstance(instruction, Launch) else type(instruction) is Store


def _count_early(instructions: Sequence[Instruction]) -> int:
    return len([*itertools.takewhile(lambda each: type(each) is Store, instructions)])


def _atomically(
    writer: Writer, instructions: Sequence[Instruction], kernel_for: KernelFor, commit: str
) -> list[str]:
    """Once the effects have begun, hold back one exception until they and the commit are done.

    A call is counted in `done` if and only if it has happened.
    """
    lines, places, counts = list[str](), dict[str, int](), itertools.count()
    for effect in (_effect(writer, each, kernel_for) for each in instructions):
        if not effect.callee:
            held = f"done[{places[effect.result]}] = " if effect.result in places else ""
            lines.append(f"{effect.result} = {held}None")
            continue
        places[effect.result] = count = next(counts)
        step = f"{effect.inline}; done += {effect.result}," if effect.inline else ""
        lines += [
            f"if not done[{count}:]: {step or f'done += {effect.as_iterator(writer)}'}",
            f"{effect.result} = done[{count}]",
        ]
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
