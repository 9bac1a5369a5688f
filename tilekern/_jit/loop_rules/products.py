"""Matrix products and norms. They go through the loop of `np.matmul`, and so to the BLAS that NumPy uses."""

import operator

import numpy as np

from .. import policy
from ..loops.code import ONE, ZERO, integer_of
from ..loops.context import Context
from ..loops.sweeps import cell, copied, load
from ..loops.values import Lazy, Numeric, Scalar, View
from ..primitives import (
    CONTRACT,
)
from ..tracer.stops import Fallback
from ..tracer.values import Value
from .casts import cast
from .reductions import reduced
from .shaping import array, axis_of, reshaped
from .ufuncs import result_of

_PRODUCTS_PER_FUEL = 4


def _operands(cx: Context, a: Value, b: Value, *, keeps_order: bool = True) -> tuple[View, View]:
    """`matmul` converts an operand to C order, and the other products keep its order."""
    x, y = array(a), array(b)
    if max(len(x.shape), len(y.shape)) > 2:
        raise Fallback("a product of stacks of matrices")
    dtype = np.dtype(np.result_type(x.dtype, y.dtype).str)
    first, second = (
        copied(cx, each, None if keeps_order else range(len(each.shape)))
        if isinstance(each, Lazy)
        else array(each)
        for each in (cast(cx, x, dtype), cast(cx, y, dtype))
    )
    cx.check(cx.code.eq(first.shape[-1], second.shape[0]))
    return first, second


def _product(cx: Context, x: View, y: View) -> Numeric:
    """A vector is a matrix whose other axis has the extent 1 and the stride 0."""
    code, shape = cx.code, (*x.shape[:-1], *y.shape[1:])
    result = cx.allocate(x.dtype, shape) if shape else None
    strides = iter(result.strides if result else ())
    out_strides = [next(strides) if len(each.shape) == 2 else ZERO for each in (x, y)]
    extents = [ONE, *(ONE, *x.shape)[-2:], (*y.shape, ONE)[1]]
    steps = [ZERO] * 3 + [*(ZERO, *x.strides)[-2:], *(*y.strides, ZERO)[:2], *out_strides]
    address = result.address if result else cell(cx)
    cx.call_numpy(np.matmul, [x.dtype] * 3, [x.address, y.address, address], extents, steps)
    cx.spend(code.op("quotient", code.product(extents), _PRODUCTS_PER_FUEL), saves=False)
    cx.spend(policy.ARRAY_OP_FUEL)
    cx.has_array_ops, cx.python_time = True, cx.python_time + policy.ARRAY_OP_TIME
    return result or Scalar(x.dtype, load(code, x.dtype, address))


@CONTRACT.in_loops(operator.matmul)
def _matmul(cx: Context, a: Value, b: Value, /) -> Numeric:
    return _product(cx, *_operands(cx, a, b, keeps_order=False))


@CONTRACT.in_loops(np.ufunc)
def _as_ufunc(cx: Context, ufunc: np.ufunc, *args: Value) -> Value:
    return _matmul(cx, *args) if ufunc is np.matmul else NotImplemented


@CONTRACT.in_loops(np.dot, np.ndarray.dot)
def _dot(cx: Context, a: Value, b: Value, /) -> Numeric:
    x, y = _operands(cx, a, b)
    if x.dtype.kind in "fc":
        x, y = (_for_blas(cx, each, len(x.shape) + len(y.shape) > 2) for each in (x, y))
    result = _product(cx, x, y)
    if x.dtype.kind not in "fc" or not isinstance(result, Scalar):
        return result
    # Of single elements `dot` gives the plain product, which may be -0.0.
    code, is_single = cx.code, cx.code.eq(x.shape[0], 1)
    cx.check(*[code.not_(is_single)] * (x.dtype.kind == "c"))
    first = code.variable(result.value)
    with code.when(is_single):
        code.assign(first, code.mul(*(load(code, x.dtype, each.address)[0] for each in (x, y))))
    return Scalar(x.dtype, (code.read(first), *result.parts[1:]))


def _for_blas(cx: Context, x: View, has_matrix: bool) -> View:
    """Unlike `matmul`, `dot` copies what BLAS cannot take. It multiplies by a single element otherwise."""
    code = cx.code
    cx.check(*(code.lt(1, each) for each in x.shape if has_matrix))
    if x.is_dense:
        return x
    if len(x.shape) == 2 or (integer_of(x.strides[0]) or 1) < 0:
        return copied(cx, x, range(len(x.shape)))
    return x if cx.decide(code.lt(0, x.strides[0])) else copied(cx, x)


@CONTRACT.in_loops(np.inner)
def _inner(cx: Context, a: Value, b: Value, /) -> Value:
    return _dot(cx, a, b) if len(array(a).shape) == len(array(b).shape) == 1 else NotImplemented


@CONTRACT.in_loops(np.linalg.norm)
def _norm(cx: Context, x: Value, /, *, axis: Value = None, keepdims: Value = False) -> Numeric:
    own, keeps = array(x), bool(cx.constant(keepdims))
    if own.dtype.kind != "f" or (keeps and axis is None):
        raise Fallback
    if axis is None:
        flat = reshaped(cx, own if own.is_dense else copied(cx, own), [cx.code.product(own.shape)])
        return result_of(cx, np.sqrt, _product(cx, flat, flat))
    squares = result_of(cx, np.square, own)
    assert isinstance(squares, Lazy)
    return result_of(
        cx,
        np.sqrt,
        reduced(cx, np.add, squares, [axis_of(cx, axis, len(own.shape))], own.dtype, keeps),
    )
