"""The private ops behind the public functions. Each is one pass over its arrays."""

import functools

from .._call.function import Function
from .._call.options import AXIS, KEEPDIMS, OUT
from .._ir.building import Builder, Value, constant
from .._ir.catalog import call
from .._ir.dtypes.blocks import BlockFormat
from .._ir.dtypes.order import Order
from .._ir.dtypes.table import DTYPES, DType
from .._ir.graph import Graph, Input, single
from .._ir.ops import FixedOp, GroupOp, Parameter
from .._ir.products import Factor, decoded, operand_dtypes
from .._ir.rules import SATURATING_CAST, Loop, Rules
from .._kernels.extremes import any_extreme

FLOAT32 = DTYPES["float32"]


def _function(name: str, graph: Graph, *more: Parameter) -> Function:
    count = 1 + max(node.action.position for node in graph.inputs)  # type: ignore[union-attr]
    parameters = *(Parameter(f"x{n}") for n in range(count)), OUT, *more
    return Function(FixedOp.of(name, graph, parameters).replace(is_led=bool(more)), is_inner=True)


def _operand(graph: Builder, position: int, dtype: DType, *, is_number: bool = False) -> Value:
    return graph.read(Value(dtype.numpy, operand=Input(position, is_number)), dtype)


@functools.cache
def on_blocks(name: str, rules: Rules, loop: Loop) -> Function:
    """Each array is passed as the first items of its runs."""
    graph, numbers = single(rules, loop), rules.constant_sets[-1]
    nodes = (
        node._replace(action=Input(n, True)) if n in numbers else node
        for n, node in enumerate(graph.nodes)
    )
    return _function(name, graph._replace(nodes=tuple(nodes)))


def _largest(graph: Builder, x: Value, dtype: DType) -> Value:
    """Of the magnitudes, in float32. It is NaN if any is."""
    size = call(graph, "absolute", x)
    return graph.read(graph.reduce(any_extreme(dtype, Order(largest=True)), size)[-1], FLOAT32)


@functools.cache
def largest(source: DType) -> Function:
    graph = Builder("quantize")
    top = _largest(graph, _operand(graph, 0, source), source)
    return _function(graph.name, graph.finish([top]), AXIS)


def _scales(graph: Builder, form: BlockFormat, x: Value, source: DType) -> Value:
    assumed = _operand(graph, 1, FLOAT32, is_number=True)
    top = call(graph, "maximum", _largest(graph, x, source), assumed)
    scale = call(graph, "divide", top, constant(float(form.largest)))
    return call(graph, "maximum", scale, constant(form.scale_range[0]))


def _codes(graph: Builder, form: BlockFormat, x: Value, scale: Value) -> Value:
    scaled = call(graph, "divide", graph.read(x, FLOAT32), scale)
    if form.is_integer:  # int4 stores each code plus 8.
        offset = constant(8.0 * (form.element.bits == 4))
        scaled = call(graph, "add", call(graph, "rint", scaled), offset)
    return graph.apply(SATURATING_CAST, Loop((FLOAT32,), (code_dtype(form),)), [scaled])[0]


def code_dtype(form: BlockFormat) -> DType:
    """Return the dtype that has a code in each byte, for a format whose caller chooses the block."""
    return DTYPES["int8"] if form.is_integer else form.element


@functools.cache
def scaling(form: BlockFormat, source: DType) -> Function:
    """From blocks over some axes, and a magnitude to assume, to their codes and float32 scales."""
    graph = Builder("quantize")
    x = _operand(graph, 0, source)
    scale = _scales(graph, form, x, source)
    return _function(
        graph.name, graph.finish([_codes(graph, form, x, scale), scale]), AXIS, KEEPDIMS
    )


@functools.cache
def scales_alone(form: BlockFormat, source: DType) -> Function:
    """Return the first half of `scaling`."""
    graph = Builder("quantize")
    scale = _scales(graph, form, _operand(graph, 0, source), source)
    return _function(graph.name, graph.finish([scale]), AXIS, KEEPDIMS)


@functools.cache
def codes_alone(form: BlockFormat, source: DType) -> Function:
    """Return the second half of `scaling`, which takes the values and their scales."""
    graph = Builder("quantize")
    codes = _codes(graph, form, _operand(graph, 0, source), _operand(graph, 1, FLOAT32))
    return _function(graph.name, graph.finish([codes]))


@functools.cache
def decoding(factor: Factor, to: DType) -> Function:
    """It takes a `Decoding`'s operands, an out and the index space."""
    assert factor.format
    graph, dtypes = Builder("dequantize"), operand_dtypes(factor)[1:]
    args = [_operand(graph, *each) for each in enumerate(dtypes)]
    whole = graph.finish([graph.read(decoded(graph, factor.format, args), to)])
    parameters = *(Parameter(f"x{n}") for n in range(len(args))), OUT, AXIS
    return Function(GroupOp.of(graph.name, whole, parameters), is_inner=True)


@functools.cache
def copying(name: str, source: DType, to: DType) -> Function:
    graph = Builder(name)
    return _function(name, graph.finish([graph.read(_operand(graph, 0, source), to)]))
