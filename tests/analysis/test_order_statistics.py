"""Sorts, medians and quantiles under `jit`, which have NumPy's bits."""

import itertools

import numpy as np
import pytest
from analysis_calls import against_guard_pages, checked

from tilekern._analysis import sorting

SHAPES = [
    (15, 33, 17),
    (4, 1031),
    (2050, 3),
    (365, 41),
    (37, 1000),
    (600, 70),
    (70_001,),
    (40_000,),
]


def data(rng, shape, dtype):
    return (rng.normal(size=shape) * 90).astype("i8" if dtype[0] in "iu" else dtype).astype(dtype)


@pytest.mark.parametrize("count", range(1, 12))
def test_a_network_sorts_all_zeros_and_ones(count):
    """By the zero-one principle it then sorts anything."""
    rows = np.array([*itertools.product((0, 1), repeat=count)]).T.copy()
    for low, high in sorting._comparators(count):
        rows[[low, high]] = np.sort(rows[[low, high]], 0)
    assert (np.diff(rows, axis=0) >= 0).all()


@pytest.mark.parametrize(
    "dtype",
    [
        "f8",
        "f4",
        "u1",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("i8", "i2", "u4")),
    ],
)
@pytest.mark.parametrize("shape", SHAPES)
def test_medians_and_quantiles_on_each_axis(shape, dtype, rng):
    a, is_taken = data(rng, shape, dtype), None if dtype == "f4" else True
    for axis in (None, *range(len(shape))):
        guard = against_guard_pages(axis == 0)
        checked(f"np.median(a, {axis})", a=a, prepare=guard)
        checked(f"np.percentile(a, [0, 12.5, 50, 99.9, 100], {axis})", is_taken, a=a, prepare=guard)
    checked("np.quantile(a, 0.3, -1, keepdims=True)", is_taken, a=a)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("shape", SHAPES)
def test_missing_values(shape, dtype, rng):
    a = np.where(
        rng.random(shape) < 0.002, rng.choice([np.nan, -np.nan], shape), data(rng, shape, dtype)
    )
    a, is_taken = a.astype(dtype), None if dtype == "f4" else True
    for axis in (None, *range(len(shape))):
        checked(f"np.median(a, {axis}), np.nanmedian(a, {axis})", a=a)
        checked(
            f"np.quantile(a, [0.01, 0.5], {axis}), np.nanpercentile(a, 90, {axis})", is_taken, a=a
        )
    checked("np.nanquantile(a, (0.25, 1.0), 0, keepdims=True)", is_taken, a=a)


@pytest.mark.parametrize(
    "call",
    [
        "np.median(a, (0, 2)), np.nanmedian(a, (-1, 1), keepdims=True)",
        "np.median(a[:, ::2, 3:], 1), np.quantile(a[::-1], 0.5, 0)",
        "np.median(np.lib.stride_tricks.sliding_window_view(a.ravel(), 9), axis=1)",
        "np.median(abs(a) + np.where(a > 1, np.inf, 0), 0)",
        "np.quantile(np.where(a > 1, np.inf, a), [0.9, 1.0], 0)",
        "np.median(a[a > 0])",
    ],
)
def test_other_forms(call, rng):
    checked(call, a=rng.normal(size=(14, 40, 50)))


@pytest.mark.parametrize(
    "call",
    [
        "np.quantile(a, 1.5)",
        "np.percentile(a, np.nan)",
        "np.quantile(a, 1, 0)",
        "np.median(a, 2)",
        "np.median(a, overwrite_input=True)",
        "np.quantile(a, 0.5, method='lower')",
        "np.nanmedian(a * np.nan, 0)",
        "np.nanpercentile(a * np.nan, 5, 0)",
        "np.sort(a, kind='other')",
    ],
)
def test_errors_warnings_and_rare_forms_are_numpys(call, rng):
    checked(call, False, a=rng.normal(size=(40, 100)))


def test_a_quantile_of_small_integers_wraps_as_numpys_does():
    a = np.tile(np.array([[32767], [-1]], np.int16), 2000)
    median, quantile = checked("np.median(a, 0), np.quantile(a, 0.5, 0)", a=a)
    assert (median[0], quantile[0]) == (16383, 49151)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i4", "u2"])
@pytest.mark.parametrize("shape", [(15, 130, 17), (600, 70), (37, 1000)])
def test_sorts(shape, dtype, rng):
    a = data(rng, shape, dtype)
    if dtype[0] == "f":
        a.flat[::97] = rng.choice([np.nan, np.inf, -np.inf], len(a.flat[::97]))
    for axis in range(len(shape)):
        source = f"np.sort(a, {axis}), a.argsort({axis}), np.argsort(a // 9, {axis}, 'stable')"
        checked(source, a=a, prepare=against_guard_pages(True))


def test_a_long_vector_is_sorted_by_halves(rng):
    checked("np.sort(a)", a=np.where(rng.random(140_001) < 0.6, np.nan, rng.normal(size=140_001)))
    checked("np.sort(a)", False, a=rng.normal(size=100_000))


@pytest.mark.parametrize("dtype", ["f8", "f4", "i1", "u8"])
@pytest.mark.parametrize("gap", [None, 0, 7])
def test_pythons_own_extremes_and_sum(dtype, gap, rng):
    a = data(rng, 40_000, dtype)
    if dtype[0] == "f" and gap is not None:
        a[gap] = np.nan
    checked("max(a), min(a[::-3]), sum(a), max(a * 0), min(a * 0), sum(-abs(a * 0))", a=a)
