"""Quick proofs that the outs overlap nothing. Python looks closer at what they leave open."""

from typing import Any

from ..._language.memory import record_at, span_at
from ..platform import C_CONTIGUOUS, F_CONTIGUOUS, array_at
from .records import LAST_OPERAND_BIT, Job, Operand


def suspects(job_address: int) -> int:
    """A bit for each operand that may overlap an out, itself included."""
    job = record_at(Job, job_address)
    sources, operands, found = job.program.sources, job.operands, 0
    for o in range(len(operands) if job.elements else 0):
        out = operands[o]
        if not (sources[o].is_out and out.array):
            continue
        if not array_at(out.array).flags & (C_CONTIGUOUS | F_CONTIGUOUS) and not _is_nested(out):
            found |= 1 << min(o, LAST_OPERAND_BIT)
        low, high = _bounds(out, 0)
        for n in range(len(operands)):
            other = operands[n]
            if n == o or not other.array or (not sources[n].is_out and _is_in_place(job, n, o)):
                continue
            other_low, other_high = _bounds(other, 0)
            if other_low < high and low < other_high and not _are_interleaved(other, out):
                found |= 1 << min(n, LAST_OPERAND_BIT)
    return found


def _is_in_place(job: Job, n: int, o: int) -> bool:
    """Whether each element of an input is the very element of the out that it goes into."""
    operand, out = job.operands[n], job.operands[o]
    if operand.address != out.address or operand.size != out.size or job.program.sources[o].is_kept:
        return False
    difference = 0
    for axis in job.axes:
        difference |= axis.strides[n] ^ axis.strides[o]
    return difference == 0


def _bounds(operand: Operand, period: int) -> Any:
    """The lowest address and the one past the highest, without the axes that step by whole periods."""
    shape, strides = span_at(int, operand.shape, 0), span_at(int, operand.strides, 0)
    low, high = operand.address, operand.address + operand.size
    for axis in range(operand.rank):
        if not period or strides[axis] % period:
            reach = strides[axis] * (shape[axis] - 1)
            low, high = low + min(reach, 0), high + max(reach, 0)
    return low, high


def _are_interleaved(other: Operand, out: Operand) -> bool:
    """As two columns of a table are: within some stride of the out, each keeps to its own bytes."""
    for axis in range(out.rank):
        period = abs(span_at(int, out.strides, 0)[axis])
        if period:
            (low, high), (other_low, other_high) = _bounds(out, period), _bounds(other, period)
            gap = ((other_low - low) % period + period) % period
            if high - low <= gap <= period - (other_high - other_low):
                return True
    return False


def _is_nested(out: Operand) -> bool:
    """Whether each axis steps over all that the shorter steps reach."""
    shape, strides = span_at(int, out.shape, 0), span_at(int, out.strides, 0)
    for axis in range(out.rank):
        reach = out.size
        for other in range(out.rank):
            if other != axis and abs(strides[other]) <= abs(strides[axis]):
                reach += abs(strides[other]) * (shape[other] - 1)
        if shape[axis] > 1 and reach > abs(strides[axis]):
            return False
    return True
