"""The largest sizes, and what many calls leave behind."""

import gc
import sys

import numpy as np
import pytest
from support import assert_same, on_linux, run_python

import tilekern as tk

BEYOND = 2**32 + 77


def test_indices_past_32_bits():
    x = np.zeros(BEYOND, "i1")  # pages that are only read take no memory
    x[-3] = 1
    assert tk.argmax(x) == BEYOND - 3
    assert tk.argmax(x[::-1]) == 2
    assert tk.argmax(x[77:].reshape(-1, 2), 0).tolist() == [0, 2**31 - 2]
    assert tk.argmax(np.broadcast_to(x[None, -(2**16) :], (2**17, 2**16))[:, ::-1]) == 2


def test_elementwise_past_32_bits():
    x, mask = np.zeros(BEYOND, "i1"), np.zeros(BEYOND, bool)
    places = [0, 2**31 + 1, 2**32, BEYOND - 1]
    x[places], mask[places] = [1, 2, 3, 4], True
    tk.add(x, x, out=x, where=mask)
    assert x[places].tolist() == [2, 4, 6, 8]
    assert tk.multiply(x[:: 2**32], 2).tolist() == [4, 12]


def test_64_axes(rng):
    shape = (2, 1, 1, 1) * 16
    x, y = rng.random(shape), rng.random((2, 1, 1, 1, 1, 1, 1, 1) * 8)
    assert_same(tk.subtract(x.T, y.T), x.T - y.T)
    assert_same(tk.argmax(x, 8), x.argmax(8))
    assert_same(tk.max(x, tuple(range(0, 64, 8))), x.max(tuple(range(0, 64, 8))))


def test_a_result_too_large_for_memory():
    column = np.broadcast_to(1.0, (2**25, 1))
    for _ in range(2):  # planned, then replayed
        with pytest.raises(MemoryError):
            tk.add(column, column.T)
        with pytest.raises(MemoryError):
            tk.max_with_index(np.broadcast_to(1.0, (2**25, 2**25, 2)), 2)
    with pytest.raises(ValueError, match="too big"):
        tk.add(np.broadcast_to(1.0, (2**31, 1)), np.broadcast_to(1.0, 2**31))


def test_many_calls_leak_nothing(request):
    x, scale = np.ones(20_000, "f4"), np.float32(2)
    rounds = 200_000 if request.config.getoption("full") else 6000  # of five calls
    tk.add(x, x)  # outside the count: the compiler

    def calls(n):
        part = x[: 2 + n % 19_000]
        tk.multiply(part, scale)
        tk.add(part[1:], 1, out=part[:-1], where=np.False_)
        tk.max_with_index(part)
        for refused in (lambda: tk.power(n, -1), lambda: tk.add(np.int8(1), 1000)):
            with pytest.raises((ValueError, OverflowError)):
                refused()

    def held_after(numbers):
        for n in numbers:
            calls(n)
        gc.collect()
        objects = x, scale, x.dtype, np.dtype("i8")
        return sys.getallocatedblocks(), [sys.getrefcount(each) for each in objects]

    blocks, references = held_after([*range(50), *(2**n for n in range(18))])  # every key
    later_blocks, later_references = held_after(range(rounds))
    assert later_references == references
    assert later_blocks - blocks < 500


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_plans_and_scratch_memory_are_bounded():
    source = """
        import mmap, pathlib
        x, statm = np.ones((40_000, 2), "f4")[:, 0], pathlib.Path("/proc/self/statm")
        tk.add(x[:9000], 1)
        before = peak = int(statm.read_text().split()[1])
        for n in range(9000, 9000 + {calls}):
            tk.add(x[:n], 1)
            peak = max(peak, int(statm.read_text().split()[1]))
        print((peak - before) * mmap.PAGESIZE)
        """
    run_python(source.format(calls=1))  # memory that the compiler has freed would hide growth
    assert int(run_python(source.format(calls=3 * 4096)).stdout) < 8 * 10**6


@on_linux
def test_scratch_memory_is_not_faulted_in_for_each_call():
    """With this setting, glibc gives each large block back to the system when it is freed."""
    source = """
        import resource
        x, out = np.ones((2, 300, 600), "f4"), np.ones((300, 300), "f4")
        for _ in range(2):
            before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
            for _ in range(50):
                tk.matmul(x[0], x[1].T, out)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
    """
    assert (
        int(run_python(source, MALLOC_MMAP_THRESHOLD_="131072", TILEKERN_NUM_THREADS="1").stdout)
        < 500
    )
