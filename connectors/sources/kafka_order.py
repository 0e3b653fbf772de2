"""Merges Kafka's partitions by the times of their messages.

A backlog is fetched in long runs of one partition. In that order, the keys of all the others would seem to fall silent.
"""

import bisect
import collections
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from confluent_kafka import Message

from oddflow.core.arrays import Ints

type Partition = tuple[str, int]

_HELD_BYTES = 24 << 20
_MOST_HELD_BYTES = 64 << 20
_BYTES_OF_A_MESSAGE = 300
"""What Python needs for one, beside its payload."""
_GRACE_SECONDS = 0.1
"""A partition that seemed to be at its end has this long to bring earlier messages."""
_MOST_WAITING_SECONDS = 10.0


@dataclass
class Fetched:
    """What is held of one partition."""

    next_offset: int | None
    """Of the next message to be fetched, if known."""
    end_reached: int | None = None
    """The broker's end offset when it said that nothing more can be read. Transactions leave gaps before that."""
    is_paused: bool = False
    waited_seconds: float = 0
    newest: int = 0
    size: int = 0
    messages: list[Message] = field(default_factory=list)
    times: list[int] = field(default_factory=list)
    """In milliseconds."""
    turns: list[int] = field(default_factory=list)
    """The times, made never to fall: a partition's own order must stay."""

    def add(self, message: Message, now: int) -> None:
        sent_at = message.timestamp()[1]
        if not 0 < sent_at < now:  # One wrong clock must not hold its partition back for good.
            sent_at = now
        self.next_offset, self.end_reached, self.waited_seconds = message.offset() + 1, None, 0
        self.newest = max(self.newest, sent_at)
        self.messages.append(message)
        self.times.append(sent_at)
        self.turns.append(self.newest)
        self.size += len(message) + _BYTES_OF_A_MESSAGE

    def take(self, before: float) -> tuple[list[tuple[Message, int]], list[int]]:
        count = bisect.bisect_left(self.turns, before)
        taken, turns = list(zip(self.messages[:count], self.times, strict=False)), self.turns[:count]
        self.size -= sum(map(len, self.messages[:count])) + count * _BYTES_OF_A_MESSAGE
        del self.messages[:count], self.times[:count], self.turns[:count]
        return taken, turns


class Merger:
    def __init__(self, end_of: Callable[[Partition], int]) -> None:
        """`end_of` gives the broker's end offset as last seen, or a negative number."""
        self.partitions: dict[Partition, Fetched] = {}
        self.has_lost_order = False
        """Set when messages went ahead of a partition that could not be waited for."""
        self._end_of = end_of
        self._looked_at = time.monotonic()
        self._newest: collections.deque[tuple[float, int]] = collections.deque()
        self._settled = 0

    def take(self) -> list[tuple[Message, int]]:
        """Return the messages, with their times, that no partition can precede any more."""
        now = time.monotonic()
        elapsed, self._looked_at = min(now - self._looked_at, 0.5), now  # A slow sink is no partition's fault.
        if not (size := sum(each.size for each in self.partitions.values())):
            return []
        before = self._limit(now, elapsed) if len(self.partitions) > 1 else math.inf
        if size > _MOST_HELD_BYTES:
            before, self.has_lost_order = math.inf, True
        messages, places = [], []
        for each in self.partitions.values():
            taken, turns = each.take(before)
            messages += taken
            places.append(_spread(turns))
        return [messages[index] for index in np.concatenate(places).argsort(kind="stable").tolist()]

    def switch(self, *, pause: bool) -> list[Partition]:
        """Return the partitions that are now too far ahead to be fetched, or those that no longer are."""
        share = _HELD_BYTES / max(len(self.partitions), 1)
        due = [
            partition
            for partition, each in self.partitions.items()
            if each.is_paused != pause and (each.size > share if pause else each.size < share / 2)
        ]
        for partition in due:
            self.partitions[partition].is_paused = pause
        return due

    def _limit(self, now: float, elapsed: float) -> int:
        self._newest.append((now, max(each.newest for each in self.partitions.values())))
        while self._newest and self._newest[0][0] <= now - _GRACE_SECONDS:
            self._settled = self._newest.popleft()[1]
        limits = []
        for partition, each in self.partitions.items():
            end = self._end_of(partition)
            has_more = end < 0 or ((each.next_offset or 0) < end and end != each.end_reached)
            was_awaited = each.waited_seconds < _MOST_WAITING_SECONDS
            each.waited_seconds = each.waited_seconds + elapsed if has_more and not each.is_paused else 0
            if has_more and each.waited_seconds < _MOST_WAITING_SECONDS:
                limits.append(each.newest + each.is_paused)  # More of the same millisecond may follow.
            else:
                limits.append(self._settled + 1)
                self.has_lost_order |= has_more and was_awaited
        return min(limits)


def _spread(turns: list[int]) -> Ints:
    """Space the messages of each millisecond evenly within it, since a fast producer sends hundreds in one."""
    values, firsts, counts = np.unique(np.array(turns, np.int64), return_index=True, return_counts=True)
    shares = (np.arange(len(turns)) - firsts.repeat(counts) + 0.5) / counts.repeat(counts)
    places: Ints = (values.repeat(counts) << 16) + (shares * 2**16).astype(np.int64)
    return places
