"""The parameters that ops share, and the checks that put an option's value into its plain form."""

from typing import Any

import numpy as np

from .._ir.dtypes.table import DTYPES
from .._ir.ops import REQUIRED, Op, Parameter, Role
from .._ir.promotion import CASTINGS


def is_keyed_by_value(value: Any) -> bool:
    """Whether the compiled entry can tell it from others of its type."""
    return value is None or type(value) in (bool, int, str) or isinstance(value, type | np.dtype)


def checked_options(op: Op, given: dict[str, Any]) -> dict[str, Any]:
    options = op.named(Role.OPTION)
    return {name: check(op.name, given[name]) for name, _, _, check in options if check}


def flag(name: str, default: bool = False) -> Parameter:
    return Parameter(name, Role.OPTION, default, lambda op, value: bool(value))


def one_of(name: str, default: str, allowed: tuple[str, ...]) -> Parameter:
    def check(op: str, value: Any) -> str:
        if not isinstance(value, str):
            error = ValueError if name == "precision" else TypeError
            raise error(f"{op}: {name} must be a str, not {type(value).__name__}")
        if value not in allowed:
            raise ValueError(f"{op}: {name} must be one of {allowed}, not {value!r}")
        return str(value)

    return Parameter(name, Role.OPTION, default, check)


def as_dtype(op: str, value: Any) -> Any:
    if type(value).__module__ == "torch":
        value = str(value).removeprefix("torch.")
    if isinstance(value, str) and value in DTYPES:
        return DTYPES[value].numpy
    try:
        return value if value is None else np.dtype(value)
    except TypeError as error:
        raise TypeError(f"{op}: {error}; pass a dtype that `tilekern ops` lists") from None


def _no_dim(op: str, dim: Any) -> None:
    if dim is not None:
        raise TypeError(f"{op}: dim= is for an xarray DataArray; pass axis=")


OUT = Parameter("out", Role.OUT, None)
WHERE = Parameter("where", Role.WHERE, True)
AXIS = Parameter("axis", Role.AXIS, None)
CASTING = one_of("casting", "same_kind", CASTINGS)
PRECISION = one_of("precision", "high", ("high", "fast"))
DTYPE = Parameter("dtype", Role.OPTION, None, as_dtype)
TARGET_DTYPE = Parameter(
    "dtype", Role.OPTION, REQUIRED, lambda op, value: np.dtype(as_dtype(op, value))
)
KEEPDIMS = flag("keepdims")
DIM = Parameter("dim", Role.OPTION, None, _no_dim)
ELEMENTWISE = (OUT, WHERE, CASTING, DTYPE)
"""What follows the operands of a ufunc."""
