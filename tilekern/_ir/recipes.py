"""A group of a jitted function as plain data, which a manifest can hold, and the graph that it stands for."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .building import HELD_AS, Builder, Value, constant, widened
from .catalog import OPS
from .dtypes.table import DTYPES, row_for
from .graph import Graph, Input, Redo
from .lookups import LOOK_UP
from .ops import REQUIRED, Op, Options, Parameter
from .rules import Loop
from .steps import CONSTANT as CONSTANT
from .steps import ENTRY as ENTRY
from .steps import OPERAND as OPERAND
from .steps import Step as Step

NUMBERS = {f"python {kind.__name__}": kind for kind in HELD_AS}


class Recipe(NamedTuple):
    """An operand's options are its `type`, whether it `is_kept`, and for an integer an example `number`.
    A constant's options are its `type` and its `value`. An entry is a number in the first operand, which is
    then a table of float64. Its options are its `type` and its `index` there.
    """

    steps: tuple[Step, ...]
    results: tuple[tuple[int, str], ...]  # each with the dtype that it is stored in
    is_wide: bool = False


def _look_up(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """The elements at offsets from an address."""
    loop = Loop((HELD_AS[int],) * 2, (row_for("look_up", options["dtype"]),))
    return graph.apply(LOOK_UP, loop, args)


def _decode(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """The values of a quantized array."""
    from .dtypes.blocks import FORMATS
    from .products import decoded  # which a wheel without quantized arrays lacks

    return [decoded(graph, FORMATS[options["format"]], args)]


def _as_if(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """A float32 that promotes as the narrow float that it stands for."""
    return [args[0]._replace(type=options["dtype"])]


def _multiply_add(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """One term of a product that is unrolled."""
    from .products import multiply_add  # which a wheel without products lacks

    return [multiply_add(graph, args)]


def _product(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    from .products import from_recipe

    return [from_recipe(graph, [each for each in args if each.type is not None], options)]


def _private(expand: Any, *names: str, default: Any = REQUIRED) -> Op:
    parameters, count = tuple(Parameter(each, default=default) for each in names), len(names)
    return Op(
        name=expand.__name__[1:],
        parameters=parameters,
        positional_only=count,
        positional=count,
        expand=expand,
    )


PRIVATE_OPS = {
    op.name: op
    for op in (
        _private(_look_up, "start", "offset"),
        _private(_decode, "positions", "data", "scales", "geometry", "extra"),
        _private(_as_if, "x"),
        _private(_multiply_add, *"abc"),
        _private(_product, *(f"x{n}" for n in range(13)), default=None),
    )
}


def op_of(step: Step) -> Op:
    return step.op if isinstance(step.op, Op) else PRIVATE_OPS.get(step.op) or OPS[step.op]


def op_names(recipe: Recipe) -> list[str]:
    return [op_of(step).name for step in recipe.steps if step.args] or ["copy"]


@contextlib.contextmanager
def _width_kept(graph: Builder) -> Iterator[None]:
    is_wide = graph.is_wide
    yield
    graph.is_wide = is_wide


def values_of(graph: Builder, steps: Sequence[Step]) -> list[Value]:
    values: list[Value] = []
    operands = 0
    for step in steps:
        options = dict(step.options)
        if step.op == OPERAND:
            kind = NUMBERS.get(options["type"]) or DTYPES[options["type"]].numpy
            value = Value(kind, None, Input(operands, options["is_kept"]), options.get("number"))
            values.append(value if value.is_weak else graph.read(value, DTYPES[options["type"]]))
            operands += 1
        elif step.op == ENTRY:
            entry = Input(0, True, 8 * options["index"])
            value = Value(NUMBERS.get(options["type"]) or HELD_AS[float].numpy, None, entry)
            values.append(value if value.is_weak else graph.read(value, HELD_AS[float]))
        elif step.op == CONSTANT:
            values.append(constant(options["value"]))
        else:
            op = op_of(step)
            args = [
                values[n] if n is not None else _default(each)
                for n, each in zip(step.args, op.inputs, strict=True)
            ]
            with _width_kept(graph):  # a fused function sets it
                values.append(op(graph, *args, **step.keywords, careful=None)[step.part])
    return values


def _default(parameter: Parameter) -> Value:
    return Value(None) if parameter.default is None else constant(parameter.default)


@functools.lru_cache(4096)
def graph_of(recipe: Recipe) -> Graph:
    """It has no checks: what may refuse its data is in no group, and an extreme may be either zero."""
    graph = Builder("jit")
    graph.is_wide = recipe.is_wide
    values = values_of(graph, recipe.steps)
    whole = graph.finish([graph.read(values[n], DTYPES[dtype]) for n, dtype in recipe.results])
    if any(check.error is not Redo for check in whole.checks):
        raise ValueError("it has an op that may refuse its data")
    return whole.without_unused()


def checked_graph(recipe: Recipe) -> Graph:
    """For one from a file, whose steps are well formed but may make no sense. Else a ValueError."""
    try:
        graph = graph_of(recipe)
    except (TypeError, OverflowError, LookupError, AttributeError, AssertionError) as error:
        raise ValueError(f"its ops do not fit their arguments ({error})") from None
    if any(each.template for each in graph.reducers):
        raise ValueError("it has an op that goes in order, and so is in no group")
    return graph


def stored_as(dtype: Any, is_wide: bool) -> str:
    """The dtype of a value between two groups."""
    row = row_for("jit", dtype)
    return (widened(row) if is_wide else row).name
