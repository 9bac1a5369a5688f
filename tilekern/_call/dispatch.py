"""Decides what serves the calls that have one key: a program, or Python code that tries again."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._ir.building import HELD_AS
from .._ir.graph import Graph
from .._ir.ops import FusedOp, Role
from .._runtime.compiled.records import Program
from . import recording, selecting
from .call import BY_SLOTS, Call
from .geometry import check_geometry
from .operands import plain_maker
from .options import checked_options, is_keyed_by_value
from .programs import program_of

adapter_for: Callable[[Call], Callable[..., Any] | None] = lambda call: None  # noqa: E731
"""Finds the Python function that serves a call on another library's arrays. The package sets it."""


def program_for(call: Call) -> tuple[Program, Any]:
    """Also what must stay alive while it is used: the key and the program hold addresses."""
    keyed = [
        [
            each if isinstance(each, type | np.dtype) else type(each)
            for each in (*call.operands, *call.options.values())
        ],
        [sys.intern(each) for each in call.options.values() if type(each) is str],
    ]
    if redirect := adapter_for(call) or _converter(call) or _detour(call):
        return Program([], id(redirect)), (keyed, redirect)
    call = call._replace(options=checked_options(call.op, call.options))
    redirect, inner = _hoister(call) or _comparer(call) or (None, call)
    graph = inner.graph()
    if redirect:
        _admit(call, graph)
        return Program([], id(redirect)), (keyed, redirect)
    program, owner = program_of(call, graph)
    _admit(call, graph)
    return program, (keyed, owner)


def _admit(call: Call, graph: Graph) -> None:
    settings = call.function._settings
    if not settings.get("is_inner"):
        if call.function._geometry:
            check_geometry(call, graph)
        selecting.admit(call, graph)
        if "dry_run" in settings:
            settings["dry_run"].admitted(call, graph)
        else:
            recording.note(call, graph)


def _detour(call: Call) -> Callable[..., Any] | None:
    is_direct = {"is_direct", "dry_run"} & call.function._settings.keys()
    return call.op.detour(call) if call.op.detour and not is_direct else None


def _converter(call: Call) -> Callable[..., Any] | None:
    """For operands that the entry cannot read, and options that it cannot compare."""
    op, function = call.op, call.function
    roles = [Role.WHERE if n in op.masks else Role.INPUT for n in range(len(call.inputs))]
    roles += [*(Role.OUT for _ in call.outs), Role.WHERE]
    makers = [
        (n, maker)
        for n, (role, each) in enumerate(zip(roles, call.operands, strict=False))
        if not (each is None and n in op.optional) and (maker := plain_maker(op.name, role, each))
    ]
    for n, each in enumerate(op.named(Role.OPTION), len(roles)):
        if each.check and not is_keyed_by_value(call.options[each.name]):
            makers.append((n, each.check))

    def convert(*values: Any) -> Any:
        plain = list(values)
        for n, maker in makers:
            plain[n] = maker(name, plain[n])
        return function(BY_SLOTS, *plain)

    name = op.name
    return convert if makers else None


def _hoister(call: Call) -> tuple[Callable[..., Any], Call] | None:
    """For a fused function's arithmetic among Python numbers, which is done in Python."""
    op, count = call.op, len(call.inputs)
    found = isinstance(op, FusedOp) and op.hoisted(
        tuple(type(each) in HELD_AS for each in call.inputs)
    )
    if not found:
        return None
    derive, inner = found[0], call.function._copy(found[1], is_inner=True, geometry=None)

    def hoist(*values: Any) -> Any:
        inputs = values[:count]
        return inner(BY_SLOTS, *inputs, *derive(*inputs), *values[count:])

    return hoist, call._replace(function=inner, inputs=(*call.inputs, *derive(*call.inputs)))


def _comparer(call: Call) -> tuple[Callable[..., Any], Call] | None:
    """For two Python integers, of which the key says too little if one is beyond int64."""
    are_integers = call.op.compares and all(type(each) is int for each in call.inputs)
    if not are_integers or all(-(2**63) <= each < 2**63 for each in call.inputs):
        return None
    function = call.function
    return (
        lambda a, b, *values: function(BY_SLOTS, (a > b) - (a < b), 0, *values),
        call._replace(inputs=(0, 0)),
    )
