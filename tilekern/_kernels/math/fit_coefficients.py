"""Writes `coefficients.py`: `python -m tilekern._kernels.math.fit_coefficients`, with mpmath installed.

Each polynomial interpolates its function at Chebyshev nodes, which is close to the minimax fit.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import mpmath as mp


def _series(term: Callable[[int], Any]) -> Callable[[Any], Any]:
    """A function given by its Taylor coefficients, which has no trouble at 0."""
    return lambda x: mp.fsum(term(n) * x**n for n in range(120))


def _fits() -> list[tuple[str, str, Any, tuple[Any, Any], dict[int, int]]]:
    """Name, meaning, function, interval, and the number of coefficients for each width."""
    one, ln2 = mp.mpf(1), mp.ln2
    near_one = ((mp.sqrt(2) - 1) / (mp.sqrt(2) + 1)) ** 2 * 1.001
    eighth_turn = (mp.pi / 4) ** 2 * 1.001
    exp_tail = _series(lambda n: 1 / mp.factorial(n + 2))
    exp2 = _series(lambda n: ln2 ** (n + 1) / mp.factorial(n + 1))
    log2 = _series(lambda n: 2 / ln2 / (2 * n + 1))
    log_tail = _series(lambda n: 2 * one / (2 * n + 5))
    log1p_tail = _series(lambda n: 2 * one / (2 * n + 3))
    atan_tail = _series(lambda n: -((-one) ** n) / (2 * n + 3))
    sin_tail = _series(lambda n: -((-one) ** n) / mp.factorial(2 * n + 3))
    cos_tail = _series(lambda n: (-one) ** n / mp.factorial(2 * n + 4))

    def tanh_tail(z: Any) -> Any:
        return (mp.tanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z

    def erf_tail(z: Any) -> Any:
        return mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1

    def scaled_erfc(u: Any) -> Any:
        x = 2 * (1 + u) / (1 - u)
        return mp.erfc(x) * mp.exp(x * x)

    return [
        ("TANH", "tanh(x) = x + x^3 p(x^2)", tanh_tail, (0, 0.625**2), {32: 5, 64: 12}),
        ("ERF", "erf(x) = x + x p(x^2)", erf_tail, (0, 1), {32: 7, 64: 13}),
        (
            "ERFC",
            "erfc(x) = exp(-x^2) p((x-2)/(x+2))",
            scaled_erfc,
            (-one / 3, 0.5),
            {32: 8, 64: 17},
        ),
        ("EXP", "exp(r) = 1 + r + r^2 p(r)", exp_tail, (-0.35, 0.35), {32: 6, 64: 11}),
        ("EXP2", "2^r = 1 + r p(r), for float32 results", exp2, (-0.5, 0.5), {32: 5, 64: 6}),
        (
            "LOG2",
            "log2((1+s)/(1-s)) = s p(s^2), for float32 results",
            log2,
            (0, near_one),
            {32: 4, 64: 5},
        ),
        ("LOG", "log((1+s)/(1-s)) = 2s + 2/3 s^3 + s^5 p(s^2)", log_tail, (0, near_one), {64: 8}),
        ("LOG1P", "log((1+s)/(1-s)) = 2s + s^3 p(s^2)", log1p_tail, (0, one / 9), {32: 5, 64: 11}),
        ("ATAN", "atan(q) = q + q^3 p(q^2)", atan_tail, (0, 0.2501), {32: 6, 64: 14}),
        ("SIN", "sin(r) = r + r^3 p(r^2)", sin_tail, (0, eighth_turn), {64: 7}),
        ("COS", "cos(r) = 1 - r^2/2 + r^4 p(r^2)", cos_tail, (0, eighth_turn), {64: 6}),
    ]


def _split(value: Any, high_bits: int) -> tuple[float, float]:
    with mp.workprec(high_bits):
        high = +value
    return float(high), float(value - high)


def source() -> str:
    lines = ['"""Written by `fit_coefficients.py`. Suffixes give the width of the lanes."""']
    with mp.workprec(200):
        for name, meaning, function, interval, counts in _fits():
            lines += ["", f"# {meaning}, on [{float(interval[0]):.4g}, {float(interval[1]):.4g}]"]
            for width, count in counts.items():
                fit = reversed(mp.chebyfit(function, interval, count))
                lines += [f"{name}_{width} = (", *(f"    {float(each)!r}," for each in fit), ")"]
        lines += ["", "# Pairs. Spare low bits in the first make its small multiples exact."]
        for name, value, bits in [
            ("LN2_32", mp.ln2, 24),
            ("LN2_64", mp.ln2, 53),
            ("LN2_SHORT_64", mp.ln2, 41),
            ("QUARTER_PI_32", mp.pi / 4, 22),
            ("QUARTER_PI_64", mp.pi / 4, 51),
            ("HALF_PI_64", mp.pi / 2, 53),
            ("TWO_THIRDS_64", mp.mpf(2) / 3, 53),
        ]:
            lines.append(f"{name} = {_split(value, bits)}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("coefficients.py").write_text(source())
