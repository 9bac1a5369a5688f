"""Equality within a tolerance."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .._call import signatures
from .._call.call import BY_SLOTS, Call
from .._call.declare import array_op, inputs, public
from .._call.options import ORDER, OUT, flag
from .._ir.building import BOOL, Builder, Value
from .._ir.catalog import OPS, call
from .._ir.ops import Expansion, Options, Parameter
from .._ir.promotion import check_out, common_dtype
from ._reducing import truth

_PARAMETERS = (
    *inputs("a b"),
    Parameter("rtol", default=1e-5),
    Parameter("atol", default=1e-8),
    flag("equal_nan"),
)
_SETTINGS = {"equal_nan": False}, {"equal_nan": True}


@array_op((*_PARAMETERS, OUT, ORDER), 0, 5, settings=_SETTINGS)
def isclose(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """`abs(a - b) <= atol + rtol * abs(b)`, rounded step by step as in NumPy, or `a == b`.

    >>> tk.isclose([1.0, 1.1, np.inf], [1.000001, 1.0, np.inf])
    array([ True, False,  True])
    """
    (x, y, rtol, atol), do = args, functools.partial(call, graph)
    check_out("isclose", BOOL, options["out"][0], "same_kind")
    dtype = common_dtype(graph.name, [y.type, float])
    y = (
        Value(complex if y.type is complex else float, graph.convert(y, dtype))
        if y.is_weak
        else graph.read(y, dtype)
    )
    tolerance = do("add", atol, do("multiply", rtol, do("absolute", y)))
    is_near = do("less_equal", do("absolute", do("subtract", x, y)), tolerance)
    result = do("logical_or", do("logical_and", is_near, do("isfinite", y)), do("equal", x, y))
    if options["equal_nan"]:
        return [do("logical_or", result, do("logical_and", do("isnan", x), do("isnan", y)))]
    return [result]


def _as_bool(given: Call) -> Callable[..., Any]:
    function = given.function._variant(is_direct=True)
    return lambda *values: bool(function(BY_SLOTS, *values))


_declare_allclose: "Callable[[Expansion], signatures.General[bool]]" = public(
    _PARAMETERS, 0, 5, settings=_SETTINGS, reduces_all=True, of_nothing=0, detour=_as_bool
)


@_declare_allclose
def allclose(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """Whether `isclose` holds everywhere, as a Python bool. It stops soon after a difference.

    >>> tk.allclose([1.0, 2.0], [1.0, 2.000001])
    True
    """
    (are_close,) = OPS["isclose"](graph, *args, equal_nan=options["equal_nan"])
    return [truth(graph, are_close, of_any=False)]
