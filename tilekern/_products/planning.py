"""From a call's dtypes, shapes and strides to the launches that compute it. Plans are cached by those."""

import functools
import itertools
import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._blocks.layout import Layout
from .._call.function import Function
from .._ir.dtypes.table import DType, row_for
from .._ir.products import Factor
from .contractions import Contraction, Labels, Pair, Shape, pairs_for
from .passes import intermediate_dtype, multiplying, rounded_for


class Described(NamedTuple):
    """An array. A quantized one has the dtype of its scales, and the strides of its positions."""

    dtype: np.dtype[Any]
    shape: Shape
    strides: Shape
    layout: Layout | None = None


class Launch(NamedTuple):
    """Its result is the next source, after the operands, a 1 and the earlier results."""

    function: Function
    first: int
    second: int
    depth: int
    space: bytes
    result: Described


class Copy(NamedTuple):
    """A source's elements, at these extents and strides, go into the next source in C order."""

    source: int
    shape: Shape
    strides: Shape


class _Operand(NamedTuple):
    number: int
    factor: Factor
    strides: dict[int, int]  # Of the labels along which it changes.


def dense(dtype: np.dtype[Any], shape: Shape, order: Sequence[int]) -> Described:
    """`order` has the axes from the outermost in."""
    strides, size = [0] * len(shape), dtype.itemsize
    for axis in reversed(order):
        strides[axis], size = size, size * max(shape[axis], 1)
    return Described(dtype, shape, tuple(strides))


def strides_by_label(labels: Labels, array: Described) -> dict[int, int]:
    """A label that is repeated follows the diagonal."""
    strides: dict[int, int] = {}
    for label, extent, stride in zip(labels, array.shape, array.strides, strict=True):
        if extent > 1:
            strides[label] = strides.get(label, 0) + stride
    return strides


class Planner:
    """No extent is zero."""

    def __init__(
        self,
        contraction: Contraction,
        operands: Sequence[Described],
        out: Described,
        conjugates: bool,
    ) -> None:
        self.steps: list[Launch | Copy] = []
        self._extents, self._conjugates = contraction.extents, conjugates
        self._count, result = len(operands) + 1, row_for("product", out.dtype)
        self.between = intermediate_dtype(result)
        self._one = _Operand(len(operands), Factor(self.between), {})
        sources = [
            _Operand(n, rounded_for(_factor_of(each), result), strides_by_label(labels, each))
            for n, (labels, each) in enumerate(zip(contraction.inputs, operands, strict=True))
        ]
        sources += [self._one] * (len(sources) == 1)
        pairs = [
            *pairs_for([(*each.strides,) for each in sources], contraction.output, self._extents)
        ]
        for pair in pairs:
            to = out if pair is pairs[-1] else self._temporary(pair.kept, self.between)
            sources.append(self._product(sources[pair.first], sources[pair.second], pair, to))

    def _size(self, labels: Any) -> int:
        return math.prod(self._extents[each] for each in labels)

    def _temporary(self, labels: Labels, dtype: DType) -> Described:
        return dense(dtype.numpy, tuple(self._extents[n] for n in labels), range(len(labels)))

    def _add(self, step: Launch | Copy, factor: Factor, labels: Labels, to: Described) -> _Operand:
        self.steps.append(step)
        self._count += 1
        return _Operand(self._count - 1, factor, strides_by_label(labels, to))

    def _product(self, a: _Operand, b: _Operand, pair: Pair, to: Described) -> _Operand:
        """A kernel sums along one stride.

        If the summed axes cannot be merged into one, sum the longest first and the others in a second launch.
        Copy the factors instead if that takes less memory.
        """
        larger = max(a, b, key=lambda source: self._size(source.strides))
        summed = tuple(sorted(pair.summed, key=lambda n: -abs(larger.strides.get(n, 0))))
        scattered = [each for each in (a, b) if not self._has_one_stride(each, summed)]
        if not scattered:
            return self._launch(a, b, pair.kept, summed, to)
        longest = max(reversed(summed), key=self._extents.__getitem__)
        rest = tuple(each for each in summed if each != longest)
        copied = sum(self._size({*each.strides, *summed}) for each in scattered)
        if copied < self._size(pair.kept + rest) and not any(
            each.factor.format for each in scattered
        ):
            a, b = (self._copy(each, summed) if each in scattered else each for each in (a, b))
            return self._launch(a, b, pair.kept, summed, to)
        sums = self._temporary(pair.kept + rest, self.between)
        partial = self._launch(a, b, pair.kept + rest, (longest,), sums)
        return self._launch(partial, self._one, pair.kept, rest, to)

    def _has_one_stride(self, source: _Operand, labels: Labels) -> bool:
        stride = functools.partial(_stride, source)
        pairs = itertools.pairwise(labels)
        return all(stride(outer) == stride(inner) * self._extents[inner] for outer, inner in pairs)

    def _copy(self, source: _Operand, summed: Labels) -> _Operand:
        labels = tuple(each for each in source.strides if each not in summed) + summed
        to = self._temporary(labels, source.factor.dtype)
        copy = Copy(source.number, to.shape, tuple(_stride(source, each) for each in labels))
        return self._add(copy, source.factor, labels, to)

    def _launch(
        self, a: _Operand, b: _Operand, kept: Labels, summed: Labels, to: Described
    ) -> _Operand:
        """The space has the words that the runtime's `take_given` reads."""
        offsets, columns = [0], [dict[int, int]()]
        for source in a, b:
            others = source.factor.operands - 2
            offsets += [0, _stride(source, summed[-1]) if summed else 0, *[0] * others]
            columns += [source.strides] * 2 + [{}] * others
        columns.append(strides_by_label(kept, to))
        words = [len(kept), *offsets, 0]
        for label in kept:
            words += [self._extents[label], 0, *(each.get(label, 0) for each in columns)]
        dtype, conjugates = (
            row_for("product", to.dtype),
            self._conjugates and a.factor.dtype.parts > 1,
        )
        function = multiplying(a.factor, b.factor, dtype, conjugates)
        space = struct.pack(f"{len(words)}q", *words)
        launch = Launch(function, a.number, b.number, self._size(summed), space, to)
        return self._add(launch, Factor(dtype), kept, to)


def _stride(source: _Operand, label: int) -> int:
    return source.strides.get(label, 0)


def _factor_of(array: Described) -> Factor:
    return Factor(row_for("product", array.dtype), array.layout and array.layout.format)
