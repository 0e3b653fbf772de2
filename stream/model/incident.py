"""What is known of one incident."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from msgspec import Struct, field

from oddflow.core.arrays import Doubles
from oddflow.core.events import Event
from oddflow.core.evidence import NO_TIME, Findings
from oddflow.features.timestamps import format_time

_MOST_SYMPTOMS = 16


class Sighting(Struct):
    """A record as an event shows it."""

    source: str | None = None
    line: int | None = None
    record: str | None = None
    template: str | None = None


class Symptom(Struct):
    """One way in which an incident's records were odd, and how far it went."""

    kind: str
    column: str | None
    template: int
    score: float = 0.0
    below: float = 0.0
    """The farthest that a value lay below its expected range."""
    above: float = 0.0


class Incident(Struct, kw_only=True):
    number: int = 0
    key_name: str | None
    start: int
    end: int
    first_record: int
    last_record: int
    peak_score: float
    reason: str
    column: str | None = None
    """The one that `reason` blames."""
    kinds: dict[str, int]
    """How many of its records were of each kind."""
    quiet_needed: int = 0
    """How many more ordinary records of its key end it."""
    worst: Sighting = field(default_factory=Sighting)
    symptoms: list[Symptom] = []

    @property
    def is_silence(self) -> bool:
        """A silence has no records, and the next record of its key ends it."""
        return not any(self.kinds.values())

    def add_symptoms(self, found: Findings, scores: Iterable[float]) -> None:
        known = {(each.kind, each.template or each.column): each for each in self.symptoms}
        for (kind, column, template), score, beyond in zip(
            found[["kind", "column", "template"]].tolist(), scores, excess(found).tolist(), strict=True
        ):
            if not (symptom := known.get((kind, template or column))):
                if len(known) == _MOST_SYMPTOMS:
                    continue
                symptom = known[kind, template or column] = Symptom(kind, column, template)
            symptom.score = max(symptom.score, score)
            symptom.below, symptom.above = max(symptom.below, -beyond), max(symptom.above, beyond)
        self.symptoms = list(known.values())

    def event(self, name: Literal["open", "close"]) -> Event:
        return Event(
            event=name,
            incident=self.number,
            key=self.key_name,
            kind=max(self.kinds, key=self.kinds.__getitem__),
            start=None if self.start == NO_TIME else format_time(self.start),
            end=None if self.end == NO_TIME or name == "open" else format_time(self.end),
            first_record=self.first_record + 1,
            last_record=None if name == "open" else self.last_record + 1,
            count=sum(self.kinds.values()),
            peak_score=round(self.peak_score, 3),
            reason=self.reason,
            source=self.worst.source,
            line=self.worst.line,
            record=self.worst.record,
            template=self.worst.template,
        )


def excess(found: Findings) -> Doubles:
    """Return how far each value lies above its expected range, negative below it, and 0 if there is no such range."""
    values = np.clip(found["value"], -1e300, 1e300)
    return np.asarray(np.nan_to_num(values - np.clip(values, found["low"], found["high"])))
