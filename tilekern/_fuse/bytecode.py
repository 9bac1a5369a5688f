"""What `fuse` and `jit` both need to know of CPython's newer releases."""

import types
from typing import Any

_LAZY_IMPORT = getattr(types, "LazyImportType", None)


def global_value(names: dict[str, Any], name: str) -> Any:
    """A lazy import is done now, as loading its name would do it."""
    value = names[name]
    if type(value) is _LAZY_IMPORT:
        value = names[name] = value.resolve()
    return value
