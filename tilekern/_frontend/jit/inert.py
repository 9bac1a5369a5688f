"""What is known to run no code of the user's and to touch no array's elements."""

import builtins
import math
import operator
import sys
import types
from typing import Any

import numpy as np

_SCALARS = {
    type(None),
    bool,
    int,
    float,
    complex,
    str,
    bytes,
    range,
    slice,
    type(...),
    type,
    np.finfo,
    np.iinfo,
}
_ON_SCALARS = """
    abs bool complex divmod float format int max min pow range repr round slice str sum
    all any sorted ascii set
"""
_FROM_NUMPY = """
    dtype finfo iinfo result_type promote_types can_cast issubdtype isscalar prod sum broadcast_shapes
"""

FUNCTIONS = {
    *(id(getattr(builtins, name)) for name in _ON_SCALARS.split()),
    *(id(getattr(np, name)) for name in _FROM_NUMPY.split()),
    *(
        id(each)
        for module in (math, operator)
        for each in vars(module).values()
        if type(each) is types.BuiltinFunctionType
    ),
} - {id(operator.call), id(operator.setitem), id(operator.delitem)}
"""Given inert arguments."""

_IN_PLACE = {
    id(getattr(operator, f"i{name}"))
    for name in ("add", "concat", "mul", "sub", "and", "or", "xor")
}
_LIBRARIES = {*sys.stdlib_module_names, "numpy", "scipy", "tilekern"}


def is_scalar(value: Any) -> bool:
    return (
        type(value) in _SCALARS
        or isinstance(value, np.number | np.bool_ | np.dtype)
        or type(value).__module__ == "ml_dtypes"
    )


def is_inert(value: Any, depth: int = 3) -> bool:
    if type(value) in (tuple, list, set, frozenset):
        return depth > 0 and all(is_inert(each, depth - 1) for each in value)
    return is_scalar(value)


def is_inert_function(function: Any) -> bool:
    if id(function) in FUNCTIONS:
        return True
    if type(function) is type:
        return function.__module__ in ("numpy", "ml_dtypes") and issubclass(function, np.generic)
    if type(function) is types.BuiltinFunctionType:
        return is_scalar(function.__self__) and type(function.__self__) not in (type, type(None))
    return type(function) is np.ufunc and getattr(np, function.__name__, None) is function


def is_inert_call(function: Any, values: tuple[Any, ...]) -> bool:
    is_change = id(function) in _IN_PLACE and any(type(each) in (list, set) for each in values[:1])
    return not is_change and is_inert_function(function) and is_inert(values)


def is_users(function: types.FunctionType, home: str) -> bool:
    """Whether it is worth tracing. `home` is the package of the jitted function."""
    package = (function.__module__ or "").partition(".")[0]
    return package == home or not (
        package in _LIBRARIES or "-packages" in function.__code__.co_filename
    )
