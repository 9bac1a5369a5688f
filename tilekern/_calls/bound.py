"""A call's arguments, checked and in the form that the planner and the compiled entry take."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._dtypes.table import DType
from .._planning.arguments import Argument, Array, integer_holder, integer_range, type_of
from .._planning.calls import Call, elementwise_call, reduction_call
from .._planning.ops import Choice, ElementwiseOp, Op, ReductionOp
from .._planning.promotion import CASTINGS, Request
from .._runtime import threads
from .operands import as_argument, as_array, as_axis, as_outs


class ElementwiseCall:
    def __init__(
        self,
        op: ElementwiseOp,
        inputs: Sequence[Any],
        out: Any,
        where: Any = True,
        casting: Any = "same_kind",
        dtype: Any = None,
    ) -> None:
        if not isinstance(casting, str):
            raise TypeError(f"{op.name}: casting must be a str, not {type(casting).__name__}")
        if casting not in CASTINGS:
            raise ValueError(f"{op.name}: casting must be one of {CASTINGS}, not {casting!r}")
        self.op, self.casting = op, sys.intern(str(casting))
        self.dtype = dtype if dtype is None or isinstance(dtype, type | str) else np.dtype(dtype)
        self.inputs = [as_argument(op.name, each) for each in inputs]
        self.outs = as_outs(op.name, out, op.results)
        self.masks = [True if where is True else _as_mask(op.name, where)]
        self.options: tuple[object, ...] = op, self.casting, self.dtype
        outs = [None if each is None else type_of(op.name, each) for each in self.outs]
        types = [type_of(op.name, each) for each in self.inputs]
        self.request = Request(op.name, types, outs, self.dtype, self.casting)
        """Of the arguments as they were given."""

    def choice(self) -> Choice:
        return self.op.choose(self.request)

    def plan(self) -> Call:
        return elementwise_call(
            self.op, self.choice(), arguments_of(self), self.dtype, _threads(self.op)
        )

    def fit_integers(self) -> None:
        """Replace Python integers that the program cannot take, or raise NumPy's OverflowError."""
        dtypes = self.choice().loop.inputs
        self.options = *self.options, *dtypes  # the new arguments alone might promote otherwise
        if (
            self.op.compares
            and dtypes[0].kind in ("int", "uint")
            and self._settle_comparison(dtypes[0])
        ):
            return
        self.inputs = [
            _fitted(self.op.name, *pair) for pair in zip(self.inputs, dtypes, strict=True)
        ]

    def _settle_comparison(self, dtype: DType) -> bool:
        """Beyond the dtype, a number compares alike with all elements: use constants that do too."""
        low, high = dtype.limits
        if all(low <= each <= high for each in self.inputs if type(each) is int):
            return False
        a, b = (each if type(each) is int else low for each in self.inputs)
        for each in self.inputs:
            if self.outs[0] is None and np.ndim(each):
                self.outs = (np.empty_like(each, bool),)
        self.inputs = [
            np.broadcast_to(np.array(high if is_larger else low, dtype.numpy), np.shape(each))
            for each, is_larger in zip(self.inputs, (a > b, b > a), strict=True)
        ]
        return True


class ReductionCall:
    def __init__(
        self, op: ReductionOp, x: Any, axis: Any, out: Any, keepdims: Any, dim: Any = None
    ) -> None:
        if dim is not None:
            raise TypeError(f"{op.name}: dim= is for an xarray DataArray; pass axis=")
        self.op, self.axis, self.keepdims = op, as_axis(op.name, axis), bool(keepdims)
        self.inputs = [as_array(op.name, x)]
        self.outs = as_outs(op.name, out, len(op.outputs))
        self.masks: list[Any] = []
        self.options: tuple[object, ...] = op, self.axis, self.keepdims, dim

    def plan(self) -> Call:
        arguments = arguments_of(self)
        return reduction_call(self.op, arguments, self.axis, self.keepdims, _threads(self.op))


AnyCall = ElementwiseCall | ReductionCall


def bind(op: Op, *arguments: Any) -> AnyCall:
    if isinstance(op, ReductionOp):
        return ReductionCall(op, *arguments)
    assert isinstance(op, ElementwiseOp)
    return ElementwiseCall(op, *arguments)


def _threads(op: Op) -> int:
    return 1 if op.is_serial else threads.get_count()


def arguments_of(call: AnyCall) -> list[Argument]:
    outs = (out if out is None else np.asarray(out) for out in call.outs)
    return [*call.inputs, *outs, *call.masks]


def _as_mask(op: str, where: Any) -> Array:
    mask = as_array(op, where)
    is_typed = isinstance(where, np.ndarray) or mask.dtype == object
    return mask if is_typed else mask.astype(bool, copy=False)


def _fitted(op: str, value: Argument, dtype: DType) -> Argument:
    low, high = integer_range(dtype)
    if type(value) is not int or low <= value <= high:
        return value
    try:
        if dtype.part.format:
            return float(value)
        return np.array(value, integer_holder(dtype).numpy)
    except OverflowError as error:
        raise OverflowError(f"{op}: {error}; pass a wider dtype=, or convert the array") from None
