"""Match each line to a template, or found a new one.

An id is written with its line and cannot be taken back, so lines merge only on good grounds: the words that differ
stand where names and values do, or several templates already differ in just those places.
"""

from typing import NamedTuple

import numpy as np

from oddflow.core.arrays import Bytes
from oddflow.core.jit import helper, kernel
from oddflow.core.raw import bit_count, find, pointer
from oddflow.scorers.logs.tokens import ALARM, MAX_TOKENS, NAME, STATE, VALUE, VARIABLE, WORD
from oddflow.scorers.logs.vocabulary import ERROR, Records, wide

# What is known of the templates that are one word away from a new one.
FAMILY = np.dtype(
    [
        ("position", "i4"),  # Of that word; 0 if there is no such family.
        ("size", "i4"),
        ("count", "i8"),
        ("commonest", "i8"),  # Its slot.
        ("usual_count", "i8"),  # Of the commonest's word; 0 if it has a wildcard there.
    ]
)
TEMPLATE = np.dtype(
    [
        ("id", "i8"),  # The caller gives one id to the spellings of one event.
        ("serial", "i8"),  # No other template has had it.
        ("count", "i8"),
        ("last_seen", "i8"),
        ("wild", "i8"),  # One bit for each position that shows as a wildcard.
        ("opaque", "i8"),  # One bit for each position that has held a variable.
        ("wording", "i4"),  # Index of its current text.
        ("length", "i4"),
        ("family", FAMILY),
        ("hashes", "i4", MAX_TOKENS),  # Of its first line, by position.
        ("kinds", "u1", MAX_TOKENS),
    ],
    align=True,
)
MATCH = np.dtype(
    [
        ("id", "i8"),
        ("serial", "i8"),
        ("count", "i8"),  # Of its template's earlier lines.
        ("wild", "i8"),
        ("differing", "i8"),  # One bit for each word that is not the first line's.
        ("slot", "i4"),
        ("wording", "i4"),
        ("founded", "?"),
        ("reworded", "?"),  # The template's text is to be written from this line.
        ("family", FAMILY),  # Of a template that has no count yet.
        ("family_wording", "i4"),
    ],
    align=True,
)
MINER = np.dtype([("used", "i8"), ("lines", "i8"), ("next_eviction", "i8"), ("evicted", "i8"), ("wordings", "i8")])
OVERFLOW = 0
"""The slot of lines that match nothing while the table is full."""


class Miner(NamedTuple):
    counters: Records
    """One `MINER`."""
    templates: Records
    signatures: Records
    hints: Records
    """A slot for each shape of line, which is tried first."""
    marks: Bytes
    near: Records
    """Scratch, as `marks` is: the slot and the conflicts of each template that is near a line."""


_FAR = -1
_MAX_CONFLICTS = 3
_LENGTH_BITS = 6
_SIBLINGS_OF_A_WORD, _SIBLINGS_OF_A_STATE = 4, 8
_LINES_PER_EVICTION = 64
_ID_MASK = (1 << 40) - 1


@helper
def _mix(code: int) -> int:
    code = (code ^ code >> 31) * -7046029254386353131
    return code ^ code >> 29


@helper
def _short(code: int) -> int:
    return (code ^ code >> 32) & 0x7FFFFFFF


@helper
def _signature(tokens: Records, line: Records, wild: int) -> int:
    """Return the length and a bit for each fixed word, which rule out most templates without comparing them."""
    bits = length = 0
    for index in range(line.first_token, line.last_token):
        token = tokens[index]
        length = token.position
        if token.kind >= WORD and not wild >> token.position & 1:
            bits |= 1 << (_LENGTH_BITS + (_mix(token.hash + token.position) & 0xFFFF) % (64 - _LENGTH_BITS))
    return wide(bits | length)


@helper
def _compare(template: Records, tokens: Records, line: Records) -> tuple[int, int]:
    """Return the positions that conflict, or `_FAR`, and all those that differ."""
    conflicts = differing = same = names = 0
    for index in range(line.first_token, line.last_token):
        token = tokens[index]
        kind, bit = template.kinds[token.position], 1 << token.position
        if _short(token.hash) == template.hashes[token.position]:
            same += kind >= NAME
            continue
        differing |= bit
        surest, least = max(kind, token.kind), min(kind, token.kind)
        if surest <= VALUE or (template.wild & bit and token.kind != ALARM):
            continue
        if surest == NAME or (surest == WORD and least == VARIABLE):
            names |= bit
        else:
            conflicts |= bit
    if same <= bit_count(names):  # Too little is shared to take them for names.
        conflicts |= names
    return (_FAR if bit_count(conflicts) > min(_MAX_CONFLICTS, same + 1) else conflicts), differing


@helper
def _mark_candidates(signatures: Records, used: int, signature: int, marks: Bytes) -> None:
    """Has no branch, so that it runs on vectors."""
    for slot in range(used):
        words = signatures[slot] >> _LENGTH_BITS << _LENGTH_BITS
        missing, shared = bit_count(words & ~signature), bit_count(words & signature)
        as_long = (signatures[slot] ^ signature) & ((1 << _LENGTH_BITS) - 1) == 0
        marks[slot] = as_long & (missing <= _MAX_CONFLICTS) & (missing <= shared + 1)


@helper
def _nearest(tables: Miner, tokens: Records, line: Records) -> tuple[int, int]:
    """Return the index in `near` of the nearest template, or -1, and how many were put there."""
    templates, marks, near, used = tables.templates, tables.marks, tables.near, tables.counters[0].used
    _mark_candidates(tables.signatures, used, _signature(tokens, line, wide(0)), marks)
    best, best_cost, found, slot = -1, 1 << 30, 0, wide(OVERFLOW)
    while True:
        slot = find(pointer(marks), 1, slot + 1, used)
        if slot == used:
            return best, found
        conflicts, differing = _compare(templates[slot], tokens, line)
        if conflicts != _FAR:
            near[found, 0], near[found, 1] = slot, conflicts
            found += 1
            cost = bit_count(conflicts) * 4096 + bit_count(differing & ~templates[slot].wild) * 64
            cost += bit_count(templates[slot].wild)
            if cost < best_cost:
                best, best_cost = found - 1, cost


@helper
def _gather_family(templates: Records, near: Records, found: int, conflicts: int, family: Records) -> None:
    """Count the templates that conflict with a line in the given positions only."""
    most = -1
    for index in range(found):
        if near[index, 1] & ~conflicts == 0:
            sibling = templates[near[index, 0]]
            family.size += 1
            family.count += sibling.count
            if sibling.count > most:
                family.commonest, most = near[index, 0], sibling.count
                family.usual_count = 0 if sibling.wild & conflicts else most


@helper
def _siblings_to_merge(template: Records, tokens: Records, line: Records, conflicts: int, family: Records) -> int:
    """Return how many siblings show that the conflicting positions hold values."""
    surest = fixed = 0
    for index in range(line.first_token, line.last_token):
        token = tokens[index]
        if conflicts >> token.position & 1:
            surest = max(surest, token.kind, template.kinds[token.position])
            family.position = token.position if conflicts & (conflicts - 1) == 0 else 0
        elif token.kind >= NAME and not template.wild >> token.position & 1:
            fixed += 1
    if surest == ALARM or fixed == 0:
        return 1 << 30
    if fixed < max(2, bit_count(conflicts)):
        return 4 * _SIBLINGS_OF_A_STATE if surest == STATE or conflicts & (conflicts - 1) else _SIBLINGS_OF_A_STATE
    return _SIBLINGS_OF_A_STATE if surest == STATE else _SIBLINGS_OF_A_WORD


@helper
def _free_slot(miner: Records, templates: Records, notable: bool) -> int:
    """Return an unused slot. A full table gives one up only now and then, so that noise cannot churn it."""
    if miner.used < len(templates):
        miner.used += 1
        return int(miner.used - 1)
    if miner.lines + (16 * _LINES_PER_EVICTION if notable else 0) < miner.next_eviction:
        return OVERFLOW
    miner.next_eviction = max(miner.next_eviction, miner.lines) + _LINES_PER_EVICTION
    miner.evicted += 1
    victim, least = 1, 1 << 62
    for slot in range(OVERFLOW + 1, len(templates)):
        worth = templates[slot].last_seen + min(templates[slot].count, 100) * 100_000
        if miner.lines - templates[slot].last_seen < 4 * len(templates):  # A newcomer needs time to recur.
            worth += 1 << 40
        if worth < least:
            victim, least = slot, worth
    return victim


@helper
def _found(template: Records, tokens: Records, line: Records, length: int) -> None:
    template.count, template.wild, template.opaque, template.length = 0, 0, 0, length
    template.hashes[0], template.kinds[0] = 0, VARIABLE
    code = 0
    for index in range(line.first_token, line.last_token):
        token = tokens[index]
        template.hashes[token.position], template.kinds[token.position] = _short(token.hash), token.kind
        if token.kind >= WORD:  # Which name or value came first is chance, and must not change the id.
            code = _mix(code + token.hash + token.position)
    template.id = _mix(code + length + 1) & _ID_MASK or 1


@helper
def _absorb(template: Records, tokens: Records, line: Records, differing: int, match: Records) -> None:
    """Turn the positions in which a line differs into wildcards."""
    for index in range(line.first_token, line.last_token):
        token = tokens[index]
        if token.kind == VARIABLE or template.kinds[token.position] == VARIABLE:
            template.opaque |= 1 << token.position
    match.reworded = differing & ~template.wild != 0
    template.wild |= differing
    match.differing = differing & ~template.opaque


@kernel
def match_lines(tables: Miner, lines: Records, tokens: Records, learning: bool, matches: Records) -> None:
    """Fill the zeroed `matches`."""
    miner, templates, hints, near = tables.counters[0], tables.templates, tables.hints, tables.near
    for row in range(len(lines)):
        line, match, family = lines[row], matches[row], matches[row].family
        miner.lines += 1
        shape = length = wide(0)
        for index in range(line.first_token, line.last_token):
            length = wide(tokens[index].position)
            if tokens[index].kind >= WORD:
                shape = shape * 31 + tokens[index].hash
        hint = _mix(shape + length) & (len(hints) - 1)
        slot, conflicts, differing = wide(hints[hint]), _FAR, 0
        if slot != OVERFLOW and templates[slot].length == length:
            conflicts, differing = _compare(templates[slot], tokens, line)
        if conflicts:
            best, found = _nearest(tables, tokens, line)
            if best >= 0:
                slot, conflicts = near[best, 0], near[best, 1]
                if conflicts:
                    _gather_family(templates, near, found, conflicts, family)
                    slot = family.commonest
                    if family.size >= _siblings_to_merge(templates[slot], tokens, line, conflicts, family):
                        conflicts = 0
                differing = _compare(templates[slot], tokens, line)[1]
            if conflicts:
                notable = line.severity >= ERROR or line.alarming or family.count >= 100
                slot, differing = _free_slot(miner, templates, notable), 0
                match.founded = match.reworded = slot != OVERFLOW
            hints[hint] = slot

        template = templates[slot]
        if match.founded:
            _found(template, tokens, line, length)
            template.family, template.serial = family, miner.used - 1 + miner.evicted
        elif differing:
            _absorb(template, tokens, line, differing, match)
        if match.reworded:
            tables.signatures[slot] = _signature(tokens, line, template.wild)
            template.wording = miner.wordings
            miner.wordings += 1
        if template.count == 0:  # In a frozen model, a new template stays new.
            match.family = template.family
            match.family_wording = templates[family.commonest].wording
        else:
            family.position = 0
        match.serial, match.count = template.serial, template.count
        template.count += learning
        template.last_seen = miner.lines
        match.id, match.slot, match.wording, match.wild = template.id, slot, template.wording, template.wild
