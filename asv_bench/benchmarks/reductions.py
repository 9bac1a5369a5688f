"""Every reduction on every dtype, in both directions."""

from .common import DTYPES, Benchmark, array, ops_with

# These take a second operand.
_OTHERS = "vecdot", "compress", "quantile", "percentile", "nanquantile", "nanpercentile"


class Ops(Benchmark):
    params = ([op for op in ops_with("axis") if op not in _OTHERS], DTYPES, [0, 1])
    param_names = ("op", "dtype", "axis")

    def setup(self, op, dtype, axis):
        self.prepare(op, dtype, array((1024, 1024), dtype), *[50] * (op == "top_k"), axis=axis)

    def time_op(self, op, dtype, axis):
        self.call()


class Merges(Benchmark):
    params = (ops_with("skip_nan"), DTYPES)
    param_names = ("op", "dtype")

    def setup(self, op, dtype):
        indices = array(2**20, "int64")
        self.prepare(op, dtype, array(2**20, dtype), indices, array(2**20, dtype, 1), indices + 9)

    def time_op(self, op, dtype):
        self.call()


class Shapes(Benchmark):
    params = ([(2**17, 8), (8, 2**17), (32, 50257), (2**18, 3)], [0, 1, None])
    param_names = ("shape", "axis")

    def setup(self, shape, axis):
        self.prepare("argmax", "float32", array(shape, "float32"), axis=axis)

    def time_argmax(self, shape, axis):
        self.call()
