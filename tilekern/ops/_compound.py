"""Declares the ops that check their arguments in Python, and then run some private passes."""

import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from .._blocks import arrays
from .._call import recording, selecting
from .._call.function import Function
from .._call.operands import is_tensor
from .._call.overlap import refuse_overlapping_itself
from .._ir.catalog import COMPOUNDS, FUNCTIONS
from .._ir.dtypes.table import DType, Group
from .._ir.ops import CompoundOp

Public = TypeVar("Public", bound=Callable[..., Any])


def compound(
    on: Group, inner: Callable[[set[DType]], Iterator[Function]]
) -> Callable[[Public], Public]:
    """`inner` gives the passes that it may take on some dtypes."""

    def declare(function: Public) -> Public:
        function.__module__ = "tilekern"
        FUNCTIONS.so_far[function.__name__] = function
        COMPOUNDS.so_far[function.__name__] = CompoundOp.of(
            function, on, lambda listed: [each._op for each in inner(listed & on)]
        )
        return function

    return declare


def admit(name: str, dtypes: set[str]) -> None:
    """Refuse a call that the selection lacks, and record one that it has."""
    selecting.admit_dtypes(COMPOUNDS[name], dtypes)
    recording.note_dtypes(COMPOUNDS[name], dtypes)


def writable(name: str, out: Any) -> Any:
    """Return an out as a NumPy array."""
    is_plain = is_tensor(out) and not (out.is_neg() or out.is_conj())
    if not (isinstance(out, np.ndarray) or is_plain):
        raise TypeError(
            f"{name}: out must be a NumPy array or a plain tensor, not {type(out).__name__}"
        )
    array = arrays.as_numpy(name, out)
    if not array.flags.writeable:
        raise ValueError(f"{name}: the output array is read-only; pass a writable out, or none")
    if not array.flags.c_contiguous:
        refuse_overlapping_itself(name, array)
    return array


def written(out: Any) -> Any:
    """Return an out. PyTorch's autograd must learn that a tensor has changed."""
    if is_tensor(out):
        sys.modules["torch"].autograd.graph.increment_version(out)
    return out
