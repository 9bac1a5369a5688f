"""Threads, fork and the settings."""

import concurrent.futures
import multiprocessing
import os

import numpy as np
import pytest
from support import assert_same, on_linux, on_posix, run_python

import tilekern as tk
from tilekern._runtime.cores import usable_cores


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


@pytest.mark.parametrize("shape", [(2**20 + 77,), (1031, 1543), (300_007, 3), (5, 200_003)])
def test_both_directions_give_the_same_results(threads, rng, shape):
    """Consecutive large calls take their tiles in opposite orders."""
    ties = rng.integers(0, 4, shape).astype("f4")
    limits = np.where(ties == 3, 127, ties).astype("i1")
    nans = np.where(rng.random(shape) < 1e-4, np.nan, ties)
    for x in (ties, limits, nans):
        for y in (x[::-1], x[-1]):
            for out in [np.full_like(x, 9), np.full_like(x, 9)]:
                assert_same(tk.subtract(x, y, out=out), x - y)
        for axis in (None, 0, -1):
            for _ in range(2):
                assert_same(tk.argmax(x, axis), x.argmax(axis))


@on_linux
def test_workers_start_for_large_arrays_only_and_again_after_a_fork():
    run_python(
        """
        import os, time
        def count():
            time.sleep(0.2)  # a thread that has loaded a kernel is still ending
            return len(os.listdir("/proc/self/task"))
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


@on_posix
@pytest.mark.slow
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


@on_posix
@pytest.mark.parametrize(
    ("module", "call"),
    [
        ("tilekern._products.planning", "matmul(x, x)"),
        ("tilekern._fuse.expression", "fuse(lambda v: v + v)"),
        ("ml_dtypes._finfo", "astype(x, 'bfloat16')"),
    ],
)
def test_a_fork_waits_for_a_late_import(module, call):
    run_python(
        f"""
        import os, signal, sys, threading, time
        matmul, fuse, astype, x = tk.matmul, tk.fuse, tk.astype, np.ones((2, 2), "f4")
        importing, forking = threading.Event(), threading.Event()
        os.register_at_fork(before=forking.set)
        def pause(event, args):
            if event == "import" and args[0] == {module!r} and not importing.is_set():
                importing.set(), forking.wait(), time.sleep(0.1)
        sys.addaudithook(pause)
        threading.Thread(target=lambda: {call}).start()
        assert importing.wait(60)
        if (child := os.fork()) == 0:
            signal.alarm(60), {call}, os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
        """
    )


@on_posix
def test_a_fork_does_not_wait_for_the_applications_own_import(tmp_path):
    (tmp_path / "endless.py").write_text(
        "import __main__\n__main__.begun.set()\n__main__.done.wait()"
    )
    source = """
        import os, threading, time
        begun, done = threading.Event(), threading.Event()
        threading.Thread(target=__import__, args=["endless"]).start()
        begun.wait()
        time.sleep = None  # A fork that waited would report this.
        os.fork() or os._exit(0)
        done.set()
        """
    assert "TypeError" not in run_python(source, cwd=tmp_path).stderr


@on_linux
def test_a_small_stack_size_is_for_the_applications_threads_alone():
    run_python(
        """
        import ctypes, os, threading
        from tilekern._runtime.uninterruptible import run_uninterruptibly
        def own_stack():
            libc, attributes, size = ctypes.CDLL(None), ctypes.create_string_buffer(256), ctypes.c_size_t()
            libc.pthread_getattr_np(ctypes.c_ulong(threading.get_ident()), attributes)
            libc.pthread_attr_getstacksize(attributes, ctypes.byref(size))
            return size.value
        small = max(32768, os.sysconf("SC_THREAD_STACK_MIN"))
        threading.stack_size(small)
        assert run_uninterruptibly(own_stack) >= 8 << 20
        x = np.ones((600, 600), "f4")
        assert tk.sum(x) == 360_000 and (tk.matmul(x, x) == 600).all()
        assert threading.stack_size() == small
        """,
        TILEKERN_NUM_THREADS=3,
    )


@pytest.mark.slow
def test_sixteen_threads_from_a_cold_cache(tmp_path):
    run_python(
        """
        import concurrent.futures, threading
        start = threading.Barrier(16)
        def work(n):
            x = np.arange(300_000 + n).astype("ifdq"[n % 4])
            start.wait()
            return (tk.add(x, 1) == x + 1).all() and tk.argmax(x) == x.size - 1
        assert all(concurrent.futures.ThreadPoolExecutor(16).map(work, range(16)))
        """,
        TILEKERN_CACHE_DIR=tmp_path,
        TILEKERN_NUM_THREADS=4,
    )


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_multiprocessing(method):
    run_python(
        f"""
        import multiprocessing
        x = np.arange(2**20, dtype="f4")
        tk.add(x, x)
        with multiprocessing.get_context({method!r}).Pool(2) as pool:
            for op in (tk.add, tk.fuse(lambda a, b: a + b)):
                assert all((each == 2 * x).all() for each in pool.starmap(op, [(x, x)] * 4))
        """,
        TILEKERN_NUM_THREADS=3,
    )


@pytest.mark.parametrize("size", [2**17, 2**24])
def test_exit_with_daemon_threads_in_mid_call(size):
    source = f"""
        import threading, time
        def compute(x):
            while True:
                tk.power(x, x)
        tk.power(np.ones({size}), np.ones({size}))
        for _ in range(4):
            threading.Thread(target=compute, args=[np.full({size}, 1.1)], daemon=True).start()
        time.sleep(0.2)
        """
    for _ in range(3):
        assert run_python(source, TILEKERN_NUM_THREADS=3).stderr == ""


@on_linux
def test_threads_that_cannot_be_started():
    run_python(
        """
        import os, threading
        x, before = np.arange(2**20, dtype="f4"), len(os.listdir("/proc/self/task"))
        threading.stack_size(2**60)
        assert (tk.add(x, x) == 2 * x).all() and tk.argmax(x) == 2**20 - 1
        assert len(os.listdir("/proc/self/task")) == before
        """,
        TILEKERN_NUM_THREADS=4,
    )


@on_linux
def test_idle_workers_sleep():
    run_python(
        """
        import os, pathlib, time
        before = set(os.listdir("/proc/self/task"))
        tk.add(np.ones(2**20), 1)
        time.sleep(0.2)  # a thread that has loaded a kernel is still ending
        workers = [pathlib.Path("/proc/self/task", n) for n in set(os.listdir("/proc/self/task")) - before]
        def statuses():
            time.sleep(0.5)
            lines = [line for each in workers for line in (each / "status").read_text().splitlines()]
            return [line for line in lines if line.startswith("State") or "ctxt_switches" in line]
        first = statuses()
        assert first.count("State:\\tS (sleeping)") == 3 and statuses() == first
        """,
        TILEKERN_NUM_THREADS=4,
    )


@pytest.mark.parametrize(
    "call",
    [
        "tk.argmax(endless)",
        "tk.argmax(endless, 0)",
        "tk.add(endless[:2**24, :2**13], 1, out=out, where=np.False_)",
    ],
)
@on_linux
def test_a_long_call_lets_go_of_the_gil_and_can_be_interrupted(call):
    run_python(
        f"""
        import mmap, os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        row, unreserved = np.arange(20_000, dtype="f2"), mmap.MAP_PRIVATE | 0x4000
        endless = np.broadcast_to(row, (2**40, row.size))
        out = np.frombuffer(mmap.mmap(-1, 2**38, unreserved), "f2").reshape(2**24, 2**13)
        for delay in (3, 0.3):  # the first call plans, the second replays
            threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                {call}
            except KeyboardInterrupt:
                assert tk.argmin(endless[:999]) == 0
                continue
            raise SystemExit("not interrupted")
        """
    )


@on_linux
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"proc/self/cgroup": "0::/\n", "cpu.max": "250000 100000\n"}, 3),
        ({"proc/self/cgroup": "0::/a/b\n", "a/b/cpu.max": "max 100000", "a/cpu.max": "1 9"}, 1),
        ({"proc/self/cgroup": "0::/a\n", "a/cpu.max": "max 100000\n"}, 8),
        ({"proc/self/cgroup": "0::/\n", "cpu.max": "6400000 100000\n"}, 8),
        (
            {
                "proc/self/cgroup": "5:cpuset:/\n4:cpu,cpuacct:/docker/a:b\n0::/\n",
                "cpu/cpu.cfs_quota_us": "200000\n",
                "cpu/cpu.cfs_period_us": "100000\n",
            },
            2,
        ),
        (
            {
                "proc/self/cgroup": "1:cpu:/\n",
                "cpu/cpu.cfs_quota_us": "-1\n",
                "cpu/cpu.cfs_period_us": "100000\n",
            },
            8,
        ),
        ({}, 8),
    ],
)
def test_a_containers_cpu_quota(files, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(8), raising=False)
    for name, text in files.items():
        path = tmp_path / ("" if name.startswith("proc") else "sys/fs/cgroup") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert usable_cores(tmp_path) == expected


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
