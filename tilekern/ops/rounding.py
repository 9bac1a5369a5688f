"""To whole numbers, or to decimal places. `floor`, `ceil` and `trunc` leave integers as they are."""

import math
from collections.abc import Sequence

from .._call.declare import array_op, inputs, unary
from .._call.options import OUT, integer
from .._ir.building import Builder, Value, constant, own_dtype
from .._ir.catalog import call
from .._ir.dtypes.table import BOOLS, FLOATS, INTEGERS
from .._ir.ops import Options
from .._ir.promotion import check_out
from .._language import lanes
from .._language.elements import Lanes

_WHOLE = {BOOLS | INTEGERS: lambda x: x}
_MOST_DECIMALS = 400  # every float overflows before


@unary(FLOATS, _WHOLE)
def floor(x: Lanes) -> Lanes:
    """Rounded down.

    >>> tk.floor([1.5, -1.5])
    array([ 1., -2.])
    """
    return lanes.floor(x)


@unary(FLOATS, _WHOLE)
def ceil(x: Lanes) -> Lanes:
    """Rounded up.

    >>> tk.ceil([1.5, -1.5])
    array([ 2., -1.])
    """
    return -lanes.floor(-x)


@unary(FLOATS, _WHOLE)
def trunc(x: Lanes) -> Lanes:
    """Rounded towards zero.

    >>> tk.trunc([1.5, -1.5])
    array([ 1., -1.])
    """
    return lanes.trunc(x)


@unary(FLOATS)
def rint(x: Lanes) -> Lanes:
    """Rounded to the nearest whole float, and from a tie to the even one.

    >>> tk.rint([0.5, 1.5, -2.7])
    array([ 0.,  2., -3.])
    """
    return lanes.rint(x)


@array_op(
    (*inputs("a"), integer("decimals", 0), OUT),
    0,
    3,
    settings=tuple({"decimals": n} for n in (0, 1, -1)),
)
def round(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """Scaled by a power of ten, rounded as by `rint` and scaled back, all in the array's dtype.

    Where the scaling overflows, there are no such places, and the value stays as it is.

    >>> tk.round([1.2345, 1e307], 3)
    array([1.234e+000, 1.000e+307])
    >>> tk.round([15, 25, 149], -1)
    array([ 20,  20, 150])
    """
    dtype, decimals = own_dtype("round", args[0]), options["decimals"]
    is_integer = dtype in INTEGERS and not dtype.is_narrow
    if not (is_integer or dtype in FLOATS or (dtype in BOOLS | INTEGERS and not decimals)):
        raise TypeError(f"round: dtype {dtype} is not supported; convert the array to a real float")
    x = graph.read(args[0], dtype) if args[0].is_weak else args[0]
    # As NumPy multiplies it out, which beyond 1e22 is not the nearest float.
    factor = constant(math.prod([10.0] * min(abs(decimals), _MOST_DECIMALS)))
    if is_integer and decimals >= 0:
        result = x
    elif decimals > 0:
        scaled = call(graph, "multiply", x, factor)
        rounded = call(graph, "divide", call(graph, "rint", scaled), factor)
        result = call(graph, "where", call(graph, "isfinite", scaled), rounded, x)
    elif decimals:
        result = call(
            graph, "multiply", call(graph, "rint", call(graph, "divide", x, factor)), factor
        )
    else:
        result = call(graph, "rint", x)
    result = graph.read(result, dtype) if is_integer else result
    check_out("round", own_dtype("round", result), options["out"][0], "same_kind")
    return [result]


around = round
