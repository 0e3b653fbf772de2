"""Tells the binary messages from those that hold text, and spells bytes so that they can be had back."""

import base64
import binascii
import contextlib
import re

import msgspec

_BASE64 = "base64:"
_CONTROL = re.compile(rb"[\0-\6\x0e-\x1a\x1c-\x1f]")
# A version byte, then the number or the GUID of the schema.
_CONFLUENT = re.compile(rb"\0(.{4})|\x01.{16}", re.DOTALL)
_SIGNATURES = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"Obj\1": "Avro",
    b"\xc3\1": "Avro",
    b"\3\0": "in AWS Glue's framing",
    b"\3\5": "in AWS Glue's framing",
}
_FIXED_NUMBER_BYTES = (4, 8)


def text_in(payload: bytes) -> bytes | None:
    """Without Confluent's framing or a C string's padding. None for a binary payload."""
    if framing := _CONFLUENT.match(payload):
        return body if _is_json(body := payload[framing.end() :]) else None
    text = payload.removeprefix(b"\xef\xbb\xbf").rstrip(b"\0")
    # A small little-endian integer looks like one or two padded characters.
    is_integer = len(payload) in _FIXED_NUMBER_BYTES and len(text) <= 2 and payload.endswith(b"\0")
    return None if is_integer or (payload and not text and b"\0" in payload) or _CONTROL.search(text) else text


def name_binary(payload: bytes) -> str:
    """Completes "the message is ..."."""
    if len(payload) not in _FIXED_NUMBER_BYTES and (framing := _CONFLUENT.match(payload)):
        schema = f" (schema {int.from_bytes(framing[1])})" if framing[1] else ""
        return f"Avro or Protobuf in Confluent's framing{schema}"
    return next((name for start, name in _SIGNATURES.items() if payload.startswith(start)), "binary")


def spelled(data: bytes) -> str:
    """Text as it is, and anything else in Base64."""
    with contextlib.suppress(UnicodeDecodeError):
        if not _CONTROL.search(data) and not (text := data.decode()).startswith(_BASE64):
            return text
    return _BASE64 + base64.b64encode(data).decode()


def unspelled(text: str) -> bytes:
    if text.startswith(_BASE64):
        with contextlib.suppress(binascii.Error):
            return base64.b64decode(text.removeprefix(_BASE64).encode(), validate=True)
    return text.encode()


def _is_json(text: bytes) -> bool:
    """An object or an array, since Avro's bytes can happen to spell a number."""
    try:
        return isinstance(msgspec.json.decode(text), dict | list)
    except ValueError, RecursionError:
        return False
