"""One call of a program, from its values to its results."""

from typing import Any

from ..._language.memory import address_of, call, on_stack, span_at
from ..._language.records import WORD
from ..platform import items_of, word_at
from . import layout, python, space, sweep, tiling
from .fast_path import plan_of
from .records import (
    DRY_RUN,
    MAX_AXES,
    MAX_OPERANDS,
    MISFIT,
    NEW,
    NEW_LAYOUT,
    OVERLAP,
    RAISED,
    REFUSAL,
    TRAITS_PER_WORD,
    WORKERS,
    Axis,
    Callee,
    GridAxis,
    Job,
    Operand,
    Program,
)

_DONE = 1
_SIZES_WORDS = 8
_STACK_STRIDES = 512
_NUMBER_WORDS, _AXES = 2 * MAX_OPERANDS, MAX_AXES + 2
_LAYOUT_WORDS = 2 + MAX_OPERANDS // TRAITS_PER_WORD


def are_equal(first: list[int], second: list[int]) -> bool:
    difference = 0
    for n in range(len(second)):
        difference |= first[n] ^ second[n]
    return difference == 0


def perform(callee: Callee, program: Program, values: list[int], are_apart: bool) -> Any:
    job, count = on_stack(Job, 1)[0], len(program.sources)
    job.context, job.program, job.values, job.offsets = callee.context, program, values, 0
    job.operands = span_at(Operand, address_of(on_stack(Operand, MAX_OPERANDS)), count)
    job.grid = on_stack(GridAxis, MAX_AXES)
    job.product_work = job.round_terms = job.streamed = 0
    job.sizes = address_of(on_stack(int, _SIZES_WORDS))
    rank = space.locate(job, address_of(on_stack(int, _NUMBER_WORDS)))
    if rank < 0:
        return _ask(job, MISFIT, 0)
    rank = space.given_word(job, values[callee.operands], 0) if program.is_given_space else rank
    # Two more axes may be made up for the tile.
    strides, heap = address_of(on_stack(int, _STACK_STRIDES)), 0
    if (rank + 2) * count > _STACK_STRIDES:
        strides = heap = python.allocate(WORD * (rank + 2) * count)
        if not heap:
            return python.no_memory()
    job.axes = span_at(Axis, address_of(on_stack(Axis, _AXES)), rank)
    if not call(program.measure, address_of(job), strides, values[callee.operands]):
        result = _ask(job, MISFIT, 0)
    else:
        overlapping = (
            call(program.suspects, address_of(job)) if program.suspects and not are_apart else 0
        )
        if overlapping:
            result = _ask(job, OVERLAP, overlapping)
        else:
            has_results = (
                not program.make_results or call(program.make_results, address_of(job)) != 0
            )
            outcome = _compute(job, callee) if has_results else 0
            result = _hand_over(job, callee, outcome == _DONE)
            result = result if outcome == _DONE else outcome
    if heap or job.offsets:
        python.free(heap)
        python.free(job.offsets)
    return result


def _ask(job: Job, reason: int, number: int) -> Any:
    return python.consult(job.program.consult, reason, python.new_integer(number), job.values)


def _is_answered(answer: int) -> bool:
    python.drop(answer)
    return answer != 0


def _compute(job: Job, callee: Callee) -> Any:
    """Returns _DONE, or 0 after an error, or a result that Python has made in place of this job's."""
    if not job.elements:
        return _DONE
    program, pool = job.program, job.context.pool
    layout.normalize(job)
    if not (call(program.arrange, address_of(job)) if program.arrange else layout.arrange(job)):
        python.no_memory()
        return 0
    key = layout.classify(job, on_stack(int, _LAYOUT_WORDS))
    link = word_at(program.plans)
    while link != job.context.none and not are_equal(plan_of(link).layout, key):
        link = items_of(link)[1]
    if link == job.context.none:
        link = python.consult(program.consult, NEW_LAYOUT, python.new_bytes(key), job.values)
        if not _is_answered(link):  # the program keeps it
            return 0
    job.plan = plan_of(link)

    tiling.share_out(job, 1 if callee.is_serial else pool.threads)
    if callee.is_dry_run:
        return _ask(job, DRY_RUN, address_of(job))
    if job.threads > pool.provided and not _is_answered(_ask(job, WORKERS, job.threads)):
        return 0
    job.defers_signals = callee.defers_signals
    status = sweep.run(job)
    if status and status != RAISED:
        return _ask(job, REFUSAL, status - 1)
    return 0 if status else _DONE


def _hand_over(job: Job, callee: Callee, is_done: bool) -> Any:
    """One result or a tuple. A new one without axes is a NumPy scalar."""
    several = python.new_tuple(callee.results) if is_done and callee.results > 1 else 0
    is_done, result = is_done and (several != 0 or callee.results == 1), 0
    for n in range(callee.first_out, callee.first_out + callee.results):
        source, operand = job.program.sources[n], job.operands[n]
        result = operand.array
        if source.place != NEW:
            python.hold(result)
        elif is_done and not result:
            result = call(job.context.new_scalar, operand.address, source.dtype, 0)
            is_done = result != 0
        if not is_done:
            python.drop(result)
        elif several:
            python.set_item(several, n - callee.first_out, result)
    if not is_done:
        python.drop(several)
        return 0
    return several or result
