"""Convolutions and SciPy's filters under `jit`."""

import numpy as np
import pytest
from analysis_calls import against_guard_pages, checked


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize("taps", [1, 2, 5, 40, 401])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_vectors(mode, taps, dtype, rng):
    """Small integers have exact sums."""
    a, v = (rng.integers(1, 9, n).astype(dtype) for n in (4099, taps))
    source = (
        f"np.convolve(a, v, '{mode}'), np.convolve(v, a, '{mode}'), np.correlate(a, v, '{mode}')"
    )
    checked(source, a=a, v=v, prepare=against_guard_pages(True))


def test_each_window_is_summed_alone():
    a = np.zeros(3000)
    a[:3] = 1e17, 1, 1
    assert checked("np.convolve(a, [0.5, 0.5], 'valid')", a=a)[:4].tolist() == [5e16, 1, 0.5, 0]


@pytest.mark.parametrize(
    "call",
    [
        "np.convolve(a, [np.inf, 1])",
        "np.convolve(a, [])",
        "np.convolve(a, [1], 'other')",
        "np.correlate(a[:9], a, 'full')",
        "np.convolve(a.astype(int), [1, 2])",
    ],
)
def test_errors_and_rare_forms_are_numpys(call, rng):
    checked(call, False, a=rng.normal(size=3000))


@pytest.fixture
def names():
    return {"nd": pytest.importorskip("scipy.ndimage")}


# Where SciPy is compiled with fused multiply-adds, its last bits differ.
SLACK = {"f8": 1e-14, "f4": 1e-7}


@pytest.mark.parametrize("mode", ["reflect", "mirror", "nearest", "wrap", "constant"])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize(
    "call",
    [
        "nd.gaussian_filter(a, 1.5, mode=MODE), nd.sobel(a, 1, mode=MODE, cval=2)",
        "nd.correlate1d(a, w[0], 0, mode=MODE, origin=-2)",
        "nd.convolve1d(a.T.copy(), w[1], mode=MODE, origin=1)",
        "nd.correlate(a, w, mode=MODE), nd.convolve(a, w, mode=MODE, cval=0.5), nd.convolve(a, w > 0, a)",
        "nd.gaussian_filter(np.stack([a, a * 2, -a], 2), (1, 2, 0), 1, mode=MODE)",
    ],
)
def test_filters(call, dtype, mode, names, rng):
    a, w = rng.normal(size=(67, 41)).astype(dtype), rng.normal(size=(3, 4))
    checked(
        call.replace("MODE", repr(mode)),
        True,
        SLACK[dtype],
        names,
        against_guard_pages(True),
        a=a,
        w=w,
    )


def test_a_derivative_of_a_constant_is_zero(names):
    assert not checked(
        "nd.gaussian_filter(a, 2, 1)", True, 1e-14, names, a=np.full((60, 60), 0.1)
    ).any()


def test_a_weight_of_zero_skips_a_nan(names):
    a = np.ones((60, 60))
    a[9, 9] = np.nan
    assert np.isnan(checked("nd.correlate(a, np.eye(3))", names=names, a=a)).sum() == 3


@pytest.mark.parametrize(
    "call",
    [
        "nd.correlate1d(a, [1, 2], origin=1)",
        "nd.correlate1d(a, [1, 2], mode='other')",
        "nd.correlate1d(a, [1, 2], output='f4')",
        "nd.correlate1d(a[1:], [1, 2], 0, a[:-1])",
        "nd.correlate(a, [1, 2])",
        "nd.sobel((a * 9).astype('u1'))",
    ],
)
def test_errors_and_rare_forms_are_scipys(call, names, rng):
    checked(call, False, names=names, a=rng.random((60, 60)))


@pytest.mark.parametrize("name", ["convolve2d", "correlate2d"])
@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize(
    ("ours", "theirs", "tolerance"), [("f8", "f8", 1e-13), ("u1", "f4", 1e-5), ("?", "i8", 0)]
)
def test_scipys_on_a_plane(name, mode, ours, theirs, tolerance, rng):
    names = {"f": getattr(pytest.importorskip("scipy.signal"), name)}
    a, k = rng.integers(0, 9, (50, 77)).astype(ours), rng.uniform(1, 9, (4, 7)).astype(theirs)
    source = f"f(a, k, {mode!r}, fillvalue=2), f(a.T, k.T, {mode!r}, 'wrap'), "
    source += f"f(a, k[:1, :2], mode={mode!r}, boundary='symm')"
    checked(source, tolerance=tolerance, names=names, prepare=against_guard_pages(True), a=a, k=k)


@pytest.mark.parametrize(
    ("call", "is_taken"),
    [
        ("f(np.where(a > 7, np.inf, a), np.eye(3), 'same')", True),
        ("f(a * 2**40, k + 1)", False),
        ("f(a, k, fillvalue=0.5)", False),
        ("f(a.astype('f4'), k.astype('f4'), fillvalue=1e300)", False),
        ("f(a.astype('u1'), k.astype('u1') * 99)", False),
        ("f(k, a, 'valid')", False),
        ("f(a, k, 'other')", False),
    ],
)
def test_rare_calls_on_a_plane(call, is_taken, rng):
    names = {"f": pytest.importorskip("scipy.signal").convolve2d}
    checked(call, is_taken, names=names, a=rng.integers(0, 9, (50, 77)), k=np.ones((3, 3), int))
