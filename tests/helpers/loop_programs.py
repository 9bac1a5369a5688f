"""Writes random functions that are one Python loop, for `fuzz_loops.py`.

A function takes the vectors `a` and `b`, the matrix `m`, the integers `at`, a count `n`, a number `k`
and an object `P`, and has the lists `r` and `h`, a dict `d`, a set `e` and a deque `o`.
In a template, each capital between braces is a random piece of
that kind.
"""

import re

PRELUDE = """
import collections, heapq, math
import numpy as np

nan, inf, TABLE = float("nan"), float("inf"), (3, 1.5, -2)

class Holder:
    def scaled(self, x):
        return x * self.gain

    @property
    def level(self):
        return self.value

    @level.setter
    def level(self, x):
        self.value = x

    @property
    def origin(self):
        return np.array([0.0, 0.0, 0.0])

    @origin.setter
    def origin(self, x):
        self.value, self.force = x, np.array([0.0, 1.0, 2.0])

    def _forget(self, x):
        self.value, self.cache = x, {}

    cached = property(fset=_forget)
    logged = property(fset=lambda self, x: self.log.append(x))

def clamp(x, low=-3, high=4.5):
    if x < low:
        return low
    return high if x > high else x

def split(x, y):
    return x - y, x + y

def total_of(row):
    total = 0
    for each in row:
        total += each
    return total

def bump(row, i):
    row[i] += 1
    return row[:]
"""


def _templates(text):
    """A line may start with a weight."""
    found = (re.fullmatch(r"(?:(\d+)\| )?(.*)", each.strip()) for each in text.strip().split("\n"))
    return [each[2].replace("\\n", "\n") for each in found for _ in range(int(each[1] or 1))]


def _words(text):
    return text.split()


# I is an integer, J an index, N any number, C a condition, V a vector as long as `a`, R one of any
# length, M an array of the shape of `m`, and B an indented block. A lower-case letter is a word.
_WORDS = {
    "s": _words("x y z"),
    "u": _words("p q"),
    "a": _words("a a b b w"),
    "o": _words("+ + - - * * /  // %"),
    "i": _words("+ + - - * // % & | ^"),
    "c": _words("< <= > >= == !="),
    "e": _words("2 2 3 0 1 -1 0.5 1.5 2.0 -2"),
    "d": _words("int8 uint8 int32 uint32 int64 uint64 float32 float64 float32 float16 bool_"),
    "f": _words(
        "sqrt exp log sin cos tanh fabs floor ceil trunc isnan isinf log1p atan erf degrees"
    ),
    "g": _words(
        "sqrt exp log sin tanh abs floor ceil sign square negative isnan rint arctan isfinite"
    ),
    "h": _words(
        "maximum minimum add subtract multiply hypot arctan2 copysign fmod logical_and less"
    ),
    "r": _words("sum sum max min mean prod any all argmax argmin std var"),
    "t": _words("sum max min mean any"),
    "l": _words("r r P.items"),
    "v": _words("u v"),
    "k": _words("h h h P.log"),
    "m": _words("d d P.counts"),
    "n": _words("P.rng P.rng P.legacy"),
    "q": _words("sum min max any all"),
}
_LEAVES = {
    "I": _words(
        "i i i j j p q n 0 1 2 3 -1 -7 255 len(a) 2**31 2**62 2**63-1 -2**63 at[i%len(at)]"
    ),
    "J": _words("i i i i i j j j 0 -1 i-1 -i"),
    "N": _words("x x x y y z z k k i p a[i] a[i] a[i] b[i] b[i] b[j] m[i,0] P.value P.gain G True"),
    "C": _words("i%2 i>1 j<i x>y a[i]>0 b[i]<2 k x"),
    "V": _words("a a a b b b w w a[::-1] m[:,0] m[:,-1] b[:] P.vector"),
    "R": _words("a b w m[i] m[j] a[:i] b[i:] a[::2] u v P.force"),
    "M": _words("m m g m[::-1] m[:,::-1] m[::-1,::-1]"),
}
_LEAVES["N"] += _words("0 1 2 -3 0.5 2.0 -0.0 0.1 1e300 nan inf 300 7 1.25 P.level r[0] r[-1]")
_FORMS = {
    "I": """
        6| ({I} {i} {I})
        ({I} << ({I} & 63))
        ({I} >> {J})
        ({I}) ** 2
        (-{I})
        (~{I})
        abs({I})
        2| int({N})
        round({N})
        min({I}, {I})
        max({I}, {I})
        np.{d}({J}).item()
        len({R})
        math.gcd({I}, {I})
        math.comb(70, {J} % 40)
        pow({I}, 5, {I})
        np.count_nonzero({R})
        divmod({I}, {I})[1]
        ({I} if {C} else {I})
        len({k})
        len({m})
        len(e)
        P.rng.integers({J}, 9)
        P.legacy.randint(-3, {J})
        P.random.randint(0, {J})
    """,
    "J": """
        4| {I} % len(a)
        2| at[{J}]
        {J} + 1
        {J} - {J}
        {J} // 2
        min({J}, 2)
        {I}
    """,
    "N": """
        16| ({N} {o} {N})
        3| {I}
        4| {a}[{J}]
        2| m[{J}, {J} % m.shape[1]]
        m[{J}][-1]
        2| ({N}) ** {e}
        float({N}) ** {N}
        (-{N})
        abs({N})
        2| min({N}, {N})
        max({N}, {N}, {N})
        2| math.{f}({N})
        math.atan2({N}, {N})
        math.hypot({N}, {N})
        math.pow({N}, {e})
        math.log({N}, 3)
        math.gamma({N})
        math.modf({N})[0]
        math.frexp({N})[j % 2]
        math.ldexp({N}, {J})
        2| np.{g}({N})
        np.{h}({N}, {N})
        2| np.{d}({N})
        float({N})
        round({N}, 2)
        complex({N}, {N})
        ({N}).real
        np.clip({N}, -2, {N})
        ({N} if {C} else {N})
        ({N} or {N})
        ({C})
        clamp({N})
        clamp({N}, high={N})
        P.scaled({N})
        TABLE[{J} % 3]
        total_of({R})
        4| ({R}).{r}()
        np.{r}({M})
        np.dot({V}, {V})
        ({V} @ {V})
        np.linalg.norm({R})
        sum({R})
        ({V})[{J}]
        2| total_of({l})
        max({l})
        getattr(P, "level", 0)
        np.sum({M} * 0.1)
        (+{N})
        2| ({k}[{J} % len({k})] if {k} else 0)
        2| {m}.get({J}, {N})
        {m}.get((i, j % 2), 0)
        {q}({N} for y in {R})
        {q}([{N} for y in {R} if {C}] + [1])
        sum({k})
        sum(o)
        {n}.random()
        {n}.normal({N}, 2)
        {n}.uniform(0, {N})
        {n}.poisson(i + 1)
        {n}.exponential()
        {n}.choice({V})
        P.random.gauss({N}, 1)
        P.random.uniform(0, {N})
        np.linalg.det(np.eye(2) * {N} + m[:2, :2])
        np.median({R})
    """,
    "C": """
        8| {N} {c} {N}
        2| {I} {c} {I}
        {N} {c} {N} {c} {N}
        ({C} and {C})
        ({C} or {C})
        (not {C})
        {N} is None
        {s} is nan
        {s} is not k
        x is y
        {N} in {l}
        {J} in (0, 2)
        {J} in {m}
        {J} not in e
        {N} in {k}
        {n}.random() < 0.5
        ({V} {c} {N}).any()
    """,
    "V": """
        6| ({V} {o} {V})
        4| ({V} {o} {N})
        2| ({N} {o} {V})
        ({V}) ** {e}
        2| np.{g}({V})
        np.{h}({V}, {V})
        np.where({V} {c} {N}, {V}, {N})
        np.clip({V}, -1, 2)
        ({V}).astype(np.{d})
        ({V}).copy()
        ({V})[::-1]
        ({V})[at]
        ({M}).{t}(axis=1)
        ({M} @ m[{J}])
        np.dot({M}, m[{J}])
        np.zeros_like({V})
        np.full(len(a), {N})
        np.arange(len(a))
        np.roll({V}, {J})
        np.cumsum({V})
        np.nancumsum({V})
        np.flip({V})
        np.gradient({V})
        np.interp({V}, [0, 1, 4], [2.0, 1.0, 3.0])
        np.searchsorted(at, {V})
        np.select([{V} > 0, {V} < -1], [{V}, {V}], {N})
        np.polyval(m[{J}], {V})
        np.ptp({M}, axis=1)
        np.nanmean({M}, 1)
        np.take({V}, at)
        np.einsum("ij,j", {M}, m[{J}])
        bump({a}, {J})
        {n}.normal(size=len(a))
        np.sort({V})
        np.array([{N} for y in a])
    """,
    "R": """
        5| {V}
        2| ({V})[{J}:{J}]
        ({V})[{J}::-1]
        ({V})[:{J}:2]
        ({V})[{V} {c} {N}]
        ({M})[{J}]
        ({M}).ravel()
        ({M}).{t}(axis=0)
        np.dot({V}, {M})
        np.array([{N}, {N}, {N}])
        np.concatenate(({R}, {R}))
        np.diff({R})
        np.append({R}, {N})
        np.tile({R}, 2)
        np.repeat({R}, 2)
        np.pad({R}, (1, 2))
        np.pad({R}, 1, "wrap")
        np.atleast_1d({N})
        np.squeeze(({V})[None])
        np.diagonal({M})
        np.trapezoid({M}, axis=0)
        np.average({M}, 0, {V})
        np.meshgrid({R}, {V})[1][{J}]
        np.hstack(({R}, {N}))
        np.cumprod({R})
        np.vstack(({M}, m[0])).ravel()
        np.stack(({V}, {V}), axis=-1)[{J}]
        np.column_stack(({V}, {M}))[{J}]
        np.eye(3)[{J}]
        np.array({l})
        np.array({k})
        np.linalg.solve(np.eye(2) * 9 + m[:2, :2], ({V})[:2])
        getattr(P, "origin", None)
        ({M}).reshape(-1)
        ({M} @ ({M}).T)[{J}]
        (({M}).T @ ({M}).astype(np.{d}))[{J}]
        np.dot(({M}).T, ({M}).astype(np.{d}))[{J}]
        ({R} {o} {N})
    """,
    "M": """
        3| ({M} {o} {M})
        2| ({M} {o} {N})
        ({M} {o} m[{J}])
        ({M} {o} ({V})[:, None])
        np.outer({V}, m[{J}])
        np.{g}({M})
        np.triu({M}, {J})
        np.tril({M})
        np.flip({M}, 0)
        np.swapaxes(({M}).T, 0, 1)
        np.nan_to_num({M})
        np.isclose({M}, {N})
        (({M})[None] {o} ({M})[:, None]).{t}(axis=1)
        ({M}).T.copy().T
        ({M}).astype(np.{d})
        np.{h}({M}, {M})
        np.ones_like({M})
        np.where({M} > 0, {M}, {N})
        (abs({M}) ** ({V})[:, None])
        np.roll({M}, {J}, 1)
        ({M} - ({M}).{t}(axis=1, keepdims=True))
    """,
    "S": """
        6| {s} = {N}
        6| {s} {o}= {N}
        3| {u} = {I}
        3| {u} {i}= {I}
        x, y = y, {N}
        y, z = split({N}, {N})
        6| {a}[{J}] = {N}
        3| {a}[{J}] {o}= {N}
        2| m[{J}, {J} % m.shape[1]] = {N}
        a[i], b[j] = b[j], a[i]
        2| w = {V}
        3| g = {M}
        2| {v} = {R}
        u = v = {R}
        u, v = m[j], m[j]
        u, v = v, m[{J} % 2]
        {s} = nan
        2| {s} = {s}
        a, w = w, a
        2| {a}[:] = {V}
        2| {a} {o}= {V}
        {a}[1:] = ({V})[:-1]
        {a}[:i] {o}= ({V})[:i]
        {a}[{J}:{J}] = {N}
        {a}[{V} {c} {N}] = {N}
        {a}[at] = {V}
        m[{J}] = m[{J}] {o} {N}
        m[:, 0] = {V}
        m[...] = {M}
        row = m[i]; m[i] = m[j]; m[j] = row
        np.{h}({V}, {V}, out={a})
        np.{g}({V}, out={a}[::-1])
        np.{g}({a}[1:], out={a}[:-1])
        np.{g}({M}, out=g)
        g {o}= {M}
        {a}[::2] = {a}[:(len(a) + 1) // 2]
        {a}[:(len(a) + 1) // 2] = {a}[::2]
        {a}[at > 0] = {a}[:(at > 0).sum()]
        {a}[at] = {a}[::-1]
        at[at] = at[::-1]
        P.value = {N}
        2| P.level {o}= {N}
        P.origin = {N}
        P.cached = {N}
        if i == 1: P.logged = {N}
        2| P.vector = {V}
        P.vector {o}= {V}
        P.vector, w = w, P.vector
        P.force = {v} = {R}
        P.force += {N}
        P.value = {N}, {N}
        3| {l}[0], {l}[1], {l}[2] = {l}[1], {l}[2], {N}
        2| {l}[1] {o}= {N}
        x, y, z = {l}
        r = [x, y, {N}]
        P.value += {N}
        G = {N}
        P.table["x"] = {N}
        P.items[{J} % 3] {o}= {N}
        {s} = P.items[{J} % 3]
        4| {k}.append({N})
        P.rows.append({R})
        P.rows.append({v}); {v}[0] = {N}
        P.rows.append(({N}, {J}))
        P.rows.append([{N}]); P.rows[-1].append({N})
        if P.rows: P.force = P.rows.pop(0)
        2| if {k}: {s} = {k}.pop()
        if {k}: {k}[{J} % len({k})] {o}= {N}
        {k}.extend({l})
        h = [{N} for y in {R}]
        h = h[-2:]
        if i == 2: P.log = h
        heapq.heappush({k}, {N})
        if {k}: {s} = heapq.heappop({k})
        3| {m}[{J}] = {N}
        2| {m}[{J}] = {m}.get({J}, 0) + {N}
        {m}[i, j % 2] = {N}
        {s} = {m}.pop({J}, 0)
        P.counts[{J}] += {N}
        for p, {s} in {m}.items(): z = z + 1
        2| e.add({J})
        e.discard({J})
        o.append({N})
        if o: {s} = o.popleft()
        {s} = {n}.standard_normal() + {N}
        for {s} in {k}[:3]:{B}
        if i == 2: P.log.append(repr({N}))
        assert {C} or i < 3, i
        if {C}: continue
        if {C}: break
        if {C} and i > 2: return {N}, {R}
        4| if {C}:{B}
        3| if {C}:{B}\\nelse:{B}
        2| for j in range({J}):{B}
        for j in range(i + 1, len(a)):{B}
        for j in range(3):{B}
        for j in range(len(a) - 1, -1, -2):{B}
        for j in reversed(range(i)):{B}\\nelse:{B}
        for {s} in {R}:{B}
        for j, {s} in enumerate({V}):{B}
        for x, y in zip({V}, {R}):{B}
        for {s} in (1, {N}):{B}
        3| for {s} in {l}:{B}
        for j, {s} in enumerate({l}):{B}
        2| z = 0\\nfor y in {l}: z += y
        left = 3\\nwhile left > 0 and {C}:\\n    left -= 1{b}
        try:{B}\\nexcept (IndexError, ArithmeticError):{B}
    """,
}
_FORMS = {kind: _templates(text) for kind, text in _FORMS.items()}
_LOOPS = _templates("""
    6| for i in range(len(a)):{B}
    2| for i in range(n):{B}
    for i in range(len(a) - 1, 0, -1):{B}
    for i, x in enumerate(a):{B}
    for i, (x, y) in enumerate(zip(a, b)):{B}
    for i in at:{B}
    for i, row in enumerate(m):{B}
    while i < n - 1:\\n    i += 1{B}
""")
# Faults need several statements on one subject to meet. So half of the programs favour one of these.
_SUBJECTS = [r"\{k\}|\bh\b|rows", r"\{k\}|rows", r"\{m\}|counts|\be\.|\bo\b", r"\{n\}|append"]
_SUBJECTS += [r"\{l\}", r"\{l\}", r"P\.", r"\bg\b", r"\bg\b", r"\{v\}|\bv\b", r"out=|:.*\] ="]
_FUNCTION = """
def f(a, b, m, at, n, k, P):
    global G
    i = j = 0
    p, q, x, y, z, w, g = {}, {}, {}, {}, {}, {}, m
    r, u, v = {}, a, b
    h, d, e, o = {}, {}, set(), collections.deque([], 3)
    {}
    return i, j, p, q, x, y, z, w, g, r, u, v, h, d, [*e], [*o]
"""


def _filled(rng, template, depth, nesting, statements):
    def piece(found):
        kind = found[1]
        if kind in "Bb":
            return _block(rng, nesting + 1, statements, is_flat=kind == "b")
        if kind in _WORDS:
            return rng.choice(_WORDS[kind])
        if rng.random() >= depth / (3 if kind != "J" else 7):
            leaf = rng.choice(_LEAVES[kind])
            return leaf if kind == "J" or leaf.isalnum() else f"({leaf})"
        return _filled(rng, rng.choice(_FORMS[kind]), depth - 1, nesting, statements)

    return re.sub(r"\{(\w)\}", piece, template)


def _block(rng, nesting, statements, is_flat):
    """The body of a `while` loop is flat, so that no other one resets its counter."""
    forms = [each for each in statements if "{B}" not in each and "{b}" not in each]
    forms = forms if is_flat or nesting > 2 else statements
    count = rng.choice([1, 2, 2, 3] if nesting == 1 else [1, 1, 2])
    lines = (
        _filled(rng, rng.choice(forms), rng.choice([1, 2, 2]), nesting, statements)
        for _ in range(count)
    )
    return "".join(f"\n{each}" for each in lines).replace("\n", "\n    ")


def source_of(rng):
    integers = [rng.choice(["0", "1", "n", "5", "2**63 - 3", "-2**40"]) for _ in "pq"]
    numbers = [rng.choice(["0", "0.0", "1.5", "k", "1", "-2", "nan"]) for _ in "xyz"]
    subject, statements = rng.choice(_SUBJECTS), _FORMS["S"]
    if rng.random() < 0.5:
        own = [each for each in statements if re.search(subject, each)]
        statements = statements + own * (len(statements) // len(own))
    loop = _filled(rng, rng.choice(_LOOPS), 0, 0, statements).replace("\n", "\n    ")
    items = rng.choice(["[0, 0, 0]", "[0.5, k, nan]", "P.items"])
    containers = rng.choice(["[]", "[]", "[0.5]", "[k, 1]"]), rng.choice(["{}", "{}", "{0: 1.5}"])
    return _FUNCTION.format(*integers, *numbers, rng.choice("ab"), items, *containers, loop)
