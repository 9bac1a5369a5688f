"""Prints a digest of each of some results. Every platform and CPU must print the same."""

import hashlib

import ml_dtypes
import numpy as np

import tilekern as tk


def layer_norm(x, gain):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * gain


def results():
    """The data comes from integers, so that it owes nothing to a platform's libm."""
    x = np.random.default_rng(0).integers(-(2**23), 2**23, (300, 700)) / 2.0**20
    x[5, :4] = 0, -0.0, 1e-40, 1e30
    single, half = x.astype("f4"), x[6:].astype("f2")
    yield "exp", tk.exp(single)
    yield "sin", tk.sin(x)
    yield "power", tk.power(abs(single), single[0])
    yield "float16", tk.multiply(half.T, half[:, 0])
    yield "float8", tk.astype(single, ml_dtypes.float8_e4m3fn, saturate=True)
    yield "sum", tk.sum(half, 0)
    yield "argmax", tk.argmax(single, 1)
    yield "jit", tk.jit(layer_norm, strict=True)(single[6:], single[0])
    yield "mxfp4", (q := tk.quantize(single[6:], "mxfp4")).data
    yield "one row by mxfp4", single[0] @ q.T
    yield "matmul", tk.matmul(single[:20], half.T)


if __name__ == "__main__":
    for name, result in results():
        print(name, result.dtype, hashlib.sha256(result.tobytes()).hexdigest()[:16])
