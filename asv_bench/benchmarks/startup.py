"""Import and compile times, each in a new process that has imported NumPy."""

COLD = """
import os, tempfile, numpy as np
cache = tempfile.TemporaryDirectory()
os.environ["TILEKERN_CACHE_DIR"] = cache.name
x = np.ones(16, "f4")
"""
WARM = "import numpy as np; x = np.ones(16, 'f4')"
FIRST_CALL = "import tilekern as tk; tk.add(x, x)"


class Startup:
    repeat, rounds = 5, 1

    def setup(self):
        exec(f"{WARM}\n{FIRST_CALL}")

    def timeraw_import(self):
        return "import tilekern", WARM

    def timeraw_first_call_warm(self):
        return FIRST_CALL, WARM

    def timeraw_first_call_cold(self):
        return FIRST_CALL, COLD


class Compile:
    params = (["multiply", "floor_divide", "power", "arctan2", "argmax"],)
    param_names = ("op",)
    repeat, rounds = 3, 1

    def timeraw_further_variant(self, op):
        return f"tk.{op}({'x' if op == 'argmax' else 'x, x'})", COLD + FIRST_CALL
