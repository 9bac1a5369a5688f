"""The public functions' bodies, one for each signature.

Each first offers its arguments, untouched, to the compiled entry. Bytes mean that it did not take
them, and the call goes on to `otherwise`.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .._planning.ops import ElementwiseOp, ReductionOp
from .._runtime import programs
from .signatures import Casting, Dim, DTypeLike, Operand, Out, Precision, Reduced

Otherwise: TypeAlias = Callable[..., Any]
"""Takes an op and then the arguments of its `ElementwiseCall` or `ReductionCall`."""


def binary(otherwise: Otherwise, op: ElementwiseOp) -> Callable[..., Any]:
    def function(
        x1: Operand,
        x2: Operand,
        /,
        out: Out = None,
        *,
        where: Operand = True,
        casting: Casting = "same_kind",
        dtype: DTypeLike | None = None,
    ) -> Any:
        result = programs.replay(4, x1, x2, out, where, op, casting, dtype)
        if type(result) is bytes:
            return otherwise(op, (x1, x2), out, where, casting, dtype)
        return result

    return function


def with_precision(
    otherwise: Otherwise, high: ElementwiseOp, fast: ElementwiseOp
) -> Callable[..., Any]:
    def function(
        x1: Operand,
        x2: Operand,
        /,
        out: Out = None,
        *,
        where: Operand = True,
        casting: Casting = "same_kind",
        dtype: DTypeLike | None = None,
        precision: Precision = "high",
    ) -> Any:
        if precision not in ("high", "fast"):
            raise ValueError(f'{high.name}: precision must be "high" or "fast", not {precision!r}')
        op = high if precision == "high" else fast
        result = programs.replay(4, x1, x2, out, where, op, casting, dtype)
        if type(result) is bytes:
            return otherwise(op, (x1, x2), out, where, casting, dtype)
        return result

    return function


def ternary(otherwise: Otherwise, op: ElementwiseOp) -> Callable[..., Any]:
    def function(
        a: Operand,
        b: Operand,
        c: Operand,
        /,
        out: Out = None,
        *,
        where: Operand = True,
        casting: Casting = "same_kind",
        dtype: DTypeLike | None = None,
    ) -> Any:
        result = programs.replay(5, a, b, c, out, where, op, casting, dtype)
        if type(result) is bytes:
            return otherwise(op, (a, b, c), out, where, casting, dtype)
        return result

    return function


def conversion(
    otherwise: Otherwise, plain: ElementwiseOp, saturating: ElementwiseOp
) -> Callable[..., Any]:
    def function(
        x: Operand, dtype: DTypeLike, /, out: Out = None, *, saturate: bool = False
    ) -> Any:
        op = saturating if saturate else plain
        result = programs.replay(3, x, out, True, op, "same_kind", dtype)
        if type(result) is bytes:
            x = np.asarray(x) if type(x) is int else x  # it may need uint64
            return otherwise(op, (x,), out, True, "same_kind", float if dtype is None else dtype)
        return result

    return function


def merge(
    otherwise: Otherwise, plain: ElementwiseOp, skipping: ElementwiseOp
) -> Callable[..., Any]:
    def function(
        v0: Operand,
        i0: Operand,
        v1: Operand,
        i1: Operand,
        /,
        out: Out = None,
        *,
        skip_nan: bool = False,
    ) -> Any:
        op = skipping if skip_nan else plain
        if out is None:
            result = programs.replay(7, v0, i0, v1, i1, None, None, True, op, "same_kind", None)
            if type(result) is not bytes:
                return result
        return otherwise(op, (v0, i0, v1, i1), out)

    return function


def reduction(otherwise: Otherwise, op: ReductionOp) -> Callable[..., Any]:
    def function(
        x: Operand,
        /,
        axis: Reduced = None,
        out: Out = None,
        *,
        keepdims: bool = False,
        dim: Dim = None,
    ) -> Any:
        result = programs.replay(2, x, out, op, axis, keepdims, dim)
        if type(result) is bytes:
            return otherwise(op, x, axis, out, keepdims, dim)
        return result

    return function


def pair_reduction(otherwise: Otherwise, op: ReductionOp) -> Callable[..., Any]:
    def function(
        x: Operand,
        /,
        axis: Reduced = None,
        out: Out = None,
        *,
        keepdims: bool = False,
        dim: Dim = None,
    ) -> Any:
        outs = (None, None) if out is None else out
        if type(outs) is tuple and len(outs) == 2:
            result = programs.replay(3, x, *outs, op, axis, keepdims, dim)
            if type(result) is not bytes:
                return result
        return otherwise(op, x, axis, out, keepdims, dim)

    return function
