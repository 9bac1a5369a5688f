"""The cached questions of `array_api_compat`, which SciPy and scikit-learn ask between most of their ops.

Each is a function of classes and modules alone, so it can be a guard rather than the end of a block.
"""

import functools
import types

from ..tracer.classes import is_immutable_class
from ..tracer.effects import Declaration, declares_lazily
from ..tracer.stops import no_rule
from ..tracer.trace import CACHED_FUNCTION, Trace
from ..tracer.values import Value

_MODULE = "array_api_compat.common._helpers"  # Libraries have copies of it in their own packages.
_NAMES = {"_issubclass_fast", "_is_array_api_cls", "_is_lazy_cls", "_is_writeable_cls"}
_NAMES |= {f"is_{name}_namespace" for name in ("numpy", "cupy", "torch", "dask")}


def _is_inert(value: object) -> bool:
    """Return whether hashing and comparing it run none of the user's code."""
    is_builtin_class = isinstance(value, type) and is_immutable_class(value)
    return is_builtin_class or type(value) in (type, types.ModuleType, str)


def _asked(function: object, t: Trace, /, *args: Value) -> Value:
    constants = [*map(t.constant, args)]
    if not all(map(_is_inert, constants)):
        raise no_rule()
    return t.resolve(t.compute(function, *constants))  # type: ignore[arg-type]


@declares_lazily
def _declaration(function: object) -> Declaration | None:
    names = vars(function) if type(function) is CACHED_FUNCTION else {}
    if not (names.get("__name__") in _NAMES and str(names.get("__module__")).endswith(_MODULE)):
        return None
    return Declaration(function, rules=[functools.partial(_asked, function)])
