"""The source of random programs for `fuzz_jit.py`.

In the tables, `;` or a line break ends an item, `|` starts a new line inside one, and `$` and a letter
is a hole. Holes with the same letter and digit in one item get the same text.

    $A an array of the common shape      $E an expression of that shape    $U one of the variable `u`
    $T an array to write into            $Q a reduction of an array        $W one of the variable `u`
    $V a variable    $N a number    $I an index    $L a slice    $C a condition    $R a count of rounds
    $K a place to keep a value           $S a statement, on a line of its own   $M a loop's counter

Every value must have NumPy's bits, so sums are of small whole numbers. The exception is what a program
appends to `rough`, which nothing reads again.
"""

import functools
import re

ARRAYS = """
    a; a; a; b; b; x; x; x; y; y; z; G; P.w; P.shown; D["p"]; E["p"]; L[0]; a[::-1]; x[:, ::-1]; y.T.T
"""
TARGETS = 'a; b; x; x; y; z; G; P.w; D["p"]; L[0]'
NUMBERS = """
    k; k; k; K; 2; 0.5; 3; True; P.n; (k * 2); np.float32(2); -1; i; s[0]; max(s[0], 0.5); min(s[1], 0)
    (s[2] or 1); s[1].item(); (2 ** int(s[0])); len(a); (i / 4); D.get("n", 1)
"""
INDICES = "0; 0; -1; 1; i; -j; i - j; int(s[0]) % 2"
SLICES = "i:; :j; i:j; 1:; :-1; ::2; ::-1; i:i + 2; -j:; j::-1; :len(a) // 2; i::j + 1"
CONDITIONS = """
    k > 2; i < j; s[0] > 0; ($A < 0).any(); $A.max() > 4; len(a) > 5; a is b; "q" in E; a.shape[1] % 2
    isinstance(k, int); hasattr(P, "kept"); x.dtype == np.float32; np.ndim(rows[0]) == 1; not log
"""
PLACES = 'D["q"]; E["q"]; D[i]; L[-1]; P.kept; H; P.noted; rows[2]'

# The fixed groups. A program uses two of each table, so that the same few kernels serve most programs.
MAPS = """
    ({0} * 2 + 1); ({0} - {1}); ({0} * $N + {1}); np.maximum({0}, -{1}); np.where({0} > 1, {0}, -{1})
    np.clip({0} + {1}, -9, 9); ({0} - {0}.max(-1, keepdims=True)); ({0} * $N)
"""
REDUCTIONS = """
    ({0} < 0).any(); ({0} > 0).all(); {0}.max(); {0}.min(0); {0}.argmax(); {0}.argmin(-1)
    (({0} < 0).any() ^ ({0} > 4).any())
    (np.floor(np.clip({0}, -9, 9)) @ ({0} > 0).T[..., :3] if {0}.ndim > 1 else 0)
    np.floor(np.clip({0}, -9, 9)).sum(); ({0} > 0).sum(-1); ({0} != {0}).any(0)
"""
# Free-form expressions nest. Each keeps the common shape.
FORMS = """
    ({0} + {1}); ({0} - {1}); ({0} * $N); ($N - {0}); np.maximum({0}, {1}); abs({0}); (-{0})
    ({0} ** 2); np.where({0} > {1}, {0}, $N); np.clip({0}, -3, $N); ({0} // 2); ({0} % 3); ({0} / 4)
    np.floor({0}); {0}[::-1]; {0}[:, ::-1]; {0}.T.T; np.flip({0}, 1); {0}.copy(); {0}.astype(np.float32)
    {0}.astype(int); ({0} + {1}[0]); ({0} + {1}[:, :1]); ({0} * v); ({0} + {1}[$I, $I]); np.asarray({0})
    helper({0}, $N); ({0} - {1}.max(axis=1, keepdims=True)); ({0} + whole({1}).sum(0))
    ({0} - {1}.min()); P.scaled({0}); ({0} + whole({1}).sum(axis=-1)[:, None])
    ({0} + np.argmax({1}, 0)); ({0} + ({1} > 0).any(1)[:, None]); np.roll({0}, i, 0)
    np.roll({0}, -2, axis=1); np.concatenate([{0}[i:], {1}[:i]]); np.pad({0}[1:-1, 1:-1], 1)
    np.concatenate(({0}[:, 2:], -{1}[:, :2]), -1); np.stack([{0}, {1}], -1)[..., 1]
    np.stack([{0}, {1}]).max(0); {0}.ravel().reshape(a.shape); {0}.reshape(-1)[::-1].reshape(a.shape)
    np.zeros_like({0}); np.ones(a.shape); np.sort({0}); whole({0}).cumsum(1)
    (whole({0}) @ np.eye(len(v), dtype=int)); np.full_like({0}, $N); v[whole({0}) % len(v)]
    {0}[np.arange(len(a))[::-1]]; np.pad(np.diff({0}), ((0, 0), (1, 0)))
    ({0}[:, :, None] - {1}[:, None, :]).max(-1); sum([{0}, {1}]); [{0} + c for c in (1, 2)][1]
    np.hstack(np.split({0}, [1, -1], 1)[::-1]); np.fliplr({0}).reshape(*a.shape)
    sum({0} * c for c in range(1, 3)); tuple(-e for e in ({0}, {1}))[1]; sum(({0} * e for e in v[:2]), a)
    np.broadcast_to({0}[0], a.shape); np.broadcast_to({0}[:, :1], a.shape); np.array([{0}, {1}], int)[1]
    (whole({0}) @ (whole({1}).T @ whole({0})) % 7); np.einsum("ij,kj,kl->il", whole({0}), whole({1}), a > 0)
    ({0} + np.vecdot(whole({0}), whole({1}))[:, None]); ({0} - whole({1})[:, 0].dot(whole({0})))
    (+{0}.T).T; ({0} + whole({1})[{0} > 0].sum()); ({0} + len(np.sort({1}[{0} > 0])))
"""

COMPUTING = """
    $V = $E; $V = $E; $V = $E; $V = $A; $K = $E; $K = $Q; u = $V = $E|$K = $W; u = $E|$K = u, $W
    u = $A[$L]|$K = $U; u = $A[:, $L]|$K = $U; u = $A[$I]|$K = $U; u = $A.T[$L]|$K = $W; $K = $E[$L]
    u = $A.ravel()[$L]|$K = $U; u = $E[$L, $L]|$K = $U; u = $A[$I, $I]|$K = $U; $K = $E.T, $V[None]
    u = rows[0]|$K = $U; u = rows[i % 2]|$K = $W; u = rows[1][$L]|$K = $U; $K = np.shape(rows[0])
    $V1, $V2 = $V2, $V1; $V = helper($A, $N); $V = P.scaled($A); $V = dict(p=$E, q=1)["p"]
    $V, *held = $E, $A, $N; $K = $N * $N; k = $N; i, j = j, i + 1; $V = $E if $C else $A
    rough.append(np.tanh($A / 7)); rough.append(($A / 7).sum(0)); rough.append(a * float(s[0]) ** 0.5)
"""
WRITING = """
    $T += $E; $T *= $N; $T[...] = $E; $T[1:] = $E[:-1]; $T[:, $I] = $N; $T[$L1] = $E[$L1]
    $T[1:-1, 1:] += $A[2:, :-1]; $T[$A > 1] = $N; $T[$I, $I] = $N; $T.T[$I] = $A[:, 0]; $T[$A < 0] += 1
    m = $A > 0|$T[m] = $A[m] * 2; np.add($A, $N, out=$T); $T.fill($N); u = $T[$L]|u -= 1|$K = $W
    np.negative($A, out=$T, where=$A > 0); u = $T|u += $A|$K = $W; rows[0] += 1; s[0] = $N
    m = $A[:, 0] > 0|$T[m, :] = $A[m, :] * 2 - $A[m]; m = $A[0] > 0|$T[:, m] += $N|$K = $A[..., m].sum()
    m = $A[:, 0] > 0|$T[m, $I] = $A[m, $I] + 1; u = $A[$A[:, 0] > 0]|$T[0] = 1|u *= 2|$K = u
    u = $T1[0]|$T1[0] = $T1[-1]|$T1[-1] = u; $T[$L] = $A[$L]
"""
EFFECTS = """
    log.append($E); log.append($N); held.append($E); L.append($Q); L.insert(0, $E); $K = L.pop()
    D["p"] = $E; E["p"] = $E; P.w = $E; G = $E; K = $N; P.n = $N; D["n"] = $N; L[0] = $E
    D.update(q=$E); $K = E.pop("q", None); $K = E.setdefault("q", $A); $K = len(L), [*E]; L += [$A]
    shuffle($T); unseen(lambda: $T.fill(1)); unseen(D.__setitem__, "p", $A); unseen(rebind, $N)
    log.append(float($E.max())); log.append(f"{k} {x.shape}"); $K = draw(3); $K = np.sort($E)
    setattr(P, "w", $A); vars(P)["n"] = $N; $K = Holder($E); $K = Holder($A).scaled($A); $K = Pair($E, $N)
    $K = Curve($E, $N); $V = Curve($A, $N).w; o = Curve($A, i)|o.w = $E|$K = o.scaled($A), o.me is o
    $K = Record($E); $V = Record($A, $N).y; $K = [Record(u).y for u in ($A, $A)]; $V = Slim($E, i).w
    o = Slim($A, j)|o.w = $E|$K = o.w, o.n; $K = sum(Curve(u, j).w for u in ($A, $A)); $K = [*map(Record, L)]
    assert $C, "refused"; if $C:|    raise KeyError(i); if $C:|    return $E, held; $K = 1 // i
"""
COLLECTING = """
    $K = [$N + c for c in range($R)]; $K = [$A[c % 2] for c in range($R)]
    $K = [c for c in range($R) if c % 3]
    $K = [$W for u in $A[:30]]; $K = [$U for u in rows[:2]]; $K = [$U for u in ($A, $A)]
    $K = {c % 2: $E for c in range($R)}; $K = {c * i for c in range($R)}; $K = sum($A for _ in range($R))
    $K = [(c, d) for c in range(2) for d in range($R)]; $K = np.stack([$A[0] * c for c in range($R)])
    $K = [$U for c in range($R) for u in [$A[c % 2]]]; $V, $V = ($U for u in ($A, $A))
    $K = list(map(lambda u: $U, [$A, $A])); $K = any($C for _ in range(2)); $K = [*pairs($A, $A)]
    $V, $V = (D.get(key, $A) for key in "pq"); $K = {key: $E for key in "abc"[:j]}
    $K = [g() for g in [lambda: $A * c for c in range(2)]]; $K = [x := $E for _ in range(2)]
"""
BLOCKS = """
    if $C:|    $S; if $C:|    $S|else:|    $S; if $C and not $C:|    $S|elif $C or $C:|    $S
    for _ in range($R):|    $S; for _ in range($R):|    $S|    $S; for i in range($R):|    i %= 3|    $S
    for c in range($R):|    $S|    if $C: break|else:|    $S
    for c in range($R):|    if c % 2: continue|    $S
    for $V in ($A, $E):|    $S; for c, u in enumerate($T[:30]):|    u += c|    $K = $W
    for u, e in zip($T[:9], $A):|    u[...] = e; for key in [*D]:|    $K = key|    $S
    for c, e in enumerate($T1[0, :3]):|    $T1[0, c - 2] += e; for u in rows[:2]:|    log.append($U)
    $M = 0|while $M < $R and $C:|    $M += 1|    $S|P.n = $M
    $M = 0|while ($M := $M + 1) < $R:|    $S|    if $C: break
    t = 0|for c in range($R):|    t += $A[c % 2, 0]|$K = t; for c in range($R):|    $T[c // 6] = $E[0]
    for c in range($R):|    $T[c % 3:c % 3 + 2] = $A[c % 2:c % 2 + 2]; for c in range($R):|    $K = $A[:c] + c
    try:|    $S|    $S|except (LookupError, ValueError) as error:|    log.append(type(error))|    $S
    try:|    $S|finally:|    $S; try:|    $T += $A + 0.5|except TypeError:|    $S|else:|    $S
    try:|    $S|    $V = $E|    $K = $A[i * 9]|    $V = $E|except IndexError:|    $S
    with Scope() as k:|    $S; with Scope(Exception), P.scope:|    $S|    $S; with noting($E) as $V:|    $S
    with np.errstate(all="ignore"):|    $S; for $V in pairs($A, $A):|    $S
    g = pairs($A, $A)|$V = next(g)|$S|$V = next(g, a); def g(u, n=$N):|    return $U * n|$S|$V = g($A)
    def g():|    nonlocal x|    x = $E|g()|$S|g()
    def g():|    u = yield $E|    yield $U|h = g()|$V = next(h)|$K = h.send($A)
    class Local:|    w = $E|    def get(self):|        return self.w|$V = Local().get()
    match $A.shape, k:|    case (1, _), _:|        $S|    case _, int():|        $S
"""

# The names that programs use, besides those that `fuzz_jit` sets before each call.
PRELUDE = """
import collections, contextlib, dataclasses, operator
import numpy as np
Pair = collections.namedtuple("Pair", "first second")
unseen, random = operator.call, np.random.Generator(np.random.PCG64(0))
shuffle, draw = random.shuffle, random.random
def whole(x):
    return np.clip(x, -99, 99).astype(np.int64)
def rebind(n):
    global K
    K = n
def pairs(x, y):
    log.append("first")
    yield x - y
    log.append("second")
    yield y
@contextlib.contextmanager
def noting(x):
    try:
        yield x
    finally:
        log.append(x.copy())
class Scope:
    def __init__(self, caught=()):
        self.caught = caught
    def __enter__(self):
        return self.given
    def __exit__(self, kind, error, traceback):
        log.append(kind)
        return isinstance(error, self.caught)
class Holder:
    n = 2
    def __init__(self, w):
        self.w = w
    @property
    def shown(self):
        return self.w
    noted = property(fset=lambda self, value: log.append(value))
class Curve(Holder):
    def __init__(self, w, n):
        super().__init__(w)
        self.me, self.w = self, w - w
        if n == 2:
            log.append(self)
        try:
            self.n = 1 // n
            self.w = np.sort(w) if n == 3 else w
        except ZeroDivisionError:
            self.caught = self.shown
@dataclasses.dataclass(frozen=True)
class Record:
    x: object
    n: float = 2
    notes: list = dataclasses.field(default_factory=list)
    def __post_init__(self):
        self.notes.append(self.n)
        object.__setattr__(self, "y", self.x * self.n)
class Slim:
    __slots__ = "w", "n"
    def __init__(self, w, n):
        self.n = 1 // n
        self.w = np.sort(w) if n == 3 else w
def scaling(n):
    return lambda x, by=1: x * n + by
HELPERS = [lambda x, n=1: x + n, lambda x, n=1: x, scaling(2), scaling(0.5), np.multiply]
METHODS = [lambda self, x: x * self.n, lambda self, x: x - self.w, staticmethod(abs)]
"""
_HOLE = re.compile(r"\$([A-Z])(\d?)")


@functools.cache
def items_of(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split(";")]


class _Writer:
    def __init__(self, random, is_free):
        self._random, self._is_free, self._depth = random, is_free, 0
        self._maps, self._reductions = (random.sample(items_of(t), 2) for t in (MAPS, REDUCTIONS))

    def _pick(self, table):
        return self._filled(self._random.choice(items_of(table)))

    def _filled(self, text):
        known = {}

        def fill(hole):
            if not hole[2] or hole[0] not in known:
                known[hole[0]] = self._text_for(hole[1])
            return known[hole[0]]

        return _HOLE.sub(fill, text)

    def _text_for(self, letter):
        choice = self._random.choice
        match letter:
            case "E" if self._is_free:
                return self._nested(2)
            case "E" | "U" | "Q" | "W":
                operands = ("$A1", "$A2") if letter in "EQ" else "uu"
                group = choice(self._maps if letter in "EU" else self._reductions)
                return self._filled(group.format(*operands))
            case "R":  # Long loops do not nest, since that would take most of the time.
                return choice(["2", "3", "j"] + ["5", "12", "30", "j + 26"] * (self._depth == 1))
            case "M":
                return f"n{self._depth}"
            case "V":
                return choice("xyz")
        tables = ARRAYS, TARGETS, NUMBERS, INDICES, SLICES, CONDITIONS, PLACES
        return self._pick(tables["ATNILCK".index(letter)])

    def _nested(self, depth):
        if not depth or self._random.random() < 0.25:
            return self._pick(ARRAYS)
        return self._pick(FORMS).format(self._nested(depth - 1), self._nested(depth - 1))

    def statement(self):
        """Return its lines."""
        self._depth += 1
        tables = [COMPUTING] * 4 + [WRITING, WRITING, EFFECTS, COLLECTING]
        table = self._random.choice(tables + [BLOCKS] * (3 if self._depth < 3 else 0))
        text = self._random.choice(items_of(table))
        # Most values are kept in a local, so that many calls are free of side effects.
        text = re.sub(r"\$K", lambda _: self._random.choice(["$K", "r", "r", "w"]), text)
        lines = []
        for line in self._filled(text.replace("$S", "@")).split("|"):
            is_hole = line.strip() == "@"
            lines += [line[:-1] + each for each in self.statement()] if is_hole else [line]
        self._depth -= 1
        return lines

    def source(self):
        lines = ["global G, H, K", "x, y, z, r, w, held = a, b, b, None, None, []"]
        for _ in range(self._random.choice([1, 1, 2, 2, 3, 4])):
            lines += self.statement()
        last = self._random.choice(["k", "k", "$E", "$Q", "$E[$L]"])
        lines.append(self._filled(f"return x, y, z, r, w, held, {last}"))
        body = "".join(f"    {line}\n" for line in lines)
        return f"def f(a, b, v, s, k, i, j, rows, D, E, L):\n{body}"


def source_of(random, *, is_free):
    """Return a function `f`. With `is_free` its expressions are free-form, and else fixed groups."""
    return _Writer(random, is_free).source()
