"""The rule that merges two partial results of an arg-reduction."""

from collections.abc import Callable

from .._dtypes.order import Order, ranking
from .._dtypes.table import REALS
from .._language.elements import Lanes
from .._language.lanes import select, signed
from .._language.target import Target
from .rules import Loop, OnBits, Rules


def merging(order: Order) -> Rules:
    """Equal ranks at one index, such as -0 and +0, go by their bits: the merge stays commutative."""

    def make(loop: Loop, target: Target) -> Callable[..., Lanes]:
        rank = ranking(loop.inputs[0], order.on(loop.inputs[0]))

        def rule(v0: Lanes, i0: Lanes, v1: Lanes, i1: Lanes) -> Lanes:
            is_earlier = (signed(i1) < signed(i0)) | ((i1 == i0) & (v1 < v0))
            wins = (rank(v1) > rank(v0)) | ((rank(v1) == rank(v0)) & is_earlier)
            return select(wins, v1, v0), select(wins, i1, i0)

        return rule

    return Rules(f"merge_arg{order.name}", {REALS: OnBits(make)})
