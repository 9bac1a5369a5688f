"""Delivers an exception to the innermost traced frame that has a handler for it."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from ..._bytecode.frames import continuation
from .sites import Position, Site, Sites, State


class _Catcher(NamedTuple):
    site: Site
    kept: int  # How many of the state's values survive, with the site that comes before them.
    # If CPython has to run the handler: how many of those it takes, and what makes its function.
    taken: int = 0
    resume: Callable[..., object] | None = None


def unwind(sites: Sites, state: State, error: BaseException) -> bool:
    """Move the state to the handler. Return False if there is none."""
    site: Site | None = state[0]
    # The exception is the external call's own unless that has returned.
    catcher = site and _catcher(sites, site, len(state) != site.size + 1)
    if not catcher:
        return False
    values = [*state[1 : catcher.kept], error]
    if catcher.resume:
        values[-catcher.taken :] = {}, (), catcher.resume(*values[-catcher.taken :])
    state[:] = catcher.site, *values
    return True


def _catcher(sites: Sites, site: Site, is_in_call: bool) -> _Catcher | None:
    if is_in_call not in site.catchers:
        site.catchers[is_in_call] = _found(sites, site.positions, is_in_call)
    return site.catchers[is_in_call]  # type: ignore[return-value]


def _found(sites: Sites, positions: tuple[Position, ...], is_in_call: bool) -> _Catcher | None:
    while positions:
        own, positions = positions[-1], positions[:-1]
        scope, pc, is_bound, within = own[:4]
        routine = scope.routine
        if handler := within or routine.origins[pc - is_in_call].handler:
            is_bound = (*is_bound[: len(routine.variables) + handler.depth], True)
            kept = sum(sum(each.is_bound) for each in positions) + sum(is_bound)
            if not handler.pushes_lasti:
                pc = routine.at_offset[handler.offset]
                unlisted = tuple(n for n in own.unlisted if n < len(is_bound) - 1)
                position = own._replace(pc=pc, is_bound=is_bound, within=None, unlisted=unlisted)
                return _Catcher(sites.at((*positions, position), False), kept)
            # This handler takes a value that only CPython can make.
            resume = functools.partial(continuation(routine, is_bound, handler), scope.names)
            return _Catcher(sites.at(positions, True), kept, sum(is_bound), resume)
        is_in_call = True
    return None
