"""Each library's way to do a case, written as its users would for speed: into `out`, or compiled."""

import copy
import functools
import importlib
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ..._fuse.fused import fuse
from ..._ir.catalog import FUNCTIONS, OPS
from ..._ir.dtypes.table import DTYPES
from ..._jit.jitted import jit
from .analyses import SPECIALISTS, WAYS
from .cases import FUSED, PRODUCTS, Case
from .programs import PROGRAMS

Call: TypeAlias = Callable[[], Any]

_ALPHA = 0.5
# What NumPy has no function for, in terms of any library's namespace.
_EXPRESSIONS: dict[str, Callable[..., Any]] = {
    "axpy": lambda xp, x, y: _ALPHA * x + y,
    "fma": lambda xp, a, b, c: a * b + c,
    "exp_diff": lambda xp, a, b: xp.exp(a - b),
    "leaky_relu": lambda xp, x, slope: xp.where(x < 0, x * slope, x),
    "rsqrt": lambda xp, x: 1 / xp.sqrt(x),
    "sigmoid": lambda xp, x: 1 / (1 + xp.exp(-x)),
    "softmax": lambda xp, x, axis: (
        (e := xp.exp(x - xp.amax(x, axis, keepdims=True))) / xp.sum(e, axis, keepdims=True)
    ),
    "argminmax": lambda xp, x, axis: (xp.argmin(x, axis), xp.argmax(x, axis)),
    "max_with_index": lambda xp, x, axis: (xp.amax(x, axis), xp.argmax(x, axis)),
    "min_with_index": lambda xp, x, axis: (xp.amin(x, axis), xp.argmin(x, axis)),
    **{name: lambda xp, *args, f=function: f(*args) for name, function in FUSED.items()},
}
_UNLIKE = "allclose", "cumulative_sum", "cumulative_prod"  # they take no axis by position
_TORCH_NAMES = {
    "power": "pow",
    "equal": "eq",
    "max": "amax",
    "min": "amin",
    "left_shift": "bitwise_left_shift",
    "right_shift": "bitwise_right_shift",
}


def comparable_ops() -> list[str]:
    return [
        name
        for name in (*OPS, *PRODUCTS, *FUSED, *PROGRAMS, *WAYS)
        if name in (*_EXPRESSIONS, *PROGRAMS, *WAYS) or (hasattr(np, name) and name not in _UNLIKE)
    ]


def _bound(function: Callable[..., Any], case: Case, args: list[Any], out: Any) -> Call:
    if case.is_reduction:
        return functools.partial(function, *args, case.axis)
    return functools.partial(function, *args, **({} if out is None else {"out": out}))


def _on_copies(program: Callable[..., Any], args: list[Any]) -> Call:
    """A program may write to its arguments."""
    return functools.partial(program, *copy.deepcopy(args))


def _analysis(library: str, case: Case, args: list[Any], out: Any = None) -> Call:
    way = WAYS[case.op]["numpy" if library == "tilekern" else library]
    return functools.partial(way, importlib.import_module(library), case.axis, *args)


def with_tilekern(case: Case, args: list[Any], out: Any) -> Call:
    if case.op in WAYS:
        return _analysis("tilekern", case, args)
    if case.op in PROGRAMS:
        return _on_copies(jit(PROGRAMS[case.op][0]), args)
    if case.op == "axpy":
        args = [_ALPHA if DTYPES[case.dtype].part.format else True, *args]
    elif case.op == "astype":
        args = [*args, DTYPES[case.dtype].numpy]
    function = fuse(FUSED[case.op]) if case.op in FUSED else FUNCTIONS[case.op]
    return _bound(function, case, args, out)


def with_numpy(case: Case, args: list[Any], out: Any) -> Call:
    if case.op in WAYS:
        return _analysis("numpy", case, args)
    if case.op in PROGRAMS:
        return _on_copies(PROGRAMS[case.op][0], args)
    if case.op == "axpy":
        alpha = args[0].dtype.type(_ALPHA) if DTYPES[case.dtype].part.format else True
        return lambda: np.add(np.multiply(alpha, args[0], out=out), args[1], out=out)
    if case.op == "astype" and out is not None:
        return functools.partial(np.copyto, out, args[0], "unsafe")
    if case.op == "astype":
        return functools.partial(args[0].astype, DTYPES[case.dtype].numpy)
    if case.op in _EXPRESSIONS:
        return _bound(functools.partial(_EXPRESSIONS[case.op], np), case, args, None)
    method = getattr(np.ndarray, case.op, None) if case.is_reduction else None  # it has no wrapper
    takes_out = isinstance(getattr(np, case.op), np.ufunc) or case.op in ("clip", "round")
    return _bound(method or getattr(np, case.op), case, args, out if takes_out else None)


def with_torch(case: Case, args: list[Any], out: Any) -> Call:
    torch = importlib.import_module("torch")
    *args, out = (
        torch.from_numpy(each.view(f"i{each.itemsize}") if each.itemsize <= 8 else each).view(
            getattr(torch, each.dtype.name)
        )
        if isinstance(each, np.ndarray)
        else each
        for each in (*args, out)
    )
    if case.op in WAYS:
        return _analysis("torch", case, args)
    if case.op == "axpy":
        return functools.partial(torch.add, args[1], args[0], alpha=_ALPHA, out=out)
    if case.op == "astype":
        return functools.partial(out.copy_, args[0])
    if case.op in PRODUCTS:  # Its result keeps a narrow dtype, so `out` may not suit.
        return _bound(getattr(torch, case.op), case, args, None)
    if case.op in _EXPRESSIONS and case.op not in ("rsqrt", "sigmoid", "softmax"):
        return _bound(functools.partial(_EXPRESSIONS[case.op], torch), case, args, None)
    return _bound(getattr(torch, _TORCH_NAMES.get(case.op, case.op)), case, args, out)


def with_jax(case: Case, args: list[Any], out: Any) -> Call:
    """JAX always allocates its result, and cannot see a view's strides."""
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)
    if case.op in WAYS or not all(np.asarray(each).flags.c_contiguous for each in args):
        raise NotImplementedError
    if case.op in _EXPRESSIONS:
        function = functools.partial(_EXPRESSIONS[case.op], jax.numpy)
    else:
        function = getattr(jax.numpy, case.op)
    args = [*args, *[case.axis] * case.is_reduction]
    args += [DTYPES[case.dtype].numpy] * (case.op == "astype")
    constants = [n for n, each in enumerate(args) if not isinstance(each, np.ndarray)]
    compiled, cpu = jax.jit(function, static_argnums=constants), jax.devices("cpu")[0]
    args = [each if n in constants else jax.device_put(each, cpu) for n, each in enumerate(args)]
    return lambda: jax.block_until_ready(compiled(*args))


PEERS: dict[str, Callable[[Case, list[Any], Any], Call]] = {
    "numpy": with_numpy,
    "torch": with_torch,
    "jax": with_jax,
    **{name: functools.partial(_analysis, name) for name in SPECIALISTS},
}
