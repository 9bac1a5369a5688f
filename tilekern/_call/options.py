"""The parameters that ops share, and the checks that put an option's value into its plain form."""

import operator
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
    return {each.name: each.check(op.name, given[each.name]) for each in options if each.check}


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


def integer(name: str, default: Any) -> Parameter:
    def check(op: str, value: Any) -> Any:
        if value is None is default:
            return None
        if not hasattr(value, "__index__"):
            raise TypeError(f"{op}: {name} must be an integer, not {type(value).__name__}")
        return operator.index(value)

    return Parameter(name, Role.OPTION, default, check)


def alias(name: str, of: Parameter) -> Parameter:
    return Parameter(name, Role.ALIAS, of.default, stands_for=of.name)


def _as_order(op: str, value: Any) -> str:
    if value is None or (isinstance(value, str) and value.upper() in ("K", "C", "F", "A")):
        return str(value or "K").upper()
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f"{op}: order must be one of 'C', 'F', 'A' or 'K', not {value!r}")


def as_dtype(op: str, value: Any) -> Any:
    if type(value).__module__ == "torch":
        value = str(value).removeprefix("torch.")
    if isinstance(value, str) and value in DTYPES:
        return DTYPES[value].numpy
    try:
        return value if value is None else np.dtype(value)
    except TypeError as error:
        raise TypeError(f"{op}: {error}; pass a dtype that `tilekern ops` lists") from None


def _only_for_xarray(name: str, remedy: str) -> Parameter:
    def check(op: str, value: Any) -> None:
        if value is not None:
            raise TypeError(f"{op}: {name}= is for an xarray DataArray or Dataset; {remedy}")

    return Parameter(name, Role.OPTION, None, check)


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
LABELLED = (
    _only_for_xarray("dim", "pass axis="),
    Parameter("skipna", Role.OPTION, None, lambda op, value: bool(value)),
    _only_for_xarray("keep_attrs", "leave it out"),
)
"""What ends the parameters of a reduction."""
ORDER = Parameter("order", Role.OPTION, "K", _as_order)

ELEMENTWISE = (OUT, WHERE, CASTING, DTYPE, ORDER)
"""What follows the operands of a ufunc."""

_DDOF = Parameter("ddof", default=0)
REDUCING = (
    *(AXIS, DTYPE, OUT, KEEPDIMS, _DDOF, alias("correction", _DDOF)),
    *(
        Parameter("initial", default=None),
        Parameter("mean", default=None),
        Parameter("where", default=True),
    ),
)
"""What NumPy's reductions may take."""
