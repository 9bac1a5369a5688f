"""Which handler takes each of NumPy's functions, methods and operators. It gets the `Pending` first."""

import functools
import operator
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ...._call.function import Function
from ...._ir.catalog import FUNCTIONS
from .. import inert
from ..groups.functions import IN_SCIPY
from . import blocks, computing, indexing, making, writing
from .pending import Pending
from .stand_ins import Decline, Selected, Trivial

Handler: TypeAlias = Callable[..., Any]

_BINARY = """
    add add  sub subtract  mul multiply  truediv divide  floordiv floor_divide  mod remainder  pow power
    lshift left_shift  rshift right_shift  and bitwise_and  or bitwise_or  xor bitwise_xor
"""
_OTHER_OPERATORS = """
    lt less  le less_equal  eq equal  ne not_equal  gt greater  ge greater_equal
    neg negative  pos positive  invert invert  abs absolute
"""
_OP_METHODS = (
    "sum prod mean var std max min any all argmax argmin cumsum cumprod clip round conjugate conj"
)
_MAKING = "copy asarray array ascontiguousarray concatenate stack hstack vstack split roll diff pad"
_VIEWS = (
    np.transpose,
    np.swapaxes,
    np.moveaxis,
    np.expand_dims,
    np.squeeze,
    np.broadcast_to,
    np.flip,
    np.fliplr,
    np.flipud,
)
_FROM_SCIPY = {theirs: ours for ours, theirs in IN_SCIPY.items()}

# NumPy does these at once. They only read, and their results' shapes follow from their arguments'.
MATRIX_PRODUCTS = {
    np.matmul,
    np.dot,
    np.inner,
    np.vdot,
    np.vecdot,
    np.tensordot,
    np.einsum,
    operator.matmul,
}
MAKERS = {np.arange, np.linspace, np.eye}


def _pairs(text: str) -> Any:
    return zip(text.split()[::2], text.split()[1::2], strict=True)


def _op(name: str, plain: Any) -> Handler:
    function = FUNCTIONS[name]
    return lambda p, /, *args, **named: computing.call(p, function, plain, *args, **named)


def _in_place(name: str, otherwise: Handler) -> Handler:
    def handle(p: Pending, x: Any, y: Any) -> Any:
        is_changed = indexing.is_array(x) or type(x) is Selected
        if not is_changed and type(x) is list:
            raise Decline
        return computing.in_place(p, name, x, y) if is_changed else otherwise(p, x, y)

    return handle


def _with_options(handler: Handler, operands: tuple[int, ...] = (0,)) -> Handler:
    """All other arguments must be plain: no tape would notice a shift or a shape that is in an array."""

    def handle(p: Pending, /, *args: Any, **named: Any) -> Any:
        options = [each for n, each in enumerate(args) if n not in operands]
        options += [each for name, each in named.items() if name not in ("fill_value", "indices")]
        if not inert.is_inert(options, 4):
            raise Decline
        return handler(p, *args, **named)

    return handle


def _viewing(function: Any) -> Handler:
    def handle(p: Pending, x: Any, /, *args: Any, **named: Any) -> Any:
        if not getattr(x, "ndim", 0):
            raise Decline
        return indexing.view(
            p, functools.partial(function, **named) if named else function, x, *args
        )

    return _with_options(handle)


def _unless_itself(handler: Handler, kinds: str) -> Handler:
    """On dtypes of these kinds NumPy may return the array itself, where the op would copy it."""

    def handle(p: Pending, /, *args: Any, **named: Any) -> Any:
        x: Any = next(iter(args), None)
        if indexing.is_array(x) and x.dtype.kind in kinds:
            raise Trivial
        return handler(p, *args, **named)

    return handle


def _fill(p: Pending, x: Any, value: Any) -> None:
    if getattr(value, "shape", ()):
        raise Decline
    writing.assign(p, x, value)


def _reshape(p: Pending, a: Any, shape: Any, order: str = "C") -> Any:
    return indexing.reshape(p, a, shape, order=order)


def _outer(p: Pending, a: Any, b: Any) -> Any:
    column = indexing.view(p, operator.getitem, indexing.ravel(p, a), (slice(None), None))
    return computing.call(p, FUNCTIONS["multiply"], np.multiply, column, indexing.ravel(p, b))


@functools.cache
def _functions() -> dict[int, Handler]:
    """By identity: some callables cannot be hashed."""
    table: dict[Any, Handler] = {
        getattr(np, name): _op(name, getattr(np, name)) for name in FUNCTIONS if name in vars(np)
    }
    table |= {
        getattr(operator, f"__{own}__"): _op(name, getattr(operator, f"__{own}__"))
        for own, name in _pairs(_BINARY + _OTHER_OPERATORS)
    }
    table[operator.pow] = lambda p, x, y: computing.power(p, operator.pow, x, y)
    table |= {
        getattr(operator, f"__i{own}__"): _in_place(name, table[getattr(operator, f"__{own}__")])
        for own, name in _pairs(_BINARY)
    }
    table |= {each: _unless_itself(_op("round", each), "iu") for each in (np.round, np.around)}
    table |= {abs: table[operator.abs], divmod: _op("divmod", divmod)}
    table |= {function: _viewing(function) for function in _VIEWS}
    for name in ("zeros", "ones", "empty"):
        make = getattr(np, name)
        table[make] = _with_options(functools.partial(making.filled, make), ())
        table[getattr(np, f"{name}_like")] = _with_options(functools.partial(making.like, make))
    table |= {getattr(np, name): _with_options(getattr(making, name)) for name in _MAKING.split()}
    table |= {
        operator.getitem: indexing.read,
        operator.setitem: indexing.write,
        np.full: _with_options(making.full, (1,)),
        np.full_like: _with_options(making.full_like, (0, 1)),
        np.asanyarray: _with_options(
            lambda p, a, *args, **named: making.asarray(p, making.plain(p, a), *args, **named)
        ),
        np.astype: _with_options(
            lambda p, x, dtype, /, *, copy=True: making.astype(p, x, dtype, copy=copy)
        ),
        FUNCTIONS["dequantize"]: blocks.dequantized,
        np.linalg.norm: _with_options(making.norm),
        np.outer: _outer,
        np.reshape: _with_options(_reshape),
        np.ravel: indexing.ravel,
        np.take: _with_options(indexing.take, (0, 1)),
        np.real: lambda p, x: indexing.part(p, x, "real"),
        np.imag: lambda p, x: indexing.part(p, x, "imag"),
    }
    return {id(function): handler for function, handler in table.items()}


@functools.cache
def methods() -> dict[str, Handler]:
    table = {name: _op(name, getattr(np.ndarray, name)) for name in _OP_METHODS.split()}
    table |= {
        name: _viewing(getattr(np.ndarray, name)) for name in ("transpose", "swapaxes", "squeeze")
    }
    return table | {
        "round": _unless_itself(table["round"], "iu"),
        **{name: _unless_itself(table[name], "biufV") for name in ("conj", "conjugate")},
        "reshape": _with_options(indexing.reshape),
        "ravel": indexing.ravel,
        "flatten": lambda p, x: making.copy(p, indexing.ravel(p, x)),
        "take": _with_options(indexing.take, (0, 1)),
        "astype": _with_options(making.astype),
        "copy": lambda p, x, order="C": making.copy(p, x, order),
        "fill": _fill,
    }


def handler_of(function: Any) -> Handler | None:
    if handler := _functions().get(id(function)):
        return handler
    if type(function) is Function and not function._geometry:
        return lambda p, /, *args, **named: computing.call(p, function, None, *args, **named)
    name, owner = (
        getattr(function, "__name__", None)
        if callable(function) and type(function).__module__ in ("builtins", "numpy")
        else None,
        sys.modules.get("scipy.special"),
    )
    if name in _FROM_SCIPY and function is getattr(owner, name, None):
        return _op(_FROM_SCIPY[name], function)
    if (
        name in ("reduce", "accumulate", "outer")
        and type(ufunc := getattr(function, "__self__", None)) is np.ufunc
    ):
        return _method_of(ufunc, name, function)
    return None


def _method_of(ufunc: np.ufunc, name: str, plain: Any) -> Handler | None:
    if id(ufunc) not in _functions():
        return None
    if name != "outer":
        return (
            _op(f"{ufunc.__name__}.{name}", plain)
            if f"{ufunc.__name__}.{name}" in FUNCTIONS
            else None
        )

    def outer(p: Pending, a: Any, b: Any) -> Any:
        if not indexing.is_array(b):
            raise Decline
        return _functions()[id(ufunc)](p, indexing.read(p, a, (..., *[None] * b.ndim)), b)

    return outer
