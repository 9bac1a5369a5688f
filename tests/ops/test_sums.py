"""Sums and the other reductions: values, dtypes, errors, and bits that nothing changes."""

import math
import platform
import tracemalloc
import warnings

import numpy as np
import pytest
from support import (
    ALL_REALS,
    COMPLEX,
    DTYPES,
    assert_same,
    broadcastable,
    is_complex,
    is_float,
    random_shape,
    relaid,
    run_python,
    values,
)

import tilekern as tk

SUMS = ["sum", "nansum", "mean", "nanmean", "var", "nanvar", "std", "nanstd"]
EXACT = ["any", "all", "count_nonzero", "max", "nanmax", "nanmin"]
RUNNING = ["cumsum", "nancumsum", "cumprod"]
SHAPES = [
    ((70_001,), None),
    ((300, 257), 0),
    ((300, 257), 1),
    ((5000, 3), 0),
    ((5000, 3), 1),
    ((9, 40, 33), (0, 2)),
]


@pytest.fixture(autouse=True)
def _quiet_about_empty_slices():
    with warnings.catch_warnings(action="ignore"):
        yield


def moderate(rng, dtype, shape, name=""):
    x = rng.uniform(0.5, 1.5, shape) if is_float(dtype) else rng.integers(0, 4, shape) + 0.0
    x = x + 1j * x[..., ::-1] if is_complex(dtype) else x
    if name.startswith("nan") and (is_float(dtype) or is_complex(dtype)):
        x = np.where(rng.random(shape) < 0.2, np.nan, x)
    return np.asarray(x).astype(dtype)


def check_sum(name, x, axis, **kwargs):
    got = getattr(tk, name)(x, axis, **kwargs)
    is_exact = got.dtype.name.startswith(("int", "uint"))
    # Where longdouble is float64, only NumPy's pairwise sums are good enough, so the axis is made contiguous.
    wide = x.astype(
        "i8" if is_exact else "G" if is_complex(x.dtype) else "g", "F" if axis == 0 else "C"
    )
    want = getattr(np, name)(wide, axis, **kwargs)
    want = want if is_exact else want.astype("c16" if want.dtype.kind == "c" else "f8")
    context = f"{name} {x.dtype} {x.shape} {x.strides} {axis} {list(kwargs)}"
    assert np.shape(got) == np.shape(want), context
    if is_exact:
        assert np.array_equal(got, np.asarray(want).astype(got.dtype)), context
        return
    slack = {8: 1e-14, 16: 1e-14}.get(got.dtype.itemsize, 2e-6) if x.dtype != "c8" else 2e-6
    ends = [
        np.asarray(tk.astype(want * (1 + sign * slack), got.dtype)).astype("c16")
        for sign in (-1, 1)
    ]
    got = np.asarray(got).astype("c16")
    real, imag = (
        (part(got) == part(ends[0])) | (part(got) == part(ends[1])) for part in (np.real, np.imag)
    )
    is_close = (
        (real & imag)  # each part is rounded on its own
        | np.isclose(got, want, slack, slack)
        | (np.isnan(got) & np.isnan(ends[1]))
    )
    assert is_close.all(), context


@pytest.mark.matrix(SUMS, DTYPES[:-4] + COMPLEX[1:], ["float32"])
def test_sums_on_every_shape(name, dtype, rng):
    for shape, axis in SHAPES:
        check_sum(name, moderate(rng, dtype, shape, name), axis)


@pytest.mark.parametrize(
    ("name", "dtype"), [("sum", "f8"), ("nanmean", "f4"), ("nanvar", "f8"), ("sum", "i2")]
)
def test_any_layout_axes_and_keywords(name, dtype, threads, rng):
    for _ in range(120):
        shape = random_shape(rng, rng.choice([60, 5000, 300_000], p=[0.4, 0.55, 0.05]))
        x = relaid(rng, moderate(rng, dtype, shape, name))
        axis = (
            tuple(np.flatnonzero(rng.random(x.ndim) < 0.5).tolist()) if rng.random() < 0.8 else None
        )
        kwargs = {"keepdims": rng.random() < 0.5}
        if rng.random() < 0.3:
            kwargs["where"] = np.asarray(rng.random(broadcastable(rng, shape)) < 0.7)
        if rng.random() < 0.3:
            kwargs |= {"sum": {"initial": 5}, "nanvar": {"ddof": 1}}.get(name, {})
        check_sum(name, x, axis, **kwargs)


@pytest.mark.parametrize("name", [*SUMS, *RUNNING, "prod", "nanprod", "any", "count_nonzero"])
def test_result_dtypes(name):
    for dtype in DTYPES:
        x, is_odd = np.ones((0, 2), dtype), np.dtype(dtype).type.__module__ == "ml_dtypes"
        if is_odd and name not in ("sum", "prod", "cumsum") and not is_float(dtype):
            continue  # NumPy's mean of sub-byte integers wraps, and its variance of complex32 is complex
        assert getattr(tk, name)(x, 1).dtype == getattr(np, name)(x, 1).dtype, dtype


@pytest.mark.matrix(EXACT, ALL_REALS, ["float32"])
def test_exact_reductions(name, dtype, rng):
    for shape, axis in SHAPES:
        x = values(rng, dtype, shape)
        x[rng.random(shape) < {"any": 0.99, "all": 0}.get(name, 0.3)] = 0
        wide = x.astype("f8") if is_float(dtype) else x.astype("i1") if x.dtype.kind == "V" else x
        wide = np.where(wide == wide, wide, np.nan) if is_float(dtype) else wide
        np.testing.assert_array_equal(
            getattr(tk, name)(x, axis).astype(wide.dtype if "m" in name else int),
            getattr(np, name)(wide, axis),
        )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("shape", "axis"), [((2**21,), 0), ((2**19, 3), 0), ((2**14, 70), 0), ((40, 9, 3001), (0, 2))]
)
def test_the_error_bound(shape, axis, dtype, rng):
    for x in np.full(shape, 0.1, dtype), rng.uniform(0, 1, shape).astype(dtype):
        rows = np.moveaxis(x, axis, np.arange(-np.size(axis), 0)).reshape(np.size(x.sum(axis)), -1)
        exact = np.array([math.fsum(row) for row in rows.tolist()])
        bound = (16 + np.log2(rows.shape[1])) * np.finfo(dtype).eps / 2 * exact
        assert (abs(tk.sum(x, axis) - exact) <= bound).all()


@pytest.mark.parametrize("name", ["sum", "nanstd", "prod", "softmax", "logsumexp"])
def test_bits_depend_on_neither_threads_nor_batch(name, threads_restored, rng):
    function = getattr(tk, name)
    for rows, length in (3000, 5), (999, 31), (700, 100), (90, 4099), (5, 70_001), (3, 300_001):
        x = (1 + rng.normal(size=(rows, length)) / 999).astype("f4")
        tk.set_num_threads(1)
        want = [function(x, axis) for axis in (1, 0, None)]
        for count in (2, 7):
            tk.set_num_threads(count)
            for axis, each in zip((1, 0, None), want, strict=True):
                assert_same(function(x, axis), each, (length, axis))
        assert_same(function(x[2], -1), want[0][2], length)
        assert_same(function(x[:3:2, None], -1)[1, 0], want[0][2], length)


def test_bits_do_not_depend_on_the_cpu():
    source = """
        x = np.random.default_rng(0).normal(size=(301, 1003))
        for function in (tk.sum, tk.var):
            print([function(x.astype(dtype), axis).tobytes() for dtype in "fd" for axis in (0, 1)])
        """
    oldest = "x86-64-v2" if platform.machine() == "x86_64" else ""
    assert run_python(source, TILEKERN_CPU=oldest).stdout == run_python(source).stdout


def test_hard_cases():
    x = np.tile(np.float32([1, 3, np.nan]), 2**22)
    assert (tk.nanmean(x), tk.nanstd(x)) == (2, 1)
    assert tk.var([2, 6], ddof=3) == np.inf
    assert np.isnan(tk.nanvar([2, np.nan, 6], correction=2))
    assert tk.var(np.float16([60000, 60000, 60032, 60032])) == 256
    assert tk.sum([np.inf, *[1.0] * 9999]) == np.inf
    assert not np.signbit(tk.sum([-0.0]))
    assert tk.prod([1e-200, 1e200] * 64) == pytest.approx(1)
    assert tk.prod(np.array([[1e200, 1e200, 0.0] * 20, [2.0] * 60]), 1)[1] == 2.0**60
    assert tk.nanargmax([[np.nan, np.nan], [np.nan, 1]], 1, fill=-1).tolist() == [-1, 1]
    assert tk.mean(np.full(9, 7, "int4")) == 7


@pytest.mark.parametrize("name", [*SUMS, "prod", "any", "all", "count_nonzero", "cumsum"])
def test_nothing_to_reduce(name):
    for shape, axis in ((0,), None), ((0, 3), 0), ((0, 3), 1), ((0, 0), 0):
        x = np.ones(shape, "f4")
        want = getattr(np, name)(x, axis)
        # Before NumPy 2.3, a whole array's count is Python's integer.
        assert_same(getattr(tk, name)(x, axis), np.intp(want) if type(want) is int else want)


def test_keywords_as_in_numpy():
    x, small = np.array([100.5, 100.5, 100.5]), np.int8([100, 100, 100])
    for name, array, kwargs in [
        ("sum", x, {"dtype": "i8"}),
        ("sum", small, {"dtype": "i1"}),
        ("sum", small, {"dtype": bool}),
        ("sum", small, {"initial": 1.7}),
        ("sum", x, {"where": [1, 0, 1]}),
        ("prod", small, {"initial": 2, "where": [True, False, True]}),
        ("mean", small, {"dtype": "i1"}),
        ("var", x, {"mean": np.array([1.0])}),
        ("max", x, {"initial": 3, "where": False}),
        ("min", x[:0], {"initial": 3}),
        ("all", x * [1, 0, 1], {"where": [True, False, True]}),
        ("cumsum", small, {"dtype": "f4"}),
    ]:
        assert_same(getattr(tk, name)(array, **kwargs), getattr(np, name)(array, **kwargs), name)
    for array, dtype in (x, "i8"), (small, "i1"), (np.float16([6e4] * 3), "f4"):
        assert_same(tk.sum(array, out=np.zeros((), dtype)), np.sum(array, out=np.zeros((), dtype)))


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (np.exceptions.AxisError, lambda x, out: tk.sum(x, 2, out=out)),
        (ValueError, lambda x, out: tk.mean(x, (0, 0), out=out)),
        (ValueError, lambda x, out: tk.var(x, 1, out=out)),
        (ValueError, lambda x, out: tk.sum(x[:0], 0, out=out[1:])),
        (ValueError, lambda x, out: tk.sum(x[:1], 0, out=out, where=x > 0)),
        (TypeError, lambda x, out: tk.sum(x, 0, out=out, where=x)),
        (TypeError, lambda x, out: tk.sum(x, 0, out=out, initial=1j)),
        (ValueError, lambda x, out: tk.max(x, 0, out=out, where=x > 0)),
        (ValueError, lambda x, out: tk.nanmax(x[:0], 0, out=out)),
        (ValueError, lambda x, out: tk.std(x, 0, out=out, ddof=1, correction=1)),
        (ValueError, lambda x, out: tk.cumsum(x, out=out)),
        (ValueError, lambda x, out: tk.cumsum(x[0, :1], 0, out=out)),
        (TypeError, lambda x, out: tk.cumsum(x[0], (0,), out=out)),
        (ValueError, lambda x, out: tk.cumulative_sum(x)),
        (ValueError, lambda x, out: tk.softmax(x[:0], 0)),
        (ValueError, lambda x, out: tk.softmax(x[0, :1], 0, out)),
        (ValueError, lambda x, out: tk.top_k(x, 4)),
        (TypeError, lambda x, out: tk.top_k(x, 1.0)),
    ],
)
def test_errors_come_before_any_write(error, call):
    out = np.zeros(3)
    with pytest.raises(error):
        call(np.ones((2, 3)), out)
    assert not out.any()


def test_a_variance_copies_nothing():
    x = np.ones((2000, 2000), "f4")
    for axis in (0, 1, None):
        tk.nanvar(x, axis)
        tracemalloc.start()
        tk.nanvar(x, axis)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < x.nbytes / 8


@pytest.mark.parametrize("shape", [(2**20 + 77, 1), (70_001, 130), (3, 70_001)])
def test_a_count_does_not_wrap(shape, threads):
    x = np.ones(shape, bool)
    for axis in 0, 1, None:
        assert np.array_equal(tk.count_nonzero(x, axis), np.count_nonzero(x, axis))
