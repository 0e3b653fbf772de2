"""A member of a Kafka consumer group. An offset is committed only when a crash can no longer lose its record."""

import contextlib
import functools
import time
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from oddflow.connectors.brokers.address import Address
from oddflow.connectors.brokers.kafka import REFUSALS, new_client
from oddflow.connectors.sources.messages import Messages
from oddflow.connectors.sources.source import Chunk, Positions, Receipt, Run, Source
from oddflow.core.errors import OddflowError
from oddflow.core.log import log
from oddflow.core.settings.watch import BrokerOptions

_MOST_IN_ONE_READ = 10_000
_COMMIT_SECONDS = 1.0
_PROBE_SECONDS = 10.0
_ANSWER_SECONDS = 10.0


class KafkaSource(Source):
    def __init__(
        self, address: Address, options: BrokerOptions, format: str | None, *, from_end: bool, names_topic: bool
    ) -> None:
        self.key = str(address)
        self._from_end = from_end
        self._topics = address.topic.split(",")
        self._messages = Messages(self.key, format, names_topic=names_topic or len(self._topics) > 1)
        self._next: dict[tuple[str, int], int] = {}
        """The offset after the last that was read, in each partition."""
        self._safe: dict[tuple[str, int], int] = {}
        self._owned: set[tuple[str, int]] = set()
        self._committed: dict[tuple[str, int], int] = {}
        self._commit_at = self._probe_at = 0.0
        self._has_connected = False
        self._failure: OddflowError | None = None
        defaults = {
            "group.id": options.group,
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            "session.timeout.ms": 10_000,  # How long a killed member keeps its partitions.
            "topic.metadata.refresh.interval.ms": 30_000,
            "queued.max.messages.kbytes": 16_384,
            "fetch.queue.backoff.ms": 10,
            "error_cb": self._on_error,
            "on_commit": self._on_commit,
        }
        self._consumer = new_client(Consumer, address, options, defaults)

    def open(self, positions: Positions, run: Run) -> None:
        self._settle = run.settle
        self._next = {(topic, partition): offset for topic, partition, offset in positions.get("", [])}
        self._safe = dict(self._next)
        self._consumer.subscribe(self._topics, self._on_assign, self._on_revoke, self._on_lost)

    def read(self) -> list[Chunk]:
        try:
            messages = self._consumer.consume(_MOST_IN_ONE_READ, 0)
        except KafkaException as error:
            raise OddflowError(f"{self.key}: {error.args[0].str()}") from error
        count = 0
        for message in messages:
            if fault := message.error():
                self._on_error(fault)
            else:
                topic, count = message.topic(), count + 1
                self._messages.add(topic, message.value() or b"")
                self._next[topic, message.partition()] = message.offset() + 1
        if self._failure:
            raise self._failure
        self.is_behind = len(messages) == _MOST_IN_ONE_READ
        if time.monotonic() >= self._commit_at:
            self._commit(wait=False)
            self._measure_lag()
        if self.problem and time.monotonic() >= self._probe_at:
            self._probe()
        if not count:
            return []
        self._report(None)
        return [self._messages.take([[*partition, offset] for partition, offset in self._next.items()])]

    def receipt(self) -> Receipt:
        return functools.partial(self._safe.update, dict(self._next))

    def close(self) -> None:
        if self.problem:
            self._probe()
        if not self.problem:  # Leaving a group that cannot be reached would wait for the session to time out.
            self._commit(wait=True)
            self._owned.clear()
            self._consumer.close()

    def _commit(self, *, wait: bool) -> None:
        self._commit_at = time.monotonic() + _COMMIT_SECONDS
        news = [
            TopicPartition(*partition, offset)
            for partition, offset in self._safe.items()
            if partition in self._owned and offset != self._committed.get(partition)
        ]
        if news:
            try:
                self._consumer.commit(offsets=news, asynchronous=not wait)
            except KafkaException as error:
                log.warning(
                    f"{self.key}: offsets were not committed, so some records may come twice: {error.args[0].str()}"
                )

    def _on_commit(self, error: KafkaError | None, partitions: list[TopicPartition]) -> None:
        if not error:
            self._report(None)
            self._committed |= {(each.topic, each.partition): each.offset for each in partitions if not each.error}

    def _probe(self) -> None:
        """librdkafka tells of a lost connection, but not of its return."""
        self._probe_at = time.monotonic() + _PROBE_SECONDS
        with contextlib.suppress(KafkaException):
            if self._owned and self._consumer.list_topics(min(self._owned)[0], timeout=0.5).brokers:
                self._report(None)

    def _measure_lag(self) -> None:
        lag = 0
        for partition in self._owned & self._next.keys():
            with contextlib.suppress(KafkaException):
                ends = self._consumer.get_watermark_offsets(TopicPartition(*partition), cached=True)
                lag += max(0, ends[1] - self._next[partition])
        self.lag_messages = lag

    def _on_assign(self, consumer: Any, partitions: list[TopicPartition]) -> None:
        """Go on from our own position, unless the group has gone past it."""
        self._report(None)
        self._has_connected = True
        self._owned |= {(each.topic, each.partition) for each in partitions}
        with contextlib.suppress(KafkaException):  # The group's offset then serves, at the price of repeats.
            for each, group in zip(partitions, consumer.committed(partitions, _ANSWER_SECONDS), strict=True):
                key = each.topic, each.partition
                if group.offset >= self._next.get(key, 0):
                    self._next[key] = self._safe[key] = self._committed[key] = group.offset
                elif key not in self._next and self._from_end:
                    # Not auto.offset.reset, which would skip messages again at each rebalance before a commit.
                    self._next[key] = self._safe[key] = consumer.get_watermark_offsets(each, _ANSWER_SECONDS)[1]
                each.offset = self._next.get(key, each.offset)
        self._from_end &= not partitions  # A partition that is added later is new from its beginning.
        try:
            consumer.assign(partitions)
        except KafkaException:  # The user chose a cooperative strategy.
            consumer.incremental_assign(partitions)
        log.info(f"{self.key}: reading {len(self._owned)} partition{'s' * (len(self._owned) != 1)}")

    def _on_revoke(self, consumer: Any, partitions: list[TopicPartition]) -> None:
        if self._owned:
            self._settle()
            self._commit(wait=True)
        self._on_lost(consumer, partitions)

    def _on_lost(self, _: Any, partitions: list[TopicPartition]) -> None:
        self._owned -= {(each.topic, each.partition) for each in partitions}

    def _on_error(self, error: KafkaError) -> None:
        """librdkafka recovers by itself from all but fatal errors."""
        if error.fatal() or (error.code() in REFUSALS and not self._has_connected):
            self._failure = OddflowError(f"{self.key}: {error.str()}")
        else:
            self._report(error.str())
