"""Tells the errors of a pure step, which count as a failed guard, from interrupts, which do not."""

import sys

STEP_ERRORS = ArithmeticError, AttributeError, LookupError, TypeError, ValueError
"""What a step raises when its arguments do not suit it."""
_OWN_PACKAGES = {"tilekern", "numpy", "ml_dtypes", "scipy", "pandas", "xarray"}
_OWN_PACKAGES |= sys.stdlib_module_names


def is_from_signal_handler(error: BaseException) -> bool:
    """Return whether an error in pure code came from the user's code, which only a signal can run."""
    entry = error.__traceback__
    while entry:
        if entry.tb_frame.f_globals.get("__name__", "").partition(".")[0] not in _OWN_PACKAGES:
            return True
        entry = entry.tb_next
    return False
