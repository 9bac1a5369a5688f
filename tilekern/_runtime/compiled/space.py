"""A call's index space: its operands, their broadcast, the reduced axes and the new results."""

from typing import Any

from ..._language.memory import address_of, call, on_stack, record_at, span_at
from ..._language.records import WORD
from ..platform import (
    C_CONTIGUOUS,
    C_INT,
    F_CONTIGUOUS,
    HEADER,
    array_at,
    data_of,
    items_of,
    type_of,
    word_at,
)
from . import python
from .records import (
    AS_FLOAT,
    AS_INTEGER,
    F_IF_ALL_ARE,
    F_ORDER,
    IN_ARRAY,
    IN_SCALAR,
    INDEX,
    LENGTH,
    LIKE_INPUTS,
    MAX_AXES,
    NEW,
    Axis,
    Job,
    Operand,
    Source,
)


def locate(job: Job, numbers: int) -> int:
    """Find each operand's data, with two words of `numbers` for each. Returns the rank, or -1."""
    sources, values, rank = job.program.sources, job.values, 0
    for n in range(len(sources)):
        source, operand = sources[n], job.operands[n]
        operand.size = source.size
        operand.rank = operand.array = operand.offsets = 0
        if source.place == IN_ARRAY:
            array = array_at(values[n])
            operand.array, operand.address, operand.rank = values[n], array.data, array.ndim & C_INT
            operand.shape, operand.strides = array.shape, array.strides
            rank = max(rank, 0 if source.is_kept else operand.rank)
        elif source.place == LENGTH:
            operand.address = address_of(job, "length")
        else:
            operand.address = number_at(source, values[n], numbers + 2 * WORD * n, 0)
            if operand.address < 0:
                return -1
    return rank


def number_at(source: Source, value: int, room: int, length: int) -> int:
    """The address of an operand that is no array, or -1. It may be put in two words of room."""
    own = span_at(int, room, 2)
    if source.place == IN_SCALAR:
        return value + HEADER
    own[0] = python.as_bits(value) if source.place == AS_INTEGER else length
    if source.place == AS_FLOAT:
        number = python.new_float(value)
        if not number:
            python.clear_error()
            return -1
        own[0] = word_at(number + HEADER)
        python.drop(number)
    return 0 if source.place == INDEX else room


def measure(job_address: int, strides: int, scope: int) -> int:
    return 1 if _measure(record_at(Job, job_address), strides, scope) else 0


def _measure(job: Job, strides: int, reduced: int) -> bool:
    """Fill in the axes, and return whether the shapes and the reduced axes fit together."""
    sources, operands, axes = job.program.sources, job.operands, job.axes
    count, rank, elements = len(operands), len(axes), 1
    for number in range(rank + 2):
        axis, extent = axes[number], 1
        steps = span_at(int, strides + WORD * count * number, count)
        for n in range(count):
            operand, steps[n] = operands[n], 0
            own = number - rank + operand.rank
            if 0 <= own < operand.rank and not sources[n].is_kept:
                length = span_at(int, operand.shape, own)[own]
                if length != 1:
                    if extent != 1 and extent != length:
                        return False
                    extent, steps[n] = length, span_at(int, operand.strides, own)[own]
        axis.extent, axis.is_reduced, axis.tile, axis.strides = extent, 0, 1, steps
        elements *= extent
    job.elements, job.length = elements, 1
    if job.program.arrange and not (
        _mark_reduced(job, reduced) and (not job.program.is_led or _has_it_all(job))
    ):
        return False
    for n in range(count if job.program.has_outs else 0):
        if sources[n].is_out and operands[n].array and not _fits(job, n):
            return False
    return True


def given_word(job: Job, described: int, place: int) -> Any:
    """Return a word of the space. That is bytes if it is constant, and else a tuple of integers."""
    if type_of(described) == job.context.tuple:
        return python.as_bits(items_of(described)[place])
    return word_at(data_of(described) + WORD * place)


def take_given(job_address: int, strides: int, described: int) -> int:
    """Like `measure`, from words that hold the rank and each operand's offset, and then for each axis its
    extent, whether it is reduced and each operand's stride.
    """
    job = record_at(Job, job_address)
    count, rank = len(job.operands), len(job.axes)
    job.elements = job.length = 1
    for n in range(count):
        job.operands[n].address += given_word(job, described, 1 + n)
    for number in range(rank + 2):
        axis, at, is_given = job.axes[number], 1 + count + number * (count + 2), number < rank
        axis.extent = given_word(job, described, at) if is_given else 1
        axis.is_reduced = given_word(job, described, at + 1) if is_given else 0
        axis.tile, axis.strides = 1, span_at(int, strides + WORD * count * number, count)
        for n in range(count):
            axis.strides[n] = given_word(job, described, at + 2 + n) if is_given else 0
        job.elements *= axis.extent
        job.length *= axis.extent if axis.is_reduced else 1
    return 1


def _has_it_all(job: Job) -> bool:
    first, difference = job.operands[0], len(job.axes) ^ job.operands[0].rank
    for axis in range(first.rank):
        difference |= span_at(int, first.shape, 0)[axis] ^ job.axes[axis].extent
    return difference == 0


def _mark_reduced(job: Job, reduced: int) -> bool:
    context, axes, alone = job.context, job.axes, on_stack(int, 1)
    alone[0] = reduced
    named = items_of(reduced) if type_of(reduced) == context.tuple else alone
    for n in range(len(named) if reduced != context.none else 0):
        number = python.as_index(named[n], 0)
        if number == -1 and python.error_occurred():
            python.clear_error()
            return False
        if type_of(named[n]) == context.bool:
            return False
        if not len(axes) and named[n] == reduced and -1 <= number <= 0:
            break
        number += len(axes) * (number < 0)
        if not 0 <= number < len(axes) or axes[number].is_reduced:
            return False
        axes[number].is_reduced = 1
    length, index = 1, job.program.index
    for back in range(len(axes)):
        axis = axes[len(axes) - 1 - back]
        axis.is_reduced |= reduced == context.none
        if axis.is_reduced:
            if index and axis.extent > 1:
                axis.strides[index] = length
            length *= axis.extent
    job.length = length
    return 0 < length <= job.program.longest


def _is_shown(job: Job, source: Source, axis: Axis) -> Any:
    return not (source.is_kept and axis.is_reduced) or job.program.keepdims != 0


def _extent_in(source: Source, axis: Axis) -> Any:
    return 1 if source.is_kept and axis.is_reduced else axis.extent


def _fits(job: Job, n: int) -> Any:
    """Whether an out has the shape of its result. Its strides go into the axes."""
    source, out, own = job.program.sources[n], job.operands[n], 0
    shape, strides = span_at(int, out.shape, out.rank), span_at(int, out.strides, out.rank)
    for axis in job.axes:
        if _is_shown(job, source, axis):
            if own == out.rank or shape[own] != _extent_in(source, axis):
                return False
            axis.strides[n] = strides[own] if shape[own] > 1 else 0
            own += 1
    return own == out.rank


def make_results(job_address: int) -> int:
    job = record_at(Job, job_address)
    sources, axes, order = job.program.sources, job.axes, on_stack(int, MAX_AXES)
    shape, strides = on_stack(int, MAX_AXES), on_stack(int, MAX_AXES)
    is_in_c_order, is_ordered = True, False
    for n in range(len(sources)):
        source = sources[n]
        if source.place != NEW:
            continue
        if not is_ordered:
            is_in_c_order, is_ordered = _order_axes(job, order), True
        stride, rank = source.size, 0
        for place in range(len(axes)):
            axis = axes[len(axes) - 1 - place if source.is_index else order[place]]
            axis.strides[n] = stride
            stride *= max(_extent_in(source, axis), 1)
        for axis in axes:
            shape[rank], strides[rank] = _extent_in(source, axis), axis.strides[n]
            axis.strides[n] *= shape[rank] > 1
            rank += _is_shown(job, source, axis)
        if rank:
            given = 0 if is_in_c_order else address_of(strides)
            if not _allocate(job, source, job.operands[n], rank, address_of(shape), given):
                return 0
    return 1


def _allocate(
    job: Job, source: Source, result: Operand, rank: int, shape: int, strides: int
) -> bool:
    context = job.context
    python.hold(source.dtype)  # the constructor steals it
    array = call(context.new_array, context.ndarray, source.dtype, rank, shape, strides, 0, 0, 0)
    if array:
        result.array, result.address = array, array_at(array).data
    return bool(array)


def _order_axes(job: Job, order: list[int]) -> bool:
    """The axes of a new result, innermost first. Returns whether that is known to be C order.

    As in NumPy's order "K", an axis moves inside another when every operand that has both says so.
    """
    sources, axes, wanted = job.program.sources, job.axes, job.program.order
    flags = C_CONTIGUOUS | F_CONTIGUOUS
    for n in range(len(sources) if len(axes) > 1 else 0):
        if sources[n].place == IN_ARRAY and not sources[n].is_out:
            flags &= array_at(job.operands[n].array).flags
    is_fortran = wanted == F_ORDER or (wanted == F_IF_ALL_ARE and flags == F_CONTIGUOUS)
    is_voted = wanted == LIKE_INPUTS and not flags & C_CONTIGUOUS
    for done in range(len(axes)):
        number, place = done if is_fortran else len(axes) - 1 - done, done
        for inner in range(done if is_voted else 0):
            vote = _vote(job, axes[number], axes[order[done - 1 - inner]])
            if vote < 0:
                break
            place = done - 1 - inner if vote else place
        for moved in range(done - place):
            order[done - moved] = order[done - moved - 1]
        order[place] = number
    return not (is_fortran or is_voted)


def _vote(job: Job, axis: Axis, other: Axis) -> int:
    """1 if the first axis belongs inside the other, -1 if not, and 0 if no input has both."""
    vote = 0
    for n in range(len(job.operands)):
        source, own, others = job.program.sources[n], axis.strides[n], other.strides[n]
        if own and others and source.place == IN_ARRAY and not source.is_out:
            if abs(own) >= abs(others):
                return -1
            vote = 1
    return vote
