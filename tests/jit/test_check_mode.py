"""`TILEKERN_JIT=check` notices a wrong kernel, and never objects to a right one."""

import fuzz_graphs
import jit_harness
import ml_dtypes
import numpy as np
import pytest
from jit_programs import items_of
from support import values

import tilekern as tk
from tilekern._ir.catalog import OPS
from tilekern._ir.dtypes.table import DTYPES
from tilekern._ir.ops import REQUIRED
from tilekern._jit.launch.checking import checked


@pytest.fixture(scope="module", autouse=True)
def _few_kernels():
    with jit_harness.rule_by_rule():
        yield


def function_of(expression):
    return eval(f"lambda x, y: {expression}", {"np": np, "tk": tk})


def call_sabotaged(expression, x, y, spoil):
    """Run under the check, with `spoil` applied to the last element of each launch's last out."""

    def sabotaged(launch, recipe):
        def run(*values):
            launch(*values)
            out = values[-2].reshape(-1)
            out[-1] = spoil(out[-1])

        return checked(run, recipe, "line 12 of model.py")

    with jit_harness.wrapping_launches(sabotaged):
        tk.jit(function_of(expression), strict=True)(x, y)


@pytest.mark.parametrize(
    ("expression", "spoil"),
    [
        ("x * y + 1", lambda v: np.nextafter(v, np.inf)),
        ("(x / y).max(1)", lambda v: np.nextafter(v, 0)),
        ("(np.exp(x), x * y)", lambda v: v * (1 + 1e-14)),
        ("x * y + 1", lambda v: np.nan),
        ("x > y", np.logical_not),
        ("np.exp(x) > y", np.logical_not),
        ("(x * y).argmax(1)", lambda v: v + 1),
        ("(x > y).sum(1) + 2**60", lambda v: v + 1),
        ("np.exp(x) * y + 1", lambda v: v * (1 + 1e-12)),
        ("np.where(x > y, np.exp(x), y)", lambda v: v * (1 + 1e-12)),
        ("(x * y).sum(0)", lambda v: v * (1 + 1e-12)),
        ("(x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)", lambda v: v + 1e-10),
        ("tk.softmax(x, 1)", lambda v: v * (1 + 1e-11)),
    ],
)
def test_one_wrong_element_is_an_error_that_names_the_place(expression, spoil, rng):
    x, y = rng.uniform(1, 2, (2, 30, 40))
    call_sabotaged(expression, x, y, lambda v: v)
    with pytest.raises(AssertionError, match=r"line 12 of model\.py .* 1 of \d"):
        call_sabotaged(expression, x, y, spoil)


def test_an_out_may_be_an_operand():
    def step(x):
        x *= 2
        x += 1

    x = np.ones(100)
    with jit_harness.checking():
        tk.jit(step, strict=True)(x)
    assert (x == 3).all()


TOUCHY = """
    np.log(np.exp(x)) - x; 1 / (np.log(np.exp(x)) - x); np.log(np.exp(x)) == x; np.log(np.exp(x)) > x
    np.floor(np.log(np.exp(x))); np.sqrt(np.log(np.exp(x)) - x); np.log(np.exp(x)) % 1; np.tan(np.exp(x))
    np.where(np.tanh(x) < np.sinh(x) / np.cosh(x), x, y); (np.log(np.exp(x)) - x).argmax(1); np.sin(np.exp(x))
    (np.log(np.exp(x)) - x).astype(bool); np.log(np.exp(x)).astype(np.int32); np.exp(np.exp(x)) * 0
    x.sum(0) - y.sum(0); (x + 1e4).var(0); (x * 0 + 0.1).std(0) > 0; x > x.mean(0)
    (x / 3 - x.mean() / 3).sum()
    1 / np.maximum(x * 0, -(x * 0)); tk.softmax(x * 30, 0); tk.log_softmax(np.exp(x), 1); tk.logsumexp(x, 0)
    np.sum(x / 3, 0, where=np.log(np.exp(y)) > y); np.nanmean(np.log(x), 1); np.nanstd(np.log(x), 1, ddof=1)
    np.sum(x / 3, 1, dtype=np.float32, initial=5); abs(np.exp(x * 1j) * (y + 1j)); x**y; np.logaddexp(x, y)
"""


def run_checked(function, *args, wide=False):
    with (
        jit_harness.checking(),
        jit_harness.never_left_to_python(),
        jit_harness.counting_launches() as launches,
    ):
        tk.jit(function, wide=wide)(*args)
    return launches.count


@pytest.mark.parametrize(
    ("dtype", "wide"),
    [
        ("float64", False),
        pytest.param("float32", False, marks=pytest.mark.slow),
        pytest.param("float16", True, marks=pytest.mark.slow),
        pytest.param(ml_dtypes.bfloat16, False, marks=pytest.mark.slow),
    ],
)
def test_cancellation_and_ties_are_no_error(dtype, wide, rng):
    near_ties = (rng.integers(-40, 40, (2, 3000, 7)) / 4).astype(dtype)
    for expression in items_of(TOUCHY)[:: 3 if dtype == "float64" else 1]:
        for x, y in near_ties, values(rng, dtype, (2, 300, 7)):
            assert run_checked(function_of(expression), x, y, wide=wide), expression


@pytest.mark.slow
def test_no_op_is_an_error_on_special_values(rng):
    """Each is tried on exact inputs, and on inexact ones."""
    for name, op in OPS.items():
        if (
            "." in name
            or name in ("astype", "ldexp", "top_k")
            or "merge" in name
            or "nanarg" in name
        ):
            continue
        if op.accepts(DTYPES["float32"]):
            count = (
                3 if name in ("where", "clip") else sum(e.default is REQUIRED for e in op.inputs)
            )
            args = [2.0] * (name == "axpy") + [
                *values(rng, "float32", (count - (name == "axpy"), 3000))
            ]
            for before in np.positive, np.cbrt:
                assert run_checked(
                    lambda f, g, args: f(*[g(x) if np.ndim(x) else x for x in args]),
                    getattr(tk, name),
                    before,
                    args,
                ), name


@pytest.mark.slow
def test_random_graphs_are_no_error():
    with jit_harness.checking():
        for seed in range(150):
            fuzz_graphs.run(seed)


def test_elements_of_an_empty_array_are_not_compared():
    def heads(x):
        for n in range(2000):
            scratch = np.empty(6)
            scratch[:3] = x[:3] + n
            if n == 1999:
                return scratch[:3]
            scratch[3:] = n

    with jit_harness.checking_loops(), jit_harness.counting_loops() as loops:
        assert tk.jit(heads)(np.ones(6)).tolist() == [2000.0] * 3
    assert loops.count


def test_a_loop_that_stores_to_one_list_by_two_names():
    def rotated(items, same, x):
        for n in range(len(x)):
            items[0], same[1], items[2] = items[1], same[2], x[n]

    items = [1.0, 2.0, 3.0]
    with jit_harness.checking_loops(), jit_harness.counting_loops() as loops:
        tk.jit(rotated)(items, items, np.arange(3000) * 1j)
    assert (items, loops.count) == ([2997j, 2998j, 2999j], 1)
