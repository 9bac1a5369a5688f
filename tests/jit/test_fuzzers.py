"""Seeded runs of `fuzz_jit.py`, and proof that its tools notice what they are meant to."""

import subprocess
import sys

import fuzz_jit
import fuzz_orders
import jit_harness
import numpy as np
import pytest
from jit_outcomes import assert_alike
from poison import POISON, poisoned

import tilekern as tk


@pytest.mark.parametrize(
    "arguments",
    [
        "0 300 --float64 --kernels=10",
        pytest.param("1000 1000 --kernels=40", marks=pytest.mark.slow),
        pytest.param("0 300 --free --check", marks=pytest.mark.slow),
    ],
)
def test_random_programs(arguments):
    command = [sys.executable, fuzz_jit.__file__, *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=1200)
    assert done.returncode == 0, done.stdout[:5000] + done.stderr[:5000]
    programs, on_kernels = (int(word) for word in done.stdout.replace(",", "").split()[0:3:2])
    assert on_kernels > 0.8 * programs


@pytest.mark.parametrize("size", [3, 100_000])
def test_a_result_that_is_not_written_is_poison(size):
    with poisoned(), jit_harness.wrapping_launches(lambda launch, recipe: lambda *values: None):
        result = tk.jit(lambda x: x * 2 + 1, strict=True)(np.zeros(size))
    assert set(result.tobytes()) == {POISON}


X = np.arange(6.0).reshape(2, 3)


@pytest.mark.parametrize(
    ("got", "want", "difference"),
    [
        (X + 1, X, "values"),
        (X.astype("f4"), X, "dtype"),
        (X[:1], X, "shape"),
        (1.0, np.float64(1), "type"),
        (np.asfortranarray(X), X, "strides"),
        ([X, X[...]], [X, X], "identity"),
        ([X, X[0].copy()], [X, X[0]], "overlap"),
        ([X, X[0]], [X, X[0].copy()], "overlap"),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, "items"),
    ],
)
def test_each_kind_of_difference_is_noticed(got, want, difference):
    with pytest.raises(AssertionError, match=difference):
        assert_alike(got, want)


@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(12, 100), marks=pytest.mark.slow)])
def test_the_bits_do_not_depend_on_the_order_of_calls(seeds):
    with jit_harness.rule_by_rule():
        for seed in seeds:
            fuzz_orders.run(seed)
