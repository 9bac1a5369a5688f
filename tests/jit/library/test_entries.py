"""Each entry of the library, on its own examples, against the function that it replaces."""

import re
import warnings

import jit_harness
import ml_dtypes
import numpy as np
import pytest
from entry_arguments import arguments
from jit_outcomes import assert_alike

import tilekern as tk
from tilekern._jit.library.entries import ENTRIES

# Each is a dtype, and whether the data has special values.
USUAL = [(float, False), (float, True), (np.int64, False)]
DTYPES = [bool, np.uint8, np.float16, np.float32, np.complex128, ml_dtypes.bfloat16]
OTHERS = [(np.float32, True), *((each, False) for each in DTYPES)]
CASES = [(each.replaced, example) for each in ENTRIES for example in each.examples]


@pytest.fixture(scope="module", autouse=True)
def _few_kernels():
    with jit_harness.rule_by_rule(), jit_harness.never_left_to_python():
        yield


def external_calls(program):
    """Yield the name of each callee. One that is in a register is named by its block's guard."""
    for block in program.split("\nsite "):
        pinned = dict(re.findall(r"guard (r\d+) is (\w+)", block))
        yield from (pinned.get(name, name) for name in re.findall(r"call (\w+)", block))


def outcome(function, args):
    args = [each.copy() for each in args]
    try:
        return function(*args), args
    except (TypeError, ValueError, ZeroDivisionError) as error:
        return type(error).__name__


@pytest.mark.parametrize(
    ("replaced", "example"),
    CASES,
    ids=[f"{getattr(f, '__qualname__', f)}({args})" for f, args in CASES],
)
@pytest.mark.parametrize(
    "kinds", [USUAL, pytest.param(OTHERS, marks=pytest.mark.slow)], ids=["usual", "others"]
)
def test_an_entry_fuses_and_does_what_numpy_does(replaced, example, kinds, rng):
    function = (
        getattr(pytest.importorskip("scipy.special"), replaced)
        if type(replaced) is str
        else replaced
    )
    # The arguments are evaluated in a list, so that an in-place function's effect is seen too.
    source = f"lambda a, b, v, i, up: (lambda *args, **named: (f(*args, **named), args))({example})"
    plain = eval(source, {"np": np, "f": function})
    with warnings.catch_warnings(action="ignore"):
        for dtype, is_special in kinds:
            args = arguments(rng, dtype, is_special)
            # On float64 it must fuse. On any other dtype it may be a break instead.
            got = outcome(tk.jit(plain, strict=dtype is float), args)
            if dtype is float:
                calls = external_calls(tk.explain(tk.jit(plain), *args).program)
                assert {*calls} <= {"as_bool", "call", "flatnonzero", "compact", "median"}
            slack = 4 * float(
                ml_dtypes.finfo(
                    dtype
                    if np.dtype(dtype).kind in "fV"
                    else np.float16
                    if dtype in (bool, np.uint8)
                    else float
                ).eps
            )
            assert_alike(got, outcome(plain, args), np.dtype(dtype).name, tolerance=slack)
