"""The steps that read their operands in place: products, which come first in a tile, and decodings."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._ir.dtypes.table import DTYPES
from .._ir.graph import Graph, Input, Node, Ref
from .._ir.products import Decoding, Factor, Product, accumulator
from .._kernels.products import tiles
from .._kernels.products.bytewise import Bytewise
from .._kernels.products.dequantizing import DEQUANTIZING
from .._kernels.products.kernels import PACKED, STREAMS, Multiplier
from .._kernels.products.packing import Packer
from .._runtime.compiled import multiplying, records
from .._runtime.compiled.records import CONSTANT, OPERAND, Port, Program, Step, routine
from .layouts import Stored, Task, axes_in
from .staging import Steps, View

FLAGS = [
    (form | turn) << records.PRODUCT_SHIFT for form in tiles.FORMS for turn in (0, tiles.IS_TURNED)
]
"""Those of every layout that a product may have."""

_STREAMS_ALONG = tiles.STREAM_ONE, tiles.STREAM


def _products(graph: Graph) -> Iterator[tuple[Ref, Node, Product, list[Input]]]:
    for number, node in enumerate(graph.nodes):
        if isinstance(node.action, Product):
            inputs = [graph.nodes[each.node].action for each in node.args]
            if graph.reducers or not all(isinstance(each, Input) for each in inputs):
                raise ValueError(
                    "a product's arguments must be operands, in a pass that reduces nothing"
                )
            yield Ref(number), node, node.action, inputs  # type: ignore[misc]


def describe(program: Program, task: Task) -> None:
    """If a graph has several products, they are on the real and imaginary parts of the same operands."""
    _, node, product, inputs = next(_products(task.graph))
    depth, *factors = product.split([each.position for each in inputs])
    program.arrange = routine(multiplying.arrange_product)
    is_plain = all(task.operands[each[0]] == Stored(node.dtypes[0]) for each in factors)
    is_plain &= not any(each.rounded for each in product.factors)
    kind = multiplying.PLAIN if is_plain else multiplying.CONVERTED
    if product.is_bytewise(node.dtypes[0]):
        kind = multiplying.DIFFERING_BITS if product.counts_bits else multiplying.BYTES
    program.cut, program.factors = routine(multiplying.cut_product), [depth, kind]
    program.products = len([*_products(task.graph)])
    for first, second, *rest in factors:
        program.factors += [first, second, *(rest[::2] or (-1, -1))]


def add_products(
    graph: Graph,
    operands: Mapping[int, View],
    steps: Steps,
    flags: int,
    outs: Sequence[tuple[Ref, View]],
) -> dict[Ref, View]:
    """Add a step for each product, and return the view that holds each result."""
    is_turned, wanted = divmod(flags >> records.PRODUCT_SHIFT, tiles.IS_TURNED)
    views, scratch = {}, None
    for ref, node, product, inputs in _products(graph):
        (dtype,), (depth, *given) = node.dtypes, product.split(inputs)
        sides = [*zip(product.factors, given, strict=True)][:: -1 if is_turned else 1]
        w, form = sides[1][0], wanted
        if form in STREAMS and not _can_stream(w, operands[sides[1][1][0].position], node):
            form = PACKED[form]
        kernel: Any = Multiplier(form, dtype, w if form in STREAMS else None)
        if product.is_bytewise(dtype) and (product.counts_bits or wanted in _STREAMS_ALONG):
            kernel, form = Bytewise(w.dtype.itemsize, product.counts_bits), tiles.PANELS
        axes = axes_in(flags)
        # With any other out, a later kernel may have yet to read what this one would overwrite.
        is_direct = [ref] == [each for each, _ in outs] and steps.can_write(outs[0][1], dtype)
        views[ref] = outs[0][1] if is_direct else steps.buffer(dtype, axes, records.EVERY_TILE)
        scratch = scratch or steps.scratch(tiles.scratch_bytes(form, dtype.itemsize))
        ports = [views[ref].port, scratch, _port(depth)]
        for factor, own in sides:
            packer: Any = 0 if isinstance(kernel, Bytewise) else Packer(factor, dtype)
            view = operands[own[0].position]
            is_plain = factor == Factor(dtype) and view.dtype is dtype and not view.is_swapped
            side = [Port(CONSTANT, n) for n in (packer, int(view.is_swapped), int(is_plain))]
            side += map(_port, own)
            ports += side + [Port(CONSTANT, 0)] * (tiles.SIDE_VIEWS - len(side))
        ranges = records.ROWS | records.COLS | records.SHAPED
        steps.list.append(Step(kernel, records.EVERY_TILE, ranges, ports))
    return views


def add_decoding(
    graph: Graph, node: Node, operands: Mapping[int, View], steps: Steps, out: View | None
) -> View:
    """Add the step of a `Decoding`, and return the view that holds its values."""
    inputs: list[Any] = [graph.nodes[each.node].action for each in node.args]
    if not all(isinstance(each, Input) for each in inputs):
        raise ValueError("the arguments of a quantized array must be operands")
    assert isinstance(node.action, Decoding)
    positions, packer = operands[inputs[0].position], Packer(node.action.factor, node.dtypes[0])
    events = records.EVERY_TILE if out else positions.events
    out = out or steps.buffer(node.dtypes[0], positions.axes, events)
    constants: list[Any] = [int(positions.walk == records.GATHERED), packer, 0, 0]
    ports = [out.port, *(Port(CONSTANT, n) for n in constants), *map(_port, [inputs[0], *inputs])]
    ranges = records.ROWS * out.axes[0] | records.COLS * out.axes[1] | records.SHAPED
    steps.list.append(Step(DEQUANTIZING, events, ranges, ports))
    return out


def _port(operand: Input) -> Port:
    return Port(OPERAND, operand.position, operand.offset)


def _can_stream(factor: Factor, view: View, node: Node) -> bool:
    """Rare pairs of dtypes are packed, because streaming needs a kernel for each pair."""
    if factor.format:
        return True
    is_usual = node.dtypes[0] in (accumulator(factor.dtype), DTYPES["float32"])
    return is_usual and view.dtype is factor.dtype and not (view.is_swapped or factor.rounded)
