"""One product of two factors as nodes: unrolled into elementwise ops, or on the product kernels."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..._ir.dtypes.table import DTYPES, NARROW_FLOATS, DType, row_for
from ..._ir.products import QUANTIZED_OPERANDS, accumulator, add_lanes
from ..._products.contractions import Labels, Pair, long_labels
from ..._schedule.groups.indices import (
    FIRST,
    Index,
    Map,
    Shape,
    along,
    broadcast_to,
    composed,
    identity,
)
from ..._schedule.groups.nodes import Application, Elementwise, Leaf, Node, Number, Product, View
from ..tracer.arrays import Array, Codes, codes_of
from ..tracer.stops import Fallback
from ..tracer.trace import Trace
from .building import applied, cast, literal, plain_array

_DEPTH = Number(int, 2**63 - 1)
_MOST_COUNTED = 1 << 24  # Words whose bits cannot overflow an int32.
# A product is unrolled if it has few terms, and its smaller factor has few rows, or few elements.
_MOST_TERMS, _MOST_SHARING_IN_BATCHES, _MOST_ELEMENTS = 16, 3, 36
# With few results, compiling it only pays for the shortest sums, whose factors cost little to repeat.
_MANY_RESULTS, _MOST_CHEAP_TERMS, _MOST_CHEAP_COST = 4096, 4, 24


class Operand(NamedTuple):
    array: Array
    labels: Labels
    # An earlier product's sums are not rounded to the result's dtype.
    is_intermediate: bool = False


class Extents(NamedTuple):
    """Of a product, as so many products of matrices."""

    batch: int
    rows: int
    cols: int
    depth: int

    @property
    def results(self) -> int:
        return self.batch * self.rows * self.cols

    def has_side_of(self, most: int, terms: int = 1) -> bool:
        """Return whether the rows or the columns, times `terms`, are so few.

        Comparing the two with each other would add a guard, on which ordinary lengths differ.
        """
        return self.rows * terms <= most or self.cols * terms <= most

    @property
    def is_short(self) -> bool:
        """Whether it may be unrolled. That affects later sums, so only the extents may decide it."""
        if self.depth == 1:
            return True
        if self.batch > 1:
            return self.has_side_of(_MOST_SHARING_IN_BATCHES) and self.depth <= _MOST_TERMS
        return self.has_side_of(_MOST_ELEMENTS, self.depth) and self.depth <= _MOST_TERMS


def extents_of(first: Operand, second: Operand, pair: Pair, extents: Mapping[int, int]) -> Extents:
    a, b = (long_labels(each.labels, each.array.shape) for each in (first, second))
    rows, cols, batch = (
        math.prod(extents[n] for n in pair.kept if (n in a, n in b) == own)
        for own in ((True, False), (False, True), (True, True))
    )
    depth = math.prod(extents[each] for each in pair.summed)
    return Extents(batch, rows, cols, depth)


def contracted(
    t: Trace, a: Operand, b: Operand, pair: Pair, extents: Mapping[int, int], result: DType
) -> Node:
    """Return the sums, in the accumulator of `result`."""
    own = extents_of(a, b, pair, extents)
    if own.is_short and not any(_codes(each.array) for each in (a, b)):
        nodes = [_rounded(t, each, result) for each in (a, b)]
        is_cheap = (
            own.depth <= _MOST_CHEAP_TERMS and max(each.cost for each in nodes) <= _MOST_CHEAP_COST
        )
        if is_cheap or own.depth == 1 or own.results >= _MANY_RESULTS:
            return _unrolled(
                t, [*zip(nodes, (a.labels, b.labels), strict=True)], pair, extents, result
            )
    if len(pair.summed) > 1:
        a, b = (_with_one_sum(t, each, pair.summed) for each in (a, b))
    args: list[Node] = [t.pending.scalar(own.depth, _DEPTH)]
    places, options = [Map()], {}
    for side, operand in zip("ab", (a, b), strict=True):
        (array, labels, _), place, others = operand, None, tuple[Node, ...]()
        if codes := _codes(array):
            node, place, others = codes.positions, array.place, codes.others
            options[f"{side}_format"] = codes.format
            if (rounded := _rounding(array.dtype, result)) is not None:
                options[f"{side}_rounded"] = rounded.name
        else:
            node = _addressable(t, _unwidened(t, _rounded(t, operand, result)))
        for term in range(2):
            index = _place(labels, array.shape, pair.kept, dict.fromkeys(pair.summed, term))
            places.append(index if place is None else composed(place, index))
        args += [node, node, *others]
        places += [()] * len(others)
    shape = tuple(extents[each] for each in pair.kept)
    return _product(t, shape, accumulator(result), args, places, options)


def _product(
    t: Trace,
    shape: Shape,
    sums: DType,
    args: Sequence[Node],
    places: Sequence[Map],
    options: Mapping[str, object],
) -> Node:
    given = [n < len(args) for n in range(1 + 2 * QUANTIZED_OPERANDS)]
    how = Application("product", (("dtype", sums.name), *options.items()), tuple(given))
    node = t.pending.add(
        Product(shape, sums.numpy, tuple(args), how, tuple(places)), (how, *places)
    )
    node.cost, node.ends_reduction, node.is_flat = 1, False, True
    return node


def differing_bits(t: Trace, terms: Node) -> Node | None:
    """Return the sums along the last axis as a product, if they are the Hamming distances of many pairs."""
    (words,) = _args_of(terms, "bitwise_count") or (None,)
    if not (words and (sides := _args_of(words, "bitwise_xor")) and words.dtype.char in "BHILQ"):
        return None
    *outer, depth = terms.shape
    if not all(each.type == words.type and each.shape[-1:] == (depth,) for each in sides):
        return None
    if all(each.size == terms.size for each in sides) or not 1 < depth < _MOST_COUNTED:
        return None
    args: list[Node] = [t.pending.scalar(depth, _DEPTH)]
    places, shape = [Map()], (*outer, 1)
    for side in sides:
        args += [_addressable(t, side)] * 2
        places += [(*broadcast_to(side.shape, identity(shape))[:-1], Index(n)) for n in range(2)]
    return _product(t, shape, DTYPES["int32"], args, places, {"counts_bits": True})


def _args_of(node: Node, op: str) -> tuple[Node, ...] | None:
    is_op = isinstance(node, Elementwise) and node.application[:2] == (op, ())
    return node.args if is_op else None


def is_plain_sum(a: Operand, b: Operand, pair: Pair, own: Extents) -> bool:
    """Return whether a sum over several axes is better done as a sum of elementwise products.

    Merging those axes may copy a factor. That pays only if its elements are used often, and do not overlap.
    """
    if len(pair.summed) < 2 or own.is_short or _codes(a.array) or _codes(b.array):
        return False
    return own.has_side_of(1) or _overlaps(a.array) or _overlaps(b.array)


def _overlaps(x: Array) -> bool:
    steps = ((extent - 1) * abs(stride) for extent, stride in zip(x.shape, x.strides, strict=True))
    return sum(steps) < (x.size - 1) * x.dtype.itemsize


def summed_plainly(
    t: Trace, a: Operand, b: Operand, pair: Pair, extents: Mapping[int, int], result: DType
) -> Node:
    """Like `contracted`, within the same bound."""
    sums, labels = accumulator(result).numpy, pair.kept + pair.summed

    def spread(each: Operand) -> Node:
        long = long_labels(each.labels, each.array.shape)
        shape = tuple(extents[n] if n in long else 1 for n in labels)
        place = _place(each.labels, each.array.shape, labels, {})
        return t.pending.view(cast(t, _rounded(t, each, result), sums), shape, place)

    terms = t.pending.array(applied(t, "multiply", spread(a), spread(b)))
    total = t.call(np.sum, terms, tuple(range(len(pair.kept), len(labels))), dtype=sums)
    return t.pending.read(plain_array(t, total))


def _codes(array: Array) -> Codes | None:
    """Return the array's codes, if a product's kernel can read them in place."""
    codes = codes_of(array)
    return codes if codes and not array.wraps else None


def _rounding(dequantized: np.dtype[np.generic], result: DType) -> DType | None:
    """A kernel rounds what it dequantizes at most once."""
    narrow = {each for each in (row_for("jit", dequantized), result) if each.is_narrow}
    if len(narrow) > 1:
        raise Fallback("a quantized operand that would be rounded twice")
    return narrow.pop() if narrow else None


def _rounded(t: Trace, operand: Operand, result: DType) -> Node:
    """NumPy converts the operands to the result's dtype, which only shows if that is a narrow float."""
    node, rounds = t.pending.read(operand.array), result.format and result.is_narrow
    return cast(t, node, result.numpy) if rounds and not operand.is_intermediate else node


def _unwidened(t: Trace, node: Node) -> Node:
    """The kernels widen a narrow float as they read it, so a cast that does only that is dropped."""
    if type(node) is View:
        inner = _unwidened(t, node.args[0])
        return node if inner is node.args[0] else t.pending.view(inner, node.shape, node.place)
    is_cast = isinstance(node, Elementwise) and node.application[:2] == (
        "astype",
        (("dtype", "float32"),),
    )
    source = node.args[0] if is_cast and node.is_flat else None
    is_narrow = (
        isinstance(source, Leaf) and source.shape and row_for("jit", source.dtype) in NARROW_FLOATS
    )
    return source if source and is_narrow else node


def _addressable(t: Trace, node: Node) -> Node:
    """A number that is broadcast has no address that both of a factor's operands would share."""
    base = node
    while isinstance(base, View):
        base = base.args[0]
    is_number = isinstance(base, Leaf) and base.is_number
    return applied(t, "astype", node, dtype=node.dtype.name) if is_number else node


def _place(labels: Labels, shape: Sequence[int], kept: Labels, summed: Mapping[int, int]) -> Map:
    """Return a factor's index in terms of the result's, for one term of the sum."""
    return tuple(
        FIRST if extent == 1 else Index(summed[n]) if n in summed else along(kept.index(n), extent)
        for n, extent in zip(labels, shape, strict=True)
    )


def _with_one_sum(t: Trace, term: Operand, summed: Labels) -> Operand:
    """Merge the summed axes, which then go by the first of their labels."""
    array, labels, is_intermediate = term
    long = [label for label, extent in zip(labels, array.shape, strict=True) if extent > 1]
    if _codes(array) or any(labels.count(n) != 1 or n not in long for n in summed):
        raise Fallback("several summed axes that cannot be merged")
    others = [n for n, label in enumerate(labels) if label not in summed]
    turned = t.call(np.transpose, array, (*others, *map(labels.index, summed)))
    merged = t.call(np.reshape, turned, (*(array.shape[n] for n in others), -1))
    return Operand(
        plain_array(t, merged), (*(labels[n] for n in others), summed[0]), is_intermediate
    )


def _unrolled(
    t: Trace,
    factors: Sequence[tuple[Node, Labels]],
    pair: Pair,
    extents: Mapping[int, int],
    result: DType,
) -> Node:
    """Add in the kernels' order, so that the bits do not depend on which is chosen."""
    sums = accumulator(result).numpy

    def element(node: Node, labels: Labels, term: Sequence[int]) -> Node:
        long = long_labels(labels, node.shape)
        shape = tuple(extents[each] if each in long else 1 for each in pair.kept)
        place = _place(labels, node.shape, pair.kept, dict(zip(pair.summed, term, strict=True)))
        return t.pending.view(cast(t, node, sums), shape, place)

    lanes: list[Node] = []
    for number, term in enumerate(itertools.product(*(range(extents[n]) for n in pair.summed))):
        a, b = (element(*each, term) for each in factors)
        lanes.append(
            applied(t, "multiply_add", a, b, lanes.pop())
            if number % 2
            else applied(t, "multiply", a, b)
        )
    total = add_lanes(lanes, functools.partial(applied, t, "add"))
    return applied(t, "add", total, literal(t, 0.0)) if sums.kind == "f" else total
