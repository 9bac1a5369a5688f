"""The objects in `data/*.pickle`. To add a release's file, run this under it: `NAME PROTOCOL`."""

import pickle
import sys
from pathlib import Path

import numpy as np

import tilekern as tk

X = np.linspace(-3, 3, 128, dtype="f4").reshape(2, 64)


def affine(x):
    return x * 2 + 1


@tk.jit(strict=True, wide=True)
def decorated(x):
    return x * x - 1


def objects(protocol):
    fused = tk.fuse(lambda x, k=3: (x**k if x > 0 else -x, x * np.float32(0.5)))
    with tk.record() as recording:
        tk.add(X, X)
    return {
        "quantized": [
            tk.quantize(X[:, :40], "mxfp4"),
            tk.quantize(X, "nvfp4"),
            tk.quantize(X, "fp8", block=(1, None)),
        ],
        "ops": [tk.add, tk.sum, tk.add.reduce, tk.quantize, tk.dequantize],
        "functions": [
            *(tk.fuse, tk.explain, tk.specialize, tk.variants, tk.record),
            *(tk.get_num_threads, tk.set_num_threads),
        ],
        "fused": fused,
        "specialized": [tk.specialize(tk.multiply, X, X), tk.specialize(fused, X)],
        # Commit 79c42c8 cannot pickle a decorated function below protocol 4.
        "jitted": [tk.jit(affine), *[decorated] * (protocol >= 4)],
        "plan": tk.explain(tk.add, X, X[0]),
        "variant": tk.variants()[0],
        "recording": recording,
        "error": tk.VariantNotBuiltError("add"),
    }


if __name__ == "__main__":
    from pickled_objects import objects  # The functions must not be pickled as `__main__`'s.

    name, protocol = sys.argv[1:]
    path = Path(__file__).parents[1] / "data" / f"{name}_protocol_{protocol}.pickle"
    path.write_bytes(pickle.dumps(objects(int(protocol)), int(protocol)))
