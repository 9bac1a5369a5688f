"""The ufuncs that are exact, and so can be inlined with NumPy's bits. Each works on one element."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..._language.elements import boolean
from ..._language.listings import Operand
from ..loops.code import FALSE, TRUE, Code
from ..loops.values import Parts

Inline: TypeAlias = Callable[..., Parts]
"""It takes the code, and the parts of each input. All inputs have one dtype."""

_inlined: dict[tuple[np.ufunc, str], Inline] = {}


def inlined(ufunc: np.ufunc, kind: str) -> Inline | None:
    return _inlined.get((ufunc, kind))


def _real(ufunc: np.ufunc, kinds: str, function: Callable[..., Operand] | str) -> None:
    def on_parts(code: Code, *args: Parts) -> Parts:
        values = (each[0] for each in args)
        return (
            code.op(function, *values) if isinstance(function, str) else function(code, *values),
        )

    _inlined.update({(ufunc, kind): on_parts for kind in kinds})


def _truth(code: Code, x: Operand) -> Operand:
    return code.convert(x, boolean)


def _shifted(op: str) -> Callable[..., Operand]:
    def shift(code: Code, x: Operand, count: Operand) -> Operand:
        is_inside = code.all(code.le(0, count), code.lt(count, x.element.bits))
        moved = code.op(op, x, code.select(is_inside, count, x.element.bits - 1))
        return (
            moved if op == "shr" and x.element.kind == "int" else code.select(is_inside, moved, 0)
        )

    return shift


def _sign(code: Code, x: Operand) -> Operand:
    one = code.convert(TRUE, x.element)
    rest = code.select(code.eq(x, 0), 0, x)
    return code.select(code.lt(0, x), one, code.select(code.lt(x, 0), code.op("neg", one), rest))


for _ufunc, _op in {
    np.add: "add",
    np.subtract: "sub",
    np.multiply: "mul",
    np.negative: "neg",
    np.absolute: "abs",
}.items():
    _real(_ufunc, "iuf", _op)
for _ufunc, _op in {
    np.divide: "div",
    np.sqrt: "sqrt",
    np.floor: "floor",
    np.rint: "rint",
    np.trunc: "trunc",
    np.fabs: "abs",
    np.copysign: "copysign",
}.items():
    _real(_ufunc, "f", _op)
for _ufunc, _op in {
    np.bitwise_and: "and",
    np.bitwise_or: "or",
    np.bitwise_xor: "xor",
    np.invert: "invert",
}.items():
    _real(_ufunc, "biu", _op)
for _ufunc, _op in {np.equal: "eq", np.not_equal: "ne", np.less: "lt", np.less_equal: "le"}.items():
    _real(_ufunc, "biuf", _op)
for _ufunc, _op in {np.add: "or", np.multiply: "and", np.maximum: "or", np.minimum: "and"}.items():
    _real(_ufunc, "b", _op)
_real(np.greater, "biuf", lambda code, a, b: code.lt(b, a))
_real(np.greater_equal, "biuf", lambda code, a, b: code.le(b, a))
_real(np.maximum, "iu", "max")
_real(np.minimum, "iu", "min")
_real(np.maximum, "f", lambda code, a, b: code.select(code.ne(a, a), a, code.op("max", a, b)))
_real(np.minimum, "f", lambda code, a, b: code.select(code.ne(a, a), a, code.op("min", a, b)))
_real(np.logical_and, "biuf", lambda code, a, b: code.all(_truth(code, a), _truth(code, b)))
_real(np.logical_or, "biuf", lambda code, a, b: code.any(_truth(code, a), _truth(code, b)))
_real(np.logical_not, "biuf", lambda code, x: code.not_(_truth(code, x)))
_real(np.positive, "iuf", lambda code, x: x)
_real(np.conjugate, "iuf", lambda code, x: x)
_real(np.square, "iuf", lambda code, x: code.mul(x, x))
_real(np.reciprocal, "f", lambda code, x: code.op("div", 1, x))
_real(np.ceil, "f", lambda code, x: code.op("neg", code.op("floor", code.op("neg", x))))
_real(np.sign, "iuf", _sign)
_real(np.isnan, "f", lambda code, x: code.ne(x, x))
_real(np.isnan, "biu", lambda code, x: FALSE)
_real(np.isinf, "f", lambda code, x: code.eq(code.op("abs", x), math.inf))
_real(np.isfinite, "f", lambda code, x: is_finite(code, x))
_real(np.left_shift, "iu", _shifted("shl"))
_real(np.right_shift, "iu", _shifted("shr"))
_inlined[np.add, "c"] = lambda code, a, b: tuple(map(code.add, a, b))
_inlined[np.subtract, "c"] = lambda code, a, b: tuple(map(code.sub, a, b))
_inlined[np.positive, "c"] = lambda code, z: z
_inlined[np.negative, "c"] = lambda code, z: tuple(code.op("neg", each) for each in z)
_inlined[np.conjugate, "c"] = lambda code, z: (z[0], code.op("neg", z[1]))
_inlined[np.equal, "c"] = lambda code, a, b: (code.all(*map(code.eq, a, b)),)
_inlined[np.not_equal, "c"] = lambda code, a, b: (code.any(*map(code.ne, a, b)),)


def is_finite(code: Code, *parts: Operand) -> Operand:
    return code.all(*(code.lt(code.op("abs", each), math.inf) for each in parts))
