"""The cached questions of `array_api_compat`, which SciPy and scikit-learn ask between most of their ops.

Each is a function of classes and modules alone, so it can be a guard rather than the end of a block.
"""

import functools
import types

from ..tracer.classes import is_immutable_class
from ..tracer.effects import Declaration, finders
from ..tracer.stops import Fallback
from ..tracer.trace import Trace
from ..tracer.values import Value

_CACHED: type = type(functools.cache(len))
_MODULE = "array_api_compat.common._helpers"  # Libraries have copies of it in their own packages.
_NAMES = {"_issubclass_fast", "_is_array_api_cls", "_is_lazy_cls", "_is_writeable_cls"}
_NAMES |= {f"is_{name}_namespace" for name in ("numpy", "cupy", "torch", "dask")}
_found: dict[int, Declaration] = {}


def _is_inert(value: object) -> bool:
    """Return whether hashing and comparing it run none of the user's code."""
    is_builtin_class = isinstance(value, type) and is_immutable_class(value)
    return is_builtin_class or type(value) in (type, types.ModuleType, str)


def _asked(function: object, t: Trace, /, *args: Value) -> Value:
    constants = [*map(t.constant, args)]
    if not all(map(_is_inert, constants)):
        raise Fallback("")
    return t.resolve(t.compute(function, *constants))  # type: ignore[arg-type]


def _declaration(function: object) -> Declaration | None:
    if id(function) in _found or type(function) is not _CACHED:
        return _found.get(id(function))
    names = vars(function)
    if not (names.get("__name__") in _NAMES and str(names.get("__module__")).endswith(_MODULE)):
        return None
    rule = functools.partial(_asked, function)
    return _found.setdefault(id(function), Declaration(function, rules=[rule]))


finders.append(_declaration)
