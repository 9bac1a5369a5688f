"""Turns values into nodes, and makes the nodes that rules need: casts, broadcasts and small ops."""

import operator
from collections.abc import Sequence
from typing import cast as as_type

import numpy as np

from ..._call.errors import broadcast
from ..._ir.dtypes.table import COMPLEX, row_for
from ..._schedule.groups.indices import FIRST, Shape, along, broadcast_to, identity
from ..._schedule.groups.nodes import (
    Application,
    DType,
    Elementwise,
    Leaf,
    Literal,
    Node,
    Number,
)
from .. import policy
from ..tracer.arrays import Array, Selected
from ..tracer.pending import native
from ..tracer.stops import Fallback, silently
from ..tracer.trace import Trace, is_numpy_number
from ..tracer.values import Value
from .signatures import typed

# An integer's type says which dtypes it fits, so it depends on its sign and on these bit lengths.
_BITS, _BITS_BESIDE_FLOATS = (0, 1, 2, 3, 4, 7, 8, 15, 16, 31, 32, 63, 64), (31, 63, 64)


def array_of(t: Trace, value: Value) -> Array | None:
    """Return the value if it is an array that the tracer knows, and not a NumPy scalar."""
    value = t.resolve(value)
    return value if isinstance(value, Array) and not value.is_scalar else None


def plain_array(t: Trace, value: Value) -> Array:
    """Return an array that has elements, and of which NumPy's copies are ordinary arrays."""
    array = t.resolve(value)
    if (
        not isinstance(array, Array)
        or array.storage.kind is not np.ndarray
        or not array.dtype.isnative
    ):
        raise Fallback(_not_plain(t, array))
    if not array.size:
        raise silently()
    return array


def _not_plain(t: Trace, value: Value) -> str:
    if t.type_of(value) is not np.ndarray:
        return f"a {t.type_of(value).__name__} in place of an array"
    if isinstance(value, Selected):
        return "what a mask has selected"
    return "an array whose dtype is swapped, or one that tilekern lacks"


def scalar_type(t: Trace, value: Value, *, is_beside_floats: bool = False) -> DType | Number:
    """Return the type of a Python number or of a NumPy scalar that exists."""
    kind = t.type_of(value)
    if is_numpy_number(kind):
        return native(np.dtype(kind))
    if kind is bool:
        return Number(bool, as_type(bool, t.resolve(value)))
    if kind is float or kind is complex:
        return Number(kind)
    number = t.integer(value)
    for bits in _BITS_BESIDE_FLOATS if is_beside_floats else _BITS:
        if number < 2**bits if number >= 0 else number >= -(2**bits):
            return Number(int, 2**bits - 1 if number >= 0 else -(2**bits))
    raise Fallback("an integer of more than 64 bits")


def node_of(t: Trace, value: Value, kind: DType | Number | None = None) -> Node:
    value = t.resolve(value)
    if isinstance(value, Array):
        return t.pending.read(value)
    return t.pending.scalar(value, scalar_type(t, value) if kind is None else kind)


def elementwise(
    t: Trace, shape: Shape, dtype: DType, how: Application, args: Sequence[Node], cost: int
) -> Node:
    return t.pending.add(Elementwise(shape, dtype, tuple(args), how), how, cost)


def applied(t: Trace, op: str, *args: Node, **options: object) -> Node:
    how = Application(op, tuple(options.items()), (True,) * len(args))
    (dtype,), cost, _ = typed(how, tuple(each.type for each in args))
    return elementwise(t, broadcast("jit", [each.shape for each in args]), dtype, how, args, cost)


def literal(t: Trace, number: int | float) -> Node:
    """Return a number that is compiled into the kernel."""
    kind = Number(int, operator.index(number)) if isinstance(number, int) else Number(float)
    return t.pending.add(Literal((), kind, (), number), number)


def cast(t: Trace, node: Node, dtype: DType) -> Node:
    if isinstance(node.type, Number):
        is_complex = node.type.kind is complex
    elif node.type == dtype and node.type.type is dtype.type:
        return node
    else:
        is_complex = row_for("jit", node.type) in COMPLEX
    if is_complex and row_for("jit", dtype) not in COMPLEX:
        raise Fallback("a cast that drops imaginary parts")  # NumPy warns of it.
    return applied(t, "astype", node, dtype=native(dtype).name)


def computable(t: Trace, node: Node) -> Node:
    """Return a node that a group can have as its result, which an operand cannot be."""
    return applied(t, "astype", node, dtype=node.dtype.name) if isinstance(node, Leaf) else node


def spread(t: Trace, node: Node, shape: Shape) -> Node:
    """Broadcast to a shape. Leading axes of extent 1 may be dropped, as in an assignment."""
    if node.shape == shape:
        return node
    extra = max(0, len(node.shape) - len(shape))
    if broadcast("jit", [node.shape, shape]) != (1,) * extra + shape:
        raise ValueError
    return t.pending.view(node, shape, broadcast_to(node.shape, (FIRST,) * extra + identity(shape)))


def placed(t: Trace, node: Node, first: int, rank: int) -> Node:
    """Give a node this rank, with its own axes from `first` on."""
    shape = (1,) * first + node.shape + (1,) * (rank - first - len(node.shape))
    return t.pending.view(
        node, shape, tuple(along(n, each) for n, each in enumerate(node.shape, first))
    )


def copied(
    t: Trace, array: Array, dtype: DType | None = None, order: Sequence[int] | None = None
) -> Array:
    node = t.pending.read(array)
    return t.pending.array(computable(t, node if dtype is None else cast(t, node, dtype)), order)


def count_pass(t: Trace, size: int, itemsize: int, cost: int = 0, *, reduces: bool = False) -> None:
    """Credit the block with the time of one of NumPy's passes over so many elements."""
    t.pending.numpy_time += policy.numpy_time(size, itemsize, cost, reduces=reduces)
