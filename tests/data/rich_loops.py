"""Loops with containers, random numbers, small systems and narrow floats. It takes their length."""

import heapq
import pickle
import random
import sys
from collections import deque

import ml_dtypes
import numpy as np

import tilekern as tk


def containers(n):
    kept, counts, seen, heap, last = [], {}, set(), [], deque()
    for i in range(n):
        key = i * i % 17
        counts[key] = counts.get(key, 0) + 1
        seen.add((key, i % 3))
        heapq.heappush(heap, -key)
        last.append(i * 0.5)
        kept.append(sum([j * key for j in range(i % 5)]) + last.popleft())
    return kept, counts, sorted(seen), heap


def draws(n):
    new, old, own = np.random.default_rng(1), np.random.RandomState(2), random.Random(3)
    total = 0.0
    for i in range(n):
        total += new.normal() + new.integers(i + 1) + old.poisson(3.5) + old.rand(2).sum()
        total += own.gauss(0, 1) + own.randint(1, 6)
    return float(total), new.random(), old.rand(), own.random()


def systems(n):
    a, x = np.eye(3) * 4 + 1, np.ones(3)
    for i in range(n):
        x = np.linalg.solve(a, x + i) + np.linalg.inv(a)[0] / np.linalg.det(a)
    return x.tobytes()


def narrow(n, dtype):
    x = np.linspace(0, 1, n).astype(dtype)
    for i in range(1, n):
        x[i] = x[i] * x[i - 1] + x[i]
    return x.tobytes()


rounds = int(sys.argv[1])
halves = (narrow, np.float16), (narrow, ml_dtypes.bfloat16)
for function, *more in (containers,), (draws,), (systems,), *halves:
    jitted = tk.jit(function)
    assert pickle.dumps(jitted(rounds, *more)) == pickle.dumps(function(rounds, *more)), function
    loops = tk.explain(jitted, rounds, *more).loops
    assert loops, function
    assert all(each.is_compiled for each in loops), loops
    # Python only raises the errors of `randint`.
    assert all("ValueError" in step.reason for each in loops for step in each.obstacles), loops
print("numba" in sys.modules, "llvmlite" in sys.modules)
