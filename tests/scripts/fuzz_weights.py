"""Damages the checkpoints in tests/data. Each must then open or be a ValueError, without a large allocation.

    python tests/scripts fuzz_weights FIRST_SEED CASES [--decode]

With `--decode`, every weight that opens is also dequantized.
"""

import argparse
import json
import random
import shutil
import sys
import tempfile
import traceback
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
from checkpoints import FOLDER, read_tensors, write_gguf, write_tensors

import tilekern as tk

MOST_BYTES = 2_000_000
MODELS = sorted(each.name for each in FOLDER.iterdir() if each.is_dir())
INTEGERS = 0, 1, 2, 3, 4, 8, 9, 16, 31, 32, 255, 2**31, 2**32 - 1, 2**40, 2**63, 2**64 - 1
VALUES = (
    *INTEGERS,
    -1,
    10**30,
    0.5,
    None,
    True,
    "",
    "gptq",
    "../x",
    [],
    [1],
    [4, 0],
    [[]],
    {},
    {"a": 1},
)
DTYPES = "u1", "i1", "i4", "i8", "f2", "f4", "f8", "?", "float8_e4m3fn", "float8_e8m0fnu"


def damage_bytes(rng, path):
    data = bytearray(path.read_bytes())
    at, size = rng.randrange(min(len(data), rng.choice([100, 900, 10**6]))), rng.choice([1, 4, 8])
    match rng.randrange(4):
        case 0:
            del data[at:]
        case 1:
            del data[at : at + size]
        case _:
            data[at : at + size] = rng.choice(INTEGERS).to_bytes(8, "little")[:size]
    path.write_bytes(data)


def damage_json(rng, path):
    def places(value):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            if isinstance(value[key], dict | list):
                yield from places(value[key])

    config = json.loads(path.read_text())
    for holder, key in rng.sample(
        found := [*places(config)], min(len(found), rng.choice([1, 1, 3]))
    ):
        holder[key] = rng.choice(VALUES)
    path.write_text(json.dumps(config))


def damage_tensor(rng, path):
    """The file stays valid, so this reaches the schemes."""
    tensors = read_tensors(path)
    name, other = rng.choice([*tensors]), rng.choice([*tensors])
    tensor = tensors.pop(name)
    match rng.randrange(6):
        case 0:
            shape = [
                rng.choice([1, 1, 2, 3, 16, 32, *tensor.shape]) for _ in range(rng.randrange(4))
            ]
            tensors[name] = np.resize(tensor, shape)
        case 1:
            tensors[name] = np.zeros(tensor.shape, rng.choice(DTYPES))
        case 2:
            tensors[name] = rng.choice([tensor.T, tensor[None], np.zeros((0, 2**40), tensor.dtype)])
        case 3:
            tensors[name] = np.full(tensor.shape, rng.choice([0, -1, 2**31 - 1, 2**62])).astype(
                tensor.dtype
            )
        case 4:
            tensors[name] = tensors[f"{name.rpartition('.')[0]}.{other.rpartition('.')[2]}"] = (
                tensor
            )
    write_tensors(path, tensors)


def write_model(rng, folder):
    if rng.random() < 0.2:
        folder.mkdir()
        tensors = {"a": np.ones((2, 3), "f4"), "b": (np.ones((2, 34), "u1"), "Q8_0")}
        nested = {"words": ["a", "bc"], "numbers": [1, 2, 3], "rows": [[1.5], [2.5, 3.5]]}
        write_gguf(folder / "model.gguf", tensors, arrays=nested, alignment=64)
        return
    shutil.copytree(FOLDER / rng.choice([*MODELS, *["compressed-tensors"] * 6]), folder)
    if (whole := folder / "model.safetensors").exists() and rng.random() < 0.2:
        index = {"weight_map": dict.fromkeys(read_tensors(whole), "shard.safetensors")}
        (folder / "model.safetensors.index.json").write_text(json.dumps(index))
        whole.rename(folder / "shard.safetensors")


def run(seed, folder, *, decodes=False):
    """Return whether it opened."""
    write_model(rng := random.Random(seed), folder)
    path = rng.choice(sorted(folder.iterdir()))
    own = {".json": damage_json, ".safetensors": damage_tensor}.get(path.suffix, damage_bytes)
    with np.errstate(all="ignore"):
        rng.choice([damage_bytes, own, own])(rng, path)
    tracemalloc.start()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            weights = tk.load_weights(folder)
    except ValueError as error:
        # Any other error inside would be a missing check, with a message that helps nobody.
        cause = error
        while cause.__context__ and str(cause.__context__) in str(cause):
            cause = cause.__context__
        if isinstance(cause, TypeError) and not str(cause).startswith("Quantized"):
            raise cause from None
        return False
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < MOST_BYTES, peak
    for each in weights.values():
        if decodes and isinstance(each, tk.Quantized):
            assert tk.dequantize(each).shape == each.shape
    return True


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("first", type=int)
    parser.add_argument("cases", type=int)
    parser.add_argument("--decode", action="store_true")
    options, opened, failed = parser.parse_args(), 0, 0
    tk.load_weights(FOLDER / "deepseek")  # Its imports are not to be counted.
    for seed in range(options.first, options.first + options.cases):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            try:
                opened += run(seed, Path(folder, "model"), decodes=options.decode)
            except Exception:
                failed += 1
                print(f"seed {seed}: {traceback.format_exc(-3)}")
    print(f"{options.cases} cases: {opened} opened, {failed} failed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
