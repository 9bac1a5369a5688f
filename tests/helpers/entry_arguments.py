"""The arrays `a, b, v, i, up` that the examples of the library's entries name."""

import numpy as np

SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, 1e-320, 1e300]


def arguments(rng, dtype, is_special):
    def values(*shape):
        data = rng.integers(0 if dtype == np.uint8 else -8, 9, shape) / rng.choice([1, 4], shape)
        return np.where(
            is_special & (rng.random(shape) < 0.6), rng.choice(SPECIAL, shape), data
        ).astype(dtype)

    indices = rng.permuted(np.arange(12) % 3).reshape(4, 3)
    return values(4, 3), values(4, 3), values(3), indices, np.arange(7).astype(dtype)
