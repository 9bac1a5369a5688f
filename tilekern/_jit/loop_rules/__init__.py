"""What each call does inside a compiled loop. Importing a module registers its rules."""

from . import (
    arithmetic,
    boxed,
    indexing,
    joining,
    lists,
    making,
    maths,
    objects,
    products,
    questions,
    reductions,
    requirements,
)

RULE_MODULES = (
    arithmetic,
    boxed,
    indexing,
    joining,
    making,
    maths,
    objects,
    products,
    questions,
    reductions,
    lists,
    requirements,
)

# A trimmed wheel without loops leaves these out. Python never defers an import under `try`.
try:  # noqa: SIM105
    from . import draws, systems, tables  # noqa: F401
except ImportError:
    pass
