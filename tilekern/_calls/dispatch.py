"""The general way of a call, taken when the compiled entry has no program for it or declines."""

from typing import Any

import numpy as np

from .._planning.arguments import Array, is_same_place, shares_memory
from .._planning.specializing import fix_geometry
from .._registry import prebuilt
from .._runtime import programs
from .._runtime.program import OUT_OF_RANGE, OVERLAP, Program
from . import recording, selecting
from .bound import AnyCall, ElementwiseCall, arguments_of
from .geometry import check_geometry

_KNOWN_APART = object()  # the extra option of a program that skips the test for overlap


def perform(call: AnyCall) -> Any:
    if call.op.geometry:
        check_geometry(call)
    while True:
        result = programs.run(arguments_of(call), call.options, lambda: program_for(call))
        if type(result) is not bytes:
            break
        if result[0] == OVERLAP:
            _separate(call)
        elif result[0] == OUT_OF_RANGE and isinstance(call, ElementwiseCall):
            call.fit_integers()
        else:
            raise ValueError(f"{call.op.name}: {_refusal(call)}")
    if len(call.outs) == 1:
        return result if call.outs[0] is None else call.outs[0]
    return tuple(new if out is None else out for new, out in zip(result, call.outs, strict=True))


def program_for(call: AnyCall) -> Program:
    program = call.plan().program
    selecting.admit(call)
    recording.note(call)
    if any(option is _KNOWN_APART for option in call.options):
        program.hazards = []
    if call.op.geometry and not prebuilt.build():
        fix_geometry(program)
    return program


def _refusal(call: AnyCall) -> str:
    if isinstance(call, ElementwiseCall) and (refusal := call.choice().refusal):
        return refusal.message
    return "All-NaN slice encountered; fill or drop such slices first"


def _separate(call: AnyCall) -> None:
    """Copy each input that an output would overwrite before it is read."""
    outs = [np.asarray(out) for out in call.outs if out is not None]
    if len(outs) == 2 and shares_memory(*outs):
        raise ValueError(f"{call.op.name}: the two outs overlap; pass distinct arrays")

    def collides(array: Array, out: Array) -> bool:
        same_start = array.__array_interface__["data"][0] == out.__array_interface__["data"][0]
        in_place = isinstance(call, ElementwiseCall) and same_start and is_same_place(array, out)
        return not in_place and shares_memory(array, out)

    for arrays in (call.inputs, call.masks):
        for n, array in enumerate(arrays):
            if type(array) is np.ndarray and any(collides(array, out) for out in outs):
                distinct = array[(..., *(slice(None if stride else 1) for stride in array.strides))]
                arrays[n] = np.broadcast_to(distinct.copy("K"), array.shape)
    call.options = *call.options, _KNOWN_APART
