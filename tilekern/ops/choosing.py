"""Each element is one operand's or another's."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._call import signatures
from .._call.call import BY_SLOTS, Call
from .._call.declare import array_op, inputs, public
from .._call.operands import as_array
from .._call.options import ELEMENTWISE, ORDER, OUT, alias, flag
from .._ir.building import BOOL, Builder, Value, constant, own_dtype
from .._ir.catalog import OPS
from .._ir.dtypes.table import COMPLEX, FLOATS, INTEGERS, REALS, row_for
from .._ir.elementwise import Primitive
from .._ir.ops import Expansion, Options, Parameter
from .._ir.promotion import check_out, common_dtype, like_ufunc
from .._ir.rules import SELECT, SELECT_BYTES, Loop, Rules
from .._kernels.math.floats import INF
from .._language.elements import Lanes
from .._language.lanes import select

_Detour = Callable[..., Any] | None
_LOW, _HIGH = Parameter("a_min", default=None), Parameter("a_max", default=None)


def _to_indices(call: Call) -> _Detour:
    missing = sum(each is None for each in call.inputs[1:])
    if missing == 1 or (missing and call.outs[0] is not None):
        raise ValueError("where: either both or neither of x and y should be given")
    return (lambda condition, *_: np.nonzero(as_array("where", condition))) if missing else None


_declare_where: "Callable[[Expansion], signatures.Choice]" = public(
    (*inputs("condition"), Parameter("x", default=None), Parameter("y", default=None), OUT, ORDER),
    3,
    4,
    masks=(0,),
    optional=(1, 2),
    detour=_to_indices,
)


@_declare_where
def where(graph: Builder, args: Sequence[Value], options: Options) -> Sequence[Value]:
    """`x` where the condition is nonzero, and `y` elsewhere. Without those it is `np.nonzero`.

    A Python integer that the other operand's dtype cannot hold is an OverflowError.

    >>> tk.where([True, False], np.float32([1, 2]), -np.inf)
    array([  1., -inf], dtype=float32)
    """
    given = [args[0] if each.type is None else each for each in args[1:]]
    dtype = common_dtype("where", [each.type for each in given])
    check_out("where", dtype, options["out"][0], "same_kind")
    rules = SELECT_BYTES if dtype.itemsize == 1 and dtype.format and not graph.is_wide else SELECT
    return graph.apply(rules, Loop((BOOL, dtype, dtype), (dtype,)), [args[0], *given])


def _clipped(x: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return select((low != low) | (high != high), low + high, min(high, max(low, x)))


_CLIP = Primitive(
    "clip",
    {"high": Rules("clip", {REALS: _clipped}, 0, ((), (1,), (2,), (1, 2)), picks=True)},
    like_ufunc(np._core.umath.clip),  # type: ignore[attr-defined]
)


@array_op(
    (*inputs("a"), _LOW, _HIGH, OUT, alias("min", _LOW), alias("max", _HIGH), *ELEMENTWISE[1:]),
    0,
    4,
    optional=(1, 2),
)
def clip(graph: Builder, args: Sequence[Value], options: Options) -> Sequence[Value]:
    """`minimum(maximum(a, a_min), a_max)`. A bound may be None, or an integer beyond the dtype.

    >>> tk.clip([np.nan, -4, 9], 0, 5)
    array([nan,  0.,  5.])
    """
    (x, low, high), dtype = args, own_dtype("clip", args[0])
    x = graph.read(x, dtype) if x.is_weak and not x.ref else x
    least, greatest = dtype.limits if dtype in INTEGERS and not dtype.is_narrow else (-INF, INF)
    has_low = low.type is not None and not (low.type is int and (low.number or 0) < least)
    has_high = high.type is not None and not (high.type is int and (high.number or 0) > greatest)
    if has_low and has_high:
        return _CLIP(graph, [x, low, high], options)
    name, bounds = (
        ("maximum", [low]) if has_low else ("minimum", [high]) if has_high else ("positive", [])
    )
    return OPS[name].expand(graph, [x, *bounds], options)


def _replaced(x: Lanes, nan: Lanes, above: Lanes, below: Lanes) -> Lanes:
    return select(x != x, nan, select(x == INF, above, select(x == -INF, below, x)))


_REPLACING = Rules(
    "nan_to_num",
    {
        FLOATS: _replaced,
        COMPLEX: lambda z, a, b, c: (_replaced(z[0], a, b, c), _replaced(z[1], a, b, c)),
    },
    0,
    ((), (1, 2, 3)),
    picks=True,
)


def _in_place(call: Call) -> _Detour:
    option, function = call.options["copy"], call.function._variant(is_direct=True)
    if option is True or call.outs[0] is not None or not hasattr(call.inputs[0], "__setitem__"):
        return None

    def perform(x: Any, *values: Any) -> Any:
        out = None if values[5] or isinstance(x, list | np.generic) else x
        return function(BY_SLOTS, x, *values[:3], out, *values[4:])

    return perform


@array_op(
    (
        *inputs("x"),
        flag("copy", True),
        Parameter("nan", default=0.0),
        Parameter("posinf", default=None),
        Parameter("neginf", default=None),
        OUT,
        ORDER,
    ),
    0,
    5,
    optional=(2, 3),
    followers=(1, 2, 3),
    detour=_in_place,
)
def nan_to_num(graph: Builder, args: Sequence[Value], options: Options) -> Sequence[Value]:
    """With NaN and the infinities replaced, the latter by default with the dtype's limits.

    `copy=False` works in place.

    >>> tk.nan_to_num(np.float16([-np.inf, np.nan, 1]))
    array([-6.55e+04,  0.00e+00,  1.00e+00], dtype=float16)
    """
    (x, nan, above, below), dtype = args, own_dtype("nan_to_num", args[0])
    check_out("nan_to_num", dtype, options["out"][0], "same_kind")
    if dtype.part.format is None:
        return [graph.read(x, dtype)]
    for each in args[1:]:
        if each.type is not None and row_for("nan_to_num", np.dtype(each.type)) in COMPLEX:
            raise TypeError("nan_to_num: a replacement cannot be complex; pass a real one")
    least, greatest = map(constant, dtype.part.format.limits)
    ends = greatest if above.type is None else above, least if below.type is None else below
    return graph.apply(_REPLACING, Loop((dtype, *[dtype.part] * 3), (dtype,)), [x, nan, *ends])
