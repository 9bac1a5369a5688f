"""Records the pure part of a block: what it reads and computes, and the guards on that."""

import math
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from ..program.errors import STEP_ERRORS, is_from_signal_handler
from ..program.instructions import (
    Compute,
    Constant,
    Guard,
    Keywords,
    Operand,
    Polynomial,
    Register,
    Relation,
    Terms,
    registers_in,
)
from ..program.sites import Site
from ..report import Step
from .stops import Fallback, silently
from .symbols import Symbolic
from .values import Ref, Value, Virtual

_TESTS: dict[Relation, Callable[..., object]] = {
    Relation.IS: operator.is_,
    Relation.EQUALS: operator.eq,
    Relation.LESS: operator.lt,
    Relation.IN: lambda item, container: item in container,
    Relation.HAS: lambda array, layout: layout.is_that_of(array),
}
_VARIABLE = Ref, Symbolic, Virtual
_UNBOUNDED = -math.inf, math.inf


class Recorder:
    def __init__(self, site: Site, inputs: Sequence[object], unshared: Sequence[int] = ()) -> None:
        self.site = site
        self.instructions: list[Compute | Guard] = []
        self.may_warn = False
        # What `profile` calls the instructions in which NumPy works on whole arrays, by their results.
        self.steps: dict[Register, Step] = {}
        # Only this list holds the call's objects, so that `close` frees them at once.
        self._examples = list(inputs)
        self._refs = [Ref(Register(n), n, False) for n in range(len(inputs))]
        self.inputs = self._refs.copy()
        self.unshared = {self.inputs[n] for n in unshared}  # Nothing but the state holds these.
        self._computed: dict[Hashable, Ref] = {}
        self._guarded: set[Hashable] = set()
        self._bounds: dict[int, tuple[float, float]] = {}
        self._extents: dict[int, int] = {}
        self._optional: set[Register] = set()

    def close(self) -> None:
        self._examples.clear()

    def mark(self) -> tuple[Any, ...]:
        tables = self.instructions, self._computed, self._guarded, self._bounds, self._extents
        return [table.copy() for table in tables], [ref.kind for ref in self._refs]

    def go_back(self, mark: tuple[Any, ...]) -> None:
        """Forget all that has been recorded since the mark. No value from since then may be used again."""
        tables, kinds = mark
        self.instructions, self._computed, self._guarded, self._bounds, self._extents = (
            table.copy() for table in tables
        )
        for ref, kind in zip(self._refs, kinds, strict=False):
            ref.kind = kind

    def register(self, example: object = None, source: int = 0, is_fixed: bool = False) -> Ref:
        self._examples.append(example)
        self._refs.append(Ref(Register(len(self._refs)), source, is_fixed))
        return self._refs[-1]

    def example(self, value: Value) -> object:
        """Return the object of the present call. Whatever is learned from it must be guarded."""
        if isinstance(value, Ref):
            return self._examples[value.register.number]
        if type(value) is tuple and not is_constant(value):
            return tuple(map(self.example, value))
        if type(value) is slice and not is_constant(value):
            return slice(*map(self.example, (value.start, value.stop, value.step)))
        return value.example if isinstance(value, Symbolic) else value

    def operand(self, value: Value) -> Operand:
        if isinstance(value, Ref):
            return value.register
        if isinstance(value, Symbolic):
            return Polynomial(value.terms)
        if isinstance(value, Virtual):
            raise Fallback(f"a new {value.kind.__name__} as an argument")
        if is_constant(value):
            return Constant(value)
        if isinstance(value, slice):
            return self.compute(slice, value.start, value.stop, value.step).register
        assert isinstance(value, tuple)
        return tuple(map(self.operand, value))

    def compute(
        self,
        function: Callable[..., object],
        *args: Value,
        keywords: Mapping[str, Value] | None = None,
        is_shared: Callable[[object], bool] = lambda result: True,
    ) -> Ref:
        """Record a call that changes nothing. A later equal call shares its result if `is_shared`.

        If it raises, that is guarded, and the step falls back so that the real call raises.
        """
        keywords = keywords or {}
        operands = tuple(map(self.operand, args))
        named = tuple((name, self.operand(each)) for name, each in keywords.items())
        if ref := self._computed.get(key := _key_of(function, operands, named)):
            return ref
        try:
            examples = {name: self.example(each) for name, each in keywords.items()}
            result = function(*map(self.example, args), **examples)
        except STEP_ERRORS as error:
            if is_from_signal_handler(error):
                raise
            self.test(self.compute(_raises, function, *args, keywords=keywords), Relation.IS, True)
            raise silently() from None
        path = [id(function), *(_source_of(each) for each in args)]
        is_fixed = all(self._refs[n].is_fixed for n in registers_in((operands, named)))
        ref = self.register(result, hash(tuple(path)), is_fixed)
        self.instructions.append(Compute(ref.register, function, operands, named))
        if is_shared(result):
            self._computed[key] = ref
        return ref

    def earlier(self, function: Callable[..., object], *args: Value) -> Compute | None:
        """Return the instruction of a call if it has been recorded."""
        operands = tuple(map(self.operand, args))
        ref = self._computed.get(_key_of(function, operands, ()))
        return Compute(ref.register, function, operands) if ref else None

    def compute_if_used(self, function: Callable[..., object], *args: Value) -> Ref:
        """Like `compute`, for a call that cannot fail. The block omits it if nothing needs its result."""
        ref = self.compute(function, *args)
        self._optional.add(ref.register)
        return ref

    def needed_for(self, later: object) -> list[Compute | Guard]:
        """Return the instructions to keep, given all that comes after them."""
        if not self._optional:
            return self.instructions
        used, kept = set(registers_in(later)), []
        for each in reversed(self.instructions):
            is_optional = isinstance(each, Compute) and each.result in self._optional
            if not is_optional or each[0].number in used:
                used.update(registers_in(each))
                kept.append(each)
        return kept[::-1]

    def test(self, left: Value, relation: Relation, right: Value) -> bool:
        """Return whether the relation holds in the present call, and guard that."""
        holds = bool(_TESTS[relation](self.example(left), self.example(right)))
        key = self.operand(left), relation, self.operand(right)
        is_known = relation is not Relation.IN and type(key[0]) is type(key[2]) is Constant
        if not (is_known or (relation is Relation.IS and left is right) or key in self._guarded):
            self._guarded.add(key)
            self.instructions.append(Guard(*key, holds))
        return holds

    def pin(self, ref: Ref, relation: Relation = Relation.IS) -> object:
        """Specialize the block for this very object or value, and return it as a constant."""
        example = self.example(ref)
        self.test(ref, relation, example)
        return example

    # Integers.

    def _symbol(self, ref: Ref) -> int:
        return Symbolic((((ref.register.number,), 1),), self.example(ref), self)  # type: ignore[arg-type]

    def integer(self, ref: Ref) -> int:
        """Return an int's value. One that is fixed stays a constant until it is seen to change."""
        example = self.example(ref)
        assert type(example) is int
        if ref.is_fixed and not self.site.varies(ref.source, example):
            self.pin(ref, Relation.EQUALS)
            return example
        return self._symbol(ref)

    def extent(self, owner: Ref, index: int) -> int:
        """Return an item of a shape or of strides. The caller guards the whole tuple at once."""
        example: int = self.example(owner)[index]  # type: ignore[index]
        if not self.site.varies((owner.source, index), example) or 0 <= example < 2:
            return example
        if example not in self._extents:  # Extents that are equal now are assumed to stay equal.
            ref = self.compute(operator.getitem, owner, index)
            ref.is_fixed = True
            self._extents[example] = self._symbol(ref)
            _ = self._extents[example] > 1  # This one guard settles most later comparisons.
        return self._extents[example]

    def length(self, container: Value) -> int:
        ref = self.compute(len, container)
        ref.is_fixed = True
        return self.integer(ref)

    def is_fixed(self, value: Value) -> bool:
        return all(self._refs[n].is_fixed for n in registers_in(self.operand(value)))

    def opaque(self, function: Callable[[int, int], int], a: int, b: int) -> int:
        ref = self.compute(function, a, b)
        return self._symbol(ref)

    def decide(self, difference: Symbolic, relation: Relation) -> bool:
        low, high = self._range_of(difference.terms)
        if high < 0 or low > 0 or low == high or (low == 0 and relation is Relation.LESS):
            return bool(_TESTS[relation](difference.example, 0))
        constant = dict(difference.terms).get((), 0)
        holds = self.test(difference - constant, relation, -constant)
        (factors, coefficient), *others = reversed(difference.terms)
        if len(factors) == 1 == abs(coefficient) and len(others) == bool(constant):
            self._narrow(factors[0], coefficient, constant, relation, holds)
        return holds

    def _narrow(
        self, number: int, sign: int, constant: int, relation: Relation, holds: bool
    ) -> None:
        """Note the bounds that follow from `sign * register + constant` compared with zero."""
        ends: tuple[float, float]
        if relation is Relation.LESS:
            ends = (-math.inf, -constant - 1) if holds else (-constant, math.inf)
        else:
            ends = (-constant, -constant) if holds else _UNBOUNDED
        low, high = sorted(sign * each for each in ends)
        old = self._bounds.get(number, _UNBOUNDED)
        self._bounds[number] = max(low, old[0]), min(high, old[1])

    def _range_of(self, terms: Terms) -> tuple[float, float]:
        low: float = 0
        high: float = 0
        for factors, coefficient in terms:
            bounds = [self._bounds.get(n, _UNBOUNDED) for n in factors]
            if len(bounds) > 1 and min(each[0] for each in bounds) <= 0:
                return _UNBOUNDED
            ends = [coefficient * math.prod(each[side] for each in bounds) for side in (0, 1)]
            low, high = low + min(ends), high + max(ends)
        return low, high


def is_constant(value: Value) -> bool:
    if type(value) is tuple:
        return all(map(is_constant, value))
    if type(value) is slice:
        return is_constant((value.start, value.stop, value.step))
    return not issubclass(type(value), _VARIABLE)


def _key_of(function: object, operands: tuple[Operand, ...], keywords: Keywords) -> Hashable:
    """Equal indices are one, though they are two tuples."""
    index = operands[-1] if function is operator.getitem else None
    if type(index) is Constant and type(index.value) is tuple:
        operands = operands[0], tuple(map(Constant, index.value))
    return id(function), operands, keywords


def _source_of(value: Value) -> Hashable:
    if isinstance(value, Ref):
        return value.source
    return value if type(value) in (int, str) else id(value) if type(value) is dict else None


def _raises(function: Callable[..., object], /, *args: object, **keywords: object) -> bool:
    try:
        function(*args, **keywords)
    except STEP_ERRORS as error:
        if is_from_signal_handler(error):
            raise
        return True
    return False
