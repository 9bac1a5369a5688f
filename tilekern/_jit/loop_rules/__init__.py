"""What each call does inside a compiled loop. Importing a module registers its rules."""

from . import arithmetic, indexing, making, maths, objects, products, reductions, shaping, ufuncs

RULE_MODULES = arithmetic, indexing, making, maths, objects, products, reductions, shaping, ufuncs
