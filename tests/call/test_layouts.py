"""Shapes, strides, broadcasts, `out`, `where` and overlap, against NumPy."""

import itertools
import tracemalloc

import numpy as np
import pytest
from support import assert_same, broadcastable, random_shape, relaid, values

import tilekern as tk

DTYPES = ["uint8", "float16", "float32", "int64"]


@pytest.mark.parametrize("seed", range(8))
def test_random_layouts(seed, threads):
    rng = np.random.default_rng(seed)
    for case in range(100):
        shape = random_shape(rng, rng.choice([300, 20_000, 200_000]))
        dtypes = rng.choice(DTYPES, 3) if rng.random() < 0.3 else [rng.choice(DTYPES)] * 3
        a, b = (relaid(rng, values(rng, dtype, broadcastable(rng, shape))) for dtype in dtypes[:2])
        if rng.random() < 0.1:
            a = np.broadcast_to(a, shape)
        context = f"case {case}: {[(x.dtype, x.shape, x.strides) for x in (a, b)]}"
        got, want = tk.subtract(a, b), np.subtract(a, b)
        assert_same(got, want, context)
        long_axes = np.array(want.shape) > 1
        assert (np.array(got.strides) == want.strides)[long_axes].all(), context

        out = relaid(rng, values(rng, np.result_type(want.dtype, str(dtypes[2])), shape))
        where = relaid(rng, values(rng, bool, broadcastable(rng, shape))) if case % 3 == 0 else True
        before, expected = out.base.copy(), np.where(where, want.astype(out.dtype), out)
        kept = out.copy()
        assert tk.subtract(a, b, out=out, where=where) is out
        assert_same(out, expected.astype(out.dtype), f"{context} into {out.dtype} {out.strides}")
        out[...] = kept
        assert out.base.tobytes() == before.tobytes(), f"{context}: wrote between the elements"


@pytest.mark.parametrize("dtype", DTYPES)
def test_lengths_around_every_vector_and_tile_size(dtype, threads, rng):
    lengths = {*range(140), *(2**power + step for power in range(7, 20) for step in (-1, 0, 1))}
    x, y = values(rng, dtype, 2 * max(lengths) + 1), values(rng, dtype, max(lengths))
    for n, start in itertools.product(sorted(lengths), (1, 8)):
        for a in (x[start : start + n], x[: 2 * n : 2], x[0]):
            got, want = np.full((2, n + 200), 7, dtype)
            tk.subtract(a, y[:n], out=got[start : start + n])
            np.subtract(a, y[:n], out=want[start : start + n])
            assert_same(got, want, f"length {n}")


@pytest.mark.parametrize("dtype", DTYPES)
def test_short_rows(dtype, rng):
    for rows, cols in itertools.product([15, 16, 3001], [*range(1, 20), 31, 33, 255, 256]):
        x = values(rng, dtype, (rows, cols))
        for y in (x[0], x[:, :1], np.asfortranarray(x), x[::-1], x[:, ::-1]):
            assert_same(tk.subtract(x, y), x - y, f"{rows} x {cols} with {y.strides}")


@pytest.mark.parametrize("dtype", DTYPES)
def test_in_place(dtype, threads, rng):
    for shape, other in [
        ((200_001,), (200_001,)),
        ((999, 3), (3,)),
        ((70, 70), (70, 1)),
        ((5,), ()),
    ]:
        x, y = relaid(rng, values(rng, dtype, shape)), values(rng, dtype, other)
        want = y - (x - y)
        tk.subtract(x, y, out=x)
        tk.subtract(y, x, x)
        assert_same(x.astype(dtype), want)


@pytest.mark.parametrize(
    "views",
    [
        lambda m: (m.ravel()[:-1], m.ravel()[1:]),
        lambda m: (m.ravel()[1:], m.ravel()[:-1]),
        lambda m: (m.T, m),
        lambda m: (m[::-1], m),
        lambda m: (m[0], m),
        lambda m: (m[:, :1], m),
        lambda m: (m[0, 0, ...], m),
        lambda m: (np.broadcast_to(m[5], m.shape), m),
        lambda m: (m[:, ::2], m[:, 1::2]),
        lambda m: (m.view("i2").ravel()[: m.size], m.ravel()),
    ],
)
def test_overlap_is_as_if_inputs_were_read_first(views, threads, rng):
    memory = rng.integers(0, 1000, (400, 400), "i4")
    x, out = views(memory)
    tk.add(*views(memory.copy())[:1], 1, out=views(memory.copy())[1])  # the same plan, apart
    want = np.broadcast_to(x + 1, out.shape).astype(out.dtype)
    assert_same(tk.add(x, 1, out=out), want)


def test_a_mask_that_overlaps_out():
    flags = np.array([True, False, True, False] * 100)
    want = flags.copy()
    np.add(flags[1:], True, out=want[1:], where=flags[:-1])
    tk.add(flags[1:], True, out=flags[1:], where=flags[:-1])
    assert_same(flags, want)


def test_where_as_a_python_value():
    out = np.zeros(3)
    assert tk.add(1, 1, out=out, where=True).tolist() == [2, 2, 2]
    assert tk.add(1, 2, out=out, where=False).tolist() == [2, 2, 2]
    assert tk.add(1, 3, out=(out,), where=[True, False, True]).tolist() == [4, 2, 4]


def test_more_than_four_axes_that_cannot_merge(rng):
    x, y = values(rng, "f4", (2, 3) * 5), values(rng, "f4", (2, 1) * 5)
    assert_same(tk.subtract(x, y), x - y)
    assert_same(tk.subtract(np.ones((1,) * 63 + (2,)), 1), np.zeros((1,) * 63 + (2,)))


@pytest.mark.parametrize("shapes", [((0,), ()), ((3, 0), (1,)), ((0, 1), (5,))])
def test_empty(shapes):
    a, b = (np.ones(shape, "f4") for shape in shapes)
    assert_same(tk.add(a, b), a + b)


def test_memory_mapped(tmp_path):
    mapped = np.memmap(tmp_path / "data", "f4", "w+", shape=1000)
    assert tk.add(mapped, 2, out=mapped) is mapped
    assert_same(tk.add(np.memmap(tmp_path / "data", "f4", "r"), 1), np.full(1000, 3, "f4"))


def test_buffers_and_array_objects_are_operands():
    class Wrapper:
        def __array__(self, dtype=None, copy=None):
            return np.float32([1, 2])

    class Capsule:
        __dlpack__ = staticmethod(np.float32([5, 6]).__dlpack__)
        __dlpack_device__ = staticmethod(lambda: (1, 0))

    assert_same(tk.add(Wrapper(), memoryview(np.float32([3, 4]))), np.float32([4, 6]))
    assert_same(tk.add(Capsule(), 1), np.float32([6, 7]))


def test_nothing_is_copied_or_materialized():
    big = np.ones((2000, 2000), "f4")
    out, other = np.empty_like(big), big.astype(">f2")
    calls = [
        lambda: tk.add(big.T, other, out=out),
        lambda: tk.add(big[:, :1], big[:1], out=out),
        lambda: tk.add(big[:, ::2], 1, out=big[:, 1::2]),
        lambda: tk.add(other, 1, out=other),
        lambda: tk.argmax(other[::-1, ::3]),
    ]
    for call in calls:
        call()
        tracemalloc.start()
        call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 100_000 * min(tk.get_num_threads(), 16)
