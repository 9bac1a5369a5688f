"""Calls so small that the call is the cost.

asv runs `setup` again before each timed call, so these make a thousand: read microseconds as
nanoseconds for one.
"""

import numpy as np

import tilekern as tk

from .common import Benchmark, array

CALLS = 1000


class SmallCalls(Benchmark):
    params = (
        [(16, 16), ((4, 3), 3), ((12, 5), (12, 1)), ((8, 8), 8), ((256, 4), (256, 1))],
        ["general", "specialized", "numpy"],
    )
    param_names = ("shapes", "function")

    def setup(self, shapes, function):
        x, y = self.operands = [array(shape, "float32") for shape in shapes]
        specialized = tk.specialize(tk.add, x, y, x)
        self.add = {"general": tk.add, "specialized": specialized, "numpy": np.add}[function]
        self.add(x, y, x)

    def time_thousand_adds(self, shapes, function):
        add, (x, y) = self.add, self.operands
        for _ in range(CALLS):
            add(x, y, x)


class NewShapes(Benchmark):
    """No call has the shape of an earlier one."""

    rows = 1  # never the same twice in a process

    def setup(self):
        NewShapes.rows += 1
        x = array((NewShapes.rows, CALLS + 1), "float32")
        self.first, *self.others = (x[:, : n + 1] for n in range(CALLS + 1))
        tk.add(self.first, self.first)

    def time_thousand_adds(self):
        for x in self.others:
            tk.add(x, x)
