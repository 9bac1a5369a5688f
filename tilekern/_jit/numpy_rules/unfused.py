"""The functions that only read their arguments, and that tilekern has nothing quicker for.

Each is one external call, with none of its Python traced, and a compiled loop calls it without leaving.
"""

import sys
import types

import numpy as np

from ..primitives import FOREIGN
from ..tracer.effects import Declaration, declares_lazily
from ..tracer.stops import no_rule
from ..tracer.trace import Trace
from ..tracer.values import Value

NAMES = {
    "numpy": "delete insert intersect1d lexsort polyfit resize setdiff1d union1d vander",
    "numpy.linalg": "cond lstsq matrix_rank",
    "scipy.fftpack": "dct dst fft fft2 fftn idct idst ifft ifft2 ifftn irfft rfft",
    "scipy.linalg": "cho_solve cholesky det expm inv lu_solve solve solve_banded solve_triangular",
}


def _as_it_is(t: Trace, /, *args: Value, **named: Value) -> Value:
    raise no_rule()


for _module in np, np.linalg:
    for _name in NAMES[_module.__name__].split():
        FOREIGN.in_groups(getattr(_module, _name))(_as_it_is)


@declares_lazily
def _scipys(function: object) -> Declaration | None:
    if type(function) is not types.FunctionType:
        return None
    name = function.__name__
    modules = (module for module, names in NAMES.items() if name in names.split())
    is_listed = any(vars(sys.modules.get(each, sys)).get(name) is function for each in modules)
    return Declaration(function, rules=[_as_it_is]) if is_listed else None
