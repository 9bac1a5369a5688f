"""Forces the orders in which a thread can meet its tiles, which otherwise depend on timing."""

import contextlib
from unittest import mock

from tilekern._planning import sweeps
from tilekern._runtime import programs
from tilekern._runtime.program import Sweep

ORDERS = {
    "as planned": lambda sweep: {},
    # Each is its thread's first, and finds nothing in the buffers.
    "each alone": lambda sweep: {"tasks_per_launch": 1},
    # Every second call goes from the last to the first.
    "by turns": lambda sweep: {"tasks_per_claim": 1, "alternates": sweep["tasks"] > 1},
}


@contextlib.contextmanager
def tile_order(name):
    programs.forget()
    try:
        with mock.patch.object(
            sweeps, "Sweep", lambda **sweep: Sweep(**sweep | ORDERS[name](sweep))
        ):
            yield
    finally:
        programs.forget()
