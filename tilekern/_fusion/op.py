"""A graph as an op that the planner takes."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._calls import import_paths
from .._dtypes.table import REALS, DType, row_for
from .._planning.ops import Choice, FusedOp
from .._planning.promotion import Request, check_out
from .graph import Graph


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class GraphOp(FusedOp):
    graph: Graph
    defaults: tuple[Any, ...]

    def with_defaults(self, operands: Sequence[Any]) -> list[Any]:
        missing = len(self.parameters) - len(operands)
        return [*operands, *(self.defaults[-missing:] if 0 < missing <= len(self.defaults) else ())]

    def choose(self, request: Request) -> Choice:
        name, types, (out,), dtype, casting = request
        for each in (*types, *([] if dtype is None else [dtype])):
            if (row := row_for(name, np.dtype(each))) not in REALS:
                raise TypeError(
                    f"{name}: dtype {row} is not supported; fused functions take real numbers"
                )
        if dtype is not None:
            dtype = np.dtype(dtype)
            for each in types:
                if isinstance(each, np.dtype) and not np.can_cast(each, dtype, casting):
                    raise TypeError(
                        f"{name}: cannot cast {each} to {dtype} with casting rule {casting!r}"
                    )
            types = [dtype if isinstance(each, np.dtype) else each for each in types]
        # Rows make the key, since NumPy's dtypes compare equal to Python's types.
        rows = tuple(row_for(name, each) if isinstance(each, np.dtype) else each for each in types)
        choice, computed = _choice(self, rows, None if dtype is None else row_for(name, dtype))
        check_out(name, computed, dtype, casting)
        check_out(name, choice.loop.outputs[0], out, casting)
        return choice

    def __reduce__(self) -> tuple[Any, ...]:
        """By value, so that a lambda pickles too, and the captured values go with it."""
        return graph_op, (self.name, self.graph, self.defaults, None, import_paths.path_of(self))


def graph_op(
    name: str, graph: Graph, defaults: tuple[Any, ...], source: object, path: str | None
) -> GraphOp:
    import hashlib

    digest = hashlib.sha256(repr(graph.nodes).encode()).hexdigest()[:24]
    return GraphOp(
        name=name,
        parameters=graph.parameters,
        digest=digest,
        source=source,
        import_path=path,
        graph=graph,
        defaults=defaults,
    )


@functools.lru_cache(1024)
def _choice(op: GraphOp, rows: tuple[Any, ...], result: DType | None) -> tuple[Choice, DType]:
    """Also the dtype that the graph computes, before it is cast to a given result."""
    from .dtypes import type_graph
    from .rules import choice_for

    typed = type_graph(op.name, op.graph, [getattr(each, "numpy", each) for each in rows])
    return choice_for(op.name, typed, result or typed[-1].dtype), typed[-1].dtype
