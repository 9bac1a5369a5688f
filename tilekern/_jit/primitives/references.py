"""Computes one step of a recipe on NumPy, from the same memory as its kernel would read."""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._call import selecting
from ..._call.call import Call
from ..._call.function import Function
from ..._ir.catalog import COMPOUNDS, FUNCTIONS
from ..._ir.dtypes.blocks import FORMATS
from ..._ir.dtypes.table import DTYPES
from ..._ir.ops import Op
from ..._ir.recipes import CONSTANT, Step, op_of
from ..._ship.fallbacks import in_numpy

Array: TypeAlias = NDArray[Any]
Value: TypeAlias = Array | np.generic | complex
"""An operand or a step's result. Python's numbers stay as they are, so that they promote weakly."""

Args: TypeAlias = Sequence[Value | None]

IN_SCIPY = {"sigmoid": "expit"} | {
    name: name for name in ("erf", "erfc", "softmax", "log_softmax", "logsumexp")
}
"""The name in `scipy.special` of each op that NumPy lacks and SciPy has."""


_MOST_DECODED = 1 << 15  # The elements of a product's factor, at one time.


class Box(NamedTuple):
    """The index space of one launch, with its operands and outs as views that broadcast to it."""

    shape: tuple[int, ...]
    reduced: tuple[int, ...]
    operands: list[Value]
    outs: list[Array]


def given_value(step: Step, box: Box) -> Value:
    """Return a constant, or an entry of the table of numbers that is the first operand."""
    options = dict(step.options)
    if step.op == CONSTANT:
        constant: Value = options["value"]
        return constant
    address = np.asarray(box.operands[0]).ctypes.data + 8 * options["index"]
    entry = float(array_at(address, np.dtype(float), [], []))
    return np.float64(entry) if options["type"] == "float64" else entry


def of_map(step: Step, args: Args, box: Box) -> Value:
    op, options = op_of(step), _options(step)
    if op.name == "multiply_add":
        return args[0] * args[1] + args[2]  # type: ignore[operator]
    if op.name == "as_if" or (op.name == "astype" and not options.get("saturate")):
        return np.asarray(args[0]).astype(options["dtype"])
    if not (function := _foreign_function(step, np.asarray(args[0]).dtype)):
        return on_kernels(step, args, box)
    inputs = zip(op.inputs, _with_scalars(op, args), strict=True)
    given = [
        (parameter.name, parameter.default if arg is None else arg) for parameter, arg in inputs
    ]
    # The followers go by name, since NumPy's function has other parameters before them.
    first = min(op.followers, default=len(given))
    return _part(
        step, function(*(arg for _, arg in given[:first]), **dict(given[first:]), **options)
    )


def of_reduction(step: Step, args: Args, box: Box) -> Value:
    """Return a reduction's result, which keeps its axes with the extent 1."""
    if not (function := _foreign_function(step, np.asarray(args[0]).dtype)):
        return on_kernels(step, args, box)
    op = op_of(step)
    named = zip(op.inputs[1:], _with_scalars(op, args)[1:], strict=True)
    options = _options(step) | {parameter.name: arg for parameter, arg in named if arg is not None}
    x = np.broadcast_to(np.asarray(args[0]), box.shape)
    return _part(step, _reduce(function, op, x, options, box))


def of_gather(step: Step, args: Args, box: Box) -> Value:
    if step.op == "decode":
        return _decoded(_options(step)["format"], *map(np.asarray, args))
    return _look_up(np.asarray(args[0]).item(0), np.asarray(args[1]), _options(step)["dtype"])


def of_product(step: Step, args: Args, box: Box) -> Value:
    return _product(_options(step), [np.asarray(each) for each in args if each is not None])


def _product(options: Mapping[str, Any], args: list[Array]) -> Array:
    """Halve it until the factors are small, since a decoded one takes several times its memory."""
    largest = max(args, key=np.size)
    if largest.size == 1 or largest.size * int(args[0]) <= _MOST_DECODED:
        a, b = factors_of(options, args)
        is_counted = options.get("counts_bits")
        product: Array = np.bitwise_count(a ^ b).sum(-1, "i4") if is_counted else np.vecdot(a, b)
        return product
    axis = int(np.argmax(largest.shape))
    parts = [np.array_split(x, 2, axis) if x.ndim and x.shape[axis] > 1 else [x, x] for x in args]
    return np.concatenate([_product(options, [*half]) for half in zip(*parts, strict=True)], axis)


def _options(step: Step) -> dict[str, Any]:
    return {name: DTYPES[value].numpy if name == "dtype" else value for name, value in step.options}


def _with_scalars(op: Op, args: Args) -> Args:
    """Drop the axes that the box has given to an argument that must be a number."""
    return [
        arg.reshape(()) if n in op.scalars and isinstance(arg, np.ndarray) else arg
        for n, arg in enumerate(args)
    ]


def _part(step: Step, result: Any) -> Value:
    value: Value = result[step.part] if op_of(step).results > 1 else result
    return value


def _foreign_function(step: Step, dtype: np.dtype[Any]) -> Callable[..., Any] | None:
    """Return NumPy's function, or SciPy's if it is imported."""
    # SciPy refuses the dtypes of ml_dtypes, which are not built in.
    is_scipys = step.op in IN_SCIPY and not step.options and dtype.isbuiltin != 2
    special = sys.modules.get("scipy.special") if is_scipys else None
    return getattr(special, IN_SCIPY[step.op]) if special else in_numpy(step)


def on_kernels(step: Step, args: Args, box: Box) -> Value:
    """Call tilekern's own op."""
    op = op_of(step)
    function = _fused(op) if op is step.op else FUNCTIONS[op.name]
    inputs = [
        own.default if arg is None else arg
        for own, arg in zip(op.inputs, _with_scalars(op, args), strict=True)
    ]
    if op.reduces:
        inputs[0] = np.broadcast_to(inputs[0], box.shape)
    given = op.defaults | step.keywords | {"keepdims": True}
    options = {name: given[name] for name in function._option_names}
    scope = box.reduced if op.reduces else True
    return _part(step, Call(function, tuple(inputs), (None,) * op.results, scope, options).run())


@functools.lru_cache(256)
def _fused(op: Op) -> Function:
    return Function(op)


def _reduce(
    function: Callable[..., Value], op: Op, x: Array, options: dict[str, object], box: Box
) -> Value:
    if function in (np.argmax, np.argmin):  # These take only one axis.
        rows = np.moveaxis(x, box.reduced, range(-len(box.reduced), 0))
        rows = rows.reshape(*rows.shape[: x.ndim - len(box.reduced)], -1)
        return np.expand_dims(function(rows, -1), box.reduced)
    keeps = {"keepdims": True} if "keepdims" in op.defaults else {}
    return function(x, axis=box.reduced, **options, **keeps)


def array_at(address: int, dtype: np.dtype[Any], shape: list[int], strides: list[int]) -> Array:
    """Return a view of memory that something else keeps alive."""
    interface = {
        "data": (address, False),
        "typestr": f"V{dtype.itemsize}",
        "shape": tuple(shape),
        "strides": tuple(strides),
    }
    return np.asarray(type("Memory", (), {"__array_interface__": interface})()).view(dtype)


def factors_of(options: Mapping[str, Any], args: Sequence[Value | None]) -> list[Array]:
    """Return a product's two factors in the dtype of its sums, each with the terms on a last axis."""
    depth, *rest = (np.asarray(each) for each in args if each is not None)
    factors = []
    for side in "ab":
        first, second, *rest = rest
        start = first.ctypes.data
        shape, strides = [*first.shape, int(depth)], [*first.strides, second.ctypes.data - start]
        factor = array_at(start, first.dtype, shape, strides)
        if form := options.get(f"{side}_format"):
            factor, rest = _decoded(form, factor, *rest[:4]), rest[4:]
        factor = factor.astype(options.get(f"{side}_rounded", factor.dtype), copy=False)
        is_kept = options.get("counts_bits")
        factors.append(factor if is_kept else factor.astype(options["dtype"], copy=False))
    return factors


def _decoded(name: str, positions: Array, *others: Array) -> Array:
    """NumPy has no decoder, so this runs that of `dequantize`. The positions are never read."""
    from ..._blocks.computing import decode  # which a wheel without quantized arrays lacks

    form, out = FORMATS[name], np.empty(positions.shape, np.float32)
    selecting.admit_dtypes(COMPOUNDS["dequantize"], {"float32", *form.listed_as})
    decode(form, (positions, *others), positions.strides, out, DTYPES["float32"])
    return out


def _look_up(start: int, offsets: Array, dtype: np.dtype[Any]) -> Array:
    """Return the elements that lie `offsets` bytes from the address `start`."""
    low, high = int(offsets.min()), int(offsets.max())
    return np.asarray(array_at(start + low, dtype, [high - low + 1], [1])[offsets - low])
