"""Runs a `Pipeline`: its launches take turns on slabs, and its buffers are only as large as that needs."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..._bytecode.intrinsics import hidden
from ..._call.call import BY_SLOTS
from ..._ir.recipes import graph_of
from ..._runtime import threads
from ..._runtime.recycler import new_array
from ..._schedule.groups.slabs import Role, Slabs, Step
from .. import policy
from .instructions import Launch, Pipeline


class _Turn(NamedTuple):
    launch: int
    space: bytes
    released: tuple[int, ...]


def runner_of(pipeline: Pipeline, kernels: Sequence[Callable[..., object]]) -> Callable[..., None]:
    """Return a function of the arrays' sizes, each launch's words, and each launch's operands."""
    roles = tuple(map(_role, pipeline.launches, pipeline.numbers))
    dtypes = pipeline.buffers

    @hidden
    def run(sizes: tuple[int, ...], spaces: tuple[tuple[int, ...], ...], operands: Any) -> None:
        slab_bytes = policy.SLAB_BYTES * threads.get_count()
        held, turns = _planned(roles, spaces, sizes, len(dtypes), slab_bytes)
        buffers: dict[int | None, object] = {}
        for launch, space, released in turns:
            values = [*operands[launch]]
            for n, array in enumerate(roles[launch].arrays):
                if array is not None and array < len(dtypes):
                    if array not in buffers:
                        dtype = dtypes[array]
                        buffers[array] = new_array((held[array] // dtype.itemsize,), dtype)
                    values[n] = buffers[array]
            kernels[launch](BY_SLOTS, *values, space)
            for array in released:
                del buffers[array]

    return run


def _role(launch: Launch, arrays: tuple[int | None, ...]) -> Role:
    graph, first_out = graph_of(launch.recipe), len(arrays) - len(launch.recipe.results)
    nodes: Any = graph.nodes
    products = (node for node in nodes if getattr(node.action, "is_product", False))
    args = (own[0] for node in products for own in node.action.split(node.args)[1:])
    factors = tuple(nodes[each.node].action.position for each in args)
    return Role(arrays, first_out, factors, any(each.rounds for each in graph.reducers))


@functools.lru_cache(64)
def _planned(
    roles: tuple[Role, ...],
    spaces: tuple[tuple[int, ...], ...],
    sizes: tuple[int, ...],
    private: int,
    slab_bytes: int,
) -> tuple[list[int], list[_Turn]]:
    steps = [Step.of(n, *pair) for n, pair in enumerate(zip(roles, spaces, strict=True))]
    slabs = Slabs(steps, sizes, private, slab_bytes)
    return slabs.held, [_Turn(each.number, each.space, each.released) for each in slabs.steps]
