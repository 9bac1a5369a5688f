"""The op that `fuse` makes, and the callable around it."""

import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

from .._calls.catalog import Entry, entry_of
from .._interop.routing import route
from .._runtime import programs
from .op import GraphOp, graph_op

_MOST_OPERANDS = 8
_KEYWORDS = {"where": True, "casting": "same_kind", "dtype": None}


def _body(otherwise: Callable[..., Any], op: GraphOp) -> Callable[..., Any]:
    count = len(op.parameters)

    def function(
        *operands: Any,
        out: Any = None,
        where: Any = True,
        casting: Any = "same_kind",
        dtype: Any = None,
    ) -> Any:
        if len(operands) != count:
            if len(operands) == count + 1 and out is None:
                out, operands = operands[-1], operands[:-1]
            operands = tuple(op.with_defaults(operands))
            if len(operands) != count:
                raise TypeError(
                    f"{op.name}() takes {count} operands and an out, not {len(operands)} arguments"
                )
        result = programs.replay(count + 2, *operands, out, where, op, casting, dtype)
        if type(result) is bytes:
            return otherwise(op, operands, out, where, casting, dtype)
        return result

    return function


class Fused(functools.partial):  # type: ignore[type-arg]
    """A fused function. As a `partial` it is called without another Python frame, and can pickle."""

    _entry: Entry

    def __reduce__(self) -> tuple[Any, ...]:
        return _fused, (self._entry.ops[0], self.__doc__)

    def __repr__(self) -> str:
        return f"<fused function {self._entry.ops[0].name}>"


def _fused(op: GraphOp, doc: str | None) -> Fused:
    fused = Fused(_body(route, op))
    kind, empty = inspect.Parameter, inspect.Parameter.empty
    defaults = [*[empty] * (len(op.parameters) - len(op.defaults)), *op.defaults]
    names = [f"{name}_" if name in (*_KEYWORDS, "out") else name for name in op.parameters]
    parameters = [
        *(
            kind(name, kind.POSITIONAL_ONLY, default=value)
            for name, value in zip(names, defaults, strict=True)
        ),
        kind("out", kind.POSITIONAL_OR_KEYWORD, default=None),
        *(kind(name, kind.KEYWORD_ONLY, default=value) for name, value in _KEYWORDS.items()),
    ]
    vars(fused).update(__name__=op.name, __doc__=doc, __signature__=inspect.Signature(parameters))
    fused._entry = Entry((op,), _body, fused)
    return fused


def fuse(function: Callable[..., Any]) -> Callable[..., Any]:
    """Turn a scalar function of up to eight operands into an op that runs in one pass.

    It may use locals, operators, `if`, `and`, `or`, `not`, `abs`, `min`, `max`, tilekern's elementwise
    ops, other fused functions, and from `math`: sqrt, floor, ceil, trunc, isnan, isinf, isfinite, exp,
    log, log1p, tanh and erf. Globals and closure values are captured now.

    >>> lerp = tk.fuse(lambda a, b, t: a + t * (b - a))
    >>> lerp(np.float16([0, 10]), np.float16([4, 20]), 0.25)
    array([ 1. , 12.5], dtype=float16)
    """
    from .tracing import trace

    if isinstance(function, Fused):
        return function
    if not isinstance(function, types.FunctionType) or entry_of(function):
        raise TypeError(f"fuse: {function!r} is not a plain Python function; wrap it in a lambda")
    code = function.__code__
    is_variadic = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    if is_variadic or code.co_kwonlyargcount or not 1 <= code.co_argcount <= _MOST_OPERANDS:
        raise TypeError(
            f"fuse: {function.__name__}, at line {code.co_firstlineno}, must have from 1 to "
            f"{_MOST_OPERANDS} positional parameters and no others"
        )
    op = graph_op(function.__name__, trace(function), function.__defaults__ or (), function, None)
    return _fused(op, function.__doc__)
