"""The one loop: blocks of records in, the same blocks with their verdicts out. Every entry point drives it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.connectors.formats.columnar import to_block
from oddflow.connectors.limits import BLOCK_CELLS
from oddflow.core.arrays import Ints
from oddflow.core.background import run_ahead
from oddflow.core.events import Event, events_table
from oddflow.core.evidence import Findings, History, Observation
from oddflow.features.warm_up import WARM_UP_ROWS
from oddflow.model.judge import Judgement
from oddflow.model.model import Model
from oddflow.run.tally import Tally

STEPS_AHEAD = 4
"""Scored blocks that may wait, so that scoring goes on while the writer finishes a row group."""
SOURCE = "source"


class ScoredBlock(NamedTuple):
    """A block with its `Judgement`."""

    block: Block
    verdicts: pa.Table
    events: Sequence[Event] = ()
    findings: Findings | None = None
    histories: Mapping[int, History] = {}
    observation: Observation | None = None

    def take(self, rows: Ints) -> ScoredBlock:
        return ScoredBlock(self.block.take(rows), self.verdicts.take(rows))

    def flagged(self) -> ScoredBlock:
        return self.take(np.flatnonzero(self.verdicts["is_anomaly"].to_numpy())) if len(self.block) else self


class Loop:
    """Takes one stream through a model.

    A `live` one passes the warm-up records on at once, unscored; any other holds them until there is a model. All
    later records get the same verdicts either way. `improve` may then replace the model, before it has scored any.
    """

    def __init__(
        self,
        model: Model,
        tally: Tally | None = None,
        *,
        live: bool = False,
        improve: Callable[[Model], Model] | None = None,
    ) -> None:
        self.model, self.tally = model, tally or Tally(model.settings)
        self._is_live, self._improve = live, improve
        settings = model.settings
        self._is_detailed = live or bool(settings.incidents or settings.report or settings.state)
        self._held: list[Block] = []

    def push(self, block: Block) -> Iterator[ScoredBlock]:
        """Yield the records that can be passed on now, in order."""
        block = self._with_source(block)
        if self.model.started:
            yield self._scored(block)
        elif self._is_live:
            yield from self._warming_up(block)
        else:
            self._held.append(block)
            self.model.warm_up.add(block.fields)
            if self.model.warm_up.is_full:
                yield from self._release()

    def over(self, blocks: Iterable[Block]) -> Iterator[ScoredBlock]:
        """Score a stream to its end, on the caller's thread."""
        for block in blocks:
            yield from self.push(block)
        if not self.model.started:
            yield from self._release()
        if self.model.settings.incidents:
            yield self.close_incidents()

    def overlapping(self, blocks: Iterable[Block]) -> Iterator[ScoredBlock]:
        """Like `over`, but reading, parsing, scoring and the caller's writing each have a thread."""
        prepared = run_ahead(map(self._prepared, run_ahead(blocks)), 2, _steps_of)
        return run_ahead(self.over(prepared), STEPS_AHEAD, lambda part: _steps_of(part.block))

    def close_incidents(self) -> ScoredBlock:
        """For when the input has ended for good."""
        return only_events(self.model.incidents.finish())

    def _with_source(self, block: Block) -> Block:
        if SOURCE not in self.model.settings.key or SOURCE in block.fields.column_names:
            return block
        return replace(block, fields=block.fields.append_column(SOURCE, sources_of(block)))

    def _prepared(self, block: Block) -> Block:
        block = self._with_source(block)
        if self.tally.records and (scorer := self.model.scorer):  # Until then, the model may yet be replaced.
            scorer.prepare(block.fields)
        return block

    def _release(self) -> Iterator[ScoredBlock]:
        self.model.start()
        if self._improve:
            self.model = self._improve(self.model)
        while self._held:
            yield self._scored(self._held.pop(0))

    def _warming_up(self, block: Block) -> Iterator[ScoredBlock]:
        """Where the warm-up ends, a part ends too, or its records would gain fields by the chance of timing."""
        room = WARM_UP_ROWS - self.model.warm_up.rows
        head = block if len(block) <= room else block.slice(0, room)
        early = self._counted(head, self.model.assess_early(self.model.admit(head)))
        if self.model.warm_up.is_full:
            early = early._replace(events=[*early.events, *self.model.catch_up().events])
        yield early
        if len(block) > room:
            yield self._scored(block.slice(room, len(block)))

    def _scored(self, block: Block) -> ScoredBlock:
        judgement = self.model.assess(self.model.admit(block).fields, block if self._is_detailed else None)
        is_needed = self._is_live or self.model.settings.report
        return self._counted(block, judgement if is_needed else judgement._replace(observation=None))

    def _counted(self, block: Block, judgement: Judgement) -> ScoredBlock:
        self.tally.add(judgement.verdicts)
        return ScoredBlock(block, *judgement)


def _steps_of(block: Block) -> int:
    """Blocks of many columns are larger, so fewer of them wait."""
    return 1 + len(block) * int(block.fields.num_columns) // BLOCK_CELLS


def as_records(table: pa.Table, name: str) -> ScoredBlock:
    """Return a table in the form that sinks take, with no columns added."""
    return ScoredBlock(replace(to_block(table, "arrow", name, 1), is_input=False), table.select([]))


def only_events(events: Sequence[Event]) -> ScoredBlock:
    return as_records(events_table([]), "incidents")._replace(events=events)


def sources_of(block: Block) -> pa.Array:
    is_one_name = len(block) and not block.sources.strides[0]
    return pa.repeat(block.sources[0], len(block)) if is_one_name else pa.array(block.sources, pa.string())
