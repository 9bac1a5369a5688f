"""A loop that CPython does whole, after which the function goes on under `jit`."""

import sys
import traceback

import jit_harness
import numpy as np
import pytest

import tilekern as tk

LATER = " t = 0.0\n for j in range(len(x)):\n  t += x[j] * len(s)\n"


def function_of(first, result="s, t"):
    names, lines = {"np": np}, first.replace("\n", "\n ")
    exec(f"def f(x, n):\n s = ''\n {lines}\n{LATER} return {result}", names)
    return names["f"]


@pytest.mark.parametrize(
    ("first", "result"),
    [
        ("for i in range(n): s = str(i)", "s, t, i"),
        ("i = 0\nwhile i < n:\n s = str(i)\n i += 1", "s, t, i"),
        ("for i in range(n):\n s = str(i)\n if i == 2000: break\nelse: s = 'else'", "s, t"),
        ("for i in range(n):\n s = str(i)\n if i < 0: never = 1\n late = i", "s, t, late"),
        ("for i in range(n):\n for c in str(i): s = c", "s, t"),
        ("g = lambda: (s, n)\nfor i in range(n): s = str(i)\nn = 5", "g(), t"),
        ("try:\n for i in range(n): s = str(i)\nfinally: s += '!'", "s, t"),
        ("with memoryview(b''):\n for i in range(n): s = str(i)", "s, t"),
        (
            "for i in range(n):\n try: s = str(1 // (i % 2))\n except ZeroDivisionError: pass",
            "s, t",
        ),
        ("for i in range(n): s = str(i)\nfor i in range(n): s = hex(i)\n" * 6, "s, t"),
        ("for i in range(n):\n" + " s = str(i)\n" * 90 + "s += '!'\n" * 90, "s, t"),
    ],
    ids=range(11),
)
def test_a_later_loop_is_compiled(first, result):
    function, x = function_of(first, result), np.arange(20_000.0)
    jitted = tk.jit(function)
    for _ in range(2):
        with jit_harness.counting_loops() as loops:
            assert jitted(x, 3000) == function(x, 3000)
        assert loops.count == 1


def test_later_ops_fuse():
    def labelled(x):
        for i in range(3000):
            s = str(i)
        return x * 2 + len(s)

    x = np.ones(100_000)
    assert np.array_equal(tk.jit(labelled)(x), labelled(x))
    assert [group.ops for group in tk.explain(tk.jit(labelled), x).groups] == [("multiply", "add")]


def test_a_helper_goes_on_and_returns_to_its_caller():
    helper, x = function_of("for i in range(n): s = str(i)"), np.ones(20_000)
    with jit_harness.counting_loops() as loops:
        assert tk.jit(lambda: [1, helper(x, 3000)])() == [1, helper(x, 3000)]
    assert loops.count == 1


def test_the_loop_may_return_or_raise():
    x, start = np.ones(20_000), "for i in range(n):\n s = str(i)\n"
    assert tk.jit(function_of(start + " if i == 2000: return s"))(x, 3000) == "2000"
    with pytest.raises(ZeroDivisionError) as raised:
        tk.jit(function_of(start + " 1 / (i - 2000)"))(x, 3000)
    assert traceback.extract_tb(raised.tb)[-1].lineno == 5


def test_a_variable_without_a_value_stays_so():
    function = function_of("for i in range(n):\n s = str(i)\n if i < 0: never = 1", "never")
    with pytest.raises(UnboundLocalError):
        tk.jit(function)(np.ones(20_000), 3000)


def test_no_argument_is_kept():
    jitted, x = tk.jit(function_of("for i in range(n): s = str(i)")), np.ones(20_000)
    before = sys.getrefcount(x)
    jitted(x, 3000)
    assert sys.getrefcount(x) == before
