"""Other threads, signal handlers and callees find the state of a point that the plain call passes."""

import functools
import sys
import threading
import time
import types
from unittest import mock

import numpy as np
import pytest
from support import on_posix, run_python

import tilekern as tk

X = np.ones(40_000)


def in_a_loop(tally):
    for each in X:
        if each > 0:
            tally.n += 1


def in_an_element(tally):
    for n in range(len(X)):
        tally.counts[n % 2] += 1


def before_a_group(tally):
    tally.n += len(X)
    return np.sqrt(X)


def after_a_write(tally):
    own = tally.scratch
    own *= 1
    tally.counts[0] += len(X)


def of_a_sum(tally):
    total = (X * X).sum()
    tally.n += total


def of_an_element_by_a_sum(tally):
    total = (X * X).sum()
    tally.sums[0] += total


def in_two_statements(tally):
    tally.last = X * 2 + 1
    count = tally.n
    tally.n = count + len(X)


def of_a_small_array(tally):
    tally.w = tally.w + 1000


def of_a_small_array_among_stores(tally):
    tally.last = 1
    tally.w = tally.w + 500
    tally.counts = tally.counts + 10_000
    own = tally.scratch
    own *= 1


def of_small_arrays_among_long_ops(tally):
    tally.last = X * 2
    tally.sums = tally.sums + 20_000
    tally.w = tally.w + 500
    return np.sqrt(X)


SMALL_UPDATES = [of_a_small_array, of_a_small_array_among_stores, of_small_arrays_among_long_ops]
UPDATES = [*SMALL_UPDATES, in_a_loop, in_an_element, before_a_group, after_a_write, of_a_sum]


@pytest.mark.parametrize("function", [*UPDATES, of_an_element_by_a_sum, in_two_statements])
def test_threads_lose_no_update(function):
    def work():
        end = time.monotonic() + 0.3
        while time.monotonic() < end:
            calls.append(jitted(tally) is None)

    jitted, calls, interval = tk.jit(function), [], sys.getswitchinterval()
    tally = types.SimpleNamespace(n=0, counts=np.zeros(2, int), sums=np.zeros(1), scratch=X.copy())
    tally.w = np.zeros(40)
    calls += [jitted(tally) is None for _ in range(3)]
    threads = [threading.Thread(target=work) for _ in range(3)]
    sys.setswitchinterval(1e-5)
    try:
        for step in threading.Thread.start, threading.Thread.join:
            [*map(step, threads)]
    finally:
        sys.setswitchinterval(interval)
    assert tally.n + tally.counts.sum() + tally.sums[0] + tally.w.sum() == len(calls) * len(X)


@on_posix
@pytest.mark.parametrize(
    ("body", "size"),
    [
        ("s.u += 1; s.step += 1", 50),
        ("s.u = s.u + 1; s.step += 1", 50),
        ("s.step += 1; s.u += 1", 200_000),
        ("s.u += 1; s.step = s.u[0]", 200_000),
        ("s.step = s.step + 1; s.v = s.v + 1; s.u += 1; assert s.u is not s.v", 200_000),
    ],
)
def test_a_signal_handler_finds_a_state_that_the_plain_loop_passes(body, size):
    source = f"""
        import signal, types

        def run(s, rounds):
            for _ in range(rounds):
                {body}

        def start():
            return types.SimpleNamespace(u=np.zeros({size}), v=np.zeros({size}), step=0)

        def seen(s):
            return s.step - s.u[0], s.u[0] - s.u[-1], s.v[0] and s.v[0] - s.u[0]

        def look(*_):
            found.append(seen(s))
            if len(found) == 100:
                raise TimeoutError
            signal.setitimer(signal.ITIMER_REAL, 0.001)

        def note(frame, event, argument):
            frame.f_trace_opcodes = True
            passed.add(seen(s))
            return note

        import sys
        s, passed, found, jitted = start(), set(), [], tk.jit(run)
        sys._getframe().f_trace_opcodes = True  # Python 3.12 needs one such frame before it starts.
        sys.settrace(lambda frame, *_: note(frame, *_))
        run(s, 3), sys.settrace(None), run(start(), 0)
        for rounds in 999, 1000:
            jitted(start(), rounds)
        s = start()
        signal.signal(signal.SIGALRM, look)
        signal.setitimer(signal.ITIMER_REAL, 0.001)
        try:
            jitted(s, 10**12)
        except TimeoutError:
            assert {{*found, seen(s)}} <= passed, (found, passed)
    """
    run_python(source)


@on_posix
def test_a_signal_handler_waits_for_a_long_write():
    source = """
        import signal
        x, found = np.ones(10_000_000), []

        @tk.jit
        def slowly(x):
            y = x
            for _ in range(9):
                y = np.sin(y) ** 1.01
            x[...] = y

        tk.set_num_threads(1), slowly(x[:99_999].copy()), slowly(x[:99_998].copy())
        signal.signal(signal.SIGALRM, lambda *_: found.append(x[0] == x[-1]))
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        slowly(x)
        signal.setitimer(signal.ITIMER_REAL, 0)
        assert found and all(found)
    """
    run_python(source)


@on_posix
@pytest.mark.parametrize(
    "action", ["s.u[:] = -1e15", "s.u = np.full(9, -1e15)", "kept.append(s.u)"]
)
def test_a_loop_goes_on_from_what_a_handler_has_done(action):
    source = f"""
        import signal, types

        @tk.jit
        def run(s):
            for _ in range(10**12):
                if s.u[0] == 0:
                    s.u = s.u + 1
                s.u += 1
                if s.u[0] < 0 or s.u[0] > s.most:
                    break

        def act(*_):
            {action}
            s.most = s.u.max() + 1e6 * (s.u[0] > 0)

        kept = []
        run(types.SimpleNamespace(u=np.zeros(9), most=1e3))
        s = types.SimpleNamespace(u=np.zeros(9), most=1e13)
        signal.signal(signal.SIGALRM, act)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        run(s)
        assert kept[0] is s.u if kept else s.u[0] < 0
    """
    run_python(source)


def variable(name, depth=1):
    frame = sys._getframe(depth)
    return frame.f_locals.get(name, frame.f_globals.get(name))


def two_up(name):
    return variable(name, 2)


READERS = {"variable": variable}
scaled = "a global that a variable hides"


def by_name(x, read):
    scaled = x * 2  # noqa: F841
    for n in range(len(x)):
        last = x[n] + n  # noqa: F841
    return variable("scaled") + two_up("last") + np.sort(x)


def from_a_table(x, read):
    scaled = x * 2  # noqa: F841
    ordered = np.sort(x)
    return READERS["variable"]("scaled") + ordered


def by_an_argument(x, read):
    scaled = x * 2  # noqa: F841
    return np.sort(x) + read("scaled")


def from_a_helper(x, read):
    scaled = x * 2  # noqa: F841
    return (lambda: read("scaled", 2))() + functools.partial(read, "x")()


def by_numpy(x, read):
    doubled = x[None] * 2  # noqa: F841
    return np.asarray(np.bmat("doubled; doubled"))


@pytest.mark.parametrize(
    "function", [by_name, from_a_table, by_an_argument, from_a_helper, by_numpy]
)
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_callee_finds_its_callers_variables(function):
    jitted = tk.jit(function)
    for _ in range(2):
        np.testing.assert_array_equal(jitted(X, variable), function(X, variable))


def test_a_reader_that_is_only_found_at_its_call_gets_no_wrong_value():
    def before_a_break(x, read):
        scaled, shift = x * 2, 3  # noqa: F841
        return read("scaled") + read("shift") + (lambda: x)()

    def after_a_break(x, read):
        scaled = x * 2  # noqa: F841
        ordered = np.sort(x)
        return read("scaled") + ordered

    with mock.patch("tilekern._jit.tracer.calls.reach_a_reader", return_value=False):
        assert (tk.jit(before_a_break)(X, variable) == 6).all()
        with pytest.raises(TypeError, match="Unkept"):
            tk.jit(after_a_break)(X, variable)


@on_posix
def test_a_fork_while_another_thread_computes_a_cached_property():
    source = """
        import os, signal, threading, warnings
        from tilekern._ir.caching import cached_property

        class Slow:
            value = cached_property(lambda self: self.compute())

        first, second, inside = Slow(), Slow(), threading.Event()
        first.compute, second.compute = lambda: (inside.set(), threading.Event().wait()), lambda: 0
        threading.Thread(target=lambda: first.value, daemon=True).start()
        inside.wait(), warnings.simplefilter("ignore")
        if not (child := os.fork()):
            signal.alarm(10), os._exit(second.value)
        assert os.waitpid(child, 0)[1] == 0
    """
    run_python(source)
