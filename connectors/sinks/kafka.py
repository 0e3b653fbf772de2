"""Produces records to a topic."""

import threading
from collections.abc import Sequence

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from oddflow.connectors.block import Block
from oddflow.connectors.brokers.address import Address
from oddflow.connectors.brokers.kafka import BAD_LOGIN, FORBIDDEN, given_settings, new_client
from oddflow.connectors.brokers.payloads import unspelled
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sinks.topic import TopicSink
from oddflow.connectors.sources.source import KAFKA_KEY
from oddflow.core.errors import OddflowError
from oddflow.core.settings.watch import BrokerOptions

_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)


class KafkaSink(TopicSink):
    most_unconfirmed = 10_000

    def __init__(self, address: Address, options: BrokerOptions, rejects: Rejects, stopping: threading.Event) -> None:
        super().__init__(address, rejects, stopping)
        defaults = {
            "enable.idempotence": True,  # A retry neither repeats nor reorders records.
            "message.timeout.ms": 0,  # Never give a record up.
            "delivery.report.only.error": True,
            "on_delivery": self._on_delivery,
            "error_cb": self._on_error,
        }
        self._producer = new_client(Producer, defaults | given_settings(address, options))

    def _keys(self, block: Block) -> list[bytes | None]:
        """A record keeps its message's key. The events of one incident share a partition, and so stay in order."""
        names: Sequence[str] = (f"broker_{KAFKA_KEY}", KAFKA_KEY) if block.is_input else ("key", "incident")
        keys = super()._keys(block)
        for name in filter(block.records.column_names.__contains__, reversed(names)):
            values = block.records[name].to_pylist()
            keys = [key if value is None else unspelled(str(value)) for key, value in zip(keys, values, strict=True)]
        return keys

    def _send(self, message: bytes, key: bytes | None) -> None:
        try:
            self._producer.produce(self._address.topic, message, key)
        except BufferError:
            self._wait()
            self._send(message, key)
        except KafkaException as error:
            self._note(error.args[0], message)

    def _is_confirmed(self, seconds: float, all_but: int) -> bool:
        try:
            return (all_but > 0 and len(self._producer) <= all_but) or not self._producer.flush(seconds)
        except KafkaException as error:
            raise self._cannot_write(error.args[0]) from error

    def _on_delivery(self, error: KafkaError | None, message: Message) -> None:
        if error:
            self._note(error, message.value())

    def _note(self, error: KafkaError, message: bytes) -> None:
        if error.code() in _TOO_LARGE:
            self._refused.append((message, "it is above message.max.bytes"))
        else:
            self._failure = self._cannot_write(error)

    def _on_error(self, error: KafkaError) -> None:
        self._problem = error.str()
        if error.code() in (*BAD_LOGIN, *FORBIDDEN):
            self._failure = self._cannot_write(error)

    def _cannot_write(self, error: KafkaError) -> OddflowError:
        return OddflowError(f"cannot write {self._address}: {error.str()}")
