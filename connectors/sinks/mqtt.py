"""Publishes records at QoS 1."""

import secrets
import socket
import sys
import threading
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.reasoncodes import ReasonCode

from oddflow.connectors.brokers.address import Address
from oddflow.connectors.brokers.mqtt import KEEPALIVE_SECONDS, MOST_BACK_OFF_SECONDS, cause_of, new_client, refusal
from oddflow.connectors.sinks.topic import TopicSink
from oddflow.core.errors import OddflowError, UsageError
from oddflow.core.settings.watch import BrokerOptions


class MqttSink(TopicSink):
    """paho's own thread keeps the connection, and after a break sends again what was not confirmed."""

    # paho's own window. It would queue any more, and after a break in mid-burst it can strand some behind that queue.
    most_unconfirmed = 20

    def __init__(self, address: Address, options: BrokerOptions, stopping: threading.Event) -> None:
        if {"+", "#"} & set(address.topic):
            raise UsageError(f"{address}: a topic to publish on has no wildcards")
        super().__init__(address, stopping)
        self._changed = threading.Condition()
        self._sent = self._confirmed = 0
        client_id = f"oddflow{secrets.token_hex(8)}"
        self._client = client = new_client(address, options, client_id, version=options.mqtt_version, durable=False)
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_connect_fail
        client.on_publish = self._on_publish
        client.on_socket_open = _send_at_once
        client.reconnect_delay_set(1, MOST_BACK_OFF_SECONDS)
        client.connect_async(*address.servers[0], KEEPALIVE_SECONDS)
        client.loop_start()

    def __exit__(self, *_: object) -> None:
        self._client.disconnect()

    def _send(self, message: bytes) -> None:
        self._sent += 1
        self._client.publish(self._address.topic, message, qos=1)

    def _is_confirmed(self, seconds: float, all_but: int) -> bool:
        """More is sent only over a connection that stands."""

        def holds() -> bool:
            return self._sent - self._confirmed <= all_but and (not all_but or self._client.is_connected())

        with self._changed:
            return self._changed.wait_for(holds, seconds)

    def _on_connect(self, _: Client, __: object, ___: object, reason: ReasonCode, ____: object) -> None:
        self._problem = f"refused ({str(reason).lower()})" if reason.is_failure else "the connection was closed"
        self._failure = self._failure or (None if self._confirmed else refusal(self._address, reason))

    def _on_connect_fail(self, *_: object) -> None:
        self._problem = cause_of(sys.exception() or OSError("no answer"))

    def _on_publish(self, _: Client, __: object, ___: int, reason: ReasonCode, ____: object) -> None:
        if reason.is_failure:
            self._failure = OddflowError(f"{self._address}: the broker refused a record ({str(reason).lower()})")
        with self._changed:
            self._confirmed += 1
            self._changed.notify()


def _send_at_once(_: Client, __: object, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
