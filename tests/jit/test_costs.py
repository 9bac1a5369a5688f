"""What `jit` may cost, in traces, kernels, calls of functions and bytes. No test reads a clock."""

import collections
import contextlib
import dataclasses
import gc
import itertools
import random
import sys
import types
import weakref
from unittest import mock

import jit_harness
import numpy as np
import pytest
from jit_outcomes import assert_alike
from support import peak_bytes, run_command, run_python

import tilekern as tk
from tilekern._jit import runner

N = 50_000


@pytest.fixture(scope="module", autouse=True)
def _on_stock_kernels():
    with jit_harness.rule_by_rule():
        yield


def work_of(function, *args):
    """Return how many lines of Python a call runs, plus how many functions it calls."""
    counter, before = itertools.count(), (sys.gettrace(), sys.getprofile())

    def note(frame, event, detail):
        next(counter)
        return note

    sys.settrace(note)
    sys.setprofile(note)
    try:
        function(*args)
    finally:
        sys.setprofile(before[1])
        sys.settrace(before[0])
    return next(counter)


def traces_once_warm(function, calls, *, strict=False):
    """Make 12 calls and then 20 more. Return how many of those were traced, and their launches."""
    with jit_harness.counting_traces() as traces, jit_harness.counting_launches() as launches:
        jitted = tk.jit(function, strict=strict)
        for args in itertools.islice(calls, 12):
            jitted(*args)
        traces.count = launches.count = 0
        for args in itertools.islice(calls, 20):
            jitted(*args)
    return traces.count, launches.count


def checks_much(x):
    for _ in range(20):
        hasattr(x, "index")
    return (x - x.mean(0)) / x.std(0)


def breaks_often(x):
    for _ in range(5):
        x = np.sort(x / x.sum(0), 0)
    return x


def loops_over_rows(x):
    total = 0
    for row in x:
        total = total + np.exp(row).sum()
    return total


@pytest.mark.parametrize("function", [checks_much, breaks_often, loops_over_rows])
@pytest.mark.parametrize("rows", [8, 800])
def test_the_bits_do_not_depend_on_earlier_calls(function, rows, rng):
    x, jitted = rng.random((rows, 50)), tk.jit(function)
    first = tk.jit(function)(x).tobytes()
    for other in [x] * 10 + [x[:2], x[:3], rng.random((3000, 50)), x[:5]]:
        jitted(other)
        assert jitted(x).tobytes() == first


def attend(query, keys, n):
    scores = (query * keys[:, :n]).sum(-1)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return ((weights / weights.sum(-1, keepdims=True))[..., None] * keys[:, :n]).sum(1)


def attend_to_each_other(table, ids, w):
    q = (table[ids] @ w.T).reshape(len(ids), 12, 16).transpose(1, 0, 2)
    return np.exp(q @ q.swapaxes(1, 2)) @ q


@pytest.mark.parametrize("depth", [200, 1500])
def test_a_length_that_passes_the_other_extents_is_not_traced_again(depth):
    table, w = np.zeros((200, depth), "f4"), np.ones((192, depth), "f4")
    jitted = tk.jit(attend_to_each_other)
    for length in 64, 65:
        jitted(table, np.arange(length), w)
    with mock.patch.object(runner, "record", side_effect=AssertionError):
        for length in 11, 12, 16, 17, 100, 127, 128:
            assert jitted(table, np.arange(length), w).shape == (12, length, 16)


@pytest.mark.parametrize(
    ("function", "arguments_for"),
    [
        (attend, lambda n: (np.ones((9, 1, 64)), np.ones((9, 512, 64)), n)),
        (lambda x: x - x.mean(), lambda n: (np.ones(N + n),)),
        (lambda x, y: x[1:] * y, lambda n: (np.ones((n, 2 * n)), np.ones(2 * n))),
        (lambda x, n: x[n:] - x[:-n], lambda n: (np.ones(N), n)),
        (lambda x, rate: x * rate, lambda n: (np.ones(N), 1 / n)),
    ],
    ids=["cache", "length", "two_extents", "lag", "rate"],
)
def test_a_changing_extent_or_number_is_not_traced_again(function, arguments_for):
    traces, launches = traces_once_warm(
        function, map(arguments_for, itertools.count(130)), strict=True
    )
    assert traces == 0
    assert launches >= 20


@pytest.mark.parametrize(
    "holder", [dict, lambda items: [item for _, item in items]], ids=["dict", "list"]
)
def test_an_optimizer_that_stores_its_state_is_replayed_on_kernels(holder, rng):
    def adam(weights, gradients, means, squares, t):
        for k in range(len(weights)):
            means[k] = 0.9 * means[k] + 0.1 * gradients[k]
            squares[k] = 0.999 * squares[k] + 0.001 * gradients[k] ** 2
            scale = np.sqrt(squares[k] / (1 - 0.999**t)) + 1e-8
            weights[k] -= 1e-3 * (means[k] / (1 - 0.9**t)) / scale

    shapes = [(784, 256), 256, (256, 10), 10]
    state = [holder(enumerate(map(rng.random, shapes))) for _ in range(4)]
    traces, launches = traces_once_warm(adam, ((*state, t) for t in itertools.count(1)))
    assert traces == 0
    assert launches >= 20


def test_a_function_that_stores_an_attribute_is_replayed_on_kernels():
    def smooth(state, x):
        state.mean = 0.9 * state.mean + 0.1 * x

    state = types.SimpleNamespace(mean=np.zeros(4 * N))
    traces, launches = traces_once_warm(smooth, itertools.repeat((state, np.ones(4 * N))))
    assert traces == 0
    assert launches >= 20


@pytest.mark.parametrize("strict", [False, True])
def test_a_warm_update_of_many_arrays_does_work_in_proportion_to_them(strict):
    def step(weights, gradients):
        for w, g in zip(weights, gradients, strict=False):
            w -= 0.01 * g

    def warm_work(count):
        jitted, args = (
            tk.jit(step, strict=strict),
            [[np.ones(1000) for _ in range(count)] for _ in "wg"],
        )
        for _ in range(4):
            jitted(*args)
        return work_of(jitted, *args)

    assert warm_work(16) < 6 * warm_work(4)
    assert warm_work(400) < 6 * warm_work(100)


@pytest.mark.parametrize(
    ("make", "add"),
    [(set, set.add), (dict, dict.setdefault), (list, list.append)],
    ids=["set", "dict", "list"],
)
def test_looking_into_a_container_takes_no_python_for_each_item(make, add):
    def distinct(x, n):
        seen = make()
        for i in range(n):
            if i not in seen:
                add(seen, i)
        return x * 2 + len(seen)

    x = np.ones(N)
    tk.jit(distinct)(x, 10)
    few, many = (work_of(tk.jit(distinct), x, n) for n in (100, 800))
    assert many < 12 * few


def test_a_new_path_on_every_call_does_not_compile_for_ever():
    def augment(x, steps):
        for step in steps:
            x = (
                x * 1.1
                if step == 0
                else x + 0.1
                if step == 1
                else -x
                if step == 2
                else np.maximum(x, 0)
            )
        return x

    choices, x = random.Random(0).choices, np.ones(1 << 19)
    with jit_harness.counting_kernels() as kernels:
        jitted = tk.jit(augment)
        for _ in range(40):
            jitted(x, choices(range(4), k=8))
        early = len(kernels)
        for _ in range(40):
            jitted(x, choices(range(4), k=8))
    assert early > 0
    assert len(kernels) - early <= 3


def adding(make):
    def add_all(arrays):
        total = np.zeros(arrays[0].shape)
        for k in [*range(60)]:
            total += make(k, len(total))
        return total

    return add_all


def shift_all(arrays):
    for each in arrays:
        each[1:] = each[:-1]


def reverse_all(arrays):
    for each in arrays:
        each += each[::-1]


@pytest.mark.parametrize(
    "function",
    [
        adding(lambda k, n: np.linspace(0, k, n * n).reshape(n, n)),
        adding(lambda k, n: np.arange(k, k + n * n, 1.0).reshape(n, n)),
        adding(lambda k, n: np.eye(n, k=k)),
        shift_all,
        reverse_all,
    ],
    ids=["linspace", "arange", "eye", "shift", "reverse"],
)
def test_peak_memory_is_at_most_twice_the_plain_calls(function):
    jitted, arrays = tk.jit(function), [np.ones((500, 500)) for _ in range(16)]
    for _ in range(2):
        jitted(arrays)
    assert peak_bytes(jitted, arrays) < 2 * peak_bytes(function, arrays) + 2**20


@pytest.mark.parametrize("line", ["v{1} = v{0} + 1", "v{1} = v{0} + 1 if v{0} else 1"])
def test_a_first_call_takes_memory_in_proportion_to_the_function(line):
    def first_call(count):
        names, body = {}, "".join(f"    {line.format(n, n + 1)}\n" for n in range(count))
        exec(f"def f(v0):\n{body}    return v{count}", names)
        return peak_bytes(tk.jit(names["f"], strict=True), 0)

    first_call(1)
    assert first_call(600) < 20 * first_call(60) + 10**6


def fails(x):
    y = x * 2
    raise KeyError(len(y))


def loops(x):
    for _ in range(30):
        x = x * 0.5
    return x


@pytest.mark.parametrize(
    "function", [lambda x: x * 2, lambda x: np.sort(x * 2)[1:], lambda x: x[1:], loops, fails]
)
def test_arguments_and_results_are_freed_without_the_collector(function):
    tk.jit(lambda x: (x * 2, x * 0.5))(np.ones(N))
    jitted = tk.jit(function)
    gc.disable()
    try:
        for _ in range(4):
            arrays = [np.ones(N)]
            with contextlib.suppress(KeyError):
                arrays.append(jitted(arrays[0]))
            references = [*map(weakref.ref, arrays)]
            del arrays
            assert all(each() is None for each in references)
    finally:
        gc.enable()


class Layer:
    def __init__(self, weights):
        self.weights = weights

    def __call__(self, x):
        return x * self.weights


@pytest.mark.parametrize(
    "callback_for",
    [
        lambda w: lambda x: x * w,
        lambda w: lambda x, w=w: x * w,
        Layer,
        lambda w: Layer(w).__call__,
        lambda w: w.__mul__,
    ],
    ids=["closure", "default", "object", "method", "builtin"],
)
def test_a_callback_is_not_kept_alive(callback_for):
    jitted, references = tk.jit(lambda callback, x: callback(x) + 1), []
    for n in [N, N + 1, N + 2] * 3:
        weights = np.ones(n)
        references.append(weakref.ref(weights))
        jitted(callback_for(weights), np.ones(n))
    del weights
    gc.collect()
    assert all(each() is None for each in references)


SCRIPT = """
import numpy as np, tilekern as tk

rng, cache = np.random.default_rng(0), []
weights = tk.quantize(np.ones((64, 64), "f4"), "mxfp4")

@tk.jit
def sample(logits):
    best, tokens = tk.top_k(logits, 50)
    return rng.choice(tokens, p=tk.softmax(best / 0.8))

@tk.jit
def layer(x):
    cache.append((tk.dequantize(weights) * x).sum(-1))

@tk.jit
def tiny(x):
    print(end="")
    return tk.exp(tk.add(x, 1))

for _ in range(20):
    sample(rng.standard_normal(49152, "f4")), layer(np.ones(64, "f4")), tiny(np.ones(2))
print(len(cache))
"""


@pytest.mark.slow
def test_a_script_whose_calls_do_not_pay_runs_under_its_own_manifest(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    assert run_command("record", "-o", "m.toml", "--", "script.py", cwd=tmp_path).returncode == 0
    done = run_python("exec(open('script.py').read())", cwd=tmp_path, TILEKERN_MANIFEST="m.toml")
    assert (done.stdout.strip(), done.stderr) == ("20", "")


def test_a_tuple_that_keeps_growing_is_not_traced_for_each_length():
    def logged(holder, x):
        holder.last = x * 2 + 1
        holder.log += (1,)

    jitted, holder, x = tk.jit(logged), types.SimpleNamespace(log=(0,) * 100), np.ones(10_000)
    with mock.patch.object(runner, "record", wraps=runner.record) as record:
        for _ in range(50):
            jitted(holder, x)
    assert (len(holder.log), record.call_count < 10) == (150, True)


def with_a_named_tuple(x):
    result = collections.namedtuple("Result", "total largest")
    return result((x * 2).sum(), x.max())


def with_a_class(x):
    class Halves:
        def __init__(self):
            self.left, self.total = 3, (x * 2).sum()

        def __iter__(self):
            return self

        def __next__(self):
            self.left -= 1
            if self.left < 0:
                raise StopIteration
            return 0.5

    return Halves()


def with_a_dataclass(x):
    return dataclasses.make_dataclass("Result", ["total"])((x * 2).sum())


@pytest.mark.parametrize("make", [with_a_named_tuple, with_a_class, with_a_dataclass])
def test_a_class_that_each_call_makes_is_not_traced_again(make):
    def outer(x):
        result = make(x)
        if make is with_a_class:
            for each in result:
                x = x * each
        total = result.total if result and type(result).__name__ else 0
        del result
        return x + total

    x = np.arange(float(N))
    assert np.array_equal(tk.jit(outer)(x), outer(x))
    traces, launches = traces_once_warm(outer, itertools.repeat((x,)))
    assert not traces
    assert launches


def test_another_functions_classes_do_not_count():
    x = np.arange(float(N))
    lasting = with_a_class(np.float64(1))
    tk.jit(lambda v: with_a_class(v).total)(x)
    assert np.array_equal(tk.jit(lambda v, own: v * own.total, strict=True)(x, lasting), x * 2)


def test_scipys_questions_about_arrays_end_no_block():
    stats = pytest.importorskip("scipy.stats")
    jitted, x = tk.jit(stats.zscore), np.sin(np.arange(200_000.0))
    assert np.allclose(jitted(x), stats.zscore(x))
    report = tk.explain(jitted, x)
    assert report.groups
    assert sum(each.count for each in report.breaks) <= 15


def test_a_function_along_long_rows_is_traced(rng):
    def scaled(x):
        return np.apply_along_axis(lambda row, k: row * k + 1, 0, x, 3)

    x = rng.normal(size=(N, 3))
    assert_alike(tk.jit(scaled)(x), scaled(x), is_bitwise=True)
    assert ("multiply", "add") in [each.ops for each in tk.explain(tk.jit(scaled), x).groups]
