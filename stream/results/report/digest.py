"""All that the page needs to know about a stream of scored records, in bounded memory."""

from collections import deque
from typing import Any

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Hashes, Ints
from oddflow.core.evidence import NO_TIME
from oddflow.core.settings import Settings
from oddflow.features.feed import key_hashes
from oddflow.results.report.blame import with_columns, without_ignored
from oddflow.results.report.distribution import Distribution
from oddflow.results.report.lasting import Lasting
from oddflow.results.report.listing import Listing
from oddflow.results.report.outlier_map import OutlierMap
from oddflow.results.report.ranking import Ranking, templates_of
from oddflow.results.report.runs import Run, taken
from oddflow.results.report.scored import Coverage, Scored
from oddflow.results.report.subject import Subject
from oddflow.results.report.timeline import Timeline

_LINES_PER_STRIDE, _LONGEST_STRIDE = 30_000, 64


class Digest:
    def __init__(self, subject: Subject, ranking: Ranking, lasting: Lasting, settings: Settings) -> None:
        self._subject, self._ranking, self._lasting = subject, ranking, lasting
        self._coverage, self._timeline = Coverage(), Timeline()
        self._distribution = Distribution(settings.least_score)
        self._listing, self._map = Listing(subject, ranking), OutlierMap(subject, settings.seed)
        self._runs: deque[Run] = deque(maxlen=3)
        self._span = (np.iinfo(np.int64).max, int(NO_TIME))

    def add(self, scored: Scored, first: int) -> None:
        """Take the next run, which `first` records of the stream came before."""
        keys, moments = self._placed(scored, first)
        run = Run(without_ignored(with_columns(scored, self._subject), self._subject), first, moments, keys)
        self._runs.append(run)
        self._span = (min(self._span[0], int(moments.min())), max(self._span[1], int(moments.max())))
        self._coverage.add(scored.scores, scored.flagged)
        self._distribution.add(scored.scores, scored.flagged)
        self._timeline.add(run)
        self._listing.add(run)
        self._map.add(run, self._listing.peaks)
        self._lasting.keep_only(self._ranking.incidents["number"], up_to=int(scored.incidents.max()))
        # A record's context waits for the run after its own, which holds what followed it.
        self._listing.cut_contexts(self._runs, before=first)
        # Contexts are small and stay long, so they split the heap into gaps that no later block fits.
        pa.default_memory_pool().release_unused()

    @property
    def recent_keys(self) -> int:
        return len(pa.array(self._runs[-1].keys).unique()) if self._subject.keys else 1

    def summary(self) -> str:
        coverage, incidents, recordless = self._coverage, self._ranking.incident_count, self._lasting.recordless_count
        noun = "line" if self._subject.is_log else "record"
        records = _counted(coverage.records, noun)
        if not coverage.scored:
            return f"None of the {records} has a score: there were too few to tell what is normal."
        flagged = records if coverage.only_flagged else f"{coverage.flagged:,} of {records}"
        flagged += " in this file" * coverage.only_flagged
        grouped = f", in {_counted(incidents, 'incident')}" if incidents else ""
        told = f"{flagged} {'was' if coverage.flagged == 1 else 'were'} flagged{grouped}."
        told = told if coverage.flagged else f"Nothing was flagged in {records}."
        further = f"{_counted(recordless, 'more incident' if incidents else 'incident')}, such as a silence,"
        return f"{told} {further} had no flagged {noun}." if recordless else told

    def finish(self) -> tuple[dict[str, Any], dict[int, Any]]:
        """Return what the page shows at once, and the details of each listed record by its number."""
        coverage, timeline, subject = self._coverage, self._timeline, self._subject
        self._listing.cut_contexts(self._runs, before=self._runs[-1].stop)
        lists, details = self._listing.finish()
        span = subject.on_axis(np.array(self._span))
        data = {
            "isLog": subject.is_log,
            "isTimed": subject.is_timed,
            "keyed": bool(subject.shown_keys),
            "onlyFlagged": coverage.only_flagged,
            "ranked": coverage.ranked,
            "counts": {
                "records": coverage.records,
                "scored": coverage.scored,
                "flagged": coverage.flagged,
                "incidents": self._ranking.incident_count + self._lasting.recordless_count,
            },
            "span": span,
            "timeline": {
                "moments": subject.on_axis(timeline.moments),
                "scores": timeline.scores.tolist(),
                "flagged": timeline.flagged.tolist(),
                "records": timeline.records.tolist(),
            },
            "distribution": self._distribution.drawing(partial=coverage.only_flagged or coverage.ranked),
            "map": self._map.drawing(),
        }
        lists["incidents"] = self._lasting.completed(lists["incidents"], subject, span[1], self._runs[-1].stop)
        return data | lists, details

    def _placed(self, scored: Scored, first: int) -> tuple[Hashes, Ints]:
        """Return the key and the moment of each record."""
        subject = self._subject
        rows = self._lines_to_date(scored) if subject.is_log and not subject.keys else None
        fields = (scored if rows is None else taken(scored, rows)).having(subject.placing_columns)
        keys = key_hashes(fields if rows is None else scored.fields, subject.keys)
        if not subject.is_timed:
            return keys, first + 1 + np.arange(len(scored))
        times = np.full(len(scored), NO_TIME)
        times[slice(None) if rows is None else rows] = subject.times(fields)
        missing = times == NO_TIME
        if missing.any():  # A record without a time takes that of the one before, so that it still appears.
            times = np.append(self._runs[-1].moments[-1] if self._runs else times[missing.argmin()], times)
            times = times[np.maximum.accumulate(np.where(missing, 0, np.arange(1, len(times))))]
        return keys, times

    def _lines_to_date(self, scored: Scored) -> Ints:
        """Finding a line's time costs half as much as scoring it, and a long log's chart cannot part close lines."""
        dated = scored.flagged.copy()
        dated[:: min(1 + self._coverage.records // _LINES_PER_STRIDE, _LONGEST_STRIDE)] = True
        dated[self._ranking.contenders(scored.scores, templates_of(scored.words))] = dated[-1] = True
        return np.flatnonzero(dated)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
