"""`pinned_manifest.toml` is what `tilekern record` writes for this script."""

import math

import numpy as np

import tilekern as tk


@tk.jit(strict=True)
def layer(x, w, gain):
    x = (x - x.mean(-1, keepdims=True)) * gain
    h = np.maximum(x @ w.T, 0)
    e = np.exp(h - h.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True), np.abs(x).sum(0)


@tk.jit(strict=True)
def total(a, b):
    t = 0
    for i in range(len(a)):
        t += math.gcd(int(a[i]), int(b[i])) + int(math.sqrt(a[i]))
    return t


layer(np.ones((3, 200), "f4"), np.ones((100, 200), "f4"), np.ones(200, "f4"))
total(np.arange(500), np.arange(500))
