"""Every elementwise op on every dtype, and the layouts of one."""

from .common import DTYPES, Benchmark, array, operand_names, ops_with

LAYOUTS = {
    "scalar": lambda dtype: (array(2**20, dtype), 2),
    "row": lambda dtype: (array((1024, 1024), dtype), array(1024, dtype)),
    "column": lambda dtype: (array((1024, 1024), dtype), array((1024, 1), dtype)),
    "short axis": lambda dtype: (array((512, 512, 3), dtype), array(3, dtype)),
    "transposed": lambda dtype: (array((1024, 1024), dtype), array((1024, 1024), dtype).T),
    "stepped": lambda dtype: (array(2**21, dtype)[::2], array(2**20, dtype)),
    "mixed": lambda dtype: (array(2**20, dtype), array(2**20, "int8")),
}


class Ops(Benchmark):
    params = (ops_with("casting"), DTYPES)
    param_names = ("op", "dtype")

    def setup(self, op, dtype):
        shapes = [() if name == "alpha" else 2**20 for name in operand_names(op)]
        dtypes = [dtype, "int32" if op == "ldexp" else dtype, dtype]
        self.prepare(op, dtype, *map(array, shapes, dtypes, range(3)))

    def time_op(self, op, dtype):
        self.call()


class Layouts(Benchmark):
    params = (list(LAYOUTS), ["uint8", "bfloat16", "float32", "float64"])
    param_names = ("layout", "dtype")

    def setup(self, layout, dtype):
        self.prepare("multiply", dtype, *LAYOUTS[layout](dtype))

    def time_multiply(self, layout, dtype):
        self.call()


class Casts(Benchmark):
    params = (DTYPES, ["from float32", "to float32"], [False, True])
    param_names = ("dtype", "direction", "saturate")

    def setup(self, dtype, direction, saturate):
        source, to = (dtype, "float32") if direction == "to float32" else ("float32", dtype)
        self.prepare("astype", dtype, array(2**20, source), to, saturate=saturate)

    def time_astype(self, dtype, direction, saturate):
        self.call()


class Precision(Benchmark):
    params = (ops_with("precision"), ["float32", "float64"], ["high", "fast"], [1, 1e30])
    param_names = ("op", "dtype", "precision", "scale")

    def setup(self, op, dtype, precision, scale):
        args = [array(2**20, dtype) * scale, array(2**20, dtype, 1)][: len(operand_names(op))]
        self.prepare(op, dtype, *args, precision=precision)

    def time_op(self, op, dtype, precision, scale):
        self.call()
