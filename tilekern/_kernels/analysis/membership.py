"""A hash set of words, with linear probing. A free slot holds one of the members, the *filler*."""

from ..._language.elements import Vector, uint8
from ..._language.lanes import like
from ..._language.memory import record_at, span_at, store
from ..._language.records import Record
from ..tile import Template

_SPREADER, _ONE_BYTE = 0x61C8864680B583EB, Vector(uint8, 1)  # 2**64 over the golden ratio's square.


class Probes(Record):
    words: int
    length: int
    part: int
    slots: int
    bits: int  # There are 2**bits slots, which is more than the words that are put in.
    filler: int
    inverts: int
    result: int


def _slot(word: int, address: int, bits: int, filler: int) -> int:
    """Return the slot that holds a word, or the free one where it belongs."""
    slots, last = span_at(int, address, 1 << bits), (1 << bits) - 1
    at = ((word ^ (word >> 29)) * _SPREADER >> (64 - bits)) & last
    # This is one branch, which is seldom taken. Two would each follow the data.
    while _differs(slots[at], word) & _differs(slots[at], filler) < 0:
        at = (at + 1) & last
    return at


def _differs(a: int, b: int) -> int:
    """Return a word that is negative if they differ."""
    return (a ^ b) | -(a ^ b)


def _insert(address: int, task: int) -> int:
    job = record_at(Probes, address)
    words, slots = span_at(int, job.words, job.length), span_at(int, job.slots, 1 << job.bits)
    for n in range(job.length):
        word = words[n]
        slots[_slot(word, job.slots, job.bits, job.filler)] = word
    return 0


def _find(address: int, task: int) -> int:
    job = record_at(Probes, address)
    table, bits, filler, inverts, result = job.slots, job.bits, job.filler, job.inverts, job.result
    words, slots = span_at(int, job.words, job.length), span_at(int, table, 1 << bits)
    for n in range(task * job.part, min(job.length, (task + 1) * job.part)):
        word = words[n]
        is_missing = _differs(slots[_slot(word, table, bits, filler)], word) >> 63
        store(result + n, like(_ONE_BYTE, (is_missing + 1) ^ inverts))
    return 0


INSERT = Template("insert_words", lambda target: _insert)
FIND = Template("find_words", lambda target: _find)
KERNELS = INSERT, FIND
