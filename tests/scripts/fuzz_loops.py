"""A differential fuzzer for the loops that `jit` compiles.

    python tests/scripts fuzz_loops FIRST_SEED PROGRAMS [--calls COUNT] [--check]

Each program is called with several sets of arguments, whose arrays lie against guard pages. It must
leave the plain function's very bits, types, strides, identities and error. A program counts only if
compiled code ran.
After a crash, the last line on standard error has the seed.
"""

import argparse
import collections
import contextlib
import faulthandler
import functools
import itertools
import random
import sys
import traceback
import warnings

import jit_harness
import numpy as np
from guard_pages import guarded
from jit_outcomes import assert_alike
from loop_programs import PRELUDE, source_of

import tilekern as tk

CALLS, SECONDS_TO_HANG, MOST_BITS, MOST_STEPS = 3, 120, 2000, 10**5
DTYPES = ["f8"] * 8 + ["f4", "f4", "f4", "i8", "i8", "i4", "u1", "i1", "u8", "i2", "?", "c16", "c8"]
DTYPES += ["f2"]
NUMBERS = [1.5, 2.0, -0.5, 0.0, 1, 3, 0, -2, True, 2**62, 1 + 2j]
NUMBERS += [np.float32(3), np.float64(0.3), np.int64(2), np.uint8(200), np.int32(-5)]
LAYOUTS = ["C"] * 8 + ["F", "F", "stepped", "backward", "reversed", "read-only"]
LAYOUTS += ["one row", "one row", "one column", "windows"]
ODD_FLOATS = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e30]


def circumstances_of(rng):
    """Yield those of each call. Most calls differ from the first only in their data and extents."""
    common = rng.choice(DTYPES)
    now = {}
    for call in range(CALLS):
        if not call or rng.random() < 0.15:
            now = {
                "dtypes": [common if rng.random() < 0.6 else rng.choice(DTYPES) for _ in "abm"],
                "k": rng.choice(NUMBERS),
                "layout": rng.choice(LAYOUTS),
                "buffer": rng.choice([8192] * 3 + [16]),
            }
        yield now | {
            "length": rng.choice([3, 4, 5, 5, 6, 9, 9, 18] + [0, 1, 2] * bool(call)),
            "width": rng.choice([2, 3, 3, 4, 9, 11] + [1] * bool(call)),
            "aliasing": rng.choice([None] * 7 + ["same", "shifted", "reversed", "column"]),
            "at_end": rng.random() < 0.5,
            "data": rng.getrandbits(32),
        }


def _data(rng, shape, dtype):
    array = (rng.normal(size=shape) * 3).round(rng.choice([0, 9]))
    if np.dtype(dtype).kind in "iu":
        array = array.astype("i8").astype(dtype)
        odd = [np.iinfo(dtype).min, np.iinfo(dtype).max]
    else:
        array = (array + 1j * rng.normal(size=shape) if dtype[0] == "c" else array).astype(dtype)
        odd = ODD_FLOATS
    if array.size and rng.random() < 0.3:
        array.flat[rng.integers(array.size)] = odd[rng.integers(len(odd))]
    return array


def _laid_out(array, now):
    layout = now["layout"]
    if layout == "stepped":
        array = np.repeat(array, 2, -1)[..., ::2]
    others = {"F": np.asfortranarray(array), "backward": array[::-1], "reversed": np.flip(array)}
    array = others.get(layout, array)
    if not array.size:
        return array
    array, size = guarded(array, now["at_end"]), array.itemsize
    strides = {"one row": (0, size), "one column": (size, 0), "windows": (size, size)}.get(layout)
    if strides and array.ndim == 2:
        return np.lib.stride_tricks.as_strided(array, strides=strides, writeable=False)
    return array


def _places_among(known, value):
    """Replace each number by its places among some known objects, so that its identity is compared."""
    if isinstance(value, tuple | list):
        return [_places_among(known, each) for each in value]
    is_float = isinstance(value, float | complex | np.inexact)
    return [n for n, each in enumerate(known) if is_float and each is value]


def outcome(names, function, now):
    """Call the function on new arguments, and return all that it may have changed."""
    rng, length = np.random.default_rng(now["data"]), now["length"]
    shapes = length + (now["aliasing"] == "shifted"), length, (length, now["width"])
    a, b, m = (
        _laid_out(_data(rng, *each), now) for each in zip(shapes, now["dtypes"], strict=True)
    )
    at = _laid_out(rng.integers(-length, length + 1 + (rng.random() < 0.1), length) // 2, now)
    b = {"same": a, "shifted": a[1:], "reversed": a[::-1], "column": m[:, 0]}.get(
        now["aliasing"], b
    )
    a = a[:length]
    a.flags.writeable = now["layout"] != "read-only"
    holder, names["G"] = names["Holder"](), 0.25
    vars(holder).update(value=1, gain=0.75, table={"x": 0}, items=[1.0, 2.0, 3.0], log=[])
    vars(holder).update(vector=b.copy(), force=np.zeros(3), cache={}, rows=[])
    generators = np.random.default_rng(1), np.random.RandomState(2), random.Random(3)
    holder.rng, holder.legacy, holder.random = generators
    holder.counts = collections.defaultdict(int)
    arguments = a, b, m, at, holder, holder.vector, holder.force, holder.cache
    result = raised = None
    try:
        with np.errstate():
            np.setbufsize(now["buffer"])
            result = function(a, b, m, at, length + (rng.random() < 0.1), now["k"], holder)
    except Exception as error:
        raised = repr(error)
    draws = [(g.random(), g.gauss() if g is generators[2] else g.normal()) for g in generators]
    del holder.rng, holder.legacy, holder.random
    holder.counts = [*holder.counts.items()]
    numbers = result, holder.value, holder.items, names["G"]
    return {
        "raised": raised,
        "result": result,
        "arguments": arguments,
        "G": names["G"],
        "draws": draws,
        "identities": _places_among((names["nan"], names["inf"], now["k"]), numbers),
    }


class _TooLong(BaseException):
    """An integer that is squared in every round would take for ever, as would an array that doubles."""


def _watching(steps, frame, event, argument):
    if frame.f_code.co_filename != "<fuzz>":
        return None
    if next(steps) > MOST_STEPS:
        raise _TooLong
    numbers = *frame.f_locals.values(), frame.f_globals.get("G")
    numbers += (getattr(frame.f_locals.get("P"), "value", 0),)
    if any(type(each) is int and each.bit_length() > MOST_BITS for each in numbers):
        raise _TooLong
    if any(type(each) is list and len(each) > MOST_BITS for each in numbers):
        raise _TooLong
    if any(type(each) is np.ndarray and each.size > MOST_STEPS for each in numbers):
        raise _TooLong
    return functools.partial(_watching, steps)


def _module(source):
    names = {"__name__": "fuzzed"}
    exec(compile(PRELUDE + source, "<fuzz>", "exec"), names)
    return names


def program_of(seed):
    """Return a source, its calls' circumstances and the plain outcomes. Few of the first calls raise."""
    rng = random.Random(seed)
    while True:
        source, calls = source_of(rng), [*circumstances_of(rng)]
        names = _module(source)
        sys.settrace(functools.partial(_watching, itertools.count()))
        try:
            wanted = [outcome(names, names["f"], calls[0])]
            if not wanted[0]["raised"] or rng.random() < 0.15:
                return source, calls, wanted + [outcome(names, names["f"], c) for c in calls[1:]]
        except _TooLong:
            pass
        finally:
            sys.settrace(None)


def run(seed, count=CALLS):
    """Raise an AssertionError at a difference. Return whether compiled code ran."""
    source, calls, wanted = program_of(seed)
    names = _module(source)
    jitted = tk.jit(names["f"])
    with jit_harness.counting_loops() as loops:
        for now, want in [*zip(calls, wanted, strict=True)][:count]:
            got = outcome(names, jitted, now)
            # A group passes NumPy other strides, at which sums and complex products round otherwise.
            is_rough = not loops.count
            try:
                assert_alike(got, want, "call", is_bitwise=True, tolerance=1e-5 * is_rough)
            except AssertionError as error:
                raise AssertionError(f"{error}\n{source}{now}\n{loops.count} runs") from None
    return bool(loops.count)


@contextlib.contextmanager
def harness():
    """What is not compiled runs on NumPy, so that it has the plain function's bits too."""
    with (
        jit_harness.on_numpy(),
        jit_harness.products_as_breaks(),
        jit_harness.never_left_to_python(),
        jit_harness.every_loop(),
        warnings.catch_warnings(action="ignore"),
    ):
        yield


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("programs", type=int, help="how many to run compiled")
    parser.add_argument("--calls", type=int, default=CALLS, help="fewer calls compile less")
    parser.add_argument("--check", action="store_true", help="as under TILEKERN_JIT=check")
    options = parser.parse_args()
    faulthandler.enable()
    compiled = faults = 0
    with harness(), jit_harness.checking_loops() if options.check else contextlib.nullcontext():
        for tried, seed in enumerate(itertools.count(options.first), 1):
            print(f"\rseed {seed}", end=" ", file=sys.stderr, flush=True)
            faulthandler.dump_traceback_later(SECONDS_TO_HANG, exit=True)
            try:
                compiled += run(seed, options.calls)
            except Exception as error:
                is_difference = type(error) is AssertionError and "def f" in str(error)
                print(
                    f"seed {seed}: {error if is_difference else traceback.format_exc()}\n",
                    flush=True,
                )
                faults += 1
            if compiled + faults >= options.programs or tried >= 2 * options.programs:
                break
    print(f"{tried:,} programs, {compiled:,} of which ran compiled; {faults:,} failed")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
