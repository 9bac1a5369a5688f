"""`jit` follows constructors and loops over strings, and the objects are as the plain call makes them."""

import abc
import dataclasses
import gc
import sys
import typing
import warnings
import weakref

import jit_harness
import numpy as np
import pytest
from jit_outcomes import assert_alike

import tilekern as tk

X = np.arange(1000.0)


@pytest.fixture(scope="module", autouse=True)
def _on_stock_kernels():
    with jit_harness.rule_by_rule(), jit_harness.never_left_to_python():
        yield


def outcome(function, *args):
    log = []
    try:
        return function(X.copy(), log, *args), log
    except Exception as error:
        return type(error), log


def agree(function, jitted=None):
    jitted = jitted or tk.jit(function)
    for _ in range(3):
        assert_alike(outcome(jitted), outcome(function))


class Plain:
    def __init__(self, x, by=2):
        super().__init__()
        self.y = x * by


class Derived(Plain, abc.ABC, typing.Generic[typing.AnyStr]):
    def __init__(self, x):
        super().__init__(x, by=3)
        self.y = self.doubled() + 1

    def doubled(self):
        return self.y * 2


class Slotted:
    __slots__ = "unset", "y"

    def __init__(self, x):
        self.y = x * 2


def record(**options):
    @dataclasses.dataclass(**options)
    class Record:
        x: np.ndarray
        by: float = 2.0
        notes: list = dataclasses.field(default_factory=list)
        y: np.ndarray = dataclasses.field(init=False)

        def __post_init__(self):
            self.notes.append(self.by)
            object.__setattr__(self, "y", self.x * self.notes[0])

    return Record


CLASSES = [Plain, Derived, Slotted, record(), record(frozen=True), record(frozen=True, slots=True)]


@pytest.mark.parametrize("kind", CLASSES)
def test_a_constructor_fuses_with_what_is_around_it(kind):
    def function(x, log):
        return kind(x + 1).y - 1

    report = tk.explain(tk.jit(function), X, [])
    assert (len(report.groups), report.breaks, report.route) == (1, (), "replayed, as 1 block")
    agree(function)


@pytest.mark.parametrize("kind", CLASSES)
def test_a_constructor_is_followed_in_a_generator_and_in_map(kind):
    def function(x, log):
        for made in map(kind, (x, x + 1)):
            log.append(made.y)
        return sum(kind(x + n).y for n in range(3))

    assert tk.explain(tk.jit(function), X, []).route == "replayed, as 1 block"
    agree(function)


@pytest.mark.parametrize("kind", CLASSES)
def test_an_instance_that_escapes_is_one_object(kind):
    def function(x, log):
        log.append(made := kind(x))
        return made, made.y, [getattr(made, name, None) for name in ("x", "notes", "unset")]

    jitted = tk.jit(function)
    for _ in range(2):
        (made, y, others), log = outcome(jitted)
        (plain, *wanted), _ = outcome(function)
        assert (type(made), made is log[0], made.y is y) == (kind, True, True)
        assert_alike(
            [y, others, getattr(made, "__dict__", 0)], [*wanted, getattr(plain, "__dict__", 0)]
        )


def test_cycles_and_the_order_of_attributes_are_kept():
    class Node:
        def __init__(self, x, parent=None):
            self.z, self.parent, self.me = x * 2, parent, (self,)
            self.children = [] if parent else [Node(x + 1, self)]
            self.z, self.later = self.z + 1, lambda: self

    root = tk.jit(lambda x: Node(x))(X)
    assert [*vars(root)] == ["z", "parent", "me", "children", "later"]
    assert root is root.me[0] is root.children[0].parent is root.later()
    assert np.array_equal(root.children[0].z, 2 * X + 3)


@pytest.mark.parametrize("kind", [Plain, Slotted])
@pytest.mark.parametrize(
    "step",
    [
        lambda made, log: log.append(np.sort(made.y)),
        lambda made, log: made.y[5000],
        lambda made, log: made.unset,
        lambda made, log: log.append([*vars(made)]),
        lambda made, log: made.__dict__.update(first=made.y),
        lambda made, log: delattr(made, "first"),
        lambda made, log: log.append(sum([made.y[n] for n in range(900)])),
    ],
)
def test_the_instance_is_whole_at_a_break_or_an_error(kind, step):
    class Halted(kind):
        def __init__(self, x, log):
            super().__init__(x)
            log.append(self)
            self.first = x + 1
            try:
                step(self, log)
            except IndexError:
                self.caught = self.y + 1
            finally:
                self.last = x - 1

    def function(x, log):
        try:
            return 1, Halted(x, log).y * 2, 3
        except AttributeError:
            return log[0].y

    agree(function)


def test_python_can_finish_a_constructor():
    class Counted:
        def __init__(self, x):
            self.items = []
            for n in range(3000):
                self.items.append(str(n))
            if x[0]:
                raise KeyError
            del self.items[1:]

    agree(lambda x, log: [Counted(x), x + 1])
    agree(lambda x, log: [Counted(x + 1)])


def _noted(self, *args):
    Plain.calls.append(len(args))


@pytest.mark.parametrize(
    ("name", "member"),
    [
        ("__init__", lambda self, x: setattr(self, "y", x * 5)),
        ("__init__", lambda self, x: x),
        ("__init__", lambda self: None),
        ("__new__", lambda kind, x: Slotted(-x)),
        ("__del__", _noted),
        ("__setattr__", _noted),
        ("__getattribute__", lambda self, name: 7),
        ("__abstractmethods__", frozenset(["missing"])),
        ("y", property(lambda self: 7, _noted)),
        ("y", property(lambda self: 7)),
        ("__call__", lambda kind, x: Slotted(-x)),
    ],
)
def test_a_later_change_to_the_class_is_seen(name, member, monkeypatch):
    meta = type("Meta", (type,), {})
    kind = meta("Changing", (Plain,), {})
    monkeypatch.setattr(Plain, "calls", [], raising=False)

    def function(x, log):
        return kind(x).y + 1

    agree(function, jitted := tk.jit(function))
    setattr(meta if name == "__call__" else kind, name, member)
    got, calls = outcome(jitted), Plain.calls.copy()
    assert_alike(got, outcome(function))
    assert Plain.calls == calls * 2


def test_a_frozen_instance_and_a_missing_slot_refuse_a_store():
    frozen = record(frozen=True)
    agree(lambda x, log: setattr(frozen(x), "y", 1))
    agree(lambda x, log: setattr(Slotted(x), "z", 1))


def test_a_class_with_a_built_in_base_is_a_break():
    class Table(dict):
        def __init__(self, x):
            self["y"] = x * 2

    (only,) = tk.explain(tk.jit(lambda x: Table(x)), X).breaks
    assert only.reason.startswith("a call of Table")
    agree(lambda x, log: Table(x))


def test_a_warning_in_a_constructor_names_its_caller():
    class Old:
        def __init__(self):
            warnings.warn("old", stacklevel=2)

    def function():
        return Old()

    with pytest.warns(UserWarning, match="old") as caught:
        tk.jit(function)()
    assert (caught[0].filename, caught[0].lineno) == (
        __file__,
        function.__code__.co_firstlineno + 1,
    )


def test_an_instance_keeps_alive_what_it_holds():
    class Holder:
        def __init__(self, held):
            self.held = held

    def function(items, watcher):
        holder = Holder(items.pop())  # noqa: F841
        gc.collect(0)
        return watcher() is not None

    items = [Plain(X)]
    assert tk.jit(function)(items, weakref.ref(items[0]))


def test_strict_refuses_a_break_in_a_constructor_but_for_a_dataclass():
    class Sorted:
        def __init__(self, x):
            self.y = np.real_if_close(x)

    @dataclasses.dataclass
    class Record:
        x: np.ndarray

        def __post_init__(self):
            self.y = np.real_if_close(np.real_if_close(self.x))

    with pytest.raises(TypeError, match="a call of real_if_close"):
        tk.jit(lambda x: Sorted(x), strict=True)(X)
    jitted = tk.jit(lambda x: Record(x).y, strict=True)
    assert np.array_equal(jitted(X), X)
    assert [each.reason for each in tk.explain(jitted, X).breaks] == ["a call of real_if_close"]


def test_a_compiled_loop_leaves_a_constructor_to_python():
    def function(x, log):
        total = 0.0
        for n in range(20_000):
            total += x[n % 7]
            if n % 9000 == 0:
                log.append(Plain(total))
        return total

    (loop,) = tk.explain(tk.jit(function), X, []).loops
    assert (loop.is_compiled, [each.reason for each in loop.obstacles]) == (
        True,
        ["a call of Plain"],
    )
    agree(function)


def test_a_generator_over_a_string_fuses():
    def function(x, scales):
        q, k, v = (x * scales[name] for name in "qkv")
        return q + k + v

    report = tk.explain(tk.jit(function), X, {"q": 1.0, "k": 2.0, "v": 3.0})
    assert (len(report.groups), report.breaks) == (1, ())


def test_strict_allows_a_generator_over_a_string_that_python_runs():
    def function(x, log):
        return sum(np.real_if_close(x * n) for n, _ in enumerate("qkv"))

    agree(function, tk.jit(function, strict=True))
    assert [each.reason for each in tk.explain(tk.jit(function), X, []).breaks] == ["a generator"]


def test_a_loop_follows_the_string_that_it_is_given():
    def function(x, log, text):
        for n, letter in enumerate(reversed(text)):
            x = x + n if letter == "a" else x * 0.5
            log.append(letter)
        rest = iter(text)
        return x, next(rest, None), type(rest).__name__, "".join(rest), [*text]

    jitted = tk.jit(function)
    for text in "ab", "ba", "abc", "", "aé", "ab" * 50, "ab":
        assert_alike(outcome(jitted, text), outcome(function, text))


# The compiler then writes `list` of a generator expression as a loop over the generator.
INLINES_LIST = sys.version_info >= (3, 15)


@pytest.mark.parametrize("target", ["a, b = ", "a, b = list"][: 2 - INLINES_LIST])
def test_a_generator_over_a_tuple_fuses_around_its_breaks(target):
    names = {"np": np}
    exec(
        f"def f(x, k):\n {target}(np.exp(np.real_if_close(y) * k) for y in (x, x * x))\n return a - b",
        names,
    )
    np.testing.assert_allclose(tk.jit(names["f"])(X, 0.5), names["f"](X, 0.5), atol=1e-12)
    report = tk.explain(tk.jit(names["f"]), X, 0.5)
    assert {step.reason for step in report.breaks} == {"a call of real_if_close"}
    assert any("exp" in group.ops for group in report.groups)


@pytest.mark.parametrize(
    "statement",
    [
        "a, b = (log.append(y) or 1 for y in (1, 2, 3, 4))",
        "a, b = (next(iter(repr(y)[9:])) for y in (x, x))",
        "a, b = ((log.append(y), 1 / y) for y in (0, 1))",
        "a, b = ((last := log.append(y)) for y in (0, 1))",
        "i = iter((1, 2)); a, b = (log.append(y) for y in i); log += i",
        "a, b = (lambda: y for y in (1, 2)); log += a(), b()",
    ],
)
def test_a_generator_over_a_tuple_keeps_its_errors_and_effects(statement):
    def outcome(wrap):
        log, names = [], {}
        exec(f"def f(x, log):\n {statement}", names)
        try:
            wrap(names["f"])(1, log)
        except Exception as error:
            log.append(repr(error))
        return log

    assert outcome(tk.jit) == outcome(lambda function: function)
