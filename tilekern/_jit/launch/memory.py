"""Allocates a block's large arrays through a NumPy memory handler that recycles their memory.

They are ordinary arrays that own their data. The handler is only set in a private context.
"""

import contextvars
import ctypes
import functools

import numpy as np

from ..._language.records import WORD, pack, words_in
from ..._runtime import platform
from ..._runtime.compiled import recycling
from ..._runtime.compiled.records import routine
from ..._runtime.registry import address_of

_SET_HANDLER, _DEFAULT_HANDLER = 304, 306  # NumPy's ABI fixes these places in its table.
_NAME = b"mem_handler"
_handler_name = np._core.multiarray.get_handler_name  # type: ignore[attr-defined]


class _Handler(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char * 127),
        ("version", ctypes.c_uint8),
        *((name, ctypes.c_size_t) for name in ("context", "malloc", "calloc", "realloc", "free")),
    )


def recycled_array(*layout: object) -> object:
    """Take the arguments of `np.ndarray`. A handler that the user has set is respected."""
    if _handler_name() != "default_allocator":
        return np.ndarray(*layout)  # type: ignore[arg-type]
    return _context().copy().run(np.ndarray, *layout)  # type: ignore[arg-type]


@functools.cache
def _context() -> contextvars.Context:
    default = ctypes.py_object.from_address(platform.numpy_api(_DEFAULT_HANDLER)).value
    handler = _Handler.from_buffer_copy(
        _Handler.from_address(platform.capsule_pointer(default, _NAME))
    )
    empty = recycling.Store(handler.malloc, handler.free, 0, 0, 0)
    size = recycling.STORE_BYTES + WORD * words_in(recycling.Kept) * recycling.MOST_BLOCKS
    store = ctypes.create_string_buffer(pack(empty, int), size)
    # NumPy's own `calloc` and `realloc` ignore the context, so they stay.
    handler.name, handler.context = b"tilekern_recycler", ctypes.addressof(store)
    handler.malloc, handler.free = (
        address_of(routine(each)) for each in (recycling.reuse_block, recycling.keep_block)
    )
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
