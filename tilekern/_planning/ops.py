"""What the planner knows of an op."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._dtypes.table import DType, Group, row_for
from .._kernels.rules import Loop, Rules
from .promotion import Promotion, Request
from .reductions import Output


class Refusal(NamedTuple):
    """An error in the data of some inputs, which is looked for before anything is written."""

    positions: tuple[int, ...]
    rules: Rules
    message: str

    def loop(self, of: Loop, masks: list[DType]) -> Loop:
        return Loop((*(of.inputs[n] for n in self.positions), *masks), ())


class Choice(NamedTuple):
    """How an elementwise op is computed on operands of certain types."""

    loop: Loop
    rules: Rules
    refusal: Refusal | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Op:
    """An op with one setting of its options. Its identity is part of each of its programs' keys."""

    name: str
    geometry: object = None  # if specialized, all that it may be called on
    is_serial: bool = False  # for callers that have a thread on each core already

    def accepts(self, dtype: DType) -> bool:
        raise NotImplementedError


@dataclass(frozen=True, eq=False, kw_only=True)
class ReductionOp(Op):
    outputs: tuple[Output, ...]
    dtypes: Group
    allows_all_nan: bool = False

    def accepts(self, dtype: DType) -> bool:
        return dtype in self.dtypes


@dataclass(frozen=True, eq=False, kw_only=True)
class ElementwiseOp(Op):
    parameters: tuple[str, ...]  # the inputs' names
    results: int = 1
    scalars: tuple[int, ...] = ()  # the inputs that may have no axes
    indices: tuple[int, ...] = ()  # the inputs and results that are positions, not data
    compares: bool = False  # takes a Python integer exactly, even one beyond the dtype
    keeps_byte_order: bool = False  # that of `dtype`, in a new result

    def choose(self, request: Request) -> Choice:
        raise NotImplementedError

    def accepts(self, dtype: DType) -> bool:
        types = [int if n in self.indices else dtype.numpy for n in range(len(self.parameters))]
        try:
            self.choose(Request(self.name, types))
        except TypeError:
            return False
        return True


@dataclass(frozen=True, eq=False, kw_only=True)
class DeclaredOp(ElementwiseOp):
    rules: tuple[Rules, ...]  # the first that has a rule for the dtype serves it
    promotion: Promotion
    refusal: Refusal | None = None

    def choose(self, request: Request) -> Choice:
        for each in request.types:  # NumPy would order these, or take their truth
            if each is complex or (isinstance(each, np.dtype) and "complex" in each.type.__name__):
                self._rules_for(row_for(self.name, np.dtype(each)))
        loop, refusal = self.promotion(request), self.refusal
        applies = refusal and refusal.rules.find(loop.inputs[refusal.positions[0]])
        return Choice(loop, self._rules_for(loop.inputs[0]), refusal if applies else None)

    def _rules_for(self, dtype: DType) -> Rules:
        for rules in self.rules:
            if rules.find(dtype):
                return rules
        raise TypeError(
            f"{self.name}: dtype {dtype} is not supported; convert the operands to one that "
            "`tilekern ops` lists for it"
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class FusedOp(ElementwiseOp):
    digest: str  # of all that the function computes
    source: object = None  # the Python function, in the process that fused it
    import_path: str | None = None  # in a process that has only unpickled it
