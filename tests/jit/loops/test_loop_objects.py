"""Compiled loops keep the contents of lists and attributes, and the identities of objects."""

import math
import types

import jit_harness
import numpy as np
import pytest
from loop_outcomes import compiled

import tilekern as tk

N = 3000


def test_an_inner_loop_reads_what_its_own_path_has_stored():
    def window_sums(x):
        last, out = [0, 0], np.empty(len(x))
        for n in range(len(x)):
            last[0], last[1] = last[1], x[n]
            out[n] = 0
            for each in last:
                out[n] += each
        return out, last

    assert compiled(window_sums, np.arange(N, dtype=float))[0][0][-1] == 2 * N - 3


@pytest.mark.parametrize("missing", [np.nan, math.inf, np.float32("nan"), 0.5, complex("nan")])
@pytest.mark.parametrize("step", [lambda x: x, lambda x: type(x)(x), lambda x: (x, 0)[0]])
def test_a_number_from_outside_stays_the_same_object(missing, step):
    def passed_on(x, holder, last):
        for n in range(len(x)):
            last = holder.last = x[n] if x[n] else step(last)
        return last

    holder = types.SimpleNamespace(last=None)
    with jit_harness.counting_loops() as loops:
        got = tk.jit(passed_on)(np.zeros(N), holder, missing)
    assert loops.count
    assert (got is missing) == (holder.last is missing) == (step(missing) is missing)


def test_a_computed_nan_is_not_numpys():
    def spoiled(x):
        level = np.nan
        for each in x:
            level = level + float(each)
        return level is np.nan

    assert compiled(spoiled, np.ones(N))[0] is False


def test_two_names_for_a_computed_number_are_one_object():
    def records(x):
        best, count = 0.0, 0
        for each in x:
            now = each * 2
            best = max(best, now)
            count += best is now
        return count

    assert compiled(records, np.arange(1.0, N), entries=0)[0] == N - 1


def test_views_are_one_object_only_if_they_were():
    def rows(x):
        old = new = x
        for _ in range(N):
            old, new = new, x[0]
            twin, alias = x[0], new
            alias += twin * 0
        return old, new, twin, alias

    old, new, twin, alias = compiled(rows, np.ones((2, 3)))[0]
    assert len({id(old), id(new), id(twin)}) == 3
    assert alias is new


class Body:
    def __init__(self):
        self._speed, self.push, self.known = 0.0, np.zeros(2), {}

    @property
    def speed(self):
        return self._speed

    @speed.setter
    def speed(self, value):
        self._speed = value

    def _restart(self, value):
        self._speed, self.push = value, np.array([0.0, 0.0])

    def _forget(self, value):
        self._speed, self.known = value, {}

    restarted, forgotten = property(fset=_restart), property(fset=_forget)
    rest = property(lambda self: np.array([0.0, 0.0]))


@pytest.mark.parametrize(("name", "entries"), [("speed", 1), ("restarted", 1), ("forgotten", 1)])
def test_a_setter_runs_in_every_round(name, entries, rng):
    def pushed(pushes, body):
        for each in pushes:
            body.push += each
            setattr(body, name, body.speed + body.push[0])

    compiled(pushed, rng.random((N, 2)), Body(), entries=entries)


def test_a_getter_with_a_default_runs_in_every_round():
    def bumped(x, body):
        for n in range(len(x)):
            rest = getattr(body, "rest", None)
            rest += 1
            x[n] = rest[0]

    compiled(bumped, np.zeros(N), Body(), entries=None)


def test_what_a_setter_returns_is_dropped():
    kind = type("Chatty", (), {"x": property(fset=lambda self, value: value)})
    assert tk.jit(lambda own: setattr(own, "x", 3))(kind()) is None


def test_stored_arrays_keep_their_aliasing():
    def stepped(state, rounds):
        for _ in range(rounds):
            state["a"] = state["b"] = new = state["a"] + 1
            state["c"], state["d"] = state["d"], state["c"]
            part = new[1:]
            state["pair"] = new[0], 1
        return new, part

    arrays = {name: np.zeros(3) for name in "abcd"}
    # The longer run polls, and so publishes its stores on the way.
    for rounds in N, 100_001:
        compiled(stepped, arrays | {"pair": None}, rounds)
