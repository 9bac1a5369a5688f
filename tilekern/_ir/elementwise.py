"""How a call of an elementwise op becomes one node: the one dtype rule of calls, fusion and builds."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .building import BOOL, HELD_AS, Builder, Value, constant
from .dtypes.table import DType, row_for
from .ops import Options
from .promotion import Promotion, Request
from .rules import IS_NEGATIVE, SELECT, Loop, Rules


class Primitive(NamedTuple):
    """An expansion."""

    name: str
    rules: Mapping[str, Rules]  # by precision
    promotion: Promotion
    compare: Callable[[Any, Any], Any] | None = None
    not_negative: tuple[int, str] | None = None  # an input that as an integer may not be, and why

    def __call__(self, graph: Builder, args: Sequence[Value], options: Options) -> Sequence[Value]:
        types = [each.type for each in args]
        for each in types:  # NumPy would order these, or take their truth
            if each is complex or (isinstance(each, np.dtype) and "complex" in each.type.__name__):
                self._rules_for(row_for(self.name, np.dtype(each)), options)
        casting = options.get("casting", "same_kind")
        loop = self.promotion(
            Request(self.name, types, options["out"], options.get("dtype"), casting)
        )
        rules = self._rules_for(loop.inputs[0], options)
        if self.compare and loop.inputs[0].kind in ("int", "uint") and any(t is int for t in types):
            return self._compare_exactly(graph, rules, loop, args)
        if self.not_negative:
            position, message = self.not_negative
            value, dtype = args[position], loop.inputs[position]
            is_known = value.type is int and value.number is not None and not dtype.is_narrow
            if dtype.kind == "int" and not (is_known and value.number >= 0):
                (is_negative,) = graph.apply(IS_NEGATIVE, Loop((dtype,), (BOOL,)), [value])
                graph.refuse(is_negative, ValueError, message)
        return graph.apply(rules, loop, args)

    def _rules_for(self, dtype: DType, options: Options) -> Rules:
        for precision in (options.get("precision", "high"), "high"):
            if precision in self.rules and self.rules[precision].find(dtype):
                return self.rules[precision]
        raise TypeError(
            f"{self.name}: dtype {dtype} is not supported; convert the operands to one that "
            "`tilekern ops` lists for it"
        )

    def _compare_exactly(
        self, graph: Builder, rules: Rules, loop: Loop, args: Sequence[Value]
    ) -> Sequence[Value]:
        """A Python integer may lie beyond the dtype. It then compares alike with every element."""
        assert self.compare is not None
        low, high = loop.inputs[0].limits
        for n, each in enumerate(args):
            if each.choice:
                condition, *branches = each.choice
                sides = ([*args[:n], branch, *args[n + 1 :]] for branch in branches)
                answers = [self._compare_exactly(graph, rules, loop, side)[0] for side in sides]
                values = [Value(BOOL.numpy, condition), *answers]
                return graph.apply(SELECT, Loop((BOOL,) * 3, (BOOL,)), values)
        numbers = [each.number if each.type is int else None for each in args]
        if any(each is not None and not low <= each <= high for each in numbers):
            return [constant(np.bool_(self.compare(*(low if n is None else n for n in numbers))))]
        if any(each.ref is not None and each.is_weak for each in args):
            own = loop.inputs[0] if loop.inputs[0].bits == 64 else HELD_AS[int]
            dtypes = (HELD_AS[int] if each.ref and each.is_weak else own for each in args)
            loop = loop._replace(inputs=tuple(dtypes))
        return graph.apply(rules, loop, args)
