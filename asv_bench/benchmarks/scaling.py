"""Sizes, threads and peak memory, for one case of each kind of loop."""

import numpy as np

import tilekern as tk

from .common import Benchmark, array

CASES = {
    "stream": ("add", "float32"),
    "narrow": ("multiply", "bfloat16"),
    "heavy": ("power", "float32"),
    "argreduce": ("argmax", "float32"),
}


class _Scaling(Benchmark):
    def prepare_case(self, case, size):
        op, dtype = CASES[case]
        x = np.resize(array(min(size, 2**20), dtype), size)
        self.prepare(op, dtype, *([x] if op == "argmax" else [x, x.copy()]))


class Sizes(_Scaling):
    params = (list(CASES), [*(2**power for power in range(10, 27, 2)), 10 * 2**24])
    param_names = ("case", "size")

    def setup(self, case, size):
        self.prepare_case(case, size)

    def time_op(self, case, size):
        self.call()


class Threads(_Scaling):
    params = (list(CASES), [2**16, 2**22], [1, 2, 4, 8, 16])
    param_names = ("case", "size", "threads")

    def setup(self, case, size, threads):
        tk.set_num_threads(threads)
        self.prepare_case(case, size)

    def time_op(self, case, size, threads):
        self.call()


class PeakMemory:
    """The three arrays take 160 MB. `nothing` is the process's size without a call on them."""

    params = (["nothing", "plain", "transposed", "mixed", "broadcast", "argmax"],)
    param_names = ("layout",)

    def setup(self, layout):
        self.arrays = [np.ones((4000, 4000), dtype) for dtype in ("f4", "f2", "f4")]
        for each in self.params[0]:  # all compile alike, so that the compiler's memory cancels out
            self._call(each, *(x[:700, :700] for x in self.arrays))

    def peakmem_op(self, layout):
        self._call(layout, *self.arrays)

    @staticmethod
    def _call(layout, x, narrow, out):
        others = {"plain": x, "transposed": x.T, "mixed": narrow, "broadcast": x[:, :1]}
        if layout in others:
            tk.add(x, others[layout], out=out)
        elif layout == "argmax":
            tk.argmax(x, 0)
