"""From a typed graph to rules for the elementwise loop template."""

import functools
import hashlib
import itertools
import operator
from collections.abc import Callable
from typing import Any

from .._dtypes.casts import cast
from .._dtypes.codecs import codec
from .._dtypes.table import DTYPES, EVERY, DType
from .._kernels.rules import Loop, OnBits, Rules
from .._language.lanes import Composition, like, select
from .._language.target import Target
from .._planning.ops import Choice, Refusal
from .dtypes import Typed, declared_op
from .graph import CONSTANT, OPERAND, SELECT
from .unary import UNARY

_ALL_SUBSETS_UP_TO = (
    3  # operands; beyond, only the last few may be constant, or variants would double with each
)


def choice_for(name: str, typed: list[Typed], result: DType) -> Choice:
    _check_constants(name, typed)
    loop = Loop(tuple(each.dtype for each in typed if each.node.op == OPERAND), (result,))
    # Narrow floats are all float32 inside, so they are left to the loop's name.
    steps = [(each.node, _computed(each).inputs, _computed(each).outputs) for each in typed]
    digest = hashlib.sha256(repr(steps).encode()).hexdigest()[:24]
    rule = OnBits(lambda loop, target: _Assembler(typed, loop, target).result())
    rules = Rules(
        f"fused_{digest}", {EVERY: rule}, sum(map(_cost, typed)), _constant_sets(len(loop.inputs))
    )

    refusal = None
    if refusing := [each for each in typed if _may_refuse(each, typed)]:
        test = OnBits(lambda loop, target: _Assembler(typed, loop, target).any_refused(refusing))
        own = declared_op(refusing[0].node).refusal
        assert own is not None
        positions = tuple(range(len(loop.inputs)))
        refusal = Refusal(positions, Rules(f"fused_{digest}_refuses", {EVERY: test}), own.message)
    return Choice(loop, rules, refusal)


def _computed(each: Typed) -> Loop:
    """Narrow floats stay in float32, but where their format is the op's very subject."""
    if each.node.op == "nextafter":
        return each.loop
    inputs, outputs = (
        tuple(d.compute_dtype if d.format else d for d in side) for side in each.loop
    )
    return Loop(inputs, each.loop.outputs if each.node.op == "astype" else outputs)


def _check_constants(name: str, typed: list[Typed]) -> None:
    for each in typed:
        for n, dtype in zip(each.node.args, each.loop.inputs, strict=True):
            value, (low, high) = typed[n].node.value, dtype.compute_dtype.limits
            if (
                typed[n].type is int
                and value is not None
                and dtype.kind in ("int", "uint")
                and not low <= value <= high
            ):
                raise OverflowError(
                    f"{name}: Python integer {value} out of bounds for {dtype}; convert the operands"
                )


def _cost(each: Typed) -> int:
    if each.node.op in (OPERAND, CONSTANT, SELECT) or not each.varies:
        return 0
    cost: int = (UNARY.get(each.node.op) or declared_op(each.node).rules[0]).cost
    return cost


def _constant_sets(count: int) -> tuple[tuple[int, ...], ...]:
    if count > _ALL_SUBSETS_UP_TO:
        return tuple(tuple(range(count - n, count)) for n in range(count))
    return tuple(held for n in range(count) for held in itertools.combinations(range(count), n))


def _may_refuse(each: Typed, typed: list[Typed]) -> bool:
    if each.node.op != "power" or each.dtype.kind != "int":
        return False
    exponent = typed[each.node.args[1]].node.value
    return exponent is None or exponent < 0


class _Assembler:
    """Lists the calls that compute every node. LLVM drops those that nothing uses."""

    def __init__(self, typed: list[Typed], loop: Loop, target: Target) -> None:
        self._typed, self._loop, self._target = typed, loop, target
        self._calls: list[tuple[Any, ...]] = []
        self._values: list[int] = []
        for each in typed:
            self._values.append(self._node(each))

    def result(self) -> Callable[..., Any]:
        (dtype,), last = self._loop.outputs, self._typed[-1]
        self._call(
            cast(_computed(last).outputs[0].compute_dtype, dtype, False, self._target),
            self._encoded(self._values[-1], last.dtype.compute_dtype),
        )
        return Composition(self._calls)

    def any_refused(self, powers: list[Typed]) -> Callable[..., Any]:
        masks = []
        for each in powers:
            mask = self._call(
                operator.lt, self._as(each.node.args[1], each.dtype), Composition.Literal(0)
            )
            masks.append(
                mask
                if each.node.guard is None
                else self._call(operator.and_, mask, self._values[each.node.guard])
            )
        refused = functools.reduce(functools.partial(self._call, operator.or_), masks)
        operands = sum(each.node.op == OPERAND for each in self._typed)
        has_mask = len(self._loop.inputs) > operands
        self._call(
            operator.and_, refused, self._decoded(operands, DTYPES["bool"]) if has_mask else refused
        )
        return Composition(self._calls)

    def _call(self, function: Any, *args: Any) -> int:
        self._calls.append((function, *args))
        return len(self._loop.inputs) + len(self._calls) - 1

    def _decoded(self, bits: int, dtype: DType) -> int:
        return self._call(codec(dtype, self._target).decode, bits)

    def _encoded(self, value: int, dtype: DType) -> int:
        return self._call(codec(dtype, self._target).encode, value)

    def _as(self, node: int, dtype: DType) -> int:
        """A constant is made in the dtype that it is used in."""
        value = self._typed[node].node.value
        if value is None:
            return self._call(dtype.compute, self._values[node])
        number = (
            float(value) if dtype.format else bool(value) if dtype.kind == "bool" else int(value)
        )
        return self._call(like, self._call(dtype.compute, 0), Composition.Literal(number))

    def _node(self, each: Typed) -> int:
        node, loop = each.node, _computed(each)
        if node.op in (OPERAND, CONSTANT):
            return (
                self._decoded(node.setting, self._loop.inputs[node.setting])
                if node.op == OPERAND
                else -1
            )
        args = [self._as(*pair) for pair in zip(node.args, loop.inputs, strict=True)]
        if node.op == SELECT:
            return self._call(select, *args)
        rule: Any
        if unary := UNARY.get(node.op):
            rule = unary.rule if loop.inputs[0].format else unary.on_integers or unary.rule
        else:
            rule = next(
                filter(None, (rules.find(loop.inputs[0]) for rules in declared_op(node).rules))
            )
        (result,) = loop.outputs
        if isinstance(rule, OnBits):
            bits = map(self._encoded, args, loop.inputs)
            return self._decoded(self._call(rule.make(loop, self._target), *bits), result)
        value = self._call(rule, *args)
        return self._decoded(self._encoded(value, result), result) if result.is_narrow else value
