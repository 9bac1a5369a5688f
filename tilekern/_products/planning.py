"""From a call's dtypes, shapes and strides to the launches that compute it. Plans are cached by those."""

import functools
import itertools
import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._blocks.layout import Layout
from .._call.function import Function
from .._ir.dtypes.table import DType, row_for
from .._ir.products import Factor
from .contractions import Contraction, Labels, Pair, Shape, pairs_for
from .passes import intermediate_dtype, multiplying, rounded_for

_PIECE_BYTES = 1 << 20  # Of the partial sums that are held at a time.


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


class Pass(NamedTuple):
    """A product of two factors, on any part of its result. Its lists have an item for each operand."""

    function: Function
    depth: int
    offsets: list[int]
    strides: list[dict[int, int]]

    def space(
        self,
        extents: Mapping[int, int],
        start: Sequence[tuple[int, int]] = (),
        moved: range = range(0),
    ) -> bytes:
        """Return the words that the runtime's `take_given` reads. The `moved` operands begin at `start`."""
        words = [len(extents), *self.offsets]
        for n in moved:
            words[1 + n] += sum(self.strides[n].get(label, 0) * index for label, index in start)
        for label, extent in extents.items():
            words += [extent, 0, *[each.get(label, 0) for each in self.strides]]
        return struct.pack(f"{len(words)}q", *words)


class Pieces(NamedTuple):
    """A sum in two passes, for a piece of the result at a time. The result is the next source."""

    first: int
    second: int
    one: int
    inner: Pass  # From the factors to the partial sums.
    outer: Pass  # From those to the result.
    whole: dict[int, int]  # The extents of the partial sums, if they were all held.
    piece: dict[int, int]  # Those of a piece of the result.
    sums: Described
    result: Described

    def spaces(self) -> Iterator[tuple[bytes, bytes]]:
        """Yield those of both passes. Every piece has its partial sums in the same place."""
        factors, out = range(len(self.inner.offsets) - 1), range(len(self.outer.offsets))[-1:]
        starts = (range(0, self.whole[label], extent) for label, extent in self.piece.items())
        for indices in itertools.product(*starts):
            start = [*zip(self.piece, indices, strict=True)]
            own = {n: min(self.piece[n], self.whole[n] - index) for n, index in start}
            yield (
                self.inner.space(self.whole | own, start, factors),
                self.outer.space(own, start, out),
            )


class ZeroParts(NamedTuple):
    """Mends the last result, a complex product with a real factor.

    NumPy gives that factor imaginary parts of zero, which make NaNs of the other's infinities. The kernels
    skip those products. The steps compute them, with a zero in place of the 1, if any result is not finite.
    """

    steps: "list[Step]"
    one: int
    shape: Shape  # Of the steps' result, as it broadcasts to the product.


Step: TypeAlias = Launch | Copy | Pieces | ZeroParts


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
        self.steps: list[Step] = []
        self._extents, self._conjugates = contraction.extents, conjugates
        self._count, result = len(operands) + 1, row_for("product", out.dtype)
        self.between = intermediate_dtype(result)
        # It is real, so that it keeps a complex factor's infinite part out of the other part.
        self._one = _Operand(len(operands), Factor(self.between.part), {})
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
            a, b = sources[pair.first], sources[pair.second]
            sources.append(self._product(a, b, pair, to))
            for own, other in (a, b), (b, a):
                if result.parts > other.factor.dtype.parts and b is not self._one:
                    self._add_zero_parts(own, pair)
        self.last = sources[-1].number

    def _size(self, labels: Any) -> int:
        return math.prod(self._extents[each] for each in labels)

    def _temporary(self, labels: Labels, dtype: DType) -> Described:
        return dense(dtype.numpy, tuple(self._extents[n] for n in labels), range(len(labels)))

    def _add(self, step: Step, factor: Factor, labels: Labels, to: Described) -> _Operand:
        self.steps.append(step)
        self._count += 1
        return _Operand(self._count - 1, factor, strides_by_label(labels, to))

    def _product(self, a: _Operand, b: _Operand, pair: Pair, to: Described) -> _Operand:
        """A kernel sums along one stride.

        If the summed axes cannot be merged into one, sum the longest first and the others in a second launch.
        Copy the factors instead if they are smaller than all those partial sums.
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
        if self._size(pair.kept + rest) * self.between.itemsize > _PIECE_BYTES:
            return self._pieces(a, b, pair.kept, longest, rest, to)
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

    def _pieces(
        self, a: _Operand, b: _Operand, kept: Labels, longest: int, rest: Labels, to: Described
    ) -> _Operand:
        """Halve the piece until its partial sums are few. Axes along which both factors change go first."""
        extents = {each: self._extents[each] for each in kept}
        most = max(1, _PIECE_BYTES // (self._size(rest) * self.between.itemsize))
        shared = a.strides.keys() & b.strides.keys()
        while math.prod(extents.values()) > most:
            label = max(kept, key=lambda n: (n in shared and extents[n] > 1, extents[n]))
            # Pieces of a power of two start at whole blocks of a quantized factor.
            extents[label] = 1 << (extents[label] - 1).bit_length() - 1
        shape = *extents.values(), *(self._extents[each] for each in rest)
        sums = dense(self.between.numpy, shape, range(len(shape)))
        partial = _Operand(-1, Factor(self.between), strides_by_label(kept + rest, sums))
        inner = self._pass(a, b, kept + rest, (longest,), sums)
        outer = self._pass(partial, self._one, kept, rest, to)
        whole = {each: self._extents[each] for each in kept + rest}
        step = Pieces(a.number, b.number, self._one.number, inner, outer, whole, extents, sums, to)
        return self._add(step, Factor(row_for("product", to.dtype)), kept, to)

    def _add_zero_parts(self, source: _Operand, pair: Pair) -> None:
        kept, summed = (tuple(n for n in each if n in source.strides) for each in pair[2:])
        steps, count, self.steps = self.steps, self._count, []
        to = self._temporary(kept, self.between)
        self._product(source, self._one, pair._replace(kept=kept, summed=summed), to)
        shape = tuple(self._extents[each] if each in kept else 1 for each in pair.kept)
        steps.append(ZeroParts(self.steps, self._one.number, shape))
        self.steps, self._count = steps, count

    def _launch(
        self, a: _Operand, b: _Operand, kept: Labels, summed: Labels, to: Described
    ) -> _Operand:
        own = self._pass(a, b, kept, summed, to)
        space = own.space({each: self._extents[each] for each in kept})
        launch = Launch(own.function, a.number, b.number, own.depth, space, to)
        return self._add(launch, Factor(row_for("product", to.dtype)), kept, to)

    def _pass(self, a: _Operand, b: _Operand, kept: Labels, summed: Labels, to: Described) -> Pass:
        offsets, columns = [0], [dict[int, int]()]
        for source in a, b:
            others = source.factor.operands - 2
            offsets += [0, _stride(source, summed[-1]) if summed else 0, *[0] * others]
            columns += [source.strides] * 2 + [{}] * others
        columns.append(strides_by_label(kept, to))
        conjugates = self._conjugates and a.factor.dtype.parts > 1
        function = multiplying(a.factor, b.factor, row_for("product", to.dtype), conjugates)
        return Pass(function, self._size(summed), [*offsets, 0], columns)


def _stride(source: _Operand, label: int) -> int:
    return source.strides.get(label, 0)


def _factor_of(array: Described) -> Factor:
    return Factor(row_for("product", array.dtype), array.layout and array.layout.format)
