"""A member of a Kafka consumer group."""

import contextlib
import time
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from oddflow.connectors.brokers.address import Address
from oddflow.connectors.brokers.kafka import BAD_LOGIN, FORBIDDEN, given_settings, new_client
from oddflow.connectors.sources.kafka_offsets import Offsets
from oddflow.connectors.sources.kafka_order import Fetched, Merger, Partition
from oddflow.connectors.sources.messages import Messages
from oddflow.connectors.sources.source import Chunk, Positions, Receipt, Run, Source
from oddflow.core.errors import OddflowError
from oddflow.core.log import log
from oddflow.core.settings.watch import BrokerOptions

_MOST_IN_ONE_READ = 10_000
_COMMIT_SECONDS = 1.0
_PROBE_SECONDS = 10.0
_ANSWER_SECONDS = 10.0
_FINAL = (*FORBIDDEN, KafkaError._AUTO_OFFSET_RESET)


class KafkaSource(Source):
    def __init__(
        self, address: Address, options: BrokerOptions, format: str | None, *, from_end: bool, names_topic: bool
    ) -> None:
        self.key = str(address)
        self._topics = address.topic.split(",")
        self._messages = Messages(self.key, format, names_topic=names_topic or len(self._topics) > 1)
        given = {"group.id": options.group} | given_settings(address, options)
        self._from_end = from_end
        self._is_classic = given.get("group.protocol", "classic").lower() == "classic"
        self._offsets, self._merger = Offsets(given["group.id"]), Merger(self._end_of)
        self._owned = self._merger.partitions
        self._commit_at = self._probe_at = 0.0
        self._has_joined = self._has_skipped = self._has_news = False
        self._failure: OddflowError | None = None
        defaults = {
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "earliest",
            "topic.metadata.refresh.interval.ms": 30_000,
            "queued.max.messages.kbytes": 16_384,
            "max.partition.fetch.bytes": 256 << 10,  # Each partition's fetch is held until the others have caught up.
            "fetch.queue.backoff.ms": 10,
            "error_cb": self._on_error,
            "on_commit": self._on_commit,
        }
        if self._is_classic:  # With the newer protocol the broker decides.
            defaults["session.timeout.ms"] = 10_000  # How long a killed member keeps its partitions.
        self._consumer = new_client(Consumer, defaults | given)

    def open(self, positions: Positions, run: Run) -> None:
        self._settle = run.settle
        if other := self._offsets.restore(positions.get("", [])):
            log.info(f"{self.key}: the state's offsets belong to the group {other}, and are not used")
        self._consumer.subscribe(self._topics, self._on_assign, self._on_revoke, self._on_lost)

    def read(self) -> list[Chunk]:
        try:
            self._fetch()
            due = self._merger.take()
            for pause, switch in ((True, self._consumer.pause), (False, self._consumer.resume)):
                if partitions := self._merger.switch(pause=pause):
                    switch([TopicPartition(*each) for each in partitions])
        except KafkaException as error:
            raise OddflowError(f"{self.key}: {error.args[0].str()}") from error
        if self._failure:
            raise self._failure
        for message, sent_at in due:
            topic = message.topic()
            self._messages.add(topic, message.value() or b"", message.key(), sent_at)
            self._offsets.next[topic, message.partition()] = message.offset() + 1
        if time.monotonic() >= self._commit_at:
            self._commit(wait=False)
            self.lag_messages = sum(
                max(0, self._end_of(partition) - offset)
                for partition, offset in self._offsets.next.items()
                if partition in self._owned
            )
        if self.problem and time.monotonic() >= self._probe_at:
            self._probe()
        # The newer protocol does not tell a member that it got no partitions.
        self.is_standing_by = (self._has_joined or not self._is_classic) and not (self._owned or self.problem)
        return [self._chunk()] if due or self._has_news else []

    def receipt(self) -> Receipt:
        return self._offsets.receipt()

    def close(self) -> None:
        if self.problem:
            self._probe()
        if not self.problem:  # Leaving a group that cannot be reached would wait for the session to time out.
            self._commit(wait=True)
            self._owned.clear()
            self._consumer.close()
        if self._failure:
            raise self._failure

    def _fetch(self) -> None:
        messages = self._consumer.consume(_MOST_IN_ONE_READ, 0)
        self.is_behind, now, heard = len(messages) == _MOST_IN_ONE_READ, time.time_ns() // 1_000_000, False
        for message in messages:
            partition = message.topic(), message.partition()
            fault, fetched, offset = message.error(), self._owned.get(partition), message.offset()
            if fault and fault.code() != KafkaError._PARTITION_EOF:
                self._on_error(fault)
            elif fetched:
                if fetched.next_offset is not None and offset != fetched.next_offset:
                    self._check_jump(partition, fetched.next_offset, offset)
                if fault:
                    fetched.next_offset, fetched.end_reached = offset, self._end_of(partition)
                    if not fetched.messages:
                        self._offsets.next[partition] = offset
                else:
                    fetched.add(message, now)
                    heard = True
        if heard:
            self._report(None)

    def _chunk(self) -> Chunk:
        earlier, self._offsets.share = self._offsets.share, set(self._owned)
        chunk = self._messages.take(self._offsets.position())
        has_moved = earlier is not None and earlier != self._offsets.share
        chunk.is_other_share = has_moved or self._has_skipped or self._merger.has_lost_order
        self._has_skipped = self._has_news = self._merger.has_lost_order = False
        return chunk

    def _check_jump(self, partition: Partition, wanted: int, found: int) -> None:
        """Transactions and compaction leave harmless gaps. A loss is also noted among the rejects, which last."""
        where = f"partition {partition[1]} of {partition[0]}"
        if found < wanted:
            cause = f"{where} was truncated or made anew; going back from offset {wanted} to {found}"
        elif wanted < self._ends_of(partition)[0]:
            cause = (
                f"up to {found - wanted:,} messages are lost: the broker deleted offsets {wanted} to {found - 1} "
                f"in {where} before they were read"
            )
            self._messages.reject(cause, b"")
        else:
            return
        log.warning(f"{self.key}: {cause}")
        self._has_skipped = self._has_news = True

    def _ends_of(self, partition: Partition) -> tuple[int, int]:
        """The oldest offset and the one after the newest, as of the last fetch. Negative before the first."""
        try:
            low, high = self._consumer.get_watermark_offsets(TopicPartition(*partition), cached=True)
        except KafkaException:
            return -1, -1
        return low, high

    def _end_of(self, partition: Partition) -> int:
        return self._ends_of(partition)[1]

    def _commit(self, *, wait: bool) -> None:
        self._commit_at = time.monotonic() + _COMMIT_SECONDS
        if news := self._offsets.uncommitted(self._owned):
            try:
                self._consumer.commit(offsets=news, asynchronous=not wait)
            except KafkaException as error:
                cause = error.args[0].str()
                log.warning(f"{self.key}: offsets were not committed, so some records may come twice: {cause}")

    def _on_commit(self, error: KafkaError | None, partitions: list[TopicPartition]) -> None:
        for fault in filter(None, [error, *(each.error for each in partitions)]):
            if fault.code() in FORBIDDEN:
                self._on_error(fault)
        if not error:
            self._report(None)
            self._offsets.note_committed(partitions)

    def _probe(self) -> None:
        """librdkafka tells of a lost connection, but not of its return."""
        self._probe_at = time.monotonic() + _PROBE_SECONDS
        topic = min(self._owned)[0] if self._owned else self._topics[0]
        with contextlib.suppress(KafkaException):
            if not self._consumer.list_topics(topic, timeout=0.5).topics[topic].error:
                self._report(None)

    def _on_assign(self, consumer: Any, partitions: list[TopicPartition]) -> None:
        self._has_joined = True
        if partitions:
            self._report(None)
        with contextlib.suppress(KafkaException):  # The group's offset then serves, at the price of repeats.
            for each, group in zip(partitions, consumer.committed(partitions, _ANSWER_SECONDS), strict=True):
                each.offset = self._start_of((each.topic, each.partition), group)
        for each in partitions:
            self._owned[each.topic, each.partition] = Fetched(each.offset if each.offset >= 0 else None)
        self._from_end &= not partitions  # A partition that is added later is new from its beginning.
        try:
            consumer.assign(partitions)
        except KafkaException:  # The group rebalances incrementally.
            consumer.incremental_assign(partitions)
        log.info(f"{self.key}: reading {len(self._owned)} partition{'s' * (len(self._owned) != 1)}")

    def _start_of(self, partition: Partition, group: TopicPartition) -> int:
        """Go on from our own position, unless the group has gone past it."""
        own = self._offsets.next.get(partition)
        if group.offset >= (own or 0):
            self._has_skipped |= own is not None and group.offset > own
            self._offsets.start_at(partition, group.offset)
            self._offsets.note_committed([group])
        elif own is None and self._from_end:
            # Not librdkafka's reset, which would skip messages again at each rebalance before a commit.
            self._offsets.start_at(partition, self._consumer.get_watermark_offsets(group, _ANSWER_SECONDS)[1])
        return self._offsets.next.get(partition, int(group.offset))

    def _on_revoke(self, consumer: Any, partitions: list[TopicPartition]) -> None:
        if self._owned:
            self._settle()
            self._commit(wait=True)
        self._on_lost(consumer, partitions)

    def _on_lost(self, consumer: Any, partitions: list[TopicPartition]) -> None:
        """What was held is fetched again by the next owner."""
        for each in partitions:
            if (fetched := self._owned.pop((each.topic, each.partition), None)) and fetched.is_paused:
                consumer.resume([each])  # A pause would outlast the assignment.

    def _on_error(self, error: KafkaError) -> None:
        """librdkafka recovers by itself from all but fatal errors. It also goes on asking for what is forbidden."""
        if error.fatal() or error.code() in _FINAL or (error.code() in BAD_LOGIN and not self._has_joined):
            self._failure = OddflowError(f"{self.key}: {error.str()}")
        else:
            self._report(error.str())
