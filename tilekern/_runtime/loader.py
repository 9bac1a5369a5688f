"""Maps object code into this process, with llvmlite's linker and without Numba."""

import ctypes
import functools
from typing import Any

from .cpu import current_target
from .numba_releases import failures_explained
from .platform import refusal_of_executable_memory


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
    # On Windows there is no other, and the code is made for that.
    return _forever(
        llvm.create_lljit_compiler(
            use_jit_link=not current_target().is_mapped_apart, suppress_errors=True
        )
    )


def load(code: bytes, symbol: str) -> int:
    """The address of the object's symbol. One that it needs and the process lacks is an error."""
    import llvmlite.binding as llvm

    if reason := refusal_of_executable_memory():  # the linker would abort the process
        raise RuntimeError(
            "tilekern cannot load a kernel, because this process is forbidden to make memory "
            f"executable ({reason}); lift that policy, or install a trimmed wheel from "
            "`tilekern build`, whose kernels are in a shared library"
        )
    with failures_explained():  # Each Numba brings its own llvmlite.
        builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        return int(_forever(builder.export_symbol(symbol).link(_linker(), symbol))[symbol])
