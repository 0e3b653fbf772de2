"""Score inputs to their end and write the result."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from oddflow.connectors.inputs import Inputs
from oddflow.connectors.outputs import open_sink
from oddflow.connectors.rejects import Rejects
from oddflow.loop import ScoredBlock, score_blocks
from oddflow.model import Model
from oddflow.settings import Settings
from oddflow.tally import Tally
from oddflow.top import highest


class ScoreJob:
    """Other threads may read `inputs` and `tally` while it runs."""

    def __init__(self, paths: Sequence[str], settings: Settings) -> None:
        self.settings = settings
        self.model = Model(settings)
        self.tally = Tally(settings)
        self.rejects = Rejects(_rejects_path(settings))
        self.inputs = Inputs(paths, format=settings.format, chunk_rows=settings.chunk_rows, rejects=self.rejects)

    def run(self, writing: contextlib.AbstractContextManager[object] | None = None) -> None:
        """`writing` is entered around each write, so that a progress line can get out of the way."""
        settings = self.settings
        with self.rejects, open_sink(settings.output, to=settings.to, inputs=self.inputs.files) as sink:
            scored = self._selected(score_blocks(self.inputs, self.model))
            for block, verdicts in highest(scored, settings.top) if settings.top else scored:
                with writing or contextlib.nullcontext():
                    sink.write(block, verdicts)

    def describe(self) -> list[str]:
        return [
            *(f"input: {line}" for line in self.inputs.describe()),
            *self.model.describe(),
            *self.tally.describe(self.model.incidents.opened, self.rejects.count),
            *self.rejects.describe(),
        ]

    def _selected(self, scored: Iterable[ScoredBlock]) -> Iterator[ScoredBlock]:
        for part in scored:
            self.tally.add(part.verdicts)
            if self.settings.only_anomalies:
                yield part.take(np.flatnonzero(part.verdicts["is_anomaly"].to_numpy()))
            else:
                yield part


def _rejects_path(settings: Settings) -> Path | None:
    if settings.rejects:
        return Path(settings.rejects).expanduser()
    if settings.output in (None, "-"):
        return None
    output = Path(settings.output or "").expanduser()
    is_device = output.exists() and (not output.is_file() or output.parts[:2] == ("/", "dev"))
    return None if is_device else output.with_name(f"{output.name}.rejected.jsonl")
