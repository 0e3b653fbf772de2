"""Watch volumes, shares and levels. This layer knows arrays, groups and measures, and nothing of columns or logs."""

import fnmatch
import functools
import hashlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from oddflow.core.arrays import Bools, Floats, Hashes, Ints
from oddflow.core.evidence import NO_TIME, Findings, Onset, Recovery
from oddflow.core.settings import Settings
from oddflow.core.settings.series import span_seconds
from oddflow.scorers.windows import layouts, wording
from oddflow.scorers.windows.conditions import Conditions
from oddflow.scorers.windows.counting import WHOLE_STREAM, count_records
from oddflow.scorers.windows.figures import history_of, in_units, shift_of, usual_range
from oddflow.scorers.windows.layouts import LABELS, LEVELS, MARKS, MOST_SERIES, OTHER_LABELS, VOLUME, Batch
from oddflow.scorers.windows.measures import Grouping, Labels, Levels, Marks, Measure, Namer, Shift
from oddflow.scorers.windows.store import Store
from oddflow.scorers.windows.usual import YOUNG_WINDOWS
from oddflow.state.stateful import Stateful

type Explainer = Callable[[Shift], Findings | None]
"""Return the one finding that tells of a shift, or None to keep quiet about it."""

_KINDS = {Marks: MARKS, Labels: LABELS, Levels: LEVELS}
_IDLE_RECORDS = 2**18
_MOST_DEFERRED = 2**20
_LONGEST_NAME = 200


class Watched(NamedTuple):
    changes: list[Onset | Recovery]
    raised: Floats
    """(rows,) The rarity of the open rise that a record counts towards, or 0."""


class Watcher(Stateful):
    """The kernel takes records in order and keeps all its state, so cutting the stream changes nothing."""

    saved = ("store", "conditions", "names", "refused", "deferred")

    def __init__(self, settings: Settings, *, timed: bool, direction: int = 1) -> None:
        """Without times, or if `--window` is a number of records, the clock counts records."""
        self.store, self.conditions = Store(), Conditions()
        self.names: list[str] = []
        """Of the groupings and measures that have a series."""
        self.refused = self.deferred = 0
        self._threshold, window = settings.least_score, settings.window
        stream = self.store.stream
        stream["timed"] = timed and not isinstance(window, int)
        stream["span"] = window if isinstance(window, int) else span_seconds(window) * timed
        stream["direction"] = direction

    @property
    def timed(self) -> bool:
        return bool(self.store.stream["timed"])

    @property
    def groups(self) -> int:
        return int(np.count_nonzero(self.store.series["kind"] == VOLUME))

    def observe(
        self, times: Ints, groupings: Sequence[Grouping], explain: Explainer, learns: Bools | None = None
    ) -> Watched:
        """Count the next records. Groupings and measures must come in the same order in every call."""
        learns = np.ones(len(times), bool) if learns is None else learns
        # Without times, keys or measures nothing can be found, so a small plain table need not wait for the compiler.
        is_plain = not self.timed and len(groupings) == 1 and groupings[0].keys is None and not groupings[0].measures
        if is_plain and not self.store.names and learns.all() and self.deferred + len(times) <= _MOST_DEFERRED:
            self.deferred += len(times)
            return Watched([], np.zeros(len(times), np.float32))
        if count := self.deferred:
            self._count(np.full(count, NO_TIME), [Grouping(groupings[0].name)], explain, np.ones(count, bool))
            self.deferred = 0
        return self._count(times, groupings, explain, learns)

    def freeze(self) -> None:
        """Keep shares and levels as they are. The records that follow are another stream, with a pace of its own."""
        stream, series = self.store.stream, self.store.series
        stream["frozen"], stream["era"] = True, -abs(stream["era"])
        series["fault"], self.conditions = 0, Conditions()

    def forget_pace(self) -> None:
        """The records that follow are another part of the stream, with a pace and a mix of labels of its own."""
        stream, series = self.store.stream, self.store.series
        stream["era"] = -abs(stream["era"])
        if not stream["frozen"]:
            is_whole = series["group"]["key"][series["home"]] == WHOLE_STREAM
            is_mix = is_whole & (series["kind"] == LABELS) & (series["fault"]["side"] == 0)
            series["windows"][is_mix] = series["weight"][is_mix] = series["group"]["windows"][is_whole] = 0

    def describe(self) -> list[str]:
        if not (self.refused or self.store.stream["refused"]):
            return []
        return [f"windows: at the limit of {MOST_SERIES:,} series; {self.store.evicted:,} idle groups evicted"]

    def inspect(self, key: str | None) -> list[dict[str, Any]]:
        """Return the usual range of each series that is judged: of the whole stream, or of the keys that match."""
        rows, names, store = [], self._by_identity(), self.store
        for slot in np.flatnonzero(store.series["windows"] >= YOUNG_WINDOWS).tolist():
            series = store.series[slot]
            group = store.names[series["home"]]
            if (group is not None and fnmatch.fnmatchcase(group, key)) if key else group is None:
                history, span = history_of(store, names, slot), store.series[series["home"]]["group"]["span"]
                low, high = in_units(series, usual_range(series)).tolist()
                scale = wording.rate_unit(series["level"])[1] if series["kind"] == VOLUME and self.timed else 1
                usual = (wording.percent_range if history.is_share else wording.number_range)(low * scale, high * scale)
                window = wording.duration(span) if self.timed else f"{span:,.0f} records"
                if (self.timed or group or series["kind"] != VOLUME) and (high or series["kind"] != LABELS):
                    rows.append({"key": group, "measure": history.measure, "usual": usual, "window": window})
        return rows

    def _count(self, times: Ints, groupings: Sequence[Grouping], explain: Explainer, learns: Bools) -> Watched:
        stream, changes, row, batch = self.store.stream, [], 0, _batch(times, groupings, learns)
        stream["threshold"] = self._threshold
        while row < len(times):
            last = min(len(times), row + _IDLE_RECORDS - int(stream["records"]) % _IDLE_RECORDS)
            row = count_records(self.store.memory, batch, row, last)
            if stream["used"] > len(self.store.names):
                self._name_new_series(groupings)
            if stream["has_news"]:
                changes += self._read_news(row - 1, explain)
            if stream["refused"] and not stream["records"] % _IDLE_RECORDS:
                changes += self._evict(row - 1)
        return Watched(changes, batch.raised)

    def _by_identity(self) -> dict[int, str]:
        return {_identity(name): name for name in self.names}

    def _name_new_series(self, groupings: Sequence[Grouping]) -> None:
        """Ask for names now, since a group that falls silent has no record to take one from."""
        given: dict[int, tuple[str, Namer | None]] = {}
        for grouping in groupings:
            given[_identity(grouping.name)] = grouping.name, grouping.name_keys
            for measure in grouping.measures:
                given[_identity(measure.name)] = measure.name, measure.name_labels if type(measure) is Labels else None
        new = self.store.series[len(self.store.names) :]
        names = np.full(len(new), None, object)
        for identity in dict.fromkeys(new["measure"].tolist()):
            name, namer = given[identity]
            if name not in self.names:
                self.names.append(name)
            chosen = np.flatnonzero((new["measure"] == identity) & (new["label"] != OTHER_LABELS))
            if namer and len(chosen):
                names[chosen] = [text[:_LONGEST_NAME] for text in namer(new["row"][chosen])]
        new["row"] = 0
        self.store.names += names.tolist()

    def _read_news(self, row: int, explain: Explainer) -> list[Onset | Recovery]:
        series, changes = self.store.series, list[Onset | Recovery]()
        slots = np.flatnonzero(series["news"])
        is_part = series["group"]["key"][series["home"][slots]] != WHOLE_STREAM
        names = self._by_identity()
        # The strongest evidence tells best what happened, and between equals the whole stream does.
        for slot in slots[np.lexsort((is_part, -series["fault"]["rarity"][slots]))].tolist():
            if series["news"][slot] == layouts.CHANGED:
                changes += self._recover(slot, row)
            if series["fault"]["side"][slot]:
                changes += self._report(slot, shift_of(self.store, names, slot, row), explain)
        series["news"][slots], self.store.stream["has_news"] = 0, False
        return changes

    def _report(self, slot: int, shift: Shift, explain: Explainer) -> list[Onset]:
        series, found = self.store.series[slot], explain(shift)
        identity, fault = int(series["identity"]), series["fault"]
        if shift.is_repeat:
            subject = self.conditions.subjects[str(identity)]
        else:
            began = fault["since"] - self.store.series[series["home"]]["group"]["span"] / 2
            placed = self.conditions.join(identity, shift, began, float(fault["opened"]), is_told=found is not None)
            subject, fault["shown"] = placed.subject, placed.is_first
            found = found if placed.is_shown else None
        if found is None:
            return []
        history = history_of(self.store, self._by_identity(), slot, with_fault=True)
        return [Onset(shift.row, subject, shift.rarity, found, shift.key_name, shift.since, shift.is_repeat, history)]

    def _recover(self, slot: int, row: int) -> list[Recovery]:
        if not (ended := self.conditions.leave(int(self.store.series["identity"][slot]))):
            return []
        subject, first = ended
        slots = np.flatnonzero(self.store.series["identity"] == first).tolist()
        return [Recovery(row, subject, history_of(self.store, self._by_identity(), slots[0]) if slots else None)]

    def _evict(self, row: int) -> list[Recovery]:
        """Make room by dropping the groups that have had no record since the last time."""
        stream, series = self.store.stream, self.store.series
        kept = series["group"]["record"][series["home"]] > stream["records"] - _IDLE_RECORDS
        faulty = np.flatnonzero(~kept & (series["fault"]["side"] != 0)).tolist()
        changes = [change for slot in faulty for change in self._recover(slot, row)]
        self.refused, stream["refused"] = self.refused + int(stream["refused"]), 0
        self.store.keep(kept)
        return changes


@functools.lru_cache(maxsize=MOST_SERIES)
def _identity(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(errors="replace"), digest_size=8).digest())


def _batch(times: Ints, groupings: Sequence[Grouping], learns: Bools) -> Batch:
    sources = {id(measure): measure for grouping in groupings for measure in grouping.measures}
    places = {source: place for place, source in enumerate(sources)}
    keys, cells = np.empty((len(groupings), len(times)), np.uint64), np.empty((len(sources), len(times)), np.uint64)
    for row, measure in zip(cells, sources.values(), strict=True):
        row[:] = _cells(measure)
    measures, parts = list[tuple[int, int, int, float]](), []
    for row, grouping in zip(keys, groupings, strict=True):
        row[:] = WHOLE_STREAM if grouping.keys is None else grouping.keys
        parts.append((_identity(grouping.name), len(measures), len(measures) + len(grouping.measures)))
        for one in grouping.measures:
            measures.append((_identity(one.name), _KINDS[type(one)], places[id(one)], getattr(one, "leap", 0)))
    return Batch(
        np.array(times, np.int64), np.array(learns, bool), np.array(parts, layouts.GROUPING),
        np.array(measures, layouts.MEASURE), keys, cells, np.zeros(len(times), np.float32),
    )  # fmt: skip


def _cells(measure: Measure) -> Hashes | Bools:
    """To the kernel 0 is no value, so the number 0 goes as -0."""
    if not isinstance(measure, Levels):
        return measure.values
    values = np.where(measure.values == 0, -0.0, measure.values.astype(np.float64, copy=False))
    return np.where(np.isfinite(values), values, 0.0).view(np.uint64)
