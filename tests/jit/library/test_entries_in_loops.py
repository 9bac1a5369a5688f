"""Every function that fuses also compiles in a loop, and has NumPy's bits there."""

import sys
import warnings

import jit_harness
import numpy as np
import pytest
from entry_arguments import arguments
from jit_outcomes import assert_alike
from loop_outcomes import compiled

import tilekern as tk
from tilekern._jit.library.entries import ENTRIES
from tilekern._jit.primitives import PRIMITIVES
from tilekern._jit.tracer.effects import declaration_of

# The examples of functions that have a rule and no entry. Any other takes `a`, or is a ufunc.
EXAMPLES = {
    "bitwise_and bitwise_or bitwise_xor left_shift right_shift gcd lcm": "i, i + 1",
    "bitwise_count invert": "i",
    "ldexp": "a, i",
    "matmul dot inner matvec vecdot": "a, v",
    "vecmat": "v, a.T",
    "vdot isclose": "a, b",
    "einsum": "'ij,j', a, v",
    "tensordot": "a, v, 1",
    "zeros ones empty": "len(a) - 4",
    "empty_like": "a[:0]",
    "full": "len(a), v[0]",
    "full_like fill": "a, v[0]",
    "reshape": "a, (3, 4)",
    "broadcast_to": "v, a.shape",
    "where": "i > 0, a, b",
    "clip": "a, -1, 1",
    "concatenate": "(a, b)",
    "cumsum cumprod cumulative_sum cumulative_prod": "v",
    "astype": "a, np.float32",
    "can_cast": "a.dtype, np.float32",
    "take": "a, i",
    "item": "v[:1]",
    "quantile percentile nanquantile nanpercentile": "a, 0.3",
    "bincount": "i[0]",
    "partition argpartition": "a, 1",
    "isin intersect1d setdiff1d union1d": "a, v",
    "delete resize": "v, 2",
    "insert": "v, 1, 5",
    "polyfit": "up * 0.5, up**2, 1",
    "vander": "v",
    "apply_along_axis": "np.sum, 0, a",
    "convolve correlate histogram2d": "v, v",
}
EXAMPLES = {name: example for names, example in EXAMPLES.items() for name in names.split()}
# These are no functions of numbers.
OTHERS = "errstate", "isnat", "__class__", "__array_namespace__"
# Python does these steps. Each calls a function, gives an array that a loop cannot hold, or stores from one.
LEFT_TO_PYTHON = {
    ("apply_along_axis", "np.sum, 0, a"),
    ("imag", "a"),
    ("sort", "a[:]"),
    ("histogram2d", "v, v"),
    ("histogramdd", "a"),
    ("broadcast_arrays", "a, v"),
    ("broadcast_arrays", "a, b, 2.0"),
    ("place", "a.copy(), i >= 0, v[:1]"),
}
# Some forms of these exact entries have a step that no loop rule takes, so the loop calls NumPy's function.
PARTLY_CALLED = "average", "compress", "extract", "kron", "median", "pad", "roll", "trace"
PARTLY_CALLED += "diff", "fftshift", "ifftshift"


def cases():
    entries = {id(each.replaced) for each in ENTRIES}
    public = [getattr(np, name) for name in np.__all__] + [*vars(np.ndarray).values()]
    for function in {id(each): each for each in public if callable(each)}.values():
        declaration, name = declaration_of(function), getattr(function, "__name__", "")
        if declaration and declaration.rules and id(function) not in entries and name not in OTHERS:
            usual = (
                "a[:]"
                if function is np.ndarray.sort
                else ", ".join("ab"[: getattr(function, "nin", 1)])
            )
            yield function, EXAMPLES.get(name, usual)
    yield from [(each.replaced, example) for each in ENTRIES for example in each.examples]


CASES = sorted(cases(), key=lambda case: (getattr(case[0], "__qualname__", case[0]), case[1]))


@pytest.fixture(autouse=True)
def _every_loop():
    with (
        jit_harness.every_loop(),
        jit_harness.never_left_to_python(),
        jit_harness.on_numpy(),
        warnings.catch_warnings(action="ignore"),
    ):
        yield


@pytest.mark.parametrize(
    ("function", "example"),
    CASES,
    ids=[f"{getattr(f, '__qualname__', f)}({args})" for f, args in CASES],
)
def test_a_function_that_fuses_compiles_in_a_loop(function, example, rng):
    if type(function) is str:
        function = getattr(pytest.importorskip("scipy.special"), function)
    call = f"tuple(f({example}))" if function is np.split else f"f({example})"
    names = {"np": np, "f": function}
    exec(f"def rounds(a, b, v, i, up):\n for _ in range(3):\n  r = {call}\n return r", names)
    is_compiled = (function.__name__, example) not in LEFT_TO_PYTHON
    jitted = tk.jit(names["rounds"])
    for is_special in False, True:
        given = arguments(rng, float, is_special)
        ours, theirs = ([each.copy() for each in given] for _ in range(2))
        with jit_harness.counting_loops() as loops:
            got = outcome(jitted, ours)
        assert_alike((got, ours), (outcome(names["rounds"], theirs), theirs), is_bitwise=True)
        assert is_special or loops.count == is_compiled
    if is_compiled and declaration_of(function).body and function.__name__ not in PARTLY_CALLED:
        (loop,) = tk.explain(jitted, *arguments(rng, float, False)).loops
        assert not [step for step in loop.obstacles if function.__name__ in step.reason]


def outcome(function, args):
    try:
        return function(*args)
    except (ValueError, ZeroDivisionError) as error:
        return repr(error)


def test_a_called_function_raises_in_its_own_round():
    def positions(x, out):
        for n in range(len(x)):
            out[n] = np.nanargmax(x[n])

    x = np.arange(60.0).reshape(20, 3)
    x[7] = np.nan
    error, (_, out) = compiled(positions, x, np.zeros(20))
    assert "All-NaN" in error
    assert out.tolist() == [2] * 7 + [0] * 13


def test_a_called_function_warns_once_and_from_its_line():
    def peaks(x, out):
        for n in range(len(x)):
            out[n] = np.nanmax(x[n])

    def seen(function):
        with warnings.catch_warnings(record=True, action="always") as caught:
            function(x, np.zeros(20))
        return [(str(each.message), each.filename, each.lineno) for each in caught]

    x = np.arange(60.0).reshape(20, 3)
    x[[3, 7]] = np.nan
    with jit_harness.counting_loops() as loops:
        assert seen(tk.jit(peaks)) == seen(peaks)
    assert (len(seen(peaks)), loops.count) == (2, 1)


def test_a_called_function_may_give_another_shape_in_each_round():
    def repeated(x):
        total = 0.0
        for n in range(len(x)):
            total += (np.nancumsum(x[:n]) + x[0]).sum()
        return total

    compiled(repeated, np.arange(40.0), entries=None)


def test_a_call_that_writes_is_left_to_python():
    def cleaned(x):
        for n in range(len(x)):
            np.nan_to_num(x[n], copy=False)

    assert not compiled(cleaned, np.full((20, 3), np.nan), entries=0)[1][0].any()


def test_calls_leave_no_references_behind():
    def bins(x, edges):
        total = 0
        for n in range(len(x)):
            total += np.searchsorted(edges, x[n]).sum()
        return total

    x, edges, jitted = np.ones((500, 3)), np.arange(5.0), tk.jit(bins)
    jitted(x, edges)
    before = sys.getrefcount(edges), sys.getrefcount(x), sys.getallocatedblocks()
    with jit_harness.counting_loops() as loops:
        assert jitted(x, edges) == 1500
    assert (sys.getrefcount(edges), sys.getrefcount(x), loops.count) == (*before[:2], 1)
    assert sys.getallocatedblocks() < before[2] + 400


def test_only_a_primitive_has_rules_for_a_function_of_numpys():
    """Any other function is written once, in the library."""
    allowed = {key for primitive in PRIMITIVES for key in primitive.forms}
    allowed |= {id(entry.replaced) for entry in ENTRIES}
    functions = (function for function, _ in CASES if type(function) is not str)
    assert not [function for function in functions if id(function) not in allowed]
