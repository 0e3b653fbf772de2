"""Keeps incidents straight when a restart judges the journal differently, as after an upgrade.

The replay numbers its incidents above all that were told already. One that turns out to be the same as an earlier one
takes that one's number, and what was told of it is not told again.
"""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from oddflow.core.events import Event


class Renumbering(msgspec.Struct):
    opened: dict[str, list[Event]] = {}
    """By key, the incidents that were told as opened after the checkpoint, each by its latest event."""
    closed: set[int] = set()
    numbers: dict[int, int] = {}
    """The number that was told, by the number that the model has."""

    def add(self, told: Iterable[Event]) -> None:
        latest: dict[int, Event] = {}
        for event in told:
            if event.incident and (event.event == "open" or event.incident in latest):
                latest[event.incident] = event
            if event.incident and event.event == "close":
                self.closed.add(event.incident)
        for event in latest.values():
            self.opened.setdefault(event.key or "", []).append(event)

    def untold(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            if not event.incident:
                yield event
            elif event.event == "close":
                if (number := self.numbers.get(event.incident, event.incident)) not in self.closed:
                    yield replace(event, incident=number)
            elif earlier := next((each for each in self.opened.get(event.key or "", ()) if _holds(each, event)), None):
                self.numbers[event.incident] = earlier.incident or 0
            else:
                yield event

    def finish(self) -> list[Event]:
        """Once the replay is over, close what was told as open and has not been found again."""
        known = self.closed | set(self.numbers.values())
        lost = [event for events in self.opened.values() for event in events if event.incident not in known]
        self.opened = {}
        return [replace(event, event="close", end=event.start, last_record=event.first_record) for event in lost]


def _holds(earlier: Event, opening: Event) -> bool:
    """Whether an incident opens within an earlier one."""
    first = earlier.first_record or 0
    return first <= (opening.first_record or 0) <= (earlier.last_record or first)
