"""Cluster inputs of any size: one pass takes a uniform sample to fit, and another places every record."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Self

import numpy as np
import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.connectors.formats.replacing import with_numbers
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sinks.outputs import Sink, open_sink
from oddflow.connectors.storage.locations import shown
from oddflow.core.arrays import Ints
from oddflow.core.background import run_ahead
from oddflow.core.errors import OddflowError, UsageError
from oddflow.core.settings import Settings
from oddflow.detectors.partition import NOISE
from oddflow.features.roles import listed
from oddflow.features.sample import Sampler
from oddflow.features.warm_up import WarmUp
from oddflow.jobs.cluster import summary
from oddflow.jobs.cluster.clustering import NO_VALUES, Clustering, Placed
from oddflow.jobs.cluster.label_files import LABEL_COLUMN, holds_labels, read_labels
from oddflow.jobs.cluster.labels import Spreading, certainty_of_cluster
from oddflow.jobs.cluster.methods import Method
from oddflow.jobs.cluster.shortlist import Shortlist
from oddflow.jobs.cluster.space import Space
from oddflow.run.fitting import fill_sampler, first_pass
from oddflow.run.inputs import open_inputs
from oddflow.run.loop import ScoredBlock
from oddflow.run.paths import check_paths

type Watch = contextlib.AbstractContextManager[contextlib.AbstractContextManager[object] | None]

# A block is cut so that its distances to all centres stay within this many values.
_DISTANCES_AT_ONCE = 1 << 21


class ClusterJob:
    def __init__(self, paths: Sequence[str], settings: Settings) -> None:
        self.settings, self._own = settings, settings.cluster
        self._method = Method(settings)
        self.inputs = first_pass(paths, settings)
        """Those of the current pass."""
        self.rejects = Rejects.beside(settings.output, settings.rejects)
        self._second_pass = open_inputs(paths, settings, self.rejects)
        self._labels = [read_labels(path, settings.label) for path in self._own.labels]
        self._check_outputs()
        self._spreading: Spreading | None = None
        self.records = self._labelled = 0

    def run(self, watched: Callable[[Self], Watch] = lambda _: contextlib.nullcontext()) -> None:
        """Each pass runs inside `watched(job)`, whose value, if any, is entered around each write."""
        settings, own = self.settings, self._own
        with self.rejects, contextlib.ExitStack() as files:
            output = files.enter_context(self._open(settings.output, settings.to))
            centres, representatives, doubtful = (
                files.enter_context(self._open(path)) if path else None
                for path in (own.centres, own.representatives, own.label_next)
            )
            with watched(self):
                self._fit()
            self.inputs, self.records = self._second_pass, 0
            with watched(self) as writing:
                for part in run_ahead(self._placed_blocks()):
                    with writing or contextlib.nullcontext():
                        _write(output, [] if own.compare else [part])
            if own.compare:
                _write(output, [summary.comparison_table(self._clustering)])
            if centres:
                _write(centres, [summary.centres_table(self._clustering, self._sizes)])
            if representatives:
                _write(representatives, self._representatives)
            if doubtful:
                _write(doubtful, self._doubtful)
        if settings.report:
            summary.draw_report(
                settings.report, self._method, self._clustering, self._sizes, self.records, self.inputs.files
            )

    def progress(self) -> tuple[int, str]:
        return self.records, f"pass {1 + (self.inputs is self._second_pass)} of 2"

    def describe(self) -> list[str]:
        sizes = [f"{size:,}" for size in self._sizes]
        lines = [
            *(f"input: {line}" for line in self.inputs.describe()),
            *self._clustering.space.describe(),
            f"method: {self._method.describe()}, fitted on {self._clustering.rows.shape[1]:,} records",
            *summary.comparison_lines(self._clustering),
            f"{self.records:,} records in {len(sizes):,} cluster{'s' * (len(sizes) > 1)} of {listed(sizes)}",
        ]
        for kind, what in ((NOISE, "noise, in cluster -1"), (NO_VALUES, "records with no value, and so no cluster")):
            if self._counts[kind]:
                lines.append(f"{what}: {self._counts[kind]:,}")
        if self._spreading:
            lines += [f"labels: {len(got.labels):,} from {got.column} in {got.file}" for got in self._labels]
            lines.append(f"labelled: {self._labelled:,} records")
            if len(unlabelled := self._spreading.unlabelled_clusters):
                lines.append(f"clusters with no label: {listed(list(map(str, unlabelled)))}")
        return [*lines, *self.rejects.describe()]

    @property
    def _sizes(self) -> Ints:
        return self._counts[:NO_VALUES]

    def _check_outputs(self) -> None:
        settings, own = self.settings, self._own
        further = {"--centres": own.centres, "--representatives": own.representatives, "--label-next": own.label_next}
        check_paths(settings, [*self.inputs.files, *(given.file for given in self._labels)], further)
        if settings.report:
            from oddflow.results.report.page import check_target

            check_target(settings.report)
        for path in filter(None, (own.representatives, own.label_next)):
            if holds_labels(path):
                raise UsageError(f"{shown(path)} holds labels, which would be lost; name another file")

    def _open(self, path: str | None, to: str | None = None) -> Sink:
        return open_sink(path, to=to, inputs=[*self.inputs.files, *(given.file for given in self._labels)], ranked=True)

    def _fit(self) -> None:
        settings, head = self.settings, WarmUp()

        def noted(block: Block) -> Block:
            head.add(block.fields)
            self.records += len(block)
            return block

        sampler = Sampler(settings.sample_rows, settings.seed)
        sample = fill_sampler(sampler, map(noted, run_ahead(self.inputs)), self.inputs.files).sample()
        if len(sample) < 2:
            raise OddflowError(f"it takes at least 2 records to make clusters, and there are {len(sample)}")
        self._clustering = Clustering(Space(head.table(), sample, settings), sample, self._method, settings.seed)
        if self._labels:
            self._spreading = Spreading(self._clustering, self._labels, sample, self._own.spread)
        count = len(self._clustering.centres)
        self._counts = np.zeros(count + 2, np.int64)
        """The last two are those of `NO_VALUES` and `NOISE`, which index them from the end."""
        self._representatives, self._doubtful = Shortlist(count), Shortlist(self._own.next_count)

    def _placed_blocks(self) -> Iterator[ScoredBlock]:
        step = _DISTANCES_AT_ONCE // len(self._clustering.centres)
        for whole in run_ahead(self.inputs):
            for start in range(0, len(whole), step):
                block = whole.slice(start, step) if len(whole) > step else whole
                yield self._judged(block, self._clustering.place(block.fields))

    def _judged(self, block: Block, placed: Placed) -> ScoredBlock:
        own, members = self._own, placed.members
        self.records += len(block)
        self._counts += np.bincount(members % len(self._counts), minlength=len(self._counts))
        unplaced = members == NO_VALUES
        mask = unplaced if unplaced.any() else None
        columns = {"cluster": pa.array(members.astype(np.int32), mask=mask)}
        blank = {LABEL_COLUMN: pa.nulls(len(block), pa.string())}
        if own.representatives:
            self._representatives.offer(block, pa.table(columns | blank), members, placed.atypicality())
        labels, certainty = self._spreading.labels(placed) if self._spreading else (None, None)
        if own.label_next:
            certainty = np.where(unplaced, np.nan, certainty_of_cluster(placed) if certainty is None else certainty)
            # Equal records are equally certain, so with that as the key each is asked about once.
            self._doubtful.offer(
                block, pa.table(columns | {"cluster_certainty": certainty} | blank), certainty, certainty
            )
        if own.distances:
            columns |= {f"cluster_distance_{k}": pa.array(row, mask=mask) for k, row in enumerate(placed.distances)}
        if own.probabilities:
            chances = self._clustering.probabilities(placed).astype(np.float32)
            columns |= {f"cluster_probability_{k}": pa.array(row, mask=mask) for k, row in enumerate(chances)}
        if labels is not None:
            columns[LABEL_COLUMN] = labels
            self._labelled += len(labels) - labels.null_count
        if own.replace:
            values = np.where(members >= 0, self._clustering.stand_ins[:, np.maximum(members, 0)], np.nan)
            block = with_numbers(block, dict(zip(self._clustering.space.numbers, values, strict=True)))
        return ScoredBlock(block, pa.table(columns))


def _write(sink: Sink, parts: Iterable[ScoredBlock]) -> None:
    for part in parts:
        sink.write(part.block, part.verdicts)
