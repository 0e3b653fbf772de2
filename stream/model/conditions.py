"""Tell which records meet the conditions of rules: their text, their key and their time."""

import datetime
import fnmatch
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.core.arrays import Bools, Ints
from oddflow.core.errors import UsageError
from oddflow.core.evidence import NO_TIME
from oddflow.core.settings.rules import Rule
from oddflow.features.timestamps import SECOND

_MINUTE, _DAY_MINUTES = 60 * SECOND, 24 * 60
# RE2 falls back to a far slower method on one vast expression.
_SOUGHT_TOGETHER = 256
_GROUP_NAME = re.compile(r"(?<!\\)\(\?P?<\w+>")


class Patterns:
    """Seeks the `match` of many rules together, and single ones only in the texts where some were found."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._patterns = {number: rule.match for number, rule in enumerate(rules) if rule.match}
        for pattern in self._patterns.values():
            try:
                pc.match_substring_regex(pa.array([""]), pattern)
            except pa.ArrowInvalid as error:
                raise UsageError(f"the rule match={pattern!r}: {error}") from None

    def found_in(self, texts: Sequence[pa.Array | pa.ChunkedArray]) -> dict[int, Ints]:
        """Return, for each rule that has any, the rows in which some column of `texts` holds its pattern."""
        found: dict[int, Ints] = {}
        numbers = list(self._patterns)
        for column in texts:
            for start in range(0, len(numbers), _SOUGHT_TOGETHER):
                for number, rows in self._seek(column, numbers[start : start + _SOUGHT_TOGETHER]):
                    found[number] = np.union1d(found[number], rows) if number in found else rows
        return found

    def _seek(self, texts: pa.Array | pa.ChunkedArray, numbers: list[int]) -> Iterator[tuple[int, Ints]]:
        patterns = [self._patterns[number] for number in numbers]
        joined = _GROUP_NAME.sub("(?:", "|".join(f"(?:{each})" for each in patterns)) if patterns[1:] else patterns[0]
        rows = np.flatnonzero(pc.match_substring_regex(texts, joined).fill_null(False))
        if len(rows) and len(numbers) == 1:
            yield numbers[0], rows
        elif len(rows):
            hits, middle = texts.take(rows), len(numbers) // 2
            for half in (numbers[:middle], numbers[middle:]):
                yield from ((number, rows[within]) for number, within in self._seek(hits, half))


def named_like(names: Sequence[str | None] | np.ndarray, pattern: str) -> Bools:
    """A name such as `flow [l/s]` is no glob, so it may also be given as it is."""
    fitting = {
        name for name in set(names) if name is not None and (name == pattern or fnmatch.fnmatchcase(name, pattern))
    }
    return np.fromiter(map(fitting.__contains__, names), bool, len(names)) if fitting else np.zeros(len(names), bool)


def within_times(rule: Rule, times: Ints, local_times: Ints) -> Bools:
    """A time without an offset is on the records' own wall clock."""
    within: Bools = times != NO_TIME
    if rule.start:
        within &= (times if rule.start.tzinfo else local_times) >= _nanoseconds(rule.start)
    if rule.until:
        within &= (times if rule.until.tzinfo else local_times) < _nanoseconds(rule.until)
    if rule.daily:
        start, end = rule.daily_minutes
        within &= (local_times // _MINUTE - start) % _DAY_MINUTES < ((end - start) % _DAY_MINUTES or _DAY_MINUTES)
    return within


def _nanoseconds(moment: datetime.datetime) -> int:
    since = moment.replace(tzinfo=moment.tzinfo or datetime.UTC) - datetime.datetime.fromtimestamp(0, datetime.UTC)
    return since // datetime.timedelta(microseconds=1) * 1000
