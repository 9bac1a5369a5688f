"""Allocates large results through a NumPy memory handler that recycles their memory.

They are ordinary arrays that own their data. The handler is only set in a private context.
"""

import contextvars
import ctypes
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .._language.records import WORD, pack
from . import platform
from .compiled import recycling
from .compiled.records import routine
from .registry import address_of

LARGE_BYTES = 1 << 18  # From this size on, an array's memory is recycled.
_SET_HANDLER = 304  # NumPy's ABI fixes this place in its table.
_NAME = b"mem_handler"
_handler_name = np._core.multiarray.get_handler_name  # type: ignore[attr-defined]
_wants_huge_pages = np._core.multiarray._get_madvise_hugepage  # type: ignore[attr-defined]


class _Handler(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char * 127),
        ("version", ctypes.c_uint8),
        *((name, ctypes.c_size_t) for name in ("context", "malloc", "calloc", "realloc", "free")),
    )


def new_array(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    if math.prod(shape) * dtype.itemsize < LARGE_BYTES:
        return np.empty(shape, dtype)
    return recycling_caller()(np.empty, shape, dtype)


def recycling_caller() -> Callable[..., object]:
    """Return a function like `operator.call`, whose callee's arrays are recycled. It runs no Python.

    A handler that the user has set is respected.
    """
    return _context().copy().run if _handler_name() == "default_allocator" else operator.call


@functools.cache
def _context() -> contextvars.Context:
    empty = recycling.Store(_wants_huge_pages(), 0, 0, 0)
    size = recycling.STORE_BYTES + WORD * recycling.MOST_BLOCKS
    store = ctypes.create_string_buffer(pack(empty, int), size)
    routines = (address_of(routine(each)) for each in recycling.ROUTINES)
    handler = _Handler(b"tilekern_recycler", 1, ctypes.addressof(store), *routines)
    # An array may be freed as late as the interpreter's exit, so its handler must never be.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((handler, store, _NAME)))
    new_capsule = platform.python_api(
        "PyCapsule_New", ctypes.py_object, ctypes.c_size_t, ctypes.c_char_p, ctypes.c_size_t
    )
    set_handler = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(
        platform.numpy_api(_SET_HANDLER)
    )
    context = contextvars.Context()
    context.run(set_handler, new_capsule(ctypes.addressof(handler), _NAME, 0))
    return context
