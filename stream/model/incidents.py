"""Group flagged records into episodes, and tell when each one opens and closes."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Hashes, Ints
from oddflow.core.evidence import NO_TIME, Observation, Silence
from oddflow.features.timestamps import SECOND, format_time
from oddflow.state.stateful import State, Stateful

QUIET_RECORDS = 30
# An incident whose key never reports again still closes, which bounds how many are open.
_ABANDONED_AFTER_RECORDS = 500_000

EVENT_SCHEMA = pa.schema(
    {
        "event": pa.string(),
        "incident": pa.int64(),
        "key": pa.string(),
        "kind": pa.string(),
        "start": pa.string(),
        "end": pa.string(),
        "first_record": pa.int64(),
        "last_record": pa.int64(),
        "count": pa.int64(),
        "peak_score": pa.float64(),
        "reason": pa.string(),
    }
)


@dataclass
class _Incident:
    number: int
    key_name: str | None
    start: int
    end: int
    first_record: int
    last_record: int
    peak_score: float
    reason: str
    kinds: dict[str, int]
    """How many of its records were of each kind."""
    patience: int = 0
    """How many more ordinary records of its key end it."""

    @property
    def is_silence(self) -> bool:
        """A silence has no records, and the next record of its key ends it."""
        return not any(self.kinds.values())

    def event(self, name: str) -> dict[str, object]:
        return {
            "event": name,
            "incident": self.number,
            "key": self.key_name,
            "kind": max(self.kinds, key=self.kinds.__getitem__),
            "start": None if self.start == NO_TIME else format_time(self.start),
            "end": None if self.end == NO_TIME or name == "open" else format_time(self.end),
            "first_record": self.first_record + 1,
            "last_record": None if name == "open" else self.last_record + 1,
            "count": sum(self.kinds.values()),
            "peak_score": round(self.peak_score, 3),
            "reason": self.reason,
        }


class _Flags(NamedTuple):
    rows: list[int]
    times: list[int]
    scores: list[float]
    kinds: list[str]
    reasons: list[str]


class _Block:
    """Finds the records of each key, and the passing of time, in one run of records."""

    def __init__(self, observation: Observation, rows: int, clock: int) -> None:
        self.rows = rows
        self.keys: Hashes | None = observation.keys
        self.times: Ints = np.full(rows, NO_TIME) if observation.times is None else observation.times
        self.clock: Ints = np.maximum.accumulate(np.maximum(self.times, clock))
        self._by_key: Ints = np.arange(rows)
        self._spans = {0: (0, rows)}

    def key(self, row: int) -> int:
        return 0 if self.keys is None else int(self.keys[row])

    def index(self, keys: set[int]) -> None:
        if self.keys is not None:
            rows = np.flatnonzero(np.isin(self.keys, np.fromiter(keys, np.uint64)))
            self._by_key = rows[np.argsort(self.keys[rows], kind="stable")]
            found, starts = np.unique(self.keys[self._by_key], return_index=True)
            self._spans = dict(zip(found.tolist(), itertools.pairwise([*starts.tolist(), len(rows)]), strict=True))

    def runs(self, flagged: Ints, longest_pause: int, interrupted: list[int]) -> tuple[Ints, list[tuple[int, int]]]:
        """Sort flagged rows by key. Return that order, and the stretches of it that surely are one incident each."""
        is_flagged = np.zeros(self.rows, bool)
        is_flagged[flagged] = True
        places = np.flatnonzero(is_flagged[self._by_key])
        rows = self._by_key[places]
        breaks = (np.diff(places) > longest_pause) | (np.diff(rows) > _ABANDONED_AFTER_RECORDS)
        if self.keys is not None:
            keys = self.keys[rows]
            breaks |= (keys[1:] != keys[:-1]) | np.isin(keys[1:], np.array(interrupted, np.uint64))
        bounds = [0, *(np.flatnonzero(breaks) + 1).tolist(), len(rows)] if len(rows) else []
        return flagged.searchsorted(rows), sorted(itertools.pairwise(bounds), key=lambda run: rows.item(run[0]))

    def rows_after(self, row: int, key: int) -> Ints:
        rows = self._by_key[slice(*self._spans.get(key, (0, 0)))]
        return rows[rows.searchsorted(row, "right") :]


class Incidents(Stateful):
    """An incident ends once its key has had `quiet_records` ordinary records in a row and `quiet_seconds` have passed.

    Its kind is the commonest among its records, and its reason is that of the highest score.
    """

    saved = ("opened", "records", "clock")
    extras = ("open",)

    def __init__(self, quiet_records: int = QUIET_RECORDS, quiet_seconds: float = 0) -> None:
        self.quiet_records = quiet_records
        self.quiet_time = int(quiet_seconds * SECOND)
        self.opened = 0
        self.records = 0
        self.clock = int(NO_TIME)
        self._open: dict[int, _Incident] = {}
        self._first_abandonment = 0
        self._events: list[tuple[int, int, dict[str, object]]] = []

    @property
    def open_count(self) -> int:
        return len(self._open)

    def observe(
        self, observation: Observation, scores: np.ndarray, flagged: Ints, kinds: Sequence[str], reasons: Sequence[str]
    ) -> Ints:
        """Return the incident of each flagged row. Call it for every run of records, with or without flags.

        `scores` has an entry for every row. `flagged` lists rows in rising order; `kinds` and `reasons` go with it.
        """
        self._events = []
        numbers = np.empty(len(flagged), np.int64)
        if len(scores) and (self._open or len(flagged) or observation.silences):
            block = _Block(observation, len(scores), self.clock)
            keys = set(self._at_stake(block)) | {silence.key for silence in observation.silences}
            keys |= {0} if block.keys is None else set(block.keys[flagged].tolist())
            block.index(keys)
            order, runs = block.runs(flagged, self.quiet_records, [silence.key for silence in observation.silences])
            rows, places = flagged[order], order.tolist()
            flags = _Flags(
                rows.tolist(), block.times[rows].tolist(), scores[rows].tolist(),
                [kinds[place] for place in places], [reasons[place] for place in places],
            )  # fmt: skip
            firsts = rows[[start for start, _ in runs]]
            names = observation.name_keys(firsts) if observation.name_keys and runs else [None] * len(runs)
            silences = observation.silences[::-1]
            for (start, end), name in zip(runs, names, strict=True):
                while silences and silences[-1].row < flags.rows[start]:
                    self._fall_silent(block, silences.pop())
                run = _Flags._make(column[start:end] for column in flags)
                numbers[order[start:end]] = self._flag(block, run, name).number
            while silences:
                self._fall_silent(block, silences.pop())
            self._leave(block, keys)
        if observation.times is not None:
            self.clock = int(observation.times.max(initial=self.clock))
        self.records += len(scores)
        return numbers

    def finish(self) -> None:
        """Close what is still open at the end of the input; `events` then returns just those."""
        self._events = []
        for key in list(self._open):
            self._close(key, 0)

    def events(self) -> pa.Table:
        """Return the `open` and `close` events of the latest `observe` or `finish`, in the order they happened."""
        ordered = sorted(self._events, key=lambda event: event[:2])
        return pa.Table.from_pylist([event for _, _, event in ordered], EVENT_SCHEMA)

    def state(self) -> State:
        return super().state() | {"open": {str(key): asdict(incident) for key, incident in self._open.items()}}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._open = {
            int(key): _Incident(**kept | {"kinds": dict(kept["kinds"])}) for key, kept in state["open"].items()
        }

    def _at_stake(self, block: _Block) -> Iterable[int]:
        """Return the keys whose incidents may end in a block. A live feed has many open ones, and small blocks."""
        if block.keys is None or self.quiet_time or block.rows > len(self._open):
            return self._open
        if self.records + block.rows > self._first_abandonment:
            oldest = min(incident.last_record for incident in self._open.values())
            self._first_abandonment = min(oldest, self.records) + _ABANDONED_AFTER_RECORDS
            return self._open
        return [key for key in block.keys.tolist() if key in self._open]

    def _flag(self, block: _Block, run: _Flags, name: str | None) -> _Incident:
        row, time = run.rows[0], run.times[0]
        key, record = block.key(row), self.records + row
        if key in self._open:
            self._close_if_over(block, key, row + self._open[key].is_silence)
        if key not in self._open:
            first = run.scores[0], run.reasons[0], {run.kinds[0]: 1}
            self._begin(key, row, _Incident(self.opened + 1, name, time, time, record, record, *first))
            run.kinds.pop(0)
        incident, peak = self._open[key], max(run.scores)
        for kind, count in Counter(run.kinds).items():
            incident.kinds[kind] = incident.kinds.get(kind, 0) + count
        incident.last_record, incident.end = self.records + run.rows[-1], max(incident.end, *run.times)
        if peak > incident.peak_score:
            incident.peak_score, incident.reason = peak, run.reasons[run.scores.index(peak)]
        incident.patience = self.quiet_records
        return incident

    def _fall_silent(self, block: _Block, silence: Silence) -> None:
        if silence.key in self._open:
            self._close(silence.key, min(silence.row, self._closing_row(block, silence.key)))
        record = self.records + silence.row
        incident = _Incident(
            self.opened + 1, silence.key_name, silence.since, int(NO_TIME), record, record,
            silence.rarity, silence.reason, {"silent": 0}, patience=1,
        )  # fmt: skip
        self._begin(silence.key, silence.row, incident)

    def _begin(self, key: int, row: int, incident: _Incident) -> None:
        self.opened += 1
        self._open[key] = incident
        self._events.append((row, incident.number, incident.event("open")))

    def _leave(self, block: _Block, keys: set[int]) -> None:
        for key in keys & self._open.keys():
            incident = self._open[key]
            self._close_if_over(block, key, block.rows)
            incident.patience -= min(incident.patience, len(block.rows_after(incident.last_record - self.records, key)))

    def _closing_row(self, block: _Block, key: int) -> int:
        """Return the row at which an incident ends if no flag renews it; past the block if it lasts."""
        incident = self._open[key]
        last_row = incident.last_record - self.records
        following = block.rows_after(last_row, key)
        if incident.patience > len(following):
            return last_row + _ABANDONED_AFTER_RECORDS
        row = int(following[incident.patience - 1]) if incident.patience else 0
        if self.quiet_time and incident.end != NO_TIME:
            row = max(row, int(block.clock.searchsorted(min(incident.end + self.quiet_time, 2**63 - 1))))
        return min(row, last_row + _ABANDONED_AFTER_RECORDS)

    def _close_if_over(self, block: _Block, key: int, before_row: int) -> None:
        row = self._closing_row(block, key)
        if row < before_row:
            if self._open[key].is_silence:
                self._open[key].end = int(block.times[row])
            self._close(key, row)

    def _close(self, key: int, row: int) -> None:
        incident = self._open.pop(key)
        self._events.append((row, incident.number, incident.event("close")))
