"""What each call does inside a compiled loop. Importing a module registers its rules."""

from . import (
    arithmetic,
    boxed,
    draws,
    indexing,
    joining,
    lists,
    making,
    maths,
    objects,
    products,
    questions,
    reductions,
    systems,
    tables,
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
    draws,
    lists,
    systems,
    tables,
)
