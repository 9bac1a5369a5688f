"""`apply_along_axis`, whose own Python is followed so that the function on the rows is traced."""

import numpy as np

from ..primitives import FOREIGN
from ..tracer.stops import no_rule
from ..tracer.trace import Trace
from ..tracer.values import Call, Value
from .building import array_of
from .views import axis_of

LEAST_FOLLOWED_ROW = 1 << 12  # Elements. NumPy's own steps take several blocks for each row.


@FOREIGN.in_groups(np.apply_along_axis)
def _along_long_rows(
    t: Trace, func1d: Value, axis: Value, arr: Value, *args: Value, **named: Value
) -> Value:
    x = array_of(t, arr)
    if x is None or x.shape[axis_of(t, axis, x.ndim)] < LEAST_FOLLOWED_ROW:
        raise no_rule()
    implementation = np.apply_along_axis.__wrapped__  # type: ignore[attr-defined]
    t.also_followed.add(id(implementation.__globals__))
    return Call(implementation, (func1d, axis, arr, *args), named)
