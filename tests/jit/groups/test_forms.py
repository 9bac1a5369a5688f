"""Rare forms of NumPy's calls, which `jit` must do as NumPy does or leave to it."""

import numpy as np
import pytest
from jit_checks import check

import tilekern as tk


@pytest.fixture
def x(rng):
    return rng.normal(size=(300, 80))


def resized_by_choice(v, is_own=True):
    w = v.ravel() + 1
    (w if is_own else np).resize(10)
    return w


def resized(v):
    w = v.ravel() + 1
    w.resize(v.size + 5)
    return w


@pytest.mark.parametrize(
    "function",
    [
        lambda v: np.array([v, np.full(v.shape, 2**60 + 1)], np.int64),
        lambda v: (v + 1)[::-1, ::2].astype(float, "A", copy=False),
        lambda v: np.roll(v + 1, 1, ()),
        lambda v: np.linalg.norm((v * 1e-4).astype("f2")),
        lambda v: v.astype(">f8")[v > 0],
        resized,
    ],
)
def test_results(function, x):
    check(function, x, strict=False)


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda v: np.array([v, v], copy=False), ValueError),
        (lambda v: np.concatenate([v, v], True), TypeError),
        (lambda v: v[0, 0, ...].reshape(), TypeError),
        (lambda v: np.linalg.norm(v[0, 0, ...], axis=0), np.exceptions.AxisError),
    ],
)
def test_errors(function, error, x):
    for each in function, tk.jit(function, wide=True):
        with pytest.raises(error):
            each(x)


def test_the_types_of_a_memory_maps_results(x, tmp_path):
    def function(v):
        return v.argmax(0), np.nan_to_num(v), v + 1, v.argmin()

    np.save(tmp_path / "x.npy", x)
    mapped = np.load(tmp_path / "x.npy", "r")
    for got, want in zip(tk.jit(function)(mapped), function(mapped), strict=True):
        assert type(got) is type(want)
        assert np.array_equal(got, want)


def test_an_array_that_is_chosen_at_run_time_is_resized_as_in_the_plain_call(x):
    try:
        resized_by_choice(x)
    except ValueError:  # On Python 3.14, NumPy 2.5.5 refuses this form.
        with pytest.raises(ValueError, match="cannot resize"):
            tk.jit(resized_by_choice)(x)
    else:
        check(resized_by_choice, x, strict=False)
