"""Score inputs to their end and write the result."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sinks.outputs import Sink, open_sink
from oddflow.connectors.sources.inputs import Inputs
from oddflow.connectors.storage.marks import Position
from oddflow.core.settings import Settings
from oddflow.model.model import Model
from oddflow.run.fitting import can_reread, first_pass, refitting
from oddflow.run.inputs import open_inputs
from oddflow.run.loop import Loop, ScoredBlock
from oddflow.run.model_file import open_model
from oddflow.run.paths import check_paths
from oddflow.run.selection import selected

if TYPE_CHECKING:
    from oddflow.results.report.builder import Report

type Writing = contextlib.AbstractContextManager[object] | None
"""Entered around each write, so that a progress line can get out of the way."""


class ScoreJob:
    """Other threads may read `inputs` and `tally` while it runs."""

    fits_every_table = False

    def __init__(
        self, paths: Sequence[str], settings: Settings, written: Mapping[str, str | None] | None = None
    ) -> None:
        """`written` has the further paths that a subclass writes, by their options."""
        self.settings, self._paths = settings, paths
        self.rejects = Rejects.beside(settings.output, settings.rejects)
        self.inputs = self._open_inputs(None)
        check_paths(settings, self.inputs.files, written)
        reread = functools.partial(first_pass, paths, settings)
        improve = refitting(settings, reread, self.inputs.files, any_table=self.fits_every_table)
        if settings.two_pass:
            reread()  # A pipe is refused before any of it is read.
        self.loop = Loop(open_model(settings), improve=improve if can_reread(self.inputs) else None)
        self.tally = self.loop.tally
        self._checkpoints = None
        if settings.state:
            from oddflow.jobs.resumable import Checkpoints

            self._checkpoints = Checkpoints(settings, self.loop, self.rejects)
            self.inputs = self._checkpoints.resume(self.inputs, self._open_inputs)

    @property
    def model(self) -> Model:
        return self.loop.model

    def run(self, writing: Writing = None) -> None:
        checkpoints = self._checkpoints
        with checkpoints or contextlib.nullcontext():
            if checkpoints and checkpoints.is_done:
                return
            scored: Iterator[ScoredBlock] = iter(())
            with self.rejects, self._open_report() as report:
                try:
                    with self.open_output() as sink:
                        scored = _reported(
                            checkpoints.scored(self.inputs, sink) if checkpoints else self.scored(), report
                        )
                        write(sink, self.shaped(scored), writing)
                        if checkpoints:
                            checkpoints.finish(self.inputs, sink)
                except BrokenPipeError:
                    # Whoever read the records has seen enough, but the exit status and the report speak of all.
                    if checkpoints or not (report or self.settings.fail_on_anomaly):
                        raise
                    for _ in scored:
                        if self.tally.flagged and not report:
                            break

    def open_output(self) -> Sink:
        settings = self.settings
        if self._checkpoints:
            return self._checkpoints.open_output(self.inputs)
        return open_sink(settings.output, to=settings.to, inputs=self.inputs.files, ranked=bool(settings.top))

    def progress(self) -> tuple[int, str]:
        return self.tally.records, f"{self.tally.flagged:,} flagged"

    def scored(self) -> Iterator[ScoredBlock]:
        return self.loop.overlapping(self.inputs)

    def shaped(self, scored: Iterable[ScoredBlock]) -> Iterator[ScoredBlock]:
        """Turn all scored records into what is written."""
        return selected(scored, self.settings)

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


def write(sink: Sink, parts: Iterable[ScoredBlock], writing: Writing) -> None:
    for part in parts:
        with writing or contextlib.nullcontext():
            sink.write(part.block, part.verdicts)


def _reported(scored: Iterable[ScoredBlock], report: Report | None) -> Iterator[ScoredBlock]:
    for part in scored:
        if report and len(part.block):
            report.add(part)
        yield part
