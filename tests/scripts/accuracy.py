"""Errors of the inexact ops against mpmath. As a script, it prints the table in docs/accuracy.md."""

import functools

import mpmath as mp
import numpy as np
from support import random_bits

import tilekern as tk

mp.mp.prec = 160


def _log_sum(base):
    def terms(a, b, gap):
        return max(a, b), mp.log1p(mp.power(base, -abs(gap))) / mp.log(base)

    return terms


# Each gives the terms that the exact result is the sum of. `gap` is a - b as the dtype rounds it.
EXACT = {
    "power": lambda a, b, gap: [mp.power(a, b)],
    "arctan2": lambda a, b, gap: [mp.atan2(a, b)],
    "hypot": lambda a, b, gap: [mp.hypot(a, b)],
    "exp_diff": lambda a, b, gap: [mp.exp(gap)],
    "logaddexp": _log_sum(mp.e),
    "logaddexp2": _log_sum(2),
}
BOUNDS = {"power": 1, "arctan2": 1, "hypot": 1, "exp_diff": 1, "logaddexp": 3, "logaddexp2": 3}


def numpy_function(op):
    return (lambda a, b: np.exp(a - b)) if op == "exp_diff" else getattr(np, op)


@functools.cache
def cases(op, dtype, count):
    """Finite, nonzero operands: `count` each of ordinary ones and of the op's hard spots."""
    rng, info = np.random.default_rng(1), np.finfo(dtype)
    reach = np.log(float(info.max))

    def uniform(low, high):
        return rng.uniform(low, high, count)

    def signs():
        return rng.choice([-1, 1], count)

    anything = np.abs(random_bits(rng, dtype, count)).astype("f8")
    subnormal = uniform(0, 4) * float(info.smallest_normal)
    near_one = (1 + signs() * 2 ** uniform(-info.nmant, -1)).astype(dtype).astype("f8")
    if op == "power":
        bases = [uniform(0, 8), anything, subnormal, near_one, uniform(0.5, 2)]
        pairs = [(x, uniform(-1.06, 1) * reach / np.log(x)) for x in bases]
        pairs += [(uniform(0, 8), uniform(-5, 5)), (uniform(-9, 0), np.round(uniform(-30, 30)))]
        small = rng.choice([-4, -3, -2, -1, -0.5, 0.5, 1, 2, 3, 4], count)
        near_underflow = (subnormal ** (1 / np.where(abs(small) < 1, 3, small))).clip(0, info.max)
        pairs += [(anything, small), (near_underflow, small), (uniform(0, 8), small)]
    elif op in ("arctan2", "hypot"):
        pairs = [
            (uniform(0, 4), uniform(0, 4)),
            (anything, anything[::-1]),
            (subnormal, subnormal[::-1]),
        ]
        pairs += [
            (anything, anything * 2 ** uniform(-30, 30)),
            (subnormal, uniform(0, 4)),
            (near_one, uniform(0.4, 2.1)),
        ]
        pairs = [(a * signs(), b * signs()) for a, b in pairs]
    else:
        pairs = [(uniform(-4, 4), uniform(-4, 4)), (uniform(-1.5, 1) * reach, subnormal)]
        pairs += [
            (uniform(-20, 0), subnormal),
            (near_one, near_one[::-1]),
            (uniform(-1, 0), uniform(-1, 0)),
        ]
    a, b = (np.concatenate(each).astype(dtype) for each in zip(*pairs, strict=True))
    usable = np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0)
    a, b = a[usable], b[usable]
    numbers = zip(a.tolist(), b.tolist(), (a - b).tolist(), strict=True)
    return a, b, [EXACT[op](*map(mp.mpf, each)) for each in numbers]


def ulp_errors(got, exact):
    """In units of the last place of each result's largest term. Infinity is the next power of two."""
    info = np.finfo(got.dtype)
    top, errors = mp.ldexp(1, info.maxexp), []
    for value, terms in zip(got.tolist(), exact, strict=True):
        size = max(map(abs, terms))
        exponent = (
            min(max(mp.frexp(size)[1] - 1, info.minexp), info.maxexp - 1) if size else info.minexp
        )
        value, total = (max(-top, min(each, top)) for each in (mp.mpf(value), sum(terms)))
        errors.append(float(mp.ldexp(abs(value - total), info.nmant - exponent)))
    return np.where(np.isnan(got), np.inf, errors)


def complex_cases(op, dtype, count):
    """Operands, and the exact results as complex128 pairs of value and rest."""
    rng = np.random.default_rng(2)
    spread = 1 if op == "power" else 3 if np.dtype(dtype).itemsize == 4 else 20
    args = [
        (
            (rng.normal(size=count) + 1j * rng.normal(size=count))
            * 2 ** rng.uniform(-spread, spread, count)
        )
        for _ in range(3 if op == "fma" else 2)
    ]
    if op == "power":
        args[1][::4] = np.round(args[1][::4].real * 2)
    args = [each.astype(dtype) for each in args]
    function = {
        "multiply": mp.fmul,
        "divide": mp.fdiv,
        "power": mp.power,
        "fma": lambda a, b, c: a * b + c,
    }[op]
    numbers = zip(*(each.astype("c16").tolist() for each in args), strict=True)
    return args, [function(*map(mp.mpc, each)) for each in numbers]


def normwise_error(got, exact, least, most):
    """The largest, over the results whose size the dtype can hold."""
    pairs = zip(got.astype("c16").tolist(), exact, strict=True)
    errors = [
        float(abs(value - want) / abs(want)) for value, want in pairs if least < abs(want) < most
    ]
    return np.max(errors)


def numpy_complex(op):
    return (lambda a, b, c: a * b + c) if op == "fma" else getattr(np, op)


def print_errors_of_sums():
    import torch

    print("\n| dtype | axis | tilekern | NumPy | PyTorch |\n| --- | --- | ---: | ---: | ---: |")
    for dtype in ("float32", "bfloat16"):
        rows = np.random.default_rng(4).uniform(0, 1, (16, 2**20)).astype(dtype)
        exact = rows.sum(1, "f8")
        for axis, x in (1, rows), (0, rows.T.copy()):
            tensor = torch.from_numpy(x.astype("f4")).to(getattr(torch, dtype))
            sums = tk.sum(x, axis), x.sum(axis), tensor.sum(axis).double().numpy()
            errors = (f"{abs(each.astype('f8') / exact - 1).max():.1e}" for each in sums)
            print(f"| {dtype} | {['first', 'last'][axis]} | {' | '.join(errors)} |")


def main(count=20_000):
    print("| op | dtype | tilekern | `fast` | NumPy |\n| --- | --- | ---: | ---: | ---: |")
    for op in EXACT:
        for dtype in ("float32", "float64"):
            a, b, exact = cases(op, dtype, count)
            fast = functools.partial(tk.power, precision="fast") if op == "power" else None
            functions = getattr(tk, op), fast, numpy_function(op)
            errors = [f"{ulp_errors(f(a, b), exact).max():.2f}" if f else "" for f in functions]
            print(f"| `{op}` | {dtype} | {' | '.join(errors)} |")
    print("\n| op | dtype | tilekern | NumPy |\n| --- | --- | ---: | ---: |")
    for op in ("multiply", "divide", "power", "fma"):
        for dtype in ("complex64", "complex128"):
            (args, exact), info = complex_cases(op, dtype, count), np.finfo(dtype)
            results = getattr(tk, op)(*args), numpy_complex(op)(*args)
            errors = [normwise_error(z, exact, info.tiny, info.max) / info.eps for z in results]
            print(f"| `{op}` | {dtype} | {errors[0]:.2f} | {errors[1]:.2f} |")


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        main()
        print_errors_of_sums()
