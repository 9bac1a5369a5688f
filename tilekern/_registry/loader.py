"""Maps object code into this process, with llvmlite's linker and without Numba."""

import ctypes
import functools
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
    return _forever(llvm.create_lljit_compiler(suppress_errors=True))


def load(code: bytes, symbol: str) -> int:
    """The address of the object's symbol. One that it needs and the process lacks is an error."""
    import llvmlite.binding as llvm

    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    return int(_forever(builder.export_symbol(symbol).link(_linker(), symbol))[symbol])
