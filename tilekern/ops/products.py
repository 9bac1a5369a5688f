"""Matrix products and `einsum`, on every dtype and on `Quantized`."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np

from .._blocks import arrays
from .._blocks.quantized import Quantized, Transposed, parts_of
from .._call import recording, selecting
from .._call.operands import as_outs, is_chunked, is_tensor
from .._call.options import as_dtype
from .._call.signatures import DTypeLike
from .._ir.catalog import COMPOUNDS, FUNCTIONS
from .._ir.dtypes.table import DTYPES, EVERY, row_for
from .._ship.selection import VariantNotBuiltError
from ._compound import Public, admit, compound, writable, written


def _product(function: Public) -> Public:
    def passes(listed: Any) -> Any:
        from .._products.passes import passes_for

        return passes_for(function.__name__, listed)

    return compound(EVERY, passes)(function)


@functools.cache
def _computing() -> Any:
    """It is imported late, since the catalog loads this family on its way to others."""
    from .._products import computing

    return computing


def _contracted(name: str, option: Any, given: Sequence[Any], out: Any, dtype: Any) -> Any:
    computing, dtype = _computing(), as_dtype(name, dtype)
    (out,), factors = as_outs(name, out, 1), []
    for each in given:
        if type(each) is np.ndarray:
            factors.append(computing.operand_of(each))
        elif isinstance(each, Quantized | Transposed):
            parts = parts_of(name, each.T if isinstance(each, Transposed) else each)
            if any(map(is_chunked, parts)):
                return _lazily(name, option, given, out, dtype)
            factors.append(computing.quantized_operand(parts, isinstance(each, Transposed)))
        elif is_chunked(each):
            return _lazily(name, option, given, out, dtype)
        else:
            factors.append(computing.operand_of(arrays.as_numpy(name, each)))
    to = None if out is None else writable(name, out)
    if name == "dot" and to is not None:
        _check_dots_out(factors, to)
    summed_in = to.dtype if to is not None and name == "einsum" and dtype is None else dtype
    try:
        _admit(name, [each.described for each in factors], summed_in)
    except VariantNotBuiltError:
        # For a jitted product on a `Quantized`, `record` lists these two, whose kernels are far fewer.
        are_quantized = [isinstance(each, Quantized | Transposed) for each in given]
        if not (
            any(are_quantized)
            and selecting.has_jit()
            and selecting.lists(COMPOUNDS["dequantize"], {"float32"})
        ):
            raise
        selecting.warn_once(f"{name} is not built for a Quantized, which it dequantizes first")
        plain = [
            FUNCTIONS["dequantize"](x) if is_quantized else x
            for x, is_quantized in zip(given, are_quantized, strict=True)
        ]
        return _contracted(name, option, plain, out, dtype)
    result = computing.computed(name, option, factors, dtype, to)
    if out is not None:
        return written(out)
    for each in given:
        if type(each) is not np.ndarray and is_tensor(held := _data_of(each)):
            return arrays.like(name, held, result)
    return result if result.ndim else result[()]


def _data_of(operand: Any) -> Any:
    operand = operand.T if isinstance(operand, Transposed) else operand
    return operand.data if isinstance(operand, Quantized) else operand


def _admit(name: str, operands: Sequence[Any], dtype: Any) -> None:
    """A quantized operand is listed by the dtype of its elements."""
    rows = [
        each.layout.format.element if getattr(each, "layout", None) else row_for(name, each.dtype)
        for each in operands
    ]
    rows += [] if dtype is None else [row_for(name, dtype)]
    if recording.is_on() or selecting.current() is not None:
        admit(name, {each.name for each in rows})


def _check_dots_out(factors: Sequence[Any], out: Any) -> None:
    described = [each.described for each in factors]
    wanted = _computing().meaning_of("dot", None, described, None, None)[1].dtype
    if out.dtype != wanted or not out.flags.c_contiguous:
        raise ValueError(f"dot: out must be of dtype {wanted} and in C order, as in NumPy")


def _lazily(name: str, option: Any, given: Sequence[Any], out: Any, dtype: Any) -> Any:
    from .._blocks.chunked import dequantized
    from .._products.chunked import lazily

    def plain(each: Any) -> Any:
        if isinstance(each, Transposed):
            return plain(each.T).T
        if isinstance(each, Quantized):
            parts = parts_of(name, each)
            admit("dequantize", {"float32", *parts.layout.format.listed_as})
            return dequantized(parts, DTYPES["float32"])
        return arrays.as_numpy(name, each)

    if out is not None:
        raise TypeError(f"{name}: with a Dask array the result is lazy, so there is no out")
    operands = [*map(plain, given)]
    _admit(name, operands, dtype)
    return lazily(name, option, operands, dtype)


@_product
def matmul(a: Any, b: Any, /, out: Any = None, *, dtype: DTypeLike | None = None) -> Any:
    """The matrix product. Narrow floats and `Quantized` are widened in registers, and summed in float32.

    >>> w = tk.quantize(np.float32([[1, 2], [3, 4]]), "mxfp4")
    >>> tk.matmul(np.float32([1, 10]), w.T)
    array([21., 43.], dtype=float32)
    """
    return _contracted("matmul", None, (a, b), out, dtype)


@_product
def vecdot(
    a: Any, b: Any, /, out: Any = None, *, axis: SupportsIndex = -1, dtype: DTypeLike | None = None
) -> Any:
    """The sum of products along an axis, with `a` conjugated. The other axes broadcast.

    >>> tk.vecdot(np.int8([[1, 2], [3, 4]]), np.int8([10, 1]))
    array([12, 34], dtype=int8)
    """
    return _contracted("vecdot", operator.index(axis), (a, b), out, dtype)


@_product
def matvec(a: Any, b: Any, /, out: Any = None, *, dtype: DTypeLike | None = None) -> Any:
    """Each matrix in `a` times each vector in `b`.

    >>> tk.matvec([[0.0, -1.0], [1.0, 0.0]], [[1.0, 2.0], [3.0, 4.0]]).tolist()
    [[-2.0, 1.0], [-4.0, 3.0]]
    """
    return _contracted("matvec", None, (a, b), out, dtype)


@_product
def vecmat(a: Any, b: Any, /, out: Any = None, *, dtype: DTypeLike | None = None) -> Any:
    """Each vector in `a`, conjugated, times each matrix in `b`.

    >>> tk.vecmat([1, 10], [[1, 2], [3, 4]])
    array([31, 42])
    """
    return _contracted("vecmat", None, (a, b), out, dtype)


@_product
def dot(a: Any, b: Any, out: Any = None) -> Any:
    """The sum of products over the last axis of `a` and the one before the last of `b`, or its only one.

    As in NumPy, the result keeps a narrow dtype that `matmul` would widen.

    >>> x = np.ones((1, 3000), ml_dtypes.bfloat16)
    >>> tk.dot(x, x.T).tolist(), tk.matmul(x, x.T).tolist()
    ([[3008.0]], [[3000.0]])
    """
    return _contracted("dot", None, (a, b), out, None)


@_product
def einsum(
    subscripts: str, /, *operands: Any, out: Any = None, dtype: DTypeLike | None = None
) -> Any:
    """NumPy's `einsum`. Three operands or more are multiplied two at a time, the least work first.

    It takes the dtypes of ml_dtypes too, and promotes them as `matmul` does.

    >>> tk.einsum("ni,ij,nj->n", [[1, 2]], [[1, 0], [0, 10]], [[1, 2]])
    array([41])
    """
    if not isinstance(subscripts, str):
        raise TypeError(f"einsum: subscripts must be a str, not {type(subscripts).__name__}")
    return _contracted("einsum", subscripts, operands, out, dtype)
