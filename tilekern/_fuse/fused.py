"""`fuse`."""

import inspect
import types
from collections.abc import Callable
from typing import Any

from .._call.function import Function
from .._call.import_paths import op_of
from .._ir.ops import REQUIRED, FusedOp, Parameter

_MOST_OPERANDS = 32


def fuse(function: Callable[..., Any]) -> Callable[..., Any]:
    """Turn a scalar function of up to 32 operands into an op that runs in one pass.

    It may use locals, operators, `if`, `and`, `or`, `not`, `abs`, `min`, `max`, tilekern's elementwise
    ops, their namesakes in `math` and NumPy, casts and other fused functions, and may return a tuple.
    Globals and closure values are captured now.

    >>> lerp = tk.fuse(lambda a, b, t: a + t * (b - a))
    >>> lerp(np.float16([0, 10]), np.float16([4, 20]), 0.25)
    array([ 1. , 12.5], dtype=float16)
    """
    from .hoisting import folded
    from .op import expression_op
    from .tracing import trace

    if isinstance(op_of(function), FusedOp):
        return function
    if not isinstance(function, types.FunctionType):
        raise TypeError(f"fuse: {function!r} is not a plain Python function; wrap it in a lambda")
    code = function.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    if (
        code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
        or not 1 <= len(names) <= _MOST_OPERANDS
    ):
        raise TypeError(
            f"fuse: {function.__name__}, at line {code.co_firstlineno}, must have from 1 to "
            f"{_MOST_OPERANDS} parameters, and none with a star"
        )
    defaults = dict(
        zip(names[: code.co_argcount][::-1], (function.__defaults__ or ())[::-1], strict=False)
    )
    defaults |= function.__kwdefaults__ or {}
    operands = [Parameter(name, default=defaults.get(name, REQUIRED)) for name in names]
    counts = code.co_posonlyargcount, code.co_argcount
    op = expression_op(
        function.__name__, folded(trace(function)), operands, *counts, source=function
    )
    return Function(op, function.__doc__)
