"""What is fitted, and how it is written out."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mpmath as mp

from .methods import PRECISIONS, Function, interpolated, minimax, piecewise, split

CHUNK_BITS = 48


def _polynomials() -> list[tuple[str, str, Function, Any, dict[int, int], Function | None]]:
    """Name, meaning, function, interval, the count for each width, and what an error in it costs."""
    sqrt, reduced = mp.sqrt, (-0.3467, 0.3467)
    near_one, eighth_turn = ((sqrt(2) - 1) / (sqrt(2) + 1)) ** 2 * 1.001, (mp.pi / 4) ** 2 * 1.02

    def odd_tail(function: Function) -> Function:
        return lambda z: (function(sqrt(z)) / sqrt(z) - 1) / z

    def exp_tail(r: Any) -> Any:
        return (mp.expm1(r) - r) / r**2

    def exp2_tail(r: Any) -> Any:
        return (2**r - 1) / r

    def log_tail(f: Any) -> Any:
        return (mp.log1p(f) - f) / f**2

    def log_odd_tail(z: Any) -> Any:
        return 2 * odd_tail(mp.atanh)(z)

    def cos_tail(z: Any) -> Any:
        return (mp.cos(sqrt(z)) - 1 + z / 2) / z**2

    def stirling_tail(z: Any) -> Any:
        x = 1 / sqrt(z)
        return (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2) * x

    # fmt: off
    return [
        ("EXP", "exp(r) = 1 + r + r^2 p(r)", exp_tail, reduced, {32: 5, 64: 10},
         lambda r: r**2 / mp.exp(r)),
        ("EXP_PAIR", "the same, more closely", exp_tail, (-0.35, 0.35), {64: 11}, None),
        ("EXPM1", "exp(r) = 1 + r + r^2/2 + r^3 p(r)", lambda r: (exp_tail(r) - 0.5) / r, reduced,
         {32: 5, 64: 10}, lambda r: r**2),
        ("EXP2", "2^r = 1 + r p(r)", exp2_tail, (-0.5, 0.5), {32: 6, 64: 11}, lambda r: r / 2**r),
        ("POWER_EXP2", "the same, for float32 powers", exp2_tail, (-0.5, 0.5), {32: 5, 64: 6}, None),
        ("SINH", "sinh(r) = r + r^3 p(r^2)", odd_tail(mp.sinh), (0, 0.1203), {32: 3, 64: 5}, abs),
        ("COSH", "cosh(r) = 1 + r^2 p(r^2)", lambda z: (mp.cosh(sqrt(z)) - 1) / z, (0, 0.1203),
         {32: 3, 64: 6}, abs),
        ("LOG", "log(1 + f) = f + f^2 p(f)", log_tail, (-0.293, 0.4143), {32: 10}, abs),
        ("LOG", "log((1+s)/(1-s)) = 2s + s^3 p(s^2)", log_odd_tail, (0, near_one), {64: 7}, abs),
        ("LOG2", "log(1 + f) = f - f^2/2 + f^3 p(f)", lambda f: (log_tail(f) + 0.5) / f,
         (-0.293, 0.4143), {32: 9}, lambda f: f * f),
        ("LOG1P", "as LOG_32", log_tail, (-0.25, 0.5), {32: 9}, abs),
        ("LOG1P", "as LOG_64", log_odd_tail, (0, 0.04), {64: 8}, abs),
        ("LOG_SUM", "the same", log_odd_tail, (0, mp.mpf(1) / 9), {32: 5, 64: 11}, None),
        ("LOG_PAIR", "log((1+s)/(1-s)) = 2s + 2/3 s^3 + s^5 p(s^2)",
         lambda z: (log_odd_tail(z) - mp.mpf(2) / 3) / z, (0, near_one), {64: 8}, None),
        ("POWER_LOG2", "log2((1+s)/(1-s)) = s p(s^2), for float32 powers",
         lambda z: (2 + z * log_odd_tail(z)) / mp.ln2, (0, near_one), {32: 4, 64: 5}, None),
        ("SIN", "sin(r) = r + r^3 p(r^2)", odd_tail(mp.sin), (0, eighth_turn), {32: 3, 64: 6}, abs),
        ("WIDE_SIN", "the same", odd_tail(mp.sin), (0, 4 * eighth_turn), {32: 4, 64: 8}, abs),
        ("COS", "cos(r) = 1 - r^2/2 + r^4 p(r^2)", cos_tail, (0, eighth_turn), {32: 3, 64: 6},
         lambda z: z**2),
        ("ASIN", "asin(v) = v + v^3 p(v^2)", odd_tail(mp.asin), (0, 0.25), {32: 5, 64: 12}, abs),
        ("ATAN", "atan(q) = q + q^3 p(q^2)", odd_tail(mp.atan), (0, 0.2501), {32: 6, 64: 14}, None),
        ("LOG_GAMMA", "log(gamma(2 + t)) = t p(t)", lambda t: mp.loggamma(2 + t) / t, (-0.5, 0.5),
         {64: 18}, None),
        ("STIRLING", "Stirling's series adds p(1 / x^2) / x", stirling_tail, (0, 0.01), {64: 6}, None),
    ]
    # fmt: on


def _scaled_erfc(x: Any) -> Any:
    return mp.erfc(x) * mp.exp(x * x)


# Name, function, where it stops changing, the mantissa bits that number a piece, count and width.
_PIECEWISE = [
    ("TANH", mp.tanh, 9.0625, 1, 7, 32),
    ("ERF", mp.erf, 3.9375, 3, 7, 32),
    ("ERF", mp.erf, 5.9375, 3, 16, 64),
    ("SCALED_ERFC", _scaled_erfc, 10.125, 1, 8, 32),
    ("SCALED_ERFC", _scaled_erfc, 27.25, 1, 17, 64),
]


def _entries() -> Iterator[tuple[str, str, Any]]:
    for name, meaning, function, interval, counts, weight in _polynomials():
        comment = f"{meaning}, on [{float(interval[0]):.4g}, {float(interval[1]):.4g}]"
        for width, count in counts.items():
            if weight:
                yield comment, f"{name}_{width}", minimax(function, interval, count, weight, width)
            else:
                yield comment, f"{name}_{width}", interpolated(function, interval, count)
    for name, function, limit, bits, count, width in _PIECEWISE:
        yield "For `piecewise`", f"{name}_{width}", piecewise(function, limit, bits, count, width)
    comment = "Sums of parts. Spare low bits in the first make its small multiples exact"
    for width, bits in PRECISIONS.items():
        constants: list[tuple[Any, ...]] = [
            ("LN2", mp.ln2, bits, bits),
            ("SHORT_LN2", mp.ln2, {32: 16, 64: 41}[width], bits),
            ("SHORT_LOG10_2", mp.log10(2), {32: 16, 64: 41}[width], bits),
            ("LOG2_E", 1 / mp.ln2, bits, bits),
            ("LOG10_E", 1 / mp.ln10, bits, bits),
            ("QUARTER_PI", mp.pi / 4, bits - 2, bits),
            ("HALF_PI", mp.pi / 2, bits, bits, bits),
        ]
        for name, value, *parts in constants:
            yield comment, f"{name}_{width}", split(value, *parts)
    yield comment, "TWO_THIRDS_64", split(mp.mpf(2) / 3, 53, 53)
    yield comment, "SQRT_HALF_64", split(mp.sqrt(0.5), 53, 53)
    yield comment, "HALF_LOG_TAU_64", split(mp.log(2 * mp.pi) / 2, 53)
    with mp.workprec(2000):
        chunks = [mp.floor(2 / mp.pi * 2 ** (CHUNK_BITS * n)) % 2**CHUNK_BITS for n in range(1, 33)]
    yield f"The digits of 2/pi, in base 2^{CHUNK_BITS}", "TWO_OVER_PI", chunks


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    return value if type(value) is int and value else float(value)


def source() -> str:
    lines, last = (
        ['"""Written by `fitting`. Suffixes give the width of the lanes."""\n\n# fmt: off'],
        "",
    )
    with mp.workprec(400):
        for comment, name, value in _entries():
            lines += ["", f"# {comment}"] * (comment != last)
            lines += textwrap.wrap(
                f"{name} = {_plain(value)}", 100, subsequent_indent="    ", break_on_hyphens=False
            )
            last = comment
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).parent.with_name("coefficients.py").write_text(source())
