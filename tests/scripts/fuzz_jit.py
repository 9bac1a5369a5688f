"""A differential fuzzer for `jit`, in its default mode and on real kernels.

    python tests/scripts fuzz_jit FIRST_SEED PROGRAMS [--free] [--kernels COUNT] [--float64] [--check]
        [--slabs]

Each program is called several times, with new data each time, while some of its circumstances change.
Each call must do what the plain function does, and give the bits that a freshly jitted copy gives.
New arrays are poisoned. Most programs run on tiny tiles and are never left to Python. Every 50th runs
on large arrays instead, with the tiles and the policy that users get.

The programs run in a child process, so that a crash or a hang is reported with its seed too.
"""

import argparse
import collections
import contextlib
import faulthandler
import functools
import json
import random
import subprocess
import sys
import traceback
import warnings

import jit_harness
import numpy as np
from jit_outcomes import assert_alike
from jit_programs import PRELUDE, source_of
from poison import poisoned

import tilekern as tk

CALLS, LARGE_EVERY, SECONDS_TO_HANG = 6, 50, 300
GUARD_FAILURES = (
    0.0003  # The share of guards that fail for no reason, which must only cost a trace.
)
SHAPES = [
    (5, 4),
    (7, 7),
    (9, 33),
    (40, 3),
    (3, 70),
    (33, 17),
    (6, 4),
    (12, 12),
    (31, 8),
    (2, 2),
] * 2
SHAPES += [(1, 40), (40, 1), (1, 1), (0, 4), (4, 0)]
LARGE_SHAPES = [(300, 500), (301, 500), (40_000, 3), (3, 70_000)]
# Each circumstance has the text by which a program shows that it depends on it, and its possible values.
CIRCUMSTANCES = {
    "shape": ("", SHAPES),
    "dtypes": ("", ["dddd"] * 5 + ["ffff", "qqqq"]),
    "layout": ("", ["C"] * 5 + ["F", "stepped", "read-only", "broadcast"]),
    "aliasing": ("", [None] * 4 + ["same", "reversed", "shifted", "global", "held"]),
    "k": ("k", [1.5, 2.0, 2.5, -0.5, 1, 2, 3, 0, True, np.float32(3), np.float64(2), np.int64(1)]),
    "K": ("K", [2, 3, 0.5, 4.0]),
    "n": ("P.", [2, 1.5, 3, None]),
    "i": ("i", [0, 1, 1, 2, 3, -1]),
    "j": ("j", [0, 1, 2, 3, 4, 5]),
    "rows": ("rows", [(3,), (40,), (41,), (90,), (1,), (6, 7)]),
    "row_dtype": ("rows", "dddf"),
    "is_one_dict": ("E", [False, True]),
    "is_one_list": ("L", [False, False, True]),
    "length": ("L", [2, 3, 4]),
    "helper": ("helper", range(5)),
    "method": ("scaled", range(3)),
    "given": ("Scope", [2, 3, 0.5]),
}
MIXED_DTYPES = ["dddd"] * 4 + ["ffff", "qqqq", "dfdq", "fddd", "qdfd", "dqdf", "hddq"]


def circumstances_of(rng, source, overrides):
    """Yield those of each call. Few change, so that a replay meets one difference at a time."""
    values = {name: overrides.get(name, each) for name, (_, each) in CIRCUMSTANCES.items()}
    body = source.split("\n", 3)[3]
    relevant = ["shape", *(name for name, (sign, _) in CIRCUMSTANCES.items() if sign in body)]
    changing = rng.sample(relevant, rng.choice([1, 2, 2, 3]))
    now = {name: rng.choice(each) for name, each in values.items()}
    for call in range(CALLS):
        for name in changing:
            if rng.random() < (0.2 if call < 2 else 0.6):
                now[name] = rng.choice(values[name])
        yield now | {"data": rng.getrandbits(32)}


def _data(rng, shape, dtype, may_have_nan):
    """Return small whole numbers. Some arrays are positive but for one item, which alone decides much."""
    is_mixed = rng.random() < 0.6
    array = rng.integers(-5 if is_mixed else 1, 6, shape).astype(np.dtype(dtype).name)
    if array.size and not is_mixed:
        odd = [-7, 9, 1, np.nan][rng.integers(3 + (may_have_nan and dtype in "df"))]
        array.flat[rng.integers(array.size)] = odd
    return array


def arrays_for(now, may_have_nan):
    rng, shape = np.random.default_rng(now["data"]), now["shape"]
    arrays = [_data(rng, shape, dtype, may_have_nan) for dtype in now["dtypes"] + now["dtypes"][:2]]
    arrays += [rng.integers(1, 4, shape[1]), rng.integers(-3, 4, 3).astype(float)]
    return arrays + [
        _data(rng, each, now["row_dtype"], False) for each in (now["rows"], now["rows"][-1] + 2)
    ]


def _laid_out(array, layout):
    if layout == "stepped":
        return np.repeat(array, 2, 1)[:, ::2]
    if layout == "broadcast":
        return np.broadcast_to(array[:1], array.shape)
    array = np.asfortranarray(array) if layout == "F" else array
    array.flags.writeable = layout != "read-only"
    return array


_compiled = functools.lru_cache(2)(functools.partial(compile, filename="<fuzz>", mode="exec"))


class World:
    """One copy of a program, with the globals that it uses."""

    def __init__(self, source):
        self.names = {"__name__": "fuzzed", "log": [], "rough": []}
        exec(_compiled(PRELUDE), self.names)
        exec(_compiled(source), self.names)
        self.function, self._holder = self.names["f"], self.names["Holder"](None)

    def _arguments(self, now, arrays):
        """Set the globals, and return the arguments."""
        names, holder = self.names, self._holder
        a, b, g, w, in_dict, in_list, v, s, *ragged = (each.copy() for each in arrays)
        a, aliasing = _laid_out(a, now["layout"]), now["aliasing"]
        if aliasing == "shifted":
            both = np.concatenate([a, a[:1]])
            a, b = both[: len(a)], both[len(both) - len(a) :]
        b = {"same": a, "reversed": a[::-1]}.get(aliasing, b)
        g, w, in_dict = (a, b, in_dict) if aliasing == "global" else (g, w, in_dict)
        in_dict, in_list = (a, a) if aliasing == "held" else (in_dict, in_list)
        rows = np.empty(3, object)
        rows[0], rows[1] = ragged
        vars(holder).clear()
        vars(holder).update(
            {"w": w, "scope": names["Scope"]()}, **{"n": now["n"]} if now["n"] else {}
        )
        names.update(G=g, H=None, K=now["K"], P=holder, helper=names["HELPERS"][now["helper"]])
        names["Holder"].scaled, names["Scope"].given = names["METHODS"][now["method"]], now["given"]
        names["log"].clear()
        names["rough"].clear()
        first, items = {"p": in_dict}, names["log"] if now["is_one_list"] else []
        items += [in_list] * now["length"]
        second = first if now["is_one_dict"] else {"p": w}
        return a, b, v, s, now["k"], now["i"], now["j"], rows, first, second, items

    def outcome(self, function, now, arrays):
        """Call the function. Return all that must be exact, and the values that may be rounded otherwise."""
        args, names = self._arguments(now, arrays), self.names
        found = {
            "raised": None,
            "result": None,
            "arguments": args,
            "before": (names["G"], self._holder.w),
        }
        try:
            found["result"] = function(*args)
        except Exception as error:
            # The program's own `assert` says "refused". Any other is reported in full.
            found["raised"] = repr(error) if type(error) is AssertionError else type(error).__name__
        found |= {name: names[name] for name in ("G", "H", "K", "P", "log")}
        return found | {"drawn": names["draw"](), "errors": np.geterr()}, names["rough"]


def run(seed, *, is_free=False, only_float64=False):
    """Run one program under the harness that is in force. Raise an AssertionError at a difference."""
    rng = random.Random(seed)
    source = source_of(rng, is_free=is_free)
    overrides = {"dtypes": MIXED_DTYPES} if is_free else {}
    overrides |= {"shape": LARGE_SHAPES} if is_large(seed, is_free) else {}
    if only_float64:
        overrides |= {"dtypes": ["dddd"], "row_dtype": "d", "k": [1.5, 2.0, 2.5, 1, 3]}
    plain, warm, fresh = World(source), World(source), World(source)
    jitted, history = tk.jit(warm.function), []
    for call, now in enumerate(circumstances_of(rng, source, overrides)):
        history.append(now)
        arrays = arrays_for(
            now, may_have_nan=not is_free
        )  # A NaN cast to an integer is unspecified.
        want, roughly = plain.outcome(plain.function, now, arrays)
        got = warm.outcome(jitted, now, arrays)
        try:
            assert_alike(got[0], want, "call")
            assert_alike(got[1], roughly, "rough", tolerance=1e-3)
            if call:
                anew = fresh.outcome(tk.jit(fresh.function), now, arrays)
                assert_alike(got, anew, "against a fresh trace", is_bitwise=True)
            else:
                fresh.outcome(fresh.function, now, arrays)  # This keeps its random numbers in step.
        except AssertionError as error:
            changes = [
                {n: new[n] for n in new if new[n] is not old.get(n)}
                for old, new in zip([{}, *history], history, strict=False)
            ]
            calls = "".join(f"call {n}: {each}\n" for n, each in enumerate(changes))
            raise AssertionError(f"{error}\n{source}{calls}") from None


def is_large(seed, is_free):
    """Free-form programs stay small, since some of their temporaries have three axes."""
    return seed % LARGE_EVERY == 0 and not is_free


def _work(options):
    """Run the seeds on standard input, and print a line of JSON after each."""
    seeds = json.load(sys.stdin)
    faulthandler.enable()
    with contextlib.ExitStack() as stack:
        contexts = [poisoned(), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore")]
        contexts += [
            jit_harness.rule_by_rule()
            if options.free
            else jit_harness.compiling_at_most(options.kernels)
        ]
        if not is_large(seeds[0], options.free):
            contexts += [jit_harness.tiny_tiles(), jit_harness.never_left_to_python()]
        chance = random.Random(seeds[0]).random
        contexts += [jit_harness.failing_guards(lambda: chance() < GUARD_FAILURES)]
        if options.check:
            contexts += [jit_harness.checking()]
        if options.slabs:
            contexts += [jit_harness.tiny_slabs(4096 if is_large(seeds[0], options.free) else 8)]
        for each in contexts:
            stack.enter_context(each)
        launches = stack.enter_context(jit_harness.counting_launches())
        for seed in seeds:
            faulthandler.dump_traceback_later(SECONDS_TO_HANG, exit=True)
            before, fault = launches.count, None
            try:
                run(seed, is_free=options.free, only_float64=options.float64)
            except AssertionError as error:
                fault = str(error)
            except Exception:
                fault = traceback.format_exc()
            print(json.dumps([launches.count > before, fault]), flush=True)


def _supervised(seeds, options, kernels):
    """Yield each seed, whether it launched a kernel, and its fault. Start a new child after a crash."""
    left = collections.deque(seeds)
    while left:
        command = [sys.executable, __file__, *sys.argv[1:], "--worker", f"--kernels={kernels}"]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as child:
            json.dump([*left], child.stdin)
            child.stdin.close()
            for line in child.stdout:
                yield left.popleft(), *json.loads(line)
        if left:
            seed, kernels = left.popleft(), 0
            source = source_of(random.Random(seed), is_free=options.free)
            yield seed, False, f"the process ended with status {child.returncode}\n{source}"
        elif child.returncode:
            yield (
                seeds[-1],
                False,
                f"after its last program, the process ended with status {child.returncode}",
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("programs", type=int)
    parser.add_argument(
        "--free", action="store_true", help="free-form expressions, run rule by rule"
    )
    parser.add_argument(
        "--kernels", type=int, default=300, help="the most fused kernels to compile"
    )
    parser.add_argument("--float64", action="store_true", help="one dtype, which compiles less")
    parser.add_argument("--check", action="store_true", help="check each group against NumPy too")
    parser.add_argument("--slabs", action="store_true", help="cut passes into tiny slabs")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        return _work(options)
    seeds = range(options.first, options.first + options.programs)
    on_kernels = faults = 0
    for large, kernels in (False, options.kernels), (True, 0):
        chosen = [seed for seed in seeds if is_large(seed, options.free) == large]
        for seed, has_launched, fault in _supervised(chosen, options, kernels):
            on_kernels, faults = on_kernels + has_launched, faults + bool(fault)
            if fault:
                print(f"seed {seed}: {fault}", flush=True)
    print(f"{len(seeds):,} programs, {on_kernels:,} of which launched kernels; {faults:,} failed")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
