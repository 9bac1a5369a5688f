"""All that depends on the operating system, or on how CPython and NumPy lay out their objects.

`check_layouts` compares the latter with real objects before compiled code reads any.
"""

import ctypes
import functools
import mmap
import operator
import os
import platform
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._language.memory import External, address_of, on_stack, record_at, span_at
from .._language.records import WORD, Record, fields_of

if sys.implementation.name != "cpython" or "free-threading" in sys.version:
    raise ImportError(
        "tilekern does not support free-threaded Python or PyPy: its compiled code reads CPython's "
        "objects under the global interpreter lock; use the standard build of CPython"
    )


def _check_platform() -> None:
    """Refuse a platform on which LLVM would abort, or the loaded code could not reach its tables."""
    # On Windows for ARM, an emulated x86-64 Python is supported, but reports the host's machine.
    machine = "AMD64" if "(AMD64)" in sys.version else platform.machine()
    system, bits = sys.platform.replace("win32", "Windows"), sys.maxsize.bit_length() + 1
    is_arm = machine.lower() in ("aarch64", "arm64") and system != "Windows"
    if bits != 64 or system == "cygwin" or not (is_arm or machine.lower() in ("x86_64", "amd64")):
        raise ImportError(
            f"tilekern does not support {bits}-bit Python on {system} {machine}; it needs 64-bit "
            "Python on x86-64, or on aarch64 under Linux or macOS"
        )


_check_platform()

HEADER = object.__basicsize__  # it ends with the object's type
C_CONTIGUOUS, F_CONTIGUOUS, WRITEABLE = 1, 2, 0x400
C_INT = 0xFFFFFFFF  # the bits of a word that a C int has
_TUPLE_ITEMS, _BYTES_DATA = tuple.__basicsize__, bytes.__basicsize__ - 1
_NEW_FROM_DESCR, _SCALAR = 94, 60  # places in NumPy's table of C functions, fixed by its ABI
_BYTE_ORDER = 0xFF0000
_COMMIT_AND_RESERVE, _RELEASE = 0x3000, 0x8000  # Windows' flags for pages
_REALTIME = 0  # the one clock whose number is the same on every system
_read_clock, _read_file_time = External("clock_gettime"), External("GetSystemTimePreciseAsFileTime")


def abi() -> tuple[object, ...]:
    """Return all that compiled code may assume about this process, besides its CPU's features.

    It has every integer of this module, so that a new offset cannot be forgotten.
    """
    numbers = sorted((name, value) for name, value in globals().items() if type(value) is int)
    return sys.platform, platform.machine(), numbers


class Array(Record):
    """NumPy 2's PyArrayObject after the header. `ndim` and `flags` are C ints and padding."""

    data: int
    ndim: int
    shape: int
    strides: int
    base: int
    dtype: int
    flags: int


class _Descriptor(Record):
    scalar_type: int
    characters: int  # the third is the byte order


# In the kernel language.


def word_at(address: int) -> Any:
    return span_at(int, address, 1)[0]


def type_of(value: int) -> Any:
    return word_at(value + HEADER - WORD)


def items_of(a_tuple: int) -> Any:
    return span_at(int, a_tuple + _TUPLE_ITEMS, word_at(a_tuple + HEADER))


def data_of(a_bytes: int) -> int:
    return a_bytes + _BYTES_DATA


def array_at(value: int) -> Any:
    return record_at(Array, value + HEADER)


def dtype_word(dtype: int) -> Any:
    """The same for equal dtypes of numbers. No address reaches its top byte."""
    descriptor = record_at(_Descriptor, dtype + HEADER)
    return descriptor.scalar_type ^ ((descriptor.characters & _BYTE_ORDER) << 40)


def _microseconds_on_posix() -> Any:
    now = on_stack(int, 2)
    _read_clock(_REALTIME, address_of(now))
    return now[0] * 1_000_000 + now[1] // 1000


def _microseconds_on_windows() -> Any:
    now = on_stack(int, 1)
    _read_file_time(address_of(now))
    return now[0] // 10


microseconds = _microseconds_on_windows if sys.platform == "win32" else _microseconds_on_posix
"""Of a clock that may be set, so a difference may be of any size or sign."""

_mmap, _munmap, _mremap, _madvise = map(External, ("mmap", "munmap", "mremap", "madvise"))
_virtual_alloc, _virtual_free = External("VirtualAlloc"), External("VirtualFree")
_READ_AND_WRITE, _PAGE_READWRITE = 3, 4  # on POSIX, and on Windows
_PRIVATE_AND_ANONYMOUS = 0 if sys.platform == "win32" else mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
_MAY_MOVE, _HUGE_PAGES = 1, 14  # Linux's MREMAP_MAYMOVE and MADV_HUGEPAGE


def _map_on_posix(size: int) -> Any:
    address = _mmap(0, size, _READ_AND_WRITE, _PRIVATE_AND_ANONYMOUS, -1, 0)
    return 0 if address == -1 else address


def _map_on_windows(size: int) -> Any:
    return _virtual_alloc(0, size, _COMMIT_AND_RESERVE, _PAGE_READWRITE)


def _unmap_on_posix(address: int, size: int) -> Any:
    return _munmap(address, size)


def _unmap_on_windows(address: int, size: int) -> Any:
    return _virtual_free(address, 0, _RELEASE)


def _remap_on_linux(address: int, size: int, new_size: int) -> Any:
    moved = _mremap(address, size, new_size, _MAY_MOVE)
    return 0 if moved == -1 else moved


def _advise_on_linux(address: int, size: int) -> Any:
    return _madvise(address, size, _HUGE_PAGES)


map_pages = _map_on_windows if sys.platform == "win32" else _map_on_posix
"""Return the address of new pages of zeros, or 0."""
unmap_pages = _unmap_on_windows if sys.platform == "win32" else _unmap_on_posix
remap_pages = _remap_on_linux if sys.platform == "linux" else lambda address, size, new_size: 0
"""Resize a mapping without a copy, and return its new address. After 0 it is as it was."""
ask_for_huge_pages = _advise_on_linux if sys.platform == "linux" else lambda address, size: 0

# In Python.


def field(record: type, address: int, name: str) -> ctypes.c_int64:
    return ctypes.c_int64.from_address(address + WORD * fields_of(record)[name].offset)


def data_address(array: Any) -> int:
    """As `array.ctypes.data`, which takes several times as long."""
    return _word(id(array) + HEADER)


def words_at(address: int, count: int) -> list[int]:
    return list((ctypes.c_int64 * count).from_address(address))


def _word(address: int) -> int:
    return ctypes.c_int64.from_address(address).value


def _layouts_match() -> bool:
    x, pair, text = np.ones((2, 6), ">f4")[:, ::2], (None, True), b"12345678"
    array = {name: field(Array, id(x) + HEADER, name).value for name in fields_of(Array)}
    numbers: list[Any] = [1.5, 1.5 - 2j, np.float32(1.5), np.complex128(1.5 - 2j)]
    return (
        ctypes.sizeof(ctypes.c_void_p) == WORD
        and sys.byteorder == "little"
        and (array["data"], array["dtype"]) == (x.ctypes.data, id(x.dtype))
        and (array["ndim"] & C_INT, array["flags"] & C_INT) == (2, x.flags.num)
        and (_word(array["shape"] + WORD), _word(array["strides"] + WORD)) == (3, 8)
        and _word(id(x) + HEADER - WORD) == id(np.ndarray)
        and _word(id(x.dtype) + HEADER) == id(np.float32)
        and _word(id(x.dtype) + HEADER + WORD) & _BYTE_ORDER == ord(">") << 16
        and (_word(id(pair) + HEADER), _word(id(pair) + _TUPLE_ITEMS + WORD)) == (2, id(True))
        and ctypes.string_at(data_of(id(text)), len(text)) == text
        and all(map(holds_value_after_header, numbers))
    )


def holds_value_after_header(scalar: Any) -> bool:
    value = np.asarray(scalar).tobytes()
    return ctypes.string_at(id(scalar) + HEADER, len(value)) == value


def check_layouts() -> None:
    if not _layouts_match():
        raise RuntimeError(
            f"tilekern does not know how this Python ({sys.version.split()[0]}) and this NumPy "
            f"({np.__version__}) lay out their objects; upgrade tilekern, or use older ones"
        )


def python_api(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


def capsule_pointer(capsule: object, name: bytes | None) -> int:
    opened = python_api("PyCapsule_GetPointer", ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)
    return int(opened(capsule, name))


def numpy_api(place: int) -> int:
    """An entry of the table of NumPy's C API."""
    return _word(capsule_pointer(np._core._multiarray_umath._ARRAY_API, None) + WORD * place)  # type: ignore[attr-defined]


def numpy_constructors() -> tuple[int, int]:
    """The addresses of PyArray_NewFromDescr and PyArray_Scalar."""
    return numpy_api(_NEW_FROM_DESCR), numpy_api(_SCALAR)


class _Member(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("type", ctypes.c_int),
        ("offset", ctypes.c_ssize_t),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


class _Slot(ctypes.Structure):
    _fields_ = (("slot", ctypes.c_int), ("value", ctypes.c_void_p))


class _Specification(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("basicsize", ctypes.c_int),
        ("itemsize", ctypes.c_int),
        ("flags", ctypes.c_uint),
        ("slots", ctypes.c_void_p),
    )


class CallableBase:
    """The layout of the base that `directly_callable` takes."""


# Python 3.11 keeps weak references in one more word. Later ones leave it spare, and so can share a seed.
CODE_OFFSET = max(CallableBase.__basicsize__, HEADER + WORD)
CALLEE_OFFSET = CODE_OFFSET + WORD
_SSIZE_T, _READ_ONLY, _TP_MEMBERS, _HAVE_VECTORCALL = 19, 1, 72, 1 << 11  # of the stable ABI


def directly_callable(base: type[CallableBase], name: bytes) -> Any:
    """A subclass with two more words. Once the first has code, a call goes there and not to `__call__`.

    That is PEP 590's protocol, and saves a Python frame: a third of a small call.
    """
    members = (_Member * 2)(
        _Member(b"__vectorcalloffset__", _SSIZE_T, CODE_OFFSET, _READ_ONLY, None)
    )
    slots = (_Slot * 2)(_Slot(_TP_MEMBERS, ctypes.addressof(members)))
    spec = _Specification(name, CALLEE_OFFSET + WORD, 0, _HAVE_VECTORCALL, ctypes.addressof(slots))
    make = python_api(
        "PyType_FromSpecWithBases", ctypes.py_object, ctypes.c_void_p, ctypes.py_object
    )
    made = make(ctypes.addressof(spec), (base,))
    made._specification = spec, members  # the type points to their names
    return made


def has_code(function: CallableBase) -> bool:
    return bool(_word(id(function) + CODE_OFFSET))


def set_code(function: CallableBase, code: int, callee: bytes) -> None:
    ctypes.c_size_t.from_address(id(function) + CALLEE_OFFSET).value = data_of(id(callee))
    ctypes.c_size_t.from_address(id(function) + CODE_OFFSET).value = code


def around_fork(**hooks: Callable[[], object]) -> None:
    if sys.platform != "win32":
        os.register_at_fork(**hooks)


_AMPLE_STACK = 8 << 20  # Linux's usual default.
_get_stack_size = python_api("PyThread_get_stacksize", ctypes.c_size_t)
_set_stack_size = python_api("PyThread_set_stacksize", ctypes.c_int, ctypes.c_size_t)


def with_ample_stack(start: "functools.partial[Any]") -> Any:
    """Call a C function that starts a thread, overriding a small `threading.stack_size` for it alone."""
    size = _get_stack_size()
    if not 0 < size < _AMPLE_STACK:
        return start()
    enlarge, restore = (functools.partial(_set_stack_size, each) for each in (_AMPLE_STACK, size))
    try:
        # No bytecode runs between these calls, so no other thread sees the larger setting.
        return [*map(operator.call, (enlarge, start, restore))][1]
    except BaseException:
        restore()
        raise


def cores_in_affinity() -> int:
    """Return how many cores the operating system lets this process run on."""
    if sys.platform == "win32":
        own, every, this_process = ctypes.c_size_t(), ctypes.c_size_t(), ctypes.c_void_p(-1)
        get_masks = ctypes.WinDLL("kernel32").GetProcessAffinityMask
        succeeded = get_masks(this_process, ctypes.byref(own), ctypes.byref(every))
        # A mask covers one group of up to 64 cores, so a full or an empty one sets no limit.
        if succeeded and own.value not in (0, every.value):
            return own.value.bit_count()
    elif hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def is_writable_by_others(status: os.stat_result) -> bool:
    """Than this user and root. Windows does not say so here, but keeps others out of a user's profile."""
    if sys.platform == "win32":
        return False
    return status.st_uid not in (0, os.geteuid()) or bool(status.st_mode & 0o022)


def object_triple(process_triple: str) -> str:
    """On Windows, its calling convention in ELF objects, which LLVM's linker serves without a runtime."""
    return f"{process_triple}-elf" if sys.platform == "win32" else process_triple


def refusal_of_executable_memory() -> str | None:
    """Why this process cannot make a page executable, if it cannot."""
    size = ctypes.c_size_t(mmap.PAGESIZE)
    if sys.platform == "win32":
        kernel32, readable_code = ctypes.WinDLL("kernel32", use_last_error=True), 0x20
        kernel32.VirtualAlloc.restype = ctypes.c_void_p
        address = ctypes.c_void_p(
            kernel32.VirtualAlloc(None, size, _COMMIT_AND_RESERVE, readable_code)
        )
        return (
            None
            if address and kernel32.VirtualFree(address, None, _RELEASE)
            else str(ctypes.WinError(ctypes.get_last_error()))
        )
    with mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE) as page:
        address = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(page)))
        failed = ctypes.CDLL(None, use_errno=True).mprotect(
            address, size, mmap.PROT_READ | mmap.PROT_EXEC
        )
    return os.strerror(ctypes.get_errno()) if failed else None
