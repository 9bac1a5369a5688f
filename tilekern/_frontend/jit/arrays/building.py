"""Nodes that the handlers make for themselves: casts, broadcasts, pieces and small ops."""

from collections.abc import Sequence
from typing import Any

from ...._call.errors import broadcast
from ...._ir.dtypes.table import COMPLEX, row_for
from ..groups.nodes import FIRST, Kind, Node, Shape, broadcast_to, identity
from .pending import Pending, native, number_type
from .signatures import typed
from .stand_ins import Decline, Lazy


def applied(p: Pending, op: str, *args: Node, **options: Any) -> Node:
    given, named = (True,) * len(args), tuple(options.items())
    (dtype,), cost, _ = typed(op, given, named, tuple(each.type for each in args))
    return p.add(
        Kind.OP,
        broadcast("jit", [each.shape for each in args]),
        dtype,
        (op, named, (0, given)),
        args,
        cost,
    )


def compiled_in(p: Pending, number: int | float) -> Node:
    return p.add(Kind.CONSTANT, (), number_type(number), number)


def cast(p: Pending, node: Node, dtype: Any) -> Node:
    if type(node.type) is not tuple and node.type == dtype:
        return node
    is_complex = (
        node.type == (complex,)
        if type(node.type) is tuple
        else row_for("jit", node.type) in COMPLEX
    )
    if is_complex and row_for("jit", dtype) not in COMPLEX:
        raise Decline  # NumPy warns
    return applied(p, "astype", node, dtype=native(dtype).name)


def spread(p: Pending, node: Node, shape: Shape) -> Node:
    """Broadcast to a shape. Leading axes of extent 1 may go, as in an assignment."""
    if node.shape == shape:
        return node
    extra = max(0, len(node.shape) - len(shape))
    if broadcast("jit", [node.shape, shape]) != (1,) * extra + shape:
        raise ValueError
    return p.add(
        Kind.VIEW,
        shape,
        node.type,
        broadcast_to(node.shape, ((0, ()),) * extra + identity(shape)),
        (node,),
    )


def along(p: Pending, node: Node, first: int, rank: int) -> Node:
    """With its axes from `first` on, among so many of extent 1."""
    place = tuple((0, ((n, 1),)) if each > 1 else FIRST for n, each in enumerate(node.shape, first))
    shape = (1,) * first + node.shape + (1,) * (rank - first - len(node.shape))
    return p.add(Kind.VIEW, shape, node.type, place, (node,))


def pieced(p: Pending, shape: Shape, pieces: Sequence[tuple[Shape, Node]]) -> Node:
    """Each piece with where it starts."""
    starts, nodes = zip(*pieces, strict=True)
    node = p.add(Kind.PIECES, shape, nodes[0].type, starts, nodes)
    node.cost = max(each.cost for each in nodes)
    return node


def copied(p: Pending, array: Any, dtype: Any = None, order: Sequence[int] | None = None) -> Lazy:
    (node,) = p.nodes_of(array)
    node = node if dtype is None else cast(p, node, dtype)
    return p.lazy(
        node if node.kind > Kind.CONSTANT else applied(p, "astype", node, dtype=node.type.name),
        order,
    )
