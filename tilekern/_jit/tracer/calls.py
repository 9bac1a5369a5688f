"""Decides what a call is: a step that a rule models, a function to trace into, or an external call."""

import collections
import dataclasses
import functools
import inspect
import operator
import sys
import types
from collections.abc import Callable, Mapping

from ..._bytecode.intrinsics import NULL
from ..._bytecode.routines import MAY_RESIZE, routine_of
from .. import policy
from ..program.errors import STEP_ERRORS, is_from_signal_handler
from ..program.instructions import Relation
from ..program.sites import Scope, Sites
from .classes import class_member, is_ordinary_class
from .describing import explained, unknown_arguments
from .effects import Declaration, Effect, declaration_of, models, own_namespaces
from .frame_readers import reach_a_reader
from .lifetimes import classes_made_by
from .pure import computed
from .recorder import is_constant
from .stops import Fallback, Mismatch, Severity, no_rule, silently
from .trace import Trace
from .values import Call, Dict, Frame, Function, Instance, Method, Ref, Value

_CODE_AND_NAMESPACES = operator.attrgetter("__code__", "__globals__", "__builtins__")


class Wrapper:
    """The base of a jitted function. Another jitted function traces the original in its place."""

    __wrapped__: Callable[..., object]
    _is_wide: bool


def dispatch(t: Trace, sites: Sites, call: Call, frames: list[Frame]) -> Value:
    """Return the call's result, another `Call` to trace in its place, or a new `Frame`."""
    try:
        return _dispatched(t, sites, call, frames)
    except Fallback as stop:
        caller = frames[-1] if frames else None
        if isinstance(inner := stop.caller, Frame) and inner is not caller:
            # The step is in a function that a rule has run, such as a generator.
            stop.form = stop.form if id(inner.scope.names) in own_namespaces else stop.reason
        if call.function is initialized:
            call = Call(t.type_of(call.args[0]))
        if stop.form or not t.is_plain:  # A loop's translator has its own names for the others.
            stop.reason, stop.caller = explained(t, call, stop, caller), caller
        raise


def _dispatched(t: Trace, sites: Sites, call: Call, frames: list[Frame]) -> Value:
    function, args, keywords = t.resolve(call.function), call.args, call.keywords
    if isinstance(function, Method):
        return Call(function.function, (function.owner, *args), keywords)
    kind = t.type_of(function)
    if kind is types.FunctionType:
        declaration = declaration_of(t.example(function))
        if isinstance(function, Ref) and id(t.example(function).__globals__) in own_namespaces:  # type: ignore[attr-defined]
            function = t.recorder.pin(function)
        if declaration is None or not declaration.is_traced:
            return _entered(t, sites, function, call, frames)
        function = t.recorder.pin(function) if isinstance(function, Ref) else function
    if (
        is_constant(function)
        and (declaration := declaration_of(function))
        and declaration.is_traced
    ):
        try:
            return _modelled(t, declaration, args, keywords)
        except Fallback as stop:
            # Without arrays the rules cannot apply, which does not make the step a break.
            stop.severity = Severity.SILENT if t.is_plain else stop.severity
            raise
    part = functools.partial(t.compute, getattr, function)
    if kind is types.MethodType:
        return Call(part("__func__"), (part("__self__"), *args), keywords)
    if kind is types.BuiltinMethodType and not is_constant(function):
        return _unbound(t, part("__self__"), str(t.constant(part("__name__"))), call)
    if kind is functools.partial:
        named = {**keywords_of(t, part("keywords")), **keywords}
        return Call(part("func"), (*t.tuple_items(part("args")), *args), named)
    if issubclass(kind, Wrapper) and t.resolve(part("_is_wide")) is t.is_wide:
        return Call(part("__wrapped__"), args, keywords)
    method = class_member(t, kind, "__call__")
    if t.type_of(method) is types.FunctionType:
        return Call(method, (function, *args), keywords)
    # Compiled loops, and the rounds that Python does for them, leave constructors to Python.
    if isinstance(function, type) and frames and not t.is_plain:
        try:
            return _constructed(t, sites, function, call, frames)
        except Fallback as stop:
            raise silently() if is_record(function) else Fallback(stop.form) from None
    raise silently() if is_record(function) else no_rule()


def _constructed(t: Trace, sites: Sites, kind: type, call: Call, frames: list[Frame]) -> Value:
    """Return the new instance, or the call of `initialized` that has yet to fill it."""
    if not is_ordinary_class(t, kind):
        raise no_rule()
    instance, method = Instance(kind), class_member(t, kind, "__init__")
    if method is object.__init__ and not (call.args or call.keywords):
        return instance
    if t.type_of(method) is not types.FunctionType:
        raise no_rule()
    frame = _entered(t, sites, method, call._replace(args=(instance, *call.args)), frames)
    if not frame.scope.routine.returns_none:
        raise Fallback("an __init__ that may return a value")
    return Call(initialized, (instance, frame))


def initialized(t: Trace, instance: Instance, frame: Frame) -> Instance:
    """Run `__init__` inside a rule. Elsewhere the block enters its frame instead, and may end in it."""
    try:
        t.evaluator.resume(frame)
    except Fallback:
        if is_record(instance.kind):
            raise silently() from None
        raise
    return instance


models(initialized)(initialized)


@models(collections.namedtuple, dataclasses.make_dataclass)
def _new_class(t: Trace, name: Value = None, /, *args: Value, **named: Value) -> Value:
    if type(text := t.example(name)) is str:
        t.made_classes.add(text)
    raise no_rule()


def _modelled(
    t: Trace, declaration: Declaration, args: tuple[Value, ...], keywords: Mapping[str, Value]
) -> Value:
    call, form = Call(declaration.function, args, keywords), ""
    try:
        for rule in declaration.rules:
            if (result := rule(t, *args, **keywords)) is not NotImplemented:
                return result
        if declaration.effect is Effect.PURE:
            return computed(t, declaration.function, args, keywords)
        if declaration.effect is Effect.OPERATOR:
            return _operated(t, declaration.function, args, keywords)
    except (*STEP_ERRORS, Warning) as error:
        if is_from_signal_handler(error):
            raise
        # A TypeError means arguments that the rule does not know. Other errors are the step's own.
        if not isinstance(error, TypeError | AttributeError):
            raise silently() from None
        form = str(error) if type(error) is Mismatch else unknown_arguments(t, call, str(error))
    if declaration.effect is Effect.ORDINARY:
        raise silently()
    raise Fallback(form or unknown_arguments(t, call, ""))


def _operated(
    t: Trace,
    function: Callable[..., object],
    args: tuple[Value, ...],
    keywords: Mapping[str, Value],
) -> Value:
    try:
        return computed(t, function, args, keywords)
    except Fallback:
        operands = args[:1] if function in (operator.getitem, operator.contains) else args
        if all(
            t.type_of(each).__module__.partition(".")[0] in sys.stdlib_module_names
            for each in operands
        ):
            raise silently() from None
        raise


def _unbound(t: Trace, owner: Value, name: str, call: Call) -> Call:
    """Find the descriptor of a built-in method that was bound in an earlier block."""
    descriptor = class_member(t, t.type_of(owner), name)
    if t.type_of(descriptor) is not types.MethodDescriptorType:
        raise no_rule()
    if not t.test(t.compute(_bound, descriptor, owner), Relation.EQUALS, call.function):
        raise no_rule()
    return Call(descriptor, (owner, *call.args), call.keywords)


def _bound(descriptor: types.MethodDescriptorType, owner: object) -> object:
    return descriptor.__get__(owner)


def is_record(function: Value) -> bool:
    return isinstance(function, type) and (
        issubclass(function, BaseException)
        or any({"_fields", "__dataclass_fields__"} & vars(each).keys() for each in function.__mro__)
    )


def keywords_of(t: Trace, mapping: Value) -> dict[str, Value]:
    if isinstance(mapping, Dict):
        items = mapping.items
    elif t.type_of(mapping) is dict:
        t.heap.require_old_size(mapping)
        keys = t.tuple_items(t.compute(tuple, mapping)) if t.recorder.length(mapping) else ()
        items = {key: t.heap.read(mapping, key) for key in map(t.constant, keys)}
    else:
        raise Fallback(f"keywords from a {t.type_of(mapping).__name__}")
    if any(type(key) is not str for key in items):
        raise silently()
    return dict(items)  # type: ignore[arg-type]


def _entered(t: Trace, sites: Sites, function: Value, call: Call, frames: list[Frame]) -> Frame:
    """A function is known by its code and globals. So a closure is neither held nor traced again."""

    def part(name: str) -> Value:
        if isinstance(function, Function):
            return function.parts.get(name)
        return getattr(function, name) if is_own else t.compute(getattr, function, name)

    is_own = is_constant(function) and id(getattr(function, "__globals__", None)) in own_namespaces
    if isinstance(function, Function):
        code, names, builtins = function.code, function.outer.names, function.outer.builtins
    else:
        example = t.example(function)
        assert isinstance(example, types.FunctionType)
        code, names, builtins = _CODE_AND_NAMESPACES(example)
        if not is_own:
            t.test(part("__code__"), Relation.IS, code)
        if not is_constant(function):
            t.test(part("__globals__"), Relation.IS, names)
    if type(names) is not dict or type(builtins) is not dict:
        raise Fallback("a function whose globals are no plain dict")
    is_local = not frames or names is frames[-1].scope.names or isinstance(function, Function)
    if not (
        is_own
        or is_local
        or policy.is_followed(names.get("__name__"))
        or id(names) in t.also_followed
    ):
        raise no_rule()
    if frames and policy.only_checks(names.get("__name__"), code.co_qualname):
        raise no_rule()
    t.made_classes.update(classes_made_by(code))
    routine = routine_of(code)
    if routine is None or routine.obstacle:
        raise Fallback((routine and routine.obstacle) or "a Python whose bytecode is not known")
    if not all(_is_module(t, t.heap.read(names, name)) for name in routine.resizers):
        raise Fallback(MAY_RESIZE)
    depth = sum(frame.scope.routine is routine for frame in frames)
    if len(frames) >= policy.MOST_FRAMES or depth >= policy.MOST_RECURSIONS:
        raise Fallback(f"a deep call of {code.co_name}", Severity.SHOWN)
    variables = _arguments(t, code, call, part)
    if not is_own:
        _refuse_readers(t, code, [function, *variables])
    variables += [NULL] * (len(routine.variables) - len(code.co_freevars) - len(variables))
    closure = part("__closure__") if code.co_freevars else ()
    variables += [_item(t, closure, n) for n in range(len(code.co_freevars))]
    scope: Scope = sites.scope(routine, names, builtins)
    return Frame(scope, 0, variables, [])


def _is_module(t: Trace, value: Value) -> bool:
    return issubclass(t.type_of(value), types.ModuleType)


def _refuse_readers(t: Trace, code: types.CodeType, values: list[Value]) -> None:
    for instance in [each for each in values if isinstance(each, Instance)]:
        values = [*values, instance.kind, *instance.attributes.values()]
    objects = [each for each in values if isinstance(each, Ref) or is_constant(each)]
    if reach_a_reader(code, *map(t.example, objects)):
        t.recorder.pin(t.compute(reach_a_reader, code, *objects))
        raise Fallback("a function whose callee may read its variables")


def _item(t: Trace, items: Value, index: int) -> Value:
    return items[index] if isinstance(items, tuple) else t.compute(operator.getitem, items, index)


def _arguments(
    t: Trace, code: types.CodeType, call: Call, part: Callable[[str], Value]
) -> list[Value]:
    """Bind the arguments to the parameters. On a mismatch the real call raises the TypeError."""
    count, names = code.co_argcount, code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    values = [*call.args[:count], *[NULL] * len(names)][: len(names)]
    extra: dict[Value, Value] = {}
    for name, value in call.keywords.items():
        if name not in names[code.co_posonlyargcount :]:
            extra[name] = value
        elif values[names.index(name)] is NULL:
            values[names.index(name)] = value
        else:
            raise silently()
    for n in (n for n, value in enumerate(values) if value is NULL):
        defaults = part("__defaults__" if n < count else "__kwdefaults__")
        if t.type_of(defaults) is tuple:
            items = t.tuple_items(defaults)
            values[n] = items[n - count] if count - n <= len(items) else NULL
        elif isinstance(defaults, Dict):
            values[n] = defaults.items.get(names[n], NULL)
        elif t.type_of(defaults) is dict:
            values[n] = t.heap.read(defaults, names[n])
    has_rest, has_extra = (
        code.co_flags & flag for flag in (inspect.CO_VARARGS, inspect.CO_VARKEYWORDS)
    )
    is_missing = any(each is NULL for each in values)
    if is_missing or (len(call.args) > count and not has_rest) or (extra and not has_extra):
        raise silently()
    return values + [call.args[count:]] * bool(has_rest) + [Dict(extra)] * bool(has_extra)
