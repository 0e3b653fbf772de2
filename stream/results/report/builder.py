"""Take scored records as they pass, keep a bounded digest of them, and write the page at the end."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from oddflow.connectors.block import Block
from oddflow.connectors.storage.locations import Location
from oddflow.core.errors import UsageError
from oddflow.core.events import events_table
from oddflow.core.settings import Settings
from oddflow.results.report.digest import Digest
from oddflow.results.report.page import check_target, named_inputs, write_page
from oddflow.results.report.ranking import Ranking
from oddflow.results.report.runs import Gatherer
from oddflow.results.report.scored import NO_INCIDENT, Scored
from oddflow.results.report.silences import Silences
from oddflow.results.report.subject import Subject
from oddflow.run.loop import ScoredBlock


class Report:
    """Writes the page to `settings.report` when its `with` block succeeds."""

    def __init__(self, settings: Settings, inputs: Sequence[Location]) -> None:
        if settings.report == (settings.output or "-"):
            raise UsageError("the report and the scored records cannot go to the same place")
        check_target(settings.report, inputs)
        self._settings, self._title = settings, named_inputs(inputs)
        self._gatherer = Gatherer()
        self._digest: Digest | None = None
        self._ranking, self._silences = Ranking(), Silences()
        self._records = 0
        self._source: str | None = None
        self.summary = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is not None:
            return
        for scored in self._gatherer.rest():
            self._take(scored)
        data, details = self._digest.finish() if self._digest else (None, None)
        self.summary = self._digest.summary() if self._digest else "There are no records."
        write_page(self._settings.report, "report", self._title, self.summary, data, details)

    def add(self, scored_block: ScoredBlock) -> None:
        """Take the next records. For a block of a scored file, `verdicts` are its own fields."""
        block, verdicts, events, *_ = scored_block
        if events:
            self._silences.add(events_table(events))
        part = Scored.of(block.fields, verdicts)
        if verdicts is block.fields:
            self._notice_restarts(block, part)
        self._records += len(part)
        for scored in self._gatherer.add(part):
            self._take(scored)

    def _notice_restarts(self, block: Block, part: Scored) -> None:
        """Files that were scored one by one each have an incident 1, and these are not the same incident."""
        rows = np.flatnonzero(part.incidents != NO_INCIDENT)
        sources = block.sources[rows]
        for row in rows[sources != np.append(np.array([self._source], object), sources[:-1])].tolist():
            if part.incidents[row] == 1 and self._source is not None:
                self._ranking.restart(self._records + row)
            self._source = block.sources[row]

    def _take(self, scored: Scored) -> None:
        if self._digest is None:
            self._digest = Digest(
                Subject(scored.unpacked(), self._settings), self._ranking, self._silences, self._settings
            )
        self._digest.add(scored)
