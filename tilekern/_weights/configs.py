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

    own = _within(read("config.json"))
    if beside := setting(read("hf_quant_config.json"), "quantization", dict, {}):
        return {"quant_method": "modelopt"} | beside | own
    if beside := read("quantize_config.json") or read("quant_config.json"):
        layouts = (each.get("checkpoint_format") or each.get("format") for each in (beside, own))
        if len({each == "gptq_v2" for each in layouts if each}) > 1:
            raise ValueError("its two configs disagree on the checkpoint_format")
        return {"quant_method": "awq" if "w_bit" in beside else "gptq"} | beside | own
    return own


def _within(model: Config) -> Config:
    """A model of several parts may have it in the config of one, such as `text_config`."""
    for key in "quantization_config", "compression_config":
        if own := setting(model, key, dict, {}):
            return own
    parts = (each for key, each in model.items() if key.endswith("_config") and type(each) is dict)
    first, *others = [*filter(None, map(_within, parts))] or [{}]
    if any(each != first for each in others):
        raise ValueError("config.json has several quantization_config, which differ")
    return first
