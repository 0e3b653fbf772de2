"""Scored records, whether they come straight from the model or back from a file in any output format."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.connectors.block import Block
from oddflow.connectors.formats.columns import whole
from oddflow.connectors.formats.values import as_text
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sources.inputs import Inputs
from oddflow.core.arrays import Bools, Doubles, Ints
from oddflow.core.background import run_ahead
from oddflow.core.errors import OddflowError
from oddflow.core.evidence import FINDING, Findings
from oddflow.features.cells import Column, column_or_nulls, to_labels, to_numbers
from oddflow.results.report.bands import Bands, no_bands
from oddflow.results.report.packed import PACKED, all_fields, is_big_json, read_packed, some_fields

SCORE, VERDICT, REASON, INCIDENT = "anomaly_score", "is_anomaly", "anomaly_reason", "anomaly_incident"
TEMPLATE, TEMPLATE_ID = "log_template", "log_template_id"
NO_INCIDENT = -1

_ADDED = re.compile(r"anomaly_(score\w*|reason|incident)|is_anomaly|log_template(_id)?")
_NOTHING = "\0nothing"
_TEXT_OUTPUT = re.compile(r"[! ] +(\d+\.\d\d|-)  \S.*:\d+")


@dataclass(frozen=True)
class Scored:
    fields: pa.Table
    """The columns of the input, or else `PACKED`, and then `words` has at most the templates' numbers."""
    words: pa.Table
    """The reason and the log template of each record."""
    scores: Doubles
    """NaN where there was no model."""
    flagged: Bools
    incidents: Ints
    findings: Findings
    """One for each flagged row. Its `kind` is None where the model's own finding is not to be had."""
    bands: Bands = no_bands

    @classmethod
    def of(
        cls, fields: pa.Table, verdicts: pa.Table, findings: Findings | None = None, bands: Bands = no_bands
    ) -> Scored:
        """A table that was read from a scored file serves as both arguments."""
        flagged = _truths(column_or_nulls(verdicts, VERDICT))
        incidents = np.full(len(flagged), NO_INCIDENT)
        numbers = to_numbers(column_or_nulls(verdicts, INCIDENT).filter(flagged))
        incidents[flagged] = np.where(np.abs(numbers) < 2**62, numbers, NO_INCIDENT)
        return cls(
            fields.select([name for name in fields.column_names if not _ADDED.fullmatch(name)]),
            verdicts.select([name for name in (REASON, TEMPLATE, TEMPLATE_ID) if name in verdicts.column_names]),
            to_numbers(column_or_nulls(verdicts, SCORE)),
            flagged,
            incidents,
            lost_findings(len(numbers)) if findings is None else findings,
            bands,
        )

    def __deepcopy__(self, _: object) -> Scored:
        return self

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def is_packed(self) -> bool:
        return bool(self.fields.schema.get_field_index(PACKED) >= 0)

    def unpacked(self) -> Scored:
        if not self.is_packed or not len(self):
            return self
        table = stacked(all_fields(self.fields[PACKED]))
        return Scored.of(table, table, self.findings, self.bands)

    def having(self, names: Sequence[str]) -> pa.Table:
        """Return fields among which are the named ones, as far as the records have them."""
        if not self.is_packed or not names:
            return self.fields
        return some_fields(self.fields[PACKED], names) or self.unpacked().fields


class Coverage:
    """Notices a file that was written with --only-anomalies or --top, from which less can be told."""

    def __init__(self) -> None:
        self.records = self.scored = self.flagged = 0
        self._first = self._last = np.inf
        self._falls = True

    def add(self, scores: Doubles, flagged: Bools) -> None:
        self.records += len(scores)
        self.flagged += int(np.count_nonzero(flagged))
        known = scores[~np.isnan(scores)]
        if len(known):
            self._first = self._first if self.scored else known[0]
            self._falls = self._falls and known[0] <= self._last and bool((known[1:] <= known[:-1]).all())
            self._last = known[-1]
            self.scored += len(known)

    @property
    def only_flagged(self) -> bool:
        return 0 < self.flagged == self.records

    @property
    def ranked(self) -> bool:
        """Whether the records are in order of score, and so not in the order in which they came."""
        return self._falls and self.scored > 2 and bool(self._last < self._first)


class ScoredFiles:
    """Yields the blocks that have records, having made sure that each holds scores."""

    def __init__(self, paths: Sequence[str], format: str | None, *, may_pack: bool = False) -> None:
        self.rejects = Rejects(None)
        self.inputs = Inputs(paths, format=format, chunk_rows=None, rejects=self.rejects)
        self._may_pack = may_pack and format in (None, "jsonl")

    def __iter__(self) -> Iterator[Block]:
        with self.rejects:
            for block in run_ahead(self._blocks()):
                if block.fields.num_columns and not {SCORE, VERDICT} <= set(block.fields.column_names):
                    raise OddflowError(f"{block.sources[0] if len(block) else 'the input'} {_what_else(block)}")
                if len(block):
                    yield block

    def _blocks(self) -> Iterable[Block]:
        if self._may_pack and all(map(is_big_json, self.inputs.files)):
            return (block for path in self.inputs.files for block in read_packed(path, self.rejects))
        return self.inputs


def lost_findings(count: int) -> Findings:
    findings = np.empty(count, FINDING)
    findings["template"] = 0
    findings["value"] = findings["low"] = findings["high"] = np.nan
    return findings


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """Join tables end to end. A column that changes its type, as one of JSON may, becomes text."""
    if any(table.schema != tables[0].schema for table in tables):
        kinds: dict[str, set[pa.DataType]] = {}
        for field in (field for table in tables for field in table.schema if field.type != pa.null()):
            kinds.setdefault(field.name, set()).add(field.type)
        mixed = {name for name in kinds if len(kinds[name]) > 1}
        tables = [with_text(table, mixed) for table in tables]
    # Arrow loses count of the rows of a table that has no columns, as records of `{}` give.
    counted = [table if table.num_columns else _placeholder(len(table)) for table in tables]
    joined = pa.concat_tables(counted, promote_options="default").combine_chunks()
    return joined.select([name for name in joined.column_names if name != _NOTHING])


def _placeholder(rows: int) -> pa.Table:
    return pa.table({_NOTHING: pa.nulls(rows)})


def with_text(table: pa.Table, names: Iterable[str]) -> pa.Table:
    for name in set(names).intersection(table.column_names):
        table = table.set_column(table.schema.get_field_index(name), name, text_of(table, name))
    return table


def text_of(table: pa.Table, name: str) -> pa.Array:
    return as_text(whole(table[name])) if name in table.column_names else pa.nulls(len(table), pa.string())


def _truths(column: Column) -> Bools:
    with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return np.asarray(column.cast(pa.bool_()).fill_null(False))
    return np.asarray(pc.is_in(to_labels(column), pa.array(["true", "1", "1.0"])))


def _what_else(block: Block) -> str:
    names = block.fields.column_names
    if {"event", "incident", "peak_score"} <= set(names):
        return "holds the events of --incidents, not scored records; score again without it, or with --report"
    if block.format == "log" and len(block) and _TEXT_OUTPUT.match(block.fields[0][0].as_py() or ""):
        return "is text for reading, which lacks the columns; score to .csv, .jsonl, .parquet or .arrow"
    return f"has no {VERDICT if SCORE in names else SCORE} column; give it to `oddflow score` first"
