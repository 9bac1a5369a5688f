"""Reductions over no elements, which the compiled runtime hands back as misfits."""

import math
from typing import Any

import numpy as np

from .._ir.graph import Graph
from .._schedule.planning import kept_outputs
from .call import Call
from .errors import raise_misfit, shape_and_axes


def of_nothing(call: Call, graph: Graph) -> Any:
    """The result of one element that changes nothing or is masked out. Else the call's error."""
    op = call.op
    shape, reduced = shape_and_axes(call, graph)
    if math.prod(shape[n] for n in reduced) or op.of_nothing is None:
        raise_misfit(call, graph)
    if not kept_outputs(graph)[0]:
        if (out := call.outs[0]) is not None and out.shape != shape:
            raise_misfit(call, graph)
        return np.empty(shape, graph.dtype_of(graph.outputs[0]).numpy) if out is None else out
    named = dict(zip((each.name for each in op.inputs), call.inputs, strict=True))
    if math.isnan(op.of_nothing) and named["initial"] is None:
        raise_misfit(call, graph)
    one = tuple(1 if n in reduced else extent for n, extent in enumerate(shape))
    for name, each in named.items():
        if name == "where":
            named[name] = np.False_
        elif np.ndim(each):
            dtype = (
                graph.dtype_of(graph.outputs[0]).numpy if math.isinf(op.of_nothing) else each.dtype
            )
            named[name] = np.full(one, 0 if "where" in named else op.of_nothing).astype(dtype)
    return call._replace(function=call.function._variant(), inputs=(*named.values(),)).run()
