"""Arrays that lie against pages whose use ends the process."""

import ctypes
import mmap
import sys

import numpy as np

PAGE = mmap.PAGESIZE


def pages(count):
    return np.frombuffer(mmap.mmap(-1, count * PAGE), np.uint8)


def protect(memory, access=0):
    """An access of 1 allows reading."""
    span = ctypes.c_void_p(memory.ctypes.data), ctypes.c_size_t(memory.nbytes)
    if sys.platform == "win32":
        assert ctypes.windll.kernel32.VirtualProtect(
            *span, 1 + access, ctypes.byref(ctypes.c_int())
        )
    else:
        assert ctypes.CDLL(None).mprotect(*span, access) == 0


def guarded(array, at_end):
    """A copy with the same strides, whose first or last byte is next to an unreadable page.

    Its `base` is all the memory between the guards.
    """
    low, high = np.lib.array_utils.byte_bounds(array)
    count = (high - low) // PAGE + 1
    memory = pages(count + 2)
    protect(memory[:PAGE])
    protect(memory[-PAGE:])
    inside = np.frombuffer(memory.base, np.uint8, count * PAGE, PAGE)
    offset = array.ctypes.data - low + at_end * (inside.size - (high - low))
    copy = np.ndarray(array.shape, array.dtype, inside, offset, array.strides)
    copy[...] = array
    return copy
