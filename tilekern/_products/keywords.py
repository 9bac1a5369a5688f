"""NumPy's keywords of the products, in forms that can be a plan's key."""

import operator
import string
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._call.options import CASTING, ORDER
from .._ir.ops import Parameter
from .._ir.promotion import kind_rank

_LETTERS = string.ascii_uppercase + string.ascii_lowercase  # They sort as their numbers do.


class Keywords(NamedTuple):
    casting: str = "same_kind"
    order: str = "K"
    optimize: Any = False


class CoreAxes(NamedTuple):
    """Where each operand of a generalized ufunc has its core axes, and perhaps where the result has."""

    axes: tuple[tuple[int, ...], ...]
    keepdims: bool = False


OF_UFUNCS, OF_EINSUM = Keywords(), Keywords("safe")


def keywords_of(name: str, casting: Any, order: Any, optimize: Any = False) -> Keywords:
    usual = OF_EINSUM if name == "einsum" else OF_UFUNCS
    if casting is usual.casting and order is usual.order and optimize is False:
        return usual
    if not isinstance(optimize, bool | str | None):  # A path, or a name and a limit on memory.
        if not isinstance(optimize, Sequence):
            raise TypeError(f"einsum: optimize must be a bool, a name or a path, not {optimize!r}")
        optimize = tuple(
            each if isinstance(each, str) or not np.iterable(each) else (*each,)
            for each in optimize
        )
    return Keywords(_checked(CASTING, name, casting), _checked(ORDER, name, order), optimize)


def _checked(parameter: Parameter, name: str, value: Any) -> Any:
    return parameter.check(name, value) if parameter.check else value


def loses_kind(name: str, own: Any, dtype: Any) -> bool:
    """Whether a cast is like that of a float to an integer. No product's kernel does those."""
    return kind_rank(name, np.dtype(own)) > kind_rank(name, dtype)


def core_axes(name: str, axes: Any, keepdims: bool = False) -> CoreAxes:
    if not isinstance(axes, list):
        raise TypeError(f"{name}: axes must be a list, not {type(axes).__name__}")
    entries = (each if isinstance(each, tuple) else (each,) for each in axes)
    return CoreAxes(tuple(tuple(map(operator.index, each)) for each in entries), keepdims)


def option_of_vecdot(axis: Any, axes: Any, keepdims: Any) -> int | CoreAxes:
    axis = operator.index(axis)
    if type(keepdims) is not bool:
        raise TypeError(f"vecdot: keepdims must be a bool, not {type(keepdims).__name__}")
    if axes is None:
        return core_axes("vecdot", [axis] * 3, True) if keepdims else int(axis)
    if axis != -1:
        raise TypeError("vecdot: pass either axis or axes")
    return core_axes("vecdot", axes, keepdims)


def split_sublists(arguments: Sequence[Any]) -> tuple[Sequence[Any], list[Any]]:
    """Return `einsum`'s operands and its lists of labels. The result's list, if any, is the last."""
    paired = len(arguments) // 2 * 2
    if not paired:
        raise ValueError("einsum: pass subscripts and operands, or each operand and its labels")
    return arguments[:paired:2], [*arguments[1::2], *arguments[paired:]]


def subscripts_of(sublists: Sequence[Any], operands: int) -> str:
    terms = ["".join(map(_letter, each)) for each in sublists]
    return "->".join([",".join(terms[:operands]), *terms[operands:]])


def _letter(label: Any) -> str:
    if label is Ellipsis:
        return "..."
    if isinstance(label, bool) or not hasattr(label, "__index__"):
        raise TypeError(f"einsum: a label must be an integer or an ellipsis, not {label!r}")
    if not 0 <= operator.index(label) < len(_LETTERS):
        raise ValueError(f"einsum: the label {label} is not from 0 to {len(_LETTERS) - 1}")
    return _LETTERS[label]
