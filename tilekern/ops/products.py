"""Matrix products and `einsum`, on every dtype and on `Quantized`."""

import functools
from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from .._blocks import arrays
from .._blocks.quantized import Quantized, Transposed, parts_of
from .._call import recording, selecting
from .._call.operands import as_outs, is_chunked, is_tensor
from .._call.options import as_dtype
from .._call.signatures import DTypeLike
from .._ir.catalog import COMPOUNDS, FUNCTIONS
from .._ir.dtypes.table import DTYPES, EVERY, row_for
from .._products.keywords import (
    OF_UFUNCS,
    Keywords,
    core_axes,
    keywords_of,
    loses_kind,
    option_of_vecdot,
    split_sublists,
    subscripts_of,
)
from .._ship.selection import VariantNotBuiltError
from ._compound import Public, admit, compound, writable, written

Axes: TypeAlias = list[Any]  # For each array, the index of its one core axis or a tuple of them.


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


def _contracted(
    name: str, option: Any, given: Sequence[Any], out: Any, dtype: Any, keywords: Keywords
) -> Any:
    computing, dtype = _computing(), as_dtype(name, dtype)
    (out,), factors = as_outs(name, out, 1), []
    for each in given:
        if type(each) is np.ndarray:
            factors.append(computing.operand_of(each))
        elif isinstance(each, Quantized | Transposed):
            parts = parts_of(name, each.T if isinstance(each, Transposed) else each)
            if any(map(is_chunked, parts)):
                return _lazily(name, option, given, out, dtype, keywords)
            factors.append(computing.quantized_operand(parts, isinstance(each, Transposed)))
        elif is_chunked(each):
            return _lazily(name, option, given, out, dtype, keywords)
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
        return _contracted(name, option, plain, out, dtype, keywords)
    if keywords.casting == "unsafe" and dtype is not None:
        result = _computed_unsafely(name, option, given, factors, dtype, to, keywords)
    else:
        result = computing.computed(name, option, factors, dtype, to, keywords)
    if out is not None:
        return written(out)
    for each in given:
        if type(each) is not np.ndarray and is_tensor(held := _data_of(each)):
            return arrays.like(name, held, result)
    return result if result.ndim else result[()]


def _computed_unsafely(
    name: str,
    option: Any,
    given: Sequence[Any],
    factors: Sequence[Any],
    dtype: Any,
    out: Any,
    keywords: Keywords,
) -> Any:
    """The operands as they are given decide the errors and the layout."""
    computing, described = _computing(), [each.described for each in factors]
    to = None if out is None else computing.operand_of(out).described
    contraction, result = computing.meaning_of(name, option, described, dtype, to, keywords)
    lowered = [*factors]
    for n, each in enumerate(described):
        if loses_kind(name, np.float32 if each.layout else each.dtype, result.dtype):
            plain = FUNCTIONS["dequantize"](given[n]) if each.layout else given[n]
            lowered[n] = computing.operand_of(arrays.as_numpy(name, plain).astype(dtype))
            if out is None:
                out = np.empty([contraction.shape[axis] for axis in result.order], dtype)
                out = out.transpose(np.argsort(result.order))
    return computing.computed(name, option, lowered, dtype, out, keywords)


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
    wanted = _computing().meaning_of("dot", None, described, None, None, OF_UFUNCS)[1].dtype
    if out.dtype != wanted or not out.flags.c_contiguous:
        raise ValueError(f"dot: out must be of dtype {wanted} and in C order, as in NumPy")


def _lazily(
    name: str, option: Any, given: Sequence[Any], out: Any, dtype: Any, keywords: Keywords
) -> Any:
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
    return lazily(name, option, operands, dtype, keywords)


@_product
def matmul(
    a: Any,
    b: Any,
    /,
    out: Any = None,
    *,
    axes: Axes | None = None,
    casting: str = "same_kind",
    order: str | None = "K",
    dtype: DTypeLike | None = None,
) -> Any:
    """The matrix product. Narrow floats and `Quantized` are widened in registers, and summed in float32.

    >>> w = tk.quantize(np.float32([[1, 2], [3, 4]]), "mxfp4")
    >>> tk.matmul(np.float32([1, 10]), w.T)
    array([21., 43.], dtype=float32)
    """
    option = None if axes is None else core_axes("matmul", axes)
    return _contracted("matmul", option, (a, b), out, dtype, keywords_of("matmul", casting, order))


@_product
def vecdot(
    a: Any,
    b: Any,
    /,
    out: Any = None,
    *,
    axis: SupportsIndex = -1,
    axes: Axes | None = None,
    keepdims: bool = False,
    casting: str = "same_kind",
    order: str | None = "K",
    dtype: DTypeLike | None = None,
) -> Any:
    """The sum of products along an axis, with `a` conjugated. The other axes broadcast.

    >>> tk.vecdot(np.int8([[1, 2], [3, 4]]), np.int8([10, 1]))
    array([12, 34], dtype=int8)
    >>> tk.vecdot([[1, 2], [3, 4]], [10, 1], axis=0, keepdims=True)
    array([[13, 24]])
    """
    option = option_of_vecdot(axis, axes, keepdims)
    return _contracted("vecdot", option, (a, b), out, dtype, keywords_of("vecdot", casting, order))


@_product
def matvec(
    a: Any,
    b: Any,
    /,
    out: Any = None,
    *,
    axes: Axes | None = None,
    casting: str = "same_kind",
    order: str | None = "K",
    dtype: DTypeLike | None = None,
) -> Any:
    """Each matrix in `a` times each vector in `b`.

    >>> tk.matvec([[0.0, -1.0], [1.0, 0.0]], [[1.0, 2.0], [3.0, 4.0]]).tolist()
    [[-2.0, 1.0], [-4.0, 3.0]]
    """
    option = None if axes is None else core_axes("matvec", axes)
    return _contracted("matvec", option, (a, b), out, dtype, keywords_of("matvec", casting, order))


@_product
def vecmat(
    a: Any,
    b: Any,
    /,
    out: Any = None,
    *,
    axes: Axes | None = None,
    casting: str = "same_kind",
    order: str | None = "K",
    dtype: DTypeLike | None = None,
) -> Any:
    """Each vector in `a`, conjugated, times each matrix in `b`.

    >>> tk.vecmat([1, 10], [[1, 2], [3, 4]])
    array([31, 42])
    """
    option = None if axes is None else core_axes("vecmat", axes)
    return _contracted("vecmat", option, (a, b), out, dtype, keywords_of("vecmat", casting, order))


@_product
def dot(a: Any, b: Any, out: Any = None) -> Any:
    """The sum of products over the last axis of `a` and the one before the last of `b`, or its only one.

    As in NumPy, the result keeps a narrow dtype that `matmul` would widen.

    >>> x = np.ones((1, 3000), ml_dtypes.bfloat16)
    >>> tk.dot(x, x.T).tolist(), tk.matmul(x, x.T).tolist()
    ([[3008.0]], [[3000.0]])
    """
    return _contracted("dot", None, (a, b), out, None, OF_UFUNCS)


@_product
def einsum(
    subscripts: Any,
    /,
    *operands: Any,
    out: Any = None,
    dtype: DTypeLike | None = None,
    order: str | None = "K",
    casting: str = "safe",
    optimize: Any = False,
) -> Any:
    """NumPy's `einsum`. Three operands or more are multiplied two at a time, the least work first.

    That is so whatever `optimize` says. It is checked, and may change the result's layout, as in NumPy.
    It takes the dtypes of ml_dtypes too, and promotes them as `matmul` does.

    >>> tk.einsum("ni,ij,nj->n", [[1, 2]], [[1, 0], [0, 10]], [[1, 2]])
    array([41])
    >>> tk.einsum([[1, 2], [3, 4]], [0, 1], [1, 10], [1], [0])
    array([21, 43])
    """
    given: Sequence[Any] = operands
    if isinstance(subscripts, bytes):
        subscripts = subscripts.decode()
    elif not isinstance(subscripts, str):
        given, sublists = split_sublists((subscripts, *operands))
        subscripts = subscripts_of(sublists, len(given))
    keywords = keywords_of("einsum", casting, order, optimize)
    return _contracted("einsum", subscripts, given, out, dtype, keywords)
