"""No kernel touches a byte outside its arrays, or writes one that it was not asked to."""

import itertools

import numpy as np
import pytest
from guard_pages import PAGE, guarded, pages, protect
from support import assert_same, slow_but_for, values

import tilekern as tk

SIZES = ["uint8", "float16", "float32", "int64", "complex128"]
LENGTHS = [*range(1, 135), 255, 256, 257, 2047, 2049, 2111, 8193]
LAYOUTS = {
    "plain": lambda x: x,
    "transposed": np.asfortranarray,
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "padded": lambda x: np.concatenate([x, x], -1)[..., : x.shape[-1]],
    **{
        f"step {step}": lambda x, step=step: np.repeat(x, abs(step), -1)[..., ::step]
        for step in (-2, -1, 2, 3, 4, 5)
    },
}
SHAPES = [
    *((n,) for n in LENGTHS),
    *itertools.product([2, 8, 9, 16, 17, 35, 70], [2, 3, 5, 8, 9, 15, 17, 33, 65]),
]
ENDS = [False, True]  # the innermost loop, so that the second end replays the plan of the first


@pytest.mark.parametrize("dtype", slow_but_for(*SIZES[1:], SIZES[0]))
def test_every_move(dtype, rng):
    for shape, (name, relay), at_end in itertools.product(SHAPES, LAYOUTS.items(), ENDS):
        x, mask = rng.integers(0, 99, shape).astype(dtype), rng.random(shape) < 0.5
        plain, odd, odd_out = (guarded(each, at_end) for each in (x, relay(x), relay(x)))
        assert_same(tk.subtract(odd, plain, guarded(x, at_end)), odd - x, (shape, name))
        assert np.array_equal(tk.add(plain, plain, odd_out), x + x), (shape, name)
        tk.subtract(plain, 1, odd_out, where=guarded(relay(mask), at_end).astype(bool, copy=False))
        assert np.array_equal(odd_out, np.where(relay(mask), x - 1, x + x)), (shape, name)


@pytest.mark.parametrize("dtype", SIZES)
def test_every_broadcast(dtype, rng):
    for shape, at_end in itertools.product(SHAPES, ENDS):
        x = rng.integers(0, 99, shape).astype(dtype)
        for y in (x[:1], x[..., :1], x[(0,) * x.ndim + (...,)]):
            a, b, out = (guarded(each, at_end) for each in (x, y.copy(), x))
            assert_same(tk.subtract(a, b, out), x - y, shape)
            assert_same(tk.subtract(b, a, out), y - x, shape)


@pytest.mark.parametrize(
    ("dtype", "call"),
    [
        ("float32", lambda x, **out: tk.power(x, x, **out)),
        ("int16", lambda x, **out: tk.power(x, x > 0, **out)),
        ("float64", lambda x, **out: tk.less(x, 0.5, **out)),
        ("float8_e5m2", lambda x, **out: tk.divide(x, 3.0, **out)),
        ("float8_e4m3fn", lambda x, **out: tk.astype(x, "f8", **out)),
        ("float64", lambda x, **out: tk.astype(x, "bfloat16", **out)),
        ("complex32", lambda x, **out: tk.multiply(x, x, **out)),
        ("bfloat16", tk.fuse(lambda x: x * x if x > 0 else -x)),
    ],
)
def test_every_kind_of_rule(dtype, call, rng):
    x = values(rng, dtype, max(LENGTHS))
    want = call(x)
    for n, at_end in itertools.product(LENGTHS, ENDS):
        out = guarded(np.zeros_like(want[:n]), at_end)
        assert_same(call(guarded(x[:n], at_end), out=out), want[:n], n)


@pytest.mark.parametrize("dtype", slow_but_for(*SIZES[-2::-1]))
def test_every_reduction(dtype, rng):
    for shape, relay, at_end in itertools.product(SHAPES, LAYOUTS.values(), ENDS):
        x = guarded(relay(rng.integers(0, 99, shape).astype(dtype)), at_end)
        for axis in range(x.ndim):
            want = np.asarray(x.max(axis)), np.asarray(x.argmax(axis))
            outs = tuple(guarded(np.zeros_like(each), at_end) for each in want)
            assert np.array_equal(tk.max_with_index(x, axis, outs), want), (shape, x.strides, axis)
            for ours, theirs in (tk.sum, np.sum), (tk.cumsum, np.cumsum):
                total = np.asarray(theirs(x, axis, "f4" if x.dtype.kind == "f" else "i8"))
                out = guarded(np.zeros_like(total), at_end)
                assert np.array_equal(ours(x, axis, out=out), total), (shape, x.strides, axis)
            assert np.array_equal(tk.top_k(x, 1, axis)[0].squeeze(axis), want[0])


@pytest.mark.parametrize("dtype", SIZES)
def test_what_is_left_out_is_not_even_written_back(dtype, threads):
    memory = pages(400).reshape(200, 2, PAGE)
    for gap in memory[:, 1]:
        protect(gap, access=1)
    whole = memory.view(dtype)
    length = whole.shape[-1]
    for out in (whole[:, 0], whole[:, 0, -1], whole[:, 0, -3:], whole[:, 0, ::-2]):
        assert (tk.add(out, 1, out=out) != 0).all()
    where = (np.arange(whole.size) // length % 2 == 0)[5:]  # so that vectors straddle the pages
    for step in (1, 3):
        tk.multiply(whole.flat[0], 0, out=whole.reshape(-1)[5::step], where=where[::step])
    assert not whole.reshape(-1)[5:].any()


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize(
    ("width", "used"), [(5, (0, 1, 2, 3, 4)), (11, (8, 9, 10, 1, 2)), (9, (3, 4, 5, 6, 0))]
)
@pytest.mark.parametrize("shape", [(5,), (1001,), (3, 77)])
def test_neighbouring_columns_are_moved_together(dtype, width, used, shape, rng):
    def turned(a, b, c, d, e):
        return b + 1, c + 2, d + 3, e + 4, a + 5

    x = guarded(rng.integers(-99, 99, (*shape, width)).astype(dtype), True)
    got, want = guarded(np.zeros_like(x), True), np.zeros_like(x)
    # The rows of a matrix are cut short, so that they do not merge.
    part = (..., slice(len(shape) - 1, None))
    sources, outs, wanted = (tuple(each[(*part, n)] for n in used) for each in (x, got, want))
    function = tk.fuse(turned)
    assert sum("columns" in each for each in tk.explain(function, *sources, out=outs).steps) == 2
    function(*sources, out=outs)
    for column, result in zip(wanted, turned(*sources), strict=True):
        column[...] = result
    assert_same(got, want)
