"""The page's lists of incidents, records and causes, with the context of each record that they lead to."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oddflow.core.arrays import Ints
from oddflow.results.report.causes import Causes
from oddflow.results.report.context import NEIGHBOURING_LINES, Context, Neighbourhood
from oddflow.results.report.details import detail_of
from oddflow.results.report.page import shortened
from oddflow.results.report.ranking import Entries, Ranking
from oddflow.results.report.runs import Run
from oddflow.results.report.subject import LONGEST_KEY, Subject

type Columns = list[tuple[str, int]]


class Listing:
    def __init__(self, subject: Subject, ranking: Ranking) -> None:
        self._subject, self._ranking, self._causes = subject, ranking, Causes(subject)
        self._contexts: dict[int, Context] = {}
        """By the position of their record."""

    @property
    def peaks(self) -> Ints:
        return np.array([entry["peak"] for entry in (*self._records(), *self._ranking.incidents)], np.int64)

    def add(self, run: Run) -> None:
        self._ranking.add(run)
        self._causes.add(run)

    def cut_contexts(self, runs: Sequence[Run], before: int) -> None:
        wanted = self._wanted()
        self._contexts = {place: context for place, context in self._contexts.items() if place in wanted}
        if due := [place for place in wanted if runs[0].first <= place < before and place not in self._contexts]:
            neighbourhood = Neighbourhood(runs, self._subject)
            self._contexts.update({place: neighbourhood.around(*wanted[place]) for place in due})

    def finish(self) -> tuple[dict[str, Any], dict[int, Any]]:
        """Return the lists, and the details of each record by its number."""
        ranking, examples = self._ranking, self._causes.examples
        incidents = list(map(self._incident, ranking.incidents, ranking.columns(), strict=True))
        records = [self._listed(entry) for entry in ranking.records]
        for cause, entry in examples.items():  # So that each cause leads somewhere.
            if not any(cause in listed["causes"] for listed in records):
                records.append(self._listed(entry) | {"example": True})
        for listed in (*incidents, *records):
            listed["causes"] = [cause for cause in dict.fromkeys(listed["causes"]) if cause in examples]
        wanted = self._wanted()
        numbers = {
            listed[name] for listed in (*incidents, *records) for name in ("record", "opening") if name in listed
        }
        details = {
            number: detail_of(self._contexts[number - 1], self._subject, wanted[number - 1][1])
            for number in sorted(numbers)
        }
        return {"incidents": incidents, "records": records, "causes": self._causes.panels()}, details

    def _records(self) -> list[Entries]:
        return [*self._causes.examples.values(), *map(_alone, self._ranking.records)]

    def _wanted(self) -> dict[int, tuple[Entries, list[str]]]:
        """Return what to cut around each position, and the columns that the rest of its incident is blamed on."""
        wanted: dict[int, tuple[Entries, list[str]]] = {int(entry["peak"]): (entry, []) for entry in self._records()}
        for entry, columns in zip(self._ranking.incidents, self._ranking.columns(), strict=True):
            if _starts_elsewhere(entry):
                wanted[int(entry["first"])] = _alone(entry, "first"), []
            wanted[int(entry["peak"])] = entry, [name for name, _ in columns]
        return wanted

    def _incident(self, entry: Entries, columns: Columns) -> dict[str, Any]:
        listed = self._listed(entry)
        listed["start"], listed["end"] = self._subject.on_axis(np.array([entry["start"], entry["end"]]))
        listed["causes"] += [("Columns", name) for name, _ in columns]
        if _starts_elsewhere(entry) and int(entry["first"]) in self._contexts:
            listed["opening"] = int(entry["first"]) + 1
        named = [(shortened(name, LONGEST_KEY), count) for name, count in columns]
        return listed | {"incident": int(entry["number"]), "scoring": int(entry["scoring"]), "columns": named}

    def _listed(self, entry: Entries) -> dict[str, Any]:
        context, subject = self._contexts[int(entry["peak"])], self._subject
        (moment,), record = subject.on_axis(context.moments[[context.chosen]]), context.record
        return {
            "record": int(entry["peak"]) + 1,
            "score": float(entry["score"]),
            "flagged": bool(record.flagged[0]),
            "count": int(entry["count"]),
            "moment": moment,
            "start": moment,
            "end": moment,
            "key": shortened(subject.key_names(record.fields)[0].as_py(), LONGEST_KEY) if subject.shown_keys else "",
            "reason": context.reason,
            "template": context.template,
            "causes": self._causes.of(record),
        }


def _starts_elsewhere(incident: Entries) -> bool:
    return bool(incident["peak"] - incident["first"] > NEIGHBOURING_LINES)


def _alone(entry: Entries, which: str = "peak") -> Entries:
    """Return an entry for one record of those that another stands for."""
    record = entry.copy()
    record["peak"] = record["first"] = record["last"] = entry[which]
    return record
