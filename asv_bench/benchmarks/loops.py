"""Python loops under `jit`, beside the plain function and Numba's `@njit` of the same source."""

import math

import numpy as np

import tilekern as tk


def edit_distance(a, b):
    table = np.empty((len(a) + 1, len(b) + 1), np.int64)
    for i in range(len(a) + 1):
        for j in range(len(b) + 1):
            if i == 0 or j == 0:
                table[i, j] = i + j
            else:
                replaced = table[i - 1, j - 1] + (a[i - 1] != b[j - 1])
                table[i, j] = min(replaced, table[i - 1, j] + 1, table[i, j - 1] + 1)
    return table[-1, -1]


def insertion_sort(values):
    x = values.copy()
    for i in range(1, len(x)):
        item, j = x[i], i - 1
        while j >= 0 and x[j] > item:
            x[j + 1] = x[j]
            j -= 1
        x[j + 1] = item
    return x


def pendulum(steps):
    angle, speed = 1.0, 0.0
    for _ in range(steps):
        speed -= 0.001 * math.sin(angle)
        angle += 0.001 * speed
    return angle


def distances(points):
    total = 0.0
    for i in range(len(points)):
        for j in range(i):
            square = 0.0
            for k in range(points.shape[1]):
                square += (points[i, k] - points[j, k]) ** 2
            total += math.sqrt(square)
    return total


def sparse_product(starts, columns, values, x):
    y = np.empty(len(starts) - 1)
    for i in range(len(y)):
        y[i] = np.sum(values[starts[i] : starts[i + 1]] * x[columns[starts[i] : starts[i + 1]]])
    return y


def rod(heat, steps):
    u = heat.copy()
    for _ in range(steps):
        u[1:-1] += 0.2 * (u[2:] - 2 * u[1:-1] + u[:-2])
    return u


def _sparse(rng):
    starts = np.cumsum(rng.integers(0, 12, 5000))
    return starts, rng.integers(0, 5000, starts[-1]), rng.random(starts[-1]), rng.random(5000)


CASES = {
    "edit_distance": (edit_distance, lambda rng: tuple(rng.integers(0, 4, (2, 300)))),
    "insertion_sort": (insertion_sort, lambda rng: (rng.random(1000),)),
    "pendulum": (pendulum, lambda rng: (100_000,)),
    "distances": (distances, lambda rng: (rng.random((150, 16)),)),
    "sparse_product": (sparse_product, _sparse),
    "rod": (rod, lambda rng: (rng.random(500), 3000)),
}


class Loops:
    params = ([*CASES], ["tilekern", "numba", "python"])
    param_names = ("program", "compiler")

    def setup(self, program, compiler):
        import numba

        function, make = CASES[program]
        wrap = {"tilekern": tk.jit, "numba": numba.njit, "python": lambda plain: plain}[compiler]
        self.function, self.args = wrap(function), make(np.random.default_rng(0))
        self.function(*self.args)

    def time_call(self, program, compiler):
        self.function(*self.args)
