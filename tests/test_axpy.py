"""axpy against exact rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from support import FLOATS, INTEGERS, assert_same, broadcastable, random_shape, relaid, values

import tilekern as tk


def rounded(exact, dtype):
    """The nearest float32 or float64, ties to even."""
    if abs(exact) >= 2 ** np.finfo(dtype).maxexp * (
        1 - Fraction(float(np.finfo(dtype).epsneg)) / 2
    ):
        return dtype(np.inf if exact > 0 else -np.inf)
    guess = dtype(min(max(float(exact), np.finfo(dtype).min), np.finfo(dtype).max))
    near = [guess, np.nextafter(guess, dtype(np.inf)), np.nextafter(guess, dtype(-np.inf))]
    return min(
        filter(np.isfinite, near),
        key=lambda v: (abs(Fraction(float(v)) - exact), v.view(f"u{v.itemsize}") & 1),
    )


def fused(a, b, c, compute):
    a, b, c = float(compute(a)), float(b), float(c)
    if not np.isfinite([a, b, c]).all():
        return compute(c if np.isfinite([a, b]).all() else a * b + c)
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    return (
        np.copysign(rounded(exact, compute), -1 if exact < 0 else 1)
        if exact
        else compute(a * b + c)
    )


@pytest.mark.parametrize("x_dtype", FLOATS)
@pytest.mark.parametrize("y_dtype", FLOATS)
def test_rounded_once_in_the_compute_type(x_dtype, y_dtype, rng):
    x, y = values(rng, x_dtype, 400), values(rng, y_dtype, 400)
    result = (x + y).dtype
    compute = np.float64 if result == np.float64 else np.float32
    for alpha in (0.1, np.float64(-1 / 3), 3, 1e6):
        want = np.array([fused(alpha, *pair, compute) for pair in zip(x, y, strict=True)], compute)
        assert_same(tk.axpy(alpha, x, y), want.astype(result), f"alpha {alpha}")


def test_the_product_is_not_rounded():
    near_one = 1 + 2.0**-12
    assert tk.axpy(near_one, np.float32([near_one]), np.float32([-1 - 2.0**-11])) == 2.0**-24


def test_zero_passes_on_nan_and_inf():
    assert np.isnan(tk.axpy(0, [np.nan, np.inf], [1, 1])).all()


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap(dtype, rng):
    x, y = values(rng, dtype, 1000), values(rng, dtype, 1000)
    assert_same(tk.axpy(101, x, y), 101 * x + y)
    assert_same(tk.axpy(np.int64(-3), x, y), y - 3 * x)


def test_bool():
    x, y = np.array([[False, False, True, True], [False, True, False, True]])
    assert_same(tk.axpy(True, x, y), x | y)
    assert_same(tk.axpy(False, x, y), y)


def test_broadcast_and_in_place(threads, rng):
    for _ in range(60):
        shape = random_shape(rng, 100_000)
        x, y = (
            relaid(rng, rng.integers(-99, 99, s).astype("f4"))
            for s in (broadcastable(rng, shape), shape)
        )
        want = np.asarray(0.5 * x + y)
        assert_same(tk.axpy(2, y, x), 2 * y + x)
        assert tk.axpy(0.5, x, y, out=y) is y
        assert_same(y.astype("f4"), want)


@pytest.mark.parametrize(
    ("alpha", "dtype", "error", "message"),
    [
        (0.5, "int32", TypeError, "alpha is of kind float.*int32"),
        (np.float16(2), "int32", TypeError, "alpha is of kind float"),
        (1j, "float32", TypeError, "alpha is of kind complex"),
        (2, "bool", TypeError, "alpha is of kind int"),
        (np.ones(3), "float32", TypeError, "alpha must be a scalar"),
        (300, "int8", OverflowError, "axpy.*300.*int8"),
    ],
)
def test_bad_alpha(alpha, dtype, error, message):
    y = np.ones(3, dtype)
    with pytest.raises(error, match=message):
        tk.axpy(alpha, y, y, out=y)
    assert (y == 1).all()
