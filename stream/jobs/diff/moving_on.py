"""Columns whose values differ from load to load by their nature: dates, names of loads, ids and running totals."""

import calendar
import re
from collections import Counter
from collections.abc import Mapping

import numpy as np

from oddflow.features.roles import COUNTER_NAME
from oddflow.run.profile import ColumnProfile

_OF_THE_LOAD = re.compile(
    r"(?!.* (?:per|a) (?:hour|day|week|month|year)$)(.* )?"
    r"(date|hour|day|weekday|dow|week|month|quarter|year|yr|batch|run|load|job(?= ?id)|partition|snapshot)"
    r"( ?(id|name|key|no|number|of ?(week|month|year)))?"
)
_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_DAY_OR_MONTH = "|".join(f"{each.name[:3]}(?:{each.name[3:]})?" for each in (*calendar.Day, *calendar.Month))
_OF_THE_CALENDAR = re.compile(rf"(?i)(?<!\d)20\d\d[-_/]?(?:0[1-9]|1[0-2]|[qw]\d)|^(?:{_DAY_OR_MONTH})$")
_LONGEST_CALENDAR = 366
_NUMBERING = re.compile(r"(?=[A-Za-z-]*\d)[A-Za-z\d-]{12,}|\b(?=[a-f]*\d)[a-f\d]{6,}\b|\d+")
_LEAST_IDS = 3
_MOST_PACE = 8


def moves_on(name: str, old: ColumnProfile, new: ColumnProfile) -> bool:
    if len(old.values) and len(new.values):
        before, after = ({f"{value:.12g}" for value in _first_distinct(side)} for side in (old, new))
        goes_on = _numbers_go_on(name, old, new)
    else:
        before, after = set(old.labels or ()), set(new.labels or ())
        goes_on = _ids_turn_over(old.labels or {}, new.labels or {})
    if goes_on or not 0 < len(before) <= _LONGEST_CALENDAR:
        return goes_on
    words = _BETWEEN_WORDS.sub(" ", name).strip().lower()
    return bool(_OF_THE_LOAD.fullmatch(words)) or all(map(_OF_THE_CALENDAR.search, before | after))


def _first_distinct(column: ColumnProfile) -> list[float]:
    return list(np.unique(column.values)[: _LONGEST_CALENDAR + 1].tolist())


def _numbers_go_on(name: str, old: ColumnProfile, new: ColumnProfile) -> bool:
    """Serial numbers and running totals go on where they stopped, and at a like pace."""
    before, after = (side.values[len(side.values) // 100 :][: len(side.values) * 49 // 50 + 1] for side in (old, new))
    are_serials = all(
        (side == np.floor(side)).all() and (COUNTER_NAME.search(name) or np.mean(side[1:] > side[:-1]) > 0.9)
        for side in (before, after)
        if len(side) > 1
    )
    if not (are_serials or old.is_rising) or after[0] < before[len(before) * 9 // 10]:
        return False
    was, now = ((side.item(-1) - side.item(0)) / column.numbers for side, column in ((before, old), (after, new)))
    return 0 < now < _MOST_PACE * was


def _ids_turn_over(old: Mapping[str, int], new: Mapping[str, int]) -> bool:
    """The ids of orders or visits repeat as a category does. The next load has others, which are spelled alike."""
    if min(len(old), len(new)) < _LEAST_IDS:
        return False
    shapes = {_NUMBERING.sub("0", label) for label in old}
    fresh = Counter({label: count for label, count in new.items() if label not in old})
    alike = sum(count for label, count in fresh.items() if _NUMBERING.sub("0", label) in shapes)
    return alike > max(0.9 * fresh.total(), 0.5 * sum(new.values()))
