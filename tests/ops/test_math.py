"""The inexact functions of one operand: their bounds and their special values."""

import functools
import math
from pathlib import Path

import accuracy
import functions
import ml_dtypes
import mpmath as mp
import numpy as np
import pytest
from functions import BOUNDS, EXACT
from support import (
    ALL_FLOATS,
    COMPLEX,
    PARTS,
    assert_same,
    bits_in,
    every_value,
    from_parts,
    specials,
    values,
)

import tilekern as tk

WIDE = ["float32", "float64"]
IN_FLOAT64 = {
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: np.where(x < 0, np.exp(x), 1) / (1 + np.exp(-abs(x))),
    **{name: np.vectorize(getattr(math, name)) for name in ("erf", "erfc")},
}


def in_float64(name, x):
    return (IN_FLOAT64.get(name) or getattr(np, name))(x.astype("f8"))


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize("name", EXACT)
def test_bounds_and_special_values(name, dtype, request):
    function = getattr(tk, name)
    x = functions.inputs(name, dtype, 5000 if request.config.getoption("full") else 250)
    exact, odd = [[EXACT[name](mp.mpf(each))] for each in x.tolist()], specials(dtype)
    want = in_float64(name, odd).astype(dtype)
    is_exact = ~np.isfinite(want) | (want == 0) | (odd == 0) | ~np.isfinite(odd)
    for precision, bound in ("high", BOUNDS[name]), ("fast", 4):
        errors = accuracy.ulp_errors(function(x, precision=precision), exact)
        assert errors.max() < bound, x[errors.argmax()]
        assert_same(function(odd, precision=precision)[is_exact], want[is_exact], precision)
    mixed = np.concatenate([x[::9], odd])
    assert_same(function(mixed), np.array([function(each) for each in mixed]), "among others")


@pytest.mark.matrix(
    list(EXACT), [name for name in ALL_FLOATS if bits_in(name) <= 16], ["float16", "bfloat16"]
)
def test_every_narrow_input(name, dtype):
    x = np.resize(every_value(dtype), 2**16)
    got, want = getattr(tk, name)(x), in_float64(name, x)
    # It underflows as in the compute type, which shows where a dtype has no zero.
    want[want.astype("f4") == 0] *= 0
    low, high = (tk.astype(want * (1 + sign * 2.0**-18), dtype) for sign in (-1, 1))
    assert_same(
        np.where((got == low) & (low != high), high, got), high, signed_zeros=bits_in(dtype) > 8
    )


@pytest.mark.parametrize("name", sorted(each for each in EXACT if hasattr(np, each)))
def test_numpys_validation_tables(name):
    path = Path(np.__file__).parent / f"_core/tests/data/umath-validation-set-{name}.csv"
    rows = [
        line.split(",") for line in path.read_text().splitlines() if line.startswith("np.float")
    ]
    for dtype, bits in ("float32", "u4"), ("float64", "u8"):
        table = np.array(
            [[int(each, 16) for each in row[1:3]] for row in rows if dtype in row[0]], bits
        )
        x, want = table.view(dtype).T
        np.testing.assert_array_max_ulp(getattr(tk, name)(x), want, 1)


@pytest.mark.parametrize("dtype", WIDE)
def test_what_is_exact_stays_exact(dtype):
    info = np.finfo(dtype)
    n = np.arange(info.minexp - info.nmant, info.maxexp).astype(dtype)
    powers, whole = np.ldexp(np.ones_like(n), n.astype(int)), np.arange(-250, 251, dtype=dtype)
    tens = np.arange(11 if dtype == "float32" else 23)
    assert_same(tk.exp2(n), powers)
    assert_same(tk.log2(powers), n)
    assert_same(tk.log10(np.array([10 ** int(each) for each in tens], dtype)), tens.astype(dtype))
    assert_same(tk.cbrt(whole * whole * whole), whole)
    assert_same(tk.rsqrt(powers[n % 2 == 0]), 1 / np.sqrt(powers[n % 2 == 0]))
    near = (np.pi / 2 * np.arange(4)[:, None] + np.linspace(-1e-3, 1e-3, 9999)).astype(dtype)
    for precision in ("high", "fast"):
        for function, x in (tk.sin, near), (tk.cos, near), (tk.tanh, near * 9), (tk.erf, near * 3):
            assert abs(function(x, precision=precision)).max() == 1


ON_COMPLEX = {
    "square": lambda z: z * z,
    "reciprocal": lambda z: 1 / z,
    "sign": mp.sign,
    "absolute": abs,
    "angle": mp.arg,
    **{name: getattr(mp, name) for name in ("sqrt", "exp", "log")},
}


@pytest.mark.matrix(list(ON_COMPLEX), COMPLEX, ["complex64", "complex128"])
def test_complex_functions(name, dtype, rng):
    info, function = ml_dtypes.finfo(PARTS[dtype]), getattr(tk, name)
    circle = np.exp(1j * rng.uniform(-4, 4, 300))
    scales = 1, 1 + 1e-3 * rng.normal(size=300), float(info.max), 3 * float(info.tiny)
    far = np.log(float(info.max)) + 0.3 + 1j * rng.uniform(-4, 4, 300)
    z = np.concatenate(
        [
            values(rng, dtype, 900),
            *((circle * each).astype(dtype) for each in scales),
            far.astype(dtype),
        ]
    )
    z = z[
        np.isfinite(z)
        & (z.astype("c16").imag != 0)
        & ((name != "exp") | (abs(z.astype("c16").real) < 999))
    ]
    with mp.workprec(300):
        exact = [ON_COMPLEX[name](mp.mpc(each)) for each in z.astype("c16").tolist()]
    error = accuracy.normwise_error(function(z), exact, float(info.tiny), float(info.max))
    assert error <= 2 * float(info.eps)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("name", ["sqrt", "exp", "log", "absolute", "angle", "sign"])
def test_complex_special_values_and_cuts(name, dtype):
    z = specials(dtype)
    got, want = getattr(tk, name)(z), getattr(np, name)(z)
    has_open_signs = np.isnan(z) | (np.isinf(z.imag) & (name == "exp"))
    for part in (np.real, np.imag):
        a, b = (np.where(has_open_signs, abs(part(each)), part(each)) for each in (got, want))
        np.testing.assert_allclose(a, b, 1e-6)
        assert_same(a[b == 0], b[b == 0])


def test_fast_is_for_every_inexact_function_and_is_checked():
    for name in [*EXACT, "float_power"]:
        call = functools.partial(getattr(tk, name), *[np.empty(0)] * (1 + (name == "float_power")))
        assert call(precision="fast").dtype == "f8"
        with pytest.raises(ValueError, match="precision"):
            call(precision="low")
    assert from_parts(np.float32(3), np.float32(4), "c8") == tk.sqrt(np.complex64(-7 + 24j))
