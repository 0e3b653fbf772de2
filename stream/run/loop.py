"""The one loop: blocks of records in, the same blocks with their verdicts out."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.connectors.formats.columnar import to_block
from oddflow.core.arrays import Ints
from oddflow.core.background import run_ahead
from oddflow.core.errors import OddflowError
from oddflow.model.model import Model, unscored

STEPS_AHEAD = 4
"""Scored blocks that may wait, so that scoring goes on while the writer finishes a row group."""


class ScoredBlock(NamedTuple):
    block: Block
    verdicts: pa.Table
    events: pa.Table | None = None
    """The incidents that opened or closed in this block, if they were asked for."""

    def take(self, rows: Ints) -> ScoredBlock:
        return ScoredBlock(self.block.take(rows), self.verdicts.take(rows))

    def flagged(self) -> ScoredBlock:
        return self.take(np.flatnonzero(self.verdicts["is_anomaly"].to_numpy()))


def score_blocks(blocks: Iterable[Block], model: Model) -> Iterator[ScoredBlock]:
    """Score blocks in order. Reading, scoring and the caller's writing overlap, each on its own thread."""
    return run_ahead(scored_in_order(run_ahead(blocks), model), STEPS_AHEAD)


def scored_in_order(blocks: Iterable[Block], model: Model) -> Iterator[ScoredBlock]:
    """Hold the warm-up records until there is a model, then score every block, on the caller's thread."""
    if not model.started:
        blocks = model.warm_up.fill(blocks)
        model.start()
    formats: set[str] = set()
    for block in blocks:
        formats.add(block.format)
        if "log" in formats and len(formats) > 1 and (model.roles or formats != {"log", "jsonl"}):
            raise OddflowError(f"{block.sources[0]}: logs and tables cannot share a model; score them in separate runs")
        yield _scored(block, model, events=model.settings.incidents or bool(model.settings.report))


def pass_block(block: Block, model: Model, *, events: bool = False) -> ScoredBlock:
    """Score one block at once. Warm-up records pass unscored; all later ones score as in `scored_in_order`."""
    if model.started:
        return _scored(block, model, events=events)
    count = model.warm_up.add(block.fields)
    verdicts = unscored(count)
    if block.format == "log":  # A table's header is written now, and needs these later.
        verdicts = verdicts.append_column("log_template", pa.nulls(count, pa.string()))
        verdicts = verdicts.append_column("log_template_id", pa.nulls(count, pa.int64()))
    if not model.warm_up.is_full:
        return ScoredBlock(block, verdicts)
    warm_up = model.warm_up.table()
    model.start()
    model.score(warm_up)
    early = ScoredBlock(block, verdicts, model.incidents.events() if events else None)
    if count == len(block):
        return early
    rest = _scored(block.slice(count, len(block)), model, events=events)
    verdicts = pa.concat_tables([verdicts, rest.verdicts], promote_options="permissive")
    return ScoredBlock(block, verdicts, pa.concat_tables([early.events, rest.events]) if events else None)


def as_records(events: pa.Table) -> ScoredBlock:
    """Return events in the form that sinks take, with no columns added."""
    return ScoredBlock(to_block(events, "arrow", "incidents", 1), events.select([]))


def _scored(block: Block, model: Model, *, events: bool) -> ScoredBlock:
    model.require_columns(block.fields, sparse=block.format == "jsonl")
    verdicts = model.score(block.fields)
    return ScoredBlock(block, verdicts, model.incidents.events() if events else None)
