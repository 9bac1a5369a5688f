"""CPython's C functions, and the runtime's way back to Python."""

from typing import Any

from ..._language.memory import External, address_of, span_at
from ..._language.records import WORD

hold, drop = External("Py_IncRef"), External("Py_DecRef")
allocate, free = External("PyMem_RawMalloc"), External("PyMem_RawFree")
no_memory, clear_error = External("PyErr_NoMemory"), External("PyErr_Clear")
error_occurred, check_signals = External("PyErr_Occurred"), External("PyErr_CheckSignals")
release_gil, take_gil = External("PyEval_SaveThread"), External("PyEval_RestoreThread")
is_subtype, intern = External("PyType_IsSubtype"), External("PyUnicode_InternInPlace")
as_signed, as_unsigned = (
    External("PyLong_AsLongLongAndOverflow"),
    External("PyLong_AsUnsignedLongLong"),
)
as_bits, as_index = External("PyLong_AsUnsignedLongLongMask"), External("PyNumber_AsSsize_t")
new_integer, new_float = External("PyLong_FromLongLong"), External("PyNumber_Float")
new_tuple, set_item = External("PyTuple_New"), External("PyTuple_SetItem")
_new_bytes, vectorcall = External("PyBytes_FromStringAndSize"), External("PyObject_Vectorcall")
# Its portable locks need neither the GIL nor a thread state.
acquire, release = External("PyThread_acquire_lock"), External("PyThread_release_lock")


def new_bytes(words: list[int]) -> Any:
    return _new_bytes(address_of(words), WORD * len(words))


def consult(function: int, reason: int, detail: int, values: list[int]) -> Any:
    """`function(reason, detail, *values)`. It drops `detail`, and uses two words before the values."""
    if not detail:
        return 0
    arguments = span_at(int, address_of(values) - 2 * WORD, len(values) + 2)
    arguments[0], arguments[1] = new_integer(reason), detail
    answer = vectorcall(function, address_of(arguments), len(arguments), 0)
    drop(arguments[0])
    drop(detail)
    return answer
