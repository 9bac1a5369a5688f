"""What a manifest must list for a call, and so which graphs a listing stands for."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._ir.building import BOOL, HELD_AS, Value
from .._ir.dtypes.table import DTYPES, DType, row_for
from .._ir.graph import Graph, Input
from .._ir.ops import CompoundOp, FusedOp, Op, Options, Role
from .._ir.promotion import INDEX, INDEX_DTYPES, kind_rank
from .._kernels.tile import Kernel
from .._schedule import needs

_MOST_MIXES = 10_000


def dtypes_to_list(op: Op, types: Sequence[Any], options: Options, graph: Graph) -> set[DType]:
    """The types are those of the inputs: dtypes, and the types of Python numbers."""
    name, result = op.name, graph.dtype_of(graph.outputs[0])
    inputs = [(n, each) for n, each in enumerate(types) if _needs_listing(op, n, each)]
    arrays = [each for _, each in inputs if isinstance(each, np.dtype)]
    listed = {row_for(name, each) for each in arrays}
    leading = (
        each
        for n, each in inputs
        if isinstance(each, np.dtype) and n not in (*op.followers, *op.masks)
    )
    highest = max((kind_rank(name, each) for each in leading), default=-1)
    for n, each in inputs:
        if not isinstance(each, np.dtype) and kind_rank(name, each) > highest:
            read = [node.dtypes[0] for node in graph.inputs if node.action.position == n]  # type: ignore[union-attr]
            promoted = read[0] if read and (result is BOOL or op.reduces) else result
            if each is complex and promoted.kind != "complex":  # an unsafe cast drops a part of it
                promoted = DTYPES["complex128"]
            listed |= {promoted} if promoted is not BOOL or not arrays else set()
    outs = [out for n, out in enumerate(options["out"], len(types)) if n not in op.indices]
    for each in (*outs, options.get("dtype")):
        if each is not None:
            row = row_for(name, np.dtype(each))
            listed |= set() if row is result is BOOL and not op.keeps_byte_order else {row}
    return listed


def _needs_listing(op: Op, position: int, kind: Any) -> bool:
    if kind is None or position in op.indices:
        return False
    if position in op.masks:
        return isinstance(kind, np.dtype) and kind.kind != "b"
    return position not in op.followers or isinstance(kind, np.dtype)


class Needs(NamedTuple):
    own: list[Kernel]
    feeders: list[Kernel]  # the casts and moves, which ops share


def kernels_for(op: Op, listed: set[DType]) -> Needs:
    if isinstance(op, CompoundOp):
        parts = [kernels_for_group(each.graph) for each in op.parts(listed)]
        return Needs(*([kernel for part in parts for kernel in part[n]] for n in (0, 1)))
    if isinstance(op, FusedOp):
        typical, whole = op.variant_graphs(listed)
        graphs = [*typical, whole] if whole.outputs else []
    else:
        typical = graphs = list(_graphs(op, listed))
    own = [kernel for graph in typical for kernel in needs.typical_kernels(graph)]
    own += [kernel for graph in graphs for kernel in needs.fallback_kernels(graph)]

    count, pairs = len(op.inputs), set[tuple[DType, DType]]()
    nodes: list[Any] = [node for graph in graphs for node in graph.inputs]
    inputs = {(node.action.position, *node.dtypes) for node in nodes}
    outputs = {(count + n, g.dtype_of(ref)) for g in graphs for n, ref in enumerate(g.outputs)}
    numbers = {HELD_AS[float], *{BOOL} & {dtype for _, dtype in inputs}}
    numbers |= {HELD_AS[int], BOOL} if op.followers else set()
    if any(not dtype.part.format for n, dtype in inputs if 0 <= n < count and n not in op.indices):
        numbers |= {HELD_AS[int], *{DTYPES["uint64"]} & {dtype for _, dtype in inputs}}
    numbers |= {HELD_AS[complex] for _, dtype in inputs if dtype.kind == "complex"}
    for n, dtype in inputs:
        if 0 <= n < count:
            pairs |= {
                (each, dtype) for each in (INDEX_DTYPES if n in op.indices else listed | numbers)
            }
    for n, dtype in outputs:
        targets = (
            listed | {dtype} if n not in op.indices or isinstance(op, FusedOp) else INDEX_DTYPES
        )
        pairs |= {(dtype, each) for each in targets}
    is_masked = bool(op.named(Role.WHERE))
    arrays = (listed | {BOOL} if is_masked or op.masks else listed) | (
        INDEX_DTYPES if op.indices else set()
    )
    computed = {dtype for graph in graphs for node in graph.nodes for dtype in node.dtypes}
    feeders = [kernel for pair in pairs for kernel in needs.converting_kernels(*pair)]
    for dtype in arrays | computed | {dtype for _, dtype in outputs} if graphs else ():
        feeders += needs.moving_kernels(dtype, is_masked=is_masked, may_be_swapped=dtype in arrays)
    return Needs(own, feeders)


def kernels_for_group(graph: Graph) -> Needs:
    """Its arrays come in their own dtypes, so only Python's numbers are converted."""
    dtypes = {dtype for node in graph.nodes for dtype in node.dtypes}
    if any(each.kind == "run" for each in dtypes):  # its arrays are contiguous
        return Needs(needs.typical_kernels(graph), [])
    numbers = {HELD_AS[float], HELD_AS[int], DTYPES["uint64"]}
    held = {node.dtypes[0] for node in graph.inputs if node.action.is_kept}  # type: ignore[union-attr]
    pairs = {
        (each, to) for to in held for each in numbers | {HELD_AS[complex if to.parts > 1 else int]}
    }
    feeders = [kernel for pair in pairs for kernel in needs.converting_kernels(*pair)]
    for dtype in dtypes:
        feeders += needs.moving_kernels(dtype, is_masked=False, may_be_swapped=True)
    return Needs(needs.typical_kernels(graph) + needs.fallback_kernels(graph), feeders)


def _graphs(op: Op, listed: set[DType]) -> Iterator[Graph]:
    seen: set[Graph] = set()
    mask = Value(BOOL.numpy, operand=Input(len(op.inputs) + op.results))
    for args, options in _calls(op, listed):
        with contextlib.suppress(TypeError, OverflowError, ValueError):
            graph, types = op.graph_of(args, options), [each.type for each in args]
            if (
                graph not in seen
                and dtypes_to_list(op, types, {**op.defaults, **options}, graph) <= listed
            ):
                seen.add(graph)
                yield graph
                if graph.checks and op.named(Role.WHERE):
                    yield op.graph_of(args, options, mask)


def _calls(op: Op, listed: set[DType]) -> Iterator[tuple[list[Value], Options]]:
    """Every mix of dtypes and Python numbers. Under `dtype=`, all other dtypes are treated alike."""
    numbers: list[Any] = [True, -1, 1, 2**63, 0.5]
    numbers += [1j] * any(each.kind == "complex" for each in listed)
    arrays = [each.numpy for each in sorted(listed, key=str)]
    mixes: list[tuple[Options, list[Any]]] = [({"dtype": None}, arrays + numbers)]
    names = {each.name for each in op.parameters}
    if "dtype" in names:
        pairs = list(itertools.permutations(arrays, 2))
        mixes += [({"dtype": each}, [each, *numbers]) for each in arrays]
        mixes += [
            ({"dtype": each}, [other] if op.reduces else [each, other]) for each, other in pairs
        ]
        mixes += [({"dtype": None, "out": (each,)}, [other]) for each, other in pairs if op.reduces]
    for (given, kinds), setting in itertools.product(mixes, op.settings):
        options = {**setting, **given} | ({"casting": "unsafe"} if "casting" in names else {})
        leading = [
            n for n in range(len(op.inputs)) if n not in (*op.indices, *op.masks, *op.followers)
        ]
        for mix in _mixes(kinds, len(leading)):
            chosen = dict(zip(leading, mix, strict=True))
            choices = [
                _choices(op, n, chosen.get(n), arrays if _may_promote(op, n, given) else mix[:1])
                for n in range(len(op.inputs))
            ]
            yield from ((list(args), options) for args in itertools.product(*choices))


def _may_promote(op: Op, position: int, given: Options) -> bool:
    """Of the followers, only a variance's `mean` can. An `out` adds no dtype that a pair does not give."""
    return op.inputs[position].name == "mean" and given == {"dtype": None}


def _mixes(kinds: list[Any], count: int) -> Iterable[tuple[Any, ...]]:
    """A long list has what its dtypes promote to, so there two kinds at a time stand for any number."""
    if len(kinds) ** count <= _MOST_MIXES:
        return itertools.product(kinds, repeat=count)
    return (
        mix
        for pair in itertools.combinations(kinds, 2)
        for mix in itertools.product(pair, repeat=count)
    )


def _choices(op: Op, position: int, kind: Any, followed: Sequence[Any]) -> list[Value]:
    kinds = [kind]
    if position in op.indices:
        kinds = [INDEX.numpy]
    elif position in op.masks:
        kinds = [BOOL.numpy, True]
    elif position in op.followers:
        kinds = [0.5, *followed]
    absent = [Value(None, operand=Input(position))] * (position in op.optional)
    return [*(_sample(position, each) for each in kinds), *absent]


def _sample(position: int, kind: Any) -> Value:
    if isinstance(kind, np.dtype):
        return Value(kind, operand=Input(position))
    return Value(
        type(kind),
        operand=Input(position, True),
        number=kind if type(kind) in (int, bool) else None,
    )
