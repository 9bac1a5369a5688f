"""`load_weights`: which files a path stands for."""

import os
from pathlib import Path
from typing import Any

from .configs import quantization_in
from .gguf_files import MAGIC, PART, read_gguf
from .safetensors_files import homes_in, read_safetensors, read_shards
from .schemes import is_coded, weights_of
from .stored import about

_INDEX = ".safetensors.index.json"


def load_weights(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Open a GGUF file, a safetensors file, or a model's folder with its `config.json` and shards.

    It returns a dict from each weight's name to a read-only array or a `Quantized`, mapped from the
    file. A quantized layer's tensors become one entry of shape (outputs, inputs), under the name of the
    unquantized weight. It reads GGUF, compressed-tensors, ModelOpt, GPTQ, AWQ, DeepSeek and gpt-oss.

    What it cannot represent whole is a ValueError, and so is a damaged file.
    """
    given = Path(path)
    with about(f"load_weights: {given}"):
        file = _model_in(given) if given.is_dir() else given
        with file.open("rb") as opened:
            start = opened.read(24)
        if start.startswith(MAGIC):
            return read_gguf(file)
        if start.startswith(b"version https://git-lfs"):
            raise ValueError("it is a pointer of Git LFS in place of the weights; run git lfs pull")
        if file.name.endswith(_INDEX):
            homes = homes_in(file)
            tensors = read_shards(sorted({*homes.values()}), homes)
        elif given != file and (part := PART.search(file.name)):
            # gpt-oss counts from zero, and up to the second number as the others do.
            numbers = range(min(int(part[1]), 1), max(map(int, part.groups())) + 1)
            names = (PART.sub(f"-{n:0{len(part[1])}}-of-{part[2]}", file.name) for n in numbers)
            tensors = read_shards(map(file.with_name, names), {})
        else:
            tensors = read_safetensors(file)
        # A config that lies beside a file of plain floats may be another program's.
        has_config = given != file or any(map(is_coded, tensors.values()))
        weights = weights_of(tensors, quantization_in(file.parent) if has_config else {})
        if has_config and given == file:
            _check_whole(file, {name for name in weights if weights[name] is not tensors.get(name)})
        return weights


def _check_whole(shard: Path, quantized: set[str]) -> None:
    """A layer would read as another without some tensors, such as its `g_idx`."""
    for index in shard.parent.glob(f"[!.]*{_INDEX}") if quantized else ():
        if shard in (homes := homes_in(index)).values():
            for name, home in homes.items():
                layer, _, leaf = name.rpartition(".")
                if home != shard and leaf != "bias" and f"{layer}.weight" in quantized:
                    raise ValueError(f"{layer}.weight: {name} is in {home.name}; pass the folder")


def _model_in(folder: Path) -> Path:
    """Return its one file or index, or the first of its parts. The order is that of transformers."""
    names = sorted(each.name for each in folder.iterdir() if not each.name.startswith("."))
    for usual in "model.safetensors", f"model{_INDEX}":
        if usual in names:
            return folder / usual
    for ending in _INDEX, ".safetensors", ".gguf":
        models = {PART.sub(r"-of-\2", name): name for name in names[::-1] if name.endswith(ending)}
        if len(models) > 1:
            raise ValueError(
                f"it has several models; pass one of {', '.join(sorted(models.values()))}"
            )
        if models:
            return folder / models.popitem()[1]
    raise ValueError("the folder has no .safetensors or .gguf file")
