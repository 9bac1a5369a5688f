"""What an elementwise op computes, as the loop template needs it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from .._dtypes.casts import cast
from .._dtypes.table import EVERY, DType
from .._language.elements import Lanes
from .._language.lanes import swap_bytes
from .._language.target import Target


class Loop(NamedTuple):
    """The dtypes that a kernel reads and writes."""

    inputs: tuple[DType, ...]
    outputs: tuple[DType, ...]


class OnBits(NamedTuple):
    """A rule on stored bits, made for each loop, for what depends on a dtype's format."""

    make: Callable[[Loop, Target], Callable[..., Lanes]]


Rule: TypeAlias = Callable[..., Lanes] | OnBits
"""A function in the kernel language from decoded lanes to a result, or to a tuple of results."""


@dataclass(frozen=True, eq=False)
class Rules:
    name: str
    by_group: Mapping[frozenset[DType], Rule]  # the first group with the first input's dtype wins
    cost: int = 0  # an element's arithmetic takes as long as moving this many bytes in cache
    # Each set of inputs that a variant may hold constant along a row. Others are spread in a buffer.
    constant_sets: tuple[tuple[int, ...], ...] = ((),)

    def find(self, dtype: DType) -> Rule | None:
        return next((rule for group, rule in self.by_group.items() if dtype in group), None)


def _cast(loop: Loop, target: Target) -> Callable[..., Lanes]:
    return cast(loop.inputs[0], loop.outputs[0], target)


CAST = Rules("cast", {EVERY: OnBits(_cast)})
SWAP_BYTES = Rules("swap_bytes", {EVERY: OnBits(lambda loop, target: swap_bytes)})
