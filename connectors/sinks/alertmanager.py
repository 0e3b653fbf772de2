"""Incidents as the alerts of Prometheus Alertmanager, which forgets one that is not repeated."""

import math
import socket
import time
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec

from oddflow.connectors.sinks.posts import Body, Form
from oddflow.core.events import Event

PATH = "/api/v2/alerts"
REPEAT_SECONDS = 30
LEAST_FIRING_SECONDS = 35
"""Alertmanager tells nobody of an alert that is resolved within its `group_wait`, which is 30 s by default."""
_LIFE_SECONDS = 15 * 60
"""How long an alert goes on firing while `watch` is down."""


class _Alert(msgspec.Struct):
    labels: dict[str, str]
    """They identify it, so they stay as they were when it opened."""
    annotations: dict[str, str]
    fired: float | None = None
    is_over: bool = False
    due: float = 0


class AlertmanagerForm(Form):
    most_events = 1000

    def __init__(self) -> None:
        self._alerts: dict[str, _Alert] = {}
        self._posting: list[str] = []
        self._posted_at = 0.0

    def take(self, events: Sequence[Event]) -> tuple[int, list[Body]]:
        for event in events:
            subject = str(event.incident or f"{event.key} {event.start}")
            if event.event == "open":
                self._alerts[subject] = _Alert(_labels(event), _annotations(event))
            elif alert := self._alerts.get(subject):
                alert.annotations, alert.is_over, alert.due = _annotations(event), True, 0
        return len(events), [self._body]

    def posted(self) -> bytes:
        now = self._posted_at
        for subject in self._posting:
            alert = self._alerts[subject]
            if _is_resolved(alert, now):
                del self._alerts[subject]
                continue
            alert.fired = alert.fired or now
            # Repeats fall on the same moments, so that they share a post.
            alert.due = (now // REPEAT_SECONDS + 1) * REPEAT_SECONDS
            if alert.is_over:
                alert.due = alert.fired + LEAST_FIRING_SECONDS
        self._plan()
        return msgspec.json.encode(self._alerts)

    def restore(self, notes: bytes) -> None:
        self._alerts = msgspec.json.decode(notes, type=dict[str, _Alert])
        for alert in self._alerts.values():
            alert.due = 0
        self._plan()

    def _plan(self) -> None:
        self.due = min((alert.due for alert in self._alerts.values()), default=math.inf)
        self.owes_a_post = any(alert.is_over for alert in self._alerts.values())

    def _body(self) -> object:
        self._posted_at = now = time.time()
        self._posting = [subject for subject, alert in self._alerts.items() if alert.due <= now]
        return [
            {
                "labels": alert.labels,
                "annotations": alert.annotations,
                # The records' own times may lie in another zone, or years back.
                "startsAt": datetime.fromtimestamp(alert.fired or now, UTC),
                "endsAt": datetime.fromtimestamp(now if _is_resolved(alert, now) else now + _LIFE_SECONDS, UTC),
            }
            for alert in map(self._alerts.__getitem__, self._posting)
        ]


def _is_resolved(alert: _Alert, now: float) -> bool:
    return alert.is_over and alert.fired is not None and now >= alert.fired + LEAST_FIRING_SECONDS


def _labels(event: Event) -> dict[str, str]:
    known = {"alertname": "oddflow", "instance": socket.gethostname(), "incident": event.incident, "kind": event.kind}
    return _texts(known | {"key": event.key, "source": event.source, "since": not event.incident and event.start})


def _annotations(event: Event) -> dict[str, str]:
    known = {"summary": event.reason, "description": event.record, "template": event.template, "line": event.line}
    return _texts(known | {"start": event.start, "end": event.end, "count": event.count, "score": event.peak_score})


def _texts(values: dict[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in values.items() if value}
