"""The private ops behind the public products. Each is one product of two factors."""

import contextlib
import functools
import itertools
from collections.abc import Iterator

from .._call.function import Function
from .._call.options import AXIS, OUT
from .._ir.building import HELD_AS, Builder, Value, constant
from .._ir.dtypes.blocks import FORMATS, scale_dtypes
from .._ir.dtypes.table import DTYPES, FLOATS, DType, row_for
from .._ir.graph import Input
from .._ir.ops import GroupOp, Parameter
from .._ir.products import Factor, accumulator, operand_dtypes, product
from .._ir.promotion import kind_rank
from .._ir.rules import Loop, Rules
from .results import Sample, result_of

_FLOAT32 = DTYPES["float32"]
# From the products of the real and imaginary parts, by whether the first factor is conjugated.
_FROM_PARTS = {
    False: Rules("complex_product", {FLOATS: lambda rr, ri, ir, ii: (rr - ii, ri + ir)}),
    True: Rules("conjugate_product", {FLOATS: lambda rr, ri, ir, ii: (rr + ii, ri - ir)}),
}


def intermediate_dtype(dtype: DType) -> DType:
    """Return the dtype in which one product hands its sums to the next.

    Booleans stay booleans, since counts would grow from pair to pair and overflow.
    """
    if dtype.kind == "bool":
        return dtype
    return dtype.compute_dtype if dtype.kind == "complex" else accumulator(dtype)


def rounded_for(factor: Factor, result: DType) -> Factor:
    """NumPy converts the operands to the result's dtype, which only shows if that is a narrow float."""
    is_same = factor.dtype.part is result.part and not factor.format
    rounds = result.part.is_narrow and result.part.format and not is_same
    return factor._replace(rounded=result.part) if rounds else factor


@functools.cache
def multiplying(first: Factor, second: Factor, result: DType, conjugates: bool) -> Function:
    """Its operands are those of an `_ir.products.Product`. The factors may be complex."""
    graph, positions, sums = Builder("product"), itertools.count(), accumulator(result)

    def operand(position: int, dtype: DType, offset: int = 0) -> Value:
        return graph.read(Value(dtype.numpy, operand=Input(position, False, offset)), dtype)

    def parts_of(factor: Factor) -> list[list[Value]]:
        own, part = [*itertools.islice(positions, factor.operands)], factor.dtype.part
        if factor.format:
            return [[*map(operand, own, operand_dtypes(factor))]]
        offsets = range(0, factor.dtype.itemsize, part.itemsize)
        return [[operand(n, part, offset) for n in own] for offset in offsets]

    depth = operand(next(positions), HELD_AS[int])
    factors = [each._replace(dtype=each.dtype.part) for each in (first, second)]
    a, b = parts_of(first), parts_of(second)
    values = [
        product(graph, factors, [depth, *a[i], *b[j]], sums)
        if i < len(a) and j < len(b)
        else constant(0.0)
        for i, j in itertools.product(range(result.parts), repeat=2)
    ]
    if result.kind == "complex":
        loop = Loop((sums,) * 4, (result.compute_dtype,))
        values = graph.apply(_FROM_PARTS[conjugates], loop, values)
    whole = graph.finish([graph.read(values[0], result)])
    parameters = *(Parameter(f"x{n}") for n in range(next(positions))), OUT, AXIS
    return Function(GroupOp.of("product", whole, parameters), is_inner=True)


def passes_for(name: str, listed: set[DType]) -> Iterator[Function]:
    """Yield passes that have every kernel of a product on these dtypes.

    The dtype of a format's elements stands for the format too.
    """
    factors = {*map(Factor, listed)}
    for form in FORMATS.values():
        if form.element in listed:
            factors |= {Factor(each, form) for each in scale_dtypes(form)}
    operands = {_FLOAT32 if each.format else each.dtype for each in factors}
    results = {*listed} if name != "dot" else set()  # Any may be given as `dtype`.
    for pair in itertools.product(operands, repeat=2):
        with contextlib.suppress(TypeError):
            samples = tuple(Sample(each.numpy, (1, 1), ()) for each in pair)
            found = result_of("dot" if name == "dot" else "matmul", None, samples)
            results.add(row_for(name, found.dtype))
    for result in results:
        between = intermediate_dtype(result)
        for factor in factors:
            own = _FLOAT32 if factor.format else factor.dtype
            if kind_rank(name, own.numpy) <= kind_rank(name, result.numpy):
                factor = rounded_for(factor, result)
                yield multiplying(factor, factor, result, name.startswith("vec") and own.parts > 1)
        if name == "einsum":
            for second in dict.fromkeys((between, between.part)):
                yield multiplying(Factor(between), Factor(second), result, False)
