"""A sum of products as a node of a graph, and the one order in which every such sum is added.

The terms are cut into *chunks*, and those into *steps*. In each step, lane l of a 64-byte vector gains
the terms 2l and 2l + 1, by two fused multiply-adds. At a chunk's end the lanes are added by halves, and
that sum is added to the total, which starts at +0. So the bits of a sum depend only on its terms.
"""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from .._language.elements import Vector
from .._language.lanes import fma
from .building import HELD_AS, Builder, Value
from .dtypes.blocks import FORMATS, BlockFormat, scale_dtypes
from .dtypes.table import DTYPES, NARROW_FLOATS, REALS, DType, row_for
from .graph import Ref
from .rules import Loop, Rules

Term = TypeVar("Term")

VECTOR_BYTES, QUANTIZED_OPERANDS = 64, 6
# The longest chunks for which a sum of n terms has no more than 32 + n / 64 roundings in a row.
_CHUNKS = {4: 576, 8: 256}
WHOLE_CHUNKS = math.lcm(*_CHUNKS.values())
"""A sum that pauses at a multiple of this, and goes on from its total, keeps its bits."""


class Order(NamedTuple):
    """The extents of the order, in a dtype that sums are kept in."""

    dtype: DType
    size: int
    lanes: int
    step: int
    chunk: int

    @property
    def vector(self) -> Vector:
        return Vector(self.dtype.compute, self.lanes)


@functools.cache
def order_in(dtype: DType) -> Order:
    size = dtype.itemsize
    return Order(dtype, size, VECTOR_BYTES // size, 2 * VECTOR_BYTES // size, _CHUNKS[size])


def accumulator(dtype: DType) -> DType:
    """Return the dtype of the sums.

    Truncating a wider sum of integers gives the same wrapped result. Booleans are summed in float32, so that
    a true result cannot wrap to zero.
    """
    if dtype.kind in ("int", "uint"):
        return DTYPES["int64" if dtype.bits > 32 else "int32"]
    return DTYPES["float64" if dtype.part.bits > 32 else "float32"]


def add_lanes(lanes: Sequence[Term], add: Callable[[Term, Term], Term]) -> Term:
    """Add the first few lanes of a vector as a chunk's end does. The others are zero."""
    while len(lanes) > 1:
        half = 1 << (len(lanes) - 1).bit_length() - 1
        lanes = [*map(add, lanes, lanes[half:]), *lanes[len(lanes) - half : half]]
    return lanes[0]


class Factor(NamedTuple):
    """How one of a product's two operands is stored."""

    dtype: DType  # Of its elements, or of its scales if it is quantized.
    format: BlockFormat | None = None
    rounded: DType | None = None  # A narrow float that its values are rounded to first.

    @property
    def name(self) -> str:
        names = [self.format.name] if self.format else []
        names += [self.dtype.name, *([f"as_{self.rounded}"] if self.rounded else [])]
        return "_".join(names)

    @property
    def operands(self) -> int:
        return QUANTIZED_OPERANDS if self.format else 2


class Product(Rules):
    """Its arguments are the number of terms, and then each factor's operands. All are the graph's inputs.

    Each factor is passed twice, at terms 0 and 1, and the difference of those addresses is the stride of the
    sum. A quantized one has *positions* in place of addresses: see `_kernels.products.formats`. It goes
    on with its first byte of data, its first scale, its `Geometry`, and its first zero point or else its
    global scale.
    """

    factors: tuple[Factor, Factor] = None  # type: ignore[assignment]
    # A term is not a product, but the number of bits in which the two differ.
    counts_bits: bool = False

    def is_bytewise(self, sums: DType) -> bool:
        are_bytes = {*self.factors} == {Factor(DTYPES["int8"])} and sums is DTYPES["int32"]
        return self.counts_bits or are_bytes

    def split(self, args: Sequence[Term]) -> tuple[Term, Sequence[Term], Sequence[Term]]:
        middle = 1 + self.factors[0].operands
        return args[0], args[1:middle], args[middle:]


@functools.cache
def _rules(first: Factor, second: Factor, counts_bits: bool) -> Product:
    name = f"{'differing_bits' if counts_bits else 'product'}_of_{first.name}_and_{second.name}"
    return Product(
        name=name,
        by_group={},
        is_product=True,
        needs_format=True,
        factors=(first, second),
        counts_bits=counts_bits,
    )


def product(
    graph: Builder,
    factors: Sequence[Factor],
    args: Sequence[Value],
    dtype: DType,
    counts_bits: bool = False,
) -> Value:
    """Return the sums in `dtype`, which is an accumulator."""
    refs = [graph.convert(args[0], HELD_AS[int]), *(each.ref for each in args[1:])]
    inputs = tuple(graph.held_as(each) for each in refs if each)
    return graph.apply(_rules(*factors, counts_bits), Loop(inputs, (dtype,)), args)[0]


class Decoding(Rules):
    """The float32 values of a quantized array. Its arguments are a factor's operands, without the second."""

    factor: Factor = None  # type: ignore[assignment]


@functools.cache
def _decoding(factor: Factor) -> Decoding:
    name = f"decode_{factor.name}"
    return Decoding(
        name=name, by_group={}, cost=4, is_decoding=True, needs_format=True, factor=factor
    )


def decoded(graph: Builder, form: BlockFormat, args: Sequence[Value]) -> Value:
    """The arguments may come from a file, so this checks them."""
    inputs = tuple(row_for("dequantize", each.type) for each in args)
    factor = Factor(inputs[2], form)
    if inputs != operand_dtypes(factor)[1:] or factor.dtype not in scale_dtypes(form):
        raise TypeError("a quantized array has other operands")
    return graph.apply(_decoding(factor), Loop(inputs, (DTYPES["float32"],)), args)[0]


def operand_dtypes(factor: Factor) -> tuple[DType, ...]:
    """Of a quantized factor."""
    assert factor.format
    return *[DTYPES["uint8"]] * 3, factor.dtype, HELD_AS[int], factor.format.extra


OPTIONS = {"dtype", "a_format", "b_format", "a_rounded", "b_rounded", "counts_bits"}
"""Those of a product in a recipe."""


def from_recipe(graph: Builder, args: Sequence[Value], options: Mapping[str, Any]) -> Value:
    """Like `product`. A recipe may come from a file, so this checks it."""
    factors, rest, dtype = [], list(args[1:]), row_for("product", options["dtype"])
    for side in "ab":
        form, rounded = options.get(f"{side}_format"), options.get(f"{side}_rounded")
        stored = rest[3 if form else 0].ref
        assert isinstance(stored, Ref)
        factor = Factor(
            graph.held_as(stored),
            FORMATS[form] if form else None,
            DTYPES[rounded] if rounded else None,
        )
        factors.append(factor)
        rest = rest[factor.operands :]
    are_known = all(n.dtype in REALS and n.rounded in {None, *NARROW_FLOATS} for n in factors)
    if rest or dtype is not accumulator(dtype) or not are_known:
        raise TypeError("a product has other operands")
    counts_bits = bool(options.get("counts_bits"))
    if counts_bits and (dtype is not DTYPES["int32"] or {*factors} != {Factor(factors[0].dtype)}):
        raise TypeError("bits are counted in one dtype, into int32")
    return product(graph, factors, args, dtype, counts_bits)


_MULTIPLY_ADD = Rules("multiply_add", {REALS: fma}, 0, ((), (0,), (1,)))


def multiply_add(graph: Builder, args: Sequence[Value]) -> Value:
    dtype = accumulator(row_for("product", args[0].type))
    return graph.apply(_MULTIPLY_ADD, Loop((dtype,) * 3, (dtype,)), args)[0]
