"""The ops that NumPy lacks, against exact rational arithmetic."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from support import (
    ALL_FLOATS,
    ALL_REALS,
    COMPLEX,
    DTYPES,
    FLOATS,
    INTEGERS,
    SUB_BYTE,
    assert_same,
    broadcastable,
    is_float,
    operand_pairs,
    random_shape,
    relaid,
    values,
)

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
        (0.5, "int32", TypeError, "alpha, of type float, .*higher kind.*int32"),
        (np.float16(2), "int32", TypeError, "alpha, of type float16"),
        (1j, "float32", TypeError, "alpha, of type complex"),
        (2, "bool", TypeError, "alpha, of type int"),
        (np.ones(3), "float32", TypeError, "alpha must be a scalar"),
        (300, "int8", OverflowError, "axpy.*300.*int8"),
    ],
)
def test_bad_alpha(alpha, dtype, error, message):
    y = np.ones(3, dtype)
    with pytest.raises(error, match=message):
        tk.axpy(alpha, y, y, out=y)
    assert (y == 1).all()


@pytest.mark.matrix(["fma", "axpy"], ALL_REALS, ["float32"])
def test_products_and_sums_on_every_dtype(op, dtype, rng):
    a, b, c = (values(rng, dtype, 300) for _ in "abc")
    compute = np.float64 if dtype == "float64" else np.float32
    calls = [
        (a[0], b, c),
        (a[1], b[:, None], c[:1, None]),
        (a, b, c),
        (a, b[0], c),
        (a, b[0], c[0]),
    ]
    for args in calls[: 2 if op == "axpy" else None]:
        if is_float(dtype):
            exact = np.vectorize(lambda *each: fused(*each, compute), [compute])
            want = exact(*(np.asarray(each).astype(compute) for each in args)).astype(dtype)
        else:
            want = np.add(np.multiply(args[0], args[1]), args[2])
        assert_same(getattr(tk, op)(*args), want)


@pytest.mark.parametrize("dtype", COMPLEX)
def test_complex_axpy(dtype):
    x, y = np.array([[1 + 2j, -3j], [0.5, 4 - 1j]]).astype(dtype)
    assert_same(tk.axpy(2 - 1j, x, y), np.array([4.5 + 3j, 1 - 7j]).astype(dtype))
    assert_same(tk.axpy(2, x, y), np.array([2.5 + 4j, 4 - 7j]).astype(dtype))


@pytest.mark.parametrize("first", DTYPES)
def test_result_dtypes(first):
    a = np.empty(0, first)
    for b in [*(np.empty(0, dtype) for dtype in DTYPES), 1, 1.0]:
        for ours, numpys in [
            (lambda a, b: tk.fma(a, b, a), lambda a, b: np.add(np.multiply(a, b), a)),
            (lambda a, b: tk.fma(a, a, b), lambda a, b: np.add(np.multiply(a, a), b)),
            (lambda a, b: tk.axpy(True, a, b), np.add),
            (tk.exp_diff, np.hypot),
            (tk.leaky_relu, np.hypot),
        ]:
            try:
                want = numpys(a, b)
            except TypeError:
                with pytest.raises(TypeError):
                    ours(a, b)
            else:
                assert_same(ours(a, b), want)


@pytest.mark.matrix(["leaky_relu"], ALL_FLOATS)
def test_leaky_relu(op, dtype, rng):
    compute = "f8" if dtype == "float64" else "f4"
    for x, slope in [*operand_pairs(rng, dtype), (values(rng, dtype, 999), 0.01)]:
        wide = x.astype(compute)
        want = np.where(wide < 0, wide * np.asarray(slope).astype(compute), wide)
        assert_same(tk.leaky_relu(x, slope), want.astype(dtype))


@pytest.mark.matrix(["add", "subtract"], INTEGERS + SUB_BYTE)
def test_saturating(op, dtype, rng):
    info, function = ml_dtypes.iinfo(dtype), getattr(tk, f"{op}_saturate")
    wide = "i8" if info.bits < 64 else object
    for a, b in operand_pairs(rng, dtype):
        exact = getattr(np, op)(a.astype(wide), b.astype(wide))
        assert_same(function(a, b), np.clip(exact, info.min, info.max).astype(dtype))
    exact = getattr(np, op)(a.astype(wide), 100)
    assert_same(function(a, 100), np.clip(exact, info.min, info.max).astype(dtype))
    for other in (0.5, np.ones(1, "f2")):
        with pytest.raises(TypeError, match=f"{op}_saturate"):
            function(a, other)
