"""What goes with Fourier transforms: shifts and phases."""

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .arithmetic import diff
from .assembling import roll
from .entries import Axes, Data, replaces, require
from .views import sliced


def _shifted(x: Data, axes: Axes | None, sign: int) -> Data:
    x = np.asarray(x)
    require(x.ndim > 0 and x.size > 0, "an array without axes or elements")
    chosen = normalize_axis_tuple(tuple(range(x.ndim)) if axes is None else axes, x.ndim)
    require(len(chosen) > 0, "no axes")
    return roll(x, tuple([sign * (x.shape[n] // 2) for n in chosen]), chosen)


@replaces(np.fft.fftshift, examples="a; v; a.T, 0; a, axes=(-1, 0)")
def fftshift(x: Data, axes: Axes | None = None) -> Data:
    return _shifted(x, axes, 1)


@replaces(np.fft.ifftshift, examples="a; v; a.T, 0; a, axes=(-1, 0)")
def ifftshift(x: Data, axes: Axes | None = None) -> Data:
    return _shifted(x, axes, -1)


@replaces(
    np.unwrap, examples="a * 5; a.T * 5, 4.0, 0; i * 1.0, period=2", is_exact=False, has_stages=True
)
def unwrap(
    p: Data, discont: float | None = None, axis: int = -1, *, period: float = 2 * np.pi
) -> Data:
    require(p.dtype in (np.float32, np.float64), "this dtype")
    require(type(period) in (int, float), "a period that is no Python number")
    require(discont is None or type(discont) in (int, float), "a limit that is no Python number")
    axis, half = normalize_axis_index(axis, p.ndim), period / 2
    steps = diff(p, 1, axis)
    wrapped = (steps + half) % period - half
    # A step of half a period keeps its sign.
    wrapped = np.where((wrapped == -half) & (steps > 0), half, wrapped)
    jumps = np.where(abs(steps) < (half if discont is None else discont), 0, wrapped - steps)
    result = np.array(p)
    sliced(result, axis, 1, None)[...] = sliced(p, axis, 1, None) + jumps.cumsum(axis)
    return result
