"""The copies that `explain` and `profile` run on behave as the originals, which are left alone."""

import collections
import functools
import gc
import multiprocessing.pool
import os
import subprocess
import sys
import tempfile
import threading
import types
import weakref

import numpy as np
import pytest

import tilekern as tk
from tilekern._jit.shielding import shielded


class Plain:
    def __init__(self, **attributes):
        vars(self).update(attributes)


class Delegating(Plain):
    def __getattr__(self, name):
        return getattr(self.inner, name)


class Forgetful(Plain):
    def __getstate__(self):
        return {}


class Refusing:
    __slots__ = "unset", "w"

    def __init__(self, w):
        self.w = w

    def __reduce__(self):
        raise TypeError


class Demanding:
    def __new__(cls, w):
        self = super().__new__(cls)
        self.w = w
        return self


class Single:
    only = None

    def __new__(cls):
        cls.only = cls.only or super().__new__(cls)
        return cls.only


class Pair(tuple):
    def __new__(cls, a, b):
        return super().__new__(cls, (a, b))


class Journal(dict):
    def __init__(self, w):
        self.written = []
        self["w"] = w

    def __setitem__(self, key, value):
        self.written.append(key)
        super().__setitem__(key, value)


class Bunch(dict):
    def __init__(self, w):
        self.__dict__, self.w = self, w


class Ordered(collections.OrderedDict):
    def __init__(self, w):
        super().__init__(z=None, w=w)
        self.move_to_end("z")


class Defaulting(collections.defaultdict):
    def __init__(self, w):
        super().__init__(lambda: w)


class Tagged(np.ndarray):
    def __array_finalize__(self, source):
        self.w = getattr(source, "w", None)


class StrictlyTagged(np.ndarray):
    def __array_finalize__(self, source):
        self.w = None if source is None else source.w


class Node:
    def __init__(self, name):
        self.name, self.neighbours = name, set()

    def __hash__(self):
        return hash(self.name)


def given(holder, w):
    holder.w = w
    return holder


def chained(link, w):
    return functools.reduce(lambda rest, _: link(rest), range(3000), w)


def last(rest):
    while not isinstance(rest, np.ndarray):
        rest = rest[0] if isinstance(rest, tuple) else rest.next
    return rest


def w_of(held):
    return held.w


HOLDERS = {
    "getattr": (lambda w: Delegating(inner=Plain(w=w)), w_of),
    "getstate": (lambda w: Forgetful(w=w, lock=threading.Lock()), w_of),
    "slots": (Refusing, w_of),
    "new": (Demanding, w_of),
    "singleton": (lambda w: given(Single(), w), w_of),
    "local": (lambda w: given(threading.local(), w), w_of),
    "array subclass": (lambda w: given(np.ones(2).view(Tagged), w), w_of),
    "object array subclass": (lambda w: given(np.ones(2, object).view(Tagged), w), w_of),
    "strict array subclass": (lambda w: given(StrictlyTagged(2), w), w_of),
    "function attribute": (lambda w: given(lambda: None, w), w_of),
    "tuple subclass": (lambda w: Pair(w, 1), lambda held: held[0]),
    "setitem": (Journal, lambda held: held[held.written[0]]),
    "own dict": (Bunch, lambda held: held.w if held.w is held["w"] else None),
    "ordered": (Ordered, lambda held: next(iter(held.values()))),
    "defaulting": (Defaulting, lambda held: held["missing"]),
    "chain": (lambda w: chained(lambda rest: Plain(next=rest), w), last),
    "nested tuples": (lambda w: chained(lambda rest: (rest,), w), last),
    "values": (lambda w: {"w": w}.values(), lambda held: next(iter(held))),
    "items": (lambda w: Ordered(w).items(), lambda held: next(iter(held))[1]),
    "mapping proxy": (lambda w: types.MappingProxyType({"w": w}), lambda held: held["w"]),
    "weak reference": (weakref.ref, lambda held: held()),
    "weak proxy": (weakref.proxy, lambda held: held[:]),
    "weak values": (lambda w: weakref.WeakValueDictionary(w=w), lambda held: held["w"]),
    "flat": (lambda w: w.flat, lambda held: held.base),
    "default": (lambda w: lambda w=w: w, lambda held: held()),
    "keyword default": (lambda w: lambda *, w=w: w, lambda held: held()),
}


@pytest.mark.parametrize("name", HOLDERS)
def test_a_held_array_is_reached_and_is_a_copy(name):
    hold, get = HOLDERS[name]
    w = np.zeros(5)
    holder = hold(w)
    with shielded((holder, w)) as (held, copy):
        get(held)[:] = 1
        assert copy.all()
    assert not w.any()
    assert np.shares_memory(get(holder), w)


@pytest.mark.parametrize("report", [tk.explain, tk.profile])
def test_a_temporary_file_stays_open(report, tmp_path):
    with tempfile.NamedTemporaryFile(dir=tmp_path) as file:
        report(tk.jit(lambda model: model.w * 2), Plain(file=file, w=np.ones(5)))
        gc.collect()
        assert not file.closed
        assert os.path.exists(file.name)


def test_a_copy_is_neither_finalized_nor_subclassed_and_frees_its_arrays():
    events = []

    class Owner(Plain):
        def __init_subclass__(cls):
            events.append("subclassed")

        def __del__(self):
            events.append("finalized")

    owner = Owner(w=np.ones(5))
    with shielded(owner) as copy:
        w = weakref.ref(copy.w)
    del copy
    gc.collect()
    assert (events, w()) == ([], None)


def test_only_the_original_is_finalized_at_exit():
    script = """if True:
        import os
        from tilekern._jit.shielding import shielded
        class Owner:
            def __init_subclass__(cls, name): pass
            def __del__(self, write=os.write): write(1, b"x")
        owner = Owner()
        owner.items = []
        with shielded(owner): pass
    """
    assert subprocess.check_output([sys.executable, "-c", script]) == b"x"


@pytest.mark.parametrize("attributes", [{}, {"name": "m", "powers": (1, Plain())}])
def test_a_constant_keeps_its_identity_and_gets_its_attributes_back(attributes):
    def scale(x, *, factor=2):
        return x * factor

    unit = Plain(**attributes)
    with shielded((unit, lambda: unit, scale, np.ma.masked)) as (same, get, function, masked):
        assert (same, get(), function) == (unit, unit, scale)
        assert masked is np.ma.masked
        same.name, same.cache = "changed", np.ones(5)
    assert vars(unit) == attributes


@pytest.mark.parametrize("kind", [set, frozenset, dict.fromkeys])
def test_nodes_are_found_among_their_neighbours(kind):
    a, b = Node("a"), Node("b")
    a.neighbours, b.neighbours = kind([b]), kind([a])
    with shielded((a, b)) as (c, d):
        assert c is not a
        assert c in d.neighbours
        assert d in c.neighbours


def test_a_key_whose_hash_depends_on_a_copy_is_found():
    edge = Node(Plain())
    edge.name.edges = {edge}
    with shielded(edge) as copy:
        assert copy in copy.name.edges


def test_a_pool_still_answers():
    with multiprocessing.pool.ThreadPool(1) as pool, shielded(Plain(pool=pool, items=[])) as copy:
        assert copy.pool.apply_async(abs, [-1]).get(5) == 1


def test_a_memory_map_keeps_its_name(tmp_path):
    x = np.memmap(tmp_path / "data", float, "w+", shape=9)
    with shielded(x) as copy:
        copy += 1
        copy.flush()
        assert copy.filename == x.filename
    assert not x.any()


def test_iterators_and_random_generators_go_on_from_where_they_are():
    flat, rng = np.arange(6).reshape(2, 3).T.flat, np.random.default_rng(0)
    next(flat), rng.random()
    with shielded((flat, rng)) as copies:
        drawn = next(copies[0]), copies[1].random()
    assert drawn == (next(flat), rng.random())
