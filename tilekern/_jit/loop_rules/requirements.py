"""What the library's functions require of their arguments. In a loop, that is a check."""

from ..library.entries import overlaps, require
from ..loops.context import Context
from ..loops.sweeps import may_overlap
from ..loops.values import Scalar, View
from ..tracer.effects import lowers
from ..tracer.values import Value


@lowers(require)
def _require_in_a_loop(cx: Context, condition: Value, otherwise: Value) -> Value:
    if not isinstance(condition, Scalar) or condition.dtype != bool:
        return NotImplemented
    cx.check(condition.value)
    return None


@lowers(overlaps)
def _overlaps_in_a_loop(cx: Context, a: Value, b: Value) -> Value:
    if isinstance(a, View) and isinstance(b, View):
        cx.check(cx.code.not_(may_overlap(cx, a, b)))
    return False
