"""Forces the orders in which a thread can meet its tiles, which otherwise depend on timing."""

import contextlib
from unittest import mock

import tilekern as tk
from tilekern._ir.catalog import FUNCTIONS, OPS
from tilekern._runtime.compiled.records import Plan
from tilekern._schedule import planning

# The runtime deals out tiles by their work, so each order is a cost for an element.
ORDERS = {
    "as planned": lambda plan: plan["element_work"],
    # Each is its thread's first, and finds nothing in the buffers.
    "each alone": lambda plan: 2**26 if plan["is_buffered"] else 512,
    # Each is claimed alone, and every second call goes from the last to the first.
    "by turns": lambda plan: 512,
}


def _forget_plans():
    with tk.record():  # which drops the programs
        for function in map(FUNCTIONS.get, OPS.so_far):
            function._tasks.clear()


@contextlib.contextmanager
def tile_order(name):
    def costed(**plan):
        return Plan(**plan | {"element_work": ORDERS[name](plan)})

    _forget_plans()
    try:
        with mock.patch.object(planning, "Plan", costed):
            yield
    finally:
        _forget_plans()
