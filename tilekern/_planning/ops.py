"""What the planner knows of an op."""

from dataclasses import dataclass
from typing import NamedTuple

from .._dtypes.table import DType, Group
from .._kernels.rules import Rules
from .promotion import Promotion
from .reductions import Output


class Refusal(NamedTuple):
    """An error in the data of one input, which is looked for before anything is written."""

    position: int
    rules: Rules
    message: str


@dataclass(frozen=True, eq=False)
class ElementwiseOp:
    name: str
    parameters: tuple[str, ...]  # the inputs' names
    rules: tuple[Rules, ...]  # the first that has a rule for the dtype serves it
    promotion: Promotion
    results: int = 1
    scalars: tuple[int, ...] = ()  # the inputs that may have no axes
    indices: tuple[int, ...] = ()  # the inputs and results that are positions, not data
    refusal: Refusal | None = None
    compares: bool = False  # takes a Python integer exactly, even one beyond the dtype
    keeps_byte_order: bool = False  # that of `dtype`, in a new result
    geometry: object = None  # if specialized, all that it may be called on

    def rules_for(self, dtype: DType) -> Rules | None:
        return next((rules for rules in self.rules if rules.find(dtype)), None)


@dataclass(frozen=True, eq=False)
class ReductionOp:
    name: str
    outputs: tuple[Output, ...]
    dtypes: Group
    geometry: object = None


Op = ElementwiseOp | ReductionOp
