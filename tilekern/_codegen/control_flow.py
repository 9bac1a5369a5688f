"""The basic blocks of a listing, and its innermost loops."""

import collections
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from .._language.elements import int64
from .._language.listings import SIGNATURES, Instruction, Literal, Operand

Blocks: TypeAlias = dict[Operand, list[Instruction]]
"""By label, with the entry first. Each ends in a jump, a branch or a return, and may leave earlier."""

_ENTRY = Literal(int64, "-1")
_ENDS = "jump", "branch", "return"


def blocks_of(instructions: Iterable[Instruction]) -> Blocks:
    block: list[Instruction] = []
    blocks: Blocks = {_ENTRY: block}
    for each in instructions:
        is_open = not block or block[-1].op not in _ENDS
        if each.op == "label":
            block += [Instruction("jump", each.args)] * is_open
            block = blocks[each.args[0]] = []
        elif is_open:
            block.append(each)
    return blocks


def flattened(blocks: Blocks) -> list[Instruction]:
    return [each for at, own in blocks.items() for each in (Instruction("label", (at,)), *own)]


def label_positions(instruction: Instruction) -> list[int]:
    return [n for n, letter in enumerate(SIGNATURES[instruction.op][0]) if letter == "l"]


def successors(block: Sequence[Instruction]) -> list[Operand]:
    return [each.args[n] for each in block for n in label_positions(each)]


def reachable(start: Iterable[Operand], edges: dict[Operand, list[Operand]]) -> set[Operand]:
    found, pending = set[Operand](), [*start]
    while pending:
        if (each := pending.pop()) not in found:
            found.add(each)
            pending += edges.get(each, ())
    return found


def innermost_loops(blocks: Blocks) -> Iterator[tuple[Operand, set[Operand]]]:
    """Yield the header and the blocks of each loop that has one entry and no loop inside."""
    forward = {label: successors(own) for label, own in blocks.items()}
    backward = collections.defaultdict(list)
    for label, targets in forward.items():
        for each in targets:
            backward[each].append(label)
    latches = _back_edges(forward)
    for header, sources in latches.items():
        body = reachable(sources, backward | {header: []}) | {header}
        if _ENTRY not in body and len(body & latches.keys()) == 1:
            yield header, body


def _back_edges(forward: dict[Operand, list[Operand]]) -> dict[Operand, list[Operand]]:
    """Return the sources by their targets, from a depth-first search."""
    found = collections.defaultdict(list)
    path: dict[Operand, Iterator[Operand]] = {_ENTRY: iter(forward[_ENTRY])}
    seen = {*path}
    while path:
        label = next(reversed(path))
        if (target := next(path[label], None)) is None:
            del path[label]
        elif target in path:
            found[target].append(label)
        elif target not in seen:
            seen.add(target)
            path[target] = iter(forward[target])
    return found
