"""Block-scaled and packed formats, on a bfloat16 matrix."""

import tilekern as tk

from .common import Benchmark, array

SHAPE = 4096, 4096


class Blocks(Benchmark):
    params = (["mxfp4", "mxfp6_e2m3", "mxfp6_e3m2", "mxfp8_e4m3", "mxfp8_e5m2", "nvfp4", "fp8"],)
    param_names = ("format",)

    def setup(self, format):
        self.x, self.vector = array(SHAPE, "bfloat16"), array(SHAPE[1], "float32")
        self.block = (128, 128) if format == "fp8" else None
        self.q = tk.quantize(self.x, format, block=self.block)
        self.product = tk.jit(lambda q, v: (tk.dequantize(q) * v).sum(-1))
        self.time_dequantize(format)
        self.time_fused_product(format)

    def time_quantize(self, format):
        tk.quantize(self.x, format, block=self.block)

    def time_dequantize(self, format):
        tk.dequantize(self.q, "bfloat16")

    def time_fused_product(self, format):
        self.product(self.q, self.vector)


class Packing(Benchmark):
    params = (["uint2", "float4_e2m1fn", "float6_e2m3fn"],)
    param_names = ("dtype",)

    def setup(self, dtype):
        self.x = array(SHAPE, dtype)
        self.data = tk.pack(self.x)
        self.time_unpack(dtype)

    def time_pack(self, dtype):
        tk.pack(self.x)

    def time_unpack(self, dtype):
        tk.unpack(self.data, dtype)
