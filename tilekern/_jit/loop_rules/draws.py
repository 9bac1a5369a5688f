"""Random numbers, from NumPy's own C functions where it exports them, and otherwise from its methods.

A draw is a write, so no exit repeats one. The loop holds the GIL, and goes on only while no other thread
has the generator's lock. The standard library's distributions are Python code, which is just followed.
"""

import ctypes
import functools
import math
import random
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._language.elements import Element, float64, int64
from ..._language.listings import Operand
from ..._runtime.platform import python_api
from .. import policy
from ..loops.boxing import applied
from ..loops.code import ONE, ZERO, integer_of, literal
from ..loops.containers import checked
from ..loops.context import Context
from ..loops.items import ItemType
from ..loops.lasting import item_object
from ..loops.numpy_calls import by_numpy
from ..loops.sweeps import cell
from ..loops.unboxing import received
from ..loops.values import FLOAT, INT, Scalar, python_number
from ..loops.views import integer
from ..tracer.effects import Declaration, LoopRule, finders, lowers
from ..tracer.stops import Fallback
from ..tracer.values import Call, Method, Ref, Value
from .arithmetic import ROUNDS_EACH_PRODUCT
from .elements import is_finite
from .making import shape_from

_BY_METHOD = """
    beta binomial chisquare choice dirichlet exponential f gamma geometric gumbel hypergeometric integers
    laplace logistic lognormal multinomial negative_binomial normal pareto permutation poisson power rand
    randint randn random random_sample rayleigh standard_cauchy standard_exponential standard_gamma
    standard_normal standard_t triangular uniform vonmises wald weibull zipf
"""
_NEXT_DOUBLE = 3 * 8  # The offset in NumPy's `bitgen_t`, whose first field is the state.
_MOST_POISSON, _MOST_SINGLE_DRAWS = 1e18, 4
_pointer_of = python_api("PyCapsule_GetPointer", ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)


def _classes() -> tuple[type, ...]:
    """A program that has a generator has imported `numpy.random`, which is slow to import."""
    module = sys.modules.get("numpy.random")
    return (module.Generator, module.RandomState) if module else ()


@lowers(getattr)
def _method(cx: Context, owner: Value, name: Value, *default: Value) -> Value:
    if default or not isinstance(owner, Ref) or type(cx.t.example(owner)) not in _classes():
        return NotImplemented
    if (name := cx.constant(name)) not in _BY_METHOD.split():
        raise Fallback
    return Method(getattr(cx.t.type_of(owner), str(name)), owner)


def _declaration(function: object) -> Declaration | None:
    name = getattr(function, "__name__", "") if type(function).__name__.startswith("cython") else ""
    for kind in _classes() if name in _BY_METHOD.split() else ():
        if vars(kind).get(name) is function:
            rule = functools.partial(_drawn, kind, name)
            return Declaration(function, loop_rules=[LoopRule(rule, False)])
    return None


finders.append(_declaration)


def _drawn(
    kind: type, name: str, cx: Context, owner: Value, /, *args: Value, **named: Value
) -> Value:
    t = cx.t
    if not isinstance(owner, Ref) or t.type_of(owner) is not kind:
        raise Fallback
    bits = t.compute(getattr, owner, "_bit_generator")
    if not t.type_of(bits).__module__.startswith("numpy.random"):
        raise Fallback("a bit generator that is not NumPy's")
    cx.require_free(t.compute(getattr, bits, "lock"))
    cx.generators[owner] = None
    is_legacy = kind.__name__ == "RandomState"
    if direct := (_OF_RANDOM_STATE if is_legacy else _OF_GENERATOR).get(name):
        try:
            with cx.attempt():
                return direct(_Source(cx, owner, bits, is_legacy), *args, **named)
        except (Fallback, TypeError):
            pass
    # A method fails on its arguments before it draws, so Python can repeat it then.
    trial: Any = kind(np.random.PCG64(0))
    return by_numpy(cx, Call(getattr(kind, name), args, named), (owner, trial))


@functools.cache
def _exported(name: str) -> int:
    """Return the address of one of NumPy's distributions, or 0 on a platform where it has no symbol."""
    library: Any = ctypes.CDLL(sys.modules["numpy.random._generator"].__file__)
    return (
        ctypes.c_size_t.from_buffer(getattr(library, name)).value if hasattr(library, name) else 0
    )


def _state_of(bits: Any) -> int:
    return int(_pointer_of(bits.capsule, b"BitGenerator"))


class _Source:
    """A generator in compiled code."""

    def __init__(self, cx: Context, owner: Ref, bits: Ref, is_legacy: bool) -> None:
        self.cx, self.is_legacy, self._owner = cx, is_legacy, owner
        self._state = cx.inputs.computed(_state_of, bits)

    def call(self, name: str, element: Element, *args: Operand) -> Operand:
        if not (address := _exported(f"random_{name}")):
            raise Fallback
        function = self.cx.inputs.address(f"random_{name}", address)
        return self.cx.code.get("call", element, function, self._state, *args)

    def uniform(self) -> Operand:
        code = self.cx.code
        state, function = (code.get("load", int64, self._state, at) for at in (0, _NEXT_DOUBLE))
        return code.get("call", float64, function, state)

    def gauss(self) -> Operand:
        """`RandomState` keeps every other normal number for its next call, so only its method can draw one.

        Without a size, that runs no Python and keeps the GIL. It fails only if memory runs out.
        """
        cx = self.cx
        method = cx.t.type_of(self._owner).standard_normal  # type: ignore[attr-defined]
        drawn = checked(cx, applied(cx, method, [item_object(cx, self._owner)]), is_repeated=False)
        number = cx.call_c("PyFloat_AsDouble", float64, drawn)
        cx.call_c("Py_DecRef", int64, drawn)
        return number

    def real(self, value: Value) -> Operand:
        if (
            not isinstance(number := self.cx.imported(value), Scalar)
            or number.dtype.kind not in "biuf"
        ):
            raise Fallback
        return self.cx.code.convert(number.value, float64)

    def result(self, size: Value, draw: Callable[[], Operand], dtype: Any = FLOAT) -> Value:
        """Return a Python number, or an array of draws."""
        cx, code = self.cx, self.cx.code
        array = None if size is None else cx.allocate(dtype, shape_from(cx, size))
        cx.before_write()
        if array is None:
            cx.spend(policy.DRAW_FUEL)
            return python_number(dtype, draw())
        cx.count_pass(array.shape, policy.MOST_CALLED)
        with code.repeat(count := code.product(array.shape)) as index:
            code.do("store", array.address, code.mul(index, dtype.itemsize), draw())
        cx.spend(code.mul(count, policy.CALL_FUEL), saves=False)
        return array


def _random(source: _Source, size: Value = None) -> Value:
    return source.result(size, source.uniform)


def _uniform(source: _Source, low: Value = 0.0, high: Value = 1.0, size: Value = None) -> Value:
    code, start = source.cx.code, source.real(low)
    width = code.sub(source.real(high), start)
    # The generators differ in what they make of a range that is empty or reversed.
    source.cx.check(is_finite(code, width), code.lt(0, width))
    return source.result(size, lambda: source.call("uniform", float64, start, width))


def _scale(source: _Source, scale: Value) -> Operand:
    """NumPy refuses a scale whose sign bit is set."""
    code, number = source.cx.code, source.real(scale)
    source.cx.check(code.le(0, code.bitcast(number, int64)))
    return number


def _standard_normal(source: _Source, size: Value = None) -> Value:
    return source.result(size, lambda: source.call("standard_normal", float64))


def _normal(source: _Source, loc: Value = 0.0, scale: Value = 1.0, size: Value = None) -> Value:
    parameters = source.real(loc), _scale(source, scale)
    return source.result(size, lambda: source.call("normal", float64, *parameters))


def _require_few(cx: Context, size: Value) -> None:
    """For more than a few numbers, one call of the method is quicker."""
    count = 1 if size is None else integer_of(cx.code.product(shape_from(cx, size)))
    if count is None or count > _MOST_SINGLE_DRAWS:
        raise Fallback


def _legacy_standard_normal(source: _Source, size: Value = None) -> Value:
    _require_few(source.cx, size)
    return source.result(size, source.gauss)


def _legacy_normal(
    source: _Source, loc: Value = 0.0, scale: Value = 1.0, size: Value = None
) -> Value:
    _require_few(source.cx, size)
    if not ROUNDS_EACH_PRODUCT:
        raise Fallback
    code, mean, width = source.cx.code, source.real(loc), _scale(source, scale)
    return source.result(size, lambda: code.add(mean, code.mul(width, source.gauss())))


def _exponential(source: _Source, scale: Value = 1.0, size: Value = None) -> Value:
    cx, own = source.cx, _scale(source, scale)
    if not source.is_legacy:
        return source.result(size, lambda: source.call("exponential", float64, own))
    if not _inverts_exponential():
        raise Fallback

    def draw() -> Operand:
        logarithm = cx.call_c("log", float64, cx.code.sub(1.0, source.uniform()))
        return cx.code.mul(own, cx.code.op("neg", logarithm))

    return source.result(size, draw)


@functools.cache
def _inverts_exponential() -> bool:
    """`RandomState` exports no symbols. Return whether its frozen stream is the inverse distribution's."""
    uniform, wanted = (
        np.random.RandomState(0).random(256),
        np.random.RandomState(0).exponential(3.0, 256),
    )
    return all(3.0 * -math.log(1.0 - u) == x for u, x in zip(uniform.tolist(), wanted, strict=True))


def _poisson(source: _Source, lam: Value = 1.0, size: Value = None) -> Value:
    code, mean = source.cx.code, source.real(lam)
    source.cx.check(code.le(0, mean), code.lt(mean, _MOST_POISSON))
    if np.dtype("long") != INT and source.is_legacy:
        raise Fallback
    return source.result(size, lambda: source.call("poisson", int64, mean), INT)


def _integers(source: _Source, low: Value, high: Value = None, size: Value = None) -> Value:
    cx, code = source.cx, source.cx.code
    if np.dtype("long") != INT and source.is_legacy:
        raise Fallback
    start, stop = (
        (ZERO, integer(cx, low)) if high is None else (integer(cx, low), integer(cx, high))
    )
    cx.check(code.lt(start, stop))
    span, is_masked = code.sub(code.sub(stop, start), 1), literal(source.is_legacy)

    def draw() -> Operand:
        source.call("bounded_uint64_fill", int64, start, span, ONE, is_masked, place := cell(cx))
        return code.get("load", int64, place, 0)

    result = source.result(size, draw, INT)
    is_numpys = isinstance(result, Scalar) and not source.is_legacy
    return Scalar(INT, result.parts) if is_numpys else result  # type: ignore[attr-defined]


_OF_BOTH: dict[str, Callable[..., Value]] = {
    "random": _random,
    "uniform": _uniform,
    "exponential": _exponential,
    "standard_exponential": lambda source, size=None: _exponential(source, 1.0, size),
    "poisson": _poisson,
}
_OF_GENERATOR: dict[str, Callable[..., Value]] = _OF_BOTH | {
    "standard_normal": _standard_normal,
    "normal": _normal,
    "integers": _integers,
}
_OF_RANDOM_STATE: dict[str, Callable[..., Value]] = {
    "random_sample": _random,
    "rand": lambda source, *shape: _random(source, shape or None),
    "randint": _integers,
    "standard_normal": _legacy_standard_normal,
    "randn": lambda source, *shape: _legacy_standard_normal(source, shape or None),
    "normal": _legacy_normal,
    **_OF_BOTH,
}


def _of_standard_library(
    method: object, dtype: Any, cx: Context, owner: Value, /, *args: Value
) -> Value:
    if cx.t.type_of(owner) is not random.Random:
        raise Fallback
    cx.keep_gil()
    cx.generators[owner] = None
    numbers = [python_number(INT, integer(cx, arg)) for arg in args]
    cx.check(*(cx.code.not_(arg.is_numpy) for arg in args if isinstance(arg, Scalar)))

    def draw() -> Operand:
        return checked(cx, applied(cx, method, [item_object(cx, arg) for arg in (owner, *numbers)]))

    number = received(cx, draw, [ItemType(Scalar, dtype)])
    assert isinstance(number, Scalar)
    return python_number(dtype, number.value)


for _own, _dtype in (random.Random.random, FLOAT), (random.Random.getrandbits, INT):
    lowers(_own)(functools.partial(_of_standard_library, _own, _dtype))
