"""Group flagged records into episodes, and tell when each one opens and closes."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field

import numpy as np
import pyarrow as pa

from oddflow.arrays import Hashes, Ints
from oddflow.evidence import NO_TIME, Observation
from oddflow.features.timestamps import SECOND, format_time
from oddflow.state import State, Stateful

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


@dataclass(frozen=True)
class Silence:
    """A key stopped reporting, which the record in `row` (of another key) made plain."""

    row: int
    key: int
    key_name: str
    since: int
    rarity: float
    reason: str


@dataclass
class KeyedObservation(Observation):
    """An observation whose keys have names and can fall silent."""

    name_keys: Callable[[Ints], list[str]] | None = None
    """Return the name of each row's key."""
    silences: list[Silence] = field(default_factory=list)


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


class _Block:
    """Finds the records of each key, and the passing of time, in one run of records."""

    def __init__(self, observation: Observation, rows: int, clock: int) -> None:
        self.rows = rows
        self.keys: Hashes | None = observation.keys
        self.times: Ints = np.full(rows, NO_TIME) if observation.times is None else observation.times
        self.clock: Ints = np.maximum.accumulate(np.maximum(self.times, clock))
        self._rows_by_key = {0: np.arange(rows)} if self.keys is None else {}

    def key(self, row: int) -> int:
        return 0 if self.keys is None else int(self.keys[row])

    def index(self, keys: set[int]) -> None:
        if self.keys is not None and keys:
            rows = np.flatnonzero(np.isin(self.keys, np.fromiter(keys, np.uint64)))
            rows = rows[np.argsort(self.keys[rows], kind="stable")]
            found, starts = np.unique(self.keys[rows], return_index=True)
            self._rows_by_key = dict(zip(found.tolist(), np.split(rows, starts[1:]), strict=False))

    def rows_after(self, row: int, key: int) -> Ints:
        rows = self._rows_by_key.get(key, np.empty(0, np.int64))
        return rows[rows.searchsorted(row, "right") :]


class Incidents(Stateful):
    """An incident ends once its key has had `quiet_records` ordinary records in a row and `quiet_seconds` have passed.

    Its kind is the commonest among its records, and its reason is that of the highest score.
    """

    saved = ("opened", "records", "clock")

    def __init__(self, quiet_records: int = QUIET_RECORDS, quiet_seconds: float = 0) -> None:
        self.quiet_records = quiet_records
        self.quiet_time = int(quiet_seconds * SECOND)
        self.opened = 0
        self.records = 0
        self.clock = int(NO_TIME)
        self._open: dict[int, _Incident] = {}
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
        keyed = observation if isinstance(observation, KeyedObservation) else KeyedObservation([])
        if len(scores) and (self._open or len(flagged) or keyed.silences):
            block = _Block(observation, len(scores), self.clock)
            block.index({*self._open, *map(block.key, flagged), *(silence.key for silence in keyed.silences)})
            silences = keyed.silences[::-1]
            names = keyed.name_keys(flagged) if keyed.name_keys else [None] * len(flagged)
            for place, row in enumerate(flagged.tolist()):
                while silences and silences[-1].row < row:
                    self._fall_silent(block, silences.pop())
                incident = self._flag(block, row, float(scores[row]), kinds[place], reasons[place], names[place])
                numbers[place] = incident.number
            while silences:
                self._fall_silent(block, silences.pop())
            self._leave(block)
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

    def _flag(self, block: _Block, row: int, score: float, kind: str, reason: str, name: str | None) -> _Incident:
        key, time, record = block.key(row), int(block.times[row]), self.records + row
        if key in self._open:
            if self._open[key].is_silence:
                self._close_if_over(block, key, row + 1)
            elif record - self._open[key].last_record > self.quiet_records:
                self._close_if_over(block, key, row)
        incident = self._open.get(key)
        if incident is None:
            incident = _Incident(self.opened + 1, name, time, time, record, record, score, reason, {kind: 1})
            self._begin(key, row, incident)
        else:
            incident.kinds[kind] = incident.kinds.get(kind, 0) + 1
            incident.last_record, incident.end = record, max(incident.end, time)
            if score > incident.peak_score:
                incident.peak_score, incident.reason = score, reason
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

    def _leave(self, block: _Block) -> None:
        for key, incident in list(self._open.items()):
            self._close_if_over(block, key, block.rows)
            incident.patience = max(
                0, incident.patience - len(block.rows_after(incident.last_record - self.records, key))
            )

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
