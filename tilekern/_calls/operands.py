"""Turns what users pass into what the planner and the compiled entry take."""

import operator
from typing import Any

import numpy as np

from .._planning.arguments import Argument, Array

_AS_THEY_ARE = frozenset(
    {np.ndarray, bool, int, float, complex, *(np.dtype(c).type for c in "?bhilqBHILQefdFD")}
)

# By the package that defines the operand's class, or one of its bases.
_REMEDIES = {
    "numpy.ma": "a masked array, whose mask would be lost; pass x.filled(value) or x.data",
    "scipy.sparse": "a sparse array; pass x.toarray()",
    "sparse": "a sparse array; pass x.todense()",
    "pandas": "a pandas object, whose labels would be lost; pass x.to_numpy()",
    "pint": "a quantity, whose unit would be lost; pass x.magnitude",
    "astropy.units": "a quantity, whose unit would be lost; pass x.value",
    "unyt": "a quantity, whose unit would be lost; pass x.value",
    "quantities": "a quantity, whose unit would be lost; pass x.magnitude",
}
_CPU_DEVICES = (1, 3, 11)  # DLPack's codes for plain and pinned host memory


def as_argument(op: str, value: Any) -> Argument:
    return value if type(value) in _AS_THEY_ARE else as_array(op, value)


def as_array(op: str, value: Any) -> Array:
    if type(value) is np.ndarray:
        return value
    refuse_lossy(op, value)
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return np.from_dlpack(value)
    return np.asarray(value)


def as_outs(op: str, out: Any, count: int) -> tuple[Any, ...]:
    """`out` as one array or None for each result, still of the classes given."""
    outs = (None,) * count if out is None else out if type(out) is tuple else (out,)
    if len(outs) != count:
        error = ValueError if type(out) is tuple else TypeError
        raise error(f"{op}: out must be a tuple with one entry for each of the {count} results")
    for each in outs:
        refuse_lossy(op, each)
        if each is not None and not isinstance(each, np.ndarray):
            raise TypeError(
                f"{op}: out must be a NumPy array or a tensor, not {type(each).__name__}"
            )
    return outs


def as_axis(op: str, axis: Any) -> int | tuple[int, ...] | None:
    """An immutable axis: the same object, if it is one."""
    parts = axis if type(axis) is tuple else (axis,)
    if axis is None or all(type(part) is int for part in parts):
        return axis  # type: ignore[no-any-return]
    try:
        if not any(isinstance(part, bool) for part in parts):
            return tuple(map(operator.index, parts)) if parts is axis else operator.index(axis)
    except TypeError:
        pass
    raise TypeError(f"{op}: axis must be None, an integer or a tuple of integers, not {axis!r}")


def refuse_lossy(op: str, value: Any) -> None:
    """Refuse what means more than the numbers that `np.asarray` would take from it."""
    kind = type(value)
    for base in kind.__mro__:
        for package, remedy in _REMEDIES.items():
            if f"{base.__module__}.".startswith(f"{package}."):
                raise TypeError(f"{op}: {kind.__name__} is {remedy}")
    on_device = (
        hasattr(kind, "__dlpack_device__") and value.__dlpack_device__()[0] not in _CPU_DEVICES
    )
    if on_device:
        raise TypeError(f"{op}: this {kind.__name__} is on a GPU; copy it to a NumPy array first")
    plain = np.ndarray.__array_ufunc__
    if getattr(kind, "__array_ufunc__", None) not in (plain, None):
        raise TypeError(
            f"{op}: {kind.__name__} has rules of its own for arithmetic; pass np.asarray(x) "
            "to compute on its plain numbers"
        )
