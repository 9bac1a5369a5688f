"""Python loops that `jit` runs as compiled code. They have the plain loop's bits, types and errors."""

import ctypes
import math
import mmap
import subprocess
import sys
import threading
import time
import tracemalloc
from unittest import mock

import fuzz_loops
import jit_harness
import numpy as np
import pytest
from guard_pages import guarded
from jit_outcomes import assert_alike
from loop_outcomes import compiled, outcome
from support import on_posix, run_python, slow_but_for

import tilekern as tk

N = 5000  # More than the longest run of rounds that is checked at once.
NAN = float("nan")


def difference(a, b, n):
    for i in range(len(a)):
        n += int(a[i]) - int(b[i])
    return n


def test_pythons_integers_do_not_wrap():
    a, b = np.full(N, 7, "u1"), np.full(N, 9, "u1")
    assert compiled(difference, a, b, 0)[0] == -2 * N
    assert compiled(difference, b, a, 2**63 - 1001)[0] == 2**63 - 1001 + 2 * N


def test_numpys_integers_wrap_at_their_width():
    def last(a, b):
        for i in range(len(a)):
            gap = a[i] - b[i]
        return gap

    assert repr(compiled(last, np.full(N, 7, "u1"), np.full(N, 9, "u1"))[0]) == "np.uint8(254)"


def test_a_variable_changes_its_type(rng):
    def total_of(x):
        total = 0
        for i in range(len(x)):
            total += x[i]
        return total

    assert type(compiled(total_of, rng.random(N, "f4"))[0]) is np.float32
    assert repr(compiled(total_of, np.empty(0, "f4"), entries=0)[0]) == "0"


@pytest.mark.parametrize("shift", [1, 700, -1, -N, -N - 1, 2**63 - 9])
def test_an_index_is_checked_in_its_own_round(shift, rng):
    def shifted(x, out, shift):
        for i in range(len(x)):
            out[i] = x[i + shift]

    def against_guards(args):
        return guarded(args[0], shift > 0), guarded(args[1], True), args[2]

    x = rng.random(N)
    raised, (_, out, _) = compiled(shifted, x, np.zeros(N), shift, prepare=against_guards)
    assert bool(raised) == (not -N <= shift <= 0)
    assert np.count_nonzero(out) == (0 if abs(shift) > N else N - max(shift, 0))


def test_a_negative_index_counts_from_the_end_of_a_view():
    def previous(whole, out):
        x = whole[10:-10]
        for i in range(len(x)):
            out[i] = x[i - 1]
        return out[0]

    assert compiled(previous, np.arange(N + 20.0), np.zeros(N))[0] == N + 9


@pytest.mark.parametrize("offset", [-9, -1, 0, 1, 9])
def test_overlapping_arguments(offset, rng):
    def spread(a, b):
        for i in range(len(a)):
            a[i] = b[i] * 0.5 + 1

    def overlapping(args):
        x = args[0].copy()
        return x[10:-10], x[10 + offset : len(x) - 10 + offset]

    compiled(spread, rng.random(N), prepare=overlapping)


@pytest.mark.parametrize(
    ("step", "x", "want"),
    [
        (lambda x: x // 2, -7, -4),
        (lambda x: x % 2, -7, 1),
        (lambda x: round(x), 2.5, 2),
        (lambda x: int(x), -2.7, -2),
        (lambda x: max(x, 1.0), NAN, NAN),
        (lambda x: max(1.0, x), NAN, 1.0),
        (lambda x: round(x, 2), 2.675, 2.67),
        (lambda x: math.hypot(x, 4), 3, 5.0),
        (lambda x: math.gcd(x, 12), 18, 6),
        (lambda x: 1 / x, 0, "ZeroDivisionError"),
        (lambda x: math.sqrt(x), -1, "ValueError"),
        (lambda x: math.gamma(x), -1.0, "ValueError"),
        (lambda x: int(x), NAN, "ValueError"),
    ],
)
def test_pythons_numbers(step, x, want):
    def repeated(step, x, count):
        for n in range(count):
            result = step(x if n == count - 1 else type(x)(1))
        return result

    assert repr(compiled(repeated, step, x, N)[0]).partition("(")[0].strip("'\"") == str(want)


def test_squares_have_the_bits_of_the_c_librarys_pow(rng):
    def squares(x, out):
        for i in range(len(x)):
            out[i] = x[i] ** 2

    compiled(
        squares,
        rng.normal(size=100_000) * 10.0 ** rng.integers(-17, 17, 100_000),
        np.zeros(100_000),
    )


def test_a_row_is_a_view(rng):
    def swap(a):
        for i in range(len(a) - 1):
            row = a[i]
            a[i] = a[i + 1]
            a[i + 1] = row

    a = rng.random((N, 3))
    assert (compiled(swap, a)[1][0][:-1] == a[1:]).all()


def test_remembered_results_belong_to_their_function_and_argument(rng):
    def mapped(x, out):
        for i in range(len(x)):
            out[i] = np.exp(x[i]), np.sin(x[i]), np.tanh(x[i])

    values = [*rng.normal(size=200), 0.0, -0.0, np.inf, np.uint64(2**64 - 1).view("f8")]
    compiled(mapped, rng.choice(values, N), np.zeros((N, 3)))


def checksum(data):
    state = 1
    for byte in data:
        bits = int(byte)
        for _ in range(8):
            state = (state >> 1) ^ 0xA001 if (state ^ bits) & 1 else state >> 1
            bits >>= 1
    return state


def nest(x):
    total = 0.0
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            for k in range(x.shape[2]):
                for n in range(x.shape[3]):
                    total += x[i, j, k, n]
    return total


def test_short_inner_loops_and_deep_nests_are_compiled_whole(rng):
    compiled(checksum, rng.integers(0, 256, N, "u1"))
    compiled(nest, rng.random((3, 4, 5, 6)))


def test_small_arrays_take_no_memory_for_each_round(rng):
    def descend(w, x, rounds):
        for n in range(rounds):
            row = x[n % len(x)]
            w = w - 0.01 * np.tanh(row @ w) * row / np.linalg.norm(row)
        return w

    args, jitted = (rng.random(100), rng.random((7, 100))), tk.jit(descend)
    compiled(descend, *args, 300)
    jitted(*args, 300), jitted(*args, 301)
    tracemalloc.start()
    jitted(*args, 100_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000


def chatty(x):
    total = 0.0
    for i in range(len(x)):
        total += np.exp(x[i])
        if i % 1000 == 999:
            print(i, total)
    return total


def test_python_does_a_rare_step_and_the_loop_goes_on(rng, capsys):
    compiled(chatty, rng.random(N + 1), entries=6)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 10
    assert lines[:5] == lines[5:]


def test_explain_names_the_line_that_python_does(rng):
    def collecting(x, found):
        for i in range(len(x)):
            found.append(repr(x[i]))

    line = chatty.__code__.co_firstlineno
    (loop,) = tk.explain(tk.jit(chatty), rng.random(N)).loops
    assert (loop.line, loop.is_compiled) == (line + 2, True)
    assert [(each.line, each.reason) for each in loop.obstacles] == [(line + 5, "a call of print")]
    (loop,) = tk.explain(tk.jit(collecting), rng.random(N), []).loops
    assert not loop.is_compiled
    assert loop.obstacles[0].line == collecting.__code__.co_firstlineno + 2


def test_new_lengths_and_numbers_compile_nothing(rng):
    def smooth(x, rate):
        for i in range(1, len(x)):
            x[i] += rate * (x[i - 1] - x[i])

    jitted = tk.jit(smooth)
    for length in 1000, 1001:
        jitted(rng.random(length), 0.5)
    with jit_harness.counting_traces() as traces, jit_harness.counting_loops() as loops:
        for length in range(2000, 2050):
            jitted(rng.random(length), rng.random())
    assert (traces.count, loops.count) == (0, 50)


def test_a_loop_of_many_branches_that_python_runs_is_not_traced_for_ever(rng):
    def flags(data, found):
        for byte in data:
            bits, count = int(byte), 0
            for n in range(8):
                if bits >> n & 1:
                    count += 1
            found.append(count)

    jitted, data = tk.jit(flags), rng.integers(0, 256, N)
    jitted(data, [])
    with jit_harness.counting_traces() as traces:
        jitted(data, [])
    assert traces.count == 0


class Flag:
    is_set = False


@pytest.mark.parametrize("step", [lambda x: x + 1, lambda x: math.hypot(x, 1)])
def test_other_threads_run_and_their_stores_are_seen(step):
    def waiting(flag, step):
        x = 0.0
        while not flag.is_set:
            x = step(x)
        return x

    def release():
        while not loops.count:
            time.sleep(0.01)
        time.sleep(0.3)
        flag.is_set = True

    flag = Flag()
    with jit_harness.counting_loops() as loops:
        threading.Thread(target=release).start()
        assert tk.jit(waiting)(flag, step) > 0


@on_posix
@pytest.mark.parametrize("step", ["1", "x.sum() * 0 + 1", "math.gcd(n, 1)"])
def test_an_interrupt_ends_a_loop_with_its_variables_intact(step):
    source = f"""
        import math, signal

        @tk.jit
        def spin(count, x, rounds):
            n = 0
            try:
                for _ in range(rounds):
                    count[0] += {step}
                    n += 1
            except KeyboardInterrupt:
                pass
            return n

        count, x = np.zeros(1), np.ones(999)
        spin(count.copy(), x, 9999), spin(count.copy(), x, 9998)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        n = spin(count, x, 10**15)
        assert n > 0 and count[0] - n in (0, 1), (n, count)
    """
    run_python(source)


def test_a_second_process_takes_the_loop_from_the_cache():
    source = """
        import sys

        def halve(x):
            for i in range(len(x)):
                x[i] /= 2

        assert tk.explain(tk.jit(halve), np.ones(9999)).loops[0].is_compiled
        print("numba" in sys.modules, "tilekern._codegen.backend" in sys.modules)
    """
    run_python(source)
    assert run_python(source).stdout == "False False\n"


@pytest.mark.parametrize("arguments", slow_but_for("0 40", "1000 200", "2000 100 --check"))
def test_random_loops(arguments):
    command = [sys.executable, fuzz_loops.__file__, *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=1200)
    assert done.returncode == 0, done.stdout[:5000] + done.stderr[-3000:]
    assert f" {arguments.split()[1]} of which ran compiled" in done.stdout


def test_the_fuzzer_notices_a_wrong_rule():
    def run_some():
        for seed in range(100):
            fuzz_loops.run(seed)

    wrong = {(np.add, "f"): lambda code, a, b: (code.sub(a[0], b[0]),)}
    with (
        mock.patch.dict("tilekern._jit.loop_rules.elements._inlined", wrong),
        fuzz_loops.harness(),
        pytest.raises(AssertionError, match="value"),
    ):
        run_some()


def changing_constant_arrays(x):
    for i in range(len(x)):
        fractions, _ = np.modf((1.5, 2.25))
        fractions[0] += i
        x[i] = fractions[0]


def huge_broadcast(x):
    for i in range(len(x)):
        x[i] = np.zeros((2**59 * (i == 3000) + 1, 32))[0, 0]


def catching_memory_errors(x):
    for i in range(len(x)):
        try:
            x[i] = len(np.empty(2**50 if i == 3000 else 2))
        except MemoryError:
            x[i] = -1


def full_of_none(x):
    for i in range(len(x)):
        x[i] = np.full(3, None, dtype=float)[0]


def dots_of_one(x):
    for i in range(len(x)):
        x[i] = np.dot(-x[: i % 3], np.zeros(i % 3))


def true_for_an_axis(x):
    for i in range(len(x)):
        x[i] = x.reshape(-1, 2)[:2].sum(axis=True)[0]


def none_for_a_start(x):
    for i in range(len(x)):
        for n, each in enumerate(x[:2], None):
            x[i] = n + each


def searching(x):
    x[77] = NAN
    for i in range(200):
        rows = x[i : i + 60].reshape(6, 10)
        x[-1 - i] = rows.argmax() + 100 * np.argmin(rows.T) + np.argmax(rows * 1j + 2) / 100


@pytest.mark.parametrize(
    "function",
    [
        *(changing_constant_arrays, huge_broadcast, catching_memory_errors, full_of_none),
        *(dots_of_one, true_for_an_axis, none_for_a_start, searching),
    ],
)
def test_an_odd_step_does_as_in_python(function, rng):
    x = rng.random(N)
    assert_alike(outcome(tk.jit(function), [x.copy()]), outcome(function, [x]), is_bitwise=True)


def test_a_store_that_changes_only_the_sign_of_a_zero_is_kept():
    def conjugate(state, x):
        for i in range(len(x)):
            x[i] = i
            state["z"] = state["z"].conjugate()

    assert repr(compiled(conjugate, {"z": 1 + 0j}, np.zeros(N + 1))[1][0]["z"]) == "(1-0j)"


@on_posix
def test_a_mask_writes_no_other_element():
    def clear(x, mask, values):
        for i in range(N):
            x[mask] = i
            x[mask] = values

    page = mmap.PAGESIZE
    x = np.frombuffer(mmap.mmap(-1, 2 * page))[page // 8 - 20 : page // 8 + 20]
    assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(x[20:].ctypes.data), page, mmap.PROT_READ)
    with jit_harness.counting_loops() as loops:
        tk.jit(clear)(x, np.arange(40) < 3, np.ones(3))
    assert (loops.count, x.tolist()) == (1, [1] * 3 + [0] * 37)


def halved_total(x):
    total = 0.0
    for each in x:
        total += each / 2
    return total


def running_in_place(x):
    for i in range(1, len(x)):
        x[i] += x[i - 1]


def until_a_helper_fails(x):
    holder = [0.0]
    for i in range(len(x)):
        holder[0] += ratio_at(x, i)


def ratio_at(x, i):
    return 1 / (len(x) - 9 - i)


@pytest.mark.parametrize(
    ("function", "what"),
    [(halved_total, "total is"), (running_in_place, "x is"), (until_a_helper_fails, "holder is")],
)
def test_the_check_names_a_loop_that_differs_from_python(function, what):
    wrong = {(np.add, "f"): lambda code, a, b: (code.sub(a[0], b[0]),)}
    line = function.__code__.co_firstlineno + 1 + (function is not running_in_place)
    with jit_harness.checking_loops():
        compiled(function, np.ones(N), entries=None)
        with (
            mock.patch.dict("tilekern._jit.loop_rules.elements._inlined", wrong),
            pytest.raises(AssertionError, match=f"the loop at line {line} of .*{what}"),
        ):
            tk.jit(function)(np.ones(N))
