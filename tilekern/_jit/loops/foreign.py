"""The addresses of the C functions that compiled loops call: NumPy's, CPython's and the C library's."""

import ctypes
import functools
import sys
from typing import NamedTuple

import numpy as np

from ..._runtime.platform import HEADER, numpy_api, words_at
from ..._schedule.groups.nodes import DType
from ..tracer.stops import Fallback

# NumPy's ABI fixes these places in its table of C functions, and in PyArray_ArrFuncs.
_IN_NUMPY = {"PyDataType_GetArrFuncs": 365, "PyArray_SetBaseObject": 282}
_ARRAY_FUNCTIONS = {"argmax": 26, "sort": 33, "argmin": 46}
DATA, SHAPE, STRIDES = (HEADER + 8 * n for n in (0, 2, 3))
"""The offsets of an array's pointers."""


class InnerLoop(NamedTuple):
    """It is called with the operands' addresses, the extents, the strides and `data`."""

    function: int
    data: int


class _Ufunc(ctypes.Structure):
    """The start of PyUFuncObject after the header, which NumPy's ABI fixes."""

    _fields_ = (
        *((name, ctypes.c_int) for name in ("nin", "nout", "nargs", "identity")),
        *((name, ctypes.POINTER(ctypes.c_size_t)) for name in ("functions", "data")),
        ("ntypes", ctypes.c_int),
    )


@functools.cache
def inner_loop(ufunc: np.ufunc, dtypes: tuple[DType, ...]) -> InnerLoop:
    fields = _Ufunc.from_address(id(ufunc) + HEADER)
    if (fields.nin, fields.nargs, fields.ntypes) == (ufunc.nin, ufunc.nargs, ufunc.ntypes):
        for n, codes in enumerate(ufunc.types):
            if tuple(map(np.dtype, codes.replace("->", ""))) == dtypes and fields.functions[n]:
                return InnerLoop(fields.functions[n], fields.data[n] if fields.data else 0)
    raise Fallback(f"{ufunc.__name__} of {dtypes[0]}")


@functools.cache
def array_function(name: str, dtype: DType) -> int:
    """Return a dtype's search or sort. It takes the data, a count, for a search the index's place, and 0."""
    getter = in_numpy("PyDataType_GetArrFuncs")
    functions = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object)(getter)(dtype)
    if not (address := words_at(functions + 8 * _ARRAY_FUNCTIONS[name], 1)[0]):
        raise Fallback(f"{name} of {dtype}")
    return address


def in_numpy(name: str) -> int:
    return numpy_api(_IN_NUMPY[name])


@functools.cache
def in_python(name: str) -> int:
    return _address(ctypes.pythonapi, name)


@functools.cache
def in_c_library(name: str) -> int:
    """NumPy and `math` have loaded it, and call the same functions."""
    return _address(
        ctypes.CDLL("ucrtbase" if sys.platform == "win32" else "libm.so.6" if is_glibc() else None),
        name,
    )


@functools.cache
def is_glibc() -> bool:
    return sys.platform == "linux" and hasattr(ctypes.CDLL(None), "gnu_get_libc_version")


def _address(library: ctypes.CDLL, name: str) -> int:
    return ctypes.c_size_t.from_buffer(getattr(library, name)).value
