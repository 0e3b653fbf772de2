"""Produces records to a topic."""

import threading

from confluent_kafka import KafkaError, KafkaException, Producer

from oddflow.connectors.brokers.address import Address
from oddflow.connectors.brokers.kafka import REFUSALS, new_client
from oddflow.connectors.sinks.topic import TopicSink
from oddflow.core.errors import OddflowError
from oddflow.core.settings.watch import BrokerOptions


class KafkaSink(TopicSink):
    most_unconfirmed = 10_000

    def __init__(self, address: Address, options: BrokerOptions, stopping: threading.Event) -> None:
        super().__init__(address, stopping)
        defaults = {
            "enable.idempotence": True,  # A retry neither repeats nor reorders records.
            "message.timeout.ms": 0,  # Never give a record up.
            "on_delivery": self._on_delivery,
            "error_cb": self._on_error,
        }
        self._producer = new_client(Producer, address, options, defaults)

    def _send(self, message: bytes) -> None:
        try:
            self._producer.produce(self._address.topic, message)
        except BufferError:
            self._wait()
            self._send(message)
        except KafkaException as error:
            raise self._refused(error.args[0]) from error

    def _is_confirmed(self, seconds: float, all_but: int) -> bool:
        try:
            return (all_but > 0 and len(self._producer) <= all_but) or not self._producer.flush(seconds)
        except KafkaException as error:
            raise self._refused(error.args[0]) from error

    def _on_delivery(self, error: KafkaError | None, _: object) -> None:
        if error:
            self._failure = self._refused(error)

    def _on_error(self, error: KafkaError) -> None:
        self._problem = error.str()
        if error.code() in REFUSALS:
            self._failure = self._refused(error)

    def _refused(self, error: KafkaError) -> OddflowError:
        return OddflowError(f"cannot write {self._address}: {error.str()}")
