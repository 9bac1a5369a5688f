"""The public functions of data analysis, on every real dtype and on other libraries' arrays."""

import warnings

import ml_dtypes
import numpy as np
import pytest
from support import assert_same

import tilekern as tk

WIDE = ["f8", "f4", "i8", "i4", "u4", "i2", "u1", ">f4"]
NARROW = [
    np.float16,
    ml_dtypes.bfloat16,
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float4_e2m1fn,
    ml_dtypes.int4,
]


def data(rng, dtype, shape):
    """Return an array, and the same numbers in a dtype that NumPy has."""
    a = (abs(rng.normal(size=shape)) * 2 - ("u" not in np.dtype(dtype).name)).astype(dtype)
    return a, a.astype(np.int8 if dtype is ml_dtypes.int4 else np.float32) if dtype in NARROW else a


@pytest.mark.parametrize("shape", [(7, 9), (60, 700)])
@pytest.mark.parametrize("dtype", WIDE + NARROW)
def test_ordering_and_selecting(dtype, shape, rng):
    a, wide = data(rng, dtype, shape)
    for axis in 0, -1, None:
        assert_same(tk.sort(a, axis), np.sort(wide, axis).astype(dtype), signed_zeros=False)
        assert_same(tk.argsort(a[::-1], axis), np.argsort(wide[::-1], axis, "stable"))
        expected = np.median(wide, axis)
        assert_same(tk.median(a, axis), expected.astype(dtype) if dtype in NARROW[:4] else expected)
        assert_same(tk.percentile(a, [10, 75], axis), np.percentile(wide, [10, 75], axis))
    assert_same(tk.flatnonzero(a.T), np.flatnonzero(wide.T))
    assert_same(np.array(tk.nonzero(a)), np.array(np.nonzero(wide)))
    for mask, axis in (wide[:, 0] > 1, 0), (a[0], 1), (wide.ravel() > 1, None):
        assert_same(tk.compress(mask, a, axis), a.take(np.flatnonzero(mask), axis))


@pytest.mark.parametrize("length", [20, 5000])
@pytest.mark.parametrize("dtype", WIDE + NARROW)
def test_counts_and_windows(dtype, length, rng):
    (a, wide), k = data(rng, dtype, length), rng.integers(0, 9, length)
    for got, want in zip(tk.histogram(a, 7), np.histogram(wide, 7), strict=True):
        assert np.array_equal(got, want)
    np.testing.assert_allclose(tk.bincount(k, a), np.bincount(k, wide), 1e-12)
    taps = np.array([1, 0, 1]).astype(dtype)
    expected = np.convolve(wide, taps.astype(wide.dtype), "same")
    assert_same(
        tk.convolve(a, taps, "same"), expected.astype(dtype) if dtype in NARROW[:4] else expected
    )


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ml_dtypes.bfloat16])
@pytest.mark.parametrize("repeats", [1, 900])
def test_nans_and_zeros_of_both_signs(dtype, repeats):
    a = np.tile([3, np.nan, -0.0, -np.nan, 0.0, -np.inf], repeats)
    order = np.argsort(a, kind="stable")
    assert_same(tk.argsort(a.astype(dtype)), order)
    assert tk.sort(a.astype(dtype), stable=True).tobytes() == a.astype(dtype)[order].tobytes()
    assert tk.nanmedian(a.astype(dtype)) == 0
    with warnings.catch_warnings(action="ignore"):
        assert np.isnan(tk.quantile(a.astype(dtype), 0.5))


def test_rows_are_added_at_repeated_indices(rng):
    k, rows, got, want = (
        rng.integers(-5, 5, 3000),
        rng.random((3000, 3)),
        np.zeros((5, 3)),
        np.zeros((5, 3)),
    )
    tk.add.at(got, k, rows)
    np.add.at(want, k, rows)
    assert_same(got, want)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: tk.quantile([1, 2], 1.5), ValueError),
        (lambda: tk.median([1j]), TypeError),
        (lambda: tk.median([1, 2], out=np.zeros(2)), ValueError),
        (lambda: tk.sort(np.ma.array([1, 2])), TypeError),
        (lambda: tk.sort([1, 2], 1), np.exceptions.AxisError),
        (lambda: tk.bincount([-1]), ValueError),
        (lambda: tk.histogram([2**53]), ValueError),
        (lambda: tk.compress([0, 0, 1], [1, 2]), IndexError),
        (lambda: tk.add.at(np.zeros(2), [2], 1), IndexError),
    ],
)
def test_bad_arguments(call, error):
    with pytest.raises(error):
        call()


def test_jit_runs_them_between_groups(rng):
    centred, a = tk.jit(lambda a: a * 2 - tk.median(a * 2, 0), strict=True), rng.random((5, 30))
    assert_same(centred(a), a * 2 - np.median(a * 2, 0))


def test_tensors(rng):
    torch = pytest.importorskip("torch")
    x = torch.tensor(rng.random((5, 9))).bfloat16()
    assert torch.equal(tk.median(x, 1), x.median(1).values)
    assert torch.equal(tk.argsort(x), x.argsort(stable=True))
    assert tk.median(x).dtype == torch.bfloat16


def test_data_arrays(rng):
    xr = pytest.importorskip("xarray")
    x = xr.DataArray(rng.random((5, 9)), {"t": range(5), "s": range(9)}, name="v")
    xr.testing.assert_identical(tk.median(x, dim="t"), x.median("t"))
    xr.testing.assert_identical(tk.percentile(x, [10, 50], dim="s"), x.quantile([0.1, 0.5], "s"))
    xr.testing.assert_identical(tk.sort(x, dim="t"), x.copy(data=np.sort(x.data, 0)).drop_vars("t"))


def test_dask_arrays(rng):
    a = rng.random((5, 90))
    x = pytest.importorskip("dask.array").from_array(a, (5, 20))
    assert_same(tk.quantile(x, [0.1, 0.5], 0).compute(), np.quantile(a, [0.1, 0.5], 0))
    assert_same(tk.median(x, 0, keepdims=True).compute(), np.median(a, 0, keepdims=True))
    assert_same(tk.argsort(x, 0).compute(), np.argsort(a, 0))
    assert_same(tk.histogram(x, 4, (0, 1))[0].compute(), np.histogram(a, 4, (0, 1))[0])
    assert_same(
        tk.bincount((x[0] * 50).astype(int)).compute(), np.bincount((a[0] * 50).astype(int))
    )
    with pytest.raises(ValueError, match="rechunk"):
        tk.median(x, 1)
    with pytest.raises(TypeError, match="Dask"):
        tk.nonzero(x)


@pytest.mark.parametrize("a", [np.int64([2**63 - 1, 2**63 - 3, -9]), np.array([True, False, True])])
def test_a_quantile_that_is_an_element_keeps_its_dtype(a):
    for q, method in (0.5, "lower"), ([0.2, 0.9], "nearest"), (1, "linear"):
        assert_same(tk.quantile(a, q, method=method), np.quantile(a, q, method=method))
    assert tk.quantile(a, 0.25, method="midpoint") == np.quantile(a * 1.0, 0.25, method="midpoint")


def test_a_stable_sort_keeps_the_order_of_the_axes(rng):
    a = rng.random((5, 7)).T
    assert tk.sort(a, stable=True).strides == np.sort(a, stable=True).strides
    assert_same(tk.sort(a, stable=True), np.sort(a))


def test_float16_with_swapped_bytes_is_computed_in_float32():
    a = np.array([60000, -60000], np.dtype("f2").newbyteorder())
    assert_same(tk.quantile(a, 0.25), np.float16(-30000))
    assert tk.histogram(a, 2)[1].dtype == np.float32
    assert tk.argsort(a).tolist() == [1, 0]
    assert tk.sort(a).tobytes() == a[::-1].tobytes()


def test_a_dimension_may_have_any_name():
    x = pytest.importorskip("xarray").DataArray([[3, 1], [2, 0]], dims=["", "y"])
    assert tk.sort(x, dim="").data.tolist() == [[2, 0], [3, 1]]


def test_odd_statistics_of_dask_arrays():
    x = pytest.importorskip("dask.array").arange(4.0)
    assert tk.median(x[2]).compute() == 2
    with pytest.raises(TypeError, match="weights= is not for a Dask array"):
        tk.quantile(x, 0.5, method="inverted_cdf", weights=np.ones(4))
