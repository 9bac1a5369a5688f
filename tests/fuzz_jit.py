"""A differential fuzzer for `jit`: random programs, against themselves without it.

`python tests/fuzz_jit.py FIRST_SEED PROGRAMS` runs each several times, at changing shapes, aliasing and
globals. Sums are of small whole numbers or are rounded to such, so all results must have NumPy's bits.
Groups run on NumPy in all but every `KERNELS_EVERY`th program, since compiling takes 99% of the time.
"""

import contextlib
import functools
import sys
import warnings
from unittest import mock

import numpy as np
from support import assert_same

import tilekern as tk
from tilekern._frontend.jit.arrays import pending
from tilekern._frontend.jit.groups import functions

KERNELS_EVERY = 400
ARRAYS, VARIABLES = ["a", "b", "G", "P.w"], ["x", "y", "z"]
NUMBERS = ["k", "K", "2", "0.5", "3", "True", "P.n", "k * 2", "np.float32(2)", "-1"]
# Each keeps the shape (n, m).
FORMS = """
    ({0} + {1}); ({0} - {1}); ({0} * {n}); ({n} - {0}); np.maximum({0}, {1}); abs({0}); (-{0})
    ({0} ** 2); np.where({0} > {1}, {0}, {n}); np.clip({0}, -3, {n}); ({0} // 2); ({0} % 3); ({0} / 4)
    np.floor({0}); {0}[::-1]; {0}[:, ::-1]; {0}.T.T; np.flip({0}, 1); {0}.copy(); {0}.astype(np.float32)
    {0}.astype(int); ({0} + {1}[0]); ({0} + {1}[:, :1]); ({0} * v); ({0} + {1}[1, 1]); np.asarray({0})
    helper({0}, {n}); ({0} - {1}.max(axis=1, keepdims=True)); ({0} + whole({1}).sum(0))
    ({0} - {1}.min()); P.scaled({0}); ({0} + whole({1}).sum(axis=-1)[:, None])
    ({0} + np.argmax({1}, 0)); ({0} + ({1} > 0).any(1)[:, None]); np.roll({0}, 1, 0)
    np.roll({0}, -2, axis=1); np.concatenate([{0}[1:], {1}[:1]]); np.pad({0}[1:-1, 1:-1], 1)
    np.concatenate(({0}[:, 2:], -{1}[:, :2]), -1); np.stack([{0}, {1}], -1)[..., 1]
    np.stack([{0}, {1}]).max(0); {0}.ravel().reshape(a.shape); {0}.reshape(-1)[::-1].reshape(a.shape)
    np.zeros_like({0}); np.ones(a.shape); np.sort({0}); whole({0}).cumsum(1)
    (whole({0}) @ np.eye(len(v), dtype=int)); np.full_like({0}, {n}); v[whole({0}) % len(v)]
    {0}[np.arange(len(a))[::-1]]; np.pad(np.diff({0}), ((0, 0), (1, 0)))
    ({0}[:, :, None] - {1}[:, None, :]).max(-1); sum([{0}, {1}]); [{0} + i for i in (1, 2)][1]
    np.hstack(np.split({0}, [1, -1], 1)[::-1]); np.fliplr({0}).reshape(*a.shape)
    sum({0} * i for i in range(1, 3)); tuple(-u for u in ({0}, {1}))[1]; sum({0} * e for e in v[:2])
    np.broadcast_to({0}[0], a.shape); np.broadcast_to({0}[:, :1], a.shape); np.array([{0}, {1}], int)[1]
    (+{0}.T).T; ({0} + whole({1})[{0} > 0].sum()); ({0} + len(np.sort({1}[{0} > 0])))
"""
STATEMENTS = """
    {v} = {0}; {v} = {0}; {v} = {0}
    {v} = {0}; {v} = {0}; {v} = {0}; {t} += {0}; {t} *= {n}; {t}[...] = {0}; {t}[1:] = {0}[:-1]
    {t}[:, 0] = {n}; {t}[1:-1, 1:] += {0}[2:, :-1]; {t}[::2] = {0}[::2]; {t}[{0} > 1] = {n}
    {t}[0, 1] = {n}; {t}.T[1] = {0}[:, 0]; m = {0} > 0|{t}[m] = {1}[m] * 2; {t}[{0} < 0] += 1
    np.add({0}, {n}, out={t}); {v}, {w} = {w}, {v}; log.append({0}); P.kept = {0}; held.append({0})
    mutate({t}); log.append(float({0}.max())); {t}.fill({n}); if {0}.max() > 4:|    {v} = {1}
    for i in range(2):|    {t}[1:] -= {0}[1:]|    {v} = {1}
    try:|    {t} += {0} + 0.5|except TypeError:|    log.append(1); for u in ({0}, {1}):|    u += 1
    for i, e in enumerate({t}[0, :3]):|    {t}[0, i - 2] += e; {v}, {w} = (u + 1 for u in ({0}, {1}))
    if k > 2:|    raise KeyError; np.negative({0}, out={t}, where={1} > 0); {v} = dict(p={0}, q=1)["p"]
"""
LONG_LOOPS = """
    for _ in range(30):|    {v} = np.clip({0}, -9, 9)|    {t}[1:] = np.clip({1}[:-1], -9, 9)|    k = k * 1.0
    for i in range(-4, 26):|    j = i % 4|    {t}[j] = np.clip({0}[j - 1], -9, 9)|    b[j, 1] = G[1, j - 2]
    for i in range(30):|    j = i % 3|    {t}[j:j + 2] = np.clip(b[i % 2:i % 2 + 2] + G[:, j].max(), -9, i/4)
    n = 0|for i in range(28):|    n += 1 + (i > 9)|    a[:, n % 3] = np.clip({0}[:, i // 9], -9, 9)|P.n = n
    for i in range(120, 150):|    {t}[{0} > 0] = i|    a[1] = np.clip(b[1] * i - i, -9, 9)
    for i in range(40):|    {v} = {t}[i // 6] * 1|    a[0] = np.clip({v}, -9, 9)|    {v} = b
    n = 0|while abs(a).max() < 19 and n < 30:|    a[0] += 1|    {v} = whole({0})|    n += 1|P.n = n
    for i in range(30):|    b[1:] = whole({0}[:-1])|    a[0] += 1|    if (a > 12).any(): break|P.n = i
    for i in range(20):|    if whole(a).sum() % 3 > 0.5: a[1] = whole({0}[i % 3])|    a[0, :1] += 1
    for j in range(3):|    e = 0.0|    while e < 4 + j:|        {t}[j] = whole({0}[0] + e)|        e += 0.5
    for u in (a, b):|    for i in range(9):|        u[0] += 1|        if whole(u[0]) @ v > 90.0: break
"""


@functools.cache
def items_of(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split(";")]


def source_of(rng):
    def pick(items):
        return items[rng.integers(len(items))]

    def filled(text, depth):
        words = {
            "n": pick(NUMBERS),
            "v": pick(VARIABLES),
            "w": pick(VARIABLES),
            "t": pick(ARRAYS + VARIABLES * 2),
        }
        return text.format(expression(depth), expression(depth), **words)

    def expression(depth):
        return (
            filled(pick(items_of(FORMS)), depth - 1)
            if depth and rng.random() < 0.75
            else pick(ARRAYS + VARIABLES)
        )

    lines = ["x, y, z, held = a + 1, b * 1, b, []"]
    statements = items_of(STATEMENTS)[: 3 if rng.random() < 0.3 else None]
    statements += items_of(LONG_LOOPS) * 2 * (rng.random() < 0.1)  # they take ten times as long
    lines += [
        line for _ in range(rng.integers(1, 6)) for line in filled(pick(statements), 2).split("|")
    ]
    last = expression(1) + pick(["", "[1:]", ".max()", ".min(1)"])
    lines.append(f"return {expression(2)}, {pick(VARIABLES)}, held, {last}")
    return "def f(a, b, v, k):\n" + "".join(f"    {line}\n" for line in lines)


HELPERS = """
def whole(x):
    return np.clip(x, -99, 99).astype(np.int64)
def helper(x, n=1):
    return x + n
class Holder:
    def scaled(self, x):
        return x * self.n
"""
_compiled = functools.lru_cache(2)(functools.partial(compile, filename="<fuzz>", mode="exec"))


def _world(source):
    """`mutate` stands for code that cannot be seen."""
    world = {"np": np, "log": [], "mutate": np.random.RandomState(0).shuffle}
    exec(_compiled(HELPERS), world)
    exec(_compiled(source), world)
    world["P"] = world["Holder"]()
    return world


def _observed(world, function, seed, shape, dtypes, aliasing, k):
    rng = np.random.default_rng(seed)
    a, b, g, w = (rng.integers(-5, 6, shape).astype(dtype) for dtype in dtypes)
    a = np.asfortranarray(a) if aliasing == "fortran" else a
    b = {"same": a, "reversed": a[::-1]}.get(aliasing, b)
    world["G"], world["K"] = a if aliasing == "global" else g, k + 1
    world["P"].w, world["P"].n = w, [2, 1.5][seed % 2]
    try:
        result = function(a, b, rng.integers(1, 4, shape[1]), k)
    except Exception as error:
        result = type(error).__name__
    return _flat([result, a, b, g, w, world["log"], getattr(world["P"], "kept", None)])


def _flat(value):
    return (
        [each for item in value for each in _flat(item)]
        if type(value) in (tuple, list)
        else [value]
    )


def _compare(got, want, context):
    assert len(got) == len(want), (context, got[0], want[0])
    for n, (x, y) in enumerate(zip(got, want, strict=True)):
        if not isinstance(y, np.ndarray | np.generic):
            assert type(x) is type(y), context
            assert x == y or (x != x and y != y), context
            continue
        assert_same(x, y, f"{context}\nvalue {n}", signed_zeros=False)
        for other, wanted in zip(got[:n], want, strict=False):
            if isinstance(y, np.ndarray) and isinstance(wanted, np.ndarray):
                assert (x is other, np.shares_memory(x, other)) == (
                    y is wanted,
                    np.shares_memory(y, wanted),
                ), f"{context}\nvalue {n}"


@contextlib.contextmanager
def on_numpy():
    def function_for(recipe, is_strict):
        return functools.partial(functions._on_numpy, recipe)

    with (
        mock.patch.object(pending, "function_for", function_for),
        mock.patch.object(pending, "_schedules", {}),
    ):
        yield


def run(seed, *, has_kernels):
    rng = np.random.default_rng(seed)
    source = source_of(rng)
    plain, traced = _world(source), _world(source)
    jitted = tk.jit(traced["f"], wide=True)  # which is never left to run as it is
    dtypes = (
        rng.choice(["f8", "f4", "i8", "i2"], 4, p=[0.6, 0.2, 0.15, 0.05])
        if rng.random() < 0.5
        else ["f8"] * 4
    )
    shapes = [(5, 4), (7, 7), (300, 3) if rng.random() < 0.7 else (40, 50)]
    shape, aliasing = shapes[seed % 3], "none"
    with contextlib.nullcontext() if has_kernels else on_numpy():
        for call in range(5):
            if call > 1 and rng.random() < 0.6:
                shape, aliasing = (
                    shapes[rng.integers(3)] if rng.random() < 0.3 else shape,
                    rng.choice(["same", "reversed", "global", "fortran"]),
                )
            case = (
                seed * 10 + call - call % 2 * (call < 3),
                shape,
                dtypes,
                aliasing,
                ([1.5, 2.0, 2.5, 1] if seed % 4 else [1, 2, 3, 0])[
                    rng.integers(4) if call > 1 else call
                ],
            )
            want = _observed(plain, plain["f"], *case)
            _compare(
                _observed(traced, jitted, *case),
                want,
                f"seed {seed}, call {call}: {case}\n{source}",
            )


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        for seed in range(first, first + count):
            run(seed, has_kernels=seed % KERNELS_EVERY == 0)
    print(f"{count:,} programs, no mismatch")
