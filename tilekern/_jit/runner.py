"""Runs a jitted call as a sequence of blocks. A block that is missing is traced first.

Every effect of a call comes from a compiled block, also on the first call. So a replay cannot differ
from the call that was traced.
"""

import functools
import itertools
from collections.abc import Callable, Mapping

from .._bytecode.frames import Paused
from .._bytecode.intrinsics import hidden
from . import float_errors, library, numpy_rules, policy, python_rules  # noqa: F401  (They register their rules.)
from .launch import kernels
from .program.compiling import compiled
from .program.instructions import Block, Launch, Register, Return, launches_in
from .program.sites import Compiled, Site, Sites, State
from .program.unwinding import unwind
from .program.verifying import verify
from .report import Step
from .tracer.blocks import Settings, record

_MOST_ATTEMPTS = 3


def _is_worth_pausing(site: Site, state: State, is_first: bool) -> bool:
    """A fresh budget may be spent in vain too, which a call with only small values can afford once."""
    return (is_first and site.has_later_loop) or policy.is_ample(state[1:])


class Program:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.sites = settings, Sites()
        self._allowance = settings.patience.allowance()
        # The newest block that does a whole call and cannot warn. It needs nothing of `run`.
        self.shortcut: Compiled = lambda state: None

    @hidden
    def run(self, state: State) -> object:
        filters, silencing = float_errors.current_filters(), float_errors.own.silencing
        allowance, budget, lent, returns = self._allowance, None, None, 0
        try:
            filters.insert(0, silencing)
            while True:
                try:
                    while (site := state[0]) is not None:
                        if site.caller is not None:
                            state.append(site.caller(state))
                            if lent and type(state[-1]) is Paused:
                                self.sites.take_back(state, lent)
                                returns += len(site.positions) >= policy.CALLEE_FRAMES
                                site, allowance, budget = state[0], self._allowance, None
                        blocks = site.blocks
                        if allowance < 0 and site.positions:
                            budget = budget or policy.Budget(2 * returns)
                            allowance = budget.extension(state[1:], site, -allowance)
                            if not allowance:
                                blocks, allowance = site.leaving_blocks, policy.BLOCK_TIME - 1
                                if site.pauses and _is_worth_pausing(site, state, not lent):
                                    blocks, lent = site.pausing_blocks, site.positions[-1].scope
                        for block in blocks:
                            if (overhead := block(state)) is not None:
                                break
                        else:
                            overhead = self._trace_and_run(site, state, blocks)
                        allowance -= overhead
                    return state[1]
                except BaseException as error:
                    allowance -= policy.BLOCK_TIME
                    if not unwind(self.sites, state, error):
                        raise
        finally:
            state.clear()
            if silencing in filters:
                filters.remove(silencing)

    def _trace_and_run(self, site: Site, state: State, blocks: list[Compiled]) -> int:
        """A new block's guards fail only if what they read keeps changing, as by another thread."""
        for attempt in itertools.count():
            pauses = site.pauses if blocks is site.pausing_blocks else {}
            resumes_in_cpython = (
                bool(pauses) or blocks is site.leaving_blocks or attempt >= _MOST_ATTEMPTS
            )
            try:
                block, steps = record(
                    self.sites, site, state, self.settings, resumes_in_cpython, pauses
                )
            except RecursionError:
                # The values are nested too deeply, or the caller is near the limit.
                block, steps = record(self.sites, site, state, self.settings, True)
                attempt = _MOST_ATTEMPTS
            verify(block)
            function = self.compiled(block, steps)
            if (overhead := function(state)) is not None:
                break
        if attempt < _MOST_ATTEMPTS:
            blocks[:] = function, *blocks[: policy.MOST_BLOCKS - 1]
            if site is self.sites.entry and isinstance(block.exit, Return) and not block.may_warn:
                self.shortcut = function
        return overhead or 0

    def compiled(self, block: Block, steps: Mapping[Register, Step]) -> Compiled:
        """Return the block as a function. The steps are for `profile`, which times them."""
        site = block.site
        launches = launches_in(block.instructions)
        site.compilations += any(map(kernels.is_new, launches))
        may_compile = site.compilations <= policy.MOST_COMPILATIONS
        return compiled(block, functools.partial(self.kernel_for, may_compile=may_compile))

    def kernel_for(self, launch: Launch, may_compile: bool) -> Callable[..., object]:
        return kernels.kernel_for(
            launch, is_strict=self.settings.is_strict, may_compile=may_compile
        )
