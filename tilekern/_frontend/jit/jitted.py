"""`jit`, and its choice on each call: to repeat a tape, to trace, or to run the function as it is."""

import copy
import functools
import importlib
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._call import recording
from .arrays.pending import Failure, Pending
from .counters import Counter
from .counting import CountingTape
from .python.calling import Wrapper, raises_on_floats
from .python.looping import Site
from .python.trace import Trace
from .report import Notes, Report
from .tape import ARRAYS, MISS

_MOST_KEYS, _MOST_TAPES = 256, 4
_FREE_TAPES = 16  # after so many, ever fewer calls are taped
_MOST_FAILED_TAPES = 2
_STEP_MICROSECONDS = 0.4
_NEW_SHAPE_FACTOR = 5  # what planning adds to the cost of tracing
_error_state = np._core.umath._extobj_contextvar  # type: ignore[attr-defined]


class _History:
    """Of the calls whose arguments have the same shapes, dtypes and integers."""

    def __init__(self) -> None:
        self.calls, self.pays, self.failed_tapes = 0, True, 0
        self.tapes: list[Callable[..., Any]] = []


class Jitted(Wrapper):
    def __init__(self, function: Any, strict: bool, wide: bool) -> None:
        functools.update_wrapper(self, function)
        self._is_strict, self._is_wide = strict, wide
        self._histories: dict[Any, _History] = {}
        self._integers: dict[int, int | None] = {}  # the first at each place, until it changes
        self._counters: set[int] = set()
        self._sites: dict[Any, Site] = {}
        self._last: Callable[..., Any] = _no_tape
        self._quiet_state: Any = None  # the last of NumPy's that was seen not to raise
        self._tapes_made = self._tapes_wanted = 0
        self._least_size = 0.0  # of arguments of a new shape, for tracing them to pay

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        if _error_state.get() is self._quiet_state and not recording.active:
            result = self._last(args, keywords)
            if result is not MISS:
                return result
        if _error_state.get() is not self._quiet_state:
            if raises_on_floats():
                return self.__wrapped__(*args, **keywords)
            self._quiet_state = _error_state.get()
        if recording.is_on():
            return self._trace(args, keywords, CountingTape(False), is_patient=True)[0]
        values = *args, *keywords.values()
        history = self._histories.get(self._key(values)) or self._new_history(values)
        for tape in history.tapes:
            if tape is not self._last and (result := tape(args, keywords)) is not MISS:
                self._last = tape
                return result
        history.calls += 1
        size = sum([each.size for each in values if type(each) in ARRAYS])
        is_worthwhile = history.pays and (history.calls > 2 or size >= self._least_size)
        if is_worthwhile or self._is_strict or self._is_wide:
            return self._trace_and_learn(args, keywords, history, size)
        with _Quiet():
            return self.__wrapped__(*args, **keywords)

    def _key(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        key: list[Any] = [*map(type, values)]
        for n, kind in enumerate(key):
            if kind in ARRAYS:
                key[n] = values[n].shape, values[n].dtype
            elif kind is int and n not in self._counters:
                key[n] = values[n]
        return (*key,)

    def _new_history(self, values: tuple[Any, ...]) -> _History:
        """An integer that changes is taken for a counter, until its value turns out to matter."""
        for n, each in enumerate(values):
            if type(each) is int and self._integers.setdefault(n, each) not in (each, None):
                self._integers[n] = None
                self._counters.add(n)
        if len(self._histories) > _MOST_KEYS:
            self._histories.clear()
        return self._histories.setdefault(self._key(values), _History())

    def _trace_and_learn(self, args: Any, keywords: Any, history: _History, size: int) -> Any:
        self._tapes_wanted += 1
        wanted = self._tapes_wanted
        is_due = self._tapes_made < _FREE_TAPES or wanted & (wanted - 1) == 0 or history.calls == 3
        tape = CountingTape(is_due and history.failed_tapes < _MOST_FAILED_TAPES)
        could_tape = tape.is_on
        result, pending, steps = self._trace(
            args, keywords, tape, is_patient=self._is_strict or self._is_wide
        )
        if tape.has_pinned_counter and not tape.is_restarted:
            self._counters.clear()
        spent = pending.spent + pending.worked + _STEP_MICROSECONDS * steps
        self._least_size = (
            size * _NEW_SHAPE_FACTOR * spent / max(pending.saved, 0.01)
            if spent < 5000
            else size * spent / max(pending.saved, 0.01)
        )
        if repeat := tape.finish(result) if tape.is_on and not tape.is_restarted else None:
            self._tapes_made += 1
            self._last, history.tapes = repeat, [repeat, *history.tapes[: _MOST_TAPES - 1]]
        else:
            history.failed_tapes += could_tape
        # One whose tapes keep missing is no better than one that has none.
        history.pays = pending.saved > spent or (
            history.calls < 8 and (repeat is not None or not (could_tape or history.failed_tapes))
        )
        return result

    def _trace(
        self,
        args: Any,
        keywords: Any,
        tape: CountingTape,
        *,
        is_patient: bool,
        notes: Notes | None = None,
    ) -> tuple[Any, Pending, int]:
        function, pending = (
            self.__wrapped__,
            Pending(tape, notes, is_strict=self._is_strict, is_wide=self._is_wide),
        )
        trace = Trace(
            pending,
            (getattr(function, "__module__", None) or "").partition(".")[0],
            self._sites,
            is_patient=is_patient,
        )
        if tape.is_on:
            tape.check(
                f"len(args) == {len(args)} and "
                + (f"[*keywords] == {tape.constant([*keywords])}" if keywords else "not keywords")
            )
            tape.load(function, tape.constant(function))
            sources = [f"args[{n}]" for n in range(len(args))]
            sources += [f"keywords[{tape.constant(name)}]" for name in keywords]
            values = [
                tape.load(
                    Counter(each) if n in self._counters and type(each) is int else each, sources[n]
                )
                for n, each in enumerate((*args, *keywords.values()))
            ]
            args, keywords = (
                (*values[: len(args)],),
                dict(zip(keywords, values[len(args) :], strict=True)),
            )
        try:
            with _Quiet():
                try:
                    callee, args, keywords = trace.prepare(function, trace.NULL, args, keywords)
                    result = trace.real(callee(*args, **keywords))
                except Exception:
                    pending.forget_arrays()
                    raise
                finally:
                    pending.run()
        except Failure as failure:
            raise failure.args[0] from None
        return result, pending, trace.steps

    def _explain(self, args: Any, keywords: Any) -> Report:
        notes, copies = Notes(), dict[int, Any]()
        lenient = Jitted(self.__wrapped__, False, self._is_wide)
        lenient._trace(
            _copied(args, copies),
            _copied(keywords, copies),
            CountingTape(False),
            is_patient=True,
            notes=notes,
        )
        return notes.report(getattr(self, "__name__", "function"))

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        function = self.__wrapped__
        if type(function) is types.FunctionType and _named(function) is self:
            function = self._namesake
        return importlib.import_module("tilekern._pickles").jitted, (
            function,
            self._is_strict,
            self._is_wide,
        )

    @functools.cached_property
    def _namesake(self) -> Any:
        """The decorator has taken the function's name. `pickle` finds this copy here instead, and
        `cloudpickle` may still take it by value.
        """
        old = self.__wrapped__
        new = types.FunctionType(
            old.__code__, old.__globals__, old.__name__, old.__defaults__, old.__closure__
        )
        new.__kwdefaults__, new.__doc__, new.__module__ = (
            old.__kwdefaults__,
            old.__doc__,
            old.__module__,
        )
        new.__qualname__ = f"{old.__qualname__}._namesake"
        return new

    def __repr__(self) -> str:
        return f"<jitted function {getattr(self, '__qualname__', self.__wrapped__)}>"


class _Quiet:
    """No floating-point warnings. What the function itself sets with `np.seterr` lasts."""

    def __enter__(self) -> None:
        self._token = _error_state.set(_IGNORING)

    def __exit__(self, *error: object) -> None:
        if _error_state.get() is _IGNORING:
            _error_state.reset(self._token)


with np.errstate(all="ignore"):
    _IGNORING = _error_state.get()


def _no_tape(args: Any, keywords: Any) -> Any:
    return MISS


def _named(function: Any) -> Any:
    found = sys.modules.get(function.__module__)
    for name in function.__qualname__.split("."):
        found = getattr(found, name, None)
    return found


def _copied(value: Any, copies: dict[int, Any]) -> Any:
    if type(value) in (tuple, list):
        return type(value)(_copied(each, copies) for each in value)
    if type(value) is dict:
        return {key: _copied(each, copies) for key, each in value.items()}
    return copy.deepcopy(value, copies) if isinstance(value, np.ndarray) else value
