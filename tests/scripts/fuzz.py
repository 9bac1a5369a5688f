"""A differential fuzzer: op x dtypes x layouts x overlap x `out` x `where` x tile order, on guard pages.

`python tests/scripts fuzz FIRST_SEED SEEDS` runs 1000 cases for each seed. The reference is NumPy. For the
ops that do not give its bits, it is tilekern on plain copies, whose accuracy other tests measure.
"""

import sys
import warnings

import numpy as np
from binary_ops import EXACT, EXTREMA, INEXACT, reference
from guard_pages import guarded
from product_cases import FORMATS, check_product
from support import (
    ALL_REALS,
    DTYPES,
    assert_same,
    bits_in,
    broadcastable,
    is_complex,
    is_float,
    random_shape,
    relaid,
    values,
)
from tile_orders import ORDERS, tile_order

import tilekern as tk

OWN = [*INEXACT, "exp_diff", "leaky_relu", "add_saturate", "subtract_saturate", "fma"]
UNARY = ["exp", "log", "sin", "tanh", "sqrt", "negative", "floor", "isnan"]
REDUCTIONS = ["argmax", "argmin", "sum", "cumsum", "count_nonzero"]
NUMBERS = [True, 0, 1, 2, -3, 200, 0.5, -2.0, 3.0]


def run(seed, count):
    """A seed keeps to a few ops and dtypes, so that it compiles little."""
    rng = np.random.default_rng(seed)
    ops = [
        *rng.choice(EXACT, 3).tolist(),
        str(rng.choice(OWN + UNARY)),
        str(rng.choice(REDUCTIONS)),
    ]
    ops.append("product")
    dtypes = [str(rng.choice(ALL_REALS)), *rng.choice(DTYPES, 2).tolist()]
    tk.set_num_threads(int(rng.integers(1, 5)))
    done = 0
    with tile_order([*ORDERS][seed % len(ORDERS)]):
        while done < count:  # refusals are checked too, but do not count
            shape, is_mixed = _shape(rng), rng.random() < 0.4
            chosen = rng.choice(dtypes, 4).tolist() if is_mixed else [dtypes[done % 3]] * 4
            op = ops[rng.integers(len(ops))]
            if op == "product":
                form = FORMATS[seed % len(FORMATS)] if rng.random() < 0.3 else None
                done += check_product(rng, chosen[:2], form, f"seed {seed}, case {done}:")
                continue
            case = _reduction if op in REDUCTIONS else _elementwise
            done += case(rng, op, shape, chosen, f"seed {seed}, case {done}: {op} {chosen} {shape}")


def _shape(rng):
    if rng.random() < 0.05:  # tiles of several rows, cut on both axes
        rows = int(rng.integers(2, 100))
        return (rows, int(rng.integers(20_000, 70_000)) // rows)[:: rng.choice([1, -1])]
    return random_shape(rng, rng.choice([40, 2000, 100_000], p=[0.4, 0.57, 0.03]))


def _array(rng, dtype, shape):
    return guarded(relaid(rng, values(rng, dtype, shape)), rng.random() < 0.5)


def _input(rng, dtype, shape):
    """Some have strides of 0."""
    if rng.random() < 0.85:
        return _array(rng, dtype, shape)
    return np.broadcast_to(_array(rng, dtype, broadcastable(rng, shape)), shape)


def _plain(x):
    return x.astype(x.dtype.newbyteorder("="), "C") if isinstance(x, np.ndarray) else x


def _reduction(rng, op, shape, dtypes, context):
    if is_complex(dtypes[0]):
        return 0
    x = _input(rng, dtypes[0], shape)
    if "sum" in op and is_float(x.dtype):  # small whole numbers, so that no order matters
        x = guarded(relaid(rng, rng.integers(1, 3, shape).astype(x.dtype)), rng.random() < 0.5)
    axis = int(rng.integers(x.ndim)) if x.ndim and rng.random() < 0.8 else None
    options = {"dtype": "f4" if is_float(x.dtype) else "i8"} if "sum" in op else {}
    want = getattr(np, op)(_plain(x).astype("f4") if x.itemsize < 4 else x, axis, **options)
    out = _array(rng, want.dtype, want.shape) if rng.random() < 0.5 else None
    assert np.array_equal(getattr(tk, op)(x, axis, out=out, **options), want), context
    return 1


def _expected(op, args):
    has_complex = any(is_complex(np.asarray(each).dtype) for each in args)
    if op in OWN + UNARY or (has_complex and op not in ("add", "subtract", "equal", "not_equal")):
        return getattr(tk, op)(*args)
    return reference(op, *args)


def _elementwise(rng, op, shape, dtypes, context):
    args = [
        _input(rng, each, broadcastable(rng, shape))
        for each in dtypes[: 2 + (op == "fma") - (op in UNARY)]
    ]
    if rng.random() < 0.2:
        args[rng.integers(min(2, len(args)))] = NUMBERS[rng.integers(len(NUMBERS))]
    function, signed_zeros = getattr(tk, op), op not in EXTREMA
    try:
        want = np.asarray(_expected(op, [*map(_plain, args)]))
    except (TypeError, OverflowError, ValueError) as error:
        try:
            function(*args)
        except type(error):
            return 0
        raise AssertionError(f"{context}: not refused") from error
    if rng.random() < 0.3:
        assert_same(np.asarray(function(*args)), want, context, signed_zeros=signed_zeros)
        return 1

    out = _array(rng, dtypes[3] if _casts_alike(want.dtype, dtypes[3], op) else want.dtype, shape)
    for n, arg in enumerate(args):
        if isinstance(arg, np.ndarray) and rng.random() < 0.2:
            args[n] = _overlapping(rng, arg, out)
    try:
        want = np.asarray(_expected(op, [*map(_plain, args)]))
    except ValueError:  # the new data has a negative exponent
        return 0
    where = _array(rng, bool, broadcastable(rng, shape)) if rng.random() < 0.3 else True
    kept, memory = _plain(out), out.base.copy()
    expected = np.where(where, want.astype(kept.dtype), kept)
    assert function(*args, out=out, where=where) is out
    assert_same(_plain(out), expected, context, signed_zeros=signed_zeros)
    out[...] = kept
    assert np.array_equal(out.base, memory), f"{context}: wrote between the elements"
    return 1


def _casts_alike(source, to, op):
    """Whether NumPy's cast of the result is the right one, and hides no free choice of a sign."""
    to = np.dtype(to)
    rounds_twice = to.type.__module__ == "ml_dtypes" and (bits_in(source) > 24 or is_complex(to))
    is_free = is_float(source) and (bits_in(source) < 8 or not is_float(to) or op in EXTREMA)
    return np.can_cast(source, to, "same_kind") and not rounds_twice and not is_free


def _overlapping(rng, arg, out):
    """An operand in the memory of `out`: itself, turned around, or a part of it."""
    if arg.dtype.type is not out.dtype.type:
        return arg
    picks = [slice(None), slice(None), slice(None, None, -1), slice(-1, None)]
    view = out[(..., *(picks[rng.integers(4)] for _ in out.shape))]
    return view.T if view.shape[::-1] == view.shape and rng.random() < 0.3 else view


if __name__ == "__main__":
    first, seeds = map(int, sys.argv[1:])
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        for seed in range(first, first + seeds):
            run(seed, 1000)
    print(f"{1000 * seeds:,} cases, no mismatch")
