"""The dtypes that an op computes in. NumPy's ufuncs decide, so their oddities carry over."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._dtypes.table import DType, row_for
from .._kernels.rules import Loop

CASTINGS = ("no", "equiv", "safe", "same_kind", "unsafe")
_KIND_RANKS = {"bool": 0, "int": 1, "uint": 1, "float": 2, "complex": 3}


class Request(NamedTuple):
    op: str
    types: Sequence[Any]  # a dtype for each input, or int, float or complex for a Python number
    out: np.dtype[Any] | None
    dtype: Any
    casting: Any


Promotion: TypeAlias = Callable[[Request], Loop]


def _resolve(ufunc: np.ufunc, request: Request) -> list[DType]:
    op, types, out, dtype, casting = request
    if dtype is not None:
        dtype = row_for(op, np.dtype(dtype)).numpy
    if casting == "equiv":  # with which `resolve_dtypes` crashes on a Python number's type
        types = [np.dtype(each) for each in types]
    try:
        found = ufunc.resolve_dtypes((*types, out), signature=(None, None, dtype), casting=casting)
    except TypeError as error:
        names = " and ".join(getattr(each, "__name__", str(each)) for each in types)
        error.add_note(
            f"{op} of {names}: convert the operands, or pass another dtype=, out= or casting="
        )
        raise
    return [row_for(op, each) for each in found]


def like_ufunc(ufunc: np.ufunc) -> Promotion:
    def promote(request: Request) -> Loop:
        *inputs, result = _resolve(ufunc, request)
        return Loop(tuple(inputs), (result,))

    return promote


def _rounded_once(types: Sequence[Any], result: DType) -> Loop:
    """Whatever is not of the result's dtype already goes straight to the compute type."""
    is_result = [isinstance(each, np.dtype) and each.name == result.name for each in types]
    return Loop(tuple(result if same else result.compute_dtype for same in is_result), (result,))


def scaled_sum(request: Request) -> Loop:
    """As `add` of all but the first input, a factor that may not be of a higher kind."""
    factor, *terms = request.types
    result = _resolve(np.add, request._replace(types=terms))[-1]
    kind = row_for(request.op, factor).kind if isinstance(factor, np.dtype) else factor.__name__
    if _KIND_RANKS[kind] > _KIND_RANKS[result.kind]:
        raise TypeError(
            f"{request.op}: alpha is of kind {kind}, which the result's dtype, {result}, cannot "
            f"hold; convert the operands or pass a {kind} dtype="
        )
    return _rounded_once([float, *terms], result)
