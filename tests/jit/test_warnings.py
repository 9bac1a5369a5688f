"""Under `jit`, NumPy's error state and Python's warnings behave as they do without it."""

import contextvars
import warnings

import jit_harness
import numpy as np
import pytest
from jit_outcomes import assert_alike

import tilekern as tk

X = np.linspace(-1, 1, 50_001)


@pytest.fixture(scope="module", autouse=True)
def _on_stock_kernels():
    with jit_harness.rule_by_rule(), jit_harness.never_left_to_python():
        yield


def restores(x):
    old = np.seterr(divide="ignore")
    y = x * 2
    np.seterr(**old)
    return y, old


def sets_one(x):
    np.seterr(over="raise")
    return x * 2


def sets_and_fails(x):
    y = x * 2
    np.seterr(under="print")
    raise KeyError(len(y))


def asks(x):
    with np.errstate(invalid="ignore"):
        inside = x * 2, np.geterr()
    return inside, np.geterr()


def raises_from_then_on(x):
    y = x / 0
    np.seterr(divide="raise")
    return y, x / 0


def catches(x):
    try:
        with np.errstate(divide="raise"):
            return x / 0
    except FloatingPointError:
        return x * 2


@pytest.mark.parametrize(
    "function", [restores, sets_one, sets_and_fails, asks, raises_from_then_on, catches]
)
def test_the_error_state_is_read_and_left_as_by_the_plain_call(function):
    def observe(each, state):
        np.seterr(**state)
        try:
            with warnings.catch_warnings(action="ignore"):
                return each(X), np.geterr()
        except (KeyError, FloatingPointError) as error:
            return type(error), np.geterr()

    jitted = tk.jit(function)
    for state in [{"all": "warn"}] * 3 + [{"all": "ignore", "over": "warn"}] * 2:
        got, want = (
            contextvars.copy_context().run(observe, each, state) for each in (jitted, function)
        )
        assert_alike(got, want)


def warn(level):
    warnings.warn("old", DeprecationWarning, stacklevel=level)


def deprecated(x):
    y = x * 2
    warnings.warn("old", DeprecationWarning, stacklevel=2)
    return y * 2


@pytest.mark.parametrize(
    "function",
    [
        deprecated,
        lambda x: deprecated(x * 2),
        lambda x: (x * 2, warn(1)),
        lambda x: (x * 2, warn(2)),
        lambda x: (x * 2, warn(3)),
        lambda x: (x + 1j).astype(float),
        lambda x: float((x + 1j).sum()),
        lambda x: (x * 2).__setitem__(..., x + 1j),
        lambda x: np.maximum(x, 0, x * 2),
        lambda x: np.minimum(x, 0, x * 2),
    ],
)
def test_a_warning_names_the_same_line(function):
    """NumPy deprecates a third positional argument of `maximum` and `minimum` from 2.4 on."""

    def places(each):
        with warnings.catch_warnings(record=True, action="always") as caught:
            each(X)
        return [(warning.category, warning.filename, warning.lineno) for warning in caught]

    jitted = tk.jit(function)
    assert [places(jitted) for _ in range(3)] == [places(function)] * 3


@pytest.mark.parametrize(
    "make_errors",
    [
        lambda: warnings.simplefilter("error"),
        lambda: warnings.simplefilter("error", RuntimeWarning),
        lambda: warnings.filterwarnings("error", "divide by zero"),
    ],
)
def test_a_function_that_makes_warnings_errors_can_catch_them(make_errors):
    def inverse(x):
        with warnings.catch_warnings():
            make_errors()
            try:
                return 1 / x
            except RuntimeWarning:
                return np.zeros_like(x)

    jitted = tk.jit(inverse)
    with np.errstate(all="warn"):
        for x in [X + 2] * 3 + [np.where(X > 0, X, 0)] * 2:
            assert_alike(jitted(x), inverse(x))


def test_a_filter_that_the_caller_set_brings_no_floating_point_warning_back():
    jitted = tk.jit(lambda x: 1 / x)
    with np.errstate(all="warn"), warnings.catch_warnings(action="error"):
        assert all(np.isinf(jitted(np.zeros(50_000))).all() for _ in range(3))
