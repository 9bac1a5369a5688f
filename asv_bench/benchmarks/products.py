"""Matrix products: weights of each format by some rows, and batches of small matrices."""

import tilekern as tk

from .common import DTYPES, Benchmark, array

DENSE = "float32", "float16", "bfloat16", "float8_e4m3fn"
QUANTIZED = "fp8", "mxfp8_e4m3", "mxfp6_e2m3", "nvfp4", "mxfp4"


def weights(format):
    w = array((8192, 4096), "float32")
    if format in QUANTIZED:
        return tk.quantize(w, format, block=(128, 128) if format == "fp8" else None)
    return w.astype(format)


class Weights(Benchmark):
    params = ([*DENSE, *QUANTIZED], [1, 4, 256])
    param_names = ("format", "rows")

    def setup(self, format, rows):
        self.prepare("matmul", "float32", array((rows, 4096), "float32"), weights(format).T)

    def time_matmul(self, format, rows):
        self.call()


class Squares(Benchmark):
    params = (DTYPES,)
    param_names = ("dtype",)

    def setup(self, dtype):
        self.prepare("matmul", dtype, array((512, 512), dtype), array((512, 512), dtype))

    def time_matmul(self, dtype):
        self.call()


class Batches(Benchmark):
    params = ([2, 3, 4, 8, 16, 32], ["float32", "float64"])
    param_names = ("side", "dtype")

    def setup(self, side, dtype):
        shape = 2**20 // side**2, side, side
        self.prepare("matmul", dtype, array(shape, dtype), array(shape, dtype, 1))

    def time_matmul(self, side, dtype):
        self.call()
