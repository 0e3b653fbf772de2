"""Find the cells that are empty, unreadable, out of pattern or repeated, from what the scorer has already read."""

import math
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.core.arrays import Bools, Doubles, Hashes, Ints
from oddflow.core.evidence import ARRIVAL_TIME, NO_TIME, Observation
from oddflow.core.settings import Settings
from oddflow.features.cells import Column, column_or_nulls, has_value, is_opaque, to_labels, to_numbers, to_text
from oddflow.features.clock import stamp_clock
from oddflow.features.feed import Feed
from oddflow.features.roles import Role, Roles
from oddflow.features.timestamps import TimeFormat
from oddflow.scorers.windows.dates import expect_move, far_times, first_range
from oddflow.scorers.windows.ids import Ids, Pattern
from oddflow.scorers.windows.optional import OptionalColumns
from oddflow.scorers.windows.repeats import Repeats
from oddflow.state.stateful import State, Stateful

_MOST_READ = 4  # Of columns of ids, and of times, since the scorer has not read these.
_MOST_COMPARED = 8
_UNIQUE = 0.98
_LONGEST_MISSING_WORD = 4
_MIXER = np.uint64(0xD6E8_FEB8_6659_FD93)


class Flaw(StrEnum):
    EMPTY = "is empty"
    NO_NUMBER = "is not a number"
    NO_TIME = "is not a time"
    FAR = "is far from its other times"
    PATTERN = "breaks its pattern"
    REPEAT = "repeats earlier values"

    def of(self, column: str | None) -> str:
        return f"{'the whole record' if column is None else column} {self}"

    @property
    def kind(self) -> str:
        return "missing" if self is Flaw.EMPTY else "duplicate" if self is Flaw.REPEAT else "invalid"


class Flawed(NamedTuple):
    column: str | None
    """None for the record as a whole."""
    flaw: Flaw
    rows: Bools

    @property
    def name(self) -> str:
        return self.flaw.of(self.column)

    @property
    def leap(self) -> float:
        """Whole records are often alike by chance, above all when a column is empty."""
        return 0 if self.flaw is not Flaw.REPEAT else 0.02 if self.column else 0.3


class Cells(Stateful):
    saved = ("spellings", "ranges", "patterns", "optional")
    extras = ("repeats",)

    def __init__(self, roles: Roles, feed: Feed) -> None:
        self._numbers = roles.named(Role.NUMBER)
        self._others = roles.named(Role.ID, Role.KEY, Role.COUNTER, Role.TIMESTAMP, Role.TEXT, Role.OPAQUE)
        self._feed = feed
        self.spellings: dict[str, str] = {}
        self.ranges: dict[str, Doubles] = {}
        self.patterns: dict[str, list[int | str]] = {}
        self.repeats: dict[str | None, Repeats] = {}
        self.optional = OptionalColumns() if feed.keys else None

    def study(self, settings: Settings, warm_up: pa.Table, roles: Roles) -> None:
        """Decide which columns hold times, ids of one pattern, and values that do not repeat."""
        feed = self._feed
        if feed.clock and feed.time and feed.time != ARRIVAL_TIME:
            self.ranges[feed.time] = first_range(feed.times(warm_up))
        for name in [name for name in roles.named(Role.TIMESTAMP) if name not in feed.columns][:_MOST_READ]:
            if (clock := stamp_clock(name, warm_up, settings)) and not clock.doubt:
                self.spellings[name] = clock.format.spelling
                self.ranges[name] = first_range(clock.format.parse(warm_up[name]))
        for name in roles.named(Role.ID)[:_MOST_READ] or roles.named(Role.COUNTER)[:1]:
            filled = to_text(warm_up[name]).filter(has_value(warm_up[name]))
            if roles.by_column[name] == Role.ID and (pattern := Pattern.of(filled)):
                self.patterns[name] = list(pattern)
            if len(filled.unique()) > _UNIQUE * len(filled):
                self.repeats[name] = Repeats()
        self.repeats = self.repeats or {None: Repeats()}

    def observe(
        self, fields: pa.Table, observation: Observation, categories: dict[str, Hashes], times: Ints, keys: Hashes
    ) -> list[Flawed]:
        """Return the flaws that some record has, always in the same order."""
        numbers = {name: _numbers(fields, observation, name) for name in self._numbers}
        gappy = {name: values for name, values in numbers.items() if name not in observation.complete}
        empty, unreadable = _without_numbers(fields, gappy)
        empty |= {name: hashes == 0 for name, hashes in categories.items()}
        empty |= {name: _is_empty(column_or_nulls(fields, name)) for name in self._others}
        found = [Flawed(name, Flaw.NO_NUMBER, rows) for name, rows in unreadable.items()]
        found += self._in_times(fields, times, empty)
        found += self._in_ids(fields, empty)
        if None in self.repeats:
            compared = [*numbers.values(), *categories.values()]
            records = times.view(np.uint64) * _MIXER + keys
            for column in compared[:: math.ceil(len(compared) / _MOST_COMPARED) or 1]:
                cells = column.view(np.uint64)
                records *= _MIXER
                records += cells ^ (cells >> np.uint64(32))
            found.append(Flawed(None, Flaw.REPEAT, self.repeats[None].observe(records)))
        if self.optional:
            self.optional.excuse(empty, keys)
        return [
            flawed
            for flawed in [*(Flawed(name, Flaw.EMPTY, rows) for name, rows in empty.items()), *found]
            if flawed.rows.any()
        ]

    def begin_stream(self) -> None:
        """Its records repeat none of the last one's, and may be from another year."""
        self.repeats = {name: Repeats() for name in self.repeats}
        for seen in self.ranges.values():
            expect_move(seen)

    def state(self) -> State:
        return super().state() | {"repeats": [[name, repeats.state()] for name, repeats in self.repeats.items()]}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.repeats = {name: Repeats() for name, _ in state["repeats"]}
        for name, kept in state["repeats"]:
            self.repeats[name].restore(kept)

    def _in_times(self, fields: pa.Table, clock_times: Ints, empty: dict[str, Bools]) -> Iterator[Flawed]:
        for name in sorted(self.ranges):
            spelling = self.spellings.get(name)
            times = TimeFormat(spelling).parse(column_or_nulls(fields, name)) if spelling else clock_times
            unreadable = times == NO_TIME
            for part in [name] if spelling or not self._feed.clock else self._feed.clock.columns:
                unreadable &= ~empty.get(part, np.False_)
            yield Flawed(name, Flaw.NO_TIME, unreadable)
            yield Flawed(name, Flaw.FAR, far_times(times, self.ranges[name]))

    def _in_ids(self, fields: pa.Table, empty: dict[str, Bools]) -> Iterator[Flawed]:
        for name in (name for name in self._others if name in self.patterns or name in self.repeats):
            ids, is_sound = Ids.of(column_or_nulls(fields, name)), ~empty[name]
            if name in self.patterns:
                broken = Pattern._make(self.patterns[name]).breaks(ids) & is_sound
                is_sound &= ~broken
                yield Flawed(name, Flaw.PATTERN, broken)
            if name in self.repeats:
                yield Flawed(name, Flaw.REPEAT, self.repeats[name].observe(ids.hashes * is_sound))


def _numbers(fields: pa.Table, observation: Observation, name: str) -> Doubles:
    return observation.numbers[name] if name in observation.numbers else to_numbers(column_or_nulls(fields, name))


def _without_numbers(fields: pa.Table, numbers: dict[str, Doubles]) -> tuple[dict[str, Bools], dict[str, Bools]]:
    """Return the empty cells and the unreadable ones. Their text is looked at in one go, as columns may be many."""
    empty = {name: np.isnan(values) for name, values in numbers.items() if math.isnan(np.minimum.reduce(values))}
    doubtful = {}
    for name, is_empty in empty.items():
        if (column := column_or_nulls(fields, name)).null_count < np.count_nonzero(is_empty):
            rows = np.flatnonzero(is_empty)
            doubtful[name] = rows, to_text(column.take(rows))
    unreadable = {}
    if doubtful:
        texts = pa.chunked_array([chunk for _, text in doubtful.values() for chunk in text.chunks], pa.string())
        ends = np.cumsum([len(rows) for rows, _ in doubtful.values()])
        for (name, (rows, _)), filled in zip(doubtful.items(), np.split(has_value(texts), ends[:-1]), strict=True):
            if filled.any():
                unreadable[name] = np.zeros(len(fields), bool)
                unreadable[name][rows], empty[name][rows] = filled, ~filled
    return empty, unreadable


def _is_empty(column: Column) -> Bools:
    """Only short texts can be a word for "missing", which spares the long ones a change of case."""
    empty = np.array(column.is_null(nan_is_null=True))
    if not is_opaque(column.type) and not pa.types.is_primitive(column.type):
        text = to_text(column)
        short = np.flatnonzero(np.asarray(pc.binary_length(text)) <= _LONGEST_MISSING_WORD)
        if len(short):
            empty[short] = to_labels(text.take(short)).is_null()
    return empty
