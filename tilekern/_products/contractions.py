"""Every product as a *contraction*: each axis has a label, and those that the result lacks are summed."""

import collections
import itertools
import math
import string
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from numpy.exceptions import AxisError
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .keywords import CoreAxes

Shape: TypeAlias = tuple[int, ...]
Labels: TypeAlias = tuple[int, ...]
"""Axes that broadcast from the right have negative labels."""

_ROW, _TERM, _COL, _KEPT = range(4)  # The last is the axis of `keepdims`, which no operand has.
# For each generalized ufunc: the core axes of its two operands, and of its result.
CORES = {
    "matmul": ((_ROW, _TERM), (_TERM, _COL), (_ROW, _COL)),
    "matvec": ((_ROW, _TERM), (_TERM,), (_ROW,)),
    "vecmat": ((_TERM,), (_TERM, _COL), (_COL,)),
    "vecdot": ((_TERM,), (_TERM,), ()),
}


class Contraction(NamedTuple):
    inputs: tuple[Labels, ...]
    output: Labels
    extents: dict[int, int]

    @property
    def shape(self) -> Shape:
        return tuple(self.extents[each] for each in self.output)

    @property
    def is_view(self) -> bool:
        """Whether it has one operand and sums nothing."""
        return len(self.inputs) == 1 and {*self.inputs[0]} == {*self.output}


def contraction_of(
    name: str, option: Any, shapes: Sequence[Shape], out: Shape | None = None
) -> Contraction:
    """`option` is `einsum`'s subscripts, `vecdot`'s axis, `CoreAxes` or `tensordot`'s axes.

    Misfits are ValueErrors.
    """
    ranks = [*map(len, shapes)]
    if name == "einsum":
        inputs, output = _parsed(option, ranks)
    elif name in CORES:
        inputs, output = _of_ufunc(name, option, ranks, len(out or ()))
    else:
        inputs, output = _of_tensordot(ranks, _summed_axes(name, option, *ranks))
    extents: dict[int, int] = {}
    for labels, shape in zip(inputs, shapes, strict=True):
        own: dict[int, int] = {}
        for label, extent in zip(labels, shape, strict=True):
            known = extents.setdefault(label, extent)
            broadcasts = (name == "einsum" or label < 0) and 1 in (known, extent)
            if own.setdefault(label, extent) != extent or (known != extent and not broadcasts):
                raise ValueError(
                    f"{name}: shapes {' and '.join(map(str, shapes))} do not fit together: an axis has "
                    f"the extent {known} in one place and {extent} in another"
                )
            extents[label] = known if extent == 1 else extent
    if name in CORES and _KEPT in output:
        extents[_KEPT] = 1
    if out is not None and len(out) == len(output):  # The operands may broadcast to a ufunc's out.
        for label, extent in zip(output, out, strict=True):
            if name in CORES and label < 0 and extents.get(label, 1) == 1:
                extents[label] = extent
    found = Contraction(inputs, output, extents)
    if out is not None and out != found.shape:
        raise ValueError(f"{name}: out has shape {out}, but the result has shape {found.shape}")
    return found


def _broadcast(count: int) -> Labels:
    return tuple(range(-count, 0))


def _of_ufunc(
    name: str, option: Any, ranks: Sequence[int], out_rank: int
) -> tuple[tuple[Labels, ...], Labels]:
    *cores, kept = CORES[name]
    if name == "matmul":  # A vector lacks the row or the column.
        cores = [(_TERM,) if rank == 1 else core for core, rank in zip(cores, ranks, strict=True)]
        kept = tuple(each for each in kept if each in cores[0] + cores[1])
    places: list[Any] = [None if option is None else (option,)] * 2 + [None]
    if isinstance(option, CoreAxes):
        if len(option.axes) != 3 and (len(option.axes) != 2 or CORES[name][-1]):
            raise ValueError(f"{name}: axes must have an entry for each operand and for the result")
        places, kept = [*option.axes, None], (_KEPT,) if option.keepdims else kept
    inputs = []
    for number, (core, rank) in enumerate(zip(cores, ranks, strict=True)):
        if rank < len(core):
            raise ValueError(f"{name}: operand {number} has {rank} axes, which is too few")
        inputs.append(_placed(name, core, places[number], rank))
    count = max(out_rank - len(kept), *(sum(n < 0 for n in each) for each in inputs))
    return tuple(inputs), _placed(name, kept, places[2], count + len(kept))


def _placed(name: str, core: Labels, axes: Shape | None, rank: int) -> Labels:
    """Return the labels of an array that has its core at these axes, or else at the end."""
    labels = [*_broadcast(rank - len(core))]
    if axes is None:
        return *labels, *core
    if len(axes) != len(core):
        raise AxisError(f"{name}: axes has {axes} for an array with {len(core)} core axes")
    for axis, label in sorted(zip(normalize_axis_tuple(axes, rank), core, strict=True)):
        labels.insert(axis, label)
    return tuple(labels)


def _summed_axes(name: str, axes: Any, first: int, second: int) -> list[tuple[int, int]]:
    if name != "tensordot":
        other = max(second - 2, 0) if name == "dot" else second - 1
        return [(first - 1, other)] if first and second else []
    sides = (range(-axes, 0), range(axes)) if type(axes) is int else axes
    own, others = ([each] if type(each) is int else each for each in sides)
    return [
        (normalize_axis_index(a, first), normalize_axis_index(b, second))
        for a, b in zip(own, others, strict=True)
    ]


def _of_tensordot(
    ranks: Sequence[int], summed: list[tuple[int, int]]
) -> tuple[tuple[Labels, ...], Labels]:
    partners = {b: a for a, b in summed}
    first = tuple(range(ranks[0]))
    second = tuple(partners.get(n, ranks[0] + n) for n in range(ranks[1]))
    return (first, second), tuple(n for n in first + second if n not in partners.values())


def _parsed(subscripts: str, ranks: Sequence[int]) -> tuple[tuple[Labels, ...], Labels]:
    """NumPy has accepted the subscripts for these ranks."""
    left, arrow, right = subscripts.replace(" ", "").partition("->")

    def labels(factor: str, count: int) -> Labels:
        before, dots, after = factor.partition("...")
        return *map(ord, before), *_broadcast(count if dots else 0), *map(ord, after)

    factors = zip(left.split(","), ranks, strict=True)
    inputs = tuple(labels(factor, rank - len(factor) + len("...")) for factor, rank in factors)
    if not arrow:
        right = "..." + "".join(sorted(n for n in string.ascii_letters if left.count(n) == 1))
    return inputs, labels(right, max(sum(n < 0 for n in each) for each in inputs))


def long_labels(labels: Labels, shape: Shape) -> Labels:
    """Return those along which an operand changes."""
    pairs = zip(labels, shape, strict=True)
    return tuple(dict.fromkeys(label for label, extent in pairs if extent > 1))


class Pair(NamedTuple):
    """One product of two factors. Its result is the next factor after the operands and earlier results."""

    first: int
    second: int
    kept: Labels
    summed: Labels


def pairs_for(
    factors: Sequence[Labels], output: Labels, extents: Mapping[int, int]
) -> Iterator[Pair]:
    """Yield the product with the least work, or else the smallest result, until one factor is left."""
    left, numbers = dict(enumerate(factors)), itertools.count(len(factors))

    def pair_of(first: int, second: int) -> Pair:
        both = left[first] + left[second]
        labels = dict.fromkeys(both)
        needed = {each for each in labels if uses[each] > both.count(each)}
        kept = output if len(left) == 2 else tuple(each for each in labels if each in needed)
        return Pair(first, second, kept, tuple(each for each in labels if each not in needed))

    def cost(pair: Pair) -> tuple[int, int]:
        size, depth = (math.prod(extents[n] for n in each) for each in pair[2:])
        return size * depth, size

    while len(left) > 1:
        uses = collections.Counter(itertools.chain(output, *left.values()))
        best = min(itertools.starmap(pair_of, itertools.combinations(left, 2)), key=cost)
        del left[best.first], left[best.second]
        left[next(numbers)] = tuple(each for each in best.kept if extents[each] > 1)
        yield best
