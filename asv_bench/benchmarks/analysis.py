"""The functions of data analysis, beside NumPy's."""

import numpy as np

import tilekern as tk

from .common import Benchmark

# Each takes `tk` or `np`, a table with 25 rows, and integers of that table's shape.
CALLS = {
    "median": lambda library, x, k: library.median(x, 0),
    "nanmedian": lambda library, x, k: library.nanmedian(x, 1),
    "nanpercentile": lambda library, x, k: library.nanpercentile(
        x.reshape(100, -1)[:, :1000], 90, 0
    ),
    "quantile": lambda library, x, k: library.quantile(x, [0.25, 0.75]),
    "sort": lambda library, x, k: library.sort(x, 0),
    "argsort": lambda library, x, k: library.argsort(x, kind="stable"),
    "compress": lambda library, x, k: library.compress(k.ravel() < 50, x),
    "flatnonzero": lambda library, x, k: library.flatnonzero(k),
    "nonzero": lambda library, x, k: library.nonzero(k),
    "bincount": lambda library, x, k: library.bincount(k.ravel()),
    "histogram": lambda library, x, k: library.histogram(x, 100, (0, 1)),
    "add.at": lambda library, x, k: library.add.at(np.zeros((100, 25), x.dtype), k[0], x.T),
    "convolve": lambda library, x, k: library.convolve(x.ravel(), x[:, 0]),
    "correlate": lambda library, x, k: library.correlate(x.ravel(), x[:5, 0]),
}


class Analysis(Benchmark):
    params = ([*CALLS], [100, 10**4, 10**6, 10**7], ["float32", "float64"], ["tilekern", "numpy"])
    param_names = ("function", "size", "dtype", "library")

    def setup(self, function, size, dtype, library):
        rng, shape = np.random.default_rng(0), (25, size // 25)
        args = (
            tk if library == "tilekern" else np,
            rng.random(shape, dtype),
            rng.integers(0, 100, shape),
        )
        self.call = lambda: CALLS[function](*args)
        self.call()

    def time_call(self, function, size, dtype, library):
        self.call()
