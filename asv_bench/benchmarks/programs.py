"""Whole NumPy programs, with and without `jit`."""

import tilekern as tk
from tilekern._tools.bench.programs import PROGRAMS, arguments

from .common import Benchmark


class Programs(Benchmark):
    params = (list(PROGRAMS), [2**12, 2**20], ["tilekern", "numpy"])
    param_names = ("program", "elements", "library")

    def setup(self, program, elements, library):
        plain = PROGRAMS[program][0]
        self.function = tk.jit(plain) if library == "tilekern" else plain
        self.arguments = arguments(program, elements)
        for _ in range(3):
            self.function(*self.arguments)

    def time_program(self, program, elements, library):
        self.function(*self.arguments)
