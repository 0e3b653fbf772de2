"""Group flagged records into episodes, and tell when each one opens and closes."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from oddflow.core.arrays import Doubles, Ints
from oddflow.core.events import Event
from oddflow.core.evidence import NO_TIME, Findings, Observation, Onset, Recovery, Silence
from oddflow.core.secrets import is_secret, masked
from oddflow.features.timestamps import SECOND
from oddflow.model.incident import Incident, Sighting, Symptom
from oddflow.model.key_rows import ABANDONED_AFTER_RECORDS, KeyRows
from oddflow.state.stateful import State, Stateful

MOST_RECENT = 5000
"""So many closed incidents are kept, to be looked at and dismissed."""

type Sight = Callable[[int, Findings | None], Sighting]
"""Return a row as an event shows it, given its finding."""


class Flags(NamedTuple):
    """The records that are flagged for what they themselves hold."""

    rows: Ints
    scores: Doubles
    findings: Findings


class Incidents(Stateful):
    """An incident ends once its key has had `quiet_records` ordinary records in a row and `quiet_seconds` have passed.

    Its kind is the commonest among its records, and its reason is that of the highest score. An incident of a lasting
    condition ends with its recovery instead.
    """

    saved = ("opened", "records", "clock")
    extras = ("open", "lasting", "recent")

    def __init__(self, quiet_records: int, quiet_seconds: float = 0) -> None:
        self.quiet_records = quiet_records
        self.quiet_time = int(quiet_seconds * SECOND)
        self.opened = 0
        self.records = 0
        self.clock = int(NO_TIME)
        self.lasting: dict[int, Incident] = {}
        """By subject."""
        self.recent = deque[Incident](maxlen=MOST_RECENT)
        self._open: dict[int, Incident] = {}
        self._first_abandonment = 0
        self._events: list[tuple[int, int, Event]] = []
        self._closed: list[tuple[int, int, Incident]] = []
        self._sight: Sight | None = None

    @property
    def open_count(self) -> int:
        return len(self._open) + len(self.lasting)

    def still_open(self) -> list[Incident]:
        return sorted([*self._open.values(), *self.lasting.values()], key=lambda incident: incident.number)

    def find(self, number: int) -> Incident | None:
        return next((each for each in (*self.still_open(), *self.recent) if each.number == number), None)

    def observe(
        self, observation: Observation, count: int, flags: Flags, sight: Sight | None = None
    ) -> tuple[Ints, list[int]]:
        """Return the incident of each flag, and of each of the observation's changes. Call it for every run of records.

        Without `sight`, events lack their records and incidents cannot be dismissed, which saves time.
        """
        self._events, self._sight = [], sight
        numbers, of_changes = np.empty(len(flags.rows), np.int64), [0] * len(observation.changes)
        silences = observation.silences
        if count and (self._open or len(flags.rows) or silences or observation.changes):
            block = KeyRows(observation, count, self.clock)
            keys = set(self._at_stake(block)) | {silence.key for silence in silences}
            keys |= {0} if block.keys is None else set(block.keys[flags.rows].tolist())
            block.index(keys)
            onsets = [each.row for each in observation.changes if isinstance(each, Onset) and not each.is_repeat]
            order, runs = block.runs(flags.rows, self.quiet_records, [silence.key for silence in silences], onsets)
            by_key = Flags._make(column[order] for column in flags)
            firsts = by_key.rows[[start for start, _ in runs]]
            names = observation.name_keys(firsts) if observation.name_keys and runs else [None] * len(runs)
            # Incidents are numbered in the order of their rows, wherever the stream was cut.
            steps = [firsts.tolist(), *([each.row for each in others] for others in (silences, observation.changes))]
            for _, kind, index in sorted(
                (row, kind, at) for kind, rows in enumerate(steps) for at, row in enumerate(rows)
            ):
                if kind == 0:
                    run = slice(*runs[index])
                    numbers[order[run]] = self._flag(block, Flags._make(each[run] for each in by_key), names[index])
                elif kind == 1:
                    self._fall_silent(block, silences[index])
                else:
                    of_changes[index] = self._change(block, observation.changes[index])
            self._leave(block, keys)
            self._file_closed()
        if observation.times is not None:
            self.clock = int(observation.times.max(initial=self.clock))
        self.records, self._sight = self.records + count, None
        return numbers, of_changes

    def finish(self) -> list[Event]:
        """Close what is still open at the end of the input."""
        self._events = []
        for incident in self.still_open():
            self._close(incident, 0)
        self._open, self.lasting = {}, {}
        self._file_closed()
        return self.events()

    def events(self) -> list[Event]:
        """Return the events of the latest `observe`, in the order they happened."""
        return [event for *_, event in sorted(self._events, key=lambda event: event[:2])]

    def assign_keys(self, keys: Sequence[int]) -> None:
        """Move the open incidents to the keys that their records, the latest of the stream, have turned out to have."""
        incidents, self._open, self._events = self._open.values(), {}, []
        for incident in incidents:
            if self._open.setdefault(keys[incident.last_record - self.records], incident) is not incident:
                self._close(incident, 0)
        self._file_closed()

    def state(self) -> State:
        kept = {"open": self._open, "lasting": self.lasting, "recent": list(self.recent)}
        return super().state() | dict(msgspec.to_builtins(kept, str_keys=True))

    def restore(self, state: State) -> None:
        super().restore(state)
        self._open, self.lasting = (
            msgspec.convert(state[name], dict[int, Incident], str_keys=True) for name in ("open", "lasting")
        )
        self.recent = deque(msgspec.convert(state["recent"], list[Incident]), MOST_RECENT)

    def _at_stake(self, block: KeyRows) -> Iterable[int]:
        """Return the keys whose incidents may end in a block. A live feed has many open ones, and small blocks."""
        if block.keys is None or self.quiet_time or block.rows > len(self._open):
            return self._open
        if self.records + block.rows > self._first_abandonment:
            oldest = min(incident.last_record for incident in self._open.values())
            self._first_abandonment = min(oldest, self.records) + ABANDONED_AFTER_RECORDS
            return self._open
        return [key for key in block.keys.tolist() if key in self._open]

    def _flag(self, block: KeyRows, run: Flags, name: str | None) -> int:
        row, key = run.rows.item(0), block.key(run.rows[0])
        if key in self._open:
            self._close_if_over(block, key, row + self._open[key].is_silence)
        kinds = run.findings["kind"].tolist()
        if key not in self._open:
            self._open[key] = self._begin(block, row, name, run.scores.item(0), run.findings[:1], block.times.item(row))
            del kinds[0]
        incident, peak = self._open[key], int(run.scores.argmax())
        for kind, count in Counter(kinds).items():
            incident.kinds[kind] = incident.kinds.get(kind, 0) + count
        incident.last_record = self.records + run.rows.item(-1)
        incident.end = max(incident.end, int(block.times[run.rows].max()))
        incident.quiet_needed = self.quiet_records
        self._worsen(incident, run.rows.item(peak), run.scores.item(peak), run.findings[peak : peak + 1])
        if self._sight:
            incident.add_symptoms(run.findings, run.scores.tolist())
        return incident.number

    def _change(self, block: KeyRows, change: Onset | Recovery) -> int:
        row, time = change.row, block.times.item(change.row)
        if isinstance(change, Onset) and not change.is_repeat:
            if incident := self.lasting.get(change.subject) or self._take_over(block, change):
                kind = change.finding["kind"][0]
                incident.kinds = {kind: 0} | incident.kinds  # Of kinds that tie, the first is told.
                incident.kinds[kind] += 1
            else:
                since = time if change.since == NO_TIME else int(change.since)
                incident = self._begin(block, row, change.key_name, change.rarity, change.finding, since)
            self.lasting[change.subject] = incident
        if not (incident := self.lasting.get(change.subject)):
            return 0
        incident.last_record, incident.end = self.records + int(row), max(incident.end, time)
        if isinstance(change, Recovery):
            self._close(self.lasting.pop(change.subject), row)
        else:
            self._worsen(incident, row, change.rarity, change.finding)
            incident.add_symptoms(change.finding, [change.rarity])
        return incident.number

    def _take_over(self, block: KeyRows, onset: Onset) -> Incident | None:
        """The first empty cell of a column, and then most of them, are one incident."""
        key, column = block.key(onset.row), onset.finding["column"][0]
        if key in self._open:
            self._close_if_over(block, key, onset.row)
        is_same = column is not None and key in self._open and self._open[key].column == column
        return self._open.pop(key) if is_same and self._open[key].key_name == onset.key_name else None

    def _fall_silent(self, block: KeyRows, silence: Silence) -> None:
        if silence.key in self._open:
            row = min(silence.row, self._closing_row(block, silence.key))
            self._close(self._open.pop(silence.key), row)
        record = self.records + silence.row
        self._open[silence.key] = incident = Incident(
            key_name=silence.key_name, start=silence.since, end=int(NO_TIME), first_record=record, last_record=record,
            peak_score=silence.rarity, reason=silence.reason, kinds={"silent": 0}, quiet_needed=1,
            symptoms=[Symptom("silent", None, 0, silence.rarity)],
        )  # fmt: skip
        if self._sight:
            incident.worst = self._sight(silence.row, None)
        self._announce(incident, silence.row)

    def _begin(self, block: KeyRows, row: int, name: str | None, score: float, found: Findings, start: int) -> Incident:
        record = self.records + int(row)
        incident = Incident(
            key_name=name, start=start, end=block.times.item(row), first_record=record, last_record=record,
            peak_score=-1, reason="", kinds={found["kind"][0]: 1},
        )  # fmt: skip
        self._worsen(incident, row, score, found)
        self._announce(incident, row)
        return incident

    def _worsen(self, incident: Incident, row: int, score: float, found: Findings) -> None:
        if score > incident.peak_score:
            incident.peak_score, incident.reason, incident.column = score, found["reason"][0], found["column"][0]
            if not found["template"][0] and is_secret(incident.column or ""):  # Its number may be a PIN.
                incident.reason = masked(incident.reason)
            if self._sight:
                incident.worst = self._sight(row, found)

    def _announce(self, incident: Incident, row: int) -> None:
        incident.number = self.opened = self.opened + 1
        self._events.append((row, incident.number, incident.event("open")))

    def _leave(self, block: KeyRows, keys: set[int]) -> None:
        for key in keys & self._open.keys():
            incident = self._open[key]
            self._close_if_over(block, key, block.rows)
            incident.quiet_needed -= min(
                incident.quiet_needed, len(block.rows_after(incident.last_record - self.records, key))
            )

    def _closing_row(self, block: KeyRows, key: int) -> int:
        """Return the row at which an incident ends if no flag renews it; past the block if it lasts."""
        incident = self._open[key]
        last_row = incident.last_record - self.records
        following = block.rows_after(last_row, key)
        if incident.quiet_needed > len(following):
            return last_row + ABANDONED_AFTER_RECORDS
        row = int(following[incident.quiet_needed - 1]) if incident.quiet_needed else 0
        if self.quiet_time and incident.end != NO_TIME:
            row = max(row, int(block.clock.searchsorted(min(incident.end + self.quiet_time, 2**63 - 1))))
        return min(row, last_row + ABANDONED_AFTER_RECORDS)

    def _close_if_over(self, block: KeyRows, key: int, before_row: int) -> None:
        row = self._closing_row(block, key)
        if row < before_row:
            if self._open[key].is_silence:
                self._open[key].end = int(block.times[row])
            self._close(self._open.pop(key), row)

    def _close(self, incident: Incident, row: int) -> None:
        self._events.append((row, incident.number, incident.event("close")))
        self._closed.append((row, incident.number, incident))

    def _file_closed(self) -> None:
        """A checkpoint holds these, so they do without their records."""
        for *_, incident in sorted(self._closed, key=lambda closed: closed[:2]):
            incident.worst = Sighting(incident.worst.source, incident.worst.line)
            self.recent.append(incident)
        self._closed = []
