"""Small systems and sorts. They call the loops that NumPy's own functions end in."""

import functools
from collections.abc import Sequence

import numpy as np

from ..._language.elements import int32
from .. import policy
from ..loops import foreign
from ..loops.code import ONE, ZERO
from ..loops.context import Context
from ..loops.sweeps import cell, copied, in_memory, load
from ..loops.values import COMPLEX, FLOAT, Lazy, Named, Numeric, Scalar, View
from ..primitives import FOREIGN, SORT
from ..tracer.stops import Fallback
from ..tracer.values import Value
from .casts import cast

_LOOPS = np.linalg._umath_linalg


def _solved(
    cx: Context, name: str, ranks: Sequence[int], a: Value, *others: Value
) -> list[Numeric]:
    """Call a loop on a square matrix and any right-hand side. Its results have these numbers of axes."""
    code, given = cx.code, [x for x in (a, *others) if isinstance(x, View | Lazy)]
    if len(given) <= len(others) or len(given[0].shape) != 2 or not 0 < len(given[-1].shape) < 3:
        raise Fallback
    # NumPy computes in double precision, and rounds the result if no operand has that.
    result = np.result_type(*(x.dtype if x.dtype.kind in "fc" else FLOAT for x in given))
    dtype = COMPLEX if result.kind == "c" else FLOAT
    views = [in_memory(cx, cast(cx, x, dtype)) for x in given]  # type: ignore[arg-type]
    count, shape = views[0].shape[0], views[-1].shape
    cx.check(
        code.eq(count, views[0].shape[1]), code.eq(count, shape[0]), code.lt(0, code.product(shape))
    )
    outs = [cx.allocate(dtype, shape) if rank else None for rank in ranks]
    addresses = [x.address if x else cell(cx) for x in (*views, *outs)]
    strides = [stride for x in (*views, *outs) if x for stride in x.strides]
    extents = [ONE, count, *(shape[1:] if others else ())]
    cx.count_pass(views[0].shape, policy.MOST_CALLED)
    cx.spend(code.product((count, *shape)), saves=False)
    cx.python_time += policy.REDUCTION_TIME
    cx.call_numpy(
        getattr(_LOOPS, name),
        [dtype] * len(addresses),
        addresses,
        extents,
        [ZERO] * len(addresses) + strides,
    )
    found: list[Numeric] = []
    for out, address in zip(outs, addresses[len(views) :], strict=True):
        if out:  # A loop that fails fills its result with NaN. Python then raises NumPy's error.
            first = load(code, dtype, out.address)[0]
            cx.check(code.eq(first, first))
        found.append(cast(cx, out or Scalar(dtype, load(code, dtype, address)), result))
    return found


def _of_matrix(name: str, rank: int, cx: Context, a: Value, /) -> Value:
    return _solved(cx, name, [rank], a)[0]


for _function, _name, _rank in (
    (np.linalg.inv, "inv", 2),
    (np.linalg.cholesky, "cholesky_lo", 2),
    (np.linalg.det, "det", 0),
):
    FOREIGN.in_loops(_function, takes_lazies=True)(functools.partial(_of_matrix, _name, _rank))


@FOREIGN.in_loops(np.linalg.solve, takes_lazies=True)
def _solve(cx: Context, a: Value, b: Value, /) -> Value:
    is_vector = isinstance(b, View | Lazy) and len(b.shape) == 1
    return _solved(cx, "solve1" if is_vector else "solve", [2], a, b)[0]


@FOREIGN.in_loops(np.linalg.slogdet, takes_lazies=True)
def _slogdet(cx: Context, a: Value, /) -> Value:
    if not isinstance(a, View | Lazy) or a.dtype.kind == "c":
        raise Fallback
    return Named(type(np.linalg.slogdet([[1.0]])), tuple(_solved(cx, "slogdet", [0, 0], a)))


@SORT.in_loops(np.sort, takes_lazies=True)
def _sort(cx: Context, a: Value, /) -> View:
    if not isinstance(a, View | Lazy) or len(a.shape) != 1:
        raise Fallback
    result = copied(cx, a)
    function = cx.inputs.address(("sort", a.dtype), foreign.array_function("sort", a.dtype))
    with cx.code.when(cx.code.lt(1, a.shape[0])):
        cx.code.get("call", int32, function, result.address, a.shape[0], 0)
    cx.count_pass(a.shape, policy.MOST_CALLED)
    cx.spend(cx.code.mul(a.shape[0], policy.CALL_FUEL), saves=False)
    return result
