"""Edits the listings of random loops. Each must then be refused by the reader, or compile.

    python tests/scripts fuzz_listings FIRST_SEED PROGRAMS [--edits COUNT]

After a crash or a hang, the last line on standard error has the seed.
"""

import argparse
import contextlib
import faulthandler
import random
import re
import sys
import traceback
import warnings
from unittest import mock

import numpy as np
from loop_programs import PRELUDE, source_of

import tilekern as tk
from tilekern._codegen import backend
from tilekern._jit.loops import entering
from tilekern._language.listings import SIGNATURES, Listing
from tilekern._runtime.cpu import current_target

SECONDS_TO_HANG = 60
TYPES = "b1", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f32", "f64"
NUMBERS = "0", "1", "-1", "-2", "8", "64", "00", "+1", "1_0", str(2**63 - 1), str(-(2**63))
FLOATS = "nan", "-inf", "1e300", "1e-320", "-0.0"


class Found(BaseException):
    """It ends a program before its loop runs."""


def listings_of(seed):
    """Return the listing of a random program's first loop, if that is translated."""
    rng, found, names = random.Random(seed), [], {}

    def keep(listing, *_):
        found.append(listing)
        raise Found

    exec(PRELUDE + source_of(rng), names)
    holder, names["G"] = names["Holder"](), 0.25
    vars(holder).update(value=1, gain=0.75, table={"x": 0}, items=[1.0, 2.0, 3.0], log=[])
    dtype = rng.choice(["f8", "f8", "f4", "i8", "u1"])
    arrays = np.ones(9, dtype), np.ones(9, dtype), np.ones((9, 4), dtype), np.arange(9)
    with (
        mock.patch.object(entering, "_require_built", keep),
        tk.record(),  # Brief loops are then translated too.
        warnings.catch_warnings(action="ignore"),
        contextlib.suppress(Exception, Found),
    ):
        tk.jit(names["f"])(*arrays, 9, 2, holder)
    return found


def edited(rng, text):
    lines = text.splitlines()
    for _ in range(rng.choice([1, 1, 2, 4])):
        n, other = rng.randrange(len(lines)), rng.randrange(len(lines))
        words, near = lines[n].split(), "\n".join(lines[max(0, n - 8) : n + 8])
        op = 2 * ("=" in words)
        place = rng.randrange(min(op + 1, len(words) - 1), len(words))
        match rng.randrange(9):
            case 0:
                lines[n:n] = [lines[other]]
            case 1:
                lines.insert(other, lines.pop(n))
            case 2:
                lines[n : n + rng.choice([1, 1, 5])] = ["return 0"] * rng.randrange(2)
            case 3:
                alike = [
                    k for k, v in SIGNATURES.items() if v[0] == SIGNATURES.get(words[op], "?")[0]
                ]
                words[op] = rng.choice(alike or [*SIGNATURES])
                lines[n] = " ".join(words)
            case 4:
                kind = rng.choice(TYPES)
                number = rng.choice(FLOATS if kind[0] == "f" else NUMBERS)
                words[place] = rng.choice([f"{number}:{kind}", rng.choice(NUMBERS)])
                lines[n] = " ".join(words)
            case 5:
                old, new = rng.choice(["f64", "f32", "i32", "u8"]), rng.choice(TYPES)
                lines = [each.replace(f":{old}", f":{new}") for each in lines]
            case 6:
                old, new = str(rng.randrange(9)), rng.choice(NUMBERS)
                lines = [re.sub(rf"(?<= ){old}(?= |$)", new, each) for each in lines]
            case _:
                words[place] = rng.choice(re.findall(r"r\d+", near) or ["r0"])
                lines[n] = " ".join(words)
        lines = lines or ["return 0"]
    return "\n".join(lines)


def compiles(text):
    """Return False if the reader refuses it."""
    try:
        listing = Listing.of(Listing(text).instructions())
    except ValueError:
        return False
    return bool(backend.object_code(listing, "edited", current_target()))


def run_seed(seed, edits):
    """Return how many edited listings compiled."""
    rng = random.Random(seed)
    return sum(compiles(edited(rng, each.text)) for each in listings_of(seed)[:1] * edits)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("first", type=int)
    parser.add_argument("programs", type=int)
    parser.add_argument("--edits", type=int, default=30)
    options, compiled, failures = parser.parse_args(), 0, 0
    for seed in range(options.first, options.first + options.programs):
        print(seed, file=sys.stderr)
        faulthandler.dump_traceback_later(SECONDS_TO_HANG, exit=True)
        try:
            compiled += run_seed(seed, options.edits)
        except Exception:
            failures += 1
            print(f"seed {seed}: {traceback.format_exc(-2)}")
    print(f"{compiled} compiled, {failures} failures")
    sys.exit(bool(failures))
