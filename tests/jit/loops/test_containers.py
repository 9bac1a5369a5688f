"""Lists, dicts, sets, deques and heaps in compiled loops, and the comprehensions that fill them."""

import collections
import heapq
import math
import sys

import jit_harness
import numpy as np
import pytest
from loop_outcomes import compiled

import tilekern as tk

NAMES = {"np": np, "math": math, "heapq": heapq, "collections": collections}


@pytest.fixture(autouse=True)
def _every_loop():
    with jit_harness.every_loop(), jit_harness.never_left_to_python(), jit_harness.on_numpy():
        yield


def function_of(before, body):
    names = dict(NAMES)
    lines = body.replace("\n", "\n  ")
    exec(
        f"def f(x, k, given):\n c = {before}\n t = 0\n for i in range(len(x)):\n  {lines}\n return c, t",
        names,
    )
    return names["f"]


# Each has the container, and the body of a loop that stays compiled from its first round to its last.
CASES = [
    ("[]", "c.append(x[i])"),
    ("[0.5]", "c.append(float(x[i]) if i % 2 else x[i])\nt += c[i // 2]"),
    ("[0]", "c.append(x[i] if i % 2 else i)\nt += c[-2]"),
    ("[]", "c.append((i, x[i], k[i] > 3))\nif i % 3 == 2: t = c.pop(0), c.pop()"),
    ("[0] * 50", "c[k[i]] += i\nt += c[-k[i]]"),
    ("[]", "v = x[:3] * i\nc.append(v)\nc.append(v)\nv += 1"),
    ("[]", "c.append(x[i:])\nc[i // 2][0] += 1"),
    ("[[] for _ in range(9)]", "c[k[i]].append(i)\nt += len(c[0])"),
    ("[[0] * 9 for _ in range(9)]", "c[k[i]][k[i - 1]] += c[i % 9][0] + 1"),
    ("[]", "row = [i, 2]\nrow.append(k[i])\nc.append(row)\nrow[0] += 1"),
    ("[]", "c = [v * i for v in x[:5] if v > 0]\nt += len(c)"),
    ("[]", "c.append([[a * b for a in range(i % 3)] for b in k[:2]])"),
    ("None", "t += sum(v * v for v in x[:i]) + max(abs(v) for v in k) + any(v > 2 for v in x[:i])"),
    (
        "[0.1]",
        "c.append(float(x[i]) * 1e9 ** (i % 3))\nt = sum(c), min(c), max(c, key=lambda v: -v), x[0] in c",
    ),
    ("[]", "c.append(k[i])\nt += np.array(c).sum() + np.mean(c) + sorted(c)[0] + len(c[1:])"),
    ("[]", "c.extend((i, 1))\nc += [k[i]]\nc.insert(1, 7)\ndel c[0]\nc.reverse()"),
    ("given", "c.append(x[i])\nt += given[-1]"),
    ("given", "for v in c: t += v\nc[i % 20] = 0.5"),
    ("{}", "c[k[i]] = c.get(k[i], 0) + 1"),
    ("{3: 0.5}", "if k[i] in c: t += c[k[i]]\nelse: c[k[i]] = x[i]"),
    ("{}", "c[i % 4, k[i]] = i\nt += len(c) + ((1, 1) in c)"),
    ("{}", "c.setdefault(k[i], []).append(x[i])"),
    ("{}", "c[i] = x[i]\nif i > 2: t += c.pop(i - 2)\nfor key, v in c.items(): t += key * v"),
    ("collections.defaultdict(int)", "c[k[i]] += 2"),
    ("collections.defaultdict(list)", "c[k[i] % 3].append(i)"),
    ("collections.Counter()", "c[k[i]] += 1 + c[99]"),
    ("{40, 8}", "if k[i] * 8 not in c: c.add(k[i] * 8)\nt += len(c)"),
    ("set()", "c.add((i % 5, 1))\nc.discard((2, 1))\nfor a, b in c: t = t * 3 % 1001 + a"),
    ("None", "seen = {k[i], 0}\nc = {v: v * i for v in k[:4] if v not in seen}"),
    ("collections.deque([0], 5)", "c.append(i)\nc.appendleft(2)\nt += c.popleft() + c[0] + sum(c)"),
    ("[]", "heapq.heappush(c, (x[i], i))\nif i % 3 == 0: t = heapq.heappop(c)"),
    ("[]", "c.append({'at': i, 'value': x[i]})"),
]


@pytest.mark.parametrize(("before", "body"), CASES)
def test_a_loop_stays_compiled_and_leaves_pythons_objects(before, body, rng):
    args = rng.normal(size=70), rng.integers(0, 9, 70), rng.random(20).tolist()
    entries = 2 if " for " in before else 1
    c, _ = compiled(function_of(before, body), *args, entries=entries)[0]
    if isinstance(c, set | dict):  # Their order is compared too.
        assert repr(c) == repr(function_of(before, body)(*args)[0])


@pytest.mark.parametrize(
    ("before", "body", "error"),
    [
        ("given", "c.append(i)\nt += c[2 * i]", "IndexError"),
        ("given", "c.pop()", "IndexError"),
        ("{0: 1}", "c[i + 1] = c[i if i < 30 else -1]", "KeyError"),
        ("given", "heapq.heappop(c)", "IndexError"),
    ],
)
def test_an_error_comes_in_its_own_round(before, body, error):
    assert error in compiled(function_of(before, body), np.ones(70), None, [0.5] * 20)[0]


def test_a_dict_that_grows_while_it_is_iterated():
    def grown(table):
        for key in table:
            if key == 50:
                table[key + 1000] = 0

    with pytest.raises(RuntimeError, match="changed size"):
        tk.jit(grown)(table := dict.fromkeys(range(99), 1))
    assert len(table) == 100


def test_equal_keys_of_other_types_are_one_key():
    def counted(n):
        counts = {}
        for i in range(n):
            key = (1.0, True) if i % 2 else (1, 1)
            counts[key] = counts.get(key, 0) + 1
        return repr(counts)

    assert tk.jit(counted)(40) == "{(1, 1): 40}"


def test_an_item_of_another_type_is_left_to_python():
    def total(items):
        t = 0
        for item in items:
            t += item
        return t

    compiled(total, [*range(30), 2**70, 0.5, *range(30)], entries=None)


def test_a_nan_keeps_its_identity_in_a_list():
    def moved(items):
        out = []
        for item in items:
            out.append(item)
        return out

    assert tk.jit(moved)([math.nan, 1.0] * 20)[38] is math.nan


def test_a_list_that_goes_straight_to_an_array_is_never_made():
    def squares(n):
        out = []
        for i in range(n):
            out.append((i, i * i))
        return np.array(out), len(out)

    compiled(squares, 0)
    compiled(squares, 5000)
    assert "_as_list" not in tk.explain(tk.jit(squares), 5000).program


def test_no_reference_is_left_behind():
    def shuffled(rows, table):
        for i in range(300):
            rows.append(rows.pop(0))
            table[i % 3] = rows[0]
            for row in table.values():
                row += 1
        table.clear()

    rows, jitted = [np.zeros(2) for _ in range(20)], tk.jit(shuffled)
    jitted(rows, {})
    before = [*map(sys.getrefcount, rows)], sys.getallocatedblocks()
    with jit_harness.counting_loops() as loops:
        jitted(rows, {})
    assert ([*map(sys.getrefcount, rows)], loops.count) == (before[0], 1)
    assert sys.getallocatedblocks() < before[1] + 200


def test_an_object_keeps_its_history():
    class Filter:
        def __init__(self):
            self.x, self.history = np.zeros(2), []

        def step(self, seen):
            self.x = self.x + 0.1 * (seen - self.x)
            self.history.append(self.x)

    def run(own, readings):
        for seen in readings:
            own.step(seen)

    own = compiled(run, Filter(), np.arange(100.0).reshape(50, 2))[1][0]
    assert own.x is own.history[-1]


PRELUDE = """
G, log = 0, []
class Job:
    def __init__(self, n): self.n = n
    def __lt__(self, other): return self.n * G % 7 < other.n * G % 7
    def __repr__(self): return str(self.n)
class Key:
    def __hash__(self): return 3
    def __eq__(self, other): return log.append(G) or G > 20
    def __repr__(self): return "key"
class Final:
    def __del__(self): log.append(G)
"""


def assert_same_text(before, body):
    def text(wrap):
        names, lines = dict(NAMES), body.replace("\n", "\n  ")
        start = f"def f():\n global G\n c = {before}\n t = 0\n for i in range(40):\n  G += 1"
        exec(f"{PRELUDE}{start}\n  {lines}\n return c, t, log", names)
        try:
            return repr(wrap(names["f"])())
        except (MemoryError, OverflowError) as error:
            return repr(error), names["G"]

    assert text(tk.jit) == text(lambda function: function)


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("[(0, Job(j)) for j in range(60)]", "t = heapq.heappop(c)"),
        ("[Job(j) for j in range(9)]", "c.sort()"),
        ("[Job(j) for j in range(9)]", "t = sorted(c)"),
        ("collections.defaultdict(int, {Key(): 1})", "t += i % 9 in c"),
        ("[Final() for j in range(40)]", "c[i] = 0"),
        ("{j: Final() for j in range(40)}", "c[i] = 0"),
    ],
)
def test_an_items_own_methods_see_the_loops_stores(before, body):
    assert_same_text(before, body)


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("{'a': 0, 'b': 1}", "c['a'] += i\nt += sum(c.values())"),
        ("{'a': 0, 'b': 1}", "for v in c.values():\n c['b'] += i\n t += v"),
        ("[[j] for j in range(9)]; e = c[0]", "e[0] = i % 11\nheapq.heapify(c)"),
    ],
)
def test_a_container_shows_the_stores_under_constant_keys(before, body):
    assert_same_text(before, body)


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("[]", "c.append(i * 9)\nt = np.array(c, dtype=np.uint8)"),
        ("[]", "c.append(2**60 + 2**36 + 1)\nt = np.asarray(c, np.float32)"),
        ("set(); o = []", "c.add(i * 40)\no.append(list(set(c)))\nt = o"),
        ("{}; o = []", "c[i * 40] = 0\no.append(list(set(c)))\nt = o"),
        ("[0.1] * 20", "t = sum(c, i > 0)"),
        ("[0.1] * 20", "t = sum(c, 1j * i)"),
        ("[]", "c = [0] * (2**59 if i == 30 else i)"),
    ],
)
def test_a_container_is_converted_as_python_does_it(before, body):
    assert_same_text(before, body)


def test_a_list_may_shrink_below_its_iterator_and_grow_again():
    shrink = "c.pop(); c.pop(); str(i); c.append(100); c.append(29); c.append(7)"
    body = f"for v in c:\n t += v\n if v == 29 and len(c) == 30: {shrink}\nif len(c) > 30: c.pop()"
    assert_same_text("list(range(30))", body)


def test_a_view_that_python_must_add_leaks_no_reference():
    def queued(x, queue):
        for i in range(40):
            v = x
            for _ in range(i % 2):
                v = x[1:]
            queue.append(v)

    queue = collections.deque()
    before = sys.getrefcount(queue)
    tk.jit(queued)(np.ones(5), queue)
    assert sys.getrefcount(queue) == before


def test_a_sentinel_keeps_its_identity_in_a_short_list():
    def popped(sentinel):
        items, last = [sentinel, 2.5], None
        for _ in range(9):
            if items:
                last = items.pop()
        return last

    assert compiled(popped, 1.5)[0] == 1.5
    assert tk.jit(popped)(sentinel := float("1.5")) is sentinel
