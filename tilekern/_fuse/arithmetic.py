"""What ops are among Python's own numbers: Python's arithmetic."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_MOST_BITS = 1 << 16  # far beyond any dtype. A branch that is not taken must not hang on more


def _power(base: Any, exponent: Any) -> Any:
    if type(base) is type(exponent) is int and exponent > _MOST_BITS and abs(base) > 1:
        return (base if exponent % 2 else abs(base)) << _MOST_BITS
    return base**exponent


def _whole(rounding: Callable[[float], int]) -> Callable[[Any], Any]:
    return lambda x: math.copysign(rounding(x), x) if type(x) is float else x


def _extremum(pick: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def extremum(a: Any, b: Any) -> Any:
        picked = a if a != a else b if b != b else pick(a, b)
        return float(picked) if float in (type(a), type(b)) else picked

    return extremum


_OPERATORS = {
    **{"add": "add", "subtract": "sub", "multiply": "mul", "divide": "truediv", "remainder": "mod"},
    **{"floor_divide": "floordiv", "right_shift": "rshift", "negative": "neg", "positive": "pos"},
    **{"bitwise_and": "and_", "bitwise_or": "or_", "bitwise_xor": "xor", "absolute": "abs"},
    **{"equal": "eq", "not_equal": "ne", "less": "lt", "less_equal": "le", "greater": "gt"},
    **{"greater_equal": "ge", "logical_not": "not_", "truth": "truth"},
}
_FROM_MATH = (
    "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh erf erfc hypot copysign "
    "fabs isnan isinf isfinite gcd lcm"
)
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, own) for name, own in _OPERATORS.items()},
    **{name: getattr(math, name) for name in _FROM_MATH.split()},
    **{f"arc{name}": getattr(math, f"a{name}") for name in ("sin", "cos", "tan", "tan2")},
    **{f"arc{name}": getattr(math, f"a{name}") for name in ("sinh", "cosh", "tanh")},
    **{"floor": _whole(math.floor), "ceil": _whole(math.ceil), "trunc": _whole(math.trunc)},
    **{"minimum": _extremum(min), "maximum": _extremum(max), "power": _power},
    "invert": lambda a: ~int(a),
    "left_shift": lambda a, b: a << min(b, _MOST_BITS),
    "logical_and": lambda a, b: bool(a and b),
    "logical_or": lambda a, b: bool(a or b),
    "select": lambda condition, a, b: a if condition else b,
}


def is_pythons(op: str, options: Sequence[tuple[str, Any]]) -> bool:
    return op in _FUNCTIONS and "dtype" not in dict(options)


def evaluate(op: str, numbers: Sequence[Any]) -> Any:
    """Where Python would raise or go complex, the op's result stands."""
    try:
        result = _FUNCTIONS[op](*numbers)
        if type(result) is not complex:
            return result
    except (ArithmeticError, ValueError):
        pass
    if op in ("power", "divide") or not all(type(each) is not float for each in numbers):
        numbers = [*map(float, numbers)]
    with np.errstate(all="ignore"):
        return getattr(np, op)(*numbers).item()
