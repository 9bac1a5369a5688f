"""Writes down a pure call as a Python function, which repeats it without running the original.

That function first checks that all it read is as it was, and returns MISS if not. Then it makes the views
and calls the kernels. Values are followed by identity. A float is followed as a copy of its own, so that
it may change from call to call; any use of it but arithmetic and as an operand *pins* its value.
Where there are counters, the views of outer arrays come with the checks, since they may move.
"""

import operator
import re
import types
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._call.function import Function
from ..._runtime.platform import data_address
from .counters import Counter, replaced

MISS = object()
ARRAYS = np.ndarray, np.memmap
_MOST_LINES, _MOST_ITEMS = 1500, 600
_BY_VALUE = {bool, int, str, bytes, range}
_BY_IDENTITY = (
    type,
    types.ModuleType,
    types.FunctionType,
    types.CellType,
    types.BuiltinFunctionType,
    np.dtype,
    np.ufunc,
    type(np.sum),
)
_REGISTER = re.compile(r"\br\d+\b")


class Tape:
    def __init__(self, is_on: bool) -> None:
        self.is_on, self.is_restarted = is_on, False
        self.has_counters = self.has_pinned_counter = False  # now or earlier in the call
        self._originals: dict[int, tuple[Any, Any]] = {}
        self._clear()

    def _clear(self) -> None:
        self._checks: list[str] = []
        # With its register, if it has no other effect.
        self._actions: list[tuple[str, str | None]] = []
        self._constants: dict[str, Any] = {}
        self._names: dict[int, tuple[str, Callable[[], Any]]] = {}
        self._loaded: dict[str, Any] = {}
        self._outer: dict[str, Any] = {}  # the arrays that came from outside
        self._origins: dict[str, str] = {}  # for each of those and its views, which it is
        self._written: set[str] = set()
        self._data: set[str] = set()  # the numbers that came out of arrays
        self._moving: set[str] = set()  # the views whose place depends on a counter
        self._count, self._safe_actions, self._uses_numpy = 0, 0, False

    def drop(self) -> None:
        if self.is_on:
            self.is_on = False
            self._clear()

    def restart(self) -> None:
        """For one round of a loop, which then stands in the place of the call."""
        self.is_on = self.is_restarted = True
        self._clear()

    def original(self, value: Any) -> Any:
        return self._originals.get(id(value), [value])[0]

    def constant(self, value: Any) -> str:
        name = f"c{id(value)}"
        self._constants[name] = value
        return name

    def register_of(self, value: Any) -> str | None:
        name, held = self._names.get(id(value), (None, lambda: None))
        return name if held() is value else None

    def is_data(self, value: Any) -> bool:
        return self.register_of(value) in self._data

    def name(self, value: Any) -> str:
        if register := self.register_of(value):
            return register
        if type(value) in (tuple, list):
            items = "".join(f"{self.name(each)}, " for each in value)
            return f"({items})" if type(value) is tuple else f"[{items}]"
        if type(value) is slice and replaced(value) is not value:
            return f"slice{self.name((value.start, value.stop, value.step))}"
        if type(value) is Counter:  # of an earlier tape
            return self.constant(int(value))
        if type(value) is dict:
            return (
                "{" + "".join(f"{self.name(k)}: {self.name(v)}, " for k, v in value.items()) + "}"
            )
        if isinstance(value, np.ndarray):
            self.drop()
        return self.constant(value)

    def _register(self, value: Any) -> str:
        self._count += 1
        if len(self._checks) + len(self._actions) > _MOST_LINES:
            self.drop()
        held = weakref.ref(value) if isinstance(value, np.ndarray) else lambda: value
        self._names[id(value)] = f"r{self._count}", held
        return f"r{self._count}"

    # What the call depends on.

    def check(self, condition: str) -> None:
        self._checks.append(f"if not ({condition}): return MISS")

    def load(self, value: Any, source: str, *, may_change: bool = True) -> Any:
        """Note a value that comes from outside. Returns what the function is to get in its place."""
        if self.is_on and source not in self._loaded:
            self._loaded[source] = self._load(value, source, may_change)
        return self._loaded.get(source, value)

    def _load(self, value: Any, source: str, may_change: bool) -> Any:
        kind, constant = type(value), self.constant
        if kind is float or (isinstance(value, np.floating) and may_change):
            if not may_change:
                self.check(
                    f"{source} is {constant(value)} or same_number({source}, {constant(value)})"
                )
                return value
            original, value = value, value * 1
            self._originals[id(value)] = original, value
            self._checks.append(f"{self._register(value)} = {source}")
            self.check(f"type({self.name(value)}) is {constant(kind)}")
        elif kind is Counter:
            self.has_counters = True
            self._checks.append(f"{self._register(value)} = {source}")
            self.check(f"type({self.name(value)}) is int")
        elif kind is range:  # some are equal whose bounds are not
            self.check(f"type({source}) is range and repr({source}) == {constant(repr(value))}")
        elif kind.__name__ in ("finfo", "iinfo"):
            self.check(f"{source} is {constant(value)}")
        elif kind in _BY_VALUE:
            self.check(f"type({source}) is {constant(kind)} and {source} == {constant(value)}")
        elif isinstance(value, np.generic) or kind is complex:
            self.check(f"same_number({source}, {constant(value)})")
        elif register := self.register_of(value):
            self.check(f"{source} is {register}")
        elif kind is types.MethodType:
            self.check(
                f"type({source}) is {constant(kind)} and {source}.__func__ is {constant(value.__func__)}"
            )
            self.load(value.__self__, f"{source}.__self__", may_change=False)
        elif value is None or kind is slice or isinstance(value, _BY_IDENTITY) or kind is Function:
            self.check(f"{source} is {constant(value)}")
        else:
            self._load_object(value, source)
        return value

    def _load_object(self, value: Any, source: str) -> None:
        kind, constant, name = type(value), self.constant, self._register(value)
        self._checks.append(f"{name} = {source}")
        self.check(f"type({name}) is {constant(kind)}")
        if kind in ARRAYS:
            self._outer[name], self._origins[name] = value, name
            dtype = constant(value.dtype)
            self.check(f"{name}.shape == {value.shape} and {name}.strides == {value.strides}")
            self.check(f"{name}.dtype is {dtype} or {name}.dtype == {dtype}")
        elif kind is set or kind is frozenset:
            items = [(type(each), each) for each in value]
            if len(items) > _MOST_ITEMS or not {*map(type, value)} <= {str, int}:
                self.drop()
            self.check(f"[(type(each), each) for each in {name}] == {constant(items)}")
        elif kind is dict or isinstance(value, tuple | list):
            keys = [*value] if kind is dict else range(len(value))
            if len(keys) > _MOST_ITEMS or not {*map(type, keys)} <= {str, int}:
                self.drop()
            self.check(
                f"[*{name}] == {constant(keys)}" if kind is dict else f"len({name}) == {len(value)}"
            )
            for key in keys if self.is_on else ():
                self.load(value[key], f"{name}[{constant(key)}]", may_change=False)

    def pin(self, value: Any) -> None:
        """The call depends on this very value, and on those of its items."""
        if type(value) in (tuple, list, dict, slice):
            parts: Any = (value.start, value.stop, value.step) if type(value) is slice else value
            for each in parts.values() if type(value) is dict else parts:
                self.pin(each)
        elif type(value) is Counter:
            self.check(f"{self.name(value)} == {self.constant(int(value))}")
        elif isinstance(value, float | np.generic) and (register := self.register_of(value)):
            if register in self._data:
                self.drop()
            else:
                self.check(f"same_number({register}, {self.constant(operator.mul(value, 1))})")

    def derived(self, function: Any, args: tuple[Any, ...], result: Any) -> Any:
        """Note a function of numbers, and return what is to stand for its result."""
        registers = [each for each in map(self.register_of, args) if each]
        if not registers:
            return result
        source, is_data = (
            f"{self.constant(function)}{self.name(args)}",
            bool(self._data & {*registers}),
        )
        self._uses_numpy |= isinstance(result, np.generic)
        if type(result) is int and {*map(type, args)} <= {int, Counter}:
            return self._load(Counter(result), source, True)
        if type(result) is float or isinstance(result, np.floating):
            result = result * 1
            if is_data:
                self._act(
                    f"{self._register(result)} = {source}", None, is_fallible=type(result) is float
                )
                self._data.add(self.name(result))
                return result
            self._checks.append(f"{self._register(result)} = {source}")
            self.check(f"type({self.name(result)}) is {self.constant(type(result))}")
        elif is_data or not isinstance(result, int | np.generic):
            for each in args:
                self.pin(each)
        else:
            self.check(f"same_number({source}, {self.constant(result)})")
        return result

    # What the call does.

    def _act(self, line: str, register: str | None, *, is_fallible: bool = False) -> None:
        # The original could not be run again, for the error's sake.
        if is_fallible and self._written:
            self.drop()
        self._actions.append((line, register))
        self._safe_actions = len(self._actions) if is_fallible else self._safe_actions

    def made(
        self,
        result: Any,
        function: Any,
        args: Any,
        keywords: Any = None,
        *,
        of: Any = None,
        is_fallible: bool = False,
        may_warn: bool = False,
    ) -> Any:
        """Note a call that only reads, and whose results' shapes follow from its arguments'.

        `of` is the array that the result is a view of. Returns what is to stand for the result.
        """
        if not self.is_on:
            return result
        source = self._call(function, args, keywords)
        self._uses_numpy |= is_fallible or may_warn
        if type(result) is tuple:
            name = self._register(object())
            self._act(f"{name} = {source}", None, is_fallible=is_fallible)
            return tuple(
                self._result(each, f"{name}[{n}]", of, False) for n, each in enumerate(result)
            )
        return self._result(result, source, of, is_fallible)

    def _result(self, result: Any, source: str, of: Any, is_fallible: bool) -> Any:
        if isinstance(result, np.number):
            result = result * 1
        elif type(result) not in ARRAYS or self.register_of(result):
            if result is not of:
                self.drop()
            return result
        name = self._register(result)
        if isinstance(result, np.number):
            self._data.add(name)
        elif of is not None and (origin := self._origins.get(self.name(of))):
            self._origins[name] = origin
            self._moving.update([name] * (self.name(of) in self._moving))
        if self.has_counters and name in self._origins:
            self._checks.append(f"{name} = {source}")
        else:
            self._act(f"{name} = {source}", None if is_fallible else name, is_fallible=is_fallible)
        return result

    def did(
        self, function: Any, args: Any, written: Any = (), *, is_fallible: bool = False
    ) -> None:
        """Note a call that has no result."""
        if self.is_on:
            self._act(self._call(function, args, None), None, is_fallible=is_fallible)
            self._written |= {
                self._origins[name] for name in map(self.name, written) if name in self._origins
            }

    def _call(self, function: Any, args: Any, keywords: Any) -> str:
        named = f"**{self.name(keywords)}" if keywords else ""
        return (
            f"{self.constant(function)}({''.join(f'{self.name(each)}, ' for each in args)}{named})"
        )

    @property
    def microseconds(self) -> float:
        """What repeating it takes, but for the kernels' work."""
        return 0.5 + 0.15 * len(self._checks) + 1.2 * len(self._actions)

    def finish(self, result: Any) -> Callable[..., Any] | None:
        """The function of (args, keywords), if the call can be repeated."""
        returned = self._returned(result, set())
        for name in self._written:
            others = [other for other in self._outer if other != name]
            if any(np.may_share_memory(self._outer[name], self._outer[other]) for other in others):
                return None
            self.check(
                f"{name}.flags.writeable"
                + "".join(f" and not shares({name}, {other})" for other in others)
            )
        return self._compiled(returned) if self.is_on else None

    def _returned(self, value: Any, seen: set[int]) -> str:
        if not self.register_of(value) and type(value) in (tuple, list, dict):
            if id(value) in seen and type(value) is not tuple:
                self.drop()
                return ""
            seen.add(id(value))
            for each in value.values() if type(value) is dict else value:
                self._returned(each, seen)
        elif not (
            self.register_of(value)
            or f"c{id(value)}" in self._constants
            or value is None
            or type(value) in {*_BY_VALUE, float, complex}
            or isinstance(value, np.generic | np.dtype)
        ):
            self.drop()
        return self.name(value) if self.is_on else ""

    def _compiled(self, returned: str) -> Callable[..., Any]:
        needed, safe, rest = {*_REGISTER.findall(returned)}, list[str](), [f"return {returned}"]
        for n, (line, register) in reversed(list(enumerate(self._actions))):
            if register is None or register in needed:
                last_used = {*_REGISTER.findall(line)} - needed
                needed |= last_used
                freed = sorted(last_used - self._outer.keys())
                (safe if n < self._safe_actions else rest).insert(
                    0, line + "".join(f"; del {each}" for each in freed)
                )
        lines = [
            "def repeat(args, keywords):",
            " try:",
            *(f"  {each}" for each in self._checks + safe),
        ]
        lines += [" except Exception: return MISS", *(f" {each}" for each in rest)]
        names: dict[str, Any] = self._constants | {
            "MISS": MISS,
            "same_number": _same_number,
            "address": data_address,
            "shares": np.may_share_memory,
        }
        exec(compile("\n".join(lines), "<tilekern.jit>", "exec"), names)
        repeat: Callable[..., Any] = names["repeat"]
        return np.errstate(all="ignore")(repeat) if self._uses_numpy else repeat


def _same_number(a: Any, b: Any) -> bool:
    return type(a) is type(b) and (
        a == b != 0 or np.asarray(a).tobytes() == np.asarray(b).tobytes()
    )
