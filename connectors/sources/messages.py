"""Turns the messages of a broker into lines, so that they are decoded like a file's."""

import json
import re

import msgspec

from oddflow.connectors.brokers.payloads import name_binary, spelled, text_in
from oddflow.connectors.formats.spelling import JSON_NUMBER
from oddflow.connectors.sources.source import KAFKA_KEY, Chunk
from oddflow.core.errors import UsageError

_LITERAL = re.compile(JSON_NUMBER.encode() + rb"|true|false|null|NaN|-?Infinity")
_LOOSE_NUMBER = re.compile(rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[-+]?(?:nan|inf)", re.IGNORECASE)
_LINE_BREAK = re.compile(rb"[\r\n]\s*")
_LONGEST_STATE, _MOST_WORDS = 64, 4
_MOST_OPENINGS = 10_000
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_items = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Messages:
    """Gathers messages into a chunk. Each record begins with its topic, given `names_topic`, and any key."""

    def __init__(self, source: str, format: str | None, *, names_topic: bool) -> None:
        if format not in (None, "jsonl", "log"):
            raise UsageError(f"messages are read as JSON or as log lines, not as {format}")
        self._source, self._format, self._names_topic = source, format or "jsonl", names_topic
        self._openings: dict[tuple[str, bytes | None], bytes] = {}
        self._clear()

    def add(self, topic: str, payload: bytes, key: bytes | None = None, sent_at: int = 0) -> None:
        """`sent_at` is in milliseconds, and is given for all messages or for none."""
        self.size += len(payload) + len(topic)
        is_plain = payload[:2] == b'{"' and payload[-1] == ord("}") and b"\n" not in payload
        is_plain = is_plain and b'"topic"' not in payload and (key is None or b'"kafka_key"' not in payload)
        if is_plain and self._format != "log":
            self._lines.append((self._openings.get((topic, key)) or self._opening(topic, key)) + payload[1:])
            if sent_at:
                self._times.append(sent_at)
            return
        lines = self._lines_of(topic, payload, key)
        self._lines += lines
        self._times += [sent_at] * len(lines) if sent_at else []
        self._keys += [key] * len(lines) if self._format == "log" else []

    def reject(self, cause: str, payload: bytes) -> None:
        self._rejected.append((cause, spelled(payload)))

    def take(self, position: object) -> Chunk:
        data = b"\n".join([*self._lines, b""])
        chunk = Chunk("", self._source, data, "end", position, format=self._format, rejected=self._rejected)
        chunk.times = self._times
        if any(key is not None for key in self._keys):
            chunk.keys = [None if key is None else spelled(key) for key in self._keys]
        self._clear()
        return chunk

    def _clear(self) -> None:
        self._lines: list[bytes] = []
        self._times: list[int] = []
        self._keys: list[bytes | None] = []
        self._rejected: list[tuple[str, str]] = []
        self.size = 0

    def _lines_of(self, topic: str, payload: bytes, key: bytes | None) -> list[bytes]:
        if (text := text_in(payload)) is None:
            self.reject(f"the message on {topic} is {name_binary(payload)}; only JSON and text are read", payload)
        elif text.strip():  # An empty message only deletes.
            if self._format == "log":
                return text.rstrip(b"\r\n").split(b"\n")
            if lines := self._records(topic, key, _LINE_BREAK.sub(b" ", text.strip())):
                return lines
            hint = "" if text.lstrip().startswith(b"[") else "; for log lines use --format log"
            self.reject(f"the message on {topic} is no JSON object, number or word{hint}", payload)
        return []

    def _records(self, topic: str, key: bytes | None, text: bytes) -> list[bytes]:
        if text.startswith(b"{"):
            return [self._object(topic, key, text)]
        if text.startswith(b"["):
            try:
                items = list(map(bytes, _items(text)))
            except ValueError, RecursionError:
                return []
            return [self._object(topic, key, item) for item in items] if all(i[:1] == b"{" for i in items) else []
        value = _as_json(text)
        return [b'%s"value":%s}' % (self._opening(topic, key), value)] if value else []

    def _opening(self, topic: str, key: bytes | None) -> bytes:
        if (topic, key) not in self._openings:
            if len(self._openings) >= _MOST_OPENINGS:
                self._openings.clear()
            self._openings[topic, key] = _opened(self._added(topic, key))
        return self._openings[topic, key]

    def _added(self, topic: str, key: bytes | None) -> dict[str, str]:
        return ({"topic": topic} if self._names_topic else {}) | ({} if key is None else {KAFKA_KEY: spelled(key)})

    def _object(self, topic: str, key: bytes | None, text: bytes) -> bytes:
        added, rest = self._added(topic, key), text[1:].lstrip()
        opening = _opened({f"broker_{name}" if _has(text, name) else name: added[name] for name in added})
        return (opening.removesuffix(b",") if rest.startswith(b"}") else opening) + rest


def _opened(fields: dict[str, str]) -> bytes:
    return msgspec.json.encode(fields)[:-1] + b"," * bool(fields)


def _has(text: bytes, name: str) -> bool:
    try:
        return b'"%s"' % name.encode() in text and name in _members(text)
    except ValueError, RecursionError:
        return True


def _as_json(text: bytes) -> bytes | None:
    """A number, a boolean or a state such as `ON`. A sentence is none of these."""
    if _LITERAL.fullmatch(text):
        return text
    if _LOOSE_NUMBER.fullmatch(bare := text.strip(b'"')):
        return json.dumps(float(bare)).encode()
    try:
        state = msgspec.json.decode(text, type=str) if text.startswith(b'"') else text.decode()
    except ValueError:
        return None
    return msgspec.json.encode(state) if len(state) <= _LONGEST_STATE and len(state.split()) <= _MOST_WORDS else None
