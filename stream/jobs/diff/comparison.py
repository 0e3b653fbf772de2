"""Compare a new run with old ones, whatever kind of data they are and wherever it comes from."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.core.errors import UsageError
from oddflow.core.settings import Settings
from oddflow.features.warm_up import WarmUp
from oddflow.jobs.diff.entries import Entry, counted, entries_table
from oddflow.jobs.diff.page import log_charts, table_charts, write_diff_page
from oddflow.jobs.diff.table_reading import Table, read_table, table_of_model
from oddflow.jobs.diff.tables import compare_tables
from oddflow.model.model import Model
from oddflow.scorers.logs.fields import is_log


class Run(NamedTuple):
    name: str
    blocks: Iterable[Block]


class Comparison:
    """Other threads may read `records` while it runs."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.entries: list[Entry] = []
        """The most important first."""
        self.records = self._new_records = self._runs = self._uncompared = 0
        self._is_log: bool | None = None
        self._tables: tuple[Table, Table] | None = None
        self._title = ""

    @property
    def flagged(self) -> int:
        return sum(entry.score >= self.settings.least_score for entry in self.entries)

    def run(self, olds: Sequence[Run], new: Run, model: Model | None = None) -> None:
        """With a `model`, the one old run only names it."""
        self._title = f"{new.name} against {olds[0].name}" + f" and {len(olds) - 1:,} more" * (len(olds) > 1)
        self._runs, self._is_log = (0, model.roles is None) if model else (len(olds), None)
        settings = model.settings if model else self.settings
        first, last = self._opened(olds[0]), self._opened(new, is_new=True)
        rest = map(self._opened, olds[1:])
        if self._is_log:
            from oddflow.jobs.diff.lines import Lines
            from oddflow.jobs.diff.logs import compare_logs

            lines = Lines(settings, model)
            for blocks in () if model else itertools.chain([first], rest):
                lines.read(blocks, is_new=False)
            lines.read(last, is_new=True)
            self.entries, self._uncompared = compare_logs(lines), lines.uncompared
        else:
            old = table_of_model(model, olds[0].name) if model else read_table(first, settings)
            self._tables = old, read_table(last, settings, old)
            others = (read_table(blocks, settings, old) for blocks in rest)
            self.entries = compare_tables(itertools.chain([old], others), self._tables[1], settings)
        for entry in self.entries:
            entry.score = round(entry.score, 3)
        self.entries.sort(key=lambda entry: -entry.score)

    def selected(self) -> list[Entry]:
        return self.entries[: self.flagged if self.settings.only_anomalies else None][: self.settings.top]

    def table(self) -> pa.Table:
        return entries_table(self.selected(), self.settings.least_score, is_log=bool(self._is_log))

    def warnings(self) -> list[str]:
        return [f"{counted(self._uncompared, 'line')} not compared: there are too many kinds of line"] * bool(
            self._uncompared
        )

    def describe(self) -> list[str]:
        runs = f" in {self._runs:,} runs" * (self._runs > 1)
        old = f"{self.records - self._new_records:,}{runs}" if self._runs else "a model"
        return [f"compared: {counted(self._new_records, 'record')} with {old}", self._verdict()]

    def write_report(self, path: str) -> None:
        charts = table_charts(*self._tables, self.entries) if self._tables else log_charts(self.entries)
        figures = [("Old records", f"{self.records - self._new_records:,}")] * bool(self._runs)
        figures += [("New records", f"{self._new_records:,}"), ("Changes", f"{len(self.entries):,}")]
        summary = "; ".join([self._verdict().capitalize(), *self.warnings()]) + "."
        write_diff_page(path, self._title, summary, self.entries, self.settings.least_score, charts, figures)

    def _verdict(self) -> str:
        return f"{counted(len(self.entries), 'change')}, {self.flagged:,} flagged" if self.entries else "no change"

    def _opened(self, run: Run, *, is_new: bool = False) -> Iterator[Block]:
        """Read enough of a run to tell what it is. One without records is whatever the others are."""
        blocks = (warm_up := WarmUp()).fill(run.blocks)
        if warm_up.rows:
            found = is_log(warm_up.table())
            if self._is_log not in (None, found):
                kind, other = ("log", "table") if found else ("table", "log")
                raise UsageError(f"{run.name} reads as a {kind} and cannot be compared with a {other}; try --format")
            self._is_log = found
        return self._counted(blocks, is_new)

    def _counted(self, blocks: Iterable[Block], is_new: bool) -> Iterator[Block]:
        for block in blocks:
            self.records += len(block)
            self._new_records += len(block) * is_new
            yield block
