"""Fused functions, beside the same expression in NumPy."""

import math

import numpy as np

import tilekern as tk

from .common import Benchmark, array

FUNCTIONS = {
    "lerp": (lambda a, b, t: a + t * (b - a),) * 2,
    "gate": (
        lambda a, b, t: a / (1 + math.exp(-b)) if t > 2 else a,
        lambda a, b, t: np.where(t > 2, a / (1 + np.exp(-b)), a),
    ),
}


class Fused(Benchmark):
    params = (list(FUNCTIONS), ["bfloat16", "float32", "float64"], ["tilekern", "numpy"])
    param_names = ("function", "dtype", "library")

    def setup(self, function, dtype, library):
        scalar, on_arrays = FUNCTIONS[function]
        self.function = tk.fuse(scalar) if library == "tilekern" else on_arrays
        self.operands = [array(2**20, dtype, seed) for seed in range(3)]
        self.function(*self.operands)

    def time_function(self, function, dtype, library):
        self.function(*self.operands)
