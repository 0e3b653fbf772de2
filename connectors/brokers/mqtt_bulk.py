"""A paho client that takes messages and acknowledges them many at a time.

paho makes four system calls and several objects for each message. That is slower than scoring it, and each call waits
for the interpreter lock. Every packet but a message is still left to paho.
"""

import struct
from collections.abc import Sequence
from typing import Any

from paho.mqtt.client import PUBACK, PUBLISH, Client, MQTTv5

type Publication = tuple[str, bytes, int, int]
"""The topic, the payload, the flags, and the identifier to acknowledge or 0."""

RETAINED, REPEATED = 0b0001, 0b1000
_QOS = 0b0110
_READ_BYTES = 1 << 16
_MOST_VARINT_BYTES = 4


class BulkClient(Client):
    """For subscriptions at QoS 0 or 1. Call `receive` in place of `loop_read`."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._unread, self._for_paho = bytearray(), b""
        self._awaited = 0
        """How long the unfinished packet is at least."""

    def receive(self) -> list[Publication] | None:
        """The messages in what has arrived, or None if nothing has. A broken connection is closed."""
        try:
            if data := super()._sock_recv(_READ_BYTES):
                self._unread += data
                return self._take(bytes(self._unread)) if len(self._unread) >= self._awaited else []
        except BlockingIOError:
            return None
        except OSError, ValueError:
            pass
        self.loop_read()  # It finds nothing, which is the end of the connection.
        return None

    def acknowledge(self, identifiers: Sequence[int]) -> None:
        self._packet_queue(PUBACK, b"".join([struct.pack("!BBH", PUBACK, 2, each) for each in identifiers]), 0, 1)

    def _sock_recv(self, bufsize: int) -> bytes:
        data, self._for_paho = self._for_paho[:bufsize], self._for_paho[bufsize:]
        return data

    def _take(self, data: bytes) -> list[Publication]:
        found, has_properties, at, end = list[Publication](), self.protocol == MQTTv5, 0, 0
        while at < len(data):
            size, start = _varint(data, at + 1)
            if (end := start + size) > len(data):
                break
            if data[at] & 0xF0 == PUBLISH:
                flags = data[at] & 0x0F
                topic_end = start + 2 + int.from_bytes(data[start : start + 2])
                body = topic_end + 2 if flags & _QOS else topic_end
                identifier = int.from_bytes(data[topic_end:body])
                body = sum(_varint(data, body)) if has_properties else body
                if body > end:
                    raise ValueError("a malformed packet")
                found.append((data[start + 2 : topic_end].decode(errors="replace"), data[body:end], flags, identifier))
            else:
                self._for_paho = data[at:end]
                self.loop_read()
            at = end
        self._unread, self._awaited = bytearray(data[at:]), end - at
        return found


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends: past the data if it is not whole."""
    value = 0
    for step in range(_MOST_VARINT_BYTES):
        if at + step >= len(data):
            return 0, len(data) + 1
        value |= (data[at + step] & 127) << 7 * step
        if data[at + step] < 128:
            return value, at + step + 1
    raise ValueError("a malformed packet")
