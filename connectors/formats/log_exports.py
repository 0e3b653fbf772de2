"""JSON logs whose records or messages are packed: OpenTelemetry's file export, and journald's arrays of bytes."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.connectors.formats.decoder import as_utf8
from oddflow.core.arrays import Ints

_BYTES = r"^\[\s*\d{1,3}(\s*,\s*\d{1,3})*\s*\]$"
_RECORD_FIELDS = ("severityText", "severityNumber", "eventName", "traceId", "spanId")


def unpacked_exports(lines: pa.Array, places: Ints) -> tuple[pa.Array, Ints] | None:
    """One line for each log record of OpenTelemetry, at the place of its batch. None if there is no batch."""
    is_batch = pc.starts_with(lines, '{"resourceLogs"')
    if not is_batch.true_count:
        return None
    pairs = zip(lines.view(pa.binary()).to_pylist(), is_batch.to_pylist(), strict=True)
    unpacked = [_records(line) if is_packed else [line] for line, is_packed in pairs]
    records = pa.array([record for records in unpacked for record in records], pa.string())
    return records, np.repeat(places, list(map(len, unpacked)))


def journal_messages(messages: pa.Array) -> pa.Array:
    """journalctl spells a message that has a control character, such as a colour code, as an array of bytes."""
    if messages.type != pa.string() or not pc.starts_with(messages, "[").true_count:
        return messages
    are_bytes = pc.match_substring_regex(messages, _BYTES).fill_null(False)
    arrays = (cell[1:-1].split(",") for cell in messages.filter(are_bytes).to_pylist())
    spelled = (bytes(min(int(code), 255) for code in codes) for codes in arrays)
    return pc.replace_with_mask(messages, are_bytes, pa.array(map(as_utf8, spelled), pa.string()))


def _records(line: bytes) -> list[bytes]:
    try:
        return list(map(msgspec.json.encode, _flat_records(msgspec.json.decode(line))))
    except ValueError, TypeError, AttributeError, KeyError, RecursionError:  # Not what it seemed.
        return [line]


def _flat_records(batch: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for resource in batch["resourceLogs"]:
        shared = _members(resource.get("resource", {}).get("attributes", ()))
        for scope in resource.get("scopeLogs", ()):
            named = {"scope": name} if (name := scope.get("scope", {}).get("name")) else {}
            for record in scope.get("logRecords", ()):
                time = int(record.get("timeUnixNano", 0)) or int(record.get("observedTimeUnixNano", 0))
                flat: dict[str, Any] = {"timeUnixNano": str(time) if time else None}
                flat |= {name: value for name in _RECORD_FIELDS if (value := record.get(name))}
                body = _value(record.get("body", {}))
                flat["body"] = body if isinstance(body, str | None) else msgspec.json.encode(body).decode()
                for key, value in (named | shared | _members(record.get("attributes", ()))).items():
                    flat[f"attributes.{key}" if key in flat else key] = value
                yield flat


def _members(pairs: list[dict[str, Any]]) -> dict[str, Any]:
    return {pair["key"]: _value(pair.get("value", {})) for pair in pairs}


def _value(tagged: dict[str, Any]) -> Any:
    for kind, value in tagged.items():
        if kind == "kvlistValue":
            return _members(value.get("values", ()))
        if kind == "arrayValue":
            return list(map(_value, value.get("values", ())))
        return int(value) if kind == "intValue" else value
    return None
