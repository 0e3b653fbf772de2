"""Publishes records at QoS 1."""

import math
import secrets
import socket
import sys
import threading
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from oddflow.connectors.brokers.address import Address
from oddflow.connectors.brokers.mqtt import KEEPALIVE_SECONDS, MOST_BACK_OFF_SECONDS, cause_of, new_client, refusal
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sinks.topic import TopicSink
from oddflow.core.errors import OddflowError, UsageError
from oddflow.core.settings.watch import BrokerOptions

_HEADER_BYTES = 10
"""The most that a packet needs beside its topic and its payload."""
_MOST_CLOSINGS = 3


class MqttSink(TopicSink):
    """paho's own thread keeps the connection, and after a break sends again what was not confirmed."""

    # paho's own window. It would queue any more, and after a break in mid-burst it can strand some behind that queue.
    most_unconfirmed = 20

    def __init__(self, address: Address, options: BrokerOptions, rejects: Rejects, stopping: threading.Event) -> None:
        if {"+", "#"} & set(address.topic):
            raise UsageError(f"{address}: a topic to publish on has no wildcards")
        super().__init__(address, rejects, stopping)
        self._options = options
        self._changed = threading.Condition()
        self._answers: list[tuple[int, ReasonCode]] = []
        self._unconfirmed: dict[int, bytes] = {}
        self._largest_confirmed, self._largest_allowed = 0, math.inf
        self._closings = 0
        """Of connections that the broker had accepted, since it last answered a message."""
        self._is_accepted = False
        self._client = self._new_client()

    def __exit__(self, *_: object) -> None:
        self._client.disconnect()

    def _new_client(self) -> Client:
        client_id, version = f"oddflow{secrets.token_hex(8)}", self._options.mqtt_version
        client = new_client(Client, self._address, self._options, client_id, version=version, durable=False)
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_connect_fail
        client.on_publish, client.on_disconnect = self._on_publish, self._on_disconnect
        client.on_socket_open = _send_at_once
        client.reconnect_delay_set(1, MOST_BACK_OFF_SECONDS)
        client.connect_async(*self._address.servers[0], KEEPALIVE_SECONDS)
        client.loop_start()
        return client

    def _send(self, message: bytes, key: bytes | None) -> None:
        # If the broker hangs up on this one, receipts that are under way get lost, and their records come twice.
        if is_untried := len(message) > self._largest_confirmed:
            self._wait()
            self._wait(all_but=1)  # For a connection, which tells the limit.
        if len(message) > self._largest_allowed:
            self._refused.append((message, "it is above the broker's maximum packet size"))
            return
        self._unconfirmed[self._client.publish(self._address.topic, message, qos=1).mid] = message
        if is_untried:
            self._wait()

    def _is_confirmed(self, seconds: float, all_but: int) -> bool:
        """More is sent only over a connection that stands."""

        def holds() -> bool:
            self._read_answers()
            return len(self._unconfirmed) <= all_but and (not all_but or self._client.is_connected())

        if self._closings >= _MOST_CLOSINGS and self._unconfirmed:
            self._give_up()
        with self._changed:
            return self._changed.wait_for(holds, seconds)

    def _read_answers(self) -> None:
        answers, self._answers = self._answers, []
        for identifier, reason in answers:
            message = self._unconfirmed.pop(identifier)
            if not reason.is_failure:
                self._largest_confirmed = max(self._largest_confirmed, len(message))
            elif str(reason) == "Packet too large":
                self._refused.append((message, "it is above the broker's size limit"))
            else:
                self._failure = OddflowError(f"{self._address}: the broker refused a record ({str(reason).lower()})")
        if not self._unconfirmed:
            self._closings = 0

    def _give_up(self) -> None:
        """Hanging up is the only way for some brokers to refuse a message, and paho would send it for ever."""
        self._client.disconnect()
        self._client.loop_stop()
        self._read_answers()
        cause = "the broker hangs up on it, as on one above its size limit"
        self._refused += ((message, cause) for message in self._unconfirmed.values())
        self._unconfirmed, self._closings, self._client = {}, 0, self._new_client()

    def _on_connect(self, _: Client, __: object, ___: object, reason: ReasonCode, limits: Properties | None) -> None:
        self._problem = f"refused ({str(reason).lower()})" if reason.is_failure else "the connection was closed"
        self._failure = self._failure or (None if self._largest_confirmed else refusal(self._address, reason))
        if getattr(limits, "MaximumQoS", 1) == 0:
            self._failure = OddflowError(f"{self._address}: the broker allows only QoS 0, so it confirms no record")
        overhead = len(self._address.topic.encode()) + _HEADER_BYTES
        self._largest_allowed = getattr(limits, "MaximumPacketSize", math.inf) - overhead
        with self._changed:
            self._is_accepted = not reason.is_failure
            self._changed.notify()

    def _on_connect_fail(self, *_: object) -> None:
        self._problem, self._closings = cause_of(sys.exception() or OSError("no answer")), 0

    def _on_disconnect(self, *_: object) -> None:
        with self._changed:
            self._closings, self._is_accepted = self._closings + self._is_accepted, False

    def _on_publish(self, _: Client, __: object, identifier: int, reason: ReasonCode, ___: object) -> None:
        with self._changed:
            self._answers.append((identifier, reason))
            self._closings = 0
            self._changed.notify()


def _send_at_once(_: Client, __: object, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
