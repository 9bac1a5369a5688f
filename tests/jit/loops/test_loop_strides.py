"""At any strides, and with any of NumPy's settings, a compiled loop has NumPy's bits and layouts."""

from unittest import mock

import jit_harness
import numpy as np
import pytest
from jit_outcomes import assert_alike
from loop_outcomes import compiled

import tilekern as tk
from tilekern._jit.loops import foreign, internals

ROUNDS = 500


def repeated(step, x, y):
    for _ in range(ROUNDS):
        result = step(x, y)
    return result


@pytest.mark.parametrize(
    ("step", "dtypes"),
    [
        (lambda x, y: x.T @ y, "fd"),
        (lambda x, y: np.dot(x.T, y), "fd"),
        (lambda x, y: np.flip(x) * np.flip(y), "FF"),
        (lambda x, y: np.exp(np.flip(x)), "dd"),
        (lambda x, y: np.log1p(abs(x[0]), out=y[0, ::-1]), "dd"),
        (lambda x, y: np.tanh(x[0, ::-1], out=y[0, ::-1]), "ff"),
        (lambda x, y: abs(x) ** (y[:1, :1] * 0 + 0.5), "dd"),
    ],
)
def test_numpys_loops_get_numpys_strides(step, dtypes, rng):
    x, y = (rng.normal(size=(23, 74)).view(complex) for _ in "xy")
    x, y = (
        z.astype(code) if code.isupper() else z.real.astype(code)
        for z, code in zip((x, y), dtypes, strict=True)
    )
    compiled(repeated, step, x, y)


@pytest.mark.parametrize(
    "step",
    [
        *(lambda x, y: x + 1, lambda x, y: x.T * 2, lambda x, y: x.sum(0), lambda x, y: x[1] + 1),
        *(lambda x, y: np.exp(y[::-1]), lambda x, y: abs(y) ** (y[:, :1] * 0 + 2)),
        lambda x, y: np.sin(y[0, 1:], out=y[0, :-1]),
    ],
)
@pytest.mark.parametrize("strides", [(0, 8), (8, 0), (8, 8)])
def test_broadcast_arrays_and_windows(step, strides, rng):
    def laid_out(args):
        x = np.lib.stride_tricks.as_strided(args[2], strides=strides, writeable=False)
        return args[0], x, args[2].copy()

    with jit_harness.on_numpy():
        compiled(repeated, step, None, rng.normal(size=(19, 35)), prepare=laid_out, entries=None)


@pytest.mark.parametrize(
    "statement",
    [
        "x[::2] = x[:20]",
        "x[:20] = x[::2]",
        "x[1::2] = x[2:22]",
        "x[mask] = x[:26]",
        "x[places] = x[::-1]",
        "np.copyto(x[::2], x[:20])",
        "np.copyto(x[::2], x[:20], where=mask[:20])",
        "m = x > 3; m[m[::-1]] = False; x += m",
        "y = x * 2; y[::2] = y[:20]; x[:] = y",
    ],
)
@pytest.mark.parametrize("rows", [1, 1000])
def test_an_assignment_that_reads_what_it_has_written(statement, rows):
    names = {"np": np, "mask": np.arange(40) % 3 > 0, "places": np.arange(40)}
    exec(f"def f(rows):\n for x in rows:\n  {statement}", names)
    with jit_harness.never_left_to_python(), jit_harness.on_numpy():
        compiled(names["f"], np.arange(40.0 * rows).reshape(-1, 40), entries=None)


@pytest.mark.parametrize(("buffer", "length"), [(8192, 20_000), (64, 1000)])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i8"])
def test_long_sums_under_any_size_of_buffer(buffer, length, dtype, rng):
    def means(x, out):
        for n in range(len(x)):
            out[n] = x[n].mean() + x[n, ::-2].sum() + x[n].reshape(2, -1).mean(1)[1]

    x = (rng.normal(size=(100, length)) * 2.0**58).astype(dtype)
    with np.errstate(), jit_harness.never_left_to_python(), jit_harness.on_numpy():
        np.setbufsize(buffer)
        compiled(means, x, np.zeros(100), entries=None if dtype == "i8" else 1)


def test_this_numpy_is_as_loops_assume():
    assert internals.what_has_changed() is None


@pytest.mark.parametrize(
    ("module", "name", "value", "change"),
    [
        (foreign, "SHAPE", foreign.STRIDES, "layout of arrays"),
        (
            foreign,
            "inner_loop",
            lambda ufunc, dtypes, find=foreign.inner_loop: find(np.sin, dtypes[:2]),
            "layout of ufuncs",
        ),
        (
            foreign,
            "array_function",
            lambda name, dtype, find=foreign.array_function: find("argmax", dtype),
            "layout of dtypes",
        ),
        (internals, "longest_run", lambda: 24, "order of summing"),
    ],
)
def test_loops_are_not_compiled_on_a_numpy_that_has_changed(module, name, value, change):
    def doubled(x):
        for n in range(len(x)):
            x[n] *= 2
        return x

    probe = internals.what_has_changed.__wrapped__
    with (
        mock.patch.object(module, name, value),
        mock.patch.object(internals, "what_has_changed", probe),
    ):
        (loop,) = tk.explain(tk.jit(doubled), np.ones(5000)).loops
        assert_alike(tk.jit(doubled)(np.ones(5000)), np.full(5000, 2.0))
    assert not loop.is_compiled
    assert change in loop.obstacles[0].reason


@pytest.mark.parametrize("step", [1, -1])
def test_an_op_in_place_on_a_reversed_vector(step, rng):
    def turned(z, turn):
        for _ in range(3000):
            z *= turn

    def prepare(args):
        return args[0].copy()[::-1], args[1][::step]

    z, turn = np.exp(1j * rng.random((2, 9))).astype(np.complex64)
    compiled(turned, z, turn, prepare=prepare)
