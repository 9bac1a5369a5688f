"""The dtypes that an op computes in. NumPy's ufuncs decide, so their oddities carry over."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .dtypes.table import BOOLS, DTYPES, INTEGERS, DType, row_for
from .rules import Loop

CASTINGS = ("no", "equiv", "safe", "same_kind", "unsafe")
INDEX = DTYPES["int64"]
INDEX_DTYPES = {each for each in BOOLS | INTEGERS if not each.is_narrow and each.name != "uint64"}
"""What indices may come from and go to."""
_KIND_RANKS = {"bool": 0, "int": 1, "uint": 1, "float": 2, "complex": 3}


class Request(NamedTuple):
    op: str
    types: Sequence[Any]  # a dtype for each input, or the type of a Python number
    outs: Sequence[np.dtype[Any] | None] = (None,)
    dtype: Any = None
    casting: Any = "same_kind"


Promotion: TypeAlias = Callable[[Request], Loop]


def kind_rank(op: str, operand_type: Any) -> int:
    """Bools, integers, floats and complex numbers, from 0 up."""
    is_weak = not isinstance(operand_type, np.dtype)
    return _KIND_RANKS[operand_type.__name__ if is_weak else row_for(op, operand_type).kind]


def resolve(ufunc: np.ufunc, request: Request) -> list[DType]:
    op, types, outs, dtype, casting = request
    if dtype is not None:
        dtype = row_for(op, np.dtype(dtype)).numpy
    types = [np.dtype(bool) if each is bool else each for each in types]
    # `resolve_dtypes` crashes on a Python number's type with "equiv", and compares two as objects.
    if casting == "equiv" or (dtype in (None, bool) and all(each is int for each in types)):
        types = [np.dtype(each) for each in types]
    try:
        signature = (None,) * ufunc.nin + (dtype,) * ufunc.nout
        found = ufunc.resolve_dtypes((*types, *outs), signature=signature, casting=casting)
    except TypeError as error:
        names = " and ".join(getattr(each, "__name__", str(each)) for each in types)
        remedy = "convert the operands, or pass another dtype=, out= or casting="
        if type(error) is TypeError:
            raise TypeError(f"{op} of {names}: {str(error).rstrip('.')}; {remedy}") from None
        error.add_note(f"{op} of {names}: {remedy}")  # NumPy's own classes take no message
        raise
    return [row_for(op, each) for each in found]


def like_ufunc(ufunc: np.ufunc) -> Promotion:
    def promote(request: Request) -> Loop:
        dtypes = resolve(ufunc, request)
        return Loop(tuple(dtypes[: ufunc.nin]), tuple(dtypes[ufunc.nin :]))

    return promote


def common_dtype(op: str, types: Sequence[Any]) -> DType:
    """`np.result_type`, which is not always what a ufunc would compute in."""
    try:
        samples = (np.empty(0, t) if isinstance(t, np.dtype) else t() for t in types)
        return row_for(op, np.result_type(*samples))
    except np.exceptions.DTypePromotionError as error:
        error.add_note(f"{op}: convert the operands to one dtype")
        raise


def _rounded_once(types: Sequence[Any], result: DType) -> Loop:
    """Whatever is not of the result's dtype already goes straight to the compute type."""
    is_result = [isinstance(each, np.dtype) and each.name == result.name for each in types]
    return Loop(tuple(result if same else result.compute_dtype for same in is_result), (result,))


def result_like(ufunc: np.ufunc) -> Promotion:
    """The ufunc's result, from operands that are not first rounded to a narrow dtype."""
    return lambda request: _rounded_once(request.types, resolve(ufunc, request)[-1])


def scaled_sum(request: Request) -> Loop:
    """As `add` of all but the first input, a factor that may not be of a higher kind."""
    factor, *terms = request.types
    result = resolve(np.add, request._replace(types=terms))[-1]
    if kind_rank(request.op, factor) > _KIND_RANKS[result.kind]:
        raise TypeError(
            f"{request.op}: alpha, of type {getattr(factor, '__name__', factor)}, is of a higher kind "
            f"than the result's dtype, {result}; convert the operands or pass a dtype= of its kind"
        )
    return _rounded_once([float, *terms], result)


def product_sum(request: Request) -> Loop:
    """As `add(multiply(a, b), c)`."""
    *factors, term = request.types
    product = resolve(np.multiply, request._replace(types=factors, outs=(None,)))[-1]
    result = resolve(np.add, request._replace(types=[product.numpy, term]))[-1]
    return _rounded_once(request.types, result)


def values_and_indices(request: Request) -> Loop:
    """Two (value, index) pairs to one. Values of different dtypes meet as in `maximum`."""
    op, (first, first_index, second, second_index) = request.op, request.types
    if isinstance(first, np.dtype) and isinstance(second, np.dtype) and first.name == second.name:
        value = row_for(op, first)
    else:
        value = resolve(np.maximum, Request(op, [first, second]))[-1]
    for index in map(np.dtype, (first_index, second_index)):
        if row_for(op, index) not in INDEX_DTYPES:
            raise TypeError(f"{op}: indices of dtype {index} do not fit np.intp; convert them")
    check_out(op, value, request.outs[0], "same_kind")
    if (out := request.outs[-1]) is not None and row_for(op, out) is not INDEX:
        raise TypeError(f"{op}: indices cannot go into an out of dtype {out}; use np.intp")
    return Loop((value, INDEX) * 2, (value, INDEX))


def check_out(op: str, result: DType, out: np.dtype[Any] | None, casting: Any) -> None:
    if out is not None and not np.can_cast(result.numpy, out, casting):
        raise TypeError(
            f"{op}: a result of dtype {result} cannot go into an out of dtype {out} with casting "
            f"rule {casting!r}; pass an out of dtype {result}"
        )
