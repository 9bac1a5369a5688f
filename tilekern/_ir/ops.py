"""The one model of an op: parameters, and how a call of it adds to a graph."""

import enum
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from .._language.records import Fields
from .building import Builder, Value
from .caching import cached_property
from .dtypes.table import DType, Group
from .graph import Graph, Input

Options: TypeAlias = Mapping[str, Any]
"""By name, each already checked. "out" has the dtype of each `out`, or None. For "careful" see `Redo`."""
Expansion: TypeAlias = Callable[[Builder, Sequence[Value], Options], Sequence[Value]]

REQUIRED: Any = object()


class Role(enum.Enum):
    INPUT = enum.auto()
    OUT = enum.auto()
    WHERE = enum.auto()  # of an elementwise op: which elements of `out` are written
    AXIS = enum.auto()
    OPTION = enum.auto()
    ALIAS = enum.auto()  # a second keyword for another parameter


class Parameter(NamedTuple):
    name: str
    role: Role = Role.INPUT
    default: Any = REQUIRED
    # From an option as it is given to its plain form.
    check: Callable[[str, Any], Any] | None = None
    stands_for: str = ""


class Op(Fields, kw_only=True):
    name: str
    parameters: tuple[Parameter, ...]
    positional_only: int  # how many of them
    positional: int  # how many may be given by position
    expand: Expansion
    results: int = 1
    settings: tuple[Options, ...] = ({},)  # the values of its options that take other kernels
    scalars: tuple[int, ...] = ()  # the inputs that may have no axes
    optional: tuple[int, ...] = ()  # the inputs that may be None
    indices: tuple[int, ...] = ()  # the inputs, and after them the results, that are not data
    followers: tuple[int, ...] = ()  # the inputs that are only converted to a dtype of the others'
    masks: tuple[int, ...] = ()  # the inputs of which only the truth counts
    compares: bool = False  # it takes a Python integer exactly, even one beyond the dtype
    keeps_byte_order: bool = False  # that of `dtype`, in a new result
    # An element that gives the result of an empty reduction. NaN if only `initial` can.
    of_nothing: float | None = None
    is_led: bool = False  # no other input may be larger than the first
    reduces_all: bool = False  # although it takes no axis
    # Given a call, perhaps a Python function of the values that does those with its key instead.
    detour: Callable[[Any], Callable[..., Any] | None] | None = None

    def named(self, role: Role) -> list[Parameter]:
        return [each for each in self.parameters if each.role is role]

    @cached_property
    def inputs(self) -> list[Parameter]:
        return self.named(Role.INPUT)

    @cached_property
    def reduces(self) -> bool:
        return self.reduces_all or bool(self.named(Role.AXIS))

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """Of its options."""
        given = (each for each in self.named(Role.OPTION) if each.default is not REQUIRED)
        return {"out": (None,) * self.results, "careful": False} | {
            each.name: each.default for each in given
        }

    def __call__(self, graph: Builder, *args: Value, **options: Any) -> Sequence[Value]:
        return self.expand(graph, args, self.defaults | options)

    def graph_of(self, args: Sequence[Value], options: Options, mask: Value | None = None) -> Graph:
        builder = Builder(self.name)
        builder.guards += [mask] if mask else []
        return builder.finish(self(builder, *args, **options))

    def accepts(self, dtype: DType) -> bool:
        def sample(n: int, default: Any) -> Value:
            given = np.dtype(int) if n in self.indices else dtype.numpy
            kind = given if default is REQUIRED else default if default is None else type(default)
            number = default if kind in (int, bool) else None
            return Value(kind, None, Input(n), number)

        try:
            self(
                Builder(self.name), *(sample(n, each.default) for n, each in enumerate(self.inputs))
            )
        except TypeError:
            return False
        return True


class FusedOp(Op, kw_only=True):
    """One that a user wrote. A manifest names it by its import path."""

    digest: str  # of all that the function computes
    source: object = None  # the Python function, in the process that fused it
    import_path: str | None = None  # in a process that has only unpickled it

    def hoisted(
        self, are_numbers: tuple[bool, ...]
    ) -> "tuple[Callable[..., list[Any]], Op] | None":
        """If it does arithmetic among these inputs alone: a Python function that gives the results of
        that, and an op that takes them as further inputs.
        """
        raise NotImplementedError

    def variant_graphs(self, dtypes: set[DType]) -> tuple[list[Graph], Graph]:
        """Its graphs for the usual calls on these dtypes, and one with the nodes of every call."""
        raise NotImplementedError


class FixedOp(Op, kw_only=True):
    """A private one, whose callers see to it that their operands suit its one graph."""

    graph: Graph

    @classmethod
    def of(cls, name: str, graph: Graph, parameters: tuple[Parameter, ...]) -> Self:
        return cls(
            name=name,
            parameters=parameters,
            positional_only=0,
            positional=len(parameters),
            expand=lambda *_: (),
            results=len(graph.outputs),
            graph=graph,
        )

    def graph_of(self, args: Sequence[Value], options: Options, mask: Value | None = None) -> Graph:
        return self.graph


class GroupOp(FixedOp, kw_only=True):
    """It is called with its operands, its outs and, in place of an axis, its whole index space."""


class CompoundOp(Op, kw_only=True):
    """A public Python function that calls fixed ops."""

    dtypes: Group
    parts: Callable[[set[DType]], list[Any]]  # the ops that it may call, on these dtypes

    @classmethod
    def of(cls, function: Any, dtypes: Group, parts: Callable[[set[DType]], list[Any]]) -> Self:
        return cls(
            name=function.__name__,
            parameters=(),
            positional_only=0,
            positional=0,
            expand=lambda *_: (),
            dtypes=dtypes,
            parts=parts,
        )

    def accepts(self, dtype: DType) -> bool:
        return dtype in self.dtypes
