"""Scored records as lines for a person to read."""

import math
import os
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.connectors.formats.columns import whole
from oddflow.connectors.formats.encoders import is_log
from oddflow.connectors.formats.joining import join
from oddflow.connectors.formats.values import as_text
from oddflow.connectors.storage.locations import Location

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
_WHAT_A_REPEAT_CHANGES = re.compile(r"^(?:new|rare) | \([^(]*\)$|\d[\d.,]*")
_ALERT, _BOLD, _DIM = "1;31", "1", "2"
_OWN_COLUMNS = ("anomaly_score", "is_anomaly", "anomaly_reason", "anomaly_incident", "log_template")
_LONGEST_PLACE = 40
_INDENT = " " * 9
_MOST_CHARACTERS = 2000
_MOST_LINES = 12
_MOST_FOLDS = 1000
_FOLD_SECONDS = 60
"""Repeats of an alert are counted for only this long, so that a log that is being followed shows it again."""


def printable(text: str) -> str:
    """Text that cannot move the cursor, recolour or reorder what a terminal shows."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], _COLOUR_CODE.sub("", text))


def escape_controls(lines: bytes, *, as_json: bool) -> bytes:
    """CSV or JSON Lines that are safe to show on a terminal. JSON keeps its meaning."""

    def escape(found: re.Match[str]) -> str:
        if found[0] in "\n\t":
            return found[0]
        if as_json:  # There a raw carriage return can only be white space.
            return " " if found[0] == "\r" else f"\\u{ord(found[0]):04x}"
        return printable(found[0])

    return _CONTROL.sub(escape, lines.decode(errors="replace")).encode()


@dataclass
class _Fold:
    place: str
    reason: str
    opened: float
    last_place: str = ""
    count: int = 0
    shown: int = 0
    """The count that stands beside the alert."""


class TextEncoder:
    """Shows every record of a table but only the flagged lines of a log, whose repeated alerts it counts."""

    def __init__(
        self, *, colour: bool, width: int | None, ranked: bool = False, inputs: Sequence[Location] = ()
    ) -> None:
        names = list(map(str, inputs))
        self._only_input = len(names) == 1
        self._shared_folder = "".join(os.path.commonprefix(names).rpartition("/")[:2])  # noqa: RUF071  (cut at a /)
        self._ranked = ranked
        self._colour = colour
        self._width = width
        self._folds: dict[tuple[object, str], _Fold] = {}

    def encode(self, block: Block, added: pa.Table) -> bytes:
        if len(block) and (block.format, block.sources[0]) == ("arrow", "incidents") and not added.num_columns:
            return _encoded([self._event(event) for event in block.records.to_pylist()])
        if is_log(block, added) and "is_anomaly" in added.column_names and not self._ranked:
            overdue = self._close_folds(time.monotonic() - _FOLD_SECONDS)
            return _encoded(overdue + self._folded_alerts(block, added))
        return _encoded(self._records(block, added, [""] * len(block)))

    def finish(self) -> bytes:
        return _encoded(self._close_folds(math.inf))

    def _records(self, block: Block, added: pa.Table, notes: list[str]) -> list[str]:
        lines, verdicts = [], added.to_pylist() if added.num_columns else [{}] * len(block)
        for index, (record, verdict) in enumerate(zip(_summaries(block, added), verdicts, strict=True)):
            place, reason = self._place(block, index), printable(verdict.get("anomaly_reason") or "")
            score = "-" if verdict.get("anomaly_score") is None else f"{verdict['anomaly_score']:.2f}"
            if verdict.get("is_anomaly"):
                alert = f"{self._paint(f'! {score:>5}', _ALERT)}  {place}  {self._paint(reason, _BOLD)}"
                lines.append(alert + notes[index])
                lines += _excerpt(record if block.format == "log" else printable(record[: 2 * _MOST_CHARACTERS]))
            else:
                line = f"  {score:>5}  {place}  {printable(record[:_MOST_CHARACTERS])}"
                lines.append(self._paint(_shortened(line, self._width or _MOST_CHARACTERS), _DIM))
        return lines

    def _folded_alerts(self, block: Block, added: pa.Table) -> list[str]:
        """The first of each kind of alert, with the number of its repeats that are at hand."""
        flagged = np.flatnonzero(added["is_anomaly"].fill_null(False).to_numpy())
        reasons = added["anomaly_reason"].take(flagged).to_pylist()
        gists = {reason: _WHAT_A_REPEAT_CHANGES.sub("", reason or "") for reason in set(reasons)}
        has_templates = "log_template_id" in added.column_names
        templates = added["log_template_id"].take(flagged).to_pylist() if has_templates else [None] * len(flagged)
        repeats = defaultdict(list)
        for index, (template, reason) in enumerate(zip(templates, reasons, strict=True)):
            repeats[template, gists[reason]].append(index)

        rows, notes = [], []
        for key, indices in repeats.items():
            first, last_place = flagged[indices[0]], self._place(block, flagged[indices[-1]])
            if key not in self._folds:
                place, reason = self._place(block, first), printable(reasons[indices[0]] or "")
                self._folds[key] = _Fold(place, reason, time.monotonic(), shown=len(indices))
                rows.append(first)
                notes.append(f"  {self._paint(f'x{len(indices):,}', _ALERT)} to {last_place}" * (len(indices) > 1))
            self._folds[key].count += len(indices)
            self._folds[key].last_place = last_place
        return self._records(block.take(np.array(rows)), added.take(rows), notes) if rows else []

    def _place(self, block: Block, index: int) -> str:
        """As short as it can be and still tell the record from all others."""
        if self._only_input:
            return f"{'row' if block.format in ('parquet', 'arrow') else 'line'} {block.places[index]}"
        place = block.place(index).removeprefix(self._shared_folder)
        return printable(place if len(place) <= _LONGEST_PLACE else place.rpartition("/")[2])

    def _event(self, event: dict[str, Any]) -> str:
        """A source that fell silent has no number, score or records."""
        subject = f"incident {event['incident']}" if event["incident"] else "silence"
        score = "-" if event["peak_score"] is None else f"{event['peak_score']:.2f}"
        name = event["key"] if event["incident"] else event["source"] or event["key"]
        key = f"  {printable(name)}" if name else ""
        start = event["start"] or f"record {event['first_record']}"
        if event["event"] == "open":
            opening = self._paint(f"! {score:>5}  {subject} opened", _ALERT)
            lines = [f"{opening}  {start}{key}  {self._paint(printable(event['reason']), _BOLD)}"]
            if event["record"]:
                place = f"{event['source']}:{event['line']}  " if event["source"] and event["line"] else ""
                lines += _excerpt(place + event["record"])
            return "\n".join(lines)
        end = event["end"] or (f"record {event['last_record']}" if event["last_record"] else start)
        span = start if end == start else f"{start} to {end}"
        count = f"  {event['count']:,} flagged" if event["count"] else ""
        return self._paint(f"  {score:>5}  {subject} closed  {span}{key}{count}", _DIM)

    def _close_folds(self, opened_before: float) -> list[str]:
        """The full count of each alert that was repeated after it was shown."""
        lines = []
        for key, fold in list(self._folds.items()):
            if fold.opened >= opened_before and len(self._folds) <= _MOST_FOLDS:
                break
            del self._folds[key]
            if fold.count > fold.shown:
                count = self._paint(f"{f'x{fold.count:,}':>7}", _ALERT)
                lines.append(f"{count}  {fold.place} to {fold.last_place}  {fold.reason}")
        return lines

    def _paint(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self._colour else text


def _summaries(block: Block, added: pa.Table) -> list[str]:
    """Each record as text: a log's line, a JSON record's own text, or `name=value` pairs."""
    if not len(block):
        return []
    shown = [] if block.format in ("log", "jsonl") else list(zip(block.fields.column_names, block.fields, strict=True))
    shown += [pair for pair in zip(added.column_names, added, strict=True) if not pair[0].startswith(_OWN_COLUMNS)]
    pairs = [join(f"{name}=", as_text(whole(column))) for name, column in shown]
    if block.format in ("log", "jsonl"):
        pairs.insert(0, whole(block.fields[0]) if block.format == "log" else block.raw)
    return [text.rstrip() for text in join(*pairs, separator=" ").to_pylist()] if pairs else [""] * len(block)


def _excerpt(record: str) -> list[str]:
    """A record below its alert. A long trace keeps its top and its end, where Python names the exception."""
    lines = record.split("\n")
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 4 : -3] = [f"… {len(lines) - _MOST_LINES + 1:,} more lines"]
    return [_INDENT + printable(_shortened(line, _MOST_CHARACTERS).expandtabs(4)) for line in lines]


def _shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def _encoded(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
