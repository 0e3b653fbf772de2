"""How events become the bodies of posts."""

import math
from collections.abc import Callable, Sequence

from oddflow.core.events import Event

type Body = Callable[[], object]
"""Called for each attempt, since a body may hold the time of day."""


class Form:
    """Posts each event as it is. Subclasses speak the language of one kind of receiver."""

    most_events = 1
    gathering_seconds = 0.0
    """Events are collected until none has come for this long."""
    due = math.inf
    """When it has something to post although no event is waiting, by `time.time`."""
    owes_a_post = False
    """Whether an event is not fully told before then."""

    def take(self, events: Sequence[Event]) -> tuple[int, list[Body]]:
        """Return how many of the first events are dealt with, and the posts that tell of them."""
        return 1, [lambda: events[0]]

    def posted(self) -> bytes | None:
        """Return what to `restore` after a restart, now that those posts are done."""
        return None

    def restore(self, notes: bytes) -> None:
        return
