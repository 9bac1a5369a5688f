"""Python's numbers in fused functions: among themselves they are Python's."""

import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from support import assert_same

import tilekern as tk

DIGITS, TRUTHY = 3, 5


@pytest.mark.parametrize(
    ("function", "dtype", "numbers"),
    [
        (lambda v, a, b: v * (a - b), "f4", (1700000001.5, 1700000000.0)),
        (lambda v, a, b: v + (a - b), "i1", (2**80 + 5, 2**80)),
        (lambda v, b: v / (1 - b), "f4", (0.99999999,)),
        (lambda v, k: v * 10**k, "f8", (20,)),
        (lambda v, k: v * 10**k, "i2", (-2,)),
        (lambda v, k: v * 10**k, "i2", (2,)),
        (lambda v: v * 10**-DIGITS, "f4", ()),
        (lambda v, a, b: v * (a // b) + a % b, "f4", (2**40 + 3, 2**38)),
        (lambda v, a, b: v * (a + b), "i1", (True, True)),
        (lambda v, a, b: v + (1 if a < b else 2), "f4", (1e9, 1e9 + 1)),
        (lambda v, t: v * math.exp(t - 1e9), "f4", (1e9 + 1,)),
        (lambda v, k: v + (k >> 60) + ~k % 7, "u1", (2**62,)),
        (lambda v: v + (not not TRUTHY), "i1", ()),  # noqa: SIM208
    ],
)
def test_arithmetic_among_numbers(function, dtype, numbers):
    v = np.array([1, 2, 3], dtype)
    assert_same(tk.fuse(function)(v, *numbers), function(v, *numbers))


def test_a_derived_numbers_type_follows_its_value():
    v, scaled = np.int16([5]), tk.fuse(lambda v, k: v * 2**k)
    for k in (1, -1, 3, -2, 0):
        assert_same(scaled(v, k), v * 2**k)


def counted(v, a):
    total = 0
    for_big = 100 if v > 1 else 0
    total += a if v > 2 else 1
    total += for_big
    total += 2 if v > 3 else 3
    total += 4 if v > 4 else 5
    total += 6 if v > 5 else 7
    return v + total


@pytest.mark.parametrize(
    ("function", "dtype", "numbers"),
    [
        (lambda v, a, b: v * ((a if v > 2 else b) - b), "f4", (1700000001.5, 1700000000.0)),
        (lambda v, k: v * 10 ** (k if v > 2 else -1), "f8", (20,)),
        (lambda v: v < (300 if v > 2 else -1), "u1", ()),
        (lambda v, k: v + (k if k < 9 else 9), "u1", (10**30,)),
        (counted, "u1", (50,)),
    ],
)
def test_numbers_chosen_by_the_data(function, dtype, numbers):
    v = np.arange(8).astype(dtype)
    assert_same(tk.fuse(function)(v, *numbers), np.array([function(each, *numbers) for each in v]))


@pytest.mark.parametrize(
    ("function", "numbers"),
    [
        (lambda v: v if v > 5 else (-1 if v > 0 else 3), ()),
        (lambda v, k: v + k * 2, (200,)),
        (lambda v, k: v + (k if v > 5 else 1) * 2, (200,)),
        (lambda v, k: v * 2**k, (10**12,)),
        (counted, (200,)),
    ],
)
def test_an_integer_that_does_not_fit(function, numbers):
    out = np.zeros(8, "u1")
    with pytest.raises(OverflowError, match="uint8"):
        tk.fuse(function)(np.arange(8, dtype="u1"), *numbers, out=out)
    assert not out.any()


def test_where_python_would_raise_the_ops_result_stands():
    v = np.float32([1])
    for function, numbers, want in [
        (lambda v, a, b: v * (a / b), (1, 0), np.inf),
        (lambda v, a, b: v * (a // b), (1, 0), 0),
        (lambda v, a, b: v * a**b, (-4, 0.5), np.nan),
        (lambda v, a, b: v * a**b, (10.0, 400), np.inf),
        (lambda v, a: v * math.log(a), (0.0,), -np.inf),
    ]:
        assert_same(tk.fuse(function)(v, *numbers), np.float32([want]))


@pytest.mark.parametrize("kind", [float, np.float32, np.float16])
def test_constants_that_differ_only_in_sign(kind):
    def with_sign_of(constant):
        return tk.fuse(lambda v: tk.copysign(v, constant))(np.float32([1]))[0]

    assert [with_sign_of(kind(each)) for each in ("nan", "-nan", "0", "-0")] == [1, -1, 1, -1]


def test_a_function_that_the_first_release_pickled():
    """It was `astype(x**n, "i1", saturate=True) * np.float32(0.5) if x > 0 else math.sqrt(-x)`."""
    function = pickle.loads((Path(__file__).parents[1] / "data/fused_0.1.0.pickle").read_bytes())
    assert_same(function(np.int16([3, 20, -4])), np.float32([4.5, 63.5, 2]))
    assert_same(pickle.loads(pickle.dumps(function))(np.int16([3]), 3), np.float32([13.5]))
