"""Every kernel that the planner may ask for, for the calls that a selection admits."""

import itertools
from collections.abc import Iterator
from typing import Any

from .._calls.selecting import dtypes_to_list
from .._dtypes.table import DTYPES, DType
from .._kernels.elementwise import Elementwise
from .._kernels.moves import Move, moves_of
from .._kernels.rules import CAST, SWAP_BYTES, Loop
from .._kernels.tables import EVERY_BYTE, LOOK_UP
from .._kernels.tile import Kernel
from .._planning.arguments import HELD_AS, integer_holder
from .._planning.ops import Choice, ElementwiseOp, Op, ReductionOp
from .._planning.promotion import INDEX, INDEX_DTYPES, Request
from .._planning.reductions import helpers_of, scans_for
from .._runtime import entry, pool, walker
from .._runtime.program import routine

_MOST_MIXES = 300_000
_BOOL = DTYPES["bool"]


def runtime_kernels() -> list[Kernel]:
    routines: list[Any] = [entry.replay, walker.walk, pool.launch, pool.serve]
    return [*map(routine, routines), Move("repeat", 1)]


def kernels_for(op: Op, listed: set[DType]) -> tuple[list[Kernel], list[Kernel]]:
    """The op's own kernels, and the casts and moves that feed them."""
    own: list[Kernel] = []
    casts: set[tuple[DType, DType]] = set()
    if isinstance(op, ReductionOp):
        touched = set(INDEX_DTYPES)
        casts |= {(INDEX, each) for each in INDEX_DTYPES}
        for dtype in filter(op.accepts, listed):
            for form in itertools.product([False, True], repeat=2):
                for scan in scans_for(op.outputs, dtype, *form):
                    own += [scan, *helpers_of(scan)]
            touched.add(dtype)
            for output in op.outputs:
                if output.part == "value":
                    casts |= {(dtype, to) for to in (output.dtype_for(dtype), *listed)}
    else:
        assert isinstance(op, ElementwiseOp)
        touched = {_BOOL}  # masks
        for choice in _choices(op, listed):
            own += _kernels_of(choice)
            casts |= _staging_casts(op, choice.loop, listed)
            touched |= {*choice.loop.inputs, *choice.loop.outputs}
    touched.update(*casts)
    return own, [
        EVERY_BYTE,
        LOOK_UP,
        *(Elementwise(CAST, Loop((source,), (to,))) for source, to in casts),
        *(Elementwise(SWAP_BYTES, Loop((d,), (d,))) for d in touched if d.part.itemsize > 1),
        *(move for size in {dtype.itemsize for dtype in touched} for move in moves_of(size)),
    ] if own else []


def _choices(op: ElementwiseOp, listed: set[DType]) -> list[Choice]:
    found = {}
    for request in _requests(op, listed):
        try:
            choice = op.choose(request)
        except (TypeError, OverflowError):
            continue
        key = choice.rules.name, choice.loop
        if key not in found and dtypes_to_list(op, request, choice.loop) <= listed:
            found[key] = choice
    return list(found.values())


def _requests(op: ElementwiseOp, listed: set[DType]) -> Iterator[Request]:
    """Every mix of dtypes and Python numbers."""
    numbers: list[Any] = [int, float, *[complex] * any(each.kind == "complex" for each in listed)]
    arrays = [each.numpy for each in listed]
    mixes = (len(arrays) + len(numbers) + 1) ** (len(op.parameters) - len(op.indices))
    if mixes > _MOST_MIXES:
        raise ValueError(f"{op.name}: its operands have {mixes} mixes of dtypes; list fewer dtypes")
    every = [*arrays, bool, *numbers]
    if mixes * len(arrays) <= _MOST_MIXES:
        settings = [(dtype, every) for dtype in (None, *arrays)]
    else:  # under `dtype=`, ops of more than two operands treat all other dtypes alike
        settings = [(None, every), *((each, [each, bool, *numbers]) for each in arrays)]
        settings += [(each, [each, other]) for each, other in itertools.permutations(arrays, 2)]
    for dtype, types in settings:
        options = [[INDEX.numpy] if n in op.indices else types for n in range(len(op.parameters))]
        for mix in itertools.product(*options):
            yield Request(op.name, mix, (None,), dtype, "unsafe")


def _kernels_of(choice: Choice) -> list[Kernel]:
    loop, rules, refusal = choice
    kernels: list[Kernel] = [Elementwise(rules, loop, held) for held in rules.constant_sets]
    if refusal:
        kernels += [
            Elementwise(refusal.rules, refusal.loop(loop, masks)) for masks in ([], [_BOOL])
        ]
    return kernels


def _staging_casts(op: ElementwiseOp, loop: Loop, listed: set[DType]) -> set[tuple[DType, DType]]:
    casts = set()
    for n, dtype in enumerate(loop.inputs):
        numbers = {
            DTYPES[HELD_AS[kind]] for kind in (int, float, *[complex] * (dtype.kind == "complex"))
        }
        sources = INDEX_DTYPES if n in op.indices else {*listed, *numbers, integer_holder(dtype)}
        casts |= {(source, dtype) for source in sources}
    casts |= {(loop.outputs[0], to) for to in listed}
    return {(source, to) for source, to in casts if source is not to}
