"""Take scored records as they pass, keep a bounded digest of them, and write the page at the end."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from oddflow.connectors.block import Block
from oddflow.connectors.storage.locations import Location
from oddflow.core.settings import Settings
from oddflow.results.report.bands import bands_of
from oddflow.results.report.digest import Digest
from oddflow.results.report.lasting import Lasting
from oddflow.results.report.page import check_target, named_inputs, write_page
from oddflow.results.report.ranking import Ranking
from oddflow.results.report.runs import Gatherer
from oddflow.results.report.scored import NO_INCIDENT, Scored
from oddflow.results.report.subject import Subject
from oddflow.run.loop import ScoredBlock

_SCRIPTS = ("moments", "timeline", "list", "search", "detail", "courses", "causes", "thresholds", "map", "report")
_PARTS = ("report.html", "report.css", *(f"{name}.js" for name in _SCRIPTS))


class Draft:
    """A page in the making, about the records of a stream that follow the first `records_before`."""

    def __init__(self, settings: Settings, records_before: int = 0) -> None:
        self._settings = settings
        self._gatherer, self._ranking, self._lasting = Gatherer(), Ranking(), Lasting()
        self._digest: Digest | None = None
        self.records = self._digested = records_before
        self._source: str | None = None
        self._is_from_file = False

    def add(self, part: ScoredBlock) -> None:
        """Take the next records. For a block of a scored file, the `verdicts` are its own fields."""
        bands = bands_of(part.observation.expected if part.observation else None)
        scored = Scored.of(part.block.fields, part.verdicts, part.findings, bands)
        self._lasting.add(part, scored.incidents[scored.flagged])
        if part.verdicts is part.block.fields:
            self._is_from_file = True
            self._notice_restarts(part.block, scored)
        self.records += len(scored)
        for run in self._gatherer.add(scored):
            self._take(run)

    def write(self, title: str, note: str | None = None) -> str:
        """Write the page, and return its summary. The draft takes no more records after that."""
        for run in self._gatherer.rest():
            self._take(run)
        data, details = self._digest.finish() if self._digest else (None, None)
        summary = self._digest.summary() if self._digest else "There are no records."
        write_page(self._settings.report, _PARTS, title, summary, data and data | {"note": note}, details)
        return summary

    def _notice_restarts(self, block: Block, scored: Scored) -> None:
        """Files that were scored one by one each have an incident 1, and these are not the same incident."""
        rows = np.flatnonzero(scored.incidents != NO_INCIDENT)
        sources = block.sources[rows]
        for row in rows[sources != np.append(np.array([self._source], object), sources[:-1])].tolist():
            if scored.incidents[row] == 1 and self._source is not None:
                self._ranking.restart(self.records + row)
            self._source = block.sources[row]

    def _take(self, run: Scored) -> None:
        if self._digest is None:
            # A model has checked its settings already, and a page must not stop it.
            subject = Subject(run.unpacked(), self._settings, strict=self._is_from_file)
            self._digest = Digest(subject, self._ranking, self._lasting, self._settings)
        self._digest.add(run, self._digested)
        self._digested, self._gatherer.keys = self._digested + len(run), self._digest.recent_keys


class Report:
    """Writes the page to `settings.report` when its `with` block succeeds."""

    def __init__(self, settings: Settings, inputs: Sequence[Location]) -> None:
        check_target(settings.report)
        self._draft, self._title = Draft(settings), named_inputs(inputs)
        self.summary = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            self.summary = self._draft.write(self._title)

    def add(self, part: ScoredBlock) -> None:
        self._draft.add(part)
