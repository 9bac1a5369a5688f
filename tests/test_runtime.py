"""Threads, fork and the settings."""

import concurrent.futures
import os

import numpy as np
import pytest
from support import assert_same, run_python

import tilekern as tk


def test_many_calling_threads(threads):
    def work(seed):
        rng = np.random.default_rng(seed)
        for _ in range(30):
            x = rng.random((int(rng.choice([3, 200, 700])), 301), "f4")
            assert_same(tk.add(x, x[0]), x + x[0])
            assert_same(tk.argmax(x, 0), x.argmax(0))
            if seed == 0:
                tk.set_num_threads(int(rng.integers(1, 6)))

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="counts threads through /proc")
def test_workers_start_for_large_arrays_only_and_again_after_a_fork():
    run_python(
        """
        import os
        count = lambda: len(os.listdir("/proc/self/task"))
        x = np.arange(2**20, dtype="f4")
        def large_call_adds_three_threads():
            before = count()
            assert tk.add(x[:1000], 1)[-1] == 1000 and count() == before
            return (tk.add(x, x) == 2 * x).all() and count() == before + 3
        assert large_call_adds_three_threads()
        if (child := os.fork()) == 0:
            os._exit(0 if large_call_adds_three_threads() else 1)
        assert os.waitpid(child, 0)[1] == 0 and (tk.add(x, x) == 2 * x).all()
        """,
        TILEKERN_NUM_THREADS=4,
    )


def test_fork_while_other_threads_compute_and_compile(tmp_path):
    run_python(
        """
        import os, threading, time
        x = np.ones(2**19, "f4")
        def compute():
            while True:
                tk.add(x, x)
        def compile_more():
            for dtype in "bhiqBHIQ":
                tk.multiply(np.ones(3, dtype), np.ones(3, dtype))
        tk.add(x, x)
        for target in (compute, compile_more):
            threading.Thread(target=target, daemon=True).start()
        for dtype in "bhiq":
            time.sleep(0.05)
            if (child := os.fork()) == 0:
                y = x.astype(dtype)
                os._exit(0 if (tk.add(y, y) == 2).all() and (tk.add(x, x) == 2).all() else 1)
            assert os.waitpid(child, 0)[1] == 0
        os._exit(0)
        """,
        TILEKERN_CACHE_DIR=tmp_path,
        TILEKERN_NUM_THREADS=2,
    )


def test_a_long_call_lets_go_of_the_gil_and_can_be_interrupted():
    run_python(
        """
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        endless = np.broadcast_to(np.arange(4096.0), (2**40, 4096))
        for _ in range(2):  # the first call plans, the second replays
            assert tk.argmax(endless[:999]) == 4095
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                tk.argmax(endless)
            except KeyboardInterrupt:
                continue
            raise SystemExit("not interrupted")
        """
    )


@pytest.mark.parametrize(
    ("own", "openmp", "expected"),
    [("3", "5", 3), (" 3 ", "", 3), ("", "5", 5), ("", "6,2", 6), ("", "x", 1), ("", "", 1)],
)
@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_default_thread_count(own, openmp, expected):
    source = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); print(tk.get_num_threads())"
    assert (
        run_python(source, TILEKERN_NUM_THREADS=own, OMP_NUM_THREADS=openmp).stdout
        == f"{expected}\n"
    )


@pytest.mark.parametrize("text", ["0", "-2", "many"])
def test_a_bad_thread_count_in_the_environment(text):
    error = run_python("tk.add(1, 2)", check=False, TILEKERN_NUM_THREADS=text).stderr
    assert f"ValueError: TILEKERN_NUM_THREADS must be a positive integer, not '{text}'" in error


def test_set_num_threads(threads):
    assert tk.get_num_threads() == threads
    for bad, error in [(0, ValueError), (10**9, ValueError), (1.5, TypeError), (None, TypeError)]:
        with pytest.raises(error):
            tk.set_num_threads(bad)
    assert tk.get_num_threads() == threads
