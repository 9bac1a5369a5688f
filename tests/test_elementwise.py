"""The binary ops' values and dtypes, against NumPy."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from support import FLOATS, REALS, assert_same, specials, values

import tilekern as tk

OPS = ["add", "subtract", "multiply", "divide", "maximum", "minimum"]


def check(op, *args, **kwargs):
    """tilekern gives NumPy's result, or raises its error."""
    context = f"{op} {[getattr(each, 'dtype', each) for each in args]} {kwargs}"
    try:
        want = getattr(np, op)(*args, **kwargs)
    except (TypeError, OverflowError) as error:
        with pytest.raises(type(error)):
            getattr(tk, op)(*args, **kwargs)
        return
    got = getattr(tk, op)(*args, **kwargs)
    assert_same(got, want, context, signed_zeros=op not in ("maximum", "minimum"))


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize("op", OPS)
def test_values_with_either_operand_constant(op, dtype, rng):
    check(op, values(rng, dtype, 20_001), values(rng, dtype, 20_001))
    row = np.resize(specials(dtype), 301)
    check(op, specials(dtype)[:, None], row)
    check(op, row, specials(dtype)[:, None])


@pytest.mark.parametrize("first", REALS)
def test_mixed_dtypes(first, rng):
    for second, op in itertools.product(REALS, OPS):
        check(op, values(rng, first, 999), values(rng, second, 999))


@pytest.mark.parametrize("dtype", REALS)
def test_scalars_on_either_side(dtype, rng):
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
    for scalar, op in itertools.product(python + typed, ["add", "divide"]):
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


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_16_bit_float(dtype, rng):
    every = np.arange(2**16, dtype="u2").view(dtype)
    for op in OPS:
        check(op, every, np.concatenate([specials(dtype), values(rng, dtype, 8)])[:, None])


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
