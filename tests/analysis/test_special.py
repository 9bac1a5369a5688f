"""The special functions that have kernels of their own, against exact arithmetic."""

import mpmath
import numpy as np
import pytest
from analysis_calls import against_guard_pages, checked

import tilekern as tk


def errors(function, exact, x, least=0.0):
    """Return each result's error in ULP, counted on a value of at least `least`."""
    got = tk.jit(lambda x: function(x))(x)
    with mpmath.workprec(120):
        wanted = [exact(mpmath.mpmathify(number)) for number in x.tolist()]
        distances = np.array([float(abs(a - b)) for a, b in zip(got.tolist(), wanted, strict=True)])
    return distances / np.spacing(np.maximum(abs(got), least))


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_gammaln_and_ndtr(dtype, rng):
    special = pytest.importorskip("scipy.special")
    x = np.concatenate(
        [rng.uniform(0, 14, 2000), np.arange(1, 40) / 2, np.exp(rng.uniform(-60, 60, 300))]
    )
    assert errors(special.gammaln, mpmath.loggamma, x.astype(dtype), 1.0).max() <= 4
    assert errors(special.ndtr, mpmath.ncdf, rng.uniform(-37, 9, 2100).astype(dtype)).max() <= 4


@pytest.mark.parametrize("dtype", ["c16", "c8"])
@pytest.mark.parametrize("name", ["sin", "cos", "tanh"])
def test_complex_functions(name, dtype, rng):
    parts = rng.normal(size=(2, 2100)) * 10.0 ** rng.integers(-3, 2, (2, 2100))
    assert (
        errors(
            getattr(np, name), getattr(mpmath, name), (parts[0] + 1j * parts[1]).astype(dtype)
        ).max()
        <= 4
    )


@pytest.mark.parametrize("name", ["special.gammaln", "special.ndtr", "np.sin", "np.cos", "np.tanh"])
def test_special_values_are_the_librarys(name):
    names = {"special": pytest.importorskip("scipy.special")}
    x = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, 1e305, -1e305, 5e-324])
    if name.startswith("np"):
        x = np.stack(np.meshgrid(x[:5], x[:5]), -1).view(complex).ravel()
    checked(f"{name}(x)", names=names, x=np.tile(x, 301), prepare=against_guard_pages(True))


def test_gammaln_of_integers_and_negative_numbers():
    names = {"special": pytest.importorskip("scipy.special")}
    checked(
        "special.gammaln(k), special.gammaln(k / 7)", True, 1e-15, names, k=np.arange(-50, 3000)
    )
