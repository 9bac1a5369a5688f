"""Compiled: the function that Python calls. It finds a call's program and replays it.

`replay(count, *operands, *options)` keys a dict of programs on what planning depends on: each
array's dtype, shape, strides and writability, every other operand's type, and the identity of the
options. It returns the call's result, or bytes: the key if there is no such program, or one byte
of status. It plans nothing, so there is one planner, and it is Python.
"""

from dataclasses import dataclass
from typing import Any

from .._language.memory import External, address_of, call, on_stack, record_at, span_at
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

_HEADER = object.__basicsize__  # it ends with the object's type
_TUPLE_ITEMS, _BYTES_DATA = tuple.__basicsize__, bytes.__basicsize__ - 1
_WRITEABLE, _INT = 0x400, 0xFFFFFFFF
_KEY_WORDS = MAX_OPERANDS * (2 + 2 * 64) + 16
_STACK_SCRATCH_WORDS = 512
_BASES = ORIGIN + 1
_RAISED = -1

_as_long, _as_long_checked = External("PyLong_AsLong"), External("PyLong_AsLongLongAndOverflow")
_new_bytes, _new_tuple = External("PyBytes_FromStringAndSize"), External("PyTuple_New")
_look_up, _set_item = External("PyDict_GetItem"), External("PyTuple_SetItem")
_hold, _drop = External("Py_IncRef"), External("Py_DecRef")
_allocate, _free = External("PyMem_RawMalloc"), External("PyMem_RawFree")
_release_gil, _take_gil = External("PyEval_SaveThread"), External("PyEval_RestoreThread")
_check_signals, _no_memory = External("PyErr_CheckSignals"), External("PyErr_NoMemory")


@dataclass(slots=True)
class _Array:
    """NumPy 2's PyArrayObject after the header. `ndim` and `flags` are 32 bits and padding."""

    data: int
    ndim: int
    shape: int
    strides: int
    base: int
    dtype: int
    flags: int


@dataclass(slots=True)
class _Context:
    """The items of the tuple that `replay` is bound to."""

    programs: int
    ndarray: int
    true: int


def replay(bound: int, arguments: int, count: int) -> Any:
    context = record_at(_Context, bound + _TUPLE_ITEMS)
    operands = _as_long(span_at(int, arguments, 1)[0])
    args = span_at(int, arguments + 8, count - 1)
    key = _key(context, args, operands)
    found = _look_up(context.programs, key) if key else 0
    if not found:
        return key
    _hold(found)  # another thread may evict it while this one runs
    _drop(key)
    program = record_at(Program, span_at(int, found + _TUPLE_ITEMS, 1)[0] + _BYTES_DATA)
    result = _run(program, args, context.ndarray)
    _drop(found)
    return result


def _key(context: _Context, args: list[int], operands: int) -> Any:
    words, used = on_stack(int, _KEY_WORDS), 0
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
    return _new_bytes(address_of(words), 8 * used)


def _run(program: Program, args: list[int], ndarray: int) -> Any:
    bases, results, status = on_stack(int, _BASES), on_stack(int, 2), on_stack(int, 1)
    status[0] = _locate(program, args, bases, on_stack(int, MAX_OPERANDS))
    made = 0
    while not status[0] and made < len(program.results):
        result = program.results[made]
        if result.dtype:
            _hold(result.dtype)  # the constructor steals it
            shape, strides = address_of(result.shape), address_of(result.strides)
            results[made] = call(
                program.new_array, ndarray, result.dtype, len(result.shape), shape, strides, 0, 0, 0
            )
            if not results[made]:
                status[0] = _RAISED
                break
            bases[result.position] = record_at(_Array, results[made] + _HEADER).data
        else:
            results[made] = args[result.position]
            _hold(results[made])
        made += 1
    if not status[0]:
        status[0] = _run_sweeps(program, bases)
    if not status[0]:
        return _hand_over(program, results)
    for n in range(made):
        _drop(results[n])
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
    for sweep in program.sweeps:
        job.sweep, job.threads = sweep, sweep.threads
        job.shares = bases[SCRATCH] + sweep.shares_offset
        for first in range(0, sweep.tasks, sweep.tasks_between_signals):
            if first and not job.status and _check_signals() & _INT:
                job.status = _RAISED
            if job.status:
                break
            stop = min(first + sweep.tasks_between_signals, sweep.tasks)
            thread_state = _release_gil() if program.releases_gil else 0
            if sweep.threads > 1:
                call(program.launch, program.pool, address_of(job), first, stop)
            else:
                share = record_at(Share, job.shares)
                share.next, share.stop = first, stop
                call(program.walk, address_of(job), 0)
            if thread_state:
                _take_gil(thread_state)
    if heap:
        _free(heap)
    return job.status


def _hand_over(program: Program, results: list[int]) -> Any:
    """One result or a pair. A new array without axes becomes a NumPy scalar."""
    for n in range(len(program.results)):
        if program.results[n].dtype and not len(program.results[n].shape):
            results[n] = call(program.unwrap_scalar, results[n])
    if len(program.results) == 1:
        return results[0]
    pair = _new_tuple(2) if results[0] and results[1] else 0
    for n in range(2):
        if pair:
            _set_item(pair, n, results[n])
        else:
            _drop(results[n])
    return pair
