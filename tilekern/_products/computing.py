"""Runs a product on NumPy arrays and quantized ones."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._blocks.positions import located
from .._blocks.quantized import Parts
from .._call.call import BY_SLOTS
from .._ir.dtypes.table import row_for
from .contractions import Contraction, Labels, Shape, contraction_of
from .keywords import Keywords
from .planning import (
    Copy,
    Described,
    Launch,
    Pieces,
    Planner,
    Step,
    ZeroParts,
    dense,
    strides_by_label,
)
from .results import Result, Sample, call_result, check_subscripts, path_for

_FLOAT32 = np.dtype(np.float32)


class Operand(NamedTuple):
    described: Described
    operands: tuple[Any, ...]  # As a launch takes them.


def operand_of(array: Any) -> Operand:
    return Operand(Described(array.dtype, array.shape, array.strides), (array, array))


def quantized_operand(parts: Parts, is_transposed: bool) -> Operand:
    layout, turn = parts.layout, slice(None, None, -1 if is_transposed else 1)
    if not parts.data.size:
        return operand_of(np.empty(layout.shape[turn], _FLOAT32))
    strides, operands = located(parts)
    described = Described(operands[2].dtype, layout.shape[turn], strides[turn], layout)
    return Operand(described, (operands[0], *operands))


def meaning_of(
    name: str,
    option: Any,
    operands: Sequence[Described],
    dtype: Any,
    out: Described | None,
    keywords: Keywords,
) -> tuple[Contraction, Result]:
    """Raise the call's error, if it has one."""
    samples = tuple(
        Sample.of(_FLOAT32 if each.layout else each.dtype, each.shape, each.strides)
        for each in operands
    )
    shapes, wanted = [each.shape for each in operands], out and out.shape
    if name == "einsum":
        check_subscripts(option, shapes)
    contraction = contraction_of(name, option, shapes, wanted)
    if keywords.optimize is not False:
        keywords = keywords._replace(optimize=path_for(option, shapes, keywords.optimize))
    if keywords.order == "A":  # A sample has no gaps, so it cannot tell.
        is_fortran = all(map(_is_fortran, operands, contraction.inputs))
        keywords = keywords._replace(order="F" if is_fortran else "C")
    if _is_view(contraction, operands, out):  # NumPy ignores `dtype` then.
        return contraction, Result(operands[0].dtype, (), not contraction.output)
    result = call_result(name, option, samples, contraction, dtype, out and out.dtype, keywords)
    return contraction, result._replace(order=tuple(range(len(out.shape)))) if out else result


def _is_fortran(array: Described, labels: Labels) -> bool:
    """Whether it is contiguous in that order, once its diagonals are taken."""
    strides = [*strides_by_label(labels, array).values()]
    if array.layout:  # Its values would be in C order, or be the transpose of that.
        return strides == sorted(strides) and len(strides) == sum(n > 1 for n in array.shape)
    shape = tuple(extent for extent in array.shape if extent > 1)
    return tuple(strides) == dense(array.dtype, shape, range(len(shape))[::-1]).strides


def _is_view(
    contraction: Contraction, operands: Sequence[Described], out: Described | None
) -> bool:
    return contraction.is_view and out is None and not operands[0].layout


class Plan(NamedTuple):
    result: Described
    steps: list[Step]  # There are none for a view, or if an extent is zero.
    one: Any = None
    last: int = 0  # The number of the source that is the result.
    is_view: bool = False


@functools.lru_cache(1024)
def plan_of(
    name: str,
    option: Any,
    operands: tuple[Described, ...],
    dtype: Any,
    out: Described | None,
    keywords: Keywords,
) -> Plan:
    """Its result has the strides of `out` if it has its dtype too."""
    contraction, (dtype, order, _) = meaning_of(name, option, operands, dtype, out, keywords)
    if _is_view(contraction, operands, out):
        return Plan(operands[0], [], is_view=True)
    result = out if out and out.dtype == dtype else dense(dtype, contraction.shape, order)
    if not all(contraction.extents.values()):
        return Plan(result, [])
    planner = Planner(contraction, operands, result, name.startswith("vec"))
    return Plan(result, planner.steps, np.ones((), planner.between.part.numpy), planner.last)


def computed(
    name: str,
    option: Any,
    factors: Sequence[Operand],
    dtype: Any,
    out: Any,
    keywords: Keywords,
    **settings: Any,
) -> Any:
    """Return an array, or `out`. That may overlap the operands, but not itself."""
    described = tuple([each.described for each in factors])
    plan = plan_of(
        name, option, described, dtype, None if out is None else operand_of(out).described, keywords
    )
    if plan.is_view:
        return np.asarray(np.einsum(option, factors[0].operands[0]))
    if out is None or out.dtype != plan.result.dtype:
        result = _new(plan.result)
    elif any(np.may_share_memory(out, each) for factor in factors for each in factor.operands[1:]):
        apart = dense(*plan.result[:2], range(out.ndim))
        plan = plan_of(name, option, described, dtype, apart, keywords)
        result = _new(plan.result)
    else:
        result = out
    if not plan.steps:
        result[...] = 0
    values = [*[each.operands for each in factors], (plan.one, plan.one)]
    _run(plan.steps, values, {plan.last: result}, settings)
    if out is not None and result is not out:
        np.copyto(out, result, "unsafe")
    return result if out is None else out


def _run(steps: Sequence[Step], values: list[Any], given: dict[int, Any], settings: Any) -> None:
    """Append each step's result to the values. `given` has, by number, the results that need no memory."""
    for step in steps:
        if isinstance(step, ZeroParts):
            _spread_nans(step, values, settings)
            continue
        if isinstance(step, Copy):
            source = _strided(values[step.source][0], step.shape, step.strides)
            made = source.astype(row_for("product", source.dtype).numpy, "C")
        else:
            made = given[len(values)] if len(values) in given else _new(step.result)
            operands = *values[step.first], *values[step.second]
            if isinstance(step, Launch):
                launch = step.function._variant(**settings)
                launch(BY_SLOTS, step.depth, *operands, made, step.space)
            else:
                _run_pieces(step, operands, values[step.one], made, settings)
        values.append((made, made))


def _run_pieces(step: Pieces, operands: Any, one: Any, made: Any, settings: Any) -> None:
    sums = _new(step.sums)
    multiply, add = (each.function._variant(**settings) for each in (step.inner, step.outer))
    for inner, outer in step.spaces():
        multiply(BY_SLOTS, step.inner.depth, *operands, sums, inner)
        add(BY_SLOTS, step.outer.depth, sums, sums, *one, made, outer)


def _spread_nans(step: ZeroParts, values: list[Any], settings: Any) -> None:
    result = values[-1][0]
    with np.errstate(all="ignore"):
        if np.isfinite(result.sum()):  # Then the factors are finite too.
            return
    own, zero = [*values], np.zeros_like(values[step.one][0])
    own[step.one] = zero, zero
    _run(step.steps, own, {}, settings)
    parts, is_nan = _parts(result), np.isnan(_parts(own[-1][0].reshape(step.shape)))
    # An infinity in one part makes a NaN in the other.
    np.copyto(parts, parts.dtype.type(np.nan), where=is_nan[..., ::-1])


def _parts(array: Any) -> Any:
    """Return a view whose last axis has the real and the imaginary part."""
    return array[..., None].view(row_for("product", array.dtype).part.numpy)


def _new(array: Described) -> Any:
    return np.ndarray(array.shape, array.dtype, None, 0, array.strides)


def _strided(array: Any, shape: Shape, strides: Shape) -> Any:
    """`as_strided` would lose a dtype of ml_dtypes."""
    bits = np.asarray(array).view(f"V{array.itemsize}")
    return np.lib.stride_tricks.as_strided(bits, shape, strides).view(array.dtype)
