"""What the tracer holds in place of the function's objects.

A `Value` is one of these:

- A constant, as itself. A tuple or a slice may have any values inside.
- A `Symbolic` integer.
- A `Ref`, for an object that exists. Nothing is assumed about it that a guard has not checked.
- A `Virtual`, for an object that the block makes. It is only built if it outlives the block.
"""

import functools
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from ..._bytecode import intrinsics
from ..._bytecode.intrinsics import NULL
from ..._bytecode.routines import Handler
from ..program.instructions import Register
from ..program.sites import Scope

Value: TypeAlias = object
_NO_KEYWORDS: Mapping[str, Value] = types.MappingProxyType({})


@dataclass(eq=False, slots=True)
class Ref:
    register: Register
    # It is the same in every trace of the site that reaches the object in the same way.
    source: int
    is_fixed: bool  # It comes from constants and globals alone, rather than from a variable.
    kind: type | None = None  # Its type, once that is guarded.


class Call(NamedTuple):
    function: Value
    args: tuple[Value, ...] = ()
    keywords: Mapping[str, Value] = _NO_KEYWORDS


class Virtual:
    kind: type  # The type of the object that it stands for.
    step: int = 0  # When it was made. Only what may be impossible to build needs this.

    def constructor(self) -> Call | None:
        """Return the call that builds it, or None if it cannot be built in its present state."""
        raise NotImplementedError


@dataclass(eq=False)
class List(Virtual):
    items: list[Value]
    kind = list

    def constructor(self) -> Call:
        return Call(intrinsics.build_list, tuple(self.items))


@dataclass(eq=False)
class Dict(Virtual):
    items: dict[Value, Value]  # Its keys are constants.
    kind = dict

    def constructor(self) -> Call:
        return Call(intrinsics.build_dict, tuple(v for pair in self.items.items() for v in pair))


@dataclass(eq=False)
class Instance(Virtual):
    """An instance of an ordinary class. Its attributes are those of its dict and its slots, in order."""

    kind: type
    attributes: dict[str, Value] = field(default_factory=dict)

    def constructor(self) -> Call:
        build = functools.partial(intrinsics.build_instance, self.kind)
        return Call(build, tuple(part for pair in self.attributes.items() for part in pair))


@dataclass(eq=False)
class Cell(Virtual):
    value: Value = NULL
    kind = types.CellType

    def constructor(self) -> Call:
        return Call(types.CellType, () if self.value is NULL else (self.value,))


@dataclass(eq=False)
class Function(Virtual):
    code: types.CodeType
    outer: Scope
    # Its `__closure__`, `__defaults__` and so on.
    parts: dict[str, Value] = field(default_factory=dict)
    kind = types.FunctionType

    def constructor(self) -> Call:
        return Call(intrinsics.build_function, (self.code, self.outer.names), self.parts)


@dataclass(eq=False)
class Method(Virtual):
    """A bound method. One of a built-in type has a name, and its descriptor as the function."""

    function: Value
    owner: Value
    name: str = ""

    def __post_init__(self) -> None:
        self.kind = types.BuiltinMethodType if self.name else types.MethodType

    def constructor(self) -> Call:
        # A slot wrapper may have come from `super`. None cannot be bound in this way.
        if type(self.function) is types.WrapperDescriptorType and self.owner is not None:
            return Call(self.function.__get__, (self.owner,))
        if self.name:
            return Call(getattr, (self.owner, self.name))
        return Call(types.MethodType, (self.function, self.owner))


@dataclass(eq=False)
class Constructed(Virtual):
    """An object that its constructor's arguments describe for good: a range, a `super`, a dict's view."""

    kind: type
    function: Callable[..., object]
    args: tuple[Value, ...]

    def constructor(self) -> Call:
        return Call(self.function, self.args)


@dataclass(eq=False)
class Frame:
    scope: Scope
    pc: int
    variables: list[Value]  # An unbound one is NULL.
    stack: list[Value]
    handler: Handler | None = None  # That of the last operation.
    interrupt_handler: Handler | None = None  # The innermost handler that an interrupt would run.
    declined: tuple[int, ...] = ()  # This and the next are as in `Position`.
    compiled_loop: int | None = None
