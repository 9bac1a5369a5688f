"""Results of `jit` that depend on a guard or on a rare path. Each kind was once wrong, or a crash."""

import collections
import contextlib
import enum
import functools
import inspect
import itertools
import math
import operator
import types
from unittest import mock

import jit_harness
import numpy as np
import pytest
from jit_outcomes import assert_alike
from poison import poisoned
from support import on_linux, run_python

import tilekern as tk

N = 50_000


@pytest.fixture(scope="module", autouse=True)
def _on_stock_kernels():
    with poisoned(), jit_harness.rule_by_rule(), jit_harness.never_left_to_python():
        yield


def outcome(function, args):
    try:
        return None, function(*args), args
    except Exception as error:
        return type(error), None, args


def agree(function, *makers, tolerance=0):
    """Each maker returns new arguments. It is used three times, so that the next one meets a replay."""
    jitted = tk.jit(function)
    for make in makers:
        for _ in range(3):
            assert_alike(outcome(jitted, make()), outcome(function, make()), tolerance=tolerance)


def given(*args):
    """Return a maker of copies of these arguments."""
    return lambda: [each.copy() if isinstance(each, np.ndarray) else each for each in args]


DECIDED_EARLY = {
    "any": (lambda y: (y < 0).any(), -1),
    "all": (lambda y: (y > 0).all(), -1),
    "max": (np.max, np.nan),
    "min": (np.min, np.nan),
    "argmax": (np.argmax, np.nan),
    "argmin": (np.argmin, np.nan),
    "nanmax": (np.nanmax, np.inf),
}


@pytest.mark.parametrize("name", DECIDED_EARLY)
@pytest.mark.parametrize(
    ("shape", "axis"), [((300_000,), None), ((2, 150_000), 1), ((20_000, 16), 0)]
)
def test_a_reduction_that_is_decided_early_leaves_no_other_result_unwritten(
    name, shape, axis, threads
):
    reduce, decisive = DECIDED_EARLY[name]
    if axis is not None:
        along = {"any": lambda y, axis: (y < 0).any(axis), "all": lambda y, axis: (y > 0).all(axis)}
        reduce = functools.partial(along.get(name, reduce), axis=axis)

    def beside(x):
        y = x * 2
        return y, reduce(y)

    def in_place(x):
        x *= 2
        return reduce(x)

    def unrelated(x):
        return x + 1, reduce(x)

    for place in 0, shape[axis or 0] // 2, -1:
        x = np.arange(1.0, math.prod(shape) + 1).reshape(shape)
        np.moveaxis(x, axis or 0, 0)[place] = decisive
        for function in beside, in_place, unrelated:
            agree(function, given(x))


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_an_integer_at_its_limit_leaves_no_other_result_unwritten(dtype, rng):
    def inverted(image):
        result = ~image
        return result, result.max()

    image = rng.integers(1, 100, (700, 700)).astype(dtype)
    image[0, 5] = np.iinfo(dtype).min
    agree(inverted, given(image))


def test_a_branch_on_an_early_answer_finds_the_whole_array():
    def cleaned(x):
        y = x * 2
        return np.where(np.isnan(y), 0, y) if np.isnan(y).any() else y

    x = np.arange(300_000.0)
    agree(cleaned, given(x), given(np.where(x == 3, np.nan, x)))


def appended(x, n):
    rows = []
    for i in range(n):
        rows += [x[i] * 2]
    return rows


@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: [i for i in range(n)],  # noqa: C416
        lambda x, n: [i for i in range(n) if i % 7 == 6],
        lambda x, n: [x[i].sum() for i in range(n)],
        lambda x, n: [x[i, 0] + j for j in range(2) for i in range(n)],
        lambda x, n: [[x[i] * 2 for i in range(n)] for _ in range(3)],
        lambda x, n: np.stack([x[0, i : i + 10] for i in range(n)]),
        lambda x, n: {"last": x[i] * 2 for i in range(n)},  # noqa: B035
        lambda x, n: {i % 2: x[i] * 2 for i in range(n)},
        lambda x, n: {i // 9 for i in range(n)},
        lambda x, n: (x[0] * 2, *(x[i] * 2 for i in range(n))),
        appended,
    ],
)
def test_a_comprehension_keeps_every_item(function):
    x = np.arange(100.0 * 500).reshape(100, 500)
    agree(function, *(given(x, n) for n in (30, 6, 100, 25, 1, 6)))


def test_short_comprehensions_inside_a_loop_keep_their_items():
    def harmonics(x, degree):
        total = x * 0
        for n in range(1, degree):
            terms = [x * m for m in range(n + 1)]
            total = total + terms[n]
        return total

    agree(harmonics, *(given(np.arange(900.0), degree) for degree in (9, 13)))


def holding(*items):
    array = np.empty(len(items), object)
    for n, item in enumerate(items):
        array[n] = item
    return array


@pytest.mark.parametrize(
    "function",
    [
        lambda rows: rows[0] * 2,
        lambda rows: rows[::-1][-1] * 2,
        lambda rows: rows.item(0) * 2,
        lambda rows: rows[:1].reshape(())[()] * 2,
        lambda rows: [row * 2 for row in rows],
        lambda rows: rows[:1].sum() * 2,
        lambda rows: np.shape(rows[0]),
    ],
)
def test_an_item_of_an_object_array_may_be_anything(function):
    items = (
        np.ones(N),
        np.ones(2 * N),
        np.arange(2.0 * N)[::2],
        np.ones(N, "f4"),
        np.ones((9, 9)),
        3,
        [1],
    )
    agree(function, *(lambda item=item: [holding(item, np.ones(5))] for item in items))


def test_a_shorter_item_of_an_object_array_is_not_read_past_its_end():
    """It has a process of its own, since a failure is a crash."""
    done = run_python("""
        by_index, by_field = tk.jit(lambda r: r[0] * 2), tk.jit(lambda r: r["row"][0] * 2)
        for n in 5_000_000, 5_000_000, 10:
            rows, records = np.empty(2, object), np.empty(2, [("row", object)])
            rows[0] = records["row"][0] = np.ones(n)
            print(len(by_index(rows)), len(by_field(records)))
    """)
    assert done.stdout.split()[-2:] == ["10", "10"]


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize(
    "number",
    [
        lambda s: max(s[0], 0.5),
        lambda s: max(s[0], 0),
        lambda s: min(1, float(s[0])),
        lambda s: float(s[0]) ** 0.5,
        lambda s: 2 ** int(s[0]),
        lambda s: pow(2, int(s[0])),
        lambda s: (s[0] + 4) or 1,
        lambda s: sorted([s[0], 1])[0],
        lambda s: (1, 2.5)[int(s[0] > 0)],
    ],
)
def test_a_number_may_take_its_type_from_the_data(number, dtype):
    x = np.ones(N, dtype)
    agree(lambda x, s: x + number(s), *(given(x, np.array([first])) for first in (4.0, -4.0, 9.0)))


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (
            lambda x, t: x * (t / np.timedelta64(1, "s")),
            [np.timedelta64(1, unit) for unit in "hDm"],
        ),
        (
            lambda x, t: x * ((t - np.datetime64(0, "s")) / np.timedelta64(1, "s")),
            [np.datetime64(1, unit) for unit in "hD"],
        ),
        (lambda x, k: np.copysign(x, k), [0.0, -0.0, np.float64(0), np.float64(-0.0)]),
        (
            lambda x, k: (x * 2, k * 2),
            [1, True, 1.0, np.int64(1), np.uint64(1), np.int64(1).view("f8")],
        ),
    ],
    ids=["durations", "dates", "zeros", "ones"],
)
def test_scalars_that_are_equal_or_have_the_same_bytes_are_told_apart(function, arguments):
    agree(function, *(given(np.ones(N), each) for each in arguments))


@pytest.mark.parametrize("special", [complex(np.inf, 0), complex(1, np.inf), complex(np.nan, 2)])
@pytest.mark.parametrize(
    "function", [lambda z: z[0], np.sum, lambda z: (-z)[0], lambda z: z[0].conjugate()]
)
def test_a_complex_scalar_keeps_both_parts(function, special):
    z = np.ones(N, complex)
    z[0] = special
    agree(function, given(z))


@pytest.mark.parametrize(
    "view", [lambda y: y[3:], lambda y: y[::-1], lambda y: y.T, lambda y: y[None][0]]
)
def test_a_long_chain_of_views(view):
    def chained(x, steps):
        y = x * 2
        for _ in steps:
            y = view(y)
        return y

    agree(chained, given(np.arange(float(N)), [None] * 1500))


@pytest.mark.parametrize(
    "link", [lambda rest: (1, rest), lambda rest: [rest], lambda rest: {"next": rest}]
)
def test_a_deeply_nested_argument_and_result(link):
    chain = None
    for _ in range(2000):
        chain = link(chain)
    jitted = tk.jit(lambda x, chain: (x * 2, chain))
    for _ in range(3):
        doubled, same = jitted(np.ones(N), chain)
        assert (doubled == 2).all()
        assert same is chain


def test_recursion_goes_as_deep_as_the_limit_allows():
    done = run_python("""
        import sys

        def descend(x, n):
            return descend(x, n - 1) if n else x * 2

        try:
            tk.jit(descend)(np.ones(9), -1)
        except RecursionError:
            print("refused")
        print(tk.jit(descend)(np.ones(9), 900)[0])
        sys.setrecursionlimit(10**6)
        print(tk.jit(descend)(np.ones(9), 100_000)[0])
    """)
    assert done.stdout.split() == ["refused", "2.0", "2.0"]


def test_the_attributes_of_a_callable_hide_nothing_of_the_wrapper():
    class Model:
        def __call__(self, x):
            return x * 2

    example, model = tk.jit(lambda x: x), Model()
    example(np.ones(N))
    names = [name for name in dir(example) if not name.startswith("__")]
    vars(model).update(dict.fromkeys([*names, "_key", "function", "strict"], 3))
    agree(model, given(np.ones(N)))


@pytest.mark.parametrize(
    "make", [mock.MagicMock, contextlib.nullcontext, contextlib.ExitStack, lambda: memoryview(b"")]
)
def test_any_context_manager(make):
    def guarded(x):
        with make():
            return x * 2

    agree(guarded, given(np.ones(N)))


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("__enter__", None),
        ("__getitem__", lambda thing: thing[0]),
        ("__call__", lambda thing: thing()),
        ("__len__", len),
        ("__neg__", operator.neg),
        ("__add__", lambda thing: thing + 1),
        ("__getattr__", lambda thing: thing.missing),
    ],
)
def test_a_special_method_that_was_replaced_is_seen(name, use):
    class Thing:
        def __exit__(self, *error):
            pass

    def scaled(x, thing):
        if use:
            return x * use(thing)
        with thing as factor:
            return x * factor

    jitted, thing = tk.jit(scaled), Thing()
    for factor in 2, 5:
        setattr(Thing, name, lambda self, *args, factor=factor: factor)
        assert [jitted(np.ones(N), thing)[0] for _ in range(3)] == [factor] * 3


def test_inspect_sees_the_plain_function():
    def scaled(x, /, gain: float = 2.0, *rest, bias=0, **others) -> np.ndarray:
        return x * gain + bias

    for question in inspect.getfullargspec, inspect.signature, inspect.getsource:
        assert question(tk.jit(scaled)) == question(scaled)


@pytest.mark.parametrize("index", [np.s_[:], np.s_[0], np.s_[...], np.s_[::2]])
@pytest.mark.parametrize(
    ("value", "dtype"), [(np.nan, "i4"), (np.inf, "i8"), (100, "i1"), (-1, "u1")]
)
def test_storing_a_computed_number_into_integers_fails_as_in_numpy(value, dtype, index):
    def store(x, out):
        out[index] = (x * 2).sum()

    agree(
        store,
        given(np.zeros(N, type(value)), np.ones(N, dtype)),
        given(np.full(N, value), np.ones(N, dtype)),
    )


@pytest.mark.parametrize(
    "same",
    [
        lambda y: y.conj(),
        lambda y: y.real,
        np.asarray,
        lambda y: y.astype(float, copy=False),
        np.ravel,
    ],
)
@pytest.mark.parametrize("make", [lambda x: x[x > 0], lambda x: x * 2])
def test_what_returns_its_argument_shares_later_writes(make, same):
    def bumped(x):
        y = make(x)
        same(y)[:] += 1
        return y, same(y)

    agree(bumped, given(np.tile([1.0, -1.0], N)))


@on_linux
@pytest.mark.parametrize("is_returned", [True, False])
def test_a_memory_error_reaches_the_handler_around_its_op(is_returned):
    def distances(x):
        try:
            table = x[:, None] - x
        except MemoryError:
            return "in chunks"
        return table if is_returned else np.sort(table)

    jitted = tk.jit(distances)
    assert [jitted(np.broadcast_to(1.0, 2**26)) for _ in range(3)] == ["in chunks"] * 3


@pytest.mark.parametrize(
    "call",
    [
        lambda special, a, b: special.logsumexp(a, 1, b),
        lambda special, a, b: special.logsumexp(a, 1, b=b),
        lambda special, a, b: special.logsumexp(a, 1, None, True),
        lambda special, a, b: special.logsumexp(a, 1, return_sign=True),
        lambda special, a, b: special.logsumexp(a, 1, out=b),
        lambda special, a, b: special.softmax(a, 1, a),
        lambda special, a, b: special.log_softmax(a, 1, out=a),
        lambda special, a, b: np.exp(a, precision="fast"),
        lambda special, a, b: np.nanargmax(a, 1, fill=0),
    ],
)
def test_arguments_mean_what_they_do_in_scipy_and_numpy(call, rng):
    special = pytest.importorskip("scipy.special")
    make = given(rng.normal(size=(300, 300)), rng.random(300))
    agree(functools.partial(call, special), make, tolerance=1e-12)


@pytest.mark.parametrize("exponent", [2.0, -1.0, np.float64(2), 1.0])
def test_a_float_exponent_of_complex_numbers_is_a_power(exponent):
    """NumPy takes only the Python integers 2 and -1 for a square and a reciprocal."""
    z = np.tile([1e200 + 1e200j, complex(np.inf, 0), 0, 1 + 2j], N)
    got = tk.jit(lambda z: z**exponent)(z).view(float)
    allowed = z**exponent, tk.power(z, exponent)
    assert any(np.allclose(got, each.view(float), equal_nan=True) for each in allowed)


def test_booleans_that_numpy_shares_are_not_taken_for_one_another():
    """SciPy's `pearsonr` lost its warning about a constant input."""
    agree(lambda x, y: (x > 0).all() | (y > 0).all(), given(np.zeros(9), np.ones(9)))


def test_a_closure_that_names_itself_is_one_object():
    """SciPy's `root` counts calls on such a function."""

    def count_calls(x):
        def counted():
            counted.calls += 1

        counted.calls = 0
        functools.reduce(lambda *_: counted(), iter({1, 2, 3}))
        return x + counted.calls

    agree(count_calls, given(np.ones(9)))


def test_a_class_may_keep_its_attributes_as_items():
    """SciPy's results do."""

    class Result(dict):
        __getattr__, __setattr__ = dict.__getitem__, dict.__setitem__

    def update(result, x):
        result.x = x + 1
        return result["x"]

    agree(update, lambda: (Result(x=0), np.ones(9)))


def test_each_guard_in_turn_may_fail_without_changing_the_call():
    def step(state, x, log):
        for name in state:
            state[name] = state[name] * 2 + x
        x[1:] += 1
        log.append(len(log))
        return np.sort(x) if x.sum() > 0 else -x

    def make():
        return {"a": np.ones(9), "b": np.arange(9.0)}, np.ones(9), []

    for doomed in itertools.count():
        guards = itertools.count()
        with jit_harness.failing_guards(lambda: next(guards) == doomed):  # noqa: B023
            jitted = tk.jit(step)
            for _ in range(2):
                assert_alike(outcome(jitted, make()), outcome(step, make()))
        if next(guards) <= doomed:
            break
    assert doomed > 20


def test_a_property_that_fails_leads_to_getattr():
    class Lenient:
        unreadable = property()

        @property
        def missing(self):
            raise AttributeError

        def __getattr__(self, name):
            return len(name)

    agree(lambda x, owner: x + owner.missing + owner.unreadable, given(np.ones(9), Lenient()))


class Level(enum.Enum):
    LOW = 1

    @enum.property
    def shifted(self):
        return SHIFT


def shifts(x):
    global SHIFT
    SHIFT = x[0]
    return Level.LOW.shifted, Level.LOW.value


def keys_that_are_equal_but_hash_apart(x, table):
    own = {np.float64: "old"}
    table[x.dtype], table[np.int64(len(x))] = "new", "number"
    return (
        table.get(np.float64),
        table.get(None),
        "float64" in table,
        table.get((9,)),
        own.get(table["key"]),
    )


def names_an_instruction(x):
    y = x + 1
    np.sort(x)
    mode = "RERAISE"
    return y, mode


def nests_tuples(x):
    pair = (x,)
    for _ in (0,) * 40:
        pair = pair, pair
    return np.sort(x), len(pair)


def holds_its_iterator(x, is_first):
    items = [1, 2, 3]
    next(iterator := iter(items))
    items[0] = iterator
    id(items if is_first else iterator)
    return list(iterator)


def abandons_a_generator(x):
    def resetting():
        try:
            yield from (1, 2)
        finally:
            x[0] += 70

    def first():
        for each in resetting():
            return each

    for _ in resetting():
        break
    return x * 1, first() + x


def drops_an_object(x):
    resets = type("Resets", (), {"__del__": lambda _: x.fill(42)})()
    del resets
    return x + 1


def changes_the_least(x):
    rows = [[2], [1]]
    min(rows)[0] = 9
    return rows


SMALL = {
    "generator": abandons_a_generator,
    "finalizer": drops_an_object,
    "min of lists": changes_the_least,
    "unused operand": lambda x: [
        np.sort(f(np.sort(x.astype("u1"))))
        for f in (lambda u: np.clip(u, 1, 999), lambda u: np.maximum(u, 1))
    ],
    "cumsum of no axes": lambda x: np.cumsum(a := x[0, ...], 0, out=a),
    "boolean axis": lambda x: (np.sort(x - x.max(axis=(0,))), x.max(axis=(False,))),
    "mask with more axes": lambda x: np.copyto(x, x[None], where=x[None] > 3),
    "deep lists": eval("lambda x: (b := 0, " + "(b := [b]) and 0, " * 1200 + "np.sort(x))[-1]"),
    "copies": lambda x: [x * 2 for _ in (0,) * 64 for _ in "ab"],
    "copies of columns": lambda x: [
        np.stack([x.repeat(200) + n for n in (0, 1, 2)], 1) for _ in (0,) * 41
    ],
    "view": lambda x: x[:8].astype("f4").view(None).dtype,
    "sum of text": lambda x: sum(["a", "b"], ""),
    "axes in a list": lambda x: np.ptp(x, axis=[0]),
    "enum": shifts,
    "keys": lambda x: keys_that_are_equal_but_hash_apart(x, TABLE),
    "instruction": names_an_instruction,
    "tuples": nests_tuples,
    "iterator": lambda x: [holds_its_iterator(x, each) for each in (True, False)],
}
SHIFT, TABLE = 0, {}


@pytest.mark.parametrize("name", SMALL)
def test_a_corner_of_python_or_numpy(name):
    def make():
        global SHIFT, TABLE
        SHIFT, TABLE = 0, {np.float64: "old", "key": np.dtype(float)}
        return [np.arange(1.0, 10)]

    agree(SMALL[name], make)


def test_an_attribute_named_like_a_method_of_pandas_is_traced():
    def scaled(self, x):
        return x * self.query + self.dir

    report = tk.explain(tk.jit(scaled), types.SimpleNamespace(query=2, dir=1), np.ones(N))
    assert (len(report.groups), report.breaks) == (1, ())


def test_explain_leaves_arrays_in_a_named_tuple_alone():
    pair, cyclic = collections.namedtuple("Pair", "a b")(np.zeros(9), 1), []
    cyclic.append(cyclic)
    assert tk.explain(
        tk.jit(lambda pair, _: np.add(pair.a, pair.b, out=pair.a)), pair, cyclic
    ).groups
    assert not pair.a.any()


def test_rows_and_columns_under_a_mask_fuse(rng):
    def doubled(x, y):
        rows, columns = x[:, 0] > 0.5, y[0] > 0.5
        x[rows, :] = x[rows] * 2 + y[rows, :1]
        y[:, columns] += 1
        return x[rows].std(ddof=1)

    args = rng.random((2, 50, 6))
    agree(doubled, given(*args), tolerance=1e-12)
    assert not tk.explain(tk.jit(doubled), *args).breaks


def test_an_extension_type_may_look_attributes_up_in_c():
    """LAPACK's wrappers in SciPy do, and `svd` asks them for this one."""
    routine = pytest.importorskip("scipy.linalg").get_lapack_funcs("gesdd_lwork")
    agree(lambda x: x + getattr(routine, "int_dtype", x.dtype).itemsize, given(np.ones(9)))


def test_a_test_of_identity_with_an_integer_does_not_warn():
    agree(lambda x, n: x + (n is len(x.shape) or operator.is_(n, 1000)), given(np.ones(9), 1.5))
