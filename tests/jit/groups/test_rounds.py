"""Loops of array ops under `jit`."""

import pickle

import jit_harness
import numpy as np
import pytest
from support import assert_same

import tilekern as tk


def shortest_paths(path, seen):
    for k in range(len(path)):
        path[:] = np.minimum(path, np.add.outer(path[:, k], path[k, :]))


def sweeps(u, seen):
    count = 0
    for _ in range(3):
        for k in range(1, 40):
            count += 2
            u[k] += u[k - 1] * (k / 7) - u[20]
            u[k, 0] = u[0, k] if k % 2 else u[k - 5 : k - 4, k].max(initial=count)
    return count, type(count)


def escaping(u, seen):
    for k in range(99):
        u[k, 1:] = u[k, :-1] * 2
        if k > 30:
            seen.append((k, [k + 1], slice(k), {k: k}, f"{k!r}", type(k), k is None))


def relaxing(u, seen):
    change, rounds = 1.0, 0
    while change > 0.01:
        new = u.copy()
        new[1:-1] = (u[2:] + u[1:-1] + u[:-2]) / 3
        change, u, rounds = np.abs(new - u).max(), new, rounds + 1
    return u.tobytes(), rounds, change


def doubling(u, seen):
    for k in range(1000):
        u[k % 7] *= 1.5
        if not (u < 1e6).all():
            return k


def descending(u, seen):
    row = np.floor(u[0] * 99)
    while True:
        row -= 1
        size = row @ row
        if np.sqrt(size) > 999:
            break
    return size, row.tobytes()


def nesting(u, seen):
    for each in [u, u[::-1]]:
        for k in range(30):
            time = 0.0
            while time < k / 10:
                each[k] += time
                time += 0.7
    return time


def recursing(u, seen, depth=2):
    while u[depth].min() < 9.0:
        u[depth] += 0.5
        if depth:
            recursing(u, seen, depth - 1)
    u[depth] -= 3


@pytest.mark.parametrize(
    "function",
    [shortest_paths, sweeps, escaping, relaxing, doubling, descending, nesting, recursing],
)
def test_rounds_are_repeated(function, rng):
    def observed(run, u):
        seen = []
        try:
            result = run(u, seen)
        except IndexError as error:
            result = str(error)
        return u.tobytes(), result, pickle.dumps([pickle.dumps(each) for each in seen])

    jitted = tk.jit(function, wide=True)  # which is always traced
    for size in 50, 50, 60, 50:
        u = rng.random((size, size))
        assert observed(jitted, u.copy()) == observed(function, u)
    with jit_harness.counting_traces() as traces:
        jitted = tk.jit(function, wide=True)
        observed(jitted, u.copy())
        first = traces.count
        assert observed(jitted, u.copy()) == observed(function, u)
    assert 0 < traces.count == first < len(u)


def test_a_step_count_needs_no_new_trace(rng):
    def step(v, t, *, of):
        v *= 1 - 0.9**t
        return v + (t + of), t if t > 250 else None

    x = rng.random((30, 40))
    jitted, ours, theirs = tk.jit(step), x.copy(), x.copy()
    with jit_harness.counting_traces() as traces:
        for t in range(1, 300):
            got, want = jitted(ours, t, of=-t // 2), step(theirs, t, of=-t // 2)
            assert_same(got[0], want[0])
            assert repr(got[1]) == repr(want[1])
            assert t > 250 or traces.count < 4


def test_a_loop_over_elements_is_compiled():
    def running(v):
        for n in range(1, len(v)):
            v[n] += v[n - 1]

    jitted = tk.jit(running)
    for _ in range(3):
        v = np.ones(3000)
        jitted(v)
        assert v[-1] == 3000
    assert tk.explain(jitted, v).route.startswith("compiled: 1 loop")
