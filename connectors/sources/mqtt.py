"""An MQTT subscription at QoS 1, in a session that the broker keeps while we are away."""

import functools
import re
import secrets
import select
import ssl
import time
import zlib
from concurrent.futures import Future, ThreadPoolExecutor

from paho.mqtt.client import Client, ConnectFlags
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from oddflow.connectors.brokers.address import Address
from oddflow.connectors.brokers.mqtt import KEEPALIVE_SECONDS, MOST_BACK_OFF_SECONDS, cause_of, new_client, refusal
from oddflow.connectors.brokers.mqtt_bulk import REPEATED, RETAINED, BulkClient, Publication
from oddflow.connectors.limits import BLOCK_BYTES
from oddflow.connectors.sources.messages import Messages
from oddflow.connectors.sources.source import Chunk, Positions, Receipt, Run, Source
from oddflow.core.errors import OddflowError, UsageError
from oddflow.core.log import log
from oddflow.core.settings.watch import BrokerOptions

_FILTER = re.compile(r"(?:(?:[^/+#]*|\+)/)*(?:[^/+#]*|[+#])")
_MOST_UNACKNOWLEDGED = 65_535
_MOST_IN_ONE_READ = 10_000
# A broker may wait for our receipts after as few messages as this.
_SMALLEST_WINDOW = 20
_FLOOD_PAUSE_MILLISECONDS = 2
_FIRST_BACK_OFF_SECONDS = 0.25
_PASSING_SESSION_SECONDS = 600


class MqttSource(Source):
    """Drives paho from the reading thread, so a reader that is held up leaves the messages with the broker."""

    def __init__(
        self, address: Address, options: BrokerOptions, format: str | None, *, client_id: str | None, from_end: bool
    ) -> None:
        if not _FILTER.fullmatch(address.topic):
            raise UsageError(f"{address}: + stands for one whole level of a topic, and # for the last")
        self.key = str(address)
        self._address, self._options, self._client_id = address, options, client_id
        self._messages = Messages(self.key, format, names_topic=True)
        self._from_end = from_end
        self._version: str = options.mqtt_version
        self._client: BulkClient | None = None
        self._connecting: Future[BulkClient] | None = None
        self._retry_at, self._back_off = 0.0, _FIRST_BACK_OFF_SECONDS
        self._has_connected = self._subscribed = self._skips_retained = False
        self._failure: OddflowError | None = None
        self._unacknowledged: list[int] = []
        self._count = 0

    def open(self, positions: Positions, run: Run) -> None:
        self._durable = bool(self._client_id or run.identity)
        # Brokers need only accept 23 letters and digits.
        own_id = f"oddflow{(run.identity or secrets.token_hex(6))[:12]}{zlib.crc32(self.key.encode()) % 65536:04x}"
        self._client_id = self._client_id or own_id
        self._subscribed = bool(positions)
        self._reconnect()

    def descriptor(self) -> int | None:
        connection = self._client.socket() if self._client else None
        return connection.fileno() if connection else None

    def read(self) -> list[Chunk]:
        was_subscribed, self._count, self.is_behind = self._subscribed, 0, False
        if client := self._client or self._reconnect():
            self._receive(client)
        if self._failure:
            raise self._failure
        if self._count or self._subscribed != was_subscribed:
            return [self._messages.take(self._subscribed or None)]
        return []

    def receipt(self) -> Receipt | None:
        identifiers, self._unacknowledged = self._unacknowledged, []
        receipt = functools.partial(self._acknowledge, self._client, identifiers)
        if identifiers and not self._durable:  # Nobody could collect them again after a crash.
            receipt()
        return receipt if identifiers and self._durable else None

    def close(self) -> None:
        if client := self._client:
            ending = Properties(PacketTypes.DISCONNECT)  # type: ignore[no-untyped-call]
            if not self._durable:
                ending.SessionExpiryInterval = 0
            client.disconnect(properties=ending if self._version == "5" else None)
            client.loop_write()

    def _receive(self, client: BulkClient) -> None:
        while self._count < _MOST_IN_ONE_READ and self._messages.size < BLOCK_BYTES:
            if (messages := client.receive()) is not None:
                self._add(messages)
            elif not self._is_more_coming(client):
                break
        connection = client.socket()
        has_unread = isinstance(connection, ssl.SSLSocket) and connection.pending() > 0
        self.is_behind = has_unread or self._count >= _SMALLEST_WINDOW or self._messages.size >= BLOCK_BYTES
        client.loop_misc()
        client.loop_write()
        if not client.socket():
            self._client, self._unacknowledged = None, []
            if not self._failure:
                self._retry_later("the connection was closed")

    def _is_more_coming(self, client: Client) -> bool:
        """In a flood, wait a moment: each read costs a sync of the journal and a block, however few it holds."""
        if self._count < _SMALLEST_WINDOW or not (connection := client.socket()):
            return False
        poll = select.poll()
        poll.register(connection, select.POLLIN)
        return bool(poll.poll(_FLOOD_PAUSE_MILLISECONDS))

    def _acknowledge(self, client: BulkClient | None, identifiers: list[int]) -> None:
        """On a later connection the same numbers may stand for other messages, and the broker sends ours again."""
        if client and client is self._client:
            client.acknowledge(identifiers)
            client.loop_write()

    def _reconnect(self) -> BulkClient | None:
        """Connecting can take seconds, so it happens on a thread of its own."""
        if self._connecting is None and time.monotonic() >= self._retry_at:
            worker = ThreadPoolExecutor(1, "oddflow-mqtt")
            self._connecting = worker.submit(self._connect, self._new_client())
            worker.shutdown(wait=False)
        elif self._connecting and self._connecting.done():
            attempt, self._connecting = self._connecting, None
            try:
                self._client = attempt.result()
            except (OSError, UnicodeError) as error:
                if isinstance(error, ssl.SSLCertVerificationError) and not self._has_connected:
                    raise OddflowError(f"{self.key}: {cause_of(error)}") from error
                self._retry_later(cause_of(error))
        return self._client

    def _retry_later(self, problem: str) -> None:
        self._report(problem)
        self._retry_at = time.monotonic() + self._back_off
        self._back_off = min(2 * self._back_off, MOST_BACK_OFF_SECONDS)

    def _new_client(self) -> BulkClient:
        client = new_client(
            BulkClient,
            self._address,
            self._options,
            self._client_id or "",
            version=self._version,
            durable=self._durable,
        )
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_socket_register_write = lambda *_: None  # Packets then wait for `loop_write`.
        return client

    def _connect(self, client: BulkClient) -> BulkClient:
        if self._version != "5":
            client.connect(*self._address.servers[0], KEEPALIVE_SECONDS)
            return client
        wishes = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        wishes.ReceiveMaximum = _MOST_UNACKNOWLEDGED
        wishes.SessionExpiryInterval = self._options.session_seconds if self._durable else _PASSING_SESSION_SECONDS
        client.connect(*self._address.servers[0], KEEPALIVE_SECONDS, clean_start=False, properties=wishes)
        return client

    def _on_connect(self, client: Client, _: object, flags: ConnectFlags, reason: ReasonCode, __: object) -> None:
        if str(reason) == "Unsupported protocol version" and self._version == "5":
            self._version = "3.1.1"
        elif reason.is_failure:
            self._failure = None if self._has_connected else refusal(self._address, reason)
            if not self._failure:
                self._report(f"refused ({str(reason).lower()})")
        else:
            self._report(None)
            self._has_connected, self._back_off = True, _FIRST_BACK_OFF_SECONDS
            if self._subscribed and not flags.session_present:
                log.warning(f"{self.key}: the broker did not keep the session; messages sent meanwhile are lost")
            if self._subscribed and flags.session_present:
                log.info(f"{self.key}: subscribed, in the earlier session")
            else:  # Each subscription brings the retained messages anew.
                self._skips_retained = self._subscribed or flags.session_present
                client.subscribe(self._address.topic, qos=1)

    def _on_subscribe(self, _: Client, __: object, ___: int, reasons: list[ReasonCode], ____: object) -> None:
        if reasons[0].is_failure:
            self._failure = OddflowError(f"{self.key}: the broker refused to subscribe ({str(reasons[0]).lower()})")
        else:
            self._subscribed = True
            if reasons[0].value == 0:
                log.warning(f"{self.key}: the broker grants only QoS 0, so messages are lost whenever we are away")
            log.info(f"{self.key}: subscribed")

    def _add(self, messages: list[Publication]) -> None:
        self._count += len(messages)
        for topic, payload, flags, identifier in messages:
            if identifier:
                self._unacknowledged.append(identifier)
            if not (flags & RETAINED and (self._from_end or (self._skips_retained and not flags & REPEATED))):
                self._messages.add(topic, payload)
