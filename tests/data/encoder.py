"""A small sentence encoder. It prints a digest of its result at each length on the command line."""

import hashlib
import sys

import numpy as np

import tilekern as tk

WIDTH, HEADS = 192, 4
rng = np.random.default_rng(0)
TABLE, PLACES = rng.standard_normal((2, 600, WIDTH), "f4")
QKV, OUT, UP, DOWN = (
    rng.standard_normal((rows * WIDTH, cols * WIDTH), "f4") / 16
    for rows, cols in [(3, 1), (1, 1), (4, 1), (1, 4)]
)
GAIN, BIAS = rng.standard_normal((2, WIDTH), "f4")


def norm(x):
    centered = x - x.mean(-1, keepdims=True)
    return centered / np.sqrt(x.var(-1, keepdims=True) + 1e-12) * GAIN + BIAS


def encode(ids):
    x = norm(TABLE[ids] + PLACES[: len(ids)])
    q, k, v = (x @ QKV.T).reshape(len(x), 3, HEADS, -1).transpose(1, 2, 0, 3)
    scores = q @ k.swapaxes(1, 2) / 7.0
    e = np.exp(scores - scores.max(-1, keepdims=True))
    mixed = e / e.sum(-1, keepdims=True) @ v
    x = norm(x + mixed.swapaxes(0, 1).reshape(x.shape) @ OUT.T)
    h = x @ UP.T
    x = norm(x + 0.5 * h * (1 + tk.erf(h / 2**0.5)) @ DOWN.T)
    pooled = (x * x + x).mean(0)
    return pooled / np.sqrt((pooled * pooled).sum())


for jitted in tk.jit(encode, strict=True), tk.jit(encode):
    for length in map(int, sys.argv[1:]):
        print(length, hashlib.sha256(jitted(np.arange(length) * 7 % 600).tobytes()).hexdigest())
