"""`TILEKERN_JIT=check` on loops with containers, closures and random numbers."""

import collections
import heapq
import math
import random
from unittest import mock

import jit_harness
import numpy as np
import pytest

import tilekern as tk
from tilekern._jit.loops import unpacking

NAMES = {"np": np, "math": math, "heapq": heapq, "collections": collections, "random": random}


@pytest.fixture(autouse=True)
def _checking():
    with (
        jit_harness.every_loop(),
        jit_harness.never_left_to_python(),
        jit_harness.on_numpy(),
        jit_harness.checking_loops(),
    ):
        yield


def function_of(before, body):
    names, lines = dict(NAMES), body.replace("\n", "\n   ")
    loop = f"for i in range(len(x)):\n   {lines}"
    exec(
        f"def f(x):\n c = {before}\n t = 0\n try:\n  {loop}\n except RuntimeError: pass\n return c, t",
        names,
    )
    return names["f"]


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("[]", "c.append(x[i])"),
        ("d = [1]", "c.append(i)\nt += d[i]"),
        ("[[] for _ in range(9)]", "c[i % 9].append(i)"),
        ("[np.zeros(2) for _ in range(20)]", "c[i % 20][0] += 1"),
        ("d = []", "v = x[:2] * i\nc.append(v)\nv += 1"),
        ("d = [0]; c.append(c)", "c.append(i)"),
        ("{}", "c[i % 7] = c.get(i % 7, 0) + 1"),
        ("d = {}", "c[i] = i\nif i > 2: t += c.pop(i - 2)"),
        ("{j: j for j in range(9)}", "str(i)\nfor key in c: c[key] += 1"),
        ("{j: j for j in range(9)}", "for key in c:\n if i == 30: c[key + 9] = 1\nt += 1"),
        ("collections.defaultdict(list)", "c[i % 3].append(i)"),
        ("collections.Counter()", "c[i % 3] += 1"),
        ("[]; z = 0.5", "if i == 2: c.append(repr(z))"),
        ("set()", "c.add(i * 40)"),
        ("d = set()", "c.add(i * 40)\nif i % 3 == 0: t += c.pop()"),
        ("collections.deque([0], 5)", "c.append(i)\nt += c[0]"),
        ("[]", "heapq.heappush(c, (x[i], i))\nif i % 3 == 0: t = heapq.heappop(c)"),
        ("[]", "c = [v * i for v in x[:5]]\nt += sum(v * i for v in c)"),
        ("None", "w = x[i]\nt += (lambda v, s=2: v * w * s)(i)"),
        ("[]; r = np.random.default_rng(0)", "c.append(r.normal() + r.integers(9) + r.gamma(2))"),
        ("[]; r = np.random.RandomState(0)", "c.append(r.normal() + r.randint(9))"),
        ("[]; r = random.Random(0)", "c.append(r.random() + r.randrange(9))"),
    ],
)
def test_each_write_and_draw_is_done_once(before, body):
    function, x = function_of(before, body), np.sin(np.arange(41))
    with jit_harness.counting_loops() as loops:
        assert repr(tk.jit(function)(x)) == repr(function(x))
    assert loops.count


@pytest.mark.parametrize(("before", "body"), [("[]", "c.append(i)"), ("{}", "c[i] = 1")])
def test_a_wrong_item_is_reported(before, body):
    def wrong(records):
        return [7] * len(records)

    with (
        mock.patch.object(unpacking.Records, "as_list", wrong),
        pytest.raises(AssertionError, match="differs from Python: c is"),
    ):
        tk.jit(function_of(before, body))(np.ones(30))
