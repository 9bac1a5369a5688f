"""Groups of reductions, broadcasts and views, on extents that include 1."""

import numpy as np
import pytest
from fuzz_graphs import run
from jit_harness import on_numpy

import tilekern as tk


def test_on_numpy():
    with on_numpy():
        for seed in range(300):
            run(seed)


@pytest.mark.slow
def test_on_kernels():
    for seed in range(20):
        run(seed)


@pytest.mark.parametrize("function", [tk.softmax, tk.log_softmax])
def test_softmax_of_what_is_the_same_along_its_axis(function):
    def uniform(v):
        return function(np.zeros((300, 40)), 1), function(np.broadcast_to(v + 1, (300, 40)), 0)

    v = np.arange(40.0)
    np.testing.assert_allclose(tk.jit(uniform, strict=True)(v), uniform(v), 1e-15)
