"""Compiled: the function that Python calls. It finds a call's program and replays it.

`replay(count, *operands, *options)` keys a hash table of programs on what planning depends on: each
array's dtype, shape, strides and writability, every other operand's type, and the identity of the
options. It returns the call's result, or bytes: one byte of status or, if there is no such program,
the number of a free slot and then the key. It plans nothing, so there is one planner, in Python.
"""

from typing import Any

from .._language.memory import External, address_of, call, on_stack, record_at, span_at
from .._language.records import Record
from .clock import microseconds
from .pool import next_direction
from .program import (
    IN_ARRAY,
    IN_INTEGER,
    IN_SCALAR,
    MAX_OPERANDS,
    ORIGIN,
    OUT_OF_RANGE,
    OVERLAP,
    SCRATCH,
    Program,
)
from .walker import Job, Share

SLOT_BITS = 13
"""The table's size. A slot is None, or a tuple that starts with a packed program."""

_GOLDEN = 0x61C8864680B583EB  # 2**64 over the golden ratio squared: it mixes into the high bits
_HEADER = object.__basicsize__  # it ends with the object's type
_TUPLE_ITEMS, _BYTES_DATA = tuple.__basicsize__, bytes.__basicsize__ - 1
_WRITEABLE, _INT = 0x400, 0xFFFFFFFF
_MISS_WORDS = MAX_OPERANDS * (2 + 2 * 64) + 16
_STACK_SCRATCH_WORDS = 512
_SCALAR_BYTES = 16
_BASES = ORIGIN + 1
_RAISED = -1
_SIGNAL_MICROSECONDS = 100_000  # looking for Ctrl-C takes the GIL, which may be a long wait

_as_long, _as_long_checked = External("PyLong_AsLong"), External("PyLong_AsLongLongAndOverflow")
_new_bytes, _new_tuple = External("PyBytes_FromStringAndSize"), External("PyTuple_New")
_set_item = External("PyTuple_SetItem")
_hold, _drop = External("Py_IncRef"), External("Py_DecRef")
_allocate, _free = External("PyMem_RawMalloc"), External("PyMem_RawFree")
_release_gil, _take_gil = External("PyEval_SaveThread"), External("PyEval_RestoreThread")
_check_signals, _no_memory = External("PyErr_CheckSignals"), External("PyErr_NoMemory")


class _Array(Record):
    """NumPy 2's PyArrayObject after the header. `ndim` and `flags` are 32 bits and padding."""

    data: int
    ndim: int
    shape: int
    strides: int
    base: int
    dtype: int
    flags: int


class _Context(Record):
    """The items of the tuple that `replay` is bound to."""

    table: int  # an array of objects
    ndarray: int
    true: int
    none: int


def replay(bound: int, arguments: int, count: int) -> Any:
    context = record_at(_Context, bound + _TUPLE_ITEMS)
    operands = _as_long(span_at(int, arguments, 1)[0])
    args = span_at(int, arguments + 8, count - 1)
    miss = on_stack(int, _MISS_WORDS)
    key = _key(context, args, operands, span_at(int, address_of(miss) + 8, _MISS_WORDS - 1))
    table = span_at(int, record_at(_Array, context.table + _HEADER).data, 1 << SLOT_BITS)
    slot = _hash(key) & (len(table) - 1)
    while table[slot] != context.none:
        found = table[slot]
        program = record_at(Program, span_at(int, found + _TUPLE_ITEMS, 1)[0] + _BYTES_DATA)
        if _are_equal(program.key, key):
            _hold(found)  # another thread may evict it while this one runs
            result = _run(program, args, context.ndarray)
            _drop(found)
            return result
        slot = (slot + 1) & (len(table) - 1)
    miss[0] = slot
    return _new_bytes(address_of(miss), 8 + 8 * len(key))


def _key(context: _Context, args: list[int], operands: int, words: list[int]) -> Any:
    used = 0
    for n in range(len(args)):
        kind = span_at(int, args[n] + _HEADER - 8, 1)[0]
        if n < operands and kind == context.ndarray:
            array = record_at(_Array, args[n] + _HEADER)
            ndim = array.ndim & _INT
            words[used], words[used + 1] = array.dtype, ndim | (array.flags & _WRITEABLE)
            shape, strides = span_at(int, array.shape, ndim), span_at(int, array.strides, ndim)
            for axis in range(ndim):
                used += 2
                words[used], words[used + 1] = shape[axis], strides[axis]
            used += 2
        else:  # `where=True` has a plan of its own, unlike other values of one type
            words[used] = kind if n < operands and args[n] != context.true else args[n]
            used += 1
    return span_at(int, address_of(words), used)


def _hash(key: list[int]) -> int:
    total = 0
    for n in range(len(key)):
        total = total * 129 + key[n]
    return (total * _GOLDEN) >> (64 - SLOT_BITS)


def _are_equal(first: list[int], second: list[int]) -> bool:
    if len(first) != len(second):
        return False
    difference = 0
    for n in range(len(first)):
        difference |= first[n] ^ second[n]
    return difference == 0


def _run(program: Program, args: list[int], ndarray: int) -> Any:
    bases, results, status = on_stack(int, _BASES), on_stack(int, 2), on_stack(int, 1)
    scalars = address_of(on_stack(int, 4))
    status[0] = _locate(program, args, bases, on_stack(int, MAX_OPERANDS))
    results[0] = results[1] = 0
    for n in range(len(program.results)):
        result = program.results[n]
        if not result.dtype:
            results[n] = args[result.position]
            _hold(results[n])
        elif not len(result.shape):
            bases[result.position] = scalars + _SCALAR_BYTES * n
        elif not status[0]:
            _hold(result.dtype)  # the constructor steals it
            shape, strides = address_of(result.shape), address_of(result.strides)
            results[n] = call(
                program.new_array, ndarray, result.dtype, len(result.shape), shape, strides, 0, 0, 0
            )
            if results[n]:
                bases[result.position] = record_at(_Array, results[n] + _HEADER).data
            else:
                status[0] = _RAISED
    if not status[0]:
        status[0] = _run_sweeps(program, bases)
    if not status[0]:
        return _hand_over(program, results, bases)
    _drop(results[0])
    _drop(results[1])
    return 0 if status[0] == _RAISED else _new_bytes(address_of(status), 1)


def _locate(program: Program, args: list[int], bases: list[int], integers: list[int]) -> int:
    """Find each operand's data, and check what the key leaves open."""
    overflow = on_stack(int, 1)
    bases[ORIGIN] = 0
    for n in range(len(program.sources)):
        source = program.sources[n]
        if source.place == IN_ARRAY:
            bases[n] = record_at(_Array, args[n] + _HEADER).data
        elif source.place == IN_SCALAR:
            bases[n] = args[n] + _HEADER
        elif source.place == IN_INTEGER:
            integers[n] = _as_long_checked(args[n], address_of(overflow))
            if overflow[0] & _INT or not source.low <= integers[n] <= source.high:
                return OUT_OF_RANGE
            bases[n] = address_of(integers) + 8 * n
    for hazard in program.hazards:
        distance = bases[hazard.operand] - bases[hazard.output]
        if hazard.low < distance < hazard.high and (distance or not hazard.safe_in_place):
            return OVERLAP
    return 0


def _run_sweeps(program: Program, bases: list[int]) -> Any:
    heap, bases[SCRATCH] = 0, address_of(on_stack(int, _STACK_SCRATCH_WORDS))
    if program.scratch_bytes > 8 * _STACK_SCRATCH_WORDS:
        heap = _allocate(program.scratch_bytes + 63)
        if not heap:
            _no_memory()
            return _RAISED
        bases[SCRATCH] = (heap + 63) & -64
    job = on_stack(Job, 1)[0]
    job.bases, job.walk, job.status = bases, program.walk, 0
    thread_state, last_look = _release_gil() if program.releases_gil else 0, 0
    for sweep in program.sweeps:
        job.sweep, job.threads = sweep, sweep.threads
        job.shares = bases[SCRATCH] + sweep.shares_offset
        job.is_backwards = next_direction(program.pool) if sweep.alternates else 0
        for first in range(0, sweep.tasks, sweep.tasks_per_launch):
            if first and thread_state and not job.status:
                last_look = last_look or microseconds()
                if abs(microseconds() - last_look) > _SIGNAL_MICROSECONDS:
                    _take_gil(thread_state)
                    job.status, last_look = _RAISED if _check_signals() & _INT else 0, 0
                    _release_gil()
            if job.status:
                break
            stop = min(first + sweep.tasks_per_launch, sweep.tasks)
            if sweep.threads > 1:
                call(program.launch, program.pool, address_of(job), first, stop)
            else:
                share = record_at(Share, job.shares)
                share.start, share.next, share.stop = first, first, stop
                call(program.walk, address_of(job), 0)
    if thread_state:
        _take_gil(thread_state)
    if heap:
        _free(heap)
    return job.status


def _hand_over(program: Program, results: list[int], bases: list[int]) -> Any:
    """One result or a pair. A new one without axes is a NumPy scalar."""
    for n in range(len(program.results)):
        result = program.results[n]
        if not results[n]:
            results[n] = call(program.new_scalar, bases[result.position], result.dtype, 0)
    if len(program.results) == 1:
        return results[0]
    pair = _new_tuple(2) if results[0] and results[1] else 0
    for n in range(2):
        if pair:
            _set_item(pair, n, results[n])
        else:
            _drop(results[n])
    return pair
