"""All that the page needs to know about a stream of scored records, in bounded memory."""

from collections import deque
from typing import Any

import numpy as np

from oddflow.core.arrays import Ints
from oddflow.core.evidence import NO_TIME
from oddflow.core.settings import Settings
from oddflow.features.feed import key_hashes
from oddflow.results.report.causes import Causes
from oddflow.results.report.context import Context, Neighbourhood, log_detail, table_detail
from oddflow.results.report.distribution import Distribution
from oddflow.results.report.outlier_map import OutlierMap
from oddflow.results.report.page import shortened
from oddflow.results.report.ranking import Entries, Ranking
from oddflow.results.report.runs import Run, column_names, taken
from oddflow.results.report.scored import NO_INCIDENT, Coverage, Scored
from oddflow.results.report.silences import Silences
from oddflow.results.report.subject import LONGEST_KEY, NamedColumns, Subject
from oddflow.results.report.timeline import Timeline

_LINES_PER_STRIDE, _LONGEST_STRIDE = 30_000, 64


class Digest:
    def __init__(self, subject: Subject, ranking: Ranking, silences: Silences, settings: Settings) -> None:
        self._subject, self._ranking, self._silences = subject, ranking, silences
        self._coverage, self._timeline = Coverage(), Timeline()
        self._distribution = Distribution(settings.least_score)
        self._causes, self._map = Causes(subject), OutlierMap(subject, settings.seed)
        self._runs: deque[Run] = deque(maxlen=3)
        self._contexts: dict[int, Context] = {}
        self._named = NamedColumns([])
        self._span = (np.iinfo(np.int64).max, int(NO_TIME))

    def add(self, scored: Scored) -> None:
        run = self._placed(scored)
        self._runs.append(run)
        self._named = NamedColumns(list(filter(self._subject.shows, column_names(scored))))
        self._span = (min(self._span[0], int(run.moments.min())), max(self._span[1], int(run.moments.max())))
        self._coverage.add(scored.scores, scored.flagged)
        self._distribution.add(scored.scores, scored.flagged)
        self._timeline.add(run)
        self._ranking.add(run)
        self._causes.add(scored, self._named)
        self._map.add(run, self._ranking.peaks)
        # A record's context waits for the run after its own, which holds what followed it.
        self._cut_contexts(before=run.first)

    def summary(self) -> str:
        count = self._silences.count
        return self._what_was_flagged() + f" A key fell silent {'once' if count == 1 else f'{count:,} times'}." * bool(
            count
        )

    def _what_was_flagged(self) -> str:
        coverage, incidents = self._coverage, self._ranking.incident_count
        noun = "line" if self._subject.is_log else "record"
        records = f"{coverage.records:,} {noun}{'s' * (coverage.records != 1)}"
        if not coverage.scored:
            return f"None of the {records} has a score: there were too few to tell what is normal."
        if not coverage.flagged:
            return f"Nothing was flagged in {records}."
        flagged = records if coverage.only_flagged else f"{coverage.flagged:,} of {records}"
        grouped = f", in {incidents:,} incident{'s' * (incidents != 1)}" if incidents else ""
        return f"{flagged} {'was' if coverage.flagged == 1 else 'were'} flagged{grouped}."

    def finish(self) -> tuple[dict[str, Any], dict[int, Any]]:
        """Return what the page shows at once, and the details of each listed record by its number."""
        self._cut_contexts(before=self._coverage.records)
        coverage, timeline, subject = self._coverage, self._timeline, self._subject
        drawing = self._map.drawing()
        if "moments" in drawing:
            drawing["moments"] = self._on_axis(drawing["moments"])
        data = {
            "isLog": subject.is_log,
            "isTimed": subject.is_timed,
            "keyed": bool(subject.keys),
            "onlyFlagged": coverage.only_flagged,
            "ranked": coverage.ranked,
            "counts": {
                "records": coverage.records,
                "scored": coverage.scored,
                "flagged": coverage.flagged,
                "incidents": self._ranking.incident_count + self._silences.count,
            },
            "span": self._on_axis(np.array(self._span)),
            "timeline": {
                "moments": self._on_axis(timeline.moments),
                "scores": timeline.scores.tolist(),
                "flagged": timeline.flagged.tolist(),
                "records": timeline.records.tolist(),
            },
            "distribution": self._distribution.drawing(partial=coverage.only_flagged or coverage.ranked),
            "incidents": [
                *map(self._listed, self._ranking.incidents),
                *self._silences.listed(self._on_axis(np.array(self._span))[1], timed=subject.is_timed),
            ],
            "records": list(map(self._listed, self._ranking.records)),
            "causes": self._causes.panels(),
            "map": drawing,
        }
        detail = log_detail if subject.is_log else table_detail
        return data, {
            peak + 1: detail(context, subject) | {"moments": self._on_axis(context.moments[context.shown])}
            for peak, context in sorted(self._contexts.items())
        }

    def _placed(self, scored: Scored) -> Run:
        subject, first = self._subject, self._coverage.records
        rows = self._lines_to_date(scored) if subject.is_log and not subject.keys else None
        fields = (scored if rows is None else taken(scored, rows)).having(subject.placing_columns)
        keys = key_hashes(fields if rows is None else scored.fields, subject.keys)
        if not subject.is_timed:
            return Run(scored, first, first + 1 + np.arange(len(scored)), keys)
        times = np.full(len(scored), NO_TIME)
        times[slice(None) if rows is None else rows] = subject.times(fields)
        missing = times == NO_TIME
        if missing.any():  # A record without a time takes that of the one before, so that it still appears.
            times = np.append(self._runs[-1].moments[-1] if self._runs else times[missing.argmin()], times)
            times = times[np.maximum.accumulate(np.where(missing, 0, np.arange(1, len(times))))]
        return Run(scored, first, times, keys)

    def _lines_to_date(self, scored: Scored) -> Ints:
        """Finding a line's time costs half as much as scoring it, and a long log's chart cannot part close lines."""
        dated = scored.flagged.copy()
        dated[:: min(1 + self._coverage.records // _LINES_PER_STRIDE, _LONGEST_STRIDE)] = True
        dated[self._ranking.contenders(scored.scores)] = dated[-1] = True
        return np.flatnonzero(dated)

    def _cut_contexts(self, before: int) -> None:
        entries = {int(entry["peak"]): entry for entry in (*self._ranking.records, *self._ranking.incidents)}
        self._contexts = {peak: context for peak, context in self._contexts.items() if peak in entries}
        if due := [peak for peak in entries if peak < before and peak not in self._contexts]:
            neighbourhood = Neighbourhood(self._runs, self._subject, self._named)
            self._contexts.update(zip(due, neighbourhood.around([entries[peak] for peak in due]), strict=True))

    def _listed(self, entry: Entries) -> dict[str, Any]:
        context = self._contexts[int(entry["peak"])]
        moment, start, end = self._on_axis(np.array([context.moments[context.chosen], entry["start"], entry["end"]]))
        record = context.rows.fields.slice(context.chosen, 1)
        return {
            "incident": None if entry["number"] == NO_INCIDENT else int(entry["number"]),
            "record": int(entry["peak"]) + 1,
            "score": float(entry["score"]),
            "flagged": bool(context.rows.flagged[context.chosen]),
            "count": int(entry["count"]),
            "moment": moment,
            "start": start,
            "end": end,
            "key": shortened(self._subject.key_names(record)[0].as_py(), LONGEST_KEY) if self._subject.keys else "",
            "reason": context.reason,
            "template": context.template,
        }

    def _on_axis(self, moments: Ints) -> list[int]:
        """Times become milliseconds, which is what a browser counts in."""
        return list((moments // 10**6 if self._subject.is_timed else moments).tolist())
