"""Turns the messages of a broker into lines, so that they are decoded like a file's."""

import json
import re

import msgspec

from oddflow.connectors.formats.spelling import JSON_NUMBER
from oddflow.connectors.sources.source import Chunk
from oddflow.core.errors import UsageError

_LITERAL = re.compile(JSON_NUMBER.encode() + rb"|true|false|NaN|-?Infinity")
_LOOSE_NUMBER = re.compile(rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[-+]?(?:nan|inf)", re.IGNORECASE)
_LINE_BREAK = re.compile(rb"[\r\n]\s*")
_MOST_TOPICS = 10_000
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_items = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Messages:
    """Gathers messages into a chunk. With `names_topic`, each record begins with a field that holds its topic."""

    def __init__(self, source: str, format: str | None, *, names_topic: bool) -> None:
        if format not in (None, "jsonl", "log"):
            raise UsageError(f"messages are read as JSON or as log lines, not as {format}")
        self._source, self._format, self._names_topic = source, format or "jsonl", names_topic
        self._openings: dict[str, bytes] = {}
        self._lines: list[bytes] = []
        self._rejected: list[tuple[str, str]] = []
        self.size = 0

    def add(self, topic: str, payload: bytes) -> None:
        self.size += len(payload) + len(topic)
        if self._format == "log":
            self._lines.append(payload.rstrip(b"\r\n"))
        elif payload[:2] == b'{"' and b"\n" not in payload and b'"topic"' not in payload:
            self._lines.append((self._openings.get(topic) or self._opening(topic)) + payload[1:])
        elif text := payload.removeprefix(b"\xef\xbb\xbf").strip(b" \t\r\n\0"):  # An empty message only deletes.
            if lines := self._unusual(topic, _LINE_BREAK.sub(b" ", text)):
                self._lines += lines
            else:
                cause = f"the message on {topic} is neither a JSON object nor a number"
                self._rejected.append((cause, payload.decode(errors="backslashreplace")))

    def take(self, position: object) -> Chunk:
        data = b"\n".join([*self._lines, b""])
        chunk = Chunk("", self._source, data, "end", position, format=self._format, rejected=self._rejected)
        self._lines, self._rejected, self.size = [], [], 0
        return chunk

    def _opening(self, topic: str) -> bytes:
        if len(self._openings) >= _MOST_TOPICS:
            self._openings.clear()
        self._openings[topic] = b'{"topic":%s,' % msgspec.json.encode(topic) if self._names_topic else b"{"
        return self._openings[topic]

    def _unusual(self, topic: str, text: bytes) -> list[bytes]:
        if text.startswith(b"{"):
            return [self._object(topic, text)]
        if text.startswith(b"["):
            try:
                items = list(map(bytes, _items(text)))
            except ValueError, RecursionError:
                return []
            return [self._object(topic, item) for item in items] if all(i[:1] == b"{" for i in items) else []
        if not _LITERAL.fullmatch(text):
            if not _LOOSE_NUMBER.fullmatch(text := text.strip(b'"')):
                return []
            text = json.dumps(float(text)).encode()
        return [b'%s"value":%s}' % (self._opening(topic), text)]

    def _object(self, topic: str, text: bytes) -> bytes:
        opening, rest = self._opening(topic), text[1:].lstrip()
        if self._names_topic and b'"topic"' in text and _has_topic(text):
            opening = b'{"broker_' + opening[2:]
        return (opening.removesuffix(b",") if rest.startswith(b"}") else opening) + rest


def _has_topic(text: bytes) -> bool:
    try:
        return "topic" in _members(text)
    except ValueError, RecursionError:
        return True
