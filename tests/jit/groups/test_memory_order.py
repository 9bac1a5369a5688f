"""A new array is laid out as NumPy's is. That decides whether `ravel` and `reshape` give views of it."""

import itertools
import random
import warnings

import jit_harness
import numpy as np
import pytest
from jit_outcomes import assert_alike

import tilekern as tk

SHAPE = 4, 3, 5
# `a` and `b` have that shape, `i` is like them and holds indices, `k` is a matrix and `v` a vector of those.
FORMS = """
    a + b; a * b[0]; a[..., :1] - b[:, :1]; np.where(i > 0, a, b); np.clip(a, b, 9); np.clip(a, 0, 1)
    np.round(a, 1); np.round(a); np.nan_to_num(a); np.nan_to_num(i); np.isclose(a, b); np.angle(a); a.conj()
    np.divmod(a, 3); np.round(i, -1); a.astype(int); np.array(a); np.copy(a); np.zeros_like(a); +a
    np.full_like(a, 2); np.empty_like(a).strides; a.sum(0); a.mean(1); a.max(2, keepdims=True); a.var(1)
    a.std(0); a.argmax(1); np.nanmean(a, 1); np.nansum(a, 0); np.nanvar(a, 2); np.nanmax(a, 0); a.any(1)
    np.nanargmax(a, 0); np.count_nonzero(a, 1); a.sum(1, where=i > 0); a.prod(1); np.nanprod(a, 0)
    a.cumsum(1); np.nancumsum(a, 0); np.cumulative_sum(a, axis=1, include_initial=True); a.cumprod(2)
    np.cumulative_prod(a, axis=0, include_initial=True); np.add.reduce(a, 1); np.maximum.accumulate(a, 1)
    np.add.outer(a[0], b[:, 0]); i ** abs(i); a[v]; a[:, v]; a[..., v]; a[..., np.tile(v, 5)]; a[:, k]; a[k]
    a[k, :, k]; a[:, k, k.T.T]; a[v, k]; a[0, :, v]; a[:, 0, k]; a[i, i, i]; a[None, :, k, ::2]; a[:, [0, 2]]
    a[k, :1, k]; a[k, k, k, None]; a[k, 0, k]; np.sum(a[:, :1], 2); np.nansum(a[:1], 2)
    a.take(v, 1); a.take(k, 2); np.take_along_axis(a, i, 1); a[:, b[0, :, 0] > -9] * 2; a[i[..., 0] > -9] + 1
    a[i[:, 0, 0] > -9] * 2; np.concatenate([a, b]); np.concatenate([a, b[:, :0]], 1); np.stack([a, b], 1)
    np.concatenate([a[:1], b[:0], a[1:2]]); np.concatenate([a[..., :1], b[..., :1]], 2); np.array([a, b])
    np.vstack([a[0], b[0, 0]]); np.column_stack([a[0], b[0]]); np.dstack([a[0], b[0]]); np.append(a, b, 1)
    np.tile(a, 2); np.repeat(a, 2, 1); np.roll(a, 1, 1); np.roll(a, 0, 2); np.roll(a, 1); np.pad(a, 1)
    np.pad(a, (0, 1), "edge"); np.diff(a, axis=1); np.gradient(a); np.cross(a.swapaxes(1, 2), b[0, :, 0])
    np.tril(a); np.triu(a, 1); np.sinc(a); np.polyval(v, a); np.ptp(a, 1); np.average(a, 1, abs(b) + 1)
    np.trapezoid(a, axis=1); np.linalg.norm(a, axis=1); np.select([i > 0], [a], b); np.choose(i, [a, b, a])
    np.isposinf(a); np.searchsorted(np.arange(3), a); np.interp(a, [0, 1], [2, 3]); np.meshgrid(v, a[0, 0])
    a @ b.swapaxes(1, 2); np.vecdot(a, b); np.einsum("ijk,ijk->ik", a, b); a.reshape(2, 2, 3, 5) + 1
"""


def layouts_of(x):
    for order in itertools.permutations(range(x.ndim)):
        own = x.transpose(order).copy().transpose(np.argsort(order))
        yield from (own, own[::-1], np.repeat(own, 2, -1)[..., ::2])
        for axis in range(x.ndim):
            yield np.broadcast_to(own[(*[slice(None)] * axis, slice(1))], x.shape)
    yield np.broadcast_to(x[(0,) * (x.ndim - 1)], x.shape)
    yield np.lib.stride_tricks.as_strided(x, strides=[x.itemsize] * x.ndim, writeable=False)


@pytest.mark.parametrize(
    "forms", FORMS.strip().splitlines(), ids=lambda text: text.split(";")[0].strip()
)
def test_a_result_has_numpys_strides(forms, rng, request):
    floats = [*layouts_of(rng.integers(-3, 4, SHAPE).astype(float))]
    indices, matrices = ([*layouts_of(rng.integers(0, 3, each))] for each in (SHAPE, (6, 2)))
    choose, faults = random.Random(forms).choice, {}
    for form in forms.split(";"):
        function = eval(f"lambda a, b, i, k, v: {form}")
        for _ in range(100 if request.config.getoption("full") else 8):
            args = (
                choose(floats),
                choose(floats),
                choose(indices),
                choose(matrices),
                np.array([2, 0]),
            )
            with (
                jit_harness.on_numpy(),
                jit_harness.never_left_to_python(),
                warnings.catch_warnings(action="ignore"),
            ):
                got, want = tk.jit(function)(*args), function(*args)
            try:
                assert_alike(got, want, tolerance=1e-9)
            except AssertionError as error:
                faults[form] = error, [each.strides for each in args]
    assert not faults, "\n".join(map(str, faults.items()))
