"""Arithmetic on Python's numbers and strings, and the other pure built-in functions."""

import builtins
import cmath
import functools
import math
import operator
import types
from collections.abc import Callable

from ..._bytecode import intrinsics
from ..tracer.effects import Effect, declare, models
from ..tracer.trace import Trace
from ..tracer.values import Value

_BUILTINS = """
    abs ascii bin chr complex divmod float format hex int max min ord pow repr round str
"""
_BINARY = "add sub mul truediv floordiv mod pow matmul lshift rshift and or xor"
_OPERATORS = [
    *(getattr(operator, f"__{prefix}{name}__") for name in _BINARY.split() for prefix in ("", "i")),
    *(getattr(operator, name) for name in "lt le eq ne gt ge neg pos invert abs".split()),  # noqa: SIM905
    *(operator.getitem, operator.contains, operator.index, operator.truth),
]
_CALLABLES = types.BuiltinFunctionType, types.MethodDescriptorType

declare(
    Effect.PURE, *(getattr(builtins, name) for name in _BUILTINS.split()), intrinsics.build_string
)
declare(Effect.OPERATOR, *_OPERATORS, len, bool, set, frozenset, sorted, intrinsics.build_set)
for _owner in math, cmath, int, float, complex, str, bytes:
    declare(Effect.PURE, *(each for each in vars(_owner).values() if type(each) in _CALLABLES))


def _on_integers(function: Callable[..., object], t: Trace, *args: Value) -> Value:
    """Keep integers as polynomials, so that extents and indices stay comparable without guards."""
    if any(t.type_of(each) is not int for each in args):
        return NotImplemented
    return function(*map(t.integer, args))


for _name in "add sub mul floordiv mod iadd isub imul ifloordiv imod neg lt le eq ne gt ge".split():  # noqa: SIM905
    models(getattr(operator, _name))(functools.partial(_on_integers, getattr(operator, _name)))
models(int, operator.index)(functools.partial(_on_integers, lambda number=0: number))
