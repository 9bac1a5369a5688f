"""Opens the pickles of commit 79c42c8 that name a module in this package."""

import sys
from typing import Any

import tilekern

_OLD_MODULES = "absent blocks blocks.quantized fusion fusion.fused inspection recording settings"
_CLASSES = "Absent", "Plan", "Recording", "Variant"

for _name in _OLD_MODULES.split():
    sys.modules[f"{__name__}.{_name}"] = sys.modules[__name__]


def __getattr__(name: str) -> Any:
    if name in _CLASSES:
        from .. import _pickles

        return getattr(_pickles, name)
    if name in tilekern._HOMES:
        return getattr(tilekern, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
