"""Maps object code into this process, with llvmlite's linker and without Numba."""

import ctypes
import functools
import mmap
import os
from typing import Any


def _forever(owner: Any) -> Any:
    """Code is never unmapped: a worker may still be running it while the interpreter exits."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))
    return owner


@functools.cache
def _linker() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # The older linker maps each section on its own, and aborts if they land over 2 GiB apart.
    return _forever(llvm.create_lljit_compiler(use_jit_link=True, suppress_errors=True))


def _check_executable_memory() -> None:
    """Try what the linker is about to do, since it aborts the process when that fails."""
    protect = ctypes.CDLL(None, use_errno=True).mprotect
    protect.argtypes = ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int
    with mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE) as page:
        address = ctypes.addressof(ctypes.c_char.from_buffer(page))
        if protect(address, mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_EXEC):
            raise RuntimeError(
                "tilekern cannot load a kernel, because this process is forbidden to make memory "
                f"executable ({os.strerror(ctypes.get_errno())}); lift that policy, or install a "
                "trimmed wheel from `tilekern build`, whose kernels are in a shared library"
            )


def load(code: bytes, symbol: str) -> int:
    """The address of the object's symbol. One that it needs and the process lacks is an error."""
    import llvmlite.binding as llvm

    _check_executable_memory()
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    return int(_forever(builder.export_symbol(symbol).link(_linker(), symbol))[symbol])
