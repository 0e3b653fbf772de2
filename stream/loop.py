"""The one loop: blocks of records in, the same blocks with their verdicts out."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa

from oddflow.arrays import Ints
from oddflow.background import run_ahead
from oddflow.connectors.block import Block
from oddflow.model import Model


class ScoredBlock(NamedTuple):
    block: Block
    verdicts: pa.Table
    events: pa.Table | None = None
    """The incidents that opened or closed in this block, if they were asked for."""

    def take(self, rows: Ints) -> "ScoredBlock":
        return ScoredBlock(self.block.take(rows), self.verdicts.take(rows))


def score_blocks(blocks: Iterable[Block], model: Model) -> Iterator[ScoredBlock]:
    """Score blocks in order. Reading, scoring and the caller's writing overlap, each on its own thread."""
    return run_ahead(_scored(run_ahead(blocks), model))


def _scored(blocks: Iterator[Block], model: Model) -> Iterator[ScoredBlock]:
    held = []
    if not model.started:
        for block in blocks:
            held.append(block)
            model.warm_up.add(block.fields)
            if model.warm_up.is_full:
                break
        model.start()
    for block in itertools.chain((held.pop(0) for _ in range(len(held))), blocks):
        model.require_columns(block.fields, sparse=block.format == "jsonl")
        verdicts = model.score(block.fields)
        yield ScoredBlock(block, verdicts, model.incidents.events() if model.settings.incidents else None)
