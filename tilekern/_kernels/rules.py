"""What an elementwise op computes, as the loop template needs it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from .._dtypes.casts import cast
from .._dtypes.codecs import codec
from .._dtypes.table import EVERY, DType, Group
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
"""A function in the kernel language from decoded lanes to a result, or to a tuple of results.

In a loop without outputs it returns a mask, and the kernel refuses the data if any lane is set.
"""


@dataclass(frozen=True, eq=False)
class Rules:
    name: str
    by_group: Mapping[Group, Rule]  # the first group with the first input's dtype wins
    cost: int = 0  # an element's arithmetic takes as long as moving this many bytes in cache
    # Each set of inputs that a variant may hold constant along a row. Others are spread in a buffer.
    constant_sets: tuple[tuple[int, ...], ...] = ((),)

    def find(self, dtype: DType) -> Rule | None:
        return next((rule for group, rule in self.by_group.items() if dtype in group), None)


def refusing(name: str, on: Group, is_refused: Callable[[Lanes], Lanes]) -> Rules:
    """Rules that test one input, and only where a second is true if there is one."""

    def make(loop: Loop, target: Target) -> Callable[..., Lanes]:
        decode = codec(loop.inputs[0], target).decode
        if len(loop.inputs) == 1:
            return lambda bits: is_refused(decode(bits))
        return lambda bits, wanted: is_refused(decode(bits)) & (wanted != 0)

    return Rules(name, {on: OnBits(make)})


def _casts(name: str, saturate: bool) -> Rules:
    rule = OnBits(lambda loop, target: cast(loop.inputs[0], loop.outputs[0], saturate, target))
    return Rules(name, {EVERY: rule})


CAST, SATURATING_CAST = _casts("cast", False), _casts("saturating_cast", True)
SWAP_BYTES = Rules("swap_bytes", {EVERY: OnBits(lambda loop, target: swap_bytes)})
