"""The opening and the closing of an incident, as `--incidents` and the webhook give them."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec
import pyarrow as pa


class Event(msgspec.Struct, kw_only=True):
    event: Literal["open", "close"]
    incident: int | None = None
    """None for a source that fell silent, which only the clock shows."""
    key: str | None = None
    kind: str
    start: str | None = None
    end: str | None = None
    first_record: int | None = None
    last_record: int | None = None
    count: int = 0
    peak_score: float | None = None
    reason: str
    source: str | None = None
    """The file or topic of `record`."""
    line: int | None = None
    record: str | None = None
    """The worst record so far, with secrets masked: a log's line, or else JSON."""
    template: str | None = None

    def as_dict(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)


_NUMBERS = dict.fromkeys(("incident", "first_record", "last_record", "count", "line"), pa.int64())
_SCHEMA = pa.schema(dict.fromkeys(Event.__struct_fields__, pa.string()) | _NUMBERS | {"peak_score": pa.float64()})


def events_table(events: Sequence[Event]) -> pa.Table:
    return pa.Table.from_pylist([event.as_dict() for event in events], _SCHEMA)
