"""What each call does inside a compiled loop. Importing a module registers its rules."""

from . import (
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
)
