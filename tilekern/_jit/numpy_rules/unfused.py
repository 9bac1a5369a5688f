"""The functions that only read their arguments, and that tilekern has nothing quicker for.

Each is one external call, with none of its Python traced, and a compiled loop calls it without leaving.
"""

import sys
import types

import numpy as np

from ..tracer.effects import Declaration, finders, models
from ..tracer.stops import Fallback
from ..tracer.trace import Trace
from ..tracer.values import Call, Value
from .building import array_of
from .views import axis_of

NAMES = {
    "numpy": "delete insert intersect1d lexsort polyfit resize setdiff1d union1d vander",
    "numpy.linalg": "cond lstsq matrix_rank",
    "scipy.fftpack": "dct dst fft fft2 fftn idct idst ifft ifft2 ifftn irfft rfft",
    "scipy.linalg": "cho_solve cholesky det expm inv lu_solve solve solve_banded solve_triangular",
}
_LEAST_FOLLOWED_ROW = 1 << 12  # Elements. NumPy's own steps take several blocks for each row.
_found: dict[int, Declaration] = {}


def _as_it_is(t: Trace, /, *args: Value, **named: Value) -> Value:
    raise Fallback("")


def _declaration(function: object) -> Declaration | None:
    if id(function) in _found or type(function) not in (types.FunctionType, type(np.sum)):
        return _found.get(id(function))
    name = getattr(function, "__name__", "")
    for module, names in NAMES.items():
        if vars(sys.modules.get(module, sys)).get(name) is function and name in names.split():
            return _found.setdefault(id(function), Declaration(function, rules=[_as_it_is]))
    return None


finders.append(_declaration)


@models(np.apply_along_axis)
def _along_long_rows(
    t: Trace, func1d: Value, axis: Value, arr: Value, *args: Value, **named: Value
) -> Value:
    """Follow NumPy's own Python, so that the function on the rows is traced."""
    x = array_of(t, arr)
    if x is None or x.shape[axis_of(t, axis, x.ndim)] < _LEAST_FOLLOWED_ROW:
        raise Fallback("")
    implementation = np.apply_along_axis.__wrapped__  # type: ignore[attr-defined]
    t.also_followed = implementation.__globals__
    return Call(implementation, (func1d, axis, arr, *args), named)
