"""What the workers do. A task changes no argument and gives the same result each time, so it may run again."""

import copy
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.connectors.rejects import HeldRejects, Rejects
from oddflow.connectors.sinks.outputs import open_sink
from oddflow.connectors.storage.locations import Location
from oddflow.core.errors import OddflowError, UsageError
from oddflow.core.settings import Settings
from oddflow.features.sample import Sampler
from oddflow.jobs.dask.partitions import Partition, cut
from oddflow.model.model import Model
from oddflow.run.fitting import fit_table, new_sampler, survey
from oddflow.run.inputs import open_inputs
from oddflow.run.loop import Loop, ScoredBlock
from oddflow.run.selection import selected
from oddflow.run.tally import Tally
from oddflow.scorers.tables.scorer import TableScorer

_MOST_VERDICT_BYTES = 256 << 20


class PackedModel:
    """A model as plain data. Dask logs the arguments of a failed task, so this prints none of its settings."""

    def __init__(self, model: Model) -> None:
        if not isinstance(model.scorer, TableScorer):
            raise UsageError(
                f"this is {'a series of readings' if model.roles else 'a log'}, whose scores depend on the order of "
                "the records, so a cluster cannot split it; run one oddflow for each source"
                + (", or --ignore the time column if the records are unrelated" if model.roles else "")
            )
        self.settings, self._state = model.settings, model.state()

    def unpack(self) -> Model:
        model = Model(self.settings)
        model.restore(self._state)
        return model


class Head:
    """Starts a model on the first records of the input, which tell what the columns are."""

    def __init__(self, files: Sequence[Location], settings: Settings) -> None:
        self._files, self._settings = files, settings

    def __call__(self) -> PackedModel:
        inputs = open_inputs(self._files, self._settings)
        return PackedModel(survey(iter(inputs), self._settings)[0])


@dataclass
class Summary:
    """What the client learns of a scored partition."""

    tally: Tally
    rejects: HeldRejects = field(default_factory=HeldRejects)
    incidents: int = 0
    flagged_span: tuple[int, int] | None = None
    """Its first and its last flagged record."""
    bad_cells: int = 0
    matched: dict[str, int] = field(default_factory=dict)
    """By rule."""
    notes: list[str] = field(default_factory=list)
    top: list[ScoredBlock] = field(default_factory=list)


def empty_sampler(head: PackedModel) -> Sampler:
    return new_sampler(head.unpack())


def scan(
    partition: Partition, blank: Sampler | None, aim: int, rejects: Rejects | None = None
) -> tuple[Sampler | None, list[Partition], Rejects | None]:
    """Sample a partition if there is a sampler, and find where long text can be cut."""
    sampler, records, bounds = copy.deepcopy(blank), partition.first_record, []
    rejects = copy.deepcopy(rejects)
    for block, place in partition.reader(rejects):
        if sampler and len(block):
            sampler.add(block.fields, partition.number, records)
        records += len(block)
        if place and partition.is_long_text:
            bounds.append((place, records, place.offset))
    return sampler, cut(partition, bounds, aim), rejects


def merge(blank: Sampler, *scans: tuple[Sampler, *tuple[object, ...]]) -> tuple[Sampler]:
    return (functools.reduce(Sampler.merge, (found[0] for found in scans), copy.deepcopy(blank)),)


def fit(head: PackedModel, merged: tuple[Sampler]) -> PackedModel:
    return PackedModel(fit_table(head.unpack(), copy.deepcopy(merged[0])))


def score(partition: Partition, packed: PackedModel) -> tuple[Summary, pa.Table | None]:
    """The verdicts wait on the worker until the incidents before them are counted, unless they are too many."""
    model, top = packed.unpack(), packed.settings.top
    loop = Loop(model)
    summary, verdicts, size = Summary(loop.tally), [], 0
    scored = _spanned(loop.over(partition.blocks(summary.rejects)), summary)
    if top:
        summary.top = list(selected(scored, model.settings))
    for part in scored:
        size += part.verdicts.nbytes
        if size <= _MOST_VERDICT_BYTES:
            verdicts.append(part.verdicts)
    assert isinstance(model.scorer, TableScorer)
    summary.bad_cells, model.scorer.bad_cells = model.scorer.bad_cells, 0
    summary.incidents, summary.matched = model.incidents.opened, model.judge.rules.matched
    summary.notes = [line for line in model.describe() if line not in model.judge.describe()]
    return summary, pa.concat_tables(verdicts) if verdicts and size <= _MOST_VERDICT_BYTES else None


def write(
    partition: Partition,
    packed: PackedModel,
    scored: tuple[Summary, pa.Table | None],
    earlier_incidents: int,
    target: Location,
    format: str,
) -> None:
    verdicts = scored[1]
    parts = Loop(packed.unpack()).over(partition.blocks()) if verdicts is None else _paired(partition, verdicts)
    with open_sink(target, to=format, inputs=[], mode="part") as sink:
        for part in selected(parts, packed.settings):
            sink.write(*renumbered(part, earlier_incidents)[:2])


def renumbered(part: ScoredBlock, earlier_incidents: int) -> ScoredBlock:
    verdicts, name = part.verdicts, "anomaly_incident"
    numbers = pc.add(verdicts[name], earlier_incidents)
    return ScoredBlock(part.block, verdicts.set_column(verdicts.column_names.index(name), name, numbers))


def _spanned(scored: Iterator[ScoredBlock], summary: Summary) -> Iterator[ScoredBlock]:
    for part in scored:
        flagged = (
            summary.tally.records - len(part.block) + np.flatnonzero(part.verdicts["is_anomaly"].to_numpy())
        ).tolist()
        if flagged:
            summary.flagged_span = (summary.flagged_span or flagged)[0], flagged[-1]
        yield part


def _paired(partition: Partition, verdicts: pa.Table) -> Iterator[ScoredBlock]:
    done = 0
    for block in partition.blocks():
        done += len(block)
        if done <= len(verdicts):
            yield ScoredBlock(block, verdicts.slice(done - len(block), len(block)))
    if done != len(verdicts):
        raise OddflowError(f"{partition.file} changed while it was being scored")
