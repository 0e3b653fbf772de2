"""Events as chat messages, for Slack and what accepts its webhooks."""

import html
import shlex
import socket
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from oddflow.connectors.sinks.posts import Body, Form
from oddflow.connectors.sinks.terminal import printable
from oddflow.core.events import Event

_MOST_DETAILED = 5
_MOST_LISTED_CHARACTERS = 34_000
"""Slack cuts a message at 40,000."""
_MOST_CHARACTERS, _MOST_KEY_CHARACTERS, _MOST_LINES = 500, 100, 6


class SlackForm(Form):
    """Incidents that open together share a message, and so do those that close together."""

    most_events = 5000
    gathering_seconds = 2.0

    def __init__(self, state: Path | None) -> None:
        self._state = state and shlex.quote(str(state.absolute()))

    def take(self, events: Sequence[Event]) -> tuple[int, list[Body]]:
        opened: list[Event] = []
        closed: list[Event] = []
        sizes, ended = {"open": 0, "close": 0}, set()
        for event in events:
            sizes[event.event] += len(_name(event)) + 2
            # The openings are posted first, so one that follows a closing of its key must wait.
            if sizes[event.event] > _MOST_LISTED_CHARACTERS or (event.event == "open" and event.key in ended):
                break
            (opened if event.event == "open" else closed).append(event)
            if event.event == "close":
                ended.add(event.key)
        texts = [tell(group) for tell, group in ((self._openings, opened), (_closings, closed)) if group]
        return len(opened) + len(closed), [partial(dict, text=text) for text in texts]

    def _openings(self, events: list[Event]) -> str:
        host = _code(socket.gethostname())
        if len(events) == 1:
            lines, number = [f":rotating_light: {_opening(events[0], host)}"], events[0].incident
        else:
            worst = sorted(events, key=lambda event: -(event.peak_score or 0))[:_MOST_DETAILED]
            lines = [f":rotating_light: *{len(events):,} incidents opened* on {host}", *map(_opening, worst)]
            if others := [_name(event) for event in events if event not in worst]:
                lines.append(f"And {', '.join(others)}")
            number = worst[0].incident
        if self._state and number:
            command = _code(f"oddflow dismiss {number} --state {self._state}", 2000)
            lines.append(f"If {'that' if len(events) == 1 else 'one'} was normal: {command}")
        return "\n".join(lines)


def _opening(event: Event, host: str = "") -> str:
    place = event.source and _code(f"{event.source}:{event.line}" if event.line else event.source)
    facts = [
        f"since {_span(event)}" if event.start else event.first_record and f"at record {event.first_record:,}",
        place and event.incident and f"in {place}",
        host and f"on {host}",
        event.peak_score and f"score {event.peak_score:.1f}",
    ]
    lines = [f"{_title(event)}: {_code(event.reason)}", ", ".join(fact for fact in facts if fact)]
    if event.record:
        shown = event.record[:_MOST_CHARACTERS].split("\n")[:_MOST_LINES]
        more = " …" * (sum(map(len, shown)) + len(shown) <= len(event.record))
        lines.append("```" + "\n".join(_inert(line.expandtabs(2)) for line in shown) + f"{more}```")
    return "\n".join(lines)


def _closings(events: list[Event]) -> str:
    if len(events) > 1:
        return f":white_check_mark: *{len(events):,} incidents closed*: {', '.join(map(_name, events))}"
    (event,) = events
    facts = [
        _span(event),
        event.count and f"{event.count:,} flagged",
        event.peak_score and f"worst score {event.peak_score:.1f}",
    ]
    ending = f":white_check_mark: {_title(event)} is over: {_code(event.reason)}"
    return f"{ending}\n{', '.join(fact for fact in facts if fact)}".rstrip()


def _title(event: Event) -> str:
    subject, key = (f"*Incident {event.incident}*", event.key) if event.incident else ("*Silence*", event.source)
    return f"{subject} of {_code(key, _MOST_KEY_CHARACTERS)}" if key else subject


def _span(event: Event) -> str:
    """Records have their own clock, and a silent source has only ours."""
    moments = dict.fromkeys(moment for moment in (event.start, event.end) if moment)
    return " to ".join(map(_code, moments)) + " UTC" * (not event.incident)


def _name(event: Event) -> str:
    return f"{_code(event.key or event.kind, _MOST_KEY_CHARACTERS)} ({event.incident or 'silent'})"


def _code(text: str, most: int = _MOST_CHARACTERS) -> str:
    """Words from the data are set as code, where they are not formatted."""
    line = " ".join(text[: 2 * most].split())
    return f"`{_inert(line if len(line) <= most else line[: most - 1] + '…') or ' '}`"


def _inert(text: str) -> str:
    """Text that can neither end its code span, nor mention anyone, nor hide where a link leads."""
    return html.escape(printable(text).replace("`", "'"), quote=False)
