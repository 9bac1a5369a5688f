"""Sliding windows as views, their extremes, and SciPy's filters along one axis."""

import numpy as np
import pytest
from analysis_calls import against_guard_pages, checked
from numpy.lib.stride_tricks import as_strided, sliding_window_view

import tilekern as tk

NAMES = {"windows": sliding_window_view, "strided": as_strided}


@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize("dtype", ["f8", "f4", "u1", "i2"])
@pytest.mark.parametrize(
    "call",
    [
        "windows(a.ravel(), 321).max(-1), np.min(windows(a.ravel()[::-2], 400), axis=1)",
        "windows(a, 10, 0).min(-1), windows(a, 40, 0).max(-1, keepdims=True), windows(a, 70, 0).max(0)",
        "windows(a.T, 330, 0).min(-1), np.amax(windows(a, (20, 17)), (-1, -2))",
        "strided(a, (9, 20000), a.strides[1:] * 2).max(1)",
    ],
)
def test_extremes(call, dtype, at_end, rng):
    a = (rng.normal(size=(81, 341)).cumsum(0).cumsum(1) * 3 + 0.5).astype(int).astype(dtype)
    if a.dtype.kind == "f":
        a[[3, 77, 50, 9], [0, 340, 100, 200]] = np.nan, -np.nan, np.inf, -np.inf
    checked(call, names=NAMES, prepare=against_guard_pages(at_end), a=a)


def test_long_windows_are_not_read_one_by_one():
    """There are 2.5e11 elements in all."""
    x = np.arange(1e6)
    peaks = tk.jit(lambda x: sliding_window_view(x * 2, 500_000).max(-1) + 1, strict=True)
    assert np.array_equal(peaks(x), x[499_999:] * 2 + 1)


def test_a_view_sees_later_writes_and_refuses_its_own():
    def smooth(x):
        view = sliding_window_view(x, 3)
        x += 1
        x[1:-1] = view.sum(-1)
        return view

    ours, theirs = np.arange(5000.0), np.arange(5000.0)
    view = tk.jit(smooth, strict=True)(ours)
    assert np.array_equal(view, smooth(theirs))
    assert np.shares_memory(view, ours)
    checked("windows(a, 3).__iadd__(1)", None, names=NAMES, a=ours)


@pytest.mark.parametrize("shape", ["5001", "-1", "(2, 2)", "True", "2.0"])
def test_bad_windows(shape):
    checked(f"windows(a, {shape}).shape", None, names=NAMES, a=np.arange(5000.0))


@pytest.fixture
def names():
    return {"nd": pytest.importorskip("scipy.ndimage")}


@pytest.mark.parametrize("mode", ["reflect", "mirror", "nearest", "wrap", "constant"])
@pytest.mark.parametrize("dtype", ["f8", "u1"])
def test_filters(dtype, mode, names, rng):
    source = f"""(
        nd.maximum_filter(a, (4, 9), mode={mode!r}, cval=200),
        nd.minimum_filter1d(a, 6, 0, mode={mode!r}, origin=-2),
        nd.uniform_filter(a, 5, mode={mode!r}),
    )"""
    a = (rng.random((203, 171)) * 255).astype(dtype)
    checked(source, names=names, prepare=against_guard_pages(True), a=a)


@pytest.mark.parametrize("odd", [np.nan, -0.0])
def test_scipy_decides_beside_nans_and_zeros(odd, names, rng):
    a = rng.choice([odd, 0.0, -1.0], (203, 171))
    checked("nd.maximum_filter1d(a, 4), nd.minimum_filter1d(-a, 3, 0)", names=names, a=a)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_filters_in_place_go_slab_by_slab(axis, names, rng):
    source = f"nd.correlate1d(a, [1, 2, 4], {axis}, a), nd.maximum_filter1d(a, 5, {axis}, a)"
    checked(source, names=names, a=rng.integers(1, 99, (7, 301, 333)).astype(float))


def test_views_in_a_loop_share_their_arrays_memory():
    def rounds(x):
        total = 0.0
        for n in range(len(x)):
            view, pairs = sliding_window_view(x[n], 3), as_strided(x[n], (2, 2), (8, 16))
            x[n, 1] += n
            pairs[1, 1] += 2
            total += view[1].sum() + pairs[1, 0]
        return total

    ours, theirs = np.ones((3000, 5)), np.ones((3000, 5))
    assert tk.jit(rounds)(ours) == rounds(theirs)
    assert np.array_equal(ours, theirs)
