"""How far a kernel's value may lie from NumPy's, carried from op to op of a group.

A bound is 0 where the two must be equal. It is infinite where nothing can be said, as after a comparison
that is too close to call, or after an op that has no rule here and whose input is inexact.
"""

import functools
import itertools
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..._ir.recipes import Step, op_of
from . import references
from .references import IN_SCIPY, Array, Box, Value, factors_of

_ULPS = 16  # This covers tilekern's fast precision and NumPy's own error together.
_SCIPY_ULPS = 2048  # SciPy's `erfc` loses this much in its tail.


def _finfo(dtype: Any) -> "np.finfo[Any]":
    """Return the limits of a float. A program that has one of ml_dtypes has imported that."""
    owner = sys.modules["ml_dtypes"] if np.dtype(dtype).isbuiltin == 2 else np
    return owner.finfo(dtype)  # type: ignore[no-any-return]


def _names(text: str) -> set[str]:
    return set(text.split())


_INEXACT = _names("""exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan arcsin arccos arctan sinh cosh
    tanh arcsinh arccosh arctanh power float_power erf erfc sigmoid rsqrt arctan2 hypot angle logaddexp
    logaddexp2""")
_EXACT_ON_COMPLEX = _names("add subtract negative positive conjugate where astype equal not_equal")
# Over intervals of their inputs, these move furthest at a corner. That holds on each side of a jump.
_WORST_AT_CORNERS = (
    (_INEXACT - _names("sin cos tan angle"))
    | _names("""add subtract multiply divide negative
    positive absolute fabs square sqrt reciprocal maximum minimum fmax fmin clip floor ceil trunc rint sign
    less less_equal greater greater_equal isnan isinf isfinite astype as_if fma multiply_add axpy exp_diff""")
)
# These jump where the given input is zero, or read the sign of a zero or a NaN, which is free.
_JUMPS = dict.fromkeys(_names("reciprocal rsqrt signbit arctan2 power float_power"), 0)
_JUMPS |= dict.fromkeys(_names("divide floor_divide copysign"), 1)
_EXTREMES = _names("max min nanmax nanmin maximum.reduce minimum.reduce fmax.reduce fmin.reduce")
_SUMS, _SPREADS = _names("sum nansum mean nanmean"), _names("var nanvar std nanstd")


class Bounded(NamedTuple):
    value: Value
    bound: Array = np.zeros(())


Inputs: TypeAlias = Sequence[Bounded | None]


def of_map(step: Step, inputs: Inputs, value: Array, box: Box) -> Bounded:
    name, given = op_of(step).name, [*filter(None, inputs)]
    bound = _carried(name, lambda moved: references.of_map(step, moved, box), inputs, value)
    bound = np.where(_is_unspecified(name, given, value), np.inf, bound)
    is_complex = any(map(_is_complex, (value, *(operand.value for operand in given))))
    if _is_float(value) and (name in _INEXACT or (is_complex and name not in _EXACT_ON_COMPLEX)):
        size = magnitude(value) + bound + name.startswith("logaddexp")
        bound = bound + _rounding(value, size, _SCIPY_ULPS if name in IN_SCIPY else _ULPS)
    if name == "multiply_add" and _is_float(value):  # The kernel does not round the product.
        size = magnitude(given[0].value) * magnitude(given[1].value) + magnitude(value)
        overflow = np.where(size < _finfo(value.dtype).max, 0, np.inf)
        bound = bound + _rounding(value, size + bound, 0) + overflow
    # From a wider dtype than float32, ml_dtypes rounds twice.
    rounds_twice = name == "astype" and value.dtype.isbuiltin == 2
    return rounded_again(Bounded(value, bound)) if rounds_twice else Bounded(value, bound)


def of_gather(step: Step, inputs: Inputs, value: Array, box: Box) -> Bounded:
    """An element is exact if its offset is."""
    return Bounded(value, np.where(sum(operand.bound for operand in inputs if operand), np.inf, 0))


def of_product(step: Step, inputs: Inputs, value: Array, box: Box) -> Bounded:
    return Bounded(*_of_product(step, values_of(inputs), value))


def of_reduction(step: Step, inputs: Inputs, value: Array, box: Box) -> Bounded:
    return Bounded(*_of_reduction(step, values_of(inputs), [*filter(None, inputs)], value, box))


def rounded_again(result: Bounded) -> Bounded:
    """Widen the bound of a narrow float by one more rounding. Leave any other as it is."""
    value, bound = np.asarray(result.value), result.bound
    if _is_narrow(value):
        bound = bound + _rounding(value, magnitude(value) + bound, 1)
    return Bounded(value, bound)


def values_of(inputs: Inputs) -> list[Value | None]:
    return [operand and operand.value for operand in inputs]


def magnitude(value: Value) -> Array:
    """Return the absolute value as a float64."""
    return np.asarray(np.abs(_widened(value)))


def distance(a: Value, b: Value) -> Array:
    """Return |a - b|. Two NaNs are 0 apart. Unequal integers, or a NaN and a number, are infinitely so."""
    a, b = np.asarray(a), np.asarray(b)
    apart = magnitude(_widened(a) - _widened(b)) if _is_float(b) else np.inf
    return np.where((a == b) | ((a != a) & (b != b)), 0, np.where(np.isnan(apart), np.inf, apart))


def _widened(value: Value) -> Array:
    return np.asarray(value).astype(complex if _is_complex(value) else float)


def _is_complex(value: Value) -> bool:
    return "complex" in np.asarray(value).dtype.name


def _is_float(value: Value) -> bool:
    return "float" in np.asarray(value).dtype.name or _is_complex(value)


def _is_narrow(value: Array) -> bool:
    return _is_float(value) and _finfo(value.dtype).bits < 32


def _computed_in(value: Array) -> "np.finfo[Any]":
    return _finfo(np.float32 if _is_narrow(value) else value.dtype)


def _rounding(value: Array, size: Array, ulps: float) -> Array:
    """Return `ulps` of the compute type and one of the value's own dtype, at a magnitude of `size`."""
    own, compute = _finfo(value.dtype), _computed_in(value)
    bound = size * (ulps * float(compute.eps) + float(own.eps))
    bound = bound + float(compute.smallest_normal) + float(own.smallest_subnormal)
    return np.where(magnitude(value) + bound < float(own.max), bound, np.inf)


def _carried(
    name: str,
    compute: Callable[[Sequence[Value | None]], Value],
    inputs: Sequence[Bounded | None],
    value: Array,
) -> Array:
    """Return how far an elementwise op's result moves while its inputs stay within their bounds."""
    given = [each for each in inputs if each]
    worst: Array = functools.reduce(np.maximum, (each.bound for each in given))
    if not worst.any():
        return np.zeros(())
    if name == "where":
        condition, x, y = given
        return np.where(condition.bound, np.inf, np.where(condition.value, x.bound, y.bound))
    is_real = not any(_is_complex(each.value) for each in given)
    if is_real and name in ("sin", "cos"):
        return worst
    if not is_real or name not in _WORST_AT_CORNERS or (name == "astype" and value.dtype == bool):
        return np.where(worst, np.inf, 0)
    moves = (distance(compute(corner), value) for corner in itertools.product(*map(_ends, inputs)))
    return np.where(np.isinf(worst), np.inf, functools.reduce(np.maximum, moves))


def _ends(each: Bounded | None) -> list[Value | None]:
    """Return the least and the greatest value that the kernel may have, in the value's dtype."""
    if not each or not each.bound.any() or not _is_float(each.value):
        return [each and each.value]
    value, bound = np.asarray(each.value), np.where(np.isinf(each.bound), 0, each.bound)
    return [(_widened(value) + side * bound).astype(value.dtype) for side in (-1, 1)]


def _is_unspecified(name: str, given: Sequence[Bounded], value: Array) -> Array | bool:
    """Return where tilekern does not promise NumPy's result. docs/accuracy.md lists those cases."""
    x = given[_JUMPS.get(name, 0)]
    if name in ("power", "float_power") and _is_complex(value):
        return True
    if name in ("power", "float_power"):
        # A negative base gives NaN unless the exponent is whole.
        return ~(magnitude(x.value) > x.bound) | ((np.asarray(x.value) < 0) & (given[1].bound > 0))
    if name in _JUMPS:
        return ~(magnitude(x.value) > x.bound)
    if name == "astype" and _is_float(x.value) and not _is_float(value) and value.dtype != bool:
        return ~(magnitude(_widened(x.value) - _widened(value)) < 1)
    if name == "round" or (name == "nan_to_num" and value.dtype.isbuiltin == 2):
        return ~np.isfinite(magnitude(value))
    return False


def _of_product(step: Step, args: list[Value | None], value: Array) -> tuple[Array, Array]:
    """Return a product's value and bound. It is redone in float64, since NumPy's may be further off."""
    if not _is_float(value):
        return value, np.zeros(())
    a, b = map(_widened, factors_of(step.keywords, args))
    count, own, size = a.shape[-1], _finfo(value.dtype), np.vecdot(np.abs(a), np.abs(b))
    relative = (33 + count / 64) * float(own.eps) / 2 + count * float(np.finfo(float).eps)
    bound = relative * size + count * float(own.smallest_subnormal)
    return np.asarray(np.vecdot(a, b)).astype(value.dtype), np.where(
        size < float(own.max), bound, np.inf
    )


def _of_reduction(
    step: Step, args: list[Value | None], given: Sequence[Bounded], value: Array, box: Box
) -> tuple[Array, Array]:
    """Return a reduction's value and bound. A sum is redone more precisely, since NumPy's may be far off."""

    def largest(each: Array) -> Array:
        found: Array = np.fmax.reduce(np.broadcast_to(each, box.shape), box.reduced, keepdims=True)
        return found

    name, x = op_of(step).name, np.asarray(args[0])
    moved = largest(sum((np.where(each.bound, np.inf, 0) for each in given[1:]), given[0].bound))
    if not _is_float(value) or name.endswith("_with_index"):
        return value, np.where(moved, np.inf, 0)
    if name in _EXTREMES:
        return value, moved
    count = math.prod(box.shape[axis] for axis in box.reduced)
    if name in ("softmax", "log_softmax", "logsumexp"):
        size = largest(np.where(np.isfinite(magnitude(x)), magnitude(x), 0))
        shift = 2 * moved + (count + _ULPS + 4 * size) * float(_computed_in(value).eps)
        bound = (
            (magnitude(value) + _rounding(value, np.zeros(()), 0)) * np.expm1(shift)
            if name == "softmax"
            else shift
        )
        return value, bound + _rounding(value, magnitude(value), _ULPS)
    if name not in _SUMS | _SPREADS or (_is_complex(x) and "dtype" in dict(step.options)):
        return value, np.full((), np.inf)
    if "dtype" in dict(step.options):
        moved = moved + _rounding(value, largest(magnitude(x)), 1)
        step = step._replace(options=tuple(each for each in step.options if each[0] != "dtype"))
    compute, terms = (
        _computed_in(value),
        _widened(x).astype(np.result_type(_widened(x), np.longdouble)),
    )
    precise = np.asarray(references.of_reduction(step, [terms, *args[1:]], box))
    relative = (16 + math.log2(count)) * float(compute.eps) + count * float(
        np.finfo(terms.dtype).eps
    )
    size, others = (
        largest(magnitude(x)),
        dict(zip((each.name for each in op_of(step).inputs), args, strict=True)),
    )
    if name in _SUMS:
        initial = others.get("initial")
        sizes = [
            magnitude(x),
            *(
                magnitude(each) if each is not None and each is initial else each
                for each in args[1:]
            ),
        ]
        bound = relative * magnitude(references.of_reduction(step, sizes, box)) + moved * (
            count if "sum" in name else 1
        )
    else:
        # Moving each term by at most d moves the standard deviation by at most about 2 d.
        ddof = 0 if others["ddof"] is None else others["ddof"]
        std = magnitude(precise) ** (0.5 if "var" in name else 1)
        bound = (2 * moved + relative * size) * np.sqrt(1 + magnitude(ddof)) + relative * std
        bound = bound + math.sqrt(compute.smallest_normal)
        bound, size = bound * (2 * std + bound) if "var" in name else bound, 4 * size**2
    value = _widened(precise).astype(value.dtype)
    bound = bound + _rounding(value, magnitude(value), 1)
    return value, np.where(size * count < float(compute.max), bound, np.inf)
