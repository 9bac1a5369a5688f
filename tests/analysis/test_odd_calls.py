"""Odd arguments of the analysis functions, their peak memory, and seeded runs of `fuzz_analysis.py`."""

import tracemalloc

import fuzz_analysis
import numpy as np
import pytest
from analysis_calls import checked

import tilekern as tk


def test_seeded_calls():
    for seed in range(48):
        fuzz_analysis.run(seed)


@pytest.mark.parametrize("name", ["fft2", "irfft2"])
def test_axes_of_none_are_all_axes(name, rng):
    checked(f"np.fft.{name}(a, axes=None)", a=rng.normal(size=(40, 30, 32)))


@pytest.mark.parametrize(
    "call",
    [
        "fft.fft(np.tile(a, 7), workers=0)",
        "special.expn(abs(a), 2)",
        "ndimage.correlate1d(a, a[0, :3], 0, a)",
        "ndimage.correlate1d(a, [1, 2, 3], cval=10**400)",
    ],
)
def test_scipy_does_what_only_it_can(call, rng):
    pytest.importorskip("scipy")
    checked(call, False, names=fuzz_analysis.NAMES, a=rng.normal(size=(256, 160)))


@pytest.mark.parametrize("name", ["sort", "argsort"])
def test_a_bool_as_the_axis(name, rng):
    checked(f"np.{name}(a, True)", None, a=rng.normal(size=(9, 4000)))


def test_a_deprecated_mode_warns_once(rng):
    checked("np.linalg.qr(a, mode='economic')", False, a=rng.normal(size=(130, 8, 8)))


def test_interp_refuses_what_numpy_does(rng):
    x, knots = np.linspace(0, 1, 40_001), np.sort(rng.random(1000))
    checked("np.interp(x, knots, y)", None, x=x, knots=knots, y=knots.astype(np.longdouble))


def test_among_disordered_knots_each_search_depends_on_the_last(rng):
    knots = np.linspace(0, 1, 1000) + rng.normal(size=1000) / 9
    checked("np.interp(x, knots, knots**2)", None, x=np.linspace(0, 1, 400_001), knots=knots)


def test_with_given_edges_a_nan_weight_spoils_the_later_bins(rng):
    a, w = rng.normal(size=5000), np.ones(5000)
    a[7], w[7] = -0.5, np.nan
    checked("np.histogram(a, [-1, 0, 1, 2], weights=w)", None, a=a, w=w)


@pytest.mark.parametrize(
    "call",
    [
        "np.median(a, 0), np.median(a[:9], 0), np.median(a)",
        "np.quantile(a[None], 0.9, 0), np.nanquantile(a[None], [0.2, 1], 0)",
        "np.nanmedian(a[:21], 0), np.nanmedian(a[:21])",
        "np.convolve(a.ravel(), [1.0, 2.0]), np.correlate(a.ravel(), np.ones(40))",
        "ndimage.correlate(a, np.ones((3, 3))), ndimage.correlate1d(a, [1, 2])",
    ],
)
def test_sums_of_negative_zeros(call):
    if "ndimage" in call:
        pytest.importorskip("scipy")
    checked(call, names=fuzz_analysis.NAMES, a=-np.zeros((256, 300)))


@pytest.mark.parametrize(
    "call", ["np.median(a, 0)", "np.quantile(a, [0.1, 0.3], 0)", "np.histogram(a)[0]"]
)
def test_results_own_their_data(call, rng):
    assert checked(call, a=rng.normal(size=(9, 4000))).flags.owndata


def test_overlapping_rows_are_written_in_order():
    def write(x, mask, values):
        x[mask] = values

    mask, values = np.ones(100_000, bool), np.arange(100_000.0)
    mask[2**15 + 1 :] = False  # The second task ends long before the first.
    for _ in range(20):
        x = np.lib.stride_tricks.as_strided(np.zeros(1), mask.shape, (0,))
        tk.jit(write)(x, mask, values[: 2**15 + 1])
        assert x[0] == 2**15


@pytest.mark.parametrize(
    "call",
    [
        "np.histogram(a, 256, (0, 256))",
        "np.unique(a, return_counts=True)",
        "np.unique(spread)",
        "np.subtract.at(table, i, table[0] * 2)",
        "np.add.at(table, i, np.ones((len(i), 1)))",
        "np.add.at(table, i.reshape(-1, 10), table * 2)",
        "np.nanmedian(lines, 1), np.nanquantile(lines, 0.3, 0)",
        "ndimage.correlate1d(lines, [1, 2], 0, lines), ndimage.correlate1d(lines, [1, 2], 1, lines)",
    ],
)
def test_peak_memory(call, rng):
    arrays = {
        "a": rng.integers(0, 255, 3_000_001, np.uint8),
        "spread": rng.integers(10**6, 3 * 10**6, 1_000_001, np.int32),
        "table": np.ones((10, 500)),
        "i": np.zeros(5000, int),
    }
    if "ndimage" in call:
        pytest.importorskip("scipy")
    if "lines" in call:
        arrays = {"lines": rng.integers(1, 99, (1500, 1400)).astype(float)}
    checked(call, None, names=fuzz_analysis.NAMES, **arrays)
    plain, peaks = (
        eval(f"lambda {', '.join(arrays)}: ({call})", {"np": np} | fuzz_analysis.NAMES),
        [],
    )
    # Each thread may hold a few tiles.
    room = 2**20 * (1 + tk.get_num_threads() if "lines" in call else 1)
    for function in plain, tk.jit(plain):
        function(**arrays)  # Compiling takes memory too.
        tracemalloc.start()
        function(**arrays)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0] + room


def test_only_a_bias_of_zero_is_none(rng):
    checked("np.cov(a, bias=None), np.cov(a, bias=0.0)", None, 1e-12, a=rng.random((9, 900)))


@pytest.mark.parametrize("kind", ["tuple", "list"])
def test_a_container_takes_a_generator_alone(kind):
    checked(f"{kind}((x * 2 for x in (a, a)), 2, None)", None, a=np.ones(5000))


@pytest.mark.parametrize("call", ["a.max()", "(a + a).sum()", "(a * 2).astype(int).min()"])
def test_equal_dtypes_keep_their_own_scalars(call):
    for dtype in "lq":
        checked(call, None, a=np.ones((30, 3000), dtype))
