"""The general way of a call, taken when the compiled entry has no program for it or declines."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._dtypes.table import DType
from .._planning.arguments import Argument, Array, integer_range, is_same_place, shares_memory
from .._planning.calls import (
    Call,
    ElementwiseOp,
    ReductionOp,
    elementwise_call,
    loop_for,
    reduction_call,
)
from .._runtime import programs, threads
from .._runtime.program import OUT_OF_RANGE, OVERLAP, Program
from .operands import as_argument, as_array, as_axis, as_outs

_KNOWN_APART = object()  # the extra option of a program that skips the test for overlap


class ElementwiseCall:
    """A call's arguments, in the form that the compiled entry takes."""

    def __init__(
        self,
        op: ElementwiseOp,
        inputs: Sequence[Any],
        out: Any,
        where: Any,
        casting: Any,
        dtype: Any,
    ) -> None:
        if not isinstance(casting, str):
            raise TypeError(f"{op.name}: casting must be a str, not {type(casting).__name__}")
        self.op, self.casting = op, sys.intern(str(casting))
        self.dtype = dtype if dtype is None or isinstance(dtype, type | str) else np.dtype(dtype)
        self.inputs = [as_argument(op.name, each) for each in inputs]
        self.outs = as_outs(op.name, out, 1)
        self.masks = [True if where is True else _as_mask(op.name, where)]
        self.options = op, self.casting, self.dtype

    def plan(self) -> Call:
        return elementwise_call(
            self.op, _arguments(self), self.casting, self.dtype, threads.get_count()
        )

    def fit_integers(self) -> None:
        """Replace Python integers that the program cannot take, or raise NumPy's OverflowError."""
        loop = loop_for(self.op, self.inputs, None, "unsafe", self.dtype)
        self.inputs = [
            _fitted(self.op.name, *pair) for pair in zip(self.inputs, loop.inputs, strict=True)
        ]


class ReductionCall:
    def __init__(self, op: ReductionOp, x: Any, axis: Any, out: Any, keepdims: Any) -> None:
        self.op, self.axis, self.keepdims = op, as_axis(op.name, axis), bool(keepdims)
        self.inputs = [as_array(op.name, x)]
        self.outs = as_outs(op.name, out, len(op.outputs))
        self.masks: list[Any] = []
        self.options = op, self.axis, self.keepdims

    def plan(self) -> Call:
        return reduction_call(
            self.op, _arguments(self), self.axis, self.keepdims, threads.get_count()
        )


AnyCall = ElementwiseCall | ReductionCall


def perform(call: AnyCall) -> Any:
    options: tuple[object, ...] = call.options
    plan: Callable[[], Program] = lambda: call.plan().program  # noqa: E731
    while type(result := programs.run(_arguments(call), options, plan)) is bytes:
        if result[0] == OUT_OF_RANGE:
            assert isinstance(call, ElementwiseCall)
            call.fit_integers()
        else:
            assert result[0] == OVERLAP
            _separate(call)
            options, plan = (*options, _KNOWN_APART), lambda: _without_hazards(call.plan().program)
    if len(call.outs) == 1:
        return result if call.outs[0] is None else call.outs[0]
    return tuple(new if out is None else out for new, out in zip(result, call.outs, strict=True))


def _arguments(call: AnyCall) -> list[Argument]:
    return [
        *call.inputs,
        *(out if out is None else np.asarray(out) for out in call.outs),
        *call.masks,
    ]


def _as_mask(op: str, where: Any) -> Array:
    mask = as_array(op, where)
    return (
        mask
        if isinstance(where, np.ndarray) or mask.dtype == object
        else mask.astype(bool, copy=False)
    )


def _fitted(op: str, value: Argument, dtype: DType) -> Argument:
    low, high = integer_range(dtype)
    if type(value) is not int or low <= value <= high:
        return value
    try:
        with np.errstate(over="ignore"):
            return (
                np.array(float(value)).astype(dtype.numpy)
                if dtype.format
                else np.array(value, dtype.numpy)
            )
    except OverflowError as error:
        raise OverflowError(f"{op}: {error}; pass a wider dtype=, or convert the array") from None


def _without_hazards(program: Program) -> Program:
    program.hazards = []
    return program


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
