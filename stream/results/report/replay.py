"""A scored file has verdicts but not what lay behind them. Scoring its records again brings that back.

The settings of the first scoring are unknown, so nothing is believed that does not lead to the file's own verdicts.
"""

import contextlib
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow.compute as pc

from oddflow.connectors.block import Block
from oddflow.core.arrays import Doubles
from oddflow.core.background import run_ahead
from oddflow.core.errors import OddflowError
from oddflow.core.evidence import Observation
from oddflow.core.settings import Settings
from oddflow.model.model import Model
from oddflow.results.report.scored import REASON, Scored, lost_findings, text_of
from oddflow.run.loop import Loop, ScoredBlock

MOST_RECORDS = 500_000
"""Scoring takes longer than drawing, so a big file is scored again only this far."""
_LEAST_AGREEMENT = 0.5


def explained(blocks: Iterable[Block], settings: Settings) -> Iterator[ScoredBlock]:
    """Yield every block of a scored file as a part, with findings and expected ranges as far as they can be had."""
    return run_ahead(_Replay(iter(blocks), msgspec.structs.replace(settings, incidents=False)).parts())


class _Replay:
    def __init__(self, blocks: Iterator[Block], settings: Settings) -> None:
        self._blocks, self._settings = blocks, settings
        self._waiting: deque[tuple[Block, Scored]] = deque()
        self._unreadable: OddflowError | None = None
        self._numbers: dict[int, int] = {}
        """The file's number for each incident that has a history."""

    def parts(self) -> Iterator[ScoredBlock]:
        with contextlib.suppress(OddflowError):  # Records that cannot be modelled can still be drawn.
            for again in Loop(Model(self._settings)).over(self._records()):
                if not (part := self._compared(*self._waiting[0], again)):
                    break
                self._waiting.popleft()
                yield part
        if self._unreadable:
            raise self._unreadable
        for block, _ in self._waiting:
            yield ScoredBlock(block, block.fields)
        for block in self._blocks:
            yield ScoredBlock(block, block.fields)

    def _records(self) -> Iterator[Block]:
        count = 0
        try:
            while count < MOST_RECORDS and (block := next(self._blocks, None)):
                scored = Scored.of(block.fields, block.fields).unpacked()
                self._waiting.append((block, scored))
                count += len(block)
                yield replace(block, fields=scored.fields, records=scored.fields, raw=None)
        except OddflowError as error:
            self._unreadable = error

    def _compared(self, block: Block, own: Scored, again: ScoredBlock) -> ScoredBlock | None:
        """Return None if the two scorings have parted."""
        other = Scored.of(again.block.fields, again.verdicts, again.findings)
        if np.mean(np.abs(own.scores - other.scores) > 0.01) > 1 - _LEAST_AGREEMENT:
            return None
        same_reason = pc.equal(text_of(own.words, REASON), text_of(other.words, REASON)).fill_null(False)
        agrees = np.asarray(same_reason) & own.flagged & other.flagged
        findings = lost_findings(len(own.findings))
        findings[agrees[own.flagged]] = other.findings[agrees[other.flagged]]
        for number in again.histories.keys() - self._numbers.keys():
            if len(rows := np.flatnonzero(agrees & (other.incidents == number))):
                self._numbers[number] = int(own.incidents[rows[0]])
        histories = {self._numbers[number]: each for number, each in again.histories.items() if number in self._numbers}
        ends_of, doubtful = again.observation and again.observation.expected, own.flagged & ~agrees

        def expected(name: str) -> tuple[Doubles, Doubles] | None:
            ends = ends_of(name) if ends_of else None
            return ends and (np.where(doubtful, np.nan, ends[0]), np.where(doubtful, np.nan, ends[1]))

        return ScoredBlock(block, block.fields, (), findings, histories, Observation([], expected=expected))
