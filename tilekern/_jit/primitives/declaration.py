"""What a primitive is, and how its two lowerings reach the registry."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ..._ir.recipes import Step
from ..tracer.effects import LoopRule, SomeRule, entry_for, models
from . import bounds, references
from .references import Args, Array, Box, Value


@dataclass(eq=False)
class Primitive:
    """One kind of array op. A function of NumPy's that is no form of one is written in the library."""

    name: str
    ops: str = ""
    """The ops of tilekern's that stand for NumPy's functions of the same names."""
    steps: str = ""
    """The private steps of a recipe that it adds."""
    reference: Callable[[Step, Args, Box], Value] = references.of_map
    bound: Callable[[Step, bounds.Inputs, Array, Box], bounds.Bounded] = bounds.of_map
    takes_memmaps: bool = False
    """Its results are the same for a memory map as for a plain array."""
    takes_narrow: bool = True
    """Its lowering for loops has NumPy's bits on narrow floats too."""
    forms: dict[int, object] = field(default_factory=dict)
    """The callables that it has rules for, by their identities. A test checks that no others have any."""

    def in_groups(
        self, *functions: object, is_first: bool = False
    ) -> Callable[[SomeRule], SomeRule]:
        """Add a rule that turns these calls into nodes of the block's graph."""
        self.forms |= {id(function): function for function in functions}
        return models(*functions, is_first=is_first)

    def in_loops(
        self, *functions: object, takes_lazies: bool = False
    ) -> Callable[[SomeRule], SomeRule]:
        """Add a rule that turns these calls into instructions of a listing."""
        self.forms |= {id(function): function for function in functions}

        def register(rule: SomeRule) -> SomeRule:
            for function in functions:
                lowering = LoopRule(rule, takes_lazies, self.takes_memmaps, self.takes_narrow)
                entry_for(function).loop_rules.append(lowering)
            return rule

        return register
