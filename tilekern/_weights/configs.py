"""Finds what a model's folder says of its quantization."""

import json
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from .stored import about

Config: TypeAlias = dict[str, Any]
_T = TypeVar("_T")


def read_json(path: Path) -> Config:
    """From bytes, so that the locale has no say and a byte order mark is understood."""
    with about(path.name):
        try:
            found = json.loads(path.read_bytes())
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        if not isinstance(found, dict):
            raise ValueError("it must hold a JSON object")
    return found


def setting(config: Any, key: str, kind: type[_T], default: _T) -> _T:
    """A null counts as absent."""
    if not isinstance(config, dict):
        raise ValueError(f"the config has {config!r:.60} in place of an object with {key}")
    if (value := config.get(key)) is None:
        return default
    if type(value) is not kind:
        raise ValueError(f"the config's {key} must be of type {kind.__name__}, not {value!r:.60}")
    return value


def quantization_in(folder: Path) -> Config:
    """Empty if there is none. Older tools write it to a file of their own, which config.json overrides."""

    def read(name: str) -> Config:
        return read_json(folder / name) if (folder / name).is_file() else {}

    model = read("config.json")
    own: Config = (
        setting(model, "quantization_config", dict, {})
        or setting(setting(model, "text_config", dict, {}), "quantization_config", dict, {})
        or setting(model, "compression_config", dict, {})
    )
    if beside := setting(read("hf_quant_config.json"), "quantization", dict, {}):
        return {"quant_method": "modelopt"} | beside | own
    if beside := read("quantize_config.json") or read("quant_config.json"):
        if (
            len(
                {
                    each.get("checkpoint_format") == "gptq_v2"
                    for each in (beside, own)
                    if "checkpoint_format" in each
                }
            )
            > 1
        ):
            raise ValueError("its two configs disagree on the checkpoint_format")
        return {"quant_method": "awq" if "w_bit" in beside else "gptq"} | beside | own
    return own
