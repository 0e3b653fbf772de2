"""How far each partition has been read. An offset is committed only when a crash can no longer lose its record."""

import functools
from collections.abc import Collection
from typing import Any

from confluent_kafka import TopicPartition

from oddflow.connectors.sources.kafka_order import Partition
from oddflow.connectors.sources.source import Receipt


class Offsets:
    def __init__(self, group: str) -> None:
        self._group = group
        self.next: dict[Partition, int] = {}
        """After the last message that was passed on."""
        self._safe: dict[Partition, int] = {}
        self._committed: dict[Partition, int] = {}
        self.share: set[Partition] | None = None
        """The partitions that we had when messages were last passed on."""

    def restore(self, position: Any) -> str | None:
        """Return the group of a position that is not ours, and so does not apply."""
        if isinstance(position, list):  # Format version 1 knew neither the group nor the share.
            position = {"group": self._group, "offsets": position}
        if position["group"] != self._group:
            self.share = set()
            return str(position["group"])
        self.next = {(topic, number): offset for topic, number, offset in position["offsets"]}
        self._safe = dict(self.next)
        self.share = set(map(tuple, position["share"])) if "share" in position else None
        return None

    def position(self) -> dict[str, Any]:
        offsets = [[*partition, offset] for partition, offset in self.next.items()]
        return {"group": self._group, "offsets": offsets, "share": sorted(map(list, self.share or ()))}

    def start_at(self, partition: Partition, offset: int) -> None:
        self.next[partition] = self._safe[partition] = offset

    def receipt(self) -> Receipt:
        return functools.partial(self._safe.update, dict(self.next))

    def uncommitted(self, owned: Collection[Partition]) -> list[TopicPartition]:
        return [
            TopicPartition(*partition, offset)
            for partition, offset in self._safe.items()
            if partition in owned and offset != self._committed.get(partition)
        ]

    def note_committed(self, partitions: list[TopicPartition]) -> None:
        self._committed |= {(each.topic, each.partition): each.offset for each in partitions if not each.error}
