"""Score inputs to their end and write the result."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from oddflow.connectors.inputs import Inputs
from oddflow.connectors.outputs import Sink, open_sink
from oddflow.connectors.rejects import Rejects
from oddflow.fitting import first_pass, fit_model
from oddflow.loop import ScoredBlock, as_records, score_blocks
from oddflow.model_file import open_model
from oddflow.settings import Settings
from oddflow.tally import Tally
from oddflow.top import highest

if TYPE_CHECKING:
    from oddflow.report.builder import Report


class ScoreJob:
    """Other threads may read `inputs` and `tally` while it runs."""

    def __init__(self, paths: Sequence[str], settings: Settings) -> None:
        self.settings = settings
        self._paths = paths
        self.model = open_model(settings)
        self.tally = Tally(settings)
        self.rejects = Rejects(rejects_path(settings))
        self.inputs = Inputs(paths, format=settings.format, chunk_rows=settings.chunk_rows, rejects=self.rejects)

    def run(self, writing: contextlib.AbstractContextManager[object] | None = None) -> None:
        """`writing` is entered around each write, so that a progress line can get out of the way."""
        settings = self.settings
        with self.rejects, self._open_report() as report, self.open_output() as sink:
            if settings.two_pass:
                self.model = fit_model(first_pass(self._paths, settings), settings, self.inputs.files)
            for part in self.shaped(self._counted(score_blocks(self.inputs, self.model), report)):
                with writing or contextlib.nullcontext():
                    sink.write(part.block, part.verdicts)

    def open_output(self) -> Sink:
        settings = self.settings
        return open_sink(settings.output, to=settings.to, inputs=self.inputs.files, ranked=bool(settings.top))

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

    def _open_report(self) -> "contextlib.AbstractContextManager[Report | None]":
        if not self.settings.report:
            return contextlib.nullcontext()
        from oddflow.report.builder import Report

        return Report(self.settings, self.inputs.files)

    def _counted(self, scored: Iterable[ScoredBlock], report: "Report | None") -> Iterator[ScoredBlock]:
        for part in scored:
            self.tally.add(part.verdicts)
            if report:
                report.add(part.block, part.verdicts)
            yield part

    def _selected(self, scored: Iterable[ScoredBlock]) -> Iterator[ScoredBlock]:
        for part in scored:
            if part.events is not None:
                yield as_records(part.events)
            else:
                yield part.flagged() if self.settings.only_anomalies else part
        if self.settings.incidents:
            self.model.incidents.finish()
            yield as_records(self.model.incidents.events())


def rejects_path(settings: Settings) -> Path | None:
    if settings.rejects:
        return Path(settings.rejects).expanduser()
    if settings.output in (None, "-"):
        return None
    output = Path(settings.output or "").expanduser()
    is_device = output.exists() and (not output.is_file() or output.parts[:2] == ("/", "dev"))
    return None if is_device else output.with_name(f"{output.name}.rejected.jsonl")
