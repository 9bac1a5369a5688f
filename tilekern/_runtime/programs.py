"""The cache of linked programs, and the compiled entry that replays them."""

import ctypes
import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._language.records import pack
from .._registry.kernels import address_of
from . import entry, pool, walker
from .program import Program, routine
from .threads import Workers

_MAX_PROGRAMS = 1 << (entry.SLOT_BITS - 1)  # so that a search soon comes to a free slot
_METH_FASTCALL = 0x80
_NEW_FROM_DESCR, _SCALAR = 94, 60  # places in NumPy's table of C functions, fixed by its ABI


class _Table:
    """Programs, and the compiled function that looks among them."""

    def __init__(self) -> None:
        self.slots = np.full(1 << entry.SLOT_BITS, None)
        self.count = 0
        self.replay = _as_function(address_of(routine(entry.replay)), self.slots)

    def add(self, slot: int, program: bytes, *kept_alive: object) -> None:
        """If the slot is no longer the right one, a program is lost, and is planned again."""
        self.count += 1
        if self.count > _MAX_PROGRAMS:
            self.count = 1
            self.slots.fill(None)
        self.slots[slot] = program, kept_alive


def _nothing_cached(*args: object) -> Any:
    return b""


replay: Callable[..., Any] = _nothing_cached
"""`entry.replay`, or before the first program a stand-in that always misses."""

_current: _Table | None = None
_workers = Workers()


def run(operands: Sequence[Any], options: Sequence[object], plan: Callable[[], Program]) -> Any:
    """Replay a call, planning it first if need be. Return its result, or one byte of status.

    `plan` may depend on no more than `entry.replay` puts in the key. Options must be immutable.
    """
    while True:
        table = _current or _start_table()
        outcome = table.replay(len(operands), *operands, *options)
        if type(outcome) is not bytes or len(outcome) == 1:
            return outcome
        program = plan()
        slot, *program.key = memoryview(outcome).cast("q")
        # The key and the program hold these objects' addresses, which must not be reused.
        dtypes = [each.dtype for each in (*operands, *program.results) if hasattr(each, "dtype")]
        table.add(slot, link(program), dtypes, options)


def _start_table() -> _Table:
    global _current, replay
    table = _Table()
    _current, replay = table, table.replay
    return table


def forget() -> None:
    """Drop every program. One being planned just now goes into the old table, and so is lost too."""
    global _current, replay
    _current, replay = None, _nothing_cached


def link(program: Program) -> bytes:
    """Get its kernels and its threads, and lay it out for the entry."""
    program.walk, program.pool = address_of(routine(walker.walk)), _workers.address
    program.new_array, program.new_scalar = _numpy_api()[_NEW_FROM_DESCR], _numpy_api()[_SCALAR]
    threads = max((sweep.threads for sweep in program.sweeps), default=1)
    if threads > 1:
        program.launch = address_of(routine(pool.launch))
        _workers.provide(threads - 1)
    return pack(program, _word_for)


def _word_for(value: Any) -> int:
    if value is None:
        return 0
    return id(value) if isinstance(value, np.dtype) else address_of(value)


@functools.cache
def _numpy_api() -> Any:
    capsule = np._core._multiarray_umath._ARRAY_API  # type: ignore[attr-defined]
    prototype = ctypes.PYFUNCTYPE(
        ctypes.POINTER(ctypes.c_size_t), ctypes.py_object, ctypes.c_char_p
    )
    return prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_size_t),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def _as_function(address: int, slots: object) -> Any:
    definition = _MethodDefinition(b"replay", address, _METH_FASTCALL)
    prototype = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
    )
    context = slots, np.ndarray, True, None, definition  # the function must not outlive the last
    return prototype(("PyCFunction_NewEx", ctypes.pythonapi))(
        ctypes.byref(definition), context, None
    )


def _start_over_in_child() -> None:
    global _workers
    _workers = Workers()
    forget()


os.register_at_fork(after_in_child=_start_over_in_child)
