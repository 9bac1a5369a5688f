"""The circular functions, their inverses, and units of angle. Integers are converted to floats first."""

import math
from collections.abc import Sequence

from .._call.declare import array_op, inexact, inputs, unary
from .._call.options import OUT, flag
from .._ir.building import Builder, Value, constant, own_dtype
from .._ir.catalog import call
from .._ir.dtypes.table import COMPLEX, FLOATS, ML_FLOATS
from .._ir.ops import Options
from .._ir.promotion import check_out
from .._ir.rules import Loop, Rules
from .._kernels.math import angles, circular, complex_functions
from .._language.elements import Lanes
from .._language.lanes import like

_ARGUMENT = Rules("angle", {COMPLEX: complex_functions.argument}, 48)


@inexact(32, circular.fast_sin)
def sin(x: Lanes) -> Lanes:
    """The sine of an angle in radians, however large.

    >>> tk.sin([np.pi / 2, 1e300])
    array([ 1.        , -0.81788191])
    """
    return circular.sin(x)


@inexact(32, circular.fast_cos)
def cos(x: Lanes) -> Lanes:
    """The cosine of an angle in radians, however large.

    >>> tk.cos([0.0, np.pi])
    array([ 1., -1.])
    """
    return circular.cos(x)


@inexact(48, circular.fast_tan)
def tan(x: Lanes) -> Lanes:
    """The tangent of an angle in radians, however large.

    >>> tk.tan([0.0, np.pi / 4])
    array([0., 1.])
    """
    return circular.tan(x)


@inexact(28, angles.fast_arcsin)
def arcsin(x: Lanes) -> Lanes:
    """The inverse of `sin`, from -pi/2 to pi/2. Beyond 1 it is NaN.

    >>> tk.arcsin([1.0, -0.5, 2.0])
    array([ 1.57079633, -0.52359878,         nan])
    """
    return angles.arcsin(x)


@inexact(28, angles.fast_arccos)
def arccos(x: Lanes) -> Lanes:
    """The inverse of `cos`, from 0 to pi. Beyond 1 it is NaN.

    >>> tk.arccos([1.0, -1.0])
    array([0.        , 3.14159265])
    """
    return angles.arccos(x)


@inexact(32, angles.fast_arctan)
def arctan(x: Lanes) -> Lanes:
    """The inverse of `tan`, from -pi/2 to pi/2.

    >>> tk.arctan([1.0, -np.inf])
    array([ 0.78539816, -1.57079633])
    """
    return angles.arctan(x)


def _in_radians(x: Lanes) -> Lanes:
    return x * (like(x, math.pi) / 180)


def _in_degrees(x: Lanes) -> Lanes:
    return x * (180 / like(x, math.pi))


@unary(FLOATS)
def deg2rad(x: Lanes) -> Lanes:
    """From degrees to radians.

    >>> tk.deg2rad([90, 180])
    array([1.57079633, 3.14159265])
    """
    return _in_radians(x)


@unary(FLOATS, {ML_FLOATS: lambda x: x * (180 / math.pi)})
def rad2deg(x: Lanes) -> Lanes:
    """From radians to degrees.

    >>> tk.rad2deg([np.pi / 2, np.pi])
    array([ 90., 180.])
    """
    return _in_degrees(x)


@unary(FLOATS)
def radians(x: Lanes) -> Lanes:
    """`deg2rad`, but as in NumPy it gives float32 for ml_dtypes' floats.

    >>> tk.radians([90, 180])
    array([1.57079633, 3.14159265])
    """
    return _in_radians(x)


@unary(FLOATS)
def degrees(x: Lanes) -> Lanes:
    """`rad2deg`, but as in NumPy it gives float32 for ml_dtypes' floats.

    >>> tk.degrees([np.pi / 2, np.pi])
    array([ 90., 180.])
    """
    return _in_degrees(x)


@array_op((*inputs("z"), flag("deg"), OUT), 0, 2, settings=({}, {"deg": True}))
def angle(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """The angle of a complex number from the positive reals: from -pi to pi, or in degrees.

    >>> tk.angle([1j, -1, 1 + 1j], deg=True)
    array([ 90., 180.,  45.])
    """
    dtype = own_dtype("angle", args[0])
    if dtype in COMPLEX:
        (result,) = graph.apply(_ARGUMENT, Loop((dtype,), (dtype.part,)), args)
    else:
        result = call(graph, "arctan2", constant(0), graph.read(args[0], dtype))
    check_out("angle", own_dtype("angle", result), options["out"][0], "same_kind")
    return [call(graph, "multiply", result, constant(180 / math.pi)) if options["deg"] else result]


asin, acos, atan = arcsin, arccos, arctan
