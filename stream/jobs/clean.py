"""Write the inputs without their anomalies, or with their outlying values clipped."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.connectors.sinks.outputs import Sink, open_sink
from oddflow.core.background import run_ahead
from oddflow.core.errors import OddflowError
from oddflow.core.settings import Settings
from oddflow.features.roles import Role, infer_roles
from oddflow.features.sample import Sampler
from oddflow.features.warm_up import WARM_UP_ROWS, WarmUp
from oddflow.jobs.score import ScoreJob, Writing
from oddflow.run.fitting import can_reread, fill_sampler, first_pass
from oddflow.run.loop import ScoredBlock
from oddflow.run.quartiles import Clipper, quartiles_of
from oddflow.run.stretches import fitted_in_stretches

_SAMPLE_CELLS = 1 << 21
_LONGEST_WAIT = 1 << 18


class _CleanJob(ScoreJob):
    def open_output(self) -> Sink:
        """The records keep the form that they came in."""
        return open_sink(self.settings.output, to=self.settings.to, inputs=self.inputs.files, as_input=True)


class DropJob(_CleanJob):
    """A table is fitted before it is judged, since a row must not go merely because a new part of the data began."""

    fits_every_table = True

    def __init__(self, paths: Sequence[str], settings: Settings, dropped: str | None) -> None:
        super().__init__(paths, settings, {"--dropped": dropped})
        self._dropped_path = dropped
        self.model.judges_stream = False

    def run(self, writing: Writing = None) -> None:
        path = self._dropped_path
        self._dropped = open_sink(path, to=None, inputs=self.inputs.files) if path else None
        with self._dropped or contextlib.nullcontext():
            super().run(writing)

    def scored(self) -> Iterator[ScoredBlock]:
        if can_reread(self.inputs) or self.model.started:
            return super().scored()
        return run_ahead(fitted_in_stretches(run_ahead(self.inputs), self.loop))

    def shaped(self, scored: Iterable[ScoredBlock]) -> Iterator[ScoredBlock]:
        for part in scored:
            if self._dropped:
                self._dropped.write(*part.flagged()[:2])
            kept = np.flatnonzero(~part.verdicts["is_anomaly"].to_numpy())
            yield _bare(part.block if len(kept) == len(part.block) else part.block.take(kept))

    def describe(self) -> list[str]:
        where = f", written to {self._dropped_path}" if self._dropped_path else ""
        kept = self.tally.records - self.tally.flagged
        return [*super().describe(), f"cleaned: {kept:,} records kept, {self.tally.flagged:,} dropped{where}"]


class ClipJob(_CleanJob):
    """The bounds come from a model, or else from all of the files, or else from what a pipe has brought so far."""

    def __init__(self, paths: Sequence[str], settings: Settings, reach: float) -> None:
        super().__init__(paths, settings)
        self._clipper = Clipper(reach)

    def run(self, writing: Writing = None) -> None:
        with self.rejects, self.open_output() as sink:
            for block in run_ahead(map(self._clipper.clip, self._aimed())):
                self.tally.records += len(block)
                self.tally.flagged = self._clipper.changed_records
                with writing or contextlib.nullcontext():
                    sink.write(*_bare(block)[:2])

    def describe(self) -> list[str]:
        return [
            *(f"input: {line}" for line in self.inputs.describe()),
            *self._clipper.describe(),
            *self.rejects.describe(),
            f"cleaned: {self.tally.records:,} records, {self.tally.flagged:,} of them changed",
        ]

    def _aimed(self) -> Iterator[Block]:
        """Yield the blocks, each once the clipper has the bounds for it."""
        if self.settings.model:
            if not self.model.quartiles:
                raise OddflowError(f"{self.settings.model} has no columns of numbers to take bounds from")
            self._clipper.aim(self.model.quartiles)
            yield from map(self.model.admit, self.inputs)
            return
        warm_up = WarmUp()
        blocks = warm_up.fill(self.inputs)
        sampler = self._new_sampler(warm_up.table())
        if can_reread(self.inputs):
            fill_sampler(sampler, run_ahead(first_pass(self._paths, self.settings)), self.inputs.files)
            self._aim(sampler.sample())
            yield from blocks
        else:
            self._aim(warm_up.table())
            yield from self._following(blocks, sampler)

    def _new_sampler(self, warm_up: pa.Table) -> Sampler:
        roles = infer_roles(warm_up, self.settings, complete=len(warm_up) > 0)
        self._numbers = roles.named(Role.NUMBER)
        self._others = [name for name in roles.by_column if name not in self._numbers]
        if len(warm_up) and not self._numbers:
            raise OddflowError("nothing to clip: no column holds measured numbers; name some with --columns")
        rows = max(self.settings.sample_rows, _SAMPLE_CELLS // max(4, len(self._numbers)))
        return Sampler(rows, self.settings.seed, unwanted=self._others)

    def _aim(self, sample: pa.Table) -> None:
        known = {*self._numbers, *self._others}
        late = sample.select([name for name in sample.column_names if name not in known])
        late_numbers = infer_roles(late, self.settings, complete=False).named(Role.NUMBER)
        self._clipper.aim(quartiles_of(sample, self._numbers + late_numbers))

    def _following(self, blocks: Iterable[Block], sampler: Sampler) -> Iterator[Block]:
        """Move the bounds at fixed record counts, so that they do not depend on how the stream is cut."""
        move_at = 2 * WARM_UP_ROWS
        for block in blocks:
            while True:
                part = block.slice(0, move_at - sampler.records)
                yield part
                sampler.add(part.fields, 0, sampler.records)
                if sampler.records == move_at:
                    self._aim(sampler.sample())
                    move_at += min(move_at, _LONGEST_WAIT)
                if not len(block := block.slice(len(part), len(block))):
                    break


def _bare(block: Block) -> ScoredBlock:
    return ScoredBlock(block, block.records.select([]))
