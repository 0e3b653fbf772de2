"""Where the results of `watch` go: the sink, the webhook and the file of rejected records."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from oddflow.connectors.brokers.address import parse_address
from oddflow.connectors.endpoints import open_topic
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sinks.outbox import FILE_NAME, Outbox
from oddflow.connectors.sinks.outputs import Sink, choose_format, open_sink
from oddflow.connectors.sinks.receiver import Receiver
from oddflow.connectors.sinks.webhook import Webhook
from oddflow.connectors.sources.rotation import original_of
from oddflow.core.errors import UsageError
from oddflow.core.events import Event
from oddflow.core.log import log
from oddflow.core.settings import Settings
from oddflow.jobs.watch.renumbering import Renumbering
from oddflow.run.loop import ScoredBlock, only_events
from oddflow.run.selection import selected
from oddflow.state.stateful import State

# How long a webhook that takes nothing is waited for when the input has ended.
_DRAIN_SECONDS, _DRAIN_SECONDS_WITHOUT_STATE = 8, 45


class Outlet:
    _sink: Sink

    def __init__(self, sources: Sequence[str], settings: Settings, stopping: threading.Event) -> None:
        self._sources, self._settings, self._stopping = sources, settings, stopping
        self._topic = parse_address(settings.output)
        if self._topic and settings.to not in (None, "jsonl"):
            raise UsageError("records go to a topic as JSON; leave out --to")
        file = None if self._topic or settings.output in (None, "-") else Path(settings.output or "").expanduser()
        self.format = "jsonl" if self._topic else choose_format(file, settings.to)
        self.is_file = not self._topic
        self.is_in_parts = self.format in ("parquet", "arrow")
        if "://" in (settings.rejects or ""):
            raise UsageError("watch keeps rejected records in a local file")
        self.rejects = Rejects.beside(settings.output if file else None, settings.rejects)
        state = Path(settings.state).expanduser() if settings.state else None
        if state and not self.rejects.target:
            self.rejects = Rejects(state / "records.rejected.jsonl")
        watch = settings.watch
        self._receiver = watch.webhook and Receiver(watch.webhook, watch.webhook_format, watch.webhook_timeout_seconds)
        self.webhook: Webhook | None = None
        self._outbox_position = 0
        self._posted: list[Event] = []
        self._renumbering = Renumbering()
        self._file, self._state = file, state
        # The second of these stays the same when the output and the state move together.
        self._file_names = [str(file.resolve()), os.path.relpath(file, state)] if file and state else []
        page = settings.report and Path(settings.report).expanduser()
        self._own = [path.resolve() for path in (file, self.rejects.path, state, page) if isinstance(path, Path)]

    def is_ours(self, path: Path) -> bool:
        """Whether we write this file, or wrote it before it was rotated. To read it would never end."""
        real = Path(os.path.realpath(path))
        if any(real.is_relative_to(own) or original_of(real) == own for own in self._own):
            return True
        with contextlib.suppress(OSError):
            return any(os.path.samestat(real.stat(), os.fstat(each.fileno())) for each in (sys.stdout, sys.stderr))
        return False

    @contextlib.contextmanager
    def opened(self, saved: State | None, inputs: Sequence[Path]) -> Iterator[None]:
        settings = self._settings
        same_file = saved and set(saved["file"]) & set(self._file_names)
        if saved and same_file and self._file and self._file.exists() and saved["format"] != self.format:
            raise UsageError(f"{settings.output} holds {saved['format']}; name another output for {self.format}")
        if self._topic:
            self._sink = open_topic(self._topic, settings.watch, self._sources, self._stopping, self.rejects)
        else:
            # After a clean stop, whatever follows our last record is someone else's.
            resume = saved["sink"] if saved and same_file and not saved["is_closed"] else None
            self._sink = open_sink(settings.output, to=settings.to, inputs=inputs, mode="live", resume=resume or None)
        with self._sink, self.rejects, contextlib.ExitStack() as closing:
            if saved:
                self._resume(saved)
            if self._receiver:
                self.webhook = closing.enter_context(contextlib.closing(Webhook(self._receiver, self._state)))
                self._posted = self.webhook.resume(self._outbox_position)
            yield

    def expect_other_verdicts(self) -> int:
        """Let all stand that was told since the checkpoint, and return the highest incident number in it."""
        in_output = self._sink.already_written()
        written = {(event.incident, event.event): event for event in in_output.events if event.incident}
        posted = {(event.incident, event.event): event for event in self._posted if event.incident}
        self._write(only_events([event for name, event in posted.items() if name not in written]), is_news=False)
        if self.webhook:
            self.webhook.send([event for name, event in written.items() if name not in posted])
        self._renumbering.add((written | posted).values())
        return max([in_output.last_incident, *(number for number, _ in posted)])

    def write(self, part: ScoredBlock) -> None:
        self._write(part._replace(events=list(self._renumbering.untold(part.events))) if part.events else part)

    def catch_up(self) -> None:
        self._write(only_events(self._renumbering.finish()))
        self._sink.catch_up()
        if self.webhook:
            self.webhook.catch_up()

    def checkpoint(self, *, is_last: bool) -> State:
        position = self._sink.checkpoint()
        if self.webhook:
            self._outbox_position = self.webhook.checkpoint()
        return {
            "file": self._file_names,
            "format": self.format,
            "sink": position,
            "is_closed": is_last and not position.get("has_more"),
            "outbox": self._outbox_position,
            "renumbering": msgspec.to_builtins(self._renumbering, str_keys=True),
        }

    def drain(self) -> None:
        if self.webhook:
            self.webhook.drain(_DRAIN_SECONDS if self._state else _DRAIN_SECONDS_WITHOUT_STATE, self._stopping)

    def sync(self) -> None:
        self._sink.sync()
        self.rejects.sync()
        if self.webhook:
            self.webhook.sync()

    def _resume(self, saved: State) -> None:
        self._outbox_position = saved["outbox"]
        self._renumbering = msgspec.convert(saved["renumbering"], Renumbering, str_keys=True)
        events = msgspec.convert(saved.get("for_the_outbox", []), list[Event])
        if self._state and (events or (not self._receiver and (self._state / FILE_NAME).exists())):
            with contextlib.closing(Outbox(self._state)) as outbox:
                outbox.add(events[outbox.last :])  # A start that was cut short may have added them.
                self._outbox_position = max(self._outbox_position, len(events))
                if outbox.waiting and not self._receiver:
                    log.warning(f"{outbox.waiting:,} events in {self._state} wait for a run with --webhook")

    def _write(self, part: ScoredBlock, *, is_news: bool = True) -> None:
        if self.webhook and part.events and is_news:
            self.webhook.send(part.events)
        if part.events or not self._settings.incidents:
            for block, verdicts, *_ in selected([part], self._settings):
                if len(block):
                    self._sink.write(block, verdicts)
