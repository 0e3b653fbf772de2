"""Paths in the Python API."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.connectors.formats.columns import whole
from oddflow.connectors.formats.encoders import scored_table
from oddflow.connectors.formats.typed_cells import typed_column
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sinks.sink import Sink
from oddflow.connectors.storage.marks import Position
from oddflow.core.errors import UsageError
from oddflow.core.settings import Settings
from oddflow.features.warm_up import joined
from oddflow.jobs.score import ScoreJob
from oddflow.model.model import Model
from oddflow.run.fitting import fit_model
from oddflow.run.inputs import open_inputs


def as_paths(data: Any) -> list[str] | None:
    items = data if isinstance(data, list | tuple) else [data]
    return [os.fspath(item) for item in items] if all(isinstance(item, str | os.PathLike) for item in items) else None


def score_files(paths: Sequence[str], settings: Settings) -> pa.Table | str:
    """Return the scored records, or the output that they went to."""
    if settings.state and not settings.output:
        raise UsageError("state needs an output file, since records in memory do not outlive a crash")
    job = ScoreJob(paths, settings) if settings.output else _JobInMemory(paths, settings)
    job.run()
    _warn_of(job.rejects)
    return job.sink.table() if isinstance(job, _JobInMemory) else str(settings.output)


def fit_files(paths: Sequence[str], settings: Settings) -> Model:
    with Rejects.beside(None, settings.rejects) as rejects:
        inputs = open_inputs(paths, settings, rejects)
        model = fit_model(inputs, settings, inputs.files)
    _warn_of(rejects)
    return model


def _warn_of(rejects: Rejects) -> None:
    if rejects.count:
        warnings.warn("\n".join(rejects.describe()), stacklevel=4)


class _JobInMemory(ScoreJob):
    def open_output(self) -> Sink:
        self.sink = _MemorySink()
        return self.sink


class _MemorySink(Sink):
    def __init__(self) -> None:
        self._parts: list[pa.Table] = []
        self._numeric: frozenset[str] | None = None

    def __exit__(self, *_: object) -> None:
        pass

    def write(self, block: Block, added: pa.Table) -> None:
        self._parts.append(scored_table(block.records, added))
        self._numeric = block.numeric if self._numeric is None else self._numeric & block.numeric

    def checkpoint(self, *, final: bool = False) -> Position:
        return {}

    def sync(self) -> None:
        pass

    def table(self) -> pa.Table:
        table = joined(self._parts)
        columns = zip(table.column_names, table.columns, strict=True)
        return pa.table(
            {name: typed_column(whole(column)) if name in (self._numeric or ()) else column for name, column in columns}
        )
