"""Decides whether the loop at a block's start is compiled, and if so makes the exit that runs it."""

import math
import operator
import os
import random
from collections.abc import Sequence

from ..._bytecode.flow import flow_of, iterator_depth
from ..._bytecode.intrinsics import NULL
from ..._call import recording, selecting
from ..._language.listings import Listing
from .. import policy
from ..launch import kernels
from ..program.instructions import Relation, RunLoop
from ..program.sites import Position, Site, Sites
from ..report import Break, Loop
from ..tracer.blocks import Settings
from ..tracer.recorder import Recorder
from ..tracer.stops import Fallback
from ..tracer.values import Frame
from . import cursors, internals
from .assembling import assembled
from .calls import LoopInterpreter
from .context import Options, Unfit
from .resuming import Exit
from .running import Runner
from .states import Checkpoint, Snapshot, Stop, stop_at
from .translating import Refusal, Translation, translate
from .values import Counting, Iterating, Packed, Positions, Rows, inside


def entered(
    recorder: Recorder, sites: Sites, frames: Sequence[Frame], settings: Settings
) -> tuple[RunLoop | None, Loop]:
    """The innermost frame is at the loop's header. Return the exit or None, and what `explain` says."""
    root, is_resumed = frames[-1], any(each.compiled_loop is not None for each in frames)

    def new_interpreter() -> LoopInterpreter:
        interpreter = LoopInterpreter(recorder, sites, is_strict=False, is_wide=settings.is_wide)
        interpreter.trace.pending.is_closed = True
        interpreter.trace.also_followed.add(id(vars(random)))
        interpreter.trace.require_quiet_floats()
        return interpreter

    is_repeated = is_resumed or any(frame.declined for frame in frames)
    most_packed = policy.MOST_PACKED_AGAIN if is_repeated else math.inf
    # A selection has the loops that a recorded run had, which must serve other extents too.
    has_choice = not is_resumed and selecting.current() is None
    # Counting rounds changes the listing, and a wheel has only the one that was recorded.
    is_checked = kernels.MODE == "check" and selecting.current() is None and not recording.is_on()
    try:
        if change := internals.what_has_changed():
            raise Fallback(f"a NumPy that has another {change}")
        translation = translate(
            recorder, new_interpreter, root, Options(has_choice, is_checked, most_packed)
        )
        if has_choice and not recording.is_on() and _is_brief(translation, root):
            raise Refusal(stop_at(root, "too few rounds to repay entering compiled code"))
        listing, size = assembled(translation)
        _require_built(listing, translation, root, settings)
        end = _exit_through(listing, size, translation, sites, frames)
        if is_checked:
            from .checking import checked

            end = checked(end, translation, sites, stop_at(root, ""))
    except Refusal as refusal:
        return None, _summary(root, refusal.stop)
    except Unfit as reason:
        return None, _summary(root, stop_at(root, str(reason)))
    except Fallback as stop:
        return None, _summary(root, stop_at(root, stop.reason))
    return end, _summary(root, None, translation.stops)


def _exit_through(
    listing: Listing, size: int, translation: Translation, sites: Sites, frames: Sequence[Frame]
) -> RunLoop:
    cx, root = translation.cx, frames[-1]
    inputs, recorder = cx.inputs, cx.t.recorder
    is_resumed = any(each.compiled_loop is not None for each in frames)
    held = (value for each in frames[:-1] for value in (*each.variables, *each.stack))
    outer = [each for each in held if each is not NULL]
    exits = [
        Exit(
            _site(sites, recorder.site, root, checkpoint, is_resumed),
            outer,
            checkpoint.snapshot,
            inputs.place,
            cx.catalog,
        )
        for checkpoint in translation.exits
    ]
    words, elements = zip(*inputs.words, strict=True)
    firsts = [*(location.value for location in translation.locations), *cx.lessons.entry_facts]
    runner = Runner(listing, size, elements, len(firsts), cx.slots.count, exits)
    runner.entry_time += policy.SAMPLING_TIME * len(cx.lessons.entry_facts)
    operands = tuple(map(recorder.operand, (*words, *firsts, *inputs.objects)))
    return RunLoop(
        runner,
        listing,
        operands,
        operands[len(words) : len(words) + len(firsts)],
        (*inputs.unshared,),
    )


def _summary(root: Frame, obstacle: Stop | None, stops: Sequence[Stop] = ()) -> Loop:
    _, file, line = stop_at(root, "")
    steps = tuple(
        Break(each.reason, each.line, file=each.file)
        for each in ([obstacle] if obstacle else stops)
    )
    return Loop(line, file, obstacle is None, steps)


def _is_brief(translation: Translation, root: Frame) -> bool:
    """Return whether it is a `for` loop that Python would finish about as soon as compiled code could."""
    if (
        not (depth := iterator_depth(root.scope.routine, root.pc))
        or translation.python_time >= policy.LEAST_LOOP_TIME
    ):
        return False
    cx, least = translation.cx, policy.LEAST_LOOP_TIME // int(translation.python_time)
    cx.code.lines, cx.code.known = [], {}
    for each in inside(translation.first.slots[0][-depth]):
        if isinstance(each, Positions | Iterating):
            if cx.t.test(cx.inputs.on_entry(operator.length_hint, each.real), Relation.LESS, least):
                return True
        elif isinstance(each, Counting | Rows):
            count = (
                cursors.length_of(cx.code, each.rest)
                if isinstance(each, Counting)
                else each.array.shape[0]
            )
            if (rounds := cx.inputs.estimate(count)) is not None and rounds < least:
                return True
    return False


def _require_built(
    listing: Listing, translation: Translation, root: Frame, settings: Settings
) -> None:
    if not selecting.has_code(listing):
        stop = stop_at(root, "a selection that lacks it")
        # A recorded run may have had this loop's array ops as groups, which report their own absence.
        if not translation.cx.has_array_ops:
            selecting.not_built(
                f"the loop at line {stop.line} of {os.path.basename(stop.file)}", settings.is_strict
            )
        raise Refusal(stop)


def _site(sites: Sites, entry: Site, root: Frame, checkpoint: Checkpoint, is_resumed: bool) -> Site:
    """Return where Python goes on. It uses NumPy's own ops, and does a round before it reenters a loop."""
    positions, snapshot = [*entry.positions[:-1]], checkpoint.snapshot
    for (scope, pc), slots in zip(snapshot.point, snapshot.slots, strict=True):
        position = Position(scope, pc, tuple(each is not NULL for each in slots))
        if len(positions) < len(entry.positions):
            own = root.compiled_loop if is_resumed or checkpoint.is_for_groups else root.pc
            position = position._replace(declined=root.declined, compiled_loop=own)
        positions.append(position)
    scope, pc, *_ = last = positions[-1]
    if len(snapshot.point) == 1 and not any(map(_is_watched, positions)):
        positions[-1] = last = last._replace(unlisted=_lone_lists(snapshot))
    if pc in flow_of(scope.routine).loops:
        positions[-1] = last._replace(declined=(*last.declined, pc))
    return sites.at(tuple(positions), False)


def _is_watched(position: Position) -> bool:
    routine = position.scope.routine
    origins = routine.origins[max(0, position.pc - 1) : position.pc + 1]
    return any(routine.interrupt_handlers(origin.handler) for origin in origins)


def _lone_lists(snapshot: Snapshot) -> tuple[int, ...]:
    """List the slots that hold a packed list which nothing else can be."""
    origins = [part.origin for part in inside(snapshot.slots) if isinstance(part, Packed)]
    return tuple(
        n
        for n, value in enumerate(snapshot.slots[0])
        if isinstance(value, Packed) and value.type is list and origins.count(value.origin) == 1
    )
