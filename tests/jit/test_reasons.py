"""A break's reason names its function and what was not taken, and a profile's lines add up to the call."""

from math import gamma as factorial_like

import jit_harness
import numpy as np
import pytest

import tilekern as tk

X = np.linspace(1, 2, 1200).reshape(30, 40)
smoothed = np.real_if_close


@pytest.fixture(scope="module", autouse=True)
def _on_stock_kernels():
    with jit_harness.rule_by_rule(), jit_harness.never_left_to_python():
        yield


def _add_in_place(x):
    x += np.ma.masked_array(X)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x + np.random.normal(size=40), "a call of normal"),  # noqa: NPY002
        (lambda x: smoothed(x), "a call of smoothed"),
        (
            lambda x: factorial_like(x.max()),
            "a call of factorial_like: an argument of the type float64",
        ),
        (lambda x: np.abs(x, subok=False), "a call of abs: the keyword subok"),
        (lambda x: x.astype("f4", casting="unsafe"), "the method astype: the keyword casting"),
        (lambda x: np.concatenate([x, x], dtype="f4"), "a call of concatenate: the keyword dtype"),
        (
            lambda x: np.tril(m=x, k=np.ma.masked_array(1)),
            "a call of tril: an argument of the type MaskedArray",
        ),
        (lambda x: np.concatenate([x, x], None), "a call of concatenate: axis=None"),
        (lambda x: x.reshape(-1, order="F"), "the method reshape: order='F'"),
        (lambda x: np.take(x, x.astype(int), mode="wrap"), "a call of take: mode='wrap'"),
        (
            lambda x: np.exp(x, where=x > 0, out=None),
            "a call of exp: where= without out= or a boolean mask",
        ),
        (lambda x: (x > 1) ** 2, "the operator **: a power of booleans"),
        (_add_in_place, "the operator += on a MaskedArray"),
        (
            lambda x: sum(np.real_if_close(x + n) for n in (1, 2)),
            "a call of sum: a call of real_if_close",
        ),
        (lambda x: 1 if x.max() > 1 else 0, "a branch on the data"),
    ],
)
def test_a_reason_names_the_function_and_the_form(function, reason):
    assert reason in [each.reason for each in tk.explain(tk.jit(function), X).breaks]


def profile_of(function):
    return tk.profile(tk.jit(function), np.random.default_rng(0).random(400_000))


def _sorted_by_a_generator(x):
    for _ in (np.sort(x) for _ in iter([1, 2].pop, 1)):
        pass


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: np.linspace(0, 1, 4 * len(x))[0], "a call of linspace"),
        (lambda x: sorted(np.sort(x).max() for _ in iter([1, 2].pop, 1)), "a call of sorted"),
        (_sorted_by_a_generator, "a call of next"),
    ],
)
def test_profile_lists_a_costly_step_that_is_no_break(function, reason):
    step = profile_of(function).breaks[0]
    assert (step.reason, step.file) == (reason, __file__)
    assert step.line - function.__code__.co_firstlineno in (0, 1)
    assert reason not in [each.reason for each in tk.explain(tk.jit(function), X[0]).breaks]


def test_the_lines_of_a_profile_add_up_to_the_call():
    report = profile_of(lambda x: [np.sort(x * 2)[x > 0.5], *map(str, range(500))])
    times = [float(line.split()[0]) for line in repr(report).splitlines()[1:]]
    assert sum(times) == pytest.approx(1e3 * report.seconds, abs=0.001 * len(times))
    assert 0 < report.other_seconds < report.seconds


def test_an_op_that_runs_alone_raises_numpys_error():
    with pytest.raises(
        ValueError, match=r"^Integers to negative integer powers are not allowed\.$"
    ):
        tk.jit(lambda x: x**-x)(np.arange(10_000))
