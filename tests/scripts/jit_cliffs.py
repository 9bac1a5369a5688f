"""Looks for calls that `jit` makes slower, larger or wrong.

    python tests/scripts jit_cliffs [FILE ...] [--only NAME ...] [--idioms] [--fuzzed COUNT]
                                    [--no-memory] [--profile] [--limit SECONDS]

Each file is a module with `CASES = {name: (function, make_arguments)}`. The plain and the jitted function
get equal fresh arguments and equal seeds, and must leave the same results and arguments, up to rounding.
A cliff is a warm call that takes over 1.2 times the plain time plus 10 microseconds, or that grows the
resident memory by over twice as much plus 4 MB. The status is 1 after a cliff or a fault.

Each case runs in a forked child, so that a crash or a hang is reported too. Memory is measured on Linux.
"""

import argparse
import contextlib
import copy
import ctypes
import dataclasses
import faulthandler
import fnmatch
import functools
import gc
import importlib.util
import itertools
import math
import multiprocessing
import os
import random
import re
import reprlib
import statistics
import sys
import time
import traceback
import warnings
from pathlib import Path

import fuzz_jit
import fuzz_loops
import numpy as np

import tilekern as tk
from tilekern._runtime import recycler

SLOWER, SPARE_SECONDS, LARGER, SPARE_BYTES = 1.2, 10e-6, 2, 4e6
SECONDS_TO_TIME, FEWEST_ROUNDS, MOST_ROUNDS, CHECKED_CALLS = 0.3, 2, 30, 3
TOLERANCES = {2: 1e-2, 4: 1e-3}  # By the bytes of a float, and relative to an array's largest item.
TOLERANCE = 1e-7
PEAK_RESET = Path("/proc/self/clear_refs")

# A case is a function that returns a function, and another that gives it equal fresh arguments.


def _copying(function, make_arguments):
    made = functools.cache(make_arguments)
    return lambda: (function, lambda: copy.deepcopy(made()))


def cases_in(path):
    sys.path.append(str(path.resolve().parent))
    spec = importlib.util.spec_from_file_location(f"cases_in_{path.stem}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return {name: _copying(*each) for name, each in module.CASES.items()}


# Idioms. `x` and `y` are uniform in [0, 1), so `x < share` selects that share of the items.


def masked_read(x, y, share):
    return np.sqrt(y[x < share]) * 2


def masked_mean(x, y, share):
    return (y[x < share] ** 2).sum() / max(1, np.count_nonzero(x < share))


def masked_fill(x, y, share):
    y[x < share] = 0


def masked_update(x, y, share):
    mask = x < share
    y[mask] += np.exp(-x[mask]) * np.sin(y[mask])


def piecewise(x, y, share):
    mask, result = x < share, np.empty_like(x)
    result[mask] = np.log1p(y[mask]) ** 1.5
    result[~mask] = y[~mask]
    return result


def found_places(x, y, share):
    (places,) = np.nonzero(x < share)
    return places, y[places] - x[places]


def gather(x, y):
    return y[(x * len(y)).astype(np.intp)] * 2 + x


def scatter(x, y):
    totals = np.zeros(100)
    np.add.at(totals, (x * 100).astype(np.intp), y * y)
    return totals


def sort_by_key(x, y):
    return np.cumsum(y[np.argsort(-x)])


def quartiles(x, y):
    return np.percentile(x - y, [25, 50, 75]), np.sort(x + y)[-3:]


def histograms(x, y):
    return np.histogram(x * y, 50, (0, 1)), np.bincount((x * 20).astype(int), weights=y)


def standardize(x, y):
    return (x - x.mean()) / x.std(), np.abs(x - y).argmax()


def column_totals(x, y):
    return (x * y).reshape(-1, 5).sum(axis=0), x.reshape(-1, 2).max(axis=1)


def few_of_many(x, y):
    return (x > 0).any(), np.exp(y)[:5], x[::1000] + 1


MASKED = masked_read, masked_mean, masked_fill, masked_update, piecewise, found_places
UNMASKED = gather, scatter, sort_by_key, quartiles, histograms, standardize, column_totals
UNMASKED += (few_of_many,)
SHARES, POWERS = (0.001, 0.05, 0.5, 0.99), (1, 3, 5, 7)


def _uniform(power, *others):
    rng = np.random.default_rng(0)
    return rng.random(10**power), rng.random(10**power), *others


def idioms():
    cases = {}
    for function, power in itertools.product(MASKED + UNMASKED, POWERS):
        for shares in zip(SHARES) if function in MASKED else [()]:
            name = "/".join([function.__name__, f"1e{power}", *(f"{s:.1%}" for s in shares)])
            cases[name] = _copying(function, functools.partial(_uniform, power, *shares))
    return cases


# The fuzzers' programs, on data that is large enough to time.


def _loop_arguments(names, now):
    kept = []
    fuzz_loops.outcome(names, lambda *arguments: kept.extend(copy.deepcopy(arguments)), now)
    return kept


def _fuzzed_loop(seed):
    source, (now, *_), _ = fuzz_loops.program_of(seed)
    names = fuzz_loops._module(source)
    for length in 1000, 100, 20:
        sys.settrace(functools.partial(fuzz_loops._watching, itertools.count()))
        try:
            if not fuzz_loops.outcome(names, names["f"], now | {"length": length})["raised"]:
                now = now | {"length": length}
                break
        except fuzz_loops._TooLong:
            pass
        finally:
            sys.settrace(None)
    return names["f"], functools.partial(_loop_arguments, names, now)


def _fuzzed_program(seed):
    rng = random.Random(seed)
    source = fuzz_jit.source_of(rng, is_free=False)
    shapes = fuzz_jit.LARGE_SHAPES if seed % 2 else fuzz_jit.SHAPES
    now = next(fuzz_jit.circumstances_of(rng, source, {"shape": shapes}))
    world, arrays = fuzz_jit.World(source), fuzz_jit.arrays_for(now, may_have_nan=True)
    return world.function, functools.partial(world._arguments, now, arrays)


def fuzzed(count):
    kinds = {"loop": _fuzzed_loop, "program": _fuzzed_program}
    return {
        f"{kind}/{seed}": functools.partial(load, seed)
        for kind, load in kinds.items()
        for seed in range(count)
    }


# Comparing.


def _array_difference(got, want, path):
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"{path} is {got.dtype}{[*got.shape]}, not {want.dtype}{[*want.shape]}"
    if want.dtype.kind in "OV":
        return difference(got.tolist(), want.tolist(), path)
    if want.dtype.kind in "fc":
        share = TOLERANCES.get(want.real.itemsize, TOLERANCE)
        scale = float(np.abs(want[np.isfinite(want)]).max(initial=0))
        is_same = np.isclose(got, want, 0, share * max(scale, share), equal_nan=True)
    else:
        is_same = (got == want) | ((got != got) & (want != want))
    if is_same.all():
        return None
    first, count = np.argmin(is_same), np.count_nonzero(~is_same)
    return f"{path} has {got.flat[first]} for {want.flat[first]} ({count} of {want.size} differ)"


def difference(got, want, path, depth=0):
    """Describe the first difference. Objects that show no state count as equal."""
    if got is want or depth > 8:
        return None
    if type(got).__qualname__ != type(want).__qualname__:
        return f"{path} is a {type(got).__qualname__}, not a {type(want).__qualname__}"
    if isinstance(want, np.ma.MaskedArray):
        got, want = ((np.ma.getmaskarray(each), each.filled(0)) for each in (got, want))
    if isinstance(want, int | str | bytes | set | frozenset):
        return None if got == want else f"{path} is {reprlib.repr(got)}, not {reprlib.repr(want)}"
    if isinstance(want, float | complex) and got == want:
        return None
    if hasattr(want, "__array__") or isinstance(want, float | complex):
        return _array_difference(np.asarray(got), np.asarray(want), path)
    if isinstance(want, dict):
        parts = got, want
    elif isinstance(want, tuple | list):
        parts = dict(enumerate(got)), dict(enumerate(want))
    elif hasattr(want, "__dict__") and not callable(want):
        parts = vars(got), vars(want)
    else:
        return None
    if repr([*parts[0]]) != repr([*parts[1]]):
        return f"{path} has the items {reprlib.repr([*parts[0]])}, not {reprlib.repr([*parts[1]])}"
    pairs = zip(parts[0].values(), parts[1].items(), strict=True)
    found = (difference(a, b, f"{path}[{key!r}]", depth + 1) for a, (key, b) in pairs)
    return next(filter(None, found), None)


# Measuring.


def _resident(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


@dataclasses.dataclass
class Side:
    """The plain function or the jitted one."""

    function: object
    make_arguments: object

    def arguments(self):
        arguments = self.make_arguments()
        np.random.seed(0)  # noqa: NPY002
        random.seed(0)
        return arguments

    def call(self, arguments):
        """Return the seconds and the outcome."""
        result = raised = None
        start = time.perf_counter()
        try:
            result = self.function(*arguments)
        except Exception as error:
            raised = error
        seconds = time.perf_counter() - start
        return seconds, {"raised": raised, "result": result, "arguments": arguments}

    def growth(self):
        """Return by how many bytes a call raises the peak of the resident memory."""
        arguments = self.arguments()
        recycler._context.cache_clear()  # Blocks kept from earlier calls would hide the growth.
        gc.collect()
        with contextlib.suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)
        PEAK_RESET.write_text("5")
        before = _resident("VmRSS")
        self.call(arguments)
        return max(0, _resident("VmHWM") - before)


def _best_times(sides):
    best, end = [math.inf] * len(sides), time.perf_counter() + SECONDS_TO_TIME
    for rounds in range(1, MOST_ROUNDS + 1):
        for n, side in enumerate(sides):
            best[n] = min(best[n], side.call(side.arguments())[0])
        if rounds >= FEWEST_ROUNDS and time.perf_counter() > end:
            break
    return best


def _is_slow(plain, jitted):
    return jitted > SLOWER * plain + SPARE_SECONDS


def _is_large(plain, jitted):
    return jitted > LARGER * plain + SPARE_BYTES


def _confirmed(measure, is_cliff):
    found = measure()
    return [*map(min, found, measure())] if is_cliff(*found) else found


def _reasons(report):
    steps = [step for loop in report.loops for step in loop.obstacles] + [*report.breaks]
    return "; ".join([*dict.fromkeys(step.reason for step in steps)][:3] or [report.route])


def _duration(seconds):
    return f"{seconds * 1e3:9.3f} ms"


@dataclasses.dataclass
class Finding:
    text: str
    mark: str = ""
    gain: float | None = None


def examine(load, options, may_raise):
    plain, jitted = sides = Side(*load()), Side(*load())
    jitted.function = tk.jit(jitted.function)
    first = None
    for call in range(1, CHECKED_CALLS + 1):
        want = plain.call(plain.arguments())[1]
        if want["raised"] and not may_raise:
            return Finding(f"the plain function raises {want['raised']!r}", "BROKEN")
        seconds, got = jitted.call(jitted.arguments())
        first = first or seconds
        if fault := difference(got, want, f"call {call}"):
            stack = traceback.format_exception(got["raised"]) if got["raised"] else []
            return Finding("\n".join([fault, "".join(stack)]).strip(), "WRONG")
    raised = want["raised"]
    del got, want
    times = _confirmed(lambda: _best_times(sides), _is_slow)
    gain, marks = times[0] / times[1], ["SLOW"] * _is_slow(*times)
    text = f"{gain:7.2f}x {_duration(times[0])} ->{_duration(times[1])}, first {first:6.2f} s"
    if options.memory and PEAK_RESET.exists():
        sizes = _confirmed(lambda: [side.growth() for side in sides], _is_large)
        marks += ["LARGE"] * _is_large(*sizes)
        text += f" {sizes[0] / 1e6:6.1f} MB ->{sizes[1] / 1e6:6.1f} MB"
    try:
        text += f"  {_reasons(tk.explain(jitted.function, *jitted.arguments()))[:160]}"
        if options.profile:
            text += f"\n{tk.profile(jitted.function, *jitted.arguments())}"
    except Exception as error:
        text += f"  raises {type(raised).__name__}" if raised else f"  no report: {error!r}"
    return Finding(text, "+".join(marks), gain)


def _work(connection, *arguments):
    faulthandler.enable()
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    warnings.simplefilter("ignore")
    np.seterr(all="ignore")
    gc.freeze()
    try:
        connection.send(examine(*arguments))
    except Exception:
        connection.send(Finding(traceback.format_exc(), "BROKEN"))


def supervised(load, options, may_raise):
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_work, args=(theirs, load, options, may_raise))
    child.start()
    theirs.close()
    try:
        if ours.poll(options.limit):
            return ours.recv()
        return Finding(f"no answer within {options.limit:g} s", "HANG")
    except EOFError:
        child.join()
        return Finding(f"the process ended with status {child.exitcode}", "CRASH")
    finally:
        child.kill()
        child.join()
        ours.close()


def _summary(title, findings):
    gains = {name: each.gain for name, each in findings.items() if each.gain}
    text = f"{title}: {len(findings)} cases"
    if gains:
        worst = min(gains, key=gains.get)
        text += f"; geometric mean {statistics.geometric_mean(gains.values()):.2f}x"
        text += f", median {statistics.median(gains.values()):.2f}x"
        text += f", worst {gains[worst]:.2f}x ({worst})"
    cliffs = sum(bool(findings[name].mark) for name in gains)
    return f"{text}; {cliffs} cliffs, {len(findings) - len(gains)} faults"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path, help="modules with CASES")
    parser.add_argument("--only", nargs="+", default=["*"], help="names, which may have wildcards")
    parser.add_argument("--idioms", action="store_true", help="add sweeps of everyday idioms")
    parser.add_argument(
        "--fuzzed", type=int, default=0, help="add so many of each fuzzer's programs"
    )
    parser.add_argument(
        "--no-memory", dest="memory", action="store_false", help="measure only time"
    )
    parser.add_argument("--profile", action="store_true", help="print each case's profile")
    parser.add_argument("--limit", type=float, default=120, help="the most seconds for a case")
    options = parser.parse_args()
    suites = [(str(path), cases_in(path), False) for path in options.files]
    suites += [("idioms", idioms() if options.idioms else {}, False)]
    suites += [("fuzzed", fuzzed(options.fuzzed), True)]
    patterns = [each + ending for each in options.only for ending in ("", "/*")]
    summaries, has_failed = [], False
    for title, cases, may_raise in suites:
        names = [name for name in cases if any(fnmatch.fnmatch(name, each) for each in patterns)]
        findings, width = {}, max(map(len, names), default=0)
        for name in names:
            found = findings[name] = supervised(cases[name], options, may_raise)
            print(f"{found.mark:10} {name:{width}} {found.text}", flush=True)
            has_failed |= bool(found.mark)
        summaries += [_summary(title, findings)] if findings else []
    if not summaries:
        parser.error("there is no case to run")
    print("", *summaries, sep="\n")
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
