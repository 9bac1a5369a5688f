"""Other libraries' kernels on tilekern's threads, and stacks of small systems."""

from unittest import mock

import numpy as np
import pytest
from analysis_calls import against_guard_pages, checked

import tilekern as tk
from tilekern._analysis import foreign


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize(
    "call",
    [
        "np.fft.fft(a), np.fft.ifft(a + 1j, 50, 0, 'ortho')",
        "np.fft.irfft(np.fft.rfft(a, axis=1), axis=1), np.fft.fft(a.T)",
        "np.fft.ifft2(np.fft.fft2(a)), np.fft.fftn(a, axes=(2, 0))",
        "np.fft.irfftn(np.fft.rfftn(a)), np.fft.rfft2(a, (50, 48), norm='forward')",
        "np.sinh(a + 1j), np.arcsin(a * 1j + 2), np.tan(a[:1] * 1j + a)",
    ],
)
def test_numpys_own(call, dtype, rng):
    checked(call, a=rng.normal(size=(48, 64, 32)).astype(dtype))


@pytest.mark.parametrize(
    "call",
    [
        "special.gamma(a), special.j0(a[:, ::-1].copy()), special.jv(2, a)",
        "special.betainc(abs(a[0]), np.float32(2), abs(a[:, :1]) / 9 + 0 * a)",
        "fft.dctn(np.tile(a, 7)), fft.rfft(np.tile(a, 7), axis=0)",
    ],
)
def test_scipys_own(call, rng):
    names = {name: pytest.importorskip(f"scipy.{name}") for name in ("special", "fft")}
    checked(call, names=names, a=rng.normal(size=(256, 160)))


def test_scipys_error_state_is_kept(rng):
    special = pytest.importorskip("scipy.special")
    with special.errstate(all="warn"):
        checked("special.ndtri(a)", False, names={"special": special}, a=rng.normal(size=40_000))


@pytest.mark.parametrize(
    "call",
    [
        "np.fft.fft(a, 0)",
        "np.fft.fft(a, axis=2)",
        "np.fft.rfft(a + 0j)",
        "np.fft.fft2(a, norm='x')",
    ],
)
def test_errors_are_numpys(call, rng):
    checked(call, False, a=rng.normal(size=(256, 160)))


def test_points_in_order_are_interpolated_by_numpy(rng):
    knots = np.sort(rng.random(1000))
    checked("np.interp(x, knots, knots**2, right=7)", x=np.linspace(-1, 2, 40_001), knots=knots)


@pytest.mark.parametrize("name", ["eigh", "svd", "qr", "slogdet", "inv", "cholesky"])
def test_stacks_for_lapack(name, rng):
    a = rng.normal(size=(130, 8, 8))
    checked(
        f"tuple(np.linalg.{name}(a))" if name != "inv" else "np.linalg.inv(a)",
        a=a @ a.mT + np.eye(8),
    )


@pytest.mark.parametrize("order", range(2, 7))
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_small_systems(order, dtype, rng):
    """Orthogonal matrices are well conditioned, and still need pivoting."""
    a, b = (
        np.linalg.qr(rng.normal(size=(3, 367, order, order)))[0].astype(dtype),
        rng.normal(size=(3, 367, order, 2)),
    )
    a[0, 0] = np.eye(order)[::-1]
    source = "np.linalg.det(a), np.linalg.inv(a), np.linalg.solve(a, b), np.linalg.solve(a, b[0, 0, :, 0])"
    checked(source, tolerance=40 * np.finfo(dtype).eps, a=a, b=b, prepare=against_guard_pages(True))


@pytest.mark.parametrize(
    "odd", [np.arange(1.0, 10).reshape(3, 3), np.zeros((3, 3)), np.nan, np.eye(3) * 1e200]
)
def test_lapack_decides_what_is_singular(odd, rng):
    a = rng.normal(size=(100, 3, 3))
    a[77] = odd
    for name in "det", "inv":
        checked(f"np.linalg.{name}(a)", False, a=a)


@pytest.mark.parametrize(
    "call",
    [
        "np.fft.fftfreq(len(a), d=0.1) * a, np.fft.rfftfreq(len(a))",
        "np.mgrid[: len(a), -1:1:5j] * a[:, None], np.mgrid[2:9]",
        "np.ogrid[: len(a), :3][0] + a",
    ],
)
def test_grids_are_no_breaks_and_are_new_on_each_call(call):
    plain = eval(f"lambda a: ({call},)", {"np": np})
    jitted = tk.jit(plain, strict=True)
    for length in 40, 40, 51, 62:
        for got, want in zip(jitted(np.ones(length)), plain(np.ones(length)), strict=True):
            np.testing.assert_array_equal(got, want, strict=True)
            got += 1


def test_a_loop_gets_a_new_grid_in_each_round():
    def total(count):
        result = 0.0
        for n in range(count):
            grid, (column, _), steps = np.mgrid[:4], np.ogrid[:3, :2], np.fft.fftfreq(4)
            grid += n
            column += n
            steps += n
            result += grid.sum() + column.sum() + steps.sum()
        return result

    assert tk.jit(total)(3000) == total(3000)


@pytest.mark.parametrize("dtype", ["f8", "c8"])
@pytest.mark.parametrize(
    "call",
    [
        "np.fft.ifft2(np.fft.fft2(a)), np.fft.fft(a, 300, 0), np.fft.ifft(a.T, 200, norm='ortho')",
        "np.fft.rfft(a.real, axis=0), np.fft.irfft(a, axis=0), np.fft.fftn(a.reshape(128, 2, 256))",
    ],
)
def test_lines_whose_stride_is_a_power_of_two(call, dtype, rng):
    a = rng.normal(size=(256, 256)).astype(dtype)
    with mock.patch.object(foreign, "_padded", wraps=foreign._padded) as padding:
        checked(call, prepare=against_guard_pages(True), a=a)
    assert padding.called


def test_keywords_that_have_their_defaults(rng):
    source = "np.percentile(a, [25, 75], out=None, overwrite_input=False), np.median(a, out=None)"
    checked(source, a=rng.normal(size=5000))


@pytest.mark.parametrize("call", ["np.median(a, 0, axis=None)", "np.fft.fft(a, 64, n=None)"])
def test_a_default_that_is_given_twice(call, rng):
    assert "TypeError" in checked(call, False, a=rng.normal(size=(300, 200)))
