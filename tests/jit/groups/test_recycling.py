"""The memory of `jit`'s large results, once they are freed."""

import numpy as np
import pytest
from support import on_linux, run_python

import tilekern as tk


@on_linux
def test_little_stays_resident_whatever_is_freed_first():
    run_python(
        """
        import mmap, random
        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE
        double, x = tk.jit(lambda x: x + x), np.ones(10**6)
        x.copy()  # Once glibc has freed such a block, it takes the next ones from its heap.
        for size in 10**6, 10**5, 10**5 + 1:
            double(x[:size])
        before = resident()
        for order in list, reversed, lambda keys: random.sample(keys, len(keys)):
            results = {n: double(x[: random.randrange(40_000, 10**6)]) for n in range(80)}
            for n in order([*results]):
                del results[n]
            assert resident() - before < 144 << 20
        # A kept block must not hold NumPy's own arrays in the heap either.
        plain = [x[1000:].copy() for _ in range(40)]
        double(x[:33_333]), double(x[:999_000])
        del plain
        assert resident() - before < 144 << 20
        """
    )


@on_linux
def test_results_of_changing_sizes_reuse_their_pages():
    import resource

    double, x = tk.jit(lambda x: x + x), np.ones(200_000)
    for size in range(100_000, 130_000, 100):
        double(x[:size])
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for size in range(130_000, 140_000, 100):
        double(x[:size])
    pages = 100 * 130_000 * 8 // resource.getpagesize()
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < pages / 2


@pytest.mark.parametrize("size", [0, 3, 100_001, 10**7])
def test_a_result_can_be_resized(size):
    double, x = tk.jit(lambda x: x + x), np.arange(100_000.0)
    got, want = double(x), x + x
    for each in got, want:
        each.resize(size, refcheck=False)
    assert np.array_equal(got, want)
    with pytest.raises(MemoryError):
        got.resize(2**59, refcheck=False)
    assert np.array_equal(got, want)
    del got, each
    assert np.array_equal(double(x), x + x)
