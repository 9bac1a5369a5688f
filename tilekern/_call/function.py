"""The object that users call. Once it has been called, its calls go straight to compiled code."""

import contextlib
import functools
import inspect
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._ir.caching import cached_property
from .._ir.catalog import FUNCTIONS, OPS
from .._ir.ops import REQUIRED, Op, Role
from .._language.records import pack
from .._runtime import platform, prebuilt, threads
from .._runtime.compiled import entry, walker
from .._runtime.compiled.records import BUCKET_BITS, Callee, Context, Keyword, routine
from .._runtime.registry import address_of
from .call import BY_SLOTS, KNOWN_APART, Call
from .dispatch import program_for
from .operands import as_outs
from .programs import pack_program
from .recording import watch

reduce_by_value: Callable[[Any], Any] = object.__reduce__
"""Returns what pickle needs to rebuild a function that has no public name. The package sets it."""


class _Function(platform.CallableBase):
    def __init__(self, op: Op, doc: str | None = None, **settings: Any) -> None:
        self._op, self._settings = op, settings
        self._option_names = tuple(each.name for each in op.named(Role.OPTION))
        self._geometry = settings.get("geometry")
        self._tasks: dict[Any, Any] = {}
        self._variants: dict[Any, Self] = {}
        self._kept_alive: list[Any] = []  # what compiled code points to
        vars(self).update(
            __name__=op.name, __qualname__=op.name, __doc__=doc, __module__="tilekern"
        )

    def _copy(self, op: Op | None = None, **settings: Any) -> Self:
        """With programs of its own. The settings are:

        - `geometry`, if it is specialized
        - `is_serial`, for callers that have a thread on each core already
        - `defers_signals`, if their handlers have to wait for the end of a call, as in NumPy
        - `is_inner`, if another function has seen to the selection and the recording
        - `is_careful`, the op's option
        - `is_closed`, if it is to run rule by rule rather than compile a fused kernel
        - `is_direct`, if the op's detour has been taken
        - `dry_run`, which is shown each call in place of its being run
        """
        return type(self)(op or self._op, self.__doc__, **self._settings | settings)

    def _variant(self, **settings: Any) -> Self:
        """Such a copy that is kept, and is not specialized."""
        if not (settings or self._geometry):
            return self
        key = tuple(settings.items())
        if key not in self._variants:
            self._variants[key] = self._copy(geometry=None, **settings)
        return self._variants[key]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not platform.has_code(self):
            self._start()
        return self(*args, **kwargs)

    def _start(self) -> None:
        op, code, context = self._op, address_of(routine(entry.enter)), _context()
        slots, defaults = self._slots()
        buckets = np.full(1 << BUCKET_BITS, None)
        hooks = functools.partial(self._add_program, buckets), self._bind_slowly
        first_out = len(op.inputs)
        callee = Callee(
            context=platform.data_of(id(context)),  # type: ignore[arg-type]
            consult=id(hooks[0]),
            unbound=id(hooks[1]),
            buckets=buckets.ctypes.data,
            parameters=[Keyword(id(each.name), slots[each.name]) for each in op.parameters],
            positional_only=op.positional_only,
            positional=op.positional,
            required=max(
                (n + 1 for n, each in enumerate(op.parameters) if each.default is REQUIRED),
                default=0,
            ),
            defaults=[0 if each is REQUIRED else id(each) for each in defaults],
            first_out=first_out,
            results=op.results,
            operands=first_out + op.results + (not op.reduces),
            first_option=first_out + op.results + 1,
            is_serial=bool(self._settings.get("is_serial")),
            defers_signals=bool(self._settings.get("defers_signals")),
            is_specialized=bool(self._geometry),
            is_dry_run="dry_run" in self._settings,
        )
        packed = pack(callee, int)
        self._kept_alive.append((packed, context, buckets, hooks))
        watch(buckets)
        platform.set_code(self, code, packed)

    def _slots(self) -> tuple[dict[str, int], list[Any]]:
        """Each parameter's slot, and each slot's default."""
        op = self._op
        inputs, options = op.inputs, op.named(Role.OPTION)
        scope = len(inputs) + op.results
        slots = {each.name: n for n, each in enumerate(inputs)}
        slots |= {each.name: len(inputs) for each in op.named(Role.OUT)}
        slots |= {each.name: scope for each in op.named(Role.WHERE) + op.named(Role.AXIS)}
        slots |= {each.name: n for n, each in enumerate(options, scope + 1)}
        slots |= {each.name: slots[each.stands_for] for each in op.named(Role.ALIAS)}
        defaults = [*[None] * scope, None if op.reduces else True, *[None] * len(options)]
        for each in op.parameters:
            defaults[slots[each.name]] = each.default
        return slots, defaults

    def _add_program(self, buckets: Any, reason: int, key: bytes, *values: Any) -> Any:
        *words, bucket = memoryview(key).cast("q")
        program, kept_alive = program_for(Call.of(self, values))
        program.key = words
        link = buckets[bucket] = pack_program(program), buckets[bucket], kept_alive
        return link

    def _bound(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        op = self._op
        if (
            op.results > 1
            and len(args) > op.positional
            and op.parameters[op.positional - 1].role is Role.OUT
        ):
            # As NumPy's ufuncs take them.
            args = (*args[: op.positional - 1], args[op.positional - 1 :])
        try:
            given = self.__signature__.bind(*args, **kwargs).arguments
        except TypeError as error:
            count = len(op.inputs)
            raise TypeError(
                f"{op.name}() takes {count} operands, as in {op.name}{self.__signature__}: {error}"
            ) from None
        for each in op.named(Role.ALIAS):
            if given.get(each.name, each.default) is each.default:
                given.pop(each.name, None)
            elif given.get(each.stands_for, each.default) is not each.default:
                raise ValueError(f"{op.name}: pass {each.stands_for} or {each.name}, not both")
        slots, values = self._slots()
        for name, value in given.items():
            values[slots[name]] = value
        first_out = len(op.inputs)
        values[first_out : first_out + op.results] = as_outs(op.name, values[first_out], op.results)
        return Call.of(self, tuple(values))

    def _bind_slowly(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._bound(args, kwargs).run()

    @cached_property
    def __signature__(self) -> inspect.Signature:
        op, kind = self._op, inspect.Parameter
        kinds = [kind.POSITIONAL_ONLY, kind.POSITIONAL_OR_KEYWORD, kind.KEYWORD_ONLY]
        return inspect.Signature(
            [
                kind(
                    each.name,
                    kinds[(n >= op.positional_only) + (n >= op.positional)],
                    default=kind.empty if each.default is REQUIRED else each.default,
                )
                for n, each in enumerate(op.parameters)
            ]
        )

    def outer(self, a: Any, b: Any, /, **keywords: Any) -> Any:
        """The op on every pair of an element of `a` and one of `b`, as in NumPy."""
        if len(self._op.inputs) != 2 or self._op.reduces:
            raise ValueError(f"{self._op.name}: outer is only for an op of two operands")
        if any(hasattr(each, "coords") for each in (a, b)):
            raise TypeError(
                f"{self._op.name}: outer takes no labels; name the dimensions apart instead"
            )
        a, b = (each if hasattr(each, "ndim") else np.asarray(each) for each in (a, b))
        return self(a[(..., *[None] * b.ndim)] if a.ndim else a, b, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name in ("reduce", "accumulate", "at") and OPS.so_far.get(self._op.name) is self._op:
            with contextlib.suppress(KeyError):
                return vars(self).setdefault(name, function_named(f"{self._op.name}.{name}"))
        raise AttributeError(f"'Function' object has no attribute {name!r}")

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """A public op in a class is a method, like a Python function. A fused function is not."""
        is_method = instance is not None and OPS.so_far.get(self._op.name) is self._op
        return types.MethodType(self, instance) if is_method else self

    def __reduce__(self) -> Any:
        if FUNCTIONS.so_far.get(self._op.name) is self:
            return self._op.name
        return reduce_by_value(self)

    def __repr__(self) -> str:
        kind = "op" if OPS.so_far.get(self._op.name) is self._op else "fused function"
        return f"<{'specialized ' * bool(self._geometry)}{kind} {self._op.name}>"


if TYPE_CHECKING:
    Function = _Function
else:
    Function = platform.directly_callable(_Function, b"tilekern.Function")


def function_named(name: str) -> Any:
    """A KeyError if no installation has it."""
    if (built := prebuilt.build()) and name in built.absent:
        from .absent import stand_in

        return stand_in(name)
    return FUNCTIONS[name]


@functools.cache
def _context() -> bytes:
    platform.check_layouts()
    threads.get_count()
    new_array, new_scalar = platform.numpy_constructors()
    objects = np.ndarray, np.dtype, None, bool, int, float, str, tuple, type, BY_SLOTS, KNOWN_APART
    walk = address_of(routine(walker.walk))
    return pack(Context(threads.POOL, walk, new_array, new_scalar, *map(id, objects)), int)  # type: ignore[arg-type]
