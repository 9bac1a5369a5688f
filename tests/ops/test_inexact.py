"""The error bounds, and the special values, of the ops that do not give NumPy's bits."""

import accuracy
import ml_dtypes
import numpy as np
import pytest
from support import (
    ALL_FLOATS,
    COMPLEX,
    PARTS,
    assert_same,
    bits_in,
    operand_pairs,
    random_bits,
    specials,
    values,
)

import tilekern as tk

WIDE = ["float32", "float64"]


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize("op", accuracy.EXACT)
def test_ulp_bounds(op, dtype, request):
    a, b, exact = accuracy.cases(op, dtype, 10_000 if request.config.getoption("full") else 1000)
    errors = accuracy.ulp_errors(getattr(tk, op)(a, b), exact)
    worst = errors.argmax()
    assert errors[worst] <= accuracy.BOUNDS[op], (a[worst], b[worst])


def in_float64(op, a, b):
    """The result, and the size of its largest term. Arrays of one shape avoid NumPy's shortcuts."""
    compute = "f8" if a.dtype == "f8" else "f4"
    a, b = (
        np.where(x == x, x, np.nan)
        for x in np.broadcast_arrays(a.astype(compute), b.astype(compute))
    )
    gap = (a - b).astype("f8")
    a, b = a.astype("f8"), b.astype("f8")
    if op.startswith("logaddexp"):
        rest = getattr(np, op)(0, np.where(a == b, 0, -abs(gap)))
        return np.maximum(a, b) + rest, np.maximum(abs(np.maximum(a, b)), rest)
    want = np.exp(gap) if op == "exp_diff" else getattr(np, op)(a, b)
    return want, abs(want)


@pytest.mark.matrix(list(accuracy.EXACT), ALL_FLOATS, WIDE)
def test_every_kind_of_value(op, dtype, rng):
    """A narrow result must be the rounding of a float32 that is within the bound."""
    info = np.finfo("f8" if dtype == "float64" else "f4")
    for a, b in operand_pairs(rng, dtype):
        got = getattr(tk, op)(a, b)
        want, size = in_float64(op, a, b)
        slack = (accuracy.BOUNDS[op] + 1) * np.maximum(
            size * float(info.eps), float(info.smallest_subnormal)
        )
        slack[~np.isfinite(want) | (size == 0)] = 0
        ends = [(want + sign * slack).astype(dtype) for sign in (-1, 1)]
        is_close = (ends[0] <= got) & (got <= ends[1]) | (got == ends[0]) | (got == ends[1])
        is_close |= np.isnan(got) & (np.isnan(ends[0]) | np.isnan(ends[1]))
        assert is_close.all(), [
            each[~is_close][:3] for each in np.broadcast_arrays(a, b, got, want)
        ]
        if op in ("power", "arctan2", "hypot"):
            assert_same(got[want == 0], want[want == 0].astype(dtype))


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize("op", ["power", "arctan2", "fmod", "floor_divide", "logaddexp"])
def test_no_element_depends_on_its_neighbours(op, dtype, rng):
    a, b, function = values(rng, dtype, 1500), values(rng, dtype, 1500), getattr(tk, op)
    alone = np.array([function(*pair) for pair in zip(a, b, strict=True)])
    assert_same(function(a, b), alone)
    assert_same(function(a[:, None], np.repeat(b[:, None], 40, 1))[:, 7], alone)
    assert_same(function(np.repeat(a[:, None], 40, 1), b[:, None])[:, 7], alone)


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize("exponent", [-4, -3, -2, -1, -0.5, 0, 0.5, 1, 2, 3, 4])
def test_a_small_exponent_gives_the_same_bits_as_a_number_and_among_others(exponent, dtype, rng):
    x = np.concatenate([specials(dtype), values(rng, dtype, 3000)])
    others = np.where(rng.random((x.size, 3)) < 0.5, 2.7, rng.integers(-5, 5, (x.size, 3)) / 2)
    others[:, 1] = exponent
    got = tk.power(x, exponent)
    assert_same(got, tk.power(x[:, None], others.astype(dtype))[:, 1])
    want = in_float64("power", x, np.full_like(x, exponent))[0].astype(dtype)
    np.testing.assert_allclose(got, want, 3e-7, np.finfo(dtype).smallest_subnormal)
    assert_same(got[want == 0], want[want == 0])


def test_fast_power_keeps_its_bound():
    a, b, exact = accuracy.cases("power", "float32", 1000)
    got = tk.power(a, b, precision="fast")
    assert (accuracy.ulp_errors(got, exact) <= 2 + 3 * abs(b * np.log2(abs(a)))).all()
    assert "power_fast" in tk.explain(tk.power, a, b, precision="fast").variant
    x = specials("f4")
    want = tk.power(x[:, None], x)
    is_special = ~np.isfinite(x[:, None] * x) & ~(np.isfinite(x[:, None]) & np.isfinite(x)) | (
        x == 0
    )
    assert_same(tk.power(x[:, None], x, precision="fast")[is_special], want[is_special])


@pytest.mark.matrix(["fmod", "remainder"], ALL_FLOATS, WIDE)
def test_fast_remainders_keep_their_bound(op, dtype, rng):
    for a, b in operand_pairs(rng, dtype):
        got, want = getattr(tk, op)(a, b, precision="fast"), getattr(np, op)(a, b)
        x, y = (each.astype("f8") for each in np.broadcast_arrays(a, b))
        is_huge = (
            (abs(x / y) >= 2.0 ** (52 if dtype == "float64" else 23)) & np.isfinite(x) & (y != 0)
        )
        assert_same(got[~is_huge], want[~is_huge])
        if dtype != "float8_e8m0fnu":  # which has no zero
            assert (abs(got.astype("f8")) <= abs(y))[is_huge].all()


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize("op", ["fmod", "remainder", "floor_divide"])
def test_quotients_of_every_size(op, dtype, rng):
    b = random_bits(rng, dtype, 200_000)
    whole = np.round(2 ** rng.uniform(0, 70, b.size)).astype(dtype) * b
    for a in (whole, np.nextafter(whole, 0), -np.nextafter(whole, np.inf), b[::-1]):
        assert_same(getattr(tk, op)(a, b), getattr(np, op)(a, b))


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
@pytest.mark.parametrize("op", ["floor_divide", "remainder", "gcd"])
def test_integer_quotients_of_every_size(op, dtype, rng):
    a, b = (
        random_bits(rng, dtype, 99_999) >> rng.integers(0, bits_in(dtype), 99_999, dtype)
        for _ in "ab"
    )
    for dividend in (a, a // b * b, a // b * b - 1):
        assert_same(getattr(tk, op)(dividend, b), getattr(np, op)(dividend, b))
        assert_same(
            getattr(tk, op)(dividend[:999], b[:99, None]),
            getattr(np, op)(dividend[:999], b[:99, None]),
        )


def test_precision_is_checked_and_may_change_nothing():
    assert_same(tk.divide([1.0, 2.0], 3, precision="fast"), np.divide([1.0, 2.0], 3))
    assert_same(tk.power([3, 4], 2, precision="fast"), np.array([9, 16]))
    with pytest.raises(ValueError, match="precision must be"):
        tk.divide(1, 2, precision="low")


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("op", ["multiply", "divide", "power", "fma"])
def test_complex_errors_are_no_larger_than_numpys(op, dtype):
    (args, exact), info = accuracy.complex_cases(op, dtype, 1500), ml_dtypes.finfo(PARTS[dtype])
    got, want = getattr(tk, op)(*args), accuracy.numpy_complex(op)(*args)
    assert got.dtype == want.dtype
    ours, numpys = (
        accuracy.normwise_error(z, exact, float(info.tiny), float(info.max)) for z in (got, want)
    )
    assert ours <= numpys + float(info.eps)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("op", ["multiply", "divide", "power"])
def test_complex_special_values(op, dtype):
    z = specials(dtype)
    a, b = (each.copy() for each in np.broadcast_arrays(z[:, None], z))
    got, want = getattr(tk, op)(a, b), getattr(np, op)(a, b)
    # C leaves the power of an infinite or NaN operand open.
    is_defined = np.isfinite(a) & np.isfinite(b) | (b == 0) | (op != "power")
    is_close = np.ones(a.shape, bool)
    slack = np.where(np.isfinite(want), 1e-6 * abs(want), 0)
    for part in (np.real, np.imag):
        is_close &= np.isclose(part(got), part(want), 0, slack, equal_nan=True)
    assert is_close[is_defined].all(), [
        each[is_defined & ~is_close][:5] for each in (a, b, got, want)
    ]
