"""The op table and the arrays that the benchmarks share."""

import inspect

import ml_dtypes  # noqa: F401  (registers its dtypes' names)
import numpy as np

import tilekern as tk

VARIANTS = {(variant.op, variant.dtype) for variant in tk.variants()}
DTYPES = list(dict.fromkeys(variant.dtype for variant in tk.variants()))


def operand_names(op):
    parameters = inspect.signature(getattr(tk, op)).parameters.values()
    return tuple(each.name for each in parameters if each.default is each.empty)


def ops_with(keyword):
    return sorted(
        {op for op, _ in VARIANTS if keyword in inspect.signature(getattr(tk, op)).parameters}
    )


def array(shape, dtype, seed=0):
    return np.random.default_rng(seed).uniform(1, 6, shape).astype(dtype)


class Benchmark:
    """`setup` leaves a warm `self.call`, so that no compilation is timed."""

    repeat = (3, 10, 0.2)
    warmup_time = 0.02
    rounds = 1

    def prepare(self, op, dtype, *args, **kwargs):
        if (op, dtype) not in VARIANTS:
            raise NotImplementedError  # asv's way to skip
        function = getattr(tk, op)
        result = function(*args, **kwargs)
        out = tuple(map(np.array, result)) if isinstance(result, tuple) else np.array(result)
        kwargs |= {"out": out} if "out" in inspect.signature(function).parameters else {}
        self.call = lambda: function(*args, **kwargs)
        self.call()
