"""Commit 79c42c8 recorded `79c42c8_manifest.toml` from this script."""

import numpy as np

import tilekern as tk


def normalized(x):
    e = np.exp(x - x.max(1, keepdims=True))
    return e / e.sum(1, keepdims=True)


x = np.random.default_rng(0).random((300, 400), "f4")
np.testing.assert_allclose(tk.jit(normalized, strict=True)(x), normalized(x), 1e-5)
