"""Plain NumPy programs from several fields, for `jit`. Each comes with arguments of about `n` elements."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

Program = Callable[..., Any]
PROGRAMS: dict[str, tuple[Program, Callable[[Callable[..., Any], int], tuple[Any, ...]]]] = {}


def arguments(name: str, n: int, dtype: Any = float) -> tuple[Any, ...]:
    rng = np.random.default_rng(0)
    return PROGRAMS[name][1](lambda *shape: rng.uniform(0.5, 1.5, shape).astype(dtype), n)


def _given(
    make: Callable[[Callable[..., Any], int], tuple[Any, ...]],
) -> Callable[[Program], Program]:
    def register(program: Program) -> Program:
        PROGRAMS[program.__name__] = program, make
        return program

    return register


def _squares(count: int, *rest: Any) -> Callable[[Program], Program]:
    return _given(
        lambda new, n: (*(new(math.isqrt(n), math.isqrt(n)) for _ in range(count)), *rest)
    )


def _rows(count: int) -> Callable[[Program], Program]:
    return _given(lambda new, n: tuple(new(n) for _ in range(count)))


@_squares(2, 10)
def jacobi(a: Any, b: Any, steps: int) -> Any:
    for _ in range(steps):
        b[1:-1, 1:-1] = 0.25 * (a[1:-1, :-2] + a[1:-1, 2:] + a[2:, 1:-1] + a[:-2, 1:-1])
        a[1:-1, 1:-1] = 0.25 * (b[1:-1, :-2] + b[1:-1, 2:] + b[2:, 1:-1] + b[:-2, 1:-1])
    return a


@_given(lambda new, n: (new(*[round(n ** (1 / 3))] * 3), 5))
def heat_3d(u: Any, steps: int) -> Any:
    for _ in range(steps):
        c = u[1:-1, 1:-1, 1:-1]
        x = u[2:, 1:-1, 1:-1] - 2.0 * c + u[:-2, 1:-1, 1:-1]
        y = u[1:-1, 2:, 1:-1] - 2.0 * c + u[1:-1, :-2, 1:-1]
        z = u[1:-1, 1:-1, 2:] - 2.0 * c + u[1:-1, 1:-1, :-2]
        u[1:-1, 1:-1, 1:-1] += 0.125 * (x + y + z)
    return u


def _laplacian(u: Any) -> Any:
    return np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1) - 4 * u


@_squares(2, 10)
def wave(now: Any, before: Any, steps: int) -> Any:
    for _ in range(steps):
        now, before = 2 * now - before + 0.2 * _laplacian(now), now
    return now


@_squares(2, 5)
def gray_scott(u: Any, v: Any, steps: int) -> Any:
    u, v = u * 0.5, v * 0.25
    for _ in range(steps):
        reaction = u * v * v
        u += 0.16 * _laplacian(u) - reaction + 0.035 * (1 - u)
        v += 0.08 * _laplacian(v) + reaction - 0.1 * v
    return u, v


@_squares(2, 10)
def pressure(p: Any, source: Any, steps: int) -> Any:
    dx, dy = 0.02, 0.03
    for _ in range(steps):
        old = p.copy()
        sides = (old[1:-1, 2:] + old[1:-1, :-2]) * dy**2 + (old[2:, 1:-1] + old[:-2, 1:-1]) * dx**2
        p[1:-1, 1:-1] = (sides - source[1:-1, 1:-1] * dx**2 * dy**2) / (2 * (dx**2 + dy**2))
        p[:, -1], p[:, 0] = p[:, -2], p[:, 1]
        p[0, :], p[-1, :] = p[1, :], 0
    return p


@_squares(3, 10)
def maxwell(ex: Any, ey: Any, hz: Any, steps: int) -> Any:
    for step in range(steps):
        ey[0, :] = math.sin(step)
        ey[1:, :] -= 0.5 * (hz[1:, :] - hz[:-1, :])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])
    return hz


@_rows(3)
def equation_of_state(salt: Any, heat: Any, depth: Any) -> Any:
    fresh = 0.0
    for coefficient in (6.5e-9, -1.1e-6, 1.0e-4, -9.1e-3, 6.8e-2, 999.8):
        fresh = fresh * heat + coefficient
    surface = (
        fresh + salt * (0.82 - 4.1e-3 * heat) + salt * np.sqrt(salt) * -5.7e-3 + 4.8e-4 * salt**2
    )
    return surface / (1 - depth / (19652 + 148.4 * heat + 3.2 * depth + 54.7 * salt))


def _normal_cdf(x: Any) -> Any:
    t = 1 / (1 + 0.3326 * np.abs(x))
    tail = 0.3989 * np.exp(-0.5 * x * x) * t * (0.4362 + t * (-0.1202 + t * 0.9373))
    return np.where(x > 0, 1 - tail, tail)


@_rows(3)
def option_prices(
    spot: Any, strike: Any, years: Any, rate: float = 0.02, spread: float = 0.3
) -> Any:
    d1 = (np.log(spot / strike) + (rate + spread**2 / 2) * years) / (spread * np.sqrt(years))
    d2, discounted = d1 - spread * np.sqrt(years), strike * np.exp(-rate * years)
    call = spot * _normal_cdf(d1) - discounted * _normal_cdf(d2)
    return call, call - spot + discounted


@_given(lambda new, n: (new(n // 64, 64),))
def asian_option(shocks: Any) -> Any:
    paths = 100 * np.exp(np.cumsum(0.001 + 0.02 * (shocks - 1), axis=1))
    return np.maximum(paths.mean(axis=1) - 100, 0).mean()


@_squares(1)
def edges(image: Any) -> Any:
    p = np.pad(image, 1)
    across = p[:-2, 2:] + 2 * p[1:-1, 2:] + p[2:, 2:] - p[:-2, :-2] - 2 * p[1:-1, :-2] - p[2:, :-2]
    down = p[2:, :-2] + 2 * p[2:, 1:-1] + p[2:, 2:] - p[:-2, :-2] - 2 * p[:-2, 1:-1] - p[:-2, 2:]
    size = np.hypot(across, down)
    return size / size.max()


@_given(lambda new, n: ((new(n // 768, 256, 3) * 150).astype(np.uint8), new(256), new(3)))
def tone_curve(image: Any, curve: Any, gains: Any) -> Any:
    return np.clip(curve[image] * gains * 100, 0, 255).astype(np.uint8)


@_given(lambda new, n: (new(n // 256, 16), new(16, 16)))
def k_means(points: Any, centres: Any) -> Any:
    labels = np.argmin(((points[:, None] - centres) ** 2).sum(-1), axis=1)
    members = (labels[:, None] == np.arange(len(centres))).astype(points.dtype)
    return members.T @ points / np.maximum(members.sum(0), 1)[:, None]


@_squares(2, 10)
def mandelbrot(x: Any, y: Any, steps: int) -> Any:
    c = (x - 1.5) + 1j * (y - 1)
    z, counts = np.zeros_like(c), np.zeros(c.shape, int)
    for n in range(steps):
        inside = np.abs(z) < 2
        counts[inside] = n
        z[inside] = z[inside] ** 2 + c[inside]
    return counts


@_given(lambda new, n: ((new(math.isqrt(n), math.isqrt(n)) > 1).astype(np.uint8), 5))
def life(cells: Any, steps: int) -> Any:
    for _ in range(steps):
        rows = cells + np.roll(cells, 1, 0) + np.roll(cells, -1, 0)
        near = rows + np.roll(rows, 1, 1) + np.roll(rows, -1, 1) - cells
        cells = ((near == 3) | (cells == 1) & (near == 2)).astype(np.uint8)
    return cells


@_given(lambda new, n: (new(math.isqrt(n), 3), new(math.isqrt(n), 1)))
def accelerations(position: Any, mass: Any) -> Any:
    x, y, z = position[:, 0:1], position[:, 1:2], position[:, 2:3]
    dx, dy, dz = x.T - x, y.T - y, z.T - z
    weight = dx**2 + dy**2 + dz**2 + 0.01
    weight[weight > 0] = weight[weight > 0] ** -1.5
    return np.hstack([(dx * weight) @ mass, (dy * weight) @ mass, (dz * weight) @ mass])


@_given(lambda new, n: (new(n // 128, 128), new(n // 128, 128) > 0.6))
def anomalies(values: Any, is_valid: Any) -> Any:
    values = np.where(is_valid, values, np.nan)
    return (values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0)


def _normalized(x: Any) -> Any:
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


@_given(lambda new, n: (new(max(n // 4096, 1), 4, 128, 8), new(8, 24) - 1, new(8, 32) - 1))
def attention(x: Any, project: Any, expand: Any) -> Any:
    both = _normalized(x) @ project
    query, key, value = both[..., :8], both[..., 8:16], both[..., 16:]
    scores = query @ key.swapaxes(-1, -2) / math.sqrt(8)
    shares = np.exp(scores - scores.max(-1, keepdims=True))
    x = x + (shares / shares.sum(-1, keepdims=True)) @ value
    h = _normalized(x) @ expand
    return x + (0.5 * h * (1 + np.tanh(0.7979 * (h + 0.044715 * h * h * h)))) @ expand.T


@_given(lambda new, n: (new(n // 4), new(n // 4), new(24, 3).tolist()))
def harmonics(angle: Any, radius: Any, terms: list[list[float]]) -> Any:
    """A potential and its two derivatives, as a series: hundreds of ops and numbers."""
    cos, sin, scale = first = np.cos(angle), np.sin(angle), 1 / (1 + radius)
    value = along = outward = 0.0
    for order, (even, odd, weight) in enumerate(terms, 1):
        term = weight * scale * (even * cos + odd * sin)
        value, outward = value + term, outward - order * term
        along = along + order * weight * scale * (odd * cos - even * sin)
        cos, sin = cos * first[0] - sin * first[1], sin * first[0] + cos * first[1]
        scale = scale * first[2]
    return value, along, outward


@_given(lambda new, n: (new(n // 12, 12), new(n // 12, 12)))
def implicit_columns(heat: Any, mixing: Any) -> Any:
    """Diffusion down each column, by a tridiagonal solve that sweeps a short last axis."""
    diagonal, result = 1 + 2 * mixing, heat.copy()
    for k in range(1, heat.shape[1]):
        ratio = mixing[:, k] / diagonal[:, k - 1]
        diagonal[:, k] -= ratio * mixing[:, k - 1]
        result[:, k] += ratio * result[:, k - 1]
    result[:, -1] /= diagonal[:, -1]
    for k in range(heat.shape[1] - 2, -1, -1):
        result[:, k] = (result[:, k] + mixing[:, k] * result[:, k + 1]) / diagonal[:, k]
    return result
