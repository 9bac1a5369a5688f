"""An arg-reduction of a Dask array, beside Dask's own."""

import dask.array as da

import tilekern as tk

from .common import Benchmark, array


class DaskArgmax(Benchmark):
    params = (["tilekern", "dask"], [None, 0])
    param_names = ("library", "axis")

    def setup(self, library, axis):
        x = da.from_array(array((8192, 4096), "bfloat16"), (1024, 4096), name=False).persist()
        self.lazy = (tk.argmax if library == "tilekern" else da.argmax)(x, axis)
        self.lazy.compute()

    def time_argmax(self, library, axis):
        self.lazy.compute()
