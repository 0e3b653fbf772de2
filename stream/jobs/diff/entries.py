"""What a comparison finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

type Change = Literal["new", "gone", "more", "fewer", "value", "missing", "type"]

_COMMON = {"anomaly_score": pa.float64(), "is_anomaly": pa.bool_(), "anomaly_reason": pa.string()}
_COMMON |= {"change": pa.string(), "count": pa.int64()}
_OF_A_TABLE = pa.schema(_COMMON | {"column": pa.string()})
_OF_A_LOG = pa.schema(_COMMON | {"log_line": pa.string(), "line": pa.int64()})


@dataclass
class Entry:
    score: float
    change: Change
    reason: str
    count: int
    """The records concerned: in the old data for what is gone, and otherwise in the new."""
    column: str | None = None
    log_line: str | None = None
    line: int | None = None
    before: float = 0
    """The count of such lines in an old log, or the share of such numbers in an old table."""
    subject: str = ""
    """Tells a finding about a table from the others of its column, and is the same against any old run."""


def entries_table(entries: Sequence[Entry], threshold: float, *, is_log: bool) -> pa.Table:
    rows = [
        vars(entry)
        | {"anomaly_score": entry.score, "is_anomaly": entry.score >= threshold, "anomaly_reason": entry.reason}
        for entry in entries
    ]
    return pa.Table.from_pylist(rows, _OF_A_LOG if is_log else _OF_A_TABLE)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
