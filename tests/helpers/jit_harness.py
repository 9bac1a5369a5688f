"""All that the fuzzer and the black-box tests of `jit` know of its internals.

Enter a context before calling `tk.jit`: a function that was traced outside it keeps its launches.
"""

import contextlib
import functools
import types
from unittest import mock

import numpy as np

import tilekern as tk
from tilekern._call import programs
from tilekern._ir.catalog import FUNCTIONS, OPS
from tilekern._jit import policy, runner
from tilekern._jit.launch import kernels
from tilekern._jit.launch.checking import checked
from tilekern._jit.launch.on_numpy import run_on_numpy
from tilekern._jit.loops import running
from tilekern._jit.program import pipelines, ranking
from tilekern._jit.program.instructions import Constant, Guard, Relation
from tilekern._jit.tracer.effects import declaration_of
from tilekern._jit.tracer.stops import Fallback
from tilekern._runtime import registry
from tilekern._runtime.compiled.records import Plan
from tilekern._schedule import planning
from tilekern._schedule.groups import slabs


@contextlib.contextmanager
def wrapping_launches(wrap):
    """Run `wrap(launch, recipe)` in place of each group's launch."""
    kernel_for = kernels.kernel_for

    def wrapped_for(launch, **settings):
        return wrap(kernel_for(launch, **settings), launch.recipe)

    with mock.patch.object(kernels, "kernel_for", wrapped_for):
        yield


def on_numpy():
    """Run each group on NumPy, as a trimmed wheel does with one that was not built."""
    return wrapping_launches(lambda _, recipe: functools.partial(run_on_numpy, recipe))


@contextlib.contextmanager
def products_as_breaks():
    """Leave each product and norm to NumPy's own function, whose order of sums is its own."""
    with (
        mock.patch("tilekern._jit.numpy_rules.products._of_several", side_effect=Fallback),
        mock.patch.object(declaration_of(np.linalg.norm), "rules", []),
    ):
        yield


def checking():
    """Compare each group with NumPy, as `TILEKERN_JIT=check` does."""
    return wrapping_launches(lambda launch, recipe: checked(launch, recipe, "a test's line"))


def checking_loops():
    """Compare each compiled loop with Python, as `TILEKERN_JIT=check` does."""
    return mock.patch.object(kernels, "MODE", "check")


@contextlib.contextmanager
def counting_launches():
    """Yield a record of the `count` of launches, and of the set of their `recipes`."""
    seen = types.SimpleNamespace(count=0, recipes=set())

    def counted(launch, recipe):
        def run(*values):
            seen.count += 1
            seen.recipes.add(recipe)
            return launch(*values)

        return run

    with wrapping_launches(counted):
        yield seen


@contextlib.contextmanager
def counting_traces():
    """Yield a record of the `count` of blocks that were traced."""
    seen, trace = types.SimpleNamespace(count=0), runner.record

    def counted(*args, **keywords):
        seen.count += 1
        return trace(*args, **keywords)

    with mock.patch.object(runner, "record", counted):
        yield seen


@contextlib.contextmanager
def failing_guards(should_fail):
    """Make any guard of a block that has run before fail, whenever `should_fail()` says so."""
    compiled = runner.compiled

    def with_failures(block, kernel_for):
        has_run, instructions = [], []
        switch = type("Switch", (), {"__contains__": lambda *_: not (has_run and should_fail())})()
        for each in block.instructions:
            instructions += [each, Guard(Constant(0), Relation.IN, Constant(switch), True)][
                : 1 + isinstance(each, Guard)
            ]
        function = compiled(block._replace(instructions=tuple(instructions)), kernel_for)
        return lambda state: [function(state), has_run.append(True)][0]

    with mock.patch.object(runner, "compiled", with_failures):
        yield


def never_left_to_python():
    """Trace and replay every call and loop, and fuse every group, however little that pays."""
    return mock.patch.multiple(policy, _FIRST_ALLOWANCE=float("inf"), FEW_ELEMENTS=0)


@contextlib.contextmanager
def every_loop():
    """Compile a loop however few rounds it has, and unroll none of the user's."""
    with (
        mock.patch.object(policy, "LEAST_LOOP_TIME", 0),
        mock.patch("tilekern._jit.tracer.blocks._Attempt._is_unrolled", return_value=False),
    ):
        yield


@contextlib.contextmanager
def counting_loops():
    """Yield a record of the `count` of entries into compiled loops."""
    seen, run = types.SimpleNamespace(count=0), running.Runner.__call__

    def counted(*args):
        seen.count += 1
        return run(*args)

    with mock.patch.object(running.Runner, "__call__", counted):
        yield seen


def _forget_plans():
    kernels._functions.clear()
    with tk.record():  # Recording drops the programs, which hold the plans too.
        for function in map(FUNCTIONS.get, OPS.so_far):
            function._tasks.clear()


@contextlib.contextmanager
def _planning_with(module, name, replacement):
    _forget_plans()
    try:
        with mock.patch.object(module, name, replacement):
            yield
    finally:
        _forget_plans()


@contextlib.contextmanager
def tiny_tiles():
    """Cut work into tiles of 4 to 32 elements, and share it among threads from 80 elements on.

    The runtime sizes tiles by an element's width and cost, so plans overstate both. A lone reduction
    along a contiguous axis needs no buffer, and keeps its long tiles.
    """

    def overstated(**plan):
        return Plan(**plan | {"widest": 1024, "element_work": 4096})

    threads = tk.get_num_threads()
    tk.set_num_threads(3)
    try:
        with _planning_with(planning, "Plan", overstated):
            yield
    finally:
        tk.set_num_threads(threads)


def _fusing_only(is_ready):
    def plan(task, layout, if_closed):
        return planning.plan(task, layout, if_closed or is_ready)

    return _planning_with(programs, "plan", plan)


def rule_by_rule():
    """Run each group on the stock kernels of its ops, so that a new group compiles nothing."""
    return _fusing_only(lambda kernel: False)


def compiling_at_most(count):
    """Compile the first `count` fused kernels. A later one that is not cached runs rule by rule."""
    chosen = set()

    def is_ready(kernel):
        if len(chosen) < count:
            chosen.add(kernel.name)
        return kernel.name in chosen or registry.is_ready(kernel)

    return _fusing_only(is_ready)


@contextlib.contextmanager
def counting_kernels():
    """Yield the set of the fused kernels that groups ask for. They run rule by rule instead."""
    names = set()
    with _fusing_only(lambda kernel: names.add(kernel.graph.digest)):
        yield names


@contextlib.contextmanager
def tiny_slabs(slab_bytes):
    """Cut all that can be cut, however little that pays."""
    with (
        mock.patch.multiple(policy, LEAST_PIPED_BYTES=1, SLAB_BYTES=slab_bytes),
        mock.patch.object(slabs, "_LEAST_REUSE", 1),
        mock.patch.object(pipelines, "_planned", pipelines._planned.__wrapped__),
        mock.patch.multiple(ranking, _SLAB_BYTES=1, _LEAST_COLUMNS=4, _COLUMNS_PER_RESULT=1),
    ):
        yield
