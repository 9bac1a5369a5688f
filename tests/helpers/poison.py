"""Fills each new NumPy array with a pattern, so that a result that is never written cannot look right.

This is a NumPy memory handler, so it reaches arrays that compiled code allocates too.
"""

import contextlib
import ctypes
import functools

import numpy as np

POISON = 0x7B  # Repeated, it is a huge number in every float and integer dtype, and no valid bool.
_SET_HANDLER, _GET_HANDLER = 304, 305  # NumPy's ABI fixes these places in its table of functions.
_CAPSULE_NAME = b"mem_handler"
# It is native code because a callback into Python would swallow Ctrl-C.
_ALLOCATOR = """
define ptr @allocate(ptr %context, i64 %size) {{
  %memory = call ptr inttoptr (i64 {malloc} to ptr)(ptr %context, i64 %size)
  %failed = icmp eq ptr %memory, null
  %count = select i1 %failed, i64 0, i64 %size
  call ptr inttoptr (i64 {memset} to ptr)(ptr %memory, i32 {poison}, i64 %count)
  ret ptr %memory
}}
"""


class _Handler(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char * 127),
        ("version", ctypes.c_uint8),
        *((name, ctypes.c_void_p) for name in ("context", "malloc", "calloc", "realloc", "free")),
    )


def _contents(capsule, name):
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)


def _numpy_function(place, *parameters):
    table = _contents(np._core._multiarray_umath._ARRAY_API, None)
    address = ctypes.cast(table, ctypes.POINTER(ctypes.c_void_p))[place]
    return ctypes.PYFUNCTYPE(ctypes.py_object, *parameters)(address)


@functools.cache
def _poisoning_handler():
    """Return a copy of NumPy's handler whose `malloc` fills the memory."""
    from llvmlite import binding as llvm

    usual = _Handler.from_address(_contents(_numpy_function(_GET_HANDLER)(), _CAPSULE_NAME))
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    source = _ALLOCATOR.format(malloc=usual.malloc, memset=ctypes._memset_addr, poison=POISON)
    machine = llvm.Target.from_default_triple().create_target_machine()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(source), machine)
    handler = _Handler.from_buffer_copy(usual)
    handler.name, handler.malloc = b"poisoning", engine.get_function_address("allocate")
    # An array may be freed as late as the interpreter's exit, so its handler must never be.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((engine, handler, _CAPSULE_NAME)))
    signature = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
    new_capsule = signature(("PyCapsule_New", ctypes.pythonapi))
    return new_capsule(ctypes.addressof(handler), _CAPSULE_NAME, None)


@contextlib.contextmanager
def poisoned():
    """Fill every array that this thread allocates with `POISON`, unless it asks for zeros."""
    set_handler = _numpy_function(_SET_HANDLER, ctypes.py_object)
    before = set_handler(_poisoning_handler())
    try:
        yield
    finally:
        set_handler(before)
