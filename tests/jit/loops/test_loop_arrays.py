"""Compiled loops on narrow floats, on memory maps and beside large arrays."""

import itertools

import jit_harness
import ml_dtypes
import numpy as np
import pytest
from loop_outcomes import compiled

import tilekern as tk

NARROW = [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]


@pytest.fixture(autouse=True)
def _every_loop():
    with jit_harness.every_loop(), jit_harness.never_left_to_python():
        yield


def loop_of(body):
    names = {"np": np}
    exec(f"def f(x, y, out, k):\n t = 0\n for i in range(len(x)):\n  {body}\n return t", names)
    return names["f"]


@pytest.mark.parametrize("dtype", NARROW)
@pytest.mark.parametrize(
    "body",
    [
        "out[i, 0] = x[i, 0] * y[i, 1] + x[i, 2] / y[i, 0] - abs(-x[i, 1])",
        "out[i] = x[i] * y[i] - x[i - 1] / y[i]",
        "t = t + x[i, 0] * k",
        "out[i] = x[i] * k + 2",
        "out[i] += np.sqrt(y[i])",
        "t += 1 if x[i, 0] > y[i, 0] else float(max(x[i, 1], y[i, 1]))",
        "out[i] = np.where(x[i] < y[i], x[i], y[i]).astype(np.float32) * k",
        "t = x[i].sum() + np.exp(y[i])[0]",
    ],
)
def test_narrow_floats_have_numpys_bits(body, dtype, rng):
    x, y = (rng.normal(size=(2, 60, 20)) * 10.0 ** rng.integers(-3, 3, (2, 60, 20))).astype(dtype)
    x[5], y[7] = np.nan, 0
    compiled(loop_of(body), x, y, np.zeros_like(x), 0.3)


@pytest.mark.parametrize("dtype", NARROW)
def test_a_float64_near_a_tie_is_rounded_as_numpy_does(dtype):
    def stored(x, out):
        for i in range(len(x)):
            out[0, i], out[1, i] = x[i], float(x[i])
            out[2, i : i + 1] = x[i : i + 1]

    half = float(ml_dtypes.finfo(dtype).eps) / 2
    ties = [1 + half, 1 + 3 * half, -2 - 2 * half, 65520.0, 1e300, 0.0, np.inf, 1e-310]
    x = np.array([a * (1 + b) for a, b in itertools.product(ties, [0, 2**-40, -(2**-40), 2**-24])])
    compiled(stored, x, np.zeros((3, len(x)), dtype), entries=None)


def test_a_memory_map_and_its_views(tmp_path):
    def smoothed(x):
        for i in range(1, len(x)):
            row = x[i]
            row += x[i - 1] * 0.5
            x[i, 0] = row[1:].sum() + np.asarray(row).copy()[0]
        return row, row * 2

    maps = [np.memmap(tmp_path / name, float, "w+", shape=(50, 4)) for name in "ab"]
    for each in maps:
        each[:] = np.arange(200).reshape(50, 4)
    with jit_harness.counting_loops() as loops:
        (row, twice), want = tk.jit(smoothed)(maps[0]), smoothed(maps[1])
    assert (type(row), type(twice), loops.count) == (np.memmap, type(want[1]), 1)
    assert row.filename == maps[0].filename
    assert np.shares_memory(row, maps[0])
    np.testing.assert_array_equal(*maps)


def test_a_rare_large_op_runs_as_a_group_and_the_loop_goes_on_compiled(rng):
    def relax(counts, field):
        for i in range(len(counts)):
            if i % 1000 == 999:
                field = np.tanh(field * 2) + counts[i - 1]
            counts[i] = counts[i - 1] + 1
        return field

    args = np.zeros(5000), rng.normal(size=100_000)
    with jit_harness.counting_loops() as loops, jit_harness.counting_launches() as launches:
        got = tk.jit(relax)(args[0].copy(), args[1])
    assert (loops.count, launches.count) == (6, 5)
    np.testing.assert_allclose(got, relax(*args), 1e-14)
