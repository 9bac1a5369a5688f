"""The exact functions of one operand, those with two results, and those that choose."""

import itertools

import numpy as np
import pytest
from functions import EXACT as INEXACT
from support import (
    ALL_FLOATS,
    ALL_REALS,
    COMPLEX,
    DTYPES,
    assert_same,
    bits_in,
    every_value,
    is_complex,
    operand_pairs,
    specials,
    values,
)

import tilekern as tk

EXACT = """
    negative positive absolute fabs sign signbit square reciprocal sqrt conjugate floor ceil trunc rint
    isnan isinf isfinite spacing logical_not invert bitwise_count deg2rad rad2deg radians degrees modf frexp
""".split()  # noqa: SIM905
ON_COMPLEX = "negative positive conjugate isnan isinf isfinite".split()  # noqa: SIM905


def as_tuple(results):
    return results if type(results) is tuple else (results,)


def samples(rng, dtype):
    if bits_in(dtype) <= 16:
        return np.resize(every_value(dtype), 2**16 + 5)
    return np.concatenate([specials(dtype), values(rng, dtype, 20_001)])


def reference(name, *args, **kwargs):
    """NumPy's results, but for the documented differences."""
    want = as_tuple(getattr(np, name)(*args, **kwargs))
    if name == "reciprocal" and want[0].dtype.kind in "iu":
        return (np.where(args[0] == 0, 0, want[0]),)
    if name == "frexp":
        return want[0], np.where(np.isfinite(want[0]), want[1], 0)
    return want


def check(name, *args, **kwargs):
    context = f"{name} {[getattr(each, 'dtype', each) for each in args]} {kwargs}"
    try:
        want = reference(name, *args, **kwargs)
    except TypeError:
        with pytest.raises(TypeError):
            getattr(tk, name)(*args, **kwargs)
        return
    for pair in zip(as_tuple(getattr(tk, name)(*args, **kwargs)), want, strict=True):
        assert_same(*pair, context, signed_zeros=name != "clip")


def test_every_ufunc_and_alias_is_there():
    left_out = {"isnat", "matmul", "matvec", "vecdot", "vecmat"}
    for name in np.__all__:
        ufunc = vars(np).get(name)
        if isinstance(ufunc, np.ufunc) and name not in left_out:
            assert getattr(tk, name).__name__ == ufunc.__name__


@pytest.mark.matrix(EXACT, ALL_REALS, ["float32", "float16", "bfloat16"])
def test_values(name, dtype, rng):
    check(name, samples(rng, dtype))


@pytest.mark.matrix(["spacing", "sign", "negative", "absolute"], ALL_FLOATS)
def test_signs_in_odd_formats(name, dtype, rng):
    check(name, samples(rng, dtype))


@pytest.mark.matrix(ON_COMPLEX, COMPLEX)
def test_complex_values(name, dtype, rng):
    check(name, samples(rng, dtype))


@pytest.mark.parametrize("name", [*EXACT, *(each for each in INEXACT if hasattr(np, each))])
def test_result_dtypes_and_refusals(name):
    takes_complex = name in [
        *ON_COMPLEX,
        "square",
        "reciprocal",
        "sign",
        "absolute",
        "sqrt",
        "exp",
        "log",
    ]
    for dtype in DTYPES:
        if is_complex(dtype) and not takes_complex:
            with pytest.raises(TypeError, match="complex"):
                getattr(tk, name)(np.empty(0, dtype))
        else:
            check(name, np.empty(0, dtype))


@pytest.mark.matrix(["divmod"], ["int8", "uint16", "int64", "bfloat16", "float32", "float64"])
def test_two_results_of_two(name, dtype, rng):
    for pair in operand_pairs(rng, dtype)[2:]:
        check(name, *pair)
    a, b = pair
    outs = np.zeros_like(a), np.zeros_like(a)
    assert all(x is y for x, y in zip(tk.divmod(a, b, *outs), outs, strict=True))
    assert_same(outs[1], a % b)


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float16", "bfloat16", "float32", "float64"])
def test_ldexp(dtype, rng):
    x = samples(rng, dtype)
    for reach in (20, 300, 2200, 2**31):
        check("ldexp", x, rng.integers(-reach, reach, x.size, "i4"))
    if dtype == "float32":
        check("ldexp", x, rng.integers(-(2**40), 2**40, x.size))
        assert tk.ldexp(np.float32([2.0**-149, 0, 3]), [276, 999, -150]).tolist() == [
            2.0**127,
            0,
            2.0**-148,
        ]


@pytest.mark.parametrize(
    "dtype", ["int8", "uint64", "float8_e5m2", "bfloat16", "float16", "float32", "complex64"]
)
def test_choosing(dtype, rng):
    x, y, z = values(rng, dtype, (3, 70, 101))
    check("where", values(rng, "f4", x.shape), x, y)
    check("where", rng.random(101) < 0.5, x, 1)
    check("isclose", x, y)
    check("isclose", x, x * np.ones((), dtype), equal_nan=True)
    check("isclose", x, 3.0, 0.3, 1)
    assert tk.allclose(x, x.copy(), equal_nan=True) is True
    assert tk.allclose(x, y) is False
    if not is_complex(dtype):
        for bounds in (y, z), (1, 5), (5, 1), (None, z[0]), (2, None), (None, None), (np.nan, 1):
            check("clip", x, *bounds)


def test_dtypes_of_where_and_clip():
    operands = [
        *(np.empty(0, dtype) for dtype in ALL_REALS if "float" in dtype or bits_in(dtype) >= 8),
        True,
        1,
        1.0,
    ]
    for a, b in itertools.product(operands, operands):
        check("where", np.empty(0, bool), a, b)
        check("isclose", np.empty(0, np.asarray(a).dtype), b)
        check("clip", np.empty(0, np.asarray(a).dtype), b, b)


def test_the_other_ways_to_call_them():
    x = np.int8([-100, 0, 100])
    assert tk.clip(x, min=-1000, max=50).tolist() == [-100, 0, 50]
    assert tk.clip(x, a_max=1000, a_min=0).tolist() == [0, 0, 100]
    with pytest.raises(ValueError, match="a_min or min, not both"):
        tk.clip(x, 1, 2, min=1)
    with pytest.raises(OverflowError):
        tk.where(x > 0, x, 300)
    assert tk.where(x)[0].tolist() == [0, 2]
    with pytest.raises(ValueError, match="both or neither"):
        tk.where(x, x)
    assert tk.allclose([], []) is True


@pytest.mark.parametrize("dtype", ["int16", "float16", "bfloat16", "float32", "float64"])
def test_round(dtype, rng):
    x = samples(rng, dtype)
    for decimals in (0, 2, -1):
        want = np.round(x, decimals)
        overflows = ~np.isfinite(want) & (decimals > 0)
        assert_same(tk.round(x, decimals), np.where(overflows, x, want), decimals)


@pytest.mark.parametrize(
    "dtype", ["float8_e5m2", "bfloat16", "float16", "float64", "complex64", "int8"]
)
def test_nan_to_num(dtype, rng):
    x = samples(rng, dtype)
    wide = x.astype("f4") if x.dtype.type.__module__ == "ml_dtypes" else x
    options = {"nan": np.inf, "posinf": 7, "neginf": -2.0}
    assert_same(tk.nan_to_num(x, **options), np.nan_to_num(wide, **options).astype(dtype))
    want = tk.nan_to_num(x)
    assert np.isfinite(want).all()
    assert wide is not x or (want == np.nan_to_num(x)).all()
    assert tk.nan_to_num(x, copy=False) is x
    assert_same(x, want)


@pytest.mark.parametrize("order", ["K", "A", "C", "F", "f", None])
def test_order(order):
    for x in np.ones((3, 4, 5)), np.ones((3, 4, 5)).T, np.ones((3, 4, 5)).swapaxes(0, 1):
        assert tk.add(x, x, order=order).strides == np.add(x, x, order=order).strides
        assert tk.astype(x, "f4", order=order).strides == x.astype("f4", order=order or "K").strides
