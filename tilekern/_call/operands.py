"""Turns what users pass into what the compiled entry takes."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._ir.building import HELD_AS
from .._ir.ops import Role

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


def is_instance(value: Any, module: str, name: str) -> bool:
    """Test for another library's class without importing that library."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_tensor(value: Any) -> bool:
    return is_instance(value, "torch", "Tensor")


def is_chunked(value: Any) -> bool:
    return is_instance(value, "dask.array", "Array")


def plain_maker(op: str, role: Role, value: Any) -> Callable[[str, Any], Any] | None:
    """What converts operands of this one's type. None if the entry reads them as they are."""
    kind = type(value)
    if kind is np.ndarray or (role is Role.OUT and value is None):
        return None
    _refuse_class(op, kind)
    if isinstance(value, np.ndarray):
        return None
    if role is Role.OUT:
        raise TypeError(f"{op}: out must be a NumPy array or a tensor, not {kind.__name__}")
    if role is Role.WHERE:
        return None if kind in (bool, np.bool_) else _as_mask
    if kind in HELD_AS or (isinstance(value, np.generic) and kind is value.dtype.type):
        return None
    return _from_sequence if kind in (list, tuple, range) else as_array


def as_argument(op: str, value: Any) -> Any:
    maker = plain_maker(op, Role.INPUT, value)
    return maker(op, value) if maker else value


def _from_sequence(op: str, value: Any) -> Any:
    return np.asarray(value)


def as_array(op: str, value: Any) -> Any:
    refuse_lossy(op, value)
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        from .dlpack import from_dlpack

        return from_dlpack(op, value)
    return np.asarray(value)


def _as_mask(op: str, where: Any) -> Any:
    mask = as_array(op, where)
    return mask if mask.dtype == object else mask.astype(bool, copy=False)


def as_outs(op: str, out: Any, count: int) -> tuple[Any, ...]:
    """`out` as one entry for each result."""
    outs = (None,) * count if out is None else out if type(out) is tuple else (out,)
    if len(outs) != count:
        error = ValueError if type(out) is tuple else TypeError
        raise error(f"{op}: out must be a tuple with one entry for each of the {count} results")
    return outs


def refuse_lossy(op: str, value: Any) -> None:
    """Refuse what means more than the numbers that `np.asarray` would take from it."""
    kind = type(value)
    if hasattr(kind, "__dlpack_device__") and not _is_on_cpu(value):
        raise TypeError(f"{op}: this {kind.__name__} is on a GPU; copy it to a NumPy array first")
    _refuse_class(op, kind)


def _is_on_cpu(value: Any) -> bool:
    # JAX's, for which DLPack has no answer if there are several devices.
    if hasattr(value, "sharding"):
        return all(device.platform == "cpu" for device in value.devices())
    return value.__dlpack_device__()[0] in _CPU_DEVICES


def _refuse_class(op: str, kind: type) -> None:
    if problem := _problem_of(kind):
        raise TypeError(f"{op}: {kind.__name__} {problem}")


@functools.lru_cache(256)
def _problem_of(kind: type) -> str | None:
    for base in kind.__mro__:
        for package, remedy in _REMEDIES.items():
            if f"{base.__module__}.".startswith(f"{package}."):
                return f"is {remedy}"
    if getattr(kind, "__array_ufunc__", None) in (np.ndarray.__array_ufunc__, None):
        return None
    return "has rules of its own for arithmetic; pass np.asarray(x) to compute on its plain numbers"
