"""Filters' taps, coefficients and generator expressions fuse, and keep Python's order of events."""

import numpy as np
import pytest
from jit_checks import check

import tilekern as tk


@pytest.fixture
def x(rng):
    return rng.normal(size=(300, 40))


def filtered(image, taps):
    rows, cols = taps.shape
    result = np.zeros((len(image) - rows + 1, image.shape[1] - cols + 1))
    for i in range(rows):
        for j in range(cols):
            result += taps[i, j] * image[i : i + len(result), j : j + result.shape[1]]
    return result


def neighbours(image, taps):
    return sum(np.roll(image, (i, j), (0, 1)) for i in range(-1, 2) for j in (-1, 0, 1) if i or j)


def polynomial(image, taps):
    result = 0
    for each in taps[0]:
        result = result * image + each
    return result


def unpacked(image, taps):
    low, high = (image * i for i in (1, 2))
    return low + tuple(high - i for i in (1, 2))[1]


@pytest.mark.parametrize("function", [filtered, neighbours, polynomial, unpacked])
def test_one_group(function, x):
    check(function, x, x[:3, :3].copy(), groups=1)


def test_a_count_of_steps_is_not_compiled_in(x):
    def stepped(v, steps):
        for t in range(steps):
            v = v * 0.5 + t
        return v

    groups = tk.explain(tk.jit(stepped), x, 5).groups
    assert {each.ops for each in groups} == {("multiply", "add")}


def test_each_item_is_made_in_its_turn(x):
    def running(v):
        row = v[0, :4]
        for i, each in enumerate(row):
            row[(i + 1) % 4] += each
        return sum(np.add(v, 1, out=v) for _ in range(3)), list(reversed(row))

    check(running, x, strict=False)


def test_builtins_that_take_a_generator(x):
    def tested(v):
        return (
            any(row.max() > 2 for row in v[:9]),
            all(n for n in v.shape),
            max(v.sum(0)[n] > 0 for n in (0, 1)),
        )

    check(tested, x, strict=False)


def test_python_adds_its_own_numbers(x):
    check(lambda v: (v * sum(0.1 for _ in range(10)), sum([0.1] * 10 + [v * 0])), x)


def test_no_round_of_a_long_generator_is_skipped(x):
    check(lambda v: sum(v * i for i in range(100)), x)


def test_a_generator_over_many_numbers_is_not_traced(x):
    report = tk.explain(tk.jit(lambda v: sum(each * each for each in v.ravel())), x)
    assert any("a generator" in each.reason for each in report.breaks)


def test_an_iterator_that_is_handed_on_yields_arrays(x):
    def lazily(v):
        w, sum = v + 1, lambda items: items
        pairs, terms = enumerate(w[0, :3]), sum(w * i for i in range(3))
        next(pairs)
        w *= 2
        return pairs, terms

    for got, want in zip(tk.jit(lazily, wide=True)(x), lazily(x), strict=True):
        for ours, theirs in zip(got, want, strict=True):
            assert type(ours[1]) is type(theirs[1])
            assert np.array_equal(ours, theirs)
