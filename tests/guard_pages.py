"""Arrays that lie against pages whose use ends the process."""

import ctypes
import mmap

import numpy as np

PAGE = mmap.PAGESIZE
_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int


def pages(count):
    return np.frombuffer(mmap.mmap(-1, count * PAGE), np.uint8)


def protect(memory, access=0):
    assert _mprotect(memory.ctypes.data, memory.nbytes, access) == 0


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
