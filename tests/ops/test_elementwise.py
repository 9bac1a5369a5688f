"""The ops that give NumPy's bits: values, dtypes and refusals."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from binary_ops import COMPARISONS, EXACT, EXTREMA, INEXACT, ON_COMPLEX, reference
from support import (
    ALL_REALS,
    COMPLEX,
    DTYPES,
    FLOATS,
    REALS,
    assert_same,
    bits_in,
    is_complex,
    operand_pairs,
    values,
)

import tilekern as tk


def check(op, *args, **kwargs):
    """tilekern gives NumPy's result, or raises its error."""
    context = f"{op} {[getattr(each, 'dtype', each) for each in args]} {kwargs}"
    try:
        want = reference(op, *args, **kwargs)
    except (TypeError, OverflowError, ValueError) as error:
        with pytest.raises(type(error)):
            getattr(tk, op)(*args, **kwargs)
        return
    got = getattr(tk, op)(*args, **kwargs)
    assert_same(got, want, context, signed_zeros=op not in EXTREMA)


@pytest.mark.matrix(EXACT, ALL_REALS, ["float32", "int64"])
def test_values(op, dtype, rng):
    for pair in operand_pairs(rng, dtype):
        check(op, *pair)


@pytest.mark.matrix(["subtract", "less", "gcd"], [name for name in DTYPES if bits_in(name) <= 8])
def test_bytes_with_a_number_which_may_go_by_a_table(op, dtype, threads, rng):
    x = values(rng, dtype, (301, 1100))
    for number in values(rng, dtype, 3):
        for view in (x, x[:, 5:], x.T[::2], x[:, :3]):
            check(op, view, number)
            check(op, number, view)


@pytest.mark.matrix(["add", "subtract", "equal", "not_equal"], COMPLEX)
def test_complex_values(op, dtype, rng):
    for pair in operand_pairs(rng, dtype):
        check(op, *pair)


@pytest.mark.matrix(["power"], [name for name in ALL_REALS if "float" not in name])
def test_integer_powers(op, dtype, rng):
    for base, exponent in operand_pairs(rng, dtype):
        check(op, base, exponent)
        check(op, base, np.where(exponent.astype("f8") < 0, np.zeros((), dtype), exponent))


@pytest.mark.matrix(DTYPES, DTYPES)
def test_mixed_dtypes(first, second, rng):
    a, b = values(rng, first, 999), values(rng, second, 999)
    for op in ["add", "equal"] + ["less", "logical_and"] * (
        not is_complex(a.dtype) | is_complex(b.dtype)
    ):
        check(op, a, b)


@pytest.mark.parametrize("op", EXACT + INEXACT)
def test_result_dtypes_and_refusals_of_every_pair(op):
    """Empty arrays, for which no kernel is compiled."""
    operands = [*(np.empty(0, dtype) for dtype in DTYPES), True, 1, 1.0, 1j]
    for a, b in itertools.product(operands, operands):
        if not np.ndim(a) and not np.ndim(b):
            continue
        if op not in ON_COMPLEX and any(is_complex(np.asarray(each).dtype) for each in (a, b)):
            with pytest.raises(TypeError, match=f"{op}.*complex"):
                getattr(tk, op)(a, b)
        else:
            check(op, a, b)


@pytest.mark.matrix(COMPARISONS, [name for name in ALL_REALS if "float" not in name], ["uint64"])
def test_integers_compare_exactly(op, dtype, rng):
    x, compare = values(rng, dtype, (9, 40)).T, getattr(np, op)
    exact = x.astype("i1" if bits_in(dtype) < 8 else dtype).astype(object)
    for number in (0, -1, 8, 127, 256, -(2**63), 2**63, 2**64 - 1, 2**64, -(2**70)):
        if dtype == "bool" and not -(2**63) <= number < 2**63:
            continue
        assert_same(getattr(tk, op)(x, number), compare(exact, number), number)
        assert_same(getattr(tk, op)(number, x), compare(number, exact), number)
        assert getattr(tk, op)(x, number).flags.f_contiguous
        assert getattr(tk, op)(number, 2**64) == compare(number, 2**64, dtype=object)
    wide = values(rng, "int64", 999), values(rng, "uint64", 999)
    check(op, *wide)
    check(op, *wide[::-1])


@pytest.mark.parametrize(
    ("alias", "op"),
    {
        "true_divide": "divide",
        "mod": "remainder",
        "pow": "power",
        "atan2": "arctan2",
        "bitwise_left_shift": "left_shift",
        "bitwise_right_shift": "right_shift",
    }.items(),
)
def test_aliases(alias, op):
    assert getattr(tk, alias) is getattr(tk, op)


@pytest.mark.matrix(["add", "divide"], ALL_REALS, ["uint8", "float16"])
def test_scalars_on_either_side(op, dtype, rng):
    x = values(rng, dtype, 333)
    python = [
        True,
        False,
        0,
        3,
        -1,
        255,
        300,
        2**53 + 2**29 + 1,
        2**63,
        2**70,
        0.1,
        -0.0,
        1e300,
        np.nan,
    ]
    typed = [
        np.float32(0.1),
        np.int8(-3),
        np.array(7, "u2"),
        np.float64(2.5),
        ml_dtypes.bfloat16(3),
    ]
    for scalar in python + typed:
        check(op, x, scalar)
        check(op, scalar, x)


def test_a_scalars_value_is_not_kept_from_an_earlier_call():
    x = np.arange(5, dtype="u1")
    for scalar in (1, 2, 255, 256, -1, 3, 0.5, 1.5, True, False, np.uint8(4), np.uint8(5)):
        check("multiply", x, scalar)


@pytest.mark.parametrize(
    "args",
    [
        (1, 2),
        (1.5, 2),
        (True, True),
        (np.float32(1), 2),
        (np.array(3), np.array(4.0)),
        ([1, 2], (3, 4)),
    ],
)
def test_numbers_and_lists(args):
    check("add", *args)


def test_a_python_float_is_rounded_once():
    x = 1 + 2**-8 + 2**-40  # through float32 it would be a tie, and give 1
    assert tk.add(np.zeros(1, "bfloat16"), x) == 1.0078125


def test_bool_bytes_other_than_one_are_true():
    x = np.array([0, 1, 2, 128], "u1").view(bool)
    assert tk.multiply(x, x[::-1].copy()).view("u1").tolist() == [0, 1, 1, 0]
    assert tk.add(x, np.int8(0)).tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize("casting", ["no", "equiv", "safe", "same_kind", "unsafe"])
def test_dtype_and_casting(casting, rng):
    x = rng.integers(0, 50, 77)
    for first, dtype in itertools.product(
        ["int8", "float32", "float64", ">f4"], [None, "int16", np.float32]
    ):
        check("add", x.astype(first), x.astype("f4"), dtype=dtype, casting=casting)
        check("add", x.astype(first), 2, dtype=dtype, casting=casting)
        check("add", x.astype(first), 2.5, dtype=dtype, casting=casting)


@pytest.mark.parametrize("source", REALS)
def test_the_result_is_cast_to_out(source, rng):
    for target in REALS:
        x = values(rng, source, 3000)
        if source in FLOATS and target not in [*FLOATS, "bool"]:
            x = rng.uniform(0, 120, 3000).astype(source)
        got, want = np.empty(x.shape, target), np.empty(x.shape, target)
        assert tk.maximum(x, x, out=got, casting="unsafe") is got
        assert_same(got, np.maximum(x, x, out=want, casting="unsafe"), f"{source} to {target}")
