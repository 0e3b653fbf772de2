"""Posts incidents from a thread of its own, so that a dead server never stops the scoring."""

import itertools
import math
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from oddflow.connectors.sinks.alertmanager import AlertmanagerForm
from oddflow.connectors.sinks.outbox import Outbox
from oddflow.connectors.sinks.posts import Body, Form
from oddflow.connectors.sinks.receiver import Receiver
from oddflow.connectors.sinks.slack import SlackForm
from oddflow.core.errors import OddflowError
from oddflow.core.events import Event
from oddflow.core.log import log

PAUSES = (0.5, 1, 2, 4, 8)
"""Seconds before each further attempt. The last goes on for ever."""
_MOST_GATHERINGS = 5
_STOPPING_SECONDS = 8


class Webhook:
    def __init__(self, receiver: Receiver, folder: Path | None) -> None:
        """`folder` is that of the state, and must be locked."""
        self.name, self._receiver, self._folder = receiver.name, receiver, folder
        self._form = {"slack": SlackForm(folder), "alertmanager": AlertmanagerForm()}.get(receiver.format, Form())
        self._outbox = Outbox(folder)
        if self._outbox.notes:
            self._form.restore(self._outbox.notes)
        self._changed = threading.Condition()
        self.delivered = self.dropped = 0
        self._is_dropping = self._is_hurried = self._is_closed = False
        self._failure: OddflowError | None = None
        self._checkpoints = [0, 0]
        """The last event of each of the two checkpoints that are kept."""
        self._resumed_at: int | None = None
        threading.Thread(target=self._work, name="oddflow-webhook", daemon=True).start()

    @property
    def waiting(self) -> int:
        return self._outbox.waiting

    def resume(self, position: int) -> list[Event]:
        """Return the events that followed a checkpoint. They are not posted twice if they are sent again."""
        with self._changed:
            self._outbox.expect_again(events := self._outbox.after(position))
            self._resumed_at = position if events else None
        return events

    def catch_up(self) -> None:
        """Say that all which follows is new."""
        with self._changed:
            self._outbox.expect_again([])
            self._resumed_at = None

    def send(self, events: Sequence[Event]) -> None:
        with self._changed:
            if self._failure:
                raise self._failure
            outbox = self._outbox
            outbox.add(events)
            if outbox.waiting > outbox.capacity:
                self._drop(outbox.settle(outbox.last - outbox.capacity), f"{outbox.capacity:,} are waiting")
            self._changed.notify_all()

    def checkpoint(self) -> int:
        with self._changed:
            position = self._outbox.last if self._resumed_at is None else self._resumed_at
            self._outbox.forget(self._checkpoints[0])
            self._checkpoints = [self._checkpoints[1], position]
        return position

    def sync(self) -> None:
        with self._changed:
            self._outbox.sync()

    def drain(self, patience: float, stopping: threading.Event) -> None:
        """Wait until all is posted, or nothing was for `patience` seconds. Once `stopping`, wait only a few."""
        last_moment, progress = math.inf, None
        with self._changed:
            self._is_hurried = True
            self._changed.notify_all()
            while not self._failure and (self.waiting or (self._form.owes_a_post and not stopping.is_set())):
                now = time.monotonic()
                if progress != (progress := self._outbox.settled):
                    deadline = now + patience
                if stopping.is_set():
                    last_moment = min(last_moment, now + _STOPPING_SECONDS)
                if now >= min(deadline, last_moment):
                    break
                self._changed.wait(0.1)

    def close(self) -> None:
        """Without a folder, the events that still wait are given up."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
            if self.waiting and self._folder:
                log.warning(f"{self.waiting:,} events for the webhook at {self.name} are kept for the next run")
            elif self.waiting:
                self._drop(self._outbox.settle(self._outbox.last), "it has not taken them, and there is no --state")
            self._outbox.close()

    def _work(self) -> None:
        outbox, form = self._outbox, self._form
        with self._changed:
            try:
                while self._wait_for_work():
                    first = outbox.settled
                    count, bodies = form.take(outbox.after(first, form.most_events))
                    refusals = [refusal for body in bodies if (refusal := self._post(body))]
                    if self._is_closed:
                        return
                    count = outbox.settle(first + count, form.posted())
                    if refusals:
                        self._drop(count, refusals[0])
                    else:
                        self.delivered += count
                        self._is_dropping &= bool(outbox.waiting)
                    self._changed.notify_all()
            except OddflowError as error:
                self._failure = error

    def _wait_for_work(self) -> bool:
        while not (self._is_closed or self.waiting or (left := self._form.due - time.time()) <= 0):
            self._changed.wait(min(left, threading.TIMEOUT_MAX))
        for _ in range(_MOST_GATHERINGS):
            before = self._outbox.last
            self._changed.wait_for(lambda: self._is_hurried or self._is_closed, self._form.gathering_seconds)
            if self._outbox.last == before:
                break
        return not self._is_closed

    def _post(self, body: Body) -> str | None:
        """Try until it is accepted, or return why it was refused for good."""
        for attempt in itertools.count():
            if self._is_closed:
                break
            self._changed.release()
            try:
                failure = self._receiver.post(body())
            finally:
                self._changed.acquire()
            if not failure and attempt > 1:
                log.warning(f"the webhook at {self.name} takes events again")
            if not failure or failure.is_final:
                return failure.cause if failure else None
            if attempt == 1:
                log.warning(f"the webhook at {self.name} takes no events: {failure.cause}; trying again")
            self._pause(failure.pause or PAUSES[min(attempt, len(PAUSES) - 1)])
        return None

    def _pause(self, seconds: float) -> None:
        """The end of the run cuts one pause short."""
        was_hurried = self._is_hurried
        self._changed.wait_for(lambda: self._is_closed or self._is_hurried != was_hurried, seconds)

    def _drop(self, count: int, cause: str) -> None:
        self.dropped += count
        if not self._is_dropping:
            log.warning(f"the webhook at {self.name} misses events: {cause}")
        self._is_dropping = True
