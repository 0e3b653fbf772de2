"""Score inputs to their end and write the result."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sinks.outputs import Sink, open_sink
from oddflow.connectors.sources.inputs import Inputs
from oddflow.connectors.storage.marks import Position
from oddflow.core.settings import Settings
from oddflow.run.fitting import first_pass, fit_model
from oddflow.run.inputs import open_inputs
from oddflow.run.loop import ScoredBlock, as_records, score_blocks
from oddflow.run.model_file import open_model
from oddflow.run.tally import Tally
from oddflow.run.top import highest

if TYPE_CHECKING:
    from oddflow.results.report.builder import Report


class ScoreJob:
    """Other threads may read `inputs` and `tally` while it runs."""

    def __init__(self, paths: Sequence[str], settings: Settings) -> None:
        self.settings = settings
        self._paths = paths
        self.model = open_model(settings)
        self.tally = Tally(settings)
        self.rejects = Rejects.beside(settings.output, settings.rejects)
        self.inputs = self._open_inputs(None)
        self._checkpoints = None
        if settings.state:
            from oddflow.jobs.resumable import Checkpoints

            self._checkpoints = Checkpoints(settings, self.model, self.tally, self.rejects)
            self.inputs = self._checkpoints.resume(self.inputs, self._open_inputs)

    def run(self, writing: contextlib.AbstractContextManager[object] | None = None) -> None:
        """`writing` is entered around each write, so that a progress line can get out of the way."""
        settings, checkpoints = self.settings, self._checkpoints
        with checkpoints or contextlib.nullcontext():
            if checkpoints and checkpoints.is_done:
                return
            with self.rejects, self._open_report() as report, self.open_output() as sink:
                if settings.two_pass and not self.model.started:
                    self.model = fit_model(first_pass(self._paths, settings), settings, self.inputs.files)
                if checkpoints:
                    scored = checkpoints.score_blocks(self.inputs, self.model, sink)
                else:
                    scored = score_blocks(self.inputs, self.model)
                for part in self.shaped(self._counted(scored, report)):
                    with writing or contextlib.nullcontext():
                        sink.write(part.block, part.verdicts)
                if checkpoints:
                    checkpoints.finish(self.model, sink)

    def open_output(self) -> Sink:
        settings = self.settings
        if self._checkpoints:
            return self._checkpoints.open_output(self.inputs)
        return open_sink(settings.output, to=settings.to, inputs=self.inputs.files, ranked=bool(settings.top))

    def progress(self) -> tuple[int, str]:
        return self.tally.records, f"{self.tally.flagged:,} flagged"

    def shaped(self, scored: Iterable[ScoredBlock]) -> Iterator[ScoredBlock]:
        """Turn all scored records into what is written."""
        selected = self._selected(scored)
        return highest(selected, self.settings.top) if self.settings.top else selected

    def describe(self) -> list[str]:
        return [
            *(f"input: {line}" for line in self.inputs.describe()),
            *self.model.describe(),
            *self.tally.describe(self.model.threshold, self.model.incidents.opened, self.rejects.count),
            *self.rejects.describe(),
        ]

    def _open_inputs(self, resume: Position | None) -> Inputs:
        return open_inputs(self._paths, self.settings, self.rejects, resume)

    def _open_report(self) -> contextlib.AbstractContextManager[Report | None]:
        if not self.settings.report:
            return contextlib.nullcontext()
        from oddflow.results.report.builder import Report

        return Report(self.settings, self.inputs.files)

    def _counted(self, scored: Iterable[ScoredBlock], report: Report | None) -> Iterator[ScoredBlock]:
        for part in scored:
            self.tally.add(part.verdicts)
            if report:
                report.add(part.block, part.verdicts, part.events)
            yield part

    def _selected(self, scored: Iterable[ScoredBlock]) -> Iterator[ScoredBlock]:
        for part in scored:
            if self.settings.incidents:
                yield as_records(part.events)
            else:
                yield part.flagged() if self.settings.only_anomalies else part
        if self.settings.incidents:
            self.model.incidents.finish()
            yield as_records(self.model.incidents.events())
