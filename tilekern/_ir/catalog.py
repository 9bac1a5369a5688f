"""The public ops, by name. The declarations in `ops/` fill it."""

from .ops import Op

OPS: dict[str, Op] = {}
ALIASES: dict[str, str] = {}


def by_any_name() -> dict[str, Op]:
    return {name: OPS[ALIASES.get(name, name)] for name in OPS | ALIASES}
