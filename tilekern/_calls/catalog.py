"""The public ops, by name. The declarations in `ops/` fill it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .._planning.ops import Op


class Entry(NamedTuple):
    ops: tuple[Op, ...]  # the default, then what `precision`, `saturate` or `skip_nan` selects
    make: Callable[..., Callable[..., Any]]  # a function's body, from `otherwise` and such ops
    function: Callable[..., Any]


OPS: dict[str, Entry] = {}
ALIASES: dict[str, str] = {}


def by_any_name() -> dict[str, Op]:
    return {name: OPS[ALIASES.get(name, name)].ops[0] for name in OPS | ALIASES}


def entry_of(function: object) -> Entry | None:
    """For a public op or a fused function."""
    entry = getattr(function, "_entry", None)
    return entry if isinstance(entry, Entry) and entry.function is function else None
